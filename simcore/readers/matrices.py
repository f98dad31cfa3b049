"""A users x objects matrix, from SciPy or NumPy, as a network.

A network is stored as a CSR matrix is, so a matrix needs no grid and no events. Its arrays are checked, since SciPy and
the kernels trust them, and are copied only if they must be changed.
"""

from functools import partial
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
_MAX_DIAGONAL_OFFSET = 2**30  # SciPy's 32-bit indices could overflow past it


def read_matrix(matrix: Any, name: str = "The matrix") -> Network:
    """Read a matrix without modifying it. A clean CSR matrix is used in place, and a boolean one has no ratings."""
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
        raise _damage_error(name)
    rated = matrix.dtype.kind != "b"
    if rated and matrix.dtype not in (np.float32, np.float64):
        matrix = _to_float64(matrix)
    rows = scipy.sparse.csr_array(matrix)
    if rows.nnz > LARGEST_COUNT:
        raise InputError(f"{name} has {rows.nnz:,} entries. The limit is {LARGEST_COUNT:,}.")
    in_order, in_range = _inspect_csr(rows, name)
    if not in_order:
        rows = rows.copy()
        rows.sum_duplicates()
        in_range = _inspect_csr(rows, name)[1]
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


def refuse_grid_options(options: ReadOptions, kind: str) -> None:
    """Raise InputError if an option is given that only applies to a grid. `kind` is what the input is instead."""
    options.refuse(f"{TEXT_OPTIONS} {GRID_OPTIONS} duplicates", kind)
    if options.format != "matrix":
        options.refuse("format", kind)


def _can_be_converted(matrix: Any) -> bool:
    """Return whether the indices are sound enough for SciPy, which crashes on bad ones. CSR's are checked later."""
    if matrix.format == "coo":
        sides = zip(matrix.coords, matrix.shape, strict=True)
        return all(indices.shape == matrix.data.shape and _are_below(indices, side) for indices, side in sides)
    if matrix.format == "lil":
        return len(matrix.rows) == matrix.shape[0] and list(map(len, matrix.rows)) == list(map(len, matrix.data))
    if matrix.format == "dia":
        are_near = np.all(abs(matrix.offsets * 1.0) < _MAX_DIAGONAL_OFFSET)
        return bool(are_near) and len(matrix.offsets) == len(matrix.data)
    if matrix.format == "dok":
        return True
    major, minor = matrix.shape[::-1] if matrix.format == "csc" else matrix.shape
    if matrix.format == "bsr":
        (major, rest), (minor, other) = map(divmod, matrix.shape, np.maximum(matrix.blocksize, 1))
        if rest or other or not all(matrix.blocksize):
            return False
    indptr = matrix.indptr
    return (
        indptr.shape == (major + 1,)
        and indptr[0] == 0
        and indptr[-1] <= len(matrix.indices) == len(matrix.data)
        and not np.any(indptr[1:] < indptr[:-1])
        and (matrix.format == "csr" or _are_below(matrix.indices[: indptr[-1]], minor))
    )


def _are_below(indices: NDArray[Any], side: int) -> bool:
    """Return whether all indices are from 0 to below `side`. Seen as unsigned, a negative index is too large."""
    return indices.dtype.kind in "iu" and bool(indices.view(f"u{indices.itemsize}").max(initial=0) < side)


def _damage_error(name: str) -> InputError:
    return InputError(f"{name} is damaged: its indices do not fit its shape. Build it again.")


def _to_float64(matrix: Any) -> Any:
    """Return the matrix in float64, so that repeated entries of a narrow type do not wrap as they add up."""
    if not scipy.sparse.issparse(matrix):
        return matrix.astype(np.float64)
    if matrix.format == "csr":
        return scipy.sparse.csr_array((matrix.data.astype(float), matrix.indices, matrix.indptr), matrix.shape)
    entries = matrix.tocoo()
    return scipy.sparse.coo_array((entries.data.astype(float), entries.coords), matrix.shape)


def _inspect_csr(rows: Any, name: str) -> tuple[bool, bool]:
    """Return whether the columns of each row ascend, and whether every value is positive and in range."""
    marks = np.arange(0, rows.nnz, _ENTRIES_AT_ONCE, dtype=rows.indptr.dtype)
    cuts = np.unique([0, *np.searchsorted(rows.indptr, marks), rows.shape[0]]).tolist()
    parts = [rows.indptr[first : stop + 1] for first, stop in pairwise(cuts)]
    results = map_in_threads(partial(_inspect_rows, rows), parts)
    fitting, in_order, in_range = map(all, zip(*results, strict=True))
    if not fitting:
        raise _damage_error(name)
    return in_order, in_range


def _inspect_rows(rows: Any, indptr: NDArray[Any]) -> tuple[bool, bool, bool]:
    """Return whether the columns in a part of `indptr` fit the shape, and then what `_inspect_csr` returns."""
    entries = slice(indptr[0], indptr[-1])
    indices, data = rows.indices[entries], rows.data[entries]
    ascending = np.empty(len(indices) + 1, np.bool_)
    np.greater(indices[1:], indices[:-1], out=ascending[1:-1])
    ascending[np.subtract(indptr, indptr[0], dtype=np.intp)] = True  # a row may start at any column
    in_range = float(data.min(initial=1)) >= SMALLEST_RATING and float(data.max(initial=1)) <= LARGEST_RATING
    return _are_below(indices, rows.shape[1]), bool(ascending.all()), in_range


def _check_ratings(rows: Any, name: str) -> None:
    magnitudes = np.abs(rows.data, dtype=np.float64)
    bad = np.flatnonzero(~((magnitudes >= SMALLEST_RATING) & (magnitudes <= LARGEST_RATING)))
    if len(bad):
        row = np.searchsorted(rows.indptr, bad[0], side="right") - 1
        raise InputError(
            f"{name} holds {rows.data[bad[0]]} at row {row}, column {rows.indices[bad[0]]} "
            f"(counted from 0). A rating must be from {SMALLEST_RATING:g} to {LARGEST_RATING:g} in size; "
            "use 0 for no link."
        )
