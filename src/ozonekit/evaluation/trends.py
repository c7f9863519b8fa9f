"""Maps of trends: the model of Sun and Archibald (2021), or the LOTUS regression, in every cell."""

import logging
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from ozonekit.atmosphere.given_field import as_field
from ozonekit.atmosphere.screening import over_screened
from ozonekit.atmosphere.space.grids import area_weights
from ozonekit.atmosphere.space.labels import grid_of
from ozonekit.atmosphere.time.calendars import (
    Clock,
    TimeIndex,
    as_dates,
    format_date,
    month_numbers,
    within,
)
from ozonekit.atmosphere.time.steps import Step, usual_gap
from ozonekit.errors import OzonekitError, OzonekitWarning
from ozonekit.evaluation.trend_drivers import Proxies
from ozonekit.evaluation.trend_estimates import (
    FORMS,
    SEASONAL_MONTHS,
    SPANNED,
    WITH_INTERVALS,
    estimate_trends,
    fittable,
    span,
)
from ozonekit.evaluation.trend_regression import Regression
from ozonekit.progress import track

_log = logging.getLogger(__name__)

_COMPLETE_SHARE = 0.75  # of a month's steps
_MOST_VALUES = 500_000_000
_BLOCK_VALUES = 400_000
_MAPS = {  # name: (meaning, units, with {} for the field's own)
    "r2": ("share of the variance that the fit explains", "1"),
    "level": ("level at the start, a0", "{}"),
    "trend": ("relative trend, 12 a1", "percent year-1"),
    "linear_trend": ("mean trend of the level", "{} year-1"),
    "amplitude": ("peak to valley of the annual harmonic at the start, 2 b0", "{}"),
    "amplitude_change": ("trend of the amplitude, 24 b1", "{} year-1"),
    "peak_trend": ("mean trend of the seasonal peak", "{} year-1"),
    "valley_trend": ("mean trend of the seasonal valley", "{} year-1"),
    "phase": ("phase of the annual harmonic, phi1", "radian"),
    "semiannual": ("size of the half-yearly harmonic, c0", "{}"),
    "semiannual_phase": ("phase of the half-yearly harmonic, phi2", "radian"),
    "aic": ("Akaike information criterion", "1"),
    "best_form": ("form with the least AIC", "1"),
}
_REGRESSION_MAPS = {
    "mean": ("mean of the calendar months' means", "{}"),
    "trend": ("relative trend", "percent year-1"),
    "linear_trend": ("trend", "{} year-1"),
    "trend_before": ("relative trend before the turnaround", "percent (10 year)-1"),
    "trend_after": ("relative trend after the turnaround", "percent (10 year)-1"),
    "linear_trend_before": ("trend before the turnaround", "{} (10 year)-1"),
    "linear_trend_after": ("trend after the turnaround", "{} (10 year)-1"),
    "effect": ("relative effect of one unit of the driver", "percent"),
    "linear_effect": ("effect of one unit of the driver", "{}"),
    "lag_one": ("correlation of the errors from one step to the next", "1"),
}


def trend_maps(
    field: xr.DataArray | xr.Dataset,
    start: str | None,
    end: str | None,
    screen: bool,
    proxies: Proxies | None,
    turnaround: tuple[int, int] | None,
) -> xr.Dataset:
    """The result of `ok.trends`, once the drivers are read."""
    field, dates = _checked_period(as_field(field, series=True), start, end)
    cell = grid_of(field)
    numbers, monthly, cautions = _monthly(field, dates, screen)
    values = monthly.reshape(len(numbers), -1).T
    period = {"start": format_date(dates.min()), "end": format_date(dates.max())}
    if proxies is None and turnaround is None:
        result = _curves(values, numbers - numbers[0], cell)
        need = "17 complete months in a row, or 6 yearly values,"
    else:
        result, others = _regressed(values, numbers, cell, proxies, turnaround)
        cautions += others
        need = "4 values more than it has calendar months, lines, levels and drivers,"
    if result is None:
        raise OzonekitError(
            f"No cell has enough values for a trend from {period['start']} to {period['end']}. "
            f"A trend needs {need} across two thirds of the period. Give a longer record, or "
            "a period that the cells share."
        )
    record = {key: field.attrs[key] for key in ("quantity", "history") if key in field.attrs}
    record["field"] = str(field.attrs.get("long_name") or field.name or "")
    if cautions:
        record["set_aside"] = "\n".join(cautions)
    result.attrs |= record | period
    return result


