"""Walks the lists of a row's users, always in ascending order, so that every path gives the same bits."""

from simcore.kernels.jit.compiler import inner
from simcore.kernels.jit.pointers import Pointer, at, move, per_cache_line, prefetch
from simcore.kernels.rows.arguments import AHEAD, Graph


@inner
def span(graph: Graph, stops: Pointer, place: int) -> tuple[int, int]:
    """The links to walk for the user at this place of an object's list."""
    user = graph.object_users[place]
    return graph.user_starts[user], graph.object_links[place] if graph.lower_only else stops[user]


@inner
def fetch_coming(graph: Graph, place: int, of_links: Pointer, stops: Pointer) -> None:
    """Asks for the list of a user to be walked soon, maybe in the next row. Lists lie all over memory."""
    prefetch(at(graph.user_starts, graph.object_users[place + AHEAD]))
    user = graph.object_users[place + AHEAD // 4]
    for line in range(8):  # a fixed number, as a branch on the list's length would be mispredicted
        prefetch(at(of_links, min(graph.user_starts[user] + line * per_cache_line(of_links), stops[user])))


@inner
def line_up(graph: Graph, row: int, of_links: Pointer, out: Pointer) -> int:
    """Copies the lists of the row's users one after another, and returns their whole length."""
    size = 0
    for place in range(graph.object_starts[row], graph.object_starts[row + 1]):
        fetch_coming(graph, place, of_links, at(graph.user_starts, 1))
        user = graph.object_users[place]
        first = graph.user_starts[user]
        move(at(out, size), at(of_links, first), graph.user_starts[user + 1] - first)
        size += graph.user_starts[user + 1] - first
    return size


@inner
def count_and_list(graph: Graph, row: int, counts: Pointer, listed: Pointer) -> int:
    """Counts, and lists each rank when it is first touched. Returns how many are listed."""
    ranks, stops, size = graph.link_ranks, at(graph.user_starts, 1), 0
    for place in range(graph.object_starts[row], graph.object_starts[row + 1]):
        fetch_coming(graph, place, ranks, stops)
        first, stop = span(graph, stops, place)
        for link in range(first, stop):
            rank = ranks[link]
            count = counts[rank]
            listed[size] = rank
            size += count == 0
            counts[rank] = count + 1
    return size


@inner
def count_links(graph: Graph, row: int, counts: Pointer) -> None:
    ranks, stops = graph.link_ranks, at(graph.user_starts, 1)
    for place in range(graph.object_starts[row], graph.object_starts[row + 1]):
        fetch_coming(graph, place, ranks, stops)
        first, stop = span(graph, stops, place)
        for link in range(first, stop):
            counts[ranks[link]] += 1
