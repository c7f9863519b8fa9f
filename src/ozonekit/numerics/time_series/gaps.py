"""Estimate missing values from each cell's seasons and from the cells observed with it."""

import numpy as np

from ozonekit.numerics.pod import decompose
from ozonekit.numerics.regression import harmonics, regress, regress_observed, seasonal_penalty

_ORDERS = np.array([1, 2, 3])
_MODES = 12
_ROUNDS = 12


def fill_gaps(matrix: np.ndarray, years: np.ndarray) -> np.ndarray:
    """A complete copy of `matrix`, by regularised iterative PCA about seasonal harmonics."""
    missing = np.flatnonzero(np.isnan(matrix))
    design = harmonics(years, _ORDERS)
    stiffness = seasonal_penalty(len(years), _ORDERS)
    waves, filled, rest = (
        design.astype(matrix.dtype),
        matrix.copy(),
        np.empty_like(matrix, order="C"),
    )
    seasons = regress_observed(design, matrix, np.diag(stiffness))
    filled.put(missing, np.matmul(waves, seasons.astype(matrix.dtype), out=rest).take(missing))
    for _ in range(_ROUNDS):
        np.matmul(waves, regress(design, filled, stiffness).astype(matrix.dtype), out=rest)
        seasonal = rest.take(missing)
        np.subtract(filled, rest, out=rest)
        pod = decompose(rest, min(_MODES, min(matrix.shape) // 2) + 1, sweeps=1)
        if pod.rank < 2:
            break
        # The last mode stands for noise, and its energy is taken from each of the others.
        trust = 1 - (pod.singular_values[-1] / pod.singular_values) ** 2
        series = (pod.series * np.sqrt(trust)).astype(matrix.dtype)
        filled.put(missing, seasonal + np.matmul(series, series.T @ rest, out=rest).take(missing))
    return filled
