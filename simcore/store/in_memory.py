"""A result held in memory, collected from a stream of strips or loaded from a file.

Its arrays are read-only, so threads can share it.
"""

from collections.abc import Callable, Iterable
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from simcore.data.csr import Block, Csr, Strip
from simcore.data.timeline import Trend
from simcore.store import schema
from simcore.store.matrix_writers import SparseWriter, check_strip_order, dense_block
from simcore.store.result_file import ResultFile
from simcore.store.schema import Header, size_limit_error, to_storable
from simcore.store.stored_matrices import DenseMatrix, SparseMatrix, StoredMatrix, StoredPattern, computed_rows


class MemoryStore:
    """Has the members of a `ResultFile`. Those that describe a file are kept from the one that it was loaded from.

    A sparse block has a row for every object, and a dense one only the computed rows.
    """

    def __init__(self, origin: Header | ResultFile, blocks: dict[str, Block]) -> None:
        self.provenance = {name: to_storable(value) for name, value in origin.provenance.items()}
        self.measures = list(origin.measures)
        self.objects = origin.objects
        self.names = origin.names
        self.has_names = self.names is not None
        self.degrees = _freeze(np.array(origin.degrees, np.int64))
        self.computed = None if origin.computed is None else _freeze(origin.computed.copy())
        self.candidates = None if origin.candidates is None else _freeze(origin.candidates.copy())
        self.trend = origin.trend and Trend._make(_freeze(values.copy()) for values in origin.trend)
        self.keys = list(blocks)

        self._matrices: dict[str, StoredMatrix] = {}
        patterns: dict[int, StoredPattern] = {}
        for key, block in blocks.items():
            if isinstance(block, Csr):
                pattern = StoredPattern(_freeze(block.indptr), _freeze(block.indices))
                self._matrices[key] = SparseMatrix(patterns.setdefault(id(block.indices), pattern), _freeze(block.data))
            else:
                scores = self._matrices.get(key.partition("@")[0])
                assert not isinstance(scores, SparseMatrix)
                rows = computed_rows(len(self.degrees), self.computed)
                self._matrices[key] = DenseMatrix(_freeze(block), rows, scores)

        self.path: str | None = None
        self.format_version = schema.FORMAT_VERSION
        self.bytes = sum(pattern.indices[:].nbytes for pattern in patterns.values())
        self.bytes += sum(matrix.values[:].nbytes for matrix in self._matrices.values())
        if isinstance(origin, ResultFile):
            self.path, self.format_version, self.bytes = origin.path, origin.format_version, origin.bytes

    def matrix(self, key: str) -> StoredMatrix:
        """Return the matrix with this key."""
        return self._matrices[key]

    def damaged(self) -> list[str]:
        """Return nothing: all was checked when it was loaded."""
        return []

    def close(self) -> None:
        """Do nothing, as there is no file."""


def load_file(file: ResultFile) -> MemoryStore:
    """Read and check all matrices of a file."""
    patterns: dict[StoredPattern, Csr] = {}
    blocks: dict[str, Block] = {}
    for key in file.keys:
        matrix = file.matrix(key)
        if isinstance(matrix, DenseMatrix):
            blocks[key] = matrix.values[:]
            continue
        pattern = matrix.pattern
        if pattern not in patterns:
            patterns[pattern] = Csr(pattern.indptr, pattern.indices[:].astype(np.int32, copy=False))
        blocks[key] = patterns[pattern]._replace(data=matrix.values[:])
    return MemoryStore(file, blocks)


def collect_strips(header: Header, strips: Iterable[Strip], max_bytes: int | None = None) -> dict[str, Block]:
    """Join the strips into the blocks that a `MemoryStore` takes. Raise InputError if they grow past `max_bytes`."""
    size = len(header.objects)
    row_count = len(computed_rows(size, header.computed))
    is_single_strip = False

    def make_array(path: str, dtype: DTypeLike, max_shape: tuple[int, ...] = ()) -> _MemoryArray:
        if path.endswith("/indptr"):
            return _MemoryArray(np.int64, lambda: False)
        return _MemoryArray(np.int32 if path.endswith("/indices") else dtype, lambda: is_single_strip)

    sparse = SparseWriter(make_array, [spec for spec in header.matrices if not spec.dense], size)
    dense = {spec.key: make_array("", spec.dtype) for spec in header.matrices if spec.dense}
    for strip in check_strip_order(header, strips):
        is_single_strip = len(strip.rows) == row_count
        sparse.add(strip)
        for key, array in dense.items():
            array.append(dense_block(strip, key, size).reshape(-1))
        arrays = chain(dense.values(), sparse.data.values(), (pattern.indices for pattern in sparse.patterns))
        if max_bytes and sum(array.finish().nbytes for array in arrays) > max_bytes:
            raise size_limit_error(max_bytes)

    blocks: dict[str, Block] = {key: Csr(*arrays) for key, *arrays in sparse.finish()}
    blocks |= {key: array.finish().reshape(row_count, size) for key, array in dense.items()}
    return {spec.key: blocks[spec.key] for spec in header.matrices}


class _MemoryArray:
    """A `GrowingArray` in memory. A bytearray grows in place, so no matrix is ever held twice.

    Where `is_only_part()` is true, the appended array is kept without a copy.
    """

    def __init__(self, dtype: DTypeLike, is_only_part: Callable[[], bool]) -> None:
        self.length = 0
        self._dtype = np.dtype(dtype)
        self._is_only_part = is_only_part
        self._buffer = bytearray()
        self._only_part: NDArray[Any] | None = None

    def append(self, values: NDArray[Any]) -> None:
        values = np.ascontiguousarray(values, self._dtype)
        self.length += len(values)
        if self._is_only_part():
            self._only_part = values
        else:
            self._buffer += values.view(np.uint8).data

    def copy(self, path: str) -> "_MemoryArray":
        copy = _MemoryArray(self._dtype, self._is_only_part)
        copy.append(self.finish())
        return copy

    def finish(self) -> NDArray[Any]:
        """Return the values. Nothing can be appended while they are held."""
        return np.frombuffer(self._buffer, self._dtype) if self._only_part is None else self._only_part


def _freeze(array: NDArray[Any]) -> NDArray[Any]:
    array.flags.writeable = False
    return array
