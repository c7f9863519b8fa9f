"""`ozonekit predict`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from ozonekit import workflows
from ozonekit.cli import messages, options
from ozonekit.cli.ending import Ending, inspecting
from ozonekit.cli.next_steps import averaging
from ozonekit.cli.options import Number, Word, Words, given, in_panel, named_files

_Limits = tuple[float, float] | None


def _for(kind: str, text: str) -> Any:
    return in_panel(f"For a {kind}", text)


def predict(
    model: Annotated[Path, Argument(help="A model.nc, or the folder that holds it.")],
    output: Annotated[Path, Option("--output", "-o", help="The file to write.")],
    start: options.Start = None,
    end: options.End = None,
    drivers: Annotated[
        Path | None,
        _for(
            "surrogate",
            "A table or field of the drivers to predict under, in place of the fitted ones.",
        ),
    ] = None,
    quantity: Annotated[
        Word, _for("surrogate", "What to write: field (the default) or column.")
    ] = None,
    interval: Annotated[bool, _for("surrogate", "Write the 90 % interval too.")] = True,
    by: Annotated[
        Word, _for("column", "Give a column for the globe (the default), each lat or each cell.")
    ] = None,
    part: Annotated[Word, _for("column", "total, troposphere or stratosphere.")] = None,
    band: Annotated[
        _Limits, _for("column", "Average between two latitudes, such as -90 -60.")
    ] = None,
    pressure: Annotated[
        _Limits, _for("column", "Sum between two pressures in hPa, such as 100 10.")
    ] = None,
    yearly: Annotated[bool, _for("column", "Write each year's mean.")] = False,
    at: Annotated[Words, _for("family", "NAME=VALUE, for each parameter.")] = None,
    fleet: Annotated[
        Words, _for("family", "An inventory of emissions, as a table or an OpenAirClim file.")
    ] = None,
    species: Annotated[
        Words,
        _for(
            "fleet", "The inventory's species to use. NAME=MODEL adds a species with its own model."
        ),
    ] = None,
    report: Annotated[Path | None, _for("fleet", "An HTML page to write.")] = None,
    extrapolate: Annotated[
        bool, _for("family", "Allow parameters outside the range of the runs.")
    ] = False,
    models: Annotated[Words, _for("fusion", "The models' files, from which to make a map.")] = None,
    predictors: Annotated[Words, _for("fusion", "The predictors' files.")] = None,
    table: Annotated[Path | None, _for("fusion", "Rows to predict, with their inputs.")] = None,
    reference: Annotated[
        Words,
        _for(
            "fusion",
            "For a scenario: the same models' files, or the same table, without the change.",
        ),
    ] = None,
    above: Annotated[
        Number, _for("fusion", "Add the chance that ozone exceeds this level.")
    ] = None,
    time_zone: Annotated[Word, _for("fusion", "The table's time zone, if it is not UTC.")] = None,
    variable: Annotated[Word, _for("fusion", "The models' variable.")] = None,
    units: Annotated[
        Word,
        Option(
            help="The unit of a family's amounts, or of a fusion's table, if it was fitted without"
            " one."
        ),
    ] = None,
    model_units: Annotated[Word, _for("fusion", "The models' unit, if they state none.")] = None,
    resolution: Annotated[
        Number, _for("fusion", "The size of the map's cells, in degrees.")
    ] = None,
    scheduler: Annotated[Word, _for("fusion", "A Dask scheduler, for the map.")] = None,
) -> Ending:
    """Apply a saved model to any period."""
    arguments = given(
        locals(),
        models=named_files(models),
        predictors=named_files(predictors),
        reference=named_files(reference),
    )
    figures = messages.figure_format()
    fitted = workflows.run_prediction(output=output, report=report, figures=figures, **arguments)
    if output.suffix.lower() != ".nc":  # `inspect` reads no table of predictions
        return Ending(fitted, inspecting(model))
    if models or predictors:
        folder = output.with_name(f"{output.stem}_exposure")
        return Ending(fitted, averaging([output, "--model", model], folder))
    return Ending(fitted, inspecting(output))
