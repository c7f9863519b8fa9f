"""`open_field`: from files as downloaded to one lazy, labelled field."""

import logging
import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np
import xarray as xr

from ozonekit.atmosphere.space.cubed_sphere import to_latitude_longitude
from ozonekit.atmosphere.space.levels import (
    AloftError,
    air_per_area,
    has_air_mass,
    pressure_unit,
    surface_level,
)
from ozonekit.atmosphere.time.calendars import format_date
from ozonekit.atmosphere.time.steps import days_of, match_times, typical_step
from ozonekit.atmosphere.units import DIFFERENCE, conversion
from ozonekit.errors import OzonekitError, OzonekitWarning
from ozonekit.io.fields.dialects import CUBE_DIMS
from ozonekit.io.fields.formats.archives import origin
from ozonekit.io.fields.formats.regional import STATIC
from ozonekit.io.fields.runs import ModelRun, attach_meteorology, check_same_grid, open_run
from ozonekit.io.paths import Paths

_log = logging.getLogger(__name__)


def open_field(
    paths: Paths,
    variable: str | None = None,
    baseline: Paths | None = None,
    *,
    surface: bool = False,
    native: bool = False,
) -> xr.DataArray:
    """One variable of a model run or gridded record, read lazily.

    Parameters
    ----------
    paths : path or list of paths
        NetCDF files, Zarr stores or zip archives: a file, a folder, a pattern or a list of them.
    variable : str, optional
        The variable to read. It may be left out where the files hold one ozone field.
    baseline : path or list of paths, optional
        The files of a second run. The result is the run minus this one, in double precision.
    surface : bool, default False
        Read only the lowest level.
    native : bool, default False
        Keep a cubed sphere as it is, instead of regridding it to latitudes and longitudes.

    Returns
    -------
    xarray.DataArray
        The field in the files' units, with `time` first, `lev` surface first, `lat` rising and
        `lon` rising in [-180, 180). Its `history` attribute lists each repair. Meteorology that
        was found with the files, such as `air_mass`, is among its coordinates.

    Examples
    --------
    >>> import numpy as np, xarray as xr, ozonekit as ok
    >>> coords = {"lat": [-45.0, 45.0], "lon": [90.0, 270.0]}
    >>> synthetic = xr.DataArray(np.full((2, 2), 300.0), coords, name="toz", attrs={"units": "DU"})
    >>> synthetic.to_netcdf("toz.nc")
    >>> field = ok.open_field("toz.nc")
    >>> field["lon"].values.tolist(), field.attrs["history"]
    ([-90.0, 90.0], 'moved longitudes into [-180, 180)')
    """
    run = open_run(paths, variable, surface)
    files, repairs = list(run.files), list(run.repairs)
    try:
        if baseline is None:
            field = _field_of(run, run.chunk_lengths(), surface)
        else:
            reference = open_run(baseline, run.location, surface)
            files += reference.files
            repairs += [f"baseline: {repair}" for repair in reference.repairs]
            field = _difference(run, reference, surface, repairs)
    except AloftError:
        if "lev" not in run.layout.coords or not pressure_unit(run.layout.coords["lev"]):
            raise
        # The surface pressure, not read so far, may show that the ground is as high.
        return surface_level(open_field(paths, variable, baseline=baseline, native=native))
    attrs = field.attrs | {"source": _source(run)}
    if set(CUBE_DIMS) <= set(field.dims) and not native:
        field = to_latitude_longitude(field, CUBE_DIMS, run.layout.corners)
        shape = f"{field.sizes['lat']} by {field.sizes['lon']}"
        repairs.append(f"regridded the cubed sphere conservatively to {shape} cells")
    field.attrs = attrs | {"history": "\n".join(repairs)}
    field.encoding["source_files"] = tuple(dict.fromkeys(str(origin(file)) for file in files))
    for repair in repairs:
        _log.info("%s: %s", field.name, repair)
    return field


def source_files(field: xr.DataArray) -> list[Path]:
    """Every file behind a field from `open_field`, with its baseline and meteorology."""
    return [Path(file) for file in field.encoding.get("source_files", ())]


def _source(run: ModelRun) -> str:
    names = [file.path.name for file in run.series.files]
    if len(names) == 1:
        return f"{run.dialect.name} file {names[0]}"
    return f"{len(names):,} {run.dialect.name} files, {names[0]} to {names[-1]}"


def _field_of(run: ModelRun, lengths: tuple[int, ...], surface: bool) -> xr.DataArray:
    layout, times = run.layout, run.series.times
    field = xr.DataArray(
        run.series.variable(run.location, lengths),
        coords=layout.coords if times is None else {"time": times, **layout.coords},
        name=run.location.rpartition("/")[2],
    )
    field = surface_level(field) if surface else attach_meteorology(field, run, lengths)
    field = field.isel({STATIC: 0}) if field.sizes.get(STATIC) == 1 else field
    is_lone_stamp = layout.time is not None and layout.time.dim is None and field.sizes["time"] == 1
    return field.isel(time=0) if is_lone_stamp else field


