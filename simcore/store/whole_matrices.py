"""A stored matrix, or a block of it, as an array of the caller's own."""

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from simcore.data.csr import Positions
from simcore.errors import InputError
from simcore.options.sizes import format_size, parse_size
from simcore.store.header import index_dtype
from simcore.store.stored_matrices import Matrix, SparseMatrix, row_batches

if TYPE_CHECKING:
    from scipy.sparse import csr_array


def as_scipy(matrix: Matrix, rows: Positions, size: int, title: str, max_size: str | int) -> "csr_array":
    from scipy.sparse import csr_array

    counted = (len(matrix.read(some, {}).values) for some in row_batches([matrix], rows))
    entries = 0
    for count in [matrix.entries] if isinstance(matrix, SparseMatrix) else counted:
        entries += count
        needed = entries * matrix.dtype.itemsize + (entries + size + 1) * index_dtype(entries).itemsize
        _check_size(title, needed, max_size)
    data, indices = np.empty(entries, matrix.dtype), np.empty(entries, index_dtype(entries))
    indptr, filled = np.zeros(size + 1, indices.dtype), 0
    for some in row_batches([matrix], rows):
        block = matrix.read(some, {})
        span = slice(filled, filled + len(block.values))
        data[span], indices[span], indptr[some + 1] = block.values, block.columns, np.diff(block.starts)
        filled = span.stop
    return csr_array((data, indices, np.cumsum(indptr, out=indptr)), shape=(size, size))


def as_block(matrix: Matrix, rows: Positions, columns: Positions, size: int, max_size: str | int) -> NDArray[Any]:
    _check_size("The block", len(rows) * len(columns) * matrix.dtype.itemsize, max_size)
    values, whole = np.empty((len(rows), len(columns)), matrix.dtype), np.zeros(size, matrix.dtype)
    for place in np.argsort(rows).tolist():  # in the file's order, so that no block is read twice
        row = matrix.read(rows[place : place + 1], {})
        whole[row.columns] = row.values
        values[place], whole[row.columns] = whole[columns], 0
    return values


def _check_size(title: str, needed: int, max_size: str | int) -> None:
    limit = parse_size(max_size, "--max-size")
    if needed > limit:
        raise InputError(
            f"{title} needs more than --max-size={format_size(limit)} of memory (at least "
            f"{format_size(needed)}). Raise the limit, read it in strips, or compute with --top-k."
        )
