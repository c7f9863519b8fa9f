"""The page of `ozonekit emulate`."""

import numpy as np
import pandas as pd
import xarray as xr

from ozonekit import plot
from ozonekit.checks import counted
from ozonekit.plot.drawing import views
from ozonekit.plot.drawing.colours import ERRORS, robust_range
from ozonekit.plot.results import around_the_forecast
from ozonekit.plot.wording import (
    Scale,
    amount,
    name_of,
    number,
    percent,
)
from ozonekit.report.page import Picture, Report, Section, Table, on_white, pictured, score_table
from ozonekit.report.pages.drivers import driver_sections, runs_table
from ozonekit.report.verdicts.emulation import has_runs_left_out, verdict_on
from ozonekit.surrogates.assessment.backtest import Assessment
from ozonekit.surrogates.core import parts_in_words
from ozonekit.surrogates.methods.baselines import CALLED
from ozonekit.surrogates.model import Surrogate
from ozonekit.surrogates.modes import has_modes, mode_table
from ozonekit.surrogates.scores import FITTED, HELD_OUT, best_baseline

_MODES_SHOWN = 2
_QUANTITIES = ("field", "column", "zonal", "median cell", "total mass")


@on_white
def page_on(result: Assessment | Surrogate) -> Report:
    model, assessment = (result.model, result) if isinstance(result, Assessment) else (result, None)
    core, grid = model._core, model._core.layout.observed
    analysis = assessment.analysis if assessment else None
    if assessment:
        sections = [_forecasts(model, assessment), _errors(assessment), _field(assessment.analysis)]
    else:
        sections = [_model_alone(model)]
    return Report(
        "emulate",
        f"Surrogate of {name_of(grid) or 'a field'}",
        f"The method {core.settings.method} was fitted to {counted(core.mean.size, 'cell')}, at "
        f"{core.record}.",
        verdict_on(result),
        [sections[0], *driver_sections(model, analysis), *sections[1:], _modes(model, analysis)],
        {
            "Read from": str(grid.attrs.get("source", "")),
            "Baseline run": str(grid.attrs.get("baseline", "")),
            "Repairs and preparation": str(grid.attrs.get("history", "")).splitlines(),
            "The fit": [*parts_in_words(core), *core.fit.notes],
        },
    )


def _forecasts(model: Surrogate, assessment: Assessment) -> Section:
    analysis, pictures = assessment.analysis, []
    is_tested, has_cells = HELD_OUT in analysis["period"].values, model._core.mean.size > 1
    place = analysis["one_cell"].attrs["place"]
    cell = "The cell that varies most" if has_cells else "The series"
    where = f"The cell is at {place}." if place else ""
    unseen = " The fit saw nothing of the shaded period." * is_tested
    if "column" in analysis:
        note = f"This is the {name_of(analysis['column'])}."
        if is_tested:
            pictures.append(
                Picture("The forecast", plot.column(assessment, zoom=True), note + unseen)
            )
        pictures.append(Picture("Column", plot.column(assessment), note))
    pictures.append(Picture(cell, plot.cell(assessment, zoom=True), f"{where}{unseen}".strip()))
    own, *rivals = analysis["method"].values.tolist()
    methods = [own, *sorted(rivals)]  # climatology keeps the colour that it has above
    errors = plot.series(
        {name: analysis["rmse_in_time"].sel({"method": name}) for name in methods},
        held_out_after=analysis.attrs["fitted_until"],
        label="RMSE",
        xlim=around_the_forecast(analysis),
    )
    pictures.append(Picture("Error at each time", errors, "The RMSE is taken over all cells."))
    if not is_tested:
        return Section("The fit", "No times were held out.", pictures, _scores(model))
    text = f"These forecasts come from a fit that ends on {analysis.attrs['fitted_until']}."
    if model._core.record.end != analysis.attrs["fitted_until"]:
        text += " The saved model has the same settings, and was then fitted on every time."
    return Section("Forecasts of held-out times", text, pictures, _scores(model))


def _scores(model: Surrogate) -> list[Table]:
    if (scores := model.scores) is None:
        return []
    if has_runs_left_out(model):
        return [runs_table(scores)]
    held, fitted = (
        [_score_rows(rows[rows["quantity"] == name]) for name in _QUANTITIES]
        for rows in (scores[scores["period"] == period] for period in (HELD_OUT, FITTED))
    )
    return [
        Table("Scores on held-out times", pd.concat(held[:2]), 2),
        Table("Other scores on held-out times", pd.concat(held[2:]), 2, folded=True),
        Table("Scores on fitted times, which are no measure of skill", pd.concat(fitted), 2, True),
    ]


def _score_rows(rows: pd.DataFrame) -> pd.DataFrame:
    scale = Scale.of(rows["rmse"].median(), next(iter(rows["units"].fillna("")), ""))
    rows = rows.assign(bias=(rows["bias"] / scale.factor).round(6) * scale.factor)
    names = "quantity method rmse r2 bias change_from_mean coverage interval_score"
    return score_table(rows.reindex(columns=names.split()), names, scale)


