"""Lagged and seasonal responses to drivers, shrunk by evidence, under noise related in time.

Each coefficient has a normal prior. Its variance is a product of factors, such as one for its
driver and one for its driver's lag, which maximise the marginal likelihood (MacKay 1992). The
noise is independent between cosine coefficients, as in Whittle's likelihood.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from ozonekit.numerics.threads import one_thread
from ozonekit.numerics.time_series.autoregression import ar1_spectrum
from ozonekit.numerics.time_series.components import Component

_SERIES, _DRIVER, _LAG, _SEASON = range(4)  # the axes of the coefficients
# What each factor varies with, and the degrees of freedom that hold it near one.
_FACTORS = (
    ((_DRIVER,), 0.1),
    ((_SERIES,), 1.0),
    ((_SERIES, _DRIVER), 5.0),
    ((_DRIVER, _LAG), 5.0),
    ((_DRIVER, _SEASON), 1.0),
    ((_SERIES, _SEASON), 2.0),
)
_NOISE_PRIOR_STRENGTH = 1.0
_ITERATIONS = 16
_BAND_RATIO = 1.12
_LEAST_MONTHS = 35  # for one driver to be judged by the noise that it leaves
_CHANCE = 0.5, 2.0  # standard errors taken off the evidence, in a long record and a short one
_STAGES = np.array([0.19, 0.23, 0.27, 0.31])  # of a lag, in each memory of its chain
_LAG_SPREAD = 0.35  # the sd of a delay's logarithm
_TURNS, _VARIANCE_STEPS = 20, 100
_LEAST_NOISE = 1e-7  # of a series' variance


def remembered(
    knots: np.ndarray, values: np.ndarray, times: np.ndarray, lags: np.ndarray
) -> np.ndarray:
    """Times by `lags`: a series after a chain of exponential memories, whose sum is each lag.

    One memory would answer fastest at once. A chain starts slowly, as transport does.
    """
    apart = _STAGES[:, None] - _STAGES + np.diag(_STAGES)
    fractions = np.prod(_STAGES[:, None] / apart, axis=1)  # a chain is a sum of single memories
    single = _exponential(knots, values, times, np.outer(lags, _STAGES).ravel())
    return single.reshape(len(times), len(lags), -1) @ fractions


def _exponential(
    knots: np.ndarray, values: np.ndarray, times: np.ndarray, lags: np.ndarray
) -> np.ndarray:
    """Times by `lags`: the solutions of `lag * dy/dt = x - y`, and x itself for a lag of zero.

    They are exact for an x that is straight between its `knots`, and steady outside them.
    """
    now = np.interp(times, knots, values)
    last = np.maximum(np.searchsorted(knots, times, side="right") - 1, 0)

    def step(elapsed: np.ndarray, change: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each lag, the share of y - x that is kept, and what is added to it."""
        scaled = np.outer(1 / np.maximum(lags, 1e-100), np.maximum(elapsed, 1e-14))
        lost = np.expm1(-scaled)
        return 1 + lost, lost / scaled * change

    # The recurrences of all lags are one triangular system, in which each starts afresh.
    used = slice(last.max() + 1)
    kept, added = step(np.diff(knots[used], prepend=-np.inf), np.diff(values[used], prepend=0))
    bands = np.column_stack([np.ones(kept.size), -np.roll(kept, -1).ravel()]).T
    behind = lapack.dtbtrs(bands, added.ravel(), "L", diag="U")[0].reshape(kept.shape)
    kept, added = step(times - knots[last], now - values[last])
    return (now + kept * behind[:, last] + added).T


def likeness(lags: np.ndarray, width: float) -> np.ndarray:
    """Lags by lags: a bell of this `width` in their logarithm."""
    logs = np.log(lags.clip(1e-100))
    return np.exp(-0.5 * ((logs[:, None] - logs) / width) ** 2)


def spread_over(lags: np.ndarray) -> np.ndarray:
    """Lags by lags: each column shares one among its neighbours, as mixing spreads a delay."""
    shares = likeness(lags, _LAG_SPREAD)
    return shares / shares.sum(axis=0)


