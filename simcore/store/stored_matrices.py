"""The three ways in which a result holds a matrix: sparse, dense, or for `pa` as the degrees alone.

Each gives rows in sparse form, whether its arrays are in a file or in memory. The functions at the end make a whole
SciPy matrix or a dense block from any of them.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from simcore.data.csr import Csr, Positions, indptr_from_lengths
from simcore.errors import InputError
from simcore.options.checks import format_size, parse_size
from simcore.runtime.tasks import split_by_cost
from simcore.store.checksums import CheckedArray, consecutive_runs
from simcore.store.schema import index_dtype

if TYPE_CHECKING:
    from scipy.sparse import csr_array


STRIP_ENTRIES = 1 << 20

Array = NDArray[Any] | CheckedArray


@dataclass(frozen=True, eq=False)
class StoredPattern:
    """The positions of the entries, which several matrices may share."""

    stored_indptr: Array
    indices: Array

    @cached_property
    def indptr(self) -> NDArray[np.int64]:
        """Where each row starts. It is read once, whole."""
        return self.stored_indptr[:].astype(np.int64, copy=False)


# The patterns already read for the rows in hand, so that a shared one is read once.
KnownPatterns = dict[StoredPattern, Csr]


class SparseMatrix:
    """A matrix in CSR form."""

    layout = "sparse"

    def __init__(self, pattern: StoredPattern, values: Array) -> None:
        self.pattern = pattern
        self.values = values
        self.dtype = values.dtype
        self.entries = len(values)

    @property
    def in_memory(self) -> Csr | None:
        """All rows, unless they are in a file."""
        if isinstance(self.values, CheckedArray):
            return None
        return Csr(self.pattern.indptr, self.pattern.indices[:], self.values)

    def row_lengths(self, rows: Positions) -> NDArray[np.int64]:
        """Return how many entries reading each of these rows takes."""
        return self.pattern.indptr[rows + 1] - self.pattern.indptr[rows]

    def read(self, rows: Positions, known: KnownPatterns) -> Csr:
        """Return these rows, which ascend. A pattern that is in `known` is not read again."""
        spans = list(consecutive_runs(rows, self.pattern.indptr))
        if self.pattern not in known:
            columns = _read_spans(self.pattern.indices, spans).astype(np.int32, copy=False)
            known[self.pattern] = Csr(indptr_from_lengths(self.row_lengths(rows)), columns)
        return Csr(known[self.pattern].indptr, known[self.pattern].indices, _read_spans(self.values, spans))


class DenseMatrix:
    """A matrix with a value for every pair of its computed rows."""

    layout = "dense"

    def __init__(self, values: Array, computed_rows: Positions, scores: Self | None = None) -> None:
        """`values` has only the computed rows. A statistic is listed wherever its `scores` are, also where it is 0."""
        self.values = values
        self.dtype = values.dtype
        self.entries = len(values) * values.shape[1]
        self._computed_rows = computed_rows
        self._scores = scores

    def row_lengths(self, rows: Positions) -> NDArray[np.int64]:
        """Return how many entries reading each of these rows takes."""
        return np.full(len(rows), self.values.shape[1])

    def whole_rows(self, rows: Positions) -> NDArray[Any]:
        """Return these rows as a dense array."""
        return _read_spans(self.values, consecutive_runs(np.searchsorted(self._computed_rows, rows)))

    def read(self, rows: Positions, known: KnownPatterns) -> Csr:
        """Return these rows in sparse form."""
        values = self.whole_rows(rows)
        return _to_sparse(values, (values if self._scores is None else self._scores.whole_rows(rows)) != 0)


class DegreeProducts:
    """`pa`, rebuilt from its factor."""

    layout = "factor"
    entries = 0

    def __init__(self, degrees: NDArray[Any], candidates: NDArray[np.bool_] | None, dtype: str) -> None:
        self._row_factors = degrees.astype(np.float64)
        self._column_factors = self._row_factors if candidates is None else self._row_factors * candidates
        self.dtype = np.dtype(dtype)

    def row_lengths(self, rows: Positions) -> NDArray[np.int64]:
        """Return how many entries making each of these rows takes."""
        return np.full(len(rows), len(self._row_factors))

    def read(self, rows: Positions, known: KnownPatterns) -> Csr:
        """Return these rows in sparse form."""
        values = np.outer(self._row_factors[rows], self._column_factors).astype(self.dtype, copy=False)
        values[np.arange(len(rows)), rows] = 0
        return _to_sparse(values, values != 0)


StoredMatrix = SparseMatrix | DenseMatrix
Matrix = StoredMatrix | DegreeProducts


def computed_rows(size: int, computed: NDArray[np.bool_] | None) -> Positions:
    """Return the positions of the rows that a result holds."""
    return np.arange(size) if computed is None else np.flatnonzero(computed)


def split_into_batches(matrices: Iterable[Matrix], rows: Positions) -> Iterator[Positions]:
    """Return the rows in batches whose entries in all these matrices are few enough to hold."""
    row_lengths = sum((matrix.row_lengths(rows) for matrix in matrices), np.ones(len(rows), np.int64))
    return (rows[first:stop] for first, stop in split_by_cost((row_lengths, STRIP_ENTRIES)))


def _read_spans(array: Array, spans: Iterable[slice]) -> NDArray[Any]:
    parts = [array[span] for span in spans]
    return parts[0] if len(parts) == 1 else np.concatenate(parts)


def _to_sparse(values: NDArray[Any], listed: NDArray[np.bool_]) -> Csr:
    """Return the marked cells of dense rows in sparse form."""
    columns = np.broadcast_to(np.arange(values.shape[1], dtype=np.int32), values.shape)
    return Csr(indptr_from_lengths(np.count_nonzero(listed, axis=1)), columns[listed], values[listed])


def read_scipy_matrix(matrix: Matrix, rows: Positions, size: int, title: str, max_size: str | int) -> "csr_array":
    """Return the whole matrix, of which these rows were computed. Errors call it `title`."""
    from scipy.sparse import csr_array

    counted = (len(matrix.read(batch, {}).data) for batch in split_into_batches([matrix], rows))
    entries = 0
    for count in [matrix.entries] if isinstance(matrix, SparseMatrix) else counted:
        entries += count
        needed = entries * matrix.dtype.itemsize + (entries + size + 1) * index_dtype(entries).itemsize
        _check_size(title, needed, max_size)
    data, indices = np.empty(entries, matrix.dtype), np.empty(entries, index_dtype(entries))
    indptr = np.zeros(size + 1, indices.dtype)
    filled = 0
    for batch in split_into_batches([matrix], rows):
        block = matrix.read(batch, {})
        span = slice(filled, filled + len(block.data))
        data[span], indices[span] = block.data, block.indices
        indptr[batch + 1] = np.diff(block.indptr)
        filled = span.stop
    return csr_array((data, indices, np.cumsum(indptr, out=indptr)), shape=(size, size))


def read_block(matrix: Matrix, rows: Positions, columns: Positions, size: int, max_size: str | int) -> NDArray[Any]:
    """Return these rows and columns as a dense array. The matrix has `size` columns."""
    _check_size("The block", len(rows) * len(columns) * matrix.dtype.itemsize, max_size)
    values = np.empty((len(rows), len(columns)), matrix.dtype)
    whole = np.zeros(size, matrix.dtype)
    for position in np.argsort(rows).tolist():  # in the file's order, so that no block is read twice
        row = matrix.read(rows[position : position + 1], {})
        whole[row.indices] = row.data
        values[position] = whole[columns]
        whole[row.indices] = 0
    return values


def _check_size(title: str, needed: int, max_size: str | int) -> None:
    limit = parse_size(max_size, "--max-size")
    if needed > limit:
        raise InputError(
            f"{title} needs more than --max-size={format_size(limit)} of memory (at least "
            f"{format_size(needed)}). Raise the limit, read it in strips, or compute with --top-k."
        )
