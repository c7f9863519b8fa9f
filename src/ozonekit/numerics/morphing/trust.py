"""How far to go from linear interpolation towards a morph, as runs that are left out decide."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ozonekit.numerics.morphing.design import LINEAR, Design, Trial
from ozonekit.numerics.morphing.morph import (
    SMOOTH_ROUNDING,
    STRAIGHT,
    UNKNOWN_GROWTH,
    Morph,
    learn_morph,
)
from ozonekit.numerics.morphing.motion import is_guided
from ozonekit.numerics.morphing.warps import Space
from ozonekit.numerics.sampling import evenly

_MOST_FOLDS = 6
_MOST_TRIALS_IN_A_FOLD = 4
_MOST_CELLS = 1500
# Each pair holds the values at which there is full trust, and none.
# First, errors as shares of linear interpolation's.
_TYPICAL, _WORST = (0.94, 0.97), (1.35, 1.55)
_TOGETHER, _CHANCE = np.array([0.9, 0.95]), np.array([1.25, 1.45])  # one run may outweigh a few
_CLEAR, _MODEST = (0.6, 0.65), (0.9, 0.94)
_TIE, _COLUMN_TIE = (0.965, 1), (1.01, 1.05)  # will do where mixing keeps a response smooth
_MARGIN = 0.25  # standard errors, on the typical share
# Erratic runs often win a few folds by luck, so these count only if the runs are smooth.
_FEW_FOLDS = 4
_ROUGH, _ROUGH_ALONE = (0.36, 0.44), (0.3, 0.38)  # on average, and in an only trial
_ROUGHEST, _ROUGHEST_IF_EVEN = (0.41, 0.48), (0.5, 0.6)  # in any trial, beside a clear win
_BEND = 0.24, 0.29  # of runs on a gentle curve, which the few that a trial leaves cannot show
_SLIGHT_BEND = 0.17, 0.2  # such runs need no win
_UNEVEN, _CLUSTERED = (2, 2.1), (6, 8)
_POWER_LAW_WIN = 0.5  # such a law may miss much of a run between far larger and smaller ones
# For sources.
_GROWTH_SHARES = UNKNOWN_GROWTH, 1, 0.75, 0.25, 0  # a tie goes to the first
_SMOOTH = 0.3  # of a left-out run: the most that smooth weights typically miss
_MOST_BEND = 0.35  # typically, and in parameters other than latitude if those are tried
_SLIGHT_LOSS = 1.15  # to linear interpolation, since a trial leaves too few runs to show a curve
_MOST_OVERSHOOT = 4  # the sum of the weights' sizes, which is large where runs nearly coincide
_LEAST_SIZE = 1e-3  # of the largest run's: a smaller one's logarithm would swamp the others


@dataclass(frozen=True)
class _Outcome:
    """Of one trial. Errors are the morph's, and then linear interpolation's."""

    errors: np.ndarray
    column_errors: np.ndarray
    size: float  # of the run
    roughness: float  # the morph's error, over the run's size
    bend: float  # linear interpolation's error, over the difference between the neighbours
    is_power_law: bool  # that wins clearly


@dataclass(frozen=True)
class _Verdict:
    """Each is from 0 to 1. The trusts are as in `Morph`."""

    trust: float
    column_trust: float
    smooth: float = 1.0  # 0 for erratic runs
    gentle: float = 0.0  # 1 for runs on a gentle curve

    def applied_to(self, morph: Morph) -> Morph:
        """A curve rings around an erratic run, and logarithms keep it from swamping the others."""
        rounding = max(self.smooth * morph.rounding, self.gentle * SMOOTH_ROUNDING, STRAIGHT)
        morph = replace(morph, rounding=rounding, geometric=morph.geometric**self.smooth)
        return replace(morph.trusted(self.trust), column_trust=self.column_trust)


@dataclass(frozen=True)
class TriedRuns:
    """The runs that a morph is learned from, and judged by."""

    design: Design
    space: Space
    runs: np.ndarray  # runs by cells by channels
    weights: np.ndarray  # of each cell's square
    columns: np.ndarray  # runs by channels

    def outcome(self, trial: Trial, morph: Morph) -> _Outcome:
        """`morph` is of the runs that the trial keeps."""
        point, kept = self.design.points[trial.run], list(trial.kept)
        run, others = self.runs[trial.run], self.runs[kept]
        moved = np.array(list(map(self.space.moved, others, morph.moves(point))))
        linear = morph.spline.design.linear_weights(point)
        guesses = np.tensordot(morph.weights(point), moved, 1), np.tensordot(linear, others, 1)
        errors = self._norms(np.array(guesses) - run)
        blends = np.array([morph.for_column.weights(point), linear])
        missed = np.linalg.norm(blends @ self.columns[kept] - self.columns[trial.run], axis=1)
        nearness = np.clip(linear.max(), 0.5, 0.99)  # next to another run, any miss is small
        sizes = self._norms(np.array([run, np.subtract(*others[linear.argsort()[-2:]])]))
        roughness, bend = errors / (4 * nearness * (1 - nearness) * sizes + 1e-150)
        wins = morph.geometric and morph.powers.any() and errors[0] < _POWER_LAW_WIN * errors[1]
        return _Outcome(errors + self._least_error, missed, sizes[0], roughness, bend, bool(wins))

    @cached_property
    def _least_error(self) -> float:
        """So that two exact guesses tie."""
        return LINEAR * np.abs(self.runs).max(initial=0) + 1e-150

    def _norms(self, fields: np.ndarray) -> np.ndarray:
        return np.sqrt(np.sum(fields**2, axis=2) @ self.weights)


def learn_trusted_morph(evidence: TriedRuns, bounds: np.ndarray, column_even: int | None) -> Morph:
    """As `learn_morph`, which is first put on trial: it is learned anew without inner runs."""
    design, space, runs, weights = evidence.design, evidence.space, evidence.runs, evidence.weights
    folds: dict[tuple[int, ...], list[Trial]] = {}
    for trial in design.telling_trials:
        folds.setdefault(trial.kept, []).append(trial)
    if not folds:
        return learn_morph(design, space, runs, weights, bounds)
    coarse, cells = space.coarse(_MOST_CELLS)
    outcomes = []
    for kept in evenly(list(folds), _MOST_FOLDS):
        others = runs[list(kept)][:, cells]
        morph = learn_morph(design.only(kept), coarse, others, weights[cells], bounds, True)
        morph = replace(morph, column_even=column_even)
        outcomes += [
            evidence.outcome(t, morph) for t in evenly(folds[kept], _MOST_TRIALS_IN_A_FOLD)
        ]
        is_lost = any(one.errors[0] > _WORST[1] * one.errors[1] for one in outcomes)
        if is_lost and max(one.bend for one in outcomes) > _SLIGHT_BEND[1]:
            return Morph.linear(design, space)  # no later fold could restore any trust
    verdict = _verdict(design, outcomes, len(folds), bool(is_guided(bounds).all()))
    if not verdict.trust:
        return Morph.linear(design, space)
    return verdict.applied_to(learn_morph(design, space, runs, weights, bounds))


def smooth_sources(evidence: TriedRuns, latitude: int) -> Morph | None:
    """`Morph.of_sources`, if the runs that are left out show a smooth response to the place."""
    design, sizes = evidence.design, np.linalg.norm(evidence.runs, axis=2) @ evidence.weights
    if not design.trials or sizes.min() <= _LEAST_SIZE * sizes.max():
        return None

    def morph(runs: tuple[int, ...], growth: float) -> Morph:
        own = design.only(runs), evidence.space, sizes[list(runs)]
        return Morph.of_sources(*own, latitude, growth)

    def outcomes(trials: list[Trial], growth: float) -> list[_Outcome]:
        chosen = evenly(trials, _MOST_FOLDS * _MOST_TRIALS_IN_A_FOLD)
        return [evidence.outcome(trial, morph(trial.kept, growth)) for trial in chosen]

    across = design.trials_across(latitude)
    growth = min(_GROWTH_SHARES, key=lambda g: sum(o.errors[0] ** 2 for o in outcomes(across, g)))
    best = morph(tuple(range(len(design))), growth)
    halfway = design.points[design.neighbours()].mean(axis=1)
    if np.abs(best.spline.weights(halfway)).sum(axis=1).max() > _MOST_OVERSHOOT:
        return None
    bend = np.median([one.bend for one in outcomes(across or design.trials, growth)])
    tried = outcomes(design.telling_trials, growth)
    own, linear, whole = np.transpose([(*one.errors, one.size) for one in tried])
    typical = np.exp(np.log(own / linear).mean())
    wins = typical < _MODEST[0] and _column_ratio(tried) < _MODEST[1] and bend < _MOST_BEND
    wins = wins and (len(tried) > 2 or design.unevenness < _UNEVEN[1])
    is_excused = typical < _SLIGHT_LOSS and bend < _SLIGHT_BEND[1]
    return best if (wins or is_excused) and np.median(own / whole) < _SMOOTH else None


def _verdict(
    design: Design, outcomes: list[_Outcome], folds: int, is_by_latitude: bool
) -> _Verdict:
    """The morph must win, and never lose badly. The fewer the folds, the more else must hold."""
    errors = np.array([one.errors for one in outcomes])
    logs = np.log(errors[:, 0] / errors[:, 1])
    typical = np.exp(logs.mean() + _MARGIN * logs.std() / np.sqrt(max(len(logs) - 1, 1)))
    share = min(
        _falling(typical, _TIE if is_by_latitude else _TYPICAL),
        _falling(np.divide(*np.hypot.reduce(errors)), _TOGETHER + _CHANCE / len(logs)),
        _falling(np.exp(logs.max()), _WORST),
    )
    column = _column_share(outcomes, is_by_latitude)
    if all(one.is_power_law for one in outcomes):
        return _Verdict(share, column)
    rough = float(np.mean([one.roughness for one in outcomes]))
    smooth = _falling(rough, _ROUGH if len(outcomes) > 1 else _ROUGH_ALONE)
    if folds > _FEW_FOLDS:
        return _Verdict(share, min(column, smooth), smooth)
    even, unclustered = (_falling(design.unevenness, one) for one in (_UNEVEN, _CLUSTERED))
    roughest = max(one.roughness for one in outcomes)
    clear_if_even = min(even, _falling(roughest, _ROUGHEST_IF_EVEN))
    clear_anyway = min(unclustered, _falling(roughest, _ROUGHEST)) if folds > 2 else 0
    clear = min(_falling(typical, _CLEAR), max(clear_if_even, clear_anyway))
    modest = min(1 if is_by_latitude else _falling(typical, _MODEST), column, even, smooth)
    bend = max(one.bend for one in outcomes)
    gentle, excused = (min(_falling(bend, one), even) for one in (_BEND, _SLIGHT_BEND))
    share = min(share, max(clear, modest))
    return _Verdict(max(share, excused), max(column, excused), gentle=gentle)


def _column_share(outcomes: list[_Outcome], is_by_latitude: bool) -> float:
    """A column is one number, which is easily hit by luck, so it must win clearly."""
    ratio = _column_ratio(outcomes)
    if is_by_latitude:
        return _falling(ratio, _COLUMN_TIE)
    if len(outcomes) == 1:  # two runs give the column no curve to test
        return _falling(ratio, _WORST)
    return _falling(ratio, _MODEST)


def _column_ratio(outcomes: list[_Outcome]) -> float:
    own, linear = np.hypot.reduce([one.column_errors for one in outcomes])
    return float(own / (linear or 1))


def _falling(value: float, limits: tuple[float, float] | np.ndarray) -> float:
    """From 1 at the first limit to 0 at the second."""
    return float(np.interp(value, limits, (1, 0)))
