"""The inner loops of a row: for each of its object's users, add that user's term to all of the user's objects.

Users are always added in ascending order, so that every path gives the same bits. There are three ways: one walk for
each sum; one walk for all sums, into interleaved accumulators that put a rank's sums in one cache line; and, for counts
in the head, adding the users' bit rows with carry-save adders.

A `position` here indexes `graph.object_users`. A walk reads `ranks` and `values` by link, from a user's first link up
to `stops[user]`; these are either the whole lists or their tails.
"""

from simcore.kernels.jit.compiler import device_function
from simcore.kernels.jit.pointers import Pointer, as_integers, at, move, per_cache_line, prefetch
from simcore.kernels.jit.simd import LANES, Vector, filled, load, make_loader, store, vector_of_four
from simcore.kernels.rows.arguments import (
    AHEAD,
    ALL_SLOTS,
    COLUMN_VALUE,
    HEAD_BLOCK,
    ROW_VALUE,
    SUM_FIELDS,
    WEIGHT,
    WEIGHT_SLOTS,
    BipartiteIndex,
    RowWorkspace,
    ScoringTables,
)

USERS_PER_FLUSH = 248
"""The largest multiple of eight users whose count fits in eight bits."""
# The accumulators of this many ranks stay in the nearest cache while each of their sums is read.
_RANKS_AT_ONCE = 128
_load_four = make_loader(4)


@device_function
def count_links(graph: BipartiteIndex, row: int, counts: Pointer) -> None:
    """Add to `counts` by rank."""
    ranks = graph.link_ranks
    stops = at(graph.user_indptr, 1)
    for position in range(graph.object_indptr[row], graph.object_indptr[row + 1]):
        prefetch_next_user(graph, position, ranks, stops)
        first, stop = get_link_range(graph, stops, position)
        for link in range(first, stop):
            counts[ranks[link]] += 1


@device_function
def count_and_note_ranks(graph: BipartiteIndex, row: int, counts: Pointer, touched: Pointer) -> int:
    """Add to `counts` by rank, and note each rank in `touched` when it is first met. Return how many were noted."""
    ranks = graph.link_ranks
    stops = at(graph.user_indptr, 1)
    size = 0
    for position in range(graph.object_indptr[row], graph.object_indptr[row + 1]):
        prefetch_next_user(graph, position, ranks, stops)
        first, stop = get_link_range(graph, stops, position)
        for link in range(first, stop):
            rank = ranks[link]
            count = counts[rank]
            touched[size] = rank
            size += count == 0
            counts[rank] = count + 1
    return size


@device_function
def sum_and_note_ranks(graph: BipartiteIndex, scoring: ScoringTables, row: int, sums: Pointer, touched: Pointer) -> int:
    """Do as `count_and_note_ranks`, for a single sum and no counts.

    A rank whose sum returns to 0 is noted twice, and packing then reads it as 0 the second time.
    """
    ranks = graph.link_ranks
    parts = scoring.sum_parts
    size = 0
    column_values = at(scoring.link_values, max(parts[COLUMN_VALUE], 0) * graph.link_count)
    has_values = parts[COLUMN_VALUE] >= 0
    stops = at(graph.user_indptr, 1)
    for position in range(graph.object_indptr[row], graph.object_indptr[row + 1]):
        weight = compute_weight(graph, scoring, parts, position)
        prefetch_next_user(graph, position, ranks, stops)
        if has_values:
            prefetch_next_user(graph, position, column_values, stops)
        first, stop = get_link_range(graph, stops, position)
        for link in range(first, stop):
            rank = ranks[link]
            before = sums[rank]
            touched[size] = rank
            size += as_integers(sums)[rank] == 0
            sums[rank] = before + (weight * column_values[link] if has_values else weight)
    return size


@device_function
def add_sums(
    graph: BipartiteIndex,
    scoring: ScoringTables,
    work: RowWorkspace,
    row: int,
    ranks: Pointer,
    stops: Pointer,
    values: Pointer,
) -> None:
    """Add all sums to `work.sums`, with a walk for each."""
    for index in range(scoring.sum_count):
        parts, sums = at(scoring.sum_parts, index * SUM_FIELDS), at(work.sums, index * scoring.stride)
        _add_sum(
            graph, scoring, parts, row, ranks, stops, at(values, max(parts[COLUMN_VALUE], 0) * graph.link_count), sums
        )


