"""The way in for a user's table: standard names, parsed times, and labels that are not guessed."""

import logging
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import TypeAlias

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from ozonekit.atmosphere.metrics.definitions import METRICS, PEAKS_AND_SUMS
from ozonekit.atmosphere.time.steps import DAY
from ozonekit.atmosphere.units import conversion, is_concentration
from ozonekit.checks import counted
from ozonekit.errors import OzonekitError
from ozonekit.fusion.inputs import quantities
from ozonekit.fusion.inputs.columns import column_names, coordinates, numbers, require_columns
from ozonekit.io.stations.clocks import (
    BARE_HEADINGS,
    TAKEN_AS_UTC,
    ZONE,
    check_taken_as_utc,
    row_times,
)
from ozonekit.io.stations.plain.columns import drop_flagged, keep_ozone, names_other_gas
from ozonekit.io.stations.records import FileRecords, RowChecks, sites_at
from ozonekit.io.tables.headings import LAT, LON, OBSERVED, SITE, bracketed, find_column
from ozonekit.io.tables.labelled import LabelledTable, Labels
from ozonekit.io.tables.standard_columns import degrees_of, site_column
from ozonekit.io.tables.times import stamps_of, time_columns

_log = logging.getLogger(__name__)

Table: TypeAlias = pd.DataFrame | LabelledTable

_NAMES = {"site": SITE, "lat": LAT, "lon": LON, "observed": OBSERVED}
_WORDS = {"quantity": ("hourly", *METRICS), "interval": ("hour", "day", "month", "year")}
_PLAIN = ("string", "categorical", "boolean", "integer", "floating")
_MOST_ROWS = 0.9


def for_fitting(
    table: Table,
    members: str | Collection[str] | None = None,
    predictors: str | Collection[str] | None = None,
    units: str | None = None,
    quantity: str | None = None,
) -> LabelledTable:
    """`table` with the columns site, lat, lon, time and observed, and the labels that it states.

    `units` and `quantity` label a table that has none. No row moves, and no value is converted.
    """
    given, members = LabelledTable.of(table), column_names(members)
    labels = replace(given.labels, units=quantities.named_units(given.labels, units))
    named = [*members, *column_names(predictors), *labels.members, *labels.predictors]
    is_new = isinstance(table, pd.DataFrame)
    table = _with_names(LabelledTable(given.rows, labels), named)
    if quantity:
        table = table.relabelled(quantity=quantities.named_quantity(table.labels, quantity))
    table = _with_times(table, named, table.labels)
    if is_new and {"lat", "lon", "time", "observed"} <= set(_headings(table.rows)):
        if not (labels.networks or labels.collocated):
            table = _checked_as_a_file(table, named)
        _check_sizes(table, members, is_confirmed=bool(units))
    return table


def for_prediction(
    table: Table,
    fitted: Labels,
    members: Sequence[str],
    predictors: Sequence[str],
    member_range: tuple[np.ndarray, np.ndarray],
    time_zone: str | None = None,
    has_dates: bool = False,
) -> pd.DataFrame:
    """Every row of `table`, with the names, clock and units of a fit that had these inputs.

    `member_range` is the least and the greatest fitted value of each source model. `time_zone` is
    the clock of times that state none. A fit that `has_dates` had no time of day.
    """
    given, inputs = LabelledTable.of(table), [*members, *predictors]
    absent = {name.lower(): name for name in inputs if name not in given.rows}
    spelled = {name: absent[key] for name in given.rows if (key := str(name).lower()) in absent}
    own = _with_names(replace(given, rows=given.rows.rename(columns=spelled)), inputs)
    labels = own.labels
    is_local = has_dates and fitted.settings.get("days") != "UTC"
    zone = None if isinstance(table, LabelledTable) else fitted.settings.get("time_zone")
    timed = _with_times(own.relabelled(repairs=()), inputs, fitted, time_zone, is_local)
    if TAKEN_AS_UTC in timed.labels.repairs and (zone or "UTC").upper() != "UTC" and not is_local:
        raise OzonekitError(
            f"The table's times state no zone, and the model's stations were read in {zone}. "
            f'Give time_zone="{zone}", or time_zone="UTC".'
        )
    rows = timed.rows
    require_columns(rows, ["lat", "lon", "time", *predictors])
    require_columns(rows, members, " For a model that has no such run, add an empty column.")
    if labels.collocated and fitted.collocated:
        _check_step(labels, fitted)
        quantities.check_like_fitted(labels, fitted)
    if members and labels.collocated and is_concentration(labels.units) and not fitted.units:
        _check_range(numbers(rows, members), labels.units, member_range)
    pairs = dict.fromkeys(members, (labels.units, fitted.units)) | {
        name: (labels.predictor_units.get(name, ""), fitted.predictor_units.get(name, ""))
        for name in predictors
    }
    for name, pair in pairs.items():
        if (factor := quantities.factor_between(name, *pair)) != 1:
            _log.info("Converted %s from %s to %s.", name, *pair)
            rows = rows.assign(**{name: factor * numbers(rows, [name])[:, 0]})
    return rows


