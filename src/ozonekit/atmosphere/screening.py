"""The one screen for bad values that a field passes before a fit, a trend or a column."""

import re
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import xarray as xr

from ozonekit.atmosphere.ranges import check_range
from ozonekit.atmosphere.space.grids import place_name
from ozonekit.atmosphere.time.calendars import Clock, TimeIndex, as_dates, format_date
from ozonekit.atmosphere.units import DIFFERENCE, ozone_unit, units_of
from ozonekit.errors import OzonekitWarning, SetAside
from ozonekit.numerics.outliers.cells import LEAST_TIMES, UNBOUNDED, CellStatistics, grid_neighbours
from ozonekit.numerics.outliers.screen import bad_values, bad_without_history, with_estimates
from ozonekit.numerics.outliers.spin_up import without_spin_ups
from ozonekit.numerics.outliers.whole_times import bad_times
from ozonekit.numerics.sampling import spread_rows

PIECE_VALUES = 32_000_000
_NAMED = 5
_CHECKED_TIMES, _CHECKED = 8, 10_000
_TOTAL_COLUMN = (50.0, 700.0)  # DU: below the deepest hole, and above the Arctic spring
_MOST_ESTIMATED = 0.2  # of a cell's times


@dataclass(frozen=True)
class BadValues:
    """How many values were set aside, which whole times, and the first few of the others."""

    count: int = 0
    times: tuple[str, ...] = ()
    values: tuple[str, ...] = ()
    unnamed: int = 0

    @classmethod
    def of(
        cls, bad: np.ndarray, times: np.ndarray, matrix: np.ndarray, dates: Any, grid: xr.DataArray
    ) -> "BadValues":
        """`bad` is a mask of `matrix`, which is `dates` by the cells of `grid`."""
        rows, cells = np.nonzero(bad & ~times[:, None])
        named = []
        for row, cell in zip(rows[:_NAMED], cells, strict=False):
            at = dict(zip(grid.dims, map(int, np.unravel_index(cell, grid.shape)), strict=True))
            place = [place_name(grid[at], [dim]) or f"{dim} {at[dim]}" for dim in at]
            when = [] if dates is None else [format_date(dates[row])]
            named.append(f"{matrix[row, cell]:.4g} at {', '.join(when + place)}")
        whole = tuple(format_date(dates[row]) for row in np.flatnonzero(times))
        return cls(int(bad.sum()), whole, tuple(named), len(rows) - len(named))

    def __add__(self, other: "BadValues") -> "BadValues":
        named = self.values + other.values
        unnamed = self.unnamed + other.unnamed + len(named[_NAMED:])
        count, times = self.count + other.count, self.times + other.times
        return BadValues(count, times, named[:_NAMED], unnamed)

    @property
    def cautions(self) -> tuple[str, ...]:
        if not self.count:
            return ()
        later = len(self.times[2 * _NAMED :])
        times = ", ".join(self.times[: 2 * _NAMED]) + f" and {later:,} more times" * bool(later)
        listed = [f"all at {times}"] * bool(times) + [*self.values]
        listed += [f"and {self.unnamed:,} more"] * bool(self.unnamed)
        caution = SetAside(
            f"Set aside {self.count:,} bad value{'s' * (self.count > 1)}, far outside the rest of "
            f"the record: {'; '.join(listed)}. To keep such values, give `screen=False`."
        )
        return (caution,)


def screened(field: xr.DataArray, keep_times: bool = True) -> tuple[xr.DataArray, BadValues]:
    """`field` with an estimate for each bad value. Without `keep_times`, a bad time is missing."""
    if field.dtype.kind not in "fiu" or not field.size:
        return field, BadValues()
    dates, timed = time_ordered(field, _dates(field))
    matrix = timed.values.reshape(len(timed), -1)
    matrix, set_aside = screened_matrix(field, dates, matrix, keep_times)
    return with_matrix(field, matrix) if set_aside.count else field, set_aside


