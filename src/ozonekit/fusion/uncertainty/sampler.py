"""Draws of new observations, whose errors are related in space and time as held-out ones are."""

from collections.abc import Callable, Iterator, Sequence
from itertools import chain
from typing import TypeVar

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from ozonekit import progress
from ozonekit.checks import check_whole_number
from ozonekit.errors import OzonekitError
from ozonekit.fusion.uncertainty.error_parts import ErrorParts
from ozonekit.numerics.space.random_fields import RandomField, VecchiaOrder
from ozonekit.numerics.space.sphere import EARTH_RADIUS_KM, distinct_places, unit_vectors
from ozonekit.numerics.time_series.kernels import Colouring, Fading
from ozonekit.parallel import in_threads, worker_count

Result = TypeVar("Result")

_BATCH_VALUES = 2_000_000
_MOST_THREADS = 4  # each holds a few batches
_FEWEST_SETS = 8  # of random fields, where batches share them
_UNRELATED = 7  # ranges apart, where the correlation is below 1 %
_MOST_VALUES = 1_000_000_000
_SPARSEST = 20  # places times steps, for each row, up to which the whole grid is drawn
_SKEWING_ROUNDS = 20
_LEAST_MEAN = 0.4  # of sd, as for a normal cut at its middle: a mean of zero allows no spread
_FEWEST_TO_MATCH = 20  # draws; fewer would lose their shape if their moments were fixed


def check_draws(count: int, seed: int, least: int = 1) -> None:
    check_whole_number("The number of draws", count, least)
    check_whole_number("seed", seed, 0)


