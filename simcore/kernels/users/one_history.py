"""The kernel that serves one request. Its time follows the entries of the history's rows, not the number of objects."""

from typing import NamedTuple

import numpy as np

from simcore.kernels.jit.compiler import device_function
from simcore.kernels.jit.pointers import Pointer, at, per_cache_line, prefetch
from simcore.kernels.rows.arguments import Array
from simcore.kernels.users.user_scores import round_score


class RequestWorkspace(NamedTuple):
    """The kernel leaves `sums` and `met` zero."""

    request: Array
    """How many objects are had and barred, the length, whether `weights` and `only` hold, then those objects."""
    weights: Array
    only: Array
    sums: Array
    met: Array
    listed: Array
    scores: Array


@device_function
def _sink(work: RequestWorkspace, size: int, place: int, column: int, score: float) -> None:
    """Puts an object into a heap that has the worst on top, at `place` or below it."""
    listed, scores = work.listed, work.scores
    while 2 * place + 1 < size:
        child = 2 * place + 1
        if child + 1 < size:
            one, other = scores[child], scores[child + 1]
            child += (other < one) | ((other == one) & (listed[child + 1] > listed[child]))
        if scores[child] > score or (scores[child] == score and listed[child] < column):
            break
        listed[place], scores[place], place = listed[child], scores[child], child
    listed[place], scores[place] = column, score


@device_function
def _keep_best(work: RequestWorkspace, size: int, length: int) -> int:
    """Sorts the best of `listed` and `scores` to their front, and returns how many those are."""
    listed, scores, kept = work.listed, work.scores, min(size, length)
    for place in range(kept // 2 - 1, -1, -1):
        _sink(work, kept, place, np.int64(listed[place]), scores[place])
    for i in range(kept, size):
        if scores[i] >= scores[0] and (scores[i] > scores[0] or listed[i] < listed[0]):
            _sink(work, kept, np.int64(0), np.int64(listed[i]), scores[i])
    for last in range(kept - 1, 0, -1):
        column, score = np.int64(listed[last]), scores[last]
        listed[last], scores[last] = listed[0], scores[0]
        _sink(work, last, np.int64(0), column, score)
    return kept


@device_function
def _to_ten_digits(scores: Pointer, size: int) -> bool:
    """As printing them would, which takes Python longer than all the sums. False if some were too close to call."""
    sure = True
    for i in range(size):
        scale = 1.0  # exact up to 1e22, so the division below rounds only once
        while scores[i] * scale < 1e9 and scale < 1e22:
            scale *= 10.0
        digits = scores[i] * scale
        whole = np.rint(digits)
        if 1e9 <= digits < 1e10 and abs(digits - whole) < 0.4999:
            scores[i] = whole / scale
        else:
            sure = False
    return sure


def recommend_for_history(
    worker: int, starts: Pointer, columns: Pointer, values: Pointer, width: int, work: RequestWorkspace
) -> None:
    """Leaves the list in `listed` and `scores`. `request` then starts with its length, and whether it is rounded."""
    request, sums, met, listed = work.request, work.sums, work.met, work.listed
    count, weighted, masked = request[0], request[3] != 0, request[4] != 0
    history, barred = at(request, 5), at(request, 5 + count)
    terms = 0
    for i in range(count):  # the rows lie far apart, so all are asked for at once
        start, stop = starts[history[i]], starts[history[i] + 1]
        terms += stop - start
        for entry in range(start, min(stop, start + 128), per_cache_line(values)):
            prefetch(at(columns, entry))
            prefetch(at(values, entry))
    sweeps, size = terms > 2 * width, 0
    for i in range(count):
        weight = work.weights[i] if weighted else 1.0
        if sweeps:
            for entry in range(starts[history[i]], starts[history[i] + 1]):
                sums[columns[entry]] += weight * values[entry]
        else:
            for entry in range(starts[history[i]], starts[history[i] + 1]):
                column = columns[entry]
                listed[size] = column
                size += met[column] == 0
                met[column] = 1
                sums[column] += weight * values[entry]
    for i in range(request[1]):
        sums[barred[i]] = 0.0
    found = 0
    for i in range(width if sweeps else size):
        column = i if sweeps else listed[i]
        score, sums[column], met[column] = sums[column], 0.0, 0
        listed[found], work.scores[found] = column, round_score(score)
        found += (score > 0) & (not masked or work.only[column] != 0)
    request[0] = _keep_best(work, found, np.int64(request[2]))
    request[1] = _to_ten_digits(work.scores, np.int64(request[0]))
