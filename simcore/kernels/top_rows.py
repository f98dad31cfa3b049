"""The kernels for top-k rows."""

from typing import NamedTuple

from simcore.kernels.gathering import clear_swept, gather, own_rows, take
from simcore.kernels.ordering import order_columns
from simcore.kernels.pointers import Pointer, at, claim_next, move
from simcore.kernels.records import Array
from simcore.kernels.scorers import score_row
from simcore.kernels.selecting import select


class TopRows(NamedTuple):
    """Room for each row from `starts`, in one run of `room` entries for each measure."""

    k: int
    starts: Array
    room: int
    lengths: Array
    columns: Array
    values: Array


def top_rows(worker: int, given: Pointer) -> None:
    g, s, work, q, o = given[0]
    w = own_rows(work, s, worker)
    while True:
        first = claim_next(q.cursor, q.step)
        if first >= q.size:
            break
        for i in range(first, min(first + q.step, q.size)):
            row = q.rows[i]
            size = gather(g, s, w, row)
            swept = size < 0
            if swept:
                size = g.width
            else:
                take(s, w, w.listed, size, 0)
            for index in range(s.measure_count):
                score_row(s, w, index, g.rank_of[row], size, swept, False, w.scores)
                kept = select(w, size, swept, g.object_at, o.k)[0]
                order_columns(w, kept, g.object_count)
                start = index * o.room + o.starts[i]
                columns, values = at(o.columns, start), at(o.values, start)
                for place in range(kept):
                    position = w.order[place]
                    columns[place], values[place] = w.kept_columns[position], w.kept_scores[position]
                o.lengths[index * q.size + i] = kept
            if swept:
                clear_swept(g, s, w, 0)


def close_gaps(worker: int, given: Pointer) -> None:
    """Moves rows that came out shorter than their room together, in place."""
    row_count, room_starts, starts, columns, values = given[0]
    for row in range(row_count):
        source, target = room_starts[row], starts[row]
        if source != target:
            size = starts[row + 1] - target
            move(at(columns, target), at(columns, source), size)
            move(at(values, target), at(values, source), size)
