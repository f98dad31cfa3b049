"""The kernels that find where the top-n filters stop.

The kernels that sort a row's entries by the first n of a filter that keeps them.
"""

import math

import numpy as np

from simcore.kernels.jit.compiler import device_function
from simcore.kernels.jit.launcher import WorkQueue, claim_rows
from simcore.kernels.jit.pointers import Pointer, at, move, part
from simcore.kernels.sampling import mix
from simcore.kernels.users.user_scores import UserWorkspace, get_worker_rows
from simcore_fallback.links import Csr
from simcore_fallback.user_scoring import TopNThresholds


def join_rows(
    worker: int, cuts: Pointer, rooms: Pointer, one: Csr, other: Csr, either: bool, out: Csr, others: Pointer
) -> None:
    """Merges each row of the one with that of the other, without a branch.

    A worker's entries follow its place in `rooms`, with one to spare. `out.starts` gets the rows' lengths.
    """
    size = rooms[worker]
    for row in range(cuts[worker], cuts[worker + 1]):
        before = size
        i, stop, j, other_stop = one.indptr[row], one.indptr[row + 1], other.indptr[row], other.indptr[row + 1]
        while i < stop and j < other_stop:
            a, b = one.indices[i], other.indices[j]
            out.indices[size] = min(a, b)
            out.data[size], others[size] = one.data[i] * (a <= b), other.data[j] * (b <= a)
            size += (a == b) | either
            i, j = i + (a <= b), j + (b <= a)
        for place in range(i, stop if either else i):
            out.indices[size], out.data[size], others[size] = one.indices[place], one.data[place], 0.0
            size += 1
        for place in range(j, other_stop if either else j):
            out.indices[size], out.data[size], others[size] = other.indices[place], 0.0, other.data[place]
            size += 1
        out.indptr[row] = size - before


@device_function
def _select(values: Pointer, ties: Pointer, high: int, wanted: int) -> None:
    """Quickselect among the first `high` entries: puts the wanted one in its place, and the smaller ones before it."""
    low, state = 0, high
    while high - low > 1:
        state = (state * 1103515245 + 12345) & (2**31 - 1)  # so that no order of the entries is a slow one
        pick, below = low + ((state * (high - low)) >> 31), low
        pivot, tie = values[pick], ties[pick]
        values[pick], ties[pick] = values[high - 1], ties[high - 1]
        for i in range(low, high - 1):
            value, its_tie = values[i], ties[i]
            values[i], ties[i] = values[below], ties[below]
            values[below], ties[below] = value, its_tie
            below += (value < pivot) | ((value == pivot) & (its_tie < tie))
        values[high - 1], ties[high - 1] = values[below], ties[below]
        values[below], ties[below] = pivot, tie
        if wanted <= below:
            high = below
        if wanted >= below:
            low = below + 1


def find_nth_smallest(
    worker: int, queue: WorkQueue, workspace: UserWorkspace, rows: Csr, per_row: int, counts: Pointer, out: Csr
) -> None:
    """The largest count comes first, and each further one searches only what lies below the last."""
    work = get_worker_rows(workspace, worker)
    for row in claim_rows(queue):
        first, size = rows.indptr[row], rows.indptr[row + 1] - rows.indptr[row]
        move(work.scores, at(rows.data, first), size)
        move(work.places, at(rows.indices, first), size)
        for i in range((row + 1) * per_row - 1, row * per_row - 1, -1):
            out.data[i] = math.inf if counts[i] else -math.inf
            if 0 < counts[i] <= size:
                _select(work.scores, work.places, size, counts[i] - 1)
                size = counts[i]
                out.data[i], out.indices[i] = work.scores[size - 1], work.places[size - 1]


TIE_SHIFT = 33
SPARE = 32
"""Each worker's places for its cursors, and for the entries that are dropped. There are fewer grades."""


@device_function
def _draw(key: np.uint64, source: int, target: int, shift: int) -> np.uint64:
    drawn: np.uint64 = mix(mix(key ^ np.uint64(source)) + np.uint64(target)) >> np.uint64(shift)
    return drawn


def hash_pairs(
    worker: int,
    queue: WorkQueue,
    key: Pointer,
    objects: Pointer,
    block: Csr,
    by_target: bool,
    shift: int,
    draws: Pointer,
) -> None:
    for row in claim_rows(queue):
        own, seed = objects[row], key[0]
        for entry in range(block.indptr[row], block.indptr[row + 1]):
            other = np.int64(block.indices[entry])
            draws[entry] = _draw(seed, other, own, shift) if by_target else _draw(seed, own, other, shift)


def assign_levels(
    worker: int,
    queue: WorkQueue,
    sources: Pointer,
    block: Csr,
    priorities: Pointer,
    limits: TopNThresholds,
    grades: int,
    graded: Pointer,
    lengths: Pointer,
) -> None:
    """What is dropped gets the grade `grades`. `lengths` counts each row's entries of the others."""
    for row in claim_rows(queue):
        for entry in range(block.indptr[row], block.indptr[row + 1]):
            target, priority = np.int64(block.indices[entry]), priorities[entry]
            last, grade, level = at(limits.priorities, target * limits.size), 0, 0
            for n in range(limits.size):
                grade, level = grade + (priority > last[n]), level + (priority >= last[n])
            for n in range(grade, level):
                tie = np.int64(_draw(limits.key[0], sources[row], target, TIE_SHIFT))
                grade += (tie if limits.drawn else sources[row]) > limits.ties[target * limits.size + n]
            graded[entry] = min(grade, grades) if block.data[entry] != 0 else grades
        for grade in range(grades):
            length = 0
            for entry in range(block.indptr[row], block.indptr[row + 1]):
                length += graded[entry] == grade
            lengths[row * grades + grade] = length


def sort_by_level(
    worker: int, queue: WorkQueue, block: Csr, graded: Pointer, grades: int, cursors: Pointer, out: Csr
) -> None:
    cursors = part(cursors, worker * SPARE, SPARE)
    cursors[grades] = out.indptr[queue.size * grades] + worker * SPARE
    for row in claim_rows(queue):
        for grade in range(grades):
            cursors[grade] = out.indptr[row * grades + grade]
        for entry in range(block.indptr[row], block.indptr[row + 1]):
            grade = graded[entry]
            place = cursors[grade]
            out.indices[place], out.data[place] = block.indices[entry], block.data[entry]
            cursors[grade] = place + (grade < grades)
