"""Adds up a row's sums of users' weights and of ratings."""

from simcore.kernels.jit.compiler import inner
from simcore.kernels.jit.pointers import Pointer, as_integers, at
from simcore.kernels.rows.arguments import OTHER, OWN, SUM_FIELDS, WEIGHT, Graph, Scoring, Workspace
from simcore.kernels.rows.walks import fetch_coming, span


@inner
def weight_at(graph: Graph, scoring: Scoring, parts: Pointer, place: int) -> float:
    """What the user at this place, and the row's own link to that user, put into a sum."""
    weight = 1.0
    if parts[WEIGHT] >= 0:
        user = graph.object_users[place]
        degree = graph.user_starts[user + 1] - graph.user_starts[user]
        weight = scoring.user_weights[parts[WEIGHT] * (graph.longest_list + 1) + degree]
    if parts[OWN] >= 0:
        weight *= scoring.place_values[parts[OWN] * graph.link_count + place]
    return weight


@inner
def _add_sum(
    graph: Graph,
    scoring: Scoring,
    parts: Pointer,
    row: int,
    ranks: Pointer,
    stops: Pointer,
    others: Pointer,
    sums: Pointer,
) -> None:
    for place in range(graph.object_starts[row], graph.object_starts[row + 1]):
        weight = weight_at(graph, scoring, parts, place)
        fetch_coming(graph, place, ranks, stops)
        first, stop = span(graph, stops, place)
        if parts[OTHER] >= 0:
            fetch_coming(graph, place, others, stops)
            for link in range(first, stop):
                sums[ranks[link]] += weight * others[link]
        else:
            for link in range(first, stop):
                sums[ranks[link]] += weight


@inner
def add_sums(
    graph: Graph, scoring: Scoring, work: Workspace, row: int, ranks: Pointer, stops: Pointer, values: Pointer
) -> None:
    """One after another."""
    for index in range(scoring.sum_count):
        parts, sums = at(scoring.sums, index * SUM_FIELDS), at(work.sums, index * scoring.stride)
        _add_sum(graph, scoring, parts, row, ranks, stops, at(values, max(parts[OTHER], 0) * graph.link_count), sums)


@inner
def sum_and_list(graph: Graph, scoring: Scoring, row: int, sums: Pointer, listed: Pointer) -> int:
    """For a single sum and no counts. A rank whose sum returns to 0 is listed twice, and then read as 0 once."""
    ranks, parts, size = graph.link_ranks, scoring.sums, 0
    others = at(scoring.link_values, max(parts[OTHER], 0) * graph.link_count)
    valued, stops = parts[OTHER] >= 0, at(graph.user_starts, 1)
    for place in range(graph.object_starts[row], graph.object_starts[row + 1]):
        weight = weight_at(graph, scoring, parts, place)
        fetch_coming(graph, place, ranks, stops)
        if valued:
            fetch_coming(graph, place, others, stops)
        first, stop = span(graph, stops, place)
        for link in range(first, stop):
            rank = ranks[link]
            before = sums[rank]
            listed[size] = rank
            size += as_integers(sums)[rank] == 0
            sums[rank] = before + (weight * others[link] if valued else weight)
    return size
