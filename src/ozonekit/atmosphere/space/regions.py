"""Named parts of the globe: which points they hold, and how much of each grid cell."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
import shapely
from scipy import sparse
from shapely.affinity import translate

from ozonekit.atmosphere.space.grids import SPHERE_M2, eastward_columns, latitude_edges
from ozonekit.atmosphere.space.projections import ProjectedGrid
from ozonekit.errors import OzonekitError
from ozonekit.numerics.space.polygon_cover import covered_shares
from ozonekit.numerics.space.sphere import wrap_longitude

_COAST_DEGREES = 0.25  # outlines are coarser than the places of stations on a shore
_MOST_TILES = 2_000_000  # under a projected grid
_SLIVERS = 1e-3  # of all regions' area: outlines that were simplified overlap a little
_GLOBE = shapely.box(-180, -90, 180, 90)


@dataclass(frozen=True)
class Cells:
    """Rising edges that tile the globe, and which row and column of a grid each tile lies in."""

    lat: np.ndarray
    lon: np.ndarray
    rows: np.ndarray  # -1 off the grid
    columns: np.ndarray
    projected: ProjectedGrid | None = None  # whose cell at a tile's middle then holds the tile

    @classmethod
    def under(cls, grid: ProjectedGrid) -> Self:
        """Tiles far smaller than the cells of a projected grid."""
        size = grid.spacing / np.clip(np.sqrt(_MOST_TILES / grid.lat.size), 3, 16)
        lat, lon = grid.corners()
        lat, lon = (
            lat[np.isfinite(lat)],
            np.sort(lon[np.isfinite(lat)]),
        )  # some may be off the globe
        has_pole = np.isfinite(grid.positions(np.array([-90.0, 90]), np.zeros(2))[0])
        south, north = np.where(has_pole, [-90, 90], [lat.min(), lat.max()])
        edges = []
        for low, high, limit in ((south, north, 90), (lon.min(), lon.max(), 180)):
            inner = np.linspace(low, high, int((high - low) / size) + 2)
            edges.append(np.unique(np.r_[-limit, inner, limit]))
        gap = np.diff(lon).argmax()
        if lon[gap + 1] - lon[gap] > 180:  # the grid crosses the date line
            edges[1] = edges[1][(edges[1] < lon[gap] + size) | (edges[1] > lon[gap + 1] - size)]
            edges[1] = np.union1d(edges[1], np.r_[-180 : lon[0] : size, lon[-1] : 180 : size])
        lat, lon = edges
        return cls(lat, lon, np.arange(len(lat) - 1), np.arange(len(lon) - 1), grid)

    @classmethod
    def around(cls, lat: np.ndarray, lon: np.ndarray) -> Self:
        """For a grid with rising centres, in [-180, 180). It may cross the date line."""
        edges = latitude_edges(lat)
        north = np.unique(np.r_[-90, edges, 90].round(7))
        order, gaps, _ = eastward_columns(lon)
        west = lon[order[0]] - gaps[0] / 2
        eastward = np.r_[0, np.cumsum(gaps[:-1] + gaps[1:]) / 2]
        east = np.unique(np.r_[-180, wrap_longitude(west + eastward), 180].round(7))
        columns = _inside(eastward, (_middles(east) - west) % 360)
        return cls(north, east, _inside(edges, _middles(north)), np.r_[order, -1][columns])

    @property
    def count(self) -> int:
        """The number of the grid's own cells."""
        if self.projected:
            return self.projected.lat.size
        return int(self.rows.max() + 1) * int(self.columns.max() + 1)

    def cut_by(self, other: Self) -> Self:
        """The same grid in smaller tiles, none of which crosses an edge of `other`."""
        lat, lon = np.union1d(self.lat, other.lat), np.union1d(self.lon, other.lon)
        rows, columns = _inside(self.lat, _middles(lat)), _inside(self.lon, _middles(lon))
        return type(self)(lat, lon, self.rows[rows], self.columns[columns], self.projected)

    def cell_of(self, tiles: np.ndarray) -> np.ndarray:
        """The flat number of the grid's cell that holds each tile; -1 off the grid."""
        row, column = np.divmod(tiles, len(self.columns))
        if grid := self.projected:
            row, column = grid.positions(_middles(self.lat)[row], _middles(self.lon)[column])
            row, column = (
                at.round().clip(0, n - 1) for at, n in zip((row, column), grid.shape, strict=True)
            )
            return np.nan_to_num(row * grid.shape[1] + column, nan=-1).astype(int)
        row, column = self.rows[row], self.columns[column]
        return np.where((row < 0) | (column < 0), -1, row * (self.columns.max() + 1) + column)

    def tile_km2(self, tiles: np.ndarray) -> np.ndarray:
        row, column = np.divmod(tiles, len(self.columns))
        return self.heights[row] * np.diff(self.lon)[column]

    def cell_km2(self, every: int = 1) -> np.ndarray:
        """The area of each of the grid's own cells, as (lat, lon), in one row of `every`."""
        heights = np.bincount(self.rows + 1, self.heights)[1::every]
        return np.outer(heights, np.bincount(self.columns + 1, np.diff(self.lon))[1:])

    @property
    def heights(self) -> np.ndarray:
        """The km² in one degree of longitude, for each row of tiles."""
        return SPHERE_M2 / 1e6 / 720 * np.diff(np.sin(np.radians(self.lat)))


