"""Strips into the matrices under /obsp."""

from collections.abc import Iterable, Iterator, Sequence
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
    def __init__(self, storage: Storage, spec: MatrixSpec, size: int, with_gaps: bool) -> None:
        self._key = spec.key
        self._size = size
        self._with_gaps = with_gaps
        self._values = GrowingArray(storage, f"obsp/{spec.key}", spec.dtype, (size, size), with_gaps=with_gaps)

    def add(self, strip: Strip) -> None:
        block = dense_block(strip, self._key, self._size)
        if not self._with_gaps:
            self._values.append(block)
            return
        gaps = np.flatnonzero(np.diff(strip.rows) > 1) + 1
        for start, stop in pairwise([0, *gaps, len(block)]):
            self._values.skip_to(int(strip.rows[start]))
            self._values.append(block[start:stop])

    def finish(self) -> None:
        if self._with_gaps:
            self._values.skip_to(self._size)
        mark_encoding(self._values.finish(), "array")


@dataclass
class SharedPattern:
    """The places of the entries, for the matrices that have agreed on them so far."""

    keys: list[str]
    indices: GrowingArray
    indptr: GrowingArray
    max_entries: int

    def fork(self, keys: list[str]) -> "SharedPattern":
        home = f"obsp/{keys[0]}"
        indices, indptr = self.indices.copy(f"{home}/indices"), self.indptr.copy(f"{home}/indptr")
        return SharedPattern(keys, indices, indptr, self.max_entries)

    def add(self, rows: NDArray[np.int64], block: Csr) -> None:
        if self.indices.length + len(block.indices) > self.max_entries:
            raise SimcoreError(f"{self.keys[0]} has more entries than its offsets were chosen for.")
        # A skipped row starts where the next computed one does.
        repeats = np.diff(rows, prepend=self.indptr.length - 1)
        self.indptr.append(np.repeat(block.indptr[:-1].astype(np.int64) + self.indices.length, repeats))
        self.indices.append(block.indices)


class SparseWriter:
    """All the sparse matrices of a file. Those with equal patterns store one between them."""

    def __init__(self, storage: Storage, specs: Sequence[MatrixSpec], size: int) -> None:
        self._size = size
        self._values = {
            spec.key: GrowingArray(storage, f"obsp/{spec.key}/data", spec.dtype, (spec.max_entries,)) for spec in specs
        }
        self._patterns = []
        for dtype in dict.fromkeys(spec.index_dtype for spec in specs):
            alike = [spec for spec in specs if spec.index_dtype == dtype]
            home, entries = f"obsp/{alike[0].key}", max(spec.max_entries for spec in alike)
            indices = GrowingArray(storage, f"{home}/indices", dtype, (entries,))
            indptr = GrowingArray(storage, f"{home}/indptr", dtype, (size + 1,))
            self._patterns.append(SharedPattern([spec.key for spec in alike], indices, indptr, np.iinfo(dtype).max))

    def add(self, strip: Strip) -> None:
        blocks = {key: sparse_block(strip, key) for key in self._values}
        for pattern in list(self._patterns):
            pattern.keys, *others = group_by_pattern(pattern.keys, blocks)
            self._patterns += [pattern.fork(keys) for keys in others]
        for pattern in self._patterns:
            pattern.add(strip.rows, blocks[pattern.keys[0]])
        for key, values in self._values.items():
            values.append(blocks[key].data)

    def finish(self) -> None:
        for pattern in self._patterns:
            pattern.indptr.append(np.full(self._size + 1 - pattern.indptr.length, pattern.indices.length))
            indices, indptr = pattern.indices.finish(), pattern.indptr.finish()
            for key in pattern.keys:
                group = self._values[key].finish().parent
                mark_encoding(group, "csr_matrix")
                group.attrs["shape"] = np.array([self._size, self._size], np.int64)
                if key != pattern.keys[0]:
                    group["indices"], group["indptr"] = indices, indptr


def check_strip_order(header: Header, strips: Iterable[Strip]) -> Iterator[Strip]:
    """Passes the strips on, and raises unless they hold each computed row once."""
    due = computed_rows(len(header.objects), header.computed)
    for strip in strips:
        if not np.array_equal(strip.rows, due[: len(strip.rows)]):
            raise SimcoreError(f"The strip from row {strip.rows[0]} does not hold the rows that are due next.")
        due = due[len(strip.rows) :]
        if len(strip.rows):
            yield strip
        del strip  # or it would stay in memory while the next is made
    if len(due) and header.matrices:
        raise SimcoreError(f"The strips ended {len(due):,} rows short of the result.")


def dense_block(strip: Strip, key: str, size: int) -> NDArray[Any]:
    block = strip.blocks[key]
    if isinstance(block, Csr) or block.shape != (len(strip.rows), size):
        raise SimcoreError(f"The strip from row {strip.rows[0]} has no dense rows of {key}.")
    return block


def sparse_block(strip: Strip, key: str) -> Csr:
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
    groups: list[list[str]] = []
    for key in keys:
        for group in groups:
            twin = blocks[group[-1]]
            if _equal(blocks[key].indptr, twin.indptr) and _equal(blocks[key].indices, twin.indices):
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
