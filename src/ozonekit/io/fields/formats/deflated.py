"""Deflated HDF5 chunks, expanded on every core. HDF5 itself expands them under one global lock."""

import math
from itertools import product
from typing import Any

import deflate
import h5py
import numpy as np

_SHUFFLED = [h5py.h5z.FILTER_SHUFFLE, h5py.h5z.FILTER_DEFLATE]
_BYTES_AT_ONCE = 10_000_000  # of expanded chunks, which are copied twice more


def read_deflated(node: Any, key: tuple[slice, ...]) -> np.ndarray | None:
    """The values at `key`, or None where the general reader is needed."""
    storage = node.get_create_plist()
    filters = [storage.get_filter(number)[0] for number in range(storage.get_nfilters())]
    if filters not in (_SHUFFLED, _SHUFFLED[1:]):
        return None
    wanted = [range(size)[part] for size, part in zip(node.shape, key, strict=True)]
    return _read(node, wanted, storage.get_chunk(), filters == _SHUFFLED) if all(wanted) else None


def _read(
    node: Any, wanted: list[range], chunk: tuple[int, ...], is_shuffled: bool
) -> np.ndarray | None:
    starts = [range(w.start - w.start % n, w.stop, n) for w, n in zip(wanted, chunk, strict=True)]
    counts, dtype = [len(axis) for axis in starts], node.dtype
    size = math.prod(chunk) * dtype.itemsize
    if max(counts) > 1 and math.prod(counts) * size > _BYTES_AT_ONCE:
        axis = next(axis for axis, count in enumerate(counts) if count > 1)
        values, whole = np.empty([*map(len, wanted)], dtype), wanted[axis]
        step = chunk[axis] * max(1, _BYTES_AT_ONCE // (math.prod(counts[axis + 1 :]) * size))
        for start in range(starts[axis].start, whole.stop, step):
            cut = slice(max(start - whole.start, 0), start + step - whole.start)
            part = _read(
                node, [*wanted[:axis], whole[cut], *wanted[axis + 1 :]], chunk, is_shuffled
            )
            if part is None:
                return None
            values[*[slice(None)] * axis, cut] = part
        return values
    raw = _expanded(node, starts, size)
    if raw is None:
        return None
    if is_shuffled:
        planes = raw.reshape(len(raw), dtype.itemsize, -1)
        raw = np.stack(list(planes.swapaxes(0, 1)), axis=-1)
    tiles = raw.reshape(-1).view(dtype).reshape(*counts, *chunk)
    interleaved = np.arange(tiles.ndim).reshape(2, -1).T.ravel()
    block = tiles.transpose(interleaved).reshape(np.multiply(counts, chunk))
    inside = (
        slice(w.start - s.start, w.stop - s.start) for w, s in zip(wanted, starts, strict=True)
    )
    return block[tuple(inside)]


def _expanded(node: Any, starts: list[range], size: int) -> np.ndarray | None:
    """A row of bytes for each chunk. None if one was never written, or was stored as it is."""
    try:
        stored = [node.read_direct_chunk(corner) for corner in product(*starts)]
    except (RuntimeError, OSError):
        return None
    if any(skipped_filters for skipped_filters, _ in stored):
        return None
    raw = np.empty((len(stored), size), np.uint8)
    for row, (_, packed) in zip(raw, stored, strict=True):
        row.data[:] = deflate.zlib_decompress(packed, size)
    return raw
