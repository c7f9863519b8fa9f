"""One species of a fleet: a family's runs, summed over an inventory's cells and years."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd

from ozonekit.atmosphere.time.calendars import TimeIndex
from ozonekit.scenarios.core import FamilyCore
from ozonekit.scenarios.fleets.inventory import Inventory
from ozonekit.scenarios.fleets.rise import LOBE_PRIOR, LobePrior, RisePrior
from ozonekit.scenarios.fleets.steps import Emitted, StepResponse, Timetable, changes_of
from ozonekit.scenarios.interpolation.validation import TWO_VALUE_WIDTHS
from ozonekit.scenarios.residual import has_residual
from ozonekit.surrogates.methods.fit import Part
from ozonekit.surrogates.preparation.fitted_period import Record
from ozonekit.surrogates.preparation.timeline import Timeline
from ozonekit.surrogates.uncertainty.error_model import COLUMN, LEVEL, Columns, ErrorModel

_MOVES, _MOVES_OF_A_RUN = 128, (4, 16)  # in all; and the fewest and the most
_ERROR_GROUPS = 6
_ERROR_RANGE = 0.25  # in gaps: how far sources' errors are related
# The correlation left at any distance, where all surrogates miss the same weather, and keep it.
_COMMON_ERROR = 0.08, 0.01
_NEGLIGIBLE = 1e-4
_LEAST_FROM_REST = 1 / 3
_UNSETTLED = 0.15
_YEARS_AFTER = 10  # that are shown after the last one listed
# Each family's runs, by their priors: an optimiser asks about many fleets, and need fit them once.
_STEPS: WeakKeyDictionary[FamilyCore, dict[object, list[StepResponse]]] = WeakKeyDictionary()


@dataclass(frozen=True)
class Doubts:
    """The sizes of a fleet's errors, in its cells or in its column. They are saved with it."""

    common: float = 0.05  # the correlation at any distance of smooth weights, which err alike
    timing: float = 1  # times a run's weather, in the years after a change
    fading: float = 0  # how much sooner that doubt ends than the runs do, per delay
    stormy: float = 0  # the share of `fading` that is lost if no run is calmer than this one
    calm: float = 0  # the power of `StepResponse.calm` by which it falls
    absorbed: float = 2.7  # in `_with_absorbed`, for that doubt
    unseen: float = 1.4  # times a run's weather, beyond the runs: a rise absorbs the slow part
    unseen_absorbed: float = 0  # in `_with_absorbed`, for that weather
    lingering: float = 1  # the share of earlier emissions on which that weather still shows


_CELL_DOUBTS = Doubts(common=0.08, timing=2.1, fading=0.4, calm=0.5)
# The column's rise is better known than the cells'.
_COLUMN_DOUBTS = Doubts(
    timing=2.5, fading=0.8, stormy=0.65, calm=1, absorbed=4, unseen=1.15, unseen_absorbed=4
)


