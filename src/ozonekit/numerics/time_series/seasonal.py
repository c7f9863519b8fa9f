"""A level that grows, plus two harmonics, fitted to many monthly series at once.

    f(t) = a0 exp(a1 t) + (b0 + b1 t) sin(pi t / 6 + phi1) + c0 sin(pi t / 3 + phi2)

Inside, time is u, which runs from -1 to 1 over the record, and f is a sum over a basis. Only its
first two columns differ between series, so a Levenberg-Marquardt step needs just a few matrix
products with the data.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ozonekit.numerics.normal_equations import UsedTimes, unpacked

# With s = pi t / 6, f = level exp(rate u) + slope u + (swing + widening u) sin(s + phase)
#                        + sine sin(2 s) + cosine cos(2 s)
TERMS = ("level", "rate", "slope", "swing", "widening", "phase", "sine", "cosine")
_LEVEL, _RATE, _SLOPE, _SWING, _WIDENING, _PHASE, _SINE, _COSINE = range(len(TERMS))
# The basis: exp(rate u) and u exp(rate u), which are each series' own; then the shared columns u,
# the sine and cosine of s, the same times u, and the sine and cosine of 2 s.
_COLUMNS = 9
_GROWTH, _U_GROWTH, _U = 0, 1, 2
_ANNUAL, _U_ANNUAL, _SEMIANNUAL = slice(3, 5), slice(5, 7), slice(7, 9)
_OWN, _SHARED = slice(_U), slice(_U, None)

_MOST_STEPS = 60
_TOLERANCE = 1e-10  # of the residual sum of squares
_GREATEST_RATE = 10.0
_RIDGE = 1e-12


@dataclass(frozen=True)
class MonthlySeries:
    """`values` is (series, time), of about unit size, with NaN for gaps. `months` is t."""

    values: np.ndarray
    months: np.ndarray

    @property
    def half_span(self) -> float:
        """Months in one unit of u."""
        return float(self.months[-1] - self.months[0]) / 2

    @cached_property
    def u(self) -> np.ndarray:
        return (self.months - self.months[0]) / self.half_span - 1

    @cached_property
    def present(self) -> np.ndarray:
        return np.isfinite(self.values).astype(float)

    @cached_property
    def filled(self) -> np.ndarray:
        return np.nan_to_num(self.values)

    @cached_property
    def shared(self) -> np.ndarray:
        """(time, 7): the columns of the basis that every series shares."""
        return _shared_basis(self.u, np.pi * self.months / 6)

    @cached_property
    def shared_moments(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        sums = unpacked(UsedTimes.of(self.present > 0).moments(self.shared, self.filled))
        return sums[:, :-1, :-1], sums[:, :-1, -1], sums[:, -1, -1]


@dataclass(frozen=True)
class Curves:
    """Fitted `TERMS`, (series, term), of which those marked `free` were fitted."""

    series: MonthlySeries
    terms: np.ndarray
    free: np.ndarray

    def __getitem__(self, term: str) -> np.ndarray:
        return self.terms[:, TERMS.index(term)]

    @cached_property
    def residuals(self) -> np.ndarray:
        return self.series.values - self.at(self.series.u, np.pi * self.series.months / 6)

    def at(self, u: np.ndarray, season: np.ndarray) -> np.ndarray:
        """f, as (series, time), with the slow terms at `u` and the cycle at the angle `season`."""
        level = self["level"][:, None] * np.exp(self["rate"][:, None] * u)
        return level + _coefficients(self.terms)[:, _SHARED] @ _shared_basis(u, season).T

    def gradient(self, u: float, season: np.ndarray) -> np.ndarray:
        """The derivatives of f by its terms, (series, term), at one angle for each series."""
        growth = np.exp(self["rate"] * u)
        basis = np.column_stack([growth, u * growth, _shared_basis(u, season)])
        return np.einsum("sb,sbp->sp", basis, _derivatives(self.terms))

    def influences(self, gradients: np.ndarray) -> np.ndarray:
        """How estimates with these `gradients`, (series, estimate, term), follow each value."""
        series = self.series
        derivatives = _derivatives(self.terms) * self.free[:, None, :]
        gram, _ = _moments(series, self["rate"])
        solved = _solve(derivatives.mT @ gram @ derivatives, gradients.mT * self.free[..., None])
        mix = (derivatives @ solved).mT
        growth = np.exp(self["rate"][:, None, None] * series.u)
        influences = (mix[..., _GROWTH, None] + mix[..., _U_GROWTH, None] * series.u) * growth
        return (influences + mix[..., _SHARED] @ series.shared.T) * series.present[:, None]


def free_terms(names: Iterable[str]) -> np.ndarray:
    """A mask over `TERMS`."""
    return np.isin(TERMS, list(names))


def fit_curves(series: MonthlySeries, free: np.ndarray) -> Curves:
    """Least squares in the terms marked `free`, (series, term). The others are zero."""
    terms = _first_guess(series, free)
    active = np.arange(len(terms))
    damping = np.full(len(terms), 1e-6)
    gram, projection = _moments(series, terms[:, _RATE], active)
    total = series.shared_moments[2]
    misfit = _misfit(terms, gram, projection, total)
    for _ in range(_MOST_STEPS):
        derivatives = _derivatives(terms[active]) * free[active, None, :]
        unexplained = projection[active] - np.matvec(gram[active], _coefficients(terms[active]))
        descent = derivatives.mT @ unexplained[..., None]
        step = _solve(derivatives.mT @ gram[active] @ derivatives, descent, damping[active])
        expected_gain = (step * descent).sum(axis=(1, 2))
        moving = expected_gain > _TOLERANCE * misfit[active] + 1e-15 * total[active]
        active, trial = active[moving], (terms[active] + step[..., 0])[moving]
        if not len(active):
            break
        trial[:, _RATE] = trial[:, _RATE].clip(-_GREATEST_RATE, _GREATEST_RATE)
        trial_gram, trial_projection = _moments(series, trial[:, _RATE], active)
        trial_misfit = _misfit(trial, trial_gram, trial_projection, total[active])
        better = trial_misfit <= misfit[active]
        damping[active] *= np.where(better, 0.1, 30)
        kept = active[better]
        terms[kept], misfit[kept] = trial[better], trial_misfit[better]
        gram[kept], projection[kept] = trial_gram[better], trial_projection[better]
    # A negative swing is the same curve, half a turn on.
    flipped = terms[:, _SWING] < 0
    terms[flipped, _SWING] *= -1
    terms[flipped, _WIDENING] *= -1
    terms[flipped, _PHASE] += np.pi
    return Curves(series, terms, free)


def _shared_basis(u: np.ndarray | float, season: np.ndarray) -> np.ndarray:
    sine, cosine = np.sin(season), np.cos(season)
    columns = (u, sine, cosine, u * sine, u * cosine, np.sin(2 * season), np.cos(2 * season))
    return np.column_stack(np.broadcast_arrays(*columns))


def _coefficients(terms: np.ndarray) -> np.ndarray:
    """f as a sum over exp(rate u), u exp(rate u), and the shared columns."""
    level, _, slope, swing, widening, phase, sine, cosine = terms.T
    along, across = np.cos(phase), np.sin(phase)
    annual = (swing * along, swing * across, widening * along, widening * across)
    return np.column_stack([level, np.zeros_like(level), slope, *annual, sine, cosine])


def _derivatives(terms: np.ndarray) -> np.ndarray:
    """The derivative of f by each term as a sum over the same columns: (series, column, term)."""
    level, _, _, swing, widening, phase, _, _ = terms.T
    turn = np.column_stack([np.cos(phase), np.sin(phase)])
    turned = turn[:, ::-1] * [-1, 1]
    derivatives = np.zeros((len(terms), _COLUMNS, len(TERMS)))
    derivatives[:, _GROWTH, _LEVEL] = derivatives[:, _U, _SLOPE] = 1
    derivatives[:, _U_GROWTH, _RATE] = level
    derivatives[:, _ANNUAL, _SWING] = derivatives[:, _U_ANNUAL, _WIDENING] = turn
    derivatives[:, _ANNUAL, _PHASE] = swing[:, None] * turned
    derivatives[:, _U_ANNUAL, _PHASE] = widening[:, None] * turned
    derivatives[:, _SEMIANNUAL, [_SINE, _COSINE]] = np.eye(2)
    return derivatives


def _moments(
    series: MonthlySeries, rate: np.ndarray, which: np.ndarray | slice = slice(None)
) -> tuple[np.ndarray, np.ndarray]:
    """The products of the nine columns with each other, and with the data."""
    u, shared = series.u[:, None], series.shared
    growth = series.present[which] * (np.exp(np.outer(rate, u)) if rate.any() else 1)
    shared_gram, shared_projection, _ = series.shared_moments
    gram = np.empty((len(rate), _COLUMNS, _COLUMNS))
    gram[:, _OWN, _OWN] = (growth**2 @ u ** [0, 1, 1, 2]).reshape(-1, 2, 2)
    gram[:, _OWN, _SHARED] = (growth @ np.hstack([shared, u * shared])).reshape(-1, 2, 7)
    gram[:, _SHARED, _OWN] = gram[:, _OWN, _SHARED].mT
    gram[:, _SHARED, _SHARED] = shared_gram[which]
    return gram, np.hstack([growth * series.filled[which] @ u ** [0, 1], shared_projection[which]])


def _misfit(
    terms: np.ndarray, gram: np.ndarray, projection: np.ndarray, total: np.ndarray
) -> np.ndarray:
    coefficients = _coefficients(terms)
    return total + np.vecdot(coefficients, np.matvec(gram, coefficients) - 2 * projection)


def _solve(normal: np.ndarray, right: np.ndarray, damping: np.ndarray | float = 0) -> np.ndarray:
    """The ridge holds at zero a term that is fixed, or has no effect, as a phase with no swing."""
    diagonal = np.diagonal(normal, axis1=1, axis2=2)
    added = np.reshape(damping, (-1, 1)) * diagonal + _RIDGE * (diagonal + 1)
    return np.linalg.solve(normal + added[..., None] * np.eye(diagonal.shape[1]), right)


def _first_guess(series: MonthlySeries, free: np.ndarray) -> np.ndarray:
    """A linear fit, with a straight line for the level and a fixed annual cycle."""
    gram, projection = _moments(series, np.zeros(len(free)))
    used = np.zeros((len(free), _COLUMNS))
    used[:, _GROWTH], used[:, _U] = free[:, _LEVEL], free[:, _RATE] | free[:, _SLOPE]
    used[:, _ANNUAL], used[:, _SEMIANNUAL] = free[:, [_SWING]], free[:, [_SINE, _COSINE]]
    masked = gram * used[:, None, :] * used[:, :, None]
    linear = _solve(masked, (projection * used)[..., None])[..., 0]
    level, _, slope, along, across, _, _, sine, cosine = linear.T
    rate = np.divide(slope, level, out=np.zeros_like(level), where=level != 0).clip(-1, 1)
    swing, phase = np.hypot(along, across), np.arctan2(across, along)
    return free * np.column_stack([level, rate, slope, swing, 0 * swing, phase, sine, cosine])
