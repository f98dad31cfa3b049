"""Preferential attachment, s(a,b) = k_a k_b.

It needs only the degrees, so no user's list is walked. Every row has the same best columns, and the sums that
stability needs over all pairs follow from cumulative sums over the objects.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simcore.data.csr import Csr, Positions, filter_entries, indptr_from_lengths, pair_keys, split_pair_keys
from simcore.engine.score_spec import PairScores, ScoreSpec

Floats = NDArray[np.float64]
_GROUPS_AT_ONCE = 16


class PreferentialAttachment:
    """The rows of `pa`. `Ease` has the same three methods."""

    def __init__(self, degrees: Positions, score_spec: ScoreSpec) -> None:
        self._degrees = degrees.astype(np.float64)
        # An object that may not be a column counts as one without links.
        self._column_degrees = self._degrees if score_spec.candidates is None else self._degrees * score_spec.candidates
        self._best_first = np.argsort(-self._column_degrees, kind="stable").astype(np.int32)
        self._dtype = np.dtype(score_spec.dtype)
        self._min_score = score_spec.controls.min_score

    def dense(self, rows: Positions) -> NDArray[Any]:
        """Return these rows as a dense array."""
        return self._compute_scores(rows[:, None], np.arange(len(self._degrees)))

    def sparse(self, rows: Positions, k: int | None) -> Csr:
        """Return the top k of these rows or, with None, all their scores that are not 0."""
        # The same k + 1 columns serve every row: it drops itself or, if it is not among them, the last.
        best = self._best_first[: np.count_nonzero(self._column_degrees)]
        length = len(best) if k is None else min(k, len(best))
        best = best[: length + 1]
        has_spare = length < len(best)
        usual = np.sort(best[:length])
        is_linked = self._degrees[rows] > 0
        sources = rows[is_linked]
        indices = np.tile(usual, (len(sources), 1))
        data = np.empty(indices.shape, self._dtype)
        np.multiply(self._degrees[sources, None], self._column_degrees[usual], out=data, casting="same_kind")
        among_usual = np.flatnonzero(np.isin(sources, usual))
        for row in among_usual:
            if has_spare:
                indices[row] = np.sort(best[best != sources[row]])
            data[row] = self._compute_scores(sources[row, None], indices[row])
        block = Csr(indptr_from_lengths(is_linked * length), indices.ravel(), data.ravel())
        if self._min_score is not None:
            block.data[block.data < self._dtype.type(self._min_score)] = 0
        elif has_spare or not len(among_usual):
            return block
        return filter_entries(block, block.data != 0)

    def score_pairs(self, rows: Positions, pattern: Csr, k: int) -> PairScores:
        """Return the scores of these pairs, with 0 for their overlaps."""
        sources = np.repeat(rows, np.diff(pattern.indptr))
        values = self._compute_scores(sources, pattern.indices)
        positions = np.argsort(self._best_first)
        # A row is no neighbor of itself, so the columns after it move up by one.
        positions_in_row = positions[pattern.indices] - (positions[sources] < positions[pattern.indices])
        in_top_k = (values > 0) & (positions_in_row < k)
        totals = np.tile(self._sum_rows(rows)[:, None], 2)
        return PairScores(values, np.zeros(len(values), np.int32), in_top_k, totals)

    def _compute_scores(self, rows: Positions, columns: NDArray[Any]) -> NDArray[Any]:
        scores = np.empty(np.broadcast_shapes(rows.shape, columns.shape), self._dtype)
        np.multiply(self._degrees[rows], self._column_degrees[columns], out=scores, casting="same_kind")
        scores[rows == columns] = 0
        if self._min_score is not None:
            scores[scores < self._dtype.type(self._min_score)] = 0
        return scores

    def _sum_rows(self, rows: Positions) -> Floats:
        """Return each row's Σ s: its degree, times the degrees of the other columns that reach the minimum score."""
        degrees = self._degrees[rows]
        falling = self._column_degrees[self._best_first]
        min_degrees = (self._min_score or 0) / np.maximum(degrees, 1)
        reaching = _sums_before(falling)[np.searchsorted(-falling, -min_degrees, side="right")]
        diagonal = np.where(self._column_degrees[rows] >= min_degrees, self._column_degrees[rows], 0)
        return degrees * (reaching - diagonal)


