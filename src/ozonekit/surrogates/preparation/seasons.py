"""The regular cycles that a record is long and fine enough to show."""

import numpy as np

from ozonekit.numerics.regression import harmonics
from ozonekit.surrogates.preparation.timeline import Timeline, leaves_out_a_season

YEARS_TO_FIT_SEASONS = 0.95
_MOST_HARMONICS = 6
_OWN_SHARE = 0.4  # of the evidence on a cell's cycle; the rest is the whole field's
_SHRINKAGE, _TYPICAL = 1.3, 2.0
_MOST_LEVERAGE = 10.0, 1.0  # of a cycle alone, and with its overtones


def resolved_cycles(timeline: Timeline, *, shrunk: bool = False) -> np.ndarray:
    """Frequencies per year: harmonics of the year, and of the day where steps are hours.

    A short record can bear more of them if they will be `shrunk`.
    """
    most = _MOST_HARMONICS if shrunk else min(_MOST_HARMONICS, int(2 * timeline.span + 0.1))
    most *= timeline.span > YEARS_TO_FIT_SEASONS
    day = timeline.clock.year_days
    seasonal = _supported(timeline, 1, most, leaves_out_a_season(timeline.months))
    daily = _supported(timeline, day, _MOST_HARMONICS, bool(timeline.hours))
    beats = [day - 1, day + 1] if len(seasonal) and len(daily) else []
    cycles = np.array([*seasonal, *daily, *beats])
    return cycles[2 * cycles * timeline.step <= 1 + 1e-9][: len(timeline) // (3 if shrunk else 4)]


def _supported(timeline: Timeline, frequency: float, most: int, is_partial: bool) -> np.ndarray:
    """As many harmonics as keep a low leverage at the phases where the record has no times.

    A record that `is_partial` is never asked about the rest of the cycle, and gets at least one.
    """
    cycles = frequency * np.arange(1.0, most + 1)
    cycles = cycles[2 * cycles * timeline.step <= 1 + 1e-9]
    if not len(cycles):
        return cycles
    seen = cycle_terms(timeline.years, cycles, timeline.step)
    everywhere = cycle_terms(np.arange(48) / (48 * frequency), cycles, timeline.step)
    # Weather is autocorrelated, so a twelfth of the cycle counts once however many times it holds.
    independent = len(np.unique(np.rint(12 * frequency * timeline.years)))
    gram = seen.T @ seen * (independent / len(seen)) + 1e-9 * np.eye(seen.shape[1])
    for count in range(len(cycles), 0, -1):
        kept = slice(2 * count + 1)
        terms = everywhere[:, kept]
        leverage = np.vecdot(terms, np.linalg.solve(gram[kept, kept], terms.T).T)
        if leverage.max() <= _MOST_LEVERAGE[count > 1]:
            return cycles[:count]
    return cycles[: int(is_partial)]


def twelfth_of(years: np.ndarray) -> np.ndarray:
    """Twelfths of the year, the first being centred on the model's origin."""
    return np.rint(12 * years).astype(int) % 12


def twelfths_unseen(timeline: Timeline, seen: np.ndarray) -> np.ndarray | None:
    """For each twelfth and column of `seen`, the distance to a twelfth that it was ever seen in.

    None if all were seen; or if the record is too short or coarse for any to be expected.
    """
    if timeline.span < 1 or timeline.step > 0.1:
        return None
    twelfths = twelfth_of(timeline.years)
    ever = np.array([seen[twelfths == twelfth].any(axis=0) for twelfth in range(12)])
    if ever.all():
        return None
    distance = np.full(ever.shape, 6)
    for shift in range(5, -1, -1):
        distance[np.roll(ever, shift, axis=0) | np.roll(ever, -shift, axis=0)] = shift
    return distance


def cycle_terms(years: np.ndarray, cycles: np.ndarray, step: float) -> np.ndarray:
    """A constant and harmonics, less the sine of a cycle of two steps, which no step sees."""
    visible = np.ones(2 * len(cycles) + 1, dtype=bool)
    visible[2::2] = 2 * cycles * step < 1 - 1e-6
    return harmonics(years, cycles)[:, visible]


def shrunk_cycles(
    coefficients: np.ndarray, noise: np.ndarray, weights: np.ndarray, terms: np.ndarray
) -> np.ndarray:
    """The `coefficients` of `cycle_terms`, by cells, each shrunk by the share that is `noise`.

    A few years put weather into every harmonic. One cell says little of how much is real, so its
    ratio of power to noise is pooled with that of all cells, which count by their `weights`.
    The `noise` is that of the `terms` made orthonormal in order, since a record of only some
    months cannot tell them apart as they are.
    """
    factor = np.linalg.qr(terms, mode="r")
    orthonormal = factor @ coefficients
    orders = (np.arange(len(coefficients)) + 1) // 2
    pairs = (orders[:, None] == orders) / np.bincount(orders)[orders]  # a cycle has no best phase
    own = pairs @ (orthonormal**2 / (noise + 1e-100))
    typical = _TYPICAL * np.exp(np.log(own + 1e-3) @ weights / (weights.sum() + 1e-100))
    ratio = _OWN_SHARE * own + (1 - _OWN_SHARE) * typical[:, None]
    removed = orthonormal * np.minimum(_SHRINKAGE / ratio, 1)
    return coefficients - np.linalg.pinv(factor, rcond=1e-7)[:, 1:] @ removed[1:]
