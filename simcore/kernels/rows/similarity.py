"""The kernels for top-k rows.

The kernel for whole rows. It runs twice: once to count each row's columns, once to fill them in.

The kernel for given pairs: their scores, and how they stand in their rows.
"""

from typing import NamedTuple

import numpy as np

from simcore.kernels.jit.compiler import device_function
from simcore.kernels.jit.launcher import WorkQueue, claim_rows
from simcore.kernels.jit.pointers import Pointer, as_integers, at, move
from simcore.kernels.rows.accumulators import (
    accumulate_dense,
    accumulate_in_order,
    accumulate_row,
    clear_column,
    clear_dense,
    get_worker_rows,
    take_accumulators,
)
from simcore.kernels.rows.arguments import Array, BipartiteIndex, RowWorkspace, ScoringTables
from simcore.kernels.rows.formula_loops import score_row
from simcore.kernels.rows.top_k import order_columns, select_top_k, select_top_k_in_order
from simcore.kernels.rows.two_samples import add_up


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


@device_function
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


@device_function
def _write_overlaps(out: TopRows, index: int, group: int, rank_of: Pointer, counts: Pointer) -> None:
    for member in range(out.groups[group], out.groups[group + 1]):
        start = index * out.room + out.starts[out.members[member]]
        for place in range(start, start + out.lengths[index * out.row_count + out.members[member]]):
            out.overlaps[place] = counts[rank_of[out.columns[place]]]


@device_function
def _are_twins(out: TopRows, group: int) -> bool:
    return out.groups[group + 1] - out.groups[group] > 1


def compute_top_rows(
    worker: int, graph: BipartiteIndex, scoring: ScoringTables, workspaces: RowWorkspace, queue: WorkQueue, out: TopRows
) -> None:
    """Selects first, and then orders the few columns that are kept."""
    work = get_worker_rows(workspaces, scoring, worker)
    for group in claim_rows(queue):
        row, twins = queue.rows[group], _are_twins(out, group)
        size = accumulate_row(graph, scoring, work, row, twins)
        swept = size < 0
        if swept:
            size = graph.width
        else:
            take_accumulators(scoring, work, work.listed, size, False, out.with_overlaps != 0)
        for index in range(scoring.measure_count):
            score_row(scoring, work, index, graph.rank_of[row], size, swept, False, work.scores)
            kept = select_top_k(work, size, swept, graph.object_at, out.k + twins)[0]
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
            clear_dense(graph, scoring, work, 0)
        elif out.with_overlaps:
            for i in range(size):
                clear_column(scoring, work, work.listed[i])


def compute_top_rows_in_order(
    worker: int, graph: BipartiteIndex, scoring: ScoringTables, workspaces: RowWorkspace, queue: WorkQueue, out: TopRows
) -> None:
    """Orders the whole row once, for all its measures."""
    work = get_worker_rows(workspaces, scoring, worker)
    for group in claim_rows(queue):
        row, twins = queue.rows[group], _are_twins(out, group)
        size = accumulate_in_order(graph, scoring, work, row, twins)
        for index in range(scoring.measure_count):
            score_row(scoring, work, index, graph.rank_of[row], size, False, False, work.scores)
            _write(
                out,
                index,
                group,
                select_top_k_in_order(work, size, work.columns, out.k + twins),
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


class FullRows(NamedTuple):
    """One pattern, c > 0, and one run of `room` values for each measure."""

    starts: Array
    room: int
    lengths: Array
    columns: Array
    values: Array


@device_function
def _swept_length(graph: BipartiteIndex, scoring: ScoringTables, work: RowWorkspace, row: int) -> int:
    accumulate_dense(graph, scoring, work, row, False)
    length = 0
    for rank in range(graph.width):
        length += work.counts[rank] != 0
    clear_dense(graph, scoring, work, 0)
    return length


def compute_full_rows(
    worker: int,
    graph: BipartiteIndex,
    scoring: ScoringTables,
    workspaces: RowWorkspace,
    queue: WorkQueue,
    out: FullRows,
) -> None:
    work = get_worker_rows(workspaces, scoring, worker)
    for i in claim_rows(queue):
        if scoring.measure_count == 0 and graph.work[queue.rows[i]] > graph.sweep_work:
            out.lengths[i] = _swept_length(graph, scoring, work, queue.rows[i])
            continue
        out.lengths[i] = size = accumulate_in_order(graph, scoring, work, queue.rows[i], False)
        if scoring.measure_count:
            move(at(out.columns, out.starts[i]), work.columns, size)
        for index in range(scoring.measure_count):
            values = at(out.values, index * out.room + out.starts[i])
            score_row(scoring, work, index, graph.rank_of[queue.rows[i]], size, False, False, values)


def drop_zeros(
    worker: int,
    row_count: int,
    starts: Pointer,
    old_columns: Pointer,
    scores: Pointer,
    kept_starts: Pointer,
    new_columns: Pointer,
) -> None:
    """Moves the values that are not 0 together, in place, and writes their pattern."""
    kept = 0
    for row in range(row_count):
        for place in range(starts[row], starts[row + 1]):
            value = scores[place]
            scores[kept], new_columns[kept] = value, old_columns[place]
            kept += value != 0
        kept_starts[row + 1] = kept


class GivenPairs(NamedTuple):
    """Each measure has its own row of `starts`, which index `columns` and the three results."""

    k: int
    """With 0, `inside` is left alone."""
    starts: Array
    columns: Array
    values: Array
    overlaps: Array
    inside: Array
    with_totals: bool
    totals: Array
    """Σ s and Σ |s| over each whole row, by measure."""


def score_given_pairs(
    worker: int,
    graph: BipartiteIndex,
    scoring: ScoringTables,
    workspaces: RowWorkspace,
    queue: WorkQueue,
    out: GivenPairs,
) -> None:
    work = get_worker_rows(workspaces, scoring, worker)
    for i in claim_rows(queue):
        rank = graph.rank_of[queue.rows[i]]
        size = accumulate_row(graph, scoring, work, queue.rows[i], False)
        swept = size < 0
        for index in range(scoring.measure_count):
            start, stop = out.starts[index * (queue.size + 1) + i], out.starts[index * (queue.size + 1) + i + 1]
            for place in range(start, stop):
                work.order[place - start] = graph.rank_of[out.columns[place]]
            take_accumulators(scoring, work, work.order, stop - start, swept, True)
            score_row(scoring, work, index, rank, stop - start, False, False, at(out.values, start))
            for place in range(start, stop):
                out.overlaps[place] = work.listed_counts[place - start]
        if swept:
            size = graph.width
        else:
            take_accumulators(scoring, work, work.listed, size, False, False)
        for index in range(scoring.measure_count if out.with_totals else 0):
            score_row(scoring, work, index, rank, size, swept, False, work.scores)
            add_up(work.scores, size, at(out.totals, 2 * (index * queue.size + i)))
            start, stop = out.starts[index * (queue.size + 1) + i], out.starts[index * (queue.size + 1) + i + 1]
            if out.k and stop > start:
                _, cut, last = select_top_k(work, size, swept, graph.object_at, out.k)
                keys = as_integers(out.values)
                for place in range(start, stop):
                    out.inside[place] = keys[place] + (out.columns[place] <= last) > cut
        if swept:
            clear_dense(graph, scoring, work, 0)
