"""Kernels for the p-value of an overlap under the configuration model. simcore_fallback.significance is the reference.

There are three: the p-values of listed pairs, a histogram of the p-values of all pairs for Benjamini and Hochberg's
test, and the minimum overlap that reaches a given p-value. Objects of one degree form a class, and pairs with the same
classes and overlap share their work.

A tail is the probability of an overlap or more. Tails are computed BATCH at a time, with a row for each field, so that
every loop is over whole vectors. No tail's bits depend on the others in its batch.
"""

import math
from typing import NamedTuple

import numpy as np

from simcore.kernels.jit import simd
from simcore.kernels.jit.compiler import device_function
from simcore.kernels.jit.launcher import WorkQueue, claim_rows
from simcore.kernels.jit.pointers import Pointer, at, bit_length, part
from simcore.kernels.jit.simd import LANES, load, log_of
from simcore.kernels.rows.accumulators import accumulate_row, clear_column, clear_dense, get_worker_rows
from simcore.kernels.rows.arguments import Array, BipartiteIndex, RowWorkspace, ScoringTables
from simcore.kernels.rows.gram_cache import read_counts_before
from simcore_fallback.forecasts import NeighborLists
from simcore_fallback.significance import (
    BIN_BITS,
    FIRST_Q_BIN,
    MIN_MEAN_SHARE,
    NEVER,
    Q_BINS,
    Q_SHIFT,
    ConfigurationModel,
    HistogramScale,
)

BATCH = 32
# Where each row of a batch starts. The caller fills the first three, and has four more for its own notes.
OVERLAP, MEAN, THETA, NOTE_1, NOTE_2, NOTE_3, NOTE_4, LOG_TAIL = range(0, 8 * BATCH, BATCH)
# The working rows: the parameter b, the last term, the total, and the ratio of one term to the last with its steps.
_B, _TERM, _TOTAL, _NUMERATOR, _DENOMINATOR, _NUMERATOR_STEP, _DENOMINATOR_STEP, BATCH_SIZE = range(
    8 * BATCH, 16 * BATCH, BATCH
)
# Stirling's series needs large arguments, so both are raised by this much.
_SHIFT = 8
# For each class of column, this many overlaps are remembered while the rows stay in one class.
SLOTS = 8
# A memo has the row's class, the mean and θ; and then for each slot a key and its log10 p.
MEMO_FIELDS = 3 + 2 * SLOTS
# The notes of `compute_p_values`: the pair's entry, its slot in the memo, and that slot's key.
_ENTRY, _SLOT, _KEY = NOTE_1, NOTE_2, NOTE_3
# The notes of `find_min_overlaps`: the column's class, an overlap that fails, one that passes, and the step.
_CLASS, _FAILS, _PASSES, _STEP = NOTE_1, NOTE_2, NOTE_3, NOTE_4


def compute_p_values(
    worker: int,
    queue: WorkQueue,
    lists: NeighborLists,
    model: ConfigurationModel,
    memos: Pointer,
    batches: Pointer,
    chances: Pointer,
    log10_ps: Pointer,
) -> None:
    """Write `chance` and `log10_p` for each entry of the lists.

    The queue holds positions among the lists, by class. For each worker, `memos` has MEMO_FIELDS numbers for each
    class, all -1 at first, and `batches` has BATCH_SIZE.
    """
    memo = part(memos, worker * model.class_count * MEMO_FIELDS, model.class_count * MEMO_FIELDS)
    batch = part(batches, worker * BATCH_SIZE, BATCH_SIZE)
    pending = 0
    for position in claim_rows(queue):
        row = queue.rows[position]
        a = model.classes[lists.rows[row]]
        for entry in range(lists.indptr[row], lists.indptr[row + 1]):
            b, c = model.classes[lists.indices[entry]], lists.group_overlaps[entry]
            memo_row = at(memo, b * MEMO_FIELDS)
            slot = b * MEMO_FIELDS + 3 + 2 * (c & (SLOTS - 1))
            if memo_row[0] != a:
                memo_row[0] = a
                memo_row[1], memo_row[2] = fit_binomial(model, a, b)
            chances[entry] = memo_row[1]
            log10_ps[entry] = memo[slot + 1]
            key = c * model.class_count + a
            if memo[slot] != key:
                enqueue_tail(batch, pending, np.float64(c), memo_row[1], memo_row[2])
                batch[_ENTRY + pending], batch[_SLOT + pending], batch[_KEY + pending] = entry, slot, key
                pending = (pending + 1) % BATCH
                if pending == 0:
                    _store_p_values(batch, BATCH, memo, log10_ps)
    _store_p_values(batch, pending, memo, log10_ps)


