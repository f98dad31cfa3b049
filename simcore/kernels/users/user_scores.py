"""Adds up one user's scores: a weighted sum of rows of the similarity matrix.

The sums go into an array with an element for each column. If there are many terms, the whole array is read afterwards
(a dense accumulator). If there are few, the columns are listed as they are first touched (a sparse accumulator). Every
path adds a column's terms in the order of the user's objects, so all give the same bits.
"""

from typing import NamedTuple

import numpy as np

from simcore.kernels.jit import simd
from simcore.kernels.jit.compiler import device_function
from simcore.kernels.jit.launcher import WorkQueue, claim_rows
from simcore.kernels.jit.pointers import Pointer, as_integers, at, part, per_cache_line, prefetch
from simcore.kernels.jit.simd import LANES, load, store
from simcore.kernels.rows.arguments import Array
from simcore.kernels.rows.top_k import list_bits
from simcore_fallback.links import Csr
from simcore_fallback.user_scoring import ColumnBlock, ScoreTerms

TILE = 4 * LANES
"""The columns of a tile: four vectors."""
SCAN_BLOCK = 64
"""Scans read this many scores at a time, so that many zeros must follow the last."""
# In place of a count of listed columns, this says that the accumulator is dense.
_DENSE = -1
# On a large network each user's list is a miss in the cache, so it is fetched this many users early.
_PREFETCH_DISTANCE = 6


class UserWorkspace(NamedTuple):
    """Scratch arrays. Each worker has `stride` elements of the five in the middle."""

    stride: int
    dense_share: float
    """A sum with more terms than this share of its columns uses the dense accumulator."""
    sums: Array
    """The accumulator: a sum for each column. Kernels leave it zero."""
    scores: Array
    """The scores of the `listed` columns."""
    listed: Array
    """The columns that a sparse accumulator has touched."""
    spare_values: Array
    spare_positions: Array
    tile_stride: int
    """For a block of dense tiles, the distance between two users in `tile_sums`. Otherwise 0."""
    tile_sums: Array
    """The sums of the queue's users, which `sum_tiles` has made."""


class UserScores(NamedTuple):
    """One user's scores on a block of columns."""

    by_column: Pointer
    """A score for each column."""
    values: Pointer
    """The scores that may not be 0: all of `by_column` if `is_dense`, else those of the `listed` columns."""
    size: int
    """The length of `values`."""
    is_dense: bool
    ranked_count: int
    """How many of the block's columns are in the user's ranking."""


@device_function
def get_worker_rows(work: UserWorkspace, worker: int) -> UserWorkspace:
    """Return one worker's part of the workspace."""
    first, size = worker * work.stride, work.stride
    return UserWorkspace(
        size,
        work.dense_share,
        part(work.sums, first, size),
        part(work.scores, first, size),
        part(work.listed, first, size),
        part(work.spare_values, first, size),
        part(work.spare_positions, first, size),
        work.tile_stride,
        work.tile_sums,
    )


@device_function
def score_user(work: UserWorkspace, terms: ScoreTerms, user: int, queue_position: int) -> UserScores:
    """Return a user's rounded scores on the block. Call `clear_scores` when done with them."""
    block = terms.block
    sums = work.sums
    size = _DENSE
    if work.tile_stride:
        sums = part(work.tile_sums, queue_position * work.tile_stride, work.tile_stride)
        if block.tiled_count:
            for i in range(block.tiled_count):
                work.sums[block.tiled_columns[i]] = sums[i]
            sums = work.sums
    else:
        size = _add_rows(work, terms.history, user, block)
        if block.user_count:
            size = _spread_to_objects(work, terms.history, user, block, size)

    width = ranked_count = block.width
    for entry in range(terms.bonuses.indptr[user], terms.bonuses.indptr[user + 1]):
        column = terms.bonuses.indices[entry] - block.first
        if 0 <= column < width:
            sums[column] += terms.bonuses.data[entry]
            if size != _DENSE:
                work.listed[size] = column
                size += 1
    for entry in range(terms.excluded.indptr[user], terms.excluded.indptr[user + 1]):
        column = terms.excluded.indices[entry] - block.first
        if 0 <= column < width:
            sums[column] = 0.0
            ranked_count -= 1

    # `is_dense` is a comparison, because Numba would give the constants True and False two different types.
    factors = at(terms.factors, block.first)
    if size == _DENSE:
        for column in range(width):
            sums[column] = round_score(sums[column] * factors[column])
        pad_with_zeros(sums, width)
        return UserScores(sums, sums, width, width >= 0, ranked_count)
    size = _take_sums(work, size, width)
    for i in range(size):
        column = work.listed[i]
        sums[column] = work.scores[i] = round_score(work.scores[i] * factors[column])
    pad_with_zeros(work.scores, size)
    return UserScores(sums, work.scores, size, width < 0, ranked_count)


