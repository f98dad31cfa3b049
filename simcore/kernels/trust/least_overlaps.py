"""The kernel that finds, for each two classes, the least overlap whose p-value is at most a level.

Each place of a batch holds one search. It steps away from a guess until failing and passing overlaps meet.
"""

import math

import numpy as np

from simcore.kernels.jit.batches import Queue, claimed
from simcore.kernels.jit.compiler import inner
from simcore.kernels.jit.pointers import Pointer, part
from simcore.kernels.trust import tails
from simcore.kernels.trust.tails import BATCH, BATCH_SIZE, LOG_TAIL, MEAN, OVERLAP, THETA, ask, binomial, find_tails
from simcore_fallback.chance import NEVER, ChanceModel

_CLASS, _FAILS, _PASSES, _STEP = tails.NOTE_1, tails.NOTE_2, tails.NOTE_3, tails.NOTE_4


@inner
def _deviation(mean: float, theta: float) -> float:
    return math.sqrt(mean * (1 - theta)) + 0.1


@inner
def _search(batch: Pointer, place: int, b: float, fails: float, passes: float, step: float) -> None:
    batch[_CLASS + place], batch[_FAILS + place], batch[_PASSES + place], batch[_STEP + place] = b, fails, passes, step


@inner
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
        ask(batch, going, c, batch[MEAN + i], batch[THETA + i])
        _search(batch, going, batch[_CLASS + i], fails, passes, 2 * step)
        going += passes - fails > 1
    return going


def least_overlaps(
    worker: int, queue: Queue, model: ChanceModel, log_level: float, batches: Pointer, gaps: Pointer, table: Pointer
) -> None:
    """For the queue's classes and all later ones.

    For each later class, `gaps` has the last answer in standard deviations above the mean, then those two.
    """
    size, batch = model.class_count, part(batches, worker * BATCH_SIZE, BATCH_SIZE)
    gaps = part(gaps, worker * 3 * size, 3 * size)
    for position in claimed(queue):
        a, held = queue.rows[position], 0
        answers, most = part(table, a * size, size), float(model.degrees[a])
        for b in range(a, size):
            mean, theta = binomial(model, a, b)
            gaps[3 * b + 1], gaps[3 * b + 2] = mean, _deviation(mean, theta)
            ask(batch, held, min(max(np.floor(mean + gaps[3 * b] * gaps[3 * b + 2] + 0.5), 1), most), mean, theta)
            _search(batch, held, float(b), 0.0, most + 1, 1.0)
            held += 1
            while held == BATCH or (held and b == size - 1):
                held = _step(batch, held, log_level, answers)
        for b in range(a, size):
            # An answer is a rounded one, so a gap moves only as far as it must.
            lowest, highest = answers[b] - 0.49 - gaps[3 * b + 1], answers[b] + 0.49 - gaps[3 * b + 1]
            gaps[3 * b] = min(max(gaps[3 * b], lowest / gaps[3 * b + 2]), highest / gaps[3 * b + 2])
            table[b * size + a] = answers[b] = answers[b] if answers[b] <= most else NEVER