@device_function
def _add_sum(
    graph: BipartiteIndex,
    scoring: ScoringTables,
    parts: Pointer,
    row: int,
    ranks: Pointer,
    stops: Pointer,
    column_values: Pointer,
    sums: Pointer,
) -> None:
    """Add one sum to `sums` by rank. `column_values` holds y(u,b) by link, and is unread if the sum has none."""
    for position in range(graph.object_indptr[row], graph.object_indptr[row + 1]):
        weight = compute_weight(graph, scoring, parts, position)
        prefetch_next_user(graph, position, ranks, stops)
        first, stop = get_link_range(graph, stops, position)
        if parts[COLUMN_VALUE] >= 0:
            prefetch_next_user(graph, position, column_values, stops)
            for link in range(first, stop):
                sums[ranks[link]] += weight * column_values[link]
        else:
            for link in range(first, stop):
                sums[ranks[link]] += weight


@device_function
def concatenate_lists(graph: BipartiteIndex, row: int, link_array: Pointer, out: Pointer) -> int:
    """Copy `link_array` for each of the row's users to `out`, one after another, and return the total length."""
    size = 0
    for position in range(graph.object_indptr[row], graph.object_indptr[row + 1]):
        prefetch_next_user(graph, position, link_array, at(graph.user_indptr, 1))
        user = graph.object_users[position]
        first = graph.user_indptr[user]
        move(at(out, size), at(link_array, first), graph.user_indptr[user + 1] - first)
        size += graph.user_indptr[user + 1] - first
    return size


@device_function
def compute_weight(graph: BipartiteIndex, scoring: ScoringTables, parts: Pointer, position: int) -> float:
    """Return weight(k_u) · x(u,a) for the user at this position. `parts` is the sum's row of `sum_parts`."""
    weight = 1.0
    if parts[WEIGHT] >= 0:
        user = graph.object_users[position]
        degree = graph.user_indptr[user + 1] - graph.user_indptr[user]
        weight = scoring.user_weights[parts[WEIGHT] * (graph.max_user_degree + 1) + degree]
    if parts[ROW_VALUE] >= 0:
        weight *= scoring.values_by_object[parts[ROW_VALUE] * graph.link_count + position]
    return weight


@device_function
def get_link_range(graph: BipartiteIndex, stops: Pointer, position: int) -> tuple[int, int]:
    """Return the first link to walk, and the stop, for the user at this position."""
    user = graph.object_users[position]
    first = graph.user_indptr[user]
    stop = graph.object_links[position] if graph.lower_only else stops[user]
    return first, stop


