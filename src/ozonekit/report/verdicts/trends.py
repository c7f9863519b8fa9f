"""Whether a field rises or falls, and where not to trust its trends."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
import xarray as xr

from ozonekit.checks import counted
from ozonekit.errors import OzonekitError
from ozonekit.evaluation.trends import trend_summary
from ozonekit.evaluation.verdicts import Verdict
from ozonekit.plot.wording import (
    Scale,
    amount,
    capitalised,
    listed,
    number,
    percent,
)

_BY_CHANCE = 0.05
_POOR_R2 = 0.5
_SHORT_YEARS = 10
_SIDES = ("", "_lower", "_upper")
_COUNTED = "A cell counts as rising or falling if its 95 % interval excludes zero."
_ANY_CELL = (
    f"With no trend at all, {percent(_BY_CHANCE)} of the cells would still show one by chance, and "
    "neighbours tend to do so together."
)


def verdict_on(maps: xr.Dataset) -> Verdict:
    if is_regression(maps):
        return _on_regression(maps)
    if not {"linear_trend", "level", "aic"} <= set(maps):
        raise OzonekitError("The only Dataset with a report is of trends. Give that of ok.trends.")
    return _on_cycle_and_trend(maps)


def is_regression(maps: xr.Dataset) -> bool:
    return {"mean", "lag_one"} <= set(maps)


def months_of(maps: xr.Dataset) -> list[str]:
    """The first and the last, as YYYY-MM."""
    return ["-".join(maps.attrs[key].split("-")[:2]) for key in ("start", "end")]


def _on_cycle_and_trend(maps: xr.Dataset) -> Verdict:
    row = trend_summary(maps).set_index("map").loc["linear_trend"]
    cells, units = int(row["cells"]), row["units"]
    evidence, cautions = [], maps.attrs.get("set_aside", "").splitlines()
    if cells == 1:
        found = [float(maps[f"linear_trend{side}"].max()) for side in _SIDES]
        is_clear = bool(row["rising"] or row["falling"])
        way = "rises" if row["rising"] else "falls"
        headline = f"The series {way}, and its 95 % interval excludes zero."
        evidence.append(f"The trend is {_with_interval(found, units)}.")
    else:
        is_clear = row["rising"] + row["falling"] > 2 * _BY_CHANCE
        headline = f"The field {_shares(row)}."
        evidence.append(
            f"{_COUNTED} The mean of the cells' trends is {amount(row['mean'], units)}."
        )
        evidence += on_area_mean(row)
        cautions.append(_ANY_CELL)
    evidence.append(_against_baseline(maps, cells))
    if poor := int((maps["r2"] < _POOR_R2).sum()):
        where = f" in {percent(poor / cells)} of the cells" if cells > 1 else ""
        cautions.append(f"The fit explains under half of the variance{where}.")
    if empty := maps["linear_trend"].size - cells:
        cautions.append(f"The record is too thin or short for a trend in {counted(empty, 'cell')}.")
    start, end = np.array(months_of(maps), "datetime64[M]")
    if (years := ((end - start).astype(int) + 1) / 12) < _SHORT_YEARS:
        cautions.append(
            f"In a record of only {number(years)} years, a slow cycle can look like a trend."
        )
    cautions += [
        "The trend is one rate for the whole period. It shows no turn, and is not a forecast.",
        "The intervals allow for scatter, autocorrelation and the drift of the map's error at "
        "held-out stations, but not for a drift that all stations share."
        if "map_error" in maps.attrs
        else "The intervals allow for scatter and autocorrelation, but not for the drift of an "
        "instrument or a model.",
    ]
    headline = headline if is_clear else "No trend stands out from chance."
    return Verdict("neutral", headline, evidence, cautions)


def on_area_mean(row: pd.Series) -> list[str]:
    """The trend of the mean over the area, if that row of the summary has one."""
    if pd.isna(row.get("of_area_mean")):
        return []
    trend = _with_interval(row[["of_area_mean", "lower", "upper"]], row["units"])
    return [f"The mean over the area changes by {trend}."]


def _shares(row: pd.Series) -> str:
    return f"rises in {percent(row['rising'])} of the cells, and falls in {percent(row['falling'])}"


def _with_interval(values: Iterable[float], units: str) -> str:
    trend, lower, upper = values
    scale = Scale.of([lower, upper], units)
    value = scale.text(trend) if trend else amount(0, units)
    return f"{value} (95 % interval: {scale.span(lower, upper)})"


def _against_baseline(maps: xr.Dataset, cells: int) -> str:
    """Each pair of forms differs only in the trend. The second is for cells with no cycle."""
    aic = maps["aic"].to_dataset("form")
    gain = (aic["no_trend"] - aic["fixed_amplitude"]).fillna(aic["constant"] - aic["no_cycle"])
    wins = int((gain > 0).sum())
    outcome = f"the trend in {percent(wins / cells)} of the cells"
    if cells == 1:
        outcome = "the trend" if wins else "that simpler fit"
    return (
        "No data are held out, since a trend describes the record itself. Against the same fit "
        f"without a trend, Akaike's criterion (AIC) prefers {outcome}. It is a laxer test than "
        "the interval."
    )


def regression_terms(maps: xr.Dataset) -> tuple[dict[str, str], str, list[str], pd.DataFrame]:
    """Each trend's title by its name, the name of the effects, the drivers, and their summary."""
    lines = {"trend": "Trend"}
    if "turnaround" in maps.attrs:
        end, start = maps.attrs["turnaround"]
        lines = {"trend_before": f"Trend before {end}", "trend_after": f"Trend from {start}"}
    # Percentages are shown unless many cells, as in a field of anomalies, have none.
    has_percent = all(maps[name].count() >= 0.9 * maps[f"linear_{name}"].count() for name in lines)
    kind = "" if has_percent else "linear_"
    lines = {kind + name: title for name, title in lines.items() if maps[kind + name].count()}
    drivers = list(maps["driver"].values) if "effect" in maps else []
    titles = lines | {f"{kind}effect of {name}": f"Effect of {name}" for name in drivers}
    summary = trend_summary(maps).set_index("map", drop=False).loc[list(titles)]
    return lines, f"{kind}effect", drivers, summary.rename(index=titles)


