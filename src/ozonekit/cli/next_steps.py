"""The command that puts a saved model to use."""

from pathlib import Path
from typing import Any

import ozonekit as ok
from ozonekit.cli.ending import NextStep, unused


def using(model: Any, path: Path) -> NextStep | None:
    """`path` is the model's file or its folder. A fusion with no map needs inputs that we lack."""
    folder = path if path.expanduser().is_dir() else path.parent
    if (folder.expanduser() / "fused.nc").is_file() and isinstance(model, ok.Fused):
        return averaging([folder], folder / "exposure")
    if isinstance(model, ok.Surrogate):
        purpose, options = _period(model)
    elif isinstance(model, ok.Family):
        ranges = zip(model.names, model.bounds, strict=True)
        purpose = "predict a scenario in the middle of the runs"
        options = ["--at", *(f"{name}={(low + high) / 2:.12g}" for name, (low, high) in ranges)]
    else:
        return None
    return NextStep(purpose, ["predict", path, *options, "-o", unused(folder / "prediction.nc")])


def averaging(fused_map: list[object], output: Path) -> NextStep:
    words = ["exposure", *fused_map, "--by", "all", "-o", unused(output)]
    return NextStep("average the map over each country", words)


def _period(model: "ok.Surrogate") -> tuple[str, list[str]]:
    """Up to a year ahead. Drivers are known only as far as their table goes."""
    from ozonekit.atmosphere.time.calendars import format_date

    if model._core.drivers:
        return "predict the fitted period (add --drivers FILE to ask what if)", []
    record = model._core.record
    fitted = record.dates()
    later = record.dates(record.end, f"{fitted[-1].year + 1 + round(record.step):04}")
    ahead = later[later > fitted[-1]][: max(1, min(len(fitted) // 4, round(1 / record.step)))]
    start, end = map(format_date, ahead[[0, -1]])
    return "forecast beyond the record", ["--start", start, "--end", end]
