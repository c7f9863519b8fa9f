"""Ozone columns in Dobson units."""

from collections.abc import Hashable
from string import ascii_letters
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from ozonekit.atmosphere.column_extent import By, ColumnExtent, ColumnPart, Limits
from ozonekit.atmosphere.given_field import as_field
from ozonekit.atmosphere.screening import over_screened
from ozonekit.atmosphere.space import levels
from ozonekit.atmosphere.space.grids import areas_or_globe, cell_areas
from ozonekit.atmosphere.time.calendars import TimeIndex, as_dates
from ozonekit.atmosphere.units import (
    AIR_KG_PER_MOL,
    DIFFERENCE,
    MOL_PER_M2_PER_DU,
    SEA_LEVEL_HPA,
    ozone_unit,
    units_of,
)
from ozonekit.errors import OzonekitError
from ozonekit.parallel import in_chunks

_WHOLE_ABOVE_HPA = 0.2  # less than a thousandth of the column lies higher
_COVERED = 0.75 - 1e-9  # of the area, for a level's mean to stand for all of it


def column(
    field: xr.DataArray | xr.Dataset,
    by: By = "globe",
    part: ColumnPart = "total",
    *,
    band: Limits = None,
    pressure: Limits = None,
    yearly: bool = False,
    screen: bool = True,
) -> xr.DataArray:
    """The ozone column in Dobson units.

    A level's mean is taken over the cells that have a value. The column is missing where a level
    lacks over a quarter of the area that the field ever covers, and levels that usually do are
    left out.

    Parameters
    ----------
    field : xarray.DataArray or Dataset of one variable
        Ozone as a mixing ratio, mass, number density or DU, as `open_field` gives it. A mixing
        ratio needs pressure levels, or air mass or surface pressure among its coordinates.
    by : {"globe", "lat", "cell"}, default "globe"
        The area mean over the grid, the mean at each latitude, or each cell's own column.
    part : {"total", "troposphere", "stratosphere"}, default "total"
        The whole column, or its part on one side of the tropopause that the files give.
    band : (float, float), optional
        Average between these two latitudes only, such as (-90, -60).
    pressure : (float, float), optional
        Sum between these two pressures only, in hPa, such as (100, 10).
    yearly : bool, default False
        Give the mean of each calendar year, along `year`. A year that lacks a month is missing.
    screen : bool, default True
        Set bad values aside first, with a warning.

    Returns
    -------
    xarray.DataArray
        The column in DU. The attribute `partial` is 1 for a partial column, whose limits are
        `bottom_hPa` and `top_hPa` where they are known.

    Examples
    --------
    One ppm between 100 and 10 hPa:

    >>> import xarray as xr, ozonekit as ok
    >>> lev = xr.Variable("lev", [100.0, 50.0, 10.0], {"units": "hPa"})
    >>> ozone = xr.DataArray([1.0, 1.0, 1.0], {"lev": lev}, "lev", attrs={"units": "ppm"})
    >>> round(float(ok.column(ozone)), 1)
    71.0
    """
    extent, field = ColumnExtent.of(by, part, band, pressure), as_field(field)
    vertical, areas = levels.vertical_dim(field), areas_or_globe(field) * extent.in_band(field)
    across = extent.averaged_dims(field)
    blocks, _ = over_screened(field, lambda f: _sums(f, areas, extent), screen, is_ozone=True)
    sums = blocks[0] if len(blocks) == 1 else xr.concat(blocks, "time", data_vars="all")
    ever = sums["ever"].any([dim for dim in sums["ever"].dims if dim not in areas.dims])
    is_covered = sums["covered"] >= _COVERED * sum_of_products(ever.variable, areas, across)
    layers = sums["total"] / sums["covered"].where(is_covered & (sums["covered"] > 0))
    used = None
    if vertical is not None:
        inside = sums["inside"].any([dim for dim in sums["inside"].dims if dim != vertical])
        used = _usual_levels((sums["in_all"] * inside).variable, vertical)
        layers = layers.isel({vertical: used}).sum([vertical], skipna=False)
    coords = {
        name: coord
        for name, coord in field.coords.variables.items()
        if set(coord.dims) <= set(layers.dims) and coord.chunks is None and name != "area"
    }
    attrs = extent.described(field, _description(field, used))
    if by == "globe" and (share := float((ever * areas).sum() / areas.sum())) < _COVERED:
        attrs["long_name"] += f", over {100 * share:.0f} % of the grid's area"
    result = xr.DataArray(layers.variable, coords=coords, name="column", attrs=attrs)
    result = result.transpose(*(dim for dim in field.dims if dim in result.dims))
    return _by_year(result) if yearly else result


