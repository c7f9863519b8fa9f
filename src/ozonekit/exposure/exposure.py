"""`exposure`, and its result."""

import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from ozonekit.atmosphere.space.regions import Regions
from ozonekit.checks import check_level
from ozonekit.display import Summarised
from ozonekit.errors import OzonekitError, OzonekitWarning
from ozonekit.exposure import regional
from ozonekit.exposure.cell_draws import periods_of
from ozonekit.exposure.fused_map import open_fused_map
from ozonekit.exposure.metrics import MapMetric
from ozonekit.exposure.study_area import StudyArea
from ozonekit.fusion.model import Fused
from ozonekit.fusion.uncertainty.sampler import check_draws
from ozonekit.io.maps.population import PopulationLike
from ozonekit.io.maps.regions import RegionsLike, open_regions
from ozonekit.io.outputs import maker
from ozonekit.io.paths import PathLike, files_among


@dataclass(frozen=True, repr=False)
class Exposure(Summarised):
    """Regional means of a fused map, shares above levels, and trends, each with an interval.

    Attributes
    ----------
    means : pandas.DataFrame
        A row for each region and period.
    above : pandas.DataFrame
        A row for each level, region and period. It is empty if no level was given.
    trends : pandas.DataFrame
        A row for each region and part of the year that has five years or more.
    draws : pandas.DataFrame
        The rows of `means`, indexed by region, year and period, and a column for each draw.
    regions
        The outlines of the regions, as `ok.plot.regions` takes them.
    record : dict
        The inputs and settings.
    """

    means: pd.DataFrame
    above: pd.DataFrame
    trends: pd.DataFrame
    draws: pd.DataFrame
    regions: Regions
    record: dict[str, Any]

    def save(self, folder: PathLike, draws: bool = False, geopackage: bool = False) -> list[str]:
        """Write the three tables as CSV and the record as JSON: all of them, or none.

        Parameters
        ----------
        folder : path
            It is made if it does not exist.
        draws : bool
            Whether to write the draws too.
        geopackage : bool
            Whether to write the tables with the regions' outlines too, as exposure.gpkg.

        Returns
        -------
        list of str
            The names of the files.

        Examples
        --------
        >>> import xarray as xr, ozonekit as ok
        >>> from ozonekit.synthetic.world import World
        >>> world = World("tiny")
        >>> fused = ok.fuse(world.table(), world.members, method="mean")
        >>> mean = xr.DataArray(40.0).expand_dims(time=world.times, lat=[-45, 45], lon=[-90, 90])
        >>> result = ok.exposure(xr.Dataset({"mean": mean, "sd": mean / 10}), "globe", model=fused)
        >>> "exposure.csv" in result.save("exposure")
        True
        """
        tables = {
            "exposure": self.means,
            "exposure_above": self.above,
            "exposure_trends": self.trends,
        }
        if draws:
            tables["exposure_draws"] = self.draws.reset_index()
        layers = (
            {"means": self.means, "above": self.above, "trends": self.trends} if geopackage else {}
        )
        return regional.save_tables(folder, "exposure", self.record, tables, layers, self.regions)

    def summary(self) -> str:
        """Say what was averaged, and how it was weighted.

        Returns
        -------
        str

        Examples
        --------
        >>> import xarray as xr, ozonekit as ok
        >>> from ozonekit.synthetic.world import World
        >>> world = World("tiny")
        >>> fused = ok.fuse(world.table(), world.members, method="mean")
        >>> mean = xr.DataArray(40.0).expand_dims(time=world.times, lat=[-45, 45], lon=[-90, 90])
        >>> result = ok.exposure(xr.Dataset({"mean": mean, "sd": mean / 10}), "globe", model=fused)
        >>> result.summary().endswith("weighted by area")
        True
        """
        text = "Regional means of the {quantity} ({units}), weighted by {weighting}"
        return text.format_map(self.record | {"units": self.record["units"] or "units not stated"})

    def _table(self) -> pd.DataFrame:
        return self.means.loc[:, :"station_km"]


