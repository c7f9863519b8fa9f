"""How the best fit of a sweep stands against the baselines."""

import pandas as pd

from ozonekit.checks import counted
from ozonekit.errors import OzonekitError
from ozonekit.evaluation.verdicts import AS_GOOD, Verdict, judged
from ozonekit.plot.wording import amount, listed, number, percent
from ozonekit.surrogates.assessment.sweep import best_settings, contests, verdict
from ozonekit.surrogates.methods.baselines import BASELINES, CALLED

_RUNAWAY = 10  # times the time mean's error


def field_units(table: pd.DataFrame) -> str:
    return str(next(iter(table.loc[table["quantity"] == "field", "units"].fillna("")), ""))


def verdict_on(table: pd.DataFrame) -> Verdict:
    if not {"method", "rank", "window", "horizon", "rmse", "note"} <= set(table.columns):
        raise OzonekitError("This table has no report. Give that of ok.sweep or ok.compare.")
    best, units = best_settings(table), field_units(table)
    is_simple = best["method"].isin(list(BASELINES))
    cautions = [
        "The best fit's score flatters it, since it was picked on the times that score it. "
        "The emulate command tests a choice on times that had no part in it.",
        "Only one period is forecast, and another may rank the methods differently.",
    ]
    if refused := int(table["note"].notna().sum()):
        cautions.append(f"The figures leave out {counted(refused, 'fit')} that could not be made.")
    rivals = best[is_simple].set_index("method")["rmse"]
    found = contests(table)
    if not (contest := found.get("the field")):
        evidence = ["No fit but the baselines' gave a forecast that could be scored."]
        return Verdict("doubtful", verdict(table), evidence, cautions)
    own = best[~is_simple].iloc[0]
    rows = table[(table["quantity"] == "field") & (table["horizon"] == own["horizon"])]
    fits = rows[~rows["method"].isin(list(BASELINES))]
    winners = int((fits["rmse"] < AS_GOOD * rivals.min()).sum())
    evidence = [
        f"Over {number(own['horizon'])} held-out years, the best is {own['method']} at rank "
        f"{own['rank']:g}, fitted on {number(own['window'])} years. Its RMSE is "
        f"{amount(own['rmse'], units)}, {contest.against(CALLED)}.",
        f"Of {counted(len(fits), 'fit')}, {winners:,} beat that baseline by over "
        f"{percent(1 - AS_GOOD)}.",
    ]
    if column := found.get("the column"):
        evidence.append(f"For the column, that fit is {column.in_words(CALLED)}.")
    if len(wild := fits[fits["change_from_mean"] > _RUNAWAY - 1]):
        cautions.append(
            f"In {counted(len(wild), 'fit')} of {listed(wild['method'].unique())}, the forecast "
            f"ran away to over {_RUNAWAY} times the error of the time mean."
        )
    return Verdict(judged(found)[0], verdict(table), evidence, cautions)
