"""Gathers one row's pair statistics by walking its users' lists.

Users are always walked in ascending order, so every path gives the same bits.
"""

from simcore.kernels.compiling import inner
from simcore.kernels.counting import count_head
from simcore.kernels.pointers import Pointer, at, prefetch
from simcore.kernels.records import HEAD_BLOCK, OTHER, OWN, SUM_FIELDS, WEIGHT, Graph, Scoring, Workspace

# A user's list is asked for this many users before it is walked.
_AHEAD = 4


@inner
def own_rows(work: Workspace, scoring: Scoring, worker: int) -> Workspace:
    row = worker * scoring.stride
    sum_rows = row * scoring.sum_count
    return Workspace(
        at(work.counts, row),
        at(work.sums, sum_rows),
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
def _stop(graph: Graph, stops: Pointer, place: int, user: int) -> int:
    return graph.object_links[place] if graph.lower_only else stops[user]


@inner
def count_and_list(
    graph: Graph, row: int, stops: Pointer, counts: Pointer, listed: Pointer, size: int
) -> int:
    """Counts, and appends each rank to `listed` when it is first touched. Returns the new size."""
    ranks, last = graph.link_ranks, graph.object_starts[row + 1] - 1
    for place in range(graph.object_starts[row], last + 1):
        user = graph.object_users[place]
        prefetch(at(ranks, graph.user_starts[graph.object_users[min(place + _AHEAD, last)]]))
        for link in range(graph.user_starts[user], _stop(graph, stops, place, user)):
            rank = ranks[link]
            count = counts[rank]
            listed[size] = rank
            size += count == 0
            counts[rank] = count + 1
    return size


@inner
def count_links(graph: Graph, row: int, ranks: Pointer, stops: Pointer, counts: Pointer) -> None:
    last = graph.object_starts[row + 1] - 1
    for place in range(graph.object_starts[row], last + 1):
        user = graph.object_users[place]
        prefetch(at(ranks, graph.user_starts[graph.object_users[min(place + _AHEAD, last)]]))
        for link in range(graph.user_starts[user], _stop(graph, stops, place, user)):
            counts[ranks[link]] += 1


@inner
def add_sums(graph: Graph, scoring: Scoring, row: int, stops: Pointer, all_sums: Pointer) -> None:
    ranks, last = graph.link_ranks, graph.object_starts[row + 1] - 1
    for index in range(scoring.sum_count):
        parts, sums = at(scoring.sums, index * SUM_FIELDS), at(all_sums, index * scoring.stride)
        weights, own, other = parts[WEIGHT], parts[OWN], parts[OTHER]
        others = at(scoring.link_values, max(other, 0) * graph.link_count)
        for place in range(graph.object_starts[row], last + 1):
            user = graph.object_users[place]
            coming = graph.user_starts[graph.object_users[min(place + _AHEAD, last)]]
            prefetch(at(ranks, coming))
            weight = scoring.user_weights[weights * graph.user_count + user] if weights >= 0 else 1.0
            if own >= 0:
                weight *= scoring.link_values[own * graph.link_count + graph.object_links[place]]
            if other >= 0:
                prefetch(at(others, coming))
                for link in range(graph.user_starts[user], _stop(graph, stops, place, user)):
                    sums[ranks[link]] += weight * others[link]
            else:
                for link in range(graph.user_starts[user], _stop(graph, stops, place, user)):
                    sums[ranks[link]] += weight


@inner
def forget(scoring: Scoring, work: Workspace, rank: int) -> None:
    work.counts[rank] = 0
    for index in range(scoring.sum_count):
        work.sums[index * scoring.stride + rank] = 0.0


@inner
def gather(graph: Graph, scoring: Scoring, work: Workspace, row: int) -> int:
    """Fills the accumulators. Returns how many ranks are listed, or -1 for a row that is to be swept."""
    stops, itself, size = at(graph.user_starts, 1), graph.rank_of[row], -1
    if graph.work[row] <= graph.sweep_work:
        work.counts[itself] = 1  # so that it is never listed
        size = count_and_list(graph, row, stops, work.counts, work.listed, 0)
    elif scoring.counted:
        if graph.head_blocks:
            first = graph.object_starts[row]
            degree = graph.object_starts[row + 1] - first
            count_head(graph, at(graph.object_users, first), degree, work.counts, work.spare)
        if graph.head_blocks * HEAD_BLOCK < graph.width:
            count_links(graph, row, graph.tail_ranks, graph.tail_stops, work.counts)
    add_sums(graph, scoring, row, stops, work.sums)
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
def take(scoring: Scoring, work: Workspace, ranks: Pointer, size: int, keep: int) -> None:
    """Moves these ranks' statistics to the `listed_` rows. `keep` is 1 to leave them in place too, else 0."""
    for i in range(size):
        count = work.counts[ranks[i]]
        work.listed_counts[i] = count
        work.counts[ranks[i]] = count * keep
    for index in range(scoring.sum_count):
        sums, listed = at(work.sums, index * scoring.stride), at(work.listed_sums, index * scoring.stride)
        for i in range(size):
            value = sums[ranks[i]]
            listed[i] = value
            sums[ranks[i]] = value if keep else 0.0
    for index in range(scoring.column_factors_from, scoring.column_factors_to):
        factors, listed = (
            at(scoring.factors, index * scoring.stride),
            at(work.listed_factors, index * scoring.stride),
        )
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
