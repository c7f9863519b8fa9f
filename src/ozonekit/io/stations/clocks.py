"""The clocks of stations: time zones, a plain table's times in UTC, and a check on the result."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import timedelta, timezone, tzinfo
from functools import cache
from statistics import mode
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import numpy as np
import pandas as pd

from ozonekit.atmosphere.metrics.definitions import PEAKS_AND_SUMS, solar_offsets
from ozonekit.atmosphere.time.steps import MONTH, YEAR, usual_gap
from ozonekit.errors import OzonekitError
from ozonekit.io.stations.records import Columns, FileRecords, RowChecks
from ozonekit.io.tables.cells import text_of
from ozonekit.io.tables.headings import bracketed, find_column
from ozonekit.io.tables.times import NO_TIME, Timestamps, hours, stamps_of, time_columns
from ozonekit.numerics.space.sphere import wrap_longitude

TAKEN_AS_UTC = "Times state no zone, so took them as UTC."
ZONE = ("time zone", "tz")
BARE_HEADINGS = ("time", "datetime", "timestamp", "date")  # which say nothing of the clock
_END = re.compile(r"(?<![a-z])end|end(ing)?(?![a-z])|^stop|^date.?to(?![a-z])")
_LEAST_GAPS = 10
_REPEATED_HOUR = "an hour that the clock repeats or skips"
_OFFSET = re.compile(r"(?:UTC|GMT)? ?([+-]?)(\d\d?)(?::?(\d\d))?", re.I)


# For telling local times from UTC by the daily cycle of ozone.
_PEAK_HOUR = 14.5  # of surface ozone, in solar time
_NEAREST_DEGREES = 45  # nearer to Greenwich, the two clocks differ less than sites' peaks do
_ROWS_SAMPLED = 30_000
_LEAST_CORRELATION = 0.2
_LEAST_STANDARD_ERRORS = 3.5
_AFTERNOON = (12, 18)
_AFTERNOON_MARGIN = 0.55  # the cosine of a peak that is nearly four hours off

# For telling them by the changes to and from summer time.
_SITES_COUNTED = 25  # of each file
_MOST_CHANCE = 1e-3  # that a table in UTC has its odd hours just where local clocks change


def standard_offset(zone: str | None, when: pd.Timestamp) -> float:
    """Hours from UTC to a zone's winter time in that year, or NaN if the zone is not known."""
    return _winter_and_summer(zone or "", when.year)[0]


def clocks_at(site: pd.Categorical, lat: np.ndarray, lon: np.ndarray, year: int) -> np.ndarray:
    """The winter and the summer offset of the zone in which each row's site lies."""
    offsets = [_winter_and_summer(zone, year) for zone in zones_at(site, lat, lon)]
    return np.array(offsets, np.float32).T[:, site.codes]


def zones_at(site: pd.Categorical, lat: np.ndarray, lon: np.ndarray) -> list[str]:
    """The name of each site's zone, and last an empty one, for rows without a site."""
    from tzfpy import get_tz  # slow to import, and seldom needed

    placed = np.flatnonzero((np.abs(lat) <= 90) & (np.abs(lon) <= 360))
    row = np.full(len(site.categories) + 1, -1)
    row[site.codes[placed]] = placed
    return [get_tz(wrap_longitude(lon[at]), lat[at]) if at >= 0 else "" for at in row]


@cache
def _winter_and_summer(zone: str, year: int) -> tuple[float, float]:
    if not (known := _zone(zone)) or pd.isna(year):
        return np.nan, np.nan
    solstices = (pd.Timestamp(year, month, 21, tz=known) for month in (6, 12))
    winter, summer = sorted(date.utcoffset() / timedelta(hours=1) for date in solstices)
    return winter, summer


def zone_in(label: str) -> str | None:
    """The zone that a heading's note names for certain, such as UTC+1; 'unclear' if it hints."""
    if label.upper() in ("UTC", "GMT", "UT", "Z"):
        return "UTC"
    if any(mark in label for mark in "+-/") and _zone(label):
        return label
    return "unclear" if re.fullmatch(r"[A-Z]{1,3}T|ME[SZ]+|(?i:.*local.*)", label) else None


