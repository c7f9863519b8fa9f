"""A field's values at given places, on a regular or projected grid, or on scattered grid points."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.spatial import Delaunay, KDTree

from ozonekit.atmosphere.space.grids import eastward_columns, latitude_edges
from ozonekit.atmosphere.space.projections import ProjectedGrid
from ozonekit.errors import OzonekitError
from ozonekit.numerics.space.sphere import unit_vectors

# A place in a square cell is at most 0.71 of the spacing from its centre.
_CELL_RADIUS = 0.75
_NEIGHBOURS = 4
_REACH = 2.5  # cell radii from a place to its triangle's corners; a square's diagonal is 1.9
_SAME_PLACE = 1e-8  # radians, or 6 cm
_FINEST_DEGREES = 0.001


@dataclass(frozen=True)
class RegularGrid:
    """Rows and columns of cells on rising axes, which reach half a spacing past the last centre."""

    lat: np.ndarray
    lon: np.ndarray

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.lat), len(self.lon)

    @property
    def spacing(self) -> float:
        """Degrees between centres, as the geometric mean of the two directions."""
        return float(np.sqrt(np.median(np.diff(self.lat)) * np.median(np.diff(self.lon))))

    def weights(self, lat: np.ndarray, lon: np.ndarray) -> sparse.csr_array:
        """Bilinear weights, as (places, cells). A place off the grid has none."""
        rows, columns = _along_latitude(self.lat, lat), _along_longitude(self.lon, lon)
        return _bilinear(rows, columns, self.shape)

    def spans(self, lat: np.ndarray, lon: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Which of the rows at `lat`, and of the columns at `lon`, cross the grid."""
        rows, columns = _along_latitude(self.lat, lat)[1], _along_longitude(self.lon, lon)[1]
        return rows.sum(axis=1) > 0, columns.sum(axis=1) > 0


