"""Decides how wide a Gram cache pays, and has the kernels fill it.

The cache holds the sums of all pairs with one of the most popular objects; kernels/rows/gram_cache.py explains it. A
cost model weighs, for each block of columns, the walks that it saves against the time to fill and read it. An object's
rank is its position in the order of falling degree.
"""

from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from simcore.data.csr import indptr_from_lengths
from simcore.engine import bipartite_index
from simcore.engine.bipartite_index import MIN_DENSE_SHARE, dense_row_share, split_evenly, split_off_tails
from simcore.kernels.jit.launcher import WorkQueue, aligned_zeros, launch
from simcore.kernels.jit.simd import LANES
from simcore.kernels.rows import gram_cache as kernels
from simcore.kernels.rows.arguments import COLUMN_VALUE, HEAD_BLOCK, ROW_VALUE, BipartiteIndex, ScoringTables
from simcore.kernels.rows.gram_cache import ChunkedLinks, TileKernel
from simcore.runtime.tasks import split_by_cost

# Rough nanoseconds: to reach one user's list, to add one of its links, to hold and read one byte of the cache, and to
# start one row under a tile.
_WALK_TIME, _UPDATE_TIME, _BYTE_TIME, _ROW_TIME = 12, 0.45, 0.25, 100
# Nanoseconds for one task at most, and for one worker in one call: Ctrl-C waits for a kernel.
_MAX_TASK_TIME, _CALL_TIME = 2.5e8, 1e9
# This stands for the counts, where the number of a sum is expected.
_COUNTS = -1


class GramCachePlan(NamedTuple):
    """The cache that pays best. The default is none."""

    width: int = 0
    """The number of ranks whose pairs it holds."""
    min_share: float = np.inf
    """The share of all updates that must be requested before it is worth filling."""
    max_tile_bytes: float = np.inf
    """What one worker's tile may take."""


def plan_gram_cache(
    graph: BipartiteIndex, scoring: ScoringTables, max_bytes: float, max_tile_bytes: float
) -> GramCachePlan:
    """Return the plan that saves the most time within `max_bytes`."""
    gain = bipartite_index.TUNING.gram_cache_gain
    tilers = _choose_tile_kernels(scoring).values()
    if not tilers or dense_row_share(graph) * gain <= MIN_DENSE_SHARE:
        return GramCachePlan()
    # Each array from here on has an element for each block of columns.
    first_ranks = np.arange(0, graph.linked_count, HEAD_BLOCK)
    heights = graph.linked_count - first_ranks
    updates = np.add.reduceat(graph.row_updates[graph.object_at[: graph.linked_count]], first_ranks, dtype=float)
    links = np.add.reduceat(_degrees_by_rank(graph), first_ranks, dtype=float)
    updates_onward = np.cumsum(updates[::-1])[::-1]
    links_onward = np.cumsum(links[::-1])[::-1]

    # A block's updates fall on the rows in proportion to theirs. Without the cache each pair is accumulated twice.
    by_walking = _UPDATE_TIME * updates * (2 * updates_onward - updates) / updates_onward[0]
    by_bit_rows = kernels.COUNTS.link_time * (links_onward + links * np.arange(len(first_ranks))[::-1])
    counting = np.minimum(by_walking, by_bit_rows)
    block_savings = sum(_WALK_TIME * links + (counting if tiler is kernels.COUNTS else by_walking) for tiler in tilers)
    saved = gain * np.cumsum(block_savings)

    block_bytes = heights * HEAD_BLOCK * sum(np.dtype(tiler.cache_dtype).itemsize for tiler in tilers)
    chunk_counts = [graph.user_count / _users_per_chunk(tiler, graph, max_tile_bytes) for tiler in tilers]
    link_time = links_onward * sum(tiler.link_time for tiler in tilers)
    row_time = heights * np.dot(chunk_counts, [tiler.row_time for tiler in tilers])
    spent = np.cumsum(link_time + row_time + _BYTE_TIME * block_bytes)

    # The chunked links take an offset and maybe a weight each, and the tails later take their place. Further values
    # of a link count as part of the network.
    link_bytes = graph.link_count * (12 if scoring.sum_count else 4) + 4 * graph.linked_count * max(chunk_counts)
    profits = np.where(np.cumsum(block_bytes) + link_bytes <= max_bytes, saved - spent, 0)
    best = int(np.argmax(profits))
    if profits[best] <= 0:
        return GramCachePlan()
    return GramCachePlan((best + 1) * HEAD_BLOCK, spent[best] / saved[best] / 2, max_tile_bytes)


def fill_gram_cache(
    graph: BipartiteIndex, scoring: ScoringTables, plan: GramCachePlan, workers: int
) -> tuple[BipartiteIndex, ScoringTables]:
    """Return the index with the tails that are left to walk, and the tables with the filled cache."""
    # Each panel holds the rows from the start of its block of columns down.
    top_ranks = np.arange(0, plan.width, LANES) // HEAD_BLOCK * HEAD_BLOCK
    panel_indptr = indptr_from_lengths((graph.linked_count - top_ranks) * LANES)
    size = int(panel_indptr[-1])
    # Cells that are not needed are never touched, and so take no memory.
    integers = aligned_zeros(size * (2 if scoring.integer_sum >= 0 else int(scoring.has_counts)), np.int32)
    floats = aligned_zeros(size * scoring.sum_count, np.float64)
    scoring = scoring._replace(
        gram_width=plan.width,
        panel_starts=panel_indptr[:-1] - top_ranks * LANES,
        gram_size=size,
        gram_integers=integers,
        gram_floats=floats,
    )
    for index, tiler in _choose_tile_kernels(scoring).items():
        if index == _COUNTS:
            cache = integers[:size]
        elif index == scoring.integer_sum:
            cache = integers[size:]
        else:
            cache = floats[size * index : size * (index + 1)]
        chunk_users = _users_per_chunk(tiler, graph, plan.max_tile_bytes)
        links = _chunk_links(graph, scoring, index, tiler, chunk_users, workers)
        _fill_one_sum(graph, scoring, tiler, links, cache, workers)
        del links  # the next copy of the links, or the tails, take its memory
    graph, tail_values = split_off_tails(graph, plan.width, 0, workers, scoring.link_values)
    return graph, scoring._replace(tail_values=tail_values)


