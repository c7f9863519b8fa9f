"""From monthly series to the numbers on the trend maps, with their intervals."""

from dataclasses import replace

import numpy as np

from ozonekit.numerics.regression import month_levels
from ozonekit.numerics.time_series.autocorrelation import half_widths
from ozonekit.numerics.time_series.seasonal import (
    TERMS,
    Curves,
    MonthlySeries,
    fit_curves,
    free_terms,
)

_ANNUAL = ("swing", "phase")
_CYCLE = (*_ANNUAL, "widening", "sine", "cosine")
FORMS = {
    "full": ("level", "rate", *_CYCLE),
    "linear_level": ("level", "slope", *_CYCLE),
    "fixed_amplitude": ("level", "rate", *_ANNUAL, "sine", "cosine"),
    "one_harmonic": ("level", "rate", *_ANNUAL, "widening"),
    "one_fixed_harmonic": ("level", "rate", *_ANNUAL),
    "no_trend": ("level", *_ANNUAL, "sine", "cosine"),
    "no_cycle": ("level", "rate"),
    "constant": ("level",),
}
WITH_INTERVALS = ("trend", "linear_trend", "amplitude_change", "peak_trend", "valley_trend")

SEASONAL_MONTHS = 9  # calendar months, each seen twice, that a cycle needs
SPANNED = 2 / 3  # of a period; a trend over less is that of another period
_LEAST_FREEDOM = 4
_NEEDS_CYCLE = ("amplitude", "peak_", "valley_", "phase", "semiannual")
_NEEDS_ONE_SIGN = "trend"
_SEASON = np.linspace(0, 2 * np.pi, 120, endpoint=False)
_ANY_PHASE = 2.448 / 1.960  # the 95 % radius of a normal in two dimensions, over that in one
ROUNDING = 1e-7  # of the values' size: single precision resolves no less
_DOUBLE_ROUNDING = 1e-12
_CLEAR = 5  # half-widths, since errors of rounding are not random

Estimate = tuple[np.ndarray, np.ndarray]  # values, and their derivatives by the terms


def fittable(values: np.ndarray, months: np.ndarray) -> np.ndarray:
    """Which series, (series, time), have enough values for a trend and its interval."""
    seen = _times_seen(values, months)
    return seen.sum(axis=1) - (seen > 0).sum(axis=1) - 1 >= _LEAST_FREEDOM


def span(values: np.ndarray, months: np.ndarray) -> np.ndarray:
    """Months from each series' first value to its last."""
    seen = np.isfinite(values)
    return months[::-1][seen[:, ::-1].argmax(axis=1)] - months[seen.argmax(axis=1)]


def estimate_trends(values: np.ndarray, months: np.ndarray) -> dict[str, np.ndarray]:
    """Every map's values for `fittable` series. `aic` is (series, form)."""
    seen = _times_seen(values, months)
    cyclic = (seen >= 2).sum(axis=1) >= SEASONAL_MONTHS
    size = np.nanmax(np.abs(values), axis=1)
    size[size == 0] = 1
    values = values / size[:, None]
    if not cyclic.all():
        values[~cyclic] = _without_month_effects(values[~cyclic], months)
    series = MonthlySeries(values, months)
    allowed = cyclic[:, None] | ~free_terms(_CYCLE)
    fits = {name: fit_curves(series, allowed & free_terms(terms)) for name, terms in FORMS.items()}

    # An exponential cannot change sign, so a straight line stands in where the level does.
    line = fits["linear_level"]
    one_sign = (abs(line["slope"]) < abs(line["level"])) | (np.nanmin(values, axis=1) > 0)
    curves = replace(
        line,
        terms=np.where(one_sign[:, None], fits["full"].terms, line.terms),
        free=np.where(one_sign[:, None], fits["full"].free, line.free),
    )
    fitted_terms = curves.free.sum(axis=1) + np.where(cyclic, 0, (seen > 0).sum(axis=1) - 1)
    maps = _shape(curves, size) | _rates(curves, size, fitted_terms) | _choice(fits, size, cyclic)
    for name, column in maps.items():
        if name.startswith(_NEEDS_CYCLE):
            column[~cyclic] = np.nan
        if name.startswith(_NEEDS_ONE_SIGN):
            column[~one_sign] = np.nan
    return maps


def without_rounding(values: np.ndarray, widths: np.ndarray | float = ROUNDING) -> np.ndarray:
    """`values` are shares of a series' size. Zero for any that rounding alone could give.

    Double precision may resolve less, and the half `widths` of their intervals then show it.
    """
    least = np.clip(_CLEAR * widths, _DOUBLE_ROUNDING, ROUNDING)
    return np.where(np.abs(values) < least, 0.0, values)


def _times_seen(values: np.ndarray, months: np.ndarray) -> np.ndarray:
    return np.isfinite(values) @ month_levels(months)


