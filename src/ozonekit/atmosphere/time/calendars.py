"""Dates on any CF calendar, and the plain numbers that methods work with."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, TypeAlias

import cftime
import numpy as np
import pandas as pd
import xarray as xr

from ozonekit.errors import OzonekitError

TimeIndex: TypeAlias = pd.DatetimeIndex | xr.CFTimeIndex

GREGORIAN = "proleptic_gregorian"
EPOCH = "1970-01-01"
_ALIASES = {
    "standard": GREGORIAN,
    "gregorian": GREGORIAN,
    "365_day": "noleap",
    "366_day": "all_leap",
}
_YEAR_DAYS = {GREGORIAN: 365.2425, "julian": 365.25, "noleap": 365, "all_leap": 366, "360_day": 360}
_ISO_DATE = re.compile(
    r"(\d{4})(?:[-/](\d\d?)(?:[-/](\d\d?)"
    r"(?:[T ](\d\d?)(?::(\d\d)(?::(\d\d)(?:\.(\d{1,6})\d*)?)?)?(?:Z|\+00:00)?)?)?)?"
)


def calendar_of(index: TimeIndex) -> str:
    """The calendar's name, with one name for each family of synonyms."""
    name = getattr(index, "calendar", GREGORIAN)
    return _ALIASES.get(name, name)


def holds_dates(variable: xr.Variable) -> bool:
    if variable.dtype.kind == "O" and variable.size:
        return isinstance(variable[(0,) * variable.ndim].values.item(), cftime.datetime)
    return variable.dtype.kind == "M"


def as_dates(times: Any, calendar: str | None = None) -> TimeIndex:
    """A coordinate, index, array, date or ISO text as an index, on `calendar` if one is given.

    Gregorian dates give a `DatetimeIndex` in UTC. Dates change calendar by their written
    form, so that 1 March stays 1 March.
    """
    times = as_index(times, calendar or GREGORIAN)
    if isinstance(times, pd.DatetimeIndex):
        if times.hasnans:
            raise OzonekitError("The times include a missing date (NaT). Drop it.")
        times = times if times.tz is None else times.tz_convert(None)
    calendar = calendar or calendar_of(times)
    native = pd.DatetimeIndex if calendar == GREGORIAN else xr.CFTimeIndex
    if isinstance(times, native) and calendar_of(times) == calendar:
        return times
    return _from_parts([_parts(date) for date in times], calendar)


def as_index(times: Any, calendar: str) -> TimeIndex:
    """Dates as they were given, each on its own calendar; text is read on `calendar`."""
    if isinstance(times, xr.DataArray) and times.ndim == 1:
        times = times.to_index().rename(None)
    if isinstance(times, TimeIndex):
        return times
    if isinstance(times, list | tuple):
        times = [time.values[()] if isinstance(time, xr.DataArray) else time for time in times]
    try:
        return _index_of(np.ravel(np.asarray(times)), calendar)
    except OzonekitError:
        raise
    except (TypeError, ValueError) as error:
        raise OzonekitError(
            f"Times must be dates of one kind, and this {type(times).__name__} holds something "
            "else. Give datetime64 or cftime dates, or text such as '2013-01-15'."
        ) from error


def _index_of(values: np.ndarray, calendar: str) -> TimeIndex:
    if values.size == 0:
        raise OzonekitError("No times were given. Give at least one date.")
    if values.dtype.kind == "M":
        return pd.DatetimeIndex(values)
    if isinstance(values[0], str):
        return _from_parts([_parse(str(text)) for text in values], calendar)
    if isinstance(values[0], cftime.datetime):
        return xr.CFTimeIndex(values)
    if isinstance(values[0], pd.Period):
        return pd.PeriodIndex(values).to_timestamp()
    if hasattr(values[0], "year"):
        return pd.to_datetime(values, utc=True)
    raise OzonekitError(
        f"Times must be dates, not values such as {values[0]!s}. "
        "Give datetime64 or cftime dates, or text such as '2013-01-15'."
    )


