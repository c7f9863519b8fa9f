"""Settings of BLAS and NumPy that suit work on small matrices, and on blocks of large ones."""

import os
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache

import numpy as np
from threadpoolctl import ThreadpoolController

BLOCK_VALUES = 65_536  # stays in cache between the steps of one pass
_BUFFER_VALUES = 256

_lock = threading.Lock()
_holders: list[ExitStack] = []
_controller = cache(ThreadpoolController)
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
        _holders.append(ExitStack())
        if len(_holders) == 1:
            _holders[0].enter_context(_controller().limit(limits=1, user_api="blas"))
    try:
        yield
    finally:
        with _lock:
            _holders.pop().close()


@contextmanager
def row_by_row() -> Iterator[None]:
    """NumPy copies rows into its buffer when it broadcasts, unless they are longer than that."""
    with np.errstate():  # which puts the buffer's size back
        np.setbufsize(_BUFFER_VALUES)
        yield
