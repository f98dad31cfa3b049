"""Builds a Graph's arrays from the users' lists. Each worker takes the users between two of `cuts`."""

import numpy as np

from simcore.kernels.jit.lanes import LANES
from simcore.kernels.jit.pointers import Pointer, at, prefetch
from simcore.kernels.rows.arguments import AHEAD, Graph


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


def transpose(worker: int, cuts: Pointer, graph: Graph, places: Pointer, works: Pointer, with_links: bool) -> None:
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
    worker: int, cuts: Pointer, graph: Graph, head: int, value_rows: int, values: Pointer, tail_values: Pointer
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
