"""The kernel for given pairs: their scores, and how they stand in their rows."""

from typing import NamedTuple

from simcore.kernels.jit.batches import claimed
from simcore.kernels.jit.pointers import Pointer, as_integers, at
from simcore.kernels.rows.accumulators import clear_swept, gather, own_rows, take
from simcore.kernels.rows.arguments import Array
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


def probe_rows(worker: int, given: Pointer) -> None:
    g, s, work, q, o = given[0]
    w = own_rows(work, s, worker)
    for i in claimed(q):
        rank = g.rank_of[q.rows[i]]
        size = gather(g, s, w, q.rows[i], False)
        swept = size < 0
        for index in range(s.measure_count):
            start, stop = o.starts[index * (q.size + 1) + i], o.starts[index * (q.size + 1) + i + 1]
            for place in range(start, stop):
                w.order[place - start] = g.rank_of[o.columns[place]]
            take(s, w, w.order, stop - start, True)
            score_row(s, w, index, rank, stop - start, False, False, at(o.values, start))
            for place in range(start, stop):
                o.overlaps[place] = w.listed_counts[place - start]
        if swept:
            size = g.width
        else:
            take(s, w, w.listed, size, False)
        for index in range(s.measure_count if o.with_totals else 0):
            score_row(s, w, index, rank, size, swept, False, w.scores)
            add_up(w.scores, size, at(o.totals, 2 * (index * q.size + i)))
            start, stop = o.starts[index * (q.size + 1) + i], o.starts[index * (q.size + 1) + i + 1]
            if o.k and stop > start:
                _, cut, last = select(w, size, swept, g.object_at, o.k)
                keys = as_integers(o.values)
                for place in range(start, stop):
                    o.inside[place] = keys[place] + (o.columns[place] <= last) > cut
        if swept:
            clear_swept(g, s, w, 0)
