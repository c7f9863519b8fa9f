"""Write the prediction of a surrogate or a steady model, as CF NetCDF or CSV."""

import shutil
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from ozonekit.atmosphere.time.calendars import TimeIndex
from ozonekit.checks import check_choice
from ozonekit.errors import OzonekitError
from ozonekit.io.cf import legal_name, with_plain_axes, with_time_bounds
from ozonekit.io.netcdf import open_raw, write_netcdf
from ozonekit.io.outputs import atomic_file, check_suffix, write_csv
from ozonekit.progress import track
from ozonekit.scenarios.steady import Steady
from ozonekit.surrogates.model import Surrogate

_VALUES_AT_ONCE = 2_000_000
_TIMES_AT_ONCE = 100_000
_TITLE = "A surrogate's prediction"


def write_prediction(
    model: Surrogate,
    path: Path,
    dates: TimeIndex,
    quantity: str,
    interval: bool,
    drivers: Path | None = None,
    **column: Any,
) -> None:
    """The field as NetCDF, or the `column` as NetCDF or CSV; with any 90 % interval."""
    _check_output(model, path, quantity)
    interval = interval and model._core.calibrate() is not None
    if column.get("yearly"):
        dates = model._core.record.dates(f"{dates[0].year:04}", f"{dates[-1].year:04}")
    driven = model._timeline(dates, drivers=drivers).drivers_at  # read once for all the pieces
    with atomic_file(path) as scratch:
        if quantity == "field":
            _write_field(model, scratch, dates, interval, driven)
            return
        columns = _columns(model, dates, interval, {**column, "drivers": driven})
        if path.suffix.lower() == ".csv":
            write_csv(_rows(columns), scratch)
        else:
            write_netcdf(_forecast(model, columns), scratch)


def _check_output(model: Surrogate, path: Path, quantity: str) -> None:
    check_choice("quantity", quantity, ("field", "column"))
    if quantity == "column":
        model._core.layout.column_weights()
    elif path.suffix.lower() == ".csv":
        raise OzonekitError(
            f"Cannot write a whole field to {path}. End its name with .nc, or ask for the column "
            'with quantity="column".'
        )
    check_suffix(path, (".nc", ".nc4", ".csv") if quantity == "column" else (".nc", ".nc4"))


def _columns(
    model: Surrogate, dates: TimeIndex, interval: bool, column: dict[str, Any]
) -> xr.Dataset:
    years, pieces = np.asarray(dates.year), []
    cuts = np.unique(np.searchsorted(years, years[::_TIMES_AT_ONCE]))  # no year is cut in two
    for start, stop in pairwise([*cuts, len(dates)]):
        times = dates[start:stop]
        bounds = model.column_interval(times, **column) if interval else ()
        pieces.append(_with_bounds("column", [model.column(times, **column), *bounds]))
    return with_plain_axes(xr.concat(pieces, pieces[0]["column"].dims[0]))


def _rows(columns: xr.Dataset) -> pd.DataFrame:
    if not columns.dims:
        return columns.expand_dims("row").to_dataframe()
    places = [name for name in ("lat", "lon") if name in columns.coords]
    labelled = columns.reset_coords(drop=True).assign_coords(
        {n: columns[n].variable for n in places if columns[n].ndim}
    )
    return labelled.to_dataframe(columns["column"].dims).reset_index()


def _write_field(
    model: Surrogate, path: Path, dates: TimeIndex, interval: bool, drivers: Any
) -> None:
    grid, count = with_plain_axes(model._core.layout.observed), 3 if interval else 1
    needed, free = 4 * count * len(dates) * grid.size, shutil.disk_usage(path.parent).free
    if needed > free:
        raise OzonekitError(
            f"This prediction needs {needed / 1e9:.3g} GB, and the disk has {free / 1e9:.3g} GB "
            "free. Choose a shorter period, or quantity='column'."
        )
    last = model.predict(dates[-1:], drivers=drivers)
    blank = xr.DataArray(
        np.broadcast_to(np.float32(0), (len(dates), *grid.shape)),
        {**grid.coords, "time": dates},
        ("time", *grid.dims),
        attrs=last.attrs,
    )
    dataset = _with_bounds(str(grid.name or "field"), [blank] * count)
    names = [str(name) for name in dataset.data_vars]
    write_netcdf(_forecast(model, dataset), path, later=names)
    steps = min(max(1, _VALUES_AT_ONCE // grid.size), _TIMES_AT_ONCE)
    for start in track(range(0, len(dates), steps), "Predicting"):
        times = dates[start : start + steps]
        bounds = model.interval(times, drivers=drivers) if interval else ()
        arrays = [model.predict(times, drivers=drivers), *bounds]
        with open_raw(path, "a") as file:
            for name, array in zip(names, arrays, strict=True):
                values = with_plain_axes(array).transpose(*file[name].dimensions).values
                file[name][start : start + len(times)] = values


def _forecast(model: Surrogate, dataset: xr.Dataset) -> xr.Dataset:
    record = model._core.record
    if "year" in dataset.dims and "time" not in dataset.dims:
        dataset["year"].attrs["long_name"] = "calendar year of the mean"
    elif record.is_monthly:
        dataset = with_time_bounds(dataset, months=round(12 * record.step))
    else:
        seconds = round(record.step * record.clock.year_days * 86400)
        dataset = with_time_bounds(dataset, seconds=seconds)
    return dataset.assign_attrs(title=_TITLE, comment=model.summary())


def _with_bounds(name: str, arrays: list[xr.DataArray]) -> xr.Dataset:
    name, (centre, *bounds) = legal_name(name) or "field", arrays
    named = {
        f"{name}_{side}": bound.drop_attrs(deep=False).assign_attrs(
            long_name=f"{side} bound of the 90 % interval", units=centre.attrs.get("units", "1")
        )
        for side, bound in zip(("lower", "upper"), bounds, strict=False)
    }
    attrs = {"ancillary_variables": " ".join(named)} if named else {}
    return xr.Dataset({name: centre.assign_attrs(attrs), **named})


def write_steady(steady: Steady, path: Path, quantity: str, interval: bool, **column: Any) -> None:
    """As `write_prediction`, with no time axis."""
    _check_output(Surrogate(steady._core), path, quantity)
    if quantity == "field":
        name = str(steady._core.layout.observed.name or "field")
        centre, bounds = steady.predict(), steady.interval()
    else:
        name, centre, bounds = "column", steady.column(**column), steady.column_interval(**column)
    dataset = _with_bounds(name, [centre, *bounds] if interval else [centre])
    with atomic_file(path) as scratch:
        if path.suffix.lower() == ".csv":
            write_csv(_rows(dataset), scratch)
        else:
            write_netcdf(dataset.assign_attrs(title=_TITLE, comment=steady.summary()), scratch)
