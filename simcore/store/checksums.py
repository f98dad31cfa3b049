"""Adler-32 of a dataset's values. It keeps up with a disk, and pieces can be summed in any order."""

import zlib
from collections.abc import Iterable, Iterator
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray

EMPTY = zlib.adler32(b"")
MODULUS = 65521
PIECE_BYTES = 8 << 20
PIECE_TEXTS = 1 << 16


def of_numbers(values: NDArray[Any], before: int = EMPTY) -> int:
    return zlib.adler32(np.ascontiguousarray(values, values.dtype.newbyteorder("<")).data, before)


def of_texts(texts: Iterable[bytes], before: int = EMPTY) -> int:
    """Each text is followed by a zero byte."""
    return zlib.adler32(b"\0".join([*texts, b""]), before)


def joined(first: int, second: int, second_bytes: int) -> int:
    """The checksum of two pieces end to end."""
    carried = (first & 0xFFFF) - 1
    low = (carried + (second & 0xFFFF)) % MODULUS
    high = ((first >> 16) + (second >> 16) + carried * second_bytes) % MODULUS
    return high << 16 | low


def of_dataset(dataset: h5py.Dataset, rows: NDArray[np.int64] | None = None) -> int:
    """Read a dataset, or only the given rows of it, piece by piece."""
    extend = of_texts if dataset.dtype == object else of_numbers
    checksum = EMPTY
    for piece in _pieces(dataset, rows):
        checksum = extend(piece, checksum)
    return checksum


def _pieces(dataset: h5py.Dataset, rows: NDArray[np.int64] | None) -> Iterator[NDArray[Any]]:
    if dataset.ndim == 0:
        yield np.array([dataset[()]], dataset.dtype)
    elif rows is not None:
        yield from (dataset[row] for row in rows)
    elif dataset.size:
        row_bytes = dataset.nbytes // len(dataset)
        step = PIECE_TEXTS if dataset.dtype == object else max(1, PIECE_BYTES // row_bytes)
        yield from (dataset[start : start + step] for start in range(0, len(dataset), step))
