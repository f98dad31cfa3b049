"""Builds a Graph's arrays from the users' lists. Each worker takes the users between two of `cuts`.

Means and norms of groups of ratings.

The kernels for TF-IDF and BM25.
"""

import math

import numpy as np

from simcore.catalog.measures import NOISE
from simcore.kernels.jit.pointers import Pointer, at, prefetch
from simcore.kernels.jit.simd import LANES
from simcore.kernels.rows.arguments import AHEAD, BipartiteIndex


def tally_objects(
    worker: int,
    cuts: Pointer,
    user_starts: Pointer,
    link_objects: Pointer,
    object_count: int,
    tallies: Pointer,
    longest_lists: Pointer,
) -> None:
    longest = 0
    for user in range(cuts[worker], cuts[worker + 1]):
        longest = max(longest, user_starts[user + 1] - user_starts[user])
    longest_lists[worker] = longest
    tally = at(tallies, worker * object_count)
    for link in range(user_starts[cuts[worker]], user_starts[cuts[worker + 1]]):
        tally[link_objects[link]] += 1


def transpose(
    worker: int, cuts: Pointer, graph: BipartiteIndex, places: Pointer, works: Pointer, with_links: bool
) -> None:
    """`places` says where each worker's first link to each object goes, so users come out ascending."""
    next_place, work = at(places, worker * graph.object_count), at(works, worker * graph.object_count)
    link_objects, last = graph.link_objects, graph.link_count - 1
    for user in range(cuts[worker], cuts[worker + 1]):
        first, stop = graph.user_starts[user], graph.user_starts[user + 1]
        for link in range(first, stop):
            prefetch(at(graph.object_users, next_place[link_objects[min(link + AHEAD, last)]]))
            target = link_objects[link]
            place = next_place[target]
            next_place[target] = place + 1
            graph.object_users[place] = user
            graph.link_ranks[link] = graph.rank_of[target]
            work[target] += stop - first
            if with_links:
                graph.object_links[place] = link


def split_lists(
    worker: int, cuts: Pointer, graph: BipartiteIndex, head: int, value_rows: int, values: Pointer, tail_values: Pointer
) -> None:
    """Leaves each user's links from rank `head` on as the user's tail. The others become bits, if there is room."""
    ranks, tail = graph.link_ranks, graph.tail_ranks
    for user in range(cuts[worker], cuts[worker + 1]):
        first, stop = graph.user_starts[user], graph.user_starts[user + 1]
        bits, place = at(graph.head_bits, user * graph.head_blocks * LANES), first
        for link in range(first, stop):
            rank = ranks[link]
            tail[place] = rank
            place += rank >= head
        graph.tail_stops[user] = place
        for link in range(first, stop if graph.head_blocks else first):
            rank = ranks[link]
            in_head = np.int64(rank < head)
            # Neighbouring ranks go to neighbouring lanes, as `count_block` expects.
            bits[((rank >> 8) * LANES + (rank & 7)) * in_head] |= in_head << ((rank >> 3) & 31)
        for row in range(value_rows):
            place = row * graph.link_count + first
            for link in range(first, stop):
                tail_values[place] = values[row * graph.link_count + link]
                place += ranks[link] >= head


def centre_ratings(
    worker: int, cuts: Pointer, starts: Pointer, links: Pointer, ratings: Pointer, centred: Pointer
) -> None:
    """Each rating less its group's mean; 0 for a link without a rating, and for rounding noise.

    Group g's links are `links[starts[g] : starts[g + 1]]`.
    """
    for group in range(cuts[worker], cuts[worker + 1]):
        total, lost, largest, rated = 0.0, 0.0, 0.0, 0
        for member in range(starts[group], starts[group + 1]):
            rating = ratings[links[member]]
            if not math.isnan(rating):
                # What each addition rounds away is summed too, so the mean is exact at any degree.
                grown = total + rating
                added = grown - total
                lost += (total - (grown - added)) + (rating - added)
                total, largest, rated = grown, max(largest, abs(rating)), rated + 1
        mean = (total + lost) / rated
        for member in range(starts[group], starts[group + 1]):
            value = ratings[links[member]] - mean
            centred[links[member]] = value if abs(value) > NOISE * largest else 0.0


def order_by_object(
    worker: int, cuts: Pointer, starts: Pointer, links: Pointer, values: Pointer, out: Pointer, facts: Pointer
) -> None:
    """Puts values in the order of the objects' lists.

    Each object has two facts: its sum of squares, and twice its largest value, or infinity if one is no half step.
    """
    for group in range(cuts[worker], cuts[worker + 1]):
        squares, largest, rest = 0.0, 0.0, 0.0
        for place in range(starts[group], starts[group + 1]):
            prefetch(at(values, links[place + AHEAD]))
            out[place] = value = values[links[place]]
            squares += value * value
            doubled = abs(2 * value)
            largest, rest = max(largest, doubled), max(rest, doubled - np.floor(doubled))
        facts[2 * group], facts[2 * group + 1] = squares, math.inf if rest else largest


K1 = 1.2


def add_totals(worker: int, size: int, link_objects: Pointer, ratings: Pointer, totals: Pointer) -> None:
    for link in range(size):
        totals[link_objects[link]] += 0.0 if math.isnan(ratings[link]) else ratings[link]


def weight_links(
    worker: int,
    cuts: Pointer,
    user_starts: Pointer,
    link_objects: Pointer,
    idfs: Pointer,
    bm25: bool,
    lengths: Pointer,
    ratings: Pointer,
) -> None:
    """In place."""
    for user in range(cuts[worker], cuts[worker + 1]):
        idf = idfs[user]
        for link in range(user_starts[user], user_starts[user + 1]):
            r = ratings[link]
            ratings[link] = idf * r * (K1 + 1) / (r + lengths[link_objects[link]]) if bm25 else idf * math.sqrt(r)