def _difference(
    run: ModelRun, baseline: ModelRun, surface: bool, repairs: list[str]
) -> xr.DataArray:
    check_same_grid(run, baseline.series, baseline.location, "baseline")
    units, baseline_units = run.layout.reader.units, baseline.layout.reader.units
    if (factor := conversion(baseline_units, units)) is None:
        raise OzonekitError(
            f"{run.series.path_at(0)} is in {units!r}, and its baseline "
            f"{baseline.series.path_at(0)} in {baseline_units!r}. Give the same quantity in both."
        )
    own, others = ({file.path.resolve() for file in one.series.files} for one in (run, baseline))
    if own == others:
        raise OzonekitError(
            f"The baseline is the run itself ({run.series.path_at(0)}). Name the other run's files."
        )
    run, baseline = _on_shared_times(run, baseline, repairs)
    shared = replace(run, meteorology=baseline.meteorology | run.meteorology)
    lengths = run.chunk_lengths(itemsize=8)
    field, reference = (_field_of(one, lengths, surface) for one in (shared, baseline))
    subtracted = reference.variable if factor == 1 else reference.variable.astype(float) * factor
    pair = field.variable, subtracted
    change = xr.apply_ufunc(_minus, *pair, dask="parallelized", output_dtypes=[float])
    difference = field.copy(data=change.transpose(*field.dims).data)
    if has_air_mass(reference) and _air_differs(run, baseline):
        term = subtracted * (1 - air_per_area(reference) / air_per_area(field))
        difference = difference.assign_coords(baseline_air_term=term)
    difference.attrs = {key: value for key, value in field.attrs.items() if key != "standard_name"}
    name = field.attrs.get("long_name", field.name)
    return difference.assign_attrs(
        {DIFFERENCE: 1, "long_name": f"{name}, minus the baseline", "baseline": _source(baseline)}
    )


def _minus(run: np.ndarray, baseline: np.ndarray) -> np.ndarray:
    """The response is a tiny part of either run, and single precision would round it away."""
    return np.subtract(run, baseline, dtype=float)


def _air_differs(run: ModelRun, baseline: ModelRun) -> bool:
    """Whether the runs have their own weather, as climate models do. The last time shows it."""
    for role in ("air_mass", "pressure", "surface_pressure"):
        if role in run.meteorology and role in baseline.meteorology:
            one, other = (
                series.values_at(location, np.array([-1]))
                for series, location in (run.meteorology[role], baseline.meteorology[role])
            )
            return not np.array_equal(one, other, equal_nan=True)
    return False


def _on_shared_times(
    run: ModelRun, baseline: ModelRun, repairs: list[str]
) -> tuple[ModelRun, ModelRun]:
    times, others = run.series.times, baseline.series.times
    if others is None:
        return run, baseline
    pair = f"{run.series.path_at(0)} and its baseline {baseline.series.path_at(0)}"
    if times is None:
        raise OzonekitError(f"Of {pair}, only the baseline has times. Give its time mean.")
    step, other_step = typical_step(days_of(times)), typical_step(days_of(others))
    steps = match_times(times, others)
    found = np.flatnonzero(steps >= 0)
    is_finer = step and other_step and other_step < step * 0.9
    if is_finer or np.unique(steps[found]).size < found.size:
        raise OzonekitError(
            f"{pair} have different time steps. Give both as means over the same periods."
        )
    if found.size == 0:
        raise OzonekitError(
            f"{pair} share no time: they span {format_date(times[0])} to "
            f"{format_date(times[-1])}, and {format_date(others[0])} to "
            f"{format_date(others[-1])}. Give a baseline for the same period."
        )
    if np.any(holes := np.diff(found) > 1):
        first = found[holes.argmax()] + 1
        raise OzonekitError(
            f"The baseline lacks {format_date(times[first])}, which {run.series.path_at(first)} "
            "holds. Add the missing baseline files, or leave those times out of the run."
        )
    if found.size < steps.size:
        span = f"{format_date(times[found[0]])} to {format_date(times[found[-1]])}"
        repairs.append(f"dropped {steps.size - found.size} times outside the baseline's {span}")
        warnings.warn(f"The baseline is shorter than the run: {repairs[-1]}.", OzonekitWarning, 4)
    run, baseline = run.take(found), baseline.take(steps[found])
    if [*map(format_date, times[found[:2]])] != [*map(format_date, others[steps[found[:2]]])]:
        repairs.append("paired the baseline by period, since it is stamped at other times")
    return run, baseline
