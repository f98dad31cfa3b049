"""The binomial of an overlap by chance, and its tail. simcore_fallback.chance is the reference.

Tails are found a batch at a time, a field to a row, so that every loop is one of whole vectors. No tail's bits depend
on the others in its batch.

The kernel for `chance` and `log10_p` of listed pairs.

The kernel that finds, for each two classes, the least overlap whose p-value is at most a level.

Each place of a batch holds one search. It steps away from a guess until failing and passing overlaps meet.

The kernel that tallies the p-values of all pairs, for Benjamini and Hochberg's test.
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
from simcore_fallback.significance import BIN_BITS, NEVER, ConfigurationModel, HistogramScale

BATCH = 32
# Where each row of a batch starts. The caller fills the first three, and has four more for its own notes.
OVERLAP, MEAN, THETA, NOTE_1, NOTE_2, NOTE_3, NOTE_4, LOG_TAIL = range(0, 8 * BATCH, BATCH)
_B, _TERM, _TOTAL, _OVER, _UNDER, _OVER_STEP, _UNDER_STEP, BATCH_SIZE = range(8 * BATCH, 16 * BATCH, BATCH)
# Stirling's series needs large arguments, so both are raised by this much.
_SHIFT = 8


@device_function
def fit_binomial(model: ConfigurationModel, one: int, other: int) -> tuple[float, float]:
    """The mean and the θ of the overlap between two classes."""
    a, b = min(one, other), max(one, other)
    of_a, of_b = at(model.probabilities, a * model.node_count), at(model.probabilities, b * model.node_count)
    means = of_squares = of_vq = of_wp = simd.filled(of_a, 0.0)
    for kind in range(0, model.node_count, LANES):
        p, q = load(of_a, kind), load(of_b, kind)
        both = load(model.users, kind) * p * q
        means, of_squares = means + both, of_squares + both * p * q
        of_vq, of_wp = of_vq + (both - both * p), of_wp + (both - both * q)
    mean, squares, vq, wp = simd.total(means), simd.total(of_squares), simd.total(of_vq), simd.total(of_wp)
    fixed = squares + vq * vq / max(model.variances[a], 1e-300) + wp * wp / max(model.variances[b], 1e-300)
    return mean, min(max(fixed / max(mean, 1e-300), 1e-9), 1 - 1e-9)


@device_function
def _stirling_rest(x: float) -> float:
    t = 1 / x
    return t * (1 / 12 - t * t * (1 / 360 - t * t * (1 / 1260 - t * t * (1 / 1680 - t * t * (1 / 1188)))))


@device_function
def _log_mass(c: float, b: float, theta: float, factor: float) -> float:
    """ln of `factor` times P(c) of the negative binomial."""
    over, under = factor, 1.0
    for j in range(_SHIFT):
        over *= (b + j) * (c + 1 + j)
        under *= (b + c + 2 * j) * (b + c + 2 * j + 1) * (theta * (1 - theta))
    c, b = c + _SHIFT, b + _SHIFT
    n = b + c
    excess, scale = theta * n - c, over / under * math.sqrt(b / (2 * math.pi * n * c))
    powers = c * log_of(theta * n / c, excess / c) + b * log_of((1 - theta) * n / b, -excess / b)
    return powers + log_of(scale, scale - 1) + _stirling_rest(n) - _stirling_rest(b) - _stirling_rest(c)


@device_function
def _sum_outwards(batch: Pointer) -> None:
    """The masses from c up or, where c is no more than the mean, those below it; each over the mass at c."""
    for i in range(BATCH):
        c, mean, theta = batch[OVERLAP + i], batch[MEAN + i], batch[THETA + i]
        batch[_B + i] = b = max(mean / theta - c + 1, 1.0)
        up = c > mean + theta
        batch[_TERM + i], batch[_TOTAL + i] = 1.0 if (b > 1) & (c > 0) else 0.0, 1.0 if up else 0.0
        batch[_OVER + i], batch[_OVER_STEP + i] = theta * (b + c) if up else c, theta if up else -1.0
        batch[_UNDER + i], batch[_UNDER_STEP + i] = c + 1 if up else theta * (b + c - 1), 1.0 if up else -theta
    going = 1
    while going:
        going = 0
        for i in range(BATCH):
            term, total, over, under = batch[_TERM + i], batch[_TOTAL + i], batch[_OVER + i], batch[_UNDER + i]
            for _ in range(4):
                term = term * (over / under) if term > 1e-10 * total else 0.0
                total, over, under = total + term, over + batch[_OVER_STEP + i], under + batch[_UNDER_STEP + i]
            batch[_TERM + i], batch[_TOTAL + i], batch[_OVER + i], batch[_UNDER + i] = term, total, over, under
            going += term > 1e-10 * total


@device_function
def find_tails(batch: Pointer, size: int) -> None:
    """Sets LOG_TAIL to ln of the probability of OVERLAP or more, for the first `size` places."""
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
def enqueue_tail(batch: Pointer, place: int, c: float, mean: float, theta: float) -> None:
    batch[OVERLAP + place], batch[MEAN + place], batch[THETA + place] = c, mean, theta


# For each class of column, this many overlaps are remembered while the rows stay in one class.
_SLOTS = 8
MEMO_FIELDS = 3 + 2 * _SLOTS
_ENTRY, _SLOT, _KEY = NOTE_1, NOTE_2, NOTE_3


@device_function
def _answer(batch: Pointer, size: int, memo: Pointer, logs: Pointer) -> None:
    find_tails(batch, size)
    for i in range(size):
        slot, log = int(batch[_SLOT + i]), batch[LOG_TAIL + i] / math.log(10)
        memo[slot], memo[slot + 1], logs[int(batch[_ENTRY + i])] = batch[_KEY + i], log, log


def compute_p_values(
    worker: int,
    queue: WorkQueue,
    lists: NeighborLists,
    model: ConfigurationModel,
    memos: Pointer,
    batches: Pointer,
    chances: Pointer,
    logs: Pointer,
) -> None:
    """The queue holds positions among the rows, by class. Pairs of equal degrees and overlap then share their work."""
    memo = part(memos, worker * model.class_count * MEMO_FIELDS, model.class_count * MEMO_FIELDS)
    batch, held = part(batches, worker * BATCH_SIZE, BATCH_SIZE), 0
    for position in claim_rows(queue):
        row = queue.rows[position]
        a = model.classes[lists.rows[row]]
        for entry in range(lists.indptr[row], lists.indptr[row + 1]):
            b, c = model.classes[lists.indices[entry]], lists.overlaps[entry]
            known, slot = at(memo, b * MEMO_FIELDS), b * MEMO_FIELDS + 3 + 2 * (c & (_SLOTS - 1))
            if known[0] != a:
                known[0] = a
                known[1], known[2] = fit_binomial(model, a, b)
            chances[entry], logs[entry], key = known[1], memo[slot + 1], c * model.class_count + a
            if memo[slot] != key:
                enqueue_tail(batch, held, np.float64(c), known[1], known[2])
                batch[_ENTRY + held], batch[_SLOT + held], batch[_KEY + held] = entry, slot, key
                held = (held + 1) % BATCH
                if held == 0:
                    _answer(batch, BATCH, memo, logs)
    _answer(batch, held, memo, logs)


_CLASS, _FAILS, _PASSES, _STEP = NOTE_1, NOTE_2, NOTE_3, NOTE_4


@device_function
def _deviation(mean: float, theta: float) -> float:
    return math.sqrt(mean * (1 - theta)) + 0.1


@device_function
def _search(batch: Pointer, place: int, b: float, fails: float, passes: float, step: float) -> None:
    batch[_CLASS + place], batch[_FAILS + place], batch[_PASSES + place], batch[_STEP + place] = b, fails, passes, step


@device_function
def _step(batch: Pointer, size: int, log_level: float, answers: Pointer) -> int:
    """Tries each search's overlap, and returns how many go on."""
    find_tails(batch, size)
    going = 0
    for i in range(size):
        c, step, enough = batch[OVERLAP + i], batch[_STEP + i], batch[LOG_TAIL + i] <= log_level
        fails, passes = batch[_FAILS + i] if enough else c, c if enough else batch[_PASSES + i]
        c = c - step if enough else c + step
        c = c if (fails < c) & (c < passes) else np.floor((fails + passes) / 2)
        answers[int(batch[_CLASS + i])] = passes
        enqueue_tail(batch, going, c, batch[MEAN + i], batch[THETA + i])
        _search(batch, going, batch[_CLASS + i], fails, passes, 2 * step)
        going += passes - fails > 1
    return going


