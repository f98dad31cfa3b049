"""A result held in memory. Its arrays are read-only, so threads can share it."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from simcore.data.csr import CsrRows, Positions, Strip, starts_of
from simcore.store import schema
from simcore.store.header import Header, SizeLimit, storable
from simcore.store.matrix_writers import dense_block, grouped_by_pattern, in_order, sparse_block
from simcore.store.result_file import ResultFile
from simcore.store.stored_matrices import DenseMatrix, SparseMatrix, StoredMatrix, StoredPattern, computed_rows


class InMemory:
    """Has the members of a `ResultFile`. Those that describe the file are kept from the one it was loaded from."""

    def __init__(self, origin: Header | ResultFile, matrices: dict[str, StoredMatrix], size: int) -> None:
        self.path: str | None = origin.path if isinstance(origin, ResultFile) else None
        self.format_version = origin.format_version if isinstance(origin, ResultFile) else schema.FORMAT_VERSION
        self.bytes = size
        self.provenance = {name: storable(value) for name, value in origin.provenance.items()}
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


def loaded(file: ResultFile) -> InMemory:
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
            patterns[stored.pattern] = StoredPattern(_frozen(stored.pattern.starts), _frozen(columns))
        matrices[key] = SparseMatrix(patterns[stored.pattern], values)
    return InMemory(file, matrices, file.bytes)


@dataclass
class _Pattern:
    """The places of the entries, for the matrices that have agreed on them so far."""

    keys: list[str]
    lengths: NDArray[np.int64]
    columns: bytearray = field(default_factory=bytearray)


def collected(header: Header, strips: Iterable[Strip], limit: SizeLimit | None = None) -> InMemory:
    """A bytearray grows in place, so no matrix is ever held twice."""
    size, size_so_far = len(header.objects), 0
    sparse = [spec.key for spec in header.matrices if not spec.dense]
    values = {spec.key: bytearray() for spec in header.matrices}
    patterns = [_Pattern(sparse, np.zeros(size, np.int64))] if sparse else []

    def extend(held: bytearray, more: NDArray[Any], dtype: DTypeLike) -> None:
        nonlocal size_so_far
        size_so_far += more.size * np.dtype(dtype).itemsize
        if limit and size_so_far > limit.bytes:
            raise limit.error()
        held += np.ascontiguousarray(more, dtype).reshape(-1).view(np.uint8).data

    for strip in in_order(header, strips):
        blocks: dict[str, CsrRows] = {key: sparse_block(strip, key) for key in sparse}
        for pattern in list(patterns):
            pattern.keys, *others = grouped_by_pattern(pattern.keys, blocks)
            for keys in others:
                patterns.append(_Pattern(keys, pattern.lengths.copy()))
                extend(patterns[-1].columns, np.frombuffer(pattern.columns, np.int32), np.int32)
        for pattern in patterns:
            pattern.lengths[strip.rows] = np.diff(blocks[pattern.keys[0]].starts)
            extend(pattern.columns, blocks[pattern.keys[0]].columns, np.int32)
        for spec in header.matrices:
            more = dense_block(strip, spec.key, size) if spec.dense else blocks[spec.key].values
            extend(values[spec.key], more, spec.dtype)

    shared: dict[str, StoredPattern] = {}
    for pattern in patterns:
        columns = _frozen(np.frombuffer(pattern.columns, np.int32))
        shared |= dict.fromkeys(pattern.keys, StoredPattern(_frozen(starts_of(pattern.lengths)), columns))
    rows = computed_rows(size, header.computed)
    matrices: dict[str, StoredMatrix] = {}
    for spec in header.matrices:
        array = _frozen(np.frombuffer(values[spec.key], spec.dtype))
        if spec.dense:
            matrices[spec.key] = _dense(spec.key, array.reshape(len(rows), size), rows, matrices)
        else:
            matrices[spec.key] = SparseMatrix(shared[spec.key], array)
    return InMemory(header, matrices, size_so_far)


def _dense(key: str, values: NDArray[Any], rows: Positions, earlier: dict[str, StoredMatrix]) -> DenseMatrix:
    scores = earlier.get(key.partition("@")[0])
    return DenseMatrix(values, rows, scores if isinstance(scores, DenseMatrix) else None)


def _frozen(array: NDArray[Any]) -> NDArray[Any]:
    array.flags.writeable = False
    return array
