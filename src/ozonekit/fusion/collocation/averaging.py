"""Station records averaged to a longer time step and into cells, without their gross values.

A mean would hide a gross value of ozone, so those are set aside first. Folds are cut after
collocation, so a value is judged only by the others in its own mean and by its station's past.
"""

import logging
from functools import cached_property

import numpy as np
import pandas as pd

from ozonekit.atmosphere.space.grids import factorize_places
from ozonekit.atmosphere.space.sampling import cell_centres
from ozonekit.atmosphere.time.calendars import format_date
from ozonekit.atmosphere.time.steps import DAY, Step, even_gaps, usual_gap
from ozonekit.checks import counted, some_of
from ozonekit.fusion.inputs.columns import numbers
from ozonekit.io.tables.labelled import KeptRows

_log = logging.getLogger(__name__)

_PLACE = ["site", "lat", "lon"]
_GAPS_TO_TELL = 6  # equal gaps in a row of a site's record, before it counts as its own step
# Too high is above twice the upper decile of a mean's values, and so many ppb more.
_HIGH_PPB, _UPPER = 100, 0.9
# Too low, for a day or longer, is under this share of the others: fresh NO can empty an hour.
_LOW_SHARE, _LEAST_TO_TELL_PPB = 0.01, 10
_STUCK_VALUES = 6  # that are equal, one after another
_MOST_NAMED = 20


class GrossValues:
    """The screen for one table in ppb, and its account of what it has set aside."""

    def __init__(self, is_on: bool) -> None:
        self._is_on = is_on
        self.notes: list[str] = []

    def drop_in_time(self, table: pd.DataFrame, group: np.ndarray, rows: KeptRows) -> None:
        """Drop from `rows` what is far above the rest of one station's day, month or year."""
        if self._is_on:
            values = table["observed"].to_numpy()
            self._drop(table, rows, _too_high(values, group), "a gross value")

    def drop_in_cells(
        self, table: pd.DataFrame, group: np.ndarray, step: Step, rows: KeptRows
    ) -> None:
        """Drop from `rows` what the cell's other stations contradict. One always remains."""
        if not self._is_on:
            return
        values = table["observed"].to_numpy()
        if step >= DAY:
            stuck = _is_stuck(values, _stations(table), table["time"].to_numpy())
            stuck &= np.bincount(group, ~stuck & ~np.isnan(values))[group] > 0
            self._drop(table, rows, stuck, "a stuck value")
            values = np.where(stuck, np.nan, values)
            usual = pd.Series(values).groupby(group).transform("median").to_numpy()
            low = (values < _LOW_SHARE * usual) & (usual > _LEAST_TO_TELL_PPB)
            self._drop(table, rows, low, "a gross value")
            values = np.where(low, np.nan, values)
        self._drop(table, rows, _too_high(values, group), "a gross value")

    def _drop(self, table: pd.DataFrame, rows: KeptRows, wrong: np.ndarray, reason: str) -> None:
        if not wrong.any():
            return
        rows.drop(wrong, f"{reason}, before averaging")
        found = table[wrong].reset_index(drop=True)
        if "site" not in found:
            found["site"] = found["lat"].astype(str) + " " + found["lon"].astype(str)
        sites = found.groupby("site", observed=True, dropna=False)["time"]
        names = [f"{site} at {some_of(sorted(map(format_date, own)), 3)}" for site, own in sites]
        self.notes.append(
            f"Set aside {counted(len(found), 'row')} with {reason} before averaging: "
            f"{some_of(names, _MOST_NAMED)}."
        )
        _log.info("%s", self.notes[-1])


def _too_high(ppb: np.ndarray, group: np.ndarray) -> np.ndarray:
    suspect = np.bincount(group, ppb > _HIGH_PPB)[group] > 0
    upper = pd.Series(ppb[suspect]).groupby(group[suspect]).transform("quantile", _UPPER, "lower")
    high = np.zeros(len(ppb), bool)
    high[suspect] = ppb[suspect] > 2 * np.maximum(upper.to_numpy(), 0) + _HIGH_PPB
    return high


def _is_stuck(values: np.ndarray, station: np.ndarray, times: np.ndarray) -> np.ndarray:
    order = np.lexsort((times, station))
    changed = np.r_[True, (np.diff(values[order]) != 0) | (np.diff(station[order]) != 0)]
    position = np.arange(len(order))
    stuck = np.empty(len(order), bool)
    stuck[order] = position - np.maximum.accumulate(position * changed) + 1 >= _STUCK_VALUES
    return stuck


