"""The members and predictors of one fusion, in its units, read at any places and time steps."""

import logging
from collections.abc import Mapping
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from scipy import sparse

from ozonekit import progress
from ozonekit.atmosphere.metrics.definitions import DAILY_PEAKS, ENOUGH, RULES, mda8, solar_offsets
from ozonekit.atmosphere.space.grids import factorize_places
from ozonekit.atmosphere.space.sampling import RegularGrid, ScatteredGrid, cell_centres
from ozonekit.atmosphere.time.calendars import EPOCH, Clock, as_dates, calendar_of
from ozonekit.atmosphere.time.steps import DAY, YEAR, Step, days_of, usual_gap
from ozonekit.atmosphere.units import is_concentration
from ozonekit.errors import OzonekitError
from ozonekit.fusion.inputs.member_limits import MemberLimits, ScreenBeforeMeans
from ozonekit.fusion.inputs.quantities import factor_between
from ozonekit.io.fields import source_files
from ozonekit.io.surfaces import Surfaces, open_members, open_predictors
from ozonekit.io.tables.cells import is_fill
from ozonekit.io.tables.labelled import Labels
from ozonekit.numerics.regression import hats

_log = logging.getLogger(__name__)

_BLOCK_VALUES = 8_000_000  # read from a file at once
_HERE = "synchronous"  # a piece that runs on a cluster reads its own values
_FREQUENCIES = {"1hr": "hour", "3hr": "3h", "6hr": "6h", "day": "day", "mon": "month", "yr": "year"}
_NO_SUCH_DAY = {"noleap": "02-29", "365_day": "02-29", "360_day": "-31"}
_HELD_YEARS = 10  # for which a yearly predictor, such as a census, holds beyond its ends
_KEPT_VALUES = 60_000_000  # daily values made from hours: a year on the 12 km grid of the US
_CACHED_VALUES = 2**18  # that stay in the processor's cache
_PIECE_VALUES = 5_000_000  # places times steps, for one column of a table


