"""Launches the kernels for users' scores, and allocates their arrays.

`UserScoring` has a method for each function of `fallback/user_scoring.py`, which says what they compute. Dense tiles
and single requests are fast paths that only the kernels have.
"""

from itertools import pairwise
from struct import pack_into
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simcore.data.csr import Csr, Positions, indptr_from_lengths, slice_rows
from simcore.data.id_index import Boost, History, Mask
from simcore.engine.bipartite_index import split_evenly
from simcore.kernels.jit.launcher import (
    BATCHES_PER_WORKER,
    PreparedKernel,
    WorkQueue,
    aligned_zeros,
    launch,
    make_queue,
)
from simcore.kernels.users import ranks, top_n, user_scores
from simcore.kernels.users.one_history import HEADER_SIZE, RequestWorkspace, recommend_for_history
from simcore.kernels.users.user_scores import SCAN_BLOCK, TILE, UserWorkspace
from simcore.options.records import Resources
from simcore_fallback.user_scoring import TIE_SHIFT, ColumnBlock, RankState, ReasonState, ScoreTerms, TopNThresholds

DENSE_SHARE = 0.25
"""A user's sum with more terms than this share of its columns uses the dense accumulator. It is at most 1."""
# Of the memory budget: for the workers' scratch arrays, and again for the sums of tiles.
_BUDGET_SHARE = 1 / 8
_SCRATCH_BYTES_PER_COLUMN = 32
# More users at once would gain little, as each tile is already read many times while it is in the cache.
_MAX_TILE_SUM_BYTES = 64_000_000
# Ctrl-C waits for a kernel, so a worker reads about this many scores in one call.
_SCORES_PER_CALL = 1_000_000_000
# What a row costs however short it is, counted in entries.
_ROW_OVERHEAD = 10

_BoundRequest = tuple[PreparedKernel, Mask, NDArray[np.float64], memoryview, memoryview, memoryview, Any]


