"""The kernels that the engine launches for rows of scores: top-k rows, full rows, and given pairs.

Each worker claims rows from a queue, accumulates a row once, and then scores it for every measure. `close_gaps` and
`drop_zeros` tidy the results into CSR form.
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
    pack_accumulators,
)
from simcore.kernels.rows.arguments import Array, BipartiteIndex, RowWorkspace, ScoringTables
from simcore.kernels.rows.formula_loops import score_row
from simcore.kernels.rows.top_k import order_columns, select_top_k, select_top_k_in_order
from simcore.kernels.rows.two_samples import add_totals_of_row


class TopRows(NamedTuple):
    """The request and the results of the top-k kernels.

    Objects with the same single user have identical rows, and form a group that is computed once. Most groups are one
    row. The queue holds the first row of each group.
    """

    k: int
    row_count: int
    rows: Array
    """The objects whose rows are wanted."""
    members: Array
    """Positions in `rows`, group by group."""
    group_indptr: Array
    """Where each group starts in `members`."""
    starts: Array
    """Where each row is written, within a measure's entries. Rows may come out shorter than their space."""
    capacity: int
    """The entries that each measure has in `columns`, `values` and `overlaps`."""
    lengths: Array
    """The length of each row, by measure and then by row."""
    columns: Array
    values: Array
    with_overlaps: bool
    overlaps: Array
    """c for each entry, if `with_overlaps`."""


class GivenPairs(NamedTuple):
    """The request and the results of `score_given_pairs`."""

    k: int
    """With 0, `inside` is left alone."""
    indptr: Array
    """For each measure, where each row's pairs start in the next four arrays."""
    columns: Array
    values: Array
    overlaps: Array
    in_top_k: Array
    """Whether each pair is in its row's top k. It needs `with_totals`."""
    with_totals: bool
    totals: Array
    """Σ s and Σ |s| over each full row, by measure and then by row."""


def compute_top_rows(
    worker: int, graph: BipartiteIndex, scoring: ScoringTables, workspaces: RowWorkspace, queue: WorkQueue, out: TopRows
) -> None:
    """Write each row's top k. It selects first, and then orders the few columns that are kept."""
    work = get_worker_rows(workspaces, scoring, worker)
    for group in claim_rows(queue):
        row = queue.rows[group]
        is_shared = _has_several_rows(out, group)
        size = accumulate_row(graph, scoring, work, row, is_shared)
        dense = size < 0
        if dense:
            size = graph.candidate_count
        else:
            pack_accumulators(scoring, work, work.touched, size, False, out.with_overlaps != 0)
        for index in range(scoring.measure_count):
            score_row(scoring, work, index, graph.rank_of[row], size, dense, False, work.scores)
            kept = select_top_k(work, size, dense, graph.object_at, out.k + is_shared)[0]
            order_columns(work, kept, graph.object_count)
            for position in range(kept):
                source = work.order[position]
                work.columns[position], work.scores[position] = work.kept_columns[source], work.kept_scores[source]
            _write_group(out, index, group, kept, work.columns, work.scores)
            if out.with_overlaps:
                _write_overlaps(out, index, group, graph.rank_of, work.counts)
        if dense:
            clear_dense(graph, scoring, work, 0)
        elif out.with_overlaps:
            for i in range(size):
                clear_column(scoring, work, work.touched[i])


def compute_top_rows_in_order(
    worker: int, graph: BipartiteIndex, scoring: ScoringTables, workspaces: RowWorkspace, queue: WorkQueue, out: TopRows
) -> None:
    """Write each row's top k, without overlaps. It orders the full row once, for all its measures."""
    work = get_worker_rows(workspaces, scoring, worker)
    for group in claim_rows(queue):
        row = queue.rows[group]
        is_shared = _has_several_rows(out, group)
        size = accumulate_in_order(graph, scoring, work, row, is_shared)
        for index in range(scoring.measure_count):
            score_row(scoring, work, index, graph.rank_of[row], size, False, False, work.scores)
            kept = select_top_k_in_order(work, size, work.columns, out.k + is_shared)
            _write_group(out, index, group, kept, work.kept_columns, work.kept_scores)


def compute_full_rows(
    worker: int,
    graph: BipartiteIndex,
    scoring: ScoringTables,
    workspaces: RowWorkspace,
    queue: WorkQueue,
    starts: Pointer,
    capacity: int,
    lengths: Pointer,
    columns: Pointer,
    data: Pointer,
) -> None:
    """Write the `lengths` of the queue's rows and, if there are measures, all their entries with c > 0.

    It runs twice: first without measures, to find the lengths. Row i then goes to `starts[i]` in `columns`, which all
    measures share, and in each measure's `capacity` entries of `data`.
    """
    work = get_worker_rows(workspaces, scoring, worker)
    for i in claim_rows(queue):
        if scoring.measure_count == 0 and graph.row_updates[queue.rows[i]] > graph.dense_threshold:
            lengths[i] = _count_dense_columns(graph, scoring, work, queue.rows[i])
            continue
        lengths[i] = size = accumulate_in_order(graph, scoring, work, queue.rows[i], False)
        if scoring.measure_count:
            move(at(columns, starts[i]), work.columns, size)
        for index in range(scoring.measure_count):
            values = at(data, index * capacity + starts[i])
            score_row(scoring, work, index, graph.rank_of[queue.rows[i]], size, False, False, values)


