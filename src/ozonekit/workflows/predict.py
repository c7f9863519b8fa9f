"""Apply a saved model of any kind, and write its prediction."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from ozonekit.atmosphere.time.calendars import format_date
from ozonekit.checks import counted
from ozonekit.errors import OzonekitError
from ozonekit.io.model_file import model_path
from ozonekit.io.outputs import atomic_folder, check_suffix, protect_inputs
from ozonekit.io.tables.own_columns import ROW_SUFFIXES, beside, window_columns, write_rows
from ozonekit.io.tables.reading import layout_of, read_as_written, read_table
from ozonekit.io.tables.sources import sources_in
from ozonekit.io.tables.times import time_columns
from ozonekit.parallel import cluster
from ozonekit.report.choosing import make_report, verdict_on
from ozonekit.scenarios.family import Family
from ozonekit.scenarios.fleets.fleet import Fleet
from ozonekit.scenarios.steady import Steady
from ozonekit.surrogates.model import Surrogate
from ozonekit.workflows.fleets import open_fleet
from ozonekit.workflows.loading import load
from ozonekit.workflows.outputs.forecast_file import write_prediction, write_steady

if TYPE_CHECKING:
    from ozonekit.fusion.model import Fused

_log = logging.getLogger(__name__)

_OF_COLUMN = ("by", "part", "band", "pressure", "yearly")


def run_prediction(
    model: Path,
    output: Path,
    *,
    quantity: str | None = None,
    interval: bool = True,
    at: Sequence[str] = (),
    extrapolate: bool = False,
    report: Path | None = None,
    figures: str | None = None,
    **options: Any,
) -> str:
    """Give the verdict on the model that predicted, or on the family that it was taken from.

    `options` are `start`, `end`, `drivers`, and those of a column, a fleet or a fusion.
    """
    if figures and not report:
        raise OzonekitError("figures= saves the figures of a fleet's report. Give report= too.")
    column = {name: value for name in _OF_COLUMN if (value := options.pop(name, None))}
    asked = next(iter(column), "quantity")
    quantity = (quantity or ("column" if column else "field")).lower()
    if column and quantity == "field":
        raise OzonekitError(f"{asked}= describes a column. Leave it out, or leave out quantity=.")
    if "time_zone" in options and "table" not in options:
        raise OzonekitError("time_zone= describes a table=. Leave it out.")
    model, output = model_path(model), output.expanduser()
    fitted = judged = load(model)
    protect_inputs([output], [model, *filter(None, [options.get("drivers")])])
    if "fleet" in options:
        if at:
            raise OzonekitError("Give either fleet= or at=, and not both.")
        own = {name: options.pop(name) for name in ("fleet", "species", "units") if name in options}
        fitted = judged = open_fleet(fitted, model, output, report, extrapolate, **own)
    elif report or "species" in options:
        raise OzonekitError("species= and report= describe a fleet=. Leave them out.")
    elif isinstance(fitted, Family):
        fitted = _scenario(fitted, at, extrapolate)
    elif at or extrapolate:
        raise OzonekitError(f"{model} is no family of scenarios. Leave out at= and extrapolate=.")
    if not isinstance(fitted, Surrogate | Steady):
        if quantity != "field":
            raise OzonekitError(f"{model} is a fusion of surface values. Leave out {asked}=.")
        if "drivers" in options:
            raise OzonekitError(f"{model} is a fusion, which has no drivers. Leave out drivers=.")
        if (change := _predict_fused(fitted, model, output, **options)) is not None:
            size = f"{change:+.3g} {fitted._core.labels.units}".strip()
            return (
                f"The scenario changes the predicted values by {size} on average. That change "
                "comes from the models, and no observation can test it."
            )
    elif options.keys() - {"start", "end", "drivers"}:
        raise OzonekitError(
            f"{model} is a surrogate, which needs only start= and end=. Leave out the options "
            "for a fusion."
        )
    else:
        _predict_surrogate(fitted, output, quantity, interval, column, **options)
    if report:
        page, report = make_report(fitted), report.expanduser()
        with atomic_folder(report.parent, [model]) as scratch:
            page.save(scratch / report.name)
            if figures:
                page.save_figures(scratch / f"{report.stem}_figures", figures)
    return _headline(judged)


def _headline(model: Any) -> str:
    """A saved fusion does not hold its validation, nor a steady scenario its family's scores."""
    if isinstance(model, Surrogate | Family | Fleet):
        return verdict_on(model).headline
    if isinstance(model, Steady):
        return "The scores of this scenario are those of the family that it was taken from."
    return " ".join(verdict_on(model).evidence) or "The model holds no scores."


