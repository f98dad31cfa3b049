"""The kernel that finds which of a user's objects gave each recommendation most."""

import numpy as np

from simcore.kernels.jit.batches import Queue, claimed
from simcore.kernels.jit.pointers import Pointer
from simcore.kernels.users.user_scores import Desk, RowSpans, own_desk


def strongest_terms(
    worker: int,
    queue: Queue,
    desks: Desk,
    left: RowSpans,
    row_of: Pointer,
    right: RowSpans,
    length: int,
    listed: Pointer,
    count: int,
    sources: Pointer,
    terms: Pointer,
) -> None:
    """For each listed column, keeps the `count` largest positive terms of its sum, and the rows they came from."""
    desk = own_desk(desks, worker)
    for i in claimed(queue):
        for j in range(i * length, (i + 1) * length):
            if listed[j] >= 0:
                desk.sums[listed[j]] = j + 1.0
        for place in range(left.starts[i], left.stops[i]):
            row = row_of[left.columns[place]]
            if row < 0:
                continue
            for entry in range(right.starts[row], right.stops[row]):
                stop = np.int64(desk.sums[right.columns[entry]]) * count
                if stop and right.values[entry] > terms[stop - 1]:
                    slot = stop - 1
                    while slot > stop - count and right.values[entry] > terms[slot - 1]:
                        terms[slot], sources[slot] = terms[slot - 1], sources[slot - 1]
                        slot -= 1
                    terms[slot], sources[slot] = right.values[entry], left.columns[place]
        for j in range(i * length, (i + 1) * length):
            if listed[j] >= 0:
                desk.sums[listed[j]] = 0.0
