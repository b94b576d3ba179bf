"""Arrays that live in temporary files, so that a history may be larger than the memory.

Such an array is an ordinary one to its users. Its pages take memory only from when they are touched until the next
`evict`. The files have no names, and so vanish with their arrays, however the process ends.
"""

import math
import mmap
import os
import tempfile
import weakref
from collections.abc import Iterator
from typing import Any

import numpy as np

# Work on such an array goes through about this much of it at a time.
PIECE_BYTES = 64 << 20
# An array with one value for each item is worth a file of its own from this length.
LEAST_SPILLED = 1 << 21


class _Mapping(mmap.mmap):
    """Tells these arrays from any that a caller has mapped."""


_mappings: weakref.WeakSet[_Mapping] = weakref.WeakSet()


def on_disk(shape: tuple[int, ...], dtype: Any = float) -> np.ndarray:
    """A new array of zeros."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    if size == 0:
        return np.zeros(shape, dtype)
    with tempfile.TemporaryFile() as file:
        file.truncate(size)
        if hasattr(os, "posix_fallocate"):  # a full disk is then an error here, and not a crash at some later write
            os.posix_fallocate(file.fileno(), 0, size)
        mapping = _Mapping(file.fileno(), size)
    _mappings.add(mapping)
    return np.ndarray(shape, dtype, mapping)


def is_on_disk(array: np.ndarray) -> bool:
    base: Any = array
    while isinstance(base, np.ndarray):
        base = base.base
    return isinstance(base, _Mapping)


def evict() -> None:
    """Give back the memory of every page that was touched. The files keep the values."""
    if _mappings and hasattr(mmap, "MADV_DONTNEED"):
        for mapping in list(_mappings):
            mapping.madvise(mmap.MADV_DONTNEED)


def pieces(array: np.ndarray) -> Iterator[slice]:
    """Runs of an array's rows, with an eviction after each. An array in memory is one piece."""
    if not is_on_disk(array):
        yield slice(0, len(array))
        return
    length = piece_length(array)
    for start in range(0, len(array), length):
        yield slice(start, min(start + length, len(array)))
        evict()


def piece_length(array: np.ndarray) -> int:
    return max(PIECE_BYTES // max(array[:1].nbytes, 1), 1)


def copied_to_disk(array: np.ndarray) -> np.ndarray:
    copy = on_disk(array.shape, array.dtype)
    for piece in pieces(copy):
        copy[piece] = array[piece]
    return copy


def spilled(array: np.ndarray, may_spill: bool = True) -> np.ndarray:
    """The same values; on disk, if they are many."""
    return copied_to_disk(array) if may_spill and len(array) >= LEAST_SPILLED and not is_on_disk(array) else array


def full(shape: tuple[int, ...], value: Any, may_spill: bool = True) -> np.ndarray:
    """An array of one value; on disk, if it is long."""
    if may_spill and shape[0] >= LEAST_SPILLED:
        return copied_to_disk(np.broadcast_to(value, shape))
    return np.full(shape, value)


def column_of(matrix: np.ndarray, place: int) -> np.ndarray:
    """A copy of one column, in memory."""
    column = np.empty(len(matrix), matrix.dtype)
    for piece in pieces(matrix):
        column[piece] = matrix[piece, place]
    return column


def take(array: np.ndarray, rows: np.ndarray | slice) -> np.ndarray:
    """`array[rows]`. From an array on disk, more than a piece of rows is on disk too."""
    if isinstance(rows, slice):
        return array[rows]
    rows = np.flatnonzero(rows) if rows.dtype == bool else rows
    if not is_on_disk(array):
        # `take` is quicker, but would first copy all of an array that is not contiguous.
        return array.take(rows, axis=0) if array.flags.c_contiguous else array[rows]
    make = on_disk if len(rows) > piece_length(array) else np.empty
    taken = make((len(rows), *array.shape[1:]), array.dtype)
    for piece in pieces(taken):
        taken[piece] = _gather(array, rows[piece])
    return taken


def _gather(array: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Scattered rows would touch every page of the array, so they are fetched from one piece of it at a time."""
    piece_of = rows // piece_length(array)
    order = np.argsort(piece_of.astype(np.min_scalar_type(piece_of.max(initial=0))), kind="stable")
    gathered = np.empty((len(rows), *array.shape[1:]), array.dtype)
    for places in np.split(order, np.flatnonzero(np.diff(piece_of[order])) + 1):
        gathered[places] = array.take(rows[places], axis=0)
        evict()
    return gathered
