"""A users x objects matrix, from SciPy or NumPy, as a network."""

from itertools import pairwise
from typing import Any

import numpy as np
import scipy.sparse
from numpy.typing import NDArray

from simcore.data.ids import Ids
from simcore.data.network import LARGEST_COUNT, LARGEST_RATING, SMALLEST_RATING, Network
from simcore.errors import InputError
from simcore.options.read_options import GRID_OPTIONS, TEXT_OPTIONS, ReadOptions
from simcore.runtime.threads import map_in_threads

_ENTRIES_AT_ONCE = 2**19


def refuse_grid_options(options: ReadOptions, kind: str) -> None:
    options.refuse(f"{TEXT_OPTIONS} {GRID_OPTIONS} duplicates{' format' * (options.format != 'matrix')}", kind)


def read_matrix(matrix: Any, name: str = "The matrix") -> Network:
    """A clean CSR matrix is used in place, and no matrix is modified. A boolean one has no ratings."""
    if not scipy.sparse.issparse(matrix):
        matrix = np.asarray(matrix.filled(0) if hasattr(matrix, "filled") else matrix)  # masked is no link
    if matrix.ndim != 2 or matrix.dtype.kind not in "biuf":
        raise InputError(
            f"{name} has shape {matrix.shape} and type {matrix.dtype}. "
            "Give a two-dimensional matrix of real numbers, users x objects; or, for a link a row, --format=edges."
        )
    if not 0 < min(matrix.shape) <= max(matrix.shape) <= LARGEST_COUNT:
        raise InputError(f"{name} has shape {matrix.shape}. Each side must be from 1 to {LARGEST_COUNT:,}.")
    if scipy.sparse.issparse(matrix) and not _can_be_converted(matrix):
        raise _damaged(name)
    rated = matrix.dtype.kind != "b"
    if rated and matrix.dtype not in (np.float32, np.float64):
        matrix = _widened(matrix)
    rows = scipy.sparse.csr_array(matrix)
    if rows.nnz > LARGEST_COUNT:
        raise InputError(f"{name} has {rows.nnz:,} entries. The limit is {LARGEST_COUNT:,}.")
    in_order, in_range = _inspected(rows, name)
    if not in_order:
        rows = rows.copy()
        rows.sum_duplicates()
        in_range = _inspected(rows, name)[1]
    if not in_range:
        rows = rows.copy()
        rows.eliminate_zeros()
        _check_ratings(rows, name)
    return Network.unchecked(
        users=Ids(rows.shape[0]),
        objects=Ids(rows.shape[1]),
        user_starts=rows.indptr.astype(np.int64),
        link_objects=np.ascontiguousarray(rows.indices, np.int32),
        ratings=rows.data if rated else None,
        source={"layout": "matrix"},
    )


def _can_be_converted(matrix: Any) -> bool:
    """SciPy's conversions trust the indices, and crash on bad ones. A CSR matrix's columns are checked later."""
    if matrix.format == "coo":
        sides = zip(matrix.coords, matrix.shape, strict=True)
        return all(each.shape == matrix.data.shape and _are_below(each, side) for each, side in sides)
    if matrix.format == "lil":
        return len(matrix.rows) == matrix.shape[0] and list(map(len, matrix.rows)) == list(map(len, matrix.data))
    if matrix.format == "dia":
        return len(matrix.offsets) == len(matrix.data) and bool(np.all(abs(matrix.offsets * 1.0) < 2**30))
    if matrix.format == "dok":
        return True
    major, minor = matrix.shape[::-1] if matrix.format == "csc" else matrix.shape
    if matrix.format == "bsr":
        (major, rest), (minor, other) = map(divmod, matrix.shape, np.maximum(matrix.blocksize, 1))
        if rest or other or not all(matrix.blocksize):
            return False
    starts = matrix.indptr
    return (
        starts.shape == (major + 1,)
        and starts[0] == 0
        and starts[-1] <= len(matrix.indices) == len(matrix.data)
        and not np.any(starts[1:] < starts[:-1])
        and (matrix.format == "csr" or _are_below(matrix.indices[: starts[-1]], minor))
    )


def _are_below(indices: NDArray[Any], side: int) -> bool:
    """Seen as unsigned, a negative index is too large."""
    return indices.dtype.kind in "iu" and bool(indices.view(f"u{indices.itemsize}").max(initial=0) < side)


def _damaged(name: str) -> InputError:
    return InputError(f"{name} is damaged: its indices do not fit its shape. Build it again.")


def _widened(matrix: Any) -> Any:
    """In float64, so that repeated entries of a narrow type do not wrap as they add up."""
    if not scipy.sparse.issparse(matrix):
        return matrix.astype(np.float64)
    if matrix.format == "csr":
        return scipy.sparse.csr_array((matrix.data.astype(float), matrix.indices, matrix.indptr), matrix.shape)
    entries = matrix.tocoo()
    return scipy.sparse.coo_array((entries.data.astype(float), entries.coords), matrix.shape)


def _inspected(rows: Any, name: str) -> tuple[bool, bool]:
    """Whether the columns of each row ascend, and whether every value is positive and in range."""
    marks = np.arange(0, rows.nnz, _ENTRIES_AT_ONCE, dtype=rows.indptr.dtype)
    cuts = np.unique([0, *np.searchsorted(rows.indptr, marks), rows.shape[0]]).tolist()
    found = map_in_threads(lambda part: _inspected_part(rows, rows.indptr[part[0] : part[1] + 1]), list(pairwise(cuts)))
    fitting, in_order, in_range = map(all, zip(*found, strict=True))
    if not fitting:
        raise _damaged(name)
    return in_order, in_range


def _inspected_part(rows: Any, starts: NDArray[Any]) -> tuple[bool, bool, bool]:
    columns, values = (each[starts[0] : starts[-1]] for each in (rows.indices, rows.data))
    ascending = np.empty(len(columns) + 1, np.bool_)
    np.greater(columns[1:], columns[:-1], out=ascending[1:-1])
    ascending[np.subtract(starts, starts[0], dtype=np.intp)] = True
    in_range = float(values.min(initial=1)) >= SMALLEST_RATING and float(values.max(initial=1)) <= LARGEST_RATING
    return _are_below(columns, rows.shape[1]), bool(ascending.all()), in_range


def _check_ratings(rows: Any, name: str) -> None:
    sizes = np.abs(rows.data, dtype=np.float64)
    bad = np.flatnonzero(~((sizes >= SMALLEST_RATING) & (sizes <= LARGEST_RATING)))
    if len(bad):
        row = np.searchsorted(rows.indptr, bad[0], side="right") - 1
        raise InputError(
            f"{name} holds {rows.data[bad[0]]} at row {row}, column {rows.indices[bad[0]]} "
            f"(counted from 0). A rating must be from {SMALLEST_RATING:g} to {LARGEST_RATING:g} in size; "
            "use 0 for no link."
        )
