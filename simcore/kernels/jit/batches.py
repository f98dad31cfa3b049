"""Rows that workers claim a batch at a time. Batches cost about the same, so a heavy row holds nobody up."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from simcore.kernels.jit.compiler import inner
from simcore.kernels.jit.pointers import claim_next
from simcore.kernels.rows.arguments import Array

BATCHES_PER_WORKER = 128


class Queue(NamedTuple):
    rows: Array
    size: int
    cuts: Array
    """Batch b is `rows[cuts[b] : cuts[b + 1]]`."""
    batch_count: int
    cursor: Array


def queue_of(rows: NDArray[np.int64], costs: NDArray[Any], batches: int) -> Queue:
    """Costs are above 0. A row that costs more than a batch starts one."""
    running = np.cumsum(costs)
    cuts = np.searchsorted(running, np.arange(batches) * (running[-1:].sum() / batches))
    cuts = np.append(cuts[np.diff(cuts, prepend=-1) > 0], len(rows))
    return Queue(np.ascontiguousarray(rows, np.int64), len(rows), cuts, len(cuts) - 1, np.zeros(1, np.int64))


@inner
def claim_batch(queue: Queue) -> int:
    """The number of a batch that no other worker has, or -1."""
    batch = claim_next(queue.cursor)
    return batch if batch < queue.batch_count else -1


@inner
def claimed(queue: Queue) -> Iterator[int]:
    """This worker's positions in `queue.rows`, batch after batch, until none is left."""
    batch = claim_batch(queue)
    while batch >= 0:
        for position in range(queue.cuts[batch], queue.cuts[batch + 1]):  # noqa: UP028 (Numba has no `yield from`)
            yield position
        batch = claim_batch(queue)
