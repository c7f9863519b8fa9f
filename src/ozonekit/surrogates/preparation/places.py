"""Where the cells of a matrix lie on a grid that has latitudes."""

from dataclasses import dataclass

import numpy as np
import xarray as xr

from ozonekit.atmosphere.space.grids import find_axis


@dataclass(frozen=True)
class Places:
    """Each array has a value for each observed cell."""

    latitudes: np.ndarray
    twins: np.ndarray  # the cell across the equator, or the cell itself where there is none
    levels: np.ndarray  # a number shared by the cells that differ only in latitude and longitude

    @classmethod
    def of(cls, grid: xr.DataArray) -> "Places | None":
        """Those of the cells where `grid` is true, or None unless latitude is a dimension."""
        name, observed = find_axis(grid, "latitude"), grid.values
        if name not in grid.dims or grid.coords.variables[name].dtype.kind not in "fiu":
            return None
        latitudes, axis = grid.coords.variables[name].values.astype(float), grid.get_axis_num(name)
        order = np.argsort(latitudes, kind="stable")
        edges = (latitudes[order][1:] + latitudes[order][:-1]) / 2
        twins, rows = order[np.searchsorted(edges, -latitudes)], np.arange(len(latitudes))
        paired = (np.abs(latitudes + latitudes[twins]) < 1e-3) & (twins[twins] == rows)
        numbers = np.where(observed, np.cumsum(observed).reshape(observed.shape) - 1, -1)
        across = numbers.take(np.where(paired, twins, rows), axis)
        horizontal = name, find_axis(grid, "longitude")
        shape = [1 if dim in horizontal else size for dim, size in grid.sizes.items()]
        levels = np.broadcast_to(np.arange(np.prod(shape)).reshape(shape), observed.shape)
        return cls(
            latitudes[np.nonzero(observed)[axis]],
            np.where(across < 0, numbers, across)[observed],
            levels[observed],
        )
