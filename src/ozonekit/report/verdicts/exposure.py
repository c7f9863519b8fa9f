"""How well the regional means of a map are known."""

import pandas as pd

from ozonekit.evaluation.verdicts import Tone, Verdict
from ozonekit.exposure.exposure import Exposure
from ozonekit.exposure.study_area import left_out_note
from ozonekit.plot.wording import (
    Scale,
    amount,
    listed,
    percent,
)
from ozonekit.report.verdicts.fusion import inner_contest, inner_evidence

_MOSTLY, _WHOLE = 0.5, 0.99


def last_period(exposure: Exposure) -> pd.DataFrame:
    """The means of the last period, with the largest region first."""
    means, size = exposure.means, "population" if exposure.record["population"] else "area_km2"
    return means[means["start"] == means["start"].max()].sort_values(size, ascending=False)


def verdict_on(exposure: Exposure) -> Verdict:
    last, interval = last_period(exposure), f"{percent(exposure.record['level'])} interval"
    record, means, units = exposure.record, exposure.means, exposure.record["units"]
    half_width = amount(float((last["upper"] - last["mean"]).median()), units)
    regions = means.groupby("region", sort=False)
    untested = last["region"][last["extrapolated"] > _MOSTLY]
    partial = regions["covered"].min().loc[lambda covered: covered < _WHOLE].index
    contests = [inner_contest(scores) for scores in record["held_out"].values()]
    tone: Tone = "neutral"
    scale, cautions = Scale.of(last["mean"], units), []
    low, high = last["mean"].min(), last["mean"].max()
    headline = (
        f"Regional means run from {scale.span(low, high)}, and a typical one is known to "
        f"± {half_width}."
    )
    if len(last) == 1:
        headline = f"The mean over {last['region'].iloc[0]} is {scale.text(low)} ± {half_width}."
    if len(untested):
        cautions.append(f"The map is extrapolated over more than half of {listed(untested)}.")
    if len(untested) > _MOSTLY * len(last):
        tone = "doubtful"
        headline += f" {'Most regions are' if len(last) > 1 else 'It is mostly'} extrapolated."
    if any(contest and contest.tone != "good" for contest in contests):
        tone = "doubtful"
        cautions.append("The fused map did not clearly beat the plain mean of the models.")
    if len(partial):
        cautions.append(f"The means cover only a part of {listed(partial)}.")
    if left_out := record["regions_left_out"]:
        cautions.append(left_out_note(left_out))
    if not record["population"]:
        cautions.append("The means are by area. For what people breathe, give population=.")
    cautions.append("The intervals cannot hold an error that all stations share.")
    evidence = [
        f"That is for the last period, and ± is half of the {interval}. A region's mean is never "
        "observed, so its interval comes from the map's errors at held-out stations.",
        " ".join(inner_evidence(record["held_out"], units)),
    ]
    return Verdict(tone, headline, evidence, cautions)
