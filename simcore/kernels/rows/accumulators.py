"""Gathers one row's pair statistics in a worker's accumulators, and takes them out again.

Gathers a row with its columns ascending, which pays where several measures, or a whole row, need that order.

A light row marks its columns in a bitmap. A column's place is then the number of marks before it, so nothing
is sorted, and the sums go straight to their places.
"""

import numpy as np

from simcore.kernels.jit.compiler import device_function
from simcore.kernels.jit.pointers import Pointer, at, count_bits, lowest_bit, part, per_cache_line, prefetch
from simcore.kernels.jit.simd import LANES
from simcore.kernels.rows.arguments import (
    AHEAD,
    HEAD_BLOCK,
    OTHER,
    SUM_FIELDS,
    BipartiteIndex,
    RowWorkspace,
    ScoringTables,
)
from simcore.kernels.rows.gram_cache import read_gram_cache
from simcore.kernels.rows.interleaved import add_interleaved, clear_interleaved, take_interleaved, unpack_interleaved
from simcore.kernels.rows.walks import (
    USERS_PER_FLUSH,
    add_sums,
    concatenate_lists,
    count_and_list,
    count_head,
    count_links,
    prefetch_next_user,
    sum_and_list,
    weight_at,
)


@device_function
def get_worker_rows(work: RowWorkspace, scoring: ScoringTables, worker: int) -> RowWorkspace:
    size = scoring.stride
    sums, factors = size * max(scoring.sum_count, 1), size * scoring.column_factors_to
    return RowWorkspace(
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


@device_function
def clear_column(scoring: ScoringTables, work: RowWorkspace, rank: int) -> None:
    work.counts[rank] = 0
    clear_interleaved(scoring, work, rank)
    for index in range(scoring.sum_count):
        work.sums[index * scoring.stride + rank] = 0.0


@device_function
def _count_swept(graph: BipartiteIndex, work: RowWorkspace, row: int) -> None:
    """Some users' tails, while their bit rows come from memory, and then those bit rows."""
    words, counts, tail = graph.head_blocks * LANES, work.counts, graph.tail_ranks
    has_tails = graph.head_blocks * HEAD_BLOCK < graph.width
    for first in range(graph.object_starts[row], graph.object_starts[row + 1], USERS_PER_FLUSH):
        stop = min(first + USERS_PER_FLUSH, graph.object_starts[row + 1])
        for place in range(first, stop if has_tails else first):
            prefetch_next_user(graph, place, tail, graph.tail_stops)
            prefetch(at(graph.tail_stops, graph.object_users[place + AHEAD]))
            user = graph.object_users[place]
            for word in range(0, words, per_cache_line(graph.head_bits)):
                prefetch(at(graph.head_bits, user * words + word))
            for link in range(graph.user_starts[user], graph.tail_stops[user]):
                counts[tail[link]] += 1
        count_head(graph, at(graph.object_users, first), stop - first, counts, work.spare)


@device_function
def accumulate_dense(
    graph: BipartiteIndex, scoring: ScoringTables, work: RowWorkspace, row: int, with_itself: bool
) -> None:
    if graph.rank_of[row] >= scoring.triangle_width:
        ranks, stops, values = graph.link_ranks, at(graph.user_starts, 1), scoring.link_values
        if scoring.triangle_width:
            ranks, stops, values = graph.tail_ranks, graph.tail_stops, scoring.tail_values
        if graph.work[row] > scoring.record_work:
            add_interleaved(graph, scoring, work, row, ranks, stops, values, True)
            unpack_interleaved(scoring, work, scoring.triangle_width, graph.linked_count)
        else:
            if scoring.counted:
                _count_swept(graph, work, row)
            add_sums(graph, scoring, work, row, ranks, stops, values)
    if scoring.triangle_width:
        read_gram_cache(graph, scoring, work, np.int64(graph.rank_of[row]))
    if not with_itself:
        clear_column(scoring, work, graph.rank_of[row])


@device_function
def accumulate_sparse(graph: BipartiteIndex, scoring: ScoringTables, work: RowWorkspace, row: int, count: bool) -> None:
    """The sums of a row whose ranks will be listed, and with `count` its counts. Records are left for `take`."""
    ranks, stops = graph.link_ranks, at(graph.user_starts, 1)
    if scoring.listed_records:
        add_interleaved(graph, scoring, work, row, ranks, stops, scoring.link_values, count)
    else:
        if count:
            count_links(graph, row, work.counts)
        add_sums(graph, scoring, work, row, ranks, stops, scoring.link_values)


@device_function
def accumulate_row(
    graph: BipartiteIndex, scoring: ScoringTables, work: RowWorkspace, row: int, with_itself: bool
) -> int:
    """Fills the accumulators. Returns how many ranks are listed, or -1 for a row that is to be swept."""
    if graph.work[row] > graph.sweep_work:
        accumulate_dense(graph, scoring, work, row, with_itself)
        return -1
    itself = graph.rank_of[row]
    if scoring.counted:
        work.counts[itself] = 0 if with_itself else 1  # a rank with a count is not listed
        size = count_and_list(graph, row, work.counts, work.listed)
        accumulate_sparse(graph, scoring, work, row, False)
    else:
        size = sum_and_list(graph, scoring, row, work.sums, work.listed)
    if not with_itself:
        clear_column(scoring, work, itself)
    if size > 0 and graph.width < graph.linked_count:
        touched, size = size, 0
        for i in range(touched):
            rank = work.listed[i]
            if rank < graph.width:
                work.listed[size] = rank
                size += 1
            else:
                clear_column(scoring, work, rank)
    return size


@device_function
def _take(totals: Pointer, ranks: Pointer, size: int, keep: bool, listed: Pointer) -> None:
    for i in range(size):
        rank = ranks[i]
        listed[i] = totals[rank]
        if not keep:
            totals[rank] = 0


@device_function
def take_accumulators(
    scoring: ScoringTables, work: RowWorkspace, ranks: Pointer, size: int, swept: bool, keep: bool
) -> None:
    """Moves these ranks' statistics to the `listed_` rows or, with `keep`, copies them."""
    if scoring.counted:
        _take(work.counts, ranks, size, keep, work.listed_counts)
    if scoring.listed_records and not swept:
        take_interleaved(scoring, work, ranks, size, keep)
    else:
        for first in range(0, scoring.sum_count * scoring.stride, scoring.stride):
            _take(at(work.sums, first), ranks, size, keep, at(work.listed_sums, first))
    look_up_factors(scoring, work, ranks, size)


@device_function
def look_up_factors(scoring: ScoringTables, work: RowWorkspace, ranks: Pointer, size: int) -> None:
    for index in range(scoring.column_factors_from, scoring.column_factors_to):
        factors, listed = at(scoring.factors, index * scoring.stride), at(work.listed_factors, index * scoring.stride)
        for i in range(size):
            listed[i] = factors[ranks[i]]


@device_function
def clear_dense(graph: BipartiteIndex, scoring: ScoringTables, work: RowWorkspace, first: int) -> None:
    """Zeroes the accumulators from rank `first` on."""
    if scoring.counted:
        for rank in range(first, graph.linked_count):
            work.counts[rank] = 0
    for index in range(scoring.sum_count):
        sums = at(work.sums, index * scoring.stride)
        for rank in range(first, graph.linked_count):
            sums[rank] = 0.0


@device_function
def _mark(graph: BipartiteIndex, work: RowWorkspace, touched: int, left_out: int) -> tuple[int, int]:
    """Marks the columns in `work.order`. Returns how many there are, and how many words hold them.

    Those words are listed in `work.listed`, and `work.spare` has the number of marks before each.
    """
    # A second bitmap says which words of the first are in use, so empty stretches cost next to nothing.
    marks, used = work.marks, at(work.marks, (graph.object_count >> 6) + 1)
    for i in range(touched):
        column = work.order[i]
        allowed = graph.width == graph.linked_count or graph.rank_of[column] < graph.width
        marks[column >> 6] |= np.int64(allowed & (column != left_out)) << (column & 63)
        used[column >> 12] |= 1 << ((column >> 6) & 63)
    size = word_count = 0
    for stretch in range((graph.object_count >> 12) + 1):
        words, used[stretch] = used[stretch], 0
        while words:
            word = (stretch << 6) + lowest_bit(words)
            words &= words - 1
            work.listed[word_count], work.spare[word] = word, size
            word_count += 1
            size += count_bits(marks[word])
    return size, word_count


@device_function
def _add_at_places(
    graph: BipartiteIndex, scoring: ScoringTables, parts: Pointer, row: int, places: Pointer, sums: Pointer
) -> None:
    others = at(scoring.link_values, max(parts[OTHER], 0) * graph.link_count)
    for place in range(graph.object_starts[row], graph.object_starts[row + 1]):
        weight, user = weight_at(graph, scoring, parts, place), graph.object_users[place]
        first = graph.user_starts[user]
        size = graph.user_starts[user + 1] - first
        for i in range(size):
            sums[places[i]] += weight * others[first + i] if parts[OTHER] >= 0 else weight
        places = at(places, size)


@device_function
def _gather_light(
    graph: BipartiteIndex, scoring: ScoringTables, work: RowWorkspace, row: int, with_itself: bool
) -> int:
    touched = concatenate_lists(graph, row, graph.link_objects, work.order)
    size, word_count = _mark(graph, work, touched, -1 if with_itself else row)
    for place in range(size + 1):
        work.listed_counts[place] = 0
    for i in range(touched):
        column = work.order[i]
        # Shifted so that the column's own mark is the sign. What is not marked goes to a spare place at the end.
        bits = work.marks[column >> 6] << (63 - (column & 63))
        place = work.spare[column >> 6] + count_bits(bits) - 1 if bits < 0 else size
        work.order[i], work.columns[place] = place, column
        work.listed_counts[place] += 1
    for i in range(word_count):
        work.marks[work.listed[i]] = 0
    for index in range(scoring.sum_count):
        sums = at(work.listed_sums, index * scoring.stride)
        for place in range(size + 1):
            sums[place] = 0.0
        _add_at_places(graph, scoring, at(scoring.sums, index * SUM_FIELDS), row, work.order, sums)
    if scoring.column_factors_from < scoring.column_factors_to:
        for place in range(size):
            work.listed[place] = graph.rank_of[work.columns[place]]
        look_up_factors(scoring, work, work.listed, size)
    return size


@device_function
def _list_touched(graph: BipartiteIndex, work: RowWorkspace, totals: Pointer) -> int:
    size = 0
    for column in range(graph.object_count):
        rank = graph.rank_of[column]
        work.listed[size], work.columns[size] = rank, column
        size += totals[rank] != 0
    return size


@device_function
def accumulate_in_order(
    graph: BipartiteIndex, scoring: ScoringTables, work: RowWorkspace, row: int, with_itself: bool
) -> int:
    """Fills `work.columns` and the `listed_` rows, and returns their length."""
    if graph.work[row] <= graph.sweep_work:
        return _gather_light(graph, scoring, work, row, with_itself)
    accumulate_dense(graph, scoring, work, row, with_itself)
    clear_dense(graph, scoring, work, graph.width)
    size = _list_touched(graph, work, work.counts) if scoring.counted else _list_touched(graph, work, work.sums)
    take_accumulators(scoring, work, work.listed, size, True, True)
    clear_dense(graph, scoring, work, 0)
    return size
