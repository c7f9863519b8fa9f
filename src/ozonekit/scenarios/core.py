"""What a fitted family holds, and how it turns a blend of its runs into an ordinary surrogate."""

import warnings
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from ozonekit.errors import OzonekitError, OzonekitWarning
from ozonekit.evaluation.verdicts import Contest, judged
from ozonekit.numerics.time_series.memory import MEMORIES
from ozonekit.scenarios.interpolation.blending import BlendedRuns, Blender
from ozonekit.scenarios.interpolation.validation import Widths, overall_ratio
from ozonekit.scenarios.parameters import Parameters
from ozonekit.scenarios.runs import scaled
from ozonekit.surrogates.core import Settings, SurrogateCore
from ozonekit.surrogates.methods.fit import SCENARIO, Fit
from ozonekit.surrogates.uncertainty.error_model import LEVEL, ErrorModel, Z

_SAME_POINT = 1e-9  # in gaps between runs
_VALUES_AT_ONCE = 100_000


@dataclass(frozen=True, eq=False)
class FamilyCore:
    """`scores` has the error for each run that was left out, beside linear interpolation's."""

    blender: Blender
    widths: Widths
    scores: pd.DataFrame
    steady: bool
    notes: tuple[str, ...]
    cautions: tuple[str, ...]

    @property
    def parameters(self) -> Parameters:
        return self.blender.parameters

    def points(self, given: Any, extrapolate: bool) -> np.ndarray:
        """As `Parameters.points`, but a power law holds only above zero."""
        parameters, powers = self.parameters, self.blender.morph.powers
        points = parameters.points(given, extrapolate)
        if extrapolate and (beyond := (parameters.coordinates(points) <= 0) & (powers != 0)).any():
            *row, coordinate = np.argwhere(beyond)[0]
            axis = parameters.axes[coordinate]
            raise OzonekitError(
                f"The runs follow a power of {parameters.names[axis]}, which cannot be "
                f"extrapolated to {points[*row, axis]:g}. Give a value above zero, or add a run "
                "there."
            )
        return points

    def at(self, point: np.ndarray, extrapolate: bool) -> SurrogateCore:
        parameters = self.parameters
        steps, amount = parameters.design.steps_to(point), float(parameters.amounts(point))
        if steps.min() < _SAME_POINT:
            return self.blender.runs[steps.argmin()].model
        label, cautions = parameters.label(point), self.cautions
        if not parameters.surrounds(point) or (extrapolate and amount > parameters.most_amount):
            cautions += (f"{label} is extrapolated: neither it nor its interval is tested.",)
            if not extrapolate:
                message = f"No runs surround this corner of the ranges, so {cautions[-1]}"
                warnings.warn(message, OzonekitWarning, stacklevel=3)
        notes = (f"Scenario for {label}, from {len(steps)} runs.", *self.notes)
        model = scaled(self.per_unit(point), amount)
        return replace(model, fit=replace(model.fit, notes=notes, cautions=cautions))

    def per_unit(self, point: np.ndarray) -> SurrogateCore:
        """The response for each unit of the amount at `point`."""
        curvature, amount = self.blender.curvature, self.parameters.amounts(point)
        blend = self.blender.at(point, with_mirror=True)
        model = _as_surrogate(blend, self.widths, float(curvature.doubt(amount)))
        return scaled(model, float(curvature.factor(amount)))

    def column_and_gradient(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The time-mean column at each of `points`, and its gradient by the parameters."""
        values, gradients = self.column_per_unit(points)
        if (axis := self.parameters.amount) is None:
            return values, gradients
        gradients *= points[:, axis, None]
        gradients[:, axis] += values
        return values * points[:, axis], gradients

    def column_per_unit(
        self, points: np.ndarray, columns: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """The same for each unit of the amount, or with other `columns` of the unit runs."""
        parameters, curvature = self.parameters, self.blender.curvature
        morph = self.blender.morph.for_column
        places, size = parameters.coordinates(points), 1 + _VALUES_AT_ONCE // morph.points.size
        coefficients = self.column_coefficients if columns is None else morph.coefficients(columns)
        values, slopes = np.empty(len(places)), np.empty(places.shape)
        for start in range(0, len(places), size):
            rows = slice(start, start + size)
            values[rows], slopes[rows] = morph.blend(coefficients, places[rows])
        gradients = parameters.by_parameters(points, slopes)
        if not curvature.slope:
            return values, gradients
        amounts = parameters.amounts(points)
        gradients[:, parameters.amount] += values * curvature.growth(amounts)
        factors = curvature.factor(amounts)
        return values * factors, gradients * factors[:, None]

    @cached_property
    def column_coefficients(self) -> np.ndarray:
        columns = [run.mean_series @ run.columns for run in self.blender.unit_runs]
        return self.blender.morph.for_column.coefficients(np.array(columns))


def verdict(scores: pd.DataFrame) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """Notes and cautions on the skill."""
    if scores.empty:
        return (), (
            "No run lies between the others, so the skill is unknown and the interval untested. "
            "Add a run inside the range.",
        )
    if not scores["rmse"].any():
        return ("Each run that is left out is predicted exactly.",), ()
    contests = against_linear(scores)
    shares = " and ".join(f"{one.ratio:.2f} for {name}" for name, one in contests.items())
    note = f"With a run left out, the RMSE as a share of linear interpolation's is {shares}."
    words = f"With a run left out, it does {judged(contests)[1]}."
    if any(contest.tone == "poor" for contest in contests.values()):
        return (note,), (words,)
    # A tie is no cause for doubt: a family stays linear wherever the runs allow no more.
    return (note,) if contests["the field"].tone == "good" else (note, words), ()


def against_linear(scores: pd.DataFrame) -> dict[str, Contest]:
    """For 'the field' and any column, with all left-out runs together."""
    return {
        f"the {name}": Contest("linear interpolation", overall_ratio(scores, name))
        for name in scores["quantity"].unique()
    }


def describe_motion(family: FamilyCore) -> list[str]:
    """How far patterns move, on average over where they are strong."""
    grid, morph = family.blender.grid, family.blender.morph
    if not morph.trust:
        return ["Runs that were left out gain nothing from morphing, so it interpolates linearly."]
    if morph.folded is not None:
        return ["The response is smooth in the source's place, so the runs are blended unmoved."]
    if not morph.velocities.any():
        return ["The patterns do not move."]
    energies = [np.mean(run.field() ** 2, axis=0) * grid.areas for run in family.blender.runs]
    energy = sum(energy / (energy.sum() or 1) for energy in energies)
    lines = []
    for axis, velocity in zip(family.parameters.axes, morph.velocities, strict=True):
        if axis == family.parameters.amount:
            continue
        step = "One e-fold less" if family.parameters.logged[axis] else "One unit more"
        name = family.parameters.names[axis]
        on_cells = grid.space.on_cells(velocity)[:, grid.mask]
        speeds = np.average(on_cells, axis=1, weights=energy) * grid.extents
        moves = (
            f"{speed:+.2g} {unit}".rstrip() + f" in {dim}"
            for speed, (dim, (_, unit)) in zip(speeds, grid.coordinates.items(), strict=True)
        )
        lines.append(f"{step} of {name} moves the patterns by {' and '.join(moves)}.")
    return lines


def _as_surrogate(blend: BlendedRuns, widths: Widths, doubt: float) -> SurrogateCore:
    """One surrogate with the parts of every run, whose errors count the interpolation's."""
    leader = blend.leader.run.model
    mean, parts = np.zeros(len(leader.mean)), []
    for member, patterns in zip(blend.members, blend.patterns, strict=True):
        model = member.run.model
        mean += patterns[0]
        delay = float(leader.record.clock.years(model.record.start)[0])
        cuts = np.cumsum([len(part.patterns) for part in model.fit.parts])[:-1]
        for part, own in zip(model.fit.parts, np.split(patterns[1:], cuts), strict=True):
            parts.append(replace(part, patterns=own / leader.scale, delay=delay))
    return replace(
        leader,
        settings=Settings(SCENARIO, seed=leader.settings.seed),
        layout=replace(leader.layout, nonnegative=blend.nonnegative),
        mean=mean,
        fit=Fit(tuple(parts), (), ()),
        calibrate=cache(partial(_errors, blend, widths, doubt)),
    )


def _errors(blend: BlendedRuns, widths: Widths, doubt: float) -> ErrorModel | None:
    """`doubt` is the relative sd of the blend's size."""
    leader = blend.leader.run.model
    if (errors := leader.calibrate()) is None:
        return None
    variances = []
    for member in blend.neighbours:
        if (own := member.run.model.calibrate()) is None:
            return None
        both = np.array([own.fitted_variance, own.forecast_variance])
        variances.append(blend.moved_variances(member, both) * member.run.model.scale**2)
    fitted, forecast = blend.average(variances)
    weather, disagreement = blend.weather_left_out(), blend.disagreement(widths.in_step)
    lasting = np.repeat([widths.cells, widths.column], [len(weather) - 1, 1]) ** 2 * disagreement
    whole = np.column_stack([blend.field, blend.field @ blend.column_weights])
    lasting += doubt**2 * np.mean(whole**2, axis=0)
    passing = weather + 2 * widths.coherence * np.sqrt(weather * fitted)
    # These variances assume normal errors, but the interval will use the leader's own quantiles.
    shrink = (Z / (errors.multiplier(LEVEL) or Z)) ** 2
    total = fitted + shrink * (passing + lasting)
    errors = _with_lasting_error(errors, blend, shrink * lasting / np.where(total > 0, total, 1))
    records = [member.run.model.record for member in blend.neighbours]
    start = leader.record.clock.years([record.start for record in records]).max()
    end = leader.record.clock.years([record.end for record in records]).min()
    return replace(
        errors,
        covered=errors.covered.clip(start, end),
        fitted_variance=total / leader.scale**2,
        forecast_variance=np.maximum(forecast - weather, 0) / leader.scale**2,
    )


def _with_lasting_error(errors: ErrorModel, blend: BlendedRuns, share: np.ndarray) -> ErrorModel:
    """Give a `share` of the variance to one slow factor: the leader's departure from the blend."""
    leader = blend.leader
    loading = np.mean(leader.run.series @ leader.moved - blend.field, axis=0)
    loading = np.copysign(np.sqrt(share), np.append(loading, loading @ blend.column_weights))
    return replace(
        errors,
        loadings=np.vstack([errors.loadings * np.sqrt(np.maximum(1 - share, 0)), loading]),
        factor_memory=np.vstack([errors.factor_memory, np.eye(len(MEMORIES))[-1]]),
    )
