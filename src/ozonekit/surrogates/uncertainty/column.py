"""The error to expect of a forecast of the column, from the column's own record.

Back-tests hold only a few independent errors of one slow series. Its changes from month to month
are many more, so a Gaussian process is fitted to them. See docs/methods/intervals.md.
"""

from copy import deepcopy
from dataclasses import replace
from functools import cache
from itertools import product

import numpy as np

from ozonekit.atmosphere.time.calendars import month_numbers
from ozonekit.errors import OzonekitError
from ozonekit.numerics.regression import regress_out
from ozonekit.numerics.sampling import spread_rows
from ozonekit.numerics.threads import one_thread
from ozonekit.surrogates.methods.fit import Fit
from ozonekit.surrogates.methods.structural import QBO, fixed_shapes
from ozonekit.surrogates.preparation.fitted_period import Record
from ozonekit.surrogates.preparation.seasons import cycle_terms, resolved_cycles
from ozonekit.surrogates.preparation.snapshots import Snapshots
from ozonekit.surrogates.preparation.timeline import Timeline
from ozonekit.surrogates.uncertainty.error_model import (
    CELLS,
    LEVEL,
    ErrorModel,
    Z,
    student_allowance,
)

_VALUES_A_YEAR, _MOST_VALUES = 24, 96
_LEAST_FREEDOM = 12
_MOST_CYCLES_SAMPLED = 6  # a year, where only some of the record's times are used
_YEARS_AHEAD = np.array([1, 2])

# A rough series is a sum of these: a memory in years, a frequency a year, and a typical variance.
_ROUGH = np.array(
    [(1e-9, 0, 0.1), (0.05, 0, 0.1), (0.25, 0, 0.2), (1, 0, 0.8), (8, 0, 2), (4, QBO, 0.1)]
)
_ROUGH_CANDIDATES, _SHARE_SPREAD = 119, 1.5  # the sd of a share's logarithm
# A smooth one is a reservoir that gathers weather, with a trace of white noise.
_RESERVOIR_YEARS, _WEATHER_YEARS, _NOISE_SHARES = 1.2, (0.1, 0.2, 0.4), (1e-5, 1e-4, 1e-3)
_DRAWS = 16
_DOUBT = 0.05  # the usual error in the logarithm of the process's variance
_DIVERGED = 1e6  # times the field's usual anomaly
_TINY = 1e-24


@one_thread()
def expected_error(
    snapshots: Snapshots, fit: Fit, weights: np.ndarray, trend: float
) -> tuple[np.ndarray, np.ndarray] | None:
    """Leads, and the mean square error there of the sum of `fit`'s cells with `weights`.

    That is the process's own variance, plus the square of the distance from its mean to the fit's
    forecast. None if the record is too short, or the fit diverges or has drivers of its own.
    """
    timeline = snapshots.timeline
    rows, cycles = _sampled_rows(timeline), resolved_cycles(timeline)
    sampled = cycles if timeline.step >= 1 / 12 else cycles[cycles <= _MOST_CYCLES_SAMPLED]
    ahead = _in_later_years(timeline, rows)
    years, count = np.append(timeline.years[rows], ahead.years), len(rows)

    def regular(years: np.ndarray, cycles: np.ndarray) -> np.ndarray:
        shapes = fixed_shapes(fit, years, timeline, trend=False)
        return np.hstack([cycle_terms(years, cycles, timeline.step), shapes])

    design = regular(years, sampled)
    lacks_seasons = not len(sampled) and timeline.step < 0.5
    if timeline.drivers_at or lacks_seasons or count - design.shape[1] < _LEAST_FREEDOM:
        return None

    try:  # on a copy, since SINDy carries on from its last forecast, and would round differently
        forecast = Fit(deepcopy(fit.parts)).series(ahead) @ (fit.patterns @ weights)
    except OzonekitError:
        return None
    if not np.abs(forecast).max() < _DIVERGED * np.abs(weights).sum():
        return None

    # The trend and the whole record's cycles come out first, so the fast ones are not aliased.
    series = snapshots.filled @ weights.astype(snapshots.filled.dtype) - trend * timeline.years
    seasons, weather = regress_out(regular(timeline.years, cycles), series[:, None])
    if not (size := np.abs(weather[rows]).max()):
        return None
    mean, variance = _posterior(years, design, weather[rows, 0] / size)
    expected = regular(ahead.years, cycles) @ seasons[:, 0] + trend * ahead.years
    distance = forecast - expected - size * mean
    return ahead.years - timeline.years[-1], size**2 * variance + distance**2


def with_column_forecast(
    model: ErrorModel,
    leads: np.ndarray,
    variance: np.ndarray,
    tested: np.ndarray,
    errors: np.ndarray,
    freedom: float,
) -> ErrorModel:
    """Give the column its `variance` at `leads`, corrected by its `errors` at `tested` leads."""
    from scipy.optimize import isotonic_regression  # slow to import

    variance = isotonic_regression(variance).x
    # Before the first of its own leads, the column's error grows as the cells' does.
    early = model.leads[model.leads < 0.95 * leads[0]]
    rise = model.growth_at(np.append(early, leads[0]), CELLS) + _TINY
    leads, variance = (
        np.append(early, leads),
        np.append(rise[:-1] / rise[-1] * variance[0], variance),
    )
    ratio = np.mean(errors**2) / np.mean(np.interp(tested, leads, variance))
    # A fold's errors share its error of the level and the seasons, which halves their worth.
    variance *= _correction(ratio + _TINY, min(freedom, len(errors)) / 2)
    variance *= (Z / model.multiplier(LEVEL)) ** 2  # the cells' tails are applied to it later
    added = np.maximum(variance - model.fitted_variance[-1], _TINY)
    size = np.interp(model.leads[-1], leads, added)
    return replace(
        model,
        forecast_variance=np.append(model.forecast_variance[:-1], size),
        column_leads=leads,
        column_growth=added / size,
    )


