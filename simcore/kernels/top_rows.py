"""The kernels for top-k rows."""

from typing import NamedTuple

import numpy as np

from simcore.kernels.compiling import inner
from simcore.kernels.gathering import clear_swept, gather, own_rows, take
from simcore.kernels.ordering import order_columns
from simcore.kernels.pointers import Pointer, at, move
from simcore.kernels.queueing import claim_batch
from simcore.kernels.records import Array, Workspace
from simcore.kernels.scorers import score_row
from simcore.kernels.selecting import select


class TopRows(NamedTuple):
    """The queue holds the first row of each group of twins; most groups are a single row."""

    k: int
    row_count: int
    rows: Array
    members: Array
    groups: Array
    """Group g's rows are at the positions `members[groups[g] : groups[g + 1]]` of `rows`."""
    starts: Array
    room: int
    """Each row has room from its start, in one run of `room` entries for each measure."""
    lengths: Array
    columns: Array
    values: Array


@inner
def _write(work: Workspace, kept: int, columns: Pointer, values: Pointer) -> None:
    for place in range(kept):
        position = work.order[place]
        columns[place], values[place] = work.kept_columns[position], work.kept_scores[position]


@inner
def _write_twins(work: Workspace, kept: int, out: TopRows, index: int, group: int) -> None:
    """Twins share their best k + 1, themselves included. Each drops itself or, if it is not there, the worst."""
    columns, values, worst = work.spare, work.scores, 0
    _write(work, kept, columns, values)
    for place in range(kept):
        worst = place if values[place] <= values[worst] else worst
    for member in range(out.groups[group], out.groups[group + 1]):
        i = out.members[member]
        itself, dropped = np.int32(out.rows[i]), 0
        for place in range(kept):
            dropped += columns[place] < itself
        if dropped == kept or columns[dropped] != itself:
            dropped = worst if kept > out.k else kept
        start, rest = index * out.room + out.starts[i], max(kept - dropped - 1, 0)
        move(at(out.columns, start), columns, dropped)
        move(at(out.values, start), values, dropped)
        move(at(out.columns, start + dropped), at(columns, dropped + 1), rest)
        move(at(out.values, start + dropped), at(values, dropped + 1), rest)
        out.lengths[index * out.row_count + i] = dropped + rest


def top_rows(worker: int, given: Pointer) -> None:
    g, s, work, q, o = given[0]
    w = own_rows(work, s, worker)
    while True:
        batch = claim_batch(q)
        if batch < 0:
            break
        for group in range(q.cuts[batch], q.cuts[batch + 1]):
            row, twins = q.rows[group], o.groups[group + 1] - o.groups[group] > 1
            size = gather(g, s, w, row, twins)
            swept = size < 0
            if swept:
                size = g.width
            else:
                take(s, w, w.listed, size, False)
            for index in range(s.measure_count):
                score_row(s, w, index, g.rank_of[row], size, swept, False, w.scores)
                kept = select(w, size, swept, g.object_at, o.k + twins)[0]
                order_columns(w, kept, g.object_count)
                if twins:
                    _write_twins(w, kept, o, index, group)
                else:
                    i = o.members[o.groups[group]]
                    start = index * o.room + o.starts[i]
                    _write(w, kept, at(o.columns, start), at(o.values, start))
                    o.lengths[index * o.row_count + i] = kept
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
