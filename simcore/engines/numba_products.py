"""Users' scores from the Numba kernels."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simcore.data.csr import CsrRows, Positions, starts_of
from simcore.engines.arrangement import even_cuts
from simcore.kernels.jit.batches import BATCHES_PER_WORKER, Queue, queue_of
from simcore.kernels.jit.launcher import aligned_zeros, launch
from simcore.kernels.users import filter_grades, filter_limits, reasons, user_scores
from simcore.kernels.users.standings import cross_users, rank_users
from simcore.kernels.users.user_scores import BLOCK, TILE, Workspace
from simcore.options.records import Resources
from simcore_fallback.products import Csr, Limits, Panel, Product, Reasons, Standings

_WORK_ROWS = (np.float64, np.float64, np.float64, np.int32, np.int32)
# More users at once would gain little, as each tile is already read many times while it is in the cache.
_MOST_TILE_SUMS = 64_000_000
# Ctrl-C waits for a kernel, so a worker reads about this many scores in one call.
_SCORES_PER_CALL = 1_000_000_000


class NumbaProducts:
    """Takes at most an eighth of the memory budget for the workers' rows, and as much for the sums of tiles."""

    def __init__(self, width: int, resources: Resources, sweep_share: float) -> None:
        stride, self._room = 2 * _padded(width), resources.budget // 8
        self._workers = max(1, min(resources.thread_count, self._room // (32 * width + 1)))
        sums, scores, kept, listed, places = (aligned_zeros(self._workers * stride, kind) for kind in _WORK_ROWS)
        self._work = Workspace(stride, sweep_share, sums, scores, kept, listed, places, 0, np.empty(0))

    def _queue(self, starts: Positions, first: int = 0, stop: int | None = None) -> Queue:
        rows = np.arange(first, len(starts) - 1 if stop is None else stop)
        return queue_of(rows, starts[rows + 1] - starts[rows] + 10, BATCHES_PER_WORKER * self._workers)

    def _parts(self, product: Product, step: int) -> Iterator[tuple[int, int]]:
        users = len(product.had.starts) - 1
        step = -(-users // -(-users // step)) if users else 1
        return ((first, min(first + step, users)) for first in range(0, users, step))

    def _users_at_once(self, panel: Panel) -> int:
        if not panel.tiles.size:
            return max(1, _SCORES_PER_CALL * self._workers // panel.width)
        return max(1, min(self._room, _MOST_TILE_SUMS) // (8 * _padded(panel.tiled_count or panel.width)))

    def _workspace_for(self, product: Product, first: int, stop: int) -> Workspace:
        """With the sums of these users, if the panel is dense."""
        had, panel = product.had, product.panel
        if not panel.tiles.size:
            return self._work
        stride, (count, height, _) = _padded(panel.tiled_count or panel.width), panel.tiles.shape
        if len(self._work.tile_sums) < (stop - first) * stride:
            self._work = self._work._replace(tile_sums=aligned_zeros((stop - first) * stride, np.float64))
        work, entries = self._work._replace(tile_stride=stride), slice(had.starts[first], had.starts[stop])
        starts = had.starts[first : stop + 1] - entries.start
        rows = Csr(starts, panel.row_of[had.columns[entries]], had.values[entries])
        queue = self._queue(np.arange(count + 1))
        launch(user_scores.sum_tiles, self._workers, queue, rows, panel.tiles, height, stop - first, work)
        return work

    def rank(self, product: Product, found: Standings) -> None:
        for part in self._parts(product, step=self._users_at_once(product.panel)):
            work = self._workspace_for(product, *part)
            launch(rank_users, self._workers, self._queue(product.had.starts, *part), work, product, found)

    def cross(self, one: Product, found: Standings, others: "NumbaProducts", two: Product, theirs: Standings) -> None:
        """Makes both lists, and counts the halves of each in the other's ranking. Each user is scored once a side."""
        for part in self._parts(one, step=min(self._users_at_once(one.panel), others._users_at_once(two.panel))):
            sides = self._workspace_for(one, *part), one, found, others._workspace_for(two, *part), two, theirs
            launch(cross_users, min(self._workers, others._workers), self._queue(one.had.starts, *part), *sides)

    def empty_tiles(self, height: int, width: int) -> NDArray[Any]:
        return aligned_zeros(-(-width // TILE) * height * TILE, np.float64).reshape(-1, height, TILE)

    def fill_tiles(self, panel: Panel, objects: Positions, block: CsrRows, by_target: bool) -> None:
        # Few batches, as neighboring columns share their cache lines.
        queue = queue_of(objects, np.diff(block.starts) + 10, 2 * self._workers)
        strip, height = Csr(block.starts, block.columns, block.values), panel.tiles.shape[1]
        launch(user_scores.fill_tiles, self._workers, queue, strip, by_target, panel, height)

    def explain_by_rows(self, had: Csr, panel: Panel, found: Reasons) -> None:
        launch(reasons.explain_by_rows, self._workers, self._queue(had.starts), self._work, had, panel, found)

    def explain_by_columns(self, had: Csr, columns: Panel, targets: Positions, listings: Csr, found: Reasons) -> None:
        queue = queue_of(targets, np.diff(listings.starts)[targets] + 10, BATCHES_PER_WORKER * self._workers)
        launch(reasons.explain_by_columns, self._workers, queue, self._work, had, columns, listings, found)

    def paired(self, one: Csr, other: Csr, either: bool) -> tuple[Csr, NDArray[Any]]:
        most = starts_of((np.add if either else np.minimum)(np.diff(one.starts), np.diff(other.starts)))
        cuts = even_cuts(most, self._workers)
        rooms = most[cuts] + np.arange(len(cuts))
        out, others = (
            Csr(np.empty_like(most[1:]), np.empty(rooms[-1], np.int32), np.empty(rooms[-1])),
            np.empty(rooms[-1]),
        )
        launch(filter_limits.pair_rows, self._workers, cuts, rooms, one, other, either, out, others)
        starts = starts_of(out.starts)
        for room, (first, stop) in zip(rooms[1:], pairwise(starts[cuts[1:]]), strict=False):
            for array in (out.columns, out.values, others):
                array[first:stop] = array[room : room + stop - first]
        return Csr(starts, out.columns[: starts[-1]], out.values[: starts[-1]]), others[: starts[-1]]

    def nth_smallest(self, rows: Csr, counts: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
        out = Csr(rows.starts, np.zeros(counts.shape, np.int32), np.empty(counts.shape))
        counts, queue = np.ascontiguousarray(counts, np.int64), self._queue(rows.starts)
        launch(filter_limits.nth_smallest, self._workers, queue, self._work, rows, counts.shape[1], counts, out)
        return out.values, out.columns

    def pair_draws(
        self, key: NDArray[Any], objects: Positions, block: Csr, by_target: bool, as_ties: bool
    ) -> NDArray[Any]:
        draws, shift = (
            np.empty(len(block.columns), np.int32 if as_ties else np.float64),
            filter_grades.TIE_SHIFT * as_ties,
        )
        launch(
            filter_grades.draw_pairs,
            self._workers,
            self._queue(block.starts),
            key,
            objects,
            block,
            by_target,
            shift,
            draws,
        )
        return draws

    def graded(self, sources: Positions, block: Csr, priorities: NDArray[Any], limits: Limits, grades: int) -> Csr:
        graded, lengths = np.empty(len(priorities), np.uint8), np.empty(len(sources) * grades, np.int64)
        given = sources, block, priorities, limits, grades
        launch(filter_grades.grade_entries, self._workers, self._queue(block.starts), *given, graded, lengths)
        starts, cursors = starts_of(lengths), np.empty(self._workers * filter_grades.SPARE, np.int64)
        out = Csr(starts, np.empty(starts[-1] + len(cursors), np.int32), np.empty(starts[-1] + len(cursors)))
        launch(
            filter_grades.sort_by_grade, self._workers, self._queue(block.starts), block, graded, grades, cursors, out
        )
        return Csr(starts, out.columns[: starts[-1]], out.values[: starts[-1]])


def _padded(width: int) -> int:
    return (-(-width // BLOCK) + 1) * BLOCK + BLOCK // 8  # an odd number of cache lines, so that rows do not collide
