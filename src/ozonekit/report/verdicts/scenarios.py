"""How well a family predicts a new run, and what a fleet does to the column."""

import numpy as np
import pandas as pd

from ozonekit.atmosphere.time.calendars import TimeIndex
from ozonekit.checks import counted
from ozonekit.evaluation.verdicts import Verdict, judged, worst
from ozonekit.plot.wording import amount, listed
from ozonekit.scenarios.core import against_linear
from ozonekit.scenarios.family import Family
from ozonekit.scenarios.fleets.fleet import Fleet
from ozonekit.scenarios.steady import Steady
from ozonekit.surrogates.model import Surrogate

_FEW_TESTS = 3


def verdict_on(result: Family | Fleet) -> Verdict:
    return _on_family(result) if isinstance(result, Family) else _on_fleet(result)


def ranges_of(family: Family) -> str:
    ranges = [
        f"{name} from {low:g} to {high:g}"
        for name, (low, high) in zip(family.names, family.bounds, strict=True)
    ]
    return listed(ranges)


def _on_family(family: Family) -> Verdict:
    cautions = [*family._core.cautions, f"The runs cover only {ranges_of(family)}."]
    if not family._core.steady:
        cautions.append("No forecast beyond the runs' own period is tested here.")
    cautions.append("If the response turns sharply between two runs, no run shows it.")
    if not (contests := against_linear(family.scores)):
        evidence = ["No run could be left out, so the model has not been set against a baseline."]
        return Verdict(
            "doubtful", "Nothing shows how well a new run is predicted.", evidence, cautions
        )
    evidence = [
        f"For the {quantity}, over {counted(len(rows), 'left-out run')}, the RMSE is "
        f"{amount(np.sqrt((rows['rmse'] ** 2).mean()), rows['units'].fillna('').iloc[0])}, "
        f"{contests[f'the {quantity}'].difference} that of the baseline, linear interpolation."
        for quantity, rows in family.scores.groupby("quantity", sort=False)
    ]
    if (tests := family.scores["left_out"].nunique()) < _FEW_TESTS:
        cautions.append(f"The scores and intervals rest on only {counted(tests, 'run')}.")
    tone, words = judged(contests)
    words = "better than linear interpolation" if tone == "good" else words
    cautions = [text for text in cautions if not text.endswith(f" {words}.")]
    return Verdict(tone, f"The model predicts a left-out run {words}.", evidence, cautions)


def _on_fleet(fleet: Fleet) -> Verdict:
    core, species = fleet._core, fleet._species
    model, dates = Surrogate(core), core.record.dates()
    headline = "The field has no column, so only its pattern is given."
    if core.layout.column_values is not None:
        year = "" if isinstance(fleet, Steady) else f"{_peak_year(model, dates)}"
        headline = _headline(model, core.record.dates(year, year) if year else dates[:1], year)
    tested = [against_linear(one.family.scores) for one in species]
    tone = worst(*(judged(contests)[0] if contests else "doubtful" for contests in tested))
    if any(one.cautions for one in species):
        tone = worst(tone, "doubtful")
    adding = "The effects of the sources are taken to add up. Runs of one source cannot test that."
    evidence = [note for note in core.fit.notes if not note.endswith(" assumed to add.")]
    return Verdict(tone, headline, evidence, [*core.fit.cautions, adding])


def _peak_year(model: Surrogate, dates: TimeIndex) -> int:
    column = pd.Series(model.column(dates).values)
    return int(column.groupby(np.asarray(dates.year)).mean().abs().idxmax())


def _headline(model: Surrogate, times: TimeIndex, year: str) -> str:
    text = f"The fleet changes the column by {amount(float(model.column(times).mean()), 'DU')}"
    if model._core.calibrate():
        low, high = (amount(float(bound.mean()), "") for bound in model.column_interval(times))
        text += f" (90 % interval: {low} to {high})"
    return f"{text} at its peak, in {year}." if year else f"{text}."
