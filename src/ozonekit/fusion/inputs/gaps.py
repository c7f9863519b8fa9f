"""Members grouped by source model, and gaps in the inputs filled without moving the estimate."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.sparse.csgraph import breadth_first_order, connected_components
from scipy.spatial import KDTree

from ozonekit.fusion.inputs.neighbours import Stations
from ozonekit.numerics.space.sphere import distinct_places, unit_vectors

_RUN_LABEL = re.compile(r"[_.\- ]r\d+i\d+p\d+(f\d+)?")
# Members this much closer to each other than to the observations are one model twice.
_COPY_DISTANCE = 0.1
_NEAREST = 6
_LONG_SHARE, _LONG_STEPS = 0.1, 3


def group_members(
    names: Sequence[str],
    members: np.ndarray,
    observed: np.ndarray,
    offsets: np.ndarray,
    given: Mapping[str, str],
) -> tuple[str, ...]:
    """The source of each member: as `given`, or else from its name and its values."""
    present, filled = ~np.isnan(members), members.copy()
    gappy = ~present.all(axis=1)
    filled[gappy] = fill_members(members[gappy], offsets, np.eye(len(names)))
    errors = filled - observed[:, None]
    errors -= errors.mean(axis=0)
    products = errors.T @ errors
    own = np.diag(products)
    apart = own[:, None] + own - 2 * products
    # A filled value looks like the members that it came from, so only shared rows count.
    shared = 1.0 if present.all() else present.T.astype(float) @ present / len(present)
    copies = np.abs(apart) < shared * _COPY_DISTANCE**2 * np.minimum(own[:, None], own)
    labels = np.array([str(given.get(name, _RUN_LABEL.sub("", name))) for name in names])
    free = np.array([name not in given for name in names], dtype=bool)
    related = (labels[:, None] == labels) | (copies & free & free[:, None])
    _, group = connected_components(related, directed=False)
    _, first = np.unique(group, return_index=True)
    return tuple(labels[first[group]].tolist())


def source_weights(sources: tuple[str, ...]) -> np.ndarray:
    """(member, source) weights that average each source's members."""
    belongs = np.array(sources)[:, None] == np.array(list(dict.fromkeys(sources)))
    return belongs / belongs.sum(axis=0)


@dataclass(frozen=True)
class LocalOffsets:
    """How far each source model lies from the others at each station, beyond its usual offset."""

    points: np.ndarray  # (station, 3) on the unit sphere
    offsets: np.ndarray  # (station, source)

    def at(self, lat: np.ndarray, lon: np.ndarray) -> np.ndarray:
        """(row, source), weighted by the inverse square of distance."""
        first, place = distinct_places(lat, lon)
        ranks = np.arange(min(_NEAREST, len(self.points))) + 1
        chords, nearest = KDTree(self.points).query(unit_vectors(lat[first], lon[first]), ranks)
        weights = np.maximum(chords, 1e-9) ** -2
        weights /= weights.sum(axis=1, keepdims=True)
        return np.einsum("pn,pns->ps", weights, self.offsets[nearest])[place]


def offsets_between(values: np.ndarray, observed: np.ndarray, group: np.ndarray) -> np.ndarray:
    """(group, column) usual departures of each column from the others.

    Each is measured where it overlaps the fuller ones, since the mean of whichever are present
    moves as they come and go. Columns that never overlap are compared through `observed`.
    """

    def means(differences: np.ndarray) -> np.ndarray:
        known = ~np.isnan(differences)
        return np.bincount(group, np.where(known, differences, 0)) / np.bincount(group, known)

    offsets = np.zeros((group.max() + 1, values.shape[1]))
    total, count = np.zeros(len(values)), np.zeros(len(values))
    with np.errstate(invalid="ignore"):
        for number in np.argsort(np.isnan(values).sum(axis=0), kind="stable"):
            own, level = values[:, number], total / count
            offset = means(own - level)
            if np.isnan(offset).any():
                indirect = means(own - observed) - means(level - observed)
                offset = np.where(np.isnan(offset), np.nan_to_num(indirect), offset)
            offsets[:, number], present = offset, ~np.isnan(own)
            total += np.where(present, own - offset[group], 0)
            count += present
    return offsets - offsets.mean(axis=1, keepdims=True) if values.size else offsets


def source_means(members: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """(row, source) means of the runs that are present, by (member, source) `weights`."""
    with np.errstate(invalid="ignore"):
        return (np.nan_to_num(members) @ weights) / (~np.isnan(members) @ weights)


def fill_members(
    members: np.ndarray, offsets: np.ndarray, weights: np.ndarray, local: np.ndarray | float = 0.0
) -> np.ndarray:
    """Fill a gap from the source's other runs, or else from the other sources."""
    sources = source_means(members - offsets, weights)
    others = np.nanmean(sources - local, axis=1, keepdims=True) + local
    sources = np.where(np.isnan(sources), others, sources)
    return np.where(np.isnan(members), sources @ (weights > 0).T + offsets, members)


def offsets_by_place(
    present: np.ndarray, base: int, difference: Callable[[int, int], np.ndarray]
) -> np.ndarray:
    """(place, member) offsets from the member `base`, through a chain of members that overlap.

    `present` is (time, member). `difference` gives two members' mean difference in each place.
    """
    order, parent = breadth_first_order(present.T @ present, base, directed=False)
    steps = {own: difference(own, parent[own]) for own in order[1:]}
    offsets = np.full((len(difference(base, base)), present.shape[1]), np.nan)
    offsets[:, base] = 0
    for own, step in steps.items():
        offsets[:, own] = offsets[:, parent[own]] + step
    return offsets


def fill_absent_sources(
    members: np.ndarray, offsets: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Fill each source that has no run in a row, where its (row, member) `offsets` are known."""
    absent = (~np.isnan(members) @ weights == 0) @ (weights > 0).T
    gappy = absent.any(axis=1) & ~np.isnan(members - offsets).all(axis=1)
    filled, own = members.copy(), members[gappy]
    filled[gappy] = np.where(absent[gappy], fill_members(own, offsets[gappy], weights), own)
    return filled


def partial_sources(sources: np.ndarray, step: np.ndarray) -> np.ndarray:
    """Which (row, source) columns miss a long stretch of the period, and can be done without.

    Away from the stations nothing says how such a source differs from the rest, so a fill would
    put a step into the trend.
    """
    present = ~np.isnan(sources)
    partial = np.zeros(sources.shape[1], dtype=bool)
    for number in np.flatnonzero(~present.all(axis=0)):
        covered = np.flatnonzero(np.bincount(step, present[:, number]))
        longest = np.diff(covered, prepend=-1, append=step.max() + 1).max() - 1
        partial[number] = longest >= max(_LONG_SHARE * (step.max() + 1), _LONG_STEPS)
    return partial & present[:, ~partial].any(axis=1).all()


def fill_from_stations(values: np.ndarray, stations: Stations) -> np.ndarray:
    """Predictors to fit, in which a gap takes its station's median, or the nearest station's."""
    filled = values.copy(order="F")
    for column in filled.T:
        if (gaps := np.isnan(column)).any():
            usual = stations.medians(column)
            known = ~np.isnan(usual)
            nearest = KDTree(stations.points[known]).query(stations.points)[1]
            column[gaps] = usual[known][nearest[stations.place[gaps]]]
    return filled
