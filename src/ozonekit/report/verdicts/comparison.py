"""Which model is closest to the observations."""

import pandas as pd

from ozonekit.evaluation.verdicts import Verdict
from ozonekit.plot.wording import amount, listed, number


def verdict_on(scores: pd.DataFrame) -> Verdict:
    scored, units = scores.dropna(subset="rmse").sort_values("rmse"), scores.attrs.get("units")
    cautions = ["A station samples one spot, and a model's value is the mean of a whole cell."]
    if len(unscored := scores.index.difference(scored.index)):
        cautions.insert(0, f"No observation could be matched with {listed(unscored)}.")
    if scored.empty:
        return Verdict("doubtful", "No model could be scored.", [], cautions)
    name, best = scored.index[0], scored.iloc[0]
    error = f"an RMSE of {amount(best['rmse'], units)}"
    headline = f"{name} has {error} against the observations."
    evidence = [
        f"Over {best['rows']:,.0f} observations, its bias (model minus observed) is "
        f"{amount(best['bias'], units)}"
        + f", and its correlation is {number(best['correlation'])}" * pd.notna(best["correlation"])
        + "."
    ]
    if len(scored) > 1:
        headline = f"Of {len(scored)} models, {name} is closest to the observations, with {error}."
        furthest = amount(scored["rmse"].iloc[-1], units)
        evidence.append(f"The furthest is {scored.index[-1]}, with an RMSE of {furthest}.")
    if scored["rows"].nunique() > 1:
        cautions.insert(0, "The models cover different observations, so their ranks may mislead.")
    if len(poor := scored.index[scored["r2"] < 0]):
        cautions.insert(0, f"The observations' own mean is closer to them than {listed(poor)}.")
    return Verdict("neutral", headline, evidence, cautions)
