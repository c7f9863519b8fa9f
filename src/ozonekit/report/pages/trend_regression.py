"""The page of `ozonekit trends` with drivers or a turnaround."""

import numpy as np
import pandas as pd
import xarray as xr

from ozonekit import plot
from ozonekit.atmosphere.space.grids import find_axis
from ozonekit.atmosphere.space.levels import vertical_dim
from ozonekit.plot import fields
from ozonekit.plot.drawing import views
from ozonekit.plot.drawing.colours import robust_range
from ozonekit.report.page import Picture, Section, Table, pictured
from ozonekit.report.trend_tables import summary_in_words
from ozonekit.report.verdicts.trends import regression_terms

_BANDS = {"60°S to 35°S": (-60, -35), "20°S to 20°N": (-20, 20), "35°N to 60°N": (35, 60)}
_WILD = 0.02  # share of trends at each end, where percentages of little ozone swamp the rest
_SIDES = ("", "_lower", "_upper")


def sections(maps: xr.Dataset) -> list[Section]:
    lines, effect, drivers, _ = regression_terms(maps)
    summary, note = summary_in_words(maps)
    # One colour bar serves both periods, so that they can be compared by eye.
    limits = robust_range([views.flattened(maps[name])[0] for name in lines], _WILD)
    trends = [
        one for name in reversed(lines) for one in _drawn(maps, name, lines[name], "Trend", limits)
    ]
    effects = [
        one
        for name in drivers
        for one in _drawn(maps.sel(driver=name), effect, f"Effect of {name}", "Effect")
    ]
    memory = pictured(
        "Autocorrelation of the residuals", maps["lag_one"], label="Lag-one correlation"
    )
    bands = (
        "Each line is the mean over a band of latitudes. Its shaded 95 % interval assumes that "
        "the cells' errors move together."
    )
    return [
        Section("Trends", pictures=trends, tables=[Table("Over all cells", summary, 2, note=note)]),
        Section("Profiles by band", bands, _profiles(maps, lines)),
        Section("Drivers", "Each effect is for one unit of its driver.", effects),
        Section("The fit", pictures=[*pictured("Mean", maps["mean"], label="Mean"), *memory]),
    ]


def _drawn(
    maps: xr.Dataset, name: str, title: str, label: str, limits: tuple[float, float] | None = None
) -> list[Picture]:
    found = maps[name].squeeze()
    if not found.ndim:
        parts = (pd.Series({label: maps[name + side].item()}) for side in _SIDES)
        figure = plot.intervals(*parts, units=found.attrs["units"], reference=0)
        return [Picture(title, figure, "The line is the 95 % interval.")]
    figure = plot.trend(maps, name, label=label, limits=limits)
    return [Picture(title, figure, fields.trend_note(found), wide=label == "Trend")]


def _profiles(maps: xr.Dataset, lines: dict[str, str]) -> list[Picture]:
    vertical, latitude = vertical_dim(maps["mean"].squeeze()), find_axis(maps["mean"], "latitude")
    if vertical is None or latitude not in maps.dims:
        return []
    pictures, others = [], [dim for dim in maps["mean"].dims if dim != vertical]
    for band, (south, north) in _BANDS.items():
        inside = (maps[latitude] >= south) & (maps[latitude] <= north)
        weights = inside * np.cos(np.deg2rad(maps[latitude]))
        means = {
            title.removeprefix("Trend "): [
                maps[name + side].weighted(weights).mean(others, keep_attrs=True) for side in _SIDES
            ]
            for name, title in lines.items()
        }
        if any(mean.count() for mean, _, _ in means.values()):
            pictures.append(Picture(band, fields.profiles(means, "Trend")))
    return pictures
