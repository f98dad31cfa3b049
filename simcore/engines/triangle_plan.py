"""Decides how much of the triangle of popular pairs pays, and has the kernels fill it."""

from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from simcore.data.csr import starts_of
from simcore.engines import arrangement
from simcore.engines.arrangement import even_cuts, swept_share, with_tails
from simcore.kernels.jit.batches import Queue
from simcore.kernels.jit.lanes import LANES
from simcore.kernels.jit.launcher import aligned_zeros, launch
from simcore.kernels.rows import tiles
from simcore.kernels.rows.arguments import HEAD_BLOCK, OTHER, OWN, Graph, Scoring
from simcore.runtime.plan import cut

# Rough nanoseconds: to walk to one user's list, to add one of its links, and to hold and read one byte.
_WALK, _UPDATE, _BYTE = 12, 0.45, 0.25


class TrianglePlan(NamedTuple):
    width: int = 0
    share: float = np.inf
    """The share of all the work that must be asked for before the triangle is worth filling."""


def _kinds(scoring: Scoring) -> dict[int, tiles.Kind]:
    """By sum, with -1 for the counts."""
    kinds: dict[int, tiles.Kind] = {-1: tiles.COUNTS} if scoring.counted else {}
    for index, other in enumerate(scoring.sums[:, OTHER]):
        kinds[index] = tiles.STARS if index == scoring.star_sum else tiles.WEIGHTS if other < 0 else tiles.VALUES
    return kinds


def _chunk_size(kind: tiles.Kind, graph: Graph, room: float = np.inf) -> int:
    """The users of a chunk."""
    most = max(
        1, min(arrangement.TUNING.tile_bytes * kind.caches, room) // (kind.line * np.dtype(kind.element).itemsize)
    )
    return int(-(-graph.user_count // -(-graph.user_count // most)))


def _filling(kind: tiles.Kind, graph: Graph, links: Any, rows: Any) -> Any:
    """Nanoseconds for a block of columns, over rows with this many links in all."""
    return links * kind.link_time + rows * graph.user_count / _chunk_size(kind, graph) * kind.run_time


def plan_triangle(graph: Graph, scoring: Scoring, room: float) -> TrianglePlan:
    gain, kinds = arrangement.TUNING.triangle_gain, _kinds(scoring).values()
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
    spent = np.cumsum(
        sum(_filling(kind, graph, links_on, graph.linked_count - firsts) for kind in kinds) + _BYTE * held
    )
    saved = gain * np.cumsum(saved)
    # Runs, and then tails in their place. Further values of a link count as the network.
    runs = graph.link_count * (12 if scoring.sum_count else 4)
    runs += 4 * graph.linked_count * max(graph.user_count // _chunk_size(kind, graph) for kind in kinds)
    profits = np.where(np.cumsum(held) + runs <= room, saved - spent, 0)
    best = int(np.argmax(profits))
    return TrianglePlan((best + 1) * HEAD_BLOCK, spent[best] / saved[best] / 2) if profits[best] > 0 else TrianglePlan()


def with_triangle(graph: Graph, scoring: Scoring, width: int, workers: int, room: float) -> tuple[Graph, Scoring]:
    tops = np.arange(0, width, LANES) // HEAD_BLOCK * HEAD_BLOCK
    starts = starts_of((graph.linked_count - tops) * LANES)
    size = int(starts[-1])
    # A plane that is not needed is never touched, and so takes no memory.
    integers = aligned_zeros(size * (2 if scoring.star_sum >= 0 else scoring.counted), np.int32)
    floats = aligned_zeros(size * scoring.sum_count, np.float64)
    scoring = scoring._replace(
        triangle_width=width,
        band_starts=starts[:-1] - tops * LANES,
        plane_size=size,
        integer_planes=integers,
        float_planes=floats,
    )
    for index, kind in _kinds(scoring).items():
        plane = integers[size * (index >= 0) :] if kind.plane is np.int32 else floats[size * index :]
        _fill(graph, scoring, kind, _runs(graph, scoring, index, kind, workers, room), plane[:size], workers)
    graph, tail_values = with_tails(graph, width, 0, workers, scoring.link_values)  # in the room that the runs leave
    return graph, scoring._replace(tail_values=tail_values)


def _ranked_degrees(graph: Graph) -> NDArray[np.int64]:
    return np.diff(graph.object_starts)[graph.object_at[: graph.linked_count]]


def _runs(graph: Graph, scoring: Scoring, index: int, kind: tiles.Kind, workers: int, room: float) -> tiles.Runs:
    users, links = _chunk_size(kind, graph, room / workers), graph.link_count
    chunks, cuts = -(-graph.user_count // users), even_cuts(starts_of(_ranked_degrees(graph)), workers)
    two = kind is tiles.VALUES and scoring.sums[index, OWN] != scoring.sums[index, OTHER]
    starts, offsets = np.zeros(chunks * graph.linked_count + 1, np.int32), np.empty(links + LANES, np.int32)
    weights = np.empty(links * (index >= 0), kind.weight)
    runs = tiles.Runs(users, chunks, kind.line, starts, offsets, weights, np.empty_like(weights) if two else weights)
    launch(tiles.measure_runs, workers, cuts, graph, runs._replace(weights=starts, values=starts))
    np.cumsum(starts, out=starts)
    launch(tiles.fill_runs, workers, cuts, graph, scoring, runs, index, kind.scale, two)
    return runs


def _fill(
    graph: Graph, scoring: Scoring, kind: tiles.Kind, runs: tiles.Runs, plane: NDArray[Any], workers: int
) -> None:
    before = starts_of((_filling(kind, graph, _ranked_degrees(graph), 1) + 100) * kind.columns / HEAD_BLOCK)
    lefts = np.arange(0, min(scoring.triangle_width, graph.linked_count), kind.columns)
    share = min((before[-1] - before[lefts]).sum() / (3 * workers - 2), 2.5e8)
    tasks = []
    for left in lefts:
        marks = np.linspace(before[left], before[-1], 2 + int((before[-1] - before[left]) / share))[1:-1]
        bounds = [left, *np.searchsorted(before, marks), graph.linked_count]
        tasks += [(left, top, bottom) for top, bottom in pairwise(bounds) if top < bottom]
    table = np.array(tasks, np.int64)
    room = tiles.Tiles(
        tasks=table,
        plane=plane,
        batch=(2**15 - 1) // max(scoring.most_stars, 1) ** 2,
        lines=aligned_zeros(workers * (runs.users + 1) * kind.line, kind.element),
        sums=aligned_zeros(workers * HEAD_BLOCK, kind.plane),
        offsets=aligned_zeros(workers * HEAD_BLOCK, np.int32),
    )
    for first, stop in cut((before[table[:, 2]] - before[table[:, 1]], 1e9 * workers)):  # Ctrl-C waits for a kernel
        each = np.arange(stop - first + 1)
        queue = Queue(each, stop - first, each, stop - first, np.zeros(1, np.int64))
        launch(kind.kernel, workers, graph, scoring, queue, runs, room._replace(tasks=table[first:stop]))
