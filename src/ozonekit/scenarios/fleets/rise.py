"""A run's series from rest as a rise plus weather, and what later steps make of the two."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import gammainc

from ozonekit.numerics.regression import regress
from ozonekit.numerics.sampling import spread_rows
from ozonekit.scenarios.fleets.pace import Pace
from ozonekit.surrogates.preparation.seasons import cycle_terms, resolved_cycles
from ozonekit.surrogates.preparation.timeline import Timeline

USUAL_DELAY = 0.8  # of the mean delay: the lifetime of one reservoir that rises much as a run does


@dataclass(frozen=True)
class RisePrior:
    """What is assumed of a rise and its weather. Times are in units of the mean delay.

    Each term of the rise is the response of a chain of reservoirs. The first carries the most, and
    takes the length of the `Pace`. By default the slow terms are doubted, since a few unusual years
    would pass for them. A fleet is saved with its priors.
    """

    chains: tuple[int, ...] = (2, 1, 2, 3, 4, 5, 1, 1)
    lifetimes: tuple[float, ...] = (0.5, *5 * [0.15], 1, 2)  # in each reservoir
    last_lifetime: float = 0.0  # of a slower reservoir, in which the first chain ends
    variances: tuple[float, ...] = (0.15, *(0.35**chain for chain in range(1, 6)), 1e-3, 1e-5)
    seasonal_lifetimes: tuple[float, ...] = (0.3, 0.6)
    seasonal_variances: tuple[float, ...] = (0.01, 0.02)
    harmonic_decay: float = 1.0  # the power of its order by which a harmonic's sd falls
    lasting_share: float = 0.1  # of the variance that a free fit of the rise leaves
    start: float = 0.05  # of the run: here any noise shows that does not grow with the response
    noise_growth: float = 0.0  # the power of the number of times by which that noise is raised
    most_times: int = 360
    recent: float = 0.3  # the age of the emissions that lasting weather acts on
    lasting_memory: float = 0.2
    passing_share: float = 0.4  # of the lasting weather's variance
    passing_memory: float = 0.1
    settling: float = 0.0  # if above zero, how long the rise may go on beyond the run's own length


@dataclass(frozen=True)
class LobePrior(RisePrior):
    """The same for the sum over a `Lobe`, and what it takes from other lobes."""

    least_size: float = 0.01  # as a share of both lobes': a smaller one gets no fit of its own
    size_variance: float = 0.0  # of the slope of a pace on the lobes' size, over that of its error
    slow_seasons: float = 0.0  # 1 if its seasons grow at the pace of the run's slower lobe


# Cells differ in their delays, and weather moves ozone between them. A lobe's sum is free of both:
# it keeps close to its pace, and nearly all of its weather lasts.
LOBE_PRIOR = LobePrior(
    chains=(2, 1, 2, 3, 4, 5, 1),
    lifetimes=(0.175, *5 * [0.15], 2),
    last_lifetime=0.7,
    variances=(30, *(0.05 * 0.6**more for more in range(5)), 0.02),
    seasonal_lifetimes=(0.55,),
    seasonal_variances=(1.4,),
    lasting_share=35,
    recent=0.3,
    lasting_memory=0.32,
    passing_share=0.1,
    passing_memory=0.35,
    settling=0.5,
    size_variance=20,
    slow_seasons=1,
)


@dataclass(frozen=True, eq=False)
class Rise:
    """Series from rest are a rise, with seasons, that depends on their age, plus the weather.

    A later step has the same rise at the same age, but meets the weather of its own dates. The
    weather has a lasting part, from shocks that act on what was lately emitted, and a passing part
    in proportion to the response. Both are small at first, so the start of a run counts most.
    Times are years on the run's own clock.
    """

    timeline: Timeline
    series: np.ndarray
    gram: np.ndarray  # of the series' patterns
    start: float
    span: float
    pace: Pace
    prior: RisePrior

    def reached(self, years: np.ndarray, onsets: np.ndarray) -> np.ndarray:
        """Times by onsets: how far each step has risen, as a share of the run's own."""
        risen = self._grown(years, np.append(onsets, self.start), USUAL_DELAY)
        return risen[:, :-1] / np.maximum(risen.max(axis=1, keepdims=True), 1e-12)

    def risen(self, years: np.ndarray) -> np.ndarray:
        return self._own_terms(years) @ self._fit[0]

    def without_seasons(self, ages: np.ndarray) -> np.ndarray:
        plain = len(self.prior.chains)
        return self._rises(ages, np.zeros(1))[:, 0, :plain] @ self._fit[0][:plain]

    def summed(
        self,
        years: np.ndarray,
        series: np.ndarray,
        known: np.ndarray,
        onsets: np.ndarray,
        changes: np.ndarray,
        weather_kept: float,
    ) -> np.ndarray:
        """Columns of `changes` by times by series, from the run's own as far as they are known."""
        coefficients, shocks = self._fit
        effects = self._effects(years)
        passing = series - self.risen(years) - effects @ (self._recent(self._onset) * shocks)
        passing *= known[:, None]
        levels, recent = self.reached(years, onsets) @ changes, self._recent(onsets) @ changes
        rises = np.einsum("tys,yk->kts", self._rises(years, onsets), changes)
        return np.array(
            [
                self._terms(years, rise) @ coefficients
                + weather_kept * (effects * emitted @ shocks + level[:, None] * passing)
                for rise, level, emitted in zip(rises, levels.T, recent.T, strict=True)
            ]
        )

    @cached_property
    def _fit(self) -> tuple[np.ndarray, np.ndarray]:
        """The coefficients of the rise, and the weather's shocks: their posterior means."""
        prior, rows = self.prior, spread_rows(len(self.series), self.prior.most_times)
        years, series = self.timeline.years[rows], self.series[rows]
        terms, effects = self._own_terms(years), self._effects(years) * self._recent(self._onset).T
        missed = series - terms @ regress(terms, series)
        noise, whole = (np.vecdot(one @ self.gram, one) for one in (missed, series))
        noise *= len(terms) / max(len(terms) - terms.shape[1], 1) / (whole.mean() or 1)
        lasting = prior.lasting_share * noise.mean()
        level = self._grown(years, self._onset, USUAL_DELAY)
        memory = np.exp(-np.abs(years[:, None] - years) / (prior.passing_memory * self.pace.delay))
        covariance = terms @ terms.T + lasting * (
            effects @ effects.T + prior.passing_share * level * level.T * memory
        )
        at_start = noise[: 2 + int(prior.start * len(noise))].mean()
        at_start *= len(noise) ** prior.noise_growth
        solved = np.linalg.solve(covariance + (at_start + 1e-10) * np.eye(len(years)), series)
        return terms.T @ solved, lasting * effects.T @ solved

    @property
    def _onset(self) -> np.ndarray:
        return np.array([self.start])

    @cached_property
    def _cycles(self) -> np.ndarray:
        cycles = resolved_cycles(self.timeline)
        return cycles[cycles <= 12]

    @cached_property
    def _shock_times(self) -> np.ndarray:
        count = min(len(self.series), self.prior.most_times)
        return self.start + np.arange(count) * self.span / count

    def _effects(self, years: np.ndarray) -> np.ndarray:
        """Times by shocks: what is left of each. Together they have a variance of one."""
        gap = self.span / len(self._shock_times)
        memory = max(self.prior.lasting_memory * self.pace.delay, gap)
        ages = np.maximum(years[:, None] - self._shock_times, 0) / memory
        return 2 * np.sqrt(gap / memory) * ages * np.exp(-ages)

    def _recent(self, onsets: np.ndarray) -> np.ndarray:
        """Shocks by onsets: the recent emissions that each shock acts on."""
        return self._grown(self._shock_times, onsets, self.prior.recent)

    def _grown(self, years: np.ndarray, onsets: np.ndarray, lifetime: float) -> np.ndarray:
        return -np.expm1(-np.maximum(years[:, None] - onsets, 0) / (lifetime * self.pace.delay))

    def _rises(self, years: np.ndarray, onsets: np.ndarray) -> np.ndarray:
        """Times by onsets by the rise's terms, and then by those that the seasons grow with."""
        ages = np.maximum(years[:, None, None] - onsets[:, None], 0) / self.pace.delay
        prior, chains = self.prior, np.array([self.pace.chain, *self.prior.chains[1:]])
        if prior.settling:  # no run has shown a later tail, which would outlast a fleet for decades
            beyond = np.maximum(ages - self.span / self.pace.delay, 0)
            ages = ages - beyond - prior.settling * np.expm1(-beyond / prior.settling)
        lifetimes = np.multiply(prior.lifetimes, prior.chains) / chains
        plain = gammainc(chains, ages / lifetimes)
        if prior.last_lifetime:
            plain[..., 0] -= _held(ages[..., 0], chains[0], lifetimes[0], prior.last_lifetime)
        seasonal = -np.expm1(-ages / prior.seasonal_lifetimes)
        return np.dstack([plain, seasonal]) * np.sqrt(prior.variances + prior.seasonal_variances)

    def _terms(self, years: np.ndarray, rises: np.ndarray) -> np.ndarray:
        """Each is scaled by its prior sd, which is smaller for the higher harmonics."""
        waves = cycle_terms(years, self._cycles, self.timeline.step)[:, 1:]
        waves = waves / np.repeat(self._cycles, 2)[: waves.shape[1]] ** self.prior.harmonic_decay
        plain, seasonal = np.hsplit(rises, [len(self.prior.chains)])
        return np.hstack([plain, *(rise[:, None] * waves for rise in seasonal.T)])

    def _own_terms(self, years: np.ndarray) -> np.ndarray:
        return self._terms(years, self._rises(years, self._onset)[:, 0])


def _held(ages: np.ndarray, chain: float, lifetime: float, last: float) -> np.ndarray:
    """What a chain's rise loses if it ends in a reservoir with the longer lifetime `last`."""
    quicker = 1 - lifetime / last
    return np.exp(-ages / last) * gammainc(chain, ages * quicker / lifetime) / quicker**chain
