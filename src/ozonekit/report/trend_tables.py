"""The tables of `ozonekit trends` as people read them, in the terminal and in the report."""

import pandas as pd
import xarray as xr

from ozonekit.evaluation.trends import form_summary, trend_summary
from ozonekit.plot.wording import MISSING, Scale, number, percent
from ozonekit.report.verdicts.trends import is_regression, on_area_mean, regression_terms

TRENDS = {
    "linear_trend": "Trend",
    "trend": "Relative trend",
    "peak_trend": "Trend of the seasonal peak",
    "valley_trend": "Trend of the seasonal valley",
    "amplitude_change": "Trend of the amplitude",
}
SHAPES = {"level": "Level at the start", "amplitude": "Amplitude at the start", "r2": "R²"}
_FORMS = {
    "full": "Full curve",
    "linear_level": "Straight trend",
    "fixed_amplitude": "Fixed amplitude",
    "one_harmonic": "Annual harmonic only",
    "one_fixed_harmonic": "Fixed annual harmonic only",
    "no_trend": "No trend",
    "no_cycle": "No seasons",
    "constant": "Constant",
}


def summary_in_words(maps: xr.Dataset) -> tuple[pd.DataFrame, str]:
    """A row for each trend and effect, and the sentences that explain the columns."""
    if is_regression(maps):
        summary = regression_terms(maps)[-1]
    else:
        summary, titles = trend_summary(maps).set_index("map", drop=False), TRENDS | SHAPES
        summary = summary.reindex(titles).dropna(how="all").rename(index=titles)
    is_series = summary["cells"].max() == 1
    rows = []
    for title, row in summary.iterrows():
        scale = Scale.of(row[["mean", "lower_quartile", "upper_quartile"]], row["units"])
        mean = number(row["mean"] / scale.factor)
        words = {"Quantity": title, "Unit": scale.units, "Value" if is_series else "Mean": mean}
        if is_series:
            words["95 % interval"] = _span(_bounds(maps, row), scale)
        else:
            words["Middle half"] = _span(row[["lower_quartile", "upper_quartile"]], scale)
            words |= {"Above zero": percent(row["rising"]), "Below zero": percent(row["falling"])}
        rows.append(words)
    notes = [
        "The mean is by area, and the middle half runs between the quartiles of the cells.",
        "Above and below zero are the shares of cells whose whole 95 % interval lies on that side.",
    ] * (not is_series)
    notes += on_area_mean(summary.iloc[0])
    notes += ["An effect is the change for one unit of its driver."] * ("effect" in maps)
    return pd.DataFrame(rows), "\n".join(notes)


def _bounds(maps: xr.Dataset, row: pd.Series) -> list[float]:
    """Of the only cell's interval, if the row's map has one."""
    name, _, driver = row["map"].partition(" of ")
    own = maps.sel(driver=driver) if driver else maps
    return [float(own[key].max()) for key in (f"{name}_lower", f"{name}_upper") if key in own]


def _span(ends: pd.Series | list[float], scale: Scale) -> str:
    return " to ".join(number(end / scale.factor) for end in ends) or MISSING


def forms_in_words(maps: xr.Dataset) -> tuple[pd.DataFrame, str]:
    """How the simpler forms of the curve compare, and the sentences that explain it."""
    forms = form_summary(maps)
    columns = {
        "Form": forms["form"].map(_FORMS),
        "Terms": forms["terms"],
        "Mean AIC above the best": forms["aic_above_best"].map(number),
        "Cells where it is best": forms["best_in"].map(percent),
    }
    return pd.DataFrame(columns), (
        "Akaike's criterion (AIC) weighs the fit against the number of terms, and lower is better."
        "\nThe maps are those of the full curve, whichever form is best."
    )