@dataclass(frozen=True)
class Regions:
    """Regions as polygons in degrees east and north, within ±180. Regions may overlap."""

    names: tuple[str, ...]
    polygons: np.ndarray
    owners: np.ndarray  # each polygon's region
    shares: np.ndarray  # of each polygon that its region holds: below 1 only in a mask of fractions
    source: str
    aliases: Mapping[str, str] = field(default_factory=dict)  # in lower case, such as ISO codes
    land: "Regions | None" = None  # all land, where the regions' outlines are its coasts

    @classmethod
    def of(cls, shapes: Mapping[str, shapely.Geometry], source: str) -> Self:
        """From a valid shape for each name. Longitudes may run past ±180."""
        polygons, owners = _polygons(np.array(list(shapes.values())))
        west, _, east, _ = shapely.bounds(polygons).T
        for number in np.flatnonzero((west < -180) | (east > 180)):
            turns = [translate(polygons[number], turn) for turn in (-360, 0, 360)]
            polygons[number] = shapely.union_all(shapely.intersection(turns, _GLOBE))
        polygons, parts = _polygons(polygons)
        return cls(tuple(shapes), polygons, owners[parts], np.ones(len(parts)), source)

    def find(self, name: str) -> str | None:
        """The region that `name` or a code stands for, in any letter case."""
        return self._spellings.get(name) or self._spellings.get(name.strip().casefold())

    def select(self, names: Iterable[str]) -> Self:
        """Only the regions with these names or codes, in that order."""
        chosen: dict[str, int] = {}
        for name in names:
            if (found := self.find(name)) is None:
                close = get_close_matches(name.casefold(), self._spellings, 3)
                offers = dict.fromkeys(self._spellings[spelling] for spelling in close)
                raise OzonekitError(
                    f"{name!r} is not among the regions of {self.source}. "
                    f"Choose one such as {', '.join(offers or self.names[:5])}."
                )
            chosen.setdefault(found, len(chosen))
        numbers = np.array([chosen.get(name, -1) for name in self.names])
        kept = numbers[self.owners] >= 0
        return replace(
            self,
            names=tuple(chosen),
            polygons=self.polygons[kept],
            owners=numbers[self.owners[kept]],
            shares=self.shares[kept],
            aliases={alias: name for alias, name in self.aliases.items() if name in chosen},
        )

    def without_overlaps(self) -> Self:
        """With each place only in the smallest region that holds it; `self` if none overlap."""
        if self.land or len(self.names) < 2:
            return self
        polygons, areas = self.polygons.copy(), shapely.area(self.polygons)
        rank = np.bincount(self.owners, areas * self.shares).argsort(kind="stable").argsort()
        larger, smaller = shapely.STRtree(polygons).query(polygons, "intersects")
        cuts = rank[self.owners[smaller]] < rank[self.owners[larger]]
        cuts &= self.shares[smaller] == 1  # a mask's fractions do not say where in a cell they lie
        for number, own in pd.Series(smaller[cuts]).groupby(larger[cuts]):
            polygons[number] -= shapely.union_all(self.polygons[own.to_numpy()])
        if shapely.area(polygons).sum() > (1 - _SLIVERS) * areas.sum():
            return self
        polygons, whole = _polygons(polygons)
        left, owners = np.unique(self.owners[whole], return_inverse=True)
        names = tuple(self.names[number] for number in left)
        return type(self)(names, polygons, owners, self.shares[whole], self.source)

    def label(
        self, lat: np.ndarray, lon: np.ndarray, outside: str = "", offshore: float = _COAST_DEGREES
    ) -> np.ndarray:
        """The name of each point's region, or `outside`. Of several, the first.

        Among countries or continents, a point within `offshore` degrees of land belongs to it.
        """
        points = shapely.points(wrap_longitude(np.asarray(lon)), lat)
        among = self.land or self
        polygons, owners = (part[among.shares >= 0.5] for part in (among.polygons, among.owners))
        polygon, point = shapely.STRtree(points).query(polygons, "intersects")
        found = np.full(len(points), len(among.names))
        np.minimum.at(found, point, owners[polygon])
        if self.land:
            at_sea = np.flatnonzero(found == len(among.names))
            point, polygon = shapely.STRtree(polygons).query_nearest(points[at_sea], offshore)
            found[at_sea[point]] = owners[polygon]
        names = [name if name in self.names else outside for name in among.names]
        return np.array([*names, outside], dtype=object)[found]

    def holds(self, lat: np.ndarray, lon: np.ndarray) -> np.ndarray:
        """Whether each point lies in any of the regions, as for `label`."""
        if self.names == ("0", "1"):
            raise OzonekitError(
                f"{self.source} holds 0, 1 and gaps, so 0 may be a region or the outside. "
                "Give a mask that is 1 inside and 0 everywhere else."
            )
        return self.label(lat, lon) != ""

    def cover(self, cells: Cells) -> sparse.coo_array:
        """The share of each tile's area that each region holds, as (region, tile)."""
        oriented = shapely.orient_polygons(self.polygons)
        rings, polygon = shapely.get_rings(oriented, return_index=True)
        corners, ring = shapely.get_coordinates(rings, return_index=True)
        first = np.flatnonzero(ring[1:] == ring[:-1])
        polygon = polygon[ring[first]]
        order = np.argsort(self.owners[polygon], kind="stable")
        ends = np.searchsorted(self.owners[polygon[order]], np.arange(1, len(self.names)))
        start, stop, held = corners[first], corners[first + 1], self.shares[polygon]
        covers = (
            covered_shares(start[own], stop[own], held[own], cells.lat, cells.lon)
            for own in np.split(order, ends)
        )
        tiles, shares = zip(*covers, strict=True)
        region = np.repeat(np.arange(len(tiles)), [len(part) for part in tiles])
        shape = len(self.names), len(cells.rows) * len(cells.columns)
        return sparse.coo_array((np.concatenate(shares), (region, np.concatenate(tiles))), shape)

    @cached_property
    def _spellings(self) -> dict[str, str]:
        """Exact names come last, since two regions may differ in letter case alone."""
        folded = {name.casefold(): name for name in self.names}
        return {**self.aliases, **folded, **{name: name for name in self.names}}


def _polygons(shapes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The plain polygons in `shapes`, without stray lines, and the shape that each came from."""
    members, shape = shapely.get_parts(shapes, return_index=True)
    parts, member = shapely.get_parts(members, return_index=True)
    kept = shapely.area(parts) > 0
    return parts[kept], shape[member[kept]]


def _middles(edges: np.ndarray) -> np.ndarray:
    return (edges[1:] + edges[:-1]) / 2


def _inside(edges: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The interval that holds each value; -1 for none."""
    return np.where(values < edges[-1], np.searchsorted(edges, values, side="right") - 1, -1)