@device_function
def _store_p_values(batch: Pointer, size: int, memo: Pointer, log10_ps: Pointer) -> None:
    """Finish the batch, and write each log10 p to its pair and to the memo."""
    find_tails(batch, size)
    for i in range(size):
        slot = int(batch[_SLOT + i])
        log = batch[LOG_TAIL + i] / math.log(10)
        memo[slot], memo[slot + 1], log10_ps[int(batch[_ENTRY + i])] = batch[_KEY + i], log, log


def find_min_overlaps(
    worker: int,
    queue: WorkQueue,
    model: ConfigurationModel,
    log_level: float,
    batches: Pointer,
    gaps: Pointer,
    table: Pointer,
) -> None:
    """Fill `table`, by two classes, with the smallest overlap whose ln p is at most `log_level`, or with NEVER.

    The queue holds classes, and each is paired with itself and all later ones. A search gallops away from a guess, and
    then bisects. For each worker and later class, `gaps` has three numbers: the last answer in standard deviations
    above the mean, which gives the next guess; the mean; and the deviation.
    """
    size = model.class_count
    batch = part(batches, worker * BATCH_SIZE, BATCH_SIZE)
    gaps = part(gaps, worker * 3 * size, 3 * size)
    for position in claim_rows(queue):
        a = queue.rows[position]
        pending = 0
        answers = part(table, a * size, size)
        max_overlap = float(model.degrees[a])
        for b in range(a, size):
            mean, theta = fit_binomial(model, a, b)
            gaps[3 * b + 1], gaps[3 * b + 2] = mean, _deviation(mean, theta)
            guess = min(max(np.floor(mean + gaps[3 * b] * gaps[3 * b + 2] + 0.5), 1), max_overlap)
            enqueue_tail(batch, pending, guess, mean, theta)
            _store_search(batch, pending, float(b), 0.0, max_overlap + 1, 1.0)
            pending += 1
            while pending == BATCH or (pending and b == size - 1):
                pending = _advance_searches(batch, pending, log_level, answers)
        for b in range(a, size):
            # An answer is a rounded one, so a gap moves only as far as it must.
            lowest, highest = answers[b] - 0.49 - gaps[3 * b + 1], answers[b] + 0.49 - gaps[3 * b + 1]
            gaps[3 * b] = min(max(gaps[3 * b], lowest / gaps[3 * b + 2]), highest / gaps[3 * b + 2])
            table[b * size + a] = answers[b] = answers[b] if answers[b] <= max_overlap else NEVER


@device_function
def _advance_searches(batch: Pointer, size: int, log_level: float, answers: Pointer) -> int:
    """Try each search's overlap, narrow its bounds, and move the unfinished to the front. Return their number."""
    find_tails(batch, size)
    unfinished = 0
    for i in range(size):
        c = batch[OVERLAP + i]
        step = batch[_STEP + i]
        enough = batch[LOG_TAIL + i] <= log_level
        fails = batch[_FAILS + i] if enough else c
        passes = c if enough else batch[_PASSES + i]
        c = c - step if enough else c + step
        c = c if (fails < c) & (c < passes) else np.floor((fails + passes) / 2)
        answers[int(batch[_CLASS + i])] = passes
        enqueue_tail(batch, unfinished, c, batch[MEAN + i], batch[THETA + i])
        _store_search(batch, unfinished, batch[_CLASS + i], fails, passes, 2 * step)
        unfinished += passes - fails > 1
    return unfinished


