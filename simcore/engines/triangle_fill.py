"""Has the kernels fill the triangle of popular pairs."""

from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simcore.data.csr import starts_of
from simcore.engines.arrangement import even_cuts, with_tails
from simcore.engines.triangle_plan import TrianglePlan, chunk_size, kinds_for
from simcore.kernels.jit.batches import Queue
from simcore.kernels.jit.lanes import LANES
from simcore.kernels.jit.launcher import aligned_zeros, launch
from simcore.kernels.rows import tiles
from simcore.kernels.rows.arguments import HEAD_BLOCK, OTHER, OWN, Graph, Scoring
from simcore.kernels.rows.runs import Runs, fill_runs, measure_runs
from simcore.runtime.plan import cut


def with_triangle(graph: Graph, scoring: Scoring, plan: TrianglePlan, workers: int) -> tuple[Graph, Scoring]:
    tops = np.arange(0, plan.width, LANES) // HEAD_BLOCK * HEAD_BLOCK
    starts = starts_of((graph.linked_count - tops) * LANES)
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
    for index, kind in kinds_for(scoring).items():
        plane = integers[size * (index >= 0) :] if kind.plane is np.int32 else floats[size * index :]
        users = chunk_size(kind, graph, plan.tile_room)
        _fill(graph, scoring, kind, _runs(graph, scoring, index, kind, users, workers), plane[:size], workers)
    # Only now, in the room that the runs have left.
    graph, tail_values = with_tails(graph, plan.width, 0, workers, scoring.link_values)
    return graph, scoring._replace(tail_values=tail_values)


def _ranked_degrees(graph: Graph) -> NDArray[np.int64]:
    return np.diff(graph.object_starts)[graph.object_at[: graph.linked_count]]


def _runs(graph: Graph, scoring: Scoring, index: int, kind: tiles.Kind, users: int, workers: int) -> Runs:
    links = graph.link_count
    chunks, cuts = -(-graph.user_count // users), even_cuts(starts_of(_ranked_degrees(graph)), workers)
    two = kind is tiles.VALUES and scoring.sums[index, OWN] != scoring.sums[index, OTHER]
    starts, offsets = np.zeros(chunks * graph.linked_count + 1, np.int32), np.empty(links + LANES, np.int32)
    weights = np.empty(links * (index >= 0), kind.weight)
    runs = Runs(users, chunks, kind.line, starts, offsets, weights, np.empty_like(weights) if two else weights)
    launch(measure_runs, workers, cuts, graph, runs._replace(weights=starts, values=starts))  # one kernel for all kinds
    np.cumsum(starts, out=starts)
    launch(fill_runs, workers, cuts, graph, scoring, runs, index, kind.scale, two)
    return runs


def _fill(graph: Graph, scoring: Scoring, kind: tiles.Kind, runs: Runs, plane: NDArray[Any], workers: int) -> None:
    costs = kind.link_time * _ranked_degrees(graph) + kind.run_time * runs.chunks + 100
    before = starts_of(costs * kind.columns / HEAD_BLOCK)  # nanoseconds, for one tile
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
