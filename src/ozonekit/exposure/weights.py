"""How much area, or how many people, each region has in each cell of the map."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import ndimage, sparse
from scipy.spatial import KDTree

from ozonekit.atmosphere.space.regions import Cells, Regions
from ozonekit.io.maps.population import Population
from ozonekit.numerics.space.sphere import unit_vectors

_OFFSHORE_DEGREES = 0.1  # the outlines of countries miss small islands and spits


@dataclass(frozen=True)
class Weights:
    """A (region, cell) matrix for each of `years`. Its last column is all that is off the map."""

    years: np.ndarray
    matrices: list[sparse.csr_array]
    known: np.ndarray  # the share of each region's area for which there are weights

    @classmethod
    def of_area(cls, regions: Regions, cells: Cells) -> Self:
        cover = regions.cover(cells)
        km2 = cover.data * cells.tile_km2(cover.col)
        matrix = _gathered(km2, cover, cells.cell_of(cover.col), cells)
        return cls(np.zeros(1), [matrix], np.ones(len(regions.names)))

    @classmethod
    def of_people(cls, regions: Regions, cells: Cells, population: Population) -> Self:
        """People are spread evenly over their own cell or, for countries, over its land."""
        homes, people = population.cells, population.people
        if regions.land is None:
            home_km2 = homes.cell_km2().ravel()
        else:
            home_km2 = cls.of_area(regions.land, homes).matrices[0].sum(axis=0)[:-1]
            people = _ashore(people, homes, home_km2 > 0)
        tiles = cells.cut_by(homes)
        cover = regions.cover(tiles)
        km2, cell = cover.data * tiles.tile_km2(cover.col), tiles.cell_of(cover.col)
        home = homes.cut_by(cells).cell_of(cover.col)
        inhabitable = (home >= 0) & (home_km2[home] > 0)
        share = np.divide(km2, home_km2[home], out=np.zeros(len(km2)), where=inhabitable)
        matrices = [_gathered(share * one[home], cover, cell, cells) for one in people]
        on_grid = home >= 0 if population.on_grid is None else population.on_grid[home]
        known = np.bincount(cover.row, km2 * on_grid) / np.bincount(cover.row, km2)
        return cls(population.years, matrices, known)

    def in_year(self, year: int) -> sparse.csr_array:
        """Between two years, a straight line; beyond them, the nearest."""
        position = np.interp(year, self.years, np.arange(len(self.years)))
        before, onward = int(position), position % 1
        if not onward:
            return self.matrices[before]
        return (1 - onward) * self.matrices[before] + onward * self.matrices[before + 1]

    def cells_used(self) -> np.ndarray:
        return np.flatnonzero(np.any([one.sum(axis=0)[:-1] for one in self.matrices], axis=0))


def _ashore(people: np.ndarray, homes: Cells, has_land: np.ndarray) -> np.ndarray:
    """(year, cell) `people`, with those just off a coast added to the nearest cell with land."""
    at_sea = np.flatnonzero(~has_land & people.any(axis=0))
    if not len(at_sea) or not has_land.any():
        return people
    lat, lon = np.empty(homes.rows.max() + 2), np.empty(homes.columns.max() + 2)
    lat[homes.rows], lon[homes.columns] = (
        (edges[1:] + edges[:-1]) / 2 for edges in (homes.lat, homes.lon)
    )
    land = has_land.reshape(len(lat) - 1, -1)
    coast = np.flatnonzero(land & ~ndimage.binary_erosion(land))
    shore, sea = (
        unit_vectors(lat[cells // land.shape[1]], lon[cells % land.shape[1]])
        for cells in (coast, at_sea)
    )
    chord, nearest = KDTree(shore).query(sea, distance_upper_bound=np.radians(_OFFSHORE_DEGREES))
    near, moved = np.isfinite(chord), people.copy()
    np.add.at(moved.T, coast[nearest[near]], people.T[at_sea[near]])
    return moved


def _gathered(
    amounts: np.ndarray, cover: sparse.coo_array, cell: np.ndarray, cells: Cells
) -> sparse.csr_array:
    columns = cells.count + 1
    return sparse.csr_array(
        (amounts, (cover.row, cell % columns)), (cover.shape[0], columns)
    ).copy()
