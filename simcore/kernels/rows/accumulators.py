"""Gathers one row's pair statistics in a worker's accumulators, and takes them out again."""

import numpy as np

from simcore.kernels.jit.compiler import inner
from simcore.kernels.jit.lanes import LANES
from simcore.kernels.jit.pointers import Pointer, at, part, per_cache_line, prefetch
from simcore.kernels.rows.arguments import AHEAD, HEAD_BLOCK, Graph, Scoring, Workspace
from simcore.kernels.rows.bit_counts import USERS_PER_FLUSH, count_head
from simcore.kernels.rows.records import add_records, clear_record, take_records, unpack_records
from simcore.kernels.rows.sums import add_sums, sum_and_list
from simcore.kernels.rows.triangle import read_triangle
from simcore.kernels.rows.walks import count_and_list, count_links, fetch_coming


@inner
def own_rows(work: Workspace, scoring: Scoring, worker: int) -> Workspace:
    size = scoring.stride
    sums, factors = size * max(scoring.sum_count, 1), size * scoring.column_factors_to
    return Workspace(
        part(work.counts, worker * size, size),
        part(work.sums, worker * sums, sums),
        part(work.records, worker * size * scoring.record_size, size * scoring.record_size),
        part(work.columns, worker * size, size),
        part(work.listed, worker * size, size),
        part(work.listed_counts, worker * size, size),
        part(work.listed_sums, worker * sums, sums),
        part(work.listed_factors, worker * factors, factors),
        part(work.scores, worker * size, size),
        part(work.kept_scores, worker * size, size),
        part(work.kept_columns, worker * size, size),
        part(work.order, worker * size, size),
        part(work.spare, worker * size, size),
        part(work.marks, worker * (size // 16), size // 16),
    )


@inner
def forget(scoring: Scoring, work: Workspace, rank: int) -> None:
    work.counts[rank] = 0
    clear_record(scoring, work, rank)
    for index in range(scoring.sum_count):
        work.sums[index * scoring.stride + rank] = 0.0


@inner
def _count_swept(graph: Graph, work: Workspace, row: int) -> None:
    """Some users' tails, while their bit rows come from memory, and then those bit rows."""
    words, counts, tail = graph.head_blocks * LANES, work.counts, graph.tail_ranks
    has_tails = graph.head_blocks * HEAD_BLOCK < graph.width
    for first in range(graph.object_starts[row], graph.object_starts[row + 1], USERS_PER_FLUSH):
        stop = min(first + USERS_PER_FLUSH, graph.object_starts[row + 1])
        for place in range(first, stop if has_tails else first):
            fetch_coming(graph, place, tail, graph.tail_stops)
            prefetch(at(graph.tail_stops, graph.object_users[place + AHEAD]))
            user = graph.object_users[place]
            for word in range(0, words, per_cache_line(graph.head_bits)):
                prefetch(at(graph.head_bits, user * words + word))
            for link in range(graph.user_starts[user], graph.tail_stops[user]):
                counts[tail[link]] += 1
        count_head(graph, at(graph.object_users, first), stop - first, counts, work.spare)


@inner
def gather_swept(graph: Graph, scoring: Scoring, work: Workspace, row: int, with_itself: bool) -> None:
    if graph.rank_of[row] >= scoring.triangle_width:
        ranks, stops, values = graph.link_ranks, at(graph.user_starts, 1), scoring.link_values
        if scoring.triangle_width:
            ranks, stops, values = graph.tail_ranks, graph.tail_stops, scoring.tail_values
        if graph.work[row] > scoring.record_work:
            add_records(graph, scoring, work, row, ranks, stops, values, True)
            unpack_records(scoring, work, scoring.triangle_width, graph.linked_count)
        else:
            if scoring.counted:
                _count_swept(graph, work, row)
            add_sums(graph, scoring, work, row, ranks, stops, values)
    if scoring.triangle_width:
        read_triangle(graph, scoring, work, np.int64(graph.rank_of[row]))
    if not with_itself:
        forget(scoring, work, graph.rank_of[row])


@inner
def add_for_listing(graph: Graph, scoring: Scoring, work: Workspace, row: int, count: bool) -> None:
    """The sums of a row whose ranks will be listed, and with `count` its counts. Records are left for `take`."""
    ranks, stops = graph.link_ranks, at(graph.user_starts, 1)
    if scoring.listed_records:
        add_records(graph, scoring, work, row, ranks, stops, scoring.link_values, count)
    else:
        if count:
            count_links(graph, row, work.counts)
        add_sums(graph, scoring, work, row, ranks, stops, scoring.link_values)


@inner
def gather(graph: Graph, scoring: Scoring, work: Workspace, row: int, with_itself: bool) -> int:
    """Fills the accumulators. Returns how many ranks are listed, or -1 for a row that is to be swept."""
    if graph.work[row] > graph.sweep_work:
        gather_swept(graph, scoring, work, row, with_itself)
        return -1
    itself = graph.rank_of[row]
    if scoring.counted:
        work.counts[itself] = 0 if with_itself else 1  # a rank with a count is not listed
        size = count_and_list(graph, row, work.counts, work.listed)
        add_for_listing(graph, scoring, work, row, False)
    else:
        size = sum_and_list(graph, scoring, row, work.sums, work.listed)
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
def _take(totals: Pointer, ranks: Pointer, size: int, keep: bool, listed: Pointer) -> None:
    for i in range(size):
        rank = ranks[i]
        listed[i] = totals[rank]
        if not keep:
            totals[rank] = 0


@inner
def take(scoring: Scoring, work: Workspace, ranks: Pointer, size: int, swept: bool, keep: bool) -> None:
    """Moves these ranks' statistics to the `listed_` rows or, with `keep`, copies them."""
    if scoring.counted:
        _take(work.counts, ranks, size, keep, work.listed_counts)
    if scoring.listed_records and not swept:
        take_records(scoring, work, ranks, size, keep)
    else:
        for first in range(0, scoring.sum_count * scoring.stride, scoring.stride):
            _take(at(work.sums, first), ranks, size, keep, at(work.listed_sums, first))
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
