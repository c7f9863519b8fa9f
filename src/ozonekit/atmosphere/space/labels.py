"""A field's labels without its times, and arrays that take such labels."""

from collections.abc import Hashable
from copy import deepcopy

import numpy as np
import xarray as xr

_VALUES = "ozonekit_values"


def grid_of(field: xr.DataArray, observed: np.ndarray | None = None) -> xr.DataArray:
    """One time's grid, holding the flat mask `observed`, or else true in every cell."""
    sizes = {dim: size for dim, size in field.sizes.items() if dim != "time"}
    shape = tuple(sizes.values())
    mask = np.ones(shape, dtype=bool) if observed is None else observed.reshape(shape)
    variable = xr.Variable(tuple(sizes), mask, deepcopy(field.attrs), deepcopy(field.encoding))
    return assembled(variable, field.name, field.coords)


def assembled(values: xr.Variable, name: Hashable, *sources: xr.Coordinates) -> xr.DataArray:
    """With the coordinates of `sources` that fit. The constructor would copy every index deeply."""
    indexes = {key: index for source in sources for key, index in source.xindexes.items()}
    coords = {
        key: one if key in indexes else one.compute().copy()
        for source in sources
        for key, one in source.variables.items()
        if "time" in values.dims or "time" not in one.dims
    }
    indexes = {key: index for key, index in indexes.items() if key in coords}
    array = xr.Coordinates({**coords, _VALUES: values}, indexes)[_VALUES]
    del array.coords[_VALUES]
    array.name = name
    return array