@one_thread()
def varimax(patterns: np.ndarray) -> np.ndarray:
    """The rotation of `patterns` (modes by cells) that gathers each into few cells."""
    rotation = np.eye(len(patterns))
    for _ in range(_TURNS):
        turned = rotation @ patterns
        squares = turned**2
        gradient = turned * (squares - squares.mean(axis=1, keepdims=True)) @ patterns.T
        left, _, right = np.linalg.svd(gradient)
        rotation = left @ right
    return rotation


def fitted_variance(squares: np.ndarray, parts: np.ndarray, least: float) -> np.ndarray:
    """The likeliest variance behind `squares`, as `least` plus a positive mix of `parts`."""
    shares = np.ones(parts.shape[1])
    for _ in range(_VARIANCE_STEPS):
        variance = least + parts @ shares
        shares *= (squares / variance**2 @ parts) / (1 / variance @ parts).clip(1e-300)
    return least + parts @ shares


@dataclass(frozen=True)
class Bands:
    """Series of one or more runs as cosine coefficients, in bands of frequency."""

    rows: list[np.ndarray]  # of each band, among the coefficients
    frequencies: np.ndarray  # of each coefficient, in radians a step
    cuts: np.ndarray  # the rows at which a new run starts

    @classmethod
    def of(cls, lengths: list[int]) -> "Bands":
        frequencies = np.concatenate([np.pi * np.arange(n).clip(0.5) / n for n in lengths])
        bands = np.floor(np.log(frequencies) / np.log(_BAND_RATIO))
        rows = [np.flatnonzero(bands == band) for band in np.unique(bands)]
        return cls(rows, frequencies, np.cumsum(lengths)[:-1])

    def cosines(self, values: np.ndarray) -> np.ndarray:
        from scipy.fft import dct  # slow to import

        return np.vstack([dct(run, norm="ortho", axis=0) for run in np.split(values, self.cuts)])

    def products(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        return np.array([left[rows].T @ right[rows] for rows in self.rows])

    def sums(self, values: np.ndarray) -> np.ndarray:
        return np.array([values[rows].sum(axis=0) for rows in self.rows])

    def spectra(self, components: list[Component], step: float) -> np.ndarray:
        """Components by bands: the expected power of each, for a variance of one."""
        span, spectra = step * len(self.frequencies), []
        for one in components:
            # A short record blurs an oscillation's peak.
            kept = np.exp(-step / one.memory - 2 * step / span * bool(one.frequency))
            angles = self.frequencies[:, None] + 2 * np.pi * one.frequency * step * np.array(
                [1, -1]
            )
            power = ar1_spectrum(kept, angles).mean(axis=1)
            spectra.append([power[rows].mean() for rows in self.rows])
        return np.array(spectra)


@dataclass(frozen=True)
class Evidence:
    coefficients: np.ndarray  # series by terms
    prior: np.ndarray  # their variances before the data
    noise: np.ndarray  # series by bands
    log_likelihood: float  # marginal, less a constant


def covariances(
    grams: np.ndarray, noise: np.ndarray, prior: np.ndarray, shared: np.ndarray | None = None
) -> np.ndarray:
    """Series by terms by terms, from the design's products in each band.

    `shared` is a prior covariance of the terms, which is added to each series' `prior` variances.
    """
    result = np.tensordot(1 / noise, grams, 1)
    identity = np.eye(prior.shape[1])
    for matrix, sd in zip(result, np.sqrt(prior), strict=True):
        scales = np.outer(sd, sd)
        before = identity if shared is None else np.linalg.inv(identity + shared / scales)
        root = lapack.dtrtri(np.linalg.cholesky(matrix * scales + before), lower=True)[0]
        matrix[:] = root.T @ root * scales
    return result


@one_thread()
def fit_by_evidence(
    bands: Bands,
    design: np.ndarray,
    values: np.ndarray,
    regular: np.ndarray,
    expected: np.ndarray,
    assured: np.ndarray,
    like_lag: np.ndarray,
    orders: np.ndarray,
    components: list[Component],
    step: float,
    misfit: float = 0.0,
) -> Evidence:
    """Regress `values` (times by series, of variance one) on `design`, both without `regular`.

    `expected` is the prior variance to start from, as drivers by lags by seasonal terms, and
    `assured` is a further one, which no evidence takes away. Seasonal terms of the same order,
    among `orders`, share their factors, and lags do as far as `like_lag` (lags by lags) says. If a
    `misfit` is given, the noise is learned from what monthly means would show, and quicker noise
    is that much louder.
    """
    design, values = bands.cosines(design), bands.cosines(values)
    grams, moments = bands.products(design, design), bands.products(design, values)
    sizes = np.array([len(rows) for rows in bands.rows])
    taken = np.vecdot(bands.cosines(regular), bands.cosines(np.linalg.pinv(regular, 1e-7).T))
    freedom = np.maximum(sizes - bands.sums(taken), 0)
    spectra = bands.spectra(components, step)
    is_quick = (bands.sums(bands.frequencies) / sizes > 12 * np.pi * step) & (misfit > 0)
    least, learned = _LEAST_NOISE + misfit * is_quick, ~is_quick
    usual = np.array([one.prior_share for one in components])
    shares = np.tile(usual / usual.sum(), (values.shape[1], 1))
    undriven = shares
    for _ in range(3):
        undriven = _noise_shares(
            undriven, spectra * learned, least, usual, bands.sums(values**2).T, freedom + 1e-3
        )
    # A few smooth series can imitate any short record, and would then leave too little noise to
    # doubt them by. So a short record's noise stays near what it would be with no driver.
    months = len(values) * min(12 * step, 1)
    doubt = 1 / (1 + (months / (_LEAST_MONTHS * np.sqrt(len(expected)))) ** 6)
    # The more drivers there are, the better some agree with the weather by chance.
    among = np.sqrt(1 + 2 * np.log(len(expected)))
    chance = np.interp(doubt, [0, 1], [_CHANCE[0] * among, _CHANCE[1]])
    prior = np.tile(expected, (values.shape[1], 1, 1, 1))
    factors = [np.ones(1)] * len(_FACTORS)
    same_order = np.equal.outer(orders, orders).astype(float)
    for _ in range(_ITERATIONS):
        shares = shares + doubt * (undriven - shares)
        noise, variances = shares @ spectra + least, (prior + assured).reshape(len(prior), -1)
        covariance = covariances(grams, noise, variances)
        mean = np.matvec(covariance, np.einsum("bps,sb->sp", moments, 1 / noise))

        # Each factor moves until its terms' size matches the number that the data determine.
        own = prior / variances.reshape(prior.shape)
        size = own * (mean**2 / variances).reshape(prior.shape)
        determined = 1 - np.diagonal(covariance, axis1=1, axis2=2) / variances
        determined = own * determined.clip(0).reshape(prior.shape)
        for number, (axes, strength) in enumerate(_FACTORS):
            others = tuple(set(range(4)) - set(axes))
            up, down = (one.sum(axis=others, keepdims=True) for one in (size, determined))
            if _SEASON in axes:
                up, down = up @ same_order, down @ same_order
            if _LAG in axes:
                up, down = like_lag @ up, like_lag @ down
            if len(axes) == 1:
                down = down + chance * np.sqrt(down)
            pull = factors[number] ** 0.25
            change = np.clip((up + strength / pull) / (down + strength * pull), 0.1, 10)
            factors[number], prior, size = factors[number] * change, prior * change, size / change

        power = bands.sums((values - design @ mean.T) ** 2).T
        used = covariance.reshape(len(mean), -1) @ grams.reshape(len(grams), -1).T / noise
        shares = _noise_shares(
            shares, spectra * learned, least, usual, power, np.maximum(freedom - used, 1e-3)
        )
    narrowing = np.linalg.slogdet(covariance)[1].sum() - np.log(variances).sum()
    cost = np.sum(power / noise + freedom * np.log(noise)) + np.sum(mean**2 / variances)
    return Evidence(mean, variances, noise, float(narrowing - cost) / 2)


def _noise_shares(
    shares: np.ndarray,
    spectra: np.ndarray,
    least: np.ndarray,
    usual: np.ndarray,
    power: np.ndarray,
    freedom: np.ndarray,
) -> np.ndarray:
    """Multiplicative updates towards the residual's `power`. The prior is on proportions alone."""
    for _ in range(4):
        noise = shares @ spectra + least
        pull = (usual / usual.sum() * shares.sum(axis=1, keepdims=True) / shares) ** 0.25
        up = shares * ((power / noise**2) @ spectra.T) + _NOISE_PRIOR_STRENGTH * pull
        down = shares * ((freedom / noise) @ spectra.T) + _NOISE_PRIOR_STRENGTH / pull
        shares = shares * (up / down) ** 0.8
    return shares
