"""One pass over a large field, in pieces of time, for any number of readers."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import pairwise
from operator import iadd
from typing import Any, Protocol, Self, TypeVar

import numpy as np
import xarray as xr

from ozonekit.numerics.threads import one_thread
from ozonekit.parallel import in_threads
from ozonekit.progress import track_lazily
from ozonekit.surrogates.preparation.cell_matrix import matrix_of, time_pieces

PIECE_VALUES = 8_000_000
_PIECES_IN_A_STRETCH = 6  # each stretch hands back a few dozen fields' worth of sums
_THREADS = 2  # HDF5 reads one file at a time, so more would only take memory


class Adding(Protocol):
    def __iadd__(self, later: Self) -> Self: ...


Total = TypeVar("Total", bound=Adding)


class Reader(Protocol[Total]):
    """It takes what it needs from the first `times` of a field."""

    @property
    def times(self) -> int: ...

    def nothing(self, rows: slice) -> Total:
        """An empty total, with room for those `rows`."""

    def add(self, total: Total, rows: slice, piece: np.ndarray) -> None:
        """`piece` is those `rows` of the whole field, as times by cells. It is only lent."""


def one_pass(
    values: xr.Variable, readers: Sequence[Reader[Total]], description: str
) -> list[Total]:
    """Each reader's total. Stretches do not depend on the number of workers, and add in order."""
    values = values[: max(reader.times for reader in readers)]
    cuts = time_pieces(values, _PIECES_IN_A_STRETCH * PIECE_VALUES)
    stretches = ((cut.start, _culled(values[cut])) for cut in cuts)
    work = partial(_read_stretch, readers, PIECE_VALUES)
    results = track_lazily(in_threads(work, stretches, _THREADS), description, len(cuts))
    totals = [reader.nothing(slice(None)) for reader in readers]
    for later in results:
        while later:  # which lets go of each as soon as it is added
            number, total = later.popitem()
            totals[number] = iadd(totals[number], total)
            del total
    return totals


def read_pieces(
    values: xr.Variable, cuts: Sequence[slice], threads: int = 0
) -> Iterator[np.ndarray]:
    """Times by cells, for each cut, with `threads` reading ahead. Each piece overwrites the last.

    Chunks are copied one by one into the same array: new memory takes longer to get than to fill.
    """
    if not values.chunks:
        yield from (matrix_of(values[cut]) for cut in cuts)
        return
    whole_times = dict.fromkeys(range(1, values.ndim), -1)
    pieces = [values.data[cut].rechunk(whole_times) for cut in cuts]
    tasks = (task for piece in pieces for task in piece.to_delayed().ravel())
    chunks = in_threads(_computed, tasks, threads) if threads else map(_computed, tasks)
    room = np.empty((max(map(len, pieces)), *values.shape[1:]), values.dtype)
    for piece in pieces:
        for start, stop in pairwise(np.cumsum([0, *piece.chunks[0]])):
            room[start:stop] = next(chunks)
        yield room[: len(piece)].reshape(len(piece), -1)


def _computed(task: Any) -> np.ndarray:
    from dask.local import get_sync

    return get_sync(task.dask, task.key)


@one_thread()  # stretches run side by side already
def _read_stretch(
    readers: Sequence[Reader[Total]], size: int, stretch: tuple[int, xr.Variable]
) -> dict[int, Total]:
    """The total of each reader that has times in it, by the reader's number."""
    start, values = stretch
    rows = slice(start, start + len(values))
    totals = {n: reader.nothing(rows) for n, reader in enumerate(readers) if reader.times > start}
    cuts = time_pieces(values, size)
    for cut, piece in zip(cuts, read_pieces(values, cuts), strict=True):
        first = start + cut.start
        for number, total in totals.items():
            if (count := min(len(piece), readers[number].times - first)) > 0:
                readers[number].add(total, slice(first, first + count), piece[:count])
    return totals


def _culled(values: xr.Variable) -> xr.Variable:
    """Drop the Dask tasks of the field's other times, which a worker would be sent too."""
    if not values.chunks:
        return values
    from dask.base import optimize

    return values.copy(data=optimize(values.data)[0], deep=False)
