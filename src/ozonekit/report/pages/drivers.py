"""The part of a surrogate's page on its drivers, and on runs left out."""

from calendar import month_abbr
from functools import partial

import numpy as np
import pandas as pd
import xarray as xr

from ozonekit import plot
from ozonekit.atmosphere.time.steps import days_of
from ozonekit.plot.anomalies import departure, usual
from ozonekit.plot.wording import Scale, amount, duration, number, percent
from ozonekit.report.page import Picture, Section, Table, pictured, score_table
from ozonekit.surrogates.effects import effects
from ozonekit.surrogates.model import Surrogate
from ozonekit.surrogates.preparation.cell_matrix import root_areas

_MOST_SHOWN = 6
_VALUES_AT_ONCE = 10_000_000


def runs_table(scores: pd.DataFrame) -> Table:
    scale = Scale.of(scores["rmse"].median(), scores["units"].fillna("").iloc[0])
    rows = scores.assign(rmse_of_means=scores["rmse_of_means"].map(scale.text))
    names, title = "run method rmse rmse_of_means coverage", "RMSE of calendar months' means"
    return Table(
        "Scores with one run left out", score_table(rows, names, scale, rmse_of_means=title), 2
    )


def driver_sections(model: Surrogate, analysis: xr.Dataset | None) -> list[Section]:
    """Each driver's pattern, season and lag, and the record taken apart."""
    if model._core.response is None:
        return []
    found = model.responses()
    found = found.sortby(-found["step_response"].isel(lag=-1))
    shown, units = found.isel(driver=slice(_MOST_SHOWN)), found["pattern"].attrs.get("units", "")
    names = shown["driver"].values.tolist()
    pictures = _taken_apart(model, analysis, names)
    for name in names:
        own = shown.sel(driver=name, drop=True)
        note = f"This is the yearly mean effect of a lasting rise of {number(own['sd'].item())}."
        pictures += pictured(
            f"Pattern of {name}", own["pattern"], note, label="Effect", diverging=True
        )
    pictures += _season_and_lag(shown, units)
    columns = {
        "Driver": found["driver"],
        "Rise": found["sd"],
        "Size of the effect": [
            amount(size, units) for size in found["step_response"].values[:, -1]
        ],
        "Strongest in": [
            month_abbr[month] for month in found["season"].idxmax("month").values.astype(int)
        ],
        "Half is reached": [
            f"after {duration(years)}" if years else "at once"
            for years in found["half_time"].values
        ],
    }
    text = (
        "Each effect is that of raising one driver by its standard deviation in the record, and "
        f"holding it there for {duration(found['lag'].values[-1])}. Where drivers moved together, "
        "their sum is better known than the share of each."
    )
    return [Section("Drivers", text, pictures, [Table("Effects", pd.DataFrame(columns))])]


def _season_and_lag(responses: xr.Dataset, units: str) -> list[Picture]:
    draw = partial(plot.curves, label="Size of the effect", units=units, reference=0)
    seasons = pd.DataFrame(responses["season"].to_pandas().T).rename(lambda n: month_abbr[n][0])
    lags = responses["step_response"].to_pandas().T.iloc[1:].rename_axis("Years after the rise")
    figure = draw(lags, xscale="log", xlim=lags.index[[0, -1]])
    note = "The size is the root mean square over all cells."
    pictures = [Picture("Lag of each effect", figure, note)]
    if len(seasons) > 1:
        pictures.insert(0, Picture("Season of each effect", draw(seasons.rename_axis(None)), note))
    return pictures


def _taken_apart(model: Surrogate, analysis: xr.Dataset | None, names: list[str]) -> list[Picture]:
    layout, observed = model._core.layout, None
    weights, what, units = layout.column_values, "column", "DU"
    if weights is None:
        weights = root_areas(layout.observed) ** 2 / len(model._core.mean)
        what, units = "area mean", layout.observed.attrs.get("units", "")
    dates = model._core.record.dates() if analysis is None else analysis.indexes["time"]
    steps, sums = max(1, _VALUES_AT_ONCE // (layout.observed.size * len(names))), []
    for start in range(0, len(dates), steps):
        piece = effects(model._core, model._core.timeline(dates[start : start + steps]))
        piece = piece.transpose("driver", "time", ...)
        cells = piece.values.reshape(*piece.shape[:2], -1)
        sums.append(cells[..., layout.observed.values.ravel()] @ weights)
    coords = {"driver": piece["driver"].values, "time": dates}
    parts = _anomalies(xr.DataArray(np.hstack(sums), coords, list(coords), attrs={"units": units}))
    lines = {name: parts.sel(driver=name) for name in names}
    note = f"The lines are anomalies of the {what} from its mean seasonal cycle."
    pictures = [Picture("Each driver's part", plot.series(lines, label="Anomaly"), note)]
    if analysis is not None and "column" in analysis:
        total, observed = parts.sum("driver", keep_attrs=True), _anomalies(analysis["column"])
        figure = plot.series({"all drivers": total}, observed=observed, label="Anomaly")
        share = 1 - float((observed - total).var() / (observed.var() or np.nan))
        note += f" In the fit, the drivers explain {percent(max(share, 0))} of their variance."
        pictures.insert(0, Picture("The record and its drivers", figure, note))
    return pictures


def _anomalies(series: xr.DataArray) -> xr.DataArray:
    """The cycle is taken without the trend, which would make it jump at every new year."""
    days = xr.DataArray(days_of(series.indexes["time"]), dims="time").where(series.notnull())
    # Both lose their cycle first, or the seasons of a short record would pass for a trend.
    values, ages = (departure(part, usual(part, part)) for part in (series, days))
    slope = xr.cov(values, ages, "time", ddof=0) / ages.var("time")
    return departure(series, usual(series - slope * (days - days.mean("time")), series))
