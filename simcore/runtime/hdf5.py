"""Opens HDF5 files, and reads texts of variable length straight from their heaps.

Those heaps have no checksum, and the library can loop for ever on a damaged one, so `dataset.asstr()` will not do.
Their layout is "Global Heap" in the HDF5 file format specification. Reading it here is also several times faster than
one Python object for each text. Damage raises ValueError or LookupError.
"""

import io
import os
import re
import struct
import threading
from itertools import groupby
from operator import itemgetter
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray

from simcore.data.csr import indptr_from_lengths
from simcore.data.ids import Packed
from simcore.runtime.outputs import PathLike

# Holds the gzip chunks of a row; larger, plain chunks bypass it and are read only in part.
CHUNK_CACHE_BYTES = 600 << 10


def open_hdf5(path: PathLike) -> h5py.File:
    """Open a file for reading, also on a file system without locks.

    HDF5 locks a file even to read it. Locking is tried first, since one process cannot have a file open in both ways,
    and the caller may open it with h5py or AnnData too.
    """
    try:
        return h5py.File(path, "r", rdcc_nbytes=CHUNK_CACHE_BYTES)
    except OSError as error:
        if isinstance(error, BlockingIOError) or not re.search(r"unable to lock|file locking", str(error)):
            raise
    return h5py.File(path, "r", rdcc_nbytes=CHUNK_CACHE_BYTES, locking=False)


PIECE_TEXTS = 1 << 16


def view_bytes(values: NDArray[Any]) -> NDArray[np.uint8]:
    """Return the values as the little-endian bytes that checksums are taken of."""
    return np.ascontiguousarray(values, values.dtype.newbyteorder("<")).reshape(-1).view(np.uint8)


_SIGNATURE = b"GCOL"
# A heap and each object in it start with 16 bytes, of which the last 8 are the size.
_HEAD = struct.Struct("<H6xQ")
_REFERENCE = np.dtype([("size", "<u4"), ("heap", "<u8"), ("index", "<u4")])


class TextHeaps(io.FileIO):
    """The file as bytes. As h5py's file object, it lets no damaged heap through to the library."""

    def __init__(self, path: str) -> None:
        super().__init__(path)
        self.size = os.fstat(self.fileno()).st_size
        self._lock = threading.Lock()

    def readinto(self, buffer: Any) -> int:
        """Read for h5py. Raise ValueError if what it reads is a damaged heap."""
        address = self.tell()
        count = super().readinto(buffer)
        if bytes(buffer[:4]) == _SIGNATURE:
            _find_objects(self._read_heap(address))
            self.seek(address + count)
        return count

    def text(self, dataset: h5py.Dataset) -> bytes:
        """Return the text of a scalar dataset."""
        start = dataset.id.get_offset()
        if start is None:
            return bytes(dataset[()])
        size, address, index = np.frombuffer(self._read_at(start, _REFERENCE.itemsize), _REFERENCE).item()
        heap = self._read_heap(address)
        position = _find_objects(heap, index)[index] + _HEAD.size
        return heap[position : position + size]

    def texts(self, dataset: h5py.Dataset) -> Packed:
        """Return the texts of a dataset, as offsets and bytes."""
        start = dataset.id.get_offset()
        if start is None:  # empty, or laid out anew by another tool
            texts = np.array(dataset[()], object).reshape(-1).tolist()
            lengths = np.array(list(map(len, texts)), np.int64)
            return indptr_from_lengths(lengths), np.frombuffer(b"".join(texts), np.uint8)
        references = np.frombuffer(self._read_at(start, dataset.size * _REFERENCE.itemsize), _REFERENCE)
        pieces = [
            self._read_referenced(references[at : at + PIECE_TEXTS]) for at in range(0, len(references), PIECE_TEXTS)
        ]
        return indptr_from_lengths(references["size"]), np.concatenate(pieces)

    def _read_referenced(self, references: NDArray[Any]) -> NDArray[np.uint8]:
        """Return the texts end to end. Those with consecutive indices are adjacent, so only a run's first is sought."""
        order = np.lexsort((references["index"], references["heap"]))
        sizes, addresses, indices = (references[name][order].astype(np.int64) for name in ("size", "heap", "index"))
        firsts = np.flatnonzero((np.diff(addresses, prepend=-1) != 0) | (np.diff(indices, prepend=0) != 1))
        heaps = bytearray()
        run_positions = []
        runs = zip(addresses[firsts].tolist(), indices[firsts].tolist(), strict=True)
        for address, its_runs in groupby(runs, itemgetter(0)):
            heap = self._read_heap(address)
            wanted = [index for _, index in its_runs]
            known = _find_objects(heap, wanted[-1])
            run_positions += [len(heaps) + known[index] for index in wanted]
            heaps += heap
        before = indptr_from_lengths(_HEAD.size + _round_up_to_words(sizes))[:-1]
        positions = before + np.repeat(run_positions - before[firsts], np.diff(firsts, append=len(order)))
        words = np.frombuffer(heaps, "<i8")
        if np.any((words[positions // 8] & 0xFFFF != indices) | (words[positions // 8 + 1] != sizes)):
            raise ValueError("A text is not where it should be.")
        # Back to the order of the references.
        positions[order] = positions + _HEAD.size
        sizes[order] = sizes.copy()
        # Whole words are gathered, and the padding is then dropped.
        counts = _round_up_to_words(sizes) // 8
        offsets = indptr_from_lengths(counts)
        padded = words[np.repeat(positions // 8 - offsets[:-1], counts) + np.arange(offsets[-1])].view(np.uint8)
        return padded[np.repeat(np.tile([True, False], len(sizes)), np.c_[sizes, 8 * counts - sizes].ravel())]

    def _read_heap(self, address: int) -> bytes:
        head = self._read_at(address, _HEAD.size)
        size = _HEAD.unpack(head)[1]
        if not head.startswith(_SIGNATURE) or size < 2 * _HEAD.size:
            raise ValueError("There is no heap here.")
        return self._read_at(address, size)

    def _read_at(self, address: int, size: int) -> bytes:
        if not 0 <= address <= self.size - size:
            raise ValueError("This lies outside the file.")
        with self._lock:
            self.seek(address)
            return self.read(size)


def _find_objects(heap: bytes, last: int | None = None) -> dict[int, int]:
    """Return where each object of a heap starts, by index, as far as `last`. Index 0 is the free space at the end."""
    positions: dict[int, int] = {}
    position = _HEAD.size
    while position + _HEAD.size <= len(heap) and last not in positions:
        index, size = _HEAD.unpack_from(heap, position)
        positions[index] = position
        step = _HEAD.size + _round_up_to_words(size) if index else size
        if not _HEAD.size <= step <= len(heap) - position:
            raise ValueError("An object does not fit its heap.")
        position += step
    return positions


def _round_up_to_words(size: Any) -> Any:
    return (size + 7) & -8