def find_min_overlaps(
    worker: int,
    queue: WorkQueue,
    model: ConfigurationModel,
    log_level: float,
    batches: Pointer,
    gaps: Pointer,
    table: Pointer,
) -> None:
    """For the queue's classes and all later ones.

    For each later class, `gaps` has the last answer in standard deviations above the mean, then those two.
    """
    size, batch = model.class_count, part(batches, worker * BATCH_SIZE, BATCH_SIZE)
    gaps = part(gaps, worker * 3 * size, 3 * size)
    for position in claim_rows(queue):
        a, held = queue.rows[position], 0
        answers, most = part(table, a * size, size), float(model.degrees[a])
        for b in range(a, size):
            mean, theta = fit_binomial(model, a, b)
            gaps[3 * b + 1], gaps[3 * b + 2] = mean, _deviation(mean, theta)
            enqueue_tail(
                batch, held, min(max(np.floor(mean + gaps[3 * b] * gaps[3 * b + 2] + 0.5), 1), most), mean, theta
            )
            _search(batch, held, float(b), 0.0, most + 1, 1.0)
            held += 1
            while held == BATCH or (held and b == size - 1):
                held = _step(batch, held, log_level, answers)
        for b in range(a, size):
            # An answer is a rounded one, so a gap moves only as far as it must.
            lowest, highest = answers[b] - 0.49 - gaps[3 * b + 1], answers[b] + 0.49 - gaps[3 * b + 1]
            gaps[3 * b] = min(max(gaps[3 * b], lowest / gaps[3 * b + 2]), highest / gaps[3 * b + 2])
            table[b * size + a] = answers[b] = answers[b] if answers[b] <= most else NEVER


