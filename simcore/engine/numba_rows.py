"""Rows from the Numba kernels.

Sums over the pairs of two samples, from the Numba kernels.
"""

import threading
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simcore.data.csr import Csr, Positions, indptr_from_lengths
from simcore.data.network import Network
from simcore.engine import bipartite_index
from simcore.engine.attachment import attachment_sums
from simcore.engine.bipartite_index import (
    add_bit_rows,
    apply_weighting,
    build_index,
    group_identical_rows,
    split_evenly,
)
from simcore.engine.gram_cache import fill_gram_cache, plan_gram_cache
from simcore.engine.kernel_tables import make_scoring_tables, make_workspace, workspace_bytes
from simcore.engine.score_spec import PairScores, ScoreSpec
from simcore.kernels.jit.launcher import BATCHES_PER_WORKER, Kernel, launch, make_queue
from simcore.kernels.rows.arguments import BipartiteIndex, RowWorkspace, ScoringTables
from simcore.kernels.rows.similarity import (
    FullRows,
    GivenPairs,
    TopRows,
    close_gaps,
    compute_full_rows,
    compute_top_rows,
    compute_top_rows_in_order,
    drop_zeros,
    score_given_pairs,
)
from simcore.kernels.rows.two_samples import SUMS, ComparisonSums, compare_rows
from simcore.options.records import Resources
from simcore.runtime.tasks import UPDATES_PER_ROW, split_by_cost