class ScatteredGrid:
    """Cell centres in any order; or, row by row, those of a `projected` grid."""

    def __init__(
        self, lat: np.ndarray, lon: np.ndarray, projected: ProjectedGrid | None = None
    ) -> None:
        self.lat, self.lon, self.projected = lat, lon, projected

    @cached_property
    def spacing(self) -> float:
        if self.projected:
            return self.projected.spacing
        return float(np.degrees(np.median(self._neighbours[:, 1])))

    @cached_property
    def _tree(self) -> KDTree:
        return KDTree(unit_vectors(self.lat, self.lon))

    @cached_property
    def _neighbours(self) -> np.ndarray:
        return self._tree.query(self._tree.data, _NEIGHBOURS + 1)[0]

    @cached_property
    def _radii(self) -> np.ndarray:
        return _CELL_RADIUS * self._neighbours[:, -1]

    @cached_property
    def _triangles(self) -> Delaunay:
        return Delaunay(self._flat(self._tree.data), qhull_options="QJ")  # a grid has many ties

    @cached_property
    def _frame(self) -> np.ndarray:
        """Three perpendicular directions, the first through the middle of the cells."""
        middle = self._tree.data.mean(axis=0) + 1e-6 * np.array([1, 2, 3])
        first, *others = np.linalg.svd(middle[None])[2]
        return np.array([first * np.sign(first @ middle), *others])

    def _flat(self, points: np.ndarray) -> np.ndarray:
        """The stereographic projection, which keeps the sphere's Delaunay triangles."""
        turned = points @ self._frame.T
        return turned[:, 1:] / np.maximum(1 + turned[:, :1], 1e-6)

    def weights(self, lat: np.ndarray, lon: np.ndarray) -> sparse.csr_array:
        """Linear weights, as (places, cells). A place off the grid has none.

        They are bilinear on a projection, and otherwise within a triangle of centres. Between the
        outermost centres and the grid's edge, the nearest value holds.
        """
        if grid := self.projected:
            rows, columns = (
                _between(np.arange(size), np.nan_to_num(at).round(6), ~np.isnan(at))
                for at, size in zip(grid.positions(lat, lon), grid.shape, strict=True)
            )
            return _bilinear(rows, columns, grid.shape)
        places = unit_vectors(lat, lon)
        distance, cell = self._tree.query(places, distance_upper_bound=self._radii.max())
        cell = np.minimum(cell, len(self._radii) - 1)
        cells, weights = (
            np.tile(cell[:, None], 3),
            np.outer(distance <= self._radii[cell], [1.0, 0, 0]),
        )
        if len(between := np.flatnonzero((weights[:, 0] > 0) & (distance > _SAME_PLACE))):
            flat = self._flat(places[between])
            found = self._triangles.find_simplex(flat)
            corners, affine = self._triangles.simplices[found], self._triangles.transform[found]
            shares = np.einsum("pij,pj->pi", affine[:, :2], flat - affine[:, 2])
            shares = np.column_stack([shares, 1 - shares.sum(axis=1)]).clip(min=0)
            # A long triangle bridges a bay in the grid's outline, or a hole.
            reach = np.linalg.norm(self._tree.data[corners] - places[between, None], axis=2)
            kept = (found >= 0) & (reach.max(axis=1) < _REACH * self._radii[cell[between]])
            cells[between[kept]], weights[between[kept]] = corners[kept], shares[kept]
        return _matrix(cells, weights, len(self._radii))

    def spans(self, lat: np.ndarray, lon: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Which of the rows at `lat`, and of the columns at `lon`, cross the grid."""
        half = self.spacing / 2
        rows = (self.lat.min() - half <= lat) & (lat <= self.lat.max() + half)
        meridians = KDTree(unit_vectors(0 * self.lon, self.lon))
        apart = meridians.query(unit_vectors(0 * lon, lon))[0]
        return rows, apart <= self._radii.max()


def cell_centres(lat: np.ndarray, lon: np.ndarray, degrees: float) -> tuple[np.ndarray, np.ndarray]:
    """The centre of the cell that holds each place, on the grid of `global_axes`."""
    rows, columns = global_axes(degrees)
    row = np.minimum(np.floor((lat + 90) / degrees + 1e-9).astype(int), len(rows) - 1)
    column = np.floor((lon + 180) / degrees + 1e-9).astype(int) % len(columns)
    return rows[row], columns[column]


def global_axes(degrees: float) -> tuple[np.ndarray, np.ndarray]:
    """The centres of square cells whose edges meet the poles and the date line."""
    if not _FINEST_DEGREES <= degrees <= 90 or abs(180 / degrees - round(180 / degrees)) > 1e-6:
        raise OzonekitError(
            f"Cells of {degrees:g}° do not tile the globe. Give a size from {_FINEST_DEGREES} to "
            "90 that divides 180, such as 0.1, 0.5, 2 or 2.5."
        )
    offsets = (np.arange(2 * round(180 / degrees)) + 0.5) * degrees
    return (offsets[: len(offsets) // 2] - 90).round(9), (offsets - 180).round(9)


def _bilinear(
    rows: tuple[np.ndarray, np.ndarray],
    columns: tuple[np.ndarray, np.ndarray],
    shape: tuple[int, int],
) -> sparse.csr_array:
    """From the two rows and the two columns around each place, each with their weights."""
    cells = rows[0][:, :, None] * shape[1] + columns[0][:, None, :]
    return _matrix(cells, rows[1][:, :, None] * columns[1][:, None, :], shape[0] * shape[1])


def _matrix(cells: np.ndarray, weights: np.ndarray, size: int) -> sparse.csr_array:
    offsets = np.arange(len(cells) + 1) * cells[0].size
    parts = weights.ravel().astype(float), cells.ravel(), offsets
    matrix = sparse.csr_array(parts, shape=(len(cells), size))
    matrix.eliminate_zeros()
    return matrix


def _along_latitude(centres: np.ndarray, lat: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The two rows around each latitude, and their weights."""
    low, high = latitude_edges(centres)[[0, -1]]
    return _between(centres, lat, (low <= lat) & (lat <= high))


def _along_longitude(centres: np.ndarray, lon: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The two columns around each longitude, and their weights, on any convention."""
    order, gaps, circles_globe = eastward_columns(centres)
    eastward, offset = ((values - centres[order[0]]) % 360 for values in (centres[order], lon))
    west, east = gaps[[0, -1]]
    if circles_globe:
        order, eastward = np.append(order, order[0]), np.append(eastward, 360)
    else:
        offset = (offset + west / 2) % 360 - west / 2
    index, weights = _between(eastward, offset, offset <= eastward[-1] + east / 2)
    return order[index], weights


def _between(
    centres: np.ndarray, places: np.ndarray, inside: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    position = np.interp(places, centres, np.arange(len(centres)))
    first = np.minimum(position.astype(int), len(centres) - 2)
    share = position - first
    weights = np.column_stack([1 - share, share]) * inside[:, None]
    return np.column_stack([first, first + 1]), weights