SLOTS = 8
"""For each class of column, this many overlaps wait while the rows stay in one class."""


class PValueTally(NamedTuple):
    """The queue's rows come by class. Pairs of equal degrees and overlap wait in a slot, to share one tail."""

    model: ConfigurationModel
    scale: HistogramScale
    z: float
    """The normal deviate of the largest p-value that can pass."""
    class_at: Array
    lowest_class: Array
    """By rank: the object's class, and the lowest among the ranks up to it."""
    binomials: Array
    floors: Array
    slots: Array
    used: Array
    """How many slots are in use, and which."""
    batches: Array
    held: Array
    """How many places of the batch are in use."""
    bins: Array
    """From `binomials` on, each has a part for each worker."""


@device_function
def _start_class(tally: PValueTally, a: int, lowest: int) -> None:
    """Finds for each class of column an overlap below which no pair can pass."""
    for b in range(lowest, tally.model.class_count):
        mean, theta = fit_binomial(tally.model, a, b)
        # Up to θ = 1/4 a binomial's tail is at least the normal's (Slud). Up to the mean it is at least a half.
        floor = int(mean + (theta <= 0.25) * tally.z * math.sqrt(mean * (1 - theta))) if tally.z > 0 else 0
        tally.floors[b] = max(floor, 1 if mean <= -math.log1p(-tally.scale.level) else 2)
        tally.binomials[2 * b], tally.binomials[2 * b + 1] = mean, theta


