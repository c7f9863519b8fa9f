"""How far to go from linear interpolation towards a morph, as runs that are left out decide."""

from dataclasses import dataclass, replace

import numpy as np

from ozonekit.numerics.morphing.design import LINEAR, Design, Trial
from ozonekit.numerics.morphing.morph import Morph, learn_morph
from ozonekit.numerics.morphing.motion import is_guided
from ozonekit.numerics.morphing.warps import Space
from ozonekit.numerics.sampling import evenly

_MOST_FOLDS = 6
_MOST_TRIALS_IN_A_FOLD = 4
_MOST_CELLS = 1500
# Errors as shares of linear interpolation's, at which there is full trust, and none.
_TYPICAL, _WORST = (0.965, 1), (1.35, 1.55)
_TOGETHER, _CHANCE = np.array([0.9, 0.95]), np.array([1.25, 1.45])  # one run may outweigh a few
_COLUMN = 0.89, 0.94
# Mixing keeps a column smooth in latitude, so there a tie is enough, and a small loss is averaged.
_COLUMN_BY_LATITUDE = (1.01, 1.05, 1.25, 1.5), (1, 0.45, 0.45, 0)
# Erratic runs often win one or two trials by luck, so these count only if the runs are smooth and
# evenly spread. Runs on a gentle curve need no win: the two that a trial leaves show no curve.
_BEND = 0.17, 0.2
_ROUGH = {1: (0.3, 0.38), 2: (0.5, 0.6)}  # by the number of trials
_UNEVEN = 2.5, 3  # the longest distance between neighbours, over the shortest
_ROUGH_FOR_UNPROVEN_COLUMN = 0.09, 0.11  # a column follows so smooth a field
# For a power law, which may miss much of a run between far larger and smaller ones.
_CLEAR_WIN = 0.5
_MARGIN = 0.25  # standard errors, on the typical share
_SMOOTH = 0.3  # of a left-out run: the most that smooth weights typically miss
_SLIGHT_LOSS = 1.15  # to linear interpolation, since a trial leaves too few runs to show a curve
_MOST_OVERSHOOT = 4  # the sum of the weights' sizes, which is large where runs nearly coincide
_LEAST_SIZE = 1e-3  # of the largest run's: a smaller one's logarithm would swamp the others


def learn_trusted_morph(
    design: Design,
    space: Space,
    runs: np.ndarray,
    weights: np.ndarray,
    bounds: np.ndarray,
    columns: np.ndarray,
    column_even: int | None = None,
) -> Morph:
    """As `learn_morph`, which is first put on trial: it is learned anew without inner runs.

    `columns` is runs by channels, and `column_even` is as in `Morph`.
    """
    outcomes = _put_on_trial(design, space, runs, weights, bounds, columns, column_even)
    if not outcomes:
        return learn_morph(design, space, runs, weights, bounds)
    errors = np.array([one.errors for one in outcomes])
    share = _trust(errors + LINEAR * np.abs(runs).max(initial=0) + 1e-150)
    rough = float(np.mean([one.roughness for one in outcomes]))
    column_share = _column_trust(outcomes, rough, bool(is_guided(bounds).all()))
    if len(design.trials) in _ROUGH and not all(one.is_power_law for one in outcomes):
        first, second = np.transpose(design.neighbours())
        steps = design.steps_to(design.points[:, None])[first, second]
        gentle = _falling(max(one.bend for one in outcomes), _BEND)
        share = max(min(share, _falling(rough, _ROUGH[len(design.trials)])), gentle)
        share = min(share, _falling(steps.max() / steps.min(), _UNEVEN))
        column_share = max(column_share, gentle)
    if not share:
        return Morph.linear(design, space)
    morph = learn_morph(design, space, runs, weights, bounds).trusted(share)
    return replace(morph, column_trust=column_share)


@dataclass(frozen=True)
class _Outcome:
    """Of one trial. Errors are the morph's, and then linear interpolation's."""

    errors: np.ndarray
    column_errors: np.ndarray
    roughness: float  # the morph's error, over the run's size
    bend: float  # linear interpolation's error, over the difference between the neighbours
    is_power_law: bool  # that wins clearly


