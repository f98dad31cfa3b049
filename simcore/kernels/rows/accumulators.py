"""Accumulates one row's counts and sums in a worker's workspace, and packs them for scoring.

`accumulate_row` chooses between a dense and a sparse accumulator, and leaves the ranks in any order.
`accumulate_in_order` gives the columns ascending, which pays for full rows and for several measures. It sorts nothing:
a sparse row marks its columns in a bitmap, and a column's position is the number of marks before it.

With `include_self`, the pair of the row's object with itself is kept.
"""

import numpy as np

from simcore.kernels.jit.compiler import device_function
from simcore.kernels.jit.pointers import Pointer, at, count_bits, lowest_bit, part, per_cache_line, prefetch
from simcore.kernels.jit.simd import LANES
from simcore.kernels.rows.arguments import (
    AHEAD,
    COLUMN_VALUE,
    HEAD_BLOCK,
    SUM_FIELDS,
    BipartiteIndex,
    RowWorkspace,
    ScoringTables,
)
from simcore.kernels.rows.gram_cache import read_gram_cache
from simcore.kernels.rows.walks import (
    USERS_PER_FLUSH,
    add_interleaved,
    add_sums,
    clear_interleaved,
    compute_weight,
    concatenate_lists,
    count_and_note_ranks,
    count_head,
    count_links,
    pack_interleaved,
    prefetch_next_user,
    sum_and_note_ranks,
    unpack_interleaved,
)


