"""A short forecast of many series together, from a record too short to fit them freely."""

import numpy as np

from ozonekit.numerics.regression import regress

_ORDER = 3
_RIDGE = 1.5  # of each regressor's own sum of squares


def carried_forward(
    states: np.ndarray, ticks: np.ndarray, weights: np.ndarray, steps: int
) -> np.ndarray:
    """The state so many `steps` after the last of `states` (times by series).

    Each change is regressed on the last few states, and a ridge holds it near no change. `ticks`
    count whole steps, so that gaps are left out, and `weights` is a column.
    """
    if len(states) <= _ORDER:
        return states[-1]
    is_unbroken = ticks[_ORDER:] - ticks[:-_ORDER] == _ORDER
    weights = weights[_ORDER:] * is_unbroken[:, None]
    earlier = np.hstack([states[lag : lag - _ORDER] for lag in range(_ORDER)]) * weights
    changes = np.diff(states, axis=0)[_ORDER - 1 :] * weights
    sizes = np.linalg.norm(earlier, axis=0).clip(1e-100)
    slopes = regress(earlier / sizes, changes, _RIDGE) / sizes[:, None]
    latest = states[-_ORDER:]
    for _ in range(steps):
        latest = np.vstack([latest[1:], latest[-1] + latest.ravel() @ slopes])
    return latest[-1]