def _put_on_trial(
    design: Design,
    space: Space,
    runs: np.ndarray,
    weights: np.ndarray,
    bounds: np.ndarray,
    columns: np.ndarray,
    column_even: int | None,
) -> list[_Outcome]:
    folds: dict[tuple[int, ...], list[Trial]] = {}
    for trial in design.trials:
        folds.setdefault(trial.kept, []).append(trial)
    coarse, cells = space.coarse(_MOST_CELLS)
    outcomes = []
    for kept in evenly(list(folds), _MOST_FOLDS):
        others = runs[list(kept)]
        morph = learn_morph(
            design.only(kept), coarse, others[:, cells], weights[cells], bounds, on_trial=True
        )
        for trial in evenly(folds[kept], _MOST_TRIALS_IN_A_FOLD):
            point, run = design.points[trial.run], runs[trial.run]
            moved = np.array(list(map(space.moved, others, morph.moves(point))))
            linear = morph.spline.design.linear_weights(point)
            guesses = np.tensordot(morph.weights(point), moved, 1), np.tensordot(linear, others, 1)
            errors = _norms(np.array(guesses) - run, weights)
            blends = np.array([replace(morph, even=column_even).weights(point), linear])
            missed = np.linalg.norm(blends @ columns[list(kept)] - columns[trial.run], axis=1)
            nearness = np.clip(linear.max(), 0.5, 0.99)  # next to another run, any miss is small
            sizes = _norms(np.array([run, np.subtract(*others[linear.argsort()[-2:]])]), weights)
            roughness, bend = errors / (4 * nearness * (1 - nearness) * sizes + 1e-150)
            wins = morph.geometric and morph.powers.any() and errors[0] < _CLEAR_WIN * errors[1]
            outcomes.append(_Outcome(errors, missed, roughness, bend, bool(wins)))
        is_lost = any(one.errors[0] > _WORST[1] * one.errors[1] for one in outcomes)
        if is_lost and len(design.trials) not in _ROUGH:
            break  # no later fold could restore any trust
    return outcomes


def smooth_sources(
    design: Design, space: Space, runs: np.ndarray, weights: np.ndarray, latitude: int
) -> Morph | None:
    """`Morph.of_sources`, if the runs that are left out show a smooth response to the place."""
    sizes = np.linalg.norm(runs, axis=2) @ weights
    if not design.trials or sizes.min() <= _LEAST_SIZE * sizes.max():
        return None
    morph = Morph.of_sources(design, space, sizes, latitude)
    halfway = design.points[design.neighbours()].mean(axis=1)
    if np.abs(morph.spline.weights(halfway)).sum(axis=1).max() > _MOST_OVERSHOOT:
        return None
    errors = []
    for trial in evenly(design.trials, _MOST_FOLDS * _MOST_TRIALS_IN_A_FOLD):
        rest, point = morph.only(trial.kept), design.points[trial.run]
        blends = [rest.weights(point), rest.spline.design.linear_weights(point)]
        guesses = np.tensordot([*blends, 0 * blends[0]], runs[list(trial.kept)], 1)
        errors.append(_norms(guesses - runs[trial.run], weights))
    own, linear, whole = np.transpose(errors) + LINEAR * sizes.max()
    is_smooth = (
        np.log(own / linear).mean() < np.log(_SLIGHT_LOSS) and np.median(own / whole) < _SMOOTH
    )
    return morph if is_smooth else None


def _trust(errors: np.ndarray) -> float:
    """From the morph's and linear's error in each trial: it must win, and never lose badly."""
    logs = np.log(errors[:, 0] / errors[:, 1])
    typical = logs.mean() + _MARGIN * logs.std() / np.sqrt(max(len(logs) - 1, 1))
    together = np.divide(*np.hypot.reduce(errors))
    tests: list[tuple[float, tuple[float, float] | np.ndarray]] = [
        (np.exp(typical), _TYPICAL),
        (together, _TOGETHER + _CHANCE / len(logs)),
        (np.exp(logs.max()), _WORST),
    ]
    return min(_falling(ratio, limits) for ratio, limits in tests)


def _column_trust(outcomes: list[_Outcome], rough: float, is_by_latitude: bool) -> float:
    """A column is one number, which is easily hit by luck, so it must win clearly."""
    own, linear = np.hypot.reduce([one.column_errors for one in outcomes])
    ratio = own / (linear or 1)
    if is_by_latitude:
        return float(np.interp(ratio, *_COLUMN_BY_LATITUDE))
    if len(outcomes) == 1:  # the field was smooth, and two runs give the column no curve to test
        return _falling(ratio, _WORST)
    won = min(_falling(ratio, _COLUMN), _falling(rough, _ROUGH[2]))
    return max(won, min(_falling(ratio, _WORST), _falling(rough, _ROUGH_FOR_UNPROVEN_COLUMN)))


def _norms(fields: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return np.sqrt(np.sum(fields**2, axis=2) @ weights)


def _falling(value: float, limits: tuple[float, float] | np.ndarray) -> float:
    """From 1 at the first limit to 0 at the second."""
    return float(np.interp(value, limits, (1, 0)))
