"""Decides how much of the triangle of popular pairs pays, and has the kernels fill it."""

from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from simcore.data.csr import starts_of
from simcore.engines import arrangement
from simcore.engines.arrangement import even_cuts, swept_share, with_tails
from simcore.kernels.jit.batches import BATCHES_PER_WORKER, queue_of
from simcore.kernels.jit.lanes import LANES
from simcore.kernels.jit.launcher import aligned_zeros, launch
from simcore.kernels.rows import triangle
from simcore.kernels.rows.arguments import HEAD_BLOCK, OTHER, Graph, Scoring
from simcore.kernels.rows.bit_counts import USERS_PER_FLUSH
from simcore.runtime.plan import UPDATES_PER_ROW, cut

# Rough nanoseconds: to walk to one user's list, to add one of its links, and to hold and read one byte.
_WALK, _UPDATE, _BYTE = 12, 0.45, 0.25


class TrianglePlan(NamedTuple):
    width: int = 0
    share: float = np.inf
    """The share of all the work that must be asked for before the triangle is worth filling."""


def _kinds(scoring: Scoring) -> dict[int, triangle.Kind | None]:
    """By sum, with -1 for the counts. A sum with no kind of tile is filled by walking."""
    kinds: dict[int, triangle.Kind | None] = {-1: triangle.COUNTS} if scoring.counted else {}
    for index, other in enumerate(scoring.sums[:, OTHER]):
        kinds[index] = triangle.STARS if index == scoring.star_sum else triangle.WEIGHTS if other < 0 else None
    return kinds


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
    by_bits = triangle.COUNTS.nanoseconds * (links_on + links * np.arange(len(firsts))[::-1])
    saved = sum(
        _WALK * links + (np.minimum(walking, by_bits) if kind is triangle.COUNTS else walking) for kind in kinds
    )
    held = (
        (graph.linked_count - firsts) * HEAD_BLOCK * sum(np.dtype(kind.plane).itemsize if kind else 8 for kind in kinds)
    )
    spent = np.cumsum(
        sum(links_on * kind.nanoseconds if kind else walking / 2 + _WALK * links for kind in kinds) + _BYTE * held
    )
    saved = gain * np.cumsum(saved)
    tails = graph.link_count * (4 + 8 * min(len(scoring.link_values), 1))  # further values count as the network
    profits = np.where(np.cumsum(held) + tails <= room, saved - spent, 0)
    best = int(np.argmax(profits))
    return TrianglePlan((best + 1) * HEAD_BLOCK, spent[best] / saved[best] / 2) if profits[best] > 0 else TrianglePlan()


def with_triangle(graph: Graph, scoring: Scoring, width: int, workers: int, room: float) -> tuple[Graph, Scoring]:
    firsts = np.arange(0, min(width, graph.linked_count), LANES)
    starts = starts_of((graph.linked_count - firsts) * LANES)
    size = int(starts[-1])
    # A plane that is not needed is never touched, and so takes no memory.
    integers = aligned_zeros(size * (2 if scoring.star_sum >= 0 else scoring.counted), np.int32)
    floats = aligned_zeros(size * scoring.sum_count, np.float64)
    graph, tail_values = with_tails(graph, width, 0, workers, scoring.link_values)
    scoring = scoring._replace(
        triangle_width=len(firsts) * LANES,
        band_starts=starts[:-1] - firsts * LANES,
        plane_size=size,
        integer_planes=integers,
        float_planes=floats,
        tail_values=tail_values,
    )
    kinds = _kinds(scoring)
    for index, kind in kinds.items():
        if kind:
            plane = integers[size * (index >= 0) :] if kind.plane is np.int32 else floats[size * index :]
            _fill_by_tiles(graph, scoring, max(index, 0), kind, plane[:size], workers, room)
    if walked := [index for index, kind in kinds.items() if not kind]:
        _fill_by_walking(graph, scoring, walked, workers)
    return graph, scoring


def _fill_by_walking(graph: Graph, scoring: Scoring, indices: list[int], workers: int) -> None:
    stops, cuts = np.empty(graph.link_count, np.int32), even_cuts(graph.user_starts, workers)
    launch(triangle.sort_heads, workers, cuts, graph, scoring, len(scoring.tail_values), graph.tail_stops.copy(), stops)
    ranks, rows = np.arange(graph.linked_count), aligned_zeros(workers * scoring.stride, np.float64)
    costs = graph.work[graph.object_at[ranks]] + UPDATES_PER_ROW
    for index in indices:
        for first, stop in cut((costs, 2e9 * workers)):
            queue = queue_of(ranks[first:stop], costs[first:stop], BATCHES_PER_WORKER * workers)
            launch(triangle.fill_by_walking, workers, graph, scoring, queue, index, stops, rows)


def _fill_by_tiles(
    graph: Graph, scoring: Scoring, index: int, kind: triangle.Kind, plane: NDArray[Any], workers: int, room: float
) -> None:
    degrees = np.diff(graph.object_starts)[graph.object_at[: graph.linked_count]]
    before = starts_of(kind.nanoseconds * degrees + 100)  # nanoseconds, for a whole block of columns
    lefts = np.arange(0, scoring.triangle_width, HEAD_BLOCK)
    share = min((before[-1] - before[lefts]).sum() / (3 * workers - 2), 2.5e8)
    tasks = []
    for left in lefts:
        marks = np.linspace(before[left], before[-1], 2 + int((before[-1] - before[left]) / share))
        bounds = np.unique(np.searchsorted(before, marks)).tolist()
        tasks += [(left, top, bottom) for top, bottom in pairwise(bounds)]
    table = np.array(tasks, np.int64)
    costs = before[table[:, 2]] - before[table[:, 1]]
    line_bytes = kind.line * np.dtype(kind.element).itemsize
    users = int(
        min(graph.user_count, max(1, min(arrangement.TUNING.tile_bytes * kind.caches, room / workers) // line_bytes))
    )
    products, stars = 2**15 - 1, np.empty(graph.link_count * (kind is triangle.STARS), np.int8)
    if len(stars):
        np.multiply(scoring.place_values[scoring.sums[index, OTHER]], 2, out=stars, casting="unsafe")
    tiles = triangle.Tiles(
        tasks=table,
        sum_index=index,
        plane=plane,
        line=kind.line,
        users=users,
        batch=min(USERS_PER_FLUSH, products // scoring.most_stars**2 if kind is triangle.STARS else products),
        lines=aligned_zeros(workers * (users + 1) * kind.line, kind.element),
        places=np.empty(workers * (HEAD_BLOCK + graph.linked_count), np.int32),
        sums=aligned_zeros(workers * HEAD_BLOCK, kind.plane),
        offsets=aligned_zeros(workers * HEAD_BLOCK, np.int32),
        weights=aligned_zeros(workers * HEAD_BLOCK, kind.weight),
        stars=stars,
    )
    for first, stop in cut((costs, 1e9 * workers)):  # Ctrl-C waits for a kernel
        each = np.arange(stop - first + 1)
        queue = queue_of(each[:-1], each[1:], 1)._replace(cuts=each, batch_count=stop - first)
        launch(kind.kernel, workers, graph, scoring, queue, tiles._replace(tasks=table[first:stop]))
