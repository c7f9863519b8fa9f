"""The first pass: which cells and times have values, and the whole series of a sample of cells."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import xarray as xr

from ozonekit.atmosphere.screening import BadValues, possible_values
from ozonekit.atmosphere.space.labels import grid_of
from ozonekit.atmosphere.time.calendars import TimeIndex
from ozonekit.numerics.outliers.cells import LEAST_TIMES, CellStatistics, grid_neighbours
from ozonekit.numerics.outliers.screen import bad_values, with_estimates
from ozonekit.numerics.outliers.spin_up import without_spin_ups
from ozonekit.numerics.outliers.whole_times import bad_times
from ozonekit.numerics.sampling import spread_rows
from ozonekit.surrogates.large.passes import one_pass
from ozonekit.surrogates.preparation.cell_matrix import (
    CellMatrix,
    check_enough_times,
    in_time_order,
    is_nonnegative,
    matrix_of,
    root_areas,
)
from ozonekit.surrogates.preparation.places import Places
from ozonekit.surrogates.preparation.snapshots import Snapshots
from ozonekit.surrogates.preparation.timeline import Timeline

_PAIRS = 20
_NEAREST = 6
MOST_VALUES_IN_MEMORY = 50_000_000
SAMPLE_VALUES = 16_000_000
SAMPLE_CELLS = (512, 4096)
_PILOT_TIMES = 4
_CHANCE_IF_UNSEEN = 0.2  # of other cells', for one that the pilot times lack


@dataclass
class _Kept:
    """What the first pass keeps of some times.

    It fills whole arrays, since the memory of many small ones is not given back to the system.
    """

    sample: np.ndarray
    present: np.ndarray
    history: np.ndarray
    lowest: np.ndarray  # of each cell
    counts: np.ndarray
    times: int = 0  # that have been added
    whole_times: int = 0  # and those of them in `history`

    def __iadd__(self, later: Self) -> Self:
        self.sample[self.times :][: len(later.sample)] = later.sample
        self.present[self.times :][: len(later.sample)] = later.present
        self.history[self.whole_times :][: len(later.history)] = later.history
        self.times += len(later.sample)
        self.whole_times += len(later.history)
        self.lowest, self.counts = np.fmin(self.lowest, later.lowest), self.counts + later.counts
        return self


@dataclass(frozen=True)
class _Sampling:
    """The reader of the first pass, chosen from a glance at a few times."""

    picked: np.ndarray  # cells
    chances: np.ndarray
    least_seen: np.ndarray  # in each cell
    paired: np.ndarray  # times that are kept whole, for the screen to learn ranges and steps
    dtype: np.dtype

    @classmethod
    def of(cls, field: xr.DataArray) -> "_Sampling":
        dates, values = in_time_order(field)
        pilot = matrix_of(values[spread_rows(len(dates), _PILOT_TIMES)]).astype(np.float64)
        picked, chances = _pick(pilot, grid_of(field), _sample_size(len(dates)))
        paired = np.isin(np.arange(len(dates)) // 2, spread_rows(len(dates) // 2, _PAIRS))
        return cls(picked, chances, np.fmin.reduce(pilot, axis=0), paired, values.dtype)

    @property
    def times(self) -> int:
        return len(self.paired)

    def nothing(self, rows: slice) -> _Kept:
        cells, paired = len(self.least_seen), self.paired[rows]
        sample = np.empty((len(paired), len(self.picked)), self.dtype)
        present, history = np.empty_like(paired), np.empty((paired.sum(), cells), self.dtype)
        return _Kept(sample, present, history, np.full(cells, np.nan), np.zeros(cells, dtype=int))

    def add(self, total: _Kept, rows: slice, piece: np.ndarray) -> None:
        least, counts, present = piece.min(axis=0), len(piece), np.ones(len(piece), dtype=bool)
        if np.isnan(least).any():
            seen = ~np.isnan(piece)
            least = np.fmin.reduce(piece, axis=0)
            counts, present = seen.sum(axis=0), seen.any(axis=1)
        sample, history = piece.take(self.picked, axis=1), piece[self.paired[rows]]
        total += _Kept(sample, present, history, least, np.asarray(counts))


FirstPass = tuple[_Sampling, _Kept]


@dataclass(frozen=True)
class Screen:
    """The screen for bad values, learnt in the first pass and applied in the second."""

    grid: xr.DataArray
    dates: TimeIndex
    years: np.ndarray
    usual: CellStatistics
    times: np.ndarray  # that are bad as a whole

    @classmethod
    def of(
        cls,
        grid: xr.DataArray,
        dates: TimeIndex,
        history: np.ndarray,
        sample: np.ndarray,
        picked: np.ndarray,
    ) -> tuple["Screen", np.ndarray]:
        """The screen, and the `sample` of cells after it. Those are each other's neighbours."""
        from scipy.spatial import KDTree  # slow to import

        usual = CellStatistics.of_pairs(history[::2], history[1::2], possible_values(grid))
        # The usual step is widened: few pairs measure it, and a piece may span no whole season.
        usual = replace(usual, step=np.fmax(2 * usual.step, 0.75 * (usual.high - usual.low)))
        years, times = Timeline.of(dates).years, np.zeros(len(dates), dtype=bool)
        if len(dates) >= LEAST_TIMES:
            places = np.column_stack(np.unravel_index(picked, grid.shape))
            nearest = KDTree(places).query(places, min(1 + _NEAREST, len(places)))[1][:, 1:]
            own = CellStatistics.of(sample, usual.possible)
            times = bad_times(sample, own)
            bad = bad_values(sample, own, nearest.__getitem__, times)
            bad, times = without_spin_ups(bad, times, sample, own, years)
            sample = with_estimates(sample, bad, own, years) if bad.any() else sample
        return cls(grid, dates, years, usual, times), sample

    def __call__(self, rows: slice, piece: np.ndarray) -> tuple[np.ndarray, BadValues]:
        neighbours, times = grid_neighbours(self.grid.shape), self.times[rows]
        bad = bad_values(piece, self.usual, neighbours, times)
        if not rows.start:
            bad, times = without_spin_ups(bad, times, piece, self.usual, self.years[rows])
        if not bad.any():
            return piece, BadValues()
        set_aside = BadValues.of(bad, times, piece, self.dates[rows], self.grid)
        return with_estimates(piece, bad, self.usual, self.years[rows]), set_aside


