"""The kernel for given pairs: their scores, and how they stand in their rows."""

from typing import NamedTuple

from simcore.kernels.jit.batches import Queue, claimed
from simcore.kernels.jit.pointers import as_integers, at
from simcore.kernels.rows.accumulators import clear_swept, gather, own_rows, take
from simcore.kernels.rows.arguments import Array, Graph, Scoring, Workspace
from simcore.kernels.rows.moments import add_up
from simcore.kernels.rows.scorers import score_row
from simcore.kernels.rows.top_k import select


class Probes(NamedTuple):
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


def probe_rows(worker: int, graph: Graph, scoring: Scoring, workspaces: Workspace, queue: Queue, out: Probes) -> None:
    work = own_rows(workspaces, scoring, worker)
    for i in claimed(queue):
        rank = graph.rank_of[queue.rows[i]]
        size = gather(graph, scoring, work, queue.rows[i], False)
        swept = size < 0
        for index in range(scoring.measure_count):
            start, stop = out.starts[index * (queue.size + 1) + i], out.starts[index * (queue.size + 1) + i + 1]
            for place in range(start, stop):
                work.order[place - start] = graph.rank_of[out.columns[place]]
            take(scoring, work, work.order, stop - start, swept, True)
            score_row(scoring, work, index, rank, stop - start, False, False, at(out.values, start))
            for place in range(start, stop):
                out.overlaps[place] = work.listed_counts[place - start]
        if swept:
            size = graph.width
        else:
            take(scoring, work, work.listed, size, False, False)
        for index in range(scoring.measure_count if out.with_totals else 0):
            score_row(scoring, work, index, rank, size, swept, False, work.scores)
            add_up(work.scores, size, at(out.totals, 2 * (index * queue.size + i)))
            start, stop = out.starts[index * (queue.size + 1) + i], out.starts[index * (queue.size + 1) + i + 1]
            if out.k and stop > start:
                _, cut, last = select(work, size, swept, graph.object_at, out.k)
                keys = as_integers(out.values)
                for place in range(start, stop):
                    out.inside[place] = keys[place] + (out.columns[place] <= last) > cut
        if swept:
            clear_swept(graph, scoring, work, 0)
