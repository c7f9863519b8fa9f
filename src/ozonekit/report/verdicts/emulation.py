"""How well a surrogate forecasts, and where not to trust it."""

import pandas as pd
import xarray as xr

from ozonekit.checks import counted
from ozonekit.evaluation.verdicts import AS_GOOD, TOO_FEW_COVERED, Contest, Tone, Verdict, worst
from ozonekit.plot.wording import amount, duration, percent
from ozonekit.surrogates.assessment.backtest import Assessment
from ozonekit.surrogates.methods.baselines import CALLED
from ozonekit.surrogates.model import Surrogate
from ozonekit.surrogates.scores import (
    HELD_OUT,
    JUDGED,
    PATTERN_SCALING,
    RUN_LEFT_OUT,
    best_baseline,
    contest_on_runs,
    headline,
    held_out,
    verdict,
)


def verdict_on(result: Assessment | Surrogate) -> Verdict:
    """From the scores that the model carries, and from their analysis if it is at hand."""
    model = result.model if isinstance(result, Assessment) else result
    cautions = [*model._core.fit.cautions, *_scope_cautions(model)]
    if has_runs_left_out(model):
        return _on_runs(model, cautions)
    if not len(held_out(model.scores, "field")):
        evidence = ["No times were held out of the fit, so no forecast has been tested."]
        cautions.insert(0, "Any time outside the fitted period is untested.")
        words = "Nothing shows how well the surrogate forecasts."
        return Verdict("doubtful", words, evidence, cautions)
    own, contest = held_out(model.scores, "field").iloc[0], best_baseline(model.scores)
    standing, words = headline(model.scores)
    tone: Tone = standing or "neutral"
    evidence = [
        f"The times from {own['start']} to {own['end']} were held out of the fit, and forecast.",
        *(_skill(model, name) for name in JUDGED if len(held_out(model.scores, name))),
    ]
    found = _weak_cells(result.analysis, contest) if isinstance(result, Assessment) else []
    if (of_column := best_baseline(model.scores, "column")) and of_column.tone != "good":
        found.append(f"The forecast of the column is {of_column.in_words(CALLED)}.")
    for quantity in JUDGED:
        for coverage in held_out(model.scores, quantity)["coverage"][:1]:
            if coverage < TOO_FEW_COVERED:
                tone = worst(tone, "doubtful")
                found.append(
                    f"The {quantity}'s interval is too narrow: it should hold {percent(0.9)} of "
                    f"the held-out values, and holds {percent(coverage)}."
                )
    record = model._core.record
    first, last = record.clock.years([own["start"], own["end"]])
    found.append(
        f"No forecast was tested further ahead than {duration(last - first + record.step)}."
    )
    return Verdict(tone, words, evidence, [*found, *cautions])


def has_runs_left_out(model: Surrogate) -> bool:
    return model.scores is not None and bool((model.scores["period"] == RUN_LEFT_OUT).any())


def _on_runs(model: Surrogate, cautions: list[str]) -> Verdict:
    scores = model.scores
    assert scores is not None
    contest = contest_on_runs(scores)
    tone, words = worst(contest.tone), contest.in_words({PATTERN_SCALING: PATTERN_SCALING})
    if (coverage := scores["coverage"].mean()) < TOO_FEW_COVERED:
        tone = worst(tone, "doubtful")
        narrow = f"The interval is too narrow: it holds only {percent(coverage)} of the values."
        cautions = [narrow, *cautions]
    words = f"Judged by each calendar month's mean, the surrogate predicts a run left out {words}."
    return Verdict(tone, words, [verdict(scores)], cautions)


def _skill(model: Surrogate, quantity: str) -> str:
    own = held_out(model.scores, quantity).iloc[0]
    text = f"The {quantity}'s RMSE is {amount(own['rmse'], own['units'])}"
    if contest := best_baseline(model.scores, quantity):
        text += f", {contest.against(CALLED)}"
    if pd.notna(own["coverage"]):
        text += f". Its {percent(0.9)} interval holds {percent(own['coverage'])} of the values"
    return f"{text}."


def _weak_cells(analysis: xr.Dataset, contest: Contest | None) -> list[str]:
    if contest is None:
        return []
    errors = analysis["rmse"].sel(period=HELD_OUT)
    own, theirs = errors.isel(method=0), errors.sel({"method": contest.rival})
    cells, lost = int(own.count()), int((AS_GOOD * own > theirs).sum())
    if cells < 2 or not lost:
        return []
    rival = contest.rival_name(CALLED)
    return [f"In {percent(lost / cells)} of the cells, {rival} forecasts better."]


def _scope_cautions(model: Surrogate) -> list[str]:
    grid, column, found = model._core.layout.observed, model._core.layout.column, []
    if empty := grid.size - int(grid.sum()):
        found.append(f"Nothing is predicted for {counted(empty, 'cell')} that had no data.")
    if not isinstance(column, str) and column.attrs.get("partial"):
        found.append(
            f"The column leaves out a part of the atmosphere ({column.attrs['long_name']})."
        )
    if not model._core.drivers:
        return [*found, "The surrogate cannot foresee a change, such as new emissions."]
    return [
        *found,
        "A forecast holds only if the drivers take the values that were given.",
        "The surrogate cannot follow a cause that is not among its drivers, or a driver far "
        "beyond its fitted range.",
    ]