@device_function
def get_worker_rows(work: RowWorkspace, scoring: ScoringTables, worker: int) -> RowWorkspace:
    """Return one worker's part of the workspace."""
    size = scoring.stride
    sums, factors = size * max(scoring.sum_count, 1), size * scoring.column_factors_to
    return RowWorkspace(
        part(work.counts, worker * size, size),
        part(work.sums, worker * sums, sums),
        part(work.interleaved, worker * size * scoring.slot_count, size * scoring.slot_count),
        part(work.columns, worker * size, size),
        part(work.touched, worker * size, size),
        part(work.packed_counts, worker * size, size),
        part(work.packed_sums, worker * sums, sums),
        part(work.packed_factors, worker * factors, factors),
        part(work.scores, worker * size, size),
        part(work.kept_scores, worker * size, size),
        part(work.kept_columns, worker * size, size),
        part(work.order, worker * size, size),
        part(work.scratch, worker * size, size),
        part(work.bitmap, worker * (size // 16), size // 16),
    )


@device_function
def accumulate_row(
    graph: BipartiteIndex, scoring: ScoringTables, work: RowWorkspace, row: int, include_self: bool
) -> int:
    """Fill the accumulators. Return how many ranks are in `work.touched`, or -1 if the row is dense."""
    if graph.row_updates[row] > graph.dense_threshold:
        accumulate_dense(graph, scoring, work, row, include_self)
        return -1
    own_rank = graph.rank_of[row]
    if scoring.has_counts:
        work.counts[own_rank] = 0 if include_self else 1  # a rank with a count is not noted
        size = count_and_note_ranks(graph, row, work.counts, work.touched)
        accumulate_sparse(graph, scoring, work, row, False)
    else:
        size = sum_and_note_ranks(graph, scoring, row, work.sums, work.touched)
    if not include_self:
        clear_column(scoring, work, own_rank)
    if size > 0 and graph.candidate_count < graph.linked_count:
        # Drop the ranks that may not be neighbors.
        touched_count = size
        size = 0
        for i in range(touched_count):
            rank = work.touched[i]
            if rank < graph.candidate_count:
                work.touched[size] = rank
                size += 1
            else:
                clear_column(scoring, work, rank)
    return size


@device_function
def accumulate_in_order(
    graph: BipartiteIndex, scoring: ScoringTables, work: RowWorkspace, row: int, include_self: bool
) -> int:
    """Fill `work.columns`, ascending, and the `packed_` rows to match. Return their length."""
    if graph.row_updates[row] <= graph.dense_threshold:
        return _accumulate_sparse_in_order(graph, scoring, work, row, include_self)
    accumulate_dense(graph, scoring, work, row, include_self)
    clear_dense(graph, scoring, work, graph.candidate_count)
    if scoring.has_counts:
        size = _note_touched_in_order(graph, work, work.counts)
    else:
        size = _note_touched_in_order(graph, work, work.sums)
    pack_accumulators(scoring, work, work.touched, size, True, True)
    clear_dense(graph, scoring, work, 0)
    return size


@device_function
def accumulate_dense(
    graph: BipartiteIndex, scoring: ScoringTables, work: RowWorkspace, row: int, include_self: bool
) -> None:
    """Fill `work.counts` and `work.sums` by rank. The Gram cache gives what it holds, and walks give the rest."""
    if graph.rank_of[row] >= scoring.gram_width:
        ranks = graph.link_ranks
        stops = at(graph.user_indptr, 1)
        values = scoring.link_values
        if scoring.gram_width:
            ranks, stops, values = graph.tail_ranks, graph.tail_stops, scoring.tail_values
        if graph.row_updates[row] > scoring.interleave_threshold:
            add_interleaved(graph, scoring, work, row, ranks, stops, values, True)
            unpack_interleaved(scoring, work, scoring.gram_width, graph.linked_count)
        else:
            if scoring.has_counts:
                _count_dense(graph, work, row)
            add_sums(graph, scoring, work, row, ranks, stops, values)
    if scoring.gram_width:
        read_gram_cache(graph, scoring, work, np.int64(graph.rank_of[row]))
    if not include_self:
        clear_column(scoring, work, graph.rank_of[row])


@device_function
def accumulate_sparse(
    graph: BipartiteIndex, scoring: ScoringTables, work: RowWorkspace, row: int, with_counts: bool
) -> None:
    """Add a row's sums and, if `with_counts`, its counts. Interleaved sums stay so until they are packed."""
    ranks = graph.link_ranks
    stops = at(graph.user_indptr, 1)
    if scoring.interleaves_sparse:
        add_interleaved(graph, scoring, work, row, ranks, stops, scoring.link_values, with_counts)
    else:
        if with_counts:
            count_links(graph, row, work.counts)
        add_sums(graph, scoring, work, row, ranks, stops, scoring.link_values)


@device_function
def pack_accumulators(
    scoring: ScoringTables, work: RowWorkspace, ranks: Pointer, size: int, dense: bool, keep: bool
) -> None:
    """Move the counts and sums of these ranks to the `packed_` rows, with their factors. `keep` copies them."""
    if scoring.has_counts:
        _pack(work.counts, ranks, size, keep, work.packed_counts)
    if scoring.interleaves_sparse and not dense:
        pack_interleaved(scoring, work, ranks, size, keep)
    else:
        for first in range(0, scoring.sum_count * scoring.stride, scoring.stride):
            _pack(at(work.sums, first), ranks, size, keep, at(work.packed_sums, first))
    look_up_factors(scoring, work, ranks, size)


@device_function
def look_up_factors(scoring: ScoringTables, work: RowWorkspace, ranks: Pointer, size: int) -> None:
    """Copy the column factors of these ranks to `work.packed_factors`."""
    for index in range(scoring.column_factors_from, scoring.column_factors_to):
        factors, packed = at(scoring.factors, index * scoring.stride), at(work.packed_factors, index * scoring.stride)
        for i in range(size):
            packed[i] = factors[ranks[i]]


@device_function
def clear_column(scoring: ScoringTables, work: RowWorkspace, rank: int) -> None:
    """Zero all accumulators of one rank."""
    work.counts[rank] = 0
    clear_interleaved(scoring, work, rank)
    for index in range(scoring.sum_count):
        work.sums[index * scoring.stride + rank] = 0.0


@device_function
def clear_dense(graph: BipartiteIndex, scoring: ScoringTables, work: RowWorkspace, first: int) -> None:
    """Zero the accumulators from rank `first` on."""
    if scoring.has_counts:
        for rank in range(first, graph.linked_count):
            work.counts[rank] = 0
    for index in range(scoring.sum_count):
        sums = at(work.sums, index * scoring.stride)
        for rank in range(first, graph.linked_count):
            sums[rank] = 0.0


@device_function
def _count_dense(graph: BipartiteIndex, work: RowWorkspace, row: int) -> None:
    """Count by rank, some users at a time: their tails, while their bit rows are prefetched, and then the bit rows."""
    words = graph.head_blocks * LANES
    counts = work.counts
    tail = graph.tail_ranks
    has_tails = graph.head_blocks * HEAD_BLOCK < graph.candidate_count
    for first in range(graph.object_indptr[row], graph.object_indptr[row + 1], USERS_PER_FLUSH):
        stop = min(first + USERS_PER_FLUSH, graph.object_indptr[row + 1])
        for position in range(first, stop if has_tails else first):
            prefetch_next_user(graph, position, tail, graph.tail_stops)
            prefetch(at(graph.tail_stops, graph.object_users[position + AHEAD]))
            user = graph.object_users[position]
            for word in range(0, words, per_cache_line(graph.head_bits)):
                prefetch(at(graph.head_bits, user * words + word))
            for link in range(graph.user_indptr[user], graph.tail_stops[user]):
                counts[tail[link]] += 1
        count_head(graph, at(graph.object_users, first), stop - first, counts, work.scratch)


@device_function
def _pack(totals: Pointer, ranks: Pointer, size: int, keep: bool, packed: Pointer) -> None:
    for i in range(size):
        rank = ranks[i]
        packed[i] = totals[rank]
        if not keep:
            totals[rank] = 0


@device_function
def _mark_columns(graph: BipartiteIndex, work: RowWorkspace, update_count: int, left_out: int) -> tuple[int, int]:
    """Mark the columns of `work.order` in the bitmap. Return how many are distinct, and how many words hold them.

    Those words are noted in `work.touched`, and `work.scratch` gets the number of marks before each.
    """
    # A second bitmap says which words of the first are in use, so empty stretches cost next to nothing.
    bitmap = work.bitmap
    used_words = at(work.bitmap, (graph.object_count >> 6) + 1)
    for i in range(update_count):
        column = work.order[i]
        allowed = graph.candidate_count == graph.linked_count or graph.rank_of[column] < graph.candidate_count
        bitmap[column >> 6] |= np.int64(allowed & (column != left_out)) << (column & 63)
        used_words[column >> 12] |= 1 << ((column >> 6) & 63)
    size = word_count = 0
    for group in range((graph.object_count >> 12) + 1):
        words, used_words[group] = used_words[group], 0
        while words:
            word = (group << 6) + lowest_bit(words)
            words &= words - 1
            work.touched[word_count], work.scratch[word] = word, size
            word_count += 1
            size += count_bits(bitmap[word])
    return size, word_count


@device_function
def _add_at_positions(
    graph: BipartiteIndex, scoring: ScoringTables, parts: Pointer, row: int, positions: Pointer, sums: Pointer
) -> None:
    """Add one sum to `sums`. `positions` says where each update of the walk goes."""
    column_values = at(scoring.link_values, max(parts[COLUMN_VALUE], 0) * graph.link_count)
    for position in range(graph.object_indptr[row], graph.object_indptr[row + 1]):
        weight = compute_weight(graph, scoring, parts, position)
        user = graph.object_users[position]
        first = graph.user_indptr[user]
        size = graph.user_indptr[user + 1] - first
        for i in range(size):
            sums[positions[i]] += weight * column_values[first + i] if parts[COLUMN_VALUE] >= 0 else weight
        positions = at(positions, size)


@device_function
def _accumulate_sparse_in_order(
    graph: BipartiteIndex, scoring: ScoringTables, work: RowWorkspace, row: int, include_self: bool
) -> int:
    """Do as `accumulate_in_order`, adding straight into the `packed_` rows."""
    update_count = concatenate_lists(graph, row, graph.link_objects, work.order)
    size, word_count = _mark_columns(graph, work, update_count, -1 if include_self else row)
    for position in range(size + 1):
        work.packed_counts[position] = 0
    for i in range(update_count):
        column = work.order[i]
        # Shifted so that the column's own mark is the sign. What is not marked goes to a spare position at the end.
        bits = work.bitmap[column >> 6] << (63 - (column & 63))
        position = work.scratch[column >> 6] + count_bits(bits) - 1 if bits < 0 else size
        work.order[i], work.columns[position] = position, column
        work.packed_counts[position] += 1
    for i in range(word_count):
        work.bitmap[work.touched[i]] = 0
    for index in range(scoring.sum_count):
        sums = at(work.packed_sums, index * scoring.stride)
        for position in range(size + 1):
            sums[position] = 0.0
        _add_at_positions(graph, scoring, at(scoring.sum_parts, index * SUM_FIELDS), row, work.order, sums)
    if scoring.column_factors_from < scoring.column_factors_to:
        for position in range(size):
            work.touched[position] = graph.rank_of[work.columns[position]]
        look_up_factors(scoring, work, work.touched, size)
    return size


@device_function
def _note_touched_in_order(graph: BipartiteIndex, work: RowWorkspace, totals: Pointer) -> int:
    """Write the ranks and the columns whose `totals` are not 0, by ascending column, and return their number."""
    size = 0
    for column in range(graph.object_count):
        rank = graph.rank_of[column]
        work.touched[size], work.columns[size] = rank, column
        size += totals[rank] != 0
    return size
