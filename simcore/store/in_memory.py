"""A result held in memory. Its arrays are read-only, so threads can share it."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from simcore.data.csr import Positions, Strip, indptr_from_lengths
from simcore.store import schema
from simcore.store.matrix_writers import check_strip_order, dense_block, group_by_pattern, sparse_block
from simcore.store.result_file import ResultFile
from simcore.store.schema import Header, SizeLimit, to_storable
from simcore.store.stored_matrices import DenseMatrix, SparseMatrix, StoredMatrix, StoredPattern, computed_rows


class MemoryStore:
    """Has the members of a `ResultFile`. Those that describe the file are kept from the one it was loaded from."""

    def __init__(self, origin: Header | ResultFile, matrices: dict[str, StoredMatrix], size: int) -> None:
        self.path: str | None = origin.path if isinstance(origin, ResultFile) else None
        self.format_version = origin.format_version if isinstance(origin, ResultFile) else schema.FORMAT_VERSION
        self.bytes = size
        self.provenance = {name: to_storable(value) for name, value in origin.provenance.items()}
        self.measures, self.objects, self.names = list(origin.measures), origin.objects, origin.names
        self.has_names = self.names is not None
        self.degrees = _frozen(np.array(origin.degrees, np.int64))
        self.computed, self.candidates = (
            None if marks is None else _frozen(marks.copy()) for marks in (origin.computed, origin.candidates)
        )
        self.keys, self._matrices = list(matrices), matrices

    def matrix(self, key: str) -> StoredMatrix:
        return self._matrices[key]

    def damaged(self) -> list[str]:
        return []

    def close(self) -> None:
        """There is nothing to give back."""


def load_file(file: ResultFile) -> MemoryStore:
    rows = computed_rows(len(file.degrees), file.computed)
    patterns: dict[StoredPattern, StoredPattern] = {}
    matrices: dict[str, StoredMatrix] = {}
    for key in file.keys:
        stored = file.matrix(key)
        values = _frozen(stored.values[:])
        if isinstance(stored, DenseMatrix):
            matrices[key] = _dense(key, values, rows, matrices)
            continue
        if stored.pattern not in patterns:
            columns = stored.pattern.indices[:].astype(np.int32, copy=False)
            patterns[stored.pattern] = StoredPattern(_frozen(stored.pattern.indptr), _frozen(columns))
        matrices[key] = SparseMatrix(patterns[stored.pattern], values)
    return MemoryStore(file, matrices, file.bytes)


class _Growing:
    """A bytearray grows in place, so no matrix is ever held twice."""

    def __init__(self, dtype: DTypeLike, start: NDArray[Any] | None = None) -> None:
        self._dtype, self._bytes = np.dtype(dtype), bytearray(b"" if start is None else start.data)
        self._whole: NDArray[Any] | None = None

    def add(self, more: NDArray[Any], is_all: bool) -> None:
        more = np.ascontiguousarray(more, self._dtype).reshape(-1)
        if is_all:  # no later strip can reuse it, so it needs no copy
            self._whole = more
        else:
            self._bytes += more.view(np.uint8).data

    @property
    def array(self) -> NDArray[Any]:
        """Nothing can be added while this is held."""
        return _frozen(np.frombuffer(self._bytes, self._dtype) if self._whole is None else self._whole)


@dataclass
class _Pattern:
    """The places of the entries, for the matrices that have agreed on them so far."""

    keys: list[str]
    lengths: NDArray[np.int64]
    columns: _Growing


def collect_strips(header: Header, strips: Iterable[Strip], limit: SizeLimit | None = None) -> MemoryStore:
    size, held_bytes = len(header.objects), 0
    rows = computed_rows(size, header.computed)
    sparse = [spec.key for spec in header.matrices if not spec.dense]
    values = {spec.key: _Growing(spec.dtype) for spec in header.matrices}
    patterns = [_Pattern(sparse, np.zeros(size, np.int64), _Growing(np.int32))] if sparse else []
    for strip in check_strip_order(header, strips):
        blocks = {key: sparse_block(strip, key) for key in sparse}
        for pattern in list(patterns):
            pattern.keys, *others = group_by_pattern(pattern.keys, blocks)
            for keys in others:
                patterns.append(_Pattern(keys, pattern.lengths.copy(), _Growing(np.int32, pattern.columns.array)))
                held_bytes += pattern.columns.array.nbytes
        additions = [(pattern.columns, blocks[pattern.keys[0]].indices) for pattern in patterns]
        for key, array in values.items():
            additions.append((array, blocks[key].data if key in blocks else dense_block(strip, key, size)))
        held_bytes += sum(more.nbytes for _, more in additions)
        if limit and held_bytes > limit.bytes:
            raise limit.error()
        for array, more in additions:
            array.add(more, len(strip.rows) == len(rows))
        for pattern in patterns:
            pattern.lengths[strip.rows] = np.diff(blocks[pattern.keys[0]].indptr)

    shared: dict[str, StoredPattern] = {}
    for pattern in patterns:
        shared |= dict.fromkeys(
            pattern.keys, StoredPattern(_frozen(indptr_from_lengths(pattern.lengths)), pattern.columns.array)
        )
    matrices: dict[str, StoredMatrix] = {}
    for key, array in values.items():
        if key in shared:
            matrices[key] = SparseMatrix(shared[key], array.array)
        else:
            matrices[key] = _dense(key, array.array.reshape(len(rows), size), rows, matrices)
    return MemoryStore(header, matrices, held_bytes)


def _dense(key: str, values: NDArray[Any], rows: Positions, earlier: dict[str, StoredMatrix]) -> DenseMatrix:
    scores = earlier.get(key.partition("@")[0])
    return DenseMatrix(values, rows, scores if isinstance(scores, DenseMatrix) else None)


def _frozen(array: NDArray[Any]) -> NDArray[Any]:
    array.flags.writeable = False
    return array