@device_function
def prefetch_next_user(graph: BipartiteIndex, position: int, link_array: Pointer, stops: Pointer) -> None:
    """Prefetch `link_array` for a user who will be walked soon, maybe in the next row. Lists lie all over memory."""
    prefetch(at(graph.user_indptr, graph.object_users[position + AHEAD]))
    user = graph.object_users[position + AHEAD // 4]
    for line in range(8):  # a fixed number, as a branch on the list's length would be mispredicted
        prefetch(at(link_array, min(graph.user_indptr[user] + line * per_cache_line(link_array), stops[user])))


@device_function
def add_interleaved(
    graph: BipartiteIndex,
    scoring: ScoringTables,
    work: RowWorkspace,
    row: int,
    ranks: Pointer,
    stops: Pointer,
    values: Pointer,
    with_counts: bool,
) -> None:
    """Add all sums to `work.interleaved` in one walk and, if `with_counts`, add to `work.counts` too."""
    interleaved = work.interleaved
    counts = work.counts
    has_values = scoring.slot_count == ALL_SLOTS
    xs = ys = zs = values
    if has_values:
        xs = _slot_values(graph, scoring, values, WEIGHT_SLOTS)
        ys = _slot_values(graph, scoring, values, WEIGHT_SLOTS + 1)
        zs = _slot_values(graph, scoring, values, WEIGHT_SLOTS + 2)
    for position in range(graph.object_indptr[row], graph.object_indptr[row + 1]):
        prefetch_next_user(graph, position, ranks, stops)
        plain_weights = _four_slot_weights(graph, scoring, scoring.slot_sums, position)
        first, stop = get_link_range(graph, stops, position)
        if not has_values:
            for link in range(first, stop):
                rank = ranks[link]
                slots = at(interleaved, rank * WEIGHT_SLOTS)
                store(slots, 0, _load_four(slots, 0) + plain_weights)
                if with_counts:
                    counts[rank] += 1
            continue
        prefetch_next_user(graph, position, xs, stops)
        prefetch_next_user(graph, position, ys, stops)
        weights = _four_slot_weights(graph, scoring, at(scoring.slot_sums, WEIGHT_SLOTS), position)
        for link in range(first, stop):
            rank, y = ranks[link], ys[link]
            slots = at(interleaved, rank * ALL_SLOTS)
            terms = weights * vector_of_four(xs[link], y, zs[link], y * y)
            store(slots, 0, _load_four(slots, 0) + plain_weights)
            store(slots, WEIGHT_SLOTS, _load_four(slots, WEIGHT_SLOTS) + terms)
            if with_counts:
                counts[rank] += 1


@device_function
def clear_interleaved(scoring: ScoringTables, work: RowWorkspace, rank: int) -> None:
    """Zero one rank's interleaved accumulators."""
    for first in range(0, scoring.slot_count, WEIGHT_SLOTS):
        store(work.interleaved, rank * scoring.slot_count + first, vector_of_four(0.0, 0.0, 0.0, 0.0))


@device_function
def pack_interleaved(scoring: ScoringTables, work: RowWorkspace, ranks: Pointer, size: int, keep: bool) -> None:
    """Move these ranks' interleaved sums to `work.packed_sums` or, with `keep`, copy them."""
    for first in range(0, size, _RANKS_AT_ONCE):
        stop = min(first + _RANKS_AT_ONCE, size)
        for slot in range(scoring.slot_count):
            if scoring.slot_sums[slot] >= 0:
                packed = at(work.packed_sums, scoring.slot_sums[slot] * scoring.stride)
                for i in range(first, stop):
                    packed[i] = work.interleaved[ranks[i] * scoring.slot_count + slot]
        for i in range(first, first if keep else stop):
            clear_interleaved(scoring, work, ranks[i])


@device_function
def unpack_interleaved(scoring: ScoringTables, work: RowWorkspace, start: int, end: int) -> None:
    """Move the interleaved sums of the ranks from `start` up to `end` to `work.sums`."""
    for first in range(start, end, _RANKS_AT_ONCE):
        stop = min(first + _RANKS_AT_ONCE, end)
        for slot in range(scoring.slot_count):
            if scoring.slot_sums[slot] >= 0:
                sums = at(work.sums, scoring.slot_sums[slot] * scoring.stride)
                for rank in range(first, stop):
                    sums[rank] = work.interleaved[rank * scoring.slot_count + slot]
        for i in range(first * scoring.slot_count, stop * scoring.slot_count):
            work.interleaved[i] = 0.0


@device_function
def _slot_weight(graph: BipartiteIndex, scoring: ScoringTables, index: int, position: int) -> float:
    return compute_weight(graph, scoring, at(scoring.sum_parts, index * SUM_FIELDS), position) if index >= 0 else 0.0


@device_function
def _four_slot_weights(graph: BipartiteIndex, scoring: ScoringTables, indices: Pointer, position: int) -> Vector:
    a, b = _slot_weight(graph, scoring, indices[0], position), _slot_weight(graph, scoring, indices[1], position)
    return vector_of_four(
        a, b, _slot_weight(graph, scoring, indices[2], position), _slot_weight(graph, scoring, indices[3], position)
    )


@device_function
def _slot_values(graph: BipartiteIndex, scoring: ScoringTables, values: Pointer, slot: int) -> Pointer:
    """Return the column values of a slot's sum. An empty slot reads those of the slot that is always in use."""
    index = scoring.slot_sums[slot] if scoring.slot_sums[slot] >= 0 else scoring.slot_sums[WEIGHT_SLOTS + 1]
    return at(values, scoring.sum_parts[index * SUM_FIELDS + COLUMN_VALUE] * graph.link_count)


@device_function
def count_head(graph: BipartiteIndex, users: Pointer, size: int, counts: Pointer, offsets: Pointer) -> None:
    """Add the bit rows of at most USERS_PER_FLUSH users to `counts`. `offsets` is scratch space."""
    words = graph.head_blocks * LANES
    for i in range(size):
        offsets[i] = users[i] * words
    store(offsets, size, graph.user_count * words)
    for block in range(graph.head_blocks):
        count_block(at(graph.head_bits, block * LANES), offsets, size, at(counts, block * HEAD_BLOCK))


@device_function
def count_block(bits: Pointer, offsets: Pointer, size: int, counts: Pointer) -> None:
    """Add `size` bit rows, at `offsets` in `bits`, to HEAD_BLOCK `counts`.

    The counters are bit-sliced: p_i holds bit i of all 256 counts, so adding a row takes a few logical operations
    (Harley and Seal). Rows are read eight at a time, so `offsets` must be padded with that of a row of zeros.
    """
    p0 = p1 = p2 = p3 = p4 = p5 = p6 = p7 = filled(bits, 0)
    for i in range(0, size, 8):
        p0, twos = _carry_save_add(p0, load(bits, offsets[i]), load(bits, offsets[i + 1]))
        p0, more_twos = _carry_save_add(p0, load(bits, offsets[i + 2]), load(bits, offsets[i + 3]))
        p1, fours = _carry_save_add(p1, twos, more_twos)
        p0, twos = _carry_save_add(p0, load(bits, offsets[i + 4]), load(bits, offsets[i + 5]))
        p0, more_twos = _carry_save_add(p0, load(bits, offsets[i + 6]), load(bits, offsets[i + 7]))
        p1, more_fours = _carry_save_add(p1, twos, more_twos)
        p2, carry = _carry_save_add(p2, fours, more_fours)
        p3, carry = p3 ^ carry, p3 & carry
        p4, carry = p4 ^ carry, p4 & carry
        p5, carry = p5 ^ carry, p5 & carry
        p6, carry = p6 ^ carry, p6 & carry
        p7 = p7 ^ carry
    # Transpose each 8 x 8 square of bits. Byte j of p_i is then the count for bit 8j + i.
    (p0, p1), (p2, p3) = _swap_bits(p0, p1, 1, 0x55555555), _swap_bits(p2, p3, 1, 0x55555555)
    (p4, p5), (p6, p7) = _swap_bits(p4, p5, 1, 0x55555555), _swap_bits(p6, p7, 1, 0x55555555)
    (p0, p2), (p1, p3) = _swap_bits(p0, p2, 2, 0x33333333), _swap_bits(p1, p3, 2, 0x33333333)
    (p4, p6), (p5, p7) = _swap_bits(p4, p6, 2, 0x33333333), _swap_bits(p5, p7, 2, 0x33333333)
    (p0, p4), (p1, p5) = _swap_bits(p0, p4, 4, 0x0F0F0F0F), _swap_bits(p1, p5, 4, 0x0F0F0F0F)
    (p2, p6), (p3, p7) = _swap_bits(p2, p6, 4, 0x0F0F0F0F), _swap_bits(p3, p7, 4, 0x0F0F0F0F)
    digits = (p0, p1, p2, p3, p4, p5, p6, p7)
    for i in range(8):
        _add_bytes(at(counts, i * LANES), digits[i])


@device_function
def _carry_save_add(a: Vector, b: Vector, c: Vector) -> tuple[Vector, Vector]:
    """Add three vectors of bits, and return the sum bits and the carry bits."""
    odd = a ^ b
    return odd ^ c, (a & b) | (odd & c)


@device_function
def _swap_bits(a: Vector, b: Vector, distance: int, mask: int) -> tuple[Vector, Vector]:
    """Swap the bits of b under `mask` with the bits of a that lie `distance` higher."""
    moved = ((a >> distance) ^ b) & mask
    return a ^ (moved << distance), b ^ moved


@device_function
def _add_bytes(counts: Pointer, packed: Vector) -> None:
    """Add each of the four bytes of every word to its own count."""
    for byte in range(4):
        store(counts, byte * 64, load(counts, byte * 64) + ((packed >> (8 * byte)) & 255))
