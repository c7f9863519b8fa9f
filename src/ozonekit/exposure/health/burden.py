"""`burden`: deaths attributable to long-term ozone, and deaths that a scenario avoids."""

import warnings
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import asdict, dataclass, replace
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from scipy.special import ndtri

from ozonekit.atmosphere.space.regions import Regions
from ozonekit.checks import check_level, some_of
from ozonekit.display import Summarised
from ozonekit.errors import OzonekitError, OzonekitWarning
from ozonekit.exposure.cell_draws import CellDraws, periods_of
from ozonekit.exposure.fused_map import FusedMap, open_fused_map
from ozonekit.exposure.health.mortality import MortalityLike, death_rates
from ozonekit.exposure.health.risks import METRICS, Risk, RiskLike, at_quantiles, open_risk
from ozonekit.exposure.metrics import MapMetric
from ozonekit.exposure.periods import Periods
from ozonekit.exposure.regional import FEWEST_DRAWS, Averager, bounds_of, save_tables
from ozonekit.exposure.study_area import StudyArea
from ozonekit.exposure.weights import Weights
from ozonekit.fusion.inputs.quantities import PLAIN_MEANS, describe_quantity
from ozonekit.fusion.model import Fused
from ozonekit.fusion.scenario import disagreement_in
from ozonekit.fusion.uncertainty.sampler import check_draws
from ozonekit.io.maps.population import PopulationLike
from ozonekit.io.maps.regions import RegionsLike, open_regions
from ozonekit.io.outputs import maker
from ozonekit.io.paths import PathLike, files_among


@dataclass(frozen=True, repr=False)
class Burden(Summarised):
    """Deaths attributable to ozone, with intervals that hold the map's and the risk's errors.

    Attributes
    ----------
    table : pandas.DataFrame
        A row for each region and year: `fraction`, `deaths` and, with a reference, `avoided`.
    totals : pandas.DataFrame
        A row for each year: the sums over the regions that have a rate, with nobody counted twice.
    regions
        The outlines of the regions, as `ok.plot.regions` takes them.
    record : dict
        The inputs and settings.
    """

    table: pd.DataFrame
    totals: pd.DataFrame
    regions: Regions
    record: dict[str, Any]

    def save(self, folder: PathLike, geopackage: bool = False) -> list[str]:
        """Write the two tables as CSV and the record as JSON: all of them, or none.

        Parameters
        ----------
        folder : path
            It is made if it does not exist.
        geopackage : bool
            Whether to write `table` with the regions' outlines too, as burden.gpkg.

        Returns
        -------
        list of str
            The names of the files.

        Examples
        --------
        >>> import xarray as xr, ozonekit as ok
        >>> from ozonekit.synthetic.world import World
        >>> world = World("tiny")
        >>> fit = ok.fuse(world.table(), world.members, method="mean", quantity="mda8", units="ppb")
        >>> people = xr.DataArray(1e6, name="people").expand_dims(lat=[-45, 45], lon=[-90, 90])
        >>> mean = xr.full_like(people, 36.7).expand_dims(time=world.times)
        >>> field = xr.Dataset({"mean": mean, "sd": mean / 10})
        >>> result = ok.burden(field, "globe", people, 0.001, "turner2016", model=fit)
        >>> result.save("burden")
        ['burden.csv', 'burden.record.json', 'burden_totals.csv']
        """
        tables = {"burden": self.table, "burden_totals": self.totals}
        layers = {"burden": self.table} if geopackage else {}
        return save_tables(folder, "burden", self.record, tables, layers, self.regions)

    def summary(self) -> str:
        """Say which deaths were counted, and by which risk.

        Returns
        -------
        str

        Examples
        --------
        >>> import xarray as xr, ozonekit as ok
        >>> from ozonekit.synthetic.world import World
        >>> world = World("tiny")
        >>> fit = ok.fuse(world.table(), world.members, method="mean", quantity="mda8", units="ppb")
        >>> people = xr.DataArray(1e6, name="people").expand_dims(lat=[-45, 45], lon=[-90, 90])
        >>> mean = xr.full_like(people, 36.7).expand_dims(time=world.times)
        >>> field = xr.Dataset({"mean": mean, "sd": mean / 10})
        >>> result = ok.burden(field, "globe", people, 0.001, "turner2016", model=fit)
        >>> result.summary()
        'The respiratory deaths attributable to the yearly mean of MDA8, by Turner et al. 2016'
        """
        text = "The {outcome} attributable to the {quantity}, by {source}"
        return text.format(quantity=self.record["quantity"], **self.record["risk"])

    def _table(self) -> pd.DataFrame:
        return self.table


