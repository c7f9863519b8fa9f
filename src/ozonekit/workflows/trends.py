"""Open a field or a fused map, fit each cell's trend, and write one folder."""

import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd
import xarray as xr

from ozonekit.atmosphere.time.calendars import month_numbers
from ozonekit.errors import OzonekitError, OzonekitWarning
from ozonekit.evaluation.trend_drivers import Proxies
from ozonekit.evaluation.trend_regression import checked_turnaround
from ozonekit.evaluation.trends import form_summary, trend_maps, trend_summary
from ozonekit.io.fields import open_field, source_files
from ozonekit.io.model_file import read_model
from ozonekit.io.netcdf import open_dataset, write_netcdf
from ozonekit.io.outputs import json_attributes, maker, write_csv
from ozonekit.io.paths import PathLike
from ozonekit.workflows.outputs.results_folder import ResultsFolder

if TYPE_CHECKING:
    from ozonekit.fusion.model import Fused

_FILES = ("trends.nc", "trends.csv", "trend_forms.csv")


def trends(
    field: xr.DataArray | xr.Dataset,
    start: str | None = None,
    end: str | None = None,
    *,
    drivers: Any = None,
    turnaround: tuple[int, int] | None = None,
    screen: bool = True,
    model: "Fused | PathLike | None" = None,
) -> xr.Dataset:
    """Fit trends to each cell of a field, with a seasonal cycle or with drivers.

    The model is a0 exp(a1 t) + (b0 + b1 t) sin(pi t/6 + phi1) + c0 sin(pi t/3 + phi2), where t
    counts months from the start. With `drivers` or `turnaround` it is the LOTUS regression: a
    level for each calendar month, straight lines and the drivers, with AR(1) errors.

    Parameters
    ----------
    field : xarray.DataArray or xarray.Dataset
        With a `time` dimension and any others, in any calendar. It may have gaps. Steps
        shorter than a month are averaged to months first.
    start, end : str, optional
        The period to fit, such as "2005" and "2014-06".
    drivers : table or path, optional
        Dated series, such as the solar flux, the QBO, ENSO and aerosol, whose effects are fitted
        together with the trend. Columns that are trends or constants are left out.
    turnaround : (int, int), optional
        Two years, such as (1997, 2000). One line is fitted to the years before the first, and an
        independent line from the start of the second.
    screen : bool
        Whether to set bad values aside, with a warning.
    model : Fused or path, optional
        For a fused map, the model that made it; by default model.nc beside the map's file. The
        intervals then hold the drift of the map's error too.

    Returns
    -------
    xarray.Dataset
        `linear_trend` in the field's units a year, `trend` in percent a year, and the other maps
        of docs/reference/outputs.md. Each trend has `_lower` and `_upper`, a 95 % interval that
        allows for autocorrelation. With `turnaround`, the trends are `trend_before` and
        `trend_after`, in percent a decade. With `drivers`, `effect` is the percent for one unit of
        each.

    References
    ----------
    Sun and Archibald (2021); SPARC/IO3C/GAW (2019), the LOTUS report.

    Examples
    --------
    >>> import numpy as np, xarray as xr, ozonekit as ok
    >>> times = xr.date_range("2000", periods=120, freq="MS")
    >>> ozone = xr.DataArray(40 * np.exp(0.01 * np.arange(120) / 12), {"time": times})
    >>> round(float(ok.trends(ozone)["trend"]), 2)
    1.0
    >>> round(float(ok.trends(ozone, turnaround=(2004, 2005))["trend_before"]))
    10
    """
    turnaround = checked_turnaround(turnaround)
    proxies = None if drivers is None else _proxies(drivers, screen)
    is_fused = isinstance(field, xr.Dataset) and {"mean", "sd"} <= set(field.data_vars)
    values = field["mean"] if is_fused else field
    maps = trend_maps(values, start, end, screen, proxies, turnaround)
    path = _fused_file(values)
    if model is None and (model := path and _maker_of(path)) is None:
        if is_fused or path:
            warnings.warn(
                "This fused map's model is not beside it, so the intervals leave out the map's own "
                "error. Give the model that made it as model=.",
                OzonekitWarning,
                stacklevel=2,
            )
        return maps
    from ozonekit.exposure.drift import with_drift  # slow to import
    from ozonekit.exposure.fused_map import open_fused_map

    if not (path or is_fused):
        raise OzonekitError("model= is for a fused map. Give a Dataset with its `mean` and `sd`.")
    with open_fused_map(path or field, model) as fused_map:
        return with_drift(maps, fused_map)


