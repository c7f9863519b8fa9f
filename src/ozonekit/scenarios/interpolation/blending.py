"""The runs, moved and weighted towards one point, and how much they then disagree."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ozonekit.numerics.morphing.morph import Morph
from ozonekit.numerics.morphing.trust import TriedRuns, learn_trusted_morph, smooth_sources
from ozonekit.numerics.pod import decompose
from ozonekit.numerics.sampling import evenly
from ozonekit.scenarios.interpolation.curvature import Curvature
from ozonekit.scenarios.interpolation.mirror import Mirror
from ozonekit.scenarios.interpolation.morph_grid import MorphGrid, source_latitude
from ozonekit.scenarios.parameters import Parameters
from ozonekit.scenarios.runs import SampledRun

_MOST_CELLS_LEARNED = 4_000
_CHANNELS = 4
_MOST_RUNS_FOR_WEATHER = 3
_WEATHER_SHARED = (0.15, 0.7)  # slopes of a run's weather on the blend's: by chance, and clear
_NEGLIGIBLE = 1e-9
_CLEAR_SIMILARITY = 0.6
_DOUBT_IN_A_MOVE = 0.5
_WEATHER_RANGE = 0.1  # in gaps: how far from a run its own weather lasts
_LEAST_DISAGREEMENT = 0.1  # of the runs' size: two runs may agree by chance


@dataclass(frozen=True)
class Blender:
    """It blends responses per unit of any amount, free of their `curvature`.

    `shared_weather` is 1 for runs under one meteorology, and 0 where each has its own.
    """

    runs: list[SampledRun]
    grid: MorphGrid
    parameters: Parameters
    curvature: Curvature
    morph: Morph
    shared_weather: float = 1.0

    @classmethod
    def fit(cls, given: list[SampledRun], grid: MorphGrid, parameters: Parameters) -> "Blender":
        design, curvature = parameters.places, learn_curvature(given, grid, parameters)
        runs = _per_unit(given, parameters, curvature)
        blender = cls(given, grid, parameters, curvature, _learn_morph(runs, grid, parameters))

        # Runs share their weather as far as the others' blend predicts that of one left out.
        slopes, areas = [], grid.areas
        for trial in evenly(design.trials, _MOST_RUNS_FOR_WEATHER):
            guess = blender.only(trial.kept).at(parameters.design.points[trial.run]).weather()
            truth = runs[trial.run].weather()
            if guess.any() and truth.any():
                slopes.append(np.sum((guess * truth) @ areas) / np.sum(guess**2 @ areas))
        shared = np.interp(np.mean(slopes), _WEATHER_SHARED, (0, 1)) if slopes else 1
        return replace(blender, shared_weather=float(shared))

    def only(self, kept: tuple[int, ...]) -> "Blender":
        runs, parameters = [self.runs[n] for n in kept], self.parameters.only(kept)
        return replace(self, runs=runs, parameters=parameters, morph=self.morph.only(kept))

    @cached_property
    def unit_runs(self) -> list[SampledRun]:
        return _per_unit(self.runs, self.parameters, self.curvature)

    @cached_property
    def mirror(self) -> Mirror:
        return Mirror(self.unit_runs, self.grid, self.morph.spline.design)

    def size(self, point: np.ndarray) -> float:
        """The factor from the blend at `point` to the response there."""
        amount = self.parameters.amounts(point)
        return float(amount * self.curvature.factor(amount))

    def at(self, point: np.ndarray, with_mirror: bool = False) -> "BlendedRuns":
        """Validation omits the mirror: leaving out a twin would give a flattering correction."""
        design, point = self.morph.spline.design, self.parameters.coordinates(point)
        corrections = self.mirror.corrections(self.morph, point) if with_mirror else {}
        shares, gains = self.morph.spline.weights(point), self.morph.gains(point)
        linear, moves = design.linear_weights(point), self.morph.moves(point)
        members, in_column = [], self.morph.for_column.weights(point)
        weighty = np.flatnonzero(np.abs([shares, linear, in_column]).sum(axis=0) > _NEGLIGIBLE)
        for n in sorted({*weighty.tolist(), *corrections}):
            run, weight = self.unit_runs[n], shares[n] * gains[n]
            moved = self.grid.moved(run.model.patterns, moves[n])
            extra = corrections.get(n, 0.0)
            members.append(
                MovedRun(run, weight, in_column[n], linear[n], gains[n], moves[n], moved, extra)
            )
        return BlendedRuns(members, self.grid, self.morph, float(self.weather_kept(point)))

    def weather_kept(self, places: np.ndarray) -> np.ndarray:
        """The share of the runs' weather that holds at one place, or at each of several."""
        steps = self.morph.spline.design.steps_to(places[..., None, :]).min(axis=-1)
        nearness = np.exp(-((steps / _WEATHER_RANGE) ** 2))
        return self.shared_weather + (1 - self.shared_weather) * nearness

    def weather_slopes(self, places: np.ndarray) -> np.ndarray:
        """The gradient of `weather_kept` at each of several places."""
        design = self.morph.spline.design
        nearest = design.points[design.steps_to(places[:, None]).argmin(axis=1)]
        own = self.weather_kept(places) - self.shared_weather
        return 2 * own[:, None] * (nearest - places) / (design.gaps * _WEATHER_RANGE) ** 2


