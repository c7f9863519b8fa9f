"""Independent pieces of work, on this machine's cores or on a Dask cluster."""

import math
import multiprocessing
import os
import signal
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from typing import Any, TypeVar

from ozonekit.errors import OzonekitError
from ozonekit.extras import require_extra
from ozonekit.progress import track_lazily

Item = TypeVar("Item")
Result = TypeVar("Result")

_CONNECT_SECONDS = 10
_WATCH_SECONDS = 0.5
_LARGEST_REUSED_BYTES = 33_000_000
_MOST_READERS = 8  # they share HDF5's lock
_BYTES_IN_READERS = 128_000_000  # of the first array; each holds chunks of the others too
_ENDING_SIGNALS = [signal.Signals[n] for n in ("SIGTERM", "SIGHUP") if hasattr(signal, n)]

_inherited: dict[str, Any] = {}  # what a forked child has of its parent, but without the threads


def _after_fork() -> None:
    _inherited.update(modules=frozenset(sys.modules), client=None)
    _inherited["client"] = _client()
    if inherited("dask.threaded"):
        sys.modules["dask"].config.set(scheduler="synchronous")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)


def inherited(module: str) -> bool:
    """Whether `module` came through a fork, and so may wait for threads that did not."""
    return module in _inherited.get("modules", ())


@contextmanager
def unwinding_on_signals() -> Iterator[None]:
    """SIGTERM and SIGHUP clean up as an interrupt does, unless the program handles them itself."""

    def unwind(number: int, _: Any) -> None:
        signal.signal(number, signal.SIG_IGN)  # a second one must not cut the cleaning short
        raise SystemExit(128 + number)

    with _handling([n for n in _ENDING_SIGNALS if signal.getsignal(n) is signal.SIG_DFL], unwind):
        yield


@contextmanager
def signals_held() -> Iterator[None]:
    """Act on signals only after the block. An exception is lost in Python that C has called."""
    arrived: list[int] = []
    raising = [n for n in (signal.SIGINT, *_ENDING_SIGNALS) if callable(signal.getsignal(n))]
    try:
        with _handling(raising, lambda number, _: arrived.append(number)):
            yield
    finally:
        for number in dict.fromkeys(arrived):
            signal.raise_signal(number)


@contextmanager
def _handling(numbers: Sequence[int], handler: Callable[[int, Any], None]) -> Iterator[None]:
    in_main = threading.current_thread() is threading.main_thread()  # where all handlers run
    before = {number: signal.signal(number, handler) for number in numbers if in_main}
    try:
        yield
    finally:
        for number, former in before.items():
            signal.signal(number, former)


@contextmanager
def cluster(address: str | None) -> Iterator[None]:
    """Run the block's work on the Dask scheduler at `address`, or here if there is none."""
    if address is None:
        yield
        return
    require_extra("cluster", "Working on a Dask cluster")
    from distributed import Client, KilledWorker

    try:
        client = Client(address, timeout=_CONNECT_SECONDS)
    except (OSError, ValueError) as error:
        raise OzonekitError(
            f"No Dask scheduler answers at {address} ({error}). Give the address that "
            "`dask scheduler` prints, or leave it out to work on this machine."
        ) from error
    with client:
        try:
            client.wait_for_workers(1, timeout=6 * _CONNECT_SECONDS)
        except TimeoutError as error:
            raise OzonekitError(
                f"The scheduler at {address} has no workers. Start some: dask worker {address}"
            ) from error
        try:
            yield
        except KilledWorker as error:
            raise OzonekitError(
                f"One piece of work ended several workers of {address}. Give each more memory."
            ) from error


def worker_count() -> int:
    """The threads of the open Dask client's workers, or else this machine's usable cores."""
    if client := _client():
        return max(1, sum(client.nthreads().values()))
    from joblib import cpu_count

    return cpu_count()


def in_threads(
    work: Callable[[Item], Result], items: Iterable[Item], threads: int, ahead: int = 0
) -> Iterator[Result]:
    """Results in order, with few waiting. For work that lies in reading and in large arrays."""
    if client := _client():
        return _on_cluster(client, work, items)
    # glibc keeps up to twice the largest freed block for reuse. Otherwise it would hand each
    # piece's arrays back to the system, and getting them anew takes longer than reading a file.
    bytes(_LARGEST_REUSED_BYTES)
    return in_local_threads(work, items, threads, max(ahead, threads))


