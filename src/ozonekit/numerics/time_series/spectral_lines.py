"""Oscillations that keep their period and phase through a whole record."""

import numpy as np

from ozonekit.numerics.regression import harmonics
from ozonekit.numerics.time_series.memory import ticks_of

_MOST_LINES = 4
_PADDING = 4  # frequencies tried for each one that the record resolves
_NEIGHBOURS = np.array([-4, -3, -2, -1, 1, 2, 3, 4])  # in cycles a record
_LEAST_VALUES = 24
_LEAST_CYCLES, _CYCLES_TO_TRUST = 1.25, 3.0
# A line's power over its neighbours': as first seen, and once the line has been taken out of them.
_WORTH_A_FIT, _STANDS_OUT = 12.0, 1000.0
# Less will do if the neighbours hold only noise: little more than the next frequencies up.
_STANDS_OUT_OF_NOISE, _LITTLE_MORE, _FURTHER = 200.0, 3.0, np.arange(5, 13)


def spectral_lines(
    times: np.ndarray, step: float, values: np.ndarray, regular: np.ndarray
) -> np.ndarray:
    """The frequencies of lines in any of `values` (times by series), besides the `regular` terms.

    An oscillation whose phase wanders spreads its power over the neighbouring frequencies, so it
    does not count. Over a few cycles any slow swing looks steady, and it must stand out further.
    """
    lines: list[float] = []
    known = np.column_stack([regular, times - times.mean()])
    while len(lines) < _MOST_LINES and len(times) - known.shape[1] >= _LEAST_VALUES:
        if (line := _first_line(times, step, values, known)) is None:
            break
        lines.append(line)
        known = np.hstack([known, harmonics(times, np.array([line]))[:, 1:]])
    return np.array(lines)


def _first_line(
    times: np.ndarray, step: float, values: np.ndarray, known: np.ndarray
) -> float | None:
    from scipy.fft import next_fast_len, rfft  # slow to import

    ticks, tick = ticks_of(times, step)
    span, length = (ticks[-1] + 1) * tick, next_fast_len(_PADDING * (ticks[-1] + 1), real=True)
    cycles = np.arange(length // 2 + 1) * (ticks[-1] + 1) / length  # in the record
    solver = np.linalg.pinv(known.T @ known, hermitian=True) @ known.T
    rest = values - known @ (solver @ values)
    power = np.abs(rfft([np.bincount(ticks, one, length) for one in rest.T])) ** 2
    for series, spectrum in zip(rest.T, power, strict=True):
        peak = cycles[spectrum.argmax()]
        beside = peak + _NEIGHBOURS
        beside = beside[(beside > 0.5) & (beside < cycles[-1])]
        if not _LEAST_CYCLES < peak < span / step / 2 - 1:
            continue
        if spectrum.max() <= _WORTH_A_FIT * np.interp(beside, cycles, spectrum).mean():
            continue
        line, wave = _fitted_line(times, series, known, solver, peak / span, 0.25 / span)
        compared = np.append(beside, peak + _FURTHER) / span
        turns = np.exp(2j * np.pi * np.outer(np.append(line, compared), times))
        own, left = np.abs(turns[0] @ wave) ** 2, np.abs(turns[1:] @ (series - wave)) ** 2
        near, far = (part.mean() for part in np.split(left, [len(beside)]))
        doubt = max(1, _CYCLES_TO_TRUST / (line * span)) ** 2
        is_clean = doubt == 1 and near < _LITTLE_MORE * far
        needed = _STANDS_OUT_OF_NOISE if is_clean else _STANDS_OUT * doubt
        # A cycle that slowly changes would pass for a line close beside it.
        is_new = np.sum(np.abs(known @ (solver @ turns[0])) ** 2) < 0.3 * len(times)
        if is_new and own > needed * near:
            return line
    return None


def _fitted_line(
    times: np.ndarray,
    series: np.ndarray,
    known: np.ndarray,
    solver: np.ndarray,
    frequency: float,
    largest_step: float,
) -> tuple[float, np.ndarray]:
    """The least-squares frequency near a first guess, by Gauss-Newton steps, and its wave."""
    centred, slope = times - times.mean(), np.zeros(len(times))
    for _ in range(6):
        waves = harmonics(centred, np.array([frequency]))[:, 1:]
        terms = np.column_stack([waves, slope])
        terms -= known @ (solver @ terms)
        sizes = np.linalg.lstsq(terms, series)[0]
        frequency += float(np.clip(sizes[2], -largest_step, largest_step))
        slope = 2 * np.pi * centred * (waves @ [sizes[1], -sizes[0]])
    return frequency, terms @ sizes
