"""Walks the lists of a row's users, always in ascending order, so that every path gives the same bits.

Adds up a row's sums of users' weights and of ratings.

Counts shared users for 256 columns at a time, from the users' bit rows.

The count of each column is held in eight bit planes: plane p has bit p of all 256 counts. Adding a user's
row is then a few logical operations, as in a hardware adder. Before the planes can overflow, they are
transposed into bytes and added to the row's counts.
"""

from simcore.kernels.jit.compiler import device_function
from simcore.kernels.jit.pointers import Pointer, as_integers, at, move, per_cache_line, prefetch
from simcore.kernels.jit.simd import LANES, Lanes, filled, load, store
from simcore.kernels.rows.arguments import (
    AHEAD,
    HEAD_BLOCK,
    OTHER,
    OWN,
    SUM_FIELDS,
    WEIGHT,
    BipartiteIndex,
    RowWorkspace,
    ScoringTables,
)


@device_function
def link_range(graph: BipartiteIndex, stops: Pointer, place: int) -> tuple[int, int]:
    """The links to walk for the user at this place of an object's list."""
    user = graph.object_users[place]
    return graph.user_starts[user], graph.object_links[place] if graph.lower_only else stops[user]


@device_function
def prefetch_next_user(graph: BipartiteIndex, place: int, of_links: Pointer, stops: Pointer) -> None:
    """Asks for the list of a user to be walked soon, maybe in the next row. Lists lie all over memory."""
    prefetch(at(graph.user_starts, graph.object_users[place + AHEAD]))
    user = graph.object_users[place + AHEAD // 4]
    for line in range(8):  # a fixed number, as a branch on the list's length would be mispredicted
        prefetch(at(of_links, min(graph.user_starts[user] + line * per_cache_line(of_links), stops[user])))


@device_function
def concatenate_lists(graph: BipartiteIndex, row: int, of_links: Pointer, out: Pointer) -> int:
    """Copies the lists of the row's users one after another, and returns their whole length."""
    size = 0
    for place in range(graph.object_starts[row], graph.object_starts[row + 1]):
        prefetch_next_user(graph, place, of_links, at(graph.user_starts, 1))
        user = graph.object_users[place]
        first = graph.user_starts[user]
        move(at(out, size), at(of_links, first), graph.user_starts[user + 1] - first)
        size += graph.user_starts[user + 1] - first
    return size


@device_function
def count_and_list(graph: BipartiteIndex, row: int, counts: Pointer, listed: Pointer) -> int:
    """Counts, and lists each rank when it is first touched. Returns how many are listed."""
    ranks, stops, size = graph.link_ranks, at(graph.user_starts, 1), 0
    for place in range(graph.object_starts[row], graph.object_starts[row + 1]):
        prefetch_next_user(graph, place, ranks, stops)
        first, stop = link_range(graph, stops, place)
        for link in range(first, stop):
            rank = ranks[link]
            count = counts[rank]
            listed[size] = rank
            size += count == 0
            counts[rank] = count + 1
    return size


@device_function
def count_links(graph: BipartiteIndex, row: int, counts: Pointer) -> None:
    ranks, stops = graph.link_ranks, at(graph.user_starts, 1)
    for place in range(graph.object_starts[row], graph.object_starts[row + 1]):
        prefetch_next_user(graph, place, ranks, stops)
        first, stop = link_range(graph, stops, place)
        for link in range(first, stop):
            counts[ranks[link]] += 1


@device_function
def weight_at(graph: BipartiteIndex, scoring: ScoringTables, parts: Pointer, place: int) -> float:
    """What the user at this place, and the row's own link to that user, put into a sum."""
    weight = 1.0
    if parts[WEIGHT] >= 0:
        user = graph.object_users[place]
        degree = graph.user_starts[user + 1] - graph.user_starts[user]
        weight = scoring.user_weights[parts[WEIGHT] * (graph.longest_list + 1) + degree]
    if parts[OWN] >= 0:
        weight *= scoring.place_values[parts[OWN] * graph.link_count + place]
    return weight


@device_function
def _add_sum(
    graph: BipartiteIndex,
    scoring: ScoringTables,
    parts: Pointer,
    row: int,
    ranks: Pointer,
    stops: Pointer,
    others: Pointer,
    sums: Pointer,
) -> None:
    for place in range(graph.object_starts[row], graph.object_starts[row + 1]):
        weight = weight_at(graph, scoring, parts, place)
        prefetch_next_user(graph, place, ranks, stops)
        first, stop = link_range(graph, stops, place)
        if parts[OTHER] >= 0:
            prefetch_next_user(graph, place, others, stops)
            for link in range(first, stop):
                sums[ranks[link]] += weight * others[link]
        else:
            for link in range(first, stop):
                sums[ranks[link]] += weight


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
    """One after another."""
    for index in range(scoring.sum_count):
        parts, sums = at(scoring.sums, index * SUM_FIELDS), at(work.sums, index * scoring.stride)
        _add_sum(graph, scoring, parts, row, ranks, stops, at(values, max(parts[OTHER], 0) * graph.link_count), sums)


@device_function
def sum_and_list(graph: BipartiteIndex, scoring: ScoringTables, row: int, sums: Pointer, listed: Pointer) -> int:
    """For a single sum and no counts. A rank whose sum returns to 0 is listed twice, and then read as 0 once."""
    ranks, parts, size = graph.link_ranks, scoring.sums, 0
    others = at(scoring.link_values, max(parts[OTHER], 0) * graph.link_count)
    valued, stops = parts[OTHER] >= 0, at(graph.user_starts, 1)
    for place in range(graph.object_starts[row], graph.object_starts[row + 1]):
        weight = weight_at(graph, scoring, parts, place)
        prefetch_next_user(graph, place, ranks, stops)
        if valued:
            prefetch_next_user(graph, place, others, stops)
        first, stop = link_range(graph, stops, place)
        for link in range(first, stop):
            rank = ranks[link]
            before = sums[rank]
            listed[size] = rank
            size += as_integers(sums)[rank] == 0
            sums[rank] = before + (weight * others[link] if valued else weight)
    return size


USERS_PER_FLUSH = 248


@device_function
def _add_three(a: Lanes, b: Lanes, c: Lanes) -> tuple[Lanes, Lanes]:
    odd = a ^ b
    return odd ^ c, (a & b) | (odd & c)


@device_function
def _exchange(a: Lanes, b: Lanes, distance: int, mask: int) -> tuple[Lanes, Lanes]:
    moved = ((a >> distance) ^ b) & mask
    return a ^ (moved << distance), b ^ moved


@device_function
def _add_bytes(counts: Pointer, packed: Lanes) -> None:
    for byte in range(4):
        store(counts, byte * 64, load(counts, byte * 64) + ((packed >> (8 * byte)) & 255))


@device_function
def count_block(bits: Pointer, rows: Pointer, size: int, counts: Pointer) -> None:
    p0 = p1 = p2 = p3 = p4 = p5 = p6 = p7 = filled(bits, 0)
    for i in range(0, size, 8):
        p0, twos = _add_three(p0, load(bits, rows[i]), load(bits, rows[i + 1]))
        p0, more_twos = _add_three(p0, load(bits, rows[i + 2]), load(bits, rows[i + 3]))
        p1, fours = _add_three(p1, twos, more_twos)
        p0, twos = _add_three(p0, load(bits, rows[i + 4]), load(bits, rows[i + 5]))
        p0, more_twos = _add_three(p0, load(bits, rows[i + 6]), load(bits, rows[i + 7]))
        p1, more_fours = _add_three(p1, twos, more_twos)
        p2, carry = _add_three(p2, fours, more_fours)
        p3, carry = p3 ^ carry, p3 & carry
        p4, carry = p4 ^ carry, p4 & carry
        p5, carry = p5 ^ carry, p5 & carry
        p6, carry = p6 ^ carry, p6 & carry
        p7 = p7 ^ carry
    # Transpose each 8 x 8 square of bits. Byte j of plane i is then the count for bit 8j + i.
    (p0, p1), (p2, p3) = _exchange(p0, p1, 1, 0x55555555), _exchange(p2, p3, 1, 0x55555555)
    (p4, p5), (p6, p7) = _exchange(p4, p5, 1, 0x55555555), _exchange(p6, p7, 1, 0x55555555)
    (p0, p2), (p1, p3) = _exchange(p0, p2, 2, 0x33333333), _exchange(p1, p3, 2, 0x33333333)
    (p4, p6), (p5, p7) = _exchange(p4, p6, 2, 0x33333333), _exchange(p5, p7, 2, 0x33333333)
    (p0, p4), (p1, p5) = _exchange(p0, p4, 4, 0x0F0F0F0F), _exchange(p1, p5, 4, 0x0F0F0F0F)
    (p2, p6), (p3, p7) = _exchange(p2, p6, 4, 0x0F0F0F0F), _exchange(p3, p7, 4, 0x0F0F0F0F)
    planes = (p0, p1, p2, p3, p4, p5, p6, p7)
    for i in range(8):
        _add_bytes(at(counts, i * LANES), planes[i])


@device_function
def count_head(graph: BipartiteIndex, users: Pointer, size: int, counts: Pointer, rows: Pointer) -> None:
    """Adds the bit rows of these users, at most USERS_PER_FLUSH, to `counts`. `rows` is scratch."""
    words = graph.head_blocks * LANES
    for i in range(size):
        rows[i] = users[i] * words
    store(rows, size, graph.user_count * words)
    for block in range(graph.head_blocks):
        count_block(at(graph.head_bits, block * LANES), rows, size, at(counts, block * HEAD_BLOCK))
