"""Decides how much of the triangle of popular pairs pays."""

from typing import NamedTuple

import numpy as np

from simcore.engines import arrangement
from simcore.engines.arrangement import swept_share
from simcore.kernels.rows import tiles
from simcore.kernels.rows.arguments import HEAD_BLOCK, OTHER, Graph, Scoring

# Rough nanoseconds: to walk to one user's list, to add one of its links, and to hold and read one byte.
_WALK, _UPDATE, _BYTE = 12, 0.45, 0.25


class TrianglePlan(NamedTuple):
    width: int = 0
    share: float = np.inf
    """The share of all the work that must be asked for before the triangle is worth filling."""
    tile_room: float = np.inf
    """The bytes that one worker's tile may take."""


def kinds_for(scoring: Scoring) -> dict[int, tiles.Kind]:
    """By sum, with -1 for the counts."""
    kinds: dict[int, tiles.Kind] = {-1: tiles.COUNTS} if scoring.counted else {}
    for index, other in enumerate(scoring.sums[:, OTHER]):
        kinds[index] = tiles.STARS if index == scoring.star_sum else tiles.WEIGHTS if other < 0 else tiles.VALUES
    return kinds


def chunk_size(kind: tiles.Kind, graph: Graph, tile_room: float) -> int:
    """The users of a chunk. Chunks are about equal."""
    room = min(arrangement.TUNING.tile_bytes * kind.caches, tile_room)
    chunks = -(-graph.user_count // max(1, room // (kind.line * np.dtype(kind.element).itemsize)))
    return int(-(-graph.user_count // chunks))


def plan_triangle(graph: Graph, scoring: Scoring, room: float, tile_room: float) -> TrianglePlan:
    gain, kinds = arrangement.TUNING.triangle_gain, kinds_for(scoring).values()
    if not kinds or swept_share(graph) * gain <= 0.5:
        return TrianglePlan()
    ranked, firsts = graph.object_at[: graph.linked_count], np.arange(0, graph.linked_count, HEAD_BLOCK)
    work, links = (
        np.add.reduceat(each[ranked], firsts, dtype=float) for each in (graph.work, np.diff(graph.object_starts))
    )
    work_on, links_on = (np.cumsum(each[::-1])[::-1] for each in (work, links))
    # A block's updates fall on the rows in proportion to their work. Each of its pairs was gathered twice.
    walking = _UPDATE * work * (2 * work_on - work) / work_on[0]
    by_bits = tiles.COUNTS.link_time * (links_on + links * np.arange(len(firsts))[::-1])
    saved = sum(_WALK * links + (np.minimum(walking, by_bits) if kind is tiles.COUNTS else walking) for kind in kinds)
    held = (graph.linked_count - firsts) * HEAD_BLOCK * sum(np.dtype(kind.plane).itemsize for kind in kinds)
    chunks = [graph.user_count / chunk_size(kind, graph, tile_room) for kind in kinds]
    of_runs = (graph.linked_count - firsts) * np.dot(chunks, [kind.run_time for kind in kinds])
    spent = np.cumsum(links_on * sum(kind.link_time for kind in kinds) + of_runs + _BYTE * held)
    saved = gain * np.cumsum(saved)
    # The runs, and then the tails in their place. Further values of a link count as the network.
    runs = graph.link_count * (12 if scoring.sum_count else 4) + 4 * graph.linked_count * max(chunks)
    profits = np.where(np.cumsum(held) + runs <= room, saved - spent, 0)
    best = int(np.argmax(profits))
    if profits[best] <= 0:
        return TrianglePlan()
    return TrianglePlan((best + 1) * HEAD_BLOCK, spent[best] / saved[best] / 2, tile_room)