def burden(
    source: PathLike | xr.Dataset,
    regions: RegionsLike,
    population: PopulationLike,
    mortality: MortalityLike,
    risk: RiskLike,
    *,
    reference: PathLike | xr.Dataset | None = None,
    mortality_per: float | None = None,
    level: float = 0.9,
    draws: int = 200,
    seed: int = 0,
    model: Fused | PathLike | None = None,
    region_key: str | None = None,
    population_variable: str | None = None,
    population_units: str | None = None,
) -> Burden:
    """Count the deaths attributable to long-term ozone, by region and year.

    The deaths in each cell are its people times their death rate times 1 - 1/RR. The relative
    risk is RR = exp(β max(c - c₀, 0)), for ozone c and the risk's threshold c₀.

    Parameters
    ----------
    source : path or xarray.Dataset
        A folder that `ozonekit fuse` wrote, or a map with `mean` and `sd`.
    regions : str or path
        A built-in set, such as "countries", or a file of regions.
    population : path or xarray.DataArray
        A grid of the people whom the rates are for.
    mortality : path, pandas.DataFrame, mapping or float
        Baseline deaths a year for each person: a table of `region`, `rate` and perhaps `year`,
        a rate for each region's name, or one rate for all.
    risk : str, Risk, mapping or path
        "who2021", "gbd2021" or "turner2016"; or a `Risk`, or its fields in a mapping or TOML file.
    reference : path or xarray.Dataset, optional
        A map of the same fusion, cells and dates. Its deaths less those of `source` are `avoided`.
    mortality_per : float, optional
        The number of people that each rate is for, such as 100000, if its heading does not say.
    level : float
        The probability that each interval holds.
    draws, seed : int
        The number of draws of the map and the risk, and their seed.
    model : Fused or path, optional
        The model that made the maps; by default model.nc beside `reference`, or else `source`.
    region_key, population_variable, population_units : str, optional
        As for `exposure`.

    Returns
    -------
    Burden

    Examples
    --------
    >>> import xarray as xr, ozonekit as ok
    >>> from ozonekit.synthetic.world import World
    >>> world = World("tiny")
    >>> fused = ok.fuse(world.table(), world.members, method="mean", quantity="mda8", units="ppb")
    >>> people = xr.DataArray(1e6, name="people").expand_dims(lat=[-45, 45], lon=[-90, 90])
    >>> mean = xr.full_like(people, 36.7).expand_dims(time=world.times)
    >>> field = xr.Dataset({"mean": mean, "sd": mean / 10})
    >>> result = ok.burden(field, "globe", people, 0.001, "turner2016", model=fused)
    >>> result.table["deaths"].round().tolist()
    [429.0, 429.0]
    """
    check_draws(draws, seed, FEWEST_DRAWS)
    check_level(level)
    if population is None:
        raise OzonekitError("Deaths are counted among people. Give their grid as population=.")
    chosen, asked = open_risk(risk), open_regions(regions, region_key)
    with ExitStack() as stack:
        maps: list[FusedMap] = []  # the source, and then any reference
        for given in [source] if reference is None else [reference, source]:
            maps.insert(0, stack.enter_context(open_fused_map(given, model)))
            model = model or maps[0].files[-1]
        _check_paired(maps[0], maps[-1])
        metric, periods = _metric_of(maps[0], chosen)
        years = periods.table["year"].to_numpy()
        area = StudyArea.of(
            asked, maps[0].cells, years, population, population_variable, population_units
        )
        rates, unknown = death_rates(mortality, mortality_per, asked, area.regions.names, years)
        area.check_size(len(years), 3 * len(maps) * draws)
        used = area.weights.cells_used()
        ozone = [_Ozone.of(one, maps[-1], metric, periods, used) for one in maps]
    present = np.all([one.drawn.present for one in ozone], axis=0)
    average = Averager.of(area.weights, years, used, present)
    left_out = area.warn_of_cover(average.covered)

    def counted(among: Averager, own_rates: np.ndarray) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        fraction, *before = (one.fractions(among, chosen, draws, seed) for one in ozone)
        shares = {"deaths": fraction} | ({"avoided": before[0] - fraction} if before else {})
        baseline = (own_rates * among.counted)[..., None]
        return fraction, {name: share * baseline for name, share in shares.items()}

    fraction, counts = counted(average, rates)
    # In a total, people whom several regions hold count once, at the rate of the smallest.
    names, once = area.regions.names, counts
    rated = area.regions.select(compress(names, ~np.isnan(rates).all(axis=0)))
    if area.people and (apart := rated.without_overlaps()) is not rated:
        weights = Weights.of_people(apart, maps[0].cells, area.people)
        own_rates = rates[:, pd.Index(names).get_indexer(apart.names)]
        once = counted(Averager.of(weights, years, used, present), own_rates)[1]
    columns = {
        "population": average.counted,
        "covered": average.covered,
        "extrapolated": average(ozone[0].drawn.extrapolated),
        "ozone_ppb": average(ozone[0].drawn.on_map) * metric.ppb,
        "rate": rates,
        **_estimates("fraction", fraction, level),
    }
    if "extrapolated" not in maps[0].fields:
        columns["extrapolated"] *= np.nan
    has_rate = ~np.isnan(rates) & (average.counted > 0)
    totals = {"year": years, "regions": has_rate.sum(axis=1)}
    for name, deaths in counts.items():
        columns |= _estimates(name, deaths, level)
        totals |= _estimates(name, np.nansum(once[name], axis=2), level)
    region, year = np.nonzero(average.counted.T)
    table = pd.DataFrame({"region": np.array(area.regions.names)[region], "year": years[year]})
    table = table.assign(**{name: values[year, region] for name, values in columns.items()})
    if without := table["region"][table["rate"].isna()].unique().tolist():
        warnings.warn(
            f"There is no death rate for {table['rate'].isna().sum():,} of the {len(table):,} rows "
            f"of regions and years, in {some_of(without)}. They have a fraction, but no deaths.",
            OzonekitWarning,
            stacklevel=2,
        )
    labels = {"level": level, "outcome": chosen.outcome, "quantity": METRICS[chosen.metric]}
    map_files = [file for one in maps for file in one.files]
    record = {
        "source": maker(),
        **labels,
        "risk": asdict(chosen),
        "inputs": files_among(*map_files, asked.source, population, mortality, risk),
        "regions": asked.source,
        "regions_left_out": left_out,
        "regions_without_rate": without,
        "rates_for_unknown_regions": unknown,
        "population": area.population,
        "settings": {"draws": int(draws), "seed": int(seed), "region_key": region_key}
        | {"mortality_per": mortality_per and float(mortality_per)},
    }
    summed = pd.DataFrame(totals)[has_rate.any(axis=1)].reset_index(drop=True)
    return Burden(table.assign(**labels), summed.assign(**labels), area.regions, record)