def attachment_totals(degrees: Sequence[Positions], min_score: float | None) -> Floats:
    """Return Σ s and Σ |s| over all pairs, for each of two samples with these degrees."""
    if min_score is None:
        return np.repeat([_sum_off_diagonal(sample, sample) for sample in np.array(degrees, float)], 2)
    totals = np.zeros(2)
    for pair_counts, x, y in _score_degree_groups(degrees, min_score):
        totals += (pair_counts * x).sum(), (pair_counts * y).sum()
    return np.repeat(totals, 2)


def attachment_moments(degrees: Sequence[Positions], min_score: float | None, scales: Floats) -> Floats:
    """Return the seven sums of a `PairSummer`, for two samples with these degrees."""
    if min_score is not None:
        moments = np.zeros(7)
        for pair_counts, x, y in _score_degree_groups(degrees, min_score):
            x, y = x * scales[0], y * scales[1]
            delta = np.abs(x - y)
            moments += [(pair_counts * term).sum() for term in (delta, delta * delta, x, y, x * x, y * y, x * y)]
        return moments
    # Here x = p_a p_b and y = q_a q_b. With s = p + q and d = p - q, x - y = (s_a d_b + d_a s_b) / 2, which has the
    # sign of d_a / s_a + d_b / s_b. In the order of d / s, a's negative pairs are therefore its first ones.
    p, q = np.sqrt(scales[:2, None]) * degrees
    s, d = (p + q)[p + q > 0], (p - q)[p + q > 0]
    order = np.argsort(d / s, kind="stable")
    s, d = s[order], d[order]
    negative = np.minimum(np.searchsorted(d / s, -d / s), np.arange(len(s)))
    before_s, before_d = _sums_before(s), _sums_before(d)
    deltas = (s * (before_d[:-1] - 2 * before_d[negative]) + d * (before_s[:-1] - 2 * before_s[negative])).sum()
    squares = (_sum_off_diagonal(s * s, d * d) + _sum_off_diagonal(s * d, s * d)) / 2
    return np.array([deltas, squares, *(_sum_off_diagonal(term, term) for term in (p, q, p * p, q * q, p * q))])


def _sums_before(values: Floats) -> Floats:
    return np.append(0, np.cumsum(values))


def _sum_off_diagonal(x: Floats, y: Floats) -> float:
    """Return Σ x_a y_b over a ≠ b. Subtracting the diagonal from the full product would lose digits beside a hub."""
    return float((x[1:] * np.cumsum(y[:-1]) + y[1:] * np.cumsum(x[:-1])).sum())


def _score_degree_groups(degrees: Sequence[Positions], min_score: float) -> Iterator[tuple[Floats, Floats, Floats]]:
    """Yield blocks of pairs of groups: how many pairs of objects each stands for, and its score in either sample.

    A group is the objects with the same degrees in both samples.
    """
    keys, sizes = np.unique(pair_keys(degrees[0], degrees[1]), return_counts=True)
    first, second = (sample.astype(np.float64) for sample in split_pair_keys(keys))
    for start in range(0, len(keys), _GROUPS_AT_ONCE):
        # These groups meet themselves once, and the later ones in both directions.
        block = slice(start, start + _GROUPS_AT_ONCE)
        pair_counts = np.outer(sizes[block], 2.0 * sizes[start:])
        height = len(pair_counts)
        pair_counts[:, :height] = pair_counts[:, :height] / 2 - np.diag(sizes[block])
        x, y = np.outer(first[block], first[start:]), np.outer(second[block], second[start:])
        yield pair_counts, x * (x >= min_score), y * (y >= min_score)
