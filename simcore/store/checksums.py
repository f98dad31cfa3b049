"""Adler-32 of a dataset's values. It keeps up with a disk, and pieces can be summed in any order.

The checksum so far is kept at the end of each block, so that any block can be checked by itself.

A dataset of numbers, from which nothing comes back unchecked.
"""

import math
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager
from functools import cached_property
from itertools import pairwise
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray

from simcore.data.csr import Positions
from simcore.runtime import hdf5
from simcore.runtime.hdf5 import view_bytes
from simcore.store.schema import BLOCKS_ATTRIBUTE, CHECKSUM_ATTRIBUTE

EMPTY = zlib.adler32(b"")
MODULUS = 65521
BLOCK_BYTES = 256 << 10
PIECE_BYTES = 8 << 20

Parts = list[tuple[int, int]]


def checksum_texts(texts: Iterable[bytes], before: int = EMPTY) -> int:
    """Each text is followed by a zero byte."""
    return zlib.adler32(b"\0".join([*texts, b""]), before)


def checksum_blocks(values: NDArray[Any], bytes_before: int) -> Parts:
    """The checksum and size of each block's share of these values."""
    data = view_bytes(values).data
    borders = [0, *range(-bytes_before % BLOCK_BYTES or BLOCK_BYTES, len(data), BLOCK_BYTES), len(data)]
    return [(zlib.adler32(data[start:stop]), stop - start) for start, stop in pairwise(borders) if stop > start]


class RunningChecksum:
    """Takes a dataset's parts in order."""

    def __init__(self) -> None:
        self._total, self._size = EMPTY, 0
        self._at_blocks: list[int] = []

    def add(self, parts: Parts) -> None:
        for checksum, size in parts:
            if self._size and self._size % BLOCK_BYTES == 0:
                self._at_blocks.append(self._total)
            carried = (self._total & 0xFFFF) - 1
            low = (carried + (checksum & 0xFFFF)) % MODULUS
            high = ((self._total >> 16) + (checksum >> 16) + carried * size) % MODULUS
            self._total, self._size = high << 16 | low, self._size + size

    def extend(self, values: NDArray[Any]) -> None:
        self.add(checksum_blocks(values, self._size))

    @property
    def at_borders(self) -> list[int]:
        """Before each block, and after the last."""
        return [EMPTY, *self._at_blocks, self._total]

    def record(self, dataset: h5py.Dataset) -> None:
        dataset.attrs[CHECKSUM_ATTRIBUTE] = np.uint32(self._total)
        if self._at_blocks:
            dataset.attrs[BLOCKS_ATTRIBUTE] = np.array(self._at_blocks, np.uint32)


class CheckedArray:
    """Sliced like an array. A slice reads the blocks that it touches, and holds them against their checksums.

    `rows` are the only rows that a dense matrix stores; the array is those rows alone. No value may reach `bound`.
    `reading` turns whatever is raised here into the error for a damaged file.
    """

    def __init__(
        self,
        dataset: h5py.Dataset,
        reading: Callable[[], AbstractContextManager[None]],
        rows: Positions | None = None,
        bound: int | None = None,
    ) -> None:
        self._dataset, self._reading, self._rows, self._bound = dataset, reading, rows, bound
        self.dtype: np.dtype[Any] = dataset.dtype
        self.shape: tuple[int, ...] = dataset.shape if rows is None else (len(rows), *dataset.shape[1:])
        self._row_bytes = self.dtype.itemsize * math.prod(self.shape[1:])
        self._recent = 0, np.empty((0, *self.shape[1:]), self.dtype)

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, span: slice) -> NDArray[Any]:
        start, stop, _ = span.indices(len(self))
        with self._reading():
            if start >= stop:
                return np.empty((0, *self.shape[1:]), self.dtype)
            first, values = self._recent
            if not first <= start <= stop <= first + len(values):
                first, values = self._checked(start, stop)
                if values.nbytes > 4 * BLOCK_BYTES or len(values) == stop - start:
                    return values[start - first : stop - first]
                self._recent = first, values  # the next row is likely to be in the same block
            return values[start - first : stop - first].copy()

    def check(self) -> None:
        with self._reading():
            if self._summed() != self._at_borders:
                raise ValueError("A checksum differs.")

    def _checked(self, start: int, stop: int) -> tuple[int, NDArray[Any]]:
        """The first row and the values of all the rows that lie wholly in the blocks of these."""
        block, row = BLOCK_BYTES, self._row_bytes
        first_block, stop_block = start * row // block, -(-stop * row // block)
        first_byte, stop_byte = first_block * block, min(stop_block * block, len(self) * row)
        first = first_byte // row
        values = self._unchecked(first, -(-stop_byte // row))
        data = hdf5.view_bytes(values)[first_byte - first * row : stop_byte - first * row]
        if zlib.adler32(data.data, self._at_borders[first_block]) != self._at_borders[stop_block]:
            raise ValueError("A checksum differs.")
        whole = -(-first_byte // row)
        values = values[whole - first : stop_byte // row - first]
        # Kernels trust these values, and another program may have written both them and their checksums.
        if self._bound is not None and values.view(f"u{self.dtype.itemsize}").max() >= self._bound:
            raise ValueError("A column lies outside the matrix.")
        if self.dtype.kind == "f" and not np.isfinite(values).all():
            raise ValueError("A score is not finite.")
        return whole, values

    @cached_property
    def _at_borders(self) -> list[int]:
        attributes = self._dataset.attrs
        total = int(attributes[CHECKSUM_ATTRIBUTE])
        if BLOCKS_ATTRIBUTE in attributes:
            return [EMPTY, *attributes[BLOCKS_ATTRIBUTE].tolist(), total]
        if len(self) * self._row_bytes <= BLOCK_BYTES:
            return [EMPTY, total]
        borders = self._summed()  # format 1 has only the total, so it is read whole once
        if borders[-1] != total:
            raise ValueError("A checksum differs.")
        return borders

    def _summed(self) -> list[int]:
        running, step = RunningChecksum(), max(1, PIECE_BYTES // max(1, self._row_bytes))
        for start in range(0, len(self), step):
            running.extend(self._unchecked(start, start + step))
        return running.at_borders

    def _unchecked(self, start: int, stop: int) -> NDArray[Any]:
        if self._rows is None:
            return self._dataset[start:stop]
        return np.concatenate([self._dataset[span] for span in consecutive_runs(self._rows[start:stop])])


def consecutive_runs(rows: Positions, starts: NDArray[np.int64] | None = None) -> Iterator[slice]:
    """Each stretch of consecutive rows or, given where rows start, its entries."""
    if len(rows) == 1:
        firsts, stops = rows, rows + 1
    else:
        gaps = np.ones(len(rows) + 1, np.bool_)
        gaps[1:-1] = rows[1:] != rows[:-1] + 1
        firsts, stops = rows[gaps[:-1]], rows[gaps[1:]] + 1
    return map(slice, *((ends if starts is None else starts[ends]).tolist() for ends in (firsts, stops)))
