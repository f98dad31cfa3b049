"""Appends strips to the arrays of a result's matrices, in a file or in memory.

Most measures have their entries in the same places. Sparse matrices therefore share one pattern, their `indptr` and
`indices`, for as long as their strips agree on it. One that first differs gets a copy of the pattern so far.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simcore.data.csr import Csr, Strip
from simcore.errors import SimcoreError
from simcore.store.datasets import GrowingArray, Storage
from simcore.store.schema import Header, MatrixSpec, mark_encoding
from simcore.store.stored_matrices import computed_rows


class DenseWriter:
    """One dense matrix of a file. With gaps, the rows that were not computed take no space."""

    def __init__(self, storage: Storage, spec: MatrixSpec, size: int, with_gaps: bool) -> None:
        self._key = spec.key
        self._size = size
        self._with_gaps = with_gaps
        self._values = GrowingArray(storage, f"obsp/{spec.key}", spec.dtype, (size, size), with_gaps=with_gaps)

    def add(self, strip: Strip) -> None:
        """Append the strip's rows."""
        block = dense_block(strip, self._key, self._size)
        if not self._with_gaps:
            self._values.append(block)
            return
        gaps = np.flatnonzero(np.diff(strip.rows) > 1) + 1
        for start, stop in pairwise([0, *gaps, len(block)]):
            self._values.skip_to(int(strip.rows[start]))
            self._values.append(block[start:stop])

    def finish(self) -> None:
        """Complete the dataset."""
        if self._with_gaps:
            self._values.skip_to(self._size)
        mark_encoding(self._values.finish(), "array")


@dataclass
class SharedPattern:
    """The positions of the entries, for the matrices that have agreed on them so far."""

    keys: list[str]
    indices: Any
    indptr: Any
    max_entries: int

    def fork(self, keys: list[str]) -> "SharedPattern":
        """Return a copy for these matrices."""
        indices = self.indices.copy(f"obsp/{keys[0]}/indices")
        indptr = self.indptr.copy(f"obsp/{keys[0]}/indptr")
        return SharedPattern(keys, indices, indptr, self.max_entries)

    def add(self, rows: NDArray[np.int64], block: Csr) -> None:
        """Append the pattern of these rows."""
        if self.indices.length + len(block.indices) > self.max_entries:
            raise SimcoreError(f"{self.keys[0]} has more entries than its offsets were chosen for.")
        # A skipped row starts where the next computed one does.
        repeats = np.diff(rows, prepend=self.indptr.length - 1)
        self.indptr.append(np.repeat(block.indptr[:-1].astype(np.int64) + self.indices.length, repeats))
        self.indices.append(block.indices)


class SparseWriter:
    """All sparse matrices of a result with `size` objects.

    `make_array` takes a path, a type and the largest shape. It returns a `GrowingArray`, or its counterpart in memory.
    """

    def __init__(self, make_array: Callable[..., Any], specs: Sequence[MatrixSpec], size: int) -> None:
        self._size = size
        self.data = {spec.key: make_array(f"obsp/{spec.key}/data", spec.dtype, (spec.max_entries,)) for spec in specs}
        self.patterns = []
        for dtype in dict.fromkeys(spec.index_dtype for spec in specs):
            alike = [spec for spec in specs if spec.index_dtype == dtype]
            indices = make_array(f"obsp/{alike[0].key}/indices", dtype, (max(spec.max_entries for spec in alike),))
            indptr = make_array(f"obsp/{alike[0].key}/indptr", dtype, (size + 1,))
            self.patterns.append(SharedPattern([spec.key for spec in alike], indices, indptr, np.iinfo(dtype).max))

    def add(self, strip: Strip) -> None:
        """Append the strip's rows."""
        blocks = {key: sparse_block(strip, key) for key in self.data}
        for pattern in list(self.patterns):
            pattern.keys, *others = group_by_pattern(pattern.keys, blocks)
            self.patterns += [pattern.fork(keys) for keys in others]
        for pattern in self.patterns:
            pattern.add(strip.rows, blocks[pattern.keys[0]])
        for key, data in self.data.items():
            data.append(blocks[key].data)

    def finish(self) -> Iterator[tuple[str, Any, Any, Any]]:
        """Yield each matrix's key, and its finished `indptr`, `indices` and `data`."""
        for pattern in self.patterns:
            pattern.indptr.append(np.full(self._size + 1 - pattern.indptr.length, pattern.indices.length))
            indices, indptr = pattern.indices.finish(), pattern.indptr.finish()
            for key in pattern.keys:
                yield key, indptr, indices, self.data[key].finish()


def check_strip_order(header: Header, strips: Iterable[Strip]) -> Iterator[Strip]:
    """Yield the strips, and raise SimcoreError unless they hold each computed row once, in order."""
    remaining = computed_rows(len(header.objects), header.computed)
    for strip in strips:
        if not np.array_equal(strip.rows, remaining[: len(strip.rows)]):
            raise SimcoreError(f"The strip from row {strip.rows[0]} does not hold the rows that are due next.")
        remaining = remaining[len(strip.rows) :]
        if len(strip.rows):
            yield strip
        del strip  # or it would stay in memory while the next is made
    if len(remaining) and header.matrices:
        raise SimcoreError(f"The strips ended {len(remaining):,} rows short of the result.")


def dense_block(strip: Strip, key: str, size: int) -> NDArray[Any]:
    """Return one matrix's rows of a strip, after checking that they are dense and whole."""
    block = strip.blocks[key]
    if isinstance(block, Csr) or block.shape != (len(strip.rows), size):
        raise SimcoreError(f"The strip from row {strip.rows[0]} has no dense rows of {key}.")
    return block


def sparse_block(strip: Strip, key: str) -> Csr:
    """Return one matrix's rows of a strip, after checking that they are sparse and whole."""
    block = strip.blocks[key]
    if not (
        isinstance(block, Csr)
        and len(block.indptr) == len(strip.rows) + 1
        and block.indptr[0] == 0
        and block.indptr[-1] == len(block.indices) == len(block.data)
    ):
        raise SimcoreError(f"The strip from row {strip.rows[0]} has no whole sparse rows of {key}.")
    return block


def group_by_pattern(keys: list[str], blocks: dict[str, Csr]) -> list[list[str]]:
    """Group the keys whose blocks have their entries in the same places."""
    groups: list[list[str]] = []
    for key in keys:
        for group in groups:
            other = blocks[group[-1]]
            if _equal(blocks[key].indptr, other.indptr) and _equal(blocks[key].indices, other.indices):
                group.append(key)
                break
        else:
            groups.append([key])
    return groups


def _equal(first: NDArray[np.integer], second: NDArray[np.integer]) -> bool:
    step = 1 << 18  # stays in cache, and stops soon after the first difference
    return first is second or (
        len(first) == len(second)
        and all(np.array_equal(first[at : at + step], second[at : at + step]) for at in range(0, len(first), step))
    )