def _by_year(series: xr.DataArray) -> xr.DataArray:
    if "time" not in series.dims or "time" not in series.indexes:
        raise OzonekitError("Yearly means need a dimension of times. Leave out yearly=.")
    dates, first = as_dates(series.indexes["time"]), series.transpose("time", ...)
    years, means = np.asarray(dates.year), first.values.reshape(len(dates), -1)
    if not len(np.unique(years)) == len(years) > 1:  # or else the values are yearly already
        years, means = np.unique(years), _yearly_means(dates, means)
    coords = {name: coord for name, coord in series.coords.items() if "time" not in coord.dims}
    means, dims = means.reshape(-1, *first.shape[1:]), ("year", *first.dims[1:])
    return xr.DataArray(means, {**coords, "year": years}, dims, series.name, series.attrs)


def _yearly_means(dates: TimeIndex, values: np.ndarray) -> np.ndarray:
    """Years by series: the mean of the months by their lengths, missing where a month is."""
    keys = [np.asarray(dates.year), np.asarray(dates.month)]
    monthly = pd.DataFrame(values).groupby(keys).mean()
    days = pd.Series(np.asarray(dates.days_in_month)).groupby(keys).first()
    sums = monthly.mul(days, axis=0).groupby(level=0).sum(min_count=12)
    return sums.div(days.groupby(level=0).sum(), axis=0).to_numpy()


def _sums(field: xr.DataArray, areas: xr.Variable, extent: ColumnExtent) -> xr.Dataset:
    """Each level's DU times area, and the area that it covers: `across` a row, and in all."""
    dobson = with_baseline_air(field) * dobson_factors(field, areas)
    across, inside = extent.averaged_dims(field), xr.Variable((), True)
    if (share := extent.in_layers(field)) is not None:
        dobson = dobson * share
        inside = (share > 0).any([dim for dim in share.dims if dim != levels.vertical_dim(field)])
    seen = dobson.notnull()  # a box without air mass or tropopause is missing too
    covered = sum_of_products(seen | _below_ground(field, seen), areas, across)
    rest = [dim for dim in areas.dims if dim not in across]
    may_have_gaps = bool(seen.chunks) or not seen.all()  # skipping them takes two copies
    sums = {
        "total": dobson.sum(across, skipna=may_have_gaps),
        "covered": covered,
        "in_all": covered.sum(rest) * seen.any(areas.dims),
        "inside": inside | (extent.pressure is None),
        "ever": seen.any([dim for dim in seen.dims if dim not in areas.dims]),
    }
    return xr.Dataset(sums).compute()


def _usual_levels(covered: xr.Variable, vertical: Hashable) -> np.ndarray:
    """The levels that, half of the time or more, cover nearly as much area as the best does."""
    areas = covered.transpose(..., vertical).values.reshape(-1, covered.sizes[vertical])
    best = areas.max(axis=1, keepdims=True)
    shares = np.sum((areas >= _COVERED * best) & (best > 0), axis=0)
    return shares >= min(np.count_nonzero(best) / 2, shares.max())


