"""Ozone metrics on plain arrays of local hours, each with its completeness rule.

Stations and grids share these. See docs/reference/metrics.md for the rules and their sources.
"""

import re
from dataclasses import dataclass
from itertools import product

import cftime
import numpy as np

from ozonekit.checks import check_choice
from ozonekit.errors import OzonekitError
from ozonekit.numerics.space.sphere import wrap_longitude

PEAKS_AND_SUMS = ("mda8", "osdma8", "aot40", "somo35")  # none is shorter than a day
METRICS = (*PEAKS_AND_SUMS, "mean")
DAILY_PEAKS = ("mda8", "daily_max")  # a longer mean of one keeps its name
UNITS_OF_SUMS = {"aot40": "ppb h", "somo35": "ppb d"}
PERIODS = ("day", "month", "year")
ENOUGH = 0.75

_SEASONS = {"crops": slice(4, 7), "forest": slice(3, 9)}
_SUMMER = np.isin(np.arange(12), range(3, 9))
DAYLIGHT = slice(8, 20)
_NEAR_PEAK = 0.99  # of the usual peak season's mean


@dataclass(frozen=True)
class Mda8Rule:
    """Which 8-hour means belong to a day, and when too few hours still count."""

    first_start: int
    windows: int
    needed: int
    level: float = np.inf  # above it, a window or a day is valid however incomplete
    substitute: float = 0  # for missing hours, in testing against the level


RULES = {
    "plain": Mda8Rule(7, 17, 13),  # the US windows, without the legal exceptions that bias a mean
    "us": Mda8Rule(7, 17, 13, level=70),  # 40 CFR 50, Appendix U
    "us2008": Mda8Rule(0, 24, 18, level=75, substitute=2.5),  # Appendix P: half the detection limit
    "eu": Mda8Rule(-7, 24, 18),  # Directive 2008/50/EC, Annex VII
}


@dataclass(frozen=True)
class Metric:
    """A metric with every choice made."""

    name: str
    period: str
    rule: str
    truncate: bool
    season: str
    utc_offset: float | None
    values_a_day: int

    def units(self, given: str) -> str:
        return UNITS_OF_SUMS.get(self.name, given)


@dataclass(frozen=True)
class MetricRequest:
    """What the user asks for. `None` is settled by the metric and the input."""

    name: str = "mda8"
    period: str | None = None
    rule: str | None = None
    truncate: bool | None = None
    season: str = "crops"
    utc_offset: float | None = None

    def __post_init__(self) -> None:
        periods = PERIODS if self.name in ("mda8", "mean") else ("year",)
        check_choice("metric", self.name, METRICS)
        check_choice(f"period of {self.name}", self.period or "year", periods)
        check_choice("rule", self.rule or "plain", RULES)
        check_choice("season", self.season, _SEASONS)
        if self.utc_offset is not None and not -12 <= self.utc_offset <= 14:
            raise OzonekitError(f"utc_offset is {self.utc_offset}. Give hours from -12 to 14.")

    def settle(self, quantity: str, interval: str, *, in_ppb: bool, measured: bool) -> Metric:
        """The metric for values of `quantity`, one each `interval`, if they can give it."""
        values_a_day = _values_a_day(interval)
        within_days = values_a_day >= (4 if self.name == "mean" else 24)
        if not within_days and not _follows(self.name, quantity, interval):
            raise _too_coarse(self.name, quantity, interval)
        rule = self.rule or ("eu" if self.name == "somo35" else "plain")
        has_level = within_days and self.name != "mean" and np.isfinite(RULES[rule].level)
        if not in_ppb and (self.name in UNITS_OF_SUMS or self.truncate or has_level):
            asked = f"{self.name} by the rule {rule}" if has_level else self.name
            raise OzonekitError(
                f"{asked} needs ozone in a known unit, and the input states none. "
                'Give units="ppb" or units="ug/m3", whichever is right.'
            )
        allowed = PERIODS if within_days else PERIODS[PERIODS.index(interval) :]
        usual = {"mda8": allowed[0], "mean": allowed[0 if within_days else 1]}
        period = self.period or usual.get(self.name, "year")
        check_choice(f"period for values by the {interval}", period, allowed)
        regulatory = bool(has_level) and measured and self.name == "mda8"
        truncate = regulatory if self.truncate is None else self.truncate
        return Metric(self.name, period, rule, truncate, self.season, self.utc_offset, values_a_day)