def _correction(ratio: float, freedom: float) -> float:
    """The factor on a variance, of which `freedom` independent errors showed `ratio` times as much.

    Its logarithm has a Cauchy prior. So the variance stands against chance, and gives way to
    back-tests that clearly contradict it.
    """
    logs = np.linspace(min(np.log(ratio), 0) - 4, max(np.log(ratio), 0) + 4, 1000)
    density = -freedom / 2 * (logs + ratio * np.exp(-logs)) - np.log1p((logs / _DOUBT) ** 2)
    return float(np.average(np.exp(logs / 2), weights=np.exp(density - density.max()))) ** 2


def _sampled_rows(timeline: Timeline) -> np.ndarray:
    """At most two rows a month, back from the last. A long record's early years are thinned."""
    elapsed = _VALUES_A_YEAR * (timeline.years - timeline.years[-1])
    periods = np.ceil(elapsed - min(_VALUES_A_YEAR * timeline.step, 1) / 2)
    rows = np.flatnonzero(np.diff(periods, append=1))
    earlier = max(len(rows) - _MOST_VALUES // 2, 0)
    return np.append(rows[spread_rows(earlier, _MOST_VALUES // 2)], rows[earlier:])


def _in_later_years(timeline: Timeline, rows: np.ndarray) -> Timeline:
    """The last year's `rows` in the years that follow, so in seasons and hours that were seen."""
    last = timeline[rows[timeline.years[rows] > timeline.years[-1] - 23 / 24]]
    clock, shifts = timeline.clock, _YEARS_AHEAD[:, None] * max(round(timeline.step), 1)
    if timeline.is_monthly:
        dates = Record.of(timeline).in_months((month_numbers(last.dates) + 12 * shifts).ravel())
    else:
        dates = clock.dates((clock.days(last.dates) + np.rint(shifts * clock.year_days)).ravel())
    return Timeline(dates, timeline.years[0] + clock.years(dates))


def _kernels(lags: np.ndarray) -> np.ndarray:
    """The correlation at `lags` of each rough part, and then of each reservoir."""
    rough = [np.exp(-lags / years) * np.cos(2 * np.pi * rate * lags) for years, rate, _ in _ROUGH]
    slow = _RESERVOIR_YEARS * np.exp(-lags / _RESERVOIR_YEARS)
    smooth = [(slow - b * np.exp(-lags / b)) / (_RESERVOIR_YEARS - b) for b in _WEATHER_YEARS]
    return np.array(rough + smooth)


@cache
def _candidates() -> np.ndarray:
    """Equally likely covariances, each as its shares of the `_kernels`."""
    scatter = np.random.default_rng(0).standard_normal((_ROUGH_CANDIDATES, len(_ROUGH)))
    rough = np.pad(
        _ROUGH[:, 2] * np.exp(_SHARE_SPREAD * scatter), [(0, 0), (0, len(_WEATHER_YEARS))]
    )
    white, *others = np.eye(rough.shape[1])
    reservoirs = others[-len(_WEATHER_YEARS) :]
    return np.vstack([rough, *(one + n * white for one, n in product(reservoirs, _NOISE_SHARES))])


def _posterior(
    years: np.ndarray, design: np.ndarray, values: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The mean and variance at the later `years`, given `values` at the first ones.

    The coefficients of `design` and the overall variance are integrated out, and the candidate
    covariances are averaged by their likelihood.
    """
    count = len(values)
    # What the design cannot explain: first of the values, and then of the later times.
    free = np.linalg.svd(design[:count])[0][:, design.shape[1] :].T
    carried = design[count:] @ np.linalg.pinv(design[:count])
    contrasts = np.eye(len(years))[design.shape[1] :]
    contrasts[:, :count] = np.vstack([free, -carried])
    kernels = contrasts @ _kernels(np.abs(years[:, None] - years)) @ contrasts.T
    known, freedom = free @ values, len(free)

    # With the values as a last row, each Cholesky factor also holds their whitened form.
    bordered = np.tensordot(_candidates(), kernels[:, : freedom + 1, : freedom + 1], 1)
    bordered[:, -1] = np.append(known, 1e30)
    factors = np.linalg.cholesky(bordered)
    scales = np.sum(factors[:, -1, :-1] ** 2, axis=1) / freedom + 1e-300
    likelihood = -np.log(np.einsum("kii->ki", factors)[:, :-1]).sum(1) - freedom / 2 * np.log(
        scales
    )
    share = np.cumsum(np.exp(likelihood - likelihood.max()))
    drawn = np.searchsorted(share, share[-1] * (np.arange(_DRAWS) + 0.5) / _DRAWS)

    past, later = np.split(np.tensordot(_candidates()[drawn], kernels, 1), [freedom], axis=1)
    gains = np.linalg.solve(past[..., :freedom], past[..., freedom:])
    means = known @ gains
    left = np.einsum("kii->ki", later[..., freedom:]) - np.sum(gains * past[..., freedom:], axis=1)
    # Averaging the sd, not the variance, keeps a rare wide candidate from setting the interval.
    sd = np.sqrt(scales[drawn, None] * left + (means - means.mean(axis=0)) ** 2).mean(axis=0)
    return carried @ values + means.mean(axis=0), (sd * student_allowance(Z, freedom)) ** 2
