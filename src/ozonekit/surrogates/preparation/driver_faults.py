"""The values of a driver that cannot be real: codes for a gap, and lone gross errors."""

import numpy as np
from scipy.ndimage import median_filter

from ozonekit.io.tables.cells import is_fill, looks_like_code

_CODE_MARGIN = 0.25  # of the range of the other values
_FEWEST = 8
_MOST_GROSS = 0.05  # of the values
_STEPS = 3  # a gross value leaps by this many of the largest other step
_RANGES = 0.5  # and by this much of the range
# Two values in a row may be an eruption in yearly means, and a last value the start of a step.
_PAIR_DOUBT, _END_DOUBT = 10, 4
_LEAST_CODE = 9  # of positive codes
_MOST_RAISED = 4.5  # an experiment may quadruple an amount


def faulty(series: np.ndarray, fitted: int, gross: bool = True) -> np.ndarray:
    """Which values, in time order, to set aside. The first `fitted` are judged on their own."""
    bad = _faulty(series, gross)
    if fitted < len(series):
        bad[:fitted] = _faulty(series[:fitted], gross)
    return bad


def _faulty(series: np.ndarray, gross: bool) -> np.ndarray:
    bad = is_fill(series)
    for test in (_codes, _stuck_far_out, _gross) if gross else (_codes,):
        known = ~bad & ~np.isnan(series)
        if test is _codes or known.sum() >= _FEWEST:
            bad[known] = test(series[known])
    return bad


def _codes(series: np.ndarray) -> np.ndarray:
    """99.9 is a real solar flux, and -9.99 a real wind, unless out of range or stuck there."""
    suspect = looks_like_code(series)
    rest = series[~suspect]
    if not (len(rest) and suspect.any()):
        return suspect
    low, high, margin = rest.min(), rest.max(), _CODE_MARGIN * np.ptp(rest)
    outside = (series < low - margin) | (series > high + margin) | ((series < 0) & (low > margin))
    repeats_itself = len(rest) > 1 and np.mean(np.diff(rest) == 0) > 0.02
    return suspect & (outside | (_repeated(series) & (not repeats_itself)))


def _repeated(series: np.ndarray) -> np.ndarray:
    same = np.diff(series) == 0
    return np.append(same, False) | np.append(False, same)


def _stuck_far_out(series: np.ndarray) -> np.ndarray:
    """Codes on no list: one number, repeated, that none of the changing values comes near.

    An amount may be cut, banned or raised and then held, but cannot change its sign.
    """
    suspect = np.isin(series, series[_repeated(series)])
    ends_on_code = series[-1] < 0 and series[-1].is_integer()
    if not (suspect.any() or ends_on_code):
        return suspect
    if len(np.unique(series[~suspect])) < _FEWEST:  # such as yearly values, given for each month
        suspect &= series == series.min()
    if ends_on_code:
        suspect |= series == series[-1]
    rest = series[~suspect]
    if len(np.unique(rest)) < _FEWEST:
        return np.zeros(len(series), dtype=bool)
    low, high, spread = rest.min(), rest.max(), np.ptp(rest)
    floor = 0 if low > _CODE_MARGIN * spread else min(low - spread, 0)
    ceiling = max(high + spread, _MOST_RAISED * high, _LEAST_CODE)
    return suspect & ((series < floor) | (series > ceiling))


def _gross(series: np.ndarray) -> np.ndarray:
    """Values that leap from their neighbours and back, as nothing else in the series does.

    A step, or an eruption that decays, has a neighbour near it. A pulse on a constant
    background is what such a driver is for.
    """
    gross = np.zeros(len(series), dtype=bool)
    lone, paired = (np.abs(series - median_filter(series, size, mode="mirror")) for size in (3, 5))
    leaps = np.maximum(lone, paired / _PAIR_DOUBT)
    leaps[[0, -1]] /= _END_DOUBT
    # Errors hide each other, so the most that could be wrong are taken out first.
    order = np.argsort(-leaps)[: 1 + int(_MOST_GROSS * len(series))]
    least = _RANGES * np.ptp(np.delete(series, order))
    for count in range(np.count_nonzero(leaps[order] > least), 0, -1):
        rest = np.delete(series, order[:count])
        bar = max(_STEPS * np.abs(np.diff(rest)).max(), _RANGES * np.ptp(rest))
        if leaps[order[count - 1]] > bar > 0:
            gross[order[:count]] = True
            break
    return gross
