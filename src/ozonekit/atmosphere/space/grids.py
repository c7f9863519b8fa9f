"""Horizontal grids: their axes, where cells end, and how large they are."""

from collections.abc import Hashable, Iterable

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import ArrayLike

from ozonekit.atmosphere.units import EARTH_RADIUS_M, is_amount_per_cell
from ozonekit.numerics.space.sphere import unit_vectors

SPHERE_M2 = 4 * np.pi * EARTH_RADIUS_M**2
AXIS_ATTRS = {
    "latitude": {"standard_name": "latitude", "units": "degrees_north"},
    "longitude": {"standard_name": "longitude", "units": "degrees_east"},
}
_NAMES = {
    "latitude": ("lat", "latitude", "lats", "xlat", "nav_lat"),
    "longitude": ("lon", "longitude", "lons", "long", "xlong", "nav_lon"),
}
_UNITS = {
    "latitude": ("degrees_north", "degree_north", "degrees_n", "degree_n"),
    "longitude": ("degrees_east", "degree_east", "degrees_e", "degree_e"),
}


def find_axis(labelled: xr.DataArray | xr.Dataset, axis: str) -> Hashable | None:
    """The name of the 'latitude' or 'longitude' coordinate: by name first, then by attributes."""
    coords = {key: one for key, one in labelled.coords.variables.items() if not is_rotated(one)}
    names = [name for name in coords if str(name).lower() in _NAMES[axis]] or [
        name
        for name, coord in coords.items()
        if coord.attrs.get("standard_name") == axis
        or str(coord.attrs.get("units")).lower() in _UNITS[axis]
    ]
    return next(iter(names), None)


def is_rotated(coord: xr.Variable) -> bool:
    """Whether an axis is measured from a displaced pole or on a map, whatever its name."""
    kind, words = (str(coord.attrs.get(key)).lower() for key in ("standard_name", "long_name"))
    is_said = "rotated" in words.split() and kind not in _NAMES
    return is_said or kind.startswith(("grid_l", "projection_"))


def place_name(selection: xr.DataArray, dims: Iterable[Hashable]) -> str:
    """Where one value of each of `dims` lies, such as 'lev 10 hPa, lat -45°'."""
    parts = []
    for coord in (selection[dim] for dim in dims if dim in selection.coords):
        value, units = coord.values[()], str(coord.attrs.get("units", ""))
        units = "" if units in ("", "1", "level") else f" {units}"
        units = "°" if units.startswith(" degree") else units
        parts.append(f"{coord.name} {f'{value:.4g}' if coord.dtype.kind == 'f' else value}{units}")
    return ", ".join(parts)


def latitude_edges(centres: np.ndarray) -> np.ndarray:
    """The edges of rows with rising `centres`. A lone row spans the globe.

    GEOS-Chem's polar rows are half size, so there an edge is not midway between two centres.
    """
    centres = np.asarray(centres, dtype=float)
    if centres.size == 1:
        return np.array([-90.0, 90.0])
    edges = np.r_[0, (centres[1:] + centres[:-1]) / 2, 0]
    edges[:2] = _southern_edges(centres)
    edges[-2:] = -_southern_edges(-centres[::-1])[::-1]
    return edges


def _southern_edges(centres: np.ndarray) -> np.ndarray:
    if centres.size > 2:
        step = centres[2] - centres[1]
        inner = centres[1] - step / 2
        if abs(centres[0] - (inner - 90) / 2) < 0.02 * step and inner > centres[0]:
            return np.array([-90, inner])
    step = centres[1] - centres[0]
    outer = centres[0] - step / 2
    # A Gaussian grid's last row reaches the pole, about a quarter of a step further on.
    return np.array([-90 if outer < -90 + 0.3 * min(step, 10) else outer, centres[0] + step / 2])


def eastward_columns(lon: np.ndarray) -> tuple[np.ndarray, np.ndarray, bool]:
    """The order of distinct longitudes from west to east, their gaps, and if they circle the globe.

    A grid starts east of its widest gap, even if it crosses the date line. It circles the globe
    if that gap is like the two beside it. The gaps are one more than the columns: the first lies
    west of the grid and the last east of it, and for a region these repeat their neighbours.
    """
    lon = np.asarray(lon, dtype=float)
    turned = lon[0] + (lon - lon[0]) % 360
    rising = np.argsort(turned)
    gaps = np.diff(turned[rising], append=lon[0] + 360)
    start = int(gaps.argmax()) + 1
    order, gaps = np.roll(rising, -start), np.roll(gaps, -start)
    if lon.size == 1 or gaps[-1] < 1.5 * max(gaps[0], gaps[-2]):
        return order, np.r_[gaps[-1], gaps], True
    return order, np.pad(gaps[:-1], 1, "edge"), False


