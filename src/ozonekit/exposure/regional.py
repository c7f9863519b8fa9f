"""Regional means of a map and of its draws, and the tidy tables that are made and saved."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import ndtri

from ozonekit.atmosphere.space.regions import Regions
from ozonekit.atmosphere.time.steps import DAY
from ozonekit.exposure.cell_draws import CellDraws
from ozonekit.exposure.drift import FEWEST_YEARS, drift_scale, excess_form
from ozonekit.exposure.fused_map import FusedMap
from ozonekit.exposure.metrics import MapMetric
from ozonekit.exposure.periods import Periods
from ozonekit.exposure.study_area import StudyArea
from ozonekit.exposure.weights import Weights
from ozonekit.io.maps.geopackage import write_geopackage
from ozonekit.io.outputs import atomic_folder, names_in, write_csv, write_record
from ozonekit.io.paths import PathLike
from ozonekit.numerics.time_series.autocorrelation import half_widths

FEWEST_DRAWS = 20
_MOST_AUTOCORRELATION = 0.8  # from year to year
_MEMORIES = 6  # that a record must span to show them; slower variation counts as trend
_SAME_COVER = 0.02  # a year that covers less of a region than the others would fake a trend
_TREND_COLUMNS = ["region", "period", "first_year", "last_year", "years", "trend", "lower", "upper"]
_SHARE_COLUMNS = ["region", "year", "period", "above", "share", "lower", "upper"]


@dataclass(frozen=True)
class Averager:
    """From (period, cell, ...) values to (period, region, ...) means."""

    matrix: sparse.csr_array
    counted: np.ndarray  # (period, region): the area or people in cells with a value
    covered: np.ndarray  # that as a share of the region's whole

    @classmethod
    def of(
        cls, weights: Weights, years: np.ndarray, cells: np.ndarray, present: np.ndarray
    ) -> Self:
        whole = [weights.in_year(year) for year in years]
        parts = [one[:, cells] * seen for one, seen in zip(whole, present, strict=True)]
        counted, total = (np.array([one.sum(axis=1) for one in both]) for both in (parts, whole))
        scale = np.divide(1, counted, out=np.zeros(counted.shape), where=counted > 0)
        covered = np.divide(counted, total, out=np.zeros(total.shape), where=total > 0).round(9)
        matrix = sparse.csr_array(sparse.block_diag(parts) * scale.reshape(-1, 1))
        return cls(matrix, counted, covered)

    def __call__(self, values: np.ndarray) -> np.ndarray:
        means = self.matrix @ values.reshape(self.matrix.shape[1], -1)
        return means.reshape(*self.counted.shape, *values.shape[2:])


@dataclass(frozen=True)
class RegionalDraws:
    """Results as (period, region), and draws as (period, region, draw)."""

    names: Sequence[str]
    periods: pd.DataFrame
    average: Averager
    metric: MapMetric
    mean: np.ndarray
    extrapolated: np.ndarray
    station_km: np.ndarray
    floor: float  # zero for an amount
    values: np.ndarray
    shares: dict[float, np.ndarray]  # draws of the share above each level
    days: dict[float, np.ndarray]  # the expected number above each level, for means of days
    drift_scale: float

    def tidy(self, **columns: np.ndarray) -> pd.DataFrame:
        """A row for each region and period that has a value."""
        region, period = np.nonzero(self.average.counted.T)
        table = self.periods.iloc[period].reset_index(drop=True)
        table.insert(0, "region", np.array(self.names)[region])
        return table.assign(**{name: values[period, region] for name, values in columns.items()})


def regional_draws(
    fused_map: FusedMap,
    metric: MapMetric,
    periods: Periods,
    area: StudyArea,
    above: Sequence[float],
    count: int,
    seed: int,
) -> RegionalDraws:
    cells = area.weights.cells_used()
    drawn = CellDraws.of(fused_map, metric, periods, cells)
    average = Averager.of(area.weights, periods.table["year"].to_numpy(), cells, drawn.present)
    batches = [
        np.array([average(values), *(average(values > level) for level in above)], np.float32)
        for values in drawn.batches(count, seed)
    ]
    values, *shares = np.concatenate(batches, axis=-1)
    mean = average(drawn.on_map) if metric.is_mean else values.mean(axis=-1, dtype=float)
    distance = average(np.broadcast_to(fused_map.station_km(cells), drawn.present.shape))
    flagged = average(drawn.extrapolated) * (1 if "extrapolated" in fused_map.fields else np.nan)
    floor = 0 if fused_map.fused.non_negative and drawn.on_map.min() >= 0 else -np.inf
    days = {}
    if metric.is_mean and fused_map.step == DAY:
        held = np.count_nonzero(periods.weights, axis=1)[:, None]
        days = {one: held * average(fused_map.means(periods, cells, one).mean) for one in above}
    exceeded = dict(zip(above, shares, strict=True))
    return RegionalDraws(
        area.regions.names,
        periods.table,
        average,
        metric,
        mean,
        flagged,
        distance,
        floor,
        values,
        exceeded,
        days,
        drift_scale(fused_map) if periods.table["year"].nunique() >= FEWEST_YEARS else 1,
    )


def means_table(found: RegionalDraws, level: float) -> pd.DataFrame:
    average, sd = found.average, _rms(found.values - found.mean[..., None])
    if found.metric.is_mean:
        half_width = _normal_quantile(level) * sd
        lower, upper = np.maximum(found.mean - half_width, found.floor), found.mean + half_width
    else:
        lower, upper = bounds_of(found.values, found.mean, level)
    return found.tidy(
        mean=found.mean,
        sd=sd,
        lower=lower,
        upper=upper,
        amount=average.counted,
        covered=average.covered,
        extrapolated=found.extrapolated,
        station_km=found.station_km,
    )


def draws_table(found: RegionalDraws) -> pd.DataFrame:
    """A column for each draw, and the rows of `means_table`."""
    region, period = np.nonzero(found.average.counted.T)
    rows = pd.MultiIndex.from_frame(found.tidy()[["region", "year", "period"]])
    values = np.maximum(found.values[period, region], np.float32(found.floor))
    return pd.DataFrame(values, rows, pd.RangeIndex(values.shape[1], name="draw"), copy=False)


def shares_table(found: RegionalDraws, level: float) -> pd.DataFrame:
    """The share is the mean over draws: the map alone is too smooth, and misses the tails."""
    tables = []
    for threshold, draws in found.shares.items():
        share = draws.mean(axis=-1, dtype=float)
        lower, upper = np.clip(bounds_of(draws, share, level), 0, 1)
        table = found.tidy(share=share.clip(0, 1), lower=lower, upper=upper)
        tables.append(table.assign(above=threshold)[_SHARE_COLUMNS])
        if found.days:
            tables[-1]["days"] = found.tidy(days=found.days[threshold])["days"]
    return pd.concat(tables, ignore_index=True) if tables else pd.DataFrame(columns=_SHARE_COLUMNS)


def trends_table(found: RegionalDraws, level: float) -> pd.DataFrame:
    """Least-squares slopes a year, with an interval for the trend beneath the years' weather.

    It holds the autocorrelated variation between years, and the drift of the map's errors.
    """
    rows, periods, cover = [], found.periods, found.average.covered
    groups = periods.groupby("period", sort=False).indices
    groups = {period: own for period, own in groups.items() if len(own) >= FEWEST_YEARS}
    for region, name in enumerate(found.names):
        for period, own in groups.items():
            held = cover[own, region]
            own = own[held > (1 - _SAME_COVER) * held.max()]
            if len(own) < FEWEST_YEARS:
                continue
            years, means = periods["year"].to_numpy()[own], found.mean[own, region]
            centred = years - years.mean()
            influence = centred / (centred @ centred)
            slope = influence @ means
            residuals = means - means.mean() - slope * centred
            most = min(np.exp(-_MEMORIES / len(own)), _MOST_AUTOCORRELATION)
            weather = half_widths(
                residuals[None], influence[None, None], np.array([2]), level, most
            )
            errors = found.values[own, region] - means[:, None]
            drift = found.drift_scale * np.vecdot(errors.T @ excess_form(years), errors.T).mean()
            half = np.hypot(weather.item(), _normal_quantile(level) * np.sqrt(max(drift, 0)))
            bounds = slope - half, slope + half
            rows.append((name, period, years[0], years[-1], len(years), slope, *bounds))
    return pd.DataFrame(rows, columns=_TREND_COLUMNS)


def save_tables(
    folder: PathLike,
    job: str,
    record: dict[str, Any],
    tables: Mapping[str, pd.DataFrame],
    layers: Mapping[str, pd.DataFrame],
    regions: Regions,
) -> list[str]:
    """Write `tables` as CSV, any `layers` as a GeoPackage, and the record. Give their names."""
    with atomic_folder(folder, record["inputs"]) as scratch:
        for name, table in tables.items():
            write_csv(table, scratch / f"{name}.csv")
        if layers:
            write_geopackage(layers, regions, scratch / f"{job}.gpkg")
        write_record(record | {"outputs": names_in(scratch)}, scratch, job)
        return names_in(scratch)


def bounds_of(draws: np.ndarray, mean: np.ndarray, level: float) -> tuple[np.ndarray, np.ndarray]:
    lower, upper = np.quantile(draws, [(1 - level) / 2, (1 + level) / 2], axis=-1)
    return np.minimum(lower, mean), np.maximum(upper, mean)


def _rms(errors: np.ndarray) -> np.ndarray:
    return np.sqrt(np.mean(np.square(errors), axis=-1, dtype=float))


def _normal_quantile(level: float) -> float:
    return float(ndtri((1 + level) / 2))
