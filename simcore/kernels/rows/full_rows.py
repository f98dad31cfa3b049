"""The kernel for whole rows. It runs twice: once to count each row's columns, once to fill them in."""

from typing import NamedTuple

from simcore.kernels.jit.batches import claimed
from simcore.kernels.jit.pointers import Pointer, at, move
from simcore.kernels.rows.accumulators import own_rows
from simcore.kernels.rows.arguments import Array
from simcore.kernels.rows.ordered_rows import gather_in_order
from simcore.kernels.rows.scorers import score_row


class FullRows(NamedTuple):
    """One pattern, c > 0, and one run of `room` values for each measure."""

    starts: Array
    room: int
    lengths: Array
    columns: Array
    values: Array


def full_rows(worker: int, given: Pointer) -> None:
    g, s, work, q, o = given[0]
    w = own_rows(work, s, worker)
    for i in claimed(q):
        o.lengths[i] = size = gather_in_order(g, s, w, q.rows[i], False)
        if s.measure_count:
            move(at(o.columns, o.starts[i]), w.columns, size)
        for index in range(s.measure_count):
            values = at(o.values, index * o.room + o.starts[i])
            score_row(s, w, index, g.rank_of[q.rows[i]], size, False, False, values)


def drop_zeros(worker: int, given: Pointer) -> None:
    """Moves the values that are not 0 together, in place, and writes their pattern."""
    row_count, starts, old_columns, scores, kept_starts, new_columns = given[0]
    kept = 0
    for row in range(row_count):
        for place in range(starts[row], starts[row + 1]):
            value = scores[place]
            scores[kept], new_columns[kept] = value, old_columns[place]
            kept += value != 0
        kept_starts[row + 1] = kept