def _without_month_effects(values: np.ndarray, months: np.ndarray) -> np.ndarray:
    """Remove an offset for each calendar month, fitted together with a straight line."""
    belongs = month_levels(months)
    seen = np.maximum(_times_seen(values, months), 1)
    times = np.where(np.isnan(values), np.nan, months)

    def monthly_mean(array: np.ndarray) -> np.ndarray:
        return (np.nan_to_num(array) @ belongs / seen) @ belongs.T

    within = times - monthly_mean(times)
    slope = np.nansum(within * values, axis=1) / np.nansum(within**2, axis=1)
    detrended = values - slope[:, None] * times
    return values - monthly_mean(detrended) + np.nanmean(detrended, axis=1, keepdims=True)


def _shape(curves: Curves, size: np.ndarray) -> dict[str, np.ndarray]:
    variance = np.nanvar(curves.series.values, axis=1)
    variance[variance < ROUNDING**2] = np.nan
    annual = without_rounding(np.hypot(curves["swing"], curves["widening"]))
    semiannual = without_rounding(np.hypot(curves["sine"], curves["cosine"]))
    level = curves["level"] * np.exp(-curves["rate"]) - curves["slope"]
    return {
        "r2": 1 - np.nanmean(curves.residuals**2, axis=1) / variance,
        "level": size * without_rounding(level),
        "amplitude": 2 * size * without_rounding(curves["swing"] - curves["widening"]),
        "phase": np.where(annual, np.angle(np.exp(1j * curves["phase"])), np.nan),
        "semiannual": size * semiannual,
        "semiannual_phase": np.where(
            semiannual, np.arctan2(curves["cosine"], curves["sine"]), np.nan
        ),
    }


def _rates(curves: Curves, size: np.ndarray, fitted_terms: np.ndarray) -> dict[str, np.ndarray]:
    """Changes a year, each with its 95 % interval by the delta method."""
    per_year = 12 / curves.series.half_span
    estimates = {  # each for one unit of u, with the factor that gives its units
        "trend": (_term(curves, "rate"), np.full_like(size, 100)),
        "linear_trend": (_level_change(curves), size),
        "amplitude_change": (_term(curves, "widening"), 2 * size),
        "peak_trend": (_extreme_change(curves, sign=1), size),
        "valley_trend": (_extreme_change(curves, sign=-1), size),
    }
    gradients = np.stack([gradient for (_, gradient), _ in estimates.values()], axis=1)
    widths = half_widths(curves.residuals, curves.influences(gradients), fitted_terms)
    # The phase of a cycle smaller than the noise is fitted to the noise, which inflates the change
    # of amplitude. Its interval is widened to allow for any phase.
    change = list(estimates).index("amplitude_change")
    widths[curves["swing"] < widths[:, change], change] *= _ANY_PHASE
    maps = {}
    for (name, ((value, _), unit)), width in zip(estimates.items(), widths.T, strict=True):
        # Rounding error must not pass for a trend in a constant cell.
        rate, width = without_rounding(value, width), np.maximum(width, ROUNDING)
        for suffix, side in (("", 0), ("_lower", -1), ("_upper", 1)):
            maps[name + suffix] = per_year * unit * (rate + side * width)
    return maps


def _term(curves: Curves, name: str) -> Estimate:
    return curves[name], np.broadcast_to(free_terms([name]), curves.terms.shape)


def _level_change(curves: Curves) -> Estimate:
    level, rate = curves["level"], curves["rate"]
    gradient = np.zeros((len(level), len(TERMS)))
    gradient[:, :3] = np.column_stack([np.sinh(rate), level * np.cosh(rate), np.ones_like(level)])
    return level * np.sinh(rate) + curves["slope"], gradient


def _extreme_change(curves: Curves, sign: int) -> Estimate:
    """Half the change of the cycle's top (or bottom) from the start of the record to its end."""
    change, gradient = np.zeros(len(curves.terms)), np.zeros(curves.terms.shape)
    for end in (-1, 1):
        cycle = sign * curves.at(np.full_like(_SEASON, end), _SEASON)
        change += end * sign * cycle.max(axis=1) / 2
        gradient += end * curves.gradient(end, _SEASON[cycle.argmax(axis=1)]) / 2
    return change, gradient


def _choice(fits: dict[str, Curves], size: np.ndarray, cyclic: np.ndarray) -> dict[str, np.ndarray]:
    """AIC = n ln(RSS / n) + 2 k for each form, and the number of the best."""
    count = fits["full"].series.present.sum(axis=1)
    columns = []
    for name, curves in fits.items():
        square = np.maximum(np.nansum(curves.residuals**2, axis=1) / count, ROUNDING**2)
        aic = count * (np.log(square) + 2 * np.log(size)) + 2 * curves.free.sum(axis=1)
        columns.append(np.where(cyclic | ("swing" not in FORMS[name]), aic, np.nan))
    table = np.column_stack(columns)
    return {"aic": table, "best_form": np.nanargmin(table, axis=1).astype(float)}
