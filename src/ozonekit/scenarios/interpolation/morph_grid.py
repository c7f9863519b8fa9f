"""A field's grid, as the space over which its patterns can move."""

import re
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import xarray as xr

from ozonekit.atmosphere.space.grids import eastward_columns, find_axis
from ozonekit.atmosphere.space.levels import level_pressures, vertical_dim
from ozonekit.atmosphere.units import metres
from ozonekit.numerics.morphing.design import Design
from ozonekit.numerics.morphing.warps import Axis, Space
from ozonekit.surrogates.preparation.cell_matrix import root_areas

_LEAST_CELLS = 4
_MOST_AXES = 3
_BLUR_CELLS = 1.5
_LATITUDE = re.compile(r"(?<![a-z])lat(itude)?s?(?![a-z])", re.IGNORECASE)
_LEAST_DEGREES = 10  # smaller values may be an index or a sine
_AT_THE_EQUATOR = 0.25  # in gaps
_ALIKE = 0.3  # how lopsided a run there may be, as a share of the most lopsided run
_WITH_THE_SOURCE = 0, 1.25  # degrees that a pattern may move for each degree of its source


@dataclass(frozen=True)
class MorphGrid:
    """Its arrays have a last axis of observed cells, as a surrogate's do."""

    observed: xr.DataArray

    @cached_property
    def coordinates(self) -> dict[Hashable, tuple[np.ndarray, str]]:
        """The place of each cell along each ordered dimension, and the unit of those places."""
        sizes = self.observed.sizes
        found = {dim: self._coordinate(dim) for dim in sizes if sizes[dim] >= _LEAST_CELLS}
        ordered = {dim: coordinate for dim, coordinate in found.items() if coordinate}
        longest = sorted(ordered, key=lambda dim: -sizes[dim])[:_MOST_AXES]
        return {dim: coordinate for dim, coordinate in ordered.items() if dim in longest}

    @cached_property
    def extents(self) -> np.ndarray:
        """The length of each axis, in the unit of its coordinate."""
        return np.array([self._extent(dim)[0] for dim in self.coordinates])

    @cached_property
    def space(self) -> Space:
        axes = []
        for dim, (places, _) in self.coordinates.items():
            extent, periodic = self._extent(dim)
            positions = (places - places[0]) / extent
            axes.append(Axis(self.observed.dims.index(dim), positions, periodic))
        return Space(self.observed.shape, tuple(axes))

    @cached_property
    def areas(self) -> np.ndarray:
        return root_areas(self.observed) ** 2

    @cached_property
    def mask(self) -> np.ndarray:
        return self.observed.values.ravel()

    @cached_property
    def nearest(self) -> np.ndarray:
        """For every cell of the grid, the nearest observed one, so that no gap moves as a zero."""
        numbers = np.cumsum(self.mask) - 1
        if self.mask.all():
            return numbers
        from scipy.ndimage import distance_transform_edt  # slow to import

        places = distance_transform_edt(~self.observed.values, None, False, True)
        return numbers.reshape(self.observed.shape)[tuple(places)].ravel()

    @cached_property
    def opposite(self) -> np.ndarray | None:
        """For each observed cell, its image across the equator. None if the grid lacks those."""
        latitude = find_axis(self.observed, "latitude")
        if latitude not in self.coordinates:
            return None
        places = self.coordinates[latitude][0]
        misses = np.abs(np.add.outer(places, places))
        if misses.min(axis=1).max() > 1.5 * np.abs(np.diff(places)).max():
            return None
        cells = self.nearest.reshape(self.observed.shape)
        images = cells.take(misses.argmin(axis=1), self.observed.dims.index(latitude))
        return images.ravel()[self.mask]

    def velocity_bounds(
        self, names: Sequence[str], points: np.ndarray, mirrored: bool
    ) -> np.ndarray:
        """The least and most velocity, by parameters by axes.

        A pattern moves little faster than its source's latitude. Without this bound, the fit could
        match one hemisphere with the other.
        A parameter is a latitude if it is named so, or if its opposite values give `mirrored` runs.
        """
        bounds = np.multiply.outer([-np.inf, np.inf], np.ones((len(names), len(self.coordinates))))
        dims, latitude = list(self.coordinates), find_axis(self.observed, "latitude")
        for parameter, (name, values) in enumerate(zip(names, points.T, strict=True)):
            farthest = np.abs(values).max()
            is_latitude = _LATITUDE.search(name) or (mirrored and farthest >= _LEAST_DEGREES)
            if latitude in dims and is_latitude and farthest <= 90:
                axis = dims.index(latitude)
                bounds[:, parameter, axis] = np.sort(_WITH_THE_SOURCE / self.extents[axis])
        return bounds

    def even_parameter(self, names: Sequence[str], design: Design, means: np.ndarray) -> int | None:
        """A source's latitude, if the runs start at the equator and show the hemispheres alike.

        The response then levels off at the equator, which runs on one side cannot show.
        """
        axis = source_latitude(names, design)
        if axis is None or self.opposite is None or design.low[axis] * design.high[axis] < 0:
            return None
        is_near = np.abs(design.points[:, axis]) <= _AT_THE_EQUATOR * design.gaps[axis]
        if not is_near.any():
            return None
        odd, whole = (one**2 @ self.areas for one in (means - means[:, self.opposite], 2 * means))
        lopsided = np.sqrt(odd / (whole + 1e-300))
        is_alike = lopsided[is_near].max() < _ALIKE * lopsided.max() - 1e-3
        return axis if is_alike else None

    def moved(self, patterns: np.ndarray, move: np.ndarray) -> np.ndarray:
        if not move.any():
            return patterns
        return self.space.moved(patterns.T[self.nearest], move)[self.mask].T

    def blurred(self, values: np.ndarray) -> np.ndarray:
        return self.space.blurred(values[self.nearest], _BLUR_CELLS)[self.mask]

    def _coordinate(self, dim: Hashable) -> tuple[np.ndarray, str] | None:
        grid = self.observed
        values, unit = grid[dim].values, str(grid[dim].attrs.get("units", ""))
        if values.dtype.kind not in "fiu":
            return None
        steps = np.diff(values.astype(float))
        if not (np.all(steps > 0) or np.all(steps < 0)):
            return None
        if dim != vertical_dim(grid) or metres(unit):
            return values.astype(float), unit.partition("_")[0]
        pressures = level_pressures(grid)
        if pressures is not None and pressures.values.min() > 0:
            return -np.log(pressures.values), "scale heights"
        return np.arange(len(values), dtype=float), "levels"

    def _extent(self, dim: Hashable) -> tuple[float, bool]:
        places = self.coordinates[dim][0]
        span = float(places[-1] - places[0])
        is_longitude = dim == find_axis(self.observed, "longitude") and abs(span) < 360
        periodic = is_longitude and eastward_columns(places)[2]
        return float(np.copysign(360, span)) if periodic else span, periodic


def source_latitude(names: Sequence[str], design: Design) -> int | None:
    """The first parameter that is named as a latitude, and whose values can be one."""
    is_possible = np.abs(design.points).max(axis=0) <= 90
    return next(
        (n for n, one in enumerate(names) if is_possible[n] and _LATITUDE.search(one)), None
    )
