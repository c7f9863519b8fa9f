"""A fused map written as CF NetCDF a piece at a time, so that it may be larger than memory."""

from functools import partial
from pathlib import Path
from typing import Any

from ozonekit.fusion.maps import MapJob, MapStore
from ozonekit.fusion.model import Fused
from ozonekit.io.maps.geotiff import GEOTIFF_SUFFIXES, geotiff_layout, write_geotiff
from ozonekit.io.maps.regions import RegionsLike
from ozonekit.io.netcdf import open_raw, write_netcdf
from ozonekit.io.outputs import atomic_file, check_suffix
from ozonekit.io.paths import PathLike
from ozonekit.io.surfaces import Surfaces

_HOURS = {"units": "hours since 1970-01-01", "dtype": "int32"}


def write_map(
    fused: Fused,
    path: PathLike,
    models: Surfaces | None = None,
    predictors: Surfaces | None = None,
    *,
    reference: Surfaces | None = None,
    variable: str | None = None,
    units: str | None = None,
    model_units: str | None = None,
    resolution: float | None = None,
    region: RegionsLike | None = None,
    start: str | None = None,
    end: str | None = None,
    above: float | None = None,
) -> None:
    """Apply a fusion to whole fields, and write the map that `fused_map` describes to a file.

    Parameters
    ----------
    fused
        A model from `fuse`.
    path
        The file to write: NetCDF (.nc), or GeoTIFF (.tif) with a band for each variable and step.
    models, predictors
        As for `collocate`, of any years or scenario. They must give the columns that were fitted.
    reference
        For a scenario, the same members unchanged: on the same dates, or in the fitted period.
        Changed members need it, unless the files that were fitted are still in place.
    variable, model_units
        As for `collocate`.
    units
        The unit of the fitted table, if it stated none.
    resolution
        The size of the cells in degrees. By default the map is on the members' own grid.
    region
        For a fit to stations alone, the area to cover, as `exposure` takes it. By default the map
        covers the stations.
    start, end
        The period, which the members must fill. By default it is every step that they have.
    above
        A level in the fitted units. Adds `above`, the chance that an observation exceeds it.

    Examples
    --------
    >>> import numpy as np, pandas as pd, xarray as xr, ozonekit as ok
    >>> axes = {"lat": [40.0, 45.0, 50.0], "lon": [0.0, 5.0, 10.0, 15.0]}
    >>> model = xr.DataArray(30.0 + np.arange(12).reshape(3, 4), axes, name="model")
    >>> table = model.to_dataframe().reset_index().assign(time="2020-07-01")
    >>> fused = ok.fuse(table.assign(observed=table["model"] + 5), ["model"], method="linear")
    >>> ok.write_map(fused, "fused.nc", model, start="2020-07-01", end="2020-07-01")
    >>> xr.load_dataset("fused.nc")["mean"].shape
    (1, 3, 4)
    """
    save_map(
        fused,
        path,
        models=models,
        predictors=predictors,
        reference=reference,
        variable=variable,
        units=units,
        model_units=model_units,
        resolution=resolution,
        region=region,
        start=start,
        end=end,
        above=above,
    )


def save_map(fused: Fused, path: PathLike, **asked: Any) -> float | None:
    """As `write_map`. If the map is of a scenario, give its mean change."""
    check_suffix(path, (".nc", ".nc4", *GEOTIFF_SUFFIXES))
    job = MapJob.asked_for(fused, **asked)
    with atomic_file(path, job.files) as scratch:
        if scratch.suffix.lower() not in GEOTIFF_SUFFIXES:
            return job.fill(create_map_file(job, scratch))
        layout, netcdf = geotiff_layout(job.empty()), scratch.with_suffix(".nc")
        change = job.fill(create_map_file(job, netcdf))
        write_geotiff(netcdf, layout, scratch)
        netcdf.unlink()
    return change


def create_map_file(job: MapJob, path: Path) -> MapStore:
    """Write a file with room for the map's values, for `job.fill`."""
    dataset, width = job.empty(), job.grid.shape[2]
    height = job.grid.pieces(job.layers)[0][1].stop  # so that each chunk is compressed once
    chunk = 1, height, width
    encoding: dict[str, dict] = dict.fromkeys(("time", "time_bnds"), _HOURS)
    for name in job.timed:
        missing = dataset[name].values[0, 0, 0]
        encoding[name] = {"zlib": True, "complevel": 1, "chunksizes": chunk, "_FillValue": missing}
    write_netcdf(dataset, path, encoding, later=[*job.timed, "station_distance"])
    return partial(open_raw, path, "a")