def _values_a_day(interval: str) -> int:
    """Zero for a day or longer. Readings of under an hour are first averaged to hours."""
    if hours := re.fullmatch(r"(\d+)h", interval):
        return 24 // int(hours[1])
    return 24 if interval == "hour" or interval.endswith("min") else 0


def _follows(name: str, quantity: str, interval: str) -> bool:
    if name == "mean":
        return interval in ("day", "month") and quantity in ("", "mean", *DAILY_PEAKS)
    intervals = {"aot40": (), "somo35": ("day",)}.get(name, ("day", "month"))
    return quantity == "mda8" and interval in intervals


def _too_coarse(name: str, quantity: str, interval: str) -> OzonekitError:
    needs = {"aot40": "hourly values", "mean": "four values a day, or daily or monthly means"}
    spacing = f"one for each {interval}" if interval else "at no regular step"
    remedy = "Give hourly ozone"
    if not quantity and _follows(name, "mda8", interval):
        remedy += ", or if these are MDA8, name their column or variable mda8"
    return OzonekitError(
        f"{name} needs {needs.get(name, 'hourly values or daily MDA8')}, and these are "
        f"{quantity or 'values'}, {spacing}. {remedy}."
    )


def solar_offsets(lon: np.ndarray) -> np.ndarray:
    """Whole hours from UTC to local time, by longitude."""
    return np.floor(wrap_longitude(lon) / 15 + 0.5)


def daily(hours: np.ndarray, metric: Metric) -> tuple[np.ndarray, np.ndarray]:
    """Each day's total and count, from consecutive local days by 24 hours with NaN for missing.

    The count is 1 for a valid day and 0 otherwise; for AOT40, it is the valid daylight hours.
    """
    if metric.name == "aot40":
        daylight = hours[:, DAYLIGHT]
        return np.fmax(daylight - 40, 0).sum(axis=1), (~np.isnan(daylight)).sum(axis=1)
    if metric.name == "mean":
        present = (~np.isnan(hours)).sum(axis=1)
        enough = present >= ENOUGH * metric.values_a_day
        return tally(_ratio(np.nansum(hours, axis=1), present, enough), metric)
    return tally(mda8(hours, RULES[metric.rule], metric.truncate), metric)


def tally(values: np.ndarray, metric: Metric) -> tuple[np.ndarray, np.ndarray]:
    """The total and count of values that are already daily."""
    valid = ~np.isnan(values)
    return np.where(valid, np.fmax(values - 35, 0) if metric.name == "somo35" else values, 0), valid


def mda8(hours: np.ndarray, rule: Mda8Rule, truncate: bool = False) -> np.ndarray:
    """The largest 8-hour mean of each of the consecutive days in `hours`, or NaN."""
    margin = np.full(24, np.nan)
    padded = np.concatenate([margin, hours.ravel(), margin])[24 + rule.first_start :]
    present = ~np.isnan(padded)
    padded[~present] = 0
    if truncate:
        padded = _truncated(padded)
    total, count = (
        _sums_of_eight(series)[: hours.size].reshape(-1, 24)[:, : rule.windows]
        for series in (padded, present.view(np.int8))
    )
    few = count < 6
    means = total / np.where(few, 8, count)
    if rule.substitute:
        means += few * (8 - count) * rule.substitute / 8
    if truncate:
        means = _truncated(means)
    valid = ~few | (means > rule.level)
    largest = means.max(axis=1, where=valid, initial=-np.inf)
    return np.where((valid.sum(axis=1) >= rule.needed) | (largest > rule.level), largest, np.nan)


def _sums_of_eight(series: np.ndarray) -> np.ndarray:
    for width in (1, 2, 4):
        series = series[:-width] + series[width:]
    return series


