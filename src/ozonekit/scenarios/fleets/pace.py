"""How quickly ozone follows a source from rest, judged together with the runs that are alike."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import gammainc

from ozonekit.numerics.regression import regress
from ozonekit.numerics.sampling import spread_rows
from ozonekit.surrogates.preparation.seasons import cycle_terms, resolved_cycles
from ozonekit.surrogates.preparation.timeline import Timeline

_CHAINS = 1, 4
_MOST_TIMES, _HARMONICS = 240, 3
# In units of the delay: the weather's memory, the density of white noise, and a short lifetime.
_MEMORY, _NOISE, _QUICK = 0.7, 0.09, 0.15
_MOST_PULL = 8  # on a logarithm, in units of a lobe's own scatter


@dataclass(frozen=True)
class Pace:
    """A rise like that of a `chain` of equal reservoirs, with a mean `delay` in years."""

    delay: float
    chain: float

    @classmethod
    def guess(cls, timeline: Timeline, span: float, series: np.ndarray, chain: float = 2) -> "Pace":
        """From the area between a series and its later level."""
        earlier, later = np.split(series, [len(series) // 2])
        area = (1 - earlier.mean() / (later.mean() or 1)) * span / 2
        return cls(float(np.clip(area, timeline.step, span / 2)), chain)

    def curve(self, ages: np.ndarray) -> np.ndarray:
        return gammainc(self.chain, self.chain * ages / self.delay)


@dataclass(frozen=True, eq=False)
class Lobe:
    """The cells in which a run gains ozone, or those in which it loses ozone.

    The two have their own chemistry and pace, and the column is their difference.
    """

    sums: np.ndarray  # of each of the run's patterns over the lobe, as shares of its later sum
    field: np.ndarray  # the run's later one in the lobe, and zero outside
    pace: Pace
    scatter: float  # the sd of its weather, as a share of its later sum

    @classmethod
    def fit(
        cls,
        timeline: Timeline,
        start: float,
        series: np.ndarray,
        sums: np.ndarray,
        field: np.ndarray,
    ) -> "Lobe":
        """By generalised least squares. The level is free, since a short run has not reached it."""
        from scipy.optimize import least_squares  # slow to import

        rows = spread_rows(len(series), _MOST_TIMES)
        ages, progress = timeline.years[rows] - start, series[rows] @ sums
        guess = Pace.guess(timeline, ages[-1] + ages[0], progress)
        risen, gap = -np.expm1(-ages / guess.delay)[:, None], np.mean(np.diff(ages))
        cycles = resolved_cycles(timeline)[:_HARMONICS]
        waves = risen * cycle_terms(ages + start, cycles, timeline.step)[:, 1:]
        weather = risen * risen.T * np.exp(-np.abs(ages[:, None] - ages) / (_MEMORY * guess.delay))
        noise = _NOISE * guess.delay / gap * np.eye(len(ages))
        whiten = np.linalg.inv(np.linalg.cholesky(weather + noise))
        seasons = np.linalg.qr(whiten @ waves)[0]
        whiten -= seasons @ (seasons.T @ whiten)
        seen = whiten @ progress

        def missed(logs: np.ndarray) -> np.ndarray:
            term = whiten @ Pace(*np.exp(logs)).curve(ages)
            return seen - term * (term @ seen) / (term @ term)

        bounds = np.log([(ages[0], ages[-1]), _CHAINS]).T
        best = least_squares(missed, np.log([guess.delay, guess.chain]), bounds=bounds)
        pace = Pace(*np.exp(best.x))
        # Further curves keep a misfit of the shape from counting as weather.
        quick = (Pace(_QUICK * chain * pace.delay, chain).curve(ages) for chain in (1, 3))
        terms = np.column_stack([pace.curve(ages), *quick, risen, waves])
        return cls(sums, field, pace, np.std(progress - terms @ regress(terms, progress)) + 1e-9)

    def pooled_pace(self, peers: Sequence["Lobe"], size_variance: float) -> Pace:
        """Lobes in the same air rise alike, and those with the least weather show best how.

        A source that acts strongly lies near where it acts, so the pace is regressed on the lobes'
        size, within the range of their paces. This one keeps whatever difference its own weather
        cannot explain.
        """
        (lobes, weights), own = self._weighed(peers), self.pace
        pulls = np.log([(one.pace.delay / own.delay, one.pace.chain / own.chain) for one in lobes])
        sizes = np.array([np.linalg.norm(one.field) for one in lobes])
        larger = np.append(sizes, np.linalg.norm(self.field)) / (weights @ sizes) - 1
        gains = size_variance * weights * larger[:-1]
        weights += larger[-1] * gains / (1 + gains @ larger[:-1])
        pull = np.clip(weights @ pulls, pulls.min(axis=0), pulls.max(axis=0))
        most = _MOST_PULL * self.scatter
        slower, longer = np.exp(np.clip(pull, -most, most))
        return Pace(own.delay * slower, own.chain * longer)

    def calm(self, peers: Sequence["Lobe"]) -> float:
        """The weather of the lobes that set its pace, as a share of its own."""
        lobes, weights = self._weighed(peers)
        return min(weights @ [one.scatter for one in lobes] / self.scatter, 1)

    def _weighed(self, peers: Sequence["Lobe"]) -> tuple[Sequence["Lobe"], np.ndarray]:
        lobes = peers if self in peers else [self, *peers]
        alike = np.array([self.field @ one.field / np.linalg.norm(one.field) for one in lobes])
        weights = (np.maximum(alike, 0) / [one.scatter for one in lobes]) ** 2
        return lobes, weights / weights.sum()