def _learn_morph(runs: list[SampledRun], grid: MorphGrid, parameters: Parameters) -> Morph:
    """From the runs per unit."""
    design, names = parameters.places, [parameters.names[axis] for axis in parameters.axes]
    space, cells = grid.space.coarse(_MOST_CELLS_LEARNED)
    nearest = grid.nearest[cells]
    fields = [run.regular_series @ run.model.patterns[:, nearest] for run in runs]
    # Seasons matter, but a few mixtures of the times hold nearly all that they say.
    shapes = np.hstack([field / (np.abs(field).max() or 1) for field in fields])
    mixtures = decompose(shapes, _CHANNELS).series
    channels = np.array([field.T @ mixtures for field in fields])
    # Weighted by area, a move could hide a mismatch by pushing it towards a pole.
    weights = grid.mask[cells].astype(float)
    columns = np.zeros((len(runs), len(mixtures)))
    if runs[0].model.layout.column_values is not None:
        columns = np.array([run.regular_series @ run.columns for run in runs])
    evidence = TriedRuns(design, space, channels, weights, columns @ mixtures)
    latitude = source_latitude(names, design)
    if (
        parameters.amount is not None
        and latitude is not None
        and len(names) - design.has_amount > 1
        and (smooth := smooth_sources(evidence, latitude))
    ):
        return smooth
    mirrored = Mirror(runs, grid, design).similarity > _CLEAR_SIMILARITY
    bounds = grid.velocity_bounds(names, design.points, mirrored)
    if design.has_amount:
        bounds[:, -1] = 0
    even = grid.even_parameter(names, design, np.array([run.mean_field() for run in runs]))
    return replace(learn_trusted_morph(evidence, bounds, even), column_even=even)


def learn_curvature(runs: list[SampledRun], grid: MorphGrid, parameters: Parameters) -> Curvature:
    fields = np.array([run.mean_field() for run in runs]) * np.sqrt(grid.areas)
    places = parameters.without_size(parameters.places.points)
    return Curvature.fit(parameters.amounts(parameters.design.points), places, fields)


def _per_unit(
    runs: list[SampledRun], parameters: Parameters, curvature: Curvature
) -> list[SampledRun]:
    amounts = parameters.amounts(parameters.design.points)
    sizes = amounts * curvature.factor(amounts)
    return [run.scaled(1 / size) for run, size in zip(runs, sizes, strict=True)]


@dataclass(frozen=True)
class MovedRun:
    """A run as it enters one blend."""

    run: SampledRun
    weight: float
    column_weight: float
    linear_weight: float
    gain: float  # the factor on its size, which `weight` includes
    move: np.ndarray
    moved: np.ndarray  # its patterns
    correction: np.ndarray | float  # what the other hemisphere adds to its part of the blend


