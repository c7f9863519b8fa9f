"""Blocks of consecutive times, whose means hold nearly all of a field that changes slowly."""

from dataclasses import dataclass

import numpy as np

_FEWEST_BLOCKS, _BLOCKS_FOR_AN_EIGENVALUE = 180, 10
_SHORTEST, _LONGEST = 3, 8  # times in a block


@dataclass(frozen=True)
class TimeBlocks:
    """All have the same number of times but the last, which takes up the remainder."""

    counts: np.ndarray

    @classmethod
    def of(cls, times: int, rank: int) -> "TimeBlocks | None":
        """None where there are too few times for blocks to save much."""
        length = min(_LONGEST, times // max(_FEWEST_BLOCKS, _BLOCKS_FOR_AN_EIGENVALUE * rank))
        if length < _SHORTEST:
            return None
        counts = np.full(round(times / length), length)
        counts[-1] += times - counts.sum()
        return cls(counts)

    def projected(self, matrix: np.ndarray) -> np.ndarray:
        """Each block's mean row times the root of its count, which preserves least squares."""
        length, last = self.counts[[0, -1]].tolist()
        whole = matrix[:-last].reshape(-1, length, matrix.shape[1])
        result = np.empty((len(self.counts), matrix.shape[1]), matrix.dtype)
        np.matmul(np.full(length, length**-0.5, matrix.dtype), whole, out=result[:-1])
        result[-1] = matrix[-last:].sum(axis=0) / last**0.5
        return result

    def means(self, projected: np.ndarray) -> np.ndarray:
        return projected / np.sqrt(self.counts)[:, None]
