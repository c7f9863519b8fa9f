"""The fitted, reversible step between a labelled field and a matrix of times by cells."""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass, replace
from dataclasses import field as dataclass_field
from functools import cached_property, partial
from itertools import pairwise
from typing import Any

import numpy as np
import xarray as xr

from ozonekit.atmosphere.column_extent import mean_meteorology
from ozonekit.atmosphere.columns import column_weights
from ozonekit.atmosphere.screening import check_unit, time_ordered
from ozonekit.atmosphere.space.grids import area_weights
from ozonekit.atmosphere.space.labels import assembled, grid_of
from ozonekit.atmosphere.time.calendars import TimeIndex, as_dates, format_date
from ozonekit.atmosphere.units import DIFFERENCE, ozone_unit
from ozonekit.errors import OzonekitError
from ozonekit.numerics.sampling import spread_rows

_NOISY_NEGATIVE_SHARE, _NOISY_CELLS_SHARE = 0.02, 0.5
_SIGN_TIMES = 16
_AIR_MASS_TIMES = (8, 365)
_AIR_MASS_VALUES = 2_000_000


def dates_of(field: xr.DataArray) -> TimeIndex:
    """The field's dates, after checking that it is something to emulate."""
    if "time" not in field.indexes or "time" not in field.dims:
        raise OzonekitError(
            f"The field needs a dimension 'time' with dates, but has {list(field.dims)}. "
            "Rename its time dimension, or give files that hold a series."
        )
    if field.dtype.kind not in "fiu":
        raise OzonekitError(f"The field must hold real numbers, not {field.dtype}.")
    if not field.size:
        raise OzonekitError(
            f"Too few times or cells: the field's sizes are {dict(field.sizes)}. "
            "Check the period and region chosen."
        )
    dates = as_dates(field.indexes["time"])
    if not dates.is_unique:
        raise OzonekitError(
            f"The time {format_date(dates[dates.duplicated()][0])} occurs more than once. "
            "Drop the repeats, for example with field.drop_duplicates('time')."
        )
    return dates


def in_time_order(field: xr.DataArray) -> tuple[TimeIndex, xr.Variable]:
    """The sorted dates, and the values with time first. A lazy field stays lazy."""
    return time_ordered(field, dates_of(field))


