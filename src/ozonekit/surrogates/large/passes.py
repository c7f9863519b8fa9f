"""One pass over a large field, in pieces of time, for any number of readers."""

from collections.abc import Sequence
from functools import partial
from operator import iadd
from typing import Protocol, Self, TypeVar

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

    def nothing(self) -> Total: ...

    def add(self, total: Total, rows: slice, piece: np.ndarray) -> None:
        """`piece` is those `rows` of the whole field, as times by cells. Others read it too."""


def one_pass(
    values: xr.Variable, readers: Sequence[Reader[Total]], description: str
) -> list[Total]:
    """Each reader's total. Stretches do not depend on the number of workers, and add in order."""
    values = values[: max(reader.times for reader in readers)]
    cuts = time_pieces(values, _PIECES_IN_A_STRETCH * PIECE_VALUES)
    stretches = ((cut.start, _culled(values[cut])) for cut in cuts)
    work = partial(_read_stretch, readers, PIECE_VALUES)
    results = track_lazily(in_threads(work, stretches, _THREADS), description, len(cuts))
    totals = next(results)
    for later in results:
        while later:  # which lets go of each as soon as it is added
            number, total = later.popitem()
            totals[number] = iadd(totals[number], total)
            del total
    return list(totals.values())


@one_thread()  # stretches run side by side already
def _read_stretch(
    readers: Sequence[Reader[Total]], size: int, stretch: tuple[int, xr.Variable]
) -> dict[int, Total]:
    """The total of each reader that has times in it, by the reader's number."""
    from dask.local import get_sync

    start, values = stretch
    totals = {n: reader.nothing() for n, reader in enumerate(readers) if reader.times > start}
    for cut in time_pieces(values, size):
        piece, first = matrix_of(values[cut], scheduler=get_sync), start + cut.start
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
