"""Rows of `ease`, Steck's item-to-item ridge regression, and the sums that stability needs of them.

The scores are read from the inverse that `ease_solution` computes, a few rows at a time in threads. They are dense
among the objects that the solution covers.
"""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from simcore.catalog.specs import MeasureSpec
from simcore.data.csr import Csr, Positions, indptr_from_lengths, stack_rows
from simcore.data.network import Network
from simcore.engine.ease_solution import DenseReader, Floats, SymmetricMatrix, get_solution, make_dense_reader
from simcore.engine.score_spec import PairScores, ScoreSpec, dense_top_k_mask, make_empty_scores
from simcore.options.records import Resources

T = TypeVar("T")
_ROWS_AT_ONCE = 64
# The scores of a few rows, with their working copies.
_BYTES_PER_SCORE = 64
# The threads' scores get one part in this many of the memory budget.
_BUDGET_PARTS = 4


class Ease:
    """The rows of s(a,b) = -P(a,b) / (P(b,b) k_a^gamma k_b^beta) among the covered objects, which is 0 elsewhere."""

    def __init__(self, network: Network, spec: MeasureSpec, score_spec: ScoreSpec, resources: Resources) -> None:
        self._network = network
        self._spec = spec
        self._score_spec = score_spec
        self._resources = resources
        self.solution = get_solution(network, spec)
        self.objects = self.solution.objects
        # Each covered object's position among the covered.
        self._positions = np.cumsum(self.solution.covered) - 1

    @cached_property
    def factors(self) -> tuple[SymmetricMatrix, Floats, Floats]:
        """The inverse, and the factors of its rows and columns that turn its entries into scores."""
        inverse = self.solution.get_inverse(self._resources)
        beta, gamma = self._spec.parameters[3:]
        degrees = self._network.object_degrees[self.objects].astype(float)
        candidates = self._score_spec.candidates
        row_factors, column_factors = degrees**-gamma, degrees**-beta / -inverse.diagonal()
        if self._score_spec.transposed:
            row_factors, column_factors = column_factors, row_factors
        if candidates is not None:
            column_factors = column_factors * candidates[self.objects]
        return inverse, row_factors, column_factors

    @cached_property
    def _read_overlaps(self) -> DenseReader:
        return make_dense_reader(self._network, "cn", self._resources, self.solution.covered)

    def scores(self, rows: Positions) -> NDArray[Any]:
        """Return a few rows, with a column for each covered object."""
        inverse, row_factors, column_factors = self.factors
        controls = self._score_spec.controls
        covered = self.solution.covered[rows]
        positions = self._positions[rows[covered]]
        values = inverse.take_rows(positions)
        values *= column_factors
        values *= row_factors[positions, None]
        values[np.arange(len(positions)), positions] = 0
        if controls.use_overlap:
            c = self._read_overlaps(rows[covered], self.objects)
            values *= (c >= max(controls.min_overlap, 1)) * c / np.maximum(c + controls.shrinkage, 1)
        scores = np.zeros((len(rows), len(self.objects)), self._score_spec.dtype)
        scores[covered] = values
        if controls.min_score is not None:
            scores[scores < scores.dtype.type(controls.min_score)] = 0
        return scores

    def in_parts(self, count: int, function: Callable[[slice], T]) -> list[T]:
        """Call the function in threads, on slices of a few of `count` rows each, and return its results in order."""
        _ = self.factors  # solved in this thread, where Ctrl-C can stop it
        affordable = self._resources.budget // (
            _BUDGET_PARTS * _ROWS_AT_ONCE * _BYTES_PER_SCORE * len(self.objects) + 1
        )
        # The backend that counts overlaps has threads of its own.
        workers = 1 if self._score_spec.controls.use_overlap else max(1, min(self._resources.thread_count, affordable))
        parts = [slice(first, first + _ROWS_AT_ONCE) for first in range(0, max(count, 1), _ROWS_AT_ONCE)]
        with ThreadPoolExecutor(workers) as threads:
            return list(threads.map(function, parts))

    def dense(self, rows: Positions) -> NDArray[Any]:
        """Return these rows as a dense array, with a column for every object."""
        dense = np.zeros((len(rows), len(self._positions)), self._score_spec.dtype)

        def fill(part: slice) -> None:
            dense[part, self.objects] = self.scores(rows[part]) + 0  # which makes -0.0 a plain 0

        self.in_parts(len(rows), fill)
        return dense

    def sparse(self, rows: Positions, k: int | None) -> Csr:
        """Return the top k of these rows or, with None, all their scores that are not 0."""
        objects = self.objects.astype(np.int32)

        def make_block(part: slice) -> Csr:
            scores = self.scores(rows[part])
            kept = scores != 0 if k is None else dense_top_k_mask(scores, k)
            return Csr(indptr_from_lengths(kept.sum(axis=1)), np.broadcast_to(objects, kept.shape)[kept], scores[kept])

        return stack_rows(self.in_parts(len(rows), make_block))

    def score_pairs(self, rows: Positions, pattern: Csr, k: int) -> PairScores:
        """Return the scores of these pairs. Their overlaps are 0 unless the controls use them."""
        covered = self.solution.covered
        result = make_empty_scores(pattern, self._score_spec.dtype)

        def fill(part: slice) -> None:
            scores = self.scores(rows[part])
            indptr = pattern.indptr[part.start : part.stop + 1]
            entries = indptr[0] + np.flatnonzero(covered[pattern.indices[indptr[0] : indptr[-1]]])
            # The row in this part, and the position among the covered objects, of each entry.
            cells = np.searchsorted(indptr, entries, "right") - 1, self._positions[pattern.indices[entries]]
            result.values[entries] = scores[cells]
            if k:
                result.in_top_k[entries] = dense_top_k_mask(scores, k)[cells]
            if self._score_spec.controls.use_overlap:
                result.overlaps[entries] = self._read_overlaps(rows[part], self.objects)[cells]
            result.totals[part] = np.transpose([terms.sum(axis=1, dtype=float) for terms in (scores, np.abs(scores))])

        self.in_parts(len(rows), fill)
        return result


def ease_sums(samples: Sequence[Ease], included: NDArray[np.bool_], scales: Floats | None) -> Floats:
    """Return the seven sums of a `PairSummer`, for one `ease` measure in two samples."""
    objects = np.flatnonzero(included & (samples[0].solution.covered | samples[1].solution.covered))
    _ = samples[1].factors  # solved in this thread, as `in_parts` does for the first sample

    def sum_part(part: slice) -> list[float]:
        x, y = both = np.zeros((2, len(objects[part]), len(objects)))
        for ease, scores in zip(samples, both, strict=True):
            scores[:, ease.solution.covered[objects]] = ease.scores(objects[part]).compress(included[ease.objects], 1)
        if scales is None:
            return [x.sum(), np.abs(x).sum(), y.sum(), np.abs(y).sum(), 0, 0, 0]
        both *= scales[:2, None, None]
        delta = np.abs(x - y)
        return [delta.sum(), (delta * delta).sum(), x.sum(), y.sum(), (x * x).sum(), (y * y).sum(), (x * y).sum()]

    total: Floats = np.sum(samples[0].in_parts(len(objects), sum_part), axis=0)
    return total
