"""The kernel that serves a single request. Its time follows the entries of the history's rows, and not the catalogue.

A request takes microseconds, so its arguments are written into a workspace that was bound to the kernel beforehand.
"""

from typing import NamedTuple

import numpy as np

from simcore.kernels.jit.compiler import device_function
from simcore.kernels.jit.pointers import Pointer, at, per_cache_line, prefetch
from simcore.kernels.rows.arguments import Array
from simcore.kernels.users.user_scores import round_score, sift_down, sort_descending
from simcore_fallback.links import Csr

HEADER_SIZE = 6
_PREFETCHED_ENTRIES = 128


class RequestWorkspace(NamedTuple):
    """A request, scratch arrays with an element for each object, and the answer."""

    request: Array
    """A header, then the history's objects, then the excluded ones.

    The header holds the numbers of both, the length of the list, and whether `weights`, `allowed` and `factors` apply.
    """
    weights: Array
    """The weight of each object of the history."""
    allowed: Array
    """Marks the objects that may be listed."""
    factors: Array
    """What multiplies each object's score."""
    sums: Array
    """The accumulator. The kernel leaves it zero."""
    touched: Array
    """Marks the columns that have a term. The kernel leaves it zero."""
    listed: Array
    """The answer: objects, best first."""
    scores: Array
    """Their scores."""


def recommend_for_history(worker: int, matrix: Csr, width: int, work: RequestWorkspace) -> None:
    """Kernel: answer the request from a matrix of `width` columns.

    Afterwards `work.request` starts with the length of the list, and with whether its scores have their ten digits.
    """
    indptr, indices, data = matrix
    request, sums, touched, listed = work.request, work.sums, work.touched, work.listed
    history_size, excluded_size, length = request[0], request[1], request[2]
    has_weights, has_mask, has_factors = request[3] != 0, request[4] != 0, request[5] != 0
    history = at(request, HEADER_SIZE)
    excluded = at(history, history_size)

    term_count = 0
    for i in range(history_size):  # the rows lie far apart, so all are asked for at once
        start, stop = indptr[history[i]], indptr[history[i] + 1]
        term_count += stop - start
        for entry in range(start, min(stop, start + _PREFETCHED_ENTRIES), per_cache_line(data)):
            prefetch(at(indices, entry))
            prefetch(at(data, entry))

    is_dense = term_count > 2 * width
    touched_count = 0
    for i in range(history_size):
        weight = work.weights[i] if has_weights else 1.0
        if is_dense:
            for entry in range(indptr[history[i]], indptr[history[i] + 1]):
                sums[indices[entry]] += weight * data[entry]
        else:
            for entry in range(indptr[history[i]], indptr[history[i] + 1]):
                column = indices[entry]
                listed[touched_count] = column
                touched_count += touched[column] == 0
                touched[column] = 1
                sums[column] += weight * data[entry]
    for i in range(excluded_size):
        sums[excluded[i]] = 0.0

    if has_factors:
        for i in range(width if is_dense else touched_count):
            column = i if is_dense else listed[i]
            sums[column] *= work.factors[column]

    candidate_count = 0
    for i in range(width if is_dense else touched_count):
        column = i if is_dense else listed[i]
        score = sums[column]
        sums[column] = 0.0
        touched[column] = 0
        listed[candidate_count], work.scores[candidate_count] = column, round_score(score)
        candidate_count += (score > 0) & (not has_mask or work.allowed[column] != 0)
    request[0] = _keep_best(work.scores, listed, candidate_count, np.int64(length))
    request[1] = _round_to_ten_digits(work.scores, np.int64(request[0]))


@device_function
def _keep_best(scores: Pointer, objects: Pointer, size: int, length: int) -> int:
    """Sort the best `length` candidates to the front, by way of a heap, and return their number."""
    kept = min(size, length)
    for parent in range(kept // 2 - 1, -1, -1):
        sift_down(scores, objects, parent, kept)
    for i in range(kept, size):
        if scores[i] >= scores[0] and (scores[i] > scores[0] or objects[i] < objects[0]):
            scores[0], objects[0] = scores[i], objects[i]
            sift_down(scores, objects, np.int64(0), kept)
    sort_descending(scores, objects, kept)
    return kept


@device_function
def _round_to_ten_digits(scores: Pointer, size: int) -> bool:
    """Round as `round_to_ten_digits` does, which would take longer than the sums. Return False if any is left as it is.

    That happens to a score of 1e10 or more, or so small that its power of ten is not exact.
    """
    all_rounded = True
    for i in range(size):
        scale = 1.0
        while scores[i] * scale < 1e9 and scale < 1e22:
            scale *= 10.0
        if 1e9 <= scores[i] * scale < 1e10:
            scores[i] = np.rint(scores[i] * scale) / scale
        else:
            all_rounded = False
    return all_rounded
