"""One model from several runs under different drivers, validated on runs left out.

The runs share their seasons and the drivers' effects. Each has its own weather, which the model
leaves to its interval.
"""

from dataclasses import dataclass, replace
from functools import cache, reduce
from typing import Any

import numpy as np
import pandas as pd

from ozonekit.atmosphere.given_field import as_field
from ozonekit.atmosphere.screening import screened
from ozonekit.atmosphere.time.calendars import TimeIndex, calendar_of
from ozonekit.atmosphere.zonal import check_start_is_kept
from ozonekit.errors import OzonekitError
from ozonekit.numerics.regression import regress
from ozonekit.progress import track
from ozonekit.surrogates.core import Settings, SurrogateCore
from ozonekit.surrogates.methods.baselines import MonthlyCycle, fit_climatology
from ozonekit.surrogates.methods.fit import Fit, Part
from ozonekit.surrogates.methods.registry import BY_RESPONSE
from ozonekit.surrogates.methods.response import FittedRun, decide_starts, fit_response
from ozonekit.surrogates.preparation.cell_matrix import (
    CellMatrix,
    on_grid_of,
    root_areas,
    to_matrix,
)
from ozonekit.surrogates.preparation.drivers import Drivers, prepare_drivers
from ozonekit.surrogates.preparation.fitted_period import Record
from ozonekit.surrogates.preparation.places import Places
from ozonekit.surrogates.preparation.snapshots import Snapshots
from ozonekit.surrogates.preparation.timeline import Timeline
from ozonekit.surrogates.scores import PATTERN_SCALING, RUN_LEFT_OUT, SCORED_YEARS
from ozonekit.surrogates.uncertainty.calibration import calibrate
from ozonekit.surrogates.uncertainty.error_model import CELLS, ErrorModel

_MOST_LEFT_OUT = 4
_LEAST_OWN_TIMES = 6


@dataclass(frozen=True)
class _Run:
    timeline: Timeline  # with its drivers
    values: np.ndarray  # times by cells


def fit_runs(fields: list[Any], drivers: Any, settings: Settings, screen: bool) -> SurrogateCore:
    if not (isinstance(drivers, list | tuple) and len(drivers) == len(fields)):
        raise OzonekitError(
            f"The {len(fields)} runs each need their own drivers. Give drivers= a list of "
            f"{len(fields)}, in the same order."
        )
    if settings.method not in BY_RESPONSE:
        raise OzonekitError(
            f"The method {settings.method!r} takes one run. For several, use 'auto'."
        )
    layout, whole, runs, cautions = _read(fields, screen)
    record = Record.of(whole)
    timelines = [run.timeline for run in runs]
    paths, of_drivers = prepare_drivers(list(drivers), record, timelines, screen)
    together = _together(runs, layout)
    leading = replace(together, timeline=max(timelines, key=len))
    paths, notes = decide_starts(leading, timelines, paths, together.filled)
    del together, leading  # each fit makes its own copy
    runs = [
        replace(run, timeline=replace(run.timeline, drivers_at=path))
        for run, path in zip(runs, paths, strict=True)
    ]
    model = _fit(runs, layout, record, settings)
    note = (
        "The model holds no weather. Unless it is given drivers, it follows those of the first of "
        f"its {len(runs)} runs."
    )
    cautions += of_drivers + record.cautions
    fit = replace(model.fit, cautions=cautions, notes=(note, *notes))
    return replace(model, fit=fit, scores=_left_out_scores(runs, model))


