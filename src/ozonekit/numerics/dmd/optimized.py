"""Optimized DMD: where to start variable projection, and its bagged form."""

from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from ozonekit.numerics.dmd import varpro
from ozonekit.numerics.threads import one_thread, row_by_row
from ozonekit.numerics.time_series.memory import ticks_of

_MAX_FREE_GROWTH = 12.0  # e-foldings over the record; far more would swamp the Gram matrices
_FEWEST_INDEPENDENT = 20
_CYCLES_TO_TRUST = 1.5
_MOST_EXTRA_DECAY = 2.0
CLOSE_FIT, _EXACT_FIT = 1e-2, 1e-11
_RIDGE_BIAS = 4.0  # times its size, as a share of the amplitudes
_DUPLICATE_WITHIN = 0.4  # a sixteenth of a cycle over the record
_DUPLICATE_WORTH = 1e-4  # of the sum of squares
_ROUGH, _FINE = 1e-3, 1e-5
_REAL_STARTS = np.array([-1.0, -4.0, -16.0])
_SINGLE_PRECISION_RIDGE = 3e-4  # a larger ridge, and the noise behind it, swamp the rounding
_VALUES_AT_ONCE = 4_000_000


@dataclass(frozen=True)
class Spectrum:
    """Exponents per length of the record, and the problem that they solve."""

    exponents: np.ndarray
    problem: varpro.SeparableProblem
    terms: np.ndarray  # their basis
    coefficients: np.ndarray  # terms by channels
    left: np.ndarray  # of the values
    residual: float  # as a share of the sum of squares

    @classmethod
    def of(
        cls, problem: varpro.SeparableProblem, exponents: np.ndarray, coefficients: np.ndarray
    ) -> "Spectrum":
        terms, values = varpro.basis(exponents, problem.times[0]), problem.values[0]
        left = values - terms @ coefficients
        residual = float(np.vdot(left, left) / np.vdot(values, values)) if values.size else 0.0
        return cls(exponents, problem, terms, coefficients, left, residual)


@dataclass(frozen=True)
class Bags:
    """The bags that converged, each with its modes in the order of the full fit's."""

    exponents: np.ndarray
    amplitudes: np.ndarray
    failed: int

    @property
    def mean(self) -> np.ndarray:
        """The mean of the middle half, which a bag that strays to another peak cannot move."""
        quarter = len(self.exponents) // 4
        middle = slice(quarter, len(self.exponents) - quarter)
        growth, frequency = (np.sort(part(self.exponents), axis=0) for part in (np.real, np.imag))
        return growth[middle].mean(axis=0) + 1j * frequency[middle].mean(axis=0)


@one_thread()
def find_spectrum(
    times: np.ndarray, values: np.ndarray, step: float, rank: int, stable: bool, sparing: bool
) -> Spectrum:
    """Fit up to `rank` eigenvalues, adding modes one at a time from the residual's periodogram.

    `times` lie in [0, 1], usually `step` apart. A pair counts as two eigenvalues. If `sparing`, a
    fit that is already close stops at the first mode that explains no more than chance would.
    """
    growth = 0.0 if stable else _MAX_FREE_GROWTH
    problem = varpro.SeparableProblem(times[None], values[None], growth, 1 / step, np.pi / step)
    fit = Spectrum.of(problem, np.empty(0, dtype=complex), values.mean(axis=0, keepdims=True))
    by_chance = min(0.5, 6 * np.log(len(times)) / len(times))
    while (room := rank - _count(fit.exponents)) > 0 and fit.residual > _EXACT_FIT:
        problem = _with_ridge(fit)
        more = _refined(problem, _with_next_mode(problem, fit, step, room), _ROUGH)
        if sparing and fit.residual < CLOSE_FIT and more.residual > (1 - by_chance) * fit.residual:
            break
        fit = more
        # The ridge's own bias would be fitted as a duplicate mode, so the ridge is lowered first.
        while _EXACT_FIT < fit.residual < (_RIDGE_BIAS * fit.problem.ridge) ** 2:
            fit = _refined(_with_ridge(fit), fit.exponents, _ROUGH)
    # The ridge follows the residual down, so that clean data are fitted exactly.
    for _ in range(12 if fit.exponents.size else 0):
        problem = _with_ridge(fit)
        fit = _refined(problem, _split_if_better(problem, fit.exponents), _FINE)
        if _with_ridge(fit).ridge >= problem.ridge / 2:
            break
    return _without_duplicates(fit)


