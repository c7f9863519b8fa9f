"""Settings of BLAS and NumPy that suit work on small matrices, and on blocks of large ones."""

import os
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import copy_context
from functools import cache

import numpy as np
from threadpoolctl import LibController, ThreadpoolController

BLOCK_VALUES = 65_536  # stays in cache between the steps of one pass
_BUFFER_VALUES = 256
_HUGE_PAGE = 2**21  # bytes
_BYTES_FOR_A_THREAD = 4 * _HUGE_PAGE
_FEW_TERMS, _LEAST_ROWS = 16, 32

_lock = threading.Lock()
_former: list[list[tuple[LibController, int]]] = []  # thread counts to put back, for each user
_blas = cache(lambda: ThreadpoolController().select(user_api="blas").lib_controllers)
if hasattr(os, "register_at_fork"):  # or a child could inherit the lock, held by no one
    os.register_at_fork(
        before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release
    )


@contextmanager
def one_thread() -> Iterator[None]:
    """For small matrices, where waking other BLAS threads costs more than they save.

    The limit is the whole process's, so it is lifted when the last user leaves.
    """
    with _lock:
        _former.append([] if _former else [(blas, blas.num_threads) for blas in _blas()])
        for blas, _ in _former[-1]:
            blas.set_num_threads(1)
    try:
        yield
    finally:
        with _lock:
            for blas, count in _former.pop():
                blas.set_num_threads(count)


@contextmanager
def row_by_row() -> Iterator[None]:
    """NumPy copies rows into its buffer when it broadcasts, unless they are longer than that."""
    with np.errstate():  # which puts the buffer's size back
        np.setbufsize(_BUFFER_VALUES)
        yield


def product(series: np.ndarray, patterns: np.ndarray) -> np.ndarray:
    """`series @ patterns` in double precision, where the result may be large.

    With few terms the time goes on fresh memory, which Linux hands out fastest in whole huge
    pages. BLAS's own threads would all wait for the same page, so each thread here has its own.
    """
    row = 8 * patterns.shape[1]
    size, count = row * len(series), max(_LEAST_ROWS, _HUGE_PAGE // row)
    if size < _BYTES_FOR_A_THREAD or len(patterns) > _FEW_TERMS or len(series) < 2 * count:
        return series @ patterns
    memory = np.empty(size + 2 * _HUGE_PAGE, np.uint8)
    out = memory[-memory.ctypes.data % _HUGE_PAGE :][:size].view(float).reshape(len(series), -1)

    def fill(starts: np.ndarray) -> None:
        for start in starts:
            np.matmul(series[start : start + count], patterns, out=out[start : start + count])

    allowed = min((blas.num_threads for blas in _blas()), default=1)
    # A pool takes no work once the main thread has ended.
    threads = min(allowed, size // _BYTES_FOR_A_THREAD) if threading.main_thread().is_alive() else 1
    own, *others = np.array_split(np.arange(0, len(series), count), threads)
    with one_thread(), ThreadPoolExecutor(threads) as pool:
        # The context holds what NumPy is to do about floating-point errors.
        started = [pool.submit(copy_context().run, fill, starts) for starts in others]
        fill(own)
        for future in started:
            future.result()
    return out