def screened_matrix(
    field: xr.DataArray,
    dates: TimeIndex | None,
    matrix: np.ndarray,
    keep_times: bool = True,
    single: np.ndarray | None = None,
) -> tuple[np.ndarray, BadValues]:
    """`screened`, for a caller with the field as sorted `dates` by cells, and maybe as `single`."""
    usual = CellStatistics.of(matrix, possible_values(field))
    neighbours = grid_neighbours(tuple(n for dim, n in field.sizes.items() if dim != "time"))
    if dates is not None and len(matrix) >= LEAST_TIMES:
        times = bad_times(matrix, usual)
        bad = bad_values(matrix, usual, neighbours, times, single)
    else:
        times = np.zeros(len(matrix), dtype=bool)
        bad = bad_without_history(matrix, usual, neighbours)
    if is_spoilt := bad.any():
        years = np.zeros(len(matrix)) if dates is None else Clock.starting_at(dates).years(dates)
        bad, times = without_spin_ups(bad, times, matrix, usual, years)
    if not (is_spoilt and bad.any()):
        return matrix, BadValues()
    set_aside = BadValues.of(bad, times, matrix, dates, field.isel(time=0, missing_dims="ignore"))
    matrix = with_estimates(matrix, bad, usual, years)
    matrix[bad & (bad.mean(axis=0) > _MOST_ESTIMATED)] = np.nan
    if not keep_times:
        matrix[times] = np.nan
    return matrix, set_aside


def with_matrix(field: xr.DataArray, matrix: np.ndarray) -> xr.DataArray:
    """`field` with the values of a `matrix` of its sorted times by its cells."""
    timed, dates = _time_first(field), _dates(field)
    if dates is not None and not dates.is_monotonic_increasing:
        matrix = matrix[np.argsort(dates.argsort())]
    whole = xr.Variable(timed.dims, matrix.reshape(timed.shape))
    whole = whole.transpose(*field.dims) if "time" in field.dims else whole[0]
    return field.copy(deep=False, data=whole.values)


def time_ordered(field: xr.DataArray, dates: Any) -> tuple[Any, xr.Variable]:
    """The field's `dates` in order, if it has any, and its values so. A lazy field stays lazy."""
    timed = _time_first(field)
    if dates is None or dates.is_monotonic_increasing:
        return dates, timed
    order = dates.argsort()
    return dates[order], timed[order]


def _time_first(field: xr.DataArray) -> xr.Variable:
    values = field.variable
    if "time" in values.dims:
        return values.transpose("time", ...)
    return values.set_dims(("time", *values.dims))


def possible_values(field: xr.DataArray) -> tuple[float, float]:
    """The range of a total column, if the field may be one."""
    is_column = ozone_unit(units_of(field.attrs, field.name)) == ozone_unit("DU")
    return _TOTAL_COLUMN if is_column and not field.attrs.get(DIFFERENCE) else UNBOUNDED


def over_screened(
    field: xr.DataArray,
    work: Callable[[xr.DataArray], Any],
    screen: bool,
    groups: np.ndarray | None = None,
    is_ozone: bool = False,
) -> tuple[list[Any], tuple[str, ...]]:
    """The `work` on each stretch of times that fits in memory, and the warnings given.

    Times in a row with one number in `groups` stay together. Refuses ozone whose values
    contradict its unit.
    """
    times, blocks = field.sizes.get("time", 0), [field]
    if times and field.size > PIECE_VALUES:
        starts = np.arange(times) if groups is None else np.flatnonzero(np.diff(groups, prepend=-1))
        wanted = np.linspace(0, times, 1 + field.size // PIECE_VALUES, endpoint=False)
        cuts = np.unique(starts[np.searchsorted(starts, wanted, "right") - 1])
        blocks = [field.isel(time=slice(*ends)) for ends in pairwise([*cuts, None])]
    results, total = [], BadValues()
    for block in blocks:
        block = block.copy(deep=False, data=block.values)
        if screen:
            block, set_aside = screened(block, keep_times=False)
            total += set_aside
        rows = spread_rows(block.sizes.get("time", 1), _CHECKED_TIMES)
        check_unit(field, block.variable.isel(time=rows, missing_dims="ignore").values, is_ozone)
        results.append(work(block))
    for caution in total.cautions:
        warnings.warn(caution, OzonekitWarning, stacklevel=3)
    return results, total.cautions


def check_unit(field: xr.DataArray, some: np.ndarray, is_ozone: bool = False) -> None:
    """Refuse a unit that the bulk of `some` values contradict. A few bad values do not count."""
    names = [field.name, *map(field.attrs.get, ("standard_name", "long_name"))]
    is_ozone |= not any(names) or bool(re.search(r"ozone|toz|(?<![a-z])o3", str(names).lower()))
    some = some.ravel()[spread_rows(some.size, _CHECKED)]
    if is_ozone and (some := some[np.isfinite(some)]).size and not field.attrs.get(DIFFERENCE):
        units, what = units_of(field.attrs, field.name), str(field.name or "The field")
        low, high = np.quantile(some, [0.02, 0.98], method="lower").tolist()
        check_range(some, units, low, high, what)


def _dates(field: xr.DataArray) -> TimeIndex | None:
    is_dated = "time" in field.dims and field["time"].dtype.kind in "MO"
    return as_dates(field["time"]) if is_dated else None
