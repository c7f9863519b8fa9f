"""A scenario: the stations fix the reference, and the models give the change from it.

A slope that was fitted across places says how far to trust a model's local detail. It does not
say how much of a change to pass on, so no method is asked that about changed members.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from scipy.special import ndtri

from ozonekit.errors import OzonekitError
from ozonekit.fusion.inputs.columns import coordinates, numbers
from ozonekit.fusion.inputs.encoding import Inputs
from ozonekit.fusion.inputs.gaps import source_means
from ozonekit.fusion.inputs.member_record import MemberRecord
from ozonekit.fusion.inputs.member_shifts import Seasons, Shifts
from ozonekit.fusion.inputs.network import SAME_PLACE_KM, Timing
from ozonekit.fusion.inputs.screening import is_fill_beyond

CHANGE_COLUMNS = ["change", "change_sd", "change_lower", "change_upper"]
_MOST_GAIN = 3  # times a model's rise, where the model is far below the fused reference
_MANY_SOURCES = 8  # from which the fit's weighting of their changes beats a plain mean
_NOISE_SDS = 4
_MOST_HALVED = 0.1  # of a map's values; fewer barely widen a region's interval


@dataclass(frozen=True)
class Scenario:
    """Rows with changed members, and the same rows with the members of the reference."""

    rows: pd.DataFrame
    reference: pd.DataFrame
    before: np.ndarray  # (row, source); NaN where the source's change is not known
    after: np.ndarray
    by_ratio: bool
    is_later: bool = False
    is_stated: np.ndarray | bool = True  # where the change is known well enough to be reported

    def applied(
        self, predict: Callable[[pd.DataFrame], pd.DataFrame], non_negative: bool
    ) -> "Change":
        """`predict` is the fit's plain prediction."""
        reference = predict(self.reference)
        level, before = reference[["mean"]].to_numpy(), self.before
        changes = self.after - before
        if self.by_ratio:
            gain = np.divide(level, before, out=np.ones_like(before), where=before > 0)
            changes *= np.where(changes > 0, np.minimum(gain, _MOST_GAIN), gain)
        count = np.sum(~np.isnan(changes), axis=1)
        mean = np.nansum(changes, axis=1) / np.maximum(count, 1)
        # The truth is taken as one more source, so the error of their mean adds to their spread.
        scale = np.sqrt((1 + 1 / np.maximum(count, 1)) / np.maximum(count - 1, 1))
        departures = np.nan_to_num(changes - mean[:, None]) * scale[:, None]
        if self.is_later and before.shape[1] >= _MANY_SOURCES:
            own = predict(self.rows)
            spread = np.linalg.norm(departures, axis=1)
            mean = np.clip(own["mean"].to_numpy() - level[:, 0], mean - spread, mean + spread)
        # A member below zero shows that the quantity has a sign after all.
        is_floored = non_negative & (reference["lower"].to_numpy() >= 0)
        is_floored &= self.by_ratio | ~(self.after < 0).any(axis=1)
        floor = np.where(is_floored, 0, -np.inf)
        mean = np.maximum(mean, floor - level[:, 0])
        share = np.divide(mean, level[:, 0], out=np.zeros_like(mean), where=level[:, 0] > 0)
        is_stated = self.is_stated & (count > 0)
        return Change(reference, mean, share * self.by_ratio, departures, floor, is_stated)


