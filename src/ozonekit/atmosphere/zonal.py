"""Ozone mass in rings of latitude and 1 km layers, as van 't Hoff et al. prepare their runs."""

import logging
import warnings
from collections.abc import Callable
from functools import partial
from numbers import Real
from typing import Any, Literal

import numpy as np
import xarray as xr
from scipy.special import gammaincc, gammainccinv

from ozonekit import progress
from ozonekit.atmosphere.columns import (
    dobson_factors,
    has_whole_times,
    sum_of_products,
    with_baseline_air,
)
from ozonekit.atmosphere.given_field import as_field
from ozonekit.atmosphere.ranges import checked_ozone
from ozonekit.atmosphere.space import levels
from ozonekit.atmosphere.space.grids import areas_or_globe, find_axis
from ozonekit.atmosphere.time.calendars import Clock, as_dates, format_date
from ozonekit.atmosphere.units import (
    AIR_KG_PER_MOL,
    MOL_PER_M2_PER_DU,
    OZONE_KG_PER_MOL,
    ozone_unit,
    units_of,
)
from ozonekit.errors import OzonekitError, OzonekitWarning
from ozonekit.numerics.outliers.cells import CellStatistics, grid_neighbours
from ozonekit.numerics.outliers.screen import bad_values
from ozonekit.numerics.regression import harmonics
from ozonekit.parallel import in_chunks

_log = logging.getLogger(__name__)

LAYERS = 51
_KG_PER_M2_PER_DU = MOL_PER_M2_PER_DU * OZONE_KG_PER_MOL
_CELLS_AT_ONCE = 4_000_000
_SHORTEST_YEARS = 1.5  # any less cannot tell a drift from the seasons
_SETTLED_SHARE = 0.03
_STAGES = (1, 2, 3, 5, 8)


def zonal_mass(
    field: xr.DataArray | xr.Dataset,
    spin_up: float | Literal["auto"] | None = "auto",
    *,
    unseen_years: float = 1.5,
) -> xr.DataArray:
    """Kilograms of ozone summed around each ring of latitude, in 1 km layers up to 51 km.

    Parameters
    ----------
    field : xarray.DataArray or Dataset of one variable
        Ozone on model levels, with the meteorology that `open_field` attaches.
    spin_up : float, "auto" or None, default "auto"
        The years to drop from the start. "auto" estimates them from the global total.
    unseen_years : float, default 1.5
        The last years, up to a third of the run, that the estimate ignores, so that a back-test
        may hold them out.

    Returns
    -------
    xarray.DataArray
        Kilograms by `time`, `lev` (km) and `lat`. The attribute `spin_up_years` gives the years
        dropped, and `share_cut_off` the share of the absolute mass that lay above 51 km.

    References
    ----------
    van 't Hoff, van Cranenburgh, Fasel and Dedoussi, Figure 1. See docs/methods/papers.md.

    Examples
    --------
    >>> import numpy as np, xarray as xr, ozonekit as ok
    >>> dims, attrs = ("lev", "lat"), {"units": "ppm"}
    >>> coords = {"lat": [-45.0, 45.0], "air_mass": (dims, np.full((2, 2), 1e17))}
    >>> mass = ok.zonal_mass(xr.DataArray(np.ones((2, 2)), coords, dims, attrs=attrs))
    >>> mass.shape, f"{float(mass.sum()):.2g} kg"
    ((51, 2), '6.6e+11 kg')
    """
    is_years = isinstance(spin_up, Real) and 0 <= float(spin_up) < np.inf
    if not (is_years or spin_up in (None, "auto")):
        raise OzonekitError(f"spin_up={spin_up!r} is unknown. Give 'auto' or a number of years.")
    field = _in_standard_form(checked_ozone(as_field(field)))
    timeless = "time" not in field.dims
    dropped = 0.0
    if not timeless and isinstance(spin_up, Real):
        field, dropped = _after(field, float(spin_up))
    mass, outside, total = _remapped(field.expand_dims("time") if timeless else field)
    coords = {name: field[name].variable for name in ("time", "lat") if name in field.coords}
    height_attrs = {"units": "km", "long_name": "height above the surface", "positive": "up"}
    coords["lev"] = xr.Variable("lev", np.arange(LAYERS) + 0.5, height_attrs)
    areas = areas_or_globe(field)
    rings = areas.sum("lon") if "lon" in areas.dims else areas
    coords["area"] = xr.Variable("lat", rings.values, {"units": "m2"})
    dims = ("lev", "lat") if timeless else ("time", "lev", "lat")
    result = xr.DataArray(mass[0] if timeless else mass, coords, dims, name="ozone_mass")
    if not timeless and spin_up == "auto":
        result, dropped = _after(result, _estimated_spin_up(result, unseen_years))
    kept = slice(-result.sizes.get("time", 1), None)
    share = float(np.nansum(outside[kept]) / (np.nansum(total[kept]) or 1))
    notes = [f"summed mass in rings and 1 km layers; {share:.2%} lay above {LAYERS} km"]
    if "box_height" not in field.coords:
        notes.append("took heights from the US Standard Atmosphere, for want of box heights")
    if dropped:
        start = format_date(as_dates(result["time"])[0])
        notes.append(f"dropped {dropped:.3g} years of spin-up, to start on {start}")
    for note in notes:
        _log.info("%s: %s", field.name or "ozone", note)
    result.attrs = {key: value for key, value in field.attrs.items() if key != "standard_name"} | {
        "units": "kg",
        "long_name": "ozone mass, summed around each ring of latitude",
        "spin_up_years": dropped,
        "spin_up_from": "estimate" if spin_up == "auto" else "setting",
        "share_cut_off": share,
        "history": "\n".join([*field.attrs.get("history", "").splitlines(), *notes]),
    }
    result.encoding = {key: value for key, value in field.encoding.items() if key == "source_files"}
    return result


