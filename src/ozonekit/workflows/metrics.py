"""An ozone metric of stations or a field, and the file that says what it is."""

import json
import logging
from collections.abc import Iterable
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv as arrow_csv
import xarray as xr

from ozonekit.atmosphere.given_field import as_field
from ozonekit.atmosphere.metrics.definitions import (
    MetricRequest,
)
from ozonekit.atmosphere.metrics.fields import reduce_field
from ozonekit.atmosphere.ranges import checked_ozone
from ozonekit.atmosphere.units import quantity_of
from ozonekit.checks import counted
from ozonekit.errors import OzonekitError
from ozonekit.io.netcdf import write_netcdf
from ozonekit.io.outputs import as_text, atomic_folder, check_suffix, maker, notes_on, write_record
from ozonekit.io.paths import NETCDF_SUFFIXES, PathLike, Paths
from ozonekit.io.stations.files import are_station_files
from ozonekit.io.stations.filters import Filters
from ozonekit.io.stations.metrics import (
    metric_labels,
    metric_settings,
    station_metric,
    too_incomplete,
)
from ozonekit.io.stations.networks import gridded
from ozonekit.io.stations.opening import assemble, read_observations
from ozonekit.io.stations.records import ReadOptions
from ozonekit.io.tables.cells import constant, relabel, text_of
from ozonekit.io.tables.sources import PARQUET_SUFFIXES

if TYPE_CHECKING:
    from ozonekit.io.maps.regions import RegionsLike

_log = logging.getLogger(__name__)

_SUFFIXES = (".csv", ".csv.gz", *PARQUET_SUFFIXES, *NETCDF_SUFFIXES)
_LABELS = ("quantity", "units", "interval")
_MEANINGS = {
    "time": {"long_name": "start of the local period"},
    "altitude": {"long_name": "altitude of the station", "units": "m"},
}


def metrics(
    ozone: Paths | pd.DataFrame | xr.DataArray | xr.Dataset,
    metric: str = "mda8",
    *,
    rule: str | None = None,
    period: str | None = None,
    truncate: bool | None = None,
    season: str = "crops",
    utc_offset: float | None = None,
    variable: str | None = None,
    units: str | None = None,
    time_zone: str | None = None,
    reference_temperature: float | None = None,
    station_type: str | Iterable[str] | None = None,
    altitude: tuple[float | None, float | None] = (None, None),
    region: "RegionsLike | None" = None,
) -> pd.DataFrame | xr.DataArray:
    """Compute MDA8, OSDMA8, AOT40, SOMO35 or the mean, in local standard time.

    Parameters
    ----------
    ozone
        Station files, a table of observations, or a field of hourly ozone or its files.
    metric
        "mda8", "osdma8", "aot40", "somo35" or "mean".
    rule
        Which hours make a day's MDA8: "plain", or the legal rule "us", "us2008" or "eu".
        The default is "plain", and "eu" for SOMO35.
    period
        "day", "month" or "year", for MDA8 and the mean.
    truncate
        Whether to cut to whole ppb. By default, only the US rules do, and only for stations' MDA8.
    season
        For AOT40: "crops" (May to July) or "forest" (April to September).
    utc_offset
        One local time for every place, in hours east of UTC.
    variable, units
        The column or variable of ozone, and its unit if the input states none.
    time_zone, reference_temperature, station_type, altitude, region
        For stations, as for `open_observations`.

    Returns
    -------
    pandas.DataFrame or xarray.DataArray
        A table like that of `open_observations` for stations, and a field for a field. `time` is
        the local date on which each period starts. An incomplete period has no value.

    References
    ----------
    40 CFR Part 50, Appendices P and U. Directive 2008/50/EC, Annex VII.

    Examples
    --------
    >>> import pandas as pd, ozonekit as ok
    >>> hours = pd.date_range("2020-07-01", periods=48, freq="h")
    >>> table = pd.DataFrame({"site": "a", "lat": 51.0, "lon": 0.0, "time": hours})
    >>> table["o3"] = 20.0 + hours.hour
    >>> ok.metrics(table, "mda8", units="ppb")["observed"].tolist()
    [39.5]
    """
    choices = MetricRequest(
        metric.lower(), period, rule and rule.lower(), truncate, season, utc_offset
    )
    request = ReadOptions(
        variable, units, time_zone, reference_temperature=reference_temperature, of_ozone=True
    )
    filters = Filters.of(station_type, altitude, region)
    if not isinstance(ozone, xr.DataArray | xr.Dataset):
        if isinstance(ozone, Iterable) and not isinstance(ozone, str | pd.DataFrame):
            ozone = list(ozone)
        if isinstance(ozone, pd.DataFrame) or are_station_files(ozone):
            return station_metric(read_observations(ozone, request, filters), choices)
    if filters.settings() or time_zone or reference_temperature:
        raise OzonekitError(
            "Station filters, time_zone= and reference_temperature= do not apply to a field. "
            "Leave them out."
        )
    return _of_field(ozone, request, choices)


