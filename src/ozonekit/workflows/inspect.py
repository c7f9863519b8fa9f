"""Describe what files hold, and the command that would use them, before any work is done."""

import shlex
from collections.abc import Hashable, Iterator, Sequence
from pathlib import Path

import numpy as np
import xarray as xr

from ozonekit.atmosphere.columns import column
from ozonekit.atmosphere.space import levels
from ozonekit.atmosphere.time.calendars import as_dates, calendar_of, format_date
from ozonekit.atmosphere.time.steps import days_of, is_monthly, typical_step
from ozonekit.atmosphere.units import metres, ozone_unit
from ozonekit.errors import OzonekitError
from ozonekit.io.fields.catalogue import (
    Collection,
    choose_variable,
    collections_of,
    find_stores,
    is_saved_model,
    likely_variables,
    name_pattern,
)
from ozonekit.io.fields.formats.archives import holds_netcdf
from ozonekit.io.fields.opening import open_field, source_files
from ozonekit.io.model_file import model_path
from ozonekit.io.outputs import notes_on
from ozonekit.io.paths import NETCDF_SUFFIXES
from ozonekit.io.stations.files import NoMeasurementsError, are_station_files
from ozonekit.io.stations.filters import Filters
from ozonekit.io.stations.opening import read_observations
from ozonekit.io.stations.records import ReadOptions
from ozonekit.workflows.loading import load

_VARIABLES_SHOWN = 8
_INPUTS_SPELLED = 10
_METEOROLOGY = ("air_mass", "box_height", "surface_pressure", "tropopause_pressure", "area")
_FEWEST_TIMES_TO_EMULATE = 12
_OF_A_FUSED_MAP = ("mean", "sd", "extrapolated")


def run_inspection(
    files: Sequence[str], variable: str | None = None, baseline: Sequence[str] = ()
) -> Iterator[str]:
    """A paragraph for each saved model and each field, and one for all station files."""
    models, fields, stations = _by_kind(files)
    for model in models:
        yield f"{model}\n{load(model).summary()}"
    if fields:
        yield from _describe_fields(fields, variable, baseline)
    if stations:
        yield _describe_stations(stations, variable)


def saved_model(name: str) -> object:
    """The model at `name`, or None if that is no saved model."""
    path = model_path(Path(name).expanduser())
    return load(path) if is_saved_model(path) else None


def _by_kind(names: Sequence[str]) -> tuple[list[Path], list[str], list[str]]:
    """Saved models, model output and station files. Gridded files in a folder hide its tables."""
    models: list[Path] = []
    fields: list[str] = []
    stations: list[str] = []
    # A shell turns a pattern into thousands of names, and one of them tells for all.
    alike: dict[Path, bool] = {}
    for name in names:
        path = Path(name).expanduser()
        model = model_path(path)
        kind = path.parent / name_pattern(path)
        if kind not in alike and is_saved_model(model):
            models.append(model)
            continue
        if kind not in alike:
            inside = (file for file in path.glob("*") if file.suffix in NETCDF_SUFFIXES)
            alike[kind] = not holds_netcdf(path) and are_station_files(min(inside, default=path))
        (stations if alike[kind] else fields).append(name)
    return models, fields, stations