def _scenario(family: Family, at: Sequence[str], extrapolate: bool) -> Surrogate | Steady:
    """The model that words such as `altitude=17.5` ask for."""
    pairs = [word.rpartition("=") for word in at]
    values: dict[str, Any] = {name.strip(): value for name, _, value in pairs}
    if not values or "" in values or len(values) < len(at):
        ranges = zip(family.names, family.bounds, strict=True)
        example = [f"{name}={(low + high) / 2:g}" for name, (low, high) in ranges]
        raise OzonekitError(
            f"This model holds many scenarios. Give each parameter once, as in at={example}, "
            "or an inventory with fleet=."
        )
    return family.at(values, extrapolate=extrapolate)


def _predict_surrogate(
    fitted: Surrogate | Steady,
    output: Path,
    quantity: str,
    interval: bool,
    column: dict[str, Any],
    start: str | None = None,
    end: str | None = None,
    drivers: Path | None = None,
) -> None:
    if isinstance(fitted, Steady):
        if start or end or drivers or "yearly" in column:
            raise OzonekitError(
                "A steady model has no times. Leave out start=, end=, drivers= and yearly=."
            )
        write_steady(fitted, output, quantity, interval, **column)
        times = ""
    else:
        dates = fitted._core.record.dates(start, end)
        write_prediction(fitted, output, dates, quantity, interval, drivers, **column)
        times = f" at {len(dates):,} times, {format_date(dates[0])} to {format_date(dates[-1])},"
        if "yearly" in column:
            times = f" as yearly means, {dates[0].year} to {dates[-1].year},"
    for caution in fitted._core.fit.cautions:
        _log.info("Caution: %s", caution)
    _log.info("Wrote the %s%s to %s", quantity, times, output)


def _predict_fused(
    fused: "Fused",
    model: Path,
    output: Path,
    table: Path | None = None,
    time_zone: str | None = None,
    scheduler: str | None = None,
    reference: Any = None,
    above: float | None = None,
    **for_map: Any,
) -> float | None:
    """Predict the rows of `table`, or else map fields, and give a scenario's mean change.

    `for_map` is as for `write_map`.
    """
    # A surrogate's prediction need not wait for these imports.
    from ozonekit.fusion.inputs.quantities import quantity_note
    from ozonekit.workflows.outputs.map_file import save_map

    has_fields = "models" in for_map or "predictors" in for_map
    if bool(table) == has_fields and (table or fused.members or fused.predictors):
        raise OzonekitError(
            f"{model} is a fusion, and needs new values of its "
            f"{counted(len(fused.members), 'member')} and "
            f"{counted(len(fused.predictors), 'predictor')}. Give either models= and predictors= "
            "for a map, or table= for rows."
        )
    if table and for_map:
        raise OzonekitError(f"{next(iter(for_map))}= describes a map. Leave it out with table=.")
    with cluster(scheduler):
        if table:
            change = _predict_rows(fused, table, reference, time_zone, above, output)
        else:
            change = save_map(fused, output, reference=reference, above=above, **for_map)
    _log.info("%s\nWrote %s", quantity_note(fused._core.labels), output)
    return change


def _predict_rows(
    fused: "Fused",
    table: Path,
    reference: Any,
    time_zone: str | None,
    above: float | None,
    output: Path,
) -> float | None:
    check_suffix(output, ROW_SUFFIXES)
    if reference and (isinstance(reference, dict) or len(reference) > 1):
        raise OzonekitError("With table=, reference= is one table: the same rows, unchanged.")
    files = [table, *map(Path, reference or ())]
    own = read_as_written(table)
    if all(window_columns(own)) and not time_columns(own.columns.difference(window_columns(own))):
        raise OzonekitError(
            f"{table} gives each row a start and an end, and a prediction is for one time. For "
            "means over windows, make a map and use `ozonekit cohort`."
        )
    rows, *before = (fused._core.prepared(_open_rows(file), time_zone) for file in files)
    predicted = fused._core.predict(rows, next(iter(before), None), 0.9, True, above)
    parsed = rows.filter(["site", "lat", "lon", "time", "observed"])
    is_typed = output.suffix.lower() == ".parquet"  # where places and times should not be text
    own = own.assign(**{name: parsed[name] for name in parsed if is_typed or name not in own})
    write_rows(beside(own, predicted), output, files)
    return float(predicted["change"].mean()) if "change" in predicted else None


def _open_rows(path: Path) -> pd.DataFrame:
    """Every row of `path`. A zone in its row of units moves into the time's heading."""
    table, units = read_table(path), layout_of(sources_in(path.expanduser())[0]).units
    noted = {name: f"{name} ({units[name]})" for name in time_columns(table) if units.get(name)}
    return table.rename(columns=noted)
