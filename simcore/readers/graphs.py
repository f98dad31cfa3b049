"""A NetworkX graph as a network."""

from collections.abc import Hashable
from dataclasses import replace
from typing import Any

import numpy as np

from simcore.data.arrow import to_arrow_texts
from simcore.data.events import Events
from simcore.data.id_order import sort_ids
from simcore.data.ids import Ids
from simcore.data.network import Network
from simcore.errors import InputError, suggest_nearest
from simcore.options.read_options import TEXT_OPTIONS, ReadOptions, is_none
from simcore.readers.links import build_network, count_absent_rows
from simcore.readers.ratings import join_ratings, parse_rating_chunk
from simcore.readers.tables import validate_labels
from simcore.readers.times import join_times, parse_time_chunk

_ATTRIBUTES = {"rating": ("rating", "weight"), "time": ("time", "timestamp")}


def read_graph(graph: Any, options: ReadOptions) -> Network:
    """Nodes without edges are kept."""
    options.refuse(f"{TEXT_OPTIONS} user object header skip_cells list_separator missing", "a graph")
    if options.format != "edges":
        options.refuse("format", "a graph")
    edges = list(graph.edges(data=True))
    if not edges:
        raise InputError("The graph has no edges. Give one with an edge for each link.")
    user_nodes, object_nodes = _sides(graph, options.one_mode)
    users, user_positions = _numbered(user_nodes)
    objects, object_positions = (users, user_positions) if options.one_mode else _numbered(object_nodes)
    ends = np.empty((2, len(edges)), np.int32)
    for link, (one, other, _) in enumerate(edges):
        user, target = (one, other) if one in user_positions else (other, one)
        if user not in user_positions or target not in object_positions:
            raise InputError(f"The edge {one!r}, {other!r} joins two nodes of one side. Give --one-mode.")
        ends[:, link] = user_positions[user], object_positions[target]
    rows = Events(users, objects, ends[0], ends[1])

    def place(link: int) -> str:
        return f"The edge {edges[link][0]!r}, {edges[link][1]!r}"

    source = {"layout": "graph"}
    for role in _ATTRIBUTES:
        if (key := _attribute(edges, role, getattr(options, role))) is None:
            continue
        source[f"{role}_column"] = str(key)
        texts = to_arrow_texts("" if data.get(key) is None else str(data[key]) for _, _, data in edges)
        if role == "rating":
            rows.ratings = join_ratings([parse_rating_chunk(texts, place, options.decimal)], options.decimal, False)
        else:
            rows.times = join_times([parse_time_chunk(texts, place)], options.date_order)
    rows.absent_count = count_absent_rows(rows, "The graph", options)
    network = build_network(rows, options)
    return replace(network, source={**source, **network.source})


def _sides(graph: Any, one_mode: bool) -> tuple[list[Hashable], list[Hashable]]:
    if one_mode:
        return list(graph), list(graph)
    sides = dict(graph.nodes(data="bipartite"))
    unmarked = [node for node, side in sides.items() if side not in (0, 1)]
    if not unmarked:
        return [node for node in graph if not sides[node]], [node for node in graph if sides[node]]
    if graph.is_directed() and len(unmarked) == len(sides):
        return [node for node, k in graph.out_degree if k], [node for node, k in graph.in_degree if k]
    raise InputError(
        f"The node {unmarked[0]!r} has no side. Set the node attribute 'bipartite' to 0 for users and "
        "1 for objects, or give --one-mode."
    )


def _numbered(nodes: list[Hashable]) -> tuple[Ids, dict[Hashable, int]]:
    texts = validate_labels((str(node).strip() for node in nodes), lambda n: f"The node {nodes[n]!r}")
    ids = Ids.of(sort_ids(texts), as_text=any(isinstance(node, str) for node in nodes))
    return ids, {node: ids.positions[text] for node, text in zip(nodes, texts, strict=True)}


def _attribute(edges: list[Any], role: str, typed: str | int | None) -> str | int | None:
    present = {key for _, _, data in edges for key in data}
    if typed is None:
        return next((key for key in _ATTRIBUTES[role] if key in present), None)
    if is_none(typed):
        return None
    if typed not in present:
        hint = suggest_nearest(str(typed), map(str, present))
        raise InputError(f"No edge has the attribute {typed!r} for --{role}.{hint}")
    return typed
