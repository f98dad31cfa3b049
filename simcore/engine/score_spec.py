"""What an engine is asked for, and what it gives back for given pairs.

A `ScoreSpec` travels with a job from the public function to the backend. These types are shared by both backends, and
by the measures that have code of their own.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from simcore.catalog.specs import MeasureSpec
from simcore.data.csr import Csr, Positions, filter_entries, top_k_mask
from simcore.options.records import Controls

PairSummer = Callable[
    [NDArray[np.bool_], NDArray[np.float64], NDArray[np.float64] | None], tuple[NDArray[np.float64], Positions]
]
"""Sums over the pairs of two samples, from the last three arguments of `simcore_fallback.strips.sum_over_pairs`."""
RowSplitter = Callable[[Positions, float], Iterator[slice]]
"""From each row's updates, and the updates done in a second, to the slices of rows to compute in turn."""


class MinOverlaps(NamedTuple):
    """A pair scores 0 where c < table[classes[a], classes[b]]. Objects of one degree are in one class."""

    classes: NDArray[np.int32]
    table: NDArray[np.int32]


@dataclass(frozen=True, eq=False)
class ScoreSpec:
    """All that decides a score, besides the network."""

    specs: tuple[MeasureSpec, ...]
    """The measures, with their parameters."""
    controls: Controls = field(default_factory=Controls)
    """Weighting, shrinkage and the thresholds, which apply to all measures."""
    dtype: str = "float64"
    """The type of the scores."""
    candidates: NDArray[np.bool_] | None = None
    """Marks the objects that may be columns; None allows all."""
    transposed: bool = False
    """Whether row a holds s(b,a)."""
    min_overlaps: MinOverlaps | None = None
    """The overlaps that --fdr demands. If the network has groups, they count those; see group_tests.py."""

    @property
    def uses_overlap(self) -> bool:
        """Whether scores depend on c whatever the measure."""
        return self.controls.use_overlap or self.min_overlaps is not None

    @property
    def needs_ratings(self) -> bool:
        """Whether some measure reads the ratings."""
        return any(spec.needs_ratings for spec in self.specs)

    @property
    def keys(self) -> list[str]:
        """The measures' keys, in their order."""
        return [spec.key for spec in self.specs]

    @property
    def shifted(self) -> list[str]:
        """The keys of the measures whose μ and σ cannot be compared with the others'."""
        return [spec.key for spec in self.specs if spec.measure.shift]

    @property
    def fingerprint(self) -> object:
        """What must be the same for saved work to be taken up again."""
        return [spec.fingerprint for spec in self.specs], self.controls

    def in_float32(self) -> "ScoreSpec":
        """Return the spec in float32, unless some measure's scores might not fit that."""
        return replace(self, dtype="float64" if any(spec.measure.wide_range for spec in self.specs) else "float32")

    def is_dense(self, spec: MeasureSpec) -> bool:
        """Return whether this measure scores pairs that share no user."""
        return spec.measure.is_dense and not self.uses_overlap

    def needs_shared_user(self, spec: MeasureSpec) -> bool:
        """Return whether this measure's rows come from walking the users' lists."""
        return not (self.is_dense(spec) or spec.measure.is_ease)


class PairScores(NamedTuple):
    """One measure's results for given pairs, which must lie in candidate columns."""

    values: NDArray[Any]
    """The score of each pair."""
    overlaps: NDArray[np.int32]
    """c for each pair."""
    in_top_k: NDArray[np.bool_]
    """Whether each pair is in its row's top k."""
    totals: NDArray[np.float64]
    """Σ s and Σ |s| for each full row."""


def make_empty_scores(pattern: Csr, dtype: str) -> PairScores:
    """Return zeros for the pairs of this pattern."""
    size = len(pattern.indices)
    totals = np.zeros((len(pattern.indptr) - 1, 2))
    return PairScores(np.zeros(size, dtype), np.zeros(size, np.int32), np.zeros(size, np.bool_), totals)


def keep_scored(pattern: Csr, pairs: PairScores, top_k: int | None) -> tuple[Csr, NDArray[np.bool_]]:
    """Return the given pairs that do not score 0, or each row's top k; and which of the pairs those are."""
    scores = pairs.values
    kept = scores != 0 if top_k is None else (scores > 0) & top_k_mask(pattern.indptr, scores, top_k)
    return filter_entries(pattern._replace(data=scores), kept), kept


def dense_top_k_mask(scores: NDArray[Any], k: int) -> NDArray[np.bool_]:
    """Mark each dense row's k largest positive scores. Ties go to the earlier column."""
    if k >= scores.shape[1]:
        return scores > 0
    cuts = np.partition(scores, -k, axis=1)[:, [-k]]
    kept: NDArray[np.bool_] = (scores >= cuts) & (scores > 0)
    tied = np.flatnonzero(np.count_nonzero(kept, axis=1) > k)
    above, equal = scores[tied] > cuts[tied], scores[tied] == cuts[tied]
    kept[tied] = above | (equal & (np.cumsum(equal, axis=1) + above.sum(axis=1)[:, None] <= k))
    return kept
