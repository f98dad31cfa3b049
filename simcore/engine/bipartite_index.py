"""Arranges a network for the row kernels, and holds the thresholds between their fast paths.

`build_index` transposes the links and ranks the objects by falling degree. `add_bit_rows` then holds the links to the
most popular ranks, the head, as bits. kernels/rows/arguments.py describes the arrays.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from simcore.data.csr import indptr_from_lengths
from simcore.data.network import Network
from simcore.engine.score_spec import ScoreSpec
from simcore.kernels.jit.launcher import aligned_zeros, launch
from simcore.kernels.jit.simd import LANES
from simcore.kernels.rows import indexing
from simcore.kernels.rows.arguments import AHEAD, HEAD_BLOCK, BipartiteIndex

MIN_DENSE_SHARE = 0.5
"""Bit rows and the Gram cache serve only dense rows, which must have more than this share of all updates."""
# Ranks follow falling degree from here down. The few larger objects come first, in any order.
_MAX_SORTED_DEGREE = 65_000
_BM25_B = 0.75


@dataclass(frozen=True)
class RowTuning:
    """Where one path starts to beat another. No setting changes a bit of a result."""

    dense_share: float = 0.35
    """A row is accumulated densely when its updates pass this share of the columns."""
    head_updates: float = 4.0
    """A block of columns is held as bits when that saves more than this many updates a link."""
    gram_cache_gain: float = 1.0
    """What the Gram cache is reckoned to save is multiplied by this."""
    tile_bytes: int = 2**19
    """What fits a core's own cache, for the tiles that fill the Gram cache."""
    max_doubled_rating: int = 45
    """Ratings in half steps are multiplied as small integers, if twice the largest is at most this."""
    interleaved_sums: int = 4
    """From this many sums on, a sparse row interleaves them."""
    interleaved_updates: float = 16.0
    """A dense row interleaves two or more, when all of them together take this many updates for each column."""
    in_order_measures: int = 3
    """From this many measures on, a top-k row is put in order once, and not after each selection."""
    in_order_updates: float = 2e6
    """A network with fewer updates gains too little from that to pay for compiling another kernel."""
    identical_share: float = 0.05
    """Identical rows are computed once when objects with a single user have this share of the updates."""


TUNING = RowTuning()