def _check_paired(source: FusedMap, reference: FusedMap) -> None:
    one, other = source.fields["mean"], reference.fields["mean"]
    if not (
        one.shape == other.shape
        and source.units == reference.units
        and np.array_equal(source.starts, reference.starts)
        and all(np.allclose(one[axis], other[axis], atol=1e-4) for axis in ("lat", "lon"))
    ):
        raise OzonekitError(
            "The map and reference= differ in their cells, dates or units, so their errors cannot "
            "be paired. Make both with one model, for the same grid and dates."
        )


def _metric_of(fused_map: FusedMap, risk: Risk) -> tuple[MapMetric, Periods]:
    """The ozone that the risk's study measured, in each whole year, or a refusal."""
    needs = f"{risk.source[:1].upper()}{risk.source[1:]} is for the {METRICS[risk.metric]}"
    suitable = {"peak_season": ("mda8", "osdma8"), "annual_mda8": ("mda8",)}
    if not fused_map.quantity or fused_map.quantity not in suitable.get(risk.metric, PLAIN_MEANS):
        raise OzonekitError(
            f"{needs}, and the map holds the "
            f"{describe_quantity(fused_map.quantity, fused_map.step)}. A risk holds only for its "
            "own metric: fuse that one, or choose another risk."
            + ' If the map is of MDA8, say so when fusing: quantity="mda8".'
            * (not fused_map.quantity)
        )
    metric = MapMetric.of(fused_map, "peak_season" if risk.metric == "peak_season" else "mean")
    if not metric.ppb > 0:
        raise OzonekitError(
            f"{needs} in {risk.units}, and the map's unit is {fused_map.units or 'not stated'}. "
            'Fuse again with units="ppb" or units="ug/m3", whichever is right.'
        )
    periods = periods_of(fused_map, metric)
    if (periods.table["period"] != "year").any():
        raise OzonekitError(f"{needs}, and the map holds no whole year. Make a longer map.")
    return metric, periods


