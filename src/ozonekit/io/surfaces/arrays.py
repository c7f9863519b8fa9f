"""Any array, or table of grid points, as surface fields by [time,] lat, lon or [time,] cell."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

from ozonekit.atmosphere.given_field import as_field
from ozonekit.atmosphere.space.grids import factorize_places, find_axis, is_rotated
from ozonekit.atmosphere.space.levels import surface_level, vertical_dim
from ozonekit.atmosphere.space.projections import ProjectedGrid
from ozonekit.atmosphere.time.calendars import EPOCH, Clock, as_dates, format_date
from ozonekit.checks import counted
from ozonekit.errors import OzonekitError
from ozonekit.io.fields.axes.times import find_time
from ozonekit.io.fields.axes.vertical import arrange_levels
from ozonekit.io.fields.formats.stores import Header, store_of
from ozonekit.io.tables.cells import without_fills
from ozonekit.io.tables.standard_columns import standard_columns
from ozonekit.numerics.space.sphere import wrap_longitude

_ENSEMBLE_DIMS = {"member", "member_id", "model", "source_id", "realization", "realisation"}
_ENSEMBLE_DIMS |= {"ensemble", "ens", "number", "run"}
_AXES = ("time", "lat", "lon", "cell")
_FEWEST_SCATTERED = 5
_MOST_VALUES = 500_000_000
_UNIT = re.compile(r"(.+?)\s*[(\[](.+)[)\]]")
_POSITION = re.compile(r"x|y|i|j|row|col|column|cell|index|unnamed.*", re.IGNORECASE)


def surfaces_of(
    field: xr.DataArray, name: str, any_lone_level: bool = False
) -> dict[str, xr.DataArray]:
    """The field under the label '', or one for each label along a dimension such as `member`."""
    surface = lowest_level(_timed(field, name), name, any_lone_level)
    surface, projected = _horizontal(surface, name), ProjectedGrid.of(surface)
    lone = [dim for dim, size in surface.sizes.items() if size == 1 and dim not in _AXES]
    surface = surface.squeeze(lone, drop=True).transpose(..., *_AXES, missing_dims="ignore")
    parts = {"": surface}
    for dim in (dim for dim in surface.dims if dim not in _AXES):
        if str(dim).lower() not in _ENSEMBLE_DIMS:
            raise OzonekitError(
                f"{name!r} has a dimension {dim!r} besides time, level, lat and lon. Select or "
                "average along it or, if it counts members, rename it 'member'."
            )
        parts = {
            f"{label}_{value}".lstrip("_"): part.isel({dim: index}, drop=True)
            for label, part in parts.items()
            for index, value in enumerate(part[dim].values)
        }
    for part in parts.values():
        part.attrs, part.encoding = dict(field.attrs), field.encoding | {"projected": projected}
    return parts


def _header(field: xr.DataArray, name: str) -> Header:
    """An array as a file would hold it, so that the same rules read both."""
    own = field.name if isinstance(field.name, str) and field.name not in field.coords else "values"
    dataset = field.rename(own).reset_coords()
    locations = {str(key): str(key) for key in dataset.variables} | {"": own}
    return Header(Path(name), dataset, locations)


def _decoded(field: xr.DataArray, name: str) -> xr.DataArray:
    """With dates for times that are still numbers, such as 20240101."""
    numbers = [key for key in field.indexes if field[key].dtype.kind in "fiu"]
    header = _header(field.drop_vars(set(field.coords) - set(numbers)), name)
    is_dated = "time" in field.dims and "time" not in numbers
    if is_dated or not (time := find_time(header, header.locations[""])):
        return field
    with store_of(header) as store:
        stamps = time.read(store, header.path)
    return field.assign_coords({time.dim: Clock(stamps.calendar, EPOCH).dates(stamps.days)})


def _timed(field: xr.DataArray, name: str) -> xr.DataArray:
    """With its dates, if it has any, rising along `time`."""
    field = as_field(field)
    kinds = pd.DatetimeIndex, xr.CFTimeIndex
    dated = [dim for dim, index in field.indexes.items() if isinstance(index, kinds)]
    field = field if dated else as_field(_decoded(field, name))
    dim = "time" if "time" in field.dims else next((d for d in dated if d in field.dims), None)
    if dim is None:
        lone = [n for n in ("valid_time", "time") if n in field.coords and not field[n].ndim]
        if not lone:
            return field
        return _timed(field.drop_vars(lone).expand_dims(time=np.ravel(field[lone[0]])), name)
    times = as_dates(field[dim])
    if times.has_duplicates:
        raise OzonekitError(
            f"{name!r} has the time {format_date(times[times.duplicated()][0])} twice. "
            "Drop the repeats, or give each run as its own member."
        )
    field = field.assign_coords({dim: times})
    if dim != "time":
        field = field.drop_vars("time", errors="ignore").rename({dim: "time"})
    return field if times.is_monotonic_increasing else field.sortby("time")


def lowest_level(field: xr.DataArray, name: str, any_lone_level: bool = False) -> xr.DataArray:
    """The surface of an array whose levels are in any order, found as for a file."""
    dim = vertical_dim(field)
    if dim is None:
        return surface_level(field, any_lone_level)

    def profile() -> np.ndarray:
        first = field.isel(time=0, missing_dims="ignore")
        return first.mean([other for other in first.dims if other != dim]).values

    header = _header(field, name)
    vertical = arrange_levels(header, header.locations[""], str(dim), profile, None)
    coords = {
        dim if key == "lev" else key: xr.Variable(dim, coord.values, coord.attrs)
        for key, coord in vertical.coords.items()
    }
    return surface_level(field.isel({dim: vertical.pick}).assign_coords(coords), any_lone_level)


def _horizontal(field: xr.DataArray, name: str) -> xr.DataArray:
    lat, lon = (_degrees(field, axis, name) for axis in ("latitude", "longitude"))
    lon = wrap_longitude(lon)
    dims = list(dict.fromkeys([*lat.dims, *lon.dims]))
    others = {d: field.indexes[d] for d in field.dims if d not in dims and d in field.indexes}
    if len(dims) == 2 and lat.ndim == lon.ndim == 1:
        (north, rows), (east, columns) = (
            np.unique(axis.values.round(6), return_index=True) for axis in (lat, lon)
        )
        if min(len(north), len(east)) > 1:
            picks = {
                dim: pick
                for dim, pick in zip(dims, (rows, columns), strict=True)
                if not np.array_equal(pick, np.arange(field.sizes[dim]))
            }
            values = field.variable.isel(picks).transpose(..., *dims)
            coords: dict = others | {"lat": north, "lon": east}
            return xr.DataArray(values.data, coords, (*values.dims[:-2], "lat", "lon"))
    elif lat.dims and lon.dims:
        sizes = {dim: field.sizes[dim] for dim in dims}
        lat, lon = (axis.set_dims(sizes).stack(_cell=dims) for axis in (lat, lon))
        if lat.size >= _FEWEST_SCATTERED:
            values = field.variable.stack(_cell=dims)
            coords = others | {"lat": ("cell", lat.values), "lon": ("cell", lon.values)}
            return xr.DataArray(values.data, coords, (*values.dims[:-1], "cell"))
    raise OzonekitError(
        f"{name!r} has {counted(np.unique(lat).size, 'latitude')} and "
        f"{counted(np.unique(lon).size, 'longitude')}. "
        "Give a map with several of each, not a point or a zonal mean."
    )


def _degrees(field: xr.DataArray, axis: str, name: str) -> xr.Variable:
    key = find_axis(field, axis)
    if key is None and any(map(is_rotated, field.coords.variables.values())):
        raise OzonekitError(
            f"{name!r} is on a rotated or projected grid. Give it the true latitude and longitude "
            "of each cell as coordinates."
        )
    if key is None:
        raise OzonekitError(
            f"{name!r} has no {axis} among its coordinates ({', '.join(map(str, field.coords))}). "
            "Give a map with coordinates named lat and lon."
        )
    values = field[key].variable.to_base_variable().isel(time=0, missing_dims="ignore")
    values = values.astype(float).compute()
    if not np.all(np.abs(values.values) <= (90.001 if axis == "latitude" else 720)):
        raise OzonekitError(
            f"The {axis}s of {name!r} are missing or not in degrees (up to "
            f"{float(abs(values).max()):g}). Check that lat and lon are not swapped or projected."
        )
    return values


def fields_in_table(table: pd.DataFrame, variable: str | None = None) -> dict[str, xr.DataArray]:
    """A field for each column of numbers, or for `variable` alone. A header may give (units)."""
    source = table.attrs.get("source", "The table of grid points")
    table = standard_columns(table)
    columns = {}
    for column in table.select_dtypes("number").columns.drop(["lat", "lon"], errors="ignore"):
        match = _UNIT.fullmatch(str(column))
        name, units = match.groups() if match else (str(column), "")
        if variable in (name, column) or not (variable or _POSITION.fullmatch(name)):
            columns[name] = table[column].to_numpy(float, na_value=np.nan), units
    if not columns or "lat" not in table or "lon" not in table:
        raise OzonekitError(
            f"{source} has the columns {', '.join(map(str, table.columns))}. Expected latitude, "
            f"longitude and {f'{variable!r}' if variable else 'a column of numbers'}."
        )
    coords, index = _axes(table, source)
    shape = [int(codes.max()) + 1 for codes in index.values()]
    if np.prod(shape, dtype=float) > _MOST_VALUES:
        raise OzonekitError(
            f"{source} spans {' by '.join(map(str, shape))} times and places, and the limit is "
            f"{_MOST_VALUES:,} values. Give the same grid points at each time, or use NetCDF."
        )
    flat, fields = np.ravel_multi_index(tuple(index.values()), shape), {}
    for name, (values, units) in columns.items():
        values = without_fills(values)
        grid = np.full(shape, np.nan)
        grid.flat[flat] = values
        if (differs := ~np.isclose(grid.flat[flat], values, equal_nan=True)).any():
            row = table.iloc[differs.argmax()]
            raise OzonekitError(
                f"{source} has two values of {name!r} at lat {row['lat']:g}, lon {row['lon']:g} "
                "at one time. Give one row for each place and time, and a column for each member."
            )
        fields[name] = xr.DataArray(grid, coords, list(index), name, {"units": units})
    return fields


def _axes(table: pd.DataFrame, source: str) -> tuple[dict, dict[str, np.ndarray]]:
    """The coordinates, and each row's position along each dimension."""
    if (unplaced := table[["lat", "lon"]].isna().any(axis=1).to_numpy()).any():
        raise OzonekitError(
            f"{source}: data row {unplaced.argmax() + 1} has no latitude or longitude. "
            "Fill it in, or remove the row."
        )
    coords: dict = {}
    index = {}
    if "time" in table:
        index["time"], coords["time"] = pd.factorize(table["time"], sort=True)
    cell, north, east = factorize_places(table["lat"], table["lon"])
    (row, lat), (column, lon) = (pd.factorize(table[axis], sort=True) for axis in ("lat", "lon"))
    if _is_even(lat) and _is_even(lon) and len(lat) * len(lon) < 20 * len(north):
        return coords | {"lat": lat.values, "lon": lon.values}, index | {"lat": row, "lon": column}
    scattered = {"lat": ("cell", north), "lon": ("cell", east)}
    return coords | scattered, index | {"cell": cell}


def _is_even(axis: pd.Index) -> bool:
    """Whether an axis is evenly spaced, but for one jump such as the date line makes."""
    gaps = np.diff(axis)
    return len(gaps) > 0 and np.sum(gaps > 1.5 * np.median(gaps)) <= 1
