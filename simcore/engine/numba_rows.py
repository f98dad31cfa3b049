"""Rows of scores from the Numba kernels.

`NumbaRows` indexes the network once, adds bit rows or a Gram cache when they pay, and launches the kernels of
kernels/rows/similarity.py. kernels/rows/arguments.py defines the terms, such as an object's rank by degree.
"""

import threading
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simcore.data.csr import Csr, Positions, indptr_from_lengths, pair_keys
from simcore.data.network import Network
from simcore.engine import bipartite_index
from simcore.engine.bipartite_index import add_bit_rows, apply_weighting, build_index, split_evenly
from simcore.engine.gram_cache import fill_gram_cache, plan_gram_cache
from simcore.engine.kernel_tables import make_scoring_tables, make_workspace, workspace_bytes
from simcore.engine.score_spec import PairScores, ScoreSpec
from simcore.kernels.jit.launcher import BATCHES_PER_WORKER, Kernel, launch, make_queue
from simcore.kernels.rows import similarity as kernels
from simcore.kernels.rows.arguments import BipartiteIndex, RowWorkspace, ScoringTables
from simcore.options.records import Resources
from simcore.runtime.tasks import UPDATES_PER_ROW, split_by_cost

# Half of the memory budget is for these rows: a quarter for the workspaces, and a quarter for bit rows or the Gram
# cache. Counted in quarters, the workspaces and the cache may take 1.8, and the tiles that fill the cache a fifth.
_BUDGET_PARTS = 4
_WORKSPACE_AND_CACHE_PARTS = 1.8
_TILES_PER_PART = 5
# Counts alone are cheap from bit rows, and full rows would read them from the Gram cache twice. So such a request
# counts for only this much towards filling the cache.
_FULL_COUNTS_WEIGHT = 0.125

KernelInput = tuple[BipartiteIndex, ScoringTables]


