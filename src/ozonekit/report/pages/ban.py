"""The start of the demo's page: a ban of the synthetic fleet, against the truth."""

from dataclasses import replace

from ozonekit import plot
from ozonekit.evaluation.verdicts import Contest, Verdict
from ozonekit.plot.drawing.colours import FAINT, INK, LINES
from ozonekit.plot.wording import amount
from ozonekit.report.page import Picture, Report, Section, Table, on_white
from ozonekit.surrogates.methods.baselines import CALLED
from ozonekit.synthetic.stratosphere.ban import Ban

_PATHS = {"banned": "ban", "stays": "no ban"}


@on_white
def with_ban(page: Report, ban: Ban) -> Report:
    scores, period = ban.scores(), f"{ban.first} to {ban.last}"
    errors = scores["rmse"].to_numpy().reshape(len(_PATHS), 2)
    contest = Contest.of(errors[0, 0], {"climatology": errors[0, 1]})
    assert contest
    headline = (
        f"After a ban that it never saw, its column is {contest.standing(CALLED)}: its RMSE "
        f"is {amount(errors[0, 0], 'DU')} against {amount(errors[0, 1], 'DU')}."
    )
    evidence = [
        f"If the fleet stays from {period}, its RMSE is {amount(errors[1, 0], 'DU')}, and the "
        f"climatology's is {amount(errors[1, 1], 'DU')}.",
        *page.verdict.evidence,
    ]
    verdict = Verdict(contest.tone, headline, evidence, page.verdict.cautions)
    lines = {
        f"{source}, {words}": columns.sel(fleet=name)
        for name, words in _PATHS.items()
        for source, columns in (("surrogate", ban.predicted), ("truth", ban.truth))
    }
    figure = plot.series(
        lines,
        held_out_after=f"{ban.first - 1}-12-31",
        label="Change in column",
        color=[LINES[0], INK, LINES[1], FAINT],
    )
    text = (
        f"The surrogate saw only a fleet that grows. For {period}, the synthetic stratosphere was "
        "run on with the fleet banned, and with the fleet kept at its last size."
    )
    picture = Picture("The column with and without a ban", figure, "Monthly global means.")
    names = ["Fleet", "Method", "RMSE", f"Mean of {ban.last}", f"True mean of {ban.last}"]
    table = Table(f"The monthly column of {period}, in DU", scores.set_axis(names, axis=1), 2)
    section = Section("What if the fleet is banned?", text, [picture], [table])
    return replace(page, verdict=verdict, sections=[section, *page.sections])