def build_index(
    network: Network,
    workers: int,
    *,
    with_links: bool,
    candidates: NDArray[np.bool_] | None = None,
    lower_only: bool = False,
) -> BipartiteIndex:
    """Return the network's index, as yet without bit rows. `with_links` asks for `object_links`."""
    object_count = len(network.objects)
    link_count = network.link_count
    user_indptr = network.user_starts
    # Each worker needs a tally of all objects, which must not outgrow the links.
    workers = max(1, min(workers, link_count // object_count))
    cuts = split_evenly(user_indptr, workers)
    tallies = np.zeros((workers, object_count), np.int32)
    max_degrees = np.zeros(workers, np.int64)
    launch(indexing.tally_objects, workers, cuts, user_indptr, network.link_objects, object_count, tallies, max_degrees)
    degrees = tallies.sum(axis=0, dtype=np.int32)
    object_indptr = indptr_from_lengths(degrees)
    # Each worker's tally becomes the positions of its first links.
    positions = object_indptr[:-1].astype(np.int32)
    for tally in tallies:
        tally[:], positions = positions, positions + tally

    object_at = rank_of = np.arange(object_count, dtype=np.int32)
    linked_count = candidate_count = object_count
    if not lower_only:
        object_at, linked_count, candidate_count = _order_by_falling_degree(degrees, candidates)
        rank_of = np.empty(object_count, np.int32)
        rank_of[object_at] = np.arange(object_count, dtype=np.int32)

    link_ranks = np.empty(link_count, np.int32)
    worker_updates = np.zeros((workers, object_count), np.int64)
    graph = BipartiteIndex(
        user_indptr=user_indptr,
        link_objects=network.link_objects,
        link_ranks=link_ranks,
        object_indptr=object_indptr,
        object_users=np.zeros(link_count + AHEAD, np.int32),
        object_links=np.zeros(link_count + AHEAD if with_links else 0, np.int32),
        rank_of=rank_of,
        object_at=object_at,
        row_updates=worker_updates[0],
        dense_threshold=int(min(TUNING.dense_share * linked_count, round_up_to_blocks(object_count))),
        object_count=object_count,
        user_count=len(network.users),
        link_count=link_count,
        max_user_degree=int(max_degrees.max()),
        linked_count=linked_count,
        candidate_count=candidate_count,
        lower_only=lower_only,
        head_blocks=0,
        head_bits=np.empty((0, 0), np.int32),
        tail_ranks=link_ranks,
        tail_stops=user_indptr[1:],
    )
    launch(indexing.transpose, workers, cuts, graph, tallies, worker_updates, with_links)
    return graph._replace(row_updates=worker_updates.sum(axis=0))


def apply_weighting(network: Network, score_spec: ScoreSpec, workers: int) -> Network:
    """Return the network with TF-IDF or BM25 weights as its ratings, if they are asked for and a measure reads them."""
    weighting = score_spec.controls.weighting
    if weighting == "none" or not score_spec.needs_ratings or network.link_count == 0:
        return network
    object_count = network.population[1]
    weights = np.ones(network.link_count) if network.ratings is None else network.ratings.astype(np.float64)
    lengths = np.zeros(len(network.objects))
    is_bm25 = weighting == "bm25"
    if is_bm25:
        launch(indexing.sum_ratings, 1, network.link_count, network.link_objects, weights, lengths)
        mean_length = lengths.sum() / object_count or 1.0
        lengths = indexing.BM25_K1 * (1 - _BM25_B + _BM25_B * lengths / mean_length)
    idfs = np.log(object_count / (1.0 + network.user_degrees))
    indptr = network.user_starts
    cuts = split_evenly(indptr, workers)
    launch(indexing.weight_links, workers, cuts, indptr, network.link_objects, idfs, is_bm25, lengths, weights)
    return network.changed(ratings=weights)


def add_bit_rows(graph: BipartiteIndex, workers: int, max_bytes: int) -> BipartiteIndex:
    """Return the index with bit rows for as many popular columns as pay and fit."""
    if dense_row_share(graph) <= MIN_DENSE_SHARE or graph.candidate_count == 0:
        return graph
    # Column b is updated once for each link of each of its users, which is as often as its own row.
    column_updates = graph.row_updates[graph.object_at[: graph.candidate_count]]
    block_updates = np.add.reduceat(column_updates, np.arange(0, graph.candidate_count, HEAD_BLOCK))
    paying = int(np.count_nonzero(block_updates > TUNING.head_updates * graph.link_count))
    # The tails are a second copy of the links, and offsets into the bits are 32-bit.
    fitting = min(max_bytes - 4 * graph.link_count, 2**32) // ((graph.user_count + 1) * HEAD_BLOCK // 8)
    blocks = min(paying, fitting)
    if blocks <= 0:
        return graph
    return split_off_tails(graph, blocks * HEAD_BLOCK, blocks, workers, np.empty((0, 0)))[0]


def split_off_tails(
    graph: BipartiteIndex, head: int, bit_blocks: int, workers: int, link_values: NDArray[np.float64]
) -> tuple[BipartiteIndex, NDArray[np.float64]]:
    """Return the index with the links from rank `head` on as tails, and the rows of `link_values` in their order.

    The first `bit_blocks` blocks of the head become bit rows.
    """
    graph = graph._replace(
        head_blocks=bit_blocks,
        head_bits=aligned_zeros((graph.user_count + 1) * bit_blocks * LANES, np.int32),
        tail_ranks=np.empty_like(graph.link_ranks),
        tail_stops=np.empty(graph.user_count, np.int64),
    )
    tail_values = np.empty_like(link_values)
    cuts = split_evenly(graph.user_indptr, workers)
    launch(indexing.split_lists, workers, cuts, graph, head, len(link_values), link_values, tail_values)
    return graph, tail_values


def dense_row_share(graph: BipartiteIndex) -> float:
    """Return the share of all updates that fall in densely accumulated rows."""
    updates = graph.row_updates
    return float(updates.sum(where=updates > graph.dense_threshold) / max(updates.sum(), 1))


def round_up_to_blocks(count: int) -> int:
    """Return the next multiple of HEAD_BLOCK."""
    return -(-count // HEAD_BLOCK) * HEAD_BLOCK


def split_evenly(indptr: NDArray[np.int64], workers: int) -> NDArray[np.int64]:
    """Return the cuts that give each worker consecutive rows with about equally many entries."""
    cuts = np.searchsorted(indptr, np.arange(workers + 1) * indptr[-1] // workers)
    cuts[-1] = len(indptr) - 1
    return cuts


def _order_by_falling_degree(
    degrees: NDArray[np.int32], candidates: NDArray[np.bool_] | None
) -> tuple[NDArray[np.int32], int, int]:
    """Return `object_at`, `linked_count` and `candidate_count`. Linked candidates come before all other objects."""
    # Sixteen-bit keys get NumPy's radix sort, and the order among the few larger degrees matters little.
    keys = np.minimum(degrees, _MAX_SORTED_DEGREE).astype(np.uint16)
    linked_count = candidate_count = int(np.count_nonzero(keys))
    if candidates is not None:
        is_linked = keys > 0
        keys = np.where(candidates, keys + is_linked, is_linked).astype(np.uint16)
        candidate_count = int(np.count_nonzero(keys > 1))
    return np.argsort(~keys, kind="stable").astype(np.int32), linked_count, candidate_count
