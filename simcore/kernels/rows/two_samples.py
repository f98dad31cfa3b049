"""The kernel for stability: streams the same row of two samples, and keeps only sums.

Each pair is gathered once, below the diagonal. An asymmetric measure scores it in both directions.
"""

from typing import NamedTuple

from simcore.kernels.jit.batches import Queue, claim_batch
from simcore.kernels.jit.compiler import inner
from simcore.kernels.jit.pointers import Pointer, at
from simcore.kernels.rows import arguments
from simcore.kernels.rows.accumulators import add_for_listing, forget, own_rows, take
from simcore.kernels.rows.arguments import Array, Graph, Scoring, Workspace
from simcore.kernels.rows.moments import add_moments, add_up
from simcore.kernels.rows.scorers import score_row
from simcore.kernels.rows.walks import count_and_list

SUMS = 7
SCALES = 3


class Comparison(NamedTuple):
    included: Array
    """1 for the objects whose pairs count."""
    scaled: bool
    """Without scales, the sums are Σ s and Σ |s| of each sample; with them, those of `add_moments`."""
    scales: Array
    sums: Array
    """By batch, then by measure."""
    sizes: Array
    """How many pairs of each row share a user in either sample."""


@inner
def _list_either(
    g1: Graph, s1: Scoring, w1: Workspace, g2: Graph, s2: Scoring, w2: Workspace, row: int, included: Pointer
) -> int:
    """Gathers the row in both samples. Leaves in `w1.listed` the included columns that either touched."""
    swept = g1.work[row] + g2.work[row] > 2 * g1.sweep_work
    add_for_listing(g1, s1, w1, row, swept)
    add_for_listing(g2, s2, w2, row, swept)
    if swept:
        touched = 0
        for column in range(row):
            w1.listed[touched] = column
            touched += (w1.counts[column] | w2.counts[column]) != 0
    else:
        touched = count_and_list(g1, row, w1.counts, w1.listed)
        for i in range(count_and_list(g2, row, w2.counts, w2.listed)):
            w1.listed[touched] = w2.listed[i]
            touched += w1.counts[w2.listed[i]] == 0
    size = left_out = 0
    for i in range(touched):
        column = w1.listed[i]
        w1.listed[size] = w2.listed[left_out] = column
        size += included[column]
        left_out += 1 - included[column]
    for i in range(left_out):
        forget(s1, w1, w2.listed[i])
        forget(s2, w2, w2.listed[i])
    return size


def compare_rows(
    worker: int,
    g1: Graph,
    s1: Scoring,
    work1: Workspace,
    g2: Graph,
    s2: Scoring,
    work2: Workspace,
    queue: Queue,
    out: Comparison,
) -> None:
    w1, w2 = own_rows(work1, s1, worker), own_rows(work2, s2, worker)
    while True:
        batch = claim_batch(queue)
        if batch < 0:
            break
        for i in range(queue.cuts[batch], queue.cuts[batch + 1]):
            row = queue.rows[i]
            size = _list_either(g1, s1, w1, g2, s2, w2, row, out.included)
            out.sizes[i] = size
            take(s1, w1, w1.listed, size, False, False)
            take(s2, w2, w1.listed, size, False, False)
            for index in range(s1.measure_count if size else 0):
                sums = at(out.sums, (batch * s1.measure_count + index) * SUMS)
                for side in range(2 if s1.measures[index * arguments.MEASURE_FIELDS + arguments.MIRROR_SCORER] else 1):
                    score_row(s1, w1, index, row, size, False, side == 1, w1.scores)
                    score_row(s2, w2, index, row, size, False, side == 1, w2.scores)
                    if out.scaled:
                        add_moments(w1.scores, w2.scores, size, at(out.scales, index * SCALES), sums)
                    else:
                        add_up(w1.scores, size, sums)
                        add_up(w2.scores, size, at(sums, 2))
