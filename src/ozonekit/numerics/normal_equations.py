"""Least squares for many series on one design, each at its own times.

A series' moments are the products of the columns of [design, its values]. Only their lower
triangle is kept, row after row, and the series come last. So each step of an elimination is one
operation on all series, which for a few dozen terms is several times as fast as LAPACK on each.
"""

from dataclasses import dataclass

import numpy as np


def packed(matrices: np.ndarray) -> np.ndarray:
    """The lower triangles of `matrices`, which are (series, row, column), as (entry, series)."""
    return matrices.transpose(1, 2, 0)[np.tri(matrices.shape[-1], dtype=bool)]


def unpacked(moments: np.ndarray) -> np.ndarray:
    """The symmetric matrices, (series, row, column), whose lower triangles these are."""
    places = np.zeros(2 * [_columns(moments)], dtype=int)
    places[np.tri(len(places), dtype=bool)] = range(len(moments))
    return moments.T[:, np.maximum(places, places.T)]


def _columns(moments: np.ndarray) -> int:
    return int(np.sqrt(2 * len(moments)))


@dataclass(frozen=True)
class UsedTimes:
    """The times that count for each series. Series with the same gaps share their sums."""

    patterns: np.ndarray  # (pattern, time), of ones and zeros
    of_series: np.ndarray

    @classmethod
    def of(cls, used: np.ndarray) -> "UsedTimes":
        """`used` is a mask, (series, time)."""
        used = np.ascontiguousarray(used)
        bits = np.packbits(used, axis=1)
        keys = bits.view(f"V{bits.shape[1]}").ravel()
        _, first, of_series = np.unique(keys, return_index=True, return_inverse=True)
        return cls(used[first].astype(float), of_series)

    def moments(self, design: np.ndarray, values: np.ndarray) -> np.ndarray:
        """Of `design`, (time, term), and `values`, (series, time), which are zero where unused."""
        terms = np.ascontiguousarray(design.T)
        products = np.vstack([term * terms[: row + 1] for row, term in enumerate(terms)])
        moments = np.empty((len(products) + len(terms) + 1, len(values)))
        sums = products @ self.patterns.T
        sums.take(self.of_series, axis=1, out=moments[: len(products)], mode="clip")  # unbuffered
        moments[len(products) : -1] = (values @ design).T
        moments[-1] = np.einsum("st,st->s", values, values)
        return moments


@dataclass(frozen=True)
class Elimination:
    """Each column of [design, values], regressed on the columns before it."""

    residuals: np.ndarray  # (column, column, series): what is left of each, as a sum of columns
    squares: np.ndarray  # (column, series): the sum of squares of that

    @classmethod
    def of(cls, moments: np.ndarray, least: float = 1e-300) -> "Elimination":
        """No term keeps a sum of squares under `least`, which only rounding could give it."""
        size = _columns(moments)
        residuals = np.zeros((size, size, moments.shape[1]))
        squares = np.empty(residuals.shape[1:])
        for k in range(size):
            row = moments[k * (k + 1) // 2 :]
            shared = np.einsum("ijs,js->is", residuals[:k, :k], row[:k])
            slopes = shared / squares[:k]
            left = row[k] - np.einsum("is,is->s", slopes, shared)
            np.maximum(left, least if k < size - 1 else 0, out=squares[k])
            np.einsum("ijs,is->js", residuals[:k, :k], -slopes, out=residuals[k, :k])
            residuals[k, k] = 1
        return cls(residuals, squares)

    @property
    def coefficients(self) -> np.ndarray:
        """(term, series)"""
        return -self.residuals[-1, :-1]

    def variances(self) -> np.ndarray:
        """Of the coefficients, for errors of unit variance."""
        terms = self.residuals[:-1, :-1]
        return np.einsum("kis,kis,ks->is", terms, terms, 1 / self.squares[:-1])

    def error_form(self, variance: np.ndarray) -> np.ndarray:
        """Weights that turn any moments of [design, values] into those of the true errors.

        They give the residuals' moment, plus what the fit is expected to absorb of errors with
        this `variance`.
        """
        weights = np.vstack([variance / self.squares[:-1], np.ones_like(variance)])
        rows = []
        for k in range(len(weights)):
            later = self.residuals[k:]
            row = np.einsum("is,ijs->js", 2 * weights[k:] * later[:, k], later[:, : k + 1])
            row[k] /= 2  # any other entry stands for its mirror image too
            rows.append(row)
        return np.vstack(rows)
