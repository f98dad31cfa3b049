"""A users x objects matrix, from SciPy or NumPy, as a network."""

from itertools import pairwise
from typing import Any

import numpy as np
import scipy.sparse
from numpy.typing import NDArray

from simcore.data.ids import Ids
from simcore.data.network import LARGEST_COUNT, LARGEST_RATING, SMALLEST_RATING, Network
from simcore.errors import InputError
from simcore.runtime.threads import in_threads

_ENTRIES_AT_ONCE = 2**19


def network_from_matrix(matrix: Any) -> Network:
    """A clean CSR matrix is used in place, and no matrix is modified. A boolean one has no ratings."""
    if not scipy.sparse.issparse(matrix):
        matrix = np.asarray(matrix.filled(0) if hasattr(matrix, "filled") else matrix)  # masked is no link
    if matrix.ndim != 2 or matrix.dtype.kind not in "biuf":
        raise InputError(
            f"The matrix has shape {matrix.shape} and type {matrix.dtype}. "
            "Give a two-dimensional matrix of real numbers, users x objects."
        )
    if not 0 < min(matrix.shape) <= max(matrix.shape) <= LARGEST_COUNT:
        raise InputError(f"The matrix has shape {matrix.shape}. Each side must be from 1 to {LARGEST_COUNT:,}.")
    rated = matrix.dtype.kind != "b"
    if rated and matrix.dtype not in (np.float32, np.float64):
        matrix = _widened(matrix)
    rows = scipy.sparse.csr_array(matrix)
    if rows.nnz > LARGEST_COUNT:
        raise InputError(f"The matrix has {rows.nnz:,} entries. The limit is {LARGEST_COUNT:,}.")
    in_order, in_range = _inspected(rows)
    if not in_order:
        rows = rows.copy()
        rows.sum_duplicates()
        in_range = _inspected(rows)[1]
    if not in_range:
        rows = rows.copy()
        rows.eliminate_zeros()
        _check_ratings(rows)
    return Network(
        users=Ids(rows.shape[0]),
        objects=Ids(rows.shape[1]),
        user_starts=rows.indptr.astype(np.int64),
        link_objects=np.ascontiguousarray(rows.indices, np.int32),
        ratings=rows.data if rated else None,
        source={"layout": "matrix"},
    )


def _widened(matrix: Any) -> Any:
    """In float64, so that repeated entries of a narrow type do not wrap as they add up."""
    if not scipy.sparse.issparse(matrix):
        return matrix.astype(np.float64)
    if matrix.format == "csr":
        return scipy.sparse.csr_array((matrix.data.astype(float), matrix.indices, matrix.indptr), matrix.shape)
    entries = matrix.tocoo()
    return scipy.sparse.coo_array((entries.data.astype(float), entries.coords), matrix.shape)


def _inspected(rows: Any) -> tuple[bool, bool]:
    """Whether the columns of each row ascend, and whether every value is positive and in range."""
    marks = np.arange(0, rows.nnz, _ENTRIES_AT_ONCE, dtype=rows.indptr.dtype)
    cuts = np.unique([0, *np.searchsorted(rows.indptr, marks), rows.shape[0]]).tolist()
    found = in_threads(lambda part: _inspected_part(rows, rows.indptr[part[0] : part[1] + 1]), list(pairwise(cuts)))
    return all(each[0] for each in found), all(each[1] for each in found)


def _inspected_part(rows: Any, starts: NDArray[Any]) -> tuple[bool, bool]:
    columns, values = (each[starts[0] : starts[-1]] for each in (rows.indices, rows.data))
    # SciPy does not check this by default, and the kernels do not check bounds.
    fitting = starts[0] >= 0 and len(columns) == starts[-1] - starts[0] and not np.any(starts[1:] < starts[:-1])
    if not fitting or columns.view(f"u{columns.itemsize}").max(initial=0) >= rows.shape[1]:
        raise InputError("The matrix is damaged: its indices do not fit its shape. Build it again.")
    ascending = np.empty(len(columns) + 1, np.bool_)
    np.greater(columns[1:], columns[:-1], out=ascending[1:-1])
    ascending[np.subtract(starts, starts[0], dtype=np.intp)] = True
    in_range = float(values.min(initial=1)) >= SMALLEST_RATING and float(values.max(initial=1)) <= LARGEST_RATING
    return bool(ascending.all()), in_range


def _check_ratings(rows: Any) -> None:
    sizes = np.abs(rows.data, dtype=np.float64)
    bad = np.flatnonzero(~((sizes >= SMALLEST_RATING) & (sizes <= LARGEST_RATING)))
    if len(bad):
        row = np.searchsorted(rows.indptr, bad[0], side="right") - 1
        raise InputError(
            f"The matrix holds {rows.data[bad[0]]} at row {row}, column {rows.indices[bad[0]]} "
            f"(counted from 0). A rating must be from {SMALLEST_RATING:g} to {LARGEST_RATING:g} in size; "
            "use 0 for no link."
        )
