"""The period that a model was fitted on, and the dates that continue it at the same step."""

import re
from calendar import month_name
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from ozonekit.atmosphere.time.calendars import (
    GREGORIAN,
    Clock,
    TimeIndex,
    as_dates,
    as_index,
    format_date,
    month_numbers,
    within,
)
from ozonekit.checks import check_whole_number
from ozonekit.errors import OzonekitError
from ozonekit.surrogates.preparation.timeline import Timeline, leaves_out_a_season

MAX_DATES = 10_000_000
_YEAR_OR_MONTH = re.compile(r"\s*\d{4}([-/]\d\d?)?\s*")
_UP_TO_A_DAY = re.compile(r"\s*\d{4}([-/]\d\d?){0,2}\s*")
_YEAR_STAMPS = (101, 702, 1231)  # month and day: a year's start, exact middle and end


@dataclass(frozen=True)
class Record:
    """The calendar, span and step of the fitted times."""

    calendar: str
    start: str
    end: str
    count: int
    step: float  # years
    is_monthly: bool
    months: tuple[int, ...] | None = None  # as in `Timeline`
    hours: tuple[int, ...] | None = None

    @classmethod
    def of(cls, timeline: Timeline) -> "Record":
        clock, end = timeline.clock, format_date(timeline.dates[-1])
        rhythm = timeline.step, timeline.is_monthly, timeline.months, timeline.hours
        return cls(clock.calendar, clock.origin, end, len(timeline), *rhythm)

    @property
    def clock(self) -> Clock:
        return Clock(self.calendar, self.start)

    @property
    def end_years(self) -> float:
        return float(self.clock.years(self.end)[0])

    @property
    def is_yearly_mean(self) -> bool:
        return self.step == 1 and bool(_names_a_year(as_dates(self.start, self.calendar))[0])

    @property
    def cautions(self) -> tuple[str, ...]:
        if not self._coverage or self.step >= 1:
            return ()
        return (f"The record has times only {self._coverage}, so the model predicts no others.",)

    def times(self, asked: Any) -> TimeIndex:
        """The dates that a caller means, or a refusal if the record says nothing of one.

        A year, a month or a slice stands for all the record's steps in it. So does a day,
        where the step is shorter.
        """
        if isinstance(asked, slice):
            if asked.step is not None:
                check_whole_number("A slice's step", asked.step, 1)
            return self.dates(self._text(asked.start), self._text(asked.stop))[:: asked.step]
        index = as_index(asked, self.calendar)
        texts = _texts(asked)
        period = _UP_TO_A_DAY if self.step * self.clock.year_days < 0.99 else _YEAR_OR_MONTH
        if any(map(period.fullmatch, texts)):
            first, *others = (
                self.dates(text, text)
                if period.fullmatch(text)
                else as_dates(index[n : n + 1], self.calendar)
                for n, text in enumerate(texts)
            )
            index = first.append(others)
        if self._coverage and len(index):
            dates = as_dates(index, self.calendar)
            if not (covered := self._covers(dates)).all():
                raise self._refusal(f"says nothing of {format_date(dates[~covered][0])}")
        return index

    def dates(self, start: str | None = None, end: str | None = None) -> TimeIndex:
        """Dates at the record's own step from `start` to `end`; by default, the record's.

        A `start` after the record, with no `end`, stands for itself: '2030' is that year.
        """
        is_ahead = start is not None and self.clock.years(start)[0] > self.end_years
        until_the_end = not (end or is_ahead)
        start, end = start or self.start, end or (start if start and is_ahead else self.end)
        step = self._even_step
        first, last = (self.clock.years(bound)[0] / step for bound in (start, end))
        # A bound such as '2013' reaches a year past its first instant.
        length = {1: 1.01, 2: 0.09}.get(len(re.findall(r"\d+", end)), 0.003)
        first, last = int(first) - 2, int(last + length / step) + 2
        if last - first > MAX_DATES:
            raise OzonekitError(
                f"{start} to {end} is more than {MAX_DATES:,} steps. Choose a shorter period."
            )
        steps = np.arange(first, max(last, first + 1))
        if self.is_monthly:
            origin = month_numbers(as_dates(self.start, self.calendar))[0]
            months = origin + steps * round(step * 12)
            dates = self.in_months(months[(months >= 12) & (months < 12 * 9999)])
        else:
            seconds = round(step * self.clock.year_days * 86400)
            dates = self.clock.dates(steps * seconds / 86400)
        if until_the_end:
            dates = dates[self.clock.years(dates) < self.end_years + step / 2]
        chosen = dates[within(dates, start, None if until_the_end else end)]
        covered = self._covers(chosen)
        if self.months and step < self.step and self.is_monthly:
            covered = np.isin(chosen.month, self.months)
        if not covered.any():
            period = f"in {start}" if start == end else f"from {start} to {end}"
            if self._coverage and self.clock.years(start)[0] <= self.clock.years(end)[0]:
                raise self._refusal(f"has no time step {period}")
            raise OzonekitError(
                f"The model has no time step {period}. "
                "Give a start before the end, and at least one step between them."
            )
        return chosen[covered]

    def days_to(self, months: np.ndarray) -> np.ndarray:
        """From the record's start to that of each numbered month."""
        if self.calendar == GREGORIAN:
            return self.clock.days((months - 12 * 1970).astype("M8[M]").astype("M8[s]"))
        first = as_dates(self.start[:7], self.calendar)[0]
        return self.clock.days(
            xr.CFTimeIndex([first.replace(year=m // 12, month=m % 12 + 1) for m in months.tolist()])
        )

    def in_months(self, months: np.ndarray) -> TimeIndex:
        """A date in each numbered month: where a monthly record has its own, or else the middle."""
        origin = as_dates(self.start, self.calendar)
        firsts, nexts = self.days_to(months), self.days_to(months + 1)
        if not self.is_monthly:
            return self.clock.dates((firsts + nexts) / 2)
        into_month = -self.clock.days(self.start[:7])[0]
        if origin.day[0] == origin.days_in_month[0]:
            return self.clock.dates(nexts - 1 + into_month % 1)
        return self.clock.dates(np.minimum(firsts + into_month, nexts - 1))

    def __str__(self) -> str:
        return f"{self.count} times from {self.start} to {self.end}"

    @property
    def _even_step(self) -> float:
        """A step that lands on every month or hour of a record that has only some."""
        if self.hours:
            return min(self.step, 1 / (24 * self.clock.year_days))
        return 1 / 12 if self.months and self.is_monthly and self.step < 1 else self.step

    @property
    def _coverage(self) -> str:
        """Such as 'in January, October'; empty where the record shows all the year and day."""
        parts = []
        if self.months and leaves_out_a_season(self.months):
            parts.append(f"in {', '.join(month_name[month] for month in self.months)}")
        if self.hours:
            parts.append(f"in the hours from {', '.join(f'{hour:02}:00' for hour in self.hours)}")
        return " and ".join(parts)

    def _covers(self, dates: TimeIndex) -> np.ndarray:
        covered = np.ones(len(dates), dtype=bool)
        if self.months and leaves_out_a_season(self.months):
            covered = np.isin(dates.month, self.months)
            if self.step >= 1 and _names_a_year(as_dates(self.start, self.calendar))[0]:
                covered |= _names_a_year(dates)
        return covered & np.isin(dates.hour, self.hours) if self.hours else covered

    def _refusal(self, fault: str) -> OzonekitError:
        rhythm = "at most one time a year," if self.step >= 1 else "times only"
        return OzonekitError(
            f"The model {fault}: its record has {rhythm} {self._coverage}. Ask for a whole year, "
            f"such as '{self.end[:4]}', which gives those times, or fit a fuller record."
        )

    def _text(self, bound: Any) -> str | None:
        if bound is None or isinstance(bound, str):
            return bound
        return as_dates(bound, self.calendar)[0].isoformat()


def _texts(times: Any) -> list[str]:
    """Each time as it was written, if it is text or a period."""
    if isinstance(times, TimeIndex) or (
        isinstance(times, xr.DataArray) and times.dtype.kind == "M"
    ):
        return []
    if not isinstance(times, list | tuple):
        times = np.ravel(np.asarray(times))
        times = times if times.dtype.kind in "UO" else ()
    return [str(time) if isinstance(time, str | pd.Period) else "" for time in times]


def _names_a_year(dates: TimeIndex) -> np.ndarray:
    """Yearly means are stamped in several ways, which all stand for the same value."""
    return np.isin(100 * np.asarray(dates.month) + np.asarray(dates.day), _YEAR_STAMPS)
