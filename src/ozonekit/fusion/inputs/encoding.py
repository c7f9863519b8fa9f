"""The fitted step from a user's table to the rows that methods work on."""

import logging
import warnings
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from itertools import compress
from typing import Self

import numpy as np
import pandas as pd

from ozonekit.atmosphere.time.calendars import Clock, calendar_of
from ozonekit.checks import counted
from ozonekit.errors import OzonekitError, OzonekitWarning
from ozonekit.fusion.inputs import gaps
from ozonekit.fusion.inputs.columns import (
    column_names,
    coordinates,
    distinct_dates,
    numbers,
    require_columns,
)
from ozonekit.fusion.inputs.gaps import LocalOffsets
from ozonekit.fusion.inputs.neighbours import Stations, find_repeats
from ozonekit.fusion.inputs.quantities import UNIT_RATIO
from ozonekit.fusion.inputs.rows import Rows
from ozonekit.fusion.inputs.screening import ScreenedValues, find_gross, is_fill_beyond
from ozonekit.fusion.inputs.tables import Table, for_fitting
from ozonekit.io.tables.labelled import KeptRows, LabelledTable, Labels

_log = logging.getLogger(__name__)

Names = str | Iterable[str] | None

KELVIN = 273.15
NO_VALUES, PARTIAL = "no values", "it covers only part of the period"
_WARNED_OF = {
    NO_VALUES: "has no values where there are observations, and is left out.",
    PARTIAL: "covers only part of the period, and is left out: it would put a jump into the "
    "trend. To use it, fit the times that it covers.",
}

_STANDARD = ("lat", "lon", "time", "observed")
_ORIGIN = "2000-01-01"
_FEWEST_PLACES = 3
_FEWEST_ROWS = 10


class TooFewObservations(OzonekitError):
    """There is not enough to fit and to hold out."""


@dataclass(frozen=True)
class Inputs:
    """Which columns a model reads, and how it fills their gaps."""

    members: tuple[str, ...]
    member_sources: tuple[str, ...]  # one for each member
    predictors: tuple[str, ...]
    clock: Clock
    member_offsets: np.ndarray  # each member's usual departure from the others
    local_offsets: LocalOffsets | None  # None with fewer than two sources

    @property
    def source_names(self) -> tuple[str, ...]:
        """The source models, in the order of `Rows.sources`."""
        return tuple(dict.fromkeys(self.member_sources))

    @property
    def source_weights(self) -> np.ndarray:
        """(member, source) weights that average each source's members."""
        return gaps.source_weights(self.member_sources)

    def encode(
        self, table: pd.DataFrame, days: np.ndarray, ranges: np.ndarray
    ) -> tuple[Rows, np.ndarray]:
        """The usable rows of `table`, and a mask of which those are.

        A row is usable if it has a place, a time, every predictor and, where the model has members,
        one of them. `days` replace its times. `ranges`, each input's least and greatest fitted
        value, show up further fill values.
        """
        lat, lon = coordinates(table)
        values = numbers(table, [*self.members, *self.predictors])
        for column, ends in zip(values.T, ranges, strict=False):
            column[is_fill_beyond(column, *ends)] = np.nan
        members, predictors = np.split(values, [len(self.members)], axis=1)
        usable = np.isfinite(lat + lon + days + predictors.sum(axis=1)) & _has_member(members)
        keep = slice(None) if usable.all() else usable
        return self.rows(*(part[keep] for part in (lat, lon, days, members, predictors))), usable

    def rows(
        self,
        lat: np.ndarray,
        lon: np.ndarray,
        days: np.ndarray,
        members: np.ndarray,
        predictors: np.ndarray,
    ) -> Rows:
        """With the members' gaps filled."""
        weights = self.source_weights
        if (gappy := np.isnan(members).any(axis=1)).any():
            local = self.local_offsets.at(lat[gappy], lon[gappy]) if self.local_offsets else 0.0
            members = members.copy()
            members[gappy] = gaps.fill_members(members[gappy], self.member_offsets, weights, local)
        years = days / self.clock.year_days
        return Rows(lat, lon, days, years, members, members @ weights, predictors)