def _truncated(ppb: np.ndarray) -> np.ndarray:
    # 0.043 ppm in single precision is 42.999998 ppb.
    return np.trunc(ppb + np.copysign(1e-4, ppb))


@dataclass(frozen=True)
class MonthlyTotals:
    """Totals and counts of days, with a row for each year of each series and 12 columns."""

    total: np.ndarray
    count: np.ndarray
    days: np.ndarray
    series: np.ndarray  # the number of each row's site or cell, rising
    years: np.ndarray
    southern: np.ndarray

    def means(self) -> np.ndarray:
        return _ratio(self.total, self.count, self.count >= ENOUGH * self.days)

    def reduced(self, metric: Metric) -> np.ndarray:
        """The metric for each row, or for each month of each row."""
        if metric.period == "month":
            return self.means()
        if metric.name == "osdma8":
            return self.peak_season()
        if metric.name == "aot40":
            total, count, days = self._summed(_SEASONS[metric.season])
            return _ratio(total * 12 * days, count, count >= 0.9 * 12 * days)
        halves = map(self._summed, (_SUMMER, ~_SUMMER))
        complete = np.logical_and(*(count >= ENOUGH * days for _, count, days in halves))
        total, count, days = self._summed(slice(None))
        return _ratio(total, count, complete) * (days if metric.name == "somo35" else 1)

    def _summed(self, months: slice | np.ndarray) -> list[np.ndarray]:
        return [table[:, months].sum(axis=1) for table in (self.total, self.count, self.days)]

    def peak_season(self) -> np.ndarray:
        means = self.means()
        continued = np.append((np.diff(self.series) == 0) & (np.diff(self.years) == 1), False)
        windows = half_years(means, np.where(continued[:, None], np.roll(means, -1, 0), np.nan))
        whole = ~np.isnan(windows)
        # A year counts only if it holds the months in which its site usually peaks. Where the
        # record does not show every season, those are taken to lie around midsummer.
        cycle = self._seasonal_cycle(means)
        usual = half_years(cycle, cycle)
        peak = np.fmax.reduce(usual, axis=1, keepdims=True)
        holds_peak = (whole & (usual >= _NEAR_PEAK * peak)).any(axis=1)
        summer = np.where(self.southern, whole[:, 8:].any(axis=1), whole[:, 2:5].any(axis=1))
        enough = holds_peak & (summer | ~np.isnan(cycle).any(axis=1))
        return np.where(enough, np.fmax.reduce(windows, axis=1), np.nan)

    def _seasonal_cycle(self, means: np.ndarray) -> np.ndarray:
        """For each row, its site's mean of each month. A lone gap takes its neighbours' mean."""
        _, starts, own = np.unique(self.series, return_index=True, return_inverse=True)
        count = np.add.reduceat(~np.isnan(means), starts, dtype=int)
        cycle = _ratio(np.add.reduceat(np.nan_to_num(means), starts), count, count > 0)
        neighbours = (np.roll(cycle, 1, axis=1) + np.roll(cycle, -1, axis=1)) / 2
        return np.where(count > 0, cycle, neighbours)[own]


def half_years(months: np.ndarray, following: np.ndarray) -> np.ndarray:
    """The means of six months that start from January to October."""
    joined = np.hstack([months, following[:, :3]])
    return np.lib.stride_tricks.sliding_window_view(joined, 6, axis=1).mean(axis=2)


def days_in_months(years: np.ndarray, calendar: str) -> np.ndarray:
    """The length of each month: a row for each of `years`."""
    distinct, at = np.unique(years, return_inverse=True)
    months = product(distinct.tolist(), range(1, 13))
    lengths = [cftime.datetime(y, m, 1, calendar=calendar).daysinmonth for y, m in months]
    return np.reshape(lengths, (-1, 12))[at]


def _ratio(total: np.ndarray, count: np.ndarray, valid: np.ndarray) -> np.ndarray:
    return np.divide(total, count, out=np.full(total.shape, np.nan), where=valid)