def column_weights(field: xr.DataArray, observed: np.ndarray | None = None) -> xr.DataArray:
    """Weights whose sum of products with one time of `field` is its mean column in DU.

    Air mass and pressure are averaged over time. `observed` marks the cells that have values, in
    the shape of one time: the others get no weight, and the rest of their level stands for them.
    """
    sizes = {dim: size for dim, size in field.sizes.items() if dim != "time"}
    vertical, areas = levels.vertical_dim(field), areas_or_globe(field)
    factors = dobson_factors(field)
    if others := [dim for dim in sizes if dim not in (vertical, *areas.dims) and sizes[dim] > 1]:
        raise OzonekitError(
            f"A column needs levels, latitudes and longitudes, but {others[0]!r} is none of them. "
            "Select one value of it, or label it."
        )
    if "time" in factors.dims and "air_mass" in field.coords:  # spares scaling it at every time
        air = _time_mean(field.coords.variables["air_mass"])
        factors = dobson_factors(field.assign_coords(air_mass=air))
    factors = _time_mean(factors)
    used = None
    if observed is None or np.all(observed):
        weights = factors * (areas / areas.values.sum())
    else:
        seen = xr.Variable(tuple(sizes), np.reshape(observed, tuple(sizes.values())))
        covered = (areas * (seen | _below_ground(field, seen))).sum(areas.dims)
        if vertical is not None:
            used = _usual_levels(covered * seen.any(areas.dims), vertical)
            seen = seen & xr.Variable((vertical,), used)
        weights = (factors * areas / covered.where(covered > 0)).where(seen, 0)
    values = np.array(weights.set_dims(sizes).values, dtype=float)
    attrs = _description(field, used)
    return xr.DataArray(values, dims=tuple(sizes), name="column_weight", attrs=attrs)


def _time_mean(variable: xr.Variable) -> xr.Variable:
    """Of the values that are not missing, in double precision."""
    if "time" not in variable.dims:
        return variable
    if not has_whole_times(variable):
        return variable.mean("time", dtype=float).compute()
    timed, total, count = variable.transpose("time", ...), 0, 0
    for sums, counts in in_chunks(_sums_over_time, [timed.data], "Averaging the air"):
        total, count = total + sums, count + counts
    return xr.Variable(timed.dims[1:], total / np.where(count, count, np.nan))


def _sums_over_time(values: np.ndarray) -> tuple[np.ndarray, Any]:
    sums = values.sum(axis=0, dtype=float)
    if not np.isnan(sums).any():
        return sums, len(values)
    return np.nansum(values, axis=0, dtype=float), np.sum(~np.isnan(values), axis=0)


def has_whole_times(variable: xr.Variable) -> bool:
    """Whether `variable` is lazy, and each of its chunks holds the whole grid."""
    cuts = [chunks for dim, chunks in variable.chunksizes.items() if dim != "time"]
    return bool(variable.chunks) and all(len(chunks) == 1 for chunks in cuts)


def regrouped(weights: xr.Variable, grid: xr.DataArray, extent: ColumnExtent) -> xr.Variable:
    """From `column_weights`, those for the means of `extent`. `grid` marks the observed cells.

    As in `column`, they are missing for a mean that lacks over a quarter of a level.
    """
    areas, across, seen = areas_or_globe(grid), extent.averaged_dims(grid), grid.variable
    in_band, present = extent.in_band(grid), seen | _below_ground(grid, seen)
    covered = (areas * in_band * present).sum(across)
    ever = seen.any([dim for dim in seen.dims if dim not in areas.dims])
    is_covered = (covered > 0) & (covered >= _COVERED * (areas * in_band * ever).sum(across))
    factor = in_band * (areas * present).sum(areas.dims) / covered.where(is_covered)
    return (weights * factor).where((weights != 0).any(areas.dims), 0)


def dobson_factors(field: xr.DataArray, factor: float | xr.Variable = 1.0) -> xr.Variable:
    """The DU that one unit of `field` in a box adds to that box's own column, times `factor`."""
    unit = ozone_unit(units_of(field.attrs, field.name))
    if unit is None:
        raise OzonekitError(
            f"A column needs ozone, but {field.name or 'the field'} has units "
            f"{field.attrs.get('units')!r}. Set its `units` to a mixing ratio, kg or DU."
        )
    scale = xr.Variable((), unit.scale / MOL_PER_M2_PER_DU) * factor
    if unit.kind == "column":
        return scale
    if unit.kind == "amount":
        return scale / areas_or_globe(field)
    if unit.kind == "mixing ratio":
        return levels.air_per_area(field, scale / AIR_KG_PER_MOL)
    if "box_height" not in field.coords or levels.vertical_dim(field) is None:
        raise OzonekitError(
            f"{field.name or 'The field'} is ozone per volume, and lacks the height of each box. "
            "Open it together with its meteorology (Met_BXHEIGHT), or use a mixing ratio."
        )
    return field.coords.variables["box_height"].astype(float) * scale