@dataclass(frozen=True)
class TrainingSet:
    """A table made ready to fit, with an account of all that was left out.

    `rows` and `observed` hold all that can be scored, and `fitted` the part of it that is sound.
    """

    inputs: Inputs
    rows: Rows
    observed: np.ndarray
    used: np.ndarray  # a mask over the table's rows
    sound: np.ndarray  # a mask over `rows`: neither set aside nor a repeat
    original: np.ndarray  # the row that each one repeats, or else itself
    set_aside: ScreenedValues
    optional: tuple[str, ...]  # the predictors that a row may lack
    dropped: dict[str, int]  # rows, by reason
    unused: dict[str, str]  # the reason, by column
    labels: Labels
    unfitted: Rows  # in the fitted period, but with no sound observation: a scenario needs them too
    unsure: np.ndarray  # (row, 3) lat, lon and days, whose members were gross or read elsewhere

    def fitted(self) -> Self:
        """The sound rows, in an order that does not depend on the table's."""
        order = np.lexsort((self.observed, self.rows.days, self.rows.lon, self.rows.lat))
        order = order[self.sound[order]]
        return replace(self, rows=self.rows.take(order), observed=self.observed[order])

    def report_omissions(self) -> None:
        """Tell the user of each row and column that will not be fitted."""
        for reason, count in self.dropped.items():
            _log.info("Dropped %s rows with %s.", f"{count:,}", reason)
        for name, reason in self.unused.items():
            if reason in _WARNED_OF:
                warnings.warn(f"{name!r} {_WARNED_OF[reason]}", OzonekitWarning, stacklevel=3)
            else:
                _log.info("Left out %r: %s.", name, reason)

    def without_optional(self) -> Self:
        kept = np.array([name not in self.optional for name in self.inputs.predictors])
        names = tuple(name for name in self.inputs.predictors if name not in self.optional)
        rows = replace(self.rows, predictors=self.rows.predictors[:, kept])
        return replace(self, inputs=replace(self.inputs, predictors=names), rows=rows, optional=())


def labelled_inputs(
    table: Table,
    members: Names,
    predictors: Names,
    units: str | None = None,
    quantity: str | None = None,
) -> tuple[LabelledTable, list[str], list[str]]:
    """A user's table in standard form, and its members and predictors: as named, or collocated."""
    named = column_names(members), column_names(predictors)
    labelled = for_fitting(table, *named, units, quantity)
    if members is None and predictors is None:
        require_columns(labelled.rows, _STANDARD)
        if labelled.labels.collocated:
            return labelled, list(labelled.labels.members), list(labelled.labels.predictors)
        others = labelled.rows.drop(columns=["site", *_STANDARD], errors="ignore")
        if len(numeric := others.select_dtypes("number").columns):
            raise OzonekitError(
                f"Say which columns are inputs, such as members=[{numeric[0]!r}] or "
                "predictors=[...]. To use place and time alone, give members=[]."
            )
    return labelled, *named


