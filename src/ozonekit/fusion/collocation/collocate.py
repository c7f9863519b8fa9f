"""`collocate`: from stations and gridded fields to the table that `fuse` takes."""

import logging
import warnings
from collections import Counter
from dataclasses import replace

import numpy as np
import pandas as pd

from ozonekit.atmosphere.metrics.definitions import DAILY_PEAKS, MetricRequest
from ozonekit.atmosphere.space.grids import factorize_places
from ozonekit.atmosphere.space.sampling import global_axes
from ozonekit.atmosphere.time.calendars import GREGORIAN, as_dates, format_date
from ozonekit.atmosphere.time.steps import DAY, MONTH, YEAR, Step
from ozonekit.atmosphere.units import conversion, is_concentration, plain_spelling
from ozonekit.checks import counted, some_of
from ozonekit.errors import OzonekitError, OzonekitWarning
from ozonekit.fusion.collocation.averaging import GrossValues, StationRecords, in_cells
from ozonekit.fusion.collocation.layers import Gridded, Layers, lacking
from ozonekit.fusion.inputs.columns import coordinates, distinct_dates, numbers, require_columns
from ozonekit.fusion.inputs.member_limits import warn_of_gross
from ozonekit.fusion.inputs.network import is_dated_yearly
from ozonekit.fusion.inputs.quantities import (
    describe_quantity,
    holds_ozone,
    sizes_of,
    stated_step,
    suits,
)
from ozonekit.fusion.inputs.tables import Table, for_fitting
from ozonekit.io.stations.filters import Filters
from ozonekit.io.stations.metrics import station_metric
from ozonekit.io.stations.opening import read_observations
from ozonekit.io.stations.plain.columns import names_other_gas
from ozonekit.io.stations.records import ReadOptions, RowChecks
from ozonekit.io.surfaces import Surfaces
from ozonekit.io.tables.headings import find_column
from ozonekit.io.tables.labelled import LabelledTable, Labels

_log = logging.getLogger(__name__)

COMPLETENESS = 0.75
# A wrong date is told by correlation: over so many days, standard errors, and so much gained.
_FEWEST_DAYS, _CHANCE, _PLAINLY = 20, 4, 0.3
_MANY_ROWS = 300_000
_MONTHLY_STAMPS = (1, 14, 15, 16)  # the days on which monthly means are dated
_LOST_UNIT = (
    " A table from open_observations holds ozone in ppb, but `merge` and `concat` can empty the "
    "attrs that say so."
)


def collocate(
    table: pd.DataFrame,
    models: Surfaces | None = None,
    predictors: Surfaces | None = None,
    *,
    variable: str | None = None,
    units: str | None = None,
    model_units: str | None = None,
    quantity: str | None = None,
    step: str | None = None,
    completeness: float = COMPLETENESS,
    cell: float | None = None,
    screen: bool = True,
) -> pd.DataFrame:
    """Sample models and predictors at the stations, to make the table that `fuse` takes.

    Stations and fields are averaged to the longest time step among the members and the stations.
    Beside daily stations, an hourly member gives their quantity, such as MDA8, by local day.

    Parameters
    ----------
    table
        Rows with `lat`, `lon` and `time`, and with `observed` unless they are only to predict.
    models, predictors
        Paths, DataArrays, Datasets, tables of grid points, or lists or name mappings of those.
    variable
        The members' variable, where files hold several.
    units, model_units
        The unit of `observed`, and of the members, where they state none. Ozone comes out in ppb.
    quantity
        What the observations are, such as "mda8". From hourly stations, MDA8 is computed.
    step
        A longer step to average to: "day", "month" or "year".
    completeness
        The share of its values that a mean needs.
    cell
        The size in degrees of cells to average the stations into.
    screen
        Whether to set gross values of ozone aside before averaging, and to check daily dates.

    Returns
    -------
    pandas.DataFrame
        The rows, with a column for each member and predictor, which is NaN outside that field's
        area or period. `time` is the step's start. The `attrs` list the `members`, the
        `predictors`, and the rows `dropped`, by reason.

    Examples
    --------
    >>> import pandas as pd, xarray as xr, ozonekit as ok
    >>> model = xr.DataArray([[30.0, 30.0], [50.0, 50.0]], {"lat": [40, 50], "lon": [0, 10]})
    >>> sites = pd.DataFrame({"lat": [45.0], "lon": [5.0], "time": ["2020-07-01"]})
    >>> ok.collocate(sites, {"model": model})["model"].tolist()
    [40.0]
    """
    is_hourly = _is_hourly(LabelledTable.of(table))
    stations = _as_stations(table, units, None if is_hourly else quantity)
    known, is_ozone = stations.labels.units, holds_ozone(stations.labels)
    layers = Layers.open(models, predictors, variable, cell, known, model_units, is_ozone=is_ozone)
    if not layers.all:
        raise OzonekitError("There is nothing to collocate. Give models, predictors or both.")
    stations = as_quantity(stations, quantity, layers) if is_hourly else stations
    has_hours = any(layer.step and layer.step < DAY for layer in layers.members)
    is_daily = stations.labels.interval or stations.labels.quantity in DAILY_PEAKS
    if has_hours and not is_daily and stations.rows["time"].nunique() == 1:
        # Beside hourly members, a single local midnight is an hour, and no date.
        hourly = _as_stations(LabelledTable.of(table).relabelled(interval="hour"), units, quantity)
        stations = hourly.relabelled(interval="")
    return collocate_layers(stations, layers, step, completeness, cell, screen)[0].to_frame()


