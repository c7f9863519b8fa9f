"""Outside series, such as the QBO or emissions, that force a field."""

import os
import warnings
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from ozonekit.atmosphere.given_field import as_field
from ozonekit.atmosphere.time.calendars import (
    Clock,
    TimeIndex,
    calendar_of,
    format_date,
    format_months,
    month_numbers,
)
from ozonekit.errors import OzonekitError, OzonekitWarning, SetAside
from ozonekit.io.paths import NETCDF_SUFFIXES
from ozonekit.numerics.pod import decompose
from ozonekit.numerics.regression import regress_observed, regress_out
from ozonekit.numerics.time_series.response import remembered
from ozonekit.surrogates.preparation.cell_matrix import root_areas, to_matrix
from ozonekit.surrogates.preparation.driver_faults import faulty
from ozonekit.surrogates.preparation.fitted_period import Record
from ozonekit.surrogates.preparation.seasons import cycle_terms, resolved_cycles
from ozonekit.surrogates.preparation.timeline import DriverPath, Timeline

MAX_DRIVERS = 50
_FIELD_MODES = 4
_MOST_NAMED = 5
_LONG_AGO = 1e6  # years
_INSTANT = 1e-7  # years
_FADING = np.linspace(0, 3, 25)[1:] ** 2  # e-folding times, at which a fading driver is followed
_SLOW_YEARS, _GRACE_YEARS = 5, 2
_TREND_SHARE = 0.7  # of a driver's variance without its seasons, in slow changes
_SLOWEST_SWING = 20  # years; an index such as the solar cycle swings faster
_SAME_VALUE = 1e-3  # of a driver's sd
_OTHER_UNIT = 100  # a factor that no experiment applies to a driver
_BEYOND_RANGE = 0.1  # of the fitted range
_SWITCH_ON = " If a source was switched on as the run began, add a row of 0 a year earlier."
_NOT_FROM_REST = (
    " To learn a constant source, the method 'auto' or 'structural' needs a single run of at least "
    "five years, whose first steps show the field rise from zero."
)
_Series = tuple[list[str], TimeIndex, np.ndarray, tuple[str, ...]]  # the last are cautions


@dataclass(frozen=True)
class Scaling:
    """How the fitted values of each driver were standardised."""

    mean: np.ndarray
    sd: np.ndarray
    lowest: np.ndarray
    highest: np.ndarray
    units: list[str | None]

    @property
    def reference(self) -> np.ndarray:
        """What effects are measured from: zero, or the fitted value that is nearest to it."""
        return np.clip(0, self.lowest, self.highest)

    def standard(self, values: np.ndarray) -> np.ndarray:
        return (values - self.mean) / self.sd