def prepare(
    given: Table,
    members: Names = None,
    predictors: Names = None,
    sources: Mapping[str, str] | None = None,
    screen: bool = True,
    optional: Names = None,
) -> TrainingSet:
    """Check and screen a table, and learn its `Inputs` from the rows that have an observation."""
    labelled, members, predictors = labelled_inputs(given, members, predictors)
    table, optional = labelled.rows, column_names(optional)
    require_columns(table, [*_STANDARD, *members, *predictors])
    _check_roles(members, predictors, optional, sources or {})
    used, dropped = usable_rows(table, members)
    table = table[used]
    observed = numbers(table, ["observed"])[:, 0]
    members, modelled, unused = _informative(table, members)
    predictors, covariates, unused_predictors = _informative(table, predictors)
    optional += compress(predictors, np.isnan(covariates).any(axis=0))
    when, dates = distinct_dates(table["time"])
    clock = Clock(calendar_of(dates), _ORIGIN)
    lat, lon, days = *coordinates(table), clock.days(dates)[when]
    stations = Stations.of(lat, lon, days)
    _check_size(len(stations.lat), len(table))

    home, original = find_repeats(stations, observed)
    if (moved := home != stations.place).any():
        lat, lon = np.where(moved, [stations.lat[home], stations.lon[home]], [lat, lon])
        stations = Stations.of(lat, lon, days)
    kept = KeptRows(len(table))
    kept.drop(original != np.arange(len(table)), "a repeat of another row")
    values = [np.where(kept.kept, observed, np.nan)[:, None], modelled, covariates]
    gross = [np.zeros(part.shape, np.int8) for part in values]
    if screen:
        gross = find_gross(stations, values[0][:, 0], modelled, covariates)
    set_aside = ScreenedValues.of(table, days, ["observed", *members, *predictors], values, gross)
    # A row whose every member is gross keeps them, since it is still scored.
    memberless = ~_has_member(np.where(gross[1], np.nan, modelled))
    modelled[(gross[1] > 0) & ~memberless[:, None]] = covariates[gross[2] > 0] = np.nan
    kept.drop((gross[0][:, 0] > 0) | memberless, "a gross value")
    sound = kept.kept
    _check_size(len(np.unique(stations.place[sound])), sound.sum())

    own = stations if sound.all() else Stations.of(lat[sound], lon[sound], days[sound])
    inputs = _learn(members, modelled[sound], observed[sound], own, sources or {}, clock)
    unused |= {name: PARTIAL for name in members if name not in inputs.members}
    inputs = replace(inputs, predictors=tuple(predictors))
    modelled = modelled[:, [name in inputs.members for name in members]]
    is_unfitted = ~used
    is_unfitted[used] = ~sound
    return TrainingSet(
        inputs=inputs,
        rows=inputs.rows(lat, lon, days, modelled, gaps.fill_from_stations(covariates, stations)),
        observed=observed,
        used=used,
        sound=sound,
        original=original,
        set_aside=set_aside,
        optional=tuple(name for name in predictors if name in optional),
        dropped=dropped | dict(kept.dropped),
        unused=unused | unused_predictors,
        labels=labelled.labels,
        unfitted=_member_rows(labelled.rows[is_unfitted], inputs, modelled[sound], days[sound]),
        unsure=np.r_[set_aside.places_and_days(members), np.c_[lat, lon, days][moved & sound]],
    )


def _member_rows(table: pd.DataFrame, inputs: Inputs, fitted: np.ndarray, days: np.ndarray) -> Rows:
    """The rows of `table` within the span of `days`, whose members are like the `fitted` ones."""
    when, dates = distinct_dates(table["time"])
    own = np.append(inputs.clock.days(dates), np.nan)[when]
    (lat, lon), members = coordinates(table), numbers(table, list(inputs.members))
    least, greatest = np.nanmin(fitted, axis=0), np.nanmax(fitted, axis=0)
    members[(members < 2 * least - greatest) | (members > 2 * greatest - least)] = np.nan
    usable = np.isfinite(lat + lon) & (days.min() <= own) & (own <= days.max())
    order = np.lexsort((own, lon, lat))
    order = order[(usable & ~np.isnan(members).all(axis=1))[order]]
    return inputs.rows(*(part[order] for part in (lat, lon, own, members, members[:, :0])))


def _learn(
    names: list[str],
    members: np.ndarray,
    observed: np.ndarray,
    stations: Stations,
    sources: Mapping[str, str],
    clock: Clock,
) -> Inputs:
    """The members to use, their sources and their offsets."""
    if not names:
        return Inputs((), (), (), clock, np.zeros(0), None)
    check_member_units(names, members, observed)
    offsets = gaps.offsets_between(members, observed, np.zeros(len(observed), dtype=int))[0]
    of_members = gaps.group_members(names, members, observed, offsets, sources)
    weights = gaps.source_weights(of_members)
    levels = gaps.source_means(members - offsets, weights)
    partial = gaps.partial_sources(levels, stations.step)
    kept = weights @ partial == 0
    local = None
    if sum(~partial) > 1:
        by_station = gaps.offsets_between(levels[:, ~partial], observed, stations.place)
        local = LocalOffsets(stations.points, by_station)
    used, of_used = tuple(compress(names, kept)), tuple(compress(of_members, kept))
    return Inputs(used, of_used, (), clock, offsets[kept], local)