@dataclass(frozen=True)
class _Ozone:
    """A map's metric. A scenario's has the reference's errors, and its sources' disagreement."""

    drawn: CellDraws
    disagreement: np.ndarray  # (year, cell): one sd, with the sign of the change
    ppb: float

    @classmethod
    def of(
        cls,
        fused_map: FusedMap,
        reference: FusedMap,
        metric: MapMetric,
        periods: Periods,
        cells: np.ndarray,
    ) -> "_Ozone":
        def drawn(**fields: xr.DataArray) -> CellDraws:
            changed = replace(fused_map, fields=fused_map.fields | fields)
            return CellDraws.of(changed, metric, periods, cells)

        if not fused_map.changes:
            plain = drawn()
            return cls(plain, np.zeros_like(plain.on_map), metric.ppb)
        fields, finder = fused_map.fields | fused_map.changes, fused_map.fused.scenarios
        mean, sd, change = fields["mean"], fields["sd"], fields["change"].fillna(0)
        reference_sd = None if reference is fused_map else reference.fields["sd"].variable
        spread = xr.zeros_like(sd)
        if finder.inputs.source_weights.shape[1] > 1:
            spread = disagreement_in(fields, finder.by_ratio, reference_sd)
        shared = drawn(sd=(sd**2 - spread**2).clip(0) ** 0.5)
        moved = drawn(mean=mean + spread.where(change >= 0, -spread))
        return cls(shared, moved.on_map - shared.on_map, metric.ppb)

    def batches(self, mix: np.ndarray, seed: int) -> Iterator[tuple[slice, np.ndarray]]:
        """Which draws they are, and their ppb as (year, cell, draw)."""
        done = 0
        for values in self.drawn.batches(len(mix), seed):
            some = slice(done, done := done + values.shape[-1])
            yield some, self.ppb * (values + self.disagreement[..., None] * mix[some])

    def fractions(self, average: Averager, risk: Risk, count: int, seed: int) -> np.ndarray:
        """(4, year, region, draw): with neither drawn, both, the map alone and the risk alone."""
        # Evenly spaced quantiles in a random order: few draws then give the risk's own interval.
        rng, even = np.random.default_rng([seed, 2]), (np.arange(count) + 0.5) / count
        slopes, thresholds, mix = (rng.permutation(even) for _ in range(3))

        def fraction(ozone: np.ndarray, beta: Any, threshold: Any) -> np.ndarray:
            return average(-np.expm1(-beta * np.maximum(ozone - threshold, 0)))

        on_map, central = self.ppb * self.drawn.on_map[..., None].astype(float), at_quantiles(risk)
        found = np.empty((4, *average.counted.shape, count))
        found[0] = fraction(on_map, *central)
        for some, ozone in self.batches(ndtri(mix), seed):
            own = at_quantiles(risk, slopes[some], thresholds[some])
            found[1:, ..., some] = (
                fraction(ozone, *own),
                fraction(ozone, *central),
                fraction(on_map, *own),
            )
        return found


def _estimates(name: str, found: np.ndarray, level: float) -> dict[str, np.ndarray]:
    """From the four kinds of `_Ozone.fractions`. A share is of the two variances' sum."""
    central = found[0, ..., 0]
    lower, upper = bounds_of(found[1], central, level)
    columns = {name: central, f"{name}_lower": lower, f"{name}_upper": upper}
    if name != "fraction":
        of_map, of_risk = found[2:].var(axis=-1)
        share = of_map / np.where(of_map + of_risk > 0, of_map + of_risk, np.nan)
        columns |= {f"{name}_map_share": share, f"{name}_risk_share": 1 - share}
    return columns
