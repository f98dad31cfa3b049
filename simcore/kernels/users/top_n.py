"""The kernels of the top-n filters, which keep n sources for each target.

They join two samples' rows, find each column's n-th source by quickselect, and sort a row's entries by the first
level, or value of n, that keeps them. `fallback/user_scoring.py` says what each step computes.
"""

import math

import numpy as np

from simcore.kernels.jit.compiler import device_function
from simcore.kernels.jit.launcher import WorkQueue, claim_rows
from simcore.kernels.jit.pointers import Pointer, at, move, part
from simcore.kernels.sampling import mix
from simcore.kernels.users.user_scores import UserWorkspace, get_worker_rows
from simcore_fallback.links import Csr
from simcore_fallback.user_scoring import TIE_SHIFT, TopNThresholds

CURSORS_PER_WORKER = 32
"""More than there are levels. It also keeps the workers' cursors in different lines of the cache."""


def join_rows(
    worker: int, cuts: Pointer, offsets: Pointer, left: Csr, right: Csr, outer: bool, out: Csr, right_values: Pointer
) -> None:
    """Kernel: merge each row of `left` with that of `right`, without a branch.

    A worker takes the rows between two `cuts`, and writes to `out` and `right_values` from its place in `offsets` on,
    which has one entry to spare. `out.indptr` gets the rows' lengths.
    """
    size = offsets[worker]
    for row in range(cuts[worker], cuts[worker + 1]):
        row_start = size
        i, left_stop = left.indptr[row], left.indptr[row + 1]
        j, right_stop = right.indptr[row], right.indptr[row + 1]
        while i < left_stop and j < right_stop:
            a, b = left.indices[i], right.indices[j]
            out.indices[size] = min(a, b)
            out.data[size] = left.data[i] * (a <= b)
            right_values[size] = right.data[j] * (b <= a)
            size += (a == b) | outer
            i += a <= b
            j += b <= a
        if outer:
            for entry in range(i, left_stop):
                out.indices[size], out.data[size], right_values[size] = left.indices[entry], left.data[entry], 0.0
                size += 1
            for entry in range(j, right_stop):
                out.indices[size], out.data[size], right_values[size] = right.indices[entry], 0.0, right.data[entry]
                size += 1
        out.indptr[row] = size - row_start


def find_nth_smallest(
    worker: int, queue: WorkQueue, workspace: UserWorkspace, rows: Csr, per_row: int, counts: Pointer, out: Csr
) -> None:
    """Kernel: for each of a row's `per_row` ascending `counts`, write the n-th smallest value and its column to `out`.

    The largest count comes first, and each further one searches only what lies below the last.
    """
    work = get_worker_rows(workspace, worker)
    values, columns = work.scores, work.spare_positions
    for row in claim_rows(queue):
        first = rows.indptr[row]
        size = rows.indptr[row + 1] - first
        move(values, at(rows.data, first), size)
        move(columns, at(rows.indices, first), size)
        for i in range((row + 1) * per_row - 1, row * per_row - 1, -1):
            out.data[i] = math.inf if counts[i] else -math.inf
            if 0 < counts[i] <= size:
                _quickselect(values, columns, size, counts[i] - 1)
                size = counts[i]
                out.data[i], out.indices[i] = values[size - 1], columns[size - 1]


@device_function
def _quickselect(values: Pointer, ties: Pointer, high: int, wanted: int) -> None:
    """Among the first `high` entries, put the wanted one in its sorted position, and the smaller ones before it."""
    low = 0
    random_state = high
    while high - low > 1:
        random_state = (random_state * 1103515245 + 12345) & (2**31 - 1)  # so that no order is a slow one
        pick = low + ((random_state * (high - low)) >> 31)
        pivot, pivot_tie = values[pick], ties[pick]
        values[pick], ties[pick] = values[high - 1], ties[high - 1]
        below = low
        for i in range(low, high - 1):
            value, tie = values[i], ties[i]
            values[i], ties[i] = values[below], ties[below]
            values[below], ties[below] = value, tie
            below += (value < pivot) | ((value == pivot) & (tie < pivot_tie))
        values[high - 1], ties[high - 1] = values[below], ties[below]
        values[below], ties[below] = pivot, pivot_tie
        if wanted <= below:
            high = below
        if wanted >= below:
            low = below + 1


def hash_pairs(
    worker: int, queue: WorkQueue, key: Pointer, objects: Pointer, block: Csr, by_target: bool, shift: int, out: Pointer
) -> None:
    """Kernel: write a hash of each entry's source and target to `out`. The block's rows are those of `objects`."""
    for row in claim_rows(queue):
        row_object, seed = objects[row], key[0]
        for entry in range(block.indptr[row], block.indptr[row + 1]):
            other = np.int64(block.indices[entry])
            source, target = (other, row_object) if by_target else (row_object, other)
            out[entry] = _hash_pair(seed, source, target, shift)


@device_function
def _hash_pair(key: np.uint64, source: int, target: int, shift: int) -> np.uint64:
    hashed: np.uint64 = mix(mix(key ^ np.uint64(source)) + np.uint64(target)) >> np.uint64(shift)
    return hashed


def assign_levels(
    worker: int,
    queue: WorkQueue,
    sources: Pointer,
    block: Csr,
    priorities: Pointer,
    thresholds: TopNThresholds,
    levels: int,
    entry_levels: Pointer,
    lengths: Pointer,
) -> None:
    """Kernel: write to `entry_levels` the first level that keeps each entry, or `levels` if it is dropped.

    The block's rows are those of `sources`. `lengths` gets the number of each row's entries at each level.
    """
    count = thresholds.level_count
    for row in claim_rows(queue):
        for entry in range(block.indptr[row], block.indptr[row + 1]):
            target = np.int64(block.indices[entry])
            priority = priorities[entry]
            last_priorities = at(thresholds.priorities, target * count)
            level = past_tied_levels = 0
            for n in range(count):
                level += priority > last_priorities[n]
                past_tied_levels += priority >= last_priorities[n]
            for n in range(level, past_tied_levels):
                hashed = np.int64(_hash_pair(thresholds.key[0], sources[row], target, TIE_SHIFT))
                level += (hashed if thresholds.hashes_ties else sources[row]) > thresholds.ties[target * count + n]
            entry_levels[entry] = min(level, levels) if block.data[entry] != 0 else levels
        for level in range(levels):
            length = 0
            for entry in range(block.indptr[row], block.indptr[row + 1]):
                length += entry_levels[entry] == level
            lengths[row * levels + level] = length


def sort_by_level(
    worker: int, queue: WorkQueue, block: Csr, entry_levels: Pointer, levels: int, cursors: Pointer, out: Csr
) -> None:
    """Kernel: copy each entry to the row of `out` for its row and level (a counting sort).

    `cursors` is scratch. To spare a branch, dropped entries are written to a slot past the end of `out`.
    """
    cursors = part(cursors, worker * CURSORS_PER_WORKER, CURSORS_PER_WORKER)
    cursors[levels] = out.indptr[queue.size * levels] + worker * CURSORS_PER_WORKER
    for row in claim_rows(queue):
        for level in range(levels):
            cursors[level] = out.indptr[row * levels + level]
        for entry in range(block.indptr[row], block.indptr[row + 1]):
            level = entry_levels[entry]
            slot = cursors[level]
            out.indices[slot], out.data[slot] = block.indices[entry], block.data[entry]
            cursors[level] = slot + (level < levels)
