"""The experimental design: where the runs lie among their parameters, and weights between them.

Distances are in gaps. A gap is the usual spacing of neighbouring runs in a parameter.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

LINEAR = 1e-12  # a rounding at which the spline is straight between runs
_KERNEL_SPAN = 2.0  # times a parameter's range: enough to keep the kernel positive definite
_AMOUNT_SPAN = 200.0  # so long that what runs show at one amount holds at every other
_NEAR_THE_HULL = 1e-3  # in gaps
_EVEN_ROUNDING = 0.5  # at most: a smoother curve rings on both sides of a peak
_OWN_IMAGE = 0.05  # in gaps from zero
_TROPICS = 14.0  # degrees: about the half-width of the upwelling that feeds both hemispheres
_HEMISPHERIC = 0.1  # the variance that depends on a source's hemisphere, over that which does not
_FREE_SLOPE = 1e-8  # a ridge on the plane, whose slope runs at opposite latitudes leave open


@dataclass(frozen=True)
class Trial:
    """One fold of cross-validation: a run to predict, and the runs to predict it from."""

    run: int
    kept: tuple[int, ...]


@dataclass(frozen=True)
class Design:
    points: np.ndarray  # runs by parameters
    has_amount: bool = False  # as the last parameter, which changes little per unit

    @cached_property
    def low(self) -> np.ndarray:
        return self.points.min(axis=0)

    @cached_property
    def high(self) -> np.ndarray:
        return self.points.max(axis=0)

    @cached_property
    def gaps(self) -> np.ndarray:
        """The usual distance between neighbouring runs, in each parameter."""
        runs, parameters = self.points.shape
        levels = np.array([len(np.unique(values)) for values in self.points.T])
        scattered = np.where(levels == runs, runs ** (1 / parameters), levels)
        return np.where(levels > 1, self.high - self.low, 1) / np.maximum(scattered - 1, 1)

    def __len__(self) -> int:
        return len(self.points)

    def only(self, runs: Sequence[int]) -> "Design":
        return Design(self.points[list(runs)], self.has_amount)

    def holds(self, points: np.ndarray) -> np.ndarray:
        """Whether each value lies in its parameter's range."""
        return (points >= self.low) & (points <= self.high)

    def surrounds(self, point: np.ndarray) -> bool:
        """Whether `point` is a weighted mean of the runs: inside their convex hull."""
        from scipy.optimize import nnls  # slow to import

        offsets = np.vstack([((self.points - point) / self.gaps).T, np.ones(len(self))])
        return bool(nnls(offsets, np.eye(len(offsets))[-1])[1] < _NEAR_THE_HULL)

    def tells_parameters_apart(self) -> bool:
        """An amount beside other parameters need not vary, since runs are taken per unit."""
        offsets = (self.points - self.points.mean(axis=0)) / self.gaps
        is_idle = self.has_amount and len(self.gaps) > 1 and self.high[-1] == self.low[-1]
        return bool(np.linalg.matrix_rank(offsets, tol=1e-6) == len(self.gaps) - is_idle)

    def steps_to(self, point: np.ndarray) -> np.ndarray:
        """The distance from each run, in gaps."""
        return np.linalg.norm((point - self.points) / self.gaps, axis=-1)

    def linear_weights(self, point: np.ndarray) -> np.ndarray:
        return Spline(self, LINEAR).weights(point)

    @cached_property
    def trials(self) -> list[Trial]:
        """Each run that the others can predict without going outside their range.

        Where it can be spared, every run with the same value goes with it. On a grid, those
        would give the answer away, and no new value of the parameter would be put to the test.
        """
        found: dict[Trial, None] = {}
        inner = (self.points > self.low) & (self.points < self.high)
        for parameter, run in np.argwhere(inner.T).tolist():
            alike = self.points[:, parameter] == self.points[run, parameter]
            for gone in (alike, np.arange(len(self)) == run):
                rest = Design(self.points[~gone], self.has_amount)
                if rest.holds(self.points[run]).all() and rest.tells_parameters_apart():
                    found[Trial(run, tuple(np.flatnonzero(~gone).tolist()))] = None
                    break
        return list(found)

    def trials_across(self, ignored: int) -> list[Trial]:
        """Those in which every kept run differs in a parameter other than the `ignored` one."""
        rest = np.delete(self.points, ignored, axis=1)
        return [t for t in self.trials if (rest[list(t.kept)] != rest[t.run]).any(axis=1).all()]

    @cached_property
    def telling_trials(self) -> list[Trial]:
        """A trial of the amount alone is easily won, and says nothing of the other parameters."""
        return (self.has_amount and self.trials_across(-1)) or self.trials

    @cached_property
    def unevenness(self) -> float:
        """The longest step between neighbours, over the shortest."""
        steps = self.steps_to(self.points[:, None])[*np.transpose(self.neighbours())]
        return float(steps.max() / steps.min())

    def neighbours(self) -> list[tuple[int, int]]:
        """The pairs with no other run in the ball between them: the Gabriel graph."""
        squares = self.steps_to(self.points[:, None]) ** 2
        return [
            (first, second)
            for second in range(len(self))
            for first in range(second)
            if np.sum(squares[first] + squares[second] <= squares[first, second] * (1 + 1e-9)) == 2
        ]