def _check_roles(
    members: list[str], predictors: list[str], optional: list[str], sources: Iterable[str]
) -> None:
    if unknown := [name for name in optional if name not in predictors]:
        raise OzonekitError(f"`optional` names {unknown[0]!r}, which is not among the predictors.")
    if "observed" in members + predictors:
        raise OzonekitError("'observed' is what is predicted. Take it out of the inputs.")
    if both := [name for name in members if name in predictors]:
        raise OzonekitError(f"{', '.join(both)}: both a member and a predictor. Choose one.")
    if unknown := [str(name) for name in sources if name not in members]:
        raise OzonekitError(
            f"`sources` names {', '.join(unknown)}, which are not members. "
            "Give {member column: source model}."
        )


def usable_rows(table: pd.DataFrame, members: list[str]) -> tuple[np.ndarray, dict[str, int]]:
    lat, lon = coordinates(table)
    rows = KeptRows(len(table))
    rows.drop(np.isnan(numbers(table, ["observed"])[:, 0]), "no observation")
    rows.drop(np.isnan(lat + lon) | table["time"].isna().to_numpy(), "no place or time")
    rows.drop(~_has_member(numbers(table, members)), "no member value")
    used, dropped = rows.kept, dict(rows.dropped)
    if not used.any():
        counts = ", ".join(f"{count} have {reason}" for reason, count in dropped.items())
        raise TooFewObservations(
            f"None of the table's {len(table)} rows can be fitted ({counts or 'it is empty'}). "
            "Check that the models and the observations share places and times."
        )
    return used, dropped


def _has_member(members: np.ndarray) -> np.ndarray:
    return ~np.isnan(members).all(axis=1) | (members.shape[1] == 0)


def _informative(
    table: pd.DataFrame, names: list[str]
) -> tuple[list[str], np.ndarray, dict[str, str]]:
    """The columns that are neither empty nor copies, their values, and why others are not."""
    values, unused, first = numbers(table, names), {}, dict[bytes, str]()
    for name, column in zip(names, values.T, strict=True):
        if np.isnan(column).all():
            unused[name] = NO_VALUES
        elif first.setdefault(column.tobytes(), name) != name:
            unused[name] = "an exact copy"
    kept = [number for number, name in enumerate(names) if name not in unused]
    return list(first.values()), values[:, kept], unused


def check_member_units(names: list[str], members: np.ndarray, observed: np.ndarray) -> None:
    for name, values in zip(names, members.T, strict=True):
        if not (present := ~np.isnan(values)).any():
            continue
        size, expected = np.abs(values[present]).mean(), np.abs(observed[present]).mean()
        errors = values[present] - observed[present]
        in_kelvin = abs(abs(errors.mean()) - KELVIN) + errors.std() < KELVIN / 10
        if in_kelvin or size > UNIT_RATIO * expected or expected > UNIT_RATIO * size:
            raise OzonekitError(
                f"Member {name!r} has values of about {size:.3g}, and the observations of about "
                f"{expected:.3g}: their units differ. Convert one of them, or, if it is another "
                "quantity, name it as a predictor."
            )


def _check_size(places: int, rows: int) -> None:
    if places < _FEWEST_PLACES or rows < _FEWEST_ROWS:
        raise TooFewObservations(
            f"The table has {counted(rows, 'usable row')} at {counted(places, 'site')}. "
            "Errors away from the stations are measured by holding sites out, which needs at "
            f"least {_FEWEST_PLACES} sites and {_FEWEST_ROWS} rows. Add observations."
        )