@one_thread()
def cautious_decay(spectrum: Spectrum) -> np.ndarray:
    """One standard error of extra decay for each mode that the record has not seen repeat.

    Slow weather fits as a sustained wave of a cycle or less, and then spoils the forecast. The
    decay costs the fit next to nothing, and vanishes with the residual.
    """
    exponents, problem = spectrum.exponents, spectrum.problem
    if not exponents.size:
        return np.empty(0)
    waves, rows = spectrum.terms[:, 1:], spectrum.coefficients[1:]
    waves = waves - waves.mean(axis=0)
    pairs = np.sum((waves.T @ waves * (rows @ rows.T)).reshape(2 * [len(exponents), 2]), (1, 3))
    shares = np.diag(pairs) / np.vdot(problem.values, problem.values)
    standard_error = np.sqrt(12 * problem.ridge / np.maximum(shares, 1e-300))
    share = 1 / (1 + (np.abs(exponents) / (2 * np.pi * _CYCLES_TO_TRUST)) ** 4)
    return share * np.minimum(standard_error, _MOST_EXTRA_DECAY)


@one_thread()
@row_by_row()
def bag(spectrum: Spectrum, count: int, size: int, rng: np.random.Generator) -> Bags:
    """Refit on `count` random sets of `size` times (Sashidhar and Kutz 2022)."""
    times, values = spectrum.problem.times[0], spectrum.problem.values[0]
    if spectrum.problem.ridge > _SINGLE_PRECISION_RIDGE:
        times, values = times.astype(np.float32), values.astype(np.float32)
    chosen = np.array([rng.choice(len(times), size, replace=False) for _ in range(count)])
    width = values.shape[1] + 4 * len(spectrum.exponents)
    batches = min(count, 1 + count * size * width // _VALUES_AT_ONCE)
    exponents, amplitudes = [], []
    for rows in np.array_split(chosen, batches):
        problem = replace(spectrum.problem, times=times[rows], values=values.take(rows, 0))
        found = varpro.solve(problem, np.tile(spectrum.exponents, (len(rows), 1)), 1e-4)
        order = _matching(found.exponents, spectrum.exponents)
        power = np.sum(found.coefficients[:, 1:].reshape(*order.shape, -1) ** 2, axis=-1)
        exponents.append(np.take_along_axis(found.exponents, order, 1)[found.converged])
        amplitudes.append(np.take_along_axis(np.sqrt(power), order, 1)[found.converged])
    kept = np.concatenate(exponents)
    return Bags(kept, np.concatenate(amplitudes), count - len(kept))


def _count(exponents: np.ndarray) -> int:
    return len(exponents) + int(np.count_nonzero(exponents.imag))


def _with_ridge(fit: Spectrum) -> varpro.SeparableProblem:
    """Without a ridge, noise draws two modes together with huge amplitudes that cancel.

    Its size is that of a prior of amplitudes like the data's: the residual's share, over the
    number of independent values in it.
    """
    residual, energy = fit.left, np.vdot(fit.left, fit.left)
    memory = min(max(np.vdot(residual[1:], residual[:-1]) / (energy + 1e-300), 0), 0.9999)
    independent = max(len(residual) * (1 - memory) / (1 + memory), _FEWEST_INDEPENDENT)
    return replace(fit.problem, ridge=fit.residual / independent)


def _refined(problem: varpro.SeparableProblem, start: np.ndarray, tolerance: float) -> Spectrum:
    found = varpro.solve(problem, start[None], tolerance)
    return Spectrum.of(problem, found.exponents[0], found.coefficients[0])


def _with_next_mode(
    problem: varpro.SeparableProblem, fit: Spectrum, step: float, room: int
) -> np.ndarray:
    """Append the candidate that removes most of the residual for each eigenvalue that it uses."""
    times, known, residual = problem.times[0], fit.terms, fit.left
    candidates = [_REAL_STARTS] if room % 2 else []
    if room > 1:
        peaks = 1j * _peak_frequencies(times, residual, step, count=3)
        candidates += [peaks, peaks[:1] - 4]
    starts = np.concatenate(candidates).astype(complex)
    new = varpro.basis(starts, times)[:, 1:]
    ridge = np.diag(varpro.penalties(problem.ridge, len(times), 1 + len(fit.exponents)))
    new = new - known @ np.linalg.solve(known.T @ known + ridge[:-2, :-2], known.T @ new)
    new = new.T.reshape(len(starts), 2, -1)
    moments = new @ residual
    gain = (moments * np.linalg.solve(new @ new.mT + ridge[-2:, -2:], moments)).sum(axis=(1, 2))
    return np.append(fit.exponents, starts[(gain / (1 + (starts.imag != 0))).argmax()])


def _peak_frequencies(
    times: np.ndarray, residual: np.ndarray, step: float, count: int
) -> np.ndarray:
    ticks, step = ticks_of(times, step)
    length = 1 << int(np.ceil(np.log2(3 * (ticks[-1] + 1))))
    if np.array_equal(ticks, np.arange(len(ticks))):
        even = residual.T
    else:
        even = np.array([np.bincount(ticks, channel) for channel in residual.T])
    power = np.zeros(length // 2 + 2)
    count_at_once = max(1, _VALUES_AT_ONCE // length)
    for first in range(0, len(even), count_at_once):
        channels = even[first : first + count_at_once]
        # NumPy takes several channels at once, in single precision, only if padded and scaled so.
        padded = np.zeros((len(channels), length), np.float32)
        padded[:, : even.shape[1]] = channels
        parts = np.fft.rfft(padded, norm="forward").view(np.float32)
        squares = np.einsum("cf,cf->f", parts, parts)
        power[:-1] += squares[::2] + squares[1::2]
    power[0] = 0
    peaks = 1 + np.flatnonzero((power[1:-1] >= power[:-2]) & (power[1:-1] >= power[2:]))
    return 2 * np.pi * peaks[np.argsort(-power[peaks], kind="stable")[:count]] / (length * step)


def _split_if_better(problem: varpro.SeparableProblem, exponents: np.ndarray) -> np.ndarray:
    """A pair that barely turns in its lifetime may be two real modes, which it cannot become."""
    slow = (exponents.imag > 0) & (exponents.imag < np.maximum(1.0, -exponents.real))
    for pair in exponents[slow]:
        rates = min(pair.real, -1.0) * np.array([0.4, 2.5])
        others = exponents[exponents != pair]
        if len(others) == len(exponents) - 1:
            kept, split = (
                varpro.solve(problem, start[None], _ROUGH)
                for start in (exponents, np.append(others, rates))
            )
            if split.cost[0] < 0.99 * kept.cost[0]:
                exponents = split.exponents[0]
    return exponents


def _without_duplicates(fit: Spectrum) -> Spectrum:
    """Drop near copies of a mode. With rank to spare, a ridge favours splitting one in two."""
    pairs = combinations(enumerate(fit.exponents.tolist()), 2)
    apart, later = min(((abs(a - b), n) for (_, a), (n, b) in pairs), default=(np.inf, 0))
    if apart > _DUPLICATE_WITHIN:
        return fit
    fewer = _refined(fit.problem, np.delete(fit.exponents, later), _FINE)
    return _without_duplicates(fewer) if fewer.residual - fit.residual < _DUPLICATE_WORTH else fit


def _matching(found: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """For each bag, the order of its modes that lies nearest to `reference`."""
    distance = np.abs(reference[None, :, None] - found[:, None, :])
    distance += 1e9 * ((reference.imag == 0)[None, :, None] != (found.imag == 0)[:, None, :])
    order = distance.argmin(axis=2)
    for clash in np.flatnonzero(np.any(np.diff(np.sort(order, axis=1), axis=1) == 0, axis=1)):
        from scipy.optimize import linear_sum_assignment  # slow to import, and seldom needed

        order[clash] = linear_sum_assignment(distance[clash])[1]
    return order
