"""Adler-32 of a dataset's values. It keeps up with a disk, and pieces can be summed in any order.

The checksum so far is kept at the end of each block, so that any block can be checked by itself.
"""

import zlib
from collections.abc import Iterable
from itertools import pairwise
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray

from simcore.store.schema import BLOCKS_ATTRIBUTE, CHECKSUM_ATTRIBUTE

EMPTY = zlib.adler32(b"")
MODULUS = 65521
BLOCK_BYTES = 256 << 10
PIECE_BYTES = 8 << 20
PIECE_TEXTS = 1 << 16

Parts = list[tuple[int, int]]


def bytes_of(values: NDArray[Any]) -> NDArray[np.uint8]:
    return np.ascontiguousarray(values, values.dtype.newbyteorder("<")).reshape(-1).view(np.uint8)


def of_texts(texts: Iterable[bytes], before: int = EMPTY) -> int:
    """Each text is followed by a zero byte."""
    return zlib.adler32(b"\0".join([*texts, b""]), before)


def parts_of(values: NDArray[Any], bytes_before: int) -> Parts:
    """The checksum and size of each block's share of these values."""
    data = bytes_of(values).data
    borders = [0, *range(-bytes_before % BLOCK_BYTES or BLOCK_BYTES, len(data), BLOCK_BYTES), len(data)]
    return [(zlib.adler32(data[start:stop]), stop - start) for start, stop in pairwise(borders) if stop > start]


class Running:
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
        self.add(parts_of(values, self._size))

    @property
    def at_borders(self) -> list[int]:
        """Before each block, and after the last."""
        return [EMPTY, *self._at_blocks, self._total]

    def record(self, dataset: h5py.Dataset) -> None:
        dataset.attrs[CHECKSUM_ATTRIBUTE] = np.uint32(self._total)
        if self._at_blocks:
            dataset.attrs[BLOCKS_ATTRIBUTE] = np.array(self._at_blocks, np.uint32)