def _read(
    fields: list[Any], screen: bool
) -> tuple[CellMatrix, Timeline, list[_Run], tuple[str, ...]]:
    """The runs on one clock and one set of cells, and all their times together."""
    read: list[tuple[CellMatrix, TimeIndex, np.ndarray]] = []
    cautions = []
    for number, given in enumerate(fields, 1):
        field = as_field(given, series=True)
        check_start_is_kept(field)
        if screen:
            field, set_aside = screened(field.copy(deep=False, data=field.values))
            cautions += [f"{caution} This is in run {number}." for caution in set_aside.cautions]
        read.append(to_matrix(on_grid_of(read[0][0], field, "first run") if read else field))
    layouts, dates, matrices = zip(*read, strict=True)
    layout = _shared_layout(layouts)
    rhythms = [(calendar_of(own), Timeline.of(own).step) for own in dates]
    for number, (calendar, step) in enumerate(rhythms, 1):
        if calendar != rhythms[0][0] or not np.isclose(step, rhythms[0][1], 0.1):
            raise OzonekitError(
                f"Run {number} has the calendar {calendar} and a step of {step:.3g} years, and the "
                f"first has {rhythms[0][0]} and {rhythms[0][1]:.3g}. Convert or resample them."
            )
    whole = Timeline.of(reduce(_extended, sorted(dates, key=lambda own: own[0])))
    observed = layout.observed.values.ravel()
    runs = [
        _Run(Timeline(own, whole.clock.years(own)), one.on_grid(matrix)[:, observed])
        for one, own, matrix in zip(layouts, dates, matrices, strict=True)
    ]
    return layout, whole, runs, tuple(cautions)


def _shared_layout(layouts: tuple[CellMatrix, ...]) -> CellMatrix:
    """The first run's, with the files of all, which the report names and `save` protects."""
    grid = layouts[0].observed.copy()
    sources = (str(one.observed.attrs.get("source", "")) for one in layouts)
    if source := "; ".join(dict.fromkeys(filter(None, sources))):
        grid.attrs["source"] = source
    grid.encoding["source_files"] = tuple(file for one in layouts for file in one.input_files)
    return replace(layouts[0], observed=grid, nonnegative=all(one.nonnegative for one in layouts))


def _extended(dates: TimeIndex, more: TimeIndex) -> TimeIndex:
    return _joined(dates, more[more > dates[-1]])


def _joined(dates: TimeIndex, more: TimeIndex) -> TimeIndex:
    return type(dates)(dates.append(more))  # `append` makes a plain index of a CFTimeIndex


def _counted_once(runs: list[_Run]) -> list[_Run]:
    """Each run without the times at which it repeats an earlier one, as in a shared history."""
    own_parts = []
    for number, run in enumerate(runs):
        is_own = np.ones(len(run.values), dtype=bool)
        for other in runs[:number]:
            _, here, there = np.intersect1d(
                run.timeline.years, other.timeline.years, return_indices=True
            )
            differs = np.abs(run.values[here] - other.values[there]) > 1e-6 * abs(run.values[here])
            is_own[here[np.mean(differs, axis=1) < 0.01]] = False
        if is_own.sum() >= _LEAST_OWN_TIMES or not number:
            own_parts.append(_Run(run.timeline[is_own], run.values[is_own]))
    return own_parts


def _end_to_end(runs: list[_Run]) -> Timeline:
    dates = reduce(_joined, (run.timeline.dates for run in runs))
    return Timeline(dates, np.concatenate([run.timeline.years for run in runs]))


def _together(runs: list[_Run], layout: CellMatrix) -> Snapshots:
    values, grid = np.vstack([run.values for run in runs]), layout.observed
    return Snapshots.of(_end_to_end(runs), values, root_areas(grid), Places.of(grid))


