"""Proper orthogonal decomposition of a matrix of times by cells."""

from dataclasses import dataclass

import numpy as np

from ozonekit.numerics.threads import one_thread

_EXACT_UP_TO = 160  # a Gram matrix this small is cheaper than random passes
_LEAST_WIDTH, _LEAST_OVERSAMPLING = 16, 4
_LANES = 8  # a product with a multiple of this many columns costs no more than one with fewer
_SETTLED = 1.05  # a pass that raises no singular value by more leaves about 0.1 % to gain
_NEGLIGIBLE = 0.02  # of the sum of squares
_SKETCH_SPARE = 24  # rows of the sketch, beyond the columns that are iterated


@dataclass(frozen=True)
class Pod:
    """The leading modes in time. Their patterns are `series.T @ matrix`."""

    series: np.ndarray  # times by modes, orthonormal
    singular_values: np.ndarray

    @property
    def rank(self) -> int:
        return len(self.singular_values)

    @property
    def coefficients(self) -> np.ndarray:
        return self.series * self.singular_values

    def truncated(self, rank: int) -> "Pod":
        return Pod(self.series[:, :rank], self.singular_values[:rank])


def decompose(
    matrix: np.ndarray,
    rank: int,
    weights: np.ndarray | None = None,
    sweeps: int = 3,
    energy: float | None = None,
) -> Pod:
    """The first `rank` modes of `matrix * weights`, or fewer if the rest are rounding.

    Large matrices use subspace iteration (Halko, Martinsson and Tropp 2011), in the matrix's own
    precision and without a copy. A sweep is two passes over the matrix. They stop before
    `sweeps` once the singular values have settled. If `energy_of` the matrix is given, one pass
    is enough where it is seen to miss next to nothing.
    """
    times, cells = matrix.shape
    weights = np.ones(cells) if weights is None else weights
    width = max(_LEAST_WIDTH, -(-(rank + _LEAST_OVERSAMPLING) // _LANES) * _LANES)
    if min(times, cells) <= max(_EXACT_UP_TO, width):
        pod = _principal(matrix * weights, rank)
        return Pod(_signed(pod.series), pod.singular_values)
    patterns = _first_patterns(matrix, weights, width)
    for sweeps_left in reversed(range(sweeps)):
        basis = _principal(matrix @ (patterns * weights[:, None]).astype(matrix.dtype))
        if energy and _misses_little(basis, rank, energy):
            return Pod(_signed(basis.series[:, :rank]), basis.singular_values[:rank])
        projected = (basis.series.T.astype(matrix.dtype) @ matrix) * weights
        small = _principal(projected)
        before, after = (pod.singular_values[: min(rank, small.rank)] for pod in (basis, small))
        if not sweeps_left or np.all(after < _SETTLED * before):
            break
        patterns = projected.T @ (small.series / small.singular_values)
    return Pod(_signed(basis.series @ small.series[:, :rank]), after)


def energy_of(matrix: np.ndarray, weights: np.ndarray) -> float:
    """The sum of squares of `matrix * weights`."""
    if np.all(weights == 1):  # sums along rows are twice as fast
        return float(np.vecdot(matrix, matrix).sum(dtype=float))
    return float(np.einsum("tc,tc->c", matrix, matrix) @ weights**2)


def _misses_little(found: Pod, rank: int, energy: float) -> bool:
    """Whether all that is left is negligible, and weaker than any of the leading half of modes."""
    squares = found.singular_values**2
    return abs(energy - squares.sum()) < squares[: rank // 2 + 1].min(initial=_NEGLIGIBLE * energy)


@one_thread()
def _first_patterns(matrix: np.ndarray, weights: np.ndarray, width: int) -> np.ndarray:
    """The leading patterns of random sums of consecutive times, which cost next to nothing.

    The factors have a mean, so that slow signals add up and noise does not. Their spread keeps
    fast signals from cancelling.
    """
    (times, cells), rng = matrix.shape, np.random.default_rng(0)
    length = max(1, times // (width + _SKETCH_SPARE))
    factors = rng.normal(1, 1, (times,)).astype(matrix.dtype)
    whole = times - times % length
    sums = factors[:whole].reshape(-1, 1, length) @ matrix[:whole].reshape(-1, length, cells)
    sketch = np.vstack([sums[:, 0], factors[whole:] @ matrix[whole:]]) * weights
    found = _principal(sketch.T, width).series
    if not (lacking := width - found.shape[1]):
        return found
    # Brief events within one sum give it a single pattern, so random ones make up the number.
    return np.linalg.qr(np.hstack([found, rng.standard_normal((cells, lacking))])).Q


@one_thread()
def _principal(matrix: np.ndarray, rank: int | None = None) -> Pod:
    """The exact decomposition, through the Gram matrix of the shorter side."""
    matrix = np.asarray(matrix, dtype=np.float64)
    wide = matrix.shape[0] <= matrix.shape[1]
    energy, vectors = np.linalg.eigh(matrix @ matrix.T if wide else matrix.T @ matrix)
    kept = np.flatnonzero(energy > 1e-12 * energy.max(initial=0))[::-1][:rank]
    singular_values, vectors = np.sqrt(energy[kept]), vectors[:, kept]
    return Pod(vectors if wide else matrix @ (vectors / singular_values), singular_values)


def _signed(series: np.ndarray) -> np.ndarray:
    """Fix each mode's arbitrary sign, so that rounding cannot flip it."""
    probe = np.cos(np.arange(len(series)) ** 1.5)
    return series * np.where(probe @ series < 0, -1.0, 1.0)