def _choose_tile_kernels(scoring: ScoringTables) -> dict[int, TileKernel]:
    """Return the tile kernel for the counts, and for each sum by its number."""
    tilers = {_COUNTS: kernels.COUNTS} if scoring.has_counts else {}
    for index, column_value in enumerate(scoring.sum_parts[:, COLUMN_VALUE]):
        if index == scoring.integer_sum:
            tilers[index] = kernels.INTEGERS
        else:
            tilers[index] = kernels.WEIGHTS if column_value < 0 else kernels.VALUES
    return tilers


def _users_per_chunk(tiler: TileKernel, graph: BipartiteIndex, max_tile_bytes: float) -> int:
    """Return the size of about equal chunks of users, whose lines fit in a tile."""
    tile_bytes = min(bipartite_index.TUNING.tile_bytes * tiler.caches, max_tile_bytes)
    max_users = max(1, tile_bytes // (tiler.line_length * np.dtype(tiler.line_dtype).itemsize))
    chunk_count = -(-graph.user_count // max_users)
    return int(-(-graph.user_count // chunk_count))


def _degrees_by_rank(graph: BipartiteIndex) -> NDArray[np.int64]:
    return np.diff(graph.object_indptr)[graph.object_at[: graph.linked_count]]


def _chunk_links(
    graph: BipartiteIndex, scoring: ScoringTables, index: int, tiler: TileKernel, chunk_users: int, workers: int
) -> ChunkedLinks:
    """Return the links in the order in which tiles read them, with their terms of sum number `index`."""
    chunk_count = -(-graph.user_count // chunk_users)
    parts = scoring.sum_parts
    has_values = tiler is kernels.VALUES and parts[index, ROW_VALUE] != parts[index, COLUMN_VALUE]
    indptr = np.zeros(chunk_count * graph.linked_count + 1, np.int32)
    offsets = np.empty(graph.link_count + LANES, np.int32)
    weights = np.empty(0 if index == _COUNTS else graph.link_count, tiler.weight_dtype)
    values = np.empty_like(weights) if has_values else weights
    links = ChunkedLinks(chunk_users, chunk_count, tiler.line_length, indptr, offsets, weights, values)
    cuts = split_evenly(indptr_from_lengths(_degrees_by_rank(graph)), workers)
    # Counting reads no weights. With arrays of one type in their place, it is compiled only once.
    launch(kernels.count_chunked_links, workers, cuts, graph, links._replace(weights=indptr, values=indptr))
    np.cumsum(indptr, out=indptr)
    launch(kernels.fill_chunked_links, workers, cuts, graph, scoring, links, index, tiler.weight_scale, has_values)
    return links


def _fill_one_sum(
    graph: BipartiteIndex,
    scoring: ScoringTables,
    tiler: TileKernel,
    links: ChunkedLinks,
    cache: NDArray[Any],
    workers: int,
) -> None:
    """Cut the tiles into tasks of about equal time, and run those."""
    rank_times = tiler.link_time * _degrees_by_rank(graph) + tiler.row_time * links.chunk_count + _ROW_TIME
    time_before = indptr_from_lengths(rank_times * tiler.columns / HEAD_BLOCK)
    first_columns = np.arange(0, min(scoring.gram_width, graph.linked_count), tiler.columns)
    # About three tasks for each worker, but no cuts for a single one.
    task_time = min((time_before[-1] - time_before[first_columns]).sum() / (3 * workers - 2), _MAX_TASK_TIME)
    task_list = []
    for column in first_columns:
        cut_count = int((time_before[-1] - time_before[column]) / task_time)
        cut_times = np.linspace(time_before[column], time_before[-1], cut_count + 2)[1:-1]
        bounds = [column, *np.searchsorted(time_before, cut_times), graph.linked_count]
        task_list += [(column, first, stop) for first, stop in pairwise(bounds) if first < stop]
    tasks = np.array(task_list, np.int64)
    tiles = kernels.Tiles(
        tasks=tasks,
        cache=cache,
        users_per_flush=np.iinfo(np.int16).max // max(scoring.max_doubled_rating, 1) ** 2,
        lines=aligned_zeros(workers * (links.chunk_users + 1) * tiler.line_length, tiler.line_dtype),
        sums=aligned_zeros(workers * HEAD_BLOCK, tiler.cache_dtype),
        offsets=aligned_zeros(workers * HEAD_BLOCK, np.int32),
    )
    task_times = time_before[tasks[:, 2]] - time_before[tasks[:, 1]]
    for first, stop in split_by_cost((task_times, _CALL_TIME * workers)):
        numbers = np.arange(stop - first + 1)
        queue = WorkQueue(numbers, stop - first, numbers, stop - first, np.zeros(1, np.int64))  # a batch for each task
        launch(tiler.kernel, workers, graph, scoring, queue, links, tiles._replace(tasks=tasks[first:stop]))