@dataclass(frozen=True)
class Survey:
    """Cells are numbered as the columns of the layout's matrix."""

    values: xr.Variable  # the field, still unread, with time first
    present: np.ndarray  # which of its times have any value
    counts: np.ndarray  # of values in each cell
    level: np.ndarray  # near each cell's values, so that single precision holds what is left
    chosen: np.ndarray  # the sample's cells
    screen: Screen | None


def is_large(field: xr.DataArray) -> bool:
    cells = field.size // field.sizes["time"]
    return field.size > MOST_VALUES_IN_MEMORY and cells > 2 * _sample_size(field.sizes["time"])


def first_pass(fields: Sequence[xr.DataArray]) -> list[FirstPass]:
    """One pass for all of `fields`, each of which is the earliest times of the first."""
    samplings = [_Sampling.of(field) for field in fields]
    kept = one_pass(in_time_order(fields[0])[1], samplings, "Reading")
    return list(zip(samplings, kept, strict=True))


def survey(
    field: xr.DataArray, screened: bool, read: FirstPass | None = None
) -> tuple[CellMatrix, Snapshots, Survey]:
    """The layout of the whole grid, and snapshots of the sample, weighted to stand for it."""
    dates, values = in_time_order(field)
    sampling, seen = read or first_pass([field])[0]
    picked, chances, lowest, counts = sampling.picked, sampling.chances, seen.lowest, seen.counts
    sample, present = seen.sample, seen.present
    check_enough_times(int(present.sum()))

    observed, screen = counts > 0, None
    level = np.fmax(sampling.least_seen, lowest)
    if screened:
        screen, sample = Screen.of(grid_of(field), dates, seen.history, sample, picked)
        usual = screen.usual
        observed &= ~(np.isnan(usual.median) & np.isin(lowest, usual.fill_values))
        lowest = np.where(lowest < usual.median - usual.margin, usual.low, lowest)
        level = np.where(np.isnan(usual.median), level, usual.median)
    kept = observed[picked]
    if not (kept.all() and present.all()):
        sample, picked, chances = sample[np.ix_(present, kept)], picked[kept], chances[kept]
    layout = CellMatrix.of(field, observed, is_nonnegative(field, sample, lowest[observed]))
    chosen = (np.cumsum(observed) - 1)[picked]
    weights = root_areas(layout.observed)[chosen] / np.sqrt(chances)
    places = Places.of(grid_of(field, np.isin(np.arange(len(observed)), picked)))
    weights /= np.sqrt(np.mean(weights**2))
    found = Survey(values, present, counts[observed], level[observed], chosen, screen)
    return layout, Snapshots.of(Timeline.of(dates[present]), sample, weights, places), found


def _sample_size(times: int) -> int:
    return int(np.clip(SAMPLE_VALUES // times, *SAMPLE_CELLS))


def _pick(pilot: np.ndarray, grid: xr.DataArray, size: int) -> tuple[np.ndarray, np.ndarray]:
    """Cells and their chances: half spread evenly, and half where the field varies most."""
    spread = np.fmax.reduce(pilot, axis=0) - np.fmin.reduce(pilot, axis=0)
    even = np.where(np.isnan(spread), _CHANCE_IF_UNSEEN, 1)
    energy = np.where(np.isfinite(spread), spread * root_areas(grid), 0) ** 2
    shares = even / even.sum() + energy / (energy.sum() or 1)
    # Twins across the equator are picked together, since `structural` compares them.
    cells, places = np.arange(len(shares)), Places.of(grid)
    twins = places.twins if places else cells
    shares += shares[twins]
    chances = np.minimum(size * shares / shares.sum(), 1)
    draws = np.random.default_rng(0).random(len(cells))[np.minimum(cells, twins)]
    return cells[draws < chances], chances[draws < chances]
