"""Series as sums of damped oscillations, memories and white noise: the variance of each part."""

from dataclasses import dataclass

import numpy as np

from ozonekit.numerics.time_series.memory import ticks_of

_PRIOR_STRENGTH = 6.0  # in degrees of freedom
_POOL_STRENGTH = 12.0  # the same, for the pooled shares as the prior of one series
_FREE_STRENGTH, _EVIDENCE_TO_DEPART = 0.1, 10.0  # the latter is a gain in log-likelihood
_WEIGHT_OF_A_POOL = 30.0  # of two series or more, where one alone has 1
_POWER_OF_VARIANCE = 0.75  # by which a series counts in a pool
_BAND_RATIO = 1.1
_ITERATIONS = 16
_TRUSTED_UP_TO, _LEAST_TRUSTED = 3.0, 10.0  # cycles a year, and cycles in a short record
_LEAST_BAND_WEIGHT = 0.05
_VALUES_AT_ONCE = 1_000_000


@dataclass(frozen=True)
class Component:
    """The covariance `exp(-lag / memory) * cos(2 pi frequency lag)`, and its expected share.

    A `smooth` one adds the sine that levels the covariance at no lag, as for a damped pendulum.
    Either is the real part of `factor * exp(-rate * lag)`.
    """

    memory: float
    frequency: float
    prior_share: float
    smooth: bool = False

    @property
    def rate(self) -> complex:
        return 1 / self.memory - 2j * np.pi * self.frequency

    @property
    def factor(self) -> complex:
        return 1 + 1j * self.rate.real / self.rate.imag if self.smooth else 1


@dataclass(frozen=True)
class Split:
    """Variances are in units of each series' `variance` about its regression."""

    variance: np.ndarray  # series
    shares: np.ndarray  # series by components
    coefficients: np.ndarray  # series by regressors, by ordinary least squares
    coefficient_variance: np.ndarray  # what the components alone would put into them


def split_variance(
    times: np.ndarray,
    step: float,
    values: np.ndarray,
    regressors: np.ndarray,
    components: list[Component],
    likeness: np.ndarray | None = None,
    leanings: np.ndarray | float = 1.0,
) -> Split:
    """Maximise the marginal likelihood of `values` (times by series), under a weak prior.

    The likelihood is Whittle's, on cosine coefficients of the regression's residual. Their
    expected power is exact for these times and regressors, so gaps and short records add no bias.
    With a `likeness` (series by series), each one's prior is fitted to the series like it.
    `leanings` (series by components) are factors on the components' prior shares.
    """
    from scipy.fft import dct  # slow to import
    from scipy.special import expit

    count = len(times)
    solver = np.linalg.pinv(regressors, rcond=1e-7)
    coefficients = solver @ values
    power = dct(values - regressors @ coefficients, norm="ortho", axis=0) ** 2
    freedom = 1 - np.vecdot(*(dct(side, norm="ortho", axis=0) for side in (regressors, solver.T)))
    variance = np.maximum(power.sum(axis=0) / freedom.sum(), 1e-200)

    # Neighbouring high frequencies are pooled, and one cosine stands for each band.
    starts = np.unique((_BAND_RATIO ** np.arange(np.log(count) / np.log(_BAND_RATIO))).astype(int))
    starts = starts[np.add.reduceat(freedom, starts) > 0.05]
    band_freedom = np.add.reduceat(freedom, starts)
    observed = np.add.reduceat(power, starts).T / band_freedom / variance[:, None]
    bands = map(np.arange, starts, [*starts[1:], count])
    typical = [b[np.argmax(freedom[b] - 1e-3 * abs(b - (b[0] + b[-1]) / 2))] for b in bands]
    cosines = np.cos(np.outer(typical, np.pi * (np.arange(count) + 0.5) / count))
    cosines -= cosines @ regressors @ solver
    cosines /= np.linalg.norm(cosines, axis=1, keepdims=True)
    of_sums = _variances_of_sums(times, step, np.vstack([cosines, solver]), components)
    expected, leakage = np.split(of_sums, [len(cosines)], axis=1)

    # Daily ozone is smoother than any exponential memory, and its many fast cosines would
    # outvote the few slow ones that a forecast rests on.
    trust = np.minimum(1, 2 * max(_TRUSTED_UP_TO * count * step, _LEAST_TRUSTED) / starts) ** 2
    weights = np.maximum(band_freedom * trust, _LEAST_BAND_WEIGHT * np.minimum(band_freedom, 1))
    prior = np.tile([one.prior_share for one in components], (len(observed), 1)) * leanings
    prior, strength = prior / prior.sum(axis=1, keepdims=True), _PRIOR_STRENGTH
    if likeness is not None:
        pool = likeness * (variance / variance.max()) ** _POWER_OF_VARIANCE
        pool /= pool.sum(axis=1, keepdims=True)
        members = 1 / np.sum(pool**2, axis=1, keepdims=True)
        evidence = np.interp(members, [1, 2], [1, _WEIGHT_OF_A_POOL])
        prior = _maximise(pool @ observed, expected, weights * evidence, prior, strength)
        strength = _POOL_STRENGTH
    shares = _maximise(observed, expected, weights, prior, strength)
    if likeness is not None:
        # The prior has heavy tails: a series that plainly contradicts it is fitted without it.
        free = _maximise(observed, expected, weights, shares + 0.01, _FREE_STRENGTH)
        spectra = np.array([shares, free]) @ expected
        misfit, free_misfit = (np.log(spectra) + observed / spectra) @ weights / 2
        shares += (free - shares) * expit(misfit - free_misfit - _EVIDENCE_TO_DEPART)[:, None]
    return Split(variance, shares, coefficients.T / np.sqrt(variance)[:, None], shares @ leakage)


def _variances_of_sums(
    times: np.ndarray, step: float, weights: np.ndarray, components: list[Component]
) -> np.ndarray:
    """Components by sums: the variance of each sum with `weights` (sums by times)."""
    from scipy.fft import next_fast_len, rfft  # slow to import

    ticks, step = ticks_of(times, step)
    lags = step * np.arange(ticks[-1] + 1)
    length = 2 * next_fast_len(len(lags), real=True)
    kernels = [(one.factor * np.exp(-one.rate * lags)).real for one in components]
    # Every lag but zero occurs on both sides, and so does every frequency but the two extremes.
    spectra = (2 * rfft(kernels, length).real - 1) / length
    spectra[:, 1:-1] *= 2
    variances = []
    rows = 1 + _VALUES_AT_ONCE // length
    for some in np.split(weights, range(rows, len(weights), rows)):
        transformed = rfft([np.bincount(ticks, row, length) for row in some])
        variances.append(spectra @ (transformed.real**2 + transformed.imag**2).T)
    return np.maximum(np.hstack(variances), 1e-12)


def _maximise(
    observed: np.ndarray,
    expected: np.ndarray,
    freedom: np.ndarray,
    prior: np.ndarray,
    strength: float,
) -> np.ndarray:
    """Multiplicative updates, which keep every share positive."""
    shares = prior.copy()
    for _ in range(_ITERATIONS):
        spectrum = shares @ expected
        pull, weights = np.sqrt(prior / shares), freedom / spectrum
        up = shares * ((weights * observed / spectrum) @ expected.T) + strength * pull
        down = shares * (weights @ expected.T) + strength / pull
        shares *= (up / down) ** 0.8
    return shares
