"""Draws of a metric in each cell and period. One that is not linear is computed in each draw."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from ozonekit.atmosphere.metrics.definitions import (
    DAYLIGHT,
    MonthlyTotals,
    half_years,
    solar_offsets,
)
from ozonekit.errors import OzonekitError
from ozonekit.exposure.fused_map import CellMeans, FusedMap
from ozonekit.exposure.metrics import MapMetric
from ozonekit.exposure.periods import Periods
from ozonekit.fusion.uncertainty.sampler import GridSampler

_MOST_CELL_STEPS = 30_000_000
_STEPS_FOR_A_USE = 3  # a period of 30 steps lets one set of random fields serve 10 draws
_MOST_USES = 25
_FEWEST_DAYS = 4  # for a fourth-highest

Reduction = Callable[[np.ndarray], np.ndarray]  # from (time, draw, cell) to (period, draw, cell)


def periods_of(
    fused_map: FusedMap, metric: MapMetric, by: str = "year", months: Sequence[int] | None = None
) -> Periods:
    """The periods for which the map gives the metric."""
    starts, step, name = fused_map.starts, fused_map.step, metric.name
    if name in ("mean", "days_above", "fourth_highest") and metric.limit is None:
        periods = Periods.of(starts, step, by, months, "all" if metric.is_mean else "parts")
    elif by != "year" or (months and name not in ("days_above", "fourth_highest")):
        raise OzonekitError(f"The {metric.label} is defined by year. Leave out by= and months=.")
    elif metric.is_mean or name not in ("somo35", "aot40"):
        in_parts = name == "peak_season" and not metric.is_mean  # it has its own rule
        periods = Periods.of(starts, step, by, months, "parts", in_parts)
    else:
        needs = [5, 6, 7] if name == "aot40" else None
        periods = Periods.of(starts, step, by, needs, "parts")
        if not periods.whole:
            raise OzonekitError(
                f"{metric.label} needs {'May to July' if needs else 'a whole year'}, and the map "
                f"runs from {str(starts[0])[:10]} to {str(starts[-1])[:10]}. Make a longer map, "
                "or choose another metric."
            )
    if name == "fourth_highest" and np.count_nonzero(periods.weights, axis=1).min() < _FEWEST_DAYS:
        raise OzonekitError("A period has under four days, and so no fourth-highest. Give more.")
    if name == "peak_season" and not metric.is_mean:
        return replace(periods, table=periods.table.assign(period="year"))
    return periods


@dataclass(frozen=True)
class CellDraws:
    """Maps of one fusion, with the same cells and steps, share their errors under one seed."""

    present: np.ndarray  # (period, cell): where the metric has a value
    on_map: np.ndarray  # (period, cell): the metric of the map itself, which misses the tails
    extrapolated: np.ndarray  # (period, cell): the share of the time
    _sampler: GridSampler
    _mean: np.ndarray  # (time, 1, cell), as is _sd
    _sd: np.ndarray
    _reduce: Reduction
    _uses: int  # of one set of random fields

    @classmethod
    def of(
        cls, fused_map: FusedMap, metric: MapMetric, periods: Periods, cells: np.ndarray
    ) -> Self:
        """Means are drawn at once, so their cost does not grow with the number of steps."""
        drawn = means = fused_map.means(periods, cells)
        times, present, uses = periods, means.present, 1
        reduce: Reduction = np.asarray
        if metric.name == "peak_season" and not metric.is_mean:
            times = Periods.of(fused_map.starts, fused_map.step, "month", None, "parts")
            drawn = fused_map.means(times, cells)
            southern = fused_map.places(cells)[0] < 0
            present, reduce = _peak_season(periods, times, drawn, southern)
        elif not metric.is_mean:
            used = periods.weights.any(axis=0)
            if (size := int(used.sum()) * len(cells)) > _MOST_CELL_STEPS:
                raise OzonekitError(
                    f"The {metric.label} needs draws of {size:,} cells times steps, and the limit "
                    f"is {_MOST_CELL_STEPS:,}. Take fewer regions or years at a time."
                )
            times = periods.each_step(fused_map.starts, fused_map.step)
            drawn = fused_map.means(times, cells)
            inside = periods.weights[:, used] > 0
            lon = fused_map.places(cells)[1]
            reduce = _over_steps(metric, inside, times.table["start"], drawn.present, lon)
            uses = min(inside.sum(axis=1).min() // _STEPS_FOR_A_USE, _MOST_USES)
        mean, sd = (one[:, None].astype(np.float32) for one in (drawn.mean, drawn.sd))
        on_map = means.mean if metric.is_mean else np.where(present, reduce(mean)[:, 0], 0)
        sampler = fused_map.sampler(times, cells)
        return cls(present, on_map, means.extrapolated, sampler, mean, sd, reduce, uses)

    def batches(self, count: int, seed: int) -> Iterator[np.ndarray]:
        """`count` draws, a few at a time, as (period, cell, draw). Zero where not `present`."""

        def metric(errors: np.ndarray) -> np.ndarray:
            errors *= self._sd
            errors += self._mean
            values = np.where(self.present[:, None], self._reduce(errors), np.float32(0))
            return np.ascontiguousarray(values.swapaxes(1, 2))

        return self._sampler.each(metric, count, seed, self._uses)


def _over_steps(
    metric: MapMetric, inside: np.ndarray, starts: pd.Series, seen: np.ndarray, lon: np.ndarray
) -> Reduction:
    """`inside` is (period, step), and `seen` (step, cell). Sums are scaled up for their gaps."""
    possible = np.ones_like(seen)
    if metric.name == "aot40":
        hour = (starts.dt.hour.to_numpy()[:, None] + solar_offsets(lon)) % 24
        possible = (DAYLIGHT.start <= hour) & (hour < DAYLIGHT.stop)
    counted = (seen & possible)[:, None]

    def one(values: np.ndarray, steps: np.ndarray) -> np.ndarray:
        values, valid = values[steps], counted[steps]
        if metric.name == "fourth_highest":
            return np.partition(np.where(valid, values, -np.inf), -4, axis=0)[-4]
        if metric.name == "days_above":
            return np.count_nonzero(valid & (values > metric.day_level), axis=0)
        excess = np.maximum(values * metric.ppb - (40 if metric.name == "aot40" else 35), 0)
        year = starts[steps].iloc[0]
        whole = 92 * 12 if metric.name == "aot40" else 365 + year.is_leap_year
        return np.sum(excess * valid, axis=0) * whole / np.maximum(valid.sum(axis=0), 1)

    return lambda values: np.array([one(values, steps) for steps in inside], dtype=np.float32)


def _peak_season(
    periods: Periods, months: Periods, monthly: CellMeans, southern: np.ndarray
) -> tuple[np.ndarray, Reduction]:
    """The map says which years hold their peak season, and each draw finds its own six months."""
    wanted = periods.table["year"].to_numpy()
    years = np.arange(wanted[0], wanted[-1] + 1)
    dates = months.table["start"].dt
    column = ((dates.year - years[0]) * 12 + dates.month - 1).to_numpy()
    seen = (monthly.present.T & months.whole)[:, None]

    def laid_out(values: np.ndarray) -> np.ndarray:
        """From (time, draw, cell) to (cell, draw, year, month), with an empty year at the end."""
        values = values.T
        table = np.full((*values.shape[:2], 12 * len(years) + 12), np.nan, dtype=np.float32)
        table[..., column] = np.where(seen, values, np.nan)
        return table.reshape(*values.shape[:2], -1, 12)

    def reduce(values: np.ndarray) -> np.ndarray:
        table = laid_out(values)
        own, following = (table[:, :, wanted - years[0] + k].reshape(-1, 12) for k in (0, 1))
        peaks = np.fmax.reduce(half_years(own, following), axis=1)
        return peaks.reshape(*table.shape[:2], -1).T

    means = laid_out(monthly.mean[:, None])[:, 0, :-1].reshape(-1, 12)
    cell, year = np.divmod(np.arange(len(means)), len(years))
    totals = MonthlyTotals(means, ~np.isnan(means), np.ones(12), cell, year, southern[cell])
    present = ~np.isnan(totals.peak_season()).reshape(-1, len(years)).T[wanted - years[0]]
    if not present.any():
        raise OzonekitError(
            "The peak season needs six whole months in a row around the yearly peak, and the map "
            "has none. Fuse a longer period. For a shorter one, exposure can give the plain mean."
        )
    return present, reduce