class NumbaRows:
    """Takes at most half of the memory budget: a quarter for the workers' rows, the rest for bits or a triangle."""

    updates_per_second = 1e9

    def __init__(self, network: Network, score_spec: ScoreSpec, resources: Resources, top_only: bool) -> None:
        specs, room = score_spec.specs, resources.budget // 4
        rated = any(spec.needs_ratings for spec in specs)
        network = apply_weighting(network, score_spec.controls.weighting if rated else "none", resources.thread_count)
        graph = build_index(network, resources.thread_count, with_links=rated, candidates=score_spec.candidates)
        self._scoring = make_scoring_tables(network, graph, score_spec, resources.thread_count, counted=not top_only)
        self._graph, self._room = graph, room
        self._prepared: tuple[BipartiteIndex, ScoringTables] | None = None
        self._turn = threading.Lock()
        self._workers = max(1, min(resources.thread_count, room // workspace_bytes(self._scoring, score_spec.dtype)))
        # With many sums a quarter of the budget holds too few columns to pay, so they get what the workers leave.
        # One sum gets room for its weights besides.
        left = 1.8 * room - self._workers * workspace_bytes(self._scoring, score_spec.dtype)
        held = left if self._scoring.sum_count > 1 else min(left, room + 8 * graph.link_count * self._scoring.sum_count)
        self._plan = plan_gram_cache(graph, self._scoring, held, room / 5 / self._workers)
        self._asked = 0.0
        self._idle: list[RowWorkspace] = []
        self._score_spec, self._ratings = score_spec, network.ratings if rated else None
        self.object_at = graph.object_at
        self.work: Positions = graph.work
        self.degrees: Positions = np.diff(graph.object_starts)

    def _prepared_for(self, rows: Positions, weight: float = 1) -> tuple[BipartiteIndex, ScoringTables]:
        """With bits at first, and with the triangle once enough of the work has been asked for."""
        with self._turn:
            graph, scoring = self._graph, self._scoring
            if self._plan.width and not (self._prepared and self._prepared[1].triangle_width):
                self._asked += weight * self.work[rows].sum() / self.work.sum()
                if self._asked >= self._plan.share:
                    self._prepared = None  # the bits make room
                    self._prepared = fill_gram_cache(graph, scoring, self._plan, self._workers)
            if self._prepared is None:
                self._prepared = add_bit_rows(graph, self._workers, self._room) if scoring.counted else graph, scoring
            return self._prepared

    def run(self, kernel: Kernel, rows: Positions, out: object) -> None:
        """Runs a kernel of (worker, graph, scoring, workspaces, queue, out) on these rows."""
        self._run(kernel, *self._prepared_for(rows), rows, out)

    def _run(self, kernel: Kernel, graph: BipartiteIndex, scoring: ScoringTables, rows: Positions, out: object) -> None:
        queue = make_queue(rows, self.work[rows] + UPDATES_PER_ROW, BATCHES_PER_WORKER * self._workers)
        try:
            workspace = self._idle.pop()
        except IndexError:  # each caller has a workspace to itself
            workspace = make_workspace(self._scoring, self._workers, self._score_spec.dtype)
        launch(kernel, self._workers, graph, scoring, workspace, queue, out)
        self._idle.append(workspace)

    def top(self, rows: Positions, k: int, most: Positions, overlaps: bool) -> dict[str, Csr]:
        """`most` bounds the length of each row."""
        assert self._scoring.counted or not overlaps, "overlaps need an engine that is not top_only"
        room_starts, count = indptr_from_lengths(most), len(self._score_spec.specs)
        room = int(room_starts[-1])
        graph, scoring = self._prepared_for(rows)
        order = _reading_order(graph, scoring, rows)
        ordered = rows[order]
        members, groups = group_identical_rows(ordered, self.degrees[ordered], self.work[ordered], graph, self._ratings)
        members = order[members]
        out = TopRows(
            k=k,
            row_count=len(rows),
            rows=np.ascontiguousarray(rows, np.int64),
            members=members,
            groups=groups,
            starts=room_starts,
            room=room,
            lengths=np.empty((count, len(rows)), np.int64),
            columns=np.empty((count, room), np.int32),
            values=np.empty((count, room), self._score_spec.dtype),
            with_overlaps=overlaps,
            overlaps=np.empty((count, room * overlaps), np.int32),
        )
        leaders = rows[members[groups[:-1]]]
        kernel = (
            compute_top_rows_in_order
            if count >= bipartite_index.TUNING.in_order_measures and not overlaps
            else compute_top_rows
        )
        # Ctrl-C waits for a kernel, so each call takes a second or so.
        most_work = self.updates_per_second * self._workers / (self._scoring.sum_count + count)
        for first, stop in split_by_cost((self.work[leaders] + UPDATES_PER_ROW, most_work)):
            self._run(kernel, graph, scoring, leaders[first:stop], out._replace(groups=groups[first:]))
        blocks: dict[str, Csr] = {}
        for index, key in enumerate(self._score_spec.keys):
            starts, rooms = (
                indptr_from_lengths(out.lengths[index]),
                [out.columns, out.values, out.overlaps][: 2 + overlaps],
            )
            columns, *values = self._without_gaps(room_starts, starts, [each[index] for each in rooms])
            blocks |= {
                key + name: Csr(starts, columns, each) for name, each in zip(("", "@overlap"), values, strict=False)
            }
        return blocks

    def _without_gaps(self, room_starts: Positions, starts: Positions, rooms: list[NDArray[Any]]) -> list[NDArray[Any]]:
        size, room = starts[-1], room_starts[-1]
        # In place, rows must move in order. New arrays take any number of workers, and free the room.
        in_place = 2 * size >= room
        arrays = [each[:size] if in_place else np.empty(size, each.dtype) for each in rooms]
        if size < room:
            cuts = split_evenly(starts, 1 if in_place else self._workers)
            sides = [tuple(each.view(np.uint8) for each in (*side, side[0])[:3]) for side in (rooms, arrays)]
            shape = len(rooms), np.array([each.itemsize for each in rooms])
            tasks = len(rooms) * (len(cuts) - 1)
            launch(close_gaps, tasks, cuts, room_starts, starts, *shape, *sides, threads=self._workers)
        return arrays

    def full(self, rows: Positions) -> dict[str, Csr]:
        # Counts alone are cheap from bits, and whole rows would read them from the triangle twice.
        graph, scoring = self._prepared_for(rows, 1 if self._scoring.sum_count else 0.125)
        order = _reading_order(graph, scoring, rows)
        found, count = np.empty(len(rows), np.int64), len(self._score_spec.specs)
        out = FullRows(found, 0, found, np.empty(0, np.int32), np.empty((0, 0), self._score_spec.dtype))
        only_counts = scoring._replace(sum_count=0, record_work=np.inf, measure_count=0, column_factors_to=0)
        self._run(compute_full_rows, graph, only_counts, rows[order], out)
        lengths = np.empty_like(found)
        lengths[order] = found
        starts = indptr_from_lengths(lengths)
        room = int(starts[-1])
        arrays = np.empty(room, np.int32), np.empty((count, room), self._score_spec.dtype)
        out = FullRows(starts[order], room, found, *arrays)
        self._run(compute_full_rows, graph, scoring, rows[order], out)
        controls = self._score_spec.controls
        may_vanish = controls.min_overlap > 1 or controls.min_score is not None or self._scoring.class_count
        blocks = {}
        for spec, values in zip(self._score_spec.specs, out.values, strict=True):
            block = Csr(starts, out.columns, values)
            blocks[spec.key] = _without_zeros(block) if may_vanish or spec.measure.signed else block
        return blocks

    def score_pairs(
        self, rows: Positions, patterns: Mapping[str, Csr], k: int, with_totals: bool
    ) -> dict[str, PairScores]:
        given = [patterns[spec.key] for spec in self._score_spec.specs]
        firsts = indptr_from_lengths([len(each.indices) for each in given])
        out = GivenPairs(
            k=k,
            starts=np.stack([each.indptr + first for each, first in zip(given, firsts, strict=False)]),
            columns=np.concatenate([each.indices for each in given]),
            values=np.empty(firsts[-1], self._score_spec.dtype),
            overlaps=np.empty(firsts[-1], np.int32),
            inside=np.zeros(firsts[-1], np.bool_),
            with_totals=with_totals,
            totals=np.zeros((len(given), len(rows), 2)),
        )
        self.run(score_given_pairs, rows, out)
        parts = (np.split(each, firsts[1:-1]) for each in (out.values, out.overlaps, out.inside))
        return {
            spec.key: PairScores(*found)
            for spec, *found in zip(self._score_spec.specs, *parts, out.totals, strict=True)
        }


def _reading_order(graph: BipartiteIndex, scoring: ScoringTables, rows: Positions) -> Positions:
    """Neighboring ranks read the same memory of a triangle."""
    return np.argsort(graph.rank_of[rows]) if scoring.triangle_width else np.arange(len(rows))


def _without_zeros(block: Csr) -> Csr:
    if not (block.data == 0).any():
        return block
    starts, columns = np.zeros_like(block.indptr), np.empty_like(block.indices)
    launch(drop_zeros, 1, len(starts) - 1, block.indptr, block.indices, block.data, starts, columns)
    return Csr(starts, columns[: starts[-1]], block.data[: starts[-1]])


# Rows are summed in batches that the work alone fixes, and those pairwise: threads change no bit,
# and errors do not pile up.
_LEAST_BATCHES, _UPDATES_PER_BATCH = 512, 2_000_000
_UPDATES_PER_CALL = 5e7


class NumbaSums:
    def __init__(self, samples: tuple[Network, Network], score_spec: ScoreSpec, resources: Resources) -> None:
        self._score_spec, self._samples = score_spec, samples
        self._gathered = [index for index, spec in enumerate(score_spec.specs) if not score_spec.is_dense(spec)]
        specs = tuple(score_spec.specs[index] for index in self._gathered)
        self._directions = np.array([1 + spec.measure.symmetric for spec in specs])
        weighting = score_spec.controls.weighting if any(spec.needs_ratings for spec in specs) else "none"
        self._parts: list[Any] = []
        for sample in (apply_weighting(each, weighting, resources.thread_count) for each in samples):
            graph = build_index(sample, resources.thread_count, with_links=True, lower_only=True)
            scoring = make_scoring_tables(
                sample,
                graph,
                replace(score_spec, specs=specs),
                resources.thread_count,
                counted=True,
                mirrored=True,
            )
            fitting = resources.budget // 3 // workspace_bytes(scoring, "float64")
            self._workers = max(1, min(resources.thread_count, fitting))
            self._parts += [graph, scoring, make_workspace(scoring, self._workers, "float64")]
        self._work = self._parts[0].work + self._parts[3].work

    def sums(
        self, included: NDArray[np.bool_], scales: NDArray[np.float64] | None
    ) -> tuple[NDArray[np.float64], NDArray[np.int64]]:
        """The sums of each measure, and for each object how many earlier ones share a user with it."""
        rows = np.flatnonzero(included & (self._work > 0))
        costs, sizes = self._work[rows] + UPDATES_PER_ROW, np.zeros(len(rows), np.int64)
        given = np.empty((0, 0)) if scales is None else scales[self._gathered]
        whole = make_queue(rows, costs, max(_LEAST_BATCHES, int(costs.sum()) // _UPDATES_PER_BATCH))
        groups = np.zeros((whole.batch_count, len(self._gathered), SUMS))
        for first, stop in split_by_cost(
            (np.diff(indptr_from_lengths(costs)[whole.cuts]), _UPDATES_PER_CALL * self._workers)
        ):
            queue = whole._replace(cuts=whole.cuts[first:], batch_count=stop - first, cursor=np.zeros(1, np.int64))
            out = ComparisonSums(included, scales is not None, given, groups[first:stop], sizes)
            launch(compare_rows, self._workers, *self._parts, queue, out)
        sums = np.zeros((len(self._score_spec.specs), SUMS))
        sums[self._gathered] = np.ascontiguousarray(np.moveaxis(groups, 0, -1)).sum(axis=-1) * self._directions[:, None]
        for index in set(range(len(sums))).difference(self._gathered):
            degrees = [sample.object_degrees[included] for sample in self._samples]
            sums[index] = attachment_sums(degrees, self._score_spec.controls, None if scales is None else scales[index])
        all_sizes = np.zeros(len(included), np.int64)
        all_sizes[rows] = sizes
        return sums, all_sizes
