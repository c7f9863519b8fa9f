"""Leave one run out: the skill beside linear interpolation's, and the width of the interval."""

from dataclasses import dataclass
from functools import cache

import numpy as np
import pandas as pd

from ozonekit.evaluation.verdicts import error_ratio
from ozonekit.numerics.sampling import evenly
from ozonekit.progress import track
from ozonekit.scenarios.interpolation.blending import BlendedRuns, Blender
from ozonekit.scenarios.runs import SampledRun
from ozonekit.surrogates.uncertainty.error_model import LEVEL, Z

_SCORES = ["left_out", "quantity", "rmse", "linear_rmse", "ratio", "units"]
_MOST_LEFT_OUT = 8
_ERRORS_IN_A_FIELD = 3
_ROUNDING = 1e-6  # of the largest value: single precision leaves such errors
_SLIGHT = 0.005  # of the difference from the nearest run
_UNTESTED_WIDTH = 1.0  # the interval then spans the neighbours
# A trial across the equator overstates a smooth spline's errors, and one along a line understates
# them. So the widths for sources, in the cells and the column, go halfway to these usual ones.
_SMOOTH_WIDTHS = 0.19, 0.12
_SMOOTH_IN_STEP = 0.04  # unmoved runs err as their own columns differ, in which the lobes cancel
# The least, along a parameter with two values: between straight weights, and between smooth ones.
TWO_VALUE_WIDTHS = (1.0, 0.5), (0.35, 0.5)


@dataclass(frozen=True)
class Widths:
    """`cells` and `column` turn the neighbours' disagreement into an sd.

    `coherence` is the correlation between a surrogate's weather and its residuals. It is positive
    where the surrogate damps the weather, and the two variances then add to more than their sum.
    """

    cells: float
    column: float
    coherence: float
    in_step: float = 1.0  # see `BlendedRuns.disagreement`


def validate(blender: Blender, truths: list[np.ndarray]) -> tuple[pd.DataFrame, Widths]:
    """Everything is learned anew without each run. `truths` hold the data at the sampled dates."""
    runs, grid, parameters = blender.runs, blender.grid, blender.parameters

    @cache
    def fitted_on(kept: tuple[int, ...]) -> Blender:
        return Blender.fit([runs[index] for index in kept], grid, parameters.only(kept))

    design, rows, needed = parameters.places, [], []
    is_smooth = blender.morph.folded is not None
    in_step = _SMOOTH_IN_STEP if is_smooth else 1.0
    amounts = parameters.amounts(parameters.design.points)
    trials = evenly(design.trials, _MOST_LEFT_OUT)
    for trial in track(trials, "Leaving runs out"):
        point, kept = parameters.design.points[trial.run], list(trial.kept)
        blend, size = fitted_on(trial.kept).at(point), fitted_on(trial.kept).size(point)
        weights = design.only(kept).linear_weights(design.points[trial.run])
        if not design.has_amount:  # nothing but proportion can bridge the amounts
            weights *= amounts[trial.run] / amounts[kept]
        pairs = zip(weights, kept, strict=True)
        linear = np.asarray(sum(w * truths[index] for w, index in pairs if abs(w) > 1e-9))
        nearest = truths[kept[weights.argmax()]]
        rows += _scores(parameters.label(point), blend, size, (linear, nearest), truths[trial.run])
        needed.append(_needed_widths(blend, runs[trial.run].scaled(1 / size), in_step))
    scores = pd.DataFrame(rows, columns=_SCORES)
    coherence = float(np.mean(list(map(_coherence, runs, truths))))
    if not needed:
        return scores, Widths(_UNTESTED_WIDTH, _UNTESTED_WIDTH, coherence)
    pooled = np.vstack(needed)
    # Each left-out run gives the field a few independent errors. The column gets about one from
    # each fold, since runs that are left out together err alike.
    doubt, folds = (Z**2 + 1) / 2, len({trial.kept for trial in trials})
    cells = _quantile(pooled[:, :-1]) * (1 + doubt / len(trials) / _ERRORS_IN_A_FIELD)
    column = _quantile(pooled[:, -1]) * (1 + doubt / folds)
    if is_smooth:
        cells, column = np.sqrt(np.multiply([cells, column], _SMOOTH_WIDTHS)).tolist()
    if parameters.two_valued:
        column = max(column, TWO_VALUE_WIDTHS[is_smooth][1])
    return scores, Widths(cells, column, coherence, in_step)


def overall_ratio(scores: pd.DataFrame, quantity: str) -> float:
    """The root mean square error over linear interpolation's, with all left-out runs together."""
    rows = scores[scores["quantity"] == quantity]
    own = rows["rmse"].mask(rows["ratio"] == 1, rows["linear_rmse"])  # as in `_ratio`
    return error_ratio(*np.linalg.norm([own, rows["linear_rmse"]], axis=1))


def _scores(
    label: str, blend: BlendedRuns, size: float, rivals: tuple[np.ndarray, ...], truth: np.ndarray
) -> list[tuple]:
    """The `rivals` are linear interpolation and the nearest run."""
    layout = blend.leader.run.model.layout
    scored = ~np.isnan(sum(rivals) + truth)
    if not scored.any():
        return []
    predicted = size * (np.maximum(blend.field, 0) if blend.nonnegative else blend.field)
    errors = np.where(scored, np.array([predicted, *rivals]) - truth, 0)
    errors[np.abs(errors) < _ROUNDING * np.nanmax(np.abs(truth))] = 0
    areas = blend.grid.areas
    squares = np.sum(errors**2 @ areas, axis=1) / np.sum(scored @ areas)
    found = [("field", np.sqrt(squares), layout.observed.attrs.get("units", ""))]
    if layout.column_values is not None:
        columns = errors[:, scored.any(axis=1)] @ layout.column_values
        found.append(("column", np.sqrt(np.mean(columns**2, axis=1)), "DU"))
    return [(label, name, *rmses[:2], _ratio(*rmses), units) for name, rmses, units in found]


def _ratio(own: float, linear: float, nearest: float) -> float:
    """Where linear interpolation is all but exact, a surrogate's slight misfit is no loss."""
    return 1.0 if linear < own < _SLIGHT * nearest else error_ratio(own, linear)


def _needed_widths(blend: BlendedRuns, run: SampledRun, in_step: float) -> np.ndarray:
    """The width at which the interval would just reach each value of the run's surrogate."""
    errors = blend.field - run.field()
    errors = np.column_stack([errors, errors @ blend.column_weights])
    excess = np.maximum((errors / Z) ** 2 - blend.weather_left_out(), 0)
    disagreement = blend.disagreement(in_step)
    needed = np.sqrt(excess / np.where(disagreement > 0, disagreement, np.nan))
    return needed[:, np.r_[: len(disagreement) - 1 : 1 + len(disagreement) // 10_000, -1]]


def _coherence(run: SampledRun, truth: np.ndarray) -> float:
    weather, missed = run.weather(), np.nan_to_num(truth - run.field())
    sizes = np.linalg.norm(weather, axis=0) @ np.linalg.norm(missed, axis=0)
    return max(float(np.vdot(weather, missed) / (sizes or 1)), 0)


def _quantile(needed: np.ndarray) -> float:
    known = needed[~np.isnan(needed)]
    return float(np.quantile(known, LEVEL)) if known.size else _UNTESTED_WIDTH
