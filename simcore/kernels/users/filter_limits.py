"""The kernels that find where the top-n filters stop."""

import math

from simcore.kernels.jit.batches import Queue, claimed
from simcore.kernels.jit.compiler import inner
from simcore.kernels.jit.pointers import Pointer, at, move
from simcore.kernels.users.user_scores import Workspace, own_part
from simcore_fallback.products import Csr


def pair_rows(
    worker: int, cuts: Pointer, rooms: Pointer, one: Csr, other: Csr, either: bool, out: Csr, others: Pointer
) -> None:
    """Merges each row of the one with that of the other, without a branch.

    A worker's entries follow its place in `rooms`, with one to spare. `out.starts` gets the rows' lengths.
    """
    size = rooms[worker]
    for row in range(cuts[worker], cuts[worker + 1]):
        before = size
        i, stop, j, other_stop = one.starts[row], one.starts[row + 1], other.starts[row], other.starts[row + 1]
        while i < stop and j < other_stop:
            a, b = one.columns[i], other.columns[j]
            out.columns[size] = min(a, b)
            out.values[size], others[size] = one.values[i] * (a <= b), other.values[j] * (b <= a)
            size += (a == b) | either
            i, j = i + (a <= b), j + (b <= a)
        for place in range(i, stop if either else i):
            out.columns[size], out.values[size], others[size] = one.columns[place], one.values[place], 0.0
            size += 1
        for place in range(j, other_stop if either else j):
            out.columns[size], out.values[size], others[size] = other.columns[place], 0.0, other.values[place]
            size += 1
        out.starts[row] = size - before


@inner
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


def nth_smallest(
    worker: int, queue: Queue, workspace: Workspace, rows: Csr, per_row: int, counts: Pointer, out: Csr
) -> None:
    """The largest count comes first, and each further one searches only what lies below the last."""
    work = own_part(workspace, worker)
    for row in claimed(queue):
        first, size = rows.starts[row], rows.starts[row + 1] - rows.starts[row]
        move(work.scores, at(rows.values, first), size)
        move(work.places, at(rows.columns, first), size)
        for i in range((row + 1) * per_row - 1, row * per_row - 1, -1):
            out.values[i] = math.inf if counts[i] else -math.inf
            if 0 < counts[i] <= size:
                _select(work.scores, work.places, size, counts[i] - 1)
                size = counts[i]
                out.values[i], out.columns[i] = work.scores[size - 1], work.places[size - 1]
