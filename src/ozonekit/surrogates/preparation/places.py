"""Where the cells of a matrix lie on a grid that has latitudes."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import xarray as xr

from ozonekit.atmosphere.space.grids import find_axis


@dataclass(frozen=True)
class Places:
    """Each array has a value for each cell where `grid` is true."""

    grid: xr.DataArray
    latitude: Hashable  # the name of a dimension

    @classmethod
    def of(cls, grid: xr.DataArray) -> "Places | None":
        """None unless latitude is a dimension."""
        name = find_axis(grid, "latitude")
        is_axis = name in grid.dims and grid.coords.variables[name].dtype.kind in "fiu"
        return cls(grid, name) if is_axis else None

    @cached_property
    def latitudes(self) -> np.ndarray:
        rows = np.nonzero(self.grid.values)[self.grid.get_axis_num(self.latitude)]
        return self.grid[self.latitude].values.astype(float)[rows]

    @cached_property
    def twins(self) -> np.ndarray:
        """The cell across the equator, or the cell itself where there is none."""
        latitudes, observed = self.grid[self.latitude].values.astype(float), self.grid.values
        order = np.argsort(latitudes, kind="stable")
        edges = (latitudes[order][1:] + latitudes[order][:-1]) / 2
        twins, rows = order[np.searchsorted(edges, -latitudes)], np.arange(len(latitudes))
        paired = (np.abs(latitudes + latitudes[twins]) < 1e-3) & (twins[twins] == rows)
        numbers = np.where(observed, np.cumsum(observed).reshape(observed.shape) - 1, -1)
        across = numbers.take(np.where(paired, twins, rows), self.grid.get_axis_num(self.latitude))
        return np.where(across < 0, numbers, across)[observed]

    @cached_property
    def levels(self) -> np.ndarray:
        """A number shared by the cells that differ only in latitude and longitude."""
        grid, horizontal = self.grid, (self.latitude, find_axis(self.grid, "longitude"))
        shape = [1 if dim in horizontal else size for dim, size in grid.sizes.items()]
        return np.broadcast_to(np.arange(np.prod(shape)).reshape(shape), grid.shape)[grid.values]