def _on_regression(maps: xr.Dataset) -> Verdict:
    lines, _, drivers, summary = regression_terms(maps)
    headline, evidence, cautions = [], [], maps.attrs.get("set_aside", "").splitlines()
    for name, title in lines.items():
        row, when = summary.loc[title], title.removeprefix("Trend")
        if row["cells"] == 1:
            _, lower, upper = found = [float(maps[name + side].max()) for side in _SIDES]
            way = "rises" if lower > 0 else "falls" if upper < 0 else "shows no clear trend"
            headline.append(f"The series {way}{when}.")
            evidence.append(f"The trend{when} is {_with_interval(found, row['units'])}.")
        else:
            headline.append(capitalised(f"{when} the field {_shares(row)}.".strip()))
            mean = amount(row["mean"], row["units"])
            evidence.append(f"The mean of the cells' trends{when} is {mean}.")
        if empty := maps[name].size - int(row["cells"]):
            cautions.append(
                f"The record{when} is too thin or short for a trend in {counted(empty, 'cell')}."
            )
    evidence.append(
        "The regression has a level for each calendar month, and autocorrelated (AR1) errors"
        + (f". The effects of {listed(drivers)} are fitted with the trends." if drivers else ".")
    )
    if maps["mean"].size > 1:
        evidence.append(_COUNTED)
        cautions.append(_ANY_CELL)
    cautions.append(
        "The intervals allow for scatter and autocorrelation, but not for the drift of an "
        "instrument, or for a slow cause that is not among the drivers."
    )
    return Verdict("neutral", " ".join(headline), evidence, cautions)
