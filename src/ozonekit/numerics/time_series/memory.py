"""Memory in time, as a mixture of exponential decays: measure it, and draw series with it."""

import numpy as np

MEMORIES = np.array([1e-5, 0.01, 0.05, 0.25, 1.0, 5.0])  # years; the first is white noise


def ticks_of(times: np.ndarray, step: float) -> tuple[np.ndarray, float]:
    """Sorted times as whole steps from the first, coarsened where a few lie far apart."""
    step = max(step, (times[-1] - times[0]) / (16 * len(times)))
    return np.rint((times - times[0]) / step).astype(int), step


def fit_memory(paths: list[tuple[np.ndarray, list[np.ndarray]]], step: float) -> np.ndarray:
    """Groups by MEMORIES: the shares that best match each group's autocorrelation about zero.

    Each path is a few times, and for each group its values there (times by series).
    """
    lags, products = [], []
    for times, groups in paths:
        pairs = np.tril_indices(len(times))
        lags.append((times[:, None] - times)[pairs])
        products.append([(values @ values.T)[pairs] / values.shape[1] for values in groups])
    lag = np.concatenate(lags)[:, None]
    decays = np.exp(-lag / MEMORIES)
    # Short lags are few but matter as much as long ones, so each decade of lag counts alike.
    weighted = decays / (lag + step)
    gram, target = weighted.T @ decays, np.maximum(np.hstack(products) @ weighted, 1e-300)
    shares = np.ones(target.shape)
    for _ in range(500):
        shares *= target / (shares @ gram)
    return shares / shares.sum(axis=1, keepdims=True)


def draw_series(
    times: np.ndarray, shares: np.ndarray, count: int, rng: np.random.Generator
) -> np.ndarray:
    """Normal series (draws by times by series) of variance one; `shares` is series by MEMORIES."""
    order = np.argsort(times, kind="stable")
    decays = np.exp(-np.diff(times[order], prepend=-np.inf)[:, None] / MEMORIES)[..., None, None]
    amplitudes = np.sqrt(shares.T)[:, None, :].astype(np.float32)
    state, noise = np.zeros((2, len(MEMORIES), count, len(shares)), np.float32)
    series = np.empty((count, len(times), len(shares)))
    for now, decay in zip(order, decays.astype(np.float32), strict=True):
        state *= decay
        rng.standard_normal(dtype=np.float32, out=noise)
        noise *= np.sqrt(1 - decay**2) * amplitudes
        state += noise
        series[:, now] = state.sum(axis=0)
    return series