@dataclass(frozen=True, eq=False)
class Species:
    family: FamilyCore
    inventory: Inventory
    prior: RisePrior = field(default_factory=RisePrior)
    lobe_prior: LobePrior = LOBE_PRIOR
    doubts: tuple[Doubts, ...] = (_CELL_DOUBTS, _COLUMN_DOUBTS)

    @cached_property
    def steps(self) -> list[StepResponse]:
        priors, runs = (self.prior, self.lobe_prior), list[StepResponse]()
        runs += [StepResponse(run.model, *priors, runs) for run in self.family.blender.unit_runs]
        return _STEPS.setdefault(self.family, {}).setdefault(priors, runs)

    @cached_property
    def timetable(self) -> Timetable:
        if self.inventory.years is None:
            return Timetable(None, False)
        return Timetable(self.inventory.listed[0], self._is_from_rest)

    @property
    def last_year(self) -> int:
        """Of those that are worth showing, for an inventory with years."""
        return int(self.inventory.listed[0][-1]) + _YEARS_AFTER * self.timetable.has_memory

    def parts(self, record: Record) -> Iterator[Part]:
        """Every cell has its own weights on the runs, but nearby cells share a run's move."""
        blender, inventory = self.family.blender, self.inventory
        morph, places = blender.morph, self._places
        weights = self._amounts[:, None] * morph.weights(places)
        in_column = self._amounts[:, None] * morph.for_column.weights(places) - weights
        sizes = (np.abs(weights) + np.abs(in_column)).sum(axis=0) * morph.sizes
        count = np.clip(_MOVES // len(sizes), *_MOVES_OF_A_RUN) if morph.velocities.any() else 1
        for n in np.flatnonzero(sizes >= _NEGLIGIBLE * sizes.max() / len(sizes)).tolist():
            groups, centres = grouped(self._in_gaps, np.abs(weights[:, n]), places, count)
            amounts = inventory.by_year(weights[:, n], groups)
            extra = inventory.by_year(in_column[:, n], groups).sum(axis=1)
            # Years mostly differ by a factor, so a few mixtures of the groups hold them all.
            left, values, mixtures = np.linalg.svd(np.column_stack([amounts, extra]), False)
            rank = max(1, np.sum(values > _NEGLIGIBLE * values[0]))
            patterns = np.zeros((rank, *blender.unit_runs[n].model.patterns.shape))
            for centre, shares in zip(centres, mixtures[:rank, :-1].T, strict=True):
                patterns += shares[:, None, None] * self._moved(n, centre)
            patterns += mixtures[:rank, -1, None, None] * self._column_alone(n)
            dynamics = self.emitted(n, left[:, :rank] * values[:rank])
            delay = float(record.clock.years(self.steps[n].model.record.start)[0])
            yield Part(dynamics, patterns.reshape(-1, patterns.shape[2]), delay=delay)

    def emitted(self, run: int, amounts: np.ndarray) -> Emitted:
        regular = self.family.blender.unit_runs[run].regular
        return Emitted(self.steps[run], self.timetable, amounts, regular, self._weather_kept)

    def column_and_gradient(self, dates: TimeIndex | None) -> tuple[float, np.ndarray]:
        """The mean over `dates`, or over the runs' period for an inventory with no years."""
        family, inventory = self.family, self.inventory
        if dates is None:
            return _summed(inventory, slice(None), *family.column_per_unit(inventory.points))
        whole, gradient = self._mean_column(dates, self._weather_kept)
        if family.blender.shared_weather < 1 and (total := inventory.amounts.sum()):
            # A cell also moves the share of the weather that is kept, in which a column is linear.
            weather = self._mean_column(dates, self._weather_kept + 1)[0] - whole
            shares = family.blender.weather_kept(self._places) - self._weather_kept
            slopes = family.blender.weather_slopes(self._places)
            slopes = family.parameters.by_parameters(inventory.points, slopes)
            for year in range(len(inventory.totals)):
                rows = inventory.listed[1] == year
                moved = _summed(inventory, rows, shares[rows], slopes[rows])[1]
                gradient[rows] += weather / total * moved
        return whole, gradient

    def _mean_column(self, dates: TimeIndex, weather_kept: float) -> tuple[float, np.ndarray]:
        """With its gradient for a fixed share of the weather."""
        family, inventory = self.family, self.inventory
        each_year, columns = np.eye(len(inventory.totals)), []
        for n, run in enumerate(family.blender.unit_runs):
            emitted = replace(self.emitted(n, each_year), weather_kept=weather_kept)
            series = emitted.series(run.model.timeline(dates))
            columns.append(series.mean(axis=0).reshape(len(each_year), -1) @ run.columns)
        whole, gradient = 0.0, np.empty(inventory.cells.shape)
        for year, own in enumerate(np.transpose(columns)):
            rows = inventory.listed[1] == year
            found = family.column_per_unit(inventory.points[rows], own)
            column, gradient[rows] = _summed(inventory, rows, *found)
            whole += column
        return whole, gradient

    @cached_property
    def errors(self) -> ErrorModel | None:
        """Those of the largest group of cells, whose shape the whole fleet's errors take."""
        each = [group.model.calibrate() for group in self._error_groups[0]]
        return each[self._error_groups[1].sum(axis=0).argmax()] if all(each) else None

    def half_width(self, record: Record, years: np.ndarray, columns: Columns) -> np.ndarray:
        """Of the usual interval, from a few groups of cells whose errors are related if near."""
        (groups, amounts, distances), doubts = self._error_groups, self.doubts[columns is COLUMN]
        # All cells fly in one weather, so the part of it that the runs cannot give is common too.
        common = max(_COMMON_ERROR[has_residual(self.steps[0].model)], 1 - self._weather_kept**2)
        if self.family.blender.morph.folded is not None:
            common = max(common, doubts.common)
        correlation = common + (1 - common) * np.exp(-distances / _ERROR_RANGE)
        widths, lasting = [], 0.0
        for group, own, sizes in zip(groups, amounts.T[..., None], self._sizes, strict=True):
            model, errors = group.model, group.model.error_model()
            times = years - record.clock.years(model.record.start)[0]
            level = np.abs(self.timetable.levels(group, times, own))
            if self._is_from_rest:
                level = level * group.progress(times)[:, None]
            whole, weather = sizes[:, columns]
            timing, beyond = self._doubts_in_time(group, times, own, doubts)
            if self.timetable.has_memory:  # beyond the runs, the rise holds but not their weather
                unknown = np.sqrt(1 - group.weather_known(times) ** 2)[:, None]
                earlier = self.timetable.levels(group, times - group.delay, own)
                level = np.maximum(level, doubts.lingering * unknown * np.abs(earlier))
                unknown *= doubts.unseen * _with_absorbed(group, doubts.unseen_absorbed)
                timing, times = np.hypot(timing, unknown * level), times % 1 + 1
            sd = model.sd(Timeline(pd.DatetimeIndex([]), times), columns)
            widths.append(errors.multiplier(LEVEL) * level * sd)
            untested = np.hypot(self.inventory.outside, beyond) * level * whole
            lasting += errors.multiplier(LEVEL) * np.hypot(timing * weather, untested)
        related = np.einsum("gtc,gtc->tc", np.tensordot(correlation, widths, 1), widths)
        return np.sqrt(related + lasting**2)

    def notes(self) -> list[str]:
        inventory, (listed, _) = self.inventory, self.inventory.listed
        totals, unit = inventory.totals, f" {self.family.parameters.amount_units}".rstrip()
        if inventory.years is None:
            start = "" if self.family.steady else ", from when the runs' sources began"
            emits = f"each year{start}"
        else:
            since = listed[np.flatnonzero(changes_of(totals)).max(initial=0)]
            emits = (
                f"in {listed[0]}, at most {totals.max():.4g}{unit} a year, and "
                f"{totals[-1]:.4g}{unit} from {since} on"
            )
        notes = [
            f"The fleet emits {totals[0]:.4g}{unit} {emits}.",
            *inventory.notes,
            f"{100 * inventory.outside:.3g} % of its emissions lie outside the runs' range.",
        ]
        if names := " and ".join(self.family.parameters.two_valued):
            notes.append(f"The runs have only two values of {names}, so the interval is widened.")
        if self.timetable.has_memory:
            notes.append(
                "After each change in emissions, ozone is assumed to adjust at the pace seen at "
                "the start of the runs."
            )
        return notes

    @cached_property
    def cautions(self) -> list[str]:
        inventory, parameters = self.inventory, self.family.parameters
        cautions, total = list(inventory.cautions), inventory.totals.max()
        if total > (1 + _NEGLIGIBLE) * parameters.most_amount:
            times = total / parameters.design.high[inventory.amount]
            cautions.append(
                f"The fleet emits {times:.3g} times as much as the largest run, so its size is "
                "extrapolated."
            )
        if not inventory.outside and (share := self._share_in_corners()) > _NEGLIGIBLE:
            cautions.append(
                f"{100 * share:.3g} % of the inventory's amount lies in corners of the ranges "
                "that no runs surround. That part is extrapolated."
            )
        if inventory.years is not None and not self.timetable.has_memory:
            cautions.append(
                "The runs do not show how the response builds up from rest, so each year has the "
                "steady answer to its own emissions. For the delay, give runs with their spin-up."
            )
        elif self.timetable.has_memory and self._unsettled > _UNSETTLED:
            cautions.append(
                f"The runs still change by {100 * self._unsettled:.0f} % in their last quarter, so "
                f"the effect of emissions over {self.steps[0].span:.0f} years old is untested."
            )
        return cautions

    @cached_property
    def _places(self) -> np.ndarray:
        return self.family.parameters.coordinates(self.inventory.points)

    @cached_property
    def _in_gaps(self) -> np.ndarray:
        parameters = self.family.parameters
        return parameters.without_size(self._places / parameters.places.gaps)

    @cached_property
    def _amounts(self) -> np.ndarray:
        """Each cell's, with the curvature of its year's total."""
        totals = self.inventory.points[:, self.inventory.amount]
        return self.inventory.amounts * self.family.blender.curvature.factor(totals)

    @cached_property
    def _weather_kept(self) -> float:
        kept, amounts = self.family.blender.weather_kept(self._places), self.inventory.amounts
        return float(amounts @ kept / (amounts.sum() or 1))

    @cached_property
    def _is_from_rest(self) -> bool:
        """A response that is quicker than a step hides its rise, so runs begun together vouch."""
        share = np.mean([run.is_from_rest for run in self.steps])
        starts = {run.model.record.start for run in self.steps}
        return bool(share >= (_LEAST_FROM_REST if len(starts) == 1 else 1))

    @cached_property
    def _unsettled(self) -> float:
        return float(np.median([run.unsettled for run in self.steps]))

    def _column_alone(self, number: int) -> np.ndarray | float:
        """A run's columns, spread over its cells: the column has its own weights."""
        run = self.family.blender.unit_runs[number]
        if (weights := run.model.layout.column_values) is None:
            return 0.0
        size = np.sqrt(np.mean(run.field() ** 2, axis=0))
        return np.outer(run.columns, self.family.blender.morph.unit_column(size, weights))

    def _moved(self, number: int, place: np.ndarray) -> np.ndarray:
        """A run's patterns, with what the move takes from their columns put back."""
        blender = self.family.blender
        run = blender.unit_runs[number]
        moved = blender.grid.moved(run.model.patterns, blender.morph.moves(place)[number])
        weights = run.model.layout.column_values
        if weights is None or moved is run.model.patterns:
            return moved
        size = np.sqrt(np.mean((run.series @ moved) ** 2, axis=0))
        lost = run.columns - moved @ weights
        return moved + np.outer(lost, blender.morph.unit_column(size, weights))

    @cached_property
    def _error_groups(self) -> tuple[list[StepResponse], np.ndarray, np.ndarray]:
        """The response per unit at each group's centre, its amounts, and their distances."""
        inventory, family = self.inventory, self.family
        if family.parameters.two_valued:
            own, least = family.widths, TWO_VALUE_WIDTHS[family.blender.morph.folded is not None]
            cells, column = np.maximum([own.cells, own.column], least).tolist()
            family = replace(family, widths=replace(own, cells=cells, column=column))
        groups, centres = grouped(self._in_gaps, inventory.amounts, inventory.cells, _ERROR_GROUPS)
        centres[:, inventory.amount] = inventory.totals.max()
        # The usual distance between two groups' cells, since errors average out within one too.
        places, weights = self._in_gaps, inventory.amounts + 1e-300
        shares = (groups == np.arange(len(centres))[:, None]) * weights
        shares /= shares.sum(axis=1, keepdims=True)
        means, squares = shares @ places, shares @ np.sum(places**2, axis=1)
        distances = np.sqrt(np.maximum(squares[:, None] + squares - 2 * means @ means.T, 0))
        return (
            [replace(self.steps[0], model=family.per_unit(centre)) for centre in centres],
            inventory.by_year(inventory.amounts, groups),
            distances,
        )

    @cached_property
    def _sizes(self) -> list[np.ndarray]:
        """For each group, the size of its response and its weather: in cells, and the column."""
        sizes = []
        for group in self._error_groups[0]:
            patterns, weights = group.model.patterns, group.model.layout.column_values
            column = patterns.mean(axis=1) if weights is None else patterns @ weights
            sizes.append(np.array(group.sizes(np.column_stack([patterns, column]))))
        return sizes

    def _doubts_in_time(
        self, run: StepResponse, times: np.ndarray, amounts: np.ndarray, doubts: Doubts
    ) -> tuple[np.ndarray | float, np.ndarray | float]:
        """The amount whose rise is blurred by the run's weather; and a relative sd for old age."""
        if self.timetable.years is None or not self.timetable.has_memory:
            return 0.0, 0.0
        onsets, slowest = run.onsets(self.timetable.years), run.delay
        ages = np.maximum(times[:, None] - onsets, 0)
        is_shifted = np.abs(onsets) > run.model.record.step
        rising = -np.expm1(-ages / slowest) * is_shifted
        fading = doubts.fading * (1 - doubts.stormy * run.calm)
        rising *= np.exp(-ages / run.span - fading * ages / slowest)
        rising *= doubts.timing * run.calm**doubts.calm * _with_absorbed(run, doubts.absorbed)
        beyond = np.maximum(ages[:, :1] - run.span, 0) / slowest
        return np.abs(rising @ changes_of(amounts)), self._unsettled * np.log1p(beyond)

    def _share_in_corners(self) -> float:
        parameters, amounts = self.family.parameters, self.inventory.amounts
        if self._in_gaps.shape[1] < 2:
            return 0.0
        from scipy.spatial import ConvexHull  # slow to import

        runs = parameters.without_size(parameters.places.points / parameters.places.gaps)
        faces = ConvexHull(runs, qhull_options="QJ").equations
        is_beyond = (self._in_gaps @ faces[:, :-1].T + faces[:, -1]).max(axis=1) > 1e-3
        return float(amounts @ is_beyond / (amounts.sum() or 1))


def grouped(
    places: np.ndarray, weights: np.ndarray, values: np.ndarray, most: int
) -> tuple[np.ndarray, np.ndarray]:
    """Each place's group, by halving the widest again and again, and each group's mean value."""
    weights = weights + 1e-12 * (weights.max() or 1)

    def described(rows: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        offsets = places[rows] - weights[rows] @ places[rows] / weights[rows].sum()
        spreads = weights[rows] @ offsets**2
        is_above = offsets[:, spreads.argmax()] > 0 if spreads.size else rows < 0
        return spreads.sum(), rows, is_above

    groups = [described(np.arange(len(places)))]
    while len(groups) < most:
        groups.sort(key=lambda group: group[0])
        if groups[-1][0] < _NEGLIGIBLE * weights.sum():
            break
        _, rows, is_above = groups.pop()
        groups += [described(rows[is_above]), described(rows[~is_above])]
    numbers = np.empty(len(places), int)
    for number, (_, rows, _) in enumerate(groups):
        numbers[rows] = number
    means = [weights[rows] @ values[rows] / weights[rows].sum() for _, rows, _ in groups]
    return numbers, np.array(means)


def _with_absorbed(run: StepResponse, absorbed: float) -> float:
    """The shorter a run is beside its delay, the more of its weather passes for its rise."""
    return 1 + (absorbed * run.delay / run.span) ** 2


def _summed(
    inventory: Inventory, rows: slice | np.ndarray, values: np.ndarray, gradients: np.ndarray
) -> tuple[float, np.ndarray]:
    """From the column per unit in one year's cells. Each cell adds to the total, which curves."""
    amounts = inventory.amounts[rows]
    gradient = gradients * amounts[:, None]
    gradient[:, inventory.amount] = values + amounts @ gradients[:, inventory.amount]
    return float(amounts @ values), gradient
