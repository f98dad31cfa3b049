"""Sums over a row's scores, eight lanes at a time, in an order that no machine or thread count changes.

The kernel for stability: streams the same row of two samples, and keeps only sums.

Each pair is gathered once, below the diagonal. An asymmetric measure scores it in both directions.
"""

from typing import NamedTuple

from simcore.kernels.jit import simd
from simcore.kernels.jit.compiler import device_function
from simcore.kernels.jit.launcher import WorkQueue, claim_batch
from simcore.kernels.jit.pointers import Pointer, at
from simcore.kernels.jit.simd import LANES, load, store
from simcore.kernels.rows import arguments
from simcore.kernels.rows.accumulators import accumulate_sparse, clear_column, get_worker_rows, take_accumulators
from simcore.kernels.rows.arguments import Array, BipartiteIndex, RowWorkspace, ScoringTables
from simcore.kernels.rows.formula_loops import score_row
from simcore.kernels.rows.walks import count_and_list


@device_function
def add_up(scores: Pointer, size: int, totals: Pointer) -> None:
    """Adds Σ s and Σ |s| to `totals`."""
    store(scores, size, 0)
    plain = absolute = simd.filled(totals, 0)
    for i in range(0, size, LANES):
        values = simd.convert(load(scores, i), totals)
        plain, absolute = plain + values, absolute + simd.magnitude(values)
    totals[0] += simd.total(plain)
    totals[1] += simd.total(absolute)


@device_function
def add_moments(first: Pointer, second: Pointer, size: int, scales: Pointer, sums: Pointer) -> None:
    """Adds Σe, Σe², Σx, Σy, Σx², Σy² and Σxy to `sums`.

    x and y are the scores times their scales. e is δ less the δ of a pair that scores 0 twice, so that
    such pairs add nothing to any sum and need not be visited.
    """
    store(first, size, 0)
    store(second, size, 0)
    first_scale, second_scale, gap = scales[0], scales[1], scales[2]
    e1 = e2 = x1 = y1 = x2 = y2 = xy = simd.filled(sums, 0)
    for i in range(0, size, LANES):
        x, y = load(first, i) * first_scale, load(second, i) * second_scale
        e = simd.magnitude(x - y + gap) - abs(gap)
        e1, e2, x1, y1 = e1 + e, e2 + e * e, x1 + x, y1 + y
        x2, y2, xy = x2 + x * x, y2 + y * y, xy + x * y
    moments = (e1, e2, x1, y1, x2, y2, xy)
    for i in range(7):
        sums[i] += simd.total(moments[i])


SUMS = 7
SCALES = 3


class ComparisonSums(NamedTuple):
    included: Array
    """1 for the objects whose pairs count."""
    scaled: bool
    """Without scales, the sums are Σ s and Σ |s| of each sample; with them, those of `add_moments`."""
    scales: Array
    sums: Array
    """By batch, then by measure."""
    sizes: Array
    """How many pairs of each row share a user in either sample."""


@device_function
def _list_either(
    g1: BipartiteIndex,
    s1: ScoringTables,
    w1: RowWorkspace,
    g2: BipartiteIndex,
    s2: ScoringTables,
    w2: RowWorkspace,
    row: int,
    included: Pointer,
) -> int:
    """Gathers the row in both samples. Leaves in `w1.listed` the included columns that either touched."""
    swept = g1.work[row] + g2.work[row] > 2 * g1.sweep_work
    accumulate_sparse(g1, s1, w1, row, swept)
    accumulate_sparse(g2, s2, w2, row, swept)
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
        clear_column(s1, w1, w2.listed[i])
        clear_column(s2, w2, w2.listed[i])
    return size


def compare_rows(
    worker: int,
    g1: BipartiteIndex,
    s1: ScoringTables,
    work1: RowWorkspace,
    g2: BipartiteIndex,
    s2: ScoringTables,
    work2: RowWorkspace,
    queue: WorkQueue,
    out: ComparisonSums,
) -> None:
    w1, w2 = get_worker_rows(work1, s1, worker), get_worker_rows(work2, s2, worker)
    while True:
        batch = claim_batch(queue)
        if batch < 0:
            break
        for i in range(queue.cuts[batch], queue.cuts[batch + 1]):
            row = queue.rows[i]
            size = _list_either(g1, s1, w1, g2, s2, w2, row, out.included)
            out.sizes[i] = size
            take_accumulators(s1, w1, w1.listed, size, False, False)
            take_accumulators(s2, w2, w1.listed, size, False, False)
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
