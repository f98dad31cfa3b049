"""Writes the datasets of a result file: the header's columns at once, and the matrices' arrays as they grow.

A growing array is written in whole chunks, past HDF5's own cache and filters. So the file does not depend on how the
rows were cut into strips, and gzip can use all threads.
"""

import math
import zlib
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray

from simcore.data.ids import Ids
from simcore.errors import InputError
from simcore.runtime import hdf5
from simcore.store import checksums, schema
from simcore.store.schema import CHECKSUM_ATTRIBUTE, Header, mark_encoding, to_storable

SMALLEST_CHUNK = 64 << 10
LARGEST_CHUNK = 4 << 20
# To read one row is to inflate its whole chunk.
LARGEST_GZIP_CHUNK = 256 << 10
# Each dataset holds back less than one chunk; this bounds them all together.
BUFFERED_BYTES = 24 << 20
GZIP_LEVEL = 1


@dataclass(frozen=True)
class Storage:
    """What all the datasets of one file share."""

    file: h5py.File
    threads: Executor
    gzip: bool
    dataset_count: int
    check: Callable[[], None]
    """Raises if writing must stop."""

    def chunk_bytes(self, max_bytes: int) -> int:
        """Return the chunk size for a dataset of at most this many bytes."""
        largest = LARGEST_GZIP_CHUNK if self.gzip else LARGEST_CHUNK
        # The last chunk is padded, so it should be a small part of the whole.
        wanted = min(largest, max_bytes // 64, BUFFERED_BYTES // self.dataset_count)
        return max(SMALLEST_CHUNK, 1 << wanted.bit_length() >> 1)


class GrowingArray:
    """A dataset that is written from front to back.

    Whole chunks go to the file straight from the caller's array, and only the remainder is buffered. The dataset is
    created with its first chunk, so one that ends before that gets its exact size. `with_gaps` allows `skip_to`.
    """

    def __init__(
        self,
        storage: Storage,
        path: str,
        dtype: np.dtype[Any],
        max_shape: tuple[int, ...],
        *,
        with_gaps: bool = False,
    ) -> None:
        self.length = 0
        self._storage = storage
        self._path = path
        self._dtype = np.dtype(dtype).newbyteorder("<")
        self._max_shape = max_shape
        self._row_shape = max_shape[1:]
        row_bytes = max(1, self._dtype.itemsize * math.prod(self._row_shape))
        chunk_bytes = storage.chunk_bytes(max_shape[0] * row_bytes)
        self._chunk_rows = 1 if with_gaps else max(1, chunk_bytes // row_bytes)
        self._piece_rows = self._chunk_rows * max(1, checksums.PIECE_BYTES // (self._chunk_rows * row_bytes))
        # Shuffling helps with ascending integers, and hinders with scores, which repeat whole.
        self._shuffled = storage.gzip and self._dtype.kind == "i"
        self._checksums = checksums.RunningChecksum()
        self._dataset: h5py.Dataset | None = None
        self._buffer = np.empty((self._chunk_rows, *self._row_shape), self._dtype)

    def append(self, values: NDArray[Any]) -> None:
        """Add these rows at the end."""
        start = 0
        while start < len(values):
            # Pieces end on chunk borders, and bound the copy that a change of type needs.
            stop = start + self._piece_rows - self._buffered_rows
            self._append_piece(np.ascontiguousarray(values[start:stop], self._dtype))
            start = stop

    def skip_to(self, length: int) -> None:
        """Leave whole chunks unwritten. They take no room, read as 0 and are not in the checksum."""
        assert not self._buffered_rows
        assert length % self._chunk_rows == 0
        self.length = length

    def copy(self, path: str) -> "GrowingArray":
        """Return a new array at `path` with the same rows so far."""
        self._storage.check()
        copy = GrowingArray(self._storage, path, self._dtype, self._max_shape)
        if self._dataset is not None:
            written = self.length - self._buffered_rows
            for start in range(0, written, self._piece_rows):
                copy.append(self._dataset[start : min(start + self._piece_rows, written)])
        copy.append(self._buffer[: self._buffered_rows].copy())
        return copy

    def finish(self) -> h5py.Dataset:
        """Write the last rows and the checksums, and return the dataset."""
        buffered = self._buffered_rows
        if self.length == buffered:
            chunked = buffered > 0 and (self._storage.gzip or bool(self._row_shape))
            values = self._buffer[:buffered]
            options = self._chunk_options(buffered) if chunked else {}
            self._dataset = self._storage.file.create_dataset(self._path, data=values, **options)
        else:
            self._dataset = self._resize(self.length)
            if buffered:
                self._buffer[buffered:] = 0
                self._write_chunks([self._buffer], self.length - buffered)
        self._checksums.record(self._dataset)
        return self._dataset

    @property
    def _buffered_rows(self) -> int:
        return self.length % self._chunk_rows

    def _append_piece(self, piece: NDArray[Any]) -> None:
        checksum_done = self._storage.threads.submit(self._checksums.extend, piece)
        self._storage.check()
        buffered, size = self._buffered_rows, self._chunk_rows
        first_row = self.length - buffered
        self.length += len(piece)
        chunks = []
        if buffered and buffered + len(piece) >= size:
            self._buffer[buffered:], piece = piece[: size - buffered], piece[size - buffered :]
            chunks.append(self._buffer)
            buffered = 0
        whole_rows = len(piece) // size * size
        chunks += [piece[start : start + size] for start in range(0, whole_rows, size)]
        if chunks:
            self._resize(self.length)
            self._write_chunks(chunks, first_row)
        self._buffer[buffered : buffered + len(piece) - whole_rows] = piece[whole_rows:]
        checksum_done.result()

    def _write_chunks(self, chunks: Sequence[NDArray[Any]], first_row: int) -> None:
        dataset = self._dataset
        assert dataset is not None
        encoded: Iterable[bytes | memoryview] = (chunk.data.cast("B") for chunk in chunks)
        if self._storage.gzip:
            encoded = self._storage.threads.map(partial(_deflate, shuffled=self._shuffled), chunks)
        for number, data in enumerate(encoded):
            dataset.id.write_direct_chunk((first_row + number * self._chunk_rows, *(0 for _ in self._row_shape)), data)

    def _resize(self, rows: int) -> h5py.Dataset:
        if self._dataset is None:
            self._dataset = self._storage.file.create_dataset(
                self._path,
                (0, *self._row_shape),
                self._dtype,
                maxshape=(None, *self._row_shape),
                **self._chunk_options(self._chunk_rows),
            )
        self._dataset.id.set_extent((rows, *self._row_shape))
        return self._dataset

    def _chunk_options(self, rows: int) -> dict[str, Any]:
        filters = {"compression": "gzip", "compression_opts": GZIP_LEVEL, "shuffle": self._shuffled}
        return {"chunks": (rows, *self._row_shape), **(filters if self._storage.gzip else {})}


def _deflate(chunk: NDArray[Any], shuffled: bool) -> bytes:
    if shuffled:
        chunk = np.ascontiguousarray(chunk.view(np.uint8).reshape(-1, chunk.itemsize).T)
    return zlib.compress(chunk.data, GZIP_LEVEL)


def check_storable(header: Header) -> None:
    """Raise InputError for an id or a name that HDF5 cannot hold."""
    for name, texts in (("id", header.objects), ("name", header.names)):
        if texts is not None and not texts.packed[1].all():
            text = next(text for text in texts if "\0" in text)
            raise InputError(f"The object {name} {text!r} holds a zero byte, which HDF5 cannot store. Mend the input.")


def write_header(storage: Storage, header: Header) -> None:
    """Write all but the matrices: the file's attributes, the objects' columns under /obs, and the provenance."""
    file = storage.file
    mark_encoding(file, "anndata")
    file.attrs[schema.NAME_ATTRIBUTE] = schema.FORMAT_NAME
    file.attrs[schema.VERSION_ATTRIBUTE] = schema.FORMAT_VERSION
    for path in ("obsp", "uns", "uns/simcore"):
        mark_encoding(file.create_group(path), "dict")

    columns = {
        "degree": np.asarray(header.degrees, np.int64),
        "name": header.names,
        "computed": header.computed,
        "candidate": header.candidates,
        "recent": header.trend and header.trend.recent,
        "trend": header.trend and header.trend.trends,
    }
    present = {name: column for name, column in columns.items() if column is not None}
    obs = _create_frame(file, "obs", list(present))
    _write_empty_parts(file, len(header.objects))
    for name, column in {"id": header.objects, **present}.items():
        if isinstance(column, Ids):
            _write_texts(storage, name, column)
        else:
            _write_numbers(obs, name, column, "array")
    if header.objects.as_text:
        obs["id"].attrs[schema.TEXT_ATTRIBUTE] = 1

    provenance = {**header.provenance, "measures": ",".join(header.measures)}
    for name, value in provenance.items():
        _write_scalar(file["uns/simcore"], name, to_storable(value))

    paths = [f"obs/{name}" for name in ("id", *present)] + [f"uns/simcore/{name}" for name in provenance]
    for spec in header.matrices:
        parts = [""] if spec.dense else ["/data", "/indices", "/indptr"]
        paths += [f"obsp/{spec.key}{part}" for part in parts]
    file.attrs[schema.CONTENTS_ATTRIBUTE] = "\n".join(paths)


def _write_empty_parts(file: h5py.File, size: int) -> None:
    """Write what AnnData requires and a result does not have: /var, /X and four empty groups."""
    mark_encoding(_create_frame(file, "var", []).create_dataset("id", (0,), h5py.string_dtype()), "string-array")
    for path in ("layers", "obsm", "varm", "varp"):
        mark_encoding(file.create_group(path), "dict")
    matrix = file.create_group("X")
    mark_encoding(matrix, "csr_matrix")
    matrix.attrs["shape"] = np.array([size, 0], np.int64)
    for name, length, dtype in (("data", 0, np.float32), ("indices", 0, np.int32), ("indptr", size + 1, np.int32)):
        matrix.create_dataset(name, (length,), dtype, fillvalue=0)  # never written, so it takes no room


def _create_frame(file: h5py.File, name: str, columns: list[str]) -> h5py.Group:
    frame = file.create_group(name)
    mark_encoding(frame, "dataframe")
    frame.attrs["_index"] = "id"
    frame.attrs["column-order"] = np.array(columns, h5py.string_dtype())
    return frame


def _write_texts(storage: Storage, name: str, texts: Ids) -> None:
    dataset = storage.file["obs"].create_dataset(name, (len(texts),), h5py.string_dtype())
    checksum = checksums.EMPTY
    encoded = texts.encoded()
    for start in range(0, len(texts), hdf5.PIECE_TEXTS):
        piece = list(islice(encoded, hdf5.PIECE_TEXTS))
        dataset[start : start + len(piece)] = np.array(piece, dataset.dtype)
        checksum = checksums.checksum_texts(piece, checksum)
        storage.check()
    mark_encoding(dataset, "string-array")
    dataset.attrs[CHECKSUM_ATTRIBUTE] = np.uint32(checksum)


def _write_numbers(group: h5py.Group, name: str, values: NDArray[Any], encoding: str) -> None:
    dataset = group.create_dataset(name, data=values)
    mark_encoding(dataset, encoding)
    running = checksums.RunningChecksum()
    running.extend(values)
    running.record(dataset)


def _write_scalar(group: h5py.Group, name: str, value: str | int | float) -> None:
    if not isinstance(value, str):
        _write_numbers(group, name, np.asarray(value), "numeric-scalar")
        return
    text = value.encode()
    dataset = group.create_dataset(name, data=text, dtype=h5py.string_dtype())
    mark_encoding(dataset, "string")
    dataset.attrs[CHECKSUM_ATTRIBUTE] = np.uint32(checksums.checksum_texts([text]))
