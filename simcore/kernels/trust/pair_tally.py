"""The kernel that tallies the p-values of all pairs, for Benjamini and Hochberg's test."""

import math
from typing import NamedTuple

from simcore.kernels.jit.batches import Queue, claimed
from simcore.kernels.jit.compiler import inner
from simcore.kernels.jit.pointers import Pointer, at, part
from simcore.kernels.rows.accumulators import clear_swept, forget, gather, own_rows
from simcore.kernels.rows.arguments import Array, Graph, Scoring, Workspace
from simcore.kernels.trust.tails import SLOTS, binomial, log_tail
from simcore_fallback.chance import ChanceModel
from simcore_fallback.discoveries import BIN_BITS, Scale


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
    bins: Array
    """The last four have a part for each worker."""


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
def _empty(tally: Tally, slot: int) -> None:
    waiting, b = at(tally.slots, 2 * slot), slot // SLOTS
    p = math.exp(log_tail(waiting[0], tally.binomials[2 * b], tally.binomials[2 * b + 1]))
    if p <= tally.scale.level:
        needed, shift = max(math.ceil(p * tally.scale.per_p), 1), 0
        while needed > 2 << BIN_BITS:
            needed, shift = (needed + 1) >> 1, shift + 1
        tally.bins[(shift << BIN_BITS) + needed] += waiting[1]
    waiting[1] = 0


@inner
def _end_class(tally: Tally, lowest: int) -> None:
    for slot in range(lowest * SLOTS, tally.model.class_count * SLOTS):
        if tally.slots[2 * slot + 1]:
            _empty(tally, slot)


@inner
def _add(tally: Tally, b: int, c: int) -> None:
    slot = b * SLOTS + (c & (SLOTS - 1))
    if tally.slots[2 * slot] != c and tally.slots[2 * slot + 1]:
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
        _own(given.bins, worker, given.scale.bin_count),
    )
    a, lowest = -1, classes
    for position in claimed(queue):
        row = queue.rows[position]
        own = graph.rank_of[row]
        if tally.class_at[own] != a or tally.lowest_class[own] != lowest:
            _end_class(tally, lowest)
            a, lowest = tally.class_at[own], tally.lowest_class[own]
            _start_class(tally, a, lowest)
        size, found = gather(graph, scoring, work, row, False), 0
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
    _end_class(tally, lowest)