def _with_names(table: LabelledTable, inputs: Collection[str]) -> LabelledTable:
    """Standard names for site, place and observation, and labels from headings and columns."""
    rows, stated = table.rows, {}
    for name, spellings in _NAMES.items():
        free = [one for one in _headings(rows) if name in ("lat", "lon") or one not in inputs]
        if name in rows and not (name in ("lat", "lon") and name in free and _is_text(rows[name])):
            continue
        if column := site_column(rows[free]) if name == "site" else find_column(free, *spellings):
            values = degrees_of(rows, column) if name in ("lat", "lon") else rows[column]
            rows = rows if column in (*inputs, name) else rows.drop(columns=column)
            rows = rows.assign(**{name: values})
            if name == "observed":
                stated["units"] = bracketed(column)
    if not (table.labels.units or stated.get("units")):
        units = _words_in(rows, "units", "unit")
        if not all(np.isclose(conversion(one, units[0]) or 0, 1) for one in units[1:]):
            raise OzonekitError(
                f"The table mixes the units {', '.join(units[:5])}. Keep one quantity, and convert "
                "it to one unit, as open_observations does for ozone. If these are not the units "
                "of the observations, give those with units=."
            )
        stated["units"] = "".join(units[:1])
    for name, known in _WORDS.items():
        if not getattr(table.labels, name):
            words = [word.lower() for word in _words_in(rows, name)]
            stated[name] = words[0] if len(words) == 1 and words[0] in known else ""
    stated = {name: word for name, word in stated.items() if not getattr(table.labels, name)}
    return LabelledTable(rows, replace(table.labels, **stated))  # type: ignore[arg-type]


def _is_text(column: pd.Series) -> bool:
    return infer_dtype(column.iloc[:1000]) in ("string", "categorical")


def _headings(rows: pd.DataFrame) -> list[str]:
    return [name for name in rows.columns.drop_duplicates(keep=False) if isinstance(name, str)]


def _words_in(rows: pd.DataFrame, *names: str) -> list[str]:
    column = find_column(_headings(rows), *names)
    cells = rows[column].unique() if column else ()
    return sorted({cell.strip() for cell in cells if isinstance(cell, str)} - {""})


def _with_times(
    table: LabelledTable,
    inputs: Collection[str],
    labels: Labels,
    zone: str | None = None,
    is_local: bool = False,
) -> LabelledTable:
    """With `time` as a station file's would be read: in UTC, or for daily values the local date."""
    rows, headings = table.rows, _headings(table.rows)
    is_parsed = "time" in headings and _holds_dates(rows["time"])
    names = ["time"] if is_parsed else time_columns(headings)
    if not names or not {"lat", "lon"} <= set(headings) or rows.empty:
        return table  # which is refused later, with the name of what it lacks
    zone = None if (was_read := table.labels.collocated or table.labels.networks) else zone
    is_utc = was_read or "utc_offset" in rows
    times, zones = rows[names[0]], None if is_utc else find_column(headings, *ZONE)
    sieve, step = RowChecks("The table", len(rows)), quantities.stated_step(labels)
    is_hourly, is_peak = step and step < DAY, labels.quantity in PEAKS_AND_SUMS
    is_bare = len(names) == 1 and names[0].lower() in BARE_HEADINGS
    is_naive = times.dtype.kind == "M" and not getattr(times.dtype, "tz", None)
    if is_bare and is_naive and not (zones or zone):
        has_hours = not is_utc and (DAY.starts(times.to_numpy()) < times.to_numpy()).any()
        sieve.repairs += [TAKEN_AS_UTC] if has_hours and not is_peak else []
    elif times.dtype.kind != "M" and _holds_dates(times):
        pass  # dates of any calendar
    elif (stamps := stamps_of(rows, names)) and is_hourly and not np.isnan(stamps.offsets).any():
        times = stamps.utc()  # local midnight is an hour like any other
    elif is_local and not (is_peak or stamps.hour_ending) and stamps.wall.dropna().hour.any():
        times = stamps.local_days()
    else:
        lat, lon = coordinates(rows)
        places = {"lat": lat, "lon": lon, "site": sites_at(lat, lon)}
        clock = rows[[*names, zones] if zones else names]
        times = row_times(clock, places, labels.quantity, zone, {}, sieve)["time"]
    used = [name for name in (*names, zones) if name and name not in (*inputs, "time")]
    rows = rows.drop(columns=used).assign(time=times)
    return LabelledTable(rows, table.labels.noting(repairs=sieve.repairs))


