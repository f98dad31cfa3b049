"""Rows of `ease`, and the sums that stability needs, read from its solution."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from simcore.catalog.specs import MeasureSpec, parse_spec
from simcore.data.csr import Csr, Positions, indptr_from_lengths, stack_rows
from simcore.data.network import Network
from simcore.engine.ease_solution import EngineFactory, Floats, Gathering, SymmetricMatrix, dense_rows, get_solution
from simcore.engine.score_spec import PairScores, ScoreSpec
from simcore.options.records import Resources

T = TypeVar("T")
_ROWS_AT_ONCE = 64
# The scores of a few rows, with their working copies.
_BYTES_PER_SCORE = 64


class Ease:
    """s(a,b) = -P(a,b) / (P(b,b) k_a^gamma k_b^beta) among the covered objects, and 0 elsewhere."""

    def __init__(
        self,
        network: Network,
        spec: MeasureSpec,
        score_spec: ScoreSpec,
        resources: Resources,
        engine_for: EngineFactory,
    ) -> None:
        self._network, self._spec, self._score_spec = network, spec, score_spec
        self._resources, self._engine_for = resources, engine_for
        self.solution = get_solution(network, spec)
        self.objects = self.solution.objects
        self._places = np.cumsum(self.solution.covered) - 1

    @cached_property
    def factors(self) -> tuple[SymmetricMatrix, Floats, Floats]:
        """Before the controls, a score is this matrix's entry times its row's factor and its column's."""
        inverse, (beta, gamma) = self.solution.inverse(self._engine_for, self._resources), self._spec.parameters[3:]
        degrees, candidates = self._network.object_degrees[self.objects].astype(float), self._score_spec.candidates
        of_rows, of_columns = degrees**-gamma, degrees**-beta / -inverse.diagonal()
        if self._score_spec.transposed:
            of_rows, of_columns = of_columns, of_rows
        return inverse, of_rows, of_columns if candidates is None else of_columns * candidates[self.objects]

    @cached_property
    def _counter(self) -> Gathering:
        counting = ScoreSpec((parse_spec("cn"),), candidates=self.solution.covered)
        return self._engine_for(self._network, counting, self._resources)

    def _overlaps(self, rows: Positions) -> Floats:
        return dense_rows(self._counter, rows, self.objects, len(self._places))

    def scores(self, rows: Positions) -> NDArray[Any]:
        """A few rows, with a column for each covered object."""
        (inverse, of_rows, of_columns), controls = self.factors, self._score_spec.controls
        covered = self.solution.covered[rows]
        places = self._places[rows[covered]]
        values = inverse.rows(places)
        values *= of_columns
        values *= of_rows[places, None]
        values[np.arange(len(places)), places] = 0
        if controls.use_overlap:
            c = self._overlaps(rows[covered])
            values *= (c >= max(controls.min_overlap, 1)) * c / np.maximum(c + controls.shrinkage, 1)
        scores = np.zeros((len(rows), len(self.objects)), self._score_spec.dtype)
        scores[covered] = values
        if controls.min_score is not None:
            scores[scores < scores.dtype.type(controls.min_score)] = 0
        return scores

    def in_parts(self, count: int, work: Callable[[slice], T]) -> list[T]:
        """Runs `work` on each few of this many rows."""
        _ = self.factors  # solved in this thread, where Ctrl-C can stop it
        fitting = self._resources.budget // (4 * _ROWS_AT_ONCE * _BYTES_PER_SCORE * len(self.objects) + 1)
        # The engine that counts overlaps has threads of its own.
        workers = 1 if self._score_spec.controls.use_overlap else max(1, min(self._resources.thread_count, fitting))
        parts = [slice(first, first + _ROWS_AT_ONCE) for first in range(0, max(count, 1), _ROWS_AT_ONCE)]
        with ThreadPoolExecutor(workers) as threads:
            return list(threads.map(work, parts))

    def dense(self, rows: Positions) -> NDArray[Any]:
        dense = np.zeros((len(rows), len(self._places)), self._score_spec.dtype)

        def fill(part: slice) -> None:
            dense[part, self.objects] = self.scores(rows[part]) + 0  # which makes -0.0 a plain 0

        self.in_parts(len(rows), fill)
        return dense

    def sparse(self, rows: Positions, k: int | None) -> Csr:
        objects = self.objects.astype(np.int32)

        def block(part: slice) -> Csr:
            scores = self.scores(rows[part])
            kept = scores != 0 if k is None else _among_best(scores, k)
            return Csr(indptr_from_lengths(kept.sum(axis=1)), np.broadcast_to(objects, kept.shape)[kept], scores[kept])

        return stack_rows(self.in_parts(len(rows), block))

    def score_pairs(self, rows: Positions, pattern: Csr, k: int) -> PairScores:
        size, covered = len(pattern.indices), self.solution.covered
        found = PairScores(
            np.zeros(size, self._score_spec.dtype),
            np.zeros(size, np.int32),
            np.zeros(size, np.bool_),
            np.zeros((len(rows), 2)),
        )

        def fill(part: slice) -> None:
            scores, starts = self.scores(rows[part]), pattern.indptr[part.start : part.stop + 1]
            entries = starts[0] + np.flatnonzero(covered[pattern.indices[starts[0] : starts[-1]]])
            cells = np.searchsorted(starts, entries, "right") - 1, self._places[pattern.indices[entries]]
            found.values[entries] = scores[cells]
            if k:
                found.inside[entries] = _among_best(scores, k)[cells]
            if self._score_spec.controls.use_overlap:
                found.overlaps[entries] = self._overlaps(rows[part])[cells]
            found.totals[part] = np.transpose([each.sum(axis=1, dtype=float) for each in (scores, np.abs(scores))])

        self.in_parts(len(rows), fill)
        return found


def _among_best(scores: NDArray[Any], k: int) -> NDArray[np.bool_]:
    """Marks each row's k largest positive scores; ties go to the earlier column."""
    if k >= scores.shape[1]:
        return scores > 0
    least = np.partition(scores, -k, axis=1)[:, [-k]]
    kept: NDArray[np.bool_] = (scores >= least) & (scores > 0)
    surplus = kept.sum(axis=1) - k
    for row in np.flatnonzero(surplus > 0):
        kept[row, np.flatnonzero(scores[row] == least[row])[-surplus[row] :]] = False
    return kept


def ease_sums(samples: Sequence[Ease], included: NDArray[np.bool_], scales: Floats | None) -> Floats:
    """The sums that stability needs, as fallback/stability.py defines them."""
    objects = np.flatnonzero(included & (samples[0].solution.covered | samples[1].solution.covered))
    _ = samples[1].factors

    def sums(part: slice) -> list[float]:
        x, y = both = np.zeros((2, len(objects[part]), len(objects)))
        for ease, scores in zip(samples, both, strict=True):
            scores[:, ease.solution.covered[objects]] = ease.scores(objects[part]).compress(included[ease.objects], 1)
        if scales is None:
            return [x.sum(), np.abs(x).sum(), y.sum(), np.abs(y).sum(), 0, 0, 0]
        both *= scales[:2, None, None]
        delta = np.abs(x - y)
        return [delta.sum(), (delta * delta).sum(), x.sum(), y.sum(), (x * x).sum(), (y * y).sum(), (x * y).sum()]

    total: Floats = np.sum(samples[0].in_parts(len(objects), sums), axis=0)
    return total