def with_baseline_air(field: xr.DataArray) -> xr.Variable:
    """The values whose product with air mass is ozone mass, also where two runs' air differs."""
    correction = field.coords.variables.get("baseline_air_term")
    return field.variable if correction is None else field.variable + correction


def sum_of_products(one: xr.Variable, other: xr.Variable, dims: list[Hashable]) -> xr.Variable:
    """The sum over `dims` in double precision, without an array of the products."""
    letters = dict(zip({**one.sizes, **other.sizes}, ascii_letters, strict=False))
    kept = [dim for dim in letters if dim not in dims]
    spelled = ("".join(letters[dim] for dim in part) for part in (one.dims, other.dims, kept))
    sums = np.einsum("{},{}->{}".format(*spelled), one.data, other.data, dtype=float)
    return xr.Variable(kept, sums)


def _below_ground(field: xr.DataArray, seen: xr.Variable) -> xr.Variable:
    """Boxes on low pressure levels, in profiles with values: a gap there is below the ground."""
    pressures = levels.level_pressures(field)
    if pressures is None or pressures.ndim == 0:
        return xr.Variable((), False)
    return (pressures > levels.HIGHEST_GROUND_HPA) & seen.any(pressures.dims)


def _description(field: xr.DataArray, used: np.ndarray | None) -> dict[str, Any]:
    """Attributes of a column over the levels that `used` marks."""
    name = "ozone column"
    attrs: dict[str, Any] = {"units": "DU", "long_name": name, "partial": 0}
    if field.attrs.get(DIFFERENCE):
        attrs |= {DIFFERENCE: 1, "long_name": f"change in {name}"}
    if (edges := _nominal_edges(field)) is not None:
        chosen = slice(None) if used is None else used
        bottom, top = float(edges[0][chosen].max()), float(edges[1][chosen].min())
        if bottom < 1000 or top > _WHOLE_ABOVE_HPA or levels.level_pressures(field) is not None:
            attrs |= {"partial": 1, "bottom_hPa": bottom, "top_hPa": top}
            attrs["long_name"] += f", partial: {bottom:.4g} to {top:.4g} hPa"
    elif (dim := levels.vertical_dim(field)) and field[dim].attrs.get(levels.ALOFT):
        attrs |= {"partial": 1, "long_name": f"{attrs['long_name']}, without its lowest levels"}
    if used is not None and (absent := np.sum(~(used if edges is None else np.trim_zeros(used)))):
        attrs["partial"] = 1
        attrs["long_name"] += f", without {absent} of its levels"
    return attrs


def _nominal_edges(field: xr.DataArray) -> tuple[np.ndarray, np.ndarray] | None:
    """Each layer's bottom and top in hPa over the sea, where that is known."""
    if levels.vertical_dim(field) is None:
        return None
    if "b_top" in field.coords:
        field = field.assign_coords(surface_pressure=SEA_LEVEL_HPA)
    elif levels.level_pressures(field) is None and levels.has_air_mass(field):
        return _edges_from_air_mass(field.isel(time=0, missing_dims="ignore"))
    else:
        field = field.drop_vars("surface_pressure", errors="ignore")
    edges = levels.pressure_edges(field)
    return None if edges is None else (edges[0].values, edges[1].values)


def _edges_from_air_mass(field: xr.DataArray) -> tuple[np.ndarray, np.ndarray] | None:
    """The same for layers that are known by their air alone, stacked on the ground."""
    dim = levels.vertical_dim(field)
    if field[dim].attrs.get(levels.ALOFT) or cell_areas(field) is None:
        return None
    edges = xr.Variable.concat(levels.stacked_pressure_edges(field), "edge")
    means = edges.mean([one for one in edges.dims if one not in ("edge", dim)])
    bottom, top = means.transpose("edge", dim).values
    if top[-1] < 0.01 * bottom[0]:  # dry air falls short of the surface pressure by its vapour
        top[-1] = 0
    return bottom * SEA_LEVEL_HPA / bottom[0], top * SEA_LEVEL_HPA / bottom[0]
