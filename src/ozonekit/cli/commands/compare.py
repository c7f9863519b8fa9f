"""`ozonekit compare`."""

from functools import partial
from typing import Annotated

from ozonekit import workflows
from ozonekit.cli import messages, options
from ozonekit.cli.ending import Ending, NextStep, unused
from ozonekit.cli.options import Words, given, in_panel, named_files

_input, _stations = (partial(in_panel, name) for name in ("Input", "Stations"))


def compare(
    output: options.Folder,
    models: options.Models = None,
    observations: options.Observations = None,
    table: Annotated[
        Words, _input("A table that already has the observations and a column for each model.")
    ] = None,
    members: Annotated[Words, _input("The table's columns that are models.")] = None,
    variable: options.ModelVariable = None,
    model_units: options.ModelUnits = None,
    observed: options.Observed = None,
    units: options.ObservedUnits = None,
    quantity: options.ObservedQuantity = None,
    time_zone: options.TimeZone = None,
    reference_temperature: options.ReferenceTemperature = None,
    station_type: options.StationTypes = None,
    min_altitude: options.Altitude = None,
    max_altitude: options.Altitude = None,
    region: options.Regions = None,
    step: options.AveragingStep = None,
    cell: options.AveragingCell = None,
    screen: Annotated[
        bool, _stations("Leave out values that are far too large or small to be real.")
    ] = True,
    report: options.WithReport = True,
) -> Ending:
    """Score each model against stations, and draw a Taylor diagram, without a fit."""
    arguments = given(locals(), lists=("members",), models=named_files(models))
    carried = locals().keys() - {"output", "report"}
    with messages.results_folder(output, report) as folder:
        scores = workflows.run_comparison(folder, **arguments)
        shown = scores[["rows", "rmse", "bias", "nmb", "correlation", "sd_ratio"]]
        messages.show_table(shown.reset_index(), "Each model against the observations")
    words = ["fuse", "-o", unused(output / "fused")]
    return Ending(scores, NextStep("correct the models with the observations", words, carried))