def time_pieces(values: xr.Variable, size: int) -> list[slice]:
    """Pieces of at most about `size` values, that end where stored chunks do if they can."""
    rows = max(1, size * len(values) // values.size)
    stored = np.cumsum(values.chunks[0]) if values.chunks else np.array([len(values)])
    cuts = [0]
    while cuts[-1] < len(values):
        reached = stored[(stored > cuts[-1]) & (stored <= cuts[-1] + 1.5 * rows)]
        cuts.append(int(reached[-1]) if reached.size else cuts[-1] + rows)
    return [slice(start, stop) for start, stop in pairwise(cuts)]


def matrix_of(values: xr.Variable, **compute: Any) -> np.ndarray:
    """Times by every cell of the grid."""
    return values.compute(**compute).values.reshape(len(values), -1)


@dataclass(frozen=True)
class CellMatrix:
    """The matrix has a column for each cell that was ever observed."""

    observed: xr.DataArray  # one time's grid, with the field's name and attributes
    time_axis: int
    nonnegative: bool
    # Or a way to find it, which can be pickled, and keeps nothing of the field but its grid.
    given_column: xr.DataArray | str | Callable[[], xr.DataArray | str]
    meteorology: dict[str, xr.Variable] = dataclass_field(default_factory=dict)  # time means

    @classmethod
    def of(cls, field: xr.DataArray, observed: np.ndarray, nonnegative: bool) -> "CellMatrix":
        grid, axis = grid_of(field, observed), field.get_axis_num("time")
        if all(name in grid.coords for name in field.coords if name != "time"):
            return cls(grid, axis, nonnegative, partial(_column, grid, grid))
        times = int(np.clip(_AIR_MASS_VALUES // grid.size, *_AIR_MASS_TIMES))
        if any(c.ndim > 1 and "time" in c.dims for c in field.coords.variables.values()):
            field = field.isel(time=spread_rows(field.sizes["time"], times))
        return cls(grid, axis, nonnegative, _column(field, grid), mean_meteorology(field))

    def checked_against(self, mean: np.ndarray) -> "CellMatrix":
        """With no column if the field's `mean` contradicts its unit. A fit holds in any unit."""
        return replace(self, given_column=partial(self._checked_column, mean))

    def _checked_column(self, mean: np.ndarray) -> xr.DataArray | str:
        try:
            check_unit(self.observed, mean, is_ozone=self.column_values is not None)
        except OzonekitError as refusal:
            return str(refusal)
        return self.column

    @cached_property
    def column(self) -> xr.DataArray | str:
        """DU per unit of each matrix column, or why there is none."""
        return self.given_column() if callable(self.given_column) else self.given_column

    @property
    def column_values(self) -> np.ndarray | None:
        """The column's weights as a plain array, or None if the field has no column."""
        return None if isinstance(self.column, str) else self.column.values

    def column_weights(self) -> xr.DataArray:
        if isinstance(self.column, str):
            raise OzonekitError(self.column)
        return self.column

    def clear_of(self, *names: str) -> "CellMatrix":
        """With `field_` before any dimension or coordinate whose name a result needs itself."""
        own = {*self.observed.dims, *self.observed.coords}
        renamed = {name: f"field_{name}" for name in names if name in own}
        return replace(self, observed=self.observed.rename(renamed)) if renamed else self

    @property
    def input_files(self) -> list[str]:
        """Those that the field was read from, as `open_field` and xarray note them."""
        noted = self.observed.encoding
        return [*noted.get("source_files", ()), *filter(None, [noted.get("source")])]

    def on_grid(self, cells: np.ndarray) -> np.ndarray:
        """Spread the last axis over every cell of the grid, missing where never observed."""
        observed = self.observed.values.ravel()
        if observed.all():
            return cells
        full = np.full((*cells.shape[:-1], observed.size), np.nan, dtype=cells.dtype)
        full[..., observed] = cells
        return full

    def labelled(self, values: np.ndarray, **leading: Any) -> xr.DataArray:
        """Label the output of `on_grid`, given a coordinate for each of its leading axes."""
        grid, added = self.observed, xr.Coordinates(leading)
        dims = (*leading, *grid.dims)
        values = values.reshape((*values.shape[:-1], *grid.shape))
        variable = xr.Variable(dims, values, deepcopy(grid.attrs))
        array = assembled(variable, grid.name, grid.coords, added)
        if "time" not in leading or not self.time_axis:
            return array
        order = [dim for dim in dims if dim != "time"]
        order.insert(len(leading) - 1 + self.time_axis, "time")
        return array.transpose(*order)


def to_matrix(field: xr.DataArray) -> tuple[CellMatrix, TimeIndex, np.ndarray]:
    """The layout, the sorted dates that hold any value, and their matrix. May share memory."""
    return observed_part(field, *whole_matrix(field))


def whole_matrix(field: xr.DataArray) -> tuple[TimeIndex, np.ndarray]:
    """The sorted dates, and their values in every cell, with each time together in memory."""
    dates, variable = in_time_order(field)
    return dates, np.ascontiguousarray(matrix_of(variable))


def observed_part(
    field: xr.DataArray, dates: TimeIndex, values: np.ndarray
) -> tuple[CellMatrix, TimeIndex, np.ndarray]:
    """`to_matrix`, from the `whole_matrix`."""
    observed = np.ones(values.shape[1], dtype=bool)
    # A cell with no value shows at the first time, and a time with none in the first cell.
    if np.isnan(values[0]).any() or np.isnan(values[:, 0]).any():
        missing = np.isnan(values)
        observed, present = ~missing.all(axis=0), ~missing.all(axis=1)
        values = values if observed.all() else values.compress(observed, axis=1)
        dates, values = (dates, values) if present.all() else (dates[present], values[present])
    check_enough_times(len(dates))
    return CellMatrix.of(field, observed, _cannot_be_negative(field, values)), dates, values


def check_enough_times(count: int) -> None:
    if count < 2:
        raise OzonekitError(
            f"Too few times: the field has values at {count}, and a surrogate needs at least 2. "
            "Give a longer record."
        )


def on_grid_of(layout: CellMatrix, field: xr.DataArray, owner: str = "model") -> xr.DataArray:
    """`field` with its dimensions in the layout's order, or a refusal if its grid differs."""
    grid = layout.observed
    sizes = {dim: size for dim, size in field.sizes.items() if dim != "time"}
    units = [array.attrs.get("units") for array in (field, grid)]
    faults = [f"sizes are {sizes}, not {dict(grid.sizes)}"] * (sizes != dict(grid.sizes))
    faults += [f"units are {units[0]!r}, not {units[1]!r}"] * (all(units) and units[0] != units[1])
    for dim in () if faults else set(grid.indexes) & set(field.indexes):
        if not _same_labels(grid[dim].values, field[dim].values):
            faults.append(f"{dim} values differ")
    if faults:
        raise OzonekitError(
            f"The field is not on the {owner}'s grid: its {faults[0]}. "
            f"Prepare it as the {owner}'s field was prepared."
        )
    return field.transpose("time", *grid.dims)


def _same_labels(own: np.ndarray, other: np.ndarray) -> bool:
    if own.dtype.kind == "f" and other.dtype.kind in "fiu":
        return np.allclose(own, other, 1e-5, 0, equal_nan=True)
    return np.array_equal(own, other)


def _cannot_be_negative(field: xr.DataArray, values: np.ndarray) -> bool:
    """`is_nonnegative`, without a pass over a field that shows both signs at a few times."""
    lowest = np.fmin.reduce(values[spread_rows(len(values), _SIGN_TIMES)])
    if field.attrs.get(DIFFERENCE) or np.mean(lowest < 0) >= _NOISY_CELLS_SHARE:
        return False
    least = np.fmin.reduce(values, axis=None)
    return bool(least >= 0) or is_nonnegative(field, values, np.fmin.reduce(values))


def is_nonnegative(field: xr.DataArray, values: np.ndarray, lowest: np.ndarray) -> bool:
    """Whether the field cannot be negative: it never is, or is ozone with rare negative noise."""
    if field.attrs.get(DIFFERENCE):
        return False
    if lowest.min() >= 0:
        return True
    return bool(
        ozone_unit(field.attrs.get("units"))
        and np.mean(lowest < 0) < _NOISY_CELLS_SHARE
        and np.mean(values < 0) < _NOISY_NEGATIVE_SHARE
        and np.nanmean(values, axis=0).min() > -1e-3 * np.nanmean(values)
    )


def _column(field: xr.DataArray, grid: xr.DataArray) -> xr.DataArray | str:
    try:
        weights = column_weights(field, grid.values)
    except OzonekitError as refusal:
        return str(refusal)
    return xr.DataArray(on_cells(weights.variable, grid), dims="cell", attrs=weights.attrs)


def on_cells(array: xr.Variable, observed: xr.DataArray) -> np.ndarray:
    spread = array.set_dims(dict(observed.sizes)).transpose(*observed.dims)
    return np.asarray(spread.values[observed.values], dtype=np.float64).ravel()


def root_areas(observed: xr.DataArray) -> np.ndarray:
    """The root of each observed cell's relative area, with a mean square of one."""
    areas = area_weights(observed)
    if areas is None:
        return np.ones(np.count_nonzero(observed.values))
    flat = on_cells(areas.variable, observed)
    return np.sqrt(flat / flat.mean())