def check_start_is_kept(field: xr.DataArray) -> None:
    """For a fit with drivers. The response to a growing source passes for a spin-up."""
    if field.attrs.get("spin_up_from") == "estimate" and (years := field.attrs["spin_up_years"]):
        raise OzonekitError(
            f"The first {years:.2g} years of this zonal mass were dropped as a spin-up, but they "
            "show how slowly the field follows its drivers. Make it again with spin_up=0, or with "
            "the number of years that you want dropped."
        )


def _in_standard_form(field: xr.DataArray) -> xr.DataArray:
    if not levels.has_air_mass(field) and "box_height" not in field.coords:
        raise OzonekitError(
            f"Zonal mass needs the air in each model box, but {field.name or 'the field'} lacks "
            f"{levels.missing_for_air(field)}. Or use the field on its own grid."
        )
    names = {
        levels.vertical_dim(field): "lev",
        find_axis(field, "latitude"): "lat",
        find_axis(field, "longitude"): "lon",
    }
    field = field.rename({old: new for old, new in names.items() if old not in (None, new)})
    if not {"lev", "lat"} <= set(field.dims) <= {"time", "lev", "lat", "lon"}:
        raise OzonekitError(
            f"Zonal mass needs the dimensions lev and lat, with time and lon at most; the field "
            f"has {field.dims}. Select one value of any other, or regrid it."
        )
    field = levels.surface_first(field)
    if "box_height" in field.coords and "b_bottom" in field.coords:
        edges = np.r_[1, field["b_top"].values[:-1]]
        if not np.allclose(field["b_bottom"], edges, atol=1e-4):
            raise OzonekitError(
                "Heights are summed from the ground, but some lower levels are missing. "
                "Take the zonal mass first, and select heights from it."
            )
    return field


def _after(field: xr.DataArray, years: float) -> tuple[xr.DataArray, float]:
    """The field without its first `years`, and the years that were in fact dropped."""
    times = as_dates(field["time"])
    clock = Clock.starting_at(times)
    elapsed = clock.years(times)
    # Calendar years differ in length, and whole years should end on an anniversary.
    start = times[0].year + int(years), times[0].month, times[0].day
    dates = zip(times.year, times.month, times.day, strict=True)
    kept = np.array([d >= start for d in dates]) if years % 1 == 0 else elapsed >= years
    if not kept.any():
        raise OzonekitError(
            f"A spin-up of {years:g} years leaves nothing of a run of {elapsed[-1]:.3g} years. "
            "Give a shorter one."
        )
    first = int(kept.argmax())
    return field.isel(time=slice(first, None)), float(elapsed[first])