def in_chunks(
    work: Callable[..., Result], arrays: Sequence[Any], description: str
) -> Iterator[Result]:
    """`work` on the values of `arrays`, for each chunk of the first one's first axis, in order.

    The first is a Dask array. One thread does all that a chunk needs, so that the values stay in
    its core's cache, and no more than a few chunks are ever in memory.
    """
    import dask.array as da
    from dask.optimization import cull

    lengths = arrays[0].chunks[0]
    aligned = [
        da.asarray(array).rechunk((lengths if len(array) > 1 else 1, *array.shape[1:]))
        for array in arrays
    ]
    graph = {key: task for array in aligned for key, task in array.dask.items()}

    def task_of(row: int) -> tuple[dict, list]:
        keys = [(one.name, row % one.numblocks[0], *[0] * (one.ndim - 1)) for one in aligned]
        return cull(graph, keys)[0], keys

    chunk_bytes = max(1, math.prod(aligned[0].chunksize) * aligned[0].itemsize)
    threads = min(worker_count(), _MOST_READERS, max(2, _BYTES_IN_READERS // chunk_bytes))
    tasks = map(task_of, range(len(lengths)))
    results = in_threads(partial(_computed, work), tasks, threads, ahead=2 * threads)
    return track_lazily(results, description, len(lengths))


def _computed(work: Callable[..., Result], task: tuple[dict, list]) -> Result:
    from dask.local import get_sync

    return work(*get_sync(*task))


def in_local_threads(
    work: Callable[[Item], Result], items: Iterable[Item], threads: int, ahead: int
) -> Iterator[Result]:
    """Never on a cluster. At most `ahead` items are taken before a result is given."""
    pool = ThreadPoolExecutor(threads)
    try:
        yield from _in_order(pool.submit, work, items, ahead)
    finally:
        pool.shutdown(cancel_futures=True)


def in_processes(work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """Results in order. For work that lies in Python itself, where threads would take turns."""
    if client := _client():
        return _on_cluster(client, work, items)
    if inherited(__name__):  # the parent has shared out the cores
        return map(work, items)
    from joblib import Parallel, delayed

    pool = Parallel(-1, return_as="generator", initializer=_end_with, initargs=(os.getpid(),))
    return pool(delayed(work)(item) for item in items)


def in_new_process(work: Callable[[], Result]) -> Result:
    """For work with a library that cannot be used after a fork."""
    from joblib.externals.loky import ProcessPoolExecutor

    # A Pool's worker may have no children lest it orphan them, but this one ends with its parent.
    own = multiprocessing.current_process()
    daemon, own.daemon = own.daemon, False
    pool = ProcessPoolExecutor(1, initializer=_end_with, initargs=(os.getpid(),))
    try:
        return pool.submit(work).result()
    finally:
        pool.shutdown(kill_workers=True)
        own.daemon = daemon


def _end_with(parent: int) -> None:
    """Make a worker end when its parent does, however that happens."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(_WATCH_SECONDS)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def _client() -> Any:
    if not sys.modules.get("distributed"):  # until it is imported, no client can be open
        return None
    try:
        client = sys.modules["distributed"].default_client()
    except ValueError:
        return None
    return None if client is _inherited.get("client") else client


def _on_cluster(
    client: Any, work: Callable[[Item], Result], items: Iterable[Item]
) -> Iterator[Result]:
    return _in_order(partial(client.submit, pure=False), work, items, 2 * worker_count())


def _in_order(
    submit: Callable[..., Any], work: Callable[[Item], Result], items: Iterable[Item], ahead: int
) -> Iterator[Result]:
    running: deque[Any] = deque()
    for item in items:
        # Inside a partial, an item that is a lazy array stays lazy on its way to the worker.
        running.append(submit(partial(work, item)))
        if len(running) >= ahead:
            yield running.popleft().result()
    while running:
        yield running.popleft().result()
