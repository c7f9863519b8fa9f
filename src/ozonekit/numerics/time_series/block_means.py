"""A Gaussian process seen through means over blocks of time, which lengthen into the past.

A forecast needs the latest times one by one, and only the slow changes of earlier ones. So a few
blocks stand for a long record, and the process can be solved directly.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ozonekit.numerics.time_series.components import Component

_MOST_GAPS = 48  # that get blocks of their own on each side
_LEAST_GAP = 2.5  # steps
_MOST_DECAY = 60.0  # e-foldings; smaller numbers are slow to compute with


@dataclass(frozen=True)
class Blocks:
    """Runs of consecutive `times`. The kernels take the times within one as evenly spaced."""

    times: np.ndarray
    edges: np.ndarray  # the first row of each block, and then the number of rows
    kernels: list[Component]

    @classmethod
    def of(cls, times: np.ndarray, step: float, about: int, kernels: list[Component]) -> "Blocks":
        """About so many. A time is alone in its block at each end, and beside a long gap."""
        count = len(times)
        if count <= about:
            return cls(times, np.arange(count + 1), kernels)
        graded = count - np.ceil(count * np.linspace(0, 1, about) ** 2).astype(int)
        spacings = np.diff(times)
        gaps = np.argsort(-spacings, kind="stable")[:_MOST_GAPS]
        gaps = gaps[spacings[gaps] > _LEAST_GAP * step]
        edges = np.concatenate([graded, [1, count - 1], gaps, gaps + 1, gaps + 2])
        return cls(times, np.unique(edges), kernels)

    @cached_property
    def rates(self) -> np.ndarray:
        return np.array([kernel.rate for kernel in self.kernels])

    @cached_property
    def factors(self) -> np.ndarray:
        return np.array([[kernel.factor] for kernel in self.kernels])

    @cached_property
    def sizes(self) -> np.ndarray:
        return np.diff(self.edges)

    @property
    def starts(self) -> np.ndarray:
        return self.times[self.edges[:-1]]

    @property
    def ends(self) -> np.ndarray:
        return self.times[self.edges[1:] - 1]

    def means(self, values: np.ndarray) -> np.ndarray:
        """From times by series to blocks by series."""
        return np.add.reduceat(values, self.edges[:-1]) / self.sizes[:, None]

    @cached_property
    def _within(self) -> tuple[np.ndarray, np.ndarray]:
        """Kernels by blocks: the mean of `exp(-rate * lag)` from one end, and the variance."""
        sizes = self.sizes
        spacing = np.where(sizes > 1, (self.ends - self.starts) / (sizes - 1).clip(1), 1)
        exponent = -np.outer(self.rates, spacing)
        lost = -np.expm1(exponent)  # from one time to the next, for the sums of geometric series
        total = -np.expm1(exponent * sizes) / lost
        pairs = (sizes - (1 - lost) * total) / lost
        return total / sizes, (self.factors * (2 * pairs - sizes)).real / sizes**2

    def covariances(self) -> np.ndarray:
        """Kernels by blocks by blocks."""
        from_end, variances = self._within
        turns = -1j * self.rates.imag[:, None]
        earlier = self.factors * from_end * np.exp(-turns * self.ends)
        later = from_end * np.exp(turns * self.starts)
        waves = np.stack([earlier.real, -earlier.imag], 2) @ np.stack([later.real, later.imag], 1)
        apart = self.starts - self.ends[:, None]
        decays, which = np.unique(self.rates.real, return_inverse=True)
        fading = np.exp(-np.minimum(decays[:, None, None] * np.abs(apart), _MOST_DECAY))
        waves *= (fading * (apart > 0))[which]
        waves = waves + waves.mT
        np.einsum("kii->ki", waves)[:] = variances
        return waves

    def amplitudes(self, time: float, weights: np.ndarray) -> np.ndarray:
        """Kernels by series: each one's covariance with the blocks at `time`, times `weights`.

        The real part is the covariance at that time, which must not lie inside a block. Beyond
        all blocks, it goes on as the real part of `amplitude * exp(-rate * distance)`.
        """
        apart = np.maximum(self.starts - time, time - self.ends)
        return (self.factors * self._within[0] * np.exp(-np.outer(self.rates, apart))) @ weights
