"""Learn how patterns move as each parameter changes.

One smooth velocity field for each parameter serves all runs. It is fitted so that neighbouring
runs meet halfway, and so that each inner run is the blend of its moved neighbours.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np

from ozonekit.numerics.morphing.design import Design
from ozonekit.numerics.morphing.warps import Space
from ozonekit.numerics.sampling import evenly

_MOST_MATCHES = 12  # of each kind
_LEAST_WEIGHT = 0.05  # of the largest
_SCAN = 0.4 * np.linspace(-1, 1, 17) * np.abs(np.linspace(-1, 1, 17))  # of an axis, in one gap
_SPEED_PENALTY = 0.25
_SHEAR_PENALTY = 7.5
_ITERATIONS = 15
_BLUR_CELLS = 0.8
_BROAD_WIDTH, _BROAD_SHARE = 0.08, 0.6  # of an axis; of what is that broad
# A mismatch far below this share of a pattern's size is not worth a move. The share is higher
# where no inner run can test the move.
_SLIGHT, _SLIGHT_IF_UNTESTED = 5e-4, 0.25
# From the share of the mismatch that a move explains to the share of the move that is made. A fit
# this flexible always explains a little, and two runs alone can be matched the wrong way round.
_SHRINKAGE = (0.05, 0.2, 1), (0, 0.8, 1)
_SHRINKAGE_IF_UNTESTED = (0.75, 0.87), (0, 1)


@dataclass(frozen=True)
class _Match:
    """Patterns whose sum should vanish, once each has moved by its `steps`, in gaps."""

    terms: np.ndarray  # patterns by cells by channels
    steps: np.ndarray  # patterns by parameters


def learn_velocities(
    design: Design,
    space: Space,
    shapes: np.ndarray,
    weights: np.ndarray,
    bounds: np.ndarray,
    on_trial: bool = False,
) -> np.ndarray:
    """The displacement for one unit of each parameter, along the first axis.

    `shapes` is runs by cells by channels, of equal size. `weights` counts each cell's square.
    `bounds` (least and most, by parameters by axes) are infinite where nothing is known.
    A move that is `on_trial` will be judged by a run that is not among these.
    """
    from scipy.optimize import Bounds, minimize  # slow to import

    shape = (len(design.gaps), *space.controls_shape)
    if not space.axes:
        return np.zeros(shape)
    tested = on_trial or bool(design.trials)
    slight = _SLIGHT if tested else _SLIGHT_IF_UNTESTED
    mismatch = _Mismatch(space, _matches(design, space, shapes), weights, slight)
    bounds = bounds * design.gaps[:, None]
    rigid = (mismatch.best_rigid(bounds), *bounds)
    start, least, most = (np.repeat(part, np.prod(shape[2:])) for part in rigid)
    found = minimize(
        lambda flat: mismatch.loss_and_gradient(flat.reshape(shape)),
        start,
        jac=True,
        method="L-BFGS-B",
        bounds=Bounds(least, most),
        options={"maxiter": _ITERATIONS, "maxfun": 2 * _ITERATIONS, "ftol": 1e-3},
    )
    shrinkage = _SHRINKAGE if tested else _SHRINKAGE_IF_UNTESTED
    share = np.interp(mismatch.baseline - found.fun, *shrinkage)
    return np.einsum("p...,p->p...", found.x.reshape(shape), share / design.gaps)


def is_guided(bounds: np.ndarray) -> np.ndarray:
    """Whether anything is known of how each parameter moves a pattern."""
    return np.isfinite(bounds[0]).any(axis=1)


def _matches(design: Design, space: Space, shapes: np.ndarray) -> list[_Match]:
    # Any move by part of a cell smooths noise, and would pass for a better match.
    shapes = np.array([space.blurred(shape, _BLUR_CELLS) for shape in shapes])
    broad = [_BROAD_WIDTH * len(axis.positions) for axis in space.axes]
    points, matches = design.points / design.gaps, []
    for pair in map(list, evenly(design.neighbours(), _MOST_MATCHES)):
        # Broad parts tend to wax and wane where they are, which is no sign of motion.
        first, second = (s - _BROAD_SHARE * space.blurred(s, broad) for s in shapes[pair])
        matches.append(_Match(np.array([first, -second]), points[pair].mean(axis=0) - points[pair]))
    for trial in evenly(design.trials, _MOST_MATCHES):
        run, weights = trial.run, np.zeros(len(design))
        weights[list(trial.kept)] = design.only(trial.kept).linear_weights(design.points[run])
        weights[np.abs(weights) < _LEAST_WEIGHT * np.abs(weights).max()] = 0
        weights /= weights.sum()
        weights[run] = -1
        runs = np.flatnonzero(weights)
        matches.append(_Match(weights[runs, None, None] * shapes[runs], points[run] - points[runs]))
    return matches


class _Mismatch:
    """The mean of each match's squared error, as a share of its error with no move."""

    def __init__(
        self, space: Space, matches: list[_Match], weights: np.ndarray, slight: float
    ) -> None:
        terms = np.concatenate([match.terms for match in matches])
        steps = np.concatenate([match.steps for match in matches])
        owners = np.repeat(np.arange(len(matches)), [len(match.steps) for match in matches])
        sums, moves = np.eye(len(matches))[:, owners], steps.any(axis=1)
        self._space, self._steps, self._owners = space, steps[moves], owners[moves]
        self._stack, self._sums = terms[moves], sums[:, moves]
        self._fixed = np.tensordot(sums[:, ~moves], terms[~moves], 1)
        squares = np.sum(self._errors(self._stack) ** 2, axis=2) @ weights
        unrelated = sums @ (np.sum(terms**2, axis=2) @ weights)
        scales = squares + slight * unrelated + 1e-300
        self._weights = np.outer(1 / (len(matches) * scales), weights)[..., None]
        # Moving opposite patterns apart lessens their mismatch too, and must earn no credit.
        self.baseline = float(np.mean(np.minimum(squares, unrelated) / scales))

    def best_rigid(self, bounds: np.ndarray) -> np.ndarray:
        """A start, as parameters by axes: patterns that do not overlap give no gradient."""
        speeds, stack = np.zeros((self._steps.shape[1], len(self._space.axes))), self._stack
        for parameter, index in np.ndindex(speeds.shape):
            shifted = partial(self._space.shifted, stack, self._space.axes[index])
            steps = self._steps[:, parameter]
            trials = np.unique(_SCAN.clip(*bounds[:, parameter, index]))
            losses = [self._loss(self._errors(shifted(speed * steps))) for speed in trials]
            speeds[parameter, index] = trials[np.argmin(losses + _SPEED_PENALTY * trials**2)]
            stack = shifted(speeds[parameter, index] * steps)
        return speeds

    def loss_and_gradient(self, velocities: np.ndarray) -> tuple[float, np.ndarray]:
        space, penalty = self._space, _regularisation(velocities)
        on_cells = np.stack([space.on_cells(velocity) for velocity in velocities], axis=1)
        patterns, passes = self._stack.reshape(-1, self._stack.shape[2]), []
        for resampling in map(space.resampling, space.axes, self._steps @ on_cells):
            passes.append((resampling, patterns))
            patterns = resampling.matrix @ patterns
        errors = self._errors(patterns.reshape(self._stack.shape))
        adjoint = (2 * self._weights * errors)[self._owners].reshape(patterns.shape)
        for axis, (resampling, before) in reversed(list(enumerate(passes))):
            slopes = resampling.slopes(before, adjoint).reshape(len(self._steps), -1)
            on_cells[axis] = self._steps.T @ slopes
            adjoint = resampling.matrix.T @ adjoint if axis else adjoint
        gradient = np.array([space.on_controls(part) for part in on_cells.swapaxes(0, 1)])
        loss = self._loss(errors) + float(np.vdot(velocities, penalty))
        return loss, (gradient + 2 * penalty).ravel()

    def _errors(self, stack: np.ndarray) -> np.ndarray:
        return self._fixed + np.tensordot(self._sums, stack, 1)

    def _loss(self, errors: np.ndarray) -> float:
        return float(np.vdot(errors, self._weights * errors))


def _regularisation(velocities: np.ndarray) -> np.ndarray:
    """Half the gradient of a quadratic penalty on speed, and on departures from a rigid move."""
    rigid = velocities.mean(axis=tuple(range(2, velocities.ndim)), keepdims=True)
    shear = velocities - rigid
    return (_SPEED_PENALTY * velocities + _SHEAR_PENALTY * shear) / velocities[0, 0].size
