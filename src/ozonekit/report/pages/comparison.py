"""The page of `ozonekit compare`, and the figures of raw models that a fusion's page shares."""

import pandas as pd

from ozonekit import plot
from ozonekit.checks import counted
from ozonekit.plot.wording import Scale
from ozonekit.report.page import Picture, Report, Section, Table, on_white, score_table
from ozonekit.report.verdicts.comparison import verdict_on

_MOST_BARS = 14
TITLE = "Each model against the observations"


@on_white
def page_on(scores: pd.DataFrame) -> Report:
    units, best = scores.attrs.get("units", ""), scores.dropna(subset="rmse").head(_MOST_BARS)
    pictures = taylor(scores)
    if len(best):
        errors = plot.bars(best["rmse"], label="RMSE", units=units)
        biases = plot.bars(best["bias"], label="Bias", units=units, reference=0)
        pictures += [
            Picture("RMSE", errors, "The model closest to the observations comes first."),
            Picture("Bias", biases, "The bias is the mean of model minus observed."),
        ]
    return Report(
        "compare",
        "Models compared with observations",
        f"The scores are of {counted(len(scores), 'model')}, with no fit or correction.",
        verdict_on(scores),
        [Section(TITLE, "", pictures, [table(scores, units)])],
    )


def taylor(scores: pd.DataFrame, note: str = "") -> list[Picture]:
    if scores["correlation"].isna().all():
        return []
    reading = "The nearer a point is to the star, the better it matches the observed variations."
    return [Picture("Taylor diagram", plot.taylor(scores), f"{reading} Bias is not shown. {note}")]


def table(scores: pd.DataFrame, units: str) -> Table:
    names = "member rmse bias r2 correlation sd_ratio slope rows"
    titles = {"member": "Model", "sd_ratio": "Standard deviation, relative"}
    rows = score_table(scores.reset_index(), names, Scale.of(scores["rmse"], units), **titles)
    return Table("Scores of each model", rows, folded=len(rows) > _MOST_BARS)
