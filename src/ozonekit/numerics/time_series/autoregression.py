"""Generalised least squares with AR(1) errors, for many series with gaps at once.

Each value is whitened by the last one seen (Prais and Winsten, with Savin and White's rule for
gaps). For neighbours, the whitened moments are a quadratic in the correlation, so the record is
passed over once. Only the first value of each unbroken stretch is whitened anew.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from ozonekit.numerics.normal_equations import Elimination, UsedTimes, packed

_ROUNDS = 3  # the first is ordinary least squares
_GROUP = 320  # series, whose moments then stay in the cache
_BLOCK = 32  # series, whose stretches do
_MOST_MEMORY = 0.99
_RIDGE = 1e-9  # holds at zero a term that a series never shows
_LEAST_VARIANCE = 1e-16


@dataclass(frozen=True)
class Ar1Fit:
    """Each array has the series first."""

    coefficients: np.ndarray
    errors: np.ndarray  # standard errors of the coefficients
    lag_one: np.ndarray
    freedom: np.ndarray  # of the errors, given that `lag_one` is an estimate too

    def half_widths(self, level: float = 0.95) -> np.ndarray:
        return stdtrit(self.freedom, (1 + level) / 2)[:, None] * self.errors


def ar1_spectrum(lag_one: np.ndarray | float, angles: np.ndarray) -> np.ndarray:
    """The power at `angles`, in radians a step, of AR(1) noise with a variance of one."""
    return (1 - lag_one**2) / (1 + lag_one**2 - 2 * lag_one * np.cos(angles))


def fit_ar1(design: np.ndarray, values: np.ndarray, ticks: np.ndarray) -> Ar1Fit:
    """Fit `values`, (series, time) with NaN for gaps, on `design`, (time, term).

    Both are of about unit size. `ticks` counts whole steps, and rises.
    """
    present = np.isfinite(values)
    paired = np.zeros_like(present)  # with the time before
    paired[:, 1:] = present[:, 1:] & present[:, :-1] & (np.diff(ticks) == 1)
    # Stretches are padded to the most in a group, so like series go together.
    order = np.argsort(np.count_nonzero(present & ~paired, axis=1))
    groups = [
        _fit_group(design, values[rows], ticks, present[rows], paired[rows])
        for rows in np.array_split(order, -(-len(order) // _GROUP))
    ]
    return Ar1Fit(*(np.concatenate(part)[order.argsort()] for part in zip(*groups, strict=True)))


def _fit_group(
    design: np.ndarray,
    values: np.ndarray,
    ticks: np.ndarray,
    present: np.ndarray,
    paired: np.ndarray,
) -> tuple[np.ndarray, ...]:
    """The fields of `Ar1Fit`."""
    neighbours = _of_neighbours(design, values, paired[:, 1:])
    starts = _Starts.of(design, values, ticks, present, paired)
    count, terms, has_pairs = present.sum(axis=1), design.shape[1], paired.any(axis=1)
    diagonal = np.cumsum(np.arange(1, terms + 1)) - 1
    rho = np.zeros(len(values))
    for remaining in reversed(range(_ROUNDS)):
        shares = np.array([1 - rho, rho**2 - rho, rho]) / (1 - rho**2)
        moments = starts.moments(rho)
        moments += np.einsum("pes,ps->es", neighbours, shares)
        moments[diagonal] += _RIDGE
        fit = Elimination.of(moments, least=_RIDGE / 2)
        spread = fit.variances()
        freedom = np.maximum(count - terms + _RIDGE * spread.sum(axis=0), 1)
        misfit = fit.squares[-1] - _RIDGE * np.sum(fit.coefficients**2, axis=0)
        variance = np.maximum(misfit / freedom, _LEAST_VARIANCE)
        if remaining:
            # Residuals have less memory than errors: put back what the fit is expected to absorb.
            now, before, change = np.einsum("pes,es->ps", neighbours, fit.error_form(variance))
            ratio = (now + before - change) / (now + before + variance)
            ratio *= 1 + 2 / count  # the ratio's own bias
            rho = np.where(has_pairs, ratio, 0).clip(-_MOST_MEMORY, _MOST_MEMORY)
    # A slow term's variance goes as (1 + rho) / (1 - rho), so doubt of rho costs freedom.
    doubt = 2 * (1 + rho) / (1 - rho) / count
    errors = np.sqrt(variance * spread)
    return fit.coefficients.T, errors.T, rho, np.maximum(1 / (1 / freedom + doubt), 2)


def _of_neighbours(design: np.ndarray, values: np.ndarray, paired: np.ndarray) -> np.ndarray:
    """The moments of the later of each pair of times, of the earlier, and of their difference."""
    later, earlier = np.where(paired, values[:, 1:], 0), np.where(paired, values[:, :-1], 0)
    parts = (design[1:], later), (design[:-1], earlier), (np.diff(design, axis=0), later - earlier)
    used = UsedTimes.of(paired)
    return np.array([used.moments(*part) for part in parts])


@dataclass(frozen=True)
class _Starts:
    """The time that opens each unbroken stretch, and the last time seen before it."""

    design: np.ndarray  # with a last row of zeros, and a last column to hold the values
    counts: np.ndarray  # of each series' stretches
    times: np.ndarray  # (2, series, stretch), or -1 where there is none
    values: np.ndarray  # at those times, or zero
    steps: np.ndarray  # (series, stretch): from one time to the other, or zero

    @classmethod
    def of(
        cls,
        design: np.ndarray,
        values: np.ndarray,
        ticks: np.ndarray,
        present: np.ndarray,
        paired: np.ndarray,
    ) -> "_Starts":
        series, opens = np.divmod(np.flatnonzero(present & ~paired), len(ticks))
        closes = np.roll(np.flatnonzero(present & ~np.roll(paired, -1)), 1) % len(ticks)
        counts = np.bincount(series, minlength=len(values))
        exists = np.arange(counts.max()) < counts[:, None]
        times = np.full((2, *exists.shape), -1)
        times[0][exists], times[1][exists] = opens, closes
        times[1, :, 0] = -1
        seen = np.where(times < 0, 0, values[np.arange(len(values))[:, None], times])
        steps = (ticks[times[0]] - ticks[times[1]]) * (times[1] >= 0)
        return cls(np.pad(design, (0, 1)), counts, times, seen, steps)

    def moments(self, rho: np.ndarray) -> np.ndarray:
        """Of what is new in each first row of [design, value]."""
        powers = np.vander(rho, self.steps.max() + 1, increasing=True)  # far faster than a power
        powers[:, 0] = 0
        carried = np.take_along_axis(powers, self.steps, axis=1)
        scale = 1 / np.sqrt(1 - carried**2)
        values = scale * (self.values[0] - carried * self.values[1])
        size = self.design.shape[1]
        sums = np.empty((len(rho), size, size))
        for start in range(0, len(rho), _BLOCK):
            series = slice(start, start + _BLOCK)
            block = series, slice(self.counts[series].max())
            new = self.design.take(self.times[0][block], axis=0)
            if rho.any():
                previous = self.design.take(self.times[1][block], axis=0)
                previous *= carried[block][..., None]
                new -= previous
                new *= scale[block][..., None]
            new[..., -1] = values[block]
            np.matmul(new.mT, new, out=sums[series])
        return packed(sums)