@dataclass(frozen=True, eq=False)
class Drivers:
    """Series standardised on the fitting period. Past its known values, each fades to its mean."""

    names: list[str]
    years: np.ndarray
    values: np.ndarray  # times by drivers, NaN where unknown
    memories: np.ndarray  # e-folding years
    scaling: Scaling | None = None  # None in a file of format 1

    def __call__(self, years: np.ndarray) -> np.ndarray:
        known = [np.interp(years, when, values) for when, values in self._known()]
        return np.column_stack(known) * self._fading(years)

    def remembered(self, years: np.ndarray, lags: np.ndarray) -> np.ndarray:
        lagged = []
        for (when, values), memory in zip(self._known(), self.memories, strict=True):
            when = np.append(when, when[-1] + memory * _FADING)
            values = np.append(values, values[-1] * np.exp(-_FADING))
            lagged.append(remembered(when, values, years, lags))
        return np.stack(lagged, axis=1)

    def differs(self, other: DriverPath, years: np.ndarray) -> np.ndarray:
        """Times by drivers: where the `other` path is not this one."""
        return np.abs(other(years) - self(years)) > _SAME_VALUE

    def lasting(self, years: np.ndarray) -> np.ndarray:
        """Times by those drivers that keep their values for years, and so are like trends."""
        return self(years)[:, self.memories > _SLOW_YEARS]

    def until(self, year: float) -> "Drivers":
        """Without the values that no time up to `year` depends on."""
        last = max(when[np.searchsorted(when[:-1], year)] for when, _ in self._known())
        rows = self.years <= last
        return replace(self, years=self.years[rows], values=self.values[rows])

    def stopped(self, year: float = -_LONG_AGO) -> "Drivers":
        """Back at their reference values after `year`, which by default is throughout."""
        assert self.scaling
        earlier = self.years < year
        years = np.append(self.years[earlier], [year, year + _INSTANT, _LONG_AGO])
        rest = self.scaling.standard(self.scaling.reference)
        last = self(np.array([year])) if earlier.any() else rest
        return replace(
            self, years=years, values=np.vstack([self.values[earlier], last, rest, rest])
        )

    def first(self, index: int) -> tuple[float, float]:
        """The year of a driver's first given value, and that value in its own unit."""
        assert self.scaling
        row = np.flatnonzero(~np.isnan(self.values[:, index]))[1]
        value = self.values[row, index] * self.scaling.sd[index] + self.scaling.mean[index]
        return self.years[row], value

    def switched_on(self, index: int, step: float) -> "Drivers":
        """With one driver at zero until a `step` before its first value."""
        assert self.scaling
        years = np.union1d(self.years, [start := self.first(index)[0] - step])
        values = np.full((len(years), len(self.names)), np.nan)
        values[np.searchsorted(years, self.years)] = self.values
        values[years <= start, index] = self.scaling.standard(np.zeros(1))[index]
        lowest = np.where(np.arange(len(self.names)) == index, 0, self.scaling.lowest)
        return replace(
            self, years=years, values=values, scaling=replace(self.scaling, lowest=lowest)
        )

    def plausible_changes(self, years: np.ndarray) -> Iterator["Drivers"]:
        """These drivers, with one at a time moved by its sd where its value is not known."""
        for index in np.flatnonzero((self._fading(years) < 1).any(axis=0)):
            when = self.years[~np.isnan(self.values[:, index])]
            beyond = self.memories[index] * _FADING
            edges = [when[0] - beyond, when[-1] + beyond, [-2 * _LONG_AGO, _LONG_AGO]]
            knots = np.unique(np.concatenate([self.years, years, *edges]))
            values = self(knots)
            values[:, index] += np.sqrt(1 - self._fading(knots)[:, index] ** 2)
            yield replace(self, years=knots, values=values)

    def _known(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        for values in self.values.T:
            yield self.years[~np.isnan(values)], values[~np.isnan(values)]

    def _fading(self, years: np.ndarray) -> np.ndarray:
        beyond = [np.abs(years - np.clip(years, when[0], when[-1])) for when, _ in self._known()]
        return np.exp(-np.column_stack(beyond) / self.memories)


@dataclass(frozen=True)
class _Given:
    """Drivers on the model's clock, in their own units."""

    table: pd.DataFrame  # by years
    spans: dict[str, str]  # of each driver's dates, in words
    units: dict[str, str | None]
    cautions: tuple[str, ...]
    is_field: bool

    @classmethod
    def read(cls, source: Any, record: Record, screen: bool) -> "_Given":
        source = _opened(source)
        units = {name: unit and str(unit) for name, unit in _units(source).items()}
        source = _table_or_field(source)
        is_field = isinstance(source, xr.DataArray)
        read = _leading_modes if is_field else _columns
        names, dates, values, cautions = read(source, record, screen)
        known = {name: dates[~np.isnan(one)] for name, one in zip(names, values.T, strict=True)}
        spans = {
            name: f"values only from {format_date(when[0])} to {format_date(when[-1])}"
            for name, when in known.items()
            if len(when)
        }
        years, steps = _on_model_clock(dates, values, record)
        return cls(pd.DataFrame(steps, years, names), spans, units, cautions, is_field)

    def check(
        self, like: Mapping[str, str | None], years: np.ndarray, slack: float, of: str
    ) -> None:
        """Refuse drivers that lack a name in `like`, differ from its units, or miss the `years`."""
        if lacking := [name for name in like if name not in self.table]:
            raise OzonekitError(
                f"The drivers lack {lacking}: they have {list(self.table)}, and the model takes "
                f"{list(like)}. Add or rename columns."
            )
        for name, unit in like.items():
            if unit and (own := self.units.get(name)) and own.split() != unit.split():
                raise OzonekitError(
                    f"The driver {name!r} is in other units, {own!r}, than the model's {unit!r}. "
                    "Convert it."
                )
            known = self.table.index.to_numpy()[~np.isnan(self.table[name].to_numpy())]
            if not len(known) or known[0] > years.min() + slack or known[-1] < years.max() - slack:
                raise OzonekitError(
                    f"The driver {name!r} must cover {of}, but has "
                    f"{self.spans.get(name, 'no values')}. "
                    + " ".join([*self.cautions, "Extend it, or choose a shorter period."])
                )

    def at(self, names: list[str], years: np.ndarray) -> np.ndarray:
        known = (self.table[name].dropna() for name in names)
        return np.column_stack([np.interp(years, one.index, one) for one in known])

    def has_swung(self, name: str, end: float) -> bool:
        """Whether a driver's yearly means up to the year `end` hold little slow change."""
        known = self.table[name].loc[:end].dropna()
        means = known.groupby(np.floor(end - known.index + _INSTANT)).mean()
        if len(means) <= _SLOW_YEARS or not means.std():
            return False
        values = (means / means.std()).to_numpy()[:, None]
        share = _slow_share(means.index.to_numpy(), values, np.ones((len(means), 1)))
        return bool(share[0] < 1 - _TREND_SHARE)

    def standardised(self, names: list[str], memories: np.ndarray, scaling: Scaling) -> Drivers:
        """Each is steady before its first value."""
        table = self.table[names]
        years, values = np.append(-_LONG_AGO, table.index), np.vstack([table.bfill()[:1], table])
        return Drivers(names, years, scaling.standard(values), memories, scaling)


def prepare_drivers(
    sources: list[Any],
    record: Record,
    timelines: list[Timeline],
    screen: bool = True,
    from_rest: bool = False,
) -> tuple[list[Drivers], tuple[str, ...]]:
    """Each run's drivers, from a table, a field or a file, and cautions on what is set aside.

    Only fitted times set their scales and modes. A field that starts `from_rest` also shows the
    effect of a source that is constant once it is switched on.
    """
    runs = [_Given.read(source, record, screen) for source in sources]
    if len(runs) > 1 and any(run.is_field for run in runs):
        raise OzonekitError("Several runs need their drivers as series, not fields. Give tables.")
    units = {name: run.units.get(name) for run in runs[::-1] for name in run.table}
    for run, timeline in zip(runs, timelines, strict=True):
        period = " to ".join(map(format_date, timeline.dates[[0, -1]]))
        run.check(units, timeline.years, 1.1 * record.step, f"the fitting period, {period}")
    names, cautions = list(units), tuple(dict.fromkeys(c for run in runs for c in run.cautions))
    each = [run.at(names, timeline.years) for run, timeline in zip(runs, timelines, strict=True)]
    fitted, years = np.vstack(each), np.concatenate([timeline.years for timeline in timelines])
    if len(runs) > 1:  # a shared history counts once
        fitted = fitted[~pd.DataFrame(fitted).assign(year=years).duplicated()]
    # A source that was switched on as the run began has been seen to rise from zero.
    starts = (timeline.years[:1] - 1.1 * record.step for timeline in timelines)
    before = [run.at(names, start) for run, start in zip(runs, starts, strict=True)]
    seen = np.vstack([fitted, np.where(np.vstack(before) == 0, 0, fitted[0])])
    sd, least = fitted.std(axis=0), 1e-12 * np.abs(fitted).max(axis=0)
    switched = np.ptp(seen, axis=0)
    if from_rest:
        sd = np.where(sd > least, sd, switched / 2)
    varying = sd > least
    if not varying.any():
        otherwise = _NOT_FROM_REST if np.any(switched > least) else " Give others, or none."
        raise OzonekitError(
            " ".join([f"No driver varies from {record.start} to {record.end}.", *cautions])
            + (_SWITCH_ON if from_rest else otherwise)
        )
    # In a run from rest, a constant source may be the cause of the rise.
    is_suspect = from_rest & (fitted[0] != 0)
    cautions += tuple(
        f"The driver {name!r} is constant in the fitted period, so its effect is unknown, and "
        "predictions leave out its later changes." + _SWITCH_ON * bool(suspect)
        for name, varies, suspect in zip(names, varying, is_suspect, strict=True)
        if not varies and (suspect or any(run.table[name].nunique() > 1 for run in runs))
    )
    names = [str(name) for name in np.array(names)[varying]]
    fitted, seen = fitted[:, varying], seen[:, varying]
    moments = fitted.mean(axis=0), sd[varying], seen.min(axis=0), seen.max(axis=0)
    scaling = Scaling(*moments, units=[units[name] for name in names])
    standard = scaling.standard(each[0][:, varying])
    memories = _memories(runs[0], names, standard, timelines[0], record)
    return [run.standardised(names, memories, scaling) for run in runs], cautions


def _memories(
    given: _Given, names: list[str], standard: np.ndarray, timeline: Timeline, record: Record
) -> np.ndarray:
    """Each driver's e-folding years, from its autocorrelation at a lag of about three months.

    Seasons or scatter would make a growing source pass for an index, so a trend is sought too. Half
    a solar cycle would pass for one, so none is sought in a driver that has swung before.
    """
    lag = int(np.clip(round(0.25 / record.step), 1, len(standard) // 2))
    kept = np.clip(1 - np.mean((standard[lag:] - standard[:-lag]) ** 2, axis=0) / 2, 0.01, 0.999)
    memories = -lag * record.step / np.log(kept)
    if timeline.span < _SLOW_YEARS:
        return memories
    seasons = cycle_terms(timeline.years, resolved_cycles(timeline), record.step)
    for index in np.flatnonzero(_slow_share(timeline.years, standard, seasons) > _TREND_SHARE):
        if not given.has_swung(names[index], record.end_years):
            memories[index] = max(memories[index], 2 * record.end_years)
    return memories


def _slow_share(years: np.ndarray, values: np.ndarray, regular: np.ndarray) -> np.ndarray:
    """The share of each column's variance, apart from `regular`, in a line or a slow curve."""
    span = np.ptp(years)
    degree = max(int(2 * span / _SLOWEST_SWING), 1)
    curves = np.polynomial.legendre.legvander(2 * (years - years[0]) / span - 1, degree)
    slow = np.hstack([regular, curves[:, 1:]])
    left, whole = (regress_out(terms, values)[1].var(axis=0) for terms in (slow, regular))
    return 1 - (left + 1e-12) / (whole + 1e-12)


def driven(timeline: Timeline, source: Any, own: Drivers | None, record: Record) -> Timeline:
    """`timeline` under the drivers in `source`, or else a model's `own`."""
    if isinstance(source, Drivers):  # read and checked already, by a caller that works in pieces
        return replace(timeline, drivers_at=source)
    path = own if source is None else _other_path(source, own, record, timeline)
    if path:
        _check_slow_drivers(path, record, timeline)
        _warn_beyond_range(path, timeline)
    return replace(timeline, drivers_at=path)


def _other_path(source: Any, own: Drivers | None, record: Record, asked: Timeline) -> Drivers:
    """Other values of a model's `own` drivers, which give the history before the first of them."""
    if own is None or own.scaling is None:
        raise OzonekitError(
            "This model was fitted without drivers, or by an earlier version, so it cannot follow "
            "others. Fit it again with drivers=."
        )
    # A coming eruption would look like a gross error, so only codes are set aside.
    given, names, scaling = _Given.read(source, record, screen=False), own.names, own.scaling
    period = " to ".join(map(format_date, asked.dates.sort_values()[[0, -1]]))
    like = dict(zip(names, scaling.units, strict=True))
    given.check(like, asked.years, record.step / 2, f"the times asked for, {period}")
    _check_sizes(given, own, scaling, record)
    for caution in (*given.cautions, *_unfollowed(given, names, record)):
        warnings.warn(caution, OzonekitWarning, stacklevel=6)
    when, new = given.table.index.to_numpy(), scaling.standard(given.table[names].to_numpy())
    is_earlier = own.years[:, None] < when[np.isnan(new).argmin(axis=0)] - record.step / 4
    rows, columns = np.nonzero(is_earlier)
    years = np.union1d(own.years[rows], when)
    values = np.full((len(years), len(names)), np.nan)
    values[np.searchsorted(years, when)] = new
    values[np.searchsorted(years, own.years[rows]), columns] = own.values[is_earlier]
    return replace(own, years=years, values=values)


def _unfollowed(given: _Given, names: list[str], record: Record) -> Iterator[str]:
    """Cautions on drivers that change only outside the fitted period, and so were never learned."""
    for name in given.table.columns.difference(names):
        series = given.table[name]
        if series.loc[0 : record.end_years].nunique() <= 1 < series.nunique():
            yield (
                f"The model has no effect for the driver {name!r}, so its changes are left out. "
                "Fit it again on runs in which that driver varies."
            )


def _check_sizes(given: _Given, own: Drivers, scaling: Scaling, record: Record) -> None:
    """Units are seldom written down, but a wrong one shows in the size of the values."""
    years = given.table.index.to_numpy()
    inside = (years >= 0) & (years <= record.end_years)
    fitted = own(years[inside] if inside.any() else np.linspace(0, record.end_years, 100))
    paths = given.table[own.names].to_numpy()[inside if inside.any() else slice(None)]
    for index, name in enumerate(own.names):
        shared, usual = paths[:, index], fitted[:, index] * scaling.sd[index] + scaling.mean[index]
        if given.is_field and np.any(np.abs(shared - usual) > _SAME_VALUE * scaling.sd[index]):
            raise OzonekitError(
                "A driving field sets its modes in the fitted period, and this one differs there "
                "from the one fitted. Give that period unchanged, and then the new values."
            )
        largest = max(-scaling.lowest[index], scaling.highest[index])
        size = np.fmax.reduce(np.abs(shared))
        is_small = 0 < size < np.median(np.abs(usual)) / _OTHER_UNIT
        is_labelled = scaling.units[index] and given.units.get(name)
        if (is_small or size > _OTHER_UNIT * largest) and not is_labelled:
            raise OzonekitError(
                f"The driver {name!r} seems to be in other units: its size is at most {size:.3g}, "
                f"and it was fitted from {scaling.lowest[index]:.3g} to "
                f"{scaling.highest[index]:.3g}. Convert it. If it is right, give it a `units` "
                "attribute, in an xarray Dataset, both here and when fitting."
            )


def _check_slow_drivers(path: Drivers, record: Record, timeline: Timeline) -> None:
    """An index returns to its mean, but nothing tells what a slow driver does after its end."""
    is_slow = path.memories > max(_SLOW_YEARS, record.end_years / 4)
    for index in np.flatnonzero(is_slow) if path.scaling else ():
        last = path.years[~np.isnan(path.values[:, index])][-1]
        if timeline.years.max() > last + _GRACE_YEARS:
            end = record.clock.dates(np.array([last * record.clock.year_days]))[0]
            raise OzonekitError(
                f"The driver {path.names[index]!r} must cover the times asked for, up to "
                f"{format_date(timeline.dates.max())}, but ends in {end.year}. Give drivers= a "
                "path that does, or ask for earlier times."
            )


def _warn_beyond_range(path: Drivers, timeline: Timeline) -> None:
    if (scaling := path.scaling) is None:
        return
    values = path(timeline.years) * scaling.sd + scaling.mean
    excess = np.maximum(scaling.lowest - values, values - scaling.highest)
    far = excess.max(axis=0) > _BEYOND_RANGE * (scaling.highest - scaling.lowest)
    found = [
        f"{path.names[index]!r} reaches {values[row, index]:.4g} on "
        f"{format_date(timeline.dates[row])}, and was fitted from {scaling.lowest[index]:.4g} to "
        f"{scaling.highest[index]:.4g}"
        for index, row in enumerate(excess.argmax(axis=0))
        if far[index]
    ]
    if found:
        warnings.warn(
            f"The drivers go outside the fitted range: {'; '.join(found)}. Their effects are "
            "taken to stay in proportion.",
            OzonekitWarning,
            stacklevel=6,
        )


def _units(source: Any) -> dict[str, str | None]:
    """As xarray and pandas objects note them."""
    if isinstance(source, xr.DataArray | pd.Series):
        source = {source.name or "driver": source}
    if isinstance(source, pd.DataFrame):
        units = source.attrs.get("units")
        return dict(units if isinstance(units, Mapping) else dict.fromkeys(source, units))
    named = source.items() if isinstance(source, Mapping) else ()
    return {str(name): getattr(one, "attrs", {}).get("units") for name, one in named}


def read_series(source: Any, screen: bool = True) -> _Series:
    """The names, dates and values of the drivers in a table or a file, with no model in view."""
    table = _table_or_field(_opened(source))
    if isinstance(table, xr.DataArray):
        raise OzonekitError(
            f"The drivers are a field over {list(table.dims)}. Give series, as a table with dates."
        )
    return _columns(table, None, screen)


def _opened(source: Any) -> Any:
    return _read(source) if isinstance(source, str | os.PathLike) else source


def _table_or_field(source: Any) -> pd.DataFrame | xr.DataArray:
    if isinstance(source, xr.Dataset) and len(source.dims) > 1:
        if len(source) != 1:
            raise OzonekitError(
                f"The drivers have the dimensions {list(source.dims)} and the variables "
                f"{list(source)}. Give one field, or series with no dimension but time."
            )
        [source] = source.values()
    if isinstance(source, xr.DataArray):
        source = source.squeeze(drop=True) if source.size > 1 else source
        if source.ndim != 1:
            return as_field(source, series=True)
        source = source.to_series()
    if isinstance(source, xr.Dataset):
        source = source.reset_coords(drop=True).to_dataframe()
    if isinstance(source, Mapping):
        source = _joined(source)
    if not isinstance(source, pd.DataFrame | pd.Series):
        raise OzonekitError(
            f"Drivers must be a table, a field or a file of either, not a {type(source).__name__}."
        )
    return source.to_frame(source.name or "driver") if isinstance(source, pd.Series) else source


def _columns(table: pd.DataFrame, record: Record | None, screen: bool) -> _Series:
    from ozonekit.io.tables.dated_series import dated_series

    given = list(table)
    dates, table = dated_series(table)
    if not 0 < table.shape[1] <= MAX_DRIVERS:
        advice = f" The columns {given} were read as times or remarks. Rename any that is a driver."
        raise OzonekitError(
            f"The drivers need 1 to {MAX_DRIVERS} columns of numbers, and have {table.shape[1]}."
            + (advice if given and not table.shape[1] else "")
        )
    if not dates.is_unique:
        raise OzonekitError(
            f"The drivers give {format_date(dates[dates.duplicated()][0])} more than once. "
            "Keep one row for each time."
        )
    order = dates.argsort()
    dates, values, cautions = dates[order], table.to_numpy()[order], []
    fitted = _count_fitted(dates, record) if record else len(dates)
    for name, series in zip(table, values.T, strict=True):
        if (bad := faulty(series, fitted, screen)).any():
            cautions += _set_aside(str(name), dates[bad], series[bad])
            series[bad] = np.nan
    return list(table), dates, values, tuple(cautions)


def _count_fitted(dates: TimeIndex, record: Record) -> int:
    """How many of the sorted `dates` lie no later than the fitting period."""
    years = _years(dates, record, by_month=record.is_monthly)
    return int(np.count_nonzero(years < record.end_years + record.step / 2))


def _set_aside(driver: str, dates: TimeIndex, values: np.ndarray) -> list[str]:
    pairs = zip(dates[:_MOST_NAMED], values, strict=False)
    listed = ", ".join(f"{value:g} on {format_date(date)}" for date, value in pairs)
    caution = SetAside(
        f"Set aside {len(dates):,} value{'s' * (len(dates) > 1)} of the driver {driver!r}, as "
        f"missing or grossly wrong: {listed}{' and others' * (len(dates) > _MOST_NAMED)}."
    )
    return [caution]


def _joined(named: Mapping[str, Any]) -> pd.DataFrame:
    columns = {
        name: one.to_pandas() if isinstance(one, xr.DataArray) and one.ndim == 1 else one
        for name, one in named.items()
    }
    try:
        return pd.DataFrame(columns)
    except (TypeError, ValueError) as error:
        raise OzonekitError(
            f"The drivers {list(named)} make no table ({error}). Give series with dates."
        ) from error


def _read(path: Any) -> xr.DataArray | xr.Dataset | pd.DataFrame:
    from ozonekit.io.fields import open_field
    from ozonekit.io.netcdf import open_dataset
    from ozonekit.io.tables.reading import read_table

    if not (str(path).lower().endswith(NETCDF_SUFFIXES) or Path(path).is_dir()):
        return read_table(path)
    # What cannot be opened as it is, `open_field` reads or explains.
    with suppress(OSError, RuntimeError, ValueError), open_dataset(Path(path).expanduser()) as file:
        series = file[[name for name in file if file[name].ndim == 1]]
        if len(series) > 1 and len(series.dims) == 1 and set(file.indexes) <= set(series.dims):
            return series.load()
    return open_field(path)


def _leading_modes(field: xr.DataArray, record: Record, screen: bool) -> _Series:
    """Every time of a field, projected on the modes of its deseasonalised fitting period."""
    layout, dates, values = to_matrix(field)
    name, cautions = str(field.name or "field"), []
    # A wrong cell shows in the series of the field's highest or lowest value.
    for sign in (1, -1):
        peaks = np.fmax.reduce(sign * values, axis=1)
        if (bad := faulty(sign * peaks, _count_fitted(dates, record), screen)).any():
            cautions += _set_aside(name, dates[bad], sign * peaks[bad])
            values = np.where(bad[:, None] & (sign * values == peaks[:, None]), np.nan, values)
    timeline = Timeline(dates, _years(dates, record))
    fitted = (timeline.years > -record.step) & (timeline.years < record.end_years + record.step / 2)
    if fitted.sum() < 4:
        raise OzonekitError(
            f"The driver field has too few times from {record.start} to {record.end}. "
            "Give one that covers the fitting period."
        )
    period = timeline[fitted]
    terms = cycle_terms(timeline.years, resolved_cycles(period)[:3], period.step)
    seasonal = regress_observed(terms[fitted], values[fitted], 1e-6 * np.eye(terms.shape[1]))
    rest = np.nan_to_num(values - terms @ seasonal) * root_areas(layout.observed)
    pod = decompose(rest[fitted], _FIELD_MODES)
    names = [f"{name} mode {number + 1}" for number in range(pod.rank)]
    series = rest @ (rest[fitted].T @ pod.series)
    series[np.isnan(values).all(axis=1)] = np.nan
    return names, dates, series, tuple(cautions)


def _years(dates: TimeIndex, record: Record, by_month: bool = False) -> np.ndarray:
    """Monthly values stand where the model's own times do in a month, whatever their stamp."""
    months = month_numbers(dates)
    if by_month or len(np.unique(months)) == len(months):
        return record.clock.years(record.in_months(months))
    if calendar_of(dates) == record.calendar:
        return record.clock.years(dates)
    # The model's calendar may lack some of these days, so each month is stretched to fit its own.
    own = Clock.starting_at(dates)
    firsts = format_months(range(months.min(), months.max() + 2))
    return np.interp(own.days(dates), own.days(firsts), record.clock.years(firsts))


def _on_model_clock(
    dates: TimeIndex, values: np.ndarray, record: Record
) -> tuple[np.ndarray, np.ndarray]:
    """Each value holds through its own step, and is averaged over a longer step of the model."""
    months = month_numbers(dates)
    spacing = np.median(np.diff(months)) if len(months) > 1 else 1
    if spacing >= 12 and (np.diff(months // 12) > 0).all():
        months = months // 12 * 12  # whichever day of the year stamps it
    if spacing > 1 and np.diff(months).all():
        held = np.diff(months, append=np.inf).clip(max=spacing).astype(int)
        rows = np.repeat(np.arange(len(months)), held)
        months, values = (
            months[rows] + np.arange(len(rows)) - np.searchsorted(rows, rows),
            values[rows],
        )
    if record.is_monthly:
        if record.is_yearly_mean:
            months = months // 12 * 12 + int(record.start.split("-")[1]) - 1
        means = pd.DataFrame(values).groupby(months).mean()
        return record.clock.years(record.in_months(means.index.to_numpy())), means.to_numpy()
    if np.diff(months).all():
        edges = [record.days_to(months + n) / record.clock.year_days - n * _INSTANT for n in (0, 1)]
        return np.column_stack(edges).ravel(), values.repeat(2, axis=0)
    years = _years(dates, record)
    if (step := np.median(np.diff(years))) < 1.5 * record.step:
        return years, values
    ends = years + np.diff(years, append=np.inf).clip(max=step) - _INSTANT
    return np.column_stack([years, ends]).ravel(), values.repeat(2, axis=0)