def _holds_dates(column: pd.Series) -> bool:
    """Whether it is parsed already, on any calendar."""
    first = column.iloc[:1000].dropna()
    return column.dtype.kind == "M" or (len(first) > 0 and hasattr(first.iloc[0], "year"))


def _checked_as_a_file(table: LabelledTable, inputs: Collection[str]) -> LabelledTable:
    """Blank the observations that are flagged or of another gas, and refuse local hours as UTC."""
    rows, sieve = table.rows, RowChecks("The table", len(table.rows))
    kinds = {name: infer_dtype(rows[name].iloc[:1000]) for name in _headings(rows)}
    notes = [n for n, kind in kinds.items() if kind in _PLAIN and n not in (*inputs, *_NAMES)]
    values = numbers(rows, ["observed"])[:, 0]
    described = rows[notes].assign(observed=values)
    gas = keep_ozone(described, "observed", sieve)
    drop_flagged(described, "observed", sieve)
    if sieve.dropped:
        values = np.where(sieve.kept, values, np.nan)
        blanked = [
            f"Left out {counted(n, 'observation')}: {why}." for why, n in sieve.dropped.items()
        ]
        _log.info("%s", " ".join(blanked))
        table = replace(table, rows=rows.assign(observed=values)).noting(repairs=blanked)
    if names_other_gas(gas):
        return table.relabelled(variable=gas)
    if TAKEN_AS_UTC in table.labels.repairs and is_concentration(table.labels.units):
        lat, lon = coordinates(rows)
        columns = {"site": sites_at(lat, lon), "lat": lat, "lon": lon, "time": rows["time"].values}
        known = ~np.isnan(values + lat + lon) & rows["time"].notna().to_numpy()
        columns = {name: own[known] for name, own in (columns | {"observed": values}).items()}
        try:
            check_taken_as_utc([FileRecords(sieve.source, "", columns, {}, clock_in_doubt=True)])
        except OzonekitError as error:
            hint = "It is an argument of open_observations(table)."
            raise OzonekitError(f"{error} {hint}") from error
    return table


def _check_sizes(table: LabelledTable, members: list[str], is_confirmed: bool) -> None:
    """Refuse a member of no stated unit whose values suggest another than the observations'."""
    rows, labels = table.rows, table.labels
    if any(repair.startswith("Converted only") for repair in labels.repairs):
        for name in (name for name in members if name in rows and name not in labels.members):
            if not quantities.suits(
                numbers(rows, [name]), numbers(rows, ["observed"]), labels.units
            ):
                raise OzonekitError(
                    f"{quantities.sizes_of(rows, name)}. Only they were converted as the table "
                    "was read. If its columns share one unit, read it with convert=False."
                )
    own = [name for name in labels.members if name in rows]
    if own and not (labels.had_observations or is_confirmed):
        models = pd.DataFrame(numbers(rows, own)).mean(axis=1).to_numpy()
        if not quantities.suits(numbers(rows, ["observed"])[:, 0], models, labels.units):
            raise OzonekitError(
                f"{quantities.sizes_of(rows, own[0])}, which were added after `collocate` and "
                f'state no unit. Collocate with them, or give units="{labels.units}" if they are '
                "in it."
            )


def _check_step(given: Labels, fitted: Labels) -> None:
    if given.members_vary and fitted.interval and given.interval != fitted.interval:
        raise OzonekitError(
            f"The members in these rows are means over one {given.interval}, and the model was "
            f"fitted to means over one {fitted.interval}. Collocate the rows with "
            f"step={fitted.interval!r}, from fields at least that fine."
        )


def _check_range(values: np.ndarray, units: str, fitted: tuple[np.ndarray, np.ndarray]) -> None:
    """For a fit of unknown unit, refuse members unless they match its range better in `units`."""
    values = values[~np.isnan(values)]
    factor = quantities.factor_between("", units, quantities.other_unit(units))
    least, greatest = fitted[0].min(), fitted[1].max()
    same, other = (np.sum((least <= own) & (own <= greatest)) for own in (values, factor * values))
    if len(values) and not (same > other and same >= _MOST_ROWS * len(values)):
        raise OzonekitError(
            f"The members in these rows are in {units}, and the model was fitted to a table that "
            'states no unit. Fit it again with the unit, such as units="ppb": `merge` and '
            "`concat` can empty a table's attrs."
        )