class UserScoring:
    """Users' scores and the top-n filters, for rows of at most `width` columns."""

    has_tiles = True

    def __init__(self, width: int, resources: Resources) -> None:
        self._capacity = int(resources.budget * _BUDGET_SHARE)
        self._workers = resources.count_workers(self._capacity / (_SCRATCH_BYTES_PER_COLUMN * width + 1))
        stride = 2 * _pad_width(width)
        size = self._workers * stride
        self._work = UserWorkspace(
            stride,
            DENSE_SHARE,
            sums=aligned_zeros(size, np.float64),
            scores=aligned_zeros(size, np.float64),
            listed=aligned_zeros(size, np.int32),
            spare_values=aligned_zeros(size, np.float64),
            spare_positions=aligned_zeros(size, np.int32),
            tile_stride=0,
            tile_sums=np.empty(0),
        )

    def rank_users(self, terms: ScoreTerms, state: RankState) -> None:
        """Score each user on one block of columns, and add to the lists and the targets' ranks."""
        block, user_count = terms.block, len(terms.history.indptr) - 1
        if block.tiles.size:
            sum_bytes = 8 * _pad_width(block.tiled_count or block.width)
            users_per_call = min(self._capacity, _MAX_TILE_SUM_BYTES) // sum_bytes
        else:
            users_per_call = _SCORES_PER_CALL * self._workers // block.width
        calls = -(-user_count // max(1, users_per_call))
        for first, stop in pairwise(np.linspace(0, user_count, calls + 1).round().astype(int).tolist()):
            work = self._sum_tiles(slice_rows(terms.history, first, stop), block) if block.tiles.size else self._work
            queue = self._make_queue(terms.history.indptr, np.arange(first, stop))
            launch(ranks.rank_users, self._workers, queue, work, terms, state)

    def explain_by_rows(self, history: Csr, block: ColumnBlock, state: ReasonState) -> None:
        """Find the reasons for the listed objects that lie in a sparse block."""
        queue = self._make_queue(history.indptr)
        launch(ranks.explain_by_rows, self._workers, queue, self._work, history, block, state)

    def explain_by_columns(
        self, history: Csr, columns: ColumnBlock, targets: Positions, listings: Csr, state: ReasonState
    ) -> None:
        """Find the reasons for these target objects, from their columns."""
        queue = self._make_queue(listings.indptr, targets)
        launch(ranks.explain_by_columns, self._workers, queue, self._work, history, columns, listings, state)

    def allocate_tiles(self, height: int, width: int) -> NDArray[Any]:
        """Return zeros for a dense block, in the shape of `ColumnBlock.tiles`."""
        return aligned_zeros(-(-width // TILE) * height * TILE, np.float64).reshape(-1, height, TILE)

    def fill_tiles(self, block: ColumnBlock, objects: Positions, strip: Csr, by_target: bool) -> None:
        """Copy the rows of these objects or, if `by_target`, their columns into the block's tiles."""
        # Few batches, as neighboring columns share their cache lines.
        queue = make_queue(objects, np.diff(strip.indptr) + _ROW_OVERHEAD, 2 * self._workers)
        launch(user_scores.fill_tiles, self._workers, queue, strip, by_target, block, block.tiles.shape[1])

    def join_rows(self, left: Csr, right: Csr, outer: bool) -> tuple[Csr, NDArray[Any]]:
        """Return the entries that both have, or either if `outer`, with the left values; and the right values."""
        max_lengths = (np.add if outer else np.minimum)(np.diff(left.indptr), np.diff(right.indptr))
        max_indptr = indptr_from_lengths(max_lengths)
        cuts = split_evenly(max_indptr, self._workers)
        offsets = max_indptr[cuts] + np.arange(len(cuts))
        out = Csr(np.empty_like(max_indptr[1:]), np.empty(offsets[-1], np.int32), np.empty(offsets[-1]))
        right_values = np.empty(offsets[-1])
        launch(top_n.join_rows, self._workers, cuts, offsets, left, right, outer, out, right_values)
        indptr = indptr_from_lengths(out.indptr)
        # Close the gaps between the workers' parts.
        for offset, (first, stop) in zip(offsets[1:], pairwise(indptr[cuts[1:]]), strict=False):
            for array in (out.indices, out.data, right_values):
                array[first:stop] = array[offset : offset + stop - first]
        size = indptr[-1]
        return Csr(indptr, out.indices[:size], out.data[:size]), right_values[:size]

    def find_nth_smallest(self, rows: Csr, counts: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
        """Return the n-th smallest value of each row and its column, for each n in that row of `counts`."""
        out = Csr(rows.indptr, np.zeros(counts.shape, np.int32), np.empty(counts.shape))
        counts = np.ascontiguousarray(counts, np.int64)
        queue = self._make_queue(rows.indptr)
        launch(top_n.find_nth_smallest, self._workers, queue, self._work, rows, counts.shape[1], counts, out)
        return out.data, out.indices

    def hash_pairs(
        self, key: NDArray[Any], objects: Positions, block: Csr, by_target: bool, as_ties: bool
    ) -> NDArray[Any]:
        """Return a hash of each entry's source and target, as a priority or as a tie-breaker."""
        hashes = np.empty(len(block.indices), np.int32 if as_ties else np.float64)
        shift = TIE_SHIFT if as_ties else 0
        queue = self._make_queue(block.indptr)
        launch(top_n.hash_pairs, self._workers, queue, key, objects, block, by_target, shift, hashes)
        return hashes

    def split_by_level(
        self, sources: Positions, block: Csr, priorities: NDArray[Any], thresholds: TopNThresholds, levels: int
    ) -> Csr:
        """Split each row into `levels` rows: what the first n keeps, what the next adds, and so on."""
        entry_levels = np.empty(len(priorities), np.uint8)
        lengths = np.empty(len(sources) * levels, np.int64)
        arguments = sources, block, priorities, thresholds, levels, entry_levels, lengths
        launch(top_n.assign_levels, self._workers, self._make_queue(block.indptr), *arguments)
        indptr = indptr_from_lengths(lengths)
        size = indptr[-1]
        cursors = np.empty(self._workers * top_n.CURSORS_PER_WORKER, np.int64)
        out = Csr(indptr, np.empty(size + len(cursors), np.int32), np.empty(size + len(cursors)))
        arguments_to_sort = block, entry_levels, levels, cursors, out
        launch(top_n.sort_by_level, self._workers, self._make_queue(block.indptr), *arguments_to_sort)
        return Csr(indptr, out.indices[:size], out.data[:size])

    def _make_queue(self, indptr: Positions, rows: Positions | None = None) -> WorkQueue:
        """Return a queue of these rows, or of all, in batches with about equal numbers of entries."""
        rows = np.arange(len(indptr) - 1) if rows is None else rows
        return make_queue(rows, indptr[rows + 1] - indptr[rows] + _ROW_OVERHEAD, BATCHES_PER_WORKER * self._workers)

    def _sum_tiles(self, history: Csr, block: ColumnBlock) -> UserWorkspace:
        """Return the workspace with these users' sums over a dense block."""
        tile_count, height, _ = block.tiles.shape
        user_count = len(history.indptr) - 1
        stride = _pad_width(block.tiled_count or block.width)
        if len(self._work.tile_sums) < user_count * stride:
            self._work = self._work._replace(tile_sums=aligned_zeros(user_count * stride, np.float64))
        work = self._work._replace(tile_stride=stride)
        tile_rows = history._replace(indices=block.row_of[history.indices])
        queue = self._make_queue(np.arange(tile_count + 1))
        launch(user_scores.sum_tiles, self._workers, queue, tile_rows, block.tiles, height, user_count, work)
        return work


class RequestKernel:
    """Answers single requests from a matrix in memory. Any number of threads may share one.

    A request borrows an idle workspace or makes one, so there are only as many as ever ran at once.
    """

    def __init__(self, matrix: Csr, factors: NDArray[np.float64] | None) -> None:
        """`factors` multiplies each object's score."""
        self._matrix = matrix
        self._width = len(matrix.indptr) - 1
        self._has_factors = factors is not None
        self._factors = np.ones(self._width) if factors is None else factors
        self._idle: list[_BoundRequest] = []

    def find_best(
        self, history: History, excluded: list[int], allowed: Mask | None, boost: Boost | None, length: int
    ) -> tuple[list[int], list[float], bool]:
        """Return the best objects, their scores, and whether these are rounded to ten digits already.

        `excluded` may name an object twice. `length` is at most the number of objects.
        """
        try:
            workspace = self._idle.pop()
        except IndexError:
            workspace = self._make_workspace()
        kernel, mask, factors, request, weights_view, listed_view, scores_view = workspace
        positions, weights, _ = history
        if len(excluded) > self._width:
            excluded = list(set(excluded))
        has_factors = self._has_factors or boost is not None
        header = len(positions), len(excluded), length, weights is not None, allowed is not None, has_factors
        pack_into(f"{HEADER_SIZE + len(positions) + len(excluded)}i", request, 0, *header, *positions, *excluded)
        if weights is not None:
            pack_into(f"{len(weights)}d", weights_view, 0, *weights)
        if allowed is not None:
            mask[...] = allowed
        if boost is not None:
            factors[boost[0]] *= boost[1]
        kernel.run()
        if boost is not None:
            factors[boost[0]] = self._factors[boost[0]]
        count = request[0]
        answer = listed_view[:count].tolist(), scores_view[:count].tolist(), request[1] != 0
        self._idle.append(workspace)  # not after an error, which may have left it unclean
        return answer

    def _make_workspace(self) -> _BoundRequest:
        """Return a bound kernel and views of its arrays. Memory views pass a few numbers much faster than NumPy."""
        width = self._width
        work = RequestWorkspace(
            request=np.empty(HEADER_SIZE + 2 * width, np.int32),
            weights=np.empty(width),
            allowed=np.empty(width, np.bool_),
            factors=self._factors.copy(),
            sums=np.zeros(width),
            touched=np.zeros(width, np.bool_),
            listed=np.empty(width + 1, np.int32),
            scores=np.empty(width),
        )
        kernel = PreparedKernel(recommend_for_history, self._matrix, width, work)
        return (
            kernel,
            work.allowed,
            work.factors,
            work.request.data,
            work.weights.data,
            work.listed.data,
            work.scores.data,
        )


def _pad_width(width: int) -> int:
    """Add room for the padding of scans. The result is an odd number of cache lines, so that rows do not collide."""
    return (-(-width // SCAN_BLOCK) + 1) * SCAN_BLOCK + SCAN_BLOCK // 8