def in_zone(stamps: Timestamps, zone: str) -> Timestamps:
    """Give the zone's offset to times without one. A repeated or skipped hour is lost."""
    # To the zone database these have summer time, and to the networks they do not.
    if zone.upper() in ("CET", "EET", "WET", "MET") or not (known := _zone(zone)):
        raise OzonekitError(
            f"{zone!r} does not name one clock. Give a name such as Europe/Rome, "
            "an offset such as +01:00, UTC, or local."
        )
    utc = stamps.wall.tz_localize(known, ambiguous="NaT", nonexistent="NaT").tz_convert(None)
    stamps = stamps.assuming(np.asarray((stamps.wall - utc) / hours(1)))
    return replace(stamps, wall=stamps.wall.where(~np.isnan(stamps.offsets)))


def _zone(name: str) -> tzinfo | None:
    try:
        if match := _OFFSET.fullmatch(name):
            offset = timedelta(hours=int(match[2]), minutes=int(match[3] or 0))
            return timezone(-offset if match[1] == "-" else offset)
        return ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        return None


def row_times(
    table: pd.DataFrame,
    places: Columns,
    quantity: str,
    zone: str | None,
    units_row: Mapping[str, str],
    checks: RowChecks,
    is_utc: bool = False,
) -> Columns:
    """Each row's `time`, as a local date or in UTC, and its `utc_offset` where that is known."""
    names = time_columns(table)
    if zone is None and quantity not in PEAKS_AND_SUMS and _are_bare_times(table, names, units_row):
        checks.repairs.append(TAKEN_AS_UTC)
        return {"time": table[names[0]].to_numpy("datetime64[us]")}
    stamps = stamps_of(table, names)
    written, heading = stamps.wall.dropna(), names[-1].lower()
    at_midnight = (written == written.normalize()).all()
    are_ends = stamps.hour_ending or bool(_END.search(heading))
    if at_midnight:
        found = {"time": stamps.local_days()}
        # An end date is the last day itself, where an end time is the next day's first moment.
        are_ends = are_ends and not find_column([heading], "end date", "date end", "date to")
    elif quantity in PEAKS_AND_SUMS:
        return {"time": _dates(stamps, places["lon"])}
    elif is_utc and zone and zone_in(zone) != "UTC" and np.isnan(stamps.offsets).all():
        raise OzonekitError(
            f"{checks.source} has been read before, so its times are in UTC already. Leave out "
            "`time_zone`. If you have made them local since, write their offset with them."
        )
    else:
        found = _in_utc(table, stamps, places, zone, units_row, checks)
    if are_ends:
        checks.repairs.append("Moved each time from the end of its interval to the start.")
        is_daily = at_midnight and len(names) == 1
        found["time"] = _starts(found["time"], places["site"], checks.kept, heading, is_daily)
    return found


def _starts(
    ends: np.ndarray, site: pd.Categorical, kept: np.ndarray, heading: str, is_daily: bool
) -> np.ndarray:
    """The start of each interval, whose length is the usual gap at its site, or in the table."""
    times = pd.DatetimeIndex(ends).ceil("min")
    if ((times.minute + 1) % 5 == 0)[times.notna()].all():  # the last minute, such as 00:59
        times += pd.Timedelta(minutes=1)
    rows = pd.DataFrame({"site": site.codes, "end": times})[kept].dropna().drop_duplicates()
    rows = rows.sort_values(["site", "end"])
    gaps = (rows["end"].diff() / hours(1))[rows["site"].diff() == 0]
    lengths = np.full(len(site.categories) + 1, 24.0 if is_daily else 1.0)
    if len(gaps):
        lengths[:] = _usual_hours(gaps)
        for code, own in gaps.groupby(rows["site"]):
            lengths[code] = _usual_hours(own) if len(own) >= _LEAST_GAPS else lengths[code]
    if "hour" in heading:  # hours that are sampled now and then are still hours
        lengths = lengths.clip(max=1)
    starts, each = times.values - hours(lengths)[site.codes], lengths[site.codes]
    for step in (MONTH, YEAR):
        starts[each == step.hours] = step.starts(times.values[each == step.hours] - hours(1))
    return starts.astype(ends.dtype)


def _usual_hours(gap_hours: pd.Series) -> float:
    usual = usual_gap(gap_hours.to_numpy())
    return 1 if 1 < usual < 24 and (gap_hours == 1).any() else usual


