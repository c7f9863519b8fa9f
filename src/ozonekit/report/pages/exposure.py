"""The page of `ozonekit exposure`."""

from typing import Any

import pandas as pd

from ozonekit import plot
from ozonekit.checks import counted
from ozonekit.exposure.drift import FEWEST_YEARS
from ozonekit.exposure.exposure import Exposure
from ozonekit.plot.drawing.colours import ERRORS
from ozonekit.plot.wording import (
    Scale,
    capitalised,
    file_names,
    percent,
    settings_line,
)
from ozonekit.report.page import Picture, Report, Section, Table, on_white
from ozonekit.report.verdicts.exposure import last_period, verdict_on

_IN_A_FIGURE, _IN_TIME, _MOST_LEVELS = 14, 3, 3


@on_white
def page_on(exposure: Exposure) -> Report:
    record, means = exposure.record, exposure.means
    last, interval = last_period(exposure), f"{percent(record['level'])} interval"
    largest = f"These are the {_IN_A_FIGURE} largest regions by {record['weighting']}. "
    note = f"{largest * (len(last) > _IN_A_FIGURE)}Bars are {interval}s."
    return Report(
        "exposure",
        "Exposure by region",
        f"The {record['quantity']} is averaged by {record['weighting']}, in "
        f"{counted(means['region'].nunique(), 'region')} and "
        f"{counted(means['start'].nunique(), 'period')}.",
        verdict_on(exposure),
        [section(exposure, last, note, interval) for section in (_means, _shares, _trends)],
        {
            "Read from": file_names(record["inputs"]),
            "Regions": file_names([record["regions"]]),
            "Population": record["population"] or "",
            "Settings": settings_line(record["settings"]),
        },
    )


def _ranked(title: str, rows: pd.DataFrame, value: str, note: str, **options: Any) -> Picture:
    """The intervals of the largest regions, which come first in `rows`."""
    rows = rows.head(_IN_A_FIGURE).sort_values(value, ascending=False).set_index("region")
    figure = plot.intervals(rows[value], rows["lower"], rows["upper"], **options)
    return Picture(title, figure, note)


def _mapped(
    exposure: Exposure,
    title: str,
    values: pd.Series,
    note: str = "",
    wide: bool = False,
    **options: Any,
) -> list[Picture]:
    if len(values) < 2:
        return []
    return [Picture(title, plot.regions(values, exposure.regions, **options), note, wide)]


def _table(rows: pd.DataFrame, value: str, scale: Scale, interval: str, **after: Any) -> Table:
    """Each region's `value` with its interval, and then the columns `after`."""
    table = rows.filter(["region", "above"]).assign(**{value: rows[value].map(scale.text)})
    table[interval] = list(map(scale.span, rows["lower"], rows["upper"]))
    table = table.rename(columns=capitalised).assign(**after)
    return Table("Every region", table, folded=len(table) > _IN_A_FIGURE)


def _means(exposure: Exposure, last: pd.DataFrame, note: str, interval: str) -> Section:
    means, units, regions = exposure.means, exposure.record["units"], last.set_index("region")
    half_width, half = regions["upper"] - regions["mean"], f"Half the {interval}"
    start, end = (last[side].iloc[0].isoformat()[:10] for side in ("start", "end"))
    period = f"Each colour is a region's mean from {start} until {end}."
    if last["covered"].min() < 0.99:
        period += " A region is coloured whole, even if the fused map covers only a part of it."
    pictures = [
        *_mapped(exposure, "Mean", regions["mean"], period, wide=True, label="Mean", units=units),
        *_mapped(exposure, "Uncertainty", half_width, label=half, units=units, cmap=ERRORS),
        _ranked("Regions compared", last, "mean", note, label="Mean", units=units),
    ]
    for region in last["region"][:_IN_TIME]:
        rows = means[means["region"] == region].rename(columns={"start": "time"})
        if len(rows) > 1:
            own = rows.set_index("time")[["mean", "lower", "upper"]].to_xarray()
            mean, bounds = own["mean"].assign_attrs(units=units), (own["lower"], own["upper"])
            figure = plot.series(mean, bounds, label="Mean", interval_name=interval)
            pictures.append(Picture(f"{region} in time", figure))
    further = last[["covered", "extrapolated"]].map(percent).rename(columns=capitalised)
    further["To a station (km)"] = last["station_km"]
    table = _table(last, "mean", Scale.of(last["mean"], units), interval, **further)
    text = f"The last period runs from {start} until {end}. exposure.csv holds every period."
    return Section("Regional means", text, pictures, [table])


def _shares(exposure: Exposure, last: pd.DataFrame, note: str, interval: str) -> Section:
    if exposure.above.empty:
        return Section("")
    rows, pictures = last[["region", "year", "period"]].merge(exposure.above), []
    rows[["share", "lower", "upper"]] *= 100
    rows["above"] = [f"{level:g} {exposure.record['units']}".strip() for level in rows["above"]]
    for level, part in list(rows.groupby("above", sort=False))[:_MOST_LEVELS]:
        shares = part.set_index("region")["share"]
        axis: dict[str, Any] = {"label": "Share", "units": "%"}
        pictures += [
            *_mapped(exposure, f"Above {level}", shares, **axis, limits=(0, 100), cmap=ERRORS),
            _ranked(f"Regions compared, above {level}", part, "share", note, **axis),
        ]
    days = {"Single days above it, expected": rows["days"].round(1)} if "days" in rows else {}
    table = _table(rows.round(1), "share", Scale(1, "%"), interval, **days)
    text = (
        "Each place is tested by its {tested}. A share is the part of a region's {weighting} that "
        "lies above the level, in the last period."
    )
    return Section("Shares above a level", text.format_map(exposure.record), pictures, [table])


def _trends(exposure: Exposure, last: pd.DataFrame, note: str, interval: str) -> Section:
    if exposure.trends.empty or (rows := last[["region", "period"]].merge(exposure.trends)).empty:
        return Section("")
    axis: dict[str, Any] = {"label": "Trend", "units": f"{exposure.record['units']} year-1"}
    pictures = [
        *_mapped(exposure, "Trend", rows.set_index("region")["trend"], **axis, diverging=True),
        _ranked("Trends compared", rows, "trend", note, **axis, reference=0),
    ]
    scale = Scale.of(rows["trend"], axis["units"])
    table = _table(rows, "trend", scale, interval, Years=rows["years"])
    text = (
        f"Each trend is a slope over at least {FEWEST_YEARS} years (period: "
        f"{rows['period'].iloc[0]}). Its interval allows for the variation between years, and for "
        "a slow drift in the map's error."
    )
    return Section("Regional trends", text, pictures, [table])
