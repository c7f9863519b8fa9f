"""A run as the response to a step in emissions, and the sum of such steps through the years."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ozonekit.numerics.regression import regress
from ozonekit.numerics.sampling import spread_rows
from ozonekit.scenarios.fleets.pace import Lobe, Pace
from ozonekit.scenarios.fleets.rise import USUAL_DELAY, LobePrior, Rise, RisePrior
from ozonekit.surrogates.core import SurrogateCore
from ozonekit.surrogates.preparation.timeline import Timeline

_MOST_TIMES, _LEAST_TIMES = 1000, 4
_LEAST_YEARS = 2
_AT_REST = 0.35  # of the last year's field: the most that a run from rest has at its start
_FIRST_ERRORS = 0.5  # a surrogate errs even where its run is still small
_WEATHER_YEARS = 1.0  # for which the last weather of a run lingers


@dataclass(frozen=True, eq=False)
class StepResponse:
    """A run's `Rise`, with the sums over its two lobes set right by their own.

    `peers` are the runs that help to judge its pace. Times are years on the run's own clock.
    """

    model: SurrogateCore
    prior: RisePrior
    lobe_prior: LobePrior
    peers: Sequence["StepResponse"] = ()

    @cached_property
    def is_from_rest(self) -> bool:
        timeline, series = self._sampled
        if len(timeline) < _LEAST_TIMES or self.span < _LEAST_YEARS - 0.01:
            return False
        same_season = np.abs(timeline.years[:-1] - np.floor(timeline.years[-2] + 0.01)).argmin()
        at_starts = 1.5 * series[:-1] - 0.5 * series[1:]
        first, last = at_starts[[0, same_season]] @ self.model.patterns
        return bool(abs(first @ last) <= _AT_REST * (last @ last))

    @property
    def span(self) -> float:
        return self.model.record.end_years + self.model.record.step

    @property
    def delay(self) -> float:
        return USUAL_DELAY * self.rise.pace.delay

    @cached_property
    def rise(self) -> Rise:
        """Of the whole field, at the pace of its larger lobe."""
        (timeline, series), gram = self._sampled, self.model.patterns @ self.model.patterns.T
        if self._lobes:
            pace = self._paces[self._lobes[0]]
        else:
            progress = series @ gram @ series[len(series) // 2 :].mean(axis=0)
            pace = Pace.guess(timeline, self.span, progress, self.prior.chains[0])
        return Rise(timeline, series, gram, self._start, self.span, pace, self.prior)

    @cached_property
    def calm(self) -> float:
        """The weather of the runs that set its pace, as a share of its own."""
        return self._lobes[0].calm(self._peer_lobes) if self._lobes else 1.0

    def onsets(self, years: np.ndarray) -> np.ndarray:
        """When each year starts, for values that are the means of their steps."""
        record = self.model.record
        starts = record.clock.years([f"{year:04}-01-01" for year in years])
        if not record.is_monthly:
            return starts - record.step / 2
        period = f"{record.start[:4]}-01-01" if record.step >= 1 else f"{record.start[:7]}-01"
        return starts - record.clock.years(period)[0] - record.step / 2

    def summed(
        self, timeline: Timeline, onsets: np.ndarray, changes: np.ndarray, weather_kept: float
    ) -> np.ndarray:
        """The run's series for each column of `changes`, which has a row for each onset."""
        years, series = timeline.years, self.model.series(timeline)
        steps = self.weather_known(years), onsets, changes, weather_kept
        summed = whole = self.rise.summed(years, series, *steps)
        for sums, rise, mixture in self._lobe_rises:
            summed = summed + (rise.summed(years, series @ sums, *steps) - whole @ sums) * mixture
        return np.hstack(list(summed))

    def progress(self, years: np.ndarray) -> np.ndarray:
        """The share of its errors that the run has yet, since they grow with its response."""
        risen = -np.expm1(-np.abs(years) / self.delay)
        return np.where(years < 0, 1, np.maximum(risen, _FIRST_ERRORS))

    def weather_known(self, years: np.ndarray) -> np.ndarray:
        """1 during the run, 0 before it, and fading after it."""
        lead = np.maximum(years - self.model.record.end_years, 0)
        return np.exp(-lead / _WEATHER_YEARS) * (years > -self.model.record.step / 2)

    def sizes(self, patterns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The root mean square of the run, and of its weather, for each column of `patterns`."""
        timeline, series = self._sampled
        weather = series - self.rise.risen(timeline.years) if self.is_from_rest else 0 * series
        rows = spread_rows(len(series), 60)
        whole, part = (np.mean((one[rows] @ patterns) ** 2, axis=0) for one in (series, weather))
        return np.sqrt(whole), np.sqrt(part)

    @cached_property
    def unsettled(self) -> float:
        """How much the rise changes over the run's last quarter, as a share of its size."""
        risen = self.rise.without_seasons(self.span * np.array([0.75, 1]))
        earlier, last = risen @ self.model.patterns
        return float(np.linalg.norm(last - earlier) / (np.linalg.norm(last) or 1))

    @cached_property
    def _sampled(self) -> tuple[Timeline, np.ndarray]:
        dates = self.model.record.dates()
        timeline = self.model.timeline(dates[spread_rows(len(dates), _MOST_TIMES)])
        return timeline, self.model.series(timeline)

    @property
    def _start(self) -> float:
        return -self.model.record.step / 2

    @cached_property
    def _lobes(self) -> list[Lobe]:
        """The larger is first."""
        if not self.is_from_rest:
            return []
        (timeline, series), patterns = self._sampled, self.model.patterns
        later, column = series[len(series) // 2 :].mean(axis=0), self.model.layout.column_values
        field, weights, lobes = later @ patterns, 1.0 if column is None else column, []
        for cells in (field > 0, field < 0):
            sums = patterns @ (cells * weights)
            if abs(later @ sums) > self.lobe_prior.least_size * np.abs(field * weights).sum():
                sums = sums / (later @ sums)
                lobes.append(Lobe.fit(timeline, self._start, series, sums, cells * field))
        return sorted(lobes, key=lambda lobe: -lobe.field @ lobe.field)

    @property
    def _peer_lobes(self) -> list[Lobe]:
        return [lobe for run in self.peers for lobe in run._lobes]

    @cached_property
    def _paces(self) -> dict[Lobe, Pace]:
        variance = self.lobe_prior.size_variance
        return {lobe: lobe.pooled_pace(self._peer_lobes, variance) for lobe in self._lobes}

    @cached_property
    def _lobe_rises(self) -> list[tuple[np.ndarray, Rise, np.ndarray]]:
        """Each lobe's sums as a column, their rise, and the mixture of patterns that draws it."""
        whole, found = self.rise, []
        for lobe, pace in self._paces.items():
            # The seasons carry the slower lobe's air in and out of the quicker one's cells.
            sums, prior = lobe.sums[:, None], self.lobe_prior
            slower = max(one.delay for one in self._paces.values()) / pace.delay
            seasons = np.multiply(prior.seasonal_lifetimes, slower**prior.slow_seasons)
            prior = replace(prior, seasonal_lifetimes=tuple(seasons))
            rise = replace(
                whole, series=whole.series @ sums, gram=np.eye(1), pace=pace, prior=prior
            )
            found.append((sums, rise, regress(whole.gram, self.model.patterns @ lobe.field)))
        return found


@dataclass(frozen=True)
class Timetable:
    """The years in which amounts change, and whether the response to a change takes time."""

    years: np.ndarray | None
    has_memory: bool

    def levels(self, run: StepResponse, times: np.ndarray, amounts: np.ndarray) -> np.ndarray:
        """From listed years by columns of amounts to the size of each response at each time."""
        if self.years is None:
            return np.broadcast_to(amounts, (len(times), amounts.shape[1]))
        if self.has_memory:
            return run.rise.reached(times, run.onsets(self.years)) @ changes_of(amounts)
        starts = run.model.record.clock.years([f"{year:04}-01-01" for year in self.years])
        return (times[:, None] > starts - 1e-9) @ changes_of(amounts)


@dataclass(frozen=True)
class Emitted:
    """The dynamics of one run in a fleet: its series, once for each column of `amounts`."""

    run: StepResponse
    timetable: Timetable
    amounts: np.ndarray  # listed years by columns
    regular: np.ndarray  # as in `SampledRun`
    weather_kept: float

    def series(self, timeline: Timeline) -> np.ndarray:
        run, timetable, kept = self.run, self.timetable, self.weather_kept
        if timetable.years is not None and timetable.has_memory:
            return run.summed(timeline, run.onsets(timetable.years), changes_of(self.amounts), kept)
        series = run.model.series(timeline)
        series = kept * series + (1 - kept) * series @ self.regular
        levels = timetable.levels(run, timeline.years, self.amounts)
        return np.hstack([level[:, None] * series for level in levels.T])

    def describe(self) -> str:
        return "A run of a fleet"


def changes_of(amounts: np.ndarray) -> np.ndarray:
    return np.diff(amounts, axis=0, prepend=0)