def _in_utc(
    table: pd.DataFrame,
    stamps: Timestamps,
    places: Columns,
    zone: str | None,
    units_row: Mapping[str, str],
    checks: RowChecks,
) -> Columns:
    names, written = time_columns(table), stamps.wall.dropna()
    is_bare = np.isnan(stamps.offsets).all()
    if is_bare and zone is None:
        zones = find_column(table, *ZONE)
        zone = _stated_zone(names, units_row, checks, may_be_unclear=bool(zones))
        if zone is None and zones:
            checks.repairs.append(f"Moved times from the zones in column {zones} to UTC.")
            return _in_own_zones(stamps, text_of(table, zones), checks)
        if zone is None:
            checks.repairs.append(TAKEN_AS_UTC)
    unmarked = np.isnan(stamps.offsets) & stamps.wall.notna()
    if zone in (None, "local") and unmarked.any() and np.nan_to_num(stamps.offsets).any():
        raise OzonekitError(
            f"{checks.source}: {stamps.wall[unmarked][0]} has no offset from UTC, and other times "
            "have one. Add it, or give `time_zone`."
        )
    if is_bare and zone == "local":
        checks.repairs.append("Moved times from local time, by longitude, to UTC.")
        return {"time": stamps.utc() - hours(solar_offsets(places["lon"]))}
    if zone not in (None, "local"):
        known = ~np.isnat(stamps.utc())
        stamps = in_zone(stamps, str(zone))
        checks.drop(known & np.isnat(stamps.utc()), _REPEATED_HOUR)
    if not np.nan_to_num(stamps.offsets).any():
        return {"time": stamps.utc()}
    checks.repairs.append("Moved times to UTC.")
    offsets = stamps.local_offsets()
    if is_bare:
        offsets[:] = standard_offset(zone, written.max())
    else:
        winter, summer = clocks_at(places["site"], places["lat"], places["lon"], written.max().year)
        offsets = np.where(offsets == summer, winter, offsets)
    return {"time": stamps.utc(), "utc_offset": offsets}


def _dates(stamps: Timestamps, lon: np.ndarray) -> np.ndarray:
    """The local dates of daily values. Some programs write local midnight as a time in UTC."""
    if (stamps.offsets == 0).any() and (stamps.wall != stamps.wall.normalize()).any():
        early = stamps.utc() + hours(solar_offsets(lon) + 3)
        days = early.astype("datetime64[D]").astype(early.dtype)
        if not (early - days > hours(6)).any():
            return days
    return stamps.local_days()


def _are_bare_times(table: pd.DataFrame, names: list[str], units_row: Mapping[str, str]) -> bool:
    """Whether one column holds times of day, parsed already, and nothing speaks of their zone."""
    if len(names) != 1 or names[0].lower() not in BARE_HEADINGS:
        return False
    first = table[names[0]].iloc[:1000].dropna()
    if not pd.api.types.is_datetime64_dtype(first) or names[0] in units_row:
        return False
    return not find_column(table, *ZONE) and bool((first != first.dt.normalize()).any())


def _in_own_zones(stamps: Timestamps, zones: pd.Categorical, checks: RowChecks) -> Columns:
    times, offsets = np.full(len(zones), NO_TIME), np.full(len(zones), np.nan, np.float32)
    for zone in zones.categories:
        rows = zones == zone
        times[rows] = in_zone(replace(stamps, codes=stamps.codes[rows]), zone).utc()
        if zone_in(zone) != "UTC":
            offsets[rows] = standard_offset(zone, stamps.wall.max())
    checks.drop(np.isnat(times) & ~np.isnat(stamps.utc()) & ~zones.isna(), _REPEATED_HOUR)
    return {"time": times, "utc_offset": offsets}


def _stated_zone(
    names: list[str], units_row: Mapping[str, str], checks: RowChecks, may_be_unclear: bool
) -> str | None:
    """The zone that the headings give for times without an offset."""
    for name in names:
        words = [word for word in ("local", "utc", "gmt") if word in name.lower()]
        notes = [bracketed(name), units_row.get(name, ""), *words]
        zone = next(filter(None, map(zone_in, notes)), None)
        if zone == "unclear" and may_be_unclear:
            return None
        if zone == "unclear":
            raise OzonekitError(
                f"{checks.source}: {name!r} is local time with no offset. Give `time_zone`: a name "
                "such as Europe/Rome, an offset such as +01:00, or local to go by longitude."
            )
        if zone:
            return zone
    return None


def check_taken_as_utc(parts: Sequence[FileRecords]) -> None:
    """Refuse ozone whose times state no zone, and show that they are local."""
    if parts := [part for part in parts if part.clock_in_doubt]:
        _check_summer_time(parts)
        _check_daily_peak(parts)


