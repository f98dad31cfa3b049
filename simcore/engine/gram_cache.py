"""Decides how much of the triangle of popular pairs pays.

Has the kernels fill the triangle of popular pairs.
"""

from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from simcore.data.csr import indptr_from_lengths
from simcore.engine import bipartite_index
from simcore.engine.bipartite_index import dense_row_share, split_evenly, split_off_tails
from simcore.kernels.jit.launcher import WorkQueue, aligned_zeros, launch
from simcore.kernels.jit.simd import LANES
from simcore.kernels.rows import gram_cache
from simcore.kernels.rows.arguments import HEAD_BLOCK, OTHER, OWN, BipartiteIndex, ScoringTables
from simcore.kernels.rows.gram_cache import Runs, fill_runs, measure_runs
from simcore.runtime.tasks import split_by_cost

# Rough nanoseconds: to walk to one user's list, to add one of its links, and to hold and read one byte.
_WALK, _UPDATE, _BYTE = 12, 0.45, 0.25


class GramCachePlan(NamedTuple):
    width: int = 0
    share: float = np.inf
    """The share of all the work that must be asked for before the triangle is worth filling."""
    tile_room: float = np.inf
    """The bytes that one worker's tile may take."""


def choose_tile_kernels(scoring: ScoringTables) -> dict[int, gram_cache.TileKernel]:
    """By sum, with -1 for the counts."""
    kinds: dict[int, gram_cache.TileKernel] = {-1: gram_cache.COUNTS} if scoring.counted else {}
    for index, other in enumerate(scoring.sums[:, OTHER]):
        kinds[index] = (
            gram_cache.STARS if index == scoring.star_sum else gram_cache.WEIGHTS if other < 0 else gram_cache.VALUES
        )
    return kinds


