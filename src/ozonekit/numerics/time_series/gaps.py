"""Estimate missing values from each cell's seasons and from the cells observed with it."""

import numpy as np

from ozonekit.numerics.pod import decompose
from ozonekit.numerics.regression import harmonics, regress_observed, seasonal_penalty

_ORDERS = np.array([1, 2, 3])
_MODES, _SPARE_MODES = 12, 4
_MOST_ROUNDS = 12
_FIRST_NOISE = 2.0
_DOUBT_OF_CAUSES = 0.01  # a ridge; it halves the trend of a cell seen for a fifth of the record
_SETTLED = 0.03  # a round's change to each cell's estimates, as a share of the first round's


def fill_gaps(
    matrix: np.ndarray, years: np.ndarray, causes: np.ndarray | None = None
) -> np.ndarray:
    """A complete copy of `matrix`, by regularised iterative PCA about seasonal harmonics.

    Each cell is also regressed on any `causes` (times by causes, of variance one), whose
    effects may have a yearly cycle.
    """
    missing, precision = np.flatnonzero(np.isnan(matrix)), matrix.dtype
    design, ridge = harmonics(years, _ORDERS), seasonal_penalty(len(years), _ORDERS)
    if causes is not None:
        effects = (causes[..., None] * design[:, None, :3]).reshape(len(years), -1)
        design = np.hstack([design, effects])
        ridge = np.append(ridge, np.full(effects.shape[1], _DOUBT_OF_CAUSES * len(years)))
    penalty = np.diag(ridge)
    to_seasons = np.linalg.solve(design.T @ design + penalty, design.T)
    filled, model = matrix.copy(), np.empty(matrix.shape, precision)

    def refill(series: np.ndarray, patterns: np.ndarray) -> np.ndarray:
        np.matmul(series.astype(precision), patterns.astype(precision), out=model)
        filled.ravel()[missing] = estimates = model.take(missing)
        return estimates

    estimates = refill(design, regress_observed(design, matrix, penalty))
    rank, cells = min(_MODES, min(matrix.shape) // 2) + 1, missing % matrix.shape[1]
    changes: list[np.ndarray] = []
    series = decompose(np.subtract(filled, model, out=model), rank + _SPARE_MODES, sweeps=1).series
    for _ in range(_MOST_ROUNDS):
        to_modes = series.T - series.T @ design @ to_seasons
        both = np.vstack([to_seasons, to_modes], dtype=precision) @ filled
        patterns = both[len(to_seasons) :]
        pod = decompose(patterns, rank)
        if pod.rank < 2:
            break
        # The last mode stands for noise, and its energy is taken from each of the others.
        # At first it is overrated, or modes made of the first estimates' errors would hold them.
        noise = pod.singular_values[-1] * (1 if changes else _FIRST_NOISE)
        trust = np.maximum(1 - (noise / pod.singular_values) ** 2, 0)
        shrunk = series @ (pod.series * trust) @ pod.series.T
        before, estimates = estimates, refill(np.hstack([design, shrunk]), both)
        changes.append(np.bincount(cells, np.abs(estimates - before)))
        if np.all(changes[-1] <= _SETTLED * changes[0]):
            break
        # The modes move little in a round, so one step of subspace iteration keeps up with them.
        series = filled @ patterns.T
        series = np.linalg.qr(series - design @ (to_seasons @ series)).Q
    return filled
