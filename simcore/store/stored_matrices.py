"""Rows of a matrix in sparse form, whichever way it is stored, in a file or in memory."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from simcore.data.csr import CsrPattern, CsrRows, Positions, starts_of
from simcore.store.checked_array import CheckedArray, runs

STRIP_ENTRIES = 1 << 20

Array = NDArray[Any] | CheckedArray


@dataclass(frozen=True, eq=False)
class StoredPattern:
    """The places of the entries, which several matrices may share."""

    indptr: Array
    indices: Array

    @cached_property
    def starts(self) -> NDArray[np.int64]:
        return self.indptr[:].astype(np.int64, copy=False)


# The patterns already read for the rows in hand, so that a shared one is read once.
KnownPatterns = dict[StoredPattern, CsrPattern]


class SparseMatrix:
    layout = "sparse"

    def __init__(self, pattern: StoredPattern, values: Array) -> None:
        self.pattern, self.values = pattern, values
        self.dtype, self.entries = values.dtype, len(values)

    @property
    def in_memory(self) -> CsrRows | None:
        """All rows, unless they are in a file."""
        if isinstance(self.values, CheckedArray):
            return None
        return CsrRows(self.pattern.starts, self.pattern.indices[:], self.values)

    def costs(self, rows: Positions) -> NDArray[np.int64]:
        return self.pattern.starts[rows + 1] - self.pattern.starts[rows]

    def read(self, rows: Positions, known: KnownPatterns) -> CsrRows:
        spans = list(runs(rows, self.pattern.starts))
        if self.pattern not in known:
            columns = _gathered(self.pattern.indices, spans).astype(np.int32, copy=False)
            known[self.pattern] = CsrPattern(starts_of(self.costs(rows)), columns)
        return CsrRows(known[self.pattern].starts, known[self.pattern].columns, _gathered(self.values, spans))


class DenseMatrix:
    layout = "dense"

    def __init__(self, values: Array, computed_rows: Positions, scores: Self | None = None) -> None:
        """`values` has only the computed rows. A figure is listed wherever its `scores` are, also where it is 0."""
        self.values, self._computed_rows, self._scores = values, computed_rows, scores
        self.dtype, self.entries = values.dtype, len(values) * values.shape[1]

    def costs(self, rows: Positions) -> NDArray[np.int64]:
        return np.full(len(rows), self.values.shape[1])

    def whole_rows(self, rows: Positions) -> NDArray[Any]:
        return _gathered(self.values, runs(np.searchsorted(self._computed_rows, rows)))

    def read(self, rows: Positions, known: KnownPatterns) -> CsrRows:
        values = self.whole_rows(rows)
        return _listed(values, (values if self._scores is None else self._scores.whole_rows(rows)) != 0)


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

    def read(self, rows: Positions, known: KnownPatterns) -> CsrRows:
        values = np.outer(self._row_factors[rows], self._column_factors).astype(self.dtype, copy=False)
        values[np.arange(len(rows)), rows] = 0
        return _listed(values, values != 0)


StoredMatrix = SparseMatrix | DenseMatrix
Matrix = StoredMatrix | DegreeProducts


def computed_rows(size: int, computed: NDArray[np.bool_] | None) -> Positions:
    return np.arange(size) if computed is None else np.flatnonzero(computed)


def row_batches(matrices: Iterable[Matrix], rows: Positions) -> Iterator[Positions]:
    """The rows, in batches whose entries in all these matrices are few enough to hold."""
    costs = sum((matrix.costs(rows) for matrix in matrices), np.ones(len(rows), np.int64))
    totals, start = np.cumsum(costs), 0
    while start < len(rows):
        stop = max(start + 1, int(np.searchsorted(totals, totals[start] - costs[start] + STRIP_ENTRIES, "right")))
        yield rows[start:stop]
        start = stop


def _gathered(array: Array, spans: Iterable[slice]) -> NDArray[Any]:
    parts = [array[span] for span in spans]
    return parts[0] if len(parts) == 1 else np.concatenate(parts)


def _listed(values: NDArray[Any], listed: NDArray[np.bool_]) -> CsrRows:
    columns = np.broadcast_to(np.arange(values.shape[1], dtype=np.int32), values.shape)
    return CsrRows(starts_of(np.count_nonzero(listed, axis=1)), columns[listed], values[listed])