class NumbaRows:
    """Rows of the measures that need a shared user. Threads may share one."""

    updates_per_second = 1e9

    def __init__(self, network: Network, score_spec: ScoreSpec, resources: Resources, top_only: bool) -> None:
        threads = resources.thread_count
        network = apply_weighting(network, score_spec, threads)
        graph = build_index(network, threads, with_links=score_spec.needs_ratings, candidates=score_spec.candidates)
        scoring = make_scoring_tables(network, graph, score_spec, threads, with_counts=not top_only)
        self.object_at = graph.object_at
        self.row_updates: Positions = graph.row_updates
        self.degrees: Positions = np.diff(graph.object_indptr)
        self._score_spec = score_spec
        self._graph = graph
        self._scoring = scoring
        self._ratings = network.ratings if score_spec.needs_ratings else None

        self._part_bytes = resources.budget // _BUDGET_PARTS
        bytes_per_worker = workspace_bytes(scoring, score_spec.dtype)
        self.workers = resources.count_workers(self._part_bytes / bytes_per_worker)
        # With many sums a quarter of the budget holds too few columns to pay, so they get what the workers leave.
        # A single sum gets a quarter, and space for its weights.
        cache_bytes = _WORKSPACE_AND_CACHE_PARTS * self._part_bytes - self.workers * bytes_per_worker
        if scoring.sum_count <= 1:
            cache_bytes = min(cache_bytes, self._part_bytes + 8 * graph.link_count * scoring.sum_count)
        self._plan = plan_gram_cache(graph, scoring, cache_bytes, self._part_bytes / _TILES_PER_PART / self.workers)

        self._lock = threading.Lock()
        self._prepared: KernelInput | None = None
        self._requested_share = 0.0
        self._idle_workspaces: list[RowWorkspace] = []

    def full_rows(self, rows: Positions) -> dict[str, Csr]:
        """Return all scores of these rows that are not 0, by measure."""
        score_spec = self._score_spec
        graph, scoring = self._prepare(rows, 1 if self._scoring.sum_count else _FULL_COUNTS_WEIGHT)
        order = _reading_order(graph, scoring, rows)

        # The first run only finds the lengths, so that the second can write each row where it belongs.
        ordered_lengths = np.empty(len(rows), np.int64)
        counts_only = scoring._replace(sum_count=0, interleave_threshold=np.inf, measure_count=0, column_factors_to=0)
        outputs = np.empty(0, np.int64), 0, ordered_lengths, np.empty(0, np.int32), np.empty(0, score_spec.dtype)
        self._launch(kernels.compute_full_rows, (graph, counts_only), rows[order], *outputs)
        lengths = np.empty_like(ordered_lengths)
        lengths[order] = ordered_lengths
        indptr = indptr_from_lengths(lengths)
        size = int(indptr[-1])
        indices = np.empty(size, np.int32)
        data = np.empty((len(score_spec.specs), size), score_spec.dtype)
        targets = indptr[order], size, ordered_lengths, indices, data
        self._launch(kernels.compute_full_rows, (graph, scoring), rows[order], *targets)

        controls = score_spec.controls
        has_threshold = controls.min_overlap > 1 or controls.min_score is not None or scoring.class_count
        blocks = {}
        for spec, scores in zip(score_spec.specs, data, strict=True):
            block = Csr(indptr, indices, scores)
            blocks[spec.key] = _drop_zeros(block) if has_threshold or spec.measure.signed else block
        return blocks

    def top_rows(self, rows: Positions, k: int, max_lengths: Positions, overlaps: bool) -> dict[str, Csr]:
        """Return each row's top k by measure and, with `overlaps`, their c under `<key>@overlap`."""
        assert self._scoring.has_counts or not overlaps, "overlaps need an engine that is not top_only"
        graph, scoring = self._prepare(rows)
        order = _reading_order(graph, scoring, rows)
        members, group_indptr = self._group_identical_rows(rows[order])
        starts = indptr_from_lengths(max_lengths)
        capacity = int(starts[-1])
        measure_count = scoring.measure_count
        out = kernels.TopRows(
            k=k,
            row_count=len(rows),
            rows=np.ascontiguousarray(rows, np.int64),
            members=order[members],
            group_indptr=group_indptr,
            starts=starts,
            capacity=capacity,
            lengths=np.empty((measure_count, len(rows)), np.int64),
            columns=np.empty((measure_count, capacity), np.int32),
            values=np.empty((measure_count, capacity), self._score_spec.dtype),
            with_overlaps=overlaps,
            overlaps=np.empty((measure_count, capacity if overlaps else 0), np.int32),
        )
        tuning = bipartite_index.TUNING
        is_large = self.row_updates.sum() >= tuning.in_order_updates
        in_order = measure_count >= tuning.in_order_measures and is_large and not overlaps
        kernel = kernels.compute_top_rows_in_order if in_order else kernels.compute_top_rows
        first_rows = rows[out.members[group_indptr[:-1]]]
        # Ctrl-C waits for a kernel, so each call takes a second or so.
        updates_per_call = self.updates_per_second * self.workers / (scoring.sum_count + measure_count)
        for first, stop in split_by_cost((self.row_updates[first_rows] + UPDATES_PER_ROW, updates_per_call)):
            part = out._replace(group_indptr=group_indptr[first:])
            self._launch(kernel, (graph, scoring), first_rows[first:stop], part)

        blocks = {}
        for index, key in enumerate(self._score_spec.keys):
            indptr = indptr_from_lengths(out.lengths[index])
            arrays = [out.columns[index], out.values[index]]
            if overlaps:
                arrays.append(out.overlaps[index])
            arrays = self._close_gaps(arrays, starts, indptr)
            blocks[key] = Csr(indptr, arrays[0], arrays[1])
            if overlaps:
                blocks[f"{key}@overlap"] = Csr(indptr, arrays[0], arrays[2])
        return blocks

    def score_pairs(
        self, rows: Positions, patterns: Mapping[str, Csr], k: int, with_totals: bool
    ) -> dict[str, PairScores]:
        """Return the scores of the pairs in each measure's pattern, as `Engine.score_pairs` does."""
        keys = self._score_spec.keys
        offsets = indptr_from_lengths([len(patterns[key].indices) for key in keys])
        out = kernels.GivenPairs(
            k=k,
            indptr=np.stack([patterns[key].indptr + offsets[index] for index, key in enumerate(keys)]),
            columns=np.concatenate([patterns[key].indices for key in keys]),
            values=np.empty(offsets[-1], self._score_spec.dtype),
            overlaps=np.empty(offsets[-1], np.int32),
            in_top_k=np.zeros(offsets[-1], np.bool_),
            with_totals=with_totals,
            totals=np.zeros((len(keys), len(rows), 2)),
        )
        self.run_kernel(kernels.score_given_pairs, rows, out)
        results = {}
        for index, key in enumerate(keys):
            pairs = slice(offsets[index], offsets[index + 1])
            results[key] = PairScores(out.values[pairs], out.overlaps[pairs], out.in_top_k[pairs], out.totals[index])
        return results

    def run_kernel(self, kernel: Kernel, rows: Positions, out: object) -> None:
        """Run a kernel of (worker, graph, scoring, workspaces, queue, out) on these rows."""
        self._launch(kernel, self._prepare(rows), rows, out)

    def _prepare(self, rows: Positions, weight: float = 1) -> KernelInput:
        """Return the kernels' input: with bit rows at first, and with the Gram cache once enough is requested."""
        with self._lock:
            graph, scoring = self._graph, self._scoring
            has_cache = self._prepared is not None and self._prepared[1].gram_width > 0
            if self._plan.width and not has_cache:
                self._requested_share += weight * self.row_updates[rows].sum() / self.row_updates.sum()
                if self._requested_share >= self._plan.min_share:
                    self._prepared = None  # frees the bit rows first
                    self._prepared = fill_gram_cache(graph, scoring, self._plan, self.workers)
            if self._prepared is None:
                if scoring.has_counts:
                    graph = add_bit_rows(graph, self.workers, self._part_bytes)
                self._prepared = graph, scoring
            return self._prepared

    def _launch(self, kernel: Kernel, kernel_input: KernelInput, rows: Positions, *outputs: object) -> None:
        queue = make_queue(rows, self.row_updates[rows] + UPDATES_PER_ROW, BATCHES_PER_WORKER * self.workers)
        try:
            workspace = self._idle_workspaces.pop()
        except IndexError:  # each calling thread needs a workspace to itself
            workspace = make_workspace(self._scoring, self.workers, self._score_spec.dtype)
        launch(kernel, self.workers, *kernel_input, workspace, queue, *outputs)
        self._idle_workspaces.append(workspace)

    def _group_identical_rows(self, rows: Positions) -> tuple[Positions, Positions]:
        """Return the positions in `rows` group by group, and where each group starts.

        Objects with the same single user, and the same rating if that matters, have identical rows. In a long-tailed
        network they are most of the objects, and their users are the heavy ones.
        """
        updates = self.row_updates[rows]
        is_single = (self.degrees[rows] == 1) & (updates > 1)
        singles = np.flatnonzero(is_single)
        if updates[singles].sum() <= bipartite_index.TUNING.identical_share * updates.sum():
            return np.arange(len(rows)), np.arange(len(rows) + 1)
        others = np.flatnonzero(~is_single)
        positions = self._graph.object_indptr[rows[singles]]
        users = self._graph.object_users[positions]
        ratings = np.zeros(len(positions), np.float32)
        if self._ratings is not None:
            ratings = self._ratings[self._graph.object_links[positions]]
        # Sorting by the rating in float32 brings equal ones together; the exact values then part the groups.
        with np.errstate(all="ignore"):
            order = np.argsort(pair_keys(users, ratings.astype(np.float32).view(np.uint32)), kind="stable")
        users, ratings = users[order], ratings[order]
        changes = 1 + np.flatnonzero((users[1:] != users[:-1]) | (ratings[1:] != ratings[:-1]))
        group_indptr = np.concatenate([np.arange(len(others) + 1), len(others) + changes, [len(rows)]])
        return np.concatenate([others, singles[order]]), group_indptr

    def _close_gaps(self, sources: list[NDArray[Any]], old_indptr: Positions, indptr: Positions) -> list[NDArray[Any]]:
        """Return two or three arrays with their rows moved from `old_indptr` to `indptr`."""
        size, capacity = indptr[-1], old_indptr[-1]
        # In place, rows must move in order. New arrays take any number of workers, and free the unused space.
        in_place = 2 * size >= capacity
        targets = [source[:size] if in_place else np.empty(size, source.dtype) for source in sources]
        if size < capacity:
            cuts = split_evenly(indptr, 1 if in_place else self.workers)
            item_sizes = np.array([source.itemsize for source in sources])
            tasks = len(sources) * (len(cuts) - 1)
            arrays = len(sources), item_sizes, _as_three_byte_arrays(sources), _as_three_byte_arrays(targets)
            launch(kernels.close_gaps, tasks, cuts, old_indptr, indptr, *arrays, threads=self.workers)
        return targets


def _as_three_byte_arrays(arrays: list[NDArray[Any]]) -> tuple[NDArray[np.uint8], ...]:
    """Return the arrays as bytes, padded to three, so that one compiled kernel serves every case."""
    return tuple(array.view(np.uint8) for array in [*arrays, arrays[0]][:3])


def _reading_order(graph: BipartiteIndex, scoring: ScoringTables, rows: Positions) -> Positions:
    """Return the order in which to compute the rows. Neighboring ranks read the same memory of a Gram cache."""
    return np.argsort(graph.rank_of[rows]) if scoring.gram_width else np.arange(len(rows))


def _drop_zeros(block: Csr) -> Csr:
    """Return the block without its zeros. Its data are overwritten, but not its pattern, which others share."""
    if not (block.data == 0).any():
        return block
    indptr = np.zeros_like(block.indptr)
    indices = np.empty_like(block.indices)
    launch(kernels.drop_zeros, 1, len(indptr) - 1, block.indptr, block.indices, block.data, indptr, indices)
    return Csr(indptr, indices[: indptr[-1]], block.data[: indptr[-1]])
