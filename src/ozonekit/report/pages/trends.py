"""The page of `ozonekit trends`."""

import json

import pandas as pd
import xarray as xr

from ozonekit import plot
from ozonekit.checks import counted
from ozonekit.plot.drawing import views
from ozonekit.plot.drawing.colours import ERRORS
from ozonekit.plot.fields import trend_note
from ozonekit.plot.wording import file_names
from ozonekit.report.page import Picture, Report, Section, Table, on_white, pictured
from ozonekit.report.pages import trend_regression
from ozonekit.report.trend_tables import SHAPES, TRENDS, forms_in_words, summary_in_words
from ozonekit.report.verdicts.trends import is_regression, months_of, verdict_on


@on_white
def page_on(maps: xr.Dataset) -> Report:
    verdict = verdict_on(maps)
    if is_regression(maps):
        fitted, sections = maps["mean"], trend_regression.sections(maps)
    else:
        fitted, sections = maps["linear_trend"], _sections(maps)
    start, end = months_of(maps)
    return Report(
        "trends",
        f"Trends in {maps.attrs.get('field') or 'a field'}",
        f"Trends were fitted in {counted(int(fitted.count()), 'cell')}, from {start} to {end}.",
        verdict,
        sections,
        {
            "Read from": file_names(json.loads(maps.attrs.get("ozonekit_inputs", "[]"))),
            "Repairs": str(maps.attrs.get("history", "")).splitlines(),
        },
    )


def _sections(maps: xr.Dataset) -> list[Section]:
    (summary, of_summary), (forms, of_forms) = summary_in_words(maps), forms_in_words(maps)
    shapes = [
        *pictured(SHAPES["level"], maps["level"], label="Level"),
        *pictured(
            SHAPES["amplitude"], maps["amplitude"], "It is from peak to valley.", label="Amplitude"
        ),
        *pictured("Variance that the fit explains", maps["r2"], label="R²", limits=(0, 1)),
    ]
    return [
        Section(
            "Trends",
            pictures=_trends(maps),
            tables=[Table("Over all cells", summary, 2, note=of_summary)],
        ),
        Section("The fit", "", shapes, [Table("Forms compared", forms, note=of_forms)]),
    ]


def _trends(maps: xr.Dataset) -> list[Picture]:
    slope = maps["linear_trend"].squeeze()
    titles = {name: title for name, title in TRENDS.items() if maps[name].count()}
    if not slope.ndim:
        names = [name for name in titles if name != "trend"]
        parts = (
            pd.Series(
                {titles[name].split()[-1].lower(): maps[name + side].item() for name in names}
            )
            for side in ("", "_lower", "_upper")
        )
        figure = plot.intervals(*parts, label="Trend", units=slope.attrs["units"], reference=0)
        return [Picture("Trends and their 95 % intervals", figure)]
    note = trend_note(slope)
    pictures = [
        Picture(title, plot.trend(maps, name), note, name == "linear_trend")
        for name, title in titles.items()
    ]
    if views.is_three_dimensional(slope):
        lowest, where = views.lowest_level(slope)
        level = maps.sel({dim: lowest[dim] for dim in set(slope.dims) - set(lowest.dims)})
        note = f"{where} {trend_note(lowest)}"
        pictures.insert(1, Picture("Trend at the lowest level", plot.trend(level), note))
    half_width = (maps["linear_trend_upper"] - maps["linear_trend_lower"]) / 2
    half_width.attrs = slope.attrs
    note = "This is half the width of the trend's 95 % interval."
    pictures += pictured(
        "Uncertainty of the trend", half_width, note, label="Uncertainty", cmap=ERRORS
    )
    if "area_mean" in maps:
        count = int(maps["month"].max()) + 1
        dates = xr.date_range(months_of(maps)[0], periods=count, freq="MS", use_cftime=True)
        mean = maps["area_mean"].assign_coords(month=dates[maps["month"].values])
        figure = plot.series(mean.rename(month="time"), label="Mean")
        pictures.append(Picture("Mean over the area", figure))
    return pictures
