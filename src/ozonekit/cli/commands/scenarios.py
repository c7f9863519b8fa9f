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
    with messages.results_folder(output, report) as folder:
        family = workflows.run_scenarios(spec, folder, scheduler)
        if len(family.scores):
            messages.show_table(family.scores, "Errors with one run left out")
        messages.show_summary(family)
    return Ending(family, using(family, output))