@dataclass(frozen=True)
class Change:
    """The prediction for a reference, and the change from it in each row."""

    reference: pd.DataFrame
    mean: np.ndarray
    share: np.ndarray  # of the reference's error, which a ratio passes on to the change
    departures: np.ndarray  # (row, source), whose squares sum to the variance between sources
    floor: np.ndarray
    is_stated: np.ndarray

    def prediction(self, level: float) -> pd.DataFrame:
        """The scenario's values, and `CHANGE_COLUMNS`. `level` is that of the reference."""
        before, sd, lower, upper = self.reference[["mean", "sd", "lower", "upper"]].to_numpy().T
        spread = np.linalg.norm(self.departures, axis=1)
        width, mean = ndtri((1 + level) / 2) * spread, before + self.mean
        ratio, sides = 1 + self.share, np.stack([before - lower, upper - before])
        below, above = np.hypot(ratio * sides, width)
        less, more = np.hypot(self.share * np.where(self.share < 0, sides[::-1], sides), width)
        change = [self.mean, np.hypot(self.share * sd, spread), self.mean - less, self.mean + more]
        return self.reference.assign(
            mean=mean,
            sd=np.hypot(ratio * sd, spread),
            lower=np.maximum(mean - below, self.floor),
            upper=mean + above,
            **dict(zip(CHANGE_COLUMNS, np.where(self.is_stated, change, np.nan), strict=True)),
        )

    def draws(self, of_reference: np.ndarray, seed: int) -> np.ndarray:
        """(row, draw) values of the scenario. One mix of the sources holds throughout a draw."""
        rng = np.random.default_rng([seed, 1])
        mix = rng.standard_normal((self.departures.shape[1], of_reference.shape[1]), np.float32)
        values = of_reference * (1 + self.share[:, None]).astype(np.float32)
        values += (self.mean - self.share * self.reference["mean"].to_numpy())[:, None]
        values += self.departures.astype(np.float32) @ mix
        return np.maximum(values, self.floor[:, None], out=values)


def disagreement_in(
    predicted: Mapping[Any, xr.DataArray], by_ratio: bool, reference_sd: Any = None
) -> xr.DataArray:
    """The sd between sources that `Change.prediction` put into `sd` and `change_sd`.

    With the reference's variance v, the scenario's is (1 + share)² v + spread², and the change's
    is share² v + spread². For a cut by half the two are equal, so only `reference_sd` gives v.
    """
    change, change_sd = (predicted[name].fillna(0) for name in ("change", "change_sd"))
    share = change / (predicted["mean"] - change) * by_ratio
    variance = (predicted["sd"] ** 2 - change_sd**2) / (1 + 2 * share)
    is_halved = abs(1 + 2 * share) <= 0.01
    if reference_sd is None and is_halved.sum() > _MOST_HALVED * share.count():
        raise OzonekitError(
            "This scenario halves the ozone, and for that cut its map alone cannot tell the "
            "models' disagreement from the map's own error. Give the unchanged map as reference=."
        )
    variance = variance.where(~is_halved, 0 if reference_sd is None else reference_sd**2)
    return (change_sd**2 - (share**2 * variance).fillna(0).clip(0)).clip(0) ** 0.5