def _parse(text: str) -> tuple[int, ...]:
    match = _ISO_DATE.fullmatch(text.strip())
    if not match:
        raise OzonekitError(
            f"{text!r} is not a date. Write it year first: 2013, 2013-01, 2013-01-15 "
            "or 2013-01-15T12:00."
        )
    *whole, fraction = match.groups()
    parts = [int(part or default) for part, default in zip(whole, "011000", strict=True)]
    return (*parts, int((fraction or "0").ljust(6, "0")))


def _parts(date: Any) -> tuple[int, ...]:
    return date.year, date.month, date.day, date.hour, date.minute, date.second, date.microsecond


def _from_parts(parts: list[tuple[int, ...]], calendar: str) -> TimeIndex:
    # xarray wants the calendar's own subclass of cftime.datetime.
    date_type: Any = type(cftime.num2date(0, "days since 2000-01-01", calendar))
    dates = []
    for part in parts:
        try:
            dates.append(date_type(*part))
        except ValueError as error:
            raise OzonekitError(
                "{:04}-{:02}-{:02} {:02}:{:02} ".format(*part)
                + f"does not exist on the {calendar} calendar. Give dates on that calendar."
            ) from error
    if calendar == GREGORIAN:
        return pd.DatetimeIndex(np.array([date.isoformat() for date in dates], "datetime64[us]"))
    return xr.CFTimeIndex(dates)


def within(index: TimeIndex, start: str | None, end: str | None) -> np.ndarray:
    """Which dates lie from `start` to `end`, each taken whole: '2013' ends on 31 December."""
    inside = np.ones(len(index), dtype=bool)
    for bound, side in ((start, 1), (end, -1)):
        if bound is not None:
            parts = [index.year, index.month, index.day, index.hour, index.minute, index.second]
            as_dates(bound, calendar_of(index))  # refuses a date that does not exist
            given = _parse(bound)[: min(len(re.findall(r"\d+", bound)), len(parts))]
            inside &= side * (_sortable(parts[: len(given)]) - _sortable(given)) >= 0
    return inside


def _sortable(parts: Any) -> np.ndarray:
    """Year, month and so on as one number, such as 20130115."""
    return np.polyval(np.array(parts, dtype=np.int64), 100)


def month_numbers(index: TimeIndex) -> np.ndarray:
    """Months since year 0: the same number for a month on any calendar."""
    return np.asarray(index.year, dtype=np.int64) * 12 + np.asarray(index.month) - 1


def format_months(numbers: Iterable[int]) -> list[str]:
    """Such as '2013-01', for each of `month_numbers`."""
    return [f"{number // 12:04}-{number % 12 + 1:02}" for number in numbers]


def format_date(date: Any) -> str:
    """ISO text, without the time of day where that is midnight."""
    return date.isoformat().removesuffix("T00:00:00")


@lru_cache(maxsize=256)
def _date_of(text: str, calendar: str) -> Any:
    return as_dates(text, calendar)[0]


@dataclass(frozen=True)
class Clock:
    """Counts days and mean years from an origin, on one calendar."""

    calendar: str
    origin: str

    @classmethod
    def starting_at(cls, index: TimeIndex) -> "Clock":
        return cls(calendar_of(index), format_date(index[0]))

    @property
    def year_days(self) -> float:
        return _YEAR_DAYS[self.calendar]

    @property
    def _origin_date(self) -> Any:
        return _date_of(self.origin, self.calendar)

    def days(self, times: Any) -> np.ndarray:
        index = as_dates(times, self.calendar)
        if isinstance(index, pd.DatetimeIndex):
            # Microseconds span any date that a model reaches; nanoseconds only 292 years.
            elapsed = index.values.astype("datetime64[us]") - self._origin_date.to_datetime64()
        else:
            elapsed = (index.values - self._origin_date).astype("timedelta64[us]")
        return elapsed / np.timedelta64(1, "D")

    def years(self, times: Any) -> np.ndarray:
        return self.days(times) / self.year_days

    def dates(self, days: np.ndarray) -> TimeIndex:
        """The inverse of `days`, to the nearest second."""
        elapsed = np.round(np.asarray(days) * 86400).astype("timedelta64[s]")
        if self.calendar == GREGORIAN:
            return pd.DatetimeIndex(self._origin_date.to_datetime64() + elapsed)
        return xr.CFTimeIndex(self._origin_date + elapsed.astype(object))
