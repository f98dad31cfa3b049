"""The kernel for whole rows. It runs twice: once to count each row's columns, once to fill them in."""

from typing import NamedTuple

from simcore.kernels.compiling import inner
from simcore.kernels.gathering import clear_swept, gather, own_rows, take
from simcore.kernels.ordering import order_columns
from simcore.kernels.pointers import Pointer, at
from simcore.kernels.queueing import claim_batch
from simcore.kernels.records import Array, Graph, Scoring, Workspace
from simcore.kernels.scorers import score_row


class FullRows(NamedTuple):
    """One pattern, c > 0, and one run of `room` values for each measure."""

    starts: Array
    room: int
    lengths: Array
    columns: Array
    values: Array


@inner
def _list_swept(graph: Graph, work: Workspace) -> int:
    size = 0
    for column in range(graph.object_count):
        rank = graph.rank_of[column]
        work.listed[size] = rank
        size += (work.counts[rank] > 0) & (rank < graph.width)
    return size


@inner
def _sort_listed(graph: Graph, work: Workspace, size: int) -> None:
    for i in range(size):
        work.kept_columns[i] = graph.object_at[work.listed[i]]
    order_columns(work, size, graph.object_count)
    for i in range(size):
        work.listed[i] = graph.rank_of[work.kept_columns[work.order[i]]]


@inner
def _score_all(
    graph: Graph, scoring: Scoring, work: Workspace, row: int, size: int, values: Pointer, room: int
) -> None:
    for index in range(scoring.measure_count):
        score_row(scoring, work, index, graph.rank_of[row], size, False, False, at(values, index * room))


def full_rows(worker: int, given: Pointer) -> None:
    g, s, work, q, o = given[0]
    w = own_rows(work, s, worker)
    while True:
        batch = claim_batch(q)
        if batch < 0:
            break
        for i in range(q.cuts[batch], q.cuts[batch + 1]):
            size = gather(g, s, w, q.rows[i], False)
            swept = size < 0
            if swept:
                size = _list_swept(g, w)
            elif s.measure_count:
                _sort_listed(g, w, size)
            take(s, w, w.listed, size, False)
            if swept:
                clear_swept(g, s, w, g.width)
            o.lengths[i] = size
            if s.measure_count:
                for place in range(size):
                    o.columns[o.starts[i] + place] = g.object_at[w.listed[place]]
                _score_all(g, s, w, q.rows[i], size, at(o.values, o.starts[i]), o.room)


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