class Gridded:
    """A surface field with the dimensions [time,] lat, lon, or [time,] cell.

    With cells of `degrees`, a far finer field is first averaged, so that its value at a cell's
    centre stands for the cell. Values are multiplied by `factor`. The first and last of yearly
    values hold for a further `held_years`.
    """

    limits: MemberLimits | None = None  # beyond which a value is gross
    gross_example: float | None = None  # of those that were read

    def __init__(
        self,
        name: str,
        field: xr.DataArray,
        factor: float,
        degrees: float | None,
        held_years: int,
        screen: ScreenBeforeMeans | None = None,
    ) -> None:
        self.screen = screen
        self.name, self.factor, self.held_years = name, factor, held_years
        self.times = as_dates(field.indexes["time"]) if "time" in field.dims else None
        self._stated_step = _FREQUENCIES.get(field.attrs.get("frequency", ""))
        self._cell_degrees, self._projected = degrees, field.encoding.get("projected")
        self._starts: dict[Step, np.ndarray] = {}
        if degrees and "cell" not in field.dims:
            field = _coarsened(field, degrees, screen)
        # Every piece of a map needs the same static values, which may be slow to coarsen.
        is_kept = self.times is None and field.size <= _BLOCK_VALUES
        self._field = field.compute(scheduler=_HERE) if is_kept else field

    @cached_property
    def grid(self) -> RegularGrid | ScatteredGrid:
        lat, lon = (self._field[axis].values.astype(float) for axis in ("lat", "lon"))
        if "cell" in self._field.dims:
            return ScatteredGrid(lat, lon, self._projected)
        return RegularGrid(lat, lon)

    @cached_property
    def gap_hours(self) -> float | None:
        """The usual time between values; None where there is only one."""
        if self.times is None or len(self.times) == 1:
            return None
        return usual_gap(np.asarray((self.times[1:] - self.times[:-1]).total_seconds()) / 3600)

    @property
    def step(self) -> Step | None:
        """What each value stands for; None where neither the times nor the file tell."""
        if self.gap_hours:
            return Step.fitting(self.gap_hours)
        return Step.named(self._stated_step) if self._stated_step else None

    def starts(self, step: Step) -> np.ndarray:
        """The start of the `step` in which each of the field's times lies."""
        assert self.times is not None
        if step not in self._starts:
            self._starts[step] = step.starts(self.times)
        return self._starts[step]

    def place_weights(self, lat: np.ndarray, lon: np.ndarray) -> sparse.csr_array:
        """(places, cells) weights, for `read`."""
        size = self._cell_degrees
        if not size or isinstance(self.grid, RegularGrid) or size < 2 * self.grid.spacing:
            return self.grid.weights(lat, lon)
        north, east = cell_centres(np.r_[lat, self.grid.lat], np.r_[lon, self.grid.lon], size)
        cell, *_ = factorize_places(north, east)
        within = sparse.csr_array((np.ones(len(cell)), (np.arange(len(cell)), cell)))
        return (within[: len(lat)] @ within[len(lat) :].T).tocsr()

    def time_weights(self, starts: np.ndarray, step: Step) -> sparse.csr_array:
        """(steps, own times) weights, for `read`. They sum to 1 over a fully covered step."""
        if self.times is None:
            return sparse.csr_array(np.ones((len(starts), 1)))
        own = self.step or step
        if own == YEAR and step <= YEAR:
            return _between_years(self.starts(YEAR), starts, self.held_years)
        longer = max(own, step)
        pairs = pd.merge(
            pd.DataFrame({"key": longer.starts(starts), "step": np.arange(len(starts))}),
            pd.DataFrame({"key": self.starts(longer), "time": np.arange(len(self.times))}),
        )
        share = np.ones(len(starts)) if own >= step else own.hours / step.lengths(starts)
        parts = share[pairs["step"]], (pairs["step"], pairs["time"])
        return sparse.csr_array(parts, (len(starts), len(self.times)))

    def read(
        self, steps: sparse.csr_array, places: sparse.csr_array, completeness: float
    ) -> np.ndarray:
        """Values as (steps, places): NaN off the grid, or with too little of a step present."""
        total, present = np.zeros((2, steps.shape[0], places.shape[0]))
        is_mean = (steps.data < 1).any() or (
            self._cell_degrees and isinstance(self.grid, ScatteredGrid)
        )
        needed, steps = np.unique(steps.indices), steps.tocsc()
        count = max(1, _BLOCK_VALUES // max(places.shape))
        for start in range(0, len(needed), count):
            times = needed[start : start + count]
            values = self._at_places(times, places, bool(is_mean))
            known = ~np.isnan(values)
            total += steps[:, times] @ np.where(known, values, 0)
            present += steps[:, times] @ known
        enough = present >= max(completeness - 0.003, 1e-9)
        return self.factor * total / np.where(enough, present, np.nan)

    def _at_places(self, times: np.ndarray, places: sparse.csr_array, is_mean: bool) -> np.ndarray:
        """Weighted means of the cells that have a value, as (times, places)."""
        used = np.unique(places.indices)
        values, places = self._in_cells(times)[:, used].T, places[:, used]
        values = self.screen(values) if self.screen and is_mean else values
        known = np.isfinite(values) & ~is_fill(values)
        weight = places @ (known[:, :1] if known.all() else known)
        if self.limits:
            # Judged before interpolation, which would spread a fill value into plausible ones.
            scaled = np.where(known, values, np.nan) * self.factor
            if (gross := self.limits.is_gross(scaled)).any():
                self.gross_example = float(scaled[gross][0])
                weight, known = np.where(places @ gross > 1e-6, 0, weight), known & ~gross
        return (places @ np.where(known, values, 0) / np.where(weight > 1e-6, weight, np.nan)).T

    def _in_cells(self, times: np.ndarray) -> np.ndarray:
        """The field's own values, as (times, cells)."""
        unbroken = times[-1] - times[0] + 1 == len(times)
        when = slice(times[0], times[-1] + 1) if unbroken else times
        field = self._field.variable if self.times is None else self._field.variable[when]
        return field.compute(scheduler=_HERE).values.reshape(len(times), -1)

    def require_regular_step(self) -> None:
        """Refuse values, such as weekly or seasonal means, that no time step matches."""
        if self.gap_hours and self.step and self.gap_hours > self.step.hours:
            raise OzonekitError(
                f"Member {self.name!r} has a value every {self.gap_hours / 24:.3g} days. Expected "
                "a part of a day, a day, a month or a year: resample it, or give finer output."
            )


class LocalDays(Gridded):
    """A field with several values a day, as a daily `quantity` in each cell's local time."""

    def __init__(self, hourly: Gridded, quantity: str, settings: Mapping[str, Any]) -> None:
        assert hourly.times is not None
        assert hourly.step is not None
        self.name, self.factor, self.held_years = hourly.name, hourly.factor, 0
        self.screen = hourly.screen
        self._cell_degrees, self._starts, self.grid = hourly._cell_degrees, {}, hourly.grid
        self._hourly, self._quantity, self._each = hourly, quantity, hourly.step.hours
        self._rule = replace(RULES[settings.get("rule", "plain")], level=np.inf)
        self._completeness = settings.get("completeness", ENOUGH)
        lat, lon = self.grid.lat, self.grid.lon
        lon = np.tile(lon, len(lat)) if isinstance(self.grid, RegularGrid) else lon
        clock = np.full(len(lon), settings["utc_offset"]) if "utc_offset" in settings else None
        self._offsets = np.floor(solar_offsets(lon) if clock is None else clock).astype(int)
        self._hours = np.floor(days_of(hourly.times) * 24 + 1e-3).astype(int)
        days = np.arange((self._hours[0] - 12) // 24, (self._hours[-1] + 14) // 24 + 1)
        offsets, ones = np.unique(self._offsets), np.ones((len(self._hours), 1))
        whole = [self._daily(ones, self._hours + offset, days)[0] > 0 for offset in offsets]
        self._days = days[np.any(whole, axis=0)]
        self.times = Clock(calendar_of(hourly.times), EPOCH).dates(self._days)
        # Each piece of a map needs the same days, and they take 24 times as long to read.
        self._kept: dict[int, np.ndarray] = {}

    @property
    def step(self) -> Step:
        return DAY

    def _in_cells(self, times: np.ndarray) -> np.ndarray:
        cells, wanted = len(self._offsets), self._days[times]
        found = self._kept if len(self._days) * cells <= _KEPT_VALUES else {}
        new = np.setdiff1d(wanted, list(found))
        block = new // max(4, _BLOCK_VALUES // (24 * cells))
        for days in (new[block == number] for number in np.unique(block)):
            days = np.arange(days[0], days[-1] + 1)
            # Windows reach 7 hours into the days on either side.
            ends = days[0] * 24 - 7 - self._offsets.max(), days[-1] * 24 + 31 - self._offsets.min()
            steps = np.arange(*np.searchsorted(self._hours, ends))
            values, result = self._hourly._in_cells(steps), np.empty((len(days), cells), np.float32)
            values = self.screen(values) if self.screen else values
            for offset in np.unique(self._offsets):
                zone = np.flatnonzero(self._offsets == offset)
                for some in np.array_split(zone, 1 + len(zone) * len(steps) // _CACHED_VALUES):
                    own = self._daily(values[:, some], self._hours[steps] + offset, days)
                    result[:, some] = own.T
            found.update(zip(days.tolist(), result, strict=True))
        return np.array([found[day] for day in wanted.tolist()])

    def _daily(self, values: np.ndarray, local_hours: np.ndarray, days: np.ndarray) -> np.ndarray:
        """From (hours, cells) to (cells, days), for days that follow one another."""
        position, count = local_hours - (days[0] - 1) * 24, len(days) + 2
        inside = (position >= 0) & (position < count * 24)
        hours = np.full((values.shape[1], count * 24), np.nan)
        hours[:, position[inside]] = np.where(is_fill(values), np.nan, values)[inside].T
        hours = hours.reshape(-1, 24)
        if self._quantity == "mda8":
            return mda8(hours, self._rule).reshape(-1, count)[:, 1:-1]
        present = np.isfinite(hours).sum(axis=1)
        if self._quantity == "daily_max":
            result = np.fmax.reduce(hours, axis=1)
        else:
            result = np.nansum(hours, axis=1) / present.clip(min=1)
        result[present * self._each < max(24 * self._completeness, 1)] = np.nan
        return result.reshape(-1, count)[:, 1:-1]


def reached(layers: list[Gridded], starts: np.ndarray, step: Step) -> np.ndarray:
    """Which steps any of `layers` has."""
    present = np.zeros(len(starts), bool)
    for layer in layers if len(starts) else ():
        present |= layer.time_weights(starts, step).sum(axis=1) > 0
    return present


def lacking(layers: list[Gridded], starts: np.ndarray, step: Step) -> np.ndarray:
    """Which steps none of `layers` has. A day that their calendar omits does not count."""
    absent = ~reached(layers, starts, step)
    for calendar in {getattr(layer.times, "calendar", "") for layer in layers}:
        if step <= DAY and calendar in _NO_SUCH_DAY and absent.any():
            days = starts[absent].astype("datetime64[D]").astype(str)
            absent[absent] = ~np.char.endswith(days, _NO_SUCH_DAY[calendar])
    return absent


def _coarsened(
    field: xr.DataArray, degrees: float, screen: ScreenBeforeMeans | None
) -> xr.DataArray:
    factors = {}
    for axis in ("lat", "lon"):
        gaps = np.diff(field[axis].values)
        factor = int(degrees / np.median(gaps) + 0.01)
        if 2 <= factor < len(gaps) and gaps.max() < 2 * np.median(gaps):
            factors[axis] = factor
    if not factors:
        return field
    if screen:
        field = xr.apply_ufunc(screen, field, dask="parallelized")
    fills = xr.apply_ufunc(is_fill, field, dask="parallelized", output_dtypes=[bool])
    return field.where(~fills).coarsen(factors, boundary="pad").mean()


def _between_years(own: np.ndarray, starts: np.ndarray, held: int) -> sparse.csr_array:
    """A yearly value holds all year. A year between two others, as of a census, is interpolated."""
    years, wanted = (times.astype("datetime64[Y]").astype(int) for times in (own, starts))
    tents = hats(wanted, years)
    covered = (years[0] - held <= wanted) & (wanted <= years[-1] + held)
    return sparse.csr_array(tents * covered[:, None])


@dataclass(frozen=True)
class Layers:
    """Fields that can be read at any place and time step, with an account of their origin."""

    members: list[Gridded]
    predictors: list[Gridded]
    units: str
    model_units: str  # as the user gave them, for members that state none
    # As each field states them, or else empty
    member_units: dict[str, str]
    member_quantities: dict[str, str]
    predictor_units: dict[str, str]
    files: list[Path]
    member_files: dict[str, str]  # as in `Labels`
    repairs: list[str]

    @classmethod
    def open(
        cls,
        models: Surfaces | None,
        predictors: Surfaces | None,
        variable: str | None = None,
        cell: float | None = None,
        units: str = "",
        model_units: str | None = None,
        predictor_units: Mapping[str, str] | None = None,
        is_ozone: bool = False,
    ) -> "Layers":
        """Members come in `units`, by default ppb for a concentration.

        Predictors come in `predictor_units`, by default their own.
        """
        members = {} if models is None else open_members(models, variable)
        others = {} if predictors is None else open_predictors(predictors)
        if both := sorted(members.keys() & others.keys()):
            raise OzonekitError(f"{both[0]!r} names both a member and a predictor. Rename one.")
        fields, wanted, layers = members | others, predictor_units or {}, {}
        stated = {name: _label(field, "units") for name, field in fields.items()}
        own = {name: stated[name] or model_units or "" for name in members}
        first = next(filter(None, own.values()), "")
        units = units or ("ppb" if is_concentration(first) else first)
        for name, field in members.items():
            factor = factor_between(name, own[name], units)
            layers[name] = Gridded(
                name, field, factor, cell, 0, ScreenBeforeMeans(factor, is_ozone)
            )
            layers[name].require_regular_step()
        for name, field in others.items():
            # A predictor with a single date, such as one census, holds at all times.
            lasting = field.isel(time=0, drop=True) if field.sizes.get("time") == 1 else field
            factor = factor_between(name, stated[name], wanted.get(name, ""))
            layers[name] = Gridded(name, lasting, factor, cell, _HELD_YEARS)
        return cls(
            members=[layers[name] for name in members],
            predictors=[layers[name] for name in others],
            units=units,
            model_units=model_units or "",
            member_units={name: stated[name] for name in members},
            member_quantities={name: _label(one, "quantity") for name, one in members.items()},
            predictor_units={name: stated[name] for name in others},
            files=list(dict.fromkeys(f for field in fields.values() for f in source_files(field))),
            member_files={
                name: "\n".join(str(file.absolute()) for file in source_files(field))
                for name, field in members.items()
            },
            repairs=_repairs(fields),
        )

    def by_days(self, quantities: Mapping[str, str], settings: Mapping[str, Any]) -> "Layers":
        """With fields of several values a day turned into days like the stations'.

        An hourly member becomes the daily peak that `quantities` names for it, and all else a
        mean. Means are over UTC days, unless `settings` say that the days are local.
        """
        made, layers = {}, {}
        for layer in (one for one in self.all if one.step and one.step < DAY):
            wanted = quantities.get(layer.name) if layer.step == Step(1) else None
            made[layer.name] = quantity = wanted if wanted in DAILY_PEAKS else "mean"
            if quantity in DAILY_PEAKS or settings.get("days") == "local":
                daily = LocalDays(layer, quantity, settings)
                if len(daily._days):
                    layers[layer.name] = daily
                elif layer in self.members:
                    raise OzonekitError(
                        f"{layer.name!r} has too few hours in any local day for a daily value: the "
                        "stations' days are local, and its times are UTC. Give the days before "
                        "and after too."
                    )
        own = self.member_quantities
        return replace(
            self,
            members=[layers.get(layer.name, layer) for layer in self.members],
            predictors=[layers.get(layer.name, layer) for layer in self.predictors],
            member_quantities=own | {n: made[n] for n in made if own.get(n) in ("", "hourly")},
            repairs=self.repairs + [f"{n}: took the {made[n]} of each local day" for n in layers],
        )

    def screened(self, limits: Mapping[str, MemberLimits], step: Step) -> "Layers":
        """With members that are missing wherever a gross value would enter them.

        `limits` are for means over `step`, whose skew says nothing of shorter steps'.
        """
        members = [copy(layer) for layer in self.members]
        for layer in (one for one in members if one.name in limits):
            own = limits[layer.name]
            layer.limits = replace(own, median=None) if layer.step and layer.step < step else own
        return replace(self, members=members)

    @property
    def gross_examples(self) -> dict[str, float]:
        """One of the gross values that have been read, for each member that had any."""
        found = {
            one.name: one.screen.examples[0]
            for one in self.members
            if one.screen and one.screen.examples
        }
        return found | {one.name: one.gross_example for one in self.members if one.gross_example}

    @property
    def all(self) -> list[Gridded]:
        return self.members + self.predictors

    @property
    def leading(self) -> list[Gridded]:
        """The layers that decide where and when there is a result."""
        return self.members or self.predictors

    def label(self, before: Labels) -> Labels:
        """`before`, with these fields added to its roles and its record."""
        return replace(
            before,
            units=self.units,
            collocated=True,
            members=(*before.members, *self.member_units),
            predictors=(*before.predictors, *self.predictor_units),
            member_units={**before.member_units, **self.member_units},
            member_quantities={**before.member_quantities, **self.member_quantities},
            member_files={**before.member_files, **self.member_files},
            predictor_units={**before.predictor_units, **self.predictor_units},
            members_vary=before.members_vary or any(layer.step for layer in self.members),
        ).noting(
            inputs=[str(file.absolute()) for file in self.files],
            settings={"model_units": self.model_units} if self.model_units else {},
        )

    def repairs_for(self, starts: np.ndarray) -> list[str]:
        """The files' repairs, and the yearly predictors that must be held to reach `starts`."""
        years, held = YEAR.starts(starts), []
        for layer in self.predictors:
            if layer.times is not None and layer.step == YEAR:
                first, last = layer.starts(YEAR)[[0, -1]]
                if years.min() < first or last < years.max():
                    held.append(
                        f"{layer.name}: runs from {layer.times[0].year} to {layer.times[-1].year}, "
                        f"so held its first and last values for up to {_HELD_YEARS} years"
                    )
                    _log.info("%s", held[-1])
        return [*self.repairs, *held]

    def at_rows(self, rows: pd.DataFrame, step: Step, completeness: float) -> pd.DataFrame:
        """A column for each layer, at the lat, lon and step start (time) of each of `rows`."""
        when, starts = pd.factorize(rows["time"].to_numpy(), sort=True)
        where, lat, lon = factorize_places(rows["lat"], rows["lon"])
        span = max(1, _PIECE_VALUES // len(lat))
        pieces = [
            (which, starts[number * span :][:span], when[which] % span, *pd.factorize(where[which]))
            for number, which in rows.groupby(when // span).indices.items()
        ]
        values = np.empty((len(self.all), len(rows)))
        for column, layer in enumerate(progress.track(self.all, "Collocating")):
            for which, times, time, place, places in pieces:
                weights = layer.place_weights(lat[places], lon[places])
                block = layer.read(layer.time_weights(times, step), weights, completeness)
                values[column, which] = block[time, place]
        return self._frame(values, rows.index)

    def on_grid(
        self, lat: np.ndarray, lon: np.ndarray, starts: np.ndarray, step: Step, completeness: float
    ) -> pd.DataFrame:
        """Rows in the order (time, place), with their place, step start and every layer."""
        values = np.empty((len(self.all), len(starts), len(lat)), np.float32)
        for column, layer in enumerate(self.all):
            steps = layer.time_weights(starts[:1] if layer.times is None else starts, step)
            values[column] = layer.read(steps, layer.place_weights(lat, lon), completeness)
        places = {"lat": np.tile(lat, len(starts)), "lon": np.tile(lon, len(starts))}
        rows = pd.DataFrame(places | {"time": np.repeat(starts, len(lat))})
        return rows.join(self._frame(values.reshape(len(values), len(rows)), rows.index))

    def _frame(self, values: np.ndarray, index: pd.Index) -> pd.DataFrame:
        return pd.DataFrame(values.T, index, [layer.name for layer in self.all], copy=False)


def _label(field: xr.DataArray, name: str) -> str:
    return str(field.attrs.get(name, "")).strip()


def _repairs(fields: Mapping[str, xr.DataArray]) -> list[str]:
    """Each repair once, with the fields that needed it."""
    names: dict[str, list[str]] = {}
    for name, field in fields.items():
        for line in str(field.attrs.get("history", "")).splitlines():
            names.setdefault(line, []).append(name)
    return [f"{', '.join(needing)}: {line}" for line, needing in names.items()]