def _describe_fields(
    paths: Sequence[str], variable: str | None, baseline: Sequence[str]
) -> Iterator[str]:
    """A paragraph for each run and likely variable among `paths`.

    Files that cannot be opened do not hide the others: the first refusal comes last.
    """
    collections = collections_of(find_stores(paths))
    if variable is not None:
        choose_variable(collections, variable)
    runs = _runs(collections, variable)
    refusals = []
    for run in runs:
        files = [file for collection in run for file in collection.files]
        names = [variable] if variable else [one.location for one in likely_variables(run)]
        for name in names[:_VARIABLES_SHOWN]:
            try:
                field = open_field(files, name, baseline or None)
                rows = list(_findings(field))
            except OzonekitError as error:
                refusals.append(error)
                continue
            used = set(source_files(field))
            patterns = [text for one in run if one.files[0] in used for text in _patterns(one)]
            inputs = list(paths) if len(runs) == 1 else patterns
            options = ["--variable", name] if variable or len(names) > 1 else []
            is_ensemble = len(runs) > 1 and _is_ozone_map(field)
            is_member = not baseline and (is_ensemble or field.attrs.get("quantity") == "mda8")
            rows.append(("Next", _next_command(field, run, inputs, baseline, options, is_member)))
            lines = (f"  {label:12}{text}" for label, text in rows)
            yield "\n".join([f"{name}, from {field.attrs['source']}", *lines])
        if names[_VARIABLES_SHOWN:]:
            yield f"Other variables: {', '.join(names[_VARIABLES_SHOWN:])}"
    if refusals:
        raise refusals[0]


def _runs(collections: list[Collection], variable: str | None) -> list[list[Collection]]:
    """The files of each model and member, split further by grid and frequency."""
    models: dict[Hashable, list[Collection]] = {}
    for one in collections:
        if one.variables:
            models.setdefault((one.dialect.name, one.identity), []).append(one)
    runs: list[list[Collection]] = []
    for model in models.values():
        name = variable or likely_variables(model)[0].location
        grids: dict[Hashable, list[Collection]] = {}
        for one in model:
            if found := one.find(name):
                grids.setdefault((found.shape, one.frequency), []).append(one)
        others = [one for one in model if not one.find(name)]
        if len(grids) > 1:
            runs += grids.values()
        elif grids:
            runs.append([*next(iter(grids.values())), *others])
    return runs or [collections]


def _patterns(collection: Collection) -> list[str]:
    """A pattern for each of the collection's folders, or the name of a lone file."""
    if len(collection.files) == 1:
        return [str(collection.files[0])]
    return list(dict.fromkeys(str(file.with_name(name_pattern(file))) for file in collection.files))


def _is_ozone_map(field: xr.DataArray) -> bool:
    is_map = field.sizes.get("lat", 0) > 1 and field.sizes.get("lon", 0) > 1
    return is_map and ozone_unit(field.attrs.get("units")) is not None


def _findings(field: xr.DataArray) -> Iterator[tuple[str, str]]:
    name, units = field.attrs.get("long_name", field.name), field.attrs.get("units", "no units")
    yield "Quantity", f"{name} ({', '.join(filter(None, [units, field.attrs.get('quantity')]))})"
    sizes = " x ".join(f"{size:,} {dim}" for dim, size in field.sizes.items())
    yield "Size", f"{sizes}, {field.nbytes / 1e6:,.1f} MB"
    yield "Times", _times(field)
    if "lev" in field.dims:
        yield "Levels", _levels(field)
    for axis, label in (("lat", "Latitudes"), ("lon", "Longitudes")):
        if axis in field.coords:
            yield label, f"{field[axis].values.min():g} to {field[axis].values.max():g}"
    found = [name.replace("_", " ") for name in _METEOROLOGY if name in field.coords]
    yield "Meteorology", ", ".join(found) or "none"
    last = field.isel(time=-1, missing_dims="ignore").compute()
    when = " at the last time" if "time" in field.dims else ""
    known = last.values[np.isfinite(last.values)]
    span = f"{known.min():.4g} to {known.max():.4g}" if known.size else "none"
    yield "Values", f"{span}{when}; {1 - known.size / last.size:.0%} missing"
    if ozone_unit(units) is not None and known.size:
        yield "Column", _column(last, when)
    for number, repair in enumerate(field.attrs["history"].splitlines() or ["none"]):
        yield "" if number else "Repairs", repair


def _times(field: xr.DataArray) -> str:
    if "time" not in field.dims:
        return "none"
    times = as_dates(field["time"])
    step = typical_step(days_of(times))
    if step is None:
        return f"{format_date(times[0])} only"
    every = f"{step * 24:g} h" if step < 1 else "day" if step == 1 else f"{step:g} days"
    spacing = f"every {'month' if is_monthly(step) else every}"
    if np.mean(np.abs(np.diff(days_of(times)) / step - 1) < 0.15) < 0.7:
        spacing = "at uneven steps"
    return (
        f"{format_date(times[0])} to {format_date(times[-1])}, {spacing}, "
        f"{calendar_of(times)} calendar"
    )


