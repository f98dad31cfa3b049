"""Kernels that prepare a network for the row kernels: the `BipartiteIndex`, and the values that links carry.

The index is a CSR transpose by counting sort. The values are centred ratings, and TF-IDF or BM25 weights. Each worker
takes the users, or the groups of links, from `cuts[worker]` up to `cuts[worker + 1]`.
"""

import math

import numpy as np

from simcore.catalog.measures import NOISE
from simcore.kernels.jit.pointers import Pointer, at, prefetch
from simcore.kernels.jit.simd import LANES
from simcore.kernels.rows.arguments import AHEAD, BipartiteIndex

BM25_K1 = 1.2


def tally_objects(
    worker: int,
    cuts: Pointer,
    user_indptr: Pointer,
    link_objects: Pointer,
    object_count: int,
    tallies: Pointer,
    max_degrees: Pointer,
) -> None:
    """Count each object's links in the worker's row of `tallies`, and write its users' largest degree."""
    max_degree = 0
    for user in range(cuts[worker], cuts[worker + 1]):
        max_degree = max(max_degree, user_indptr[user + 1] - user_indptr[user])
    max_degrees[worker] = max_degree
    tally = at(tallies, worker * object_count)
    for link in range(user_indptr[cuts[worker]], user_indptr[cuts[worker + 1]]):
        tally[link_objects[link]] += 1


def transpose(
    worker: int, cuts: Pointer, graph: BipartiteIndex, positions: Pointer, all_updates: Pointer, with_links: bool
) -> None:
    """Fill the objects' lists and `link_ranks`.

    `positions` has a row for each worker, which says where its first link to each object goes, so users come out
    ascending. `all_updates` has a row for each worker too, which gets its share of `row_updates`.
    """
    next_position, updates = at(positions, worker * graph.object_count), at(all_updates, worker * graph.object_count)
    link_objects = graph.link_objects
    last = graph.link_count - 1
    for user in range(cuts[worker], cuts[worker + 1]):
        first, stop = graph.user_indptr[user], graph.user_indptr[user + 1]
        for link in range(first, stop):
            prefetch(at(graph.object_users, next_position[link_objects[min(link + AHEAD, last)]]))
            target = link_objects[link]
            position = next_position[target]
            next_position[target] = position + 1
            graph.object_users[position] = user
            graph.link_ranks[link] = graph.rank_of[target]
            updates[target] += stop - first
            if with_links:
                graph.object_links[position] = link


def split_lists(
    worker: int, cuts: Pointer, graph: BipartiteIndex, head: int, value_rows: int, values: Pointer, tail_values: Pointer
) -> None:
    """Write each user's links from rank `head` on as the user's tail, and the others as bits if there are bit rows.

    `values` has `value_rows` rows by link. `tail_values` gets them in the order of the tails.
    """
    ranks, tail = graph.link_ranks, graph.tail_ranks
    for user in range(cuts[worker], cuts[worker + 1]):
        first, stop = graph.user_indptr[user], graph.user_indptr[user + 1]
        bits = at(graph.head_bits, user * graph.head_blocks * LANES)
        position = first
        for link in range(first, stop):
            rank = ranks[link]
            tail[position] = rank
            position += rank >= head
        graph.tail_stops[user] = position
        for link in range(first, stop if graph.head_blocks else first):
            rank = ranks[link]
            in_head = np.int64(rank < head)
            # Consecutive ranks go to consecutive words, as `count_block` expects.
            bits[((rank >> 8) * LANES + (rank & 7)) * in_head] |= in_head << ((rank >> 3) & 31)
        for row in range(value_rows):
            position = row * graph.link_count + first
            for link in range(first, stop):
                tail_values[position] = values[row * graph.link_count + link]
                position += ranks[link] >= head


def centre_ratings(
    worker: int, cuts: Pointer, indptr: Pointer, links: Pointer, ratings: Pointer, centred: Pointer
) -> None:
    """Write each rating less its group's mean to `centred`; 0 for a link without a rating, and for rounding noise.

    A group is a user or an object. Group g's links are `links[indptr[g] : indptr[g + 1]]`.
    """
    for group in range(cuts[worker], cuts[worker + 1]):
        total, compensation, largest, rated = 0.0, 0.0, 0.0, 0
        for member in range(indptr[group], indptr[group + 1]):
            rating = ratings[links[member]]
            if not math.isnan(rating):
                # What each addition rounds away is summed too, so the mean is exact at any degree.
                new_total = total + rating
                added = new_total - total
                compensation += (total - (new_total - added)) + (rating - added)
                total = new_total
                largest = max(largest, abs(rating))
                rated += 1
        mean = (total + compensation) / rated
        for member in range(indptr[group], indptr[group + 1]):
            value = ratings[links[member]] - mean
            centred[links[member]] = value if abs(value) > NOISE * largest else 0.0


def order_by_object(
    worker: int, cuts: Pointer, indptr: Pointer, links: Pointer, values: Pointer, out: Pointer, summaries: Pointer
) -> None:
    """Copy `values`, which are by link, to `out` in the order of the objects' lists.

    `summaries` gets two numbers for each object: its sum of squares, and twice its largest value, or infinity if some
    value is not a half step.
    """
    for group in range(cuts[worker], cuts[worker + 1]):
        squares, largest, fraction = 0.0, 0.0, 0.0
        for position in range(indptr[group], indptr[group + 1]):
            prefetch(at(values, links[position + AHEAD]))
            out[position] = value = values[links[position]]
            squares += value * value
            doubled = abs(2 * value)
            largest, fraction = max(largest, doubled), max(fraction, doubled - np.floor(doubled))
        summaries[2 * group], summaries[2 * group + 1] = squares, math.inf if fraction else largest


def sum_ratings(worker: int, size: int, link_objects: Pointer, ratings: Pointer, totals: Pointer) -> None:
    """Add each of the `size` links' ratings to its object's total. It takes one worker."""
    for link in range(size):
        totals[link_objects[link]] += 0.0 if math.isnan(ratings[link]) else ratings[link]


def weight_links(
    worker: int,
    cuts: Pointer,
    user_indptr: Pointer,
    link_objects: Pointer,
    idfs: Pointer,
    bm25: bool,
    lengths: Pointer,
    ratings: Pointer,
) -> None:
    """Replace `ratings` by BM25 or TF-IDF weights. `idfs` is by user, and `lengths` is BM25's term by object."""
    for user in range(cuts[worker], cuts[worker + 1]):
        idf = idfs[user]
        for link in range(user_indptr[user], user_indptr[user + 1]):
            r = ratings[link]
            ratings[link] = idf * r * (BM25_K1 + 1) / (r + lengths[link_objects[link]]) if bm25 else idf * math.sqrt(r)