def longitude_widths(centres: np.ndarray) -> np.ndarray:
    """Degrees spanned by each column, in any order and convention. A lone one spans the ring."""
    unique, position, repeats = np.unique(
        np.asarray(centres, dtype=float) % 360, return_inverse=True, return_counts=True
    )
    order, gaps, _ = eastward_columns(unique)
    widths = (gaps[:-1] + gaps[1:])[np.argsort(order)] / 2
    return (widths / repeats)[position]


def cell_areas(field: xr.DataArray) -> xr.Variable | None:
    """Square metres over the horizontal dimensions; None without latitudes.

    An `area` coordinate is trusted first, then the bounds `lat_south`, `lat_north` and
    `lon_width`, then the centres. Without longitudes, a cell is a whole ring.
    """
    coords = field.coords.variables
    if "area" in coords and coords["area"].dtype.kind == "f" and "time" not in coords["area"].dims:
        return xr.Variable(coords["area"].dims, coords["area"].values.astype(float))
    lat_name, lon_name = find_axis(field, "latitude"), find_axis(field, "longitude")
    if lat_name is None or "time" in coords[lat_name].dims:
        return None
    lat, lon = coords[lat_name], coords.get(lon_name)
    if lat.dtype.kind not in "fiu" or not np.all(np.abs(lat.values) <= 90.001):
        return None
    if lon is not None and lat.ndim and set(lon.dims) == set(lat.dims):
        return xr.Variable(lat.dims, _mesh_areas(lat.values, lon.transpose(*lat.dims).values))
    if "lat_south" in coords and "lat_north" in coords:
        rows = _ring_areas(coords["lat_south"].values, coords["lat_north"].values)
    else:
        rows = _rings_around(lat.values)
    if lon is not None and "lon_width" in coords:
        widths = coords["lon_width"].values
    elif lon is not None and lon.ndim == 1 and lon.dims[0] not in lat.dims:
        widths = longitude_widths(lon.values)
    else:
        return xr.Variable(lat.dims, rows)
    return xr.Variable((*lat.dims, *lon.dims), np.multiply.outer(rows, widths / 360))


def areas_or_globe(field: xr.DataArray) -> xr.Variable:
    """As `cell_areas`; a field without latitudes stands for the whole globe."""
    areas = cell_areas(field)
    return xr.Variable((), SPHERE_M2) if areas is None else areas


def _ring_areas(south: np.ndarray, north: np.ndarray) -> np.ndarray:
    return SPHERE_M2 / 2 * (np.sin(np.radians(north)) - np.sin(np.radians(south)))


def _rings_around(lat: np.ndarray) -> np.ndarray:
    unique, position = np.unique(lat, return_inverse=True)
    edges = latitude_edges(unique)
    return _ring_areas(edges[:-1], edges[1:])[position].reshape(np.shape(lat))


def _mesh_areas(lat: np.ndarray, lon: np.ndarray) -> np.ndarray:
    """Areas where each cell has its own latitude and longitude."""
    rows, columns = np.unique(lat).size, np.unique(lon).size
    if rows * columns <= 4 * lat.size and lat.size > 4:  # a regular grid, stacked or masked
        unique, position = np.unique(lon, return_inverse=True)
        return _rings_around(lat) * longitude_widths(unique)[position].reshape(lat.shape) / 360
    if lat.ndim > 1 and min(lat.shape[-2:]) > 1:
        along, across = np.gradient(unit_vectors(lat, lon), axis=(-3, -2))
        return EARTH_RADIUS_M**2 * np.linalg.norm(np.cross(along, across), axis=-1)
    return np.full(lat.shape, SPHERE_M2 / lat.size)


def area_weights(field: xr.DataArray) -> xr.DataArray | None:
    """Each cell's area relative to the mean, over the field's horizontal dimensions.

    None where area plays no part: the field has no latitudes, or is an amount per cell already.
    """
    areas = None if is_amount_per_cell(field) else cell_areas(field)
    if areas is None or areas.ndim == 0:
        return None
    areas = areas.transpose(*(dim for dim in field.dims if dim in areas.dims))
    return xr.DataArray(areas.values / areas.values.mean(), dims=areas.dims, name="area_weight")


def factorize_places(lat: ArrayLike, lon: ArrayLike) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each row's place number (-1 for none), then each place's lat and lon, as first seen."""
    numbers, places = pd.factorize(np.asarray(lat) + 1j * np.asarray(lon))
    return numbers, places.real, places.imag
