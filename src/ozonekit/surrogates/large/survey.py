"""The first pass: which cells and times have values, and the whole series of a sample of cells."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeVar

import numpy as np
import xarray as xr

from ozonekit.atmosphere.screening import BadValues, possible_values
from ozonekit.atmosphere.time.calendars import TimeIndex
from ozonekit.numerics.outliers.cells import LEAST_TIMES, CellStatistics, grid_neighbours
from ozonekit.numerics.outliers.screen import bad_values, with_estimates
from ozonekit.numerics.outliers.whole_times import bad_times
from ozonekit.numerics.sampling import spread_rows
from ozonekit.parallel import in_threads
from ozonekit.progress import track_lazily
from ozonekit.surrogates.preparation.cell_matrix import (
    CellMatrix,
    check_enough_times,
    grid_of,
    in_time_order,
    is_nonnegative,
    matrix_of,
    root_areas,
    time_pieces,
)
from ozonekit.surrogates.preparation.places import Places
from ozonekit.surrogates.preparation.snapshots import Snapshots
from ozonekit.surrogates.preparation.timeline import Timeline

Result = TypeVar("Result")

PIECE_VALUES = 8_000_000
_PIECES_IN_A_STRETCH = 6  # each stretch hands back a few dozen fields' worth of sums
_THREADS = 2  # HDF5 reads one file at a time, so more would only take memory
_PAIRS = 20
_NEAREST = 6
MOST_VALUES_IN_MEMORY = 50_000_000
SAMPLE_VALUES = 16_000_000
SAMPLE_CELLS = (512, 4096)
_PILOT_TIMES = 4
_CHANCE_IF_UNSEEN = 0.2  # of other cells', for one that the pilot times lack


@dataclass(frozen=True)
class Stretch:
    start: int
    values: xr.Variable

    def pieces(self) -> Iterator[tuple[slice, np.ndarray]]:
        """The rows of each piece in the whole field, and its times by cells."""
        from dask.local import get_sync

        for piece in time_pieces(self.values, PIECE_VALUES):
            rows = slice(self.start + piece.start, self.start + piece.stop)
            yield rows, matrix_of(self.values[piece], scheduler=get_sync)


def one_pass(
    values: xr.Variable, work: Callable[[Stretch], Result], description: str
) -> Iterator[Result]:
    """The result for each stretch, in order. Stretches do not depend on the number of workers."""
    cuts = time_pieces(values, _PIECES_IN_A_STRETCH * PIECE_VALUES)
    stretches = (Stretch(cut.start, _culled(values[cut])) for cut in cuts)
    return track_lazily(in_threads(work, stretches, _THREADS), description, len(cuts))


def _culled(values: xr.Variable) -> xr.Variable:
    """Drop the Dask tasks of the field's other times, which a worker would be sent too."""
    if not values.chunks:
        return values
    from dask.base import optimize

    return values.copy(data=optimize(values.data)[0], deep=False)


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
            sample = with_estimates(sample, bad, own, years) if bad.any() else sample
        return cls(grid, dates, years, usual, times), sample

    def __call__(self, rows: slice, piece: np.ndarray) -> tuple[np.ndarray, BadValues]:
        neighbours, times = grid_neighbours(self.grid.shape), self.times[rows]
        bad = bad_values(piece, self.usual, neighbours, times)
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


def survey(field: xr.DataArray, screened: bool) -> tuple[CellMatrix, Snapshots, Survey]:
    """The layout of the whole grid, and snapshots of the sample, weighted to stand for it."""
    dates, values = in_time_order(field)
    pilot = matrix_of(values[spread_rows(len(dates), _PILOT_TIMES)]).astype(np.float64)
    everywhere = grid_of(field, np.ones(pilot.shape[1], dtype=bool))
    picked, chances = _pick(pilot, everywhere, _sample_size(len(dates)))

    sample, present = np.empty((len(dates), len(picked)), values.dtype), np.empty(len(dates), bool)
    lowest, counts = np.full(pilot.shape[1], np.nan), np.zeros(pilot.shape[1], dtype=int)
    # Some pairs of times are kept whole, for the screen to learn each cell's range and steps.
    paired = np.isin(np.arange(len(dates)) // 2, spread_rows(len(dates) // 2, _PAIRS))
    history = []
    for pieces, least, count in one_pass(values, partial(_read_stretch, picked, paired), "Reading"):
        for rows, of_sample, has_values, whole_times in pieces:
            sample[rows], present[rows] = of_sample, has_values
            history.append(whole_times)
        lowest, counts = np.fmin(lowest, least), counts + count
    check_enough_times(int(present.sum()))

    observed, screen = counts > 0, None
    level = np.fmax(np.fmin.reduce(pilot, axis=0), lowest)
    if screened:
        screen, sample = Screen.of(everywhere, dates, np.vstack(history), sample, picked)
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


def _read_stretch(picked: np.ndarray, kept_rows: np.ndarray, stretch: Stretch) -> tuple:
    """What is kept of each piece of time, and each cell's lowest value and count of values."""
    kept, cells = [], stretch.values.size // len(stretch.values)
    lowest, counts = np.full(cells, np.nan), np.zeros(cells, dtype=int)
    for rows, piece in stretch.pieces():
        least, count, present = piece.min(axis=0), len(piece), np.True_
        if np.isnan(least).any():
            seen = ~np.isnan(piece)
            least = np.fmin.reduce(piece, axis=0)
            count, present = seen.sum(axis=0), seen.any(axis=1)
        kept.append((rows, piece.take(picked, axis=1), present, piece[kept_rows[rows]]))
        lowest, counts = np.fmin(lowest, least), counts + count
    return kept, lowest, counts
