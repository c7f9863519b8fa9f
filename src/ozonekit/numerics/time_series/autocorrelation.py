"""Confidence intervals for least-squares estimates whose errors persist in time.

Errors are taken as red (AR(1)) plus white noise: with AR(1) alone, weather hides the slow
variability that matters most to a trend. A short record cannot pin down the memory, so the
interval averages over it, and widens as a t interval does.
"""

import numpy as np
from scipy.fft import dct
from scipy.special import digamma, stdtrit

from ozonekit.numerics.time_series.autoregression import ar1_spectrum

_LAG_ONE = np.array([-0.3, 0, 0.15, 0.3, 0.45, 0.6, 0.7, 0.8, 0.87, 0.92, 0.95, 0.975])
_RED_SHARES = {0.1: 1, 0.3: 1, 0.55: 1, 0.8: 1, 1.0: 3}  # of the variance, with prior weights
_FITTED_COSINES = 2  # a level and a trend leave next to nothing of the two slowest


def half_widths(
    residuals: np.ndarray,
    influences: np.ndarray,
    terms: np.ndarray,
    level: float = 0.95,
    most_memory: float = 1.0,
) -> np.ndarray:
    """Half the width of the interval of each estimate, as (series, estimate).

    `residuals` is (series, time) on even steps, with NaN for gaps, from fits of `terms`
    parameters that include a level and a trend. Each estimate is the sum of the data times its
    `influences`, (series, estimate, time). `most_memory` bounds the red part's lag-one correlation.
    """
    present, lag_ones = np.isfinite(residuals), _LAG_ONE[most_memory >= _LAG_ONE]
    counts = present.sum(axis=1)
    widths = np.empty(influences.shape[:2])
    for count in np.unique(counts):
        # Gaps are closed up: the values on either side of one count as neighbours.
        series = counts == count
        kept = present[series]
        closed = influences[series].transpose(1, 0, 2)[:, kept].reshape(-1, len(kept), count)
        errors = residuals[series][kept].reshape(-1, count)
        widths[series] = _without_gaps(errors, closed, count - terms[series], level, lag_ones).T
    return widths


def _without_gaps(
    residuals: np.ndarray,
    influences: np.ndarray,
    freedom: np.ndarray,
    level: float,
    lag_ones: np.ndarray,
) -> np.ndarray:
    """Cosine coefficients of such noise are nearly independent, so all is sums over them."""
    spectra, prior = _spectra(residuals.shape[1], lag_ones)
    seen = spectra[_FITTED_COSINES:]
    power = dct(residuals, norm="ortho")[:, _FITTED_COSINES:] ** 2
    size = np.maximum(power @ (1 / seen), np.finfo(float).tiny) / freedom[:, None]
    log_likelihood = -(len(seen) * np.log(size) + np.log(seen).sum(axis=0)) / 2
    posterior = prior * np.exp(log_likelihood - log_likelihood.max(axis=1, keepdims=True))
    posterior /= posterior.sum(axis=1, keepdims=True)

    gain = np.maximum(dct(influences, norm="ortho") ** 2 @ spectra, np.finfo(float).tiny)
    log_variance = np.log(size) + np.log(gain)
    centre = (posterior * log_variance).sum(axis=-1)
    log_spread = (posterior * (log_variance - centre[..., None]) ** 2).sum(axis=-1)
    # The t distribution whose log variance has the same mean and variance.
    effective = 1 + 1 / (1 / (freedom - 1) + log_spread / 2)
    centre += _log_excess(freedom) - _log_excess(effective)
    return stdtrit(effective, (1 + level) / 2) * np.exp(centre / 2)


def _spectra(count: int, lag_ones: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The variance of each cosine under each kind of noise, (cosine, kind), and their prior."""
    lag_one, share = (grid.ravel() for grid in np.meshgrid(lag_ones, list(_RED_SHARES)))
    red = ar1_spectrum(lag_one, np.pi * np.arange(count)[:, None] / count)
    jeffreys = np.gradient(np.arcsin(lag_ones))
    prior = np.outer(list(_RED_SHARES.values()), jeffreys).ravel()
    return 1 - share + share * red, prior


def _log_excess(freedom: np.ndarray) -> np.ndarray:
    """The mean of ln(freedom / chi-squared)."""
    return np.log(freedom / 2) - digamma(freedom / 2)