@dataclass(frozen=True)
class ScenarioFinder:
    """Compares a fit's prepared rows with a reference: the given one, or the fitted members."""

    inputs: Inputs
    timing: Timing
    ranges: np.ndarray  # of each input in the fit
    fitted: MemberRecord | None  # None without members, and in a model file of format 1
    by_ratio: bool

    @cached_property
    def seasons(self) -> Seasons:
        gaps = np.diff(self.timing.stamps)
        is_hourly = bool(self.timing.step and len(gaps) and np.median(gaps) < 1)
        return Seasons(self.inputs.clock, is_hourly)

    def find(self, rows: pd.DataFrame, reference: pd.DataFrame | None) -> Scenario | None:
        """The scenario that `rows` hold, or None for an ordinary prediction."""
        if reference is not None:
            return self._against(rows, reference)
        if self.fitted is None:
            return None
        placed, given = self.record(rows)
        if not placed.any():
            return None
        shifts = self.later_shifts(given)
        later = self.shifted(rows, shifts, self.fitted) if shifts else None
        if not np.isin(given.steps, self.fitted.steps).any():
            return later
        return self._rerun(rows, placed, given, later) or later

    def members(self, rows: pd.DataFrame) -> np.ndarray:
        """(row, member), with NaN for a fill value."""
        values = numbers(rows, list(self.inputs.members))
        for column, ends in zip(values.T, self.ranges, strict=False):
            column[is_fill_beyond(column, *ends)] = np.nan
        return values

    def sources(self, rows: pd.DataFrame, whole: bool = False) -> np.ndarray:
        """(row, source). With `whole`, a source that lacks any of its runs is not known."""
        members, weights = self.members(rows), self.inputs.source_weights
        sources = source_means(members - self.inputs.member_offsets, weights)
        sources += self.inputs.member_offsets @ weights
        if whole:
            sources[np.isnan(members) @ weights > 0] = np.nan
        return sources

    def record(self, rows: pd.DataFrame, whole: bool = False) -> tuple[np.ndarray, MemberRecord]:
        """Which rows have a place, a time and a source, and their record."""
        lat, lon, days = *coordinates(rows), self.timing.days(rows["time"])
        sources = self.sources(rows, whole)
        placed = np.isfinite(lat + lon + days) & ~np.isnan(sources).all(axis=1)
        return placed, MemberRecord.of(lat[placed], lon[placed], days[placed], sources[placed])

    def paired(self, rows: pd.DataFrame, reference: pd.DataFrame) -> Scenario:
        """For a `reference` that has the same places and times, in the same order."""
        pair, weights = (
            np.stack([*map(self.members, (reference, rows))]),
            self.inputs.source_weights,
        )
        pair[:, np.isnan(pair).any(axis=0)] = np.nan
        before, after = (source_means(one, weights) for one in pair)
        # Without a member on both sides nothing says what the scenario is.
        unknown = np.isnan(before).all(axis=1)
        reference = reference.set_axis(rows.index).assign(lat=lambda own: own["lat"].mask(unknown))
        return Scenario(rows, reference, before, after, self.by_ratio)

    def later_shifts(self, given: MemberRecord) -> Shifts | None:
        """The change at the stations since the fitted period, if `given` is of another period."""
        fitted, seasons = self.fitted, self.seasons
        if fitted is None or not seasons.may_be_another_period(fitted, given.steps):
            return None
        later = given.take(seasons.gap_years(fitted, given.days) > 0)
        step_days = self.timing.step.hours / 24 if self.timing.step else 0
        stands_out = seasons.stands_out(fitted, later, step_days)
        if not (stands_out or seasons.is_far(fitted, later.steps)):
            return None
        shifts = Shifts.between(fitted, later, seasons, self.by_ratio)
        if stands_out and shifts.table.empty and not self._is_by_hand(later):
            raise needs_reference("rows of the fitted period at the same places")
        return None if shifts.table.empty else shifts

    def shifted(
        self, rows: pd.DataFrame, shifts: Shifts, kept: MemberRecord | None = None
    ) -> Scenario:
        """The reference is `rows` with their weather, but without the lasting change.

        Rows within the period of `kept` are their own reference.
        """
        placed, given = self.record(rows)
        shift = np.full((len(rows), given.sources.shape[1]), np.nan)
        after, is_stated = shift.copy(), np.zeros(len(rows), bool)
        own, is_near = shifts.at(given)
        if kept is not None:
            is_kept = self.seasons.gap_years(kept, given.days) == 0
            own[is_kept], is_near[is_kept] = 0, True
        shift[placed], after[placed], is_stated[placed] = own, given.sources, is_near

        def undone(values: np.ndarray, by: np.ndarray) -> np.ndarray:
            return values / np.exp(by) if self.by_ratio else values - by

        by_member = np.nan_to_num(shift) @ (self.inputs.source_weights > 0).T
        reference = self._with_members(rows, undone(self.members(rows), by_member))
        return Scenario(
            rows, reference, undone(after, shift), after, self.by_ratio, True, is_stated
        )

    def is_rerun(self, given: MemberRecord) -> bool:
        """Whether the members at the fitted times are not those that were fitted."""
        if self.fitted is None or not (shared := np.isin(given.days, self.fitted.steps)).any():
            return False
        given = given.take(shared)
        before = self.fitted.values_for(given)
        matched = ~np.isnan(before + given.sources).all(axis=1)
        changed = self.fitted.differs(before, given.sources)
        if changed.any():
            differences, place = (given.sources - before)[changed], given.place[changed]
            # Another way of reading the same fields moves most places, both up and down.
            is_noise = 2 * len(np.unique(place)) > len(np.unique(given.place[matched]))
            is_noise &= bool(np.nanmin(differences) < 0 < np.nanmax(differences))
            is_noise &= not _is_systematic(differences, place)
            return not (is_noise or _is_rounded(before, given.sources) or self._is_by_hand(given))
        if matched.all() or not (self.fitted.is_offset(given) or self.fitted.lies_apart(given)):
            return False
        return not self._is_by_hand(given)

    def _is_by_hand(self, given: MemberRecord) -> bool:
        """A model that varied from place to place does so in a scenario too."""
        return self.fitted is not None and given.is_flat and not self.fitted.is_flat

    def _rerun(
        self, rows: pd.DataFrame, placed: np.ndarray, given: MemberRecord, later: Scenario | None
    ) -> Scenario | None:
        """Rows at the fitted places and times have their reference in the fit."""
        assert self.fitted is not None
        after = self.sources(rows, whole=True)
        given, before = replace(given, sources=after[placed]), np.full(after.shape, np.nan)
        before[placed] = self.fitted.values_for(given)
        unknown = np.isnan(before + after).all(axis=1)[placed]
        if later:
            unknown &= self.seasons.gap_years(self.fitted, given.days) == 0
        if unknown.any():
            if self.is_rerun(given):
                raise needs_reference("the same rows with the members unchanged")
            return None
        if not (changed := self.fitted.differs(before, after)[:, None]).any():
            return None
        if _is_rounded(before, after):
            return None
        base = later or self.paired(rows, rows)
        by_member = np.nan_to_num(before) @ (self.inputs.source_weights > 0).T
        members = np.where(changed, by_member, self.members(base.reference))
        return replace(
            base,
            reference=self._with_members(rows, members),
            before=np.where(changed, before, base.before),
            after=np.where(changed, after, base.after),
        )

    def _against(self, rows: pd.DataFrame, reference: pd.DataFrame) -> Scenario:
        self.require_members()
        one, other = [
            np.c_[*coordinates(own), self.timing.days(own["time"])] for own in (rows, reference)
        ]
        if len(rows) == len(reference) and np.allclose(one, other, 0, 1e-4, equal_nan=True):
            return self.paired(rows, reference)
        (placed, given), (usable, before) = self.record(rows), self.record(reference)
        if not placed.any():
            return self.paired(rows, rows)
        if not usable.any():
            raise OzonekitError("reference= has no row with a place, a time and a member.")
        if not np.isin(given.steps, before.steps).any():
            is_missing = np.isnan(self.seasons.normals(before, given, SAME_PLACE_KM)).all(axis=1)
            if not is_missing.any():
                return self.shifted(
                    rows, Shifts.between(before, given, self.seasons, self.by_ratio)
                )
        elif not (is_missing := (row := before.rows_for(given)) < 0).any():
            taken = np.zeros(len(rows), int)
            taken[placed] = np.flatnonzero(usable)[row]
            blank = np.where(placed[:, None], self.members(rows), np.nan)
            return self.paired(self._with_members(rows, blank), reference.iloc[taken])
        first = rows[placed][is_missing].iloc[0]
        raise OzonekitError(
            f"reference= has nothing for {is_missing.sum():,} of the rows, such as the one at "
            f"{first['lat']}, {first['lon']} on {first['time']}. Give the same places at the same "
            "times or, for another period, in the same months."
        )

    def require_members(self) -> None:
        if not self.inputs.members:
            raise OzonekitError(
                "This fusion has no members, so no model's change to keep. Leave out reference=."
            )

    def _with_members(self, rows: pd.DataFrame, members: np.ndarray) -> pd.DataFrame:
        return rows.assign(**dict(zip(self.inputs.members, members.T, strict=True)))


def _is_systematic(differences: np.ndarray, place: np.ndarray) -> bool:
    """Whether (row, source) differences have a mean, overall or by place, that noise would not."""
    values = pd.DataFrame(differences)
    by_place = values.groupby(place)
    overall = values.mean() ** 2 * values.count() > _NOISE_SDS**2 * values.var()
    between = (by_place.mean() ** 2 * by_place.count()).mean()
    return bool((overall | (between > _NOISE_SDS * by_place.var().mean())).any())


def _is_rounded(before: np.ndarray, after: np.ndarray) -> bool:
    """Whether (row, source) values were only rounded, some up and some down, as in a text file."""
    before, after = (one[~np.isnan(before + after)] for one in (before, after))
    is_both_ways = (after > before).any() and (after < before).any()
    return is_both_ways and any(np.allclose(before.round(n), after) for n in range(4))


def needs_reference(what: str) -> OzonekitError:
    return OzonekitError(
        "These members differ from those that were fitted, as in a scenario, and the model knows "
        "the fitted ones only at its stations. To keep the models' change, give reference=: "
        f"{what}. If they are no scenario, give them as their own reference."
    )
