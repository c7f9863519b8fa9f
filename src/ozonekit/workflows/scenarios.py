"""Read the runs that a TOML file lists, fit one family to them, and write one folder."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import xarray as xr

from ozonekit.errors import OzonekitError
from ozonekit.io.fields import source_files
from ozonekit.io.outputs import write_csv
from ozonekit.io.text_files import as_settings, read_toml
from ozonekit.parallel import cluster
from ozonekit.progress import track
from ozonekit.scenarios.emulate import emulate_scenarios
from ozonekit.scenarios.family import Family
from ozonekit.scenarios.parameters import Parameters, is_amount
from ozonekit.workflows.emulate import RunFiles, check_recipe
from ozonekit.workflows.outputs.results_folder import ResultsFolder

_TEXT, _WHOLE = ((str,), "text in quotes"), ((int,), "a whole number")
_PATHS = ((str, list), "a path in quotes, or a list of them")
_DATE = ((str, int, date), "a date, such as 2019-01-01")
_READING: dict[str, tuple[tuple[type, ...], str]] = {
    "files": _PATHS,
    "baseline": _PATHS,
    "variable": _TEXT,
    "grid": _TEXT,
    "start": _DATE,
    "end": _DATE,
    "spin_up": ((int, float), "a number of years"),
    "select": ((dict,), 'a table, such as { case = "low" }'),
}
_FITTING = {
    "method": _TEXT,
    "rank": _WHOLE,
    "seed": _WHOLE,
    "delays": _WHOLE,
    "bags": _WHOLE,
    "screen": ((bool,), "true or false"),
}


@dataclass(frozen=True)
class Spec:
    """The contents of a scenarios file."""

    path: Path
    readings: list[dict[str, Any]]  # for each run
    parameters: dict[str, list[float]]
    recipe: dict[str, Any]

    def field(self, run: int) -> xr.DataArray:
        reading = dict(self.readings[run])
        selection = reading.pop("select", {})
        for key in {"files", "baseline"} & reading.keys():
            names = reading[key] if isinstance(reading[key], list) else [reading[key]]
            reading[key] = [str(self.path.parent / Path(str(name)).expanduser()) for name in names]
        for key in {"start", "end"} & reading.keys():
            reading[key] = str(reading[key])
        try:
            # A fleet that grows or ends needs the response from the start of the emission.
            field = RunFiles(**reading).open(keep_spin_up=any(map(is_amount, self.parameters)))
            return _selected(field, selection)
        except OzonekitError as refusal:
            raise OzonekitError(f"{self.path}, run {run + 1}: {refusal}") from refusal


def read_spec(path: Path) -> Spec:
    """What is set above the runs holds for each of them, unless it sets its own."""
    if path.is_dir() or path.suffix.lower() in (".nc", ".nc4"):
        raise OzonekitError(
            f"{path} is no list of runs. Name a TOML file in which each run starts with a line "
            f"[[run]], followed by lines such as files = '{path}' and altitude = 16.2."
        )
    shared = _unquoted(read_toml(path))
    runs = shared.pop("run", None)
    if not (isinstance(runs, list) and runs and all(isinstance(run, dict) for run in runs)):
        raise OzonekitError(
            f"{path} lists no runs. Start each with a line [[run]], followed by lines such as "
            "files = 'runs/low' and altitude = 16.2."
        )
    _check_settings(shared, _READING | _FITTING, str(path))
    recipe = {key: shared.pop(key) for key in _FITTING if key in shared}
    readings, values = [], []
    for number, run in enumerate(map(_unquoted, runs), 1):
        where = f"{path}, run {number}"
        values.append({key: value for key, value in run.items() if _is_parameter(key, value)})
        own = as_settings({key: value for key, value in run.items() if key not in values[-1]})
        _check_settings(own, _READING, where)
        readings.append(shared | own)
        if "files" not in readings[-1]:
            raise OzonekitError(f"{where} names no files. Add a line such as files = 'runs/low'.")
        if not values[-1] or values[-1].keys() != values[0].keys():
            raise OzonekitError(
                f"{where} has the parameters {list(values[-1])}, and run 1 has {list(values[0])}. "
                "Give every run a number for each, as in altitude = 16.2."
            )
    return Spec(path, readings, {name: [one[name] for one in values] for name in values[0]}, recipe)


def _unquoted(table: Mapping[str, Any]) -> dict[str, Any]:
    """With numbers in quotes as numbers, wherever text has no meaning."""
    numbers = {
        key: int(value) if value.isdigit() else float(value)
        for key, value in table.items()
        if isinstance(value, str) and re.fullmatch(r"-?\d+(\.\d+)?(e[-+]?\d+)?", value)
        if str not in (_READING | _FITTING).get(key.lower(), _WHOLE)[0]
    }
    return {**table, **numbers}


def _is_parameter(key: str, value: Any) -> bool:
    [name] = as_settings({key: value})
    return type(value) in (int, float) and name not in _READING | _FITTING


def _check_settings(table: Mapping[str, Any], known: Mapping[str, Any], where: str) -> None:
    for key, value in table.items():
        if key not in known:
            hint = "".join(f" Is it {name!r}?" for name in get_close_matches(key, known, 1))
            raise OzonekitError(
                f"{where}: {key!r} is no setting here.{hint} The settings are {', '.join(known)}; "
                "a parameter is a plain number, under a [[run]]."
            )
        types, meaning = known[key]
        if not isinstance(value, types):
            raise OzonekitError(f"{where}: {key} must be {meaning}, not {value!r}.")


def _selected(field: xr.DataArray, selection: Mapping[str, Any]) -> xr.DataArray:
    for dim, label in selection.items():
        if dim not in field.dims:
            raise OzonekitError(f"There is no {dim!r} to select. Choose from {field.dims}.")
        labels = field[dim].values
        found = [n for n, own in enumerate(labels) if str(own) == str(label) or own == label]
        if len(found) != 1:
            raise OzonekitError(
                f"No single {dim} is {label!r}. Choose from {labels.tolist()[:20]}."
            )
        field = field.isel({dim: found[0]})
    return field


def run_scenarios(path: Path, folder: ResultsFolder, scheduler: str | None = None) -> Family:
    """The family of the runs that the file at `path` lists."""
    spec = read_spec(path.expanduser())
    count = len(spec.readings)
    Parameters.of(spec.parameters, count)  # refuses wrong parameters before any run is read
    check_recipe(**spec.recipe)
    with cluster(scheduler):
        fields = [spec.field(run) for run in track(range(count), "Reading the runs")]
        inputs = [spec.path, *(file for field in fields for file in source_files(field))]
        with folder.writing(inputs, ("model.nc", "scores.csv")) as scratch:
            family = emulate_scenarios(fields, spec.parameters, **spec.recipe)
            family.save(scratch / "model.nc")
            write_csv(family.scores, scratch / "scores.csv")
            folder.report_on("scenarios", family, scratch)
    return family
