"""The kernel that tallies the p-values of all pairs, for Benjamini and Hochberg's test."""

import math
from typing import NamedTuple

import numpy as np

from simcore.kernels.jit.batches import Queue, claimed
from simcore.kernels.jit.compiler import inner
from simcore.kernels.jit.pointers import Pointer, at, bit_length, part
from simcore.kernels.rows.accumulators import clear_swept, forget, gather, own_rows
from simcore.kernels.rows.arguments import Array, Graph, Scoring, Workspace
from simcore.kernels.rows.triangle import read_counts_before
from simcore.kernels.trust.tails import BATCH, BATCH_SIZE, LOG_TAIL, NOTE_1, ask, binomial, find_tails
from simcore_fallback.chance import ChanceModel
from simcore_fallback.discoveries import BIN_BITS, Scale

SLOTS = 8
"""For each class of column, this many overlaps wait while the rows stay in one class."""


class Tally(NamedTuple):
    """The queue's rows come by class. Pairs of equal degrees and overlap wait in a slot, to share one tail."""

    model: ChanceModel
    scale: Scale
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


@inner
def _start_class(tally: Tally, a: int, lowest: int) -> None:
    """Finds for each class of column an overlap below which no pair can pass."""
    for b in range(lowest, tally.model.class_count):
        mean, theta = binomial(tally.model, a, b)
        # Up to θ = 1/4 a binomial's tail is at least the normal's (Slud). Up to the mean it is at least a half.
        floor = int(mean + (theta <= 0.25) * tally.z * math.sqrt(mean * (1 - theta))) if tally.z > 0 else 0
        tally.floors[b] = max(floor, 1 if mean <= -math.log1p(-tally.scale.level) else 2)
        tally.binomials[2 * b], tally.binomials[2 * b + 1] = mean, theta


@inner
def _count_batch(tally: Tally) -> None:
    find_tails(tally.batches, tally.held[0])
    for i in range(tally.held[0]):
        p = math.exp(tally.batches[LOG_TAIL + i])
        if p <= tally.scale.level:
            needed = max(math.ceil(p * tally.scale.per_p), 1) - 1
            shift = max(bit_length(needed) - BIN_BITS - 1, 0)
            tally.bins[(shift << BIN_BITS) + (needed >> shift) + 1] += int(tally.batches[NOTE_1 + i])
    tally.held[0] = 0


@inner
def _empty(tally: Tally, slot: int) -> None:
    waiting, b, place = at(tally.slots, 2 * slot), slot // SLOTS, tally.held[0]
    ask(tally.batches, place, float(waiting[0]), tally.binomials[2 * b], tally.binomials[2 * b + 1])
    tally.batches[NOTE_1 + place], waiting[1], tally.held[0] = waiting[1], 0, place + 1
    if place + 1 == BATCH:
        _count_batch(tally)


@inner
def _end_class(tally: Tally) -> None:
    for i in range(tally.used[0]):
        _empty(tally, tally.used[1 + i])
    tally.used[0] = 0


@inner
def _add(tally: Tally, b: int, c: int) -> None:
    slot = b * SLOTS + (c & (SLOTS - 1))
    unused = tally.slots[2 * slot + 1] == 0
    tally.used[1 + tally.used[0]] = slot
    tally.used[0] += unused
    if (tally.slots[2 * slot] != c) & ~unused:
        _empty(tally, slot)
    tally.slots[2 * slot] = c
    tally.slots[2 * slot + 1] += 1


@inner
def _own(array: Pointer, worker: int, size: int) -> Pointer:
    return part(array, worker * size, size)


def tally_pairs(worker: int, graph: Graph, scoring: Scoring, workspaces: Workspace, queue: Queue, given: Tally) -> None:
    """Each pair is met once, in the row of the object that ranks later."""
    work, classes = own_rows(workspaces, scoring, worker), given.model.class_count
    tally = Tally(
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
    for position in claimed(queue):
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
            size = gather(graph, scoring, work, row, False)
        for i in range(own if size < 0 else size):
            rank = i if size < 0 else work.listed[i]
            work.order[found] = rank
            found += (rank < own) & (work.counts[rank] >= tally.floors[tally.class_at[rank]])
        for i in range(found):
            _add(tally, tally.class_at[work.order[i]], work.counts[work.order[i]])
        if size < 0:
            clear_swept(graph, scoring, work, 0)
        for i in range(size):
            forget(scoring, work, work.listed[i])
    _end_class(tally)
    _count_batch(tally)
