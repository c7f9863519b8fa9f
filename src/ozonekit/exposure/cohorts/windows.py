"""Sums of a map over each stay, and the variance of a person's sum. Neither visits their days."""

from itertools import count, pairwise, product

import numpy as np

from ozonekit import progress
from ozonekit.exposure.cohorts.people import Stays, hours_of
from ozonekit.exposure.fused_map import FusedMap
from ozonekit.numerics.space.random_fields import matern
from ozonekit.numerics.space.sphere import EARTH_RADIUS_KM, unit_vectors, wrap_longitude

_BLOCK_VALUES, _BLOCK_STAYS = 2_000_000, 20_000


def cells_at(fused_map: FusedMap, lat: np.ndarray, lon: np.ndarray) -> np.ndarray:
    """The flat number of the cell that holds each place; -1 off the map."""
    known = (np.abs(lat) <= 90) & (np.abs(lon) <= 360)
    lat, lon = np.where(known, lat, 0), wrap_longitude(np.where(known, lon, 0))
    if grid := fused_map.projected:
        both = zip(grid.positions(lat, lon), grid.shape, strict=True)
        row, column = (at.round().clip(0, size - 1) for at, size in both)
        cells = np.nan_to_num(row * grid.shape[1] + column, nan=-1).astype(int)
    else:
        tiles = fused_map.cells
        row = np.searchsorted(tiles.lat[1:-1], lat, side="right")
        column = np.searchsorted(tiles.lon[1:-1], lon, side="right")
        cells = tiles.cell_of(row * len(tiles.columns) + column)
    return np.where(known, cells, -1)


def window_sums(fused_map: FusedMap, stays: Stays, cells: np.ndarray) -> np.ndarray:
    """(5, stay): the hours with a value, and their sums of mean, sd, extrapolated and new time.

    Each is a running total at the stay's end, less that at its start. The map is read once.
    """
    sums = np.zeros((5, len(cells)))
    if not len(used := np.flatnonzero((cells >= 0) & (stays.end > stays.start))):
        return sums
    distinct, cell = np.unique(cells[used], return_inverse=True)
    row, column = np.divmod(distinct, fused_map.fields["mean"].shape[2])
    box = slice(row.min(), row.max() + 1), slice(column.min(), column.max() + 1)
    row, column = row - row.min(), column - column.min()
    begun, lengths = hours_of(fused_map.starts), fused_map.step.lengths(fused_map.starts)
    edges = np.stack([stays.start[used], stays.end[used]])
    step = np.maximum(np.searchsorted(begun, edges, side="right") - 1, 0)
    unspent = 1 - np.clip((edges - begun[step]) / lengths[step], 0, 1)
    order = np.argsort(step, axis=1)
    rising = np.take_along_axis(step, order, axis=1)
    size = max(_BLOCK_VALUES // ((row.max() + 1) * (column.max() + 1)), 1)
    so_far, is_new = np.zeros((5, len(distinct))), fused_map.new_steps()
    for first in progress.track(list(range(step.min(), step.max() + 1, size)), "Averaging"):
        block = slice(first, first + size)
        mean, sd, *flag = (
            field[block, *box].values[:, row, column] for field in fused_map.fields.values()
        )
        present = np.isfinite(mean + sd)
        within = [
            own[slice(*np.searchsorted(steps, [first, first + size]))]
            for own, steps in zip(order, rising, strict=True)
        ]
        for kind, values in enumerate([1, mean, sd, flag[0] if flag else 0, is_new[block, None]]):
            amounts = np.where(present, values, 0) * lengths[block, None]
            totals = so_far[kind] + amounts.cumsum(axis=0)
            so_far[kind] = totals[-1]
            for side, own in enumerate(within):
                at = step[side, own] - first, cell[own]
                reached = totals[at] - unspent[side, own] * amounts[at]
                sums[kind, used[own]] += reached if side else -reached
    return sums


def variances(fused_map: FusedMap, stays: Stays, cells: np.ndarray, sums: np.ndarray) -> np.ndarray:
    """Of each person's sum, under the covariance that `Fused.sample` draws from.

    Each stay's errors have its mean `sd`.
    """
    parts, step, starts = fused_map.fused.error_parts, fused_map.step, fused_map.starts
    every = step.between(starts[0], step.ends(starts[-1:])[0])
    bounds = hours_of(np.r_[every, step.ends(every[-1:])])
    lags = np.arange(len(bounds)) * step.hours / 24
    by_lag = np.column_stack([kernel.correlation(lags) for kernel in parts.kernels])
    # (number of steps, kernel): the variance of the sum of so many errors of unit size
    growth = np.vstack([0 * by_lag[:1], np.cumsum(2 * by_lag.cumsum(axis=0) - 1, axis=0)])
    used = np.flatnonzero(sums[0] > 0)
    used = used[np.argsort(stays.person[used], kind="stable")]
    person, result = stays.person[used], np.zeros(len(cells))
    distinct, cell = np.unique(cells[used], return_inverse=True)
    station_km = fused_map.station_km(distinct)[cell]
    cuts = np.unique(np.r_[np.searchsorted(person, person[::_BLOCK_STAYS]), len(used)])
    for block in (slice(*pair) for pair in pairwise(cuts)):
        own, who = used[block], person[block]
        ends = np.interp([stays.start[own], stays.end[own]], bounds, np.arange(len(bounds)))
        observed, new = parts.shares_at(station_km[block])
        shares = observed + (new - observed) * (sums[4, own] / sums[0, own])[:, None, None]
        sizes = np.sqrt(np.abs(shares)) * (sums[2, own] / (ends[1] - ends[0]))[:, None, None]
        km = EARTH_RADIUS_KM * unit_vectors(stays.lat[own], stays.lon[own])
        for apart in count():  # every pair of one person's stays
            one = np.flatnonzero(who[apart:] == who[: len(who) - apart])
            if not len(one):
                break
            other = one + apart
            distance = np.linalg.norm(km[one] - km[other], axis=1)
            in_space = matern(distance[:, None] / parts.ranges_km)
            in_time = _between_windows(growth, ends[:, one], ends[:, other])
            shared = np.einsum("prk,pr,pk->p", sizes[one] * sizes[other], in_space, in_time)
            result[own[one]] += 2 * shared if apart else shared
    return np.maximum(stays.total(result), 0)


def _between_windows(growth: np.ndarray, one: np.ndarray, other: np.ndarray) -> np.ndarray:
    """(pair, kernel) covariances of sums between (2, pair) positions, which may split a step."""

    def corners(ends: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
        whole, part = ends.astype(int), ends % 1
        weights = (1 - part) * [[-1], [1]], part * [[-1], [1]]
        found = zip(np.vstack([whole, whole + 1]), np.vstack(weights), strict=True)
        return [(at, weight) for at, weight in found if weight.any()]

    total = np.zeros((one.shape[1], growth.shape[1]))
    for (i, first), (j, second) in product(corners(one), corners(other)):
        total -= (first * second / 2)[:, None] * growth[np.abs(i - j)]
    return total
