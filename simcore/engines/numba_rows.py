"""Rows from the Numba kernels."""

import threading
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simcore.data.csr import CsrPattern, CsrRows, Positions, starts_of
from simcore.data.network import Network
from simcore.engines import arrangement
from simcore.engines.arrangement import arrange, even_cuts, with_head
from simcore.engines.kernel_tables import scoring_for, workspace_bytes, workspace_for
from simcore.engines.score_spec import PairScores, ScoreSpec
from simcore.engines.triangle_fill import with_triangle
from simcore.engines.triangle_plan import plan_triangle
from simcore.engines.twins import twins_among
from simcore.engines.weights import weighted
from simcore.kernels.jit.batches import BATCHES_PER_WORKER, queue_of
from simcore.kernels.jit.launcher import Kernel, launch
from simcore.kernels.rows.arguments import Graph, Scoring, Workspace
from simcore.kernels.rows.full_rows import FullRows, drop_zeros, full_rows
from simcore.kernels.rows.given_pairs import Probes, probe_rows
from simcore.kernels.rows.top_rows import TopRows, close_gaps, top_rows, top_rows_in_order
from simcore.options.records import Resources
from simcore.runtime.plan import UPDATES_PER_ROW, cut


class NumbaRows:
    """Takes at most half of the memory budget: a quarter for the workers' rows, the rest for bits or a triangle."""

    updates_per_second = 1e9

    def __init__(self, network: Network, score_spec: ScoreSpec, resources: Resources, top_only: bool) -> None:
        specs, room = score_spec.specs, resources.budget // 4
        rated = any(spec.needs_ratings for spec in specs)
        network = weighted(network, score_spec.controls.weighting if rated else "none", resources.thread_count)
        graph = arrange(network, resources.thread_count, with_links=rated, candidates=score_spec.candidates)
        self._scoring = scoring_for(network, graph, score_spec, resources.thread_count, counted=not top_only)
        self._graph, self._room = graph, room
        self._prepared: tuple[Graph, Scoring] | None = None
        self._turn = threading.Lock()
        self._workers = max(1, min(resources.thread_count, room // workspace_bytes(self._scoring, score_spec.dtype)))
        # With many sums a quarter of the budget holds too few columns to pay, so they get what the workers leave.
        # One sum gets room for its weights besides.
        left = 1.8 * room - self._workers * workspace_bytes(self._scoring, score_spec.dtype)
        held = left if self._scoring.sum_count > 1 else min(left, room + 8 * graph.link_count * self._scoring.sum_count)
        self._plan = plan_triangle(graph, self._scoring, held, room / 5 / self._workers)
        self._asked = 0.0
        self._idle: list[Workspace] = []
        self._score_spec, self._ratings = score_spec, network.ratings if rated else None
        self.object_at = graph.object_at
        self.work: Positions = graph.work
        self.degrees: Positions = np.diff(graph.object_starts)

    def _prepared_for(self, rows: Positions, weight: float = 1) -> tuple[Graph, Scoring]:
        """With bits at first, and with the triangle once enough of the work has been asked for."""
        with self._turn:
            graph, scoring = self._graph, self._scoring
            if self._plan.width and not (self._prepared and self._prepared[1].triangle_width):
                self._asked += weight * self.work[rows].sum() / self.work.sum()
                if self._asked >= self._plan.share:
                    self._prepared = None  # the bits make room
                    self._prepared = with_triangle(graph, scoring, self._plan, self._workers)
            if self._prepared is None:
                self._prepared = with_head(graph, self._workers, self._room) if scoring.counted else graph, scoring
            return self._prepared

    def run(self, kernel: Kernel, rows: Positions, out: object) -> None:
        """Runs a kernel of (worker, graph, scoring, workspaces, queue, out) on these rows."""
        self._run(kernel, *self._prepared_for(rows), rows, out)

    def _run(self, kernel: Kernel, graph: Graph, scoring: Scoring, rows: Positions, out: object) -> None:
        queue = queue_of(rows, self.work[rows] + UPDATES_PER_ROW, BATCHES_PER_WORKER * self._workers)
        try:
            workspace = self._idle.pop()
        except IndexError:  # each caller has a workspace to itself
            workspace = workspace_for(self._scoring, self._workers, self._score_spec.dtype)
        launch(kernel, self._workers, graph, scoring, workspace, queue, out)
        self._idle.append(workspace)

    def top(self, rows: Positions, k: int, most: Positions, overlaps: bool) -> dict[str, CsrRows]:
        """`most` bounds the length of each row."""
        assert self._scoring.counted or not overlaps, "overlaps need an engine that is not top_only"
        room_starts, count = starts_of(most), len(self._score_spec.specs)
        room = int(room_starts[-1])
        graph, scoring = self._prepared_for(rows)
        order = _reading_order(graph, scoring, rows)
        ordered = rows[order]
        members, groups = twins_among(ordered, self.degrees[ordered], self.work[ordered], graph, self._ratings)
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
        kernel = top_rows_in_order if count >= arrangement.TUNING.in_order_measures and not overlaps else top_rows
        # Ctrl-C waits for a kernel, so each call takes a second or so.
        most_work = self.updates_per_second * self._workers / (self._scoring.sum_count + count)
        for first, stop in cut((self.work[leaders] + UPDATES_PER_ROW, most_work)):
            self._run(kernel, graph, scoring, leaders[first:stop], out._replace(groups=groups[first:]))
        blocks: dict[str, CsrRows] = {}
        for index, key in enumerate(self._score_spec.keys):
            starts, rooms = starts_of(out.lengths[index]), [out.columns, out.values, out.overlaps][: 2 + overlaps]
            columns, *values = self._without_gaps(room_starts, starts, [each[index] for each in rooms])
            blocks |= {
                key + name: CsrRows(starts, columns, each) for name, each in zip(("", "@overlap"), values, strict=False)
            }
        return blocks

    def _without_gaps(self, room_starts: Positions, starts: Positions, rooms: list[NDArray[Any]]) -> list[NDArray[Any]]:
        size, room = starts[-1], room_starts[-1]
        # In place, rows must move in order. New arrays take any number of workers, and free the room.
        in_place = 2 * size >= room
        arrays = [each[:size] if in_place else np.empty(size, each.dtype) for each in rooms]
        if size < room:
            cuts = even_cuts(starts, 1 if in_place else self._workers)
            sides = [tuple(each.view(np.uint8) for each in (*side, side[0])[:3]) for side in (rooms, arrays)]
            shape = len(rooms), np.array([each.itemsize for each in rooms])
            tasks = len(rooms) * (len(cuts) - 1)
            launch(close_gaps, tasks, cuts, room_starts, starts, *shape, *sides, threads=self._workers)
        return arrays

    def full(self, rows: Positions) -> dict[str, CsrRows]:
        # Counts alone are cheap from bits, and whole rows would read them from the triangle twice.
        graph, scoring = self._prepared_for(rows, 1 if self._scoring.sum_count else 0.125)
        order = _reading_order(graph, scoring, rows)
        found, count = np.empty(len(rows), np.int64), len(self._score_spec.specs)
        out = FullRows(found, 0, found, np.empty(0, np.int32), np.empty((0, 0), self._score_spec.dtype))
        only_counts = scoring._replace(sum_count=0, record_work=np.inf, measure_count=0, column_factors_to=0)
        self._run(full_rows, graph, only_counts, rows[order], out)
        lengths = np.empty_like(found)
        lengths[order] = found
        starts = starts_of(lengths)
        room = int(starts[-1])
        arrays = np.empty(room, np.int32), np.empty((count, room), self._score_spec.dtype)
        out = FullRows(starts[order], room, found, *arrays)
        self._run(full_rows, graph, scoring, rows[order], out)
        controls = self._score_spec.controls
        may_vanish = controls.min_overlap > 1 or controls.min_score is not None or self._scoring.class_count
        blocks = {}
        for spec, values in zip(self._score_spec.specs, out.values, strict=True):
            block = CsrRows(starts, out.columns, values)
            blocks[spec.key] = _without_zeros(block) if may_vanish or spec.measure.signed else block
        return blocks

    def probe(
        self, rows: Positions, patterns: Mapping[str, CsrPattern], k: int, with_totals: bool
    ) -> dict[str, PairScores]:
        given = [patterns[spec.key] for spec in self._score_spec.specs]
        firsts = starts_of([len(each.columns) for each in given])
        out = Probes(
            k=k,
            starts=np.stack([each.starts + first for each, first in zip(given, firsts, strict=False)]),
            columns=np.concatenate([each.columns for each in given]),
            values=np.empty(firsts[-1], self._score_spec.dtype),
            overlaps=np.empty(firsts[-1], np.int32),
            inside=np.zeros(firsts[-1], np.bool_),
            with_totals=with_totals,
            totals=np.zeros((len(given), len(rows), 2)),
        )
        self.run(probe_rows, rows, out)
        parts = (np.split(each, firsts[1:-1]) for each in (out.values, out.overlaps, out.inside))
        return {
            spec.key: PairScores(*found)
            for spec, *found in zip(self._score_spec.specs, *parts, out.totals, strict=True)
        }


def _reading_order(graph: Graph, scoring: Scoring, rows: Positions) -> Positions:
    """Neighboring ranks read the same memory of a triangle."""
    return np.argsort(graph.rank_of[rows]) if scoring.triangle_width else np.arange(len(rows))


def _without_zeros(block: CsrRows) -> CsrRows:
    if not (block.values == 0).any():
        return block
    starts, columns = np.zeros_like(block.starts), np.empty_like(block.columns)
    launch(drop_zeros, 1, len(starts) - 1, block.starts, block.columns, block.values, starts, columns)
    return CsrRows(starts, columns[: starts[-1]], block.values[: starts[-1]])