@device_function
def _store_search(batch: Pointer, i: int, b: float, fails: float, passes: float, step: float) -> None:
    batch[_CLASS + i] = b
    batch[_FAILS + i] = fails
    batch[_PASSES + i] = passes
    batch[_STEP + i] = step


@device_function
def _deviation(mean: float, theta: float) -> float:
    return math.sqrt(mean * (1 - theta)) + 0.1


class PValueTally(NamedTuple):
    """The arguments of `tally_p_values`. From `binomials` on, each array has a part for each worker."""

    model: ConfigurationModel
    scale: HistogramScale
    z: float
    """The normal deviate of the largest p-value that can pass."""
    class_at: Array
    """The class of each rank."""
    lowest_class: Array
    """For each rank, the lowest class among the ranks up to it."""
    binomials: Array
    """For each class of column, the mean and θ with the current class of rows."""
    floors: Array
    """For each class of column, an overlap below which no pair can pass."""
    slots: Array
    """For each class of column, SLOTS times an overlap and the number of pairs that wait with it for one tail."""
    used: Array
    """How many slots are in use, and then which."""
    batches: Array
    """The batch of tails. Its first note is the number of pairs."""
    pending: Array
    """How many entries of the batch are in use."""
    bins: Array
    """The two histograms, one after the other."""


def tally_p_values(
    worker: int,
    graph: BipartiteIndex,
    scoring: ScoringTables,
    workspaces: RowWorkspace,
    queue: WorkQueue,
    shared: PValueTally,
) -> None:
    """Add the p-values of the rows' pairs to the histogram. The queue's rows come by class.

    Each pair is met once, in the row of its object with the later rank (see rows/arguments.py).
    """
    work = get_worker_rows(workspaces, scoring, worker)
    classes = shared.model.class_count
    tally = PValueTally(
        shared.model,
        shared.scale,
        shared.z,
        shared.class_at,
        shared.lowest_class,
        _worker_part(shared.binomials, worker, 2 * classes),
        _worker_part(shared.floors, worker, classes),
        _worker_part(shared.slots, worker, 2 * SLOTS * classes),
        _worker_part(shared.used, worker, 2 + SLOTS * classes),
        _worker_part(shared.batches, worker, BATCH_SIZE),
        _worker_part(shared.pending, worker, BATCH),
        _worker_part(shared.bins, worker, shared.scale.bin_count + Q_BINS),
    )
    a = -1
    lowest = classes
    for position in claim_rows(queue):
        row = queue.rows[position]
        own_rank = graph.rank_of[row]
        if tally.class_at[own_rank] != a or tally.lowest_class[own_rank] != lowest:
            _end_class(tally)
            a, lowest = tally.class_at[own_rank], tally.lowest_class[own_rank]
            _start_class(tally, a, lowest)
        size = -1
        pair_count = 0
        if own_rank < scoring.gram_width:
            read_counts_before(scoring, np.int64(own_rank), work.counts)
        else:
            size = accumulate_row(graph, scoring, work, row, False)
        for i in range(own_rank if size < 0 else size):
            rank = i if size < 0 else work.touched[i]
            work.order[pair_count] = rank
            pair_count += (rank < own_rank) & (work.counts[rank] >= tally.floors[tally.class_at[rank]])
        for i in range(pair_count):
            _add_pair(tally, tally.class_at[work.order[i]], work.counts[work.order[i]])
        if size < 0:
            clear_dense(graph, scoring, work, 0)
        for i in range(size):
            clear_column(scoring, work, work.touched[i])
    _end_class(tally)
    _count_batch(tally)


@device_function
def _worker_part(array: Pointer, worker: int, size: int) -> Pointer:
    return part(array, worker * size, size)


