"""`ozonekit scenarios`."""

from pathlib import Path
from typing import Annotated

from typer import Argument

from ozonekit import workflows
from ozonekit.cli import messages, options
from ozonekit.cli.ending import Ending
from ozonekit.cli.next_steps import using


def scenarios(
    spec: Annotated[Path, Argument(help="A TOML file with each run's files and parameters.")],
    output: options.Folder,
    report: options.WithReport = True,
    scheduler: options.Scheduler = None,
) -> Ending:
    """Fit one model across runs that differ in altitude, latitude, amount or any other number."""
    from ozonekit.evaluation.verdicts import judged
    from ozonekit.scenarios.core import against_linear

    with messages.results_folder(output, report) as folder:
        family = workflows.run_scenarios(spec, folder, scheduler)
        if len(family.scores):
            messages.show_table(family.scores, "Errors with one run left out")
        words = judged(contests)[1] if (contests := against_linear(family.scores)) else ""
        messages.show_summary(family.summary(), f"With a run left out, it does {words}.")
    return Ending(family, using(family, output))