def _of_field(
    ozone: Paths | xr.DataArray | xr.Dataset, request: ReadOptions, choices: MetricRequest
) -> xr.DataArray:
    from ozonekit.io import fields  # brings Dask, which stations need not wait for
    from ozonekit.io.surfaces.arrays import lowest_level

    if isinstance(ozone, xr.Dataset) and request.variable in ozone:
        ozone = ozone[request.variable]
    if not isinstance(ozone, xr.DataArray | xr.Dataset):
        ozone = fields.open_field(ozone, request.variable, surface=True)
    field = as_field(ozone, series=True)
    if not field.size:
        raise OzonekitError("The field has no values. Give hourly ozone.")
    inputs = list(map(str, fields.source_files(field)))
    field = field.assign_attrs(units=request.units) if request.units else field
    field = checked_ozone(lowest_level(field, "The field"))
    field = field.assign_attrs(quantity=quantity_of(field.attrs, field.name))
    result, metric = reduce_field(field, choices)
    if not result.size:
        raise too_incomplete(metric, "cell")
    labels = metric_labels(
        metric, field.attrs.get("quantity", ""), "ppb" * bool(field.attrs.get("units"))
    )
    result.attrs = {
        **labels,
        "long_name": f"Surface ozone, {labels['quantity']} by local {metric.period}",
        "settings": json.dumps(request.settings() | metric_settings(metric)),
        **{name: field.attrs[name] for name in ("source", "history") if field.attrs.get(name)},
    }
    result.name, result.encoding = metric.name, {"inputs": inputs}
    return result


def run_metrics(files: Paths, output: PathLike, **options: Any) -> str:
    """Write the result of `metrics` for `open_observations` to read, and say how much it holds."""
    check_suffix(output, _SUFFIXES)
    result = metrics(files, **options)
    _write(result, output)
    attrs = result.attrs
    units = attrs["units"] or "the input's own units (give units= to convert them to ppb)"
    written = f"Wrote {output}: {attrs['quantity']} by local {attrs['interval']}, in {units}."
    _log.info("\n".join([*notes_on(attrs), written]))
    if isinstance(result, pd.DataFrame):
        sites = counted(result["site"].nunique(), "site")
        return f"The metric has {counted(len(result), 'value')}, at {sites}."
    return f"The metric covers {counted(result.sizes['time'], attrs['interval'])}."


def _write(result: pd.DataFrame | xr.DataArray, path: PathLike) -> None:
    """Write CSV, Parquet or NetCDF, with the inputs, settings and repairs behind it."""
    name = Path(path).name
    record = {"ozonekit_version": version("ozonekit"), **result.attrs}
    if isinstance(result, xr.DataArray):
        record["inputs"] = result.encoding["inputs"]
        record["settings"] = json.loads(record["settings"])
        record["repairs"] = record.pop("history", "").splitlines()
    with atomic_folder(Path(path).parent, record["inputs"]) as folder:
        if name.lower().endswith(NETCDF_SUFFIXES):
            _write_netcdf(result, record, folder / name)
            return
        if isinstance(result, xr.DataArray):
            result = assemble([gridded.from_field(result, path)], [], ReadOptions(), Filters()).rows
        table = result.assign(**{label: constant(record[label], len(result)) for label in _LABELS})
        table.attrs = record
        if name.lower().endswith(PARQUET_SUFFIXES):
            table.to_parquet(folder / name, index=False)
        else:
            _write_csv(table, folder / name)
            write_record(record, folder, name)


def _write_csv(table: pd.DataFrame, path: Path) -> None:
    """Arrow writes a year of a network's days ten times faster than pandas."""
    columns = {}
    for name, column in table.items():
        if column.dtype.kind == "M":
            columns[name] = pa.array(column.to_numpy().astype("datetime64[D]"))
        elif column.dtype.kind in "fiu":
            columns[name] = pa.array(np.round(column.to_numpy(), 9), from_pandas=True)
        else:
            text = relabel(text_of(table, str(name)), lambda labels: labels.map(as_text))
            columns[name] = pa.array(text).cast(pa.string())
    with pa.output_stream(path) as stream:
        options = arrow_csv.WriteOptions(quoting_header="none")
        arrow_csv.write_csv(pa.table(columns), stream, options)


def _write_netcdf(result: pd.DataFrame | xr.DataArray, record: dict, path: Path) -> None:
    attrs = {
        name: text if isinstance(text, str) else json.dumps(text) for name, text in record.items()
    }
    if isinstance(result, xr.DataArray):
        dataset = result.to_dataset()
    else:
        dataset = xr.Dataset()
        for name, column in result.items():
            is_text = column.dtype.kind not in "fiuM"
            values = (
                column.astype("str").fillna("").to_numpy(object) if is_text else column.to_numpy()
            )
            dataset[name] = "row", values, _MEANINGS.get(str(name))
        dataset = dataset.set_coords([n for n in ("time", "lat", "lon", "site") if n in result])
        dataset["observed"].attrs = {label: record[label] for label in _LABELS}
        dataset["observed"].attrs["long_name"] = f"{record['quantity']} of ozone"
        attrs["featureType"] = "point"
    about = {"title": f"Ozone: {record['quantity']} by {record['interval']}", "source": maker()}
    dataset.attrs = attrs | about
    write_netcdf(dataset, path)