@device_function
def clear_scores(work: UserWorkspace, scores: UserScores) -> None:
    """Leave the accumulator zero for the next user."""
    if scores.is_dense:
        for column in range(scores.size):
            scores.by_column[column] = 0.0
    else:
        for i in range(scores.size):
            work.sums[work.listed[i]] = 0.0


@device_function
def round_score(value: float) -> float:
    """Round a number or a vector to 36 bits, as `round_scores` of the reference does."""
    scaled = value * (2.0**17 + 1)
    return scaled - (scaled - value)


@device_function
def pad_with_zeros(values: Pointer, size: int) -> None:
    """Write the SCAN_BLOCK zeros that must follow `size` values."""
    for i in range(0, SCAN_BLOCK, LANES):
        store(values, size + i, 0)


@device_function
def sift_down(values: Pointer, positions: Pointer, parent: int, size: int) -> None:
    """Restore a heap below `parent`. Its root is the worst: the lowest value, and of those the latest position."""
    value, position = values[parent], positions[parent]
    child = 2 * parent + 1
    while child < size:
        sibling = min(child + 1, size - 1)
        is_tied = values[sibling] == values[child]
        child += (values[sibling] < values[child]) | (is_tied & (positions[sibling] > positions[child]))
        if (value < values[child]) | ((value == values[child]) & (position > positions[child])):
            break
        values[parent], positions[parent] = values[child], positions[child]
        parent, child = child, 2 * child + 1
    values[parent], positions[parent] = value, position


