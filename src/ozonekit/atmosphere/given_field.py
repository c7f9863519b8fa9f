"""What a caller passes as a field, as the DataArray that the library works on."""

from collections.abc import Hashable, Iterable

import xarray as xr

from ozonekit.atmosphere.space.grids import find_axis
from ozonekit.atmosphere.time.calendars import holds_dates
from ozonekit.atmosphere.time.forecasts import as_one_record
from ozonekit.errors import OzonekitError

_TIME_NAMES = ("valid_time", "time", "t", "times", "date", "dates", "datetime", "time_counter")
# Attributes by which one variable names others that only describe it.
_REFERENCES = ("bounds", "climatology", "grid_mapping", "ancillary_variables", "cell_measures")


def as_field(given: object, *, series: bool = False, lat_lon: bool = False) -> xr.DataArray:
    """A DataArray, or a Dataset's one variable, with any dimension of dates called `time`.

    With `series`, it must have that dimension. With `lat_lon`, latitudes and longitudes are
    called `lat` and `lon`. Forecasts are put on their valid times. `given` is left as it is.
    """
    field = _only_variable(given) if isinstance(given, xr.Dataset) else given
    if not isinstance(field, xr.DataArray):
        raise OzonekitError(
            f"Expected an xarray DataArray, not a {type(given).__name__}. "
            "Use ok.open_field, or give a Dataset with one variable."
        )
    field = _with_time(as_one_record(field))
    if series and not ("time" in field.dims and "time" in field.indexes):
        raise OzonekitError(
            f"The field needs one dimension of dates, such as 'time', but has {list(field.dims)}. "
            "Give it a coordinate of dates, or give files that hold a series."
        )
    for axis, name in (("latitude", "lat"), ("longitude", "lon")) if lat_lon else ():
        found = find_axis(field, axis)
        if found is not None and name not in (*field.coords, *field.dims):
            field = field.rename({found: name})
    return field


def referred_to(dataset: xr.Dataset, keys: Iterable[str]) -> set[str]:
    """The names of variables that other variables give in the attributes `keys`."""
    labels = [variable.encoding | variable.attrs for variable in dataset.variables.values()]
    return {word for key in keys for attrs in labels for word in str(attrs.get(key, "")).split()}


def _only_variable(dataset: xr.Dataset) -> xr.DataArray:
    describing = referred_to(dataset, _REFERENCES)
    names = [
        name
        for name, variable in dataset.data_vars.items()
        if name not in describing
        and not str(name).endswith(("_bnds", "_bounds"))
        and variable.dtype.kind in "fiu"
    ]
    names = [name for name in names if dataset[name].ndim] or names
    if len(names) != 1:
        remedy = f"Pick one, as in dataset[{names[0]!r}]" if names else "Give a DataArray"
        raise OzonekitError(
            f"Expected a DataArray or a Dataset with one variable, and this Dataset has "
            f"{', '.join(map(str, names)) or 'none with numbers'}. {remedy}, or use ok.open_field."
        )
    return dataset[names[0]]


def _with_time(field: xr.DataArray) -> xr.DataArray:
    name = _time_coordinate(field)
    if name is None or field.coords.variables[name].dims == (name,) == ("time",):
        return field
    [dim] = field[name].dims
    dates = field[name].variable.to_base_variable()
    field = field.drop_vars({name, dim, "time"}, errors="ignore")
    field = field if dim == "time" else field.rename({dim: "time"})
    return field.assign_coords(time=("time", dates.data, dates.attrs))


def _time_coordinate(field: xr.DataArray) -> Hashable | None:
    """The coordinate that dates the values. A forecast is dated by its valid time."""
    coords = {name: coord for name, coord in field.coords.variables.items() if coord.ndim == 1}
    dated = [name for name, coord in coords.items() if holds_dates(coord)]
    if "time" in field.dims:
        dated = [name for name in dated if coords[name].dims == ("time",)]
        if "time" in dated and "valid_time" not in dated:
            return "time"
    elif sum(name in field.dims for name in dated) > 1:
        return None
    # Dates along another dimension, such as when each station opened, are no time axis.
    named = [
        name
        for known in _TIME_NAMES
        for name in dated
        if known in (str(name).lower(), str(coords[name].dims[0]).lower())
    ]
    return next(iter(named or [name for name in dated if name in field.dims]), None)