def exposure(
    source: PathLike | xr.Dataset,
    regions: RegionsLike = "countries",
    population: PopulationLike | None = None,
    above: float | Iterable[float] = (),
    *,
    metric: str = "mean",
    day_level: float | None = None,
    by: str = "year",
    months: Iterable[int] | None = None,
    level: float = 0.9,
    draws: int = 200,
    seed: int = 0,
    model: Fused | PathLike | None = None,
    region_key: str | None = None,
    population_variable: str | None = None,
    population_units: str | None = None,
) -> Exposure:
    """Average a metric of a fused map by region and period, with trends and intervals.

    Parameters
    ----------
    source : path or xarray.Dataset
        A folder that `ozonekit fuse` wrote, or a map with `mean` and `sd`.
    regions : str or path
        A built-in set, such as "countries", "continents" or "globe", or a file of regions:
        GeoJSON, a shapefile, a GeoPackage or a NetCDF mask.
    population : path or xarray.DataArray, optional
        A grid of people, as NetCDF or GeoTIFF, to weight the cells by. Without it, they count by
        area.
    above : float or iterable of float
        Levels in the metric's units. Each gets the share of people or area whose metric exceeds
        it. A mean of days also gets the expected number of single days above it.
    metric : str
        "mean", "peak_season", "days_above", "fourth_highest", "somo35" or "aot40", computed in
        each cell of each draw. Or a standard, which sets the metric and adds its limit to `above`:
        "who_peak_season", "who_daily", "eu", "eu_2030", "eu_vegetation" or "us".
    day_level : float, optional
        For "days_above": the level that a day must exceed, in the map's units.
    by : {"year", "season", "month", "day", "all"}
        The periods to average over.
    months : iterable of int, optional
        Keep only these months, such as `range(4, 10)`.
    level : float
        The probability that each interval holds.
    draws, seed : int
        The number of draws of the map's errors, and their seed.
    model : Fused or path, optional
        The model that made the map; by default model.nc beside it.
    region_key : str, optional
        The property that names each region in a file.
    population_variable : str, optional
        The variable to read, where the population's file has several.
    population_units : str, optional
        "people" for a count in each cell, or a unit of density such as "km-2".

    Returns
    -------
    Exposure

    Examples
    --------
    >>> import xarray as xr, ozonekit as ok
    >>> from ozonekit.synthetic.world import World
    >>> world = World("tiny")
    >>> fused = ok.fuse(world.table(), world.members, method="mean")
    >>> mean = xr.DataArray(40.0).expand_dims(time=world.times, lat=[-45, 45], lon=[-90, 90])
    >>> result = ok.exposure(xr.Dataset({"mean": mean, "sd": mean / 10}), "globe", model=fused)
    >>> result.means["mean"].round(1).tolist()
    [40.0, 40.0]
    """
    check_draws(draws, seed, regional.FEWEST_DRAWS)
    check_level(level)
    levels, chosen_months = _numbers(above, "above"), _numbers(months, "months")
    with open_fused_map(source, model) as fused_map:
        measure = MapMetric.of(fused_map, metric, day_level)
        periods = periods_of(fused_map, measure, by, chosen_months)
        if measure.limit is not None:
            levels = list(dict.fromkeys([measure.limit, *levels]))
            if (not periods.whole or 0 < len(chosen_months) < 12) and measure.name != "peak_season":
                held = "months= keeps" if periods.whole else "the map holds"
                warnings.warn(
                    f"The standard {metric} is for a whole year, and {held} only "
                    f"{periods.table['period'].iloc[0]}. Other days could add to the result.",
                    OzonekitWarning,
                    stacklevel=2,
                )
        asked, years = open_regions(regions, region_key), periods.table["year"].to_numpy()
        area = StudyArea.of(
            asked, fused_map.cells, years, population, population_variable, population_units
        )
        area.check_size(len(years), draws * (1 + len(levels)))
        found = regional.regional_draws(fused_map, measure, periods, area, levels, draws, seed)
    left_out = area.warn_of_cover(found.average.covered)
    quantity, units = measure.label, measure.units
    tested = f"period's mean of the {quantity}" if measure.is_mean and by != "day" else quantity
    weighting, amount = ("population", "population") if area.population else ("area", "area_km2")
    labels = {"level": level, "quantity": quantity, "units": units, "weighting": weighting}
    means, trends = regional.means_table(found, level), regional.trends_table(found, level)
    record = {
        "source": maker(),
        **labels,
        "tested": tested,
        "inputs": files_among(*fused_map.files, asked.source, population),
        "regions": asked.source,
        "regions_left_out": left_out,
        "population": area.population,
        "method": fused_map.fused.method,
        "held_out": fused_map.fused.inner_scores,
        "settings": {"metric": metric, "day_level": measure.day_level, "by": by}
        | {
            "months": chosen_months,
            "above": levels,
            "draws": int(draws),
            "seed": int(seed),
            "region_key": region_key,
        },
    }
    return Exposure(
        means.rename(columns={"amount": amount}).assign(**labels),
        regional.shares_table(found, level).assign(**labels | {"quantity": tested}),
        trends.assign(**labels | {"units": f"{units} per year".strip()}),
        regional.draws_table(found),
        area.regions,
        record,
    )


def _numbers(given: Any, name: str) -> list:
    values = [] if given is None else list(given) if isinstance(given, Iterable) else [given]
    array = np.array(values)
    if array.dtype.kind not in "iuf" or array.ndim != 1 or not np.isfinite(array).all():
        raise OzonekitError(f"{name} is {given!r}; expected a number or several.")
    return list(dict.fromkeys(array.tolist()))