def _levels(field: xr.DataArray) -> str:
    level, pressures = field["lev"], levels.level_pressures(field)
    if pressures is not None:
        return f"pressure, {pressures.values[0]:g} to {pressures.values[-1]:g} hPa"
    if metres(level.attrs.get("units")):
        return f"height, {level.values[0]:g} to {level.values[-1]:g} {level.attrs['units']}"
    return f"{'hybrid pressure' if 'b_top' in field.coords else 'model'} levels, surface first"


def _column(last: xr.DataArray, when: str) -> str:
    try:
        dobson = column(last)
    except OzonekitError as error:
        return f"not available. {error}"
    return f"{float(dobson.mean()):.4g} DU{when} ({dobson.attrs['long_name']})"


def _next_command(
    field: xr.DataArray,
    run: list[Collection],
    inputs: Sequence[str],
    baseline: Sequence[str],
    options: list[str],
    is_member: bool,
) -> str:
    if all(run[0].find(name) for name in _OF_A_FUSED_MAP):
        return shlex.join(["ozonekit", "exposure", *inputs, "-o", "out"])
    if "time" not in field.dims:
        return "ozonekit scenarios SPEC.toml -o out, with these files among its runs"
    inputs, baseline = _briefly(inputs), _briefly(baseline)
    if is_member:
        stations = ["--observations", "STATIONS"]
        return shlex.join(["ozonekit", "fuse", "--models", *inputs, *stations, "-o", "out"])
    against = (word for path in baseline for word in ("--baseline", path))
    command = shlex.join(["ozonekit", "emulate", *inputs, *against, *options, "-o", "out"])
    if field.sizes["time"] < _FEWEST_TIMES_TO_EMULATE:
        return f"add files for more times, then: {command}"
    return command


def _briefly(names: Sequence[str]) -> Sequence[str]:
    """Many files as their patterns, if those match no others."""
    if len(names) <= _INPUTS_SPELLED:
        return names
    files = {Path(name) for name in names}
    patterns = sorted({file.with_name(name_pattern(file)) for file in files})
    matched = {file for pattern in patterns for file in pattern.parent.glob(pattern.name)}
    return list(map(str, patterns)) if matched == files else names


def _describe_stations(paths: list[str], variable: str | None) -> str:
    """What station files hold, what would be repaired, and the command to run next."""
    try:
        read = read_observations(paths, ReadOptions(variable), Filters())
    except NoMeasurementsError as found:
        return str(found)
    attrs, table = read.labels.to_attrs(), read.rows
    values = table["observed"]
    named = shlex.join(_briefly(paths))
    lines = [
        f"Observations: {', '.join(attrs['networks'])}",
        f"  {len(table):,} rows at {table['site'].nunique():,} sites, "
        f"from {table['time'].min()} to {table['time'].max()}",
        f"  quantity: {attrs['quantity'] or 'not stated'}; "
        f"interval: {attrs['interval'] or 'not known'}",
        f"  values: {values.min():.4g} to {values.max():.4g}, mean {values.mean():.4g} "
        + (attrs["units"] or "(no unit stated, so not converted)"),
        *(f"  {note}" for note in notes_on(attrs)),
    ]
    if attrs["interval"].endswith(("hour", "min")):
        units = "" if attrs["units"] else " --units UNITS"
        command = f"metrics {named} -o mda8.csv --metric mda8{units}"
        command += f" --variable {shlex.quote(variable)}" if variable else ""
    else:
        command = f"fuse --observations {named} -o fused"
        command += f" --observed {shlex.quote(variable)}" if variable else ""
    return "\n".join([*lines, f"Next: ozonekit {command}"])
