"""`ozonekit cohort`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ozonekit import workflows
from ozonekit.cli import options
from ozonekit.cli.ending import Ending, NextStep, unused
from ozonekit.cli.options import Word


def cohort(
    folder: options.FusedFolder,
    people: Annotated[Path, Argument(help="A table with lat, lon, start and end.")],
    output: Annotated[Path, Option("--output", "-o", help="The CSV or Parquet file to write.")],
    person: Annotated[
        Word, Option(help="The column that names each person, if people have several addresses.")
    ] = None,
    lag: Annotated[int, Option(help="Move each person's period back by this many days.")] = 0,
    level: options.Level = 0.9,
    details: Annotated[
        bool,
        Option(
            "--details",
            help="Add how much of each period the map covers, and why any mean is missing.",
        ),
    ] = False,
    model: Annotated[
        Path | None, Option(help="The model that made the map, if it is in another folder.")
    ] = None,
) -> Ending:
    """Average a fused map over each person's own window, with intervals."""
    verdict = workflows.run_cohort(
        folder, people, output, person=person, lag=lag, level=level, details=details, model=model
    )
    words = ["exposure", folder, "--by", "all", "-o", unused(output.parent / "exposure")]
    return Ending(verdict, NextStep("set them beside each country's mean", words, ["model"]))
