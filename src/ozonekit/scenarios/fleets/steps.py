"""A run as the response to a step in emissions, and the sum of such steps through the years."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import gammainc

from ozonekit.numerics.regression import regress
from ozonekit.numerics.sampling import spread_rows
from ozonekit.surrogates.core import SurrogateCore
from ozonekit.surrogates.preparation.seasons import cycle_terms, resolved_cycles
from ozonekit.surrogates.preparation.timeline import Timeline

_MOST_TIMES, _LEAST_TIMES = 1000, 4
_LEAST_YEARS = 2
_AT_REST = 0.35  # of the last year's field: the most that a run from rest has at its start
# Times below are in units of the run's mean delay.
_USUAL_DELAY = 0.8
_RECENT, _LASTING_MEMORY = 0.3, 0.2  # of the emissions that weather acts on, and of its effect
_PASSING_MEMORY, _PASSING_SHARE = 0.1, 0.4
_FIRST_ERRORS = 0.5  # a surrogate errs even where its run is still small
_WEATHER_YEARS = 1.0  # for which the last weather of a run lingers


@dataclass(frozen=True)
class RisePrior:
    """What is assumed of a run's rise and weather. A fleet is saved with its own.

    Each term of the rise is the response of a chain of reservoirs. Ozone follows a gas that itself
    builds up, so a chain of two carries the most. The slow terms are doubted, since a few unusual
    years would pass for them.
    """

    chains: tuple[int, ...] = (2, 1, 2, 3, 4, 5, 1, 1)
    lifetimes: tuple[float, ...] = (0.5, *5 * [0.15], 1, 2)  # in each reservoir
    variances: tuple[float, ...] = (0.15, *(0.35**chain for chain in range(1, 6)), 1e-3, 1e-5)
    seasonal_lifetimes: tuple[float, ...] = (0.3, 0.6)
    seasonal_variances: tuple[float, ...] = (0.01, 0.02)
    harmonic_decay: float = 1.0  # the power of its order by which a harmonic's sd falls
    lasting_share: float = 0.1  # of the variance that a free fit of the rise leaves
    start: float = 0.05  # of the run: here any noise shows that does not grow with the response
    noise_growth: float = 0.0  # the power of the number of times by which that noise is raised
    most_times: int = 360


@dataclass(frozen=True, eq=False)
class StepResponse:
    """A run from rest is a rise, with seasons, that depends on its age, plus the weather.

    A later step has the same rise at the same age, but meets the weather of its own dates. The
    weather has a lasting part, from shocks that act on what was lately emitted, and a passing part
    in proportion to the response. Both are small at first, so the start of a run counts most.
    Times are years on the run's own clock.
    """

    model: SurrogateCore
    prior: RisePrior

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

    @cached_property
    def mean_delay(self) -> float:
        """The area between the run's progress and its later level."""
        timeline, series = self._sampled
        half = len(series) // 2
        later = series[half:].mean(axis=0)
        progress = series[:half] @ self._gram @ later / (later @ self._gram @ later or 1)
        return float(np.clip((1 - progress.mean()) * self.span / 2, timeline.step, self.span / 2))

    @property
    def delay(self) -> float:
        return _USUAL_DELAY * self.mean_delay

    def onsets(self, years: np.ndarray) -> np.ndarray:
        """When each year starts, for values that are the means of their steps."""
        record = self.model.record
        starts = record.clock.years([f"{year:04}-01-01" for year in years])
        if not record.is_monthly:
            return starts - record.step / 2
        period = f"{record.start[:4]}-01-01" if record.step >= 1 else f"{record.start[:7]}-01"
        return starts - record.clock.years(period)[0] - record.step / 2

    def reached(self, years: np.ndarray, onsets: np.ndarray) -> np.ndarray:
        """Times by onsets: how far each step has risen, as a share of the run's own."""
        risen = self._grown(years, np.append(onsets, self._start), _USUAL_DELAY)
        return risen[:, :-1] / np.maximum(risen.max(axis=1, keepdims=True), 1e-12)

    def summed(
        self, timeline: Timeline, onsets: np.ndarray, changes: np.ndarray, weather_kept: float
    ) -> np.ndarray:
        """The run's series for each column of `changes`, which has a row for each onset."""
        years, (coefficients, shocks) = timeline.years, self._fit
        effects, own = self._effects(years), self._recent(self._start)
        passing = self.model.series(timeline) - self._risen(years) - effects @ (own * shocks)
        passing *= self.weather_known(years)[:, None]
        levels, recent = self.reached(years, onsets) @ changes, self._recent(onsets) @ changes
        rises = np.einsum("tys,yk->kts", self._rises(years, onsets), changes)
        return np.hstack(
            [
                self._terms(years, rise) @ coefficients
                + weather_kept * (effects * emitted @ shocks + level[:, None] * passing)
                for rise, level, emitted in zip(rises, levels.T, recent.T, strict=True)
            ]
        )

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
        weather = series - self._risen(timeline.years) if self.is_from_rest else 0 * series
        rows = spread_rows(len(series), 60)
        whole, part = (np.mean((one[rows] @ patterns) ** 2, axis=0) for one in (series, weather))
        return np.sqrt(whole), np.sqrt(part)

    @cached_property
    def unsettled(self) -> float:
        """How much the rise changes over the run's last quarter, as a share of its size."""
        plain = len(self.prior.chains)
        risen = self._rises(self.span * np.array([0.75, 1]), np.zeros(1))[:, 0, :plain]
        earlier, last = risen @ self._fit[0][:plain] @ self.model.patterns
        return float(np.linalg.norm(last - earlier) / (np.linalg.norm(last) or 1))

    @cached_property
    def _sampled(self) -> tuple[Timeline, np.ndarray]:
        dates = self.model.record.dates()
        timeline = self.model.timeline(dates[spread_rows(len(dates), _MOST_TIMES)])
        return timeline, self.model.series(timeline)

    @cached_property
    def _cycles(self) -> np.ndarray:
        cycles = resolved_cycles(self._sampled[0])
        return cycles[cycles <= 12]

    @cached_property
    def _fit(self) -> tuple[np.ndarray, np.ndarray]:
        """The coefficients of the rise, and the weather's shocks: their posterior means."""
        timeline, series = self._sampled
        rows = spread_rows(len(series), self.prior.most_times)
        years, series = timeline.years[rows], series[rows]
        terms, effects = self._own_terms(years), self._effects(years) * self._recent(self._start).T
        missed = series - terms @ regress(terms, series)
        noise, whole = (np.vecdot(one @ self._gram, one) for one in (missed, series))
        noise *= len(terms) / max(len(terms) - terms.shape[1], 1) / (whole.mean() or 1)
        lasting = self.prior.lasting_share * noise.mean()
        level = self._grown(years, self._start, _USUAL_DELAY)
        memory = np.exp(-np.abs(years[:, None] - years) / (_PASSING_MEMORY * self.mean_delay))
        covariance = terms @ terms.T + lasting * (
            effects @ effects.T + _PASSING_SHARE * level * level.T * memory
        )
        at_start = noise[: 2 + int(self.prior.start * len(noise))].mean()
        at_start *= len(noise) ** self.prior.noise_growth
        solved = np.linalg.solve(covariance + (at_start + 1e-10) * np.eye(len(years)), series)
        return terms.T @ solved, lasting * effects.T @ solved

    @property
    def _start(self) -> np.ndarray:
        return np.array([-self.model.record.step / 2])

    @cached_property
    def _shock_times(self) -> np.ndarray:
        count = min(len(self._sampled[1]), self.prior.most_times)
        return self._start + np.arange(count) * self.span / count

    def _effects(self, years: np.ndarray) -> np.ndarray:
        """Times by shocks: what is left of each. Together they have a variance of one."""
        gap = self.span / len(self._shock_times)
        memory = max(_LASTING_MEMORY * self.mean_delay, gap)
        ages = np.maximum(years[:, None] - self._shock_times, 0) / memory
        return 2 * np.sqrt(gap / memory) * ages * np.exp(-ages)

    def _recent(self, onsets: np.ndarray) -> np.ndarray:
        """Shocks by onsets: the recent emissions that each shock acts on."""
        return self._grown(self._shock_times, onsets, _RECENT)

    def _grown(self, years: np.ndarray, onsets: np.ndarray, lifetime: float) -> np.ndarray:
        return -np.expm1(-np.maximum(years[:, None] - onsets, 0) / (lifetime * self.mean_delay))

    @cached_property
    def _gram(self) -> np.ndarray:
        return self.model.patterns @ self.model.patterns.T

    def _rises(self, years: np.ndarray, onsets: np.ndarray) -> np.ndarray:
        """Times by onsets by the rise's terms, and then by those that the seasons grow with."""
        ages = np.maximum(years[:, None, None] - onsets[:, None], 0) / self.mean_delay
        prior = self.prior
        plain = gammainc(prior.chains, ages / prior.lifetimes) * np.sqrt(prior.variances)
        seasonal = -np.expm1(-ages / prior.seasonal_lifetimes) * np.sqrt(prior.seasonal_variances)
        return np.dstack([plain, seasonal])

    def _terms(self, years: np.ndarray, rises: np.ndarray) -> np.ndarray:
        """Each is scaled by its prior sd, which is smaller for the higher harmonics."""
        waves = cycle_terms(years, self._cycles, self._sampled[0].step)[:, 1:]
        waves = waves / np.repeat(self._cycles, 2)[: waves.shape[1]] ** self.prior.harmonic_decay
        plain, seasonal = np.hsplit(rises, [len(self.prior.chains)])
        return np.hstack([plain, *(rise[:, None] * waves for rise in seasonal.T)])

    def _own_terms(self, years: np.ndarray) -> np.ndarray:
        return self._terms(years, self._rises(years, self._start)[:, 0])

    def _risen(self, years: np.ndarray) -> np.ndarray:
        return self._own_terms(years) @ self._fit[0]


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
            return run.reached(times, run.onsets(self.years)) @ changes_of(amounts)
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