def _is_hourly(table: LabelledTable) -> bool:
    """Whether it has observations each hour or more often, by its labels or else by its times."""
    if interval := table.labels.interval:
        return "observed" in table.rows and (interval == "hour" or interval.endswith("min"))
    times = table.rows.get("time", pd.Series())
    return "observed" in table.rows and times.dtype.kind == "M" and times.dt.hour.nunique() == 24


def as_quantity(stations: LabelledTable, quantity: str | None, layers: Layers) -> LabelledTable:
    """`stations` labelled as `quantity`. Hours become MDA8 if that is asked, or the members'."""
    if not _is_hourly(stations):
        return for_fitting(stations, quantity=quantity)
    if not quantity and set(layers.member_quantities.values()) == {"mda8"}:
        quantity = "mda8"
    if (quantity or "").strip().lower() != "mda8":
        return for_fitting(stations, quantity=quantity)
    hours = read_observations(stations.to_frame(), ReadOptions(of_ozone=True), Filters())
    days = LabelledTable.of(station_metric(hours, MetricRequest("mda8")))
    _log.info("Took the MDA8 of each station's local days.")
    return days


def _as_stations(table: Table, units: str | None, quantity: str | None) -> LabelledTable:
    """`table` in standard form. Ozone that is labelled only now is converted, as a file's is."""
    before = LabelledTable.of(table).labels
    stations = for_fitting(table, units=units, quantity=quantity)
    rows, units = stations.rows, stations.labels.units
    require_columns(rows, ["lat", "lon", "time"])
    is_ozone = is_concentration(units) and not names_other_gas(stations.labels.variable)
    if before.units or before.members or not is_ozone:
        return stations
    if "observed" in rows:
        sieve, values = RowChecks("The table", len(rows)), numbers(rows, ["observed"])[:, 0]
        sieve.kept &= ~np.isnan(values)  # which stay, as rows to predict
        rows = rows.assign(observed=sieve.in_ppb(values, units))[sieve.kept | np.isnan(values)]
        stations = stations.noting(repairs=sieve.repairs, dropped=sieve.dropped)
    if column := find_column(rows.select_dtypes(exclude="number"), "units", "unit"):
        rows = rows.assign(**{column: "ppb"})
    return replace(stations, rows=rows).relabelled(units="ppb")


