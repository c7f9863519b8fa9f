"""Kinds of memory in time. Each gives its correlation, and turns white noise into draws."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.linalg import matmul_toeplitz

_NEGLIGIBLE = 1e-5  # of a variance, or as a correlation


@dataclass(frozen=True)
class Colouring:
    """A linear map from (`rank`, series) white noise, which it may overwrite, to (time, series)."""

    rank: int
    apply: Callable[[np.ndarray], np.ndarray]

    @classmethod
    def by(cls, factor: np.ndarray) -> "Colouring":
        """From a (time, rank) factor of the covariance."""
        single = factor.astype(np.float32)
        return cls(factor.shape[1], lambda noise: np.dot(single, noise))


@dataclass(frozen=True)
class Fading:
    """The correlation exp(-lag / days)."""

    days: float

    def correlation(self, lag: np.ndarray) -> np.ndarray:
        return np.exp(-np.minimum(np.abs(lag) / self.days, 30))

    def colouring(self, times: np.ndarray) -> Colouring:
        """Exact at any rising times: each value is the last one, faded, plus what is new."""
        kept = self.correlation(np.diff(times))
        fresh = np.sqrt(1 - np.r_[0, kept] ** 2).astype(np.float32)
        related = [(step, np.float32(one)) for step, one in enumerate(kept) if one > _NEGLIGIBLE]

        def recur(noise: np.ndarray) -> np.ndarray:
            noise *= fresh[:, None]
            for step, share in related:
                noise[step + 1] += share * noise[step]
            return noise

        return Colouring(len(times), recur)


@dataclass(frozen=True)
class Waves:
    """The mean of cos(2 pi lag / period) over `periods`. An infinite one lasts for ever."""

    periods: tuple[float, ...]

    def correlation(self, lag: np.ndarray) -> np.ndarray:
        return np.mean([np.cos(2 * np.pi * lag / period) for period in self.periods], axis=0)

    def factor(self, times: np.ndarray) -> np.ndarray:
        angles = 2 * np.pi * times[:, None] / self.periods
        waves = np.hstack([np.cos(angles), np.sin(angles)]) / np.sqrt(len(self.periods))
        return waves[:, waves.any(axis=0)]

    def colouring(self, times: np.ndarray) -> Colouring:
        return Colouring.by(self.factor(times))


TimeKernel = Fading | Waves


def colouring_of_means(kernel: TimeKernel, step: float, weights: np.ndarray) -> Colouring:
    """For the means that (mean, time) `weights` take of times `step` apart."""
    by_lag = kernel.correlation(step * np.arange(weights.shape[1]))
    variances, vectors = np.linalg.eigh(weights @ matmul_toeplitz(by_lag, weights.T))
    kept = variances >= min(_NEGLIGIBLE, variances.max())
    return Colouring.by(vectors[:, kept] * np.sqrt(np.abs(variances[kept])))
