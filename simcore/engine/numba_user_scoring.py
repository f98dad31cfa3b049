"""Users' scores from the Numba kernels."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simcore.data.csr import Csr, Positions, indptr_from_lengths
from simcore.engine.bipartite_index import split_evenly
from simcore.kernels.jit.launcher import BATCHES_PER_WORKER, WorkQueue, aligned_zeros, launch, make_queue
from simcore.kernels.users import ranks, top_n, user_scores
from simcore.kernels.users.ranks import cross_users, rank_users
from simcore.kernels.users.user_scores import BLOCK, TILE, UserWorkspace
from simcore.options.records import Resources
from simcore_fallback.user_scoring import ColumnBlock, RankState, ReasonState, ScoreTerms, TopNThresholds

_WORK_ROWS = (np.float64, np.float64, np.float64, np.int32, np.int32)
# More users at once would gain little, as each tile is already read many times while it is in the cache.
_MOST_TILE_SUMS = 64_000_000
# Ctrl-C waits for a kernel, so a worker reads about this many scores in one call.
_SCORES_PER_CALL = 1_000_000_000


class NumbaScoringBackend:
    """Takes at most an eighth of the memory budget for the workers' rows, and as much for the sums of tiles."""

    def __init__(self, width: int, resources: Resources, sweep_share: float) -> None:
        stride, self._room = 2 * _padded(width), resources.budget // 8
        self._workers = max(1, min(resources.thread_count, self._room // (32 * width + 1)))
        sums, scores, kept, listed, places = (aligned_zeros(self._workers * stride, kind) for kind in _WORK_ROWS)
        self._work = UserWorkspace(stride, sweep_share, sums, scores, kept, listed, places, 0, np.empty(0))

    def _queue(self, starts: Positions, first: int = 0, stop: int | None = None) -> WorkQueue:
        rows = np.arange(first, len(starts) - 1 if stop is None else stop)
        return make_queue(rows, starts[rows + 1] - starts[rows] + 10, BATCHES_PER_WORKER * self._workers)

    def _parts(self, product: ScoreTerms, step: int) -> Iterator[tuple[int, int]]:
        users = len(product.history.indptr) - 1
        step = -(-users // -(-users // step)) if users else 1
        return ((first, min(first + step, users)) for first in range(0, users, step))

    def _users_at_once(self, panel: ColumnBlock) -> int:
        if not panel.tiles.size:
            return max(1, _SCORES_PER_CALL * self._workers // panel.width)
        return max(1, min(self._room, _MOST_TILE_SUMS) // (8 * _padded(panel.tiled_count or panel.width)))

    def _workspace_for(self, product: ScoreTerms, first: int, stop: int) -> UserWorkspace:
        """With the sums of these users, if the panel is dense."""
        had, panel = product.history, product.block
        if not panel.tiles.size:
            return self._work
        stride, (count, height, _) = _padded(panel.tiled_count or panel.width), panel.tiles.shape
        if len(self._work.tile_sums) < (stop - first) * stride:
            self._work = self._work._replace(tile_sums=aligned_zeros((stop - first) * stride, np.float64))
        work, entries = self._work._replace(tile_stride=stride), slice(had.indptr[first], had.indptr[stop])
        starts = had.indptr[first : stop + 1] - entries.start
        rows = Csr(starts, panel.row_of[had.indices[entries]], had.data[entries])
        queue = self._queue(np.arange(count + 1))
        launch(user_scores.sum_tiles, self._workers, queue, rows, panel.tiles, height, stop - first, work)
        return work

    def rank_users(self, product: ScoreTerms, found: RankState) -> None:
        for part in self._parts(product, step=self._users_at_once(product.block)):
            work = self._workspace_for(product, *part)
            launch(rank_users, self._workers, self._queue(product.history.indptr, *part), work, product, found)

    def cross(
        self, one: ScoreTerms, found: RankState, others: "NumbaScoringBackend", two: ScoreTerms, theirs: RankState
    ) -> None:
        """Makes both lists, and counts the halves of each in the other's ranking. Each user is scored once a side."""
        for part in self._parts(one, step=min(self._users_at_once(one.block), others._users_at_once(two.block))):
            sides = self._workspace_for(one, *part), one, found, others._workspace_for(two, *part), two, theirs
            launch(cross_users, min(self._workers, others._workers), self._queue(one.history.indptr, *part), *sides)

    def empty_tiles(self, height: int, width: int) -> NDArray[Any]:
        return aligned_zeros(-(-width // TILE) * height * TILE, np.float64).reshape(-1, height, TILE)

    def fill_tiles(self, panel: ColumnBlock, objects: Positions, block: Csr, by_target: bool) -> None:
        # Few batches, as neighboring columns share their cache lines.
        queue = make_queue(objects, np.diff(block.indptr) + 10, 2 * self._workers)
        strip, height = Csr(block.indptr, block.indices, block.data), panel.tiles.shape[1]
        launch(user_scores.fill_tiles, self._workers, queue, strip, by_target, panel, height)

    def explain_by_rows(self, had: Csr, panel: ColumnBlock, found: ReasonState) -> None:
        launch(ranks.explain_by_rows, self._workers, self._queue(had.indptr), self._work, had, panel, found)

    def explain_by_columns(
        self, had: Csr, columns: ColumnBlock, targets: Positions, listings: Csr, found: ReasonState
    ) -> None:
        queue = make_queue(targets, np.diff(listings.indptr)[targets] + 10, BATCHES_PER_WORKER * self._workers)
        launch(ranks.explain_by_columns, self._workers, queue, self._work, had, columns, listings, found)

    def join_rows(self, one: Csr, other: Csr, either: bool) -> tuple[Csr, NDArray[Any]]:
        most = indptr_from_lengths((np.add if either else np.minimum)(np.diff(one.indptr), np.diff(other.indptr)))
        cuts = split_evenly(most, self._workers)
        rooms = most[cuts] + np.arange(len(cuts))
        out, others = (
            Csr(np.empty_like(most[1:]), np.empty(rooms[-1], np.int32), np.empty(rooms[-1])),
            np.empty(rooms[-1]),
        )
        launch(top_n.join_rows, self._workers, cuts, rooms, one, other, either, out, others)
        starts = indptr_from_lengths(out.indptr)
        for room, (first, stop) in zip(rooms[1:], pairwise(starts[cuts[1:]]), strict=False):
            for array in (out.indices, out.data, others):
                array[first:stop] = array[room : room + stop - first]
        return Csr(starts, out.indices[: starts[-1]], out.data[: starts[-1]]), others[: starts[-1]]

    def find_nth_smallest(self, rows: Csr, counts: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
        out = Csr(rows.indptr, np.zeros(counts.shape, np.int32), np.empty(counts.shape))
        counts, queue = np.ascontiguousarray(counts, np.int64), self._queue(rows.indptr)
        launch(top_n.find_nth_smallest, self._workers, queue, self._work, rows, counts.shape[1], counts, out)
        return out.data, out.indices

    def hash_pairs(
        self, key: NDArray[Any], objects: Positions, block: Csr, by_target: bool, as_ties: bool
    ) -> NDArray[Any]:
        draws, shift = (
            np.empty(len(block.indices), np.int32 if as_ties else np.float64),
            top_n.TIE_SHIFT * as_ties,
        )
        launch(
            top_n.hash_pairs,
            self._workers,
            self._queue(block.indptr),
            key,
            objects,
            block,
            by_target,
            shift,
            draws,
        )
        return draws

    def split_by_level(
        self, sources: Positions, block: Csr, priorities: NDArray[Any], limits: TopNThresholds, grades: int
    ) -> Csr:
        graded, lengths = np.empty(len(priorities), np.uint8), np.empty(len(sources) * grades, np.int64)
        given = sources, block, priorities, limits, grades
        launch(top_n.assign_levels, self._workers, self._queue(block.indptr), *given, graded, lengths)
        starts, cursors = indptr_from_lengths(lengths), np.empty(self._workers * top_n.SPARE, np.int64)
        out = Csr(starts, np.empty(starts[-1] + len(cursors), np.int32), np.empty(starts[-1] + len(cursors)))
        launch(top_n.sort_by_level, self._workers, self._queue(block.indptr), block, graded, grades, cursors, out)
        return Csr(starts, out.indices[: starts[-1]], out.data[: starts[-1]])


def _padded(width: int) -> int:
    return (-(-width // BLOCK) + 1) * BLOCK + BLOCK // 8  # an odd number of cache lines, so that rows do not collide
