"""Departures from the mean seasonal cycle."""

import numpy as np
import xarray as xr

from ozonekit.atmosphere.time.calendars import as_dates
from ozonekit.atmosphere.time.steps import days_of, typical_step
from ozonekit.errors import OzonekitError

_SMOOTHED_DAYS = 15  # short enough to keep over 99 % of an annual wave
_FEWEST_DAYS = 690  # from the first to the last of 24 months, in any calendar


def usual(reference: xr.DataArray, like: xr.DataArray) -> xr.DataArray:
    """The mean of `reference` at each time of year in `like`; its one mean, if under two years."""
    if not isinstance(reference, xr.DataArray) or "time" not in reference.dims:
        raise OzonekitError(
            "An anomaly needs a record with the dimension 'time'. Give that record as anomaly=."
        )
    days = np.sort(days_of(as_dates(reference["time"])))
    if np.ptp(days) < _FEWEST_DAYS or "time" not in like.coords:
        return reference.mean("time")
    key = "month" if (typical_step(days) or 30) > 20 else "dayofyear"
    cycle = reference.groupby(f"time.{key}").mean()
    cycle = cycle.reindex({key: np.arange(1, 13 if key == "month" else 367)})
    if key == "dayofyear":
        around = cycle.pad({key: _SMOOTHED_DAYS}, mode="wrap")
        smooth = around.rolling({key: _SMOOTHED_DAYS}, min_periods=1, center=True).mean()
        cycle = smooth.isel({key: slice(_SMOOTHED_DAYS, -_SMOOTHED_DAYS)})
    return cycle.sel({key: getattr(like["time"].dt, key)}).drop_vars(key)


def departure(values: xr.DataArray, normal: xr.DataArray) -> xr.DataArray:
    try:
        values, normal = xr.align(values, normal, join="exact")
    except ValueError as error:
        raise OzonekitError(
            "anomaly= is on another grid than the field. Select the same cells in both."
        ) from error
    return (values - normal).rename(values.name).assign_attrs(values.attrs)


def reference_for(
    values: xr.DataArray, anomaly: bool | xr.DataArray, percent: bool = False
) -> xr.DataArray | None:
    """The record whose seasons are taken from `values`, if the caller asked for an anomaly."""
    if isinstance(anomaly, xr.DataArray):
        if len({one.attrs.get("units") for one in (values, anomaly)} - {None}) > 1:
            raise OzonekitError("anomaly= has other units than the values. Convert one of them.")
        return anomaly
    if percent and not anomaly:
        raise OzonekitError("percent=True describes an anomaly. Give anomaly= too.")
    return values if anomaly else None


def anomaly_label(name: str) -> str:
    return f"{name} anomaly" if name else "Anomaly"