def _check_summer_time(parts: Sequence[FileRecords]) -> None:
    """Refuse times that skip or repeat an hour where the sites' clocks do."""
    few = [(p.columns, np.flatnonzero(p.columns["site"].codes < _SITES_COUNTED)) for p in parts]
    time, lat, lon = (
        np.concatenate([columns[name][at] for columns, at in few])
        for name in ("time", "lat", "lon")
    )
    is_odd = _odd_hours(time)
    if not is_odd.any():
        return
    at = np.linspace(0, len(time) - 1, _SITES_COUNTED).astype(int)
    zone = mode(zones_at(pd.Categorical(at), lat[at], lon[at]))
    if not _zone(zone):
        return
    # A time that was moved to the start of its hour shows the change an hour early.
    for written in (is_odd.index, is_odd.index + hours(1)):
        changes = is_odd[written.tz_localize(zone, ambiguous="NaT", nonexistent="NaT").isna()]
        seen = changes.index[changes]
        if math.comb(len(changes), len(seen)) * is_odd.mean() ** len(seen) < _MOST_CHANCE / 2:
            raise OzonekitError(
                f"{parts[0].source}: the times state no zone, and seem to be local: they skip or "
                f"repeat an hour on {seen[0]:%Y-%m-%d}, when the clocks changed in {zone}. "
                f"Give `time_zone`: {zone}, or UTC."
            )


def _odd_hours(time: np.ndarray) -> pd.Series:
    """For each hour within the record, whether it has far more or fewer rows than those around."""
    counts = pd.Series(time).value_counts(sort=False)
    counts = counts.groupby(counts.index.floor("h")).sum()
    hour = counts.index + hours(1)
    # With the same hour of other days, since many analysers stop for a check each night.
    own, *around = (
        counts.reindex(hour + hours(lag), fill_value=0).to_numpy() for lag in (0, -1, 1, -24, 24)
    )
    least, most = np.min(around, axis=0), np.max(around, axis=0)
    return pd.Series((own < least / 2) | (own > 1.5 * most), hour)[least > 0]


def _check_daily_peak(parts: Sequence[FileRecords]) -> None:
    """Refuse ozone that peaks in the afternoon as its times are written, but not as UTC."""
    share = _ROWS_SAMPLED / max(sum(map(len, parts)), 1)
    samples = {part.source: rows for part in parts if len(rows := _sample(part, share))}
    if not samples:
        return
    rows = pd.concat(samples.values(), ignore_index=True)
    # Ranks within each site have no unit, and no bad value can sway them.
    ranks = rows.groupby("site")["observed"].rank(pct=True)
    anomaly = (ranks - ranks.groupby(rows["site"]).transform("mean")).to_numpy()
    scale = np.sqrt(anomaly @ anomaly * len(rows) / 2) or np.inf
    written, as_utc = (
        anomaly @ np.exp(2j * np.pi * (hour.to_numpy() - _PEAK_HOUR) / 24) / scale
        for hour in (rows["hour"], rows["hour"] + rows["lon"] / 15)
    )
    is_clear = written.real > max(_LEAST_CORRELATION, _LEAST_STANDARD_ERRORS / np.sqrt(len(rows)))
    peak = (_PEAK_HOUR + np.angle(as_utc) * 12 / np.pi) % 24
    # Local clocks east and west of Greenwich can cancel to a faint peak in the afternoon.
    margin = _AFTERNOON_MARGIN if _AFTERNOON[0] <= peak <= _AFTERNOON[1] else 1
    if is_clear and as_utc.real < margin * written.real:
        raise OzonekitError(
            f"{next(iter(samples))}: the times state no zone, and seem to be local: as UTC, ozone "
            f"would peak at {int(peak):02}:{int(peak % 1 * 60):02} by the sun. Give `time_zone`: "
            "a name such as Asia/Shanghai, an offset such as +08:00, local to go by longitude, "
            "or UTC."
        )


def _sample(part: FileRecords, share: float) -> pd.DataFrame:
    """Rows at random, since a stride could meet the same hour of every day."""
    count, rng = len(part), np.random.default_rng(0)
    at = np.arange(count) if share >= 1 else rng.integers(count, size=round(share * count))
    at = at[np.abs(part.columns["lon"][at]) >= _NEAREST_DEGREES]
    rows = {name: part.columns[name][at] for name in ("site", "lon", "time", "observed")}
    hour = (rows["time"] - rows["time"].astype("datetime64[D]")) / hours(1)
    return pd.DataFrame(rows | {"site": rows["site"].astype("str"), "hour": hour})
