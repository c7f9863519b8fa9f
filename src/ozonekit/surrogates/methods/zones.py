"""Modes of a field's weather, found apart for the zones that have timescales of their own.

Transport moves ozone between latitudes, so it cancels in a level's mean, which is left with the
slow changes: chemistry, the sun and instruments. The QBO lifts the tropics against the subtropics.
What the hemispheres share besides differs from what sets one against the other, such as the QBO's
beats with the year. One decomposition of the whole would mix all four in each mode. In
fine steps, the total over all levels is a fifth: a reservoir, far smoother than any of its parts.
"""

from dataclasses import dataclass

import numpy as np

from ozonekit.numerics.pod import decompose
from ozonekit.surrogates.preparation.snapshots import Snapshots

_TOTAL, _MEAN, _TROPICS, _SHARED, _OPPOSED = range(5)
# Each zone's factors on the prior shares of memories of years, the QBO, its beats and a reservoir.
_LEANINGS = np.array(
    [(1, 0.1, 0.1, 3e4), (8, 0.5, 0.1, 1), (1, 6, 0.1, 1), (1, 0.5, 1, 1), (0.3, 0.2, 2, 1)]
)
STEP_TO_SEE_SMOOTHNESS = 1 / 20  # years
_GLOBAL = 0.7  # the share of the globe that a grid must span for those to apply in full
_LIKENESS_OF_OTHER_ZONES, _LIKENESS_OF_FAR_RANKS = 0.01, 0.5
QUIET_CELL_VARIANCE = 0.01  # of the mean cell's; quieter cells are not amplified further
_QBO_NODE = 16.0  # the latitude at which the QBO's effect changes its sign
_LEVELLING = 0.35  # by which a cell is divided; at 0.5 all would vary alike


@dataclass(frozen=True)
class ZonalModes:
    patterns: np.ndarray  # modes by cells
    projection: np.ndarray  # the rows that project onto them
    zones: np.ndarray  # each mode's
    share_of_globe: float  # between the outermost latitudes

    @property
    def likeness(self) -> np.ndarray:
        """Modes by modes. Those of like rank in one zone tend to have like timescales."""
        ranks = np.arange(len(self.zones)) + 2.0
        near = np.minimum(ranks[:, None] / ranks, ranks / ranks[:, None]) ** 2
        together = np.where(self.zones[:, None] == self.zones, 1, _LIKENESS_OF_OTHER_ZONES)
        return (_LIKENESS_OF_FAR_RANKS + near) * together

    @property
    def leanings(self) -> np.ndarray:
        """Modes by the four factors. They fade on a regional grid, whose mean is not global."""
        return _LEANINGS[self.zones] ** min(self.share_of_globe / _GLOBAL, 1)


def zonal_modes(snapshots: Snapshots, rest: np.ndarray, rank: int) -> ZonalModes:
    """The leading modes of `rest` (times by cells), once each cell is standardised."""
    places, cells = snapshots.places, np.arange(rest.shape[1])
    twins = places.twins if places else cells
    variance = np.einsum("tc,tc->c", rest, rest).astype(np.float64)
    variance += variance[twins]
    if variance.mean() <= 1e-24 * len(rest):
        none = np.zeros((1, len(cells)))
        return ZonalModes(none, none, np.array([_SHARED]), 0)
    area = (snapshots.weights + snapshots.weights[twins]) / 2
    weights = area / (variance / variance.mean() + QUIET_CELL_VARIANCE) ** _LEVELLING

    # Folding the hemispheres together halves the work.
    near = np.flatnonzero(cells <= twins)
    far = twins[near]
    fold = np.where(near == far, 1, np.sqrt(2))
    folded = (weights[near] * fold / 2).astype(rest.dtype)
    one, other = rest.take(near, axis=1), rest.take(far, axis=1)
    shared, opposed = (one + other) * folded, (one - other) * folded
    found, share = {}, 0.0
    if places:
        share = np.ptp(np.sin(np.radians(places.latitudes))) / 2
        levels = np.unique(places.levels[near], return_inverse=True)[1]
        # The total is made of true means. Without it, those of the standardised field do better.
        has_total = snapshots.timeline.step < STEP_TO_SEE_SMOOTHNESS
        mean = (area**2 / weights if has_total else area)[near] * fold
        for zone, shape in _shapes(places.latitudes[near], levels, mean).items():
            sizes = _sums_by_level(shared, shape, levels)
            shared -= sizes.take(levels, axis=1) * shape.astype(rest.dtype)
            if zone == _MEAN and has_total:
                total = np.sqrt(np.bincount(levels, mean**2) / (mean @ mean))
                series = sizes @ total
                sizes = sizes - np.outer(series, total)
                found[_TOTAL] = np.sqrt([series @ series]), (total[levels] * shape)[None]
            singular_values, vectors = _leading(sizes, rank)
            found[zone] = singular_values, vectors[:, levels] * shape
        found[_OPPOSED] = _leading(opposed, rank)
    found[_SHARED] = _leading(shared, rank)

    size, halves = map(np.concatenate, zip(*found.values(), strict=True))
    zones = np.repeat(list(found), [len(own) for own, _ in found.values()])
    rounding = max(1e-6, 1000 * float(np.finfo(rest.dtype).eps)) * size.max()
    leading = np.argsort(-size, kind="stable")[: min(rank, np.sum(size > rounding))]
    zones, halves = zones[leading], halves[leading] / fold
    basis = np.empty((len(leading), len(cells)))
    basis[:, far], basis[:, near] = np.where(zones == _OPPOSED, -1, 1)[:, None] * halves, halves
    return ZonalModes(
        basis / weights, np.linalg.solve(basis @ basis.T, basis) * weights, zones, share
    )


def _shapes(latitudes: np.ndarray, levels: np.ndarray, mean: np.ndarray) -> dict[int, np.ndarray]:
    """The shape of the `mean` and of the tropics, orthonormal within each level."""
    squared = (latitudes / _QBO_NODE) ** 2
    tropics = mean * (1 - squared) * np.exp(-squared)
    total = np.bincount(levels, mean**2)[levels] + 1e-100
    mean = mean / np.sqrt(total)
    tropics -= mean * np.bincount(levels, mean * tropics)[levels]
    size = np.bincount(levels, tropics**2)[levels]
    # A level with no tropics, or nothing else, has no such shape.
    return {_MEAN: mean, _TROPICS: tropics * (size > 0.01 * total) / np.sqrt(size + 1e-100)}


def _sums_by_level(values: np.ndarray, weights: np.ndarray, levels: np.ndarray) -> np.ndarray:
    from scipy.sparse import csc_array  # slow to import

    summing = csc_array((weights.astype(values.dtype), levels, np.arange(len(levels) + 1)))
    return (summing @ values.T).T


def _leading(values: np.ndarray, rank: int) -> tuple[np.ndarray, np.ndarray]:
    """Singular values, and their patterns of unit length."""
    pod = decompose(values, rank, sweeps=1)
    vectors = (pod.series.T.astype(values.dtype) @ values).astype(np.float64)
    return pod.singular_values, vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
