"""The kernels that read lists and ranks off users' scores. No more than one user's scores are ever held."""

import math
from typing import NamedTuple

import numpy as np

from simcore.kernels.jit.batches import Queue, claimed
from simcore.kernels.jit.compiler import inner
from simcore.kernels.jit.pointers import Pointer, as_integers
from simcore.kernels.rows.column_order import order_columns
from simcore.kernels.rows.top_k import positions_reaching, safe_cut, select
from simcore.kernels.users.user_scores import Desk, Product, RowSpans, clear, own_desk, rounded, score_user


class _Rivals(NamedTuple):
    """A user's candidates, by their scores. Those of the few `near_top` are in `Desk.kept_scores`."""

    scored: int
    positive: int
    zeros: int
    near_top: int
    least_near_top: float


@inner
def _rivals(desk: Desk, product: Product, user: int, size: int) -> _Rivals:
    """Most targets stand near the top, and need to be compared only with the scores there.

    Call it after `select`, which pads the scores with zeros. It overwrites `kept_scores` and `order`.
    """
    keys, positive, least = as_integers(desk.scores), 0, math.inf
    for i in range(size):
        positive += desk.scores[i] > 0
    cut = safe_cut(keys, size, np.int64(max(1, size // 16)), as_integers(desk.kept_scores))
    near_top = positions_reaching(keys, size, cut, size, desk.order)
    for i in range(near_top):
        desk.kept_scores[i] = score = desk.scores[desk.order[i]]
        least = min(least, score)
    zeros = product.width - (product.seen.stops[user] - product.seen.starts[user]) - size
    return _Rivals(size, positive, zeros, near_top, least)


@inner
def _mid_rank(desk: Desk, rivals: _Rivals, column: int) -> float:
    score = rounded(desk.sums[column])
    halves = 2 * rivals.positive + rivals.zeros  # a score above counts two halves, an equal one one
    if score != 0:
        halves = 2 * rivals.zeros * (score < 0)
        near_top = score >= rivals.least_near_top
        scores = desk.kept_scores if near_top else desk.scores
        for i in range(rivals.near_top if near_top else rivals.scored):
            halves += np.int64(scores[i] > score) + np.int64(scores[i] >= score)
    return (halves + 1) / 2


def rank_users(
    worker: int,
    queue: Queue,
    desks: Desk,
    product: Product,
    length: int,
    columns: Pointer,
    values: Pointer,
    targets: RowSpans,
    ranks: Pointer,
) -> None:
    """Each user's `length` largest positive scores, by ascending column, and the mid-ranks of the user's targets."""
    desk = own_desk(desks, worker)
    for user in claimed(queue):
        size = score_user(desk, product, user)
        kept = select(desk, size, True, desk.listed, length)[0]
        order_columns(desk, kept, product.width)
        for i in range(kept):
            columns[user * length + i] = desk.kept_columns[desk.order[i]]
            values[user * length + i] = desk.kept_scores[desk.order[i]]
        if targets.starts[user] < targets.stops[user]:
            rivals = _rivals(desk, product, user, size)
            for place in range(targets.starts[user], targets.stops[user]):
                ranks[place] = _mid_rank(desk, rivals, targets.columns[place])
        clear(desk, size, product.width)


@inner
def _place_list(listed: Pointer, length: int, desk: Desk, product: Product, user: int, size: int) -> tuple[float, int]:
    """The sum of the mid-ranks of those listed columns that the user has not seen here, and their number."""
    rivals, seen, total, count = _rivals(desk, product, user, size), product.seen, 0.0, 0
    for place in range(seen.starts[user], seen.stops[user]):
        desk.sums[seen.columns[place]] = math.nan
    for i in range(length):
        if not math.isnan(desk.sums[listed[i]]):
            total += _mid_rank(desk, rivals, listed[i])
            count += 1
    for place in range(seen.starts[user], seen.stops[user]):
        desk.sums[seen.columns[place]] = 0.0
    clear(desk, size, product.width)
    return total, count


def cross_users(
    worker: int,
    queue: Queue,
    desks1: Desk,
    product1: Product,
    desks2: Desk,
    product2: Product,
    length: int,
    totals: Pointer,
    counts: Pointer,
    common: Pointer,
) -> None:
    """Where each user's list from one product stands in the ranking from the other, both ways."""
    one, two = own_desk(desks1, worker), own_desk(desks2, worker)
    for user in claimed(queue):
        size1 = score_user(one, product1, user)
        kept1 = select(one, size1, True, one.listed, length)[0]
        size2 = score_user(two, product2, user)
        kept2 = select(two, size2, True, two.listed, length)[0]
        back = queue.size + user
        totals[user], counts[user] = _place_list(one.kept_columns, kept1, two, product2, user, size2)
        totals[back], counts[back] = _place_list(two.kept_columns, kept2, one, product1, user, size1)
        for i in range(kept1):
            one.sums[one.kept_columns[i]] = 1.0
        for i in range(kept2):
            common[user] += one.sums[two.kept_columns[i]] != 0
        for i in range(kept1):
            one.sums[one.kept_columns[i]] = 0.0