def collocate_layers(
    table: LabelledTable,
    layers: Layers,
    step: str | None,
    completeness: float,
    cell: float | None,
    screen: bool,
) -> tuple[LabelledTable, Layers]:
    """`collocate`, for fields that are already open. With it, the fields in the stations' days."""
    _check_settings(table.rows, layers, completeness, cell)
    given, (rows, dropped) = table.labels, _located(table.rows)
    is_observed = "observed" in rows and rows["observed"].notna().any()
    records, gross = StationRecords(rows), GrossValues(screen and holds_ozone(given))
    own, common = _steps(records, layers, given, step)
    if common >= DAY:
        given = given.noting(settings=_days(given, own, layers))
        quantities = dict.fromkeys(layers.member_units, given.quantity)
        layers = layers.by_days(quantities, {**given.settings, "completeness": completeness})
    if "observed" in rows:
        rows, incomplete = records.averaged(own, common, completeness, gross)
        dropped |= incomplete
    else:
        rows = rows.assign(time=common.starts(rows["time"].to_numpy()))
    if rows.empty:
        raise OzonekitError(
            f"No {common.adjective} mean can be made from the {own.adjective} observations "
            f"({_counts(dropped)}). Lower `completeness`, or give fields with a shorter step."
        )
    if cell:
        rows, in_no_cell = in_cells(rows, cell, common, gross)
        dropped = dict(Counter(dropped) + Counter(in_no_cell))
    if is_observed and layers.units and not given.units:
        ask = f'units="{layers.units}", if the observations are in it too'
        if is_concentration(layers.units):
            ask = 'units="ppb" or units="ug/m3", whichever the observations are in'
        raise OzonekitError(
            f"The observations state no unit, and the models state theirs. Give {ask}."
            + ("" if given.inputs else _LOST_UNIT)
        )
    columns = layers.at_rows(rows, common, completeness)
    warn_of_gross(layers.gross_examples)
    _report_gaps(rows, columns, layers, common)
    result = pd.concat([rows, columns], axis=1)
    if is_observed:
        _check_members(result, layers, given)
    if is_observed and screen and common == DAY:
        _check_dates(result, list(layers.member_units))
    _log.log(
        logging.INFO if layers.all else logging.DEBUG,
        "Collocated %s and %s: %s rows became %s %s rows%s.",
        counted(len(layers.members), "member"),
        counted(len(layers.predictors), "predictor"),
        f"{len(table.rows):,}",
        f"{len(result):,}",
        common.adjective,
        f" in {cell:g}° cells" if cell else "",
    )
    if dropped:
        _log.info("Dropped %s.", _counts(dropped))
    if len(result) > _MANY_ROWS and is_observed and not cell:
        _log.info("So many rows take long to fit. cell=2 averages stations into 2° cells.")
    starts, labels = np.unique(rows["time"].to_numpy()), layers.label(given)
    none = lacking(layers.members, starts, common)
    short = [one.name for one in layers.members if lacking([one], starts[~none], common).any()]
    known = bool(is_observed or given.units) and labels.had_observations
    labels = replace(labels, short_members=(*given.short_members, *short), had_observations=known)
    labels = _averaged(labels, own, common, is_observed).noting(
        settings={"step": common.name, "completeness": completeness, "cell": cell},
        repairs=[*layers.repairs_for(starts), *gross.notes],
        dropped=dropped,
    )
    return LabelledTable(result, labels), layers


def _days(labels: Labels, own: Step, layers: Layers) -> dict[str, str]:
    """The clock of the stations' days, where it matters. Days that are made here are UTC's."""
    is_peak = labels.quantity in DAILY_PEAKS
    if own < DAY or (
        labels.networks == ("GHOST",) and not is_peak and "metric" not in labels.settings
    ):
        return {"days": "UTC"}
    has_hours = any(layer.step and layer.step < DAY for layer in layers.all)
    is_local = has_hours and (own == DAY or is_peak)
    return {"days": labels.settings.get("days", "local")} if is_local else {}


def _check_members(rows: pd.DataFrame, layers: Layers, labels: Labels) -> None:
    """Refuse a member that could be brought to the observations' unit only by a guess."""
    observed = numbers(rows, ["observed"])
    for name, own in layers.member_units.items():
        is_stated = own or layers.model_units
        if not (is_stated or suits(numbers(rows, [name]), observed, layers.units)):
            raise OzonekitError(
                f"{sizes_of(rows, name)} {layers.units}, and it states no unit. Say which it is "
                'in, such as model_units="ppb", "ug/m3" or "mol/mol".'
            )
    for name, own in layers.member_units.items() if names_other_gas(labels.variable) else ():
        own = own or layers.model_units or layers.units
        by_mass = {"g" in plain_spelling(units) for units in (own, layers.units)}
        if len(by_mass) > 1 or conversion(own, layers.units) is None:
            raise OzonekitError(
                f"Member {name!r} is in {own}, and {labels.variable} in {layers.units}. Only ozone "
                "can be converted between those: give both in one unit."
            )