def _errors(assessment: Assessment) -> Section:
    analysis = assessment.analysis
    period = HELD_OUT if HELD_OUT in analysis["period"].values else FITTED
    scored = analysis[["rmse", "bias"]].sel(period=period, drop=True)
    own = scored.isel(method=0, drop=True)
    pictures = [
        *pictured("RMSE", own["rmse"], squared=True, label="RMSE", cmap=ERRORS),
        *pictured(
            "Bias",
            own["bias"],
            "The bias is the surrogate minus the data.",
            label="Bias",
            diverging=True,
        ),
    ]
    if period == HELD_OUT and (contest := best_baseline(assessment.scores)):
        errors = own["rmse"], scored["rmse"].sel({"method": contest.rival}, drop=True)
        (mine, how), (theirs, _) = (views.flattened(error, squared=True) for error in errors)
        pictures += pictured(
            f"Against {contest.rival_name(CALLED)}",
            (mine - theirs).assign_attrs(mine.attrs),
            f"Below zero, the surrogate is better. {how}",
            label="Difference in RMSE",
            diverging=True,
        )
    if views.is_three_dimensional(own["rmse"]):
        lowest = views.lowest_level(own["rmse"])
        pictures += pictured("RMSE at the lowest level", *lowest, True, label="RMSE", cmap=ERRORS)
    text = f"These errors are over the {period.replace(' ', '-')} times."
    return Section("Where the errors lie", text, pictures)


def _field(analysis: xr.Dataset) -> Section:
    pictures = [
        *_means(analysis["mean"]),
        *pictured(
            "Standard deviation in time", analysis["sd"], squared=True, label="Standard deviation"
        ),
    ]
    departures = analysis["seasonal_mean"] - analysis["mean"]
    departures.attrs = analysis["mean"].attrs
    seasons = {
        str(name): views.flattened(departures.sel(season=name, drop=True))
        for name in departures["season"].values
    }
    limits = robust_range([flat.values for flat, _ in seasons.values()])
    for name, (flat, how) in seasons.items():
        note = f"This is the season's mean minus the mean of all times. {how}"
        pictures += pictured(name, flat, note, label="Anomaly", diverging=True, limits=limits)
    if "centre_of_mass" in analysis and analysis["centre_of_mass"].notnull().any():
        centres = analysis["centre_of_mass"].dropna("band", how="all")
        figure = plot.series(centres, label="Altitude")
        pictures.append(
            Picture("Centre of mass", figure, "The tropics lie within 20° of the equator.")
        )
    return Section("The data", pictures=pictures)


def _means(mean: xr.DataArray) -> list[Picture]:
    pictures = pictured("Mean", mean, label="Mean")
    if views.is_three_dimensional(mean):
        pictures += pictured("Mean at the lowest level", *views.lowest_level(mean), label="Mean")
    return pictures


def _model_alone(model: Surrogate) -> Section:
    layout, dates = model._core.layout, model._core.record.dates()
    pictures = _means(layout.labelled(layout.on_grid(model._core.mean)))
    if layout.column_values is not None:
        interval = model.column_interval(dates) if model._core.calibrate() else None
        column = plot.series({"model": model.column(dates)}, interval, label="Column")
        pictures.insert(0, Picture("Column", column, "The model is shown over its fitted period."))
    return Section(
        "The model",
        "A saved model holds none of the data, so only its own values are shown.",
        pictures,
        _scores(model),
    )


def _modes(model: Surrogate, analysis: xr.Dataset | None) -> Section:
    pictures, tables, units = [], [], model._core.layout.observed.attrs.get("units")
    if has_modes(model._core) and len(table := mode_table(model._core)):
        note = "Each is for one time step. A mode outside the circle grows."
        pictures.append(Picture("Eigenvalues", plot.spectrum(model), note))
        modes = model.modes().isel(mode=slice(_MODES_SHOWN))
        for mode, period in zip(modes["mode"].values, modes["period"].values, strict=True):
            note = f"Its period is {number(period)} years." if np.isfinite(period) else ""
            pattern = modes["pattern"].sel(mode=mode, drop=True)
            pictures += pictured(
                f"DMD mode {mode}", pattern, note, label="Amplitude", diverging=True
            )
        pictures.append(_in_time("DMD modes in time", modes["series"]))
        columns = {
            "Mode": table["mode"],
            "Period (years)": table["period"],
            "Decay time (years; growth is negative)": table["decay_time"],
            "Amplitude": [amount(size, units) for size in table["amplitude"]],
        }
        tables.append(Table("DMD modes", pd.DataFrame(columns)))
    if analysis is not None and "pod_pattern" in analysis and model._core.mean.size > 1:
        leading = analysis.isel(pod_mode=slice(_MODES_SHOWN))
        for mode, share in leading["pod_share"].to_series().items():
            note = f"It holds {percent(share)} of the variance."
            pattern = leading["pod_pattern"].sel(pod_mode=mode, drop=True)
            pictures += pictured(
                f"POD mode {mode}", pattern, note, label="Amplitude", diverging=True
            )
        series = leading["pod_series"].dropna("time", how="all").rename(pod_mode="mode")
        pictures.append(_in_time("POD modes in time", series))
    text = "POD modes, also called EOFs, are the patterns that hold most of the variance."
    text += " A DMD mode is a pattern with one period and one rate of decay." * bool(tables)
    return Section("Modes", text, pictures, tables)


def _in_time(title: str, series: xr.DataArray) -> Picture:
    lines = {f"mode {mode}": series.sel(mode=mode) for mode in series["mode"].values}
    return Picture(title, plot.series(lines, label="Coefficient"))