def score_given_pairs(
    worker: int,
    graph: BipartiteIndex,
    scoring: ScoringTables,
    workspaces: RowWorkspace,
    queue: WorkQueue,
    out: GivenPairs,
) -> None:
    """Write the scores and overlaps of given pairs and, if `with_totals`, how they stand in their full rows."""
    work = get_worker_rows(workspaces, scoring, worker)
    for i in claim_rows(queue):
        rank = graph.rank_of[queue.rows[i]]
        size = accumulate_row(graph, scoring, work, queue.rows[i], False)
        dense = size < 0
        for index in range(scoring.measure_count):
            start, stop = out.indptr[index * (queue.size + 1) + i], out.indptr[index * (queue.size + 1) + i + 1]
            for position in range(start, stop):
                work.order[position - start] = graph.rank_of[out.columns[position]]
            pack_accumulators(scoring, work, work.order, stop - start, dense, True)
            score_row(scoring, work, index, rank, stop - start, False, False, at(out.values, start))
            for position in range(start, stop):
                out.overlaps[position] = work.packed_counts[position - start]
        if dense:
            size = graph.candidate_count
        else:
            pack_accumulators(scoring, work, work.touched, size, False, False)
        for index in range(scoring.measure_count if out.with_totals else 0):
            score_row(scoring, work, index, rank, size, dense, False, work.scores)
            add_totals_of_row(work.scores, size, 1.0, at(out.totals, 2 * (index * queue.size + i)))
            start, stop = out.indptr[index * (queue.size + 1) + i], out.indptr[index * (queue.size + 1) + i + 1]
            if out.k and stop > start:
                _, cut, last = select_top_k(work, size, dense, graph.object_at, out.k)
                keys = as_integers(out.values)
                for position in range(start, stop):
                    out.in_top_k[position] = keys[position] + (out.columns[position] <= last) > cut
        if dense:
            clear_dense(graph, scoring, work, 0)


def close_gaps(
    worker: int,
    cuts: Pointer,
    old_indptr: Pointer,
    indptr: Pointer,
    array_count: int,
    item_sizes: Pointer,
    sources: tuple[Pointer, ...],
    targets: tuple[Pointer, ...],
) -> None:
    """Move rows from `old_indptr` in each of the `sources` to `indptr` in its target, so that no gaps are left.

    The arrays are seen as bytes, with `item_sizes` bytes an entry. Each worker moves one part of the rows, as `cuts`
    divides them, in one array.
    """
    part, array = divmod(worker, array_count)
    source, target, item_size = sources[array], targets[array], item_sizes[array]
    for row in range(cuts[part], cuts[part + 1]):
        size = indptr[row + 1] - indptr[row]
        move(at(target, item_size * indptr[row]), at(source, item_size * old_indptr[row]), item_size * size)


def drop_zeros(
    worker: int,
    row_count: int,
    indptr: Pointer,
    old_columns: Pointer,
    scores: Pointer,
    new_indptr: Pointer,
    new_columns: Pointer,
) -> None:
    """Move the `scores` that are not 0 together, in place, and write their pattern. It takes one worker."""
    kept = 0
    for row in range(row_count):
        for position in range(indptr[row], indptr[row + 1]):
            value = scores[position]
            scores[kept], new_columns[kept] = value, old_columns[position]
            kept += value != 0
        new_indptr[row + 1] = kept


@device_function
def _write_group(out: TopRows, index: int, group: int, kept: int, columns: Pointer, values: Pointer) -> None:
    """Write the `kept` columns and values to each row of the group, for measure number `index`.

    Several rows share their best k + 1, themselves included. Each drops itself or, if it is not there, the worst.
    """
    is_shared = _has_several_rows(out, group)
    worst = 0
    if is_shared:
        for position in range(kept):
            worst = position if values[position] <= values[worst] else worst
    for member in range(out.group_indptr[group], out.group_indptr[group + 1]):
        i = out.members[member]
        dropped = kept
        if is_shared:
            own_column = np.int32(out.rows[i])
            dropped = 0
            for position in range(kept):
                dropped += columns[position] < own_column
            if dropped == kept or columns[dropped] != own_column:
                dropped = worst if kept > out.k else kept
        start = index * out.capacity + out.starts[i]
        rest = max(kept - dropped - 1, 0)
        move(at(out.columns, start), columns, dropped)
        move(at(out.values, start), values, dropped)
        if rest:
            move(at(out.columns, start + dropped), at(columns, dropped + 1), rest)
            move(at(out.values, start + dropped), at(values, dropped + 1), rest)
        out.lengths[index * out.row_count + i] = dropped + rest


@device_function
def _write_overlaps(out: TopRows, index: int, group: int, rank_of: Pointer, counts: Pointer) -> None:
    """Write c for each entry of the group's rows, from `counts` by rank."""
    for member in range(out.group_indptr[group], out.group_indptr[group + 1]):
        start = index * out.capacity + out.starts[out.members[member]]
        for position in range(start, start + out.lengths[index * out.row_count + out.members[member]]):
            out.overlaps[position] = counts[rank_of[out.columns[position]]]


@device_function
def _has_several_rows(out: TopRows, group: int) -> bool:
    return out.group_indptr[group + 1] - out.group_indptr[group] > 1


@device_function
def _count_dense_columns(graph: BipartiteIndex, scoring: ScoringTables, work: RowWorkspace, row: int) -> int:
    accumulate_dense(graph, scoring, work, row, False)
    length = 0
    for rank in range(graph.candidate_count):
        length += work.counts[rank] != 0
    clear_dense(graph, scoring, work, 0)
    return length
