"""`ozonekit emulate`."""

from typing import TYPE_CHECKING, Annotated

from typer import Option

from ozonekit import workflows
from ozonekit.cli import messages, options
from ozonekit.cli.ending import Ending
from ozonekit.cli.next_steps import using
from ozonekit.cli.options import Words, given, taken_from

if TYPE_CHECKING:
    from ozonekit import Surrogate

_DRIVERS = "A table or field of outside series. With several, each of FILES is a run of its own."


def emulate(
    files: options.Files,
    output: options.Folder,
    baseline: options.Baseline = None,
    variable: options.Variable = None,
    grid: options.Grid = None,
    start: options.Start = None,
    end: options.End = None,
    spin_up: options.SpinUp = None,
    method: Annotated[str, Option(help="auto, structural, c-optdmd, sindy and others.")] = "auto",
    rank: Annotated[
        int | None, Option(help="The number of modes. Each method has its own default.")
    ] = None,
    delays: Annotated[
        int | None, Option(help="For DMD: how many time-shifted copies to add to the field.")
    ] = None,
    bags: Annotated[
        int | None,
        Option(
            help="For bopdmd and c-bopdmd: the number of fits to random subsets (by default 100)."
        ),
    ] = None,
    drivers: Annotated[Words, Option(help=_DRIVERS)] = None,
    seed: options.Seed = 0,
    screen: options.Screen = True,
    report: options.WithReport = True,
    scheduler: options.Scheduler = None,
) -> Ending:
    """Fit a small surrogate to model output, and test its forecast on held-out times."""
    arguments = given(locals())
    run = taken_from(arguments, workflows.RunFiles)
    with messages.results_folder(output, report) as folder:
        model = workflows.run_emulation(run, folder, **arguments)
        show_emulation(model)
    return Ending(model, using(model, output))


def show_emulation(model: "Surrogate") -> None:
    import pandas as pd

    from ozonekit.surrogates.scores import HELD_OUT, RUN_LEFT_OUT, headline

    scores = pd.DataFrame(columns=["period", "quantity"]) if model.scores is None else model.scores
    if (scores["period"] == RUN_LEFT_OUT).any():
        messages.show_table(scores.drop(columns="period"), "Scores with one run left out")
    shown = scores[(scores["period"] == HELD_OUT) & scores["quantity"].isin(["field", "column"])]
    if len(shown):
        columns = ["quantity", "method", "rmse", "units", "r2", "change_from_mean", "coverage"]
        by_quantity = shown.sort_values("quantity", ascending=False, kind="stable")
        messages.show_table(by_quantity[columns], "Scores on held-out times")
    messages.show_summary(model.summary(), headline(model.scores)[1])