@device_function
def _start_class(tally: PValueTally, a: int, lowest: int) -> None:
    """Fill `binomials` and `floors` for rows of class a, from the class `lowest` on."""
    for b in range(lowest, tally.model.class_count):
        mean, theta = fit_binomial(tally.model, a, b)
        # Up to θ = 1/4 a binomial's tail is at least the normal's (Slud). Up to the mean it is at least a half.
        floor = int(mean + (theta <= 0.25) * tally.z * math.sqrt(mean * (1 - theta))) if tally.z > 0 else 0
        tally.floors[b] = max(floor, 1 if mean <= -math.log1p(-tally.scale.level) else 2)
        tally.binomials[2 * b], tally.binomials[2 * b + 1] = mean, theta


@device_function
def _add_pair(tally: PValueTally, b: int, c: int) -> None:
    """Let a pair with a column of class b and the overlap c wait in its slot."""
    slot = b * SLOTS + (c & (SLOTS - 1))
    unused = tally.slots[2 * slot + 1] == 0
    tally.used[1 + tally.used[0]] = slot
    tally.used[0] += unused
    if (tally.slots[2 * slot] != c) & ~unused:
        _flush_slot(tally, slot)
    tally.slots[2 * slot] = c
    tally.slots[2 * slot + 1] += 1


@device_function
def _flush_slot(tally: PValueTally, slot: int) -> None:
    """Move a slot's waiting pairs to the batch."""
    waiting = at(tally.slots, 2 * slot)
    b = slot // SLOTS
    i = tally.pending[0]
    enqueue_tail(tally.batches, i, float(waiting[0]), tally.binomials[2 * b], tally.binomials[2 * b + 1])
    tally.batches[NOTE_1 + i] = waiting[1]
    waiting[1] = 0
    tally.pending[0] = i + 1
    if i + 1 == BATCH:
        _count_batch(tally)


@device_function
def _end_class(tally: PValueTally) -> None:
    """Flush all slots in use."""
    for i in range(tally.used[0]):
        _flush_slot(tally, tally.used[1 + i])
    tally.used[0] = 0


@device_function
def _count_batch(tally: PValueTally) -> None:
    """Finish the batch, and add its pairs to both histograms, as the reference's `find_bins` and `find_q_bins` do."""
    find_tails(tally.batches, tally.pending[0])
    for i in range(tally.pending[0]):
        p = math.exp(tally.batches[LOG_TAIL + i])
        if p <= tally.scale.level:
            needed = max(math.ceil(p * tally.scale.per_p), 1) - 1
            shift = max(bit_length(needed) - BIN_BITS - 1, 0)
            tally.bins[(shift << BIN_BITS) + (needed >> shift) + 1] += int(tally.batches[NOTE_1 + i])
            bits = int(np.float32(abs(tally.batches[LOG_TAIL + i] / math.log(10))).view(np.int32))
            q_bin = min(max((bits >> Q_SHIFT) - FIRST_Q_BIN, 0), Q_BINS - 1)
            tally.bins[tally.scale.bin_count + q_bin] += int(tally.batches[NOTE_1 + i])
    tally.pending[0] = 0


@device_function
def fit_binomial(model: ConfigurationModel, one: int, other: int) -> tuple[float, float]:
    """Return the mean and the success probability θ of the binomial for the overlap between two classes."""
    a = min(one, other)
    b = max(one, other)
    row_a, row_b = at(model.probabilities, a * model.node_count), at(model.probabilities, b * model.node_count)
    means = square_sums = vq_sums = wp_sums = excesses = simd.filled(row_a, 0.0)
    for node in range(0, model.node_count, LANES):
        p, q = load(row_a, node), load(row_b, node)
        both = load(model.users, node) * p * q
        means, square_sums = means + both, square_sums + both * p * q
        vq_sums, wp_sums = vq_sums + (both - both * p), wp_sums + (both - both * q)
        excesses = excesses + load(model.corrections, node) * (p - p * p) * (q - q * q)
    mean, squares, vq, wp = simd.total(means), simd.total(square_sums), simd.total(vq_sums), simd.total(wp_sums)
    fixed = squares + vq * vq / max(model.variances[a], 1e-300) + wp * wp / max(model.variances[b], 1e-300)
    theta = min(max(fixed / max(mean, 1e-300), 1e-9), 1 - 1e-9)
    return max(mean - simd.total(excesses), MIN_MEAN_SHARE * mean), theta


