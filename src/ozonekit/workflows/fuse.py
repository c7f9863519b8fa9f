"""Read models and stations; fit, validate, analyse and map; and write one folder."""

import logging
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import pandas as pd

from ozonekit.atmosphere.time.calendars import format_date
from ozonekit.atmosphere.time.steps import MONTH, Step
from ozonekit.checks import check_choice, check_whole_number, counted
from ozonekit.errors import OzonekitError, OzonekitWarning
from ozonekit.fusion.collocation.collocate import COMPLETENESS, as_quantity, collocate_layers
from ozonekit.fusion.collocation.layers import Layers
from ozonekit.fusion.collocation.map_grid import MapGrid, chosen_region, over_stations
from ozonekit.fusion.fuse import fuse
from ozonekit.fusion.inputs.columns import Roles, chosen_again, column_roles
from ozonekit.fusion.inputs.quantities import holds_ozone
from ozonekit.fusion.inputs.tables import for_fitting
from ozonekit.fusion.maps import MapJob
from ozonekit.fusion.methods.registry import METHODS
from ozonekit.fusion.model import Fused
from ozonekit.fusion.validation.analyse import Analyses, analyse, checked_refits, write_analyses
from ozonekit.fusion.validation.validate import SPLITS, Validation, region_labels, validate
from ozonekit.io.outputs import as_attributes, notes_on, write_csv, write_record
from ozonekit.io.stations.opening import open_observations
from ozonekit.io.surfaces import Surfaces
from ozonekit.io.tables.labelled import LabelledTable, Labels
from ozonekit.io.tables.sources import PARQUET_SUFFIXES
from ozonekit.methods import checked_options
from ozonekit.parallel import cluster
from ozonekit.workflows.outputs.map_file import create_map_file
from ozonekit.workflows.outputs.results_folder import ResultsFolder

_log = logging.getLogger(__name__)

_MAIN_FILES = ("model.nc", "fused.nc", "scores.csv")
# All that describes one model: its own files, and those that other commands make from its map.
_OF_A_MODEL = (
    *_MAIN_FILES,
    *("scores_by_distance.csv", "skill.csv", "coverage.csv", "error_moments.csv", "importance.csv"),
    *("transfer.csv", "error_redraws.csv", "ablations.csv", "held_out.parquet", "table.parquet"),
    *("maps.nc", "site_scores.nc", "site_errors.nc", "set_aside.csv", "report.html"),
    *("exposure.csv", "exposure_above.csv", "exposure_trends.csv", "exposure.record.json"),
    *("exposure_report.html", "trends.nc", "trends.csv", "trend_forms.csv", "trends_report.html"),
)
_EARLIER = ".earlier"
_FOR_FIELDS = (
    *("models", "observations", "variable", "model_units", "step", "completeness", "cell"),
    *("resolution", "start", "end"),
)
_NOT_WITH_TABLE = "does not go with table=, which holds all inputs and has no map. Leave it out."
_KNOWN_SPLITS = (*SPLITS, "random")
_FOLDS = 5
_PLACE_AND_TIME_INPUTS = 6
_QUICK_METHODS = ("mean", "linear", "kriging")
_VALIDATED_VALUES = 10_000_000  # rows times inputs, summed over the folds of one split
_ANALYSED_VALUES = 400_000  # of the map; each is predicted again by every method


@dataclass(frozen=True)
class FusionPlan:
    """What to fit, and how far to test it. See `fuse`, `validate` and `analyse`."""

    method: str = "auto"
    seed: int = 0
    options: Mapping[str, Any] = field(default_factory=dict)
    sources: Mapping[str, str] = field(default_factory=dict)
    screen: bool = True
    optional: Sequence[str] = ()
    validate: bool = True
    splits: Sequence[str] = ()  # names of splits, or else columns of fold numbers
    folds: int | None = None
    regions: str | None = None
    refit: Sequence[str] = ()
    compare: Sequence[str] = ()

    def __post_init__(self) -> None:
        checked_options(METHODS, self.method, self.options)
        for name in self.compare:
            checked_options(METHODS, name, {})
        checked_refits(self.refit)
        if self.folds is not None:
            check_whole_number("folds=", self.folds, 2)
        for name in ("splits", "folds", "regions", "refit", "compare"):
            if getattr(self, name) and not self.validate:
                raise OzonekitError(f"{name}= needs validation. Drop it, or validate=False.")

    @property
    def recipe(self) -> dict[str, Any]:
        """The arguments that `fuse`, `validate` and `analyse` share."""
        names = ("method", "seed", "sources", "screen", "optional")
        return {name: getattr(self, name) for name in names} | dict(self.options)


@dataclass(frozen=True)
class FusionInput:
    """A table and the roles of its columns; with fields, also the map to make from them."""

    table: LabelledTable
    members: list[str]
    predictors: list[str]
    layers: Layers | None = None
    grid: MapGrid | None = None
    roles: Roles | None = None  # where they were guessed from the observations


