"""Preferential attachment, k_a k_b. It needs only the degrees, so no user's list is walked."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simcore.data.csr import Csr, Positions, filter_entries, indptr_from_lengths
from simcore.engine.score_spec import PairScores, ScoreSpec
from simcore.options.records import Controls


class PreferentialAttachment:
    def __init__(self, degrees: Positions, score_spec: ScoreSpec) -> None:
        self._degrees = degrees.astype(np.float64)
        self._of_columns = self._degrees if score_spec.candidates is None else self._degrees * score_spec.candidates
        self._best_first = np.argsort(-self._of_columns, kind="stable").astype(np.int32)
        self._dtype, self._min_score = np.dtype(score_spec.dtype), score_spec.controls.min_score

    def _scores(self, rows: Positions, columns: NDArray[Any]) -> NDArray[Any]:
        scores = np.empty(np.broadcast_shapes(rows.shape, columns.shape), self._dtype)
        np.multiply(self._degrees[rows], self._of_columns[columns], out=scores, casting="same_kind")
        scores[rows == columns] = 0
        if self._min_score is not None:
            scores[scores < self._dtype.type(self._min_score)] = 0
        return scores

    def dense(self, rows: Positions) -> NDArray[Any]:
        return self._scores(rows[:, None], np.arange(len(self._degrees)))

    def sparse(self, rows: Positions, k: int | None) -> Csr:
        # The same k + 1 columns serve every row: it drops itself or, if it is not among them, the last.
        best = self._best_first[: np.count_nonzero(self._of_columns)][: None if k is None else k + 1]
        length = len(best) if k is None else min(k, len(best))
        linked = self._degrees[rows] > 0
        sources, usual = rows[linked], np.sort(best[:length])
        columns, values = np.empty((len(sources), length), np.int32), np.empty((len(sources), length), self._dtype)
        columns[:] = usual
        np.multiply(self._degrees[sources, None], self._of_columns[usual], out=values, casting="same_kind")
        among = np.flatnonzero(np.isin(sources, usual))
        for place in among:
            if length < len(best):
                columns[place] = np.sort(best[best != sources[place]])
            values[place] = self._scores(sources[place, None], columns[place])
        block = Csr(indptr_from_lengths(linked * length), columns.ravel(), values.ravel())
        if self._min_score is not None:
            block.data[block.data < self._dtype.type(self._min_score)] = 0
        elif length < len(best) or not len(among):
            return block
        return filter_entries(block, block.data != 0)

    def score_pairs(self, rows: Positions, pattern: Csr, k: int) -> PairScores:
        sources = np.repeat(rows, np.diff(pattern.indptr))
        values = self._scores(sources, pattern.indices)
        place = np.argsort(self._best_first)
        inside = (values > 0) & (place[pattern.indices] - (place[sources] < place[pattern.indices]) < k)
        return PairScores(values, np.zeros(len(values), np.int32), inside, np.tile(self._totals(rows)[:, None], 2))

    def _totals(self, rows: Positions) -> NDArray[np.float64]:
        degrees, falling = self._degrees[rows], self._of_columns[self._best_first]
        least = (self._min_score or 0) / np.maximum(degrees, 1)
        reaching = np.append(0, np.cumsum(falling))[np.searchsorted(-falling, -least, side="right")]
        return degrees * (reaching - np.where(self._of_columns[rows] >= least, self._of_columns[rows], 0))


def attachment_sums(
    degrees: Sequence[Positions], controls: Controls, scales: NDArray[np.float64] | None
) -> NDArray[np.float64]:
    """The sums that stability needs."""
    if controls.min_score is not None:
        return _sums_from(controls.min_score, degrees, scales)
    if scales is None:
        return np.array([*np.repeat([_over_pairs(each, each) for each in np.array(degrees, float)], 2), 0, 0, 0])
    # With these, x - y = (s_a d_b + d_a s_b) / 2, which has the sign of d_a / s_a + d_b / s_b.
    p, q = np.sqrt(scales[:2, None]) * degrees
    s, d = (p + q)[p + q > 0], (p - q)[p + q > 0]
    order = np.argsort(d / s, kind="stable")
    s, d = s[order], d[order]
    negative = np.minimum(np.searchsorted(d / s, -d / s), np.arange(len(s)))
    before_s, before_d = (np.append(0, np.cumsum(each)) for each in (s, d))
    deltas = (s * (before_d[:-1] - 2 * before_d[negative]) + d * (before_s[:-1] - 2 * before_s[negative])).sum()
    squares = (_over_pairs(s * s, d * d) + _over_pairs(s * d, s * d)) / 2
    return np.array([deltas, squares, *(_over_pairs(each, each) for each in (p, q, p * p, q * q, p * q))])


def _over_pairs(x: NDArray[np.float64], y: NDArray[np.float64]) -> float:
    """Σ x_a y_b over a ≠ b. Taking the diagonal off the whole would lose digits beside a hub."""
    return float((x[1:] * np.cumsum(y[:-1]) + y[1:] * np.cumsum(x[:-1])).sum())


def _sums_from(least: float, degrees: Sequence[Positions], scales: NDArray[np.float64] | None) -> NDArray[np.float64]:
    """Pair by pair. Objects with the same two degrees are alike, so each kind counts once."""
    kinds, counts = np.unique(degrees[0] << 32 | degrees[1], return_counts=True)
    first, second = (kinds >> 32).astype(np.float64), (kinds & 0xFFFFFFFF).astype(np.float64)
    sums = np.zeros(7)
    for start in range(0, len(kinds), 16):
        # Kinds from `start` on, against themselves once and against the later ones in both directions.
        block = slice(start, start + 16)
        pairs = np.outer(counts[block], 2.0 * counts[start:])
        size = len(pairs)
        pairs[:, :size] = pairs[:, :size] / 2 - np.diag(counts[block])
        x, y = np.outer(first[block], first[start:]), np.outer(second[block], second[start:])
        x, y = x * (x >= least), y * (y >= least)
        if scales is None:
            sums[:4] += np.repeat([(pairs * x).sum(), (pairs * y).sum()], 2)
        else:
            x, y = x * scales[0], y * scales[1]
            delta = np.abs(x - y)
            sums += [(pairs * term).sum() for term in (delta, delta * delta, x, y, x * x, y * y, x * y)]
    return sums
