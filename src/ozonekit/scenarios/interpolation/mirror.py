"""The hemispheres as mirror images, half a year apart: a run at 15 S tells of one at 15 N."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ozonekit.numerics.morphing.design import Design
from ozonekit.numerics.morphing.morph import Morph
from ozonekit.scenarios.interpolation.morph_grid import MorphGrid
from ozonekit.scenarios.runs import SampledRun

_SAME_PLACE = 0.02  # in gaps
_DETAIL_WIDTH = 0.08  # of an axis
# From the twins' similarity to the share of a correction that is used. A correction is a small
# difference of large fields, so it is less symmetric than they are.
_SHARE_USED = (0.3, 0.85, 1), (0, 0.4, 0.9)
_LEAST_VACANCY = 0.75  # with a real run nearer than this, relative to the twins, none is needed


@dataclass(frozen=True)
class Mirror:
    """Twins are runs at opposite values of a family's only parameter, such as 30 S and 30 N.

    If twins are mirror images, their error in predicting an unpaired run is expected again,
    mirrored, at the opposite value. It is added there as a correction.
    """

    runs: list[SampledRun]
    grid: MorphGrid
    design: Design

    @cached_property
    def similarity(self) -> float:
        """Of the least alike twins: 1 for exact mirror images, and 0 if there are none."""
        if self.grid.opposite is None:
            return 0.0
        pairs = [(self.runs[one], self.runs[other]) for one, other in self._twins if one != other]
        return min((self._similarity_of(*pair) for pair in pairs), default=0.0)

    @cached_property
    def unpaired_runs(self) -> list[int]:
        """The runs that give a correction: between twins, and with no run near their opposite."""
        paired, design = self.design.only(self._paired), self.design
        unpaired = [
            n
            for n, point in enumerate(design.points)
            if n not in self._paired
            and len(paired)
            and paired.holds(point).all()
            and design.steps_to(-point).min()
            >= _LEAST_VACANCY * design.steps_to(point)[self._paired].min()
        ]
        return unpaired if unpaired and self.similarity > _SHARE_USED[0][0] else []

    def corrections(self, morph: Morph, point: np.ndarray) -> dict[int, np.ndarray]:
        """What to add to the blend at `point`, as patterns for each run's series."""
        values = self.design.points[:, 0]
        found: dict[int, np.ndarray] = {}
        places = np.sort(np.append(values, -values[self.unpaired_runs]))
        for unpaired in self.unpaired_runs:
            nearness = np.interp(point[0], places, places == -values[unpaired])
            if not nearness:
                continue
            share = morph.trust * nearness * np.interp(self.similarity, *_SHARE_USED)
            move = np.tensordot(point + values[unpaired], morph.velocities, 1)
            for n, patterns in self._correction(morph, unpaired):
                found[n] = found.get(n, 0) + share * self.grid.moved(patterns, move)
        return found

    def _similarity_of(self, one: SampledRun, other: SampledRun) -> float:
        """How the difference between twins matches its own mirror image.

        Only the detail counts: the broad parts mirror each other for any source that moves.
        """
        space, cells = self.grid.space, self.grid.nearest
        widths = [_DETAIL_WIDTH * len(axis.positions) for axis in space.axes]
        seen = one.regular_field() - other.regular_field()
        first, second = (r.series @ r.half_a_year_on @ r.model.patterns for r in (one, other))
        mirrored = (second - first)[:, self.grid.opposite]
        both = [field.T[cells] for field in (seen, mirrored)]
        details = np.array([(field - space.blurred(field, widths)).ravel() for field in both])
        products = details @ details.T
        return float(products[0, 1] / (products.diagonal().mean() or 1))

    def _correction(self, morph: Morph, unpaired: int) -> Iterator[tuple[int, np.ndarray]]:
        point, everyone = self.design.points[unpaired], list(range(len(self.runs)))
        residual = {n: -part for n, part in self._blend(morph, self._paired, point).items()}
        residual[unpaired] = self.runs[unpaired].model.patterns
        by_twins, by_all = (self._blend(morph, kept, -point) for kept in (self._paired, everyone))
        for n, run in enumerate(self.runs):
            correction = run.regular @ (by_twins.get(n, 0) - by_all[n])
            if n in residual:
                correction += run.half_a_year_on @ residual[n][:, self.grid.opposite]
            yield n, correction

    def _blend(self, morph: Morph, kept: list[int], point: np.ndarray) -> dict[int, np.ndarray]:
        morph = morph.only(kept)
        return {
            n: weight * self.grid.moved(self.runs[n].model.patterns, move)
            for n, weight, move in zip(kept, morph.weights(point), morph.moves(point), strict=True)
        }

    @cached_property
    def _twins(self) -> list[list[int]]:
        """A run at zero is its own twin."""
        if self.design.points.shape[1] > 1:
            return []
        apart = self.design.steps_to(-self.design.points[:, None])
        return np.argwhere(np.triu(apart < _SAME_PLACE)).tolist()

    @cached_property
    def _paired(self) -> list[int]:
        return sorted({n for twins in self._twins for n in twins})