@device_function
def _count_batch(tally: PValueTally) -> None:
    find_tails(tally.batches, tally.held[0])
    for i in range(tally.held[0]):
        p = math.exp(tally.batches[LOG_TAIL + i])
        if p <= tally.scale.level:
            needed = max(math.ceil(p * tally.scale.per_p), 1) - 1
            shift = max(bit_length(needed) - BIN_BITS - 1, 0)
            tally.bins[(shift << BIN_BITS) + (needed >> shift) + 1] += int(tally.batches[NOTE_1 + i])
    tally.held[0] = 0


@device_function
def _empty(tally: PValueTally, slot: int) -> None:
    waiting, b, place = at(tally.slots, 2 * slot), slot // SLOTS, tally.held[0]
    enqueue_tail(tally.batches, place, float(waiting[0]), tally.binomials[2 * b], tally.binomials[2 * b + 1])
    tally.batches[NOTE_1 + place], waiting[1], tally.held[0] = waiting[1], 0, place + 1
    if place + 1 == BATCH:
        _count_batch(tally)


@device_function
def _end_class(tally: PValueTally) -> None:
    for i in range(tally.used[0]):
        _empty(tally, tally.used[1 + i])
    tally.used[0] = 0


@device_function
def _add(tally: PValueTally, b: int, c: int) -> None:
    slot = b * SLOTS + (c & (SLOTS - 1))
    unused = tally.slots[2 * slot + 1] == 0
    tally.used[1 + tally.used[0]] = slot
    tally.used[0] += unused
    if (tally.slots[2 * slot] != c) & ~unused:
        _empty(tally, slot)
    tally.slots[2 * slot] = c
    tally.slots[2 * slot + 1] += 1


@device_function
def _own(array: Pointer, worker: int, size: int) -> Pointer:
    return part(array, worker * size, size)


def tally_p_values(
    worker: int,
    graph: BipartiteIndex,
    scoring: ScoringTables,
    workspaces: RowWorkspace,
    queue: WorkQueue,
    given: PValueTally,
) -> None:
    """Each pair is met once, in the row of the object that ranks later."""
    work, classes = get_worker_rows(workspaces, scoring, worker), given.model.class_count
    tally = PValueTally(
        given.model,
        given.scale,
        given.z,
        given.class_at,
        given.lowest_class,
        _own(given.binomials, worker, 2 * classes),
        _own(given.floors, worker, classes),
        _own(given.slots, worker, 2 * SLOTS * classes),
        _own(given.used, worker, 2 + SLOTS * classes),
        _own(given.batches, worker, BATCH_SIZE),
        _own(given.held, worker, BATCH),
        _own(given.bins, worker, given.scale.bin_count),
    )
    a, lowest = -1, classes
    for position in claim_rows(queue):
        row = queue.rows[position]
        own = graph.rank_of[row]
        if tally.class_at[own] != a or tally.lowest_class[own] != lowest:
            _end_class(tally)
            a, lowest = tally.class_at[own], tally.lowest_class[own]
            _start_class(tally, a, lowest)
        size, found = -1, 0
        if own < scoring.triangle_width:
            read_counts_before(scoring, np.int64(own), work.counts)
        else:
            size = accumulate_row(graph, scoring, work, row, False)
        for i in range(own if size < 0 else size):
            rank = i if size < 0 else work.listed[i]
            work.order[found] = rank
            found += (rank < own) & (work.counts[rank] >= tally.floors[tally.class_at[rank]])
        for i in range(found):
            _add(tally, tally.class_at[work.order[i]], work.counts[work.order[i]])
        if size < 0:
            clear_dense(graph, scoring, work, 0)
        for i in range(size):
            clear_column(scoring, work, work.listed[i])
    _end_class(tally)
    _count_batch(tally)
