"""Builds a Graph's arrays from the users' lists. Each worker takes the users between two of `cuts`."""

import numpy as np

from simcore.kernels.jit.lanes import LANES
from simcore.kernels.jit.pointers import Pointer, at, prefetch
from simcore.kernels.rows.arguments import AHEAD, HEAD_BLOCK, Graph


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
            if graph.narrow:
                graph.narrow_ranks[link] = graph.rank_of[target]
            work[target] += stop - first
            if with_links:
                graph.object_links[place] = link


def split_head(worker: int, cuts: Pointer, graph: Graph) -> None:
    head = graph.head_blocks * HEAD_BLOCK
    for user in range(cuts[worker], cuts[worker + 1]):
        row = at(graph.head_bits, user * graph.head_blocks * LANES)
        place = graph.user_starts[user]
        for link in range(place, graph.user_starts[user + 1]):
            rank = graph.link_ranks[link]
            in_head = np.int64(rank < head)
            # Neighbouring ranks go to neighbouring lanes, as `counting` expects.
            word = (rank >> 8) * LANES + (rank & 7)
            row[word * in_head] |= in_head << ((rank >> 3) & 31)
            if graph.narrow:
                graph.narrow_tail[place] = rank
            else:
                graph.tail_ranks[place] = rank
            place += 1 - in_head
        graph.tail_stops[user] = place