def _estimated_spin_up(mass: xr.DataArray, unseen_years: float) -> float:
    times = as_dates(mass["time"])
    elapsed = Clock.starting_at(times).years(times)
    seen = elapsed <= elapsed[-1] - min(unseen_years, elapsed[-1] / 3)
    needed = spin_up_years(elapsed[seen], mass.values.sum(axis=(1, 2))[seen])
    if needed > elapsed[-1]:
        warnings.warn(
            f"The run needs about {needed:.2g} years to settle, but lasts {elapsed[-1]:.2g}. "
            "Its first half was dropped, and the rest still drifts. Set `spin_up` to choose.",
            OzonekitWarning,
            stacklevel=3,
        )
    return min(needed, elapsed[-1] / 2)


def _remapped(field: xr.DataArray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The layers' masses; and at each time the absolute mass above them, and in all."""
    count = field.sizes["time"]
    if field.chunks:
        pieces = in_chunks(*_layering(field), "Summing ozone mass")
    else:
        length = max(1, _CELLS_AT_ONCE * count // field.size)
        starts = progress.track(range(0, count, length), "Summing ozone mass")
        parts = (_layering(field.isel(time=slice(start, start + length))) for start in starts)
        pieces = (work(*map(np.asarray, boxes)) for work, boxes in parts)
    layers = np.empty((count, LAYERS, field.sizes["lat"]))
    outside, total, stop = np.empty(count), np.empty(count), 0
    for piece in pieces:
        times = slice(stop, stop := stop + len(piece))
        layers[times] = piece[..., :LAYERS].swapaxes(1, 2)
        outside[times] = np.abs(piece[..., LAYERS]).sum(axis=1)
        total[times] = np.abs(piece).sum(axis=(1, 2))
    return layers, outside, total


def _layering(field: xr.DataArray) -> tuple[Callable[..., np.ndarray], list[Any]]:
    """`_in_layers` for this field, and its three arrays, which are lazy where the field's are."""
    coords, unit = field.coords.variables, ozone_unit(units_of(field.attrs, field.name))
    if unit and unit.kind == "mixing ratio" and "air_mass" in coords:
        # Scaling the sums in place of the air spares an array as large as the field.
        weights, scale = coords["air_mass"], unit.scale * OZONE_KG_PER_MOL / AIR_KG_PER_MOL
    else:
        weights, scale = dobson_factors(field, areas_or_globe(field)), _KG_PER_M2_PER_DU
    has_heights = "box_height" in coords
    vertical = coords["box_height"] if has_heights else levels.stacked_pressure_edges(field)[1]
    ozone = with_baseline_air(field)
    if "lon" in ozone.dims and ozone.chunks and not has_whole_times(ozone):
        # Chunks that are parts of the grid may be too long to be joined before they are summed.
        ozone, weights = sum_of_products(ozone, weights, ["lon"]), xr.Variable((), 1.0)
        vertical = vertical.mean({"lon"} & set(vertical.dims), skipna=False, dtype=float)
    boxes = ozone, weights, vertical
    work = partial(_in_layers, scale=scale, has_heights=has_heights)
    return work, [part.set_dims(("time", "lev", "lat", "lon")).data for part in boxes]


def _in_layers(
    ozone: np.ndarray, weights: np.ndarray, vertical: np.ndarray, scale: float, has_heights: bool
) -> np.ndarray:
    """Kilograms by time, latitude and layer. `vertical` is each box's height, or hPa at its top."""
    mass = scale * np.vecdot(*np.broadcast_arrays(ozone, weights), dtype=float)
    measure = np.einsum("tkyx->tky", vertical, dtype=float) / vertical.shape[-1]
    measure = np.broadcast_to(measure, mass.shape).swapaxes(1, 2)
    tops = measure.cumsum(axis=-1) / 1000 if has_heights else levels.standard_height(measure)
    return remap_to_kilometres(mass.swapaxes(1, 2), tops)


def remap_to_kilometres(mass: np.ndarray, tops: np.ndarray) -> np.ndarray:
    """Share out boxes, stacked along the last axis to `tops` km, among 1 km layers.

    Mass is even within a box. The result has one more layer than `LAYERS`, for all that lies
    above, so it has the same sum. A layer that touches a missing box is missing.
    """
    shape, size = mass.shape[:-1], mass.shape[-1]
    mass, tops = mass.reshape(-1, size), tops.reshape(-1, size)
    unknown = ~np.isfinite(tops).all(axis=1)
    edges = np.pad(np.where(unknown[:, np.newaxis], 0, tops), ((0, 0), (1, 0)))
    # Counting the tops at or below each whole kilometre finds the box that it cuts.
    rows, width = np.arange(len(mass))[:, np.newaxis], LAYERS + 2
    bins = np.ceil(edges[:, 1:]).clip(0, width - 1).astype(int) + rows * width
    counts = np.bincount(bins.ravel(), minlength=len(mass) * width).reshape(-1, width)
    box = counts.cumsum(axis=1).clip(max=size - 1)
    heights = np.r_[np.arange(LAYERS + 1), np.inf]
    bottom, top = edges[rows, box], edges[rows, box + 1]
    share = ((heights - bottom) / np.maximum(top - bottom, 1e-12)).clip(0, 1)
    share[:, 0] = box[:, 0] = 0

    def layered(amounts: np.ndarray) -> np.ndarray:
        below = np.pad(amounts.cumsum(axis=1), ((0, 0), (1, 0)))
        return np.diff(below[rows, box] + share * amounts[rows, box], axis=1)

    missing = np.isnan(mass)
    layers = layered(np.where(missing, 0, mass))
    if missing.any():
        layers[layered(missing.astype(float)) > 0] = np.nan
    layers[unknown] = np.nan
    return layers.reshape(*shape, LAYERS + 1)


def spin_up_years(years: np.ndarray, total: np.ndarray) -> float:
    """The years until the approach to equilibrium has faded; 0 if there is none.

    The approach is that of a chain of equal reservoirs: exponential for one, and slow to start
    for several, as when emissions must first be carried to where they act. It must stand well
    clear of the variability that the seasons leave, such as the QBO, and fit better than a steady
    trend. It has faded at 3 % of its first size, or once it is lost in that variability.
    """
    series, no_times = total[:, np.newaxis], np.zeros(len(total), dtype=bool)
    bad = bad_values(series, CellStatistics.of(series), grid_neighbours(()), no_times)
    known = np.isfinite(total) & ~bad[:, 0]
    years, total = years[known] - years[0], total[known]
    if total.size < 8 or years[-1] < _SHORTEST_YEARS or np.ptp(total) == 0:
        return 0.0
    delays = np.geomspace(0.05, years[-1], 50)
    stages = np.repeat(_STAGES, delays.size)
    timescales = np.tile(delays, len(_STAGES)) / stages
    approaches = gammaincc(stages, years[:, np.newaxis] / timescales)
    anomaly = _without_seasons(years, total)
    drifts = _without_seasons(years, np.column_stack([approaches, years]))
    sizes = anomaly @ drifts / np.sum(drifts**2, axis=0)
    *noises, trend_noise = np.std(anomaly[:, np.newaxis] - drifts * sizes, axis=0)
    best = int(np.argmin(noises))
    noise, size = noises[best], abs(sizes[best])
    change = size * (1 - approaches[-1, best])
    # Within a few years, half a cycle of the QBO looks like a drift; but not like a large one.
    level = abs(np.mean(total[years > years[-1] - 1]))
    least_change = (0.5 if years[-1] < 4 else 0.01) * level
    if change < max(4 * noise, least_change) or noise > 0.8 * trend_noise:
        return 0.0
    left = max(_SETTLED_SHARE, noise / size / 2)
    return float(timescales[best] * gammainccinv(stages[best], left))


def _without_seasons(years: np.ndarray, series: np.ndarray) -> np.ndarray:
    per_year = years.size / years[-1]
    design = harmonics(years, np.array([order for order in (1, 2) if per_year > 2.5 * order]))
    return series - design @ np.linalg.lstsq(design, series)[0]
