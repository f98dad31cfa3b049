"""Sparse matrices in compressed sparse row (CSR) form, and the operations that simcore needs on them.

Similarities travel through the program as a `Strip`: a few rows of every measure's matrix. Each matrix's part of a
strip is a `Csr`, or a dense array. SciPy is not used here, because it is slow to import and copies what it is given.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from simcore_fallback.links import Csr

Positions = NDArray[np.int64]
"""Positions of users or objects in their order."""
Block = Csr | NDArray[Any]
"""Some rows of one matrix, sparse or dense."""
Arrays = dict[str, NDArray[Any]]
"""Named arrays, the form in which results are saved and sent between machines."""


@dataclass(frozen=True, eq=False)
class Strip:
    """The same rows of several matrices."""

    rows: Positions
    """The objects whose rows these are, ascending. They need not be consecutive."""
    blocks: Mapping[str, Block]
    """By matrix key. Blocks with the same pattern may share their `indptr` and `indices`."""


def pair_keys(rows: ArrayLike, columns: ArrayLike) -> NDArray[np.int64]:
    """Return one number for each pair of positions. The numbers sort by row, and then by column."""
    return np.asarray(rows, np.int64) << 32 | np.asarray(columns)


def split_pair_keys(keys: NDArray[np.int64]) -> tuple[Positions, NDArray[np.int32]]:
    """Return the rows and the columns that `pair_keys` packed."""
    return keys >> 32, keys.astype(np.int32)


def pattern_from_keys(keys: NDArray[np.int64], rows: Positions) -> Csr:
    """Return the pattern of ascending `pair_keys`. It has a row for each of `rows`, which hold all of the pairs."""
    indptr = np.append(np.searchsorted(keys, pair_keys(rows, 0)), len(keys))
    return Csr(indptr, keys.astype(np.int32))


def search_sorted_keys(keys: NDArray[np.int64], wanted: NDArray[np.int64]) -> tuple[Positions, NDArray[np.bool_]]:
    """Return where each wanted key belongs among the ascending `keys`, and whether it is there."""
    positions = np.searchsorted(keys, wanted)
    return positions, np.append(keys, -1)[positions] == wanted


def indptr_from_lengths(lengths: ArrayLike) -> NDArray[np.int64]:
    """Return the `indptr` of rows with these numbers of entries."""
    indptr = np.zeros(np.size(lengths) + 1, np.int64)
    np.cumsum(lengths, out=indptr[1:])
    return indptr


def empty_pattern(row_count: int) -> Csr:
    """Return rows without any entry."""
    return Csr(np.zeros(row_count + 1, np.int64), np.empty(0, np.int32))


def sum_by_row(indptr: Positions, values: NDArray[Any]) -> NDArray[Any]:
    """Return each row's total of these whole numbers or marks, of which there is one for each entry."""
    return np.diff(np.append(0, np.cumsum(values))[indptr])


def entry_rows(pattern: Csr) -> Positions:
    """Return the row of each entry."""
    return np.repeat(np.arange(len(pattern.indptr) - 1), np.diff(pattern.indptr))


def entry_keys(pattern: Csr) -> NDArray[np.int64]:
    """Return the `pair_keys` of the entries, which ascend."""
    return pair_keys(entry_rows(pattern), pattern.indices)


def slice_rows(block: Csr, first: int, stop: int) -> Csr:
    """Return the rows from `first` up to `stop`, without copying their entries."""
    indptr = block.indptr[first : stop + 1]
    entries = slice(indptr[0], indptr[-1])
    return Csr(indptr - indptr[0], block.indices[entries], block.data[entries])


def take_rows(block: Csr, rows: Positions) -> Csr:
    """Return these rows, in the order given."""
    lengths = block.indptr[rows + 1] - block.indptr[rows]
    indptr = indptr_from_lengths(lengths)
    entries = np.repeat(block.indptr[rows] - indptr[:-1], lengths) + np.arange(indptr[-1])
    return Csr(indptr, block.indices[entries], block.data[entries] if len(block.data) else block.data)


def filter_entries(block: Csr, kept: NDArray[np.bool_]) -> Csr:
    """Return the same rows with only the marked entries."""
    entries = np.flatnonzero(kept)
    return Csr(np.searchsorted(entries, block.indptr), block.indices[entries], block.data[entries])


def top_k_mask(indptr: Positions, values: NDArray[Any], k: int) -> NDArray[np.bool_]:
    """Mark the k largest of each row's values. Ties go to the earlier entry."""
    lengths = np.diff(indptr)
    cuts = np.full(len(lengths), -np.inf, values.dtype)
    # Rows within a factor of two in length are padded into one rectangle, where each one's k-th value is selected.
    long_rows = np.flatnonzero(lengths > k)
    size_classes = np.frexp(lengths[long_rows])[1]
    for size_class in np.unique(size_classes):
        rows = long_rows[size_classes == size_class]
        width = lengths[rows].max()
        padded = np.lib.stride_tricks.sliding_window_view(np.pad(values, (0, width)), width)[indptr[rows]]
        padded[np.arange(width) >= lengths[rows, None]] = -np.inf
        padded.partition(-k)
        cuts[rows] = padded[:, -k]

    entry_cuts = np.repeat(cuts, lengths)
    kept: NDArray[np.bool_] = values > entry_cuts
    tied = np.flatnonzero(values == entry_cuts)
    missing = k - np.diff(np.searchsorted(np.flatnonzero(kept), indptr))
    tied_indptr = np.searchsorted(tied, indptr)
    kept[tied[np.arange(len(tied)) < np.repeat(tied_indptr[:-1] + missing, np.diff(tied_indptr))]] = True
    return kept


def stack_rows(blocks: list[Csr]) -> Csr:
    """Return the rows of all blocks, one block below the other."""
    if len(blocks) == 1:
        return blocks[0]
    return Csr(
        indptr_from_lengths(np.concatenate([np.diff(block.indptr) for block in blocks])),
        np.concatenate([block.indices for block in blocks]),
        np.concatenate([block.data for block in blocks]),
    )


def to_dense(block: Csr, width: int) -> NDArray[Any]:
    """Return the rows as a dense array with `width` columns."""
    dense = np.zeros((len(block.indptr) - 1, width), block.data.dtype)
    dense.ravel()[entry_rows(block) * width + block.indices] = block.data
    return dense


def to_arrays(blocks: Mapping[str, Block]) -> Arrays:
    """Return the blocks as named arrays, to save or send. A pattern that blocks share is held once."""
    arrays: Arrays = {}
    pattern_owners: dict[int, str] = {}
    for key, block in blocks.items():
        if not isinstance(block, Csr):
            arrays[f"data {key}"] = block
            continue
        owner = pattern_owners.setdefault(id(block.indices), key)
        arrays[f"data {key}"] = block.data
        arrays[f"pattern {key}"] = np.array(owner)
        arrays[f"indptr {owner}"] = block.indptr
        arrays[f"indices {owner}"] = block.indices
    return arrays


def from_arrays(arrays: Arrays) -> dict[str, Block]:
    """Return the blocks that `to_arrays` was given."""
    blocks: dict[str, Block] = {}
    for key in (name.removeprefix("data ") for name in arrays if name.startswith("data ")):
        data = arrays[f"data {key}"]
        owner = arrays.get(f"pattern {key}")
        blocks[key] = data if owner is None else Csr(arrays[f"indptr {owner}"], arrays[f"indices {owner}"], data)
    return blocks
