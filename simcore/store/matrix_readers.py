"""Rows of a matrix in sparse form, whichever way it is stored."""

from collections.abc import Iterator
from functools import cached_property
from itertools import pairwise
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray

from simcore.data.csr import CsrRows, Positions
from simcore.store.source import Source

Places = tuple[NDArray[np.int64], NDArray[np.int32]]
# The places already read for the rows in hand, so that a shared pattern is read once.
KnownPlaces = dict[h5py.Dataset, Places]


class SparseMatrix:
    layout = "sparse"

    def __init__(self, source: Source, key: str, size: int, offsets: dict[h5py.Dataset, NDArray[Any]]) -> None:
        self._source, self._path, self._size, self._known_offsets = source, f"obsp/{key}", size, offsets
        self._data, self._indices, self._indptr = (
            source.file[f"{self._path}/{part}"] for part in ("data", "indices", "indptr")
        )
        self.dtype = self._data.dtype
        self.entries = len(self._data)

    def costs(self, rows: Positions) -> NDArray[np.int64]:
        return self._offsets[rows + 1].astype(np.int64) - self._offsets[rows]

    def read(self, rows: Positions, known: KnownPlaces) -> CsrRows:
        spans = [(self._offsets[first], self._offsets[stop]) for first, stop in _runs(rows)]
        if self._indices not in known:
            columns = _gather(self._indices, spans)
            if len(columns) and not 0 <= columns.min() <= columns.max() < self._size:
                raise self._source.damage(f"/{self._path}/indices")
            known[self._indices] = _starts(self.costs(rows)), columns.astype(np.int32, copy=False)
        starts, columns = known[self._indices]
        values = _gather(self._data, spans)
        if not starts[-1] == len(columns) == len(values):
            raise self._source.damage(f"/{self._path}")
        return CsrRows(starts, columns, values)

    @cached_property
    def _offsets(self) -> NDArray[Any]:
        if self._indptr not in self._known_offsets:
            self._known_offsets[self._indptr] = self._source.numbers(f"{self._path}/indptr")
        return self._known_offsets[self._indptr]


class DenseMatrix:
    layout = "dense"

    def __init__(self, source: Source, key: str, size: int, computed_rows: int) -> None:
        self._size = size
        self._values = source.file[f"obsp/{key}"]
        if self._values.shape != (size, size):
            raise source.damage(f"/obsp/{key}")
        # A figure is listed wherever its measure is, also where it is 0 itself.
        self._scores = source.file[f"obsp/{key.partition('@')[0]}"]
        self.dtype = self._values.dtype
        self.entries = computed_rows * size

    def costs(self, rows: Positions) -> NDArray[np.int64]:
        return np.full(len(rows), self._size)

    def read(self, rows: Positions, known: KnownPlaces) -> CsrRows:
        values = _gather(self._values, list(_runs(rows)))
        scores = values if self._scores == self._values else _gather(self._scores, list(_runs(rows)))
        return _listed(values, scores != 0)


class DegreeProducts:
    """`pa`, rebuilt from its factor."""

    layout = "factor"
    entries = 0

    def __init__(self, degrees: NDArray[Any], candidates: NDArray[np.bool_] | None, dtype: str) -> None:
        self._row_factors = degrees.astype(np.float64)
        self._column_factors = self._row_factors if candidates is None else self._row_factors * candidates
        self.dtype = np.dtype(dtype)

    def costs(self, rows: Positions) -> NDArray[np.int64]:
        return np.full(len(rows), len(self._row_factors))

    def read(self, rows: Positions, known: KnownPlaces) -> CsrRows:
        values = np.outer(self._row_factors[rows], self._column_factors).astype(self.dtype, copy=False)
        values[np.arange(len(rows)), rows] = 0
        return _listed(values, values != 0)


Matrix = SparseMatrix | DenseMatrix | DegreeProducts


def _runs(rows: Positions) -> Iterator[tuple[int, int]]:
    """Each stretch of consecutive rows, as its first and one past its last."""
    gaps = np.flatnonzero(np.diff(rows) != 1) + 1
    return ((rows[start], rows[stop - 1] + 1) for start, stop in pairwise([0, *gaps, len(rows)]))


def _gather(dataset: h5py.Dataset, spans: list[tuple[int, int]]) -> NDArray[Any]:
    parts = [dataset[int(start) : int(stop)] for start, stop in spans]
    return parts[0] if len(parts) == 1 else np.concatenate(parts)


def _starts(lengths: NDArray[Any]) -> NDArray[np.int64]:
    return np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)])


def _listed(values: NDArray[Any], listed: NDArray[np.bool_]) -> CsrRows:
    columns = np.broadcast_to(np.arange(values.shape[1], dtype=np.int32), values.shape)
    return CsrRows(_starts(np.count_nonzero(listed, axis=1)), columns[listed], values[listed])
