"""The approach to its usual level with which a cell's record may begin."""

import numpy as np

from ozonekit.numerics.outliers.cells import (
    FAR_STEPS,
    LEAST_TIMES,
    CellStatistics,
    is_fill_value,
    is_outside,
)
from ozonekit.numerics.threads import BLOCK_VALUES

_SETBACK_STEPS = 3  # a larger move away from the usual level ends the approach
_ABRUPT_FACTOR = 4
_MOST_LEFT = 0.5


@np.errstate(all="ignore")
def without_spin_ups(
    bad: np.ndarray, times: np.ndarray, values: np.ndarray, usual: CellStatistics, years: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The `bad` values and `times`, less the start of a cell that nears its median across a gap.

    The gap makes them seem to end abruptly, whether it is of missing values or of absent times.
    """
    starts_near = np.abs(values[0] - usual.median) < FAR_STEPS * usual.step
    cells = np.flatnonzero(bad.any(axis=0) & ~starts_near)
    if not cells.size or len(values) < LEAST_TIMES:
        return bad, times
    left = bad.copy()
    for some in np.array_split(cells, 1 + cells.size * len(values) // (4 * BLOCK_VALUES)):
        left[:, some] &= ~_broken_approach(values[:, some], usual[some], years)
    # Where most of a time's bad values are no spin-up, the others only resemble one by chance.
    by_chance = left.sum(axis=1) > _MOST_LEFT * bad.sum(axis=1)
    left[by_chance] = bad[by_chance]
    return left, times & (left == bad).all(axis=1)


def _broken_approach(series: np.ndarray, usual: CellStatistics, years: np.ndarray) -> np.ndarray:
    seen = (np.abs(series) <= usual.wild_size) & ~np.isin(series, usual.fill_values)
    seen &= ~(is_outside(series, usual.possible) | is_fill_value(series))
    seen &= ~(usual.is_abundance & (series / usual.median < -0.5))
    rows = np.where(seen, np.arange(len(series))[:, None], seen.argmax(axis=0))
    latest = np.maximum.accumulate(rows)
    away = (usual.median - np.take_along_axis(series, latest, 0)) / usual.step
    away = (away * np.sign(usual.median)).clip(0)  # towards zero, where a spin-up begins
    gains = away[:-1] - away[1:]
    approach = np.logical_and.accumulate((away[:-1] > 0) & (gains > -_SETBACK_STEPS))
    gains *= approach
    lasted = np.diff(years[latest], axis=0) / np.median(np.diff(years))
    second, largest = np.partition(gains, -2, axis=0)[-2:]
    # Bad values return in one move. A spin-up takes several, none far quicker than the others.
    is_gradual = gains.sum(axis=0) - largest > FAR_STEPS
    is_gradual &= (gains / lasted.clip(1)).max(axis=0) < _ABRUPT_FACTOR * second.clip(1)
    approach &= is_gradual & (approach & (lasted > 1.5)).any(axis=0)
    return seen & np.vstack([approach, np.zeros_like(is_gradual)])
