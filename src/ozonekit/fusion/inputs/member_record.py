"""What the members were at some places and times, and whether other values differ from that."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from ozonekit.fusion.inputs.network import SAME_PLACE_KM
from ozonekit.fusion.inputs.rows import Rows
from ozonekit.numerics.space.sphere import arc_km, distinct_places, unit_vectors

_ROUNDING = 0.01  # of a source's sd: a smaller difference is no change
_LEAST_EXCESS = 0.1  # of that sd, beyond the values around a place
_NEIGHBOURS = 4
_CLUSTER = 10  # stations
# Offsets from the record, in units of what is usual at that distance, that show a change
_IN_A_CLUSTER, _EVERYWHERE = 2.5, 1.5
_AGREEING = 0.9
_COPY, _COPIED_SHARE = 1e-3, 0.5  # of a source's sd, and of the rows


@dataclass(frozen=True)
class MemberRecord:
    """The mean of each source model's members, for rows that each have a place and a time."""

    lat: np.ndarray  # of each distinct place
    lon: np.ndarray
    place: np.ndarray  # of each row
    days: np.ndarray
    sources: np.ndarray  # (row, source); NaN where not known

    @classmethod
    def of(cls, lat: np.ndarray, lon: np.ndarray, days: np.ndarray, sources: np.ndarray) -> Self:
        first, place = distinct_places(lat, lon)
        return cls(lat[first], lon[first], place.astype(np.int32), days, sources)

    @classmethod
    def fitted(cls, parts: list[Rows], members: tuple[str, ...], unsure: np.ndarray) -> Self | None:
        """Without values at the `unsure` (lat, lon, days), or that two rows give differently.

        Later `parts` only add the places and times that the first lacks.
        """
        if not members:
            return None
        lat, lon, days, sources = (
            np.concatenate([getattr(rows, name) for rows in parts])
            for name in ("lat", "lon", "days", "sources")
        )
        where = pd.DataFrame({"lat": lat, "lon": lon, "days": days})
        kept = ~where.duplicated().to_numpy() | (where.index < len(parts[0]))
        where, sources, unknown = where[kept], sources[kept], np.zeros(kept.sum(), bool)
        if (twice := where.duplicated(keep=False).to_numpy()).any():
            means = pd.Series(sources[twice].mean(axis=1)).groupby([*where[twice].to_numpy().T])
            unknown[twice] = means.transform("nunique") > 1
        if len(unsure):
            unknown |= pd.MultiIndex.from_frame(where).isin([*map(tuple, unsure)])
        return cls.of(lat[kept], lon[kept], days[kept], np.where(unknown[:, None], np.nan, sources))

    def take(self, which: np.ndarray) -> Self:
        lat, lon = self.lat[self.place[which]], self.lon[self.place[which]]
        return self.of(lat, lon, self.days[which], self.sources[which])

    @cached_property
    def points(self) -> np.ndarray:
        return unit_vectors(self.lat, self.lon)

    @cached_property
    def tree(self) -> KDTree:
        return KDTree(self.points)

    @cached_property
    def steps(self) -> np.ndarray:
        return np.unique(self.days)

    @cached_property
    def spacing_km(self) -> float:
        """The usual distance from a place to its nearest few."""
        chords = self.tree.query(self.points, min(_NEIGHBOURS, len(self.lat) - 1) + 1)[0]
        return float(np.median(arc_km(chords[:, 1:]))) if len(self.lat) > 1 else SAME_PLACE_KM

    @cached_property
    def is_flat(self) -> bool:
        """Whether several places all have one value at each time, as rows made by hand do."""
        by_step = pd.DataFrame(self.sources).groupby(self.days)
        return len(self.lat) > 1 and not (by_step.max() > by_step.min()).any(axis=None)

    def nearest(self, other: "MemberRecord") -> tuple[np.ndarray, np.ndarray]:
        """For each place of `other`, the distance in km to the nearest here, and its number."""
        chord, place = self.tree.query(other.points)
        return arc_km(chord), place

    def values_for(self, other: "MemberRecord") -> np.ndarray:
        """(row of `other`, source): the values here at the same place and time, or else NaN."""
        row = self.rows_for(other)
        return np.where(row[:, None] < 0, np.nan, self.sources[row])

    def rows_for(self, other: "MemberRecord") -> np.ndarray:
        """The row here with the place and time of each row of `other`, or else -1."""
        km, place = self.nearest(other)
        return self._rows_at(np.where(km <= SAME_PLACE_KM, place, -1)[other.place], other.days)

    def differs(self, before: np.ndarray, after: np.ndarray) -> np.ndarray:
        """Which rows of two (row, source) arrays differ by more than rounding."""
        return (np.abs(after - before) > _ROUNDING * self._sds + 1e-6 * np.abs(before)).any(axis=1)

    def lies_apart(self, other: "MemberRecord") -> bool:
        """Whether a cluster of places here lies outside the values of `other` that surround it."""
        if len(other.lat) < _NEIGHBOURS:
            return False
        chords, around = other.tree.query(self.points, _NEIGHBOURS)
        off_centre = np.linalg.norm(other.points[around].mean(axis=1) - self.points, axis=1)
        is_inside = (off_centre < 0.7 * chords.mean(axis=1)) & (
            arc_km(chords[:, -1]) < self.spacing_km
        )
        is_inside &= self.tree.query(other.points[around[:, 0]])[1] == np.arange(len(around))
        rows = np.flatnonzero(is_inside[self.place])
        found = np.array(
            [other._rows_at(one, self.days[rows]) for one in around[self.place[rows]].T]
        )
        values = np.where(found[..., None] < 0, np.nan, other.sources[found])
        if self.lies_outside(rows, values):
            return True
        has_cell = other._has_own_cell(chords[:, 0], around)[self.place[rows]]
        return self.has_lost_its_copy(rows[has_cell], values[:, has_cell])

    def _has_own_cell(self, nearest: np.ndarray, around: np.ndarray) -> np.ndarray:
        """Whether the places `around` each point are cells of a grid, and one holds the point.

        It does if the `nearest` is within half a cell, or if they form an unbroken square.
        """
        corners = self.points[around]
        sides = self.tree.query(corners, 2)[0][..., 1]
        side = sides.min(axis=1)
        across = np.linalg.norm(corners[:, None] - corners[:, :, None], axis=3).max(axis=(1, 2))
        return (sides.max(axis=1) < 1.05 * side) & ((nearest < side / 2) | (across < 1.9 * side))

    def has_lost_its_copy(self, rows: np.ndarray, values: np.ndarray) -> bool:
        """Whether most `rows` are copies of one of their `values`, and any lies outside them all.

        The members here were then read from those very cells, so one place can show a change.
        `values` is (neighbour, each of `rows`, source).
        """
        offsets = values - self.sources[rows]
        offsets = offsets[:, ~np.isnan(offsets).any(axis=(0, 2))]
        is_copy = (np.abs(offsets) <= _COPY * self._sds).all(axis=2).any(axis=0)
        excess = np.maximum(offsets.min(axis=0), -offsets.max(axis=0))
        is_copied = is_copy.sum() > max(_COPIED_SHARE * len(is_copy), _NEIGHBOURS)
        return bool(is_copied and (excess > _LEAST_EXCESS * self._sds).any())

    def lies_outside(self, rows: np.ndarray, values: np.ndarray) -> bool:
        """Whether all of a cluster of places are above, or below, each of the `values` for them.

        `values` is (neighbour, each of `rows`, source), and is compared in means over time.
        """
        means = [pd.DataFrame(one - self.sources[rows]).mean(axis=1) for one in values]
        offsets = pd.concat(means, axis=1).groupby(self.place[rows]).mean().dropna()
        if len(offsets) < _CLUSTER:
            return False
        excess = offsets.min(axis=1).clip(lower=0) + offsets.max(axis=1).clip(upper=0)
        excess = excess.to_numpy()[self._clusters(offsets.index)]
        is_large = np.abs(np.median(excess, axis=1)) > _LEAST_EXCESS * self._sds.mean()
        return bool((is_large & (np.abs(np.sign(excess).sum(axis=1)) == _CLUSTER)).any())

    def is_offset(self, other: "MemberRecord") -> bool:
        """Whether rows near the places here, at the same times, are plainly higher or lower.

        Each place is paired with the nearest of `other`. Their difference is judged against those
        between neighbours here, everywhere at once and in each cluster of places.
        """
        km, mine = self.nearest(other)
        is_paired = (other.nearest(self)[1][mine] == np.arange(len(km))) & (km <= self.spacing_km)
        if is_paired.sum() < _CLUSTER:
            return False
        paired = other.take(is_paired[other.place])
        row = self._rows_at(self.nearest(paired)[1][paired.place], paired.days)
        paired, row = paired.take(row >= 0), row[row >= 0]
        means = pd.DataFrame(paired.sources - self.sources[row]).mean(axis=1)
        offsets = means.groupby(paired.place).mean().dropna()
        if len(offsets) < _CLUSTER:
            return False
        km, mine = (part[offsets.index] for part in self.nearest(paired))
        near = self._clusters(mine)
        squares = self._roughness(row)[mine]
        usual = np.sqrt(np.maximum(squares[near].mean(axis=1), squares.mean()))
        usual *= np.maximum(np.sqrt(km / self.spacing_km), 0.5)
        scores = offsets.to_numpy() / np.maximum(usual, 1e-6 * np.nanmax(np.abs(self.sources)))
        middle, local = np.median(scores), np.median(scores[near], axis=1)
        everywhere = abs(middle) > _EVERYWHERE and np.mean(scores * middle > 0) >= _AGREEING
        agree = (scores[near] * local[:, None] > 0).all(axis=1)
        return bool(everywhere or (agree & (np.abs(local) > _IN_A_CLUSTER)).any())

    def _clusters(self, places: np.ndarray | pd.Index) -> np.ndarray:
        return KDTree(self.points[places]).query(self.points[places], _CLUSTER)[1]

    @cached_property
    def _sds(self) -> np.ndarray:
        return pd.DataFrame(self.sources).std().to_numpy()

    def _roughness(self, rows: np.ndarray) -> np.ndarray:
        """Each place's mean squared difference from its neighbours, in means over `rows`."""
        level = pd.DataFrame(self.sources).mean(axis=1).to_numpy()
        place, squares = self.place[rows], {}
        for rank, near in enumerate(self.tree.query(self.points, _NEIGHBOURS + 1)[1].T[1:]):
            beside = self._rows_at(near[place], self.days[rows])
            apart = np.where(beside < 0, np.nan, level[rows] - level[beside])
            squares[rank] = pd.Series(apart).groupby(place).mean() ** 2
        own = pd.DataFrame(squares).mean(axis=1).reindex(range(len(self.lat)))
        return own.fillna(own.mean()).to_numpy()

    @cached_property
    def _keys(self) -> tuple[np.ndarray, np.ndarray]:
        keys = self.place.astype(int) * len(self.steps) + np.searchsorted(self.steps, self.days)
        return np.unique(keys, return_index=True)

    def _rows_at(self, place: np.ndarray, days: np.ndarray) -> np.ndarray:
        keys, rows = self._keys
        step = np.minimum(np.searchsorted(self.steps, days), len(self.steps) - 1)
        wanted = np.where(self.steps[step] == days, place * len(self.steps) + step, -1)
        at = np.minimum(np.searchsorted(keys, wanted), len(keys) - 1)
        return np.where(keys[at] == wanted, rows[at], -1)