@dataclass(frozen=True)
class Spline:
    """A product of multiquadrics, plus a plane, through a value at each run.

    `rounding` is the distance, in gaps, over which the corner at each run is rounded off. `LINEAR`
    gives linear interpolation, multilinear on a full grid of runs; 1 is much like a cubic spline.
    Along a parameter that is `even`, each run's value holds at its opposite too.
    """

    design: Design
    rounding: float
    even: int | None = None

    def weights(self, point: np.ndarray) -> np.ndarray:
        """Each run's share in the value at `point`, or at each of several."""
        weights = self.basis(np.atleast_2d(point))[0] @ self.solution
        return weights if point.ndim > 1 else weights[0]

    @cached_property
    def solution(self) -> np.ndarray:
        """From the values at the runs to the coefficients of `basis`."""
        centres, owners = self._centres
        runs, rows = len(centres), self.basis(centres)[0]
        plane = rows[:, runs:].T
        system = np.block([[rows], [plane, np.diag(~plane.any(axis=1))]])  # one amount has no slope
        return np.linalg.solve(system, np.eye(len(system), runs) @ np.eye(len(self.design))[owners])

    def basis(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The functions at `points` (points by functions), and their slopes along a middle axis."""
        return _multiquadrics(points, *self._constants)

    @cached_property
    def _centres(self) -> tuple[np.ndarray, np.ndarray]:
        """The runs and any images, and the run behind each. Two values alone stay a line."""
        points, owners = self.design.points, np.arange(len(self.design))
        if self.even is None or len(np.unique(points[:, self.even])) < 3:
            return points, owners
        apart = np.abs(points[:, self.even]) > _OWN_IMAGE * self.design.gaps[self.even]
        images = points[apart]
        images[:, self.even] *= -1
        return np.vstack([points, images]), np.append(owners, owners[apart])

    @cached_property
    def _constants(self) -> tuple[np.ndarray, ...]:
        design, centres = self.design, self._centres[0]
        roundings = np.full(len(design.gaps), float(self.rounding))
        if len(centres) > len(design):
            roundings[self.even] = min(self.rounding, _EVEN_ROUNDING)
        return _kernel(centres, roundings * design.gaps, np.ptp(centres, axis=0), design.has_amount)


@dataclass(frozen=True)
class FoldedSpline(Spline):
    """A spline for a source's place, whose `latitude` acts by its distance from the equator.

    A response is nearly even in that latitude, with a rounded peak in the tropics. The part that
    is odd changes sign within the tropics, and has then reached nearly its full share.
    """

    latitude: int = 0

    @cached_property
    def solution(self) -> np.ndarray:
        runs, rows = len(self.design), self.basis(self.design.points)[0]
        plane = rows[:, runs:].T
        system = np.block([[rows], [plane, -_FREE_SLOPE * np.eye(len(plane))]])
        return np.linalg.solve(system, np.eye(len(system), runs))

    def basis(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        folded, side = self.fold(points)
        values, slopes = _multiquadrics(folded, *self._constants)
        runs, sides = len(self.design), self._weighted_sides
        turning = ((1 - side**2) / folded[:, self.latitude])[:, None] * sides * values[:, :runs]
        factors = 1 + side[:, None] * sides
        values[:, :runs] *= factors
        slopes[..., :runs] *= factors[:, None]
        slopes[:, self.latitude] *= side[:, None]
        slopes[:, self.latitude, :runs] += turning
        return values, slopes

    def fold(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """With the rounded distance for the latitude; and its slope, from -1 to 1."""
        folded = points.astype(float)
        folded[:, self.latitude] = np.sqrt(points[:, self.latitude] ** 2 + _TROPICS**2)
        return folded, points[:, self.latitude] / folded[:, self.latitude]

    @cached_property
    def _weighted_sides(self) -> np.ndarray:
        return _HEMISPHERIC * self.fold(self.design.points)[1]

    @cached_property
    def _constants(self) -> tuple[np.ndarray, ...]:
        design = self.design
        nearest = np.clip(0, design.low, design.high)  # to the equator
        ranges = np.ptp(self.fold(np.array([design.low, design.high, nearest]))[0], axis=0)
        # A gap is taken as on a square grid, so that scattered runs get as smooth a spline.
        gaps = ranges / (len(design) ** (1 / (len(ranges) - design.has_amount)) - 1)
        centres = self.fold(design.points)[0]
        return _kernel(centres, self.rounding * np.where(gaps, gaps, 1), ranges, design.has_amount)


def _kernel(
    centres: np.ndarray, widths: np.ndarray, ranges: np.ndarray, has_amount: bool
) -> tuple[np.ndarray, ...]:
    """The later arguments of `_multiquadrics`."""
    span = _KERNEL_SPAN * np.where(ranges, ranges, 1)[:, None]
    if has_amount:
        span[-1] *= _AMOUNT_SPAN / _KERNEL_SPAN
    return centres.T.copy(), widths[:, None], span, np.eye(len(span), len(span) + 1, 1) / span


def _multiquadrics(
    points: np.ndarray,
    centres: np.ndarray,
    widths: np.ndarray,
    span: np.ndarray,
    plane_slopes: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    offsets = points[:, :, None] - centres
    distances = np.sqrt(offsets**2 + widths**2)
    factors = 1 - (distances - widths) / span
    kernel = factors.prod(axis=1)
    runs = kernel.shape[1]
    values = np.empty((len(points), runs + 1 + points.shape[1]))
    values[:, :runs], values[:, runs] = kernel, 1
    values[:, runs + 1 :] = offsets[:, :, 0] / span[:, 0]
    slopes = np.empty((*points.shape, values.shape[1]))
    factors += factors == 0  # as a divisor
    slopes[..., :runs] = -offsets / (distances * span * factors) * kernel[:, None]
    slopes[..., runs:] = plane_slopes
    return values, slopes
