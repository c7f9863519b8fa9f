"""Gross values in a table, found once so that no method has to withstand them.

A value must be both rare and large. Rare: many times the usual departure from what the neighbours,
the inputs and the station's own record lead one to expect. Large: beyond what a mountain or a
street does to a quantity, however smooth the rest of the network is. What neighbours share stays,
unless it is out of all proportion to the whole network: one agency's stations fail together.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Self

import numpy as np
import pandas as pd

from ozonekit.atmosphere.time.calendars import Clock, format_date
from ozonekit.checks import counted
from ozonekit.fusion.inputs.columns import coordinates
from ozonekit.fusion.inputs.neighbours import Stations, row_medians
from ozonekit.numerics.regression import fit_ridge

REASONS = (
    "",
    "a fill value",
    "in another unit",
    "stuck at one value",
    "a station far from its neighbours",
    "far from its neighbours",
    "far from all other values",
)
_FILL, _UNIT, _STUCK, _STATION, _VALUE, _APART = range(1, len(REASONS))

_NINES = np.array([99, 99.9, 99.99, 999, 999.9, 999.99, 9999, 9999.9, 9999.99, 99999, 999999])
_RARE, _UNUSUAL, _ABSURD = 5.0, 3.0, 25.0  # in standard deviations of a departure
_ABOVE, _BELOW = 0.65, 0.9  # a large departure, as a share of the expected value
_LARGE, _LARGE_SPIKE = 8.0, 3.0  # or else in standard deviations of the quantity
_WIDER = 1.4  # a scaled station also varies more; a mountain does not
_TINY, _SMALL = 0.005, 0.1  # of the upper quartile
_RECORD = 8  # rows that make a history, and stations that make a network
_FEW = 0.003  # of the rows
_SAMPLE = 20_000
_NAMED = 5  # sites in a message


def find_gross(
    stations: Stations, observed: np.ndarray, members: np.ndarray, predictors: np.ndarray
) -> list[np.ndarray]:
    """(row, column) numbers in `REASONS`: for the observations, the members and the predictors."""
    reasons = np.zeros((len(observed), 1 + members.shape[1] + predictors.shape[1]), np.int8, "F")
    for values, reason in zip([observed, *members.T, *predictors.T], reasons.T, strict=True):
        reason[_is_fill_code(values)] = _FILL
    parts = own, of_members, of_predictors = np.split(reasons, [1, 1 + members.shape[1]], axis=1)
    if predictors.size:
        departure = _from_neighbours(stations, observed)
        unusual = np.abs(departure) > _UNUSUAL * _sd(departure)
        for values, reason in zip(predictors.T, of_predictors.T, strict=True):
            reason[_is_predictor_outlier(np.where(reason, np.nan, values), unusual)] = _APART
    for values, reason in zip(members.T, of_members.T, strict=True):
        _mark_impossible(stations, reason, values, observed)
    modelled = row_medians(np.where(of_members, np.nan, members))
    inputs = np.column_stack([modelled, np.where(of_predictors, np.nan, predictors)])

    def left() -> np.ndarray:
        return np.where(own[:, 0], np.nan, observed)

    own[_is_in_larger_unit(stations, left(), modelled)] = _UNIT
    own[_is_stuck(stations, left())] = _STUCK
    _mark_impossible(stations, own[:, 0], observed, modelled)
    explained = _explained(stations, left(), inputs)
    for _ in range(2):  # the worst values can hide others
        if np.isnan(left()).all():
            return [np.zeros_like(part) for part in parts]
        found = _Departures(stations, left(), explained, modelled).reasons()
        own[found > 0, 0] = found[found > 0]
        if not found.any():
            break
    for values, reason in zip(members.T, of_members.T, strict=True):
        others = modelled if members.shape[1] > 2 else left()
        member = np.where(reason, np.nan, values)
        reason[_is_member_outlier(stations, member, left(), others)] = _VALUE
    return parts


def is_fill_beyond(values: np.ndarray, least: float, greatest: float) -> np.ndarray:
    """Which of an input's new values are nines, such as 9999, far outside its fitted range."""
    fill = (values < 2 * least - greatest) | (values > 2 * greatest - least)
    fill[fill] = _is_nines(values[fill])
    return fill & ((values < 0) | (values > _LARGE * abs(greatest)) | (values > 9000))


