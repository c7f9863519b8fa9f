"""`ozonekit fuse`."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from ozonekit import workflows
from ozonekit.cli import messages, options
from ozonekit.cli.ending import Ending, NextStep, inspecting, unused
from ozonekit.cli.next_steps import using
from ozonekit.cli.options import Number, Word, Words, comma_separated, given, in_panel, named_files
from ozonekit.errors import OzonekitError

if TYPE_CHECKING:
    from ozonekit import Analyses, Fused, Validation

_input, _stations, _fit, _validation, _map = (
    partial(in_panel, name) for name in ("Input", "Stations", "Fit", "Validation", "Map")
)


def fuse(
    output: options.Folder,
    models: options.Models = None,
    observations: options.Observations = None,
    predictors: Annotated[
        Words, _input("Files of other fields that may explain ozone. With --table, their columns.")
    ] = None,
    table: Annotated[
        Words,
        _input("A table that already has the observations, models and predictors as columns."),
    ] = None,
    members: Annotated[Words, _input("The table's columns that are models.")] = None,
    ignore: Annotated[Words, _input("The table's columns to leave out.")] = None,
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
    completeness: Annotated[
        Number, _stations("The share of its values that a mean needs (by default 0.75).")
    ] = None,
    cell: options.AveragingCell = None,
    method: Annotated[str, _fit("auto, kriging, stack, bnn, linear or mean.")] = "auto",
    seed: Annotated[int, _fit("The seed of the folds and the fit.")] = 0,
    sources: Annotated[Words, _fit("MEMBER=MODEL, to group runs of one model.")] = None,
    screen: Annotated[
        bool, _fit("Leave out values that are far too large or small to be real.")
    ] = True,
    optional: Annotated[
        Words, _fit("Predictors that may be missing. Places without them get a second fit.")
    ] = None,
    preset: Annotated[
        Word, _fit("For bnn: the networks' size, which is laptop, or paper (for a GPU).")
    ] = None,
    stages: Annotated[
        int | None,
        _fit("For bnn: 2 corrects each model and then weights them; 1 only weights them."),
    ] = None,
    validate: Annotated[bool, _validation("Score on held-out data, and analyse.")] = True,
    splits: Annotated[
        Words,
        _validation(
            "What to hold out: sites, blocks, future, regions, random, or a column of folds."
        ),
    ] = None,
    folds: Annotated[
        int | None, _validation("The number of folds, when sites or blocks are held out.")
    ] = None,
    regions: Annotated[
        Word, _validation("The regions to give scores for, or the table's column that names them.")
    ] = None,
    refit: Annotated[
        Words,
        _validation(
            "Slow analyses to add: all, or of random, transfer, redraws, realisations, sources, "
            "predictors, member_count."
        ),
    ] = None,
    compare: Annotated[Words, _validation("Further methods to analyse.")] = None,
    resolution: Annotated[
        Number, _map("The size of the map's cells, in degrees. By default, the models' own grid.")
    ] = None,
    start: Annotated[
        Word, _map("The map's first date. By default, that of the first observation.")
    ] = None,
    end: Annotated[Word, _map("The last date, such as 2014-12.")] = None,
    report: options.WithReport = True,
    scheduler: options.Scheduler = None,
) -> Ending:
    """Map stations, with any models, as one field with error bars tested on held-out data."""
    arguments = given(
        locals(),
        lists=("members", "ignore", "optional", "splits", "refit", "compare"),
        models=named_files(models),
        predictors=comma_separated(predictors) if table else named_files(predictors),
        sources=_pairs(comma_separated(sources)),
    )
    of_method = {key: arguments.pop(key) for key in ("preset", "stages") if key in arguments}
    plan = options.taken_from(arguments, workflows.FusionPlan, options=of_method)
    with messages.results_folder(output, report) as folder:
        fused, validation, analyses = workflows.run_fusion(folder, plan, **arguments)
        show_fusion(fused, validation, analyses)
    if not table:
        following = using(fused, output)
    elif len(table) == 1 and Path(table[0]).expanduser().is_file():
        words = ["predict", output, "--table", table[0], "-o", unused(output / "predicted.csv")]
        following = NextStep("predict a table's rows, such as these", words, ["time_zone"])
    else:
        following = inspecting(output)
    return Ending(validation or fused, following)


def _pairs(words: list[str]) -> dict[str, str]:
    for word in words:
        if not all(word.partition("=")):
            raise OzonekitError(f"--sources has {word!r}. Write each as MEMBER=MODEL.")
    return dict(word.rsplit("=", 1) for word in words)


def show_fusion(fused: "Fused", validation: "Validation | None", analyses: "Analyses") -> None:
    from ozonekit.fusion.inputs.quantities import quantity_note

    print(f"\n{fused.summary()}\n{quantity_note(fused._core.labels)}")
    if validation:
        columns = ["split", "method", "rows", "rmse", "bias", "r2", "coverage"]
        messages.show_table(analyses.tables["scores"][columns], "Scores on held-out data")
