"""The regions of a study that lie on a map, their weights, and the guards on both."""

import logging
import warnings
from dataclasses import dataclass
from typing import Self

import numpy as np
import shapely

from ozonekit.atmosphere.space.regions import Cells, Regions
from ozonekit.checks import some_of
from ozonekit.errors import OzonekitError, OzonekitWarning
from ozonekit.exposure.weights import Weights
from ozonekit.io.maps.population import Population, PopulationLike, open_population

_log = logging.getLogger(__name__)

_MOST_CELL_PERIODS, _MOST_RESULTS = 30_000_000, 200_000_000
_WHOLE = 0.99  # of a region


@dataclass(frozen=True)
class StudyArea:
    asked: Regions
    regions: Regions  # those of `asked` that overlap the map
    weights: Weights
    people: Population | None  # None where cells count by area

    @property
    def population(self) -> str | None:
        return self.people.description if self.people else None

    @classmethod
    def of(
        cls,
        asked: Regions,
        cells: Cells,
        years: np.ndarray,
        population: PopulationLike | None,
        variable: str | None,
        units: str | None,
    ) -> Self:
        """`variable` and `units` are those of `population`, which is read only for `years`."""
        regions = _on_the_map(asked, cells)
        if population is None:
            return cls(asked, regions, Weights.of_area(regions, cells), None)
        bounds = shapely.total_bounds(regions.polygons)
        people = open_population(population, variable, bounds, years, units)
        return cls(asked, regions, Weights.of_people(regions, cells, people), people)

    def check_size(self, periods: int, each_region: int) -> None:
        """`each_region` is the number of drawn values to keep for one region in one period."""
        cells, draws = len(self.weights.cells_used()), len(self.regions.names) * each_region
        if not cells:
            raise OzonekitError(
                "Nobody lives in the regions' part of the map. Check the population's coordinates."
            )
        if cells * periods > _MOST_CELL_PERIODS or periods * draws > _MOST_RESULTS:
            raise OzonekitError(
                f"The job has {cells * periods:,} cell means and {periods * draws:,} regional "
                f"draws, and the limits are {_MOST_CELL_PERIODS:,} and {_MOST_RESULTS:,}. Take "
                "fewer regions at a time, longer periods or fewer draws."
            )

    def warn_of_cover(self, cover: np.ndarray) -> list[str]:
        """Warn of regions that are missing or cut short, and give the names of the missing."""
        if not cover.any():
            raise OzonekitError(
                f"The map has no values in {some_of(self.regions.names)}. Choose other regions."
            )
        names, held = np.array(self.regions.names), cover.any(axis=0)
        kept = set(names[held])
        missing = [name for name in self.asked.names if name not in kept]
        least = np.minimum(cover[cover.any(axis=1)].min(axis=0), self.weights.known)
        cut = [f"{names[n]} ({least[n]:.0%})" for n in np.flatnonzero(held & (least < _WHOLE))]
        absent = left_out_note(missing)
        if missing and self.asked.land and self.asked.names == self.asked.land.names:
            _log.info(absent)
        elif missing:
            warnings.warn(absent, OzonekitWarning, stacklevel=3)
        if cut:
            message = f"The map or the population covers only part of {some_of(cut)}."
            message += " The results are for that part."
            if np.ptp(cover[cover.any(axis=1)], axis=0).max() > 1 - _WHOLE:
                message += (
                    " These are the worst periods' shares: see `covered` before comparing periods."
                    " A southern peak season needs the next year's first months."
                )
            warnings.warn(message, OzonekitWarning, stacklevel=3)
        return missing


def _on_the_map(regions: Regions, cells: Cells) -> Regions:
    (areas,) = Weights.of_area(regions, cells).matrices
    overlapping = np.array(regions.names)[areas[:, :-1].sum(axis=1) > 0].tolist()
    if not overlapping:
        west, south, east, north = shapely.total_bounds(regions.polygons)
        lat, lon = (
            np.r_[edges[:-1][on >= 0], edges[1:][on >= 0]]
            for edges, on in ((cells.lat, cells.rows), (cells.lon, cells.columns))
        )
        lat, lon = cells.projected.corners() if cells.projected else (lat, lon)
        raise OzonekitError(
            f"{some_of(regions.names)}: off the map. "
            f"The regions span lat {south:.4g} to {north:.4g} "
            f"and lon {west:.4g} to {east:.4g}, and the map lat {lat.min():.4g} to {lat.max():.4g} "
            f"and lon {lon.min():.4g} to {lon.max():.4g}. Give regions on it, longitude first, or "
            "`globe` for the whole map."
        )
    return regions.select(overlapping)


def left_out_note(regions: list[str]) -> str:
    return f"Left out, as off the map or without values or people: {some_of(regions)}."