@device_function
def enqueue_tail(batch: Pointer, i: int, c: float, mean: float, theta: float) -> None:
    """Put an overlap and its binomial into the batch."""
    batch[OVERLAP + i], batch[MEAN + i], batch[THETA + i] = c, mean, theta


@device_function
def find_tails(batch: Pointer, size: int) -> None:
    """Set LOG_TAIL to ln of the probability of OVERLAP or more, for the first `size` entries of the batch."""
    for i in range(size, BATCH):
        batch[OVERLAP + i], batch[MEAN + i], batch[THETA + i] = 0, 1, 0.5
    _sum_outwards(batch)
    for i in range(BATCH):
        batch[LOG_TAIL + i] = min(_log_mass(batch[OVERLAP + i], batch[_B + i], batch[THETA + i], batch[_TOTAL + i]), 0)
    for i in range(size):
        c = batch[OVERLAP + i]
        if batch[_B + i] == 1 or c == 0:
            batch[LOG_TAIL + i] = c * math.log(batch[THETA + i])
        elif c <= batch[MEAN + i] + batch[THETA + i]:
            batch[LOG_TAIL + i] = math.log1p(-math.exp(batch[LOG_TAIL + i]))


@device_function
def _stirling_remainder(x: float) -> float:
    t = 1 / x
    return t * (1 / 12 - t * t * (1 / 360 - t * t * (1 / 1260 - t * t * (1 / 1680 - t * t * (1 / 1188)))))


@device_function
def _log_mass(c: float, b: float, theta: float, factor: float) -> float:
    """Return ln of `factor` times P(c) of the negative binomial, by Stirling's series."""
    numerator = factor
    denominator = 1.0
    for j in range(_SHIFT):
        numerator *= (b + j) * (c + 1 + j)
        denominator *= (b + c + 2 * j) * (b + c + 2 * j + 1) * (theta * (1 - theta))
    c, b = c + _SHIFT, b + _SHIFT
    n = b + c
    excess, scale = theta * n - c, numerator / denominator * math.sqrt(b / (2 * math.pi * n * c))
    powers = c * log_of(theta * n / c, excess / c) + b * log_of((1 - theta) * n / b, -excess / b)
    return powers + log_of(scale, scale - 1) + _stirling_remainder(n) - _stirling_remainder(b) - _stirling_remainder(c)


@device_function
def _sum_outwards(batch: Pointer) -> None:
    """Set _TOTAL to the sum of the masses from c up or, where c is no more than the mean, of those below c.

    The masses are in units of the mass at c.
    """
    for i in range(BATCH):
        c, mean, theta = batch[OVERLAP + i], batch[MEAN + i], batch[THETA + i]
        batch[_B + i] = b = max(mean / theta - c + 1, 1.0)
        up = c > mean + theta
        batch[_TERM + i] = 1.0 if (b > 1) & (c > 0) else 0.0
        batch[_TOTAL + i] = 1.0 if up else 0.0
        batch[_NUMERATOR + i] = theta * (b + c) if up else c
        batch[_NUMERATOR_STEP + i] = theta if up else -1.0
        batch[_DENOMINATOR + i] = c + 1 if up else theta * (b + c - 1)
        batch[_DENOMINATOR_STEP + i] = 1.0 if up else -theta
    unfinished = 1
    while unfinished:
        unfinished = 0
        for i in range(BATCH):
            term, total = batch[_TERM + i], batch[_TOTAL + i]
            numerator, denominator = batch[_NUMERATOR + i], batch[_DENOMINATOR + i]
            for _ in range(4):
                term = term * (numerator / denominator) if term > 1e-10 * total else 0.0
                total += term
                numerator += batch[_NUMERATOR_STEP + i]
                denominator += batch[_DENOMINATOR_STEP + i]
            batch[_TERM + i], batch[_TOTAL + i] = term, total
            batch[_NUMERATOR + i], batch[_DENOMINATOR + i] = numerator, denominator
            unfinished += term > 1e-10 * total