class GridSampler:
    """For every one of some places at every one of some times, or means over times."""

    def __init__(
        self,
        parts: ErrorParts,
        points: np.ndarray,
        shares: np.ndarray,
        colourings: Sequence[Colouring],
        new_time: np.ndarray,
    ) -> None:
        """`shares` are as `parts.shares_at` gives them, and `colourings` go with its kernels."""
        km = EARTH_RADIUS_KM * points
        visit = VecchiaOrder.of(km)
        # Parts too short to reach another place are drawn as one.
        nearest = KDTree(km).query(km, 2)[0][:, 1].min()
        local = max(int(np.sum(_UNRELATED * parts.ranges_km < nearest)), 1) - 1
        shares = np.add.reduceat(shares, np.r_[0, local + 1 : len(parts.ranges_km)], axis=2)
        self._fields = [
            RandomField.of(visit, km / range_km) for range_km in parts.ranges_km[local:]
        ]
        self._sizes = np.sqrt(shares[:, visit.order], dtype=np.float32)
        self._colourings, self._new_time = colourings, new_time
        self._position = np.argsort(visit.order)

    def each(
        self, use: Callable[[np.ndarray], Result], count: int, seed: int, most_uses: int = 1
    ) -> Iterator[Result]:
        """What `use` makes of each batch of draws, which is (time, draw, place).

        Nearly all the cost lies in making a random field for each step. In a large job, one set of
        those serves up to `most_uses` batches, each in a new order and with new signs. Every draw
        then still has the exact distribution, and is uncorrelated with the others.
        """
        size = max(_BATCH_VALUES // (len(self._position) * len(self._new_time)), 1)
        counts = [min(size, count - start) for start in range(0, count, size)]
        uses = max(min(most_uses, len(counts) // _FEWEST_SETS), 1)
        groups = [counts[start : start + uses] for start in range(0, len(counts), uses)]
        jobs = zip(groups, np.random.default_rng(seed).spawn(len(groups)), strict=True)
        threads = min(worker_count(), _MOST_THREADS)
        results = in_threads(lambda job: list(map(use, self._batches(*job))), jobs, threads)
        return chain.from_iterable(progress.track_lazily(results, "Drawing", len(groups)))

    def _batches(self, counts: list[int], rng: np.random.Generator) -> Iterator[np.ndarray]:
        situations, steps = np.unique(self._new_time).astype(int), len(self._new_time)
        noises = [
            self._noises(kernel, situations, counts, rng) for kernel in range(len(self._colourings))
        ]
        for count in counts:
            totals = np.zeros((len(situations), steps, count * len(self._position)), np.float32)
            for colouring, noise in zip(self._colourings, noises, strict=True):
                for total, white in zip(totals, next(noise), strict=True):
                    total += colouring.apply(white.reshape(colouring.rank, -1))
            totals[0, self._new_time] = totals[-1, self._new_time]
            yield totals[0].reshape(steps, count, -1)

    def _noises(
        self, kernel: int, situations: np.ndarray, counts: list[int], rng: np.random.Generator
    ) -> Iterator[np.ndarray]:
        """For each batch, one kernel's fields as (situation, rank, draw, place), white in time."""
        places, rank = len(self._position), self._colourings[kernel].rank
        # The parts that last through a period decide its result, so each draw has its own.
        is_shared = len(counts) > 1 and rank == len(self._new_time)
        made = rank * (counts[0] if is_shared else sum(counts))
        noise: np.ndarray = np.zeros((len(situations), places, made), dtype=np.float32)
        for scale, field in enumerate(self._fields):
            noise += self._sizes[situations, :, scale, kernel, None] * field.draw(made, rng)
        noise = noise[:, self._position].reshape(len(situations), places, -1, rank)
        noise = np.ascontiguousarray(noise.swapaxes(1, 3))
        if is_shared:
            yield from (_shuffled(noise, count, rng) for count in counts)
        else:
            yield from np.split(noise, np.cumsum(counts)[:-1], axis=2)


def _shuffled(noise: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """`count` draws of (situation, rank, draw, place) noise, in a new order and with new signs."""
    situations, rank, draws, places = noise.shape
    chosen = rng.permutation(rank * draws)[: rank * count].reshape(rank, count)
    shuffled = noise.reshape(situations, -1, places).take(chosen, axis=1)
    shuffled *= rng.choice(np.array([-1, 1], np.float32), (rank, count, 1))
    return shuffled


def scattered_draws(
    parts: ErrorParts,
    points: np.ndarray,
    days: np.ndarray,
    shares: np.ndarray,
    count: int,
    seed: int,
) -> np.ndarray:
    """(row, draw), for rows that share few places and times. `shares` is (row, range, kernel)."""
    rng, total = np.random.default_rng(seed), np.zeros((len(days), count), dtype=np.float32)
    km, sizes = EARTH_RADIUS_KM * points, np.sqrt(shares, dtype=np.float32)
    in_space = VecchiaOrder.of(km)
    for scale, range_km in enumerate(progress.track(list(parts.ranges_km), "Drawing")):
        field = RandomField.of(in_space, km / range_km)
        for size, kernel in zip(sizes[:, scale].T, parts.kernels, strict=True):
            if isinstance(kernel, Fading):
                scaled = np.column_stack([km / range_km, days / kernel.days])
                visit = VecchiaOrder.of(scaled)
                draws = RandomField.of(visit, scaled).draw(count, rng)
                total[visit.order] += size[visit.order, None] * draws
            else:
                for wave in size * kernel.factor(days).T:
                    total[in_space.order] += wave[in_space.order, None] * field.draw(count, rng)
    return total


def check_sample_size(rows: int, count: int, seed: int) -> None:
    check_draws(count, seed)
    if rows * count > _MOST_VALUES:
        raise OzonekitError(
            f"{count:,} draws of {rows:,} rows exceed the limit of {_MOST_VALUES:,} values. "
            "Ask for fewer or, for regional means, use `exposure`."
        )


def draw_observations(
    predicted: pd.DataFrame, parts: ErrorParts, non_negative: bool, count: int, seed: int
) -> np.ndarray:
    """(row, draw). `predicted` has a prediction's details, and lat, lon, days and new_time."""
    mean, sd = (predicted[[name]].to_numpy() for name in ("mean", "sd"))
    values = _matched(_errors(predicted, parts, count, seed), mean, sd)
    floored = non_negative & (predicted["lower"].to_numpy() >= 0)
    _keep_above_zero(values, np.flatnonzero(floored & (values.min(axis=1) < 0)), mean, sd)
    return values


def _matched(values: np.ndarray, mean: np.ndarray, sd: np.ndarray) -> np.ndarray:
    """Scaled in place, so that each row has its mean and sd without any sampling error."""
    count = values.shape[1]
    if count >= _FEWEST_TO_MATCH:
        values -= values.mean(axis=1, keepdims=True)
        values /= np.sqrt(np.maximum(np.vecdot(values, values), 1e-30) / (count - 1))[:, None]
    values *= sd
    values += mean
    return values


def _keep_above_zero(values: np.ndarray, low: np.ndarray, mean: np.ndarray, sd: np.ndarray) -> None:
    """Cut the rows `low` off at zero, and skew them so that the cut keeps the mean and sd."""
    mean = np.maximum(mean, _LEAST_MEAN * sd)
    for _ in range(_SKEWING_ROUNDS if values.shape[1] >= _FEWEST_TO_MATCH else 0):
        values[low] = _matched(np.maximum(values[low], 0) / sd[low], mean[low], sd[low])
    values[low] = np.maximum(values[low], 0)


def _errors(predicted: pd.DataFrame, parts: ErrorParts, count: int, seed: int) -> np.ndarray:
    lat, lon, days = (predicted[name].to_numpy() for name in ("lat", "lon", "days"))
    first, place = distinct_places(lat, lon)
    times, first_at_time, step = np.unique(days, return_index=True, return_inverse=True)
    points = unit_vectors(lat[first], lon[first])
    shares = parts.shares_at(predicted["distance_km"].to_numpy()[first])
    new_time = predicted["new_time"].to_numpy()[first_at_time]
    if len(points) * len(times) > _SPARSEST * len(predicted):
        # Sorted, so that the rows' order changes nothing, as on a grid.
        pairs, pair = np.unique(place * len(times) + step, return_inverse=True)
        place, step = np.divmod(pairs, len(times))
        own = shares[new_time[step].astype(int), place]
        return scattered_draws(parts, points[place], times[step], own, count, seed)[pair]
    colourings = [kernel.colouring(times) for kernel in parts.kernels]
    sampler = GridSampler(parts, points, shares, colourings, new_time)
    return np.hstack(list(sampler.each(lambda batch: batch[step, :, place], count, seed)))
