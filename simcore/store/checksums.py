"""The checksums of datasets, and an array that checks all that is read from it.

The checksum is Adler-32, which keeps up with a disk. Its running value is kept at the end of each block of 256 kB, so
that any block can be checked by itself.
"""

import math
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager
from functools import cached_property
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray

from simcore.data.csr import Positions
from simcore.runtime.hdf5 import view_bytes
from simcore.store.schema import BLOCKS_ATTRIBUTE, CHECKSUM_ATTRIBUTE

EMPTY = zlib.adler32(b"")
BLOCK_BYTES = 256 << 10
PIECE_BYTES = 8 << 20


def checksum_texts(texts: Iterable[bytes], before: int = EMPTY) -> int:
    """Return the checksum of these texts, each followed by a zero byte, carried on from `before`."""
    return zlib.adler32(b"\0".join([*texts, b""]), before)


class RunningChecksum:
    """The checksum of a dataset, which is given its values in order."""

    def __init__(self) -> None:
        self._total = EMPTY
        self._size = 0
        self._at_blocks: list[int] = []

    def extend(self, values: NDArray[Any]) -> None:
        """Add the next values."""
        data = view_bytes(values).data
        while data:
            offset = self._size % BLOCK_BYTES
            if self._size and not offset:
                self._at_blocks.append(self._total)
            part, data = data[: BLOCK_BYTES - offset], data[BLOCK_BYTES - offset :]
            self._total = zlib.adler32(part, self._total)
            self._size += len(part)

    @property
    def at_borders(self) -> list[int]:
        """The checksum before each block, and after the last."""
        return [EMPTY, *self._at_blocks, self._total]

    def record(self, dataset: h5py.Dataset) -> None:
        """Write the checksums as the dataset's attributes."""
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
        self._dataset = dataset
        self._reading = reading
        self._rows = rows
        self._bound = bound
        self.dtype: np.dtype[Any] = dataset.dtype
        self.shape: tuple[int, ...] = dataset.shape if rows is None else (len(rows), *dataset.shape[1:])
        self._row_bytes = self.dtype.itemsize * math.prod(self.shape[1:])
        self._cached = 0, np.empty((0, *self.shape[1:]), self.dtype)

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, span: slice) -> NDArray[Any]:
        start, stop, _ = span.indices(len(self))
        with self._reading():
            if start >= stop:
                return np.empty((0, *self.shape[1:]), self.dtype)
            first, values = self._cached
            if not first <= start <= stop <= first + len(values):
                first, values = self._read_checked(start, stop)
                if values.nbytes > 4 * BLOCK_BYTES or len(values) == stop - start:
                    return values[start - first : stop - first]
                self._cached = first, values  # the next row is likely to be in the same block
            return values[start - first : stop - first].copy()

    def check(self) -> None:
        """Read the whole dataset, and raise if it differs from its checksums."""
        with self._reading():
            if self._compute_checksums() != self._at_borders:
                raise ValueError("A checksum differs.")

    def _read_checked(self, start: int, stop: int) -> tuple[int, NDArray[Any]]:
        """Return the first row and the values of all rows that lie wholly in the blocks of these rows."""
        block, row = BLOCK_BYTES, self._row_bytes
        first_block, stop_block = start * row // block, -(-stop * row // block)
        first_byte, stop_byte = first_block * block, min(stop_block * block, len(self) * row)
        first = first_byte // row
        values = self._read_unchecked(first, -(-stop_byte // row))
        data = view_bytes(values)[first_byte - first * row : stop_byte - first * row]
        if zlib.adler32(data.data, self._at_borders[first_block]) != self._at_borders[stop_block]:
            raise ValueError("A checksum differs.")
        first_whole = -(-first_byte // row)
        values = values[first_whole - first : stop_byte // row - first]
        # Kernels trust these values, and another program may have written both them and their checksums.
        if self._bound is not None and values.view(f"u{self.dtype.itemsize}").max() >= self._bound:
            raise ValueError("A column lies outside the matrix.")
        if self.dtype.kind == "f" and not np.isfinite(values).all():
            raise ValueError("A score is not finite.")
        return first_whole, values

    @cached_property
    def _at_borders(self) -> list[int]:
        attributes = self._dataset.attrs
        total = int(attributes[CHECKSUM_ATTRIBUTE])
        if BLOCKS_ATTRIBUTE in attributes:
            return [EMPTY, *attributes[BLOCKS_ATTRIBUTE].tolist(), total]
        if len(self) * self._row_bytes <= BLOCK_BYTES:
            return [EMPTY, total]
        borders = self._compute_checksums()  # format 1 has only the total, so it is read whole once
        if borders[-1] != total:
            raise ValueError("A checksum differs.")
        return borders

    def _compute_checksums(self) -> list[int]:
        running = RunningChecksum()
        step = max(1, PIECE_BYTES // max(1, self._row_bytes))
        for start in range(0, len(self), step):
            running.extend(self._read_unchecked(start, start + step))
        return running.at_borders

    def _read_unchecked(self, start: int, stop: int) -> NDArray[Any]:
        if self._rows is None:
            return self._dataset[start:stop]
        return np.concatenate([self._dataset[span] for span in consecutive_runs(self._rows[start:stop])])


def consecutive_runs(rows: Positions, indptr: Positions | None = None) -> Iterator[slice]:
    """Return a slice for each stretch of consecutive rows or, given `indptr`, for its entries."""
    if len(rows) == 1:
        firsts, stops = rows, rows + 1
    else:
        gaps = np.ones(len(rows) + 1, np.bool_)
        gaps[1:-1] = rows[1:] != rows[:-1] + 1
        firsts, stops = rows[gaps[:-1]], rows[gaps[1:]] + 1
    if indptr is not None:
        firsts, stops = indptr[firsts], indptr[stops]
    return map(slice, firsts.tolist(), stops.tolist())
