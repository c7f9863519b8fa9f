"""The times that a method is fitted on, or asked about."""

from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np

from ozonekit.atmosphere.time.calendars import Clock, TimeIndex, month_numbers

_WIDEST_MONTHS, _WIDEST_HOURS = 3, 6  # apart, for a cycle to be followed from one to the next
_UNDER_A_MONTH = 0.07  # years


class DriverPath(Protocol):
    """Standardised drivers at any time."""

    def __call__(self, years: np.ndarray) -> np.ndarray:
        """Times by drivers."""

    def remembered(self, years: np.ndarray, lags: np.ndarray) -> np.ndarray:
        """Times by drivers by `lags`."""


def leaves_out_a_season(months: tuple[int, ...] | None) -> bool:
    if months is None:
        return False
    return bool(np.diff(months, append=months[0] + 12).max() > _WIDEST_MONTHS)


@dataclass(frozen=True)
class Timeline:
    """Dates, the years elapsed since the model's origin, and any standardised drivers."""

    dates: TimeIndex
    years: np.ndarray
    drivers_at: DriverPath | None = None
    asked: TimeIndex | None = None  # the dates as a caller gave them, to label the answer

    @classmethod
    def of(cls, dates: TimeIndex) -> "Timeline":
        """With the first of the sorted `dates` as the origin."""
        return cls(dates, Clock.starting_at(dates).years(dates))

    def __len__(self) -> int:
        return len(self.years)

    def __getitem__(self, rows: slice | np.ndarray) -> "Timeline":
        return Timeline(self.dates[rows], self.years[rows], self.drivers_at)

    @cached_property
    def clock(self) -> Clock:
        """It counts from the first of these dates, which need not be the model's origin."""
        return Clock.starting_at(self.dates)

    @cached_property
    def drivers(self) -> np.ndarray | None:
        return self.drivers_at(self.years) if self.drivers_at else None

    @cached_property
    def _spacings(self) -> np.ndarray:
        """In rising order."""
        return np.sort(np.diff(self.years))

    @cached_property
    def step(self) -> float:
        """The usual spacing in years, with calendar months taken as equal."""
        spacings = self._spacings
        last = len(spacings) - 1
        spacing, short = (
            float(spacings[last // 2] + spacings[-1 - last // 2]) / 2,
            spacings[last // 4],
        )
        # From each October to January is a step; the longer way round is a gap.
        if short < 0.8 * spacing and (self.hours or leaves_out_a_season(self.months)):
            spacing = float(short)
        months = round(spacing * 12)
        return months / 12 if months and abs(spacing * 12 - months) < 0.09 else spacing

    @cached_property
    def months(self) -> tuple[int, ...] | None:
        """The only months that the years show. None if they show all, or span under a year."""
        if self.years[-1] - self.years[0] <= 0.95 or self._spacings[-1] < _UNDER_A_MONTH:
            return None
        seen = np.unique(self.dates.month)
        return tuple(seen.tolist()) if len(seen) < 12 else None

    @cached_property
    def hours(self) -> tuple[int, ...] | None:
        """The only hours shown, where days have several times and all lack one long part."""
        days = (self.years - self.years[0]) * self.clock.year_days
        if days[-1] < 1 or np.mean(np.diff(days) < 0.5) < 0.25:
            return None
        seen = np.unique(self.dates.hour)
        gaps = np.diff(seen, append=seen[0] + 24)
        return tuple(seen.tolist()) if gaps.max() > max(_WIDEST_HOURS, 1.5 * gaps.min()) else None

    @property
    def span(self) -> float:
        """Years covered, counting the last step."""
        return float(self.years[-1] - self.years[0]) + self.step

    @property
    def is_monthly(self) -> bool:
        """Whether the step is a whole number of calendar months."""
        is_whole = self.step * 12 == round(self.step * 12)
        return is_whole and bool(np.all(np.diff(month_numbers(self.dates)) > 0))

    @cached_property
    def ticks(self) -> np.ndarray:
        """Each time's distance from the first, in steps: whole numbers where steps are even."""
        if self.is_monthly:
            months = month_numbers(self.dates)
            return (months - months[0]) / round(self.step * 12)
        return (self.years - self.years[0]) / self.step
