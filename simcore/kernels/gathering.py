"""Gathers one row's pair statistics by walking its users' lists.

Users are always walked in ascending order, so every path gives the same bits.
"""

import numpy as np

from simcore.kernels.compiling import inner
from simcore.kernels.counting import USERS_PER_FLUSH, count_head
from simcore.kernels.lanes import LANES
from simcore.kernels.pointers import Pointer, add_two, as_integers, at, move, per_cache_line, prefetch
from simcore.kernels.records import (
    AHEAD,
    HEAD_BLOCK,
    OTHER,
    OWN,
    SUM_FIELDS,
    WEIGHT,
    Graph,
    Scoring,
    Workspace,
)


@inner
def own_rows(work: Workspace, scoring: Scoring, worker: int) -> Workspace:
    row = worker * scoring.stride
    sum_rows = row * scoring.sum_count
    return Workspace(
        at(work.counts, row),
        at(work.sums, sum_rows),
        at(work.stamps, row),
        at(work.columns, row),
        at(work.listed, row),
        at(work.listed_counts, row),
        at(work.listed_sums, sum_rows),
        at(work.listed_factors, row * scoring.column_factors_to),
        at(work.scores, row),
        at(work.kept_scores, row),
        at(work.kept_columns, row),
        at(work.order, row),
        at(work.spare, row),
        at(work.marks, row // 16),
    )


@inner
def _span(graph: Graph, stops: Pointer, place: int) -> tuple[int, int]:
    """The links to walk for the user at this place of an object's list."""
    user = graph.object_users[place]
    return graph.user_starts[user], graph.object_links[place] if graph.lower_only else stops[user]


@inner
def _fetch_coming(graph: Graph, place: int, of_links: Pointer, stops: Pointer) -> None:
    """Asks for the list of a user to be walked soon, maybe in the next row. Lists lie all over memory."""
    prefetch(at(graph.user_starts, graph.object_users[place + AHEAD]))
    user = graph.object_users[place + AHEAD // 4]
    for line in range(8):  # a fixed number, as a branch on the list's length would be mispredicted
        prefetch(at(of_links, min(graph.user_starts[user] + line * per_cache_line(of_links), stops[user])))


@inner
def line_up(graph: Graph, row: int, of_links: Pointer, out: Pointer) -> int:
    """Copies the lists of the row's users one after another, and returns their whole length."""
    size = 0
    for place in range(graph.object_starts[row], graph.object_starts[row + 1]):
        _fetch_coming(graph, place, of_links, at(graph.user_starts, 1))
        user = graph.object_users[place]
        first = graph.user_starts[user]
        move(at(out, size), at(of_links, first), graph.user_starts[user + 1] - first)
        size += graph.user_starts[user + 1] - first
    return size


@inner
def count_and_list(graph: Graph, row: int, stops: Pointer, counts: Pointer, listed: Pointer) -> int:
    """Counts, and lists each rank when it is first touched. Returns how many are listed."""
    ranks, size = graph.link_ranks, 0
    for place in range(graph.object_starts[row], graph.object_starts[row + 1]):
        _fetch_coming(graph, place, ranks, stops)
        first, stop = _span(graph, stops, place)
        for link in range(first, stop):
            rank = ranks[link]
            count = counts[rank]
            listed[size] = rank
            size += count == 0
            counts[rank] = count + 1
    return size


@inner
def count_links(graph: Graph, row: int, ranks: Pointer, stops: Pointer, counts: Pointer) -> None:
    for place in range(graph.object_starts[row], graph.object_starts[row + 1]):
        _fetch_coming(graph, place, ranks, stops)
        first, stop = _span(graph, stops, place)
        for link in range(first, stop):
            counts[ranks[link]] += 1


@inner
def weight_at(graph: Graph, scoring: Scoring, parts: Pointer, place: int) -> float:
    """What the user at this place, and the row's own link to that user, put into a sum."""
    weight = 1.0
    if parts[WEIGHT] >= 0:
        user = graph.object_users[place]
        degree = graph.user_starts[user + 1] - graph.user_starts[user]
        weight = scoring.user_weights[parts[WEIGHT] * (graph.longest_list + 1) + degree]
    if parts[OWN] >= 0:
        values = at(scoring.link_values, parts[OWN] * graph.link_count)
        prefetch(at(values, graph.object_links[place + AHEAD]))
        weight *= values[graph.object_links[place]]
    return weight


@inner
def _add_sum(
    graph: Graph, scoring: Scoring, parts: Pointer, row: int, ranks: Pointer, others: Pointer, sums: Pointer
) -> None:
    stops = at(graph.user_starts, 1)
    for place in range(graph.object_starts[row], graph.object_starts[row + 1]):
        weight = weight_at(graph, scoring, parts, place)
        _fetch_coming(graph, place, ranks, stops)
        first, stop = _span(graph, stops, place)
        if parts[OTHER] >= 0:
            _fetch_coming(graph, place, others, stops)
            for link in range(first, stop):
                sums[ranks[link]] += weight * others[link]
        else:
            for link in range(first, stop):
                sums[ranks[link]] += weight


@inner
def _add_two_sums(graph: Graph, scoring: Scoring, work: Workspace, row: int, ranks: Pointer) -> None:
    """For a swept row's first two sums, of users' weights alone. Side by side, one addition serves both."""
    both, stops = work.listed_sums, at(graph.user_starts, 1)
    width = row if graph.lower_only else graph.linked_count
    for i in range(2 * width):
        both[i] = 0.0
    for place in range(graph.object_starts[row], graph.object_starts[row + 1]):
        one = weight_at(graph, scoring, scoring.sums, place)
        other = weight_at(graph, scoring, at(scoring.sums, SUM_FIELDS), place)
        _fetch_coming(graph, place, ranks, stops)
        first, stop = _span(graph, stops, place)
        for link in range(first, stop):
            add_two(at(both, 2 * ranks[link]), one, other)
    for rank in range(width):
        work.sums[rank], work.sums[scoring.stride + rank] = both[2 * rank], both[2 * rank + 1]


@inner
def add_sums(graph: Graph, scoring: Scoring, work: Workspace, row: int, swept: bool) -> None:
    paired = swept and scoring.sum_count > 1 and scoring.sums[SUM_FIELDS + OTHER] < 0  # those without one come first
    if paired and graph.narrow:
        _add_two_sums(graph, scoring, work, row, graph.narrow_ranks)
    elif paired:
        _add_two_sums(graph, scoring, work, row, graph.link_ranks)
    for index in range(2 * paired, scoring.sum_count):
        parts, sums = at(scoring.sums, index * SUM_FIELDS), at(work.sums, index * scoring.stride)
        if graph.narrow and (parts[OTHER] < 0 or parts[OTHER] == scoring.narrow_row):
            _add_sum(graph, scoring, parts, row, graph.narrow_ranks, scoring.narrow_values, sums)
        else:
            others = at(scoring.link_values, max(parts[OTHER], 0) * graph.link_count)
            _add_sum(graph, scoring, parts, row, graph.link_ranks, others, sums)


@inner
def _sum_and_list(graph: Graph, scoring: Scoring, row: int, sums: Pointer, listed: Pointer) -> int:
    """For a single sum and no counts. A rank whose sum returns to 0 is listed twice, and then read as 0 once."""
    ranks, parts, size = graph.link_ranks, scoring.sums, 0
    others = at(scoring.link_values, max(parts[OTHER], 0) * graph.link_count)
    valued, stops = parts[OTHER] >= 0, at(graph.user_starts, 1)
    for place in range(graph.object_starts[row], graph.object_starts[row + 1]):
        weight = weight_at(graph, scoring, parts, place)
        _fetch_coming(graph, place, ranks, stops)
        if valued:
            _fetch_coming(graph, place, others, stops)
        first, stop = _span(graph, stops, place)
        for link in range(first, stop):
            rank = ranks[link]
            before = sums[rank]
            listed[size] = rank
            size += as_integers(sums)[rank] == 0
            sums[rank] = before + (weight * others[link] if valued else weight)
    return size


@inner
def forget(scoring: Scoring, work: Workspace, rank: int) -> None:
    work.counts[rank] = 0
    for index in range(scoring.sum_count):
        work.sums[index * scoring.stride + rank] = 0.0


@inner
def _count_swept(graph: Graph, work: Workspace, row: int, tail: Pointer) -> None:
    """Some users' tails, while their bit rows come from memory, and then those bit rows."""
    words, counts = graph.head_blocks * LANES, work.counts
    has_tails = graph.head_blocks * HEAD_BLOCK < graph.width
    for first in range(graph.object_starts[row], graph.object_starts[row + 1], USERS_PER_FLUSH):
        stop = min(first + USERS_PER_FLUSH, graph.object_starts[row + 1])
        for place in range(first, stop if has_tails else first):
            _fetch_coming(graph, place, tail, graph.tail_stops)
            prefetch(at(graph.tail_stops, graph.object_users[place + AHEAD]))
            user = graph.object_users[place]
            for word in range(0, words, per_cache_line(graph.head_bits)):
                prefetch(at(graph.head_bits, user * words + word))
            for link in range(graph.user_starts[user], graph.tail_stops[user]):
                counts[tail[link]] += 1
        count_head(graph, at(graph.object_users, first), stop - first, counts, work.spare)


@inner
def gather_swept(graph: Graph, scoring: Scoring, work: Workspace, row: int, with_itself: bool) -> None:
    if scoring.counted:
        if graph.narrow:
            _count_swept(graph, work, row, graph.narrow_tail)
        else:
            _count_swept(graph, work, row, graph.tail_ranks)
    add_sums(graph, scoring, work, row, np.bool_(True))
    if not with_itself:
        forget(scoring, work, graph.rank_of[row])


@inner
def gather(graph: Graph, scoring: Scoring, work: Workspace, row: int, with_itself: bool) -> int:
    """Fills the accumulators. Returns how many ranks are listed, or -1 for a row that is to be swept."""
    if graph.work[row] > graph.sweep_work:
        gather_swept(graph, scoring, work, row, with_itself)
        return -1
    itself = graph.rank_of[row]
    if scoring.counted:
        work.counts[itself] = 0 if with_itself else 1  # a rank with a count is not listed
        size = count_and_list(graph, row, at(graph.user_starts, 1), work.counts, work.listed)
        add_sums(graph, scoring, work, row, np.bool_(False))
    else:
        size = _sum_and_list(graph, scoring, row, work.sums, work.listed)
    if not with_itself:
        forget(scoring, work, itself)
    if size > 0 and graph.width < graph.linked_count:
        touched, size = size, 0
        for i in range(touched):
            rank = work.listed[i]
            if rank < graph.width:
                work.listed[size] = rank
                size += 1
            else:
                forget(scoring, work, rank)
    return size


@inner
def take(scoring: Scoring, work: Workspace, ranks: Pointer, size: int, keep: bool) -> None:
    """Moves these ranks' statistics to the `listed_` rows or, with `keep`, copies them."""
    for i in range(size if scoring.counted else 0):
        rank = ranks[i]
        count = work.counts[rank]
        work.listed_counts[i] = count
        work.counts[rank] = count if keep else 0
    for index in range(scoring.sum_count):
        sums, listed = at(work.sums, index * scoring.stride), at(work.listed_sums, index * scoring.stride)
        for i in range(size):
            rank = ranks[i]
            value = sums[rank]
            listed[i] = value
            sums[rank] = value if keep else 0.0
    look_up_factors(scoring, work, ranks, size)


@inner
def look_up_factors(scoring: Scoring, work: Workspace, ranks: Pointer, size: int) -> None:
    for index in range(scoring.column_factors_from, scoring.column_factors_to):
        factors, listed = at(scoring.factors, index * scoring.stride), at(work.listed_factors, index * scoring.stride)
        for i in range(size):
            listed[i] = factors[ranks[i]]


@inner
def clear_swept(graph: Graph, scoring: Scoring, work: Workspace, first: int) -> None:
    """Zeroes the accumulators from rank `first` on."""
    if scoring.counted:
        for rank in range(first, graph.linked_count):
            work.counts[rank] = 0
    for index in range(scoring.sum_count):
        sums = at(work.sums, index * scoring.stride)
        for rank in range(first, graph.linked_count):
            sums[rank] = 0.0