def run_fusion(
    folder: ResultsFolder, plan: FusionPlan, scheduler: str | None = None, **inputs: Any
) -> tuple[Fused, Validation | None, Analyses]:
    """Do all of `plan`. `inputs` name the files, and say how to read them: see `read_inputs`."""
    if scheduler and "table" in inputs:
        raise OzonekitError(f"scheduler= {_NOT_WITH_TABLE}")
    data = read_inputs(plan, **inputs)
    _log.info("Members: %s", ", ".join(data.members) or "none")
    _log.info("Predictors: %s", ", ".join(data.predictors) or "none")
    files = data.table.labels.inputs
    was_used = any((folder.path / n).exists() for n in ("model.nc", "fused.nc", "fuse.record.json"))
    with cluster(scheduler), folder.writing(files, _MAIN_FILES) as scratch:
        fused, validation, results = fit_and_write(data, plan, scratch)
        if folder.wants_page:
            from ozonekit.report.pages.fusion import of_run  # Matplotlib is slow to import

            rows, map_file = data.table.rows, scratch / "fused.nc" if data.grid else None
            page = of_run(fused, rows, validation, results.tables, results.fields, map_file)
            folder.add_page(page, scratch)
    if was_used:
        _rename_earlier_files(folder, files)
    return fused, validation, results


def read_inputs(
    plan: FusionPlan,
    table: Sequence[str] = (),
    observed: str | None = None,
    quantity: str | None = None,
    predictors: Any = None,
    **options: Any,
) -> FusionInput:
    """`options` are those of `open_observations`, and of `_from_table` or `_from_fields`."""
    for_fields = {name: options.pop(name) for name in _FOR_FIELDS if name in options}
    for_table = {name: options.pop(name) for name in ("members", "ignore") if name in options}
    if table and for_fields:
        raise OzonekitError(f"{next(iter(for_fields))}= {_NOT_WITH_TABLE}")
    if not (table or "observations" in for_fields):
        raise OzonekitError(
            "Give observations=, with any models= and predictors=, or give table=. "
            "`ozonekit demo fuse` shows an example."
        )
    if for_table and not table:
        raise OzonekitError(f"{next(iter(for_table))}= names columns of a table=. Leave it out.")
    files = table or for_fields.pop("observations")
    rows = open_observations(files, observed, convert=not table, **options)
    stations = for_fitting(rows, quantity=quantity if table else None)
    count = f"Read {len(rows):,} rows at {rows['site'].nunique():,} sites."
    _log.info("\n".join([count, *notes_on(rows.attrs)]))
    if not table:
        return _from_fields(stations, predictors, plan.screen, quantity, **for_fields)
    groupings = [name for name in (*plan.splits, plan.regions or "") if name in rows]
    ignore = [*for_table.get("ignore", ()), *groupings]
    return _from_table(stations, for_table.get("members", []), predictors or [], ignore)


def _from_table(
    table: LabelledTable, members: list[str], predictors: list[str], ignore: list[str]
) -> FusionInput:
    """A table that was saved from `collocate` keeps its record of units and members."""
    read = table.labels
    file, *others = read.inputs
    if not others and file.lower().endswith(PARQUET_SUFFIXES):
        saved = Labels.of(pd.read_parquet(file, columns=[]).attrs)
        if saved.collocated:
            stated = {key: value for key, value in read.to_attrs().items() if value}
            stated["settings"] = {**saved.settings, **read.settings}
            table = replace(table, labels=Labels.of(saved.to_attrs() | stated))
    found = column_roles(table, members, predictors, ignore)
    is_known = members or (not predictors and table.labels.collocated)
    return FusionInput(table, *found, roles=None if is_known else chosen_again(*found, predictors))


def _from_fields(
    stations: LabelledTable,
    predictors: Surfaces | None,
    screen: bool,
    quantity: str | None,
    models: Surfaces | None = None,
    variable: str | None = None,
    model_units: str | None = None,
    step: str | None = None,
    completeness: float = COMPLETENESS,
    cell: float | None = None,
    resolution: float | None = None,
    start: str | None = None,
    end: str | None = None,
) -> FusionInput:
    """By default, the map is of the observations' period, and in their cells if they have any."""
    units, is_ozone = stations.labels.units, holds_ozone(stations.labels)
    layers = Layers.open(models, predictors, variable, cell, units, model_units, is_ozone=is_ozone)
    stations = as_quantity(stations, quantity, layers)
    # A station's own columns, such as its altitude, have no values on the map.
    stations = replace(stations, rows=stations.rows[["site", "lat", "lon", "time", "observed"]])
    table, layers = collocate_layers(stations, layers, step, completeness, cell, screen)
    labels, times = table.labels, table.rows["time"]
    usual = format_date(times.min()), None if start else format_date(times.max())
    degrees = labels.settings["cell"] if resolution is None else resolution
    common, area = Step.named(labels.interval), layers
    if not layers.all:
        lat, lon = table.rows[["lat", "lon"]].drop_duplicates().to_numpy().T
        region = chosen_region(labels, lat, lon)
        area = over_stations(layers, lat, lon, times.to_numpy(), common, degrees, region)
    grid = MapGrid.covering(area, common, degrees if layers.all else None, start, end, usual)
    return FusionInput(table, list(layers.member_units), list(layers.predictor_units), layers, grid)