def _check_dates(rows: pd.DataFrame, members: list[str]) -> None:
    """Refuse a member whose changes from day to day are plainly the stations' of another date."""
    place = factorize_places(rows["lat"], rows["lon"])[0]
    day = rows["time"].to_numpy().astype("datetime64[D]").astype(int)
    order = np.lexsort((day, place))
    follows = (np.diff(place[order]) == 0) & (np.diff(day[order]) == 1)
    if (days := len(np.unique(day[order][1:][follows]))) < _FEWEST_DAYS:
        return

    def changes(name: str) -> pd.Series:
        return pd.Series(np.diff(rows[name].to_numpy(float)[order])).where(follows)

    observed = changes("observed")
    for name in members:
        own = changes(name)
        with np.errstate(invalid="ignore", divide="ignore"):
            late, same, early = (
                observed.corr(own.shift(lag), min_periods=days // 2) for lag in (-1, 0, 1)
            )
        # Stations share their weather, so only days count towards what chance could give.
        if (best := max(late, early)) > max(_CHANCE / np.sqrt(days), max(same, 0) + _PLAINLY):
            raise OzonekitError(
                f"Member {name!r} seems to be dated a day {'late' if late > early else 'early'}: "
                f"its daily changes correlate with the stations' by {same:.2f}, and by {best:.2f} "
                "if moved by a day. Correct its times, or the stations', or give screen=False."
            )


def _averaged(labels: Labels, own: Step, step: Step, is_observed: bool) -> Labels:
    """The labels of means over `step`, made from values that each stood for `own`."""
    quantity, of_members = labels.quantity, set(labels.member_quantities.values())
    if not (quantity or is_observed) and any(of_members):
        quantity = of_members.pop() if len(of_members) == 1 else ""
    elif own < DAY <= step and quantity in ("", "hourly"):
        quantity = "mean"
    others = {**labels.others, "description": describe_quantity(quantity, step)}
    return replace(labels, quantity=quantity, interval=step.name, others=others)


def _check_settings(
    table: pd.DataFrame, layers: Layers, completeness: float, cell: float | None
) -> None:
    if not 0 <= completeness <= 1:
        raise OzonekitError(f"completeness is {completeness}; expected a share, such as 0.75.")
    if cell is not None:
        global_axes(cell)
    for layer in layers.all:
        if layer.name in (*table.columns, "site", "observed"):
            raise OzonekitError(
                f"The table already has a column {layer.name!r}. Drop it, or give the field "
                "another name."
            )


def _located(table: pd.DataFrame) -> tuple[pd.DataFrame, dict[str, int]]:
    """The rows that have a place and a time, in standard form, and a count of the others."""
    lat, lon = coordinates(table)
    codes, dates = distinct_dates(table["time"])
    usable = np.isfinite(lat + lon) & (codes >= 0)
    if not usable.any():
        raise OzonekitError("No row of the table has a lat, a lon and a time. Fill them in.")
    rows = table.assign(lat=lat, lon=lon, time=np.asarray(as_dates(dates, GREGORIAN))[codes])
    if "observed" in table:
        rows["observed"] = numbers(table, ["observed"])[:, 0]
    lost = int((~usable).sum())
    return (rows[usable], {"no place or time": lost}) if lost else (rows, {})


def _steps(
    records: StationRecords, layers: Layers, labels: Labels, wanted: str | None
) -> tuple[Step, Step]:
    """The step of the stations, and the step that they share with the members."""
    known = [layer.step for layer in layers.members if layer.step]
    asked = Step.named(wanted) if wanted else None
    stated, expected = stated_step(labels), asked or max(known, default=DAY)
    own = _station_step(
        records, stated, max(expected, DAY) if labels.quantity in DAILY_PEAKS else expected
    )
    # Bare rows stand for any step, and one value a year for whichever the user names.
    if asked and ("observed" not in records.table or (own == YEAR and not stated)):
        own = min(own, asked)
    if layers.members and not known and not asked and records.usual_gap:
        known = [_lone_step(layer, own) for layer in layers.members]
    shortest = max([own, *known])
    if asked and asked < shortest:
        raise OzonekitError(
            f"The step {wanted!r} is shorter than the {shortest.adjective} values of the members "
            f"or stations. Choose {shortest.name} or longer."
        )
    return own, asked or shortest


def _station_step(records: StationRecords, stated: Step | None, expected: Step) -> Step:
    times, gap = records.table["time"], records.usual_gap
    if gap is None:
        # One value a station: only its date tells whether it can be a monthly or yearly mean.
        return stated or _step_of_dates(times, expected)
    step = Step.fitting(gap)
    # The stated step may predate a resampling: it counts only if dates do not start a longer one.
    if stated and stated < step and (step.starts(times.to_numpy()) != times).any():
        step = stated
    if step == YEAR and not stated and not is_dated_yearly(pd.DatetimeIndex(times)):
        step = _step_of_dates(times, min(expected, MONTH))
    if gap > step.hours:
        _log.info(
            "Stations report every %.3g days; each value is taken to stand for one %s.",
            gap / 24,
            step.name,
        )
    return step


def _step_of_dates(times: pd.Series, expected: Step) -> Step:
    monthly = (times.dt.day.isin(_MONTHLY_STAMPS) | times.dt.is_month_end).all()
    return expected if monthly else min(expected, DAY)


def _lone_step(member: Gridded, stations: Step) -> Step:
    """The step of a member with one date, or none."""
    if member.times is None or stations >= MONTH:
        return stations
    date = member.times[0]
    if date.day in _MONTHLY_STAMPS:
        raise OzonekitError(
            f"Member {member.name!r} has one time, {format_date(date)}, which may stand for a day "
            'or for a month. Give step="day" or step="month".'
        )
    return DAY if date.hour in (0, 12) else stations


def _report_gaps(rows: pd.DataFrame, columns: pd.DataFrame, layers: Layers, step: Step) -> None:
    """Refuse if nothing meets the stations; otherwise say what is missing."""
    missing = columns.isna().sum()
    empty = [layer for layer in layers.all if missing[layer.name] == len(rows)]
    if empty and all(layer in empty for layer in layers.leading):
        raise OzonekitError(_why_empty(layers.leading[0], rows, step))
    for layer in empty:
        warnings.warn(_why_empty(layer, rows, step), OzonekitWarning, stacklevel=4)
    partial = missing[(missing > 0) & (missing < len(rows))]
    for count, names in partial.groupby(partial).groups.items():
        _log.info("%s rows lie outside the area or period of %s.", f"{count:,}", some_of(names, 3))


def _why_empty(layer: Gridded, rows: pd.DataFrame, step: Step) -> str:
    starts = np.unique(rows["time"].to_numpy())
    if layer.times is not None and not layer.time_weights(starts, step).nnz:
        first, last = map(format_date, pd.DatetimeIndex(starts[[0, -1]]))
        return (
            f"{layer.name!r} and the observations have no overlap in time: it runs from "
            f"{format_date(layer.times[0])} to {format_date(layer.times[-1])}, and they from "
            f"{first} to {last}. Give files that cover the same period."
        )
    lat, lon = rows["lat"].to_numpy(), rows["lon"].to_numpy()
    if not layer.grid.weights(lat, lon).nnz:
        return (
            f"Every site is off the grid of {layer.name!r}: it spans "
            f"{_box(layer.grid.lat, layer.grid.lon)}, and the sites {_box(lat, lon)}. "
            "Check the sign of the longitudes, and that lat and lon are not swapped."
        )
    return (
        f"{layer.name!r} has no values at the observations' places and times, or too few for a "
        f"{step.adjective} mean. Check its files."
    )


def _box(lat: np.ndarray, lon: np.ndarray) -> str:
    return f"lat {lat.min():.4g} to {lat.max():.4g} and lon {lon.min():.4g} to {lon.max():.4g}"


def _counts(dropped: dict[str, int]) -> str:
    return "; ".join(f"{count:,} rows with {reason}" for reason, count in dropped.items())
