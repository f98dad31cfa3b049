"""The kernel for stability: it computes the same row of two samples, and keeps only sums over the scores.

Each pair is accumulated once, below the diagonal, where ranks equal columns. An asymmetric measure scores it in both
directions. Sums are taken in vectors of eight, in an order that no machine or thread count changes.
"""

from simcore.kernels.jit import simd
from simcore.kernels.jit.compiler import device_function
from simcore.kernels.jit.launcher import WorkQueue, claim_batch
from simcore.kernels.jit.pointers import Pointer, at
from simcore.kernels.jit.simd import LANES, load, store
from simcore.kernels.rows import arguments
from simcore.kernels.rows.accumulators import accumulate_sparse, clear_column, get_worker_rows, pack_accumulators
from simcore.kernels.rows.arguments import BipartiteIndex, RowWorkspace, ScoringTables
from simcore.kernels.rows.formula_loops import score_row
from simcore.kernels.rows.walks import count_and_note_ranks

SUMS = 7
SCALES = 3


def compare_rows(
    worker: int,
    graph1: BipartiteIndex,
    scoring1: ScoringTables,
    workspaces1: RowWorkspace,
    graph2: BipartiteIndex,
    scoring2: ScoringTables,
    workspaces2: RowWorkspace,
    queue: WorkQueue,
    included: Pointer,
    weights: Pointer,
    scaled: bool,
    scales: Pointer,
    batch_sums: Pointer,
    sizes: Pointer,
) -> None:
    """Add each batch's sums to `batch_sums`, which has SUMS numbers for each batch and measure.

    `included` is 1 for the objects whose pairs count, and `weights` multiplies the sums of each object's row. If
    `scaled`, the sums are those of `add_moments`, with SCALES numbers in `scales` for each measure; otherwise they are
    Σ s and Σ |s| of each sample. `sizes` gets, for each row, how many of its pairs share a user in either sample.
    """
    work1, work2 = get_worker_rows(workspaces1, scoring1, worker), get_worker_rows(workspaces2, scoring2, worker)
    while True:
        batch = claim_batch(queue)
        if batch < 0:
            break
        for i in range(queue.cuts[batch], queue.cuts[batch + 1]):
            row = queue.rows[i]
            size = _accumulate_both(graph1, scoring1, work1, graph2, scoring2, work2, row, included)
            sizes[i] = size
            pack_accumulators(scoring1, work1, work1.touched, size, False, False)
            pack_accumulators(scoring2, work2, work1.touched, size, False, False)
            for index in range(scoring1.measure_count if size else 0):
                sums = at(batch_sums, (batch * scoring1.measure_count + index) * SUMS)
                mirror_scorer = scoring1.measures[index * arguments.MEASURE_FIELDS + arguments.MIRROR_SCORER]
                for side in range(2 if mirror_scorer else 1):
                    score_row(scoring1, work1, index, row, size, False, side == 1, work1.scores)
                    score_row(scoring2, work2, index, row, size, False, side == 1, work2.scores)
                    if scaled:
                        add_moments(work1.scores, work2.scores, size, at(scales, index * SCALES), weights[row], sums)
                    else:
                        add_totals_of_row(work1.scores, size, weights[row], sums)
                        add_totals_of_row(work2.scores, size, weights[row], at(sums, 2))


@device_function
def add_totals_of_row(scores: Pointer, size: int, weight: float, totals: Pointer) -> None:
    """Add Σ s and Σ |s|, times the weight, to the two `totals`."""
    store(scores, size, 0)
    signed = absolute = simd.filled(totals, 0)
    for i in range(0, size, LANES):
        values = simd.convert(load(scores, i), totals)
        signed, absolute = signed + values, absolute + simd.magnitude(values)
    totals[0] += weight * simd.total(signed)
    totals[1] += weight * simd.total(absolute)


@device_function
def add_moments(first: Pointer, second: Pointer, size: int, scales: Pointer, weight: float, sums: Pointer) -> None:
    """Add Σe, Σe², Σx, Σy, Σx², Σy² and Σxy, times the weight, to `sums`.

    `scales` is (a, b, gap), and x and y are the two samples' scores times a and b. e is |x - y + gap| - |gap|, so that
    a pair which scores 0 twice adds nothing to any sum, and need not be visited.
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
    for i in range(SUMS):
        sums[i] += weight * simd.total(moments[i])


@device_function
def _accumulate_both(
    graph1: BipartiteIndex,
    scoring1: ScoringTables,
    work1: RowWorkspace,
    graph2: BipartiteIndex,
    scoring2: ScoringTables,
    work2: RowWorkspace,
    row: int,
    included: Pointer,
) -> int:
    """Accumulate the row in both samples. Leave in `work1.touched` the included columns that either touched."""
    dense = graph1.row_updates[row] + graph2.row_updates[row] > 2 * graph1.dense_threshold
    accumulate_sparse(graph1, scoring1, work1, row, dense)
    accumulate_sparse(graph2, scoring2, work2, row, dense)
    if dense:
        touched_count = 0
        for column in range(row):
            work1.touched[touched_count] = column
            touched_count += (work1.counts[column] | work2.counts[column]) != 0
    else:
        touched_count = count_and_note_ranks(graph1, row, work1.counts, work1.touched)
        for i in range(count_and_note_ranks(graph2, row, work2.counts, work2.touched)):
            work1.touched[touched_count] = work2.touched[i]
            touched_count += work1.counts[work2.touched[i]] == 0
    size = left_out = 0
    for i in range(touched_count):
        column = work1.touched[i]
        work1.touched[size] = work2.touched[left_out] = column
        size += included[column]
        left_out += 1 - included[column]
    for i in range(left_out):
        clear_column(scoring1, work1, work2.touched[i])
        clear_column(scoring2, work2, work2.touched[i])
    return size
