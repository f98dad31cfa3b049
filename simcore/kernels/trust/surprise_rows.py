"""The kernel for `chance` and `log10_p` of listed pairs."""

import math

import numpy as np

from simcore.kernels.jit.batches import Queue, claimed
from simcore.kernels.jit.compiler import inner
from simcore.kernels.jit.pointers import Pointer, at, part
from simcore.kernels.trust.tails import BATCH, BATCH_SIZE, LOG_TAIL, NOTE_1, NOTE_2, NOTE_3, ask, binomial, find_tails
from simcore_fallback.chance import ChanceModel
from simcore_fallback.forecasts import Lists

# For each class of column, this many overlaps are remembered while the rows stay in one class.
_SLOTS = 8
MEMO_FIELDS = 3 + 2 * _SLOTS
_ENTRY, _SLOT, _KEY = NOTE_1, NOTE_2, NOTE_3


@inner
def _answer(batch: Pointer, size: int, memo: Pointer, logs: Pointer) -> None:
    find_tails(batch, size)
    for i in range(size):
        slot, log = int(batch[_SLOT + i]), batch[LOG_TAIL + i] / math.log(10)
        memo[slot], memo[slot + 1], logs[int(batch[_ENTRY + i])] = batch[_KEY + i], log, log


def surprise_rows(
    worker: int,
    queue: Queue,
    lists: Lists,
    model: ChanceModel,
    memos: Pointer,
    batches: Pointer,
    chances: Pointer,
    logs: Pointer,
) -> None:
    """The queue holds positions among the rows, by class. Pairs of equal degrees and overlap then share their work."""
    memo = part(memos, worker * model.class_count * MEMO_FIELDS, model.class_count * MEMO_FIELDS)
    batch, held = part(batches, worker * BATCH_SIZE, BATCH_SIZE), 0
    for position in claimed(queue):
        row = queue.rows[position]
        a = model.classes[lists.rows[row]]
        for entry in range(lists.starts[row], lists.starts[row + 1]):
            b, c = model.classes[lists.columns[entry]], lists.overlaps[entry]
            known, slot = at(memo, b * MEMO_FIELDS), b * MEMO_FIELDS + 3 + 2 * (c & (_SLOTS - 1))
            if known[0] != a:
                known[0] = a
                known[1], known[2] = binomial(model, a, b)
            chances[entry], logs[entry], key = known[1], memo[slot + 1], c * model.class_count + a
            if memo[slot] != key:
                ask(batch, held, np.float64(c), known[1], known[2])
                batch[_ENTRY + held], batch[_SLOT + held], batch[_KEY + held] = entry, slot, key
                held = (held + 1) % BATCH
                if held == 0:
                    _answer(batch, BATCH, memo, logs)
    _answer(batch, held, memo, logs)
