"""Scores of predicted fields, from sums that add up over pieces of time."""

from dataclasses import dataclass, replace

import numpy as np


@dataclass(frozen=True)
class Sums:
    """Over the observed times of each cell. Values are departures from a level near the mean."""

    count: np.ndarray
    truth: np.ndarray
    square_truth: np.ndarray
    error: np.ndarray
    square_error: np.ndarray

    def __add__(self, other: "Sums") -> "Sums":
        return Sums(*map(np.add, vars(self).values(), vars(other).values()))

    def of_level(self) -> "Sums":
        """The sums if the level itself were the prediction."""
        return replace(self, error=-self.truth, square_error=self.square_truth)

    def by_cell(self) -> dict[str, np.ndarray]:
        """RMSE, bias, and R² about the cell's own mean over these times."""
        return _scores(self.count, self.error, self.square_error, self._variation())

    def pooled(self, weights: np.ndarray, level: np.ndarray) -> dict[str, float]:
        """As `by_cell`, weighted; and the RMSE in percent of the root mean square of the truth."""
        size = self.square_truth + level * (2 * self.truth + self.count * level)
        terms = (self.count, self.error, self.square_error, self._variation())
        scores = _scores(*(term @ weights for term in terms))
        scores["error_percent"] = 100 * np.sqrt(_ratio(self.square_error @ weights, size @ weights))
        return {name: float(score) for name, score in scores.items()}

    def _variation(self) -> np.ndarray:
        variation = self.square_truth - self.truth**2 / np.maximum(self.count, 1)
        return np.where(variation > 1e-12 * self.square_truth, variation, 0)


class Truth:
    """Times by cells, with NaN where unobserved, ready to score any number of predictions."""

    def __init__(self, values: np.ndarray) -> None:
        self.missing = np.isnan(values)
        self.has_gaps = bool(self.missing.any())
        self.values = np.where(self.missing, 0, values) if self.has_gaps else values
        self.count = np.full(values.shape[1], len(values))
        if self.has_gaps:
            self.count -= self.missing.sum(axis=0)
        self._moments = (self.count, *_moments(self.values))

    def sums(self, errors: np.ndarray) -> Sums:
        """`errors` must be zero where the truth is missing."""
        return Sums(*self._moments, *_moments(errors))


def _moments(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return values.sum(axis=0), np.einsum("tc,tc->c", values, values)


def _scores(
    count: np.ndarray, error: np.ndarray, square_error: np.ndarray, variation: np.ndarray
) -> dict[str, np.ndarray]:
    return {
        "rmse": np.sqrt(_ratio(square_error, count)),
        "bias": _ratio(error, count),
        "r2": 1 - _ratio(square_error, variation),
    }


def _ratio(above: np.ndarray, below: np.ndarray) -> np.ndarray:
    return above / np.where(below > 0, below, np.nan)
