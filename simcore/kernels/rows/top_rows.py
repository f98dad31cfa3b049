"""The kernels for top-k rows."""

from typing import NamedTuple

import numpy as np

from simcore.kernels.jit.batches import claimed
from simcore.kernels.jit.compiler import inner
from simcore.kernels.jit.pointers import Pointer, at, move
from simcore.kernels.rows.accumulators import clear_swept, gather, own_rows, take
from simcore.kernels.rows.arguments import Array
from simcore.kernels.rows.column_order import order_columns
from simcore.kernels.rows.ordered_rows import gather_in_order
from simcore.kernels.rows.scorers import score_row
from simcore.kernels.rows.sieve import LARGEST_SIFTED_DEGREE, sift
from simcore.kernels.rows.top_k import select, select_in_order


class TopRows(NamedTuple):
    """The queue holds the first row of each group of twins; most groups are a single row."""

    k: int
    sift_work: int
    """A listed row with more work than this is sifted."""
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
def _write(out: TopRows, index: int, group: int, kept: int, columns: Pointer, values: Pointer) -> None:
    """Twins share their best k + 1, themselves included. Each drops itself or, if it is not there, the worst."""
    twins, worst = _are_twins(out, group), 0
    if twins:
        for place in range(kept):
            worst = place if values[place] <= values[worst] else worst
    for member in range(out.groups[group], out.groups[group + 1]):
        i, dropped = out.members[member], kept
        if twins:
            itself, dropped = np.int32(out.rows[i]), 0
            for place in range(kept):
                dropped += columns[place] < itself
            if dropped == kept or columns[dropped] != itself:
                dropped = worst if kept > out.k else kept
        start, rest = index * out.room + out.starts[i], max(kept - dropped - 1, 0)
        move(at(out.columns, start), columns, dropped)
        move(at(out.values, start), values, dropped)
        if rest:
            move(at(out.columns, start + dropped), at(columns, dropped + 1), rest)
            move(at(out.values, start + dropped), at(values, dropped + 1), rest)
        out.lengths[index * out.row_count + i] = dropped + rest


@inner
def _are_twins(out: TopRows, group: int) -> bool:
    return out.groups[group + 1] - out.groups[group] > 1


def top_rows(worker: int, given: Pointer) -> None:
    """Selects first, and then orders the few columns that are kept."""
    g, s, work, q, o = given[0]
    w = own_rows(work, s, worker)
    for group in claimed(q):
        row, twins, swept = q.rows[group], _are_twins(o, group), False
        degree = g.object_starts[row + 1] - g.object_starts[row]
        if o.sift_work < g.work[row] <= g.sweep_work and degree < LARGEST_SIFTED_DEGREE:
            size = sift(g, s, w, row, twins, o.k)
        else:
            size = gather(g, s, w, row, twins)
            if size < 0:
                size, swept = g.width, True
            else:
                take(s, w, w.listed, size, False)
        for index in range(s.measure_count):
            score_row(s, w, index, g.rank_of[row], size, swept, False, w.scores)
            kept = select(w, size, swept, g.object_at, o.k + twins)[0]
            order_columns(w, kept, g.object_count)
            for place in range(kept):
                w.columns[place], w.scores[place] = w.kept_columns[w.order[place]], w.kept_scores[w.order[place]]
            _write(o, index, group, kept, w.columns, w.scores)
        if swept:
            clear_swept(g, s, w, 0)


def top_rows_in_order(worker: int, given: Pointer) -> None:
    """Orders the whole row once, for all its measures."""
    g, s, work, q, o = given[0]
    w = own_rows(work, s, worker)
    for group in claimed(q):
        row, twins = q.rows[group], _are_twins(o, group)
        size = gather_in_order(g, s, w, row, twins)
        for index in range(s.measure_count):
            score_row(s, w, index, g.rank_of[row], size, False, False, w.scores)
            _write(o, index, group, select_in_order(w, size, w.columns, o.k + twins), w.kept_columns, w.kept_scores)


def close_gaps(worker: int, given: Pointer) -> None:
    """Moves rows that came out shorter than their room together. Each worker has a run of them in one array."""
    cuts, room_starts, starts, room_columns, room_values, columns, values = given[0]
    run, has_values = worker // 2, worker % 2
    for row in range(cuts[run], cuts[run + 1]):
        source, target, size = room_starts[row], starts[row], starts[row + 1] - starts[row]
        if has_values:
            move(at(values, target), at(room_values, source), size)
        else:
            move(at(columns, target), at(room_columns, source), size)