def run_trends(
    files: Sequence[PathLike],
    folder: ResultsFolder,
    *,
    variable: str | None = None,
    surface: bool = False,
    start: str | None = None,
    end: str | None = None,
    drivers: PathLike | None = None,
    turnaround: tuple[int, int] | None = None,
    screen: bool = True,
    model: PathLike | None = None,
) -> tuple[xr.Dataset, pd.DataFrame, pd.DataFrame]:
    """The maps, their summary and any forms compared. A folder from `fuse` stands for its map."""
    field = open_field([_current_map(source) for source in files], variable, surface=surface)
    inputs = [str(file.absolute()) for file in source_files(field)]
    settings: dict[str, Any] = {
        "variable": field.name,
        "start": start,
        "end": end,
        "surface": surface,
    }
    if drivers is not None:
        inputs.append(str(Path(drivers).expanduser().absolute()))
        settings["drivers"] = inputs[-1]
    if turnaround is not None:
        settings["turnaround"] = checked_turnaround(turnaround)
    record = json_attributes({"inputs": inputs, "settings": settings | {"screen": screen}})
    with folder.writing(inputs, _FILES) as scratch:
        maps = trends(
            field, start, end, drivers=drivers, turnaround=turnaround, screen=screen, model=model
        )
        maps = maps.assign_attrs(record, source=maker())
        summary, forms = trend_summary(maps), form_summary(maps)
        write_netcdf(maps, scratch / "trends.nc")
        write_csv(summary, scratch / "trends.csv")
        write_csv(forms, scratch / "trend_forms.csv")
        folder.report_on("trends", maps, scratch)
    return maps, summary, forms


def _proxies(source: Any, screen: bool) -> Proxies:
    from ozonekit.surrogates.preparation.drivers import read_series  # slow to import

    names, dates, values, cautions = read_series(source, screen)
    return Proxies(names, month_numbers(dates), values, cautions)


def _current_map(source: PathLike) -> PathLike:
    """The map in a folder from `fuse`, unless a later fit has left it behind; or else `source`."""
    path, model = (Path(source).expanduser() / name for name in ("fused.nc", "model.nc"))
    if _is_fusion(model):
        if not path.is_file():
            raise OzonekitError(
                f"{source} holds a fusion, but no current map (fused.nc). Write one with "
                "`ozonekit predict` or `write_map`, or fuse again from the models' files."
            )
        if _maker_of(path) is None:
            raise OzonekitError(
                f"{path} was made by another model than {model}. Write the map again, or "
                "name the old map's file to use it as it is."
            )
    return path if path.is_file() else source


def _maker_of(path: Path) -> "Fused | None":
    """The fusion beside a map, if it made that map."""
    if not _is_fusion(model := path.with_name("model.nc")):
        return None
    from ozonekit.exposure.fused_map import is_made_by  # slow to import
    from ozonekit.fusion.model import restore

    fused = restore(read_model(model))
    with open_dataset(path, decode_cf=False) as dataset:
        return fused if is_made_by(dataset.attrs, fused) else None


def _fused_file(field: xr.DataArray | xr.Dataset) -> Path | None:
    """The file that `field` was read from, if it is the mean of a fused map."""
    if not isinstance(field, xr.DataArray) or field.name != "mean":
        return None
    files = source_files(field) or [Path(field.encoding.get("source", ""))]
    if len(files) > 1 or not files[0].is_file():
        return None
    with open_dataset(files[0], decode_cf=False) as dataset:
        is_ours = "ozonekit_rows_fitted" in dataset.attrs or _is_fusion(
            files[0].with_name("model.nc")
        )
        return files[0] if "sd" in dataset and is_ours else None


def _is_fusion(model: Path) -> bool:
    """By its header alone, since a chemistry model's output may be called model.nc too."""
    if not model.is_file():
        return False
    with open_dataset(model, decode_cf=False) as dataset:
        return dataset.attrs.get("ozonekit_kind") == "fusion"