def _fit(runs: list[_Run], layout: CellMatrix, record: Record, settings: Settings) -> SurrogateCore:
    runs = _counted_once(runs)
    together = _together(runs, layout)
    timeline, weights = together.timeline, together.weights
    cuts = np.cumsum([len(run.values) for run in runs])[:-1]
    longest = int(np.argmax([len(run.values) for run in runs]))
    fitted = tuple(FittedRun.of(run.timeline) for run in runs)
    leading = replace(together, timeline=runs[longest].timeline)
    drivers_seen = np.vstack([run.drivers.lasting(run.years) for run in fitted])
    response = fit_response(leading, fitted, together.filled_under(drivers_seen).filled)
    effects = np.vstack([response.series(run.timeline) for run in runs]) @ response.patterns
    months = MonthlyCycle.for_step(record.step)
    seasons = Part(months, months.fit(timeline, together.anomalies - effects))
    residuals = together.anomalies - effects - seasons.series(timeline) @ seasons.patterns

    def errors() -> ErrorModel | None:
        """The longest run's weather, with the variance of all runs'."""
        own = np.split(residuals, cuts)[longest]
        weather = leading.left_by_drivers(own)
        column = layout.column_values
        no_forecast = Fit((replace(seasons, patterns=0 * seasons.patterns),))
        found = calibrate(weather, lambda one: fit_climatology(one, None, 0), no_forecast, column)
        if found is None:
            return None
        total = weights**2 if column is None else column
        pooled, alone = (
            np.mean(np.column_stack([one, one @ total]) ** 2, axis=0)
            for one in map(np.nan_to_num, (residuals, own))
        )
        ratio = (pooled + 1e-24) / (alone + 1e-24)
        return replace(
            found,
            covered=np.array([[timeline.years.min(), timeline.years.max()]]),
            fitted_variance=ratio * found.fitted_variance,
            forecast_variance=ratio * found.forecast_variance,
        )

    fit, drivers = Fit((response, seasons)), runs[0].timeline.drivers_at
    assert isinstance(drivers, Drivers)
    mean, scale = together.mean, together.scale
    return SurrogateCore(settings, layout, record, mean, scale, fit, drivers, cache(errors))


def _pattern_scaling(runs: list[_Run], timeline: Timeline) -> np.ndarray:
    """Least squares on the drivers of the moment, for each cell and calendar month."""
    runs = _counted_once(runs)
    fitted, values = _end_to_end(runs), np.vstack([run.values for run in runs])
    filled = Snapshots.of(fitted, values, np.ones(values.shape[1]))
    design = np.insert(np.vstack([np.asarray(run.timeline.drivers) for run in runs]), 0, 1, axis=1)
    terms = np.insert(np.asarray(timeline.drivers), 0, 1, axis=1)
    predicted = np.zeros((len(timeline), values.shape[1]))
    for month in np.unique(fitted.dates.month):
        rows, asked = fitted.dates.month == month, timeline.dates.month == month
        predicted[asked] = terms[asked] @ regress(design[rows], filled.filled[rows])
    return filled.mean + filled.scale * predicted


def _left_out_scores(runs: list[_Run], model: SurrogateCore) -> pd.DataFrame | None:
    """The error of each run's own times, when predicted from the other runs."""
    rows, areas = [], root_areas(model.layout.observed) ** 2
    units = str(model.layout.observed.attrs.get("units", ""))
    chosen = np.unique(np.linspace(0, len(runs) - 1, _MOST_LEFT_OUT).round().astype(int))
    for number in track(list(chosen), "Leaving out runs"):
        others = runs[:number] + runs[number + 1 :]
        with_run = _counted_once([*others, runs[number]])
        if len(with_run) == len(_counted_once(others)):
            continue
        timeline, truth = with_run[-1].timeline, with_run[-1].values
        refit = _fit(others, model.layout, model.record, model.settings)
        errors = {
            model.settings.method: refit.combined(refit.series(timeline)) - truth,
            PATTERN_SCALING: _pattern_scaling(others, timeline) - truth,
        }
        seen, coverage = ~np.isnan(truth), np.nan
        if refit.calibrate():
            inside = np.abs(errors[model.settings.method]) <= refit.half_width(timeline, CELLS)
            coverage = np.mean(inside[seen])
        spans = (timeline.years - timeline.years[0] + model.record.step / 2) // SCORED_YEARS
        for method, error in errors.items():
            means = pd.DataFrame(error).groupby([spans, np.asarray(timeline.dates.month)])
            rows.append({
                "period": RUN_LEFT_OUT,
                "run": int(number) + 1,
                "method": method,
                "quantity": "field",
                "units": units,
                "rmse": _rmse(error, areas),
                "rmse_of_means": _rmse(means.transform("mean").to_numpy(), areas),
                "coverage": np.nan if method == PATTERN_SCALING else coverage,
            })  # fmt: skip
    return pd.DataFrame(rows) if rows else None


def _rmse(errors: np.ndarray, areas: np.ndarray) -> float:
    return float(np.sqrt(np.nansum(errors**2 * areas) / np.sum(~np.isnan(errors) * areas)))