@dataclass(frozen=True)
class BlendedRuns:
    """Fields are at the sampled dates. Weather that runs do not share is no guide to a new
    run's, so only a share `weather_kept` of it stays in the blend."""

    members: list[MovedRun]
    grid: MorphGrid
    morph: Morph
    weather_kept: float

    @cached_property
    def leader(self) -> MovedRun:
        """The member whose clock, grid and shape of errors the scenario takes."""
        return max(self.members, key=lambda m: abs(m.linear_weight) * np.abs(m.moved).max())

    @property
    def nonnegative(self) -> bool:
        return all(member.run.model.layout.nonnegative for member in self.members)

    @cached_property
    def patterns(self) -> list[np.ndarray]:
        """Each member's part of the blend."""
        return [self._part_of(member) for member in self.members]

    @cached_property
    def field(self) -> np.ndarray:
        parts = zip(self.members, self.patterns, strict=True)
        return np.asarray(sum(member.run.series @ patterns for member, patterns in parts))

    def weather(self) -> np.ndarray:
        """The blend of the members' weather, in full."""
        return np.asarray(sum(m.weight * m.run.weather_series @ m.moved for m in self.members))

    def weather_left_out(self) -> np.ndarray:
        """Its variance in each cell, and last in the column."""
        variances = []
        for member in self.neighbours:
            weather = member.run.weather()
            squares = np.column_stack([weather, weather @ self.column_weights]) ** 2
            variance = squares.mean(axis=0) * member.run.weather_inflation
            variances.append(self.moved_variances(member, variance))
        return (1 - self.weather_kept**2) * self.average(variances)

    def disagreement(self, in_step: float) -> np.ndarray:
        """The variance of the moved neighbours about the blend, in each cell and the column.

        A share `in_step` of the column's is as if all cells erred the same way.
        """
        linear = sum(m.linear_weight * m.run.regular_field() for m in self.neighbours)
        parts = zip(self.members, self.patterns, strict=True)
        own = sum(member.run.regular_series @ patterns for member, patterns in parts)
        # A wrong move can make the neighbours agree, so the move itself is in some doubt.
        spread, column = _DOUBT_IN_A_MOVE**2 * np.mean((own - linear) ** 2, axis=0), 0.0
        for member in self.neighbours:
            field = member.run.series @ self._weather_filter(member.run) @ member.moved
            weight = member.linear_weight
            chance = _LEAST_DISAGREEMENT**2 * abs(1 - weight) * (member.gain * field) ** 2
            spread += abs(weight) * np.mean((field - self.field) ** 2 + chance, axis=0)
            column += abs(weight) * np.mean(((field - self.field) @ self.column_weights) ** 2)
        spread = (spread + self.grid.blurred(spread)) / 2
        most = (np.sqrt(spread) @ np.abs(self.column_weights)) ** 2
        return np.append(spread, in_step * most + (1 - in_step) * column)

    def moved_variances(self, member: MovedRun, variances: np.ndarray) -> np.ndarray:
        """A run's variances, in each cell and last in the column, as they are in the blend."""
        cells = np.abs(self.grid.moved(variances[..., :-1], member.move))
        return np.append(cells, variances[..., -1:], axis=-1) * member.gain**2

    def average(self, values: list[np.ndarray]) -> np.ndarray:
        """Of a value for each of the neighbours."""
        return np.average(values, axis=0, weights=[abs(m.linear_weight) for m in self.neighbours])

    @cached_property
    def column_weights(self) -> np.ndarray:
        """For a field that has no column, its area mean stands in."""
        column, areas = self.leader.run.model.layout.column_values, self.grid.areas
        return areas / areas.sum() if column is None else column

    @cached_property
    def neighbours(self) -> list[MovedRun]:
        return [member for member in self.members if abs(member.linear_weight) > _NEGLIGIBLE]

    def _weather_filter(self, run: SampledRun) -> np.ndarray:
        """The matrix on a run's series that damps its weather to `weather_kept`."""
        return run.regular + self.weather_kept * (np.eye(len(run.regular)) - run.regular)

    def _part_of(self, member: MovedRun) -> np.ndarray:
        """What moves and the mirror take from the column is put back."""
        damped = self._weather_filter(member.run)
        part = member.weight * damped @ member.moved + member.correction
        if member.run.model.layout.column_values is None:
            return part
        lost = member.column_weight * damped @ member.run.columns - part @ self.column_weights
        return part + np.outer(lost, self._unit_column)

    @cached_property
    def _unit_column(self) -> np.ndarray:
        sizes = (np.mean((m.gain * m.run.series @ m.moved) ** 2, axis=0) for m in self.neighbours)
        return self.morph.unit_column(np.sqrt(self.average(list(sizes))), self.column_weights)
