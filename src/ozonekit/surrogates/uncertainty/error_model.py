"""How wrong a surrogate is likely to be, at any time and place. See docs/methods/intervals.md.

The error's variance is the fitted variance, plus a forecast variance that grows with the lead,
all times a seasonal factor. Arrays over space have a column for each cell and a last one for
the global column, which `CELLS` and `COLUMN` pick. Values are in units of the snapshots' anomalies.
"""

from dataclasses import dataclass, replace
from statistics import NormalDist

import numpy as np

from ozonekit.numerics.regression import harmonics
from ozonekit.numerics.threads import BLOCK_VALUES
from ozonekit.numerics.time_series.memory import draw_series
from ozonekit.surrogates.preparation.seasons import twelfth_of

CELLS, COLUMN = slice(None, -1), slice(-1, None)
Columns = slice | np.ndarray  # one of those two, or some of the cells
LEVEL = 0.9  # at which variances are calibrated
Z = NormalDist().inv_cdf((1 + LEVEL) / 2)
SEASONAL_ORDERS = np.array([1, 2])
NORMAL_SCORES = np.linspace(0, 2.75, 12)
_LEAST_SEASONAL_FACTOR = 0.2


@dataclass(frozen=True)
class ErrorModel:
    covered: np.ndarray  # first and last year of each unbroken stretch that was fitted
    fitted_variance: np.ndarray
    forecast_variance: np.ndarray  # what a forecast adds, where `growth` is 1
    leads: np.ndarray  # years from the nearest fitted time
    growth: np.ndarray  # at each lead
    growth_power: float  # of the lead, beyond the last one tested
    seasons: np.ndarray  # harmonics of the variance, as a share of its mean
    quantiles: np.ndarray  # of |error| / sd, where a normal error would give NORMAL_SCORES
    loadings: np.ndarray  # shared factors by columns
    factor_memory: np.ndarray  # factors by timescales: the share of each in the factor's variance
    cell_memory: np.ndarray  # the same shares, for the error that no factor explains
    unseen: np.ndarray | None = None  # twelfths by columns: added in seasons never observed
    trend: np.ndarray | None = None  # a year, in each column: it may go on, or stop
    column_leads: np.ndarray | None = None  # with `column_growth`, where the column has its own
    column_growth: np.ndarray | None = None
    trend_onset: float = 0.0  # the years over which the allowance for a trend comes in

    def growth_at(self, lead: np.ndarray, columns: Columns) -> np.ndarray:
        leads, growth = self.leads, self.growth
        if columns is COLUMN and self.column_leads is not None and self.column_growth is not None:
            leads, growth = self.column_leads, self.column_growth
        return np.interp(lead, leads, growth) * np.maximum(lead / leads[-1], 1) ** self.growth_power

    def until(self, lead: float) -> "ErrorModel":
        """The errors that build up within `lead`, and grow no further."""
        cells, column = (self.growth_at(np.array(lead), of) for of in (CELLS, COLUMN))
        own = None if self.column_growth is None else np.minimum(self.column_growth, column)
        early = np.minimum(self.growth, cells)
        return replace(self, growth=early, column_growth=own, growth_power=0.0)

    def variance(
        self, years: np.ndarray, columns: Columns, least_lead: np.ndarray | float = 0.0
    ) -> np.ndarray:
        """Times by `columns`."""
        lead = np.maximum(distance_outside(self.covered, years), least_lead)
        growth = self.growth_at(lead, columns)
        variance = np.outer(growth, self.forecast_variance[columns])
        variance += self.fitted_variance[columns]
        variance *= seasonal_factor(self.seasons[:, columns], years)
        if self.unseen is not None:
            variance += self.unseen[:, columns][twelfth_of(years)]
        return variance

    def trend_leads(self, years: np.ndarray) -> np.ndarray:
        """The years of trend that are in doubt: after the record, or before it if negative."""
        leads = years - np.clip(years, self.covered[0, 0], self.covered[-1, 1])
        return (
            leads * np.minimum(np.abs(leads) / self.trend_onset, 1) if self.trend_onset else leads
        )

    def multiplier(self, level: float) -> float:
        """The half-width, in sd, of the interval that holds a share `level` of errors."""
        return float(self._from_normal(np.array(NormalDist().inv_cdf((1 + level) / 2))))

    def draw(self, years: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
        """Errors in units of sd (draws by times by cells), related in time and between cells."""
        loadings = self.loadings[:, CELLS].astype(np.float64)
        own_share = np.sqrt(np.maximum(1 - np.sum(loadings**2, axis=0), 0))
        own_memory = np.broadcast_to(self.cell_memory, (len(own_share), len(self.cell_memory)))
        factors = draw_series(years, self.factor_memory, count, rng).reshape(count * len(years), -1)
        errors = draw_series(years, own_memory, count, rng).reshape(len(factors), -1)
        rows = max(1, BLOCK_VALUES // len(own_share))
        for start in range(0, len(errors), rows):
            scores = errors[start : start + rows]
            scores *= own_share
            scores += factors[start : start + rows] @ loadings
            np.copysign(self._from_normal(np.abs(scores)), scores, out=scores)
        return errors.reshape(count, len(years), -1)

    def _from_normal(self, scores: np.ndarray) -> np.ndarray:
        """Map absolute normal scores to the quantiles of the errors."""
        # The knots are evenly spaced, so this needs none of `np.interp`'s searching.
        slopes = np.diff(self.quantiles) / np.diff(NORMAL_SCORES)
        slopes = np.append(slopes, max(slopes[-1], 1))
        knots = (scores / NORMAL_SCORES[1]).astype(np.intp)
        intercepts = self.quantiles - slopes * NORMAL_SCORES
        return slopes.take(knots, mode="clip") * scores + intercepts.take(knots, mode="clip")


def distance_outside(stretches: np.ndarray, years: np.ndarray) -> np.ndarray:
    """Years to the nearest of the sorted `stretches`, and zero inside one."""
    following = np.searchsorted(stretches[:, 0], years, side="right")
    since = years - np.append(-np.inf, stretches[:, 1])[following]
    until = np.append(stretches[:, 0], np.inf)[following] - years
    return np.maximum(np.minimum(since, until), 0)


def seasonal_factor(seasons: np.ndarray, years: np.ndarray) -> np.ndarray:
    factor = harmonics(years, SEASONAL_ORDERS)[:, 1:] @ seasons
    factor += 1
    return factor.clip(_LEAST_SEASONAL_FACTOR, np.inf, out=factor)


def student_allowance(scores: np.ndarray | float, freedom: float) -> np.ndarray | float:
    """Student's t over the normal, to first order: few values give a poor variance."""
    return 1 + (scores**2 + 1) / (4 * freedom)