def _pieces(
    values: np.ndarray, times: np.ndarray | slice = slice(None)
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Blocks of the series with values: their numbers, and their `times` in double precision."""
    size = max(_BLOCK_VALUES // values.shape[1], 1)
    filled = np.flatnonzero(np.isfinite(values).any(axis=1))
    for first in track(range(0, len(filled), size), "Fitting trends"):
        rows = filled[first : first + size]
        piece = np.array(values[rows][:, times], dtype=float, order="C")
        piece[np.isinf(piece)] = np.nan
        yield rows, piece


def _store(
    maps: dict[str, np.ndarray], found: dict[str, np.ndarray], cells: np.ndarray, count: int
) -> None:
    for name, values in found.items():
        if name not in maps:
            maps[name] = np.full((count, *values.shape[1:]), np.nan)
        maps[name][cells] = values


def _curves(values: np.ndarray, months: np.ndarray, cell: xr.DataArray) -> xr.Dataset | None:
    maps: dict[str, np.ndarray] = {}
    least_span = SPANNED * span(np.fmax.reduce(values, keepdims=True), months)
    for rows, piece in _pieces(values):
        cells = np.flatnonzero(fittable(piece, months) & (span(piece, months) >= least_span))
        if len(cells):
            _store(maps, estimate_trends(piece[cells], months), rows[cells], len(values))
    if not maps:
        return None
    _note_omissions(maps)
    result = _labelled(maps, _MAPS, cell, form=list(FORMS))
    result["best_form"].attrs |= {
        "flag_values": np.arange(len(FORMS), dtype=float),
        "flag_meanings": " ".join(FORMS),
    }
    result.attrs["title"] = "Trends and seasonal cycles"
    return result.assign(_area_mean(values, months, cell))


def _regressed(
    values: np.ndarray,
    months: np.ndarray,
    cell: xr.DataArray,
    proxies: Proxies | None,
    turnaround: tuple[int, int] | None,
) -> tuple[xr.Dataset | None, tuple[str, ...]]:
    """The maps, and the warnings given about the drivers."""
    held = months[np.isfinite(values).any(axis=0)]
    if len(held) < 2:
        return None, ()
    proxies = proxies.at(held) if proxies else Proxies([], held, np.empty((len(held), 0)))
    regression = Regression(proxies.months, turnaround)
    proxies = proxies.beside(regression.terms)
    maps: dict[str, np.ndarray] = {}
    for rows, piece in _pieces(values, np.searchsorted(months, regression.months)):
        cells, found = regression.estimate(piece, proxies.values)
        _store(maps, found, rows[cells], len(values))
    if not maps:
        return None, ()
    for caution in proxies.cautions:
        warnings.warn(caution, OzonekitWarning, stacklevel=4)
    for period in regression.periods:
        if empty := np.isnan(maps[f"linear_trend{period}"]).sum():
            _log.info(
                "%s cells have too few values, or span under two thirds of the period, and get no "
                "`trend%s`.",
                f"{empty:,} of {len(values):,}",
                period,
            )
    result = _labelled(maps, _REGRESSION_MAPS, cell, driver=proxies.names)
    result.attrs["title"] = "Trends by regression"
    if turnaround:
        result.attrs["turnaround"] = list(turnaround)
    return result, proxies.cautions


def widened(maps: Any, name: str, added: Any) -> dict[str, Any]:
    """The bounds of the trend `name`, and of its twin in percent, with a further half-width."""
    own = np.maximum(maps[f"{name}_upper"] - maps[name], np.finfo(float).tiny)
    factor, bounds = np.hypot(own, added) / own, {}
    for trend in {name, name.removeprefix("linear_")}:
        for key in (f"{trend}_lower", f"{trend}_upper"):
            bounds[key] = maps[key].copy()
            bounds[key][...] = maps[trend] + factor * (maps[key] - maps[trend])
    return bounds


def trend_summary(maps: xr.Dataset) -> pd.DataFrame:
    """For each map of `trends`: its mean by area, its quartiles over cells, and for a trend the
    share of cells in which the interval lies above, or below, zero. With `area_mean`, also the
    trends of that one series, and their 95 % intervals."""
    weights, overall = area_weights(maps["r2" if "r2" in maps else "lag_one"]), {}
    if "area_mean" in maps:
        overall = estimate_trends(maps["area_mean"].values[None], maps["month"].values)
        for name in ("linear_trend", "peak_trend", "valley_trend"):
            overall |= widened(overall, name, maps["area_mean"].attrs.get("drift", 0))
    rows = []
    names = ("r2", "level", "amplitude", *WITH_INTERVALS) if "r2" in maps else _REGRESSION_MAPS
    parts = [(name, name, maps) for name in names if name in maps and "effect" not in name]
    for driver in maps["driver"].values if "effect" in maps else ():
        one = maps.sel(driver=driver)
        parts += [(f"{name} of {driver}", name, one) for name in ("effect", "linear_effect")]
    for label, name, source in parts:
        found = source[name]
        cells = int(found.count())
        if not cells:
            continue
        mean = found.mean() if weights is None else found.weighted(weights).mean()
        row = {"map": label, "units": found.attrs["units"], "cells": cells, "mean": float(mean)}
        quartiles = np.nanquantile(found, [0.25, 0.5, 0.75])
        row |= dict(zip(("lower_quartile", "median", "upper_quartile"), quartiles, strict=True))
        if f"{name}_lower" in maps:
            row["rising"] = int((source[f"{name}_lower"] > 0).sum()) / cells
            row["falling"] = int((source[f"{name}_upper"] < 0).sum()) / cells
        if name in WITH_INTERVALS and overall:
            row["of_area_mean"] = overall[name].item()
            row |= {side: overall[f"{name}_{side}"].item() for side in ("lower", "upper")}
        rows.append(row)
    return pd.DataFrame(rows)


def form_summary(maps: xr.Dataset) -> pd.DataFrame:
    """For each form: its terms, its mean AIC above the best, and the share of cells it wins."""
    if "aic" not in maps:  # a regression has one form
        return pd.DataFrame(columns=["form", "terms", "aic_above_best", "best_in"])
    aic = maps["aic"].values.reshape(-1, len(FORMS))
    aic = pd.DataFrame(aic).dropna(how="all")
    return pd.DataFrame(
        {
            "form": list(FORMS),
            "terms": [len(terms) for terms in FORMS.values()],
            "aic_above_best": aic.sub(aic.min(axis=1), axis=0).mean(),
            "best_in": np.bincount(aic.idxmin(axis=1), minlength=len(FORMS)) / len(aic),
        }
    )


def _checked_period(
    field: xr.DataArray, start: str | None, end: str | None
) -> tuple[xr.DataArray, TimeIndex]:
    if field.dtype.kind not in "fiu":
        raise OzonekitError(f"The field holds {field.dtype} values; trends need numbers.")
    dates = as_dates(field["time"])
    inside = within(dates, start, end)
    if not inside.any():
        raise OzonekitError(
            f"The field runs from {format_date(dates.min())} to {format_date(dates.max())}, with "
            f"no time from {start or 'its start'} to {end or 'its end'}. Change the period."
        )
    if not (inside.all() and dates.is_monotonic_increasing):
        rows = np.flatnonzero(inside)[dates[inside].argsort()]
        field, dates = field.isel(time=rows), dates[rows]
    if dates.has_duplicates:
        repeated = format_date(dates[dates.duplicated()][0])
        raise OzonekitError(f"The field has {repeated} more than once. Drop the repeats.")
    values = field.size // len(dates) * len(np.unique(month_numbers(dates)))
    if values > _MOST_VALUES:
        raise OzonekitError(
            f"The field has {values:,} monthly values, and the limit is {_MOST_VALUES:,}. "
            "Choose a level, a region or a period."
        )
    return field, dates


def _monthly(
    field: xr.DataArray, dates: TimeIndex, screen: bool
) -> tuple[np.ndarray, np.ndarray, tuple[str, ...]]:
    """Month numbers, the field's mean in each with time first, and what was set aside."""
    numbers = month_numbers(dates)
    months, first = np.unique(numbers, return_index=True)
    needed = None
    if len(months) < len(numbers):
        hours = usual_gap(24 * np.diff(Clock.starting_at(dates).days(dates)))
        needed = np.floor(_COMPLETE_SHARE * 24 * np.asarray(dates.days_in_month)[first] / hours)
        _log.info(
            "Averaged %s values to months; a month with under %.0f %% of its steps is missing.",
            Step.fitting(hours).adjective,
            100 * _COMPLETE_SHARE,
        )

    def means(piece: xr.DataArray) -> np.ndarray:
        values = piece.variable.transpose("time", ...).values
        if needed is None:
            return values
        own, starts = np.unique(month_numbers(as_dates(piece["time"])), return_index=True)
        found = []
        for steps, least in zip(
            np.split(values, starts[1:]), needed[np.isin(months, own)], strict=True
        ):
            seen = np.isfinite(steps)
            count = np.where(seen.sum(axis=0) >= max(least, 1), seen.sum(axis=0), np.nan)
            found.append(steps.sum(axis=0, where=seen, dtype=float) / count)
        return np.array(found)

    pieces, cautions = over_screened(field, means, screen, numbers)
    return months, pieces[0] if len(pieces) == 1 else np.concatenate(pieces), cautions


def _area_mean(values: np.ndarray, months: np.ndarray, cell: xr.DataArray) -> xr.Dataset:
    """The mean of a map's cells, unless gaps that differ between cells would give it a trend."""
    weights, present = area_weights(cell), np.isfinite(values)
    cells, steps = present.any(axis=1), present.any(axis=0)
    if weights is None or weights.dims != cell.dims or present.sum() < cells.sum() * steps.sum():
        return xr.Dataset()
    area = weights.values.ravel()[cells]
    series = np.array([area @ step[cells] for step in values.T]) / area.sum()
    attrs = {"long_name": "mean over the area", "units": cell.attrs.get("units", "1")}
    month = ("month", months, {"long_name": "months since the start"})
    return xr.Dataset({"area_mean": ("month", series, attrs)}, {"month": month})


def _note_omissions(maps: dict[str, np.ndarray]) -> None:
    fitted = np.isfinite(maps["linear_trend"])
    omissions = {
        "have too few values, or span under two thirds of the period, and are not fitted": ~fitted,
        f"have under {SEASONAL_MONTHS} calendar months seen twice: they get a trend and no cycle": (
            fitted & np.isnan(maps["amplitude"])
        ),
        "have a level that reaches zero: they get `linear_trend` and no `trend` in percent": (
            fitted & np.isnan(maps["trend"])
        ),
    }
    for reason, cells in omissions.items():
        if cells.any():
            _log.info("%s of %s cells %s.", f"{cells.sum():,}", f"{len(cells):,}", reason)


def _labelled(
    maps: dict[str, np.ndarray],
    meanings: dict[str, tuple[str, str]],
    cell: xr.DataArray,
    **extra: list[str],
) -> xr.Dataset:
    """`extra` is the one further dimension that some maps have."""
    variables = {}
    for name, (meaning, units) in meanings.items():
        labels = {f"{name}_{side}": f"{meaning}: {side} 95 % bound" for side in ("lower", "upper")}
        for key, label in ({name: meaning} | labels).items():
            if (values := maps.get(key)) is not None:
                variables[key] = (
                    (*cell.dims, *list(extra) * (values.ndim - 1)),
                    values.reshape(cell.shape + values.shape[1:]),
                    {"long_name": label, "units": units.format(cell.attrs.get("units", "1"))},
                )
    further = {name: xr.Variable(name, np.array(along)) for name, along in extra.items() if along}
    return xr.Dataset(variables | further, cell.coords)