def _rename_earlier_files(folder: ResultsFolder, inputs: Sequence[str]) -> None:
    """So that nothing takes what an earlier fit left for the new model's."""
    read = {Path(name).resolve() for name in inputs}
    others = [folder.path / name for name in _OF_A_MODEL if name not in folder.written]
    if stale := [file for file in others if file.is_file() and file.resolve() not in read]:
        for file in stale:
            file.replace(file.with_name(file.name + _EARLIER))
        warnings.warn(
            f"{folder.path} held {', '.join(file.name for file in stale)} from an earlier run, "
            f"with another model. Their names now end in {_EARLIER}.",
            OzonekitWarning,
            stacklevel=3,
        )


def fit_and_write(
    data: FusionInput, plan: FusionPlan, folder: Path
) -> tuple[Fused, Validation | None, Analyses]:
    """Write each result into `folder`. Without validation, there are no analyses."""
    settings = {key: v for key, v in asdict(plan).items() if v or key in ("seed", "screen")}
    data = replace(data, table=data.table.noting(settings=settings))
    table = data.table.rows
    # A wrong name is refused before the fit, not after it.
    for name in () if set(plan.splits) <= set(table) else plan.splits:
        check_choice("split", name, _KNOWN_SPLITS)
    if plan.regions:
        region_labels(table.head(1), plan.regions)
    _log.info("Fitting %s to %s rows.", plan.method, f"{len(table):,}")
    fused = fuse(data.table, data.members, data.predictors, **plan.recipe)
    fused.save(folder / "model.nc")
    if len(set_aside := fused.set_aside):
        write_csv(set_aside, folder / "set_aside.csv")
    if data.layers and data.grid:
        data.table.to_frame().to_parquet(folder / "table.parquet", index=False)
        job = MapJob(fused._core, data.layers, data.grid).checked()
        job.fill(create_map_file(job, folder / "fused.nc"))
    record, validation, results = fused._core.record(), None, Analyses({}, {})
    if plan.validate:
        validation = _validation(data, plan, fused)
        own = validation.predictions[validation.predictions["method"] == plan.method]
        own.drop(columns="method").to_parquet(folder / "held_out.parquet", index=False)
        results = _analyses(data, plan, fused, validation)
        for dataset in results.fields.values():
            dataset.attrs |= as_attributes(record)
        write_analyses(results, folder)
    write_record(record, folder, "fuse")
    return fused, validation, results


def _validation(data: FusionInput, plan: FusionPlan, fused: Fused) -> Validation:
    """Each fold is a whole fit. On a large table, a few hold out rows enough to score."""
    splits = plan.splits or SPLITS
    _log.info("Validating on held-out %s.", ", ".join(splits))
    size = fused.rows_fitted * (len(fused.members) + len(fused.predictors) + _PLACE_AND_TIME_INPUTS)
    is_chosen, most = plan.folds or not set(splits) <= set(_KNOWN_SPLITS), None
    if _FOLDS * size > _VALIDATED_VALUES and not is_chosen and plan.method not in _QUICK_METHODS:
        most = max(1, _VALIDATED_VALUES // size)
        _log.info("The table is large, so each split stops after %s.", counted(most, "fold"))
        _log.info("Give folds=%s to hold out every site in turn.", _FOLDS)
    options = _as_fitted(fused, plan)
    options |= {"splits": splits, "folds": plan.folds or _FOLDS}
    return validate(data.table, most_folds=most, roles=data.roles, **options)


def _as_fitted(fused: Fused, plan: FusionPlan) -> dict[str, Any]:
    """The arguments that repeat the fit. What it left out has been reported once already."""
    return plan.recipe | {
        "members": fused.members,
        "predictors": fused.predictors,
        "sources": {name: of for name, of in plan.sources.items() if name in fused.members},
        "optional": [name for name in plan.optional if name in fused.predictors],
        "regions": plan.regions,
    }


def _analyses(
    data: FusionInput, plan: FusionPlan, fused: Fused, validation: Validation
) -> Analyses:
    """The maps among them are means over the last steps of the fused map: whole years of months."""
    rows, period = None, {}
    if (layers := data.layers) and (grid := data.grid):
        count = max(1, _ANALYSED_VALUES // (grid.shape[1] * grid.shape[2]))
        count = max(12, count - count % 12) if grid.step == MONTH else count
        grid = replace(grid, starts=grid.starts[-count:])
        rows = map(MapJob(fused._core, layers, grid).rows, grid.pieces(layers))
        period = {
            "time_coverage_start": str(grid.starts[0]),
            "time_coverage_end": str(grid.step.ends(grid.starts)[-1]),
        }
    options = _as_fitted(fused, plan)
    options |= {"refit": plan.refit, "compare": plan.compare, "rows": rows}
    analyses = analyse(data.table.to_frame(), fused=fused, validation=validation, **options)
    if data.grid:
        maps = data.grid.arranged(analyses.fields["maps"]).assign_attrs(period)
        return replace(analyses, fields={**analyses.fields, "maps": maps})
    return analyses