def chunk_size(kind: gram_cache.TileKernel, graph: BipartiteIndex, tile_room: float) -> int:
    """The users of a chunk. Chunks are about equal."""
    room = min(bipartite_index.TUNING.tile_bytes * kind.caches, tile_room)
    chunks = -(-graph.user_count // max(1, room // (kind.line * np.dtype(kind.element).itemsize)))
    return int(-(-graph.user_count // chunks))


def plan_gram_cache(graph: BipartiteIndex, scoring: ScoringTables, room: float, tile_room: float) -> GramCachePlan:
    gain, kinds = bipartite_index.TUNING.triangle_gain, choose_tile_kernels(scoring).values()
    if not kinds or dense_row_share(graph) * gain <= 0.5:
        return GramCachePlan()
    ranked, firsts = graph.object_at[: graph.linked_count], np.arange(0, graph.linked_count, HEAD_BLOCK)
    work, links = (
        np.add.reduceat(each[ranked], firsts, dtype=float) for each in (graph.work, np.diff(graph.object_starts))
    )
    work_on, links_on = (np.cumsum(each[::-1])[::-1] for each in (work, links))
    # A block's updates fall on the rows in proportion to their work. Each of its pairs was gathered twice.
    walking = _UPDATE * work * (2 * work_on - work) / work_on[0]
    by_bits = gram_cache.COUNTS.link_time * (links_on + links * np.arange(len(firsts))[::-1])
    saved = sum(
        _WALK * links + (np.minimum(walking, by_bits) if kind is gram_cache.COUNTS else walking) for kind in kinds
    )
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
        return GramCachePlan()
    return GramCachePlan((best + 1) * HEAD_BLOCK, spent[best] / saved[best] / 2, tile_room)


def fill_gram_cache(
    graph: BipartiteIndex, scoring: ScoringTables, plan: GramCachePlan, workers: int
) -> tuple[BipartiteIndex, ScoringTables]:
    tops = np.arange(0, plan.width, LANES) // HEAD_BLOCK * HEAD_BLOCK
    starts = indptr_from_lengths((graph.linked_count - tops) * LANES)
    size = int(starts[-1])
    # A plane that is not needed is never touched, and so takes no memory.
    integers = aligned_zeros(size * (2 if scoring.star_sum >= 0 else scoring.counted), np.int32)
    floats = aligned_zeros(size * scoring.sum_count, np.float64)
    scoring = scoring._replace(
        triangle_width=plan.width,
        band_starts=starts[:-1] - tops * LANES,
        plane_size=size,
        integer_planes=integers,
        float_planes=floats,
    )
    for index, kind in choose_tile_kernels(scoring).items():
        plane = integers[size * (index >= 0) :] if kind.plane is np.int32 else floats[size * index :]
        users = chunk_size(kind, graph, plan.tile_room)
        _fill(graph, scoring, kind, _runs(graph, scoring, index, kind, users, workers), plane[:size], workers)
    # Only now, in the room that the runs have left.
    graph, tail_values = split_off_tails(graph, plan.width, 0, workers, scoring.link_values)
    return graph, scoring._replace(tail_values=tail_values)


def _ranked_degrees(graph: BipartiteIndex) -> NDArray[np.int64]:
    return np.diff(graph.object_starts)[graph.object_at[: graph.linked_count]]


def _runs(
    graph: BipartiteIndex, scoring: ScoringTables, index: int, kind: gram_cache.TileKernel, users: int, workers: int
) -> Runs:
    links = graph.link_count
    chunks, cuts = -(-graph.user_count // users), split_evenly(indptr_from_lengths(_ranked_degrees(graph)), workers)
    two = kind is gram_cache.VALUES and scoring.sums[index, OWN] != scoring.sums[index, OTHER]
    starts, offsets = np.zeros(chunks * graph.linked_count + 1, np.int32), np.empty(links + LANES, np.int32)
    weights = np.empty(links * (index >= 0), kind.weight)
    runs = Runs(users, chunks, kind.line, starts, offsets, weights, np.empty_like(weights) if two else weights)
    launch(measure_runs, workers, cuts, graph, runs._replace(weights=starts, values=starts))  # one kernel for all kinds
    np.cumsum(starts, out=starts)
    launch(fill_runs, workers, cuts, graph, scoring, runs, index, kind.scale, two)
    return runs


def _fill(
    graph: BipartiteIndex,
    scoring: ScoringTables,
    kind: gram_cache.TileKernel,
    runs: Runs,
    plane: NDArray[Any],
    workers: int,
) -> None:
    costs = kind.link_time * _ranked_degrees(graph) + kind.run_time * runs.chunks + 100
    before = indptr_from_lengths(costs * kind.columns / HEAD_BLOCK)  # nanoseconds, for one tile
    lefts = np.arange(0, min(scoring.triangle_width, graph.linked_count), kind.columns)
    share = min((before[-1] - before[lefts]).sum() / (3 * workers - 2), 2.5e8)
    tasks = []
    for left in lefts:
        marks = np.linspace(before[left], before[-1], 2 + int((before[-1] - before[left]) / share))[1:-1]
        bounds = [left, *np.searchsorted(before, marks), graph.linked_count]
        tasks += [(left, top, bottom) for top, bottom in pairwise(bounds) if top < bottom]
    table = np.array(tasks, np.int64)
    room = gram_cache.Tiles(
        tasks=table,
        plane=plane,
        batch=(2**15 - 1) // max(scoring.most_stars, 1) ** 2,
        lines=aligned_zeros(workers * (runs.users + 1) * kind.line, kind.element),
        sums=aligned_zeros(workers * HEAD_BLOCK, kind.plane),
        offsets=aligned_zeros(workers * HEAD_BLOCK, np.int32),
    )
    for first, stop in split_by_cost(
        (before[table[:, 2]] - before[table[:, 1]], 1e9 * workers)
    ):  # Ctrl-C waits for a kernel
        each = np.arange(stop - first + 1)
        queue = WorkQueue(each, stop - first, each, stop - first, np.zeros(1, np.int64))
        launch(kind.kernel, workers, graph, scoring, queue, runs, room._replace(tasks=table[first:stop]))
