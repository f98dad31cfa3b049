"""The kernels for top-k rows."""

from typing import NamedTuple

import numpy as np

from simcore.kernels.jit.batches import Queue, claimed
from simcore.kernels.jit.compiler import inner
from simcore.kernels.jit.pointers import Pointer, at, move
from simcore.kernels.rows.accumulators import clear_swept, forget, gather, own_rows, take
from simcore.kernels.rows.arguments import Array, Graph, Scoring, Workspace
from simcore.kernels.rows.column_order import order_columns
from simcore.kernels.rows.ordered_rows import gather_in_order
from simcore.kernels.rows.scorers import score_row
from simcore.kernels.rows.top_k import select, select_in_order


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
    with_overlaps: bool
    overlaps: Array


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
def _write_overlaps(out: TopRows, index: int, group: int, rank_of: Pointer, counts: Pointer) -> None:
    for member in range(out.groups[group], out.groups[group + 1]):
        start = index * out.room + out.starts[out.members[member]]
        for place in range(start, start + out.lengths[index * out.row_count + out.members[member]]):
            out.overlaps[place] = counts[rank_of[out.columns[place]]]


@inner
def _are_twins(out: TopRows, group: int) -> bool:
    return out.groups[group + 1] - out.groups[group] > 1


def top_rows(worker: int, graph: Graph, scoring: Scoring, workspaces: Workspace, queue: Queue, out: TopRows) -> None:
    """Selects first, and then orders the few columns that are kept."""
    work = own_rows(workspaces, scoring, worker)
    for group in claimed(queue):
        row, twins = queue.rows[group], _are_twins(out, group)
        size = gather(graph, scoring, work, row, twins)
        swept = size < 0
        if swept:
            size = graph.width
        else:
            take(scoring, work, work.listed, size, False, out.with_overlaps != 0)
        for index in range(scoring.measure_count):
            score_row(scoring, work, index, graph.rank_of[row], size, swept, False, work.scores)
            kept = select(work, size, swept, graph.object_at, out.k + twins)[0]
            order_columns(work, kept, graph.object_count)
            for place in range(kept):
                work.columns[place], work.scores[place] = (
                    work.kept_columns[work.order[place]],
                    work.kept_scores[work.order[place]],
                )
            _write(out, index, group, kept, work.columns, work.scores)
            if out.with_overlaps:
                _write_overlaps(out, index, group, graph.rank_of, work.counts)
        if swept:
            clear_swept(graph, scoring, work, 0)
        elif out.with_overlaps:
            for i in range(size):
                forget(scoring, work, work.listed[i])


def top_rows_in_order(
    worker: int, graph: Graph, scoring: Scoring, workspaces: Workspace, queue: Queue, out: TopRows
) -> None:
    """Orders the whole row once, for all its measures."""
    work = own_rows(workspaces, scoring, worker)
    for group in claimed(queue):
        row, twins = queue.rows[group], _are_twins(out, group)
        size = gather_in_order(graph, scoring, work, row, twins)
        for index in range(scoring.measure_count):
            score_row(scoring, work, index, graph.rank_of[row], size, False, False, work.scores)
            _write(
                out,
                index,
                group,
                select_in_order(work, size, work.columns, out.k + twins),
                work.kept_columns,
                work.kept_scores,
            )


def close_gaps(
    worker: int,
    cuts: Pointer,
    room_starts: Pointer,
    starts: Pointer,
    array_count: int,
    widths: Pointer,
    rooms: tuple[Pointer, ...],
    arrays: tuple[Pointer, ...],
) -> None:
    """Moves rows that came out shorter than their room together. Each worker has a run of them in one array."""
    run, array = divmod(worker, array_count)
    source, target, width = rooms[array], arrays[array], widths[array]
    for row in range(cuts[run], cuts[run + 1]):
        size = starts[row + 1] - starts[row]
        move(at(target, width * starts[row]), at(source, width * room_starts[row]), width * size)