@device_function
def sort_descending(values: Pointer, positions: Pointer, size: int) -> None:
    """Heapsort both arrays by falling value. Of equal values, the earlier position comes first."""
    # The first size // 2 steps build the heap, and the others take it apart. One loop keeps the machine code small.
    for step in range(size + size // 2 - 1, 0, -1):
        if step < size:
            values[0], values[step] = values[step], values[0]
            positions[0], positions[step] = positions[step], positions[0]
        sift_down(values, positions, max(step - size, 0), min(step, size))


def sum_tiles(
    worker: int, queue: WorkQueue, history: Csr, tiles: Pointer, height: int, user_count: int, work: UserWorkspace
) -> None:
    """Kernel: fill `work.tile_sums` from a block of dense tiles, each of `height` rows.

    The queue holds the tiles' numbers, and the columns of `history` are rows of the tiles. All users go over one tile
    while it is in the cache, and a user's sums stay in four registers.
    """
    for number in claim_rows(queue):
        tile = part(tiles, number * height * TILE, height * TILE)
        for user in range(user_count):
            a = b = c = d = simd.filled(tile, 0.0)
            for entry in range(history.indptr[user], history.indptr[user + 1]):
                row = np.int64(history.indices[entry]) * TILE
                weight = history.data[entry]
                a = a + load(tile, row) * weight
                b = b + load(tile, row + LANES) * weight
                c = c + load(tile, row + 2 * LANES) * weight
                d = d + load(tile, row + 3 * LANES) * weight
            first = user * work.tile_stride + number * TILE
            store(work.tile_sums, first, a)
            store(work.tile_sums, first + LANES, b)
            store(work.tile_sums, first + 2 * LANES, c)
            store(work.tile_sums, first + 3 * LANES, d)


def fill_tiles(worker: int, queue: WorkQueue, strip: Csr, by_target: bool, block: ColumnBlock, height: int) -> None:
    """Kernel: copy a strip into the block's tiles.

    The strip holds the rows of the queue's objects or, if `by_target`, their columns. The last row of a tile stays
    zero, for the objects that no user has.
    """
    for index in claim_rows(queue):
        strip_object = queue.rows[index]
        for entry in range(strip.indptr[index], strip.indptr[index + 1]):
            other = np.int64(strip.indices[entry])
            row = block.row_of[other if by_target else strip_object]
            column = (strip_object if by_target else other) - block.first
            if 0 <= column < block.width and row < height - 1:
                block.tiles[(column // TILE * height + row) * TILE + column % TILE] = strip.data[entry]


@device_function
def _choose_accumulator(work: UserWorkspace, term_count: int, width: int) -> int:
    return _DENSE if term_count > work.dense_share * width else 0


@device_function
def _add_rows(work: UserWorkspace, history: Csr, user: int, block: ColumnBlock) -> int:
    """Add the weighted rows of the user's objects to `work.sums`. Return the number of listed columns, or _DENSE."""
    indptr, indices, data = block.rows
    sums = work.sums
    term_count = 0
    for link in range(history.indptr[user], history.indptr[user + 1]):
        row = block.row_of[history.indices[link]]
        term_count += indptr[row + 1] - indptr[row]
        prefetch(at(indices, indptr[row]))
        prefetch(at(data, indptr[row]))
    size = _choose_accumulator(work, term_count, block.user_count if block.user_count else block.width)
    for link in range(history.indptr[user], history.indptr[user + 1]):
        row = block.row_of[history.indices[link]]
        weight = history.data[link]
        if size == _DENSE:
            for entry in range(indptr[row], indptr[row + 1]):
                sums[indices[entry]] += weight * data[entry]
            continue
        for entry in range(indptr[row], indptr[row + 1]):
            column = indices[entry]
            before = sums[column]
            work.listed[size] = column
            size += before == 0  # without a branch: the column stays listed only if it is new
            sums[column] = before + weight * data[entry]
    return size


@device_function
def _spread_to_objects(work: UserWorkspace, history: Csr, user: int, block: ColumnBlock, size: int) -> int:
    """Take the second of two steps: replace the users' sums by their objects' sums. Return as `_add_rows` does."""
    first, stop = history.indptr[user], history.indptr[user + 1]
    rows, sums = block.rows, work.sums
    # An object gives itself nothing, so the user's own objects get their sums less what they sent.
    for link in range(first, stop):
        row = block.row_of[history.indices[link]]
        total = 0.0
        for entry in range(rows.indptr[row], rows.indptr[row + 1]):
            total += sums[rows.indices[entry]] - history.data[link] * rows.data[entry]
        work.spare_values[link - first] = total

    reached_count = _take_sums(work, size, block.user_count)
    reached, indptr, indices = work.spare_positions, block.user_objects.indptr, block.user_objects.indices
    term_count = 0
    for i in range(reached_count):
        reached[i] = other_user = work.listed[i]
        term_count += indptr[other_user + 1] - indptr[other_user]
    size = _choose_accumulator(work, term_count, block.width)
    for i in range(reached_count):
        other_user, amount = reached[i], work.scores[i]
        prefetch(at(indptr, reached[min(i + 2 * _PREFETCH_DISTANCE, reached_count - 1)]))
        coming = at(indices, indptr[reached[min(i + _PREFETCH_DISTANCE, reached_count - 1)]])
        for line in range(4):
            prefetch(at(coming, line * per_cache_line(indices)))
        if size == _DENSE:
            for entry in range(indptr[other_user], indptr[other_user + 1]):
                sums[indices[entry]] += amount
            continue
        for entry in range(indptr[other_user], indptr[other_user + 1]):
            column = indices[entry]
            work.listed[size] = column
            size += sums[column] == 0
            sums[column] += amount

    for link in range(first, stop):
        sums[history.indices[link]] = work.spare_values[link - first]
    return size


@device_function
def _take_sums(work: UserWorkspace, size: int, width: int) -> int:
    """Move the sums that are not 0 from the accumulator to `listed` and `scores`, and return their number."""
    if size == _DENSE:
        size = 0
        for first in range(0, width, SCAN_BLOCK):
            bits = 0
            for i in range(0, SCAN_BLOCK, LANES):
                bits |= simd.bits_above(load(as_integers(work.sums), first + i) & (2**63 - 1), 0) << i
            if bits:
                size += list_bits(bits, first, at(work.listed, size))
    count = 0
    for i in range(size):  # a sum that came back to 0 on the way is listed twice
        column = work.listed[i]
        value = work.sums[column]
        work.sums[column] = 0.0
        work.listed[count], work.scores[count] = column, value
        count += value != 0
    return count
