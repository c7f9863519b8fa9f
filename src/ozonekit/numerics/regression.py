"""Penalised least squares, for one target or many cells at once, and common design matrices."""

from dataclasses import dataclass

import numpy as np

from ozonekit.numerics.normal_equations import Elimination, UsedTimes, packed
from ozonekit.numerics.threads import one_thread

_PENALTIES = np.logspace(-6, 2, 17)  # relative to the number of rows
_VALUES_AT_ONCE, _LEAST_CELLS = 200_000, 128


@dataclass(frozen=True)
class Ridge:
    """A linear fit, in the units of its inputs."""

    slopes: np.ndarray
    intercept: float

    def predict(self, inputs: np.ndarray) -> np.ndarray:
        return inputs @ self.slopes + self.intercept


def fit_ridge(inputs: np.ndarray, target: np.ndarray, folds: np.ndarray) -> Ridge:
    """Fit with the penalty that best predicts each fold from the others."""
    centre = inputs.mean(axis=0, dtype=float)
    scale = inputs.std(axis=0, dtype=float)
    scale[scale <= 1e-7 * np.abs(centre)] = np.inf  # a constant column gets no slope
    level = target.mean()
    joined = np.column_stack([np.ones(len(target)), (inputs - centre) / scale, target - level])
    moments = [part.T @ part for part in (joined[folds == fold] for fold in np.unique(folds))]
    total = np.sum(moments, axis=0)
    errors = np.zeros(len(_PENALTIES))
    for held in moments if len(moments) > 1 else ():
        misfit = np.column_stack([_solve(total - held), -np.ones(len(_PENALTIES))])
        errors += np.einsum("pi,ij,pj->p", misfit, held, misfit)
    best = _solve(total)[np.argmin(errors)]
    slopes = best[1:] / scale
    return Ridge(slopes, float(level + best[0] - centre @ slopes))


def _solve(moments: np.ndarray) -> np.ndarray:
    """Intercept and slopes for every penalty, from the moments of [1, inputs, target]."""
    rows = moments[0, 0]
    means = moments[0, 1:] / rows
    covariance = moments[1:, 1:] / rows - np.outer(means, means)
    variances, axes = np.linalg.eigh(covariance[:-1, :-1])
    slopes = (axes.T @ covariance[:-1, -1] / (variances + _PENALTIES[:, None])) @ axes.T
    return np.column_stack([means[-1] - slopes @ means[:-1], slopes])


def regress(design: np.ndarray, matrix: np.ndarray, ridge: float | np.ndarray = 0.0) -> np.ndarray:
    """Coefficients (terms by cells) of a complete `matrix`; `ridge` is one value or one a term."""
    times, terms = design.shape
    stacked = np.vstack([design, np.diag(np.sqrt(np.broadcast_to(ridge, terms)))])
    with one_thread():
        left, singular_values, right = np.linalg.svd(stacked, full_matrices=False)
    kept = singular_values > 1e-7 * singular_values.max(initial=0)
    # Only orthonormal vectors meet the matrix, so single precision loses nothing to conditioning.
    projected = left[:times, kept].T.astype(matrix.dtype) @ matrix
    return (right[kept].T / singular_values[kept]) @ projected


def regress_out(design: np.ndarray, matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The coefficients, and the residuals in the precision of `matrix`."""
    coefficients = regress(design, matrix)
    return coefficients, matrix - design.astype(matrix.dtype) @ coefficients.astype(matrix.dtype)


def regress_observed(design: np.ndarray, matrix: np.ndarray, penalty: np.ndarray) -> np.ndarray:
    """Coefficients from each cell's observed values alone, under a quadratic `penalty`."""
    if_complete = np.linalg.solve(design.T @ design + penalty, design.T)
    coefficients = (if_complete.astype(np.result_type(matrix, np.float32)) @ matrix).astype(float)
    gappy, added = np.flatnonzero(np.isnan(coefficients).any(axis=0)), packed(penalty[None])
    at_once = max(_VALUES_AT_ONCE // len(matrix), _LEAST_CELLS)
    for start in range(0, len(gappy), at_once):
        cells = gappy[start : start + at_once]
        values = matrix.take(cells, axis=1).T
        seen = ~np.isnan(values)
        moments = UsedTimes.of(seen).moments(design, np.where(seen, values, np.float64(0)))
        moments[: len(added)] += added
        coefficients[:, cells] = Elimination.of(moments).coefficients
    return coefficients


def hats(places: np.ndarray, knots: np.ndarray) -> np.ndarray:
    """(place, knot) weights that interpolate linearly, and hold the ends beyond them."""
    return np.column_stack([np.interp(places, knots, hat) for hat in np.eye(len(knots))])


def month_levels(months: np.ndarray) -> np.ndarray:
    """(time, 12): a level for each calendar month, from whole numbers of months."""
    return np.eye(12)[months % 12]


def harmonics(cycles: np.ndarray, orders: np.ndarray) -> np.ndarray:
    """A constant, then the cosine and sine of each of `orders` times `cycles`."""
    waves = np.exp(2j * np.pi * np.outer(cycles, orders)).view(np.float64)
    return np.column_stack([np.ones(len(cycles)), waves])


def seasonal_penalty(times: int, orders: np.ndarray) -> np.ndarray:
    """A ridge for `harmonics` that rises with the order, to bridge unobserved seasons smoothly."""
    return np.append(1e-9, 1e-3 * times * np.repeat(orders, 2) ** 2)
