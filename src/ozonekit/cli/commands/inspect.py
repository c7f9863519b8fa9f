"""`ozonekit inspect`: what files hold, before any work is done on them."""

import logging
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ozonekit import workflows
from ozonekit.cli.ending import Ending
from ozonekit.cli.next_steps import using
from ozonekit.cli.options import Word, Words


def inspect(
    files: Annotated[list[str], Argument(help="Model output, station files, or a saved model.nc.")],
    variable: Annotated[Word, Option(help="The variable to describe.")] = None,
    baseline: Annotated[Words, Option(help="A baseline run to check.")] = None,
) -> Ending | None:
    """Show what was found, what would be repaired, and the command to run next."""
    logging.getLogger("ozonekit").setLevel(logging.WARNING)  # the description lists the repairs
    for paragraph in workflows.run_inspection(files, variable, baseline or ()):
        print(f"{paragraph}\n")
    # The paragraph on each field or set of stations ends with its own next command.
    model = workflows.saved_model(files[0]) if len(files) == 1 else None
    step = None if model is None else using(model, Path(files[0]))
    return Ending("", step) if step else None
