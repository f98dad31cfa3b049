"""The kernel for whole rows. It runs twice: once to count each row's columns, once to fill them in."""

from typing import NamedTuple

from simcore.kernels.jit.batches import Queue, claimed
from simcore.kernels.jit.compiler import inner
from simcore.kernels.jit.pointers import Pointer, at, move
from simcore.kernels.rows.accumulators import clear_swept, gather_swept, own_rows
from simcore.kernels.rows.arguments import Array, Graph, Scoring, Workspace
from simcore.kernels.rows.ordered_rows import gather_in_order
from simcore.kernels.rows.scorers import score_row


class FullRows(NamedTuple):
    """One pattern, c > 0, and one run of `room` values for each measure."""

    starts: Array
    room: int
    lengths: Array
    columns: Array
    values: Array


@inner
def _swept_length(graph: Graph, scoring: Scoring, work: Workspace, row: int) -> int:
    gather_swept(graph, scoring, work, row, False)
    length = 0
    for rank in range(graph.width):
        length += work.counts[rank] != 0
    clear_swept(graph, scoring, work, 0)
    return length


def full_rows(worker: int, graph: Graph, scoring: Scoring, workspaces: Workspace, queue: Queue, out: FullRows) -> None:
    work = own_rows(workspaces, scoring, worker)
    for i in claimed(queue):
        if scoring.measure_count == 0 and graph.work[queue.rows[i]] > graph.sweep_work:
            out.lengths[i] = _swept_length(graph, scoring, work, queue.rows[i])
            continue
        out.lengths[i] = size = gather_in_order(graph, scoring, work, queue.rows[i], False)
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
