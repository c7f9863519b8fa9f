"""Bring a field of any dimensions down to what one panel can show, and say how."""

from collections.abc import Hashable

import numpy as np
import xarray as xr

from ozonekit.atmosphere.space import levels
from ozonekit.atmosphere.space.grids import find_axis, place_name
from ozonekit.atmosphere.units import is_amount_per_cell
from ozonekit.errors import OzonekitError
from ozonekit.plot import anomalies
from ozonekit.plot.wording import listed, name_of

_WORDS: dict[Hashable, str] = {"lon": "longitude", "lat": "latitude", "lev": "the levels"}


def checked(field: xr.DataArray) -> xr.DataArray:
    """Without its dimensions of one value."""
    if not isinstance(field, xr.DataArray) or field.dtype.kind not in "fiub" or not field.size:
        raise OzonekitError(
            f"Expected an xarray DataArray of numbers, not this {type(field).__name__}. "
            "Pick one variable of a Dataset, and check that the selection is not empty."
        )
    return field.squeeze()


def horizontal_dims(field: xr.DataArray) -> set[Hashable]:
    """The dimensions of a map: none unless latitude and longitude both vary."""
    axes = [find_axis(field, axis) for axis in ("latitude", "longitude")]
    dims = [field[name].dims for name in axes if name and field[name].dtype.kind in "fiu"]
    return {*dims[0], *dims[1]} if len(dims) == 2 and all(dims) else set()


def is_three_dimensional(field: xr.DataArray) -> bool:
    """Whether it has a map at each of several levels."""
    field = checked(field)
    return bool(horizontal_dims(field)) and levels.vertical_dim(field) is not None


def shown_dims(field: xr.DataArray) -> list[Hashable]:
    """A section's dimensions if it has them, then a map's, or else the two largest."""
    vertical, latitude = levels.vertical_dim(field), find_axis(field, "latitude")
    if vertical is not None and latitude in field.dims:
        return [vertical, latitude]
    if horizontal := horizontal_dims(field):
        return [dim for dim in field.dims if dim in horizontal]
    others = [dim for dim in field.dims if dim != "time"]
    kept = sorted(others, key=lambda dim: (dim not in (vertical, latitude), -field.sizes[dim]))[:2]
    return sorted(kept, key=lambda dim: (dim != vertical, dim == latitude))


def flattened(field: xr.DataArray, squared: bool = False) -> tuple[xr.DataArray, str]:
    """The mean over all but `shown_dims`, and a note of it. An error is averaged as `squared`."""
    field = checked(field)
    kept = shown_dims(field)
    if not (others := [dim for dim in field.dims if dim not in kept]):
        return field, ""
    mean = averaged(field**2, kept) ** 0.5 if squared else averaged(field, kept)
    return mean.assign_attrs(
        field.attrs
    ), f"Values are averaged over {listed(_WORDS.get(d, d) for d in others)}."


def averaged(field: xr.DataArray, kept: list[Hashable]) -> xr.DataArray:
    others = [dim for dim in field.dims if dim not in kept]
    latitude, mean = find_axis(field, "latitude"), field.mean
    if latitude in others and field[latitude].dtype.kind in "fiu" and not is_amount_per_cell(field):
        mean = field.weighted(np.cos(np.deg2rad(field[latitude])).fillna(0)).mean  # type: ignore
    return (mean(others, keep_attrs=True) if others else field).transpose(*kept)


def reduced(
    field: xr.DataArray,
    kept: list[Hashable],
    label: str | None,
    anomaly: bool | xr.DataArray | None = None,
    percent: bool = False,
) -> tuple[xr.DataArray, str]:
    """The mean over all but `kept`, as an anomaly if one is asked for, and its label."""
    reference = anomalies.reference_for(field, False if anomaly is None else anomaly, percent)
    if reference is None:
        return averaged(field, kept), name_of(field) if label is None else label
    if reference is field and "time" not in kept:
        raise OzonekitError(
            "This figure averages over time, so a field's anomaly from itself is zero. Select the "
            "times to show, and give the whole record as anomaly=."
        )
    normal = anomalies.usual(checked(reference), field)
    if extra := set(normal.dims) - set(field.dims):
        raise OzonekitError(f"anomaly= also varies by {listed(extra)}. Select as in the field.")
    found = anomalies.departure(field, normal)
    flat = averaged(found, kept)
    if percent:  # of the mean, and not a mean of percentages
        size = abs(averaged(normal.where(found.notnull()), kept))
        flat = (100 * flat / size.where(size > 0)).assign_attrs(flat.attrs, units="%")
    return flat, anomalies.anomaly_label(name_of(field)) if label is None else label


def lowest_level(field: xr.DataArray) -> tuple[xr.DataArray, str]:
    """The lowest level that has values, and a note of it."""
    field = levels.surface_first(checked(field))
    dim = levels.vertical_dim(field)
    held = field.notnull().any([other for other in field.dims if other != dim])
    level = field.isel({dim: int(np.argmax(held.values))})
    return level, f"The level is {place_name(level, [dim])}."


def edges_around(centres: np.ndarray) -> np.ndarray:
    middles = (centres[1:] + centres[:-1]) / 2
    return np.r_[2 * centres[0] - middles[0], middles, 2 * centres[-1] - middles[-1]]