class StationRecords:
    """A table's rows by station, with the time step at which each station reports."""

    def __init__(self, table: pd.DataFrame) -> None:
        self.table, self.station = table, _stations(table)
        times = table["time"].to_numpy()
        order = np.lexsort((times, self.station))
        gaps = np.diff(times[order]) / np.timedelta64(1, "h")
        same = np.diff(self.station[order]) == 0
        apart = same & (gaps > 0)
        station = self.station[order][1:][apart]
        self._gaps = pd.DataFrame({"station": station, "gap": even_gaps(gaps[apart])})

    @cached_property
    def usual_gap(self) -> float | None:
        """The commonest hours between a station's values; None if none reports twice."""
        return usual_gap(self._gaps["gap"].to_numpy()) if len(self._gaps) else None

    def station_steps(self, usual: Step) -> np.ndarray:
        """The hours that each station's values stand for: `usual`, unless its record says not."""
        counts = self._gaps.value_counts().reset_index()
        counts["of"] = counts.groupby("station")["count"].transform("sum")
        clear = counts[(counts["count"] >= _GAPS_TO_TELL) & (2 * counts["count"] > counts["of"])]
        hours = np.full(self.station.max() + 1, usual.hours)
        hours[clear["station"]] = [Step.fitting(gap).hours for gap in clear["gap"]]
        return hours

    def averaged(
        self, own: Step, step: Step, completeness: float, gross: GrossValues
    ) -> tuple[pd.DataFrame, dict[str, int]]:
        """One row for each station and `step`, and the rows left out, by reason.

        A mean needs values in a share `completeness` of the station's own steps. Repeats within
        one of those, as from two instruments, are averaged first.
        """
        times = self.table["time"].to_numpy()
        table = self.table.assign(time=step.starts(times))
        station_hours = self.station_steps(own)
        hours = station_hours[self.station]
        slots = np.empty(len(table), "datetime64[s]")
        for length in np.unique(station_hours):
            slots[hours == length] = Step(int(length)).starts(times[hours == length])
        keys = pd.DataFrame({"station": self.station, "time": table["time"].to_numpy()})
        if (hours == step.hours).all() and not keys.duplicated().any():
            return table, {}

        group = keys.groupby(["station", "time"], sort=False).ngroup().to_numpy()
        rows = KeptRows(len(table))
        rows.drop(table["observed"].isna().to_numpy(), "no observation")
        gross.drop_in_time(self.table, group, rows)
        present = rows.kept.copy()
        first = present & ~keys.assign(slot=slots, present=present).duplicated().to_numpy()
        share = np.bincount(group, first * hours / step.lengths(keys["time"].to_numpy()))[group]
        rows.drop(hours > step.hours, f"a step longer than a {step.name}")
        # The allowance is for months, whose lengths differ.
        too_few = (hours < step.hours) & (share < completeness - 0.003 * (hours > 24) - 1e-9)
        rows.drop(too_few, f"under {completeness:.0%} of their {step.name} observed")
        kept = rows.kept
        table, group = table[kept], group[kept]
        if not first[kept].all():
            slot = pd.DataFrame({"group": group, "slot": slots[kept]})
            repeat = slot.groupby(["group", "slot"], sort=False).ngroup().to_numpy()
            table, group = _means(table, repeat), group[~slot.duplicated().to_numpy()]
        return _means(table, group), dict(rows.dropped)


def in_cells(
    table: pd.DataFrame, degrees: float, step: Step, gross: GrossValues
) -> tuple[pd.DataFrame, dict[str, int]]:
    """The mean of each cell's stations at each time, at its centre, and the rows left out."""
    lat, lon = cell_centres(table["lat"].to_numpy(), table["lon"].to_numpy(), degrees)
    placed = _measurements(table).assign(lat=lat, lon=lon, time=table["time"].to_numpy())
    keys, rows = ["lat", "lon", "time"], KeptRows(len(table))
    if "observed" in table:
        group = placed.groupby(keys).ngroup().to_numpy()
        gross.drop_in_cells(table, group, step, rows)
    cells = placed[rows.kept].groupby(keys).mean().reset_index()
    place, lat, lon = factorize_places(cells["lat"], cells["lon"])
    names = np.array([f"cell {north:g} {east:g}" for north, east in zip(lat, lon, strict=True)])
    cells.insert(0, "site", names[place])
    return cells, dict(rows.dropped)


def _stations(table: pd.DataFrame) -> np.ndarray:
    place = [table[name] for name in _PLACE if name in table]  # the index may share a name
    return table.groupby(place, sort=False, dropna=False).ngroup().to_numpy()


def _means(table: pd.DataFrame, group: np.ndarray) -> pd.DataFrame:
    """A row for each group, in order of appearance: means of measurements, and the first label."""
    means = _measurements(table).groupby(group, sort=False).mean()
    rows = table[~pd.Series(group).duplicated().to_numpy()].reset_index(drop=True)
    rows[means.columns] = means.reset_index(drop=True)
    return rows


def _measurements(table: pd.DataFrame) -> pd.DataFrame:
    """The columns to average, without fill values: a mean would hide those."""
    names = table.select_dtypes("number").columns.drop(_PLACE, errors="ignore")
    return pd.DataFrame(numbers(table, names), columns=names, copy=False)