def _is_nines(values: np.ndarray) -> np.ndarray:
    return np.isin(np.abs(values).round(2), _NINES)


def _thinned(values: np.ndarray) -> np.ndarray:
    """An even sample, large enough for a quantile."""
    return values[:: len(values) // _SAMPLE + 1]


def _sd(departures: np.ndarray) -> float:
    """A standard deviation about zero, which a tenth of gross values cannot spoil."""
    some = np.abs(_thinned(departures))
    some = some[np.isfinite(some)]
    return float(np.quantile(some, 0.75)) / 1.15 if len(some) else np.nan


def _centred(values: np.ndarray) -> np.ndarray:
    return values - pd.Series(_thinned(values)).median()


def _is_amount(values: np.ndarray) -> bool:
    return bool(np.mean(values < 0) < 0.03)


def _is_fill_code(values: np.ndarray) -> np.ndarray:
    """Nines, such as 9999 or -99.9, well outside the range of nearly all else."""
    code = np.abs(values) >= _NINES[0]
    code[code] = _is_nines(values[code])
    rest = values[~code & ~np.isnan(values)] if code.any() else ()
    if not len(rest):
        return np.zeros(len(values), dtype=bool)
    low, high = np.quantile(rest, [0.002, 0.998])
    outside = code & (np.abs(values - (low + high) / 2) > 1.5 * (high - low))
    # A 999 is real if other values lie within 20 % of it.
    for value in np.unique(values[outside]):
        outside[values == value] = not np.any(np.abs(rest / value - 1) < 0.2)
    return outside


def _mark_impossible(
    stations: Stations, reason: np.ndarray, values: np.ndarray, witness: np.ndarray
) -> None:
    """Mark values beyond any real event, even if neighbours share them, unless `witness` agrees."""
    values = np.where(reason, np.nan, values)
    sample = _thinned(values)
    sample = sample[~np.isnan(sample)]
    if len(sample) < 3 * _RECORD:
        return
    low, middle, high = np.quantile(sample, [0.1, 0.5, 0.9])
    if not low < middle < high:
        return
    # Smog reaches three times the usual level, and a skewed quantity runs much further.
    event = min(2.5 * max(high, -low), _LARGE * (high - low))
    skew = (high - middle) / (middle - low)
    above, below = (max(event, 3 * (high - low) * max(side, 1) ** 2) for side in (skew, 1 / skew))
    apart = (values > high + above) | (values < low - below)
    if apart.any():
        rows = np.flatnonzero(np.abs(values - middle) > 1.5 * (high - low))
        borne_out = _centred(witness)[rows] / (values[rows] - middle) > 0.2
        apart[rows[borne_out]], rows = False, rows[~borne_out]
        # A wrongly scaled region's lower values look like smog: mark those beside marked ones.
        for _ in range(_RECORD):
            apart[rows] |= np.nansum(stations.around(apart, rows), axis=1) >= 3
        reason[apart] = _APART
    # Zeros are real if as many values lie just above zero, or at 1 and 2 in counts.
    zero = values == 0
    if zero.any() and low > 0 and middle > 2 * _sd(sample - middle):
        near = max(_SMALL * middle, 2 * np.diff(np.unique(sample)).min())
        if zero.sum() > np.sum((values != 0) & (values <= near)):
            reason[zero & ~(witness < middle / 4)] = _FILL


def _is_predictor_outlier(values: np.ndarray, unusual: np.ndarray) -> np.ndarray:
    """A predictor's values far beyond its tail. The limit is wider at `unusual` observations."""
    apart = np.zeros(len(values), dtype=bool)
    for signed in (values, -values):
        sample = pd.Series(_thinned(signed))
        low, middle, upper, high = sample.quantile([0.04, 0.5, 0.84, 0.96])
        if upper > middle:
            tail = 4 * ((high - upper) / (upper - middle)) ** 3  # as a lognormal one would run
            apart |= signed - high > (high - low) * np.maximum(np.where(unusual, 40, 5), tail)
    return apart


def _is_in_larger_unit(stations: Stations, values: np.ndarray, modelled: np.ndarray) -> np.ndarray:
    """A cluster a thousand times too small, such as ppm among ppb, even if neighbours share it."""
    if not _is_amount(values) or not (values > 0).any():
        return np.zeros(len(values), dtype=bool)
    size = np.quantile(values[values > 0], 0.75)
    tiny = (values > 0) & (values < _TINY * size) & ~(modelled < _SMALL * size)
    small = (values >= _TINY * size) & (values < _SMALL * size)
    if tiny.sum() > 3 * small.sum():
        return tiny
    count, company = (np.bincount(stations.place, kind) for kind in (tiny, small))
    is_narrow = small.mean() < 0.15  # else some stations truly are a thousand times cleaner
    return tiny & (is_narrow & (count > 3 * company + _RECORD))[stations.place]


def _is_stuck(stations: Stations, values: np.ndarray) -> np.ndarray:
    """Runs of one value, of two days or more and too long for chance, that neighbours lack."""
    order = stations.in_time[~np.isnan(values[stations.in_time])]
    follows = (np.diff(stations.place[order]) == 0) & (np.diff(stations.step[order]) > 0)
    again = follows & (np.diff(values[order]) == 0)
    stuck = np.zeros(len(values), dtype=bool)
    if not again.any():
        return stuck
    starts = np.flatnonzero(np.append(True, ~again))
    lengths = np.diff(starts, append=len(order))
    days = stations.days[order[starts + lengths - 1]] - stations.days[order[starts]]
    chance = max(again.sum() / follows.sum(), 0.02) ** (lengths - 1.0) * len(starts)
    long = (lengths >= 5) & (days >= 2) & (chance < 1e-3)
    rows, run = order[np.repeat(long, lengths)], np.repeat(np.arange(long.sum()), lengths[long])
    nearby = stations.around(values, rows)
    shared = (nearby == values[rows, None]).sum(axis=1) > np.isfinite(nearby).sum(axis=1) / 2
    stuck[rows] = (np.bincount(run, shared) < lengths[long] / 3)[run]
    return stuck


def _explained(stations: Stations, values: np.ndarray, inputs: np.ndarray) -> np.ndarray:
    """The part of each value that its inputs explain, from differences between neighbours."""
    inputs = inputs[:, ~np.isnan(inputs).all(axis=0)]
    rows = np.arange(0, len(values), len(values) // _SAMPLE + 1)
    nearby = stations.neighbours[rows, :2]
    own, other = np.repeat(rows, 2)[nearby.ravel() >= 0], nearby[nearby >= 0]
    change, design = values[own] - values[other], np.nan_to_num(inputs[own] - inputs[other])
    good = np.abs(change) < 2 * _RARE * _sd(change)
    if good.sum() < 3 * _RECORD or not inputs.size:
        return np.zeros(len(values))
    # A gross value of the first input would flatten its own slope.
    size = np.abs(design[:, 0])
    good &= (size <= 5 * (usual := np.quantile(size, 0.9))) | (usual == 0)
    for _ in range(3):
        if good.sum() < _RECORD:
            return np.zeros(len(values))
        slopes = fit_ridge(design[good], change[good], stations.place[own[good]] % 5).slopes
        misfit = change - design @ slopes
        good = np.abs(misfit) <= _RARE * _sd(misfit)
    return pd.DataFrame(inputs).fillna(pd.DataFrame(inputs[rows]).median()).to_numpy() @ slopes


class _Departures:
    """Observations beside what the neighbours and the inputs lead one to expect."""

    def __init__(
        self, stations: Stations, values: np.ndarray, explained: np.ndarray, modelled: np.ndarray
    ) -> None:
        self.stations, self.values, self.modelled = stations, values, modelled
        self.residual = values - explained
        self.expected = values - _from_neighbours(stations, self.residual)
        self.spread, self.is_amount = _sd(_centred(values)), _is_amount(values)

    def reasons(self) -> np.ndarray:
        values, place = self.values, self.stations.place
        if not self.spread > 0:
            return np.zeros(len(values), dtype=np.int8)
        has_record = np.bincount(place, ~np.isnan(values)) >= _RECORD
        recorded, departure = has_record[place], values - self.expected
        # Without a history, only a large departure tells a fault from a station's own character.
        bad = self._is_large(values, self.expected, _LARGE)
        bad &= self._is_rare(self.expected, self.residual)
        if not self.is_amount:  # near zero, any departure is a large share
            bad &= recorded | (np.abs(departure) > 2 * self.spread)
        if has_record.any():
            bad = np.where(recorded, self._is_out_of_character(recorded, bad), bad)
        rows = np.flatnonzero(bad)
        bad[rows] = ~self._is_accounted_for(rows)
        # With no member or history to compare, a few high stations may be summits, and are kept.
        summit = bad & ~recorded & np.isnan(self.modelled) & (departure > 0)
        summit &= _centred(values) < _LARGE * self.spread
        bad &= ~summit | (summit.mean() > _FEW)
        whole = self._bad_stations(has_record)[place] & ~np.isnan(values)
        return np.select([whole, bad], [_STATION, _VALUE])

    def _is_out_of_character(self, recorded: np.ndarray, suspect: np.ndarray) -> np.ndarray:
        """Suspects, and smaller spikes, that their own station's record does not bear out."""
        stations, place = self.stations, self.stations.place
        history = recorded & ~np.isnan(self.values)
        history &= ~suspect | (np.bincount(place, history & ~suspect) < _RECORD)[place]
        anomaly = self.residual - stations.medians(np.where(history, self.residual, np.nan))[place]
        surprise = _from_neighbours(stations, anomaly)
        usual = self.values - surprise
        spike = self._is_large(self.values, usual, _LARGE_SPIKE) & ~self._lasts(surprise)
        spike &= self.is_amount | (np.abs(surprise) > self.spread)
        outward = surprise * (self.values - self.expected) > 0
        limit = np.where(suspect, _UNUSUAL, _RARE)
        return (suspect | spike) & outward & self._is_rare(usual, anomaly, history, limit)

    def _is_accounted_for(self, rows: np.ndarray) -> np.ndarray:
        """Whether the members share each departure, or it comes from an odd input or neighbours."""
        departure = (self.values - self.expected)[rows]
        seen, modelled = (
            (own[rows] - row_medians(self.stations.around(own, rows))) / departure
            for own in (self.values, self.modelled)
        )
        level = _centred(self.residual)
        theirs = np.abs(level[rows] - departure)
        ordinary = theirs > np.maximum(_UNUSUAL * _sd(level), 2 * np.abs(level[rows]))
        return (modelled > seen / 2) | (seen < 0.5) | ordinary

    def _is_large(self, values: np.ndarray, expected: np.ndarray, spreads: float) -> np.ndarray:
        share = np.where(values > expected, _ABOVE, _BELOW)
        least = np.minimum(share * np.abs(expected), spreads * self.spread)
        return np.abs(values - expected) > least

    def _scaled(self, values: np.ndarray, expected: np.ndarray) -> np.ndarray:
        """An amount's departures grow with it, and have a long tail upward: hence a logarithm."""
        if not self.is_amount:
            return values - expected
        low, high = (np.maximum(ends, 0) + self.spread for ends in (expected, values))
        return np.where(values > expected, np.log(high / low), (values - expected) / low)

    def _is_rare(
        self,
        expected: np.ndarray,
        residual: np.ndarray,
        history: np.ndarray | None = None,
        limit: np.ndarray | float = _RARE,
    ) -> np.ndarray:
        """Beyond the departures of similar rows and of its `history`, and not shared nearby."""
        stations, scaled = self.stations, self._scaled(self.values, expected)
        sd, known = _sd(scaled), ~np.isnan(scaled)
        if not sd > 0:
            return np.zeros(len(scaled), dtype=bool)
        remoteness = stations.nearest(3)[0].sum(axis=1)
        alike = _quantile_bins(expected), _quantile_bins(remoteness)[stations.place], stations.step
        groups = [(group, known) for group in alike]
        if history is not None:
            groups.append((stations.place, history & known))
        # The mean size is 0.8 sd. Sizes are capped, so that faults cannot widen it much.
        sizes = np.where(known, np.minimum(np.abs(scaled), 4 * sd) / 0.8, 0)
        sds = np.full(len(known), sd)
        for group, used in groups:
            total, count = np.bincount(group, sizes * used), np.bincount(group, used)
            sds = np.maximum(sds, ((total + _RECORD * sd) / (count + _RECORD))[group])
        rare = np.abs(scaled) > limit * sds
        rows = np.flatnonzero(rare)
        departure = (self.values - expected)[rows]
        nearby = stations.around(residual, rows)
        shares = (nearby - residual[rows, None]) / departure[:, None] > -0.6
        absurd = np.abs(departure) > np.minimum(4 * np.abs(expected[rows]), _ABSURD * self.spread)
        absurd &= np.abs(departure) > _ABSURD * _sd(self.values - expected)
        # Two faults may meet by chance, so one neighbour confirms only if sound, or the nearest.
        rare[rows] = absurd | ~(shares[:, 0] | (shares.sum(axis=1) >= 2))
        rare[rows] &= absurd | ~np.any(shares & ~rare[stations.neighbours[rows]], axis=1)
        return rare

    def _lasts(self, surprise: np.ndarray) -> np.ndarray:
        """Whether the two times before a value, or the two after, share its departure."""
        order = self.stations.in_time
        own, place = pd.Series(surprise[order]), pd.Series(self.stations.place[order])
        shares = {n: (own.shift(n) / own > 0.5) & (place.shift(n) == place) for n in (-2, -1, 1, 2)}
        lasts = np.empty(len(order), dtype=bool)
        lasts[order] = (shares[-2] & shares[-1]) | (shares[1] & shares[2])
        return lasts

    def _bad_stations(self, has_record: np.ndarray) -> np.ndarray:
        """The stations whose whole record is scaled, flat, or out of all proportion."""
        if not has_record.any():
            return has_record
        stations = self.stations
        level, expected = stations.medians(self.values), stations.medians(self.expected)
        own, usual = (
            stations.medians(np.abs(values - centre[stations.place]))
            for values, centre in ((self.values, level), (self.expected, expected))
        )
        with np.errstate(divide="ignore", invalid="ignore"):
            swing = np.where(has_record & (own > 0) & (usual > 0), np.log(own / usual), np.nan)
            ratio = level / expected
        shift = np.where(has_record, self._scaled(level, expected), np.nan)
        shifted = np.abs(shift) > _RARE * _sd(shift)
        gap = np.abs(level - expected)
        far = gap > _LARGE * self.spread
        if self.is_amount:
            extreme = (ratio > 3) | (ratio < 1 - _BELOW)
            far |= extreme & (gap > 2 * self.spread) & (expected > self.spread / 2)
        else:
            far |= (gap > 2 * self.spread) & (np.abs(shift) > 3 * _RARE * _sd(shift))
        # Only where stations vary alike does one that varies otherwise stand out.
        swing = _centred(swing)
        varying = np.isfinite(swing).sum() > max(0.8 * has_record.sum(), _RECORD)
        unlike = _sd(swing) if varying else np.inf
        scaled = (ratio > 1 + _ABOVE) & (swing > np.log(_WIDER)) & (gap > self.spread)
        scaled |= self.is_amount & (ratio > 2) & (swing > -np.log(_WIDER))
        flat = swing < min(np.log(_SMALL), -2 * _RARE * unlike)
        return (shifted & (far | (scaled & (unlike < 0.3)))) | flat


def _from_neighbours(stations: Stations, values: np.ndarray) -> np.ndarray:
    """Departures from the neighbours' median or, for a row without neighbours, from everyone's."""
    nearby = row_medians(stations.around(values), fewest=2)
    return np.where(np.isnan(nearby), _centred(values), values - nearby)


def _quantile_bins(values: np.ndarray) -> np.ndarray:
    edges = pd.Series(_thinned(values)).quantile([0.03, 0.15, 0.5, 0.85, 0.97])
    return np.searchsorted(edges, values)


def _is_member_outlier(
    stations: Stations, member: np.ndarray, observed: np.ndarray, others: np.ndarray
) -> np.ndarray:
    """A member's values far from the observation, the other members, and its own nearby."""
    error = _centred(member - observed)
    least = max((_RARE + 1) * _sd(error), 2.5 * _sd(_centred(observed)))
    astray = np.abs(error) > least
    if not len(rows := np.flatnonzero(astray)) or not least > 0:
        return np.zeros(len(member), dtype=bool)
    nearby = row_medians(stations.around(member, rows), fewest=2)
    apart = [member[rows] - nearby, _centred(member - others)[rows]]
    astray[rows] = ~np.any(np.array(apart) / error[rows] < 0.6, axis=0)
    astray[rows] &= np.abs(error[rows]) > np.minimum(_ABOVE * np.abs(observed[rows]), 2 * least)
    astray[rows] &= np.abs(error[rows]) > _ABOVE * np.abs(_centred(observed)[rows])  # in an event
    return astray


@dataclass(frozen=True)
class ScreenedValues:
    """An entry for each value, whose site, column and reason are positions in these lists."""

    sites: tuple[str, ...]
    columns: tuple[str, ...]
    reasons: tuple[str, ...]
    entries: np.ndarray  # (value, 7): site, column, reason, lat, lon, days and the value

    @classmethod
    def of(
        cls,
        table: pd.DataFrame,
        days: np.ndarray,
        names: Sequence[str],
        values: Sequence[np.ndarray],
        reasons: Sequence[np.ndarray],
    ) -> Self:
        """`values` and their `reasons` are blocks of the columns `names` of `table`."""
        rows = np.flatnonzero(np.any([part.any(axis=1) for part in reasons], axis=0))
        value, reason = (np.hstack([part[rows] for part in parts]) for parts in (values, reasons))
        row, column = np.nonzero(reason)
        found = table.iloc[rows[row]]
        lat, lon = coordinates(found)
        places = pd.Series([f"{north:g}, {east:g}" for north, east in zip(lat, lon, strict=True)])
        given = found["site"].astype("string").set_axis(places.index) if "site" in found else places
        site, sites = pd.factorize(given.fillna(places))
        used, number = np.unique(column, return_inverse=True)
        entries = [site, number, reason[row, column], lat, lon, days[rows[row]], value[row, column]]
        return cls(tuple(sites), tuple(names[n] for n in used), REASONS, np.column_stack(entries))

    @classmethod
    def none(cls) -> Self:
        return cls((), (), (), np.empty((0, 7)))

    def __len__(self) -> int:
        return len(self.entries)

    def places_and_days(self, columns: Sequence[str]) -> np.ndarray:
        """(value, 3): the lat, lon and days of the values that were in one of `columns`."""
        numbers = np.flatnonzero(np.isin(self.columns, columns))
        return self.entries[np.isin(self.entries[:, 1], numbers), 3:6]

    def table(self, clock: Clock) -> pd.DataFrame:
        *codes, lat, lon, days, value = self.entries.T
        site, column, reason = (
            np.array(names, dtype=str)[own.astype(int)]
            for names, own in zip((self.sites, self.columns, self.reasons), codes, strict=True)
        )
        where = {"site": site, "lat": lat, "lon": lon, "time": clock.dates(days)}
        return pd.DataFrame({**where, "column": column, "value": value, "reason": reason})

    def in_words(self, clock: Clock) -> str:
        """The count, and the first few by site and time. A site's values are named together."""
        groups = self.table(clock).groupby(["site", "column", "reason"], sort=False)
        named = []
        for (site, column, reason), own in islice(groups, _NAMED):
            first, last = (format_date(date) for date in (own["time"].min(), own["time"].max()))
            what = f"{column} of {own['value'].iloc[0]:g} at {site} on {first}"
            if len(own) > 1:
                what = f"{len(own):,} values of {column} at {site} from {first} to {last}"
            named.append(f"{what} ({reason})")
        more = "; and more" if groups.ngroups > _NAMED else ""
        count = f"{counted(len(self), 'value')} at {counted(len(self.sites), 'site')}"
        return f"Set aside {count}: {'; '.join(named)}{more}"
