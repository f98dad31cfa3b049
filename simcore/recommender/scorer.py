"""What a ranker is: it ranks the objects for blocks of users, given their histories.

Ranking by `pa`. Every user gets the objects in order of degree, so no score has to be summed.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from simcore.data.csr import Csr, entry_keys, entry_rows, indptr_from_lengths, search_sorted_keys
from simcore.options.records import Resources
from simcore.recommender.histories import Histories, empty_pattern
from simcore.runtime.tasks import split_by_cost

TERMS_PER_SECOND = 2e9
"""Roughly, for one thread."""


def list_keys(listed: NDArray[np.int32]) -> NDArray[np.int64]:
    """Each listed object with its user, as `entry_keys` has them; negative where a list is short."""
    return np.arange(len(listed))[:, None] << 32 | listed


class TopN(NamedTuple):
    """A row for each user, best first, padded with -1 and 0."""

    objects: NDArray[np.int32]
    scores: NDArray[np.float64]


class CrossRanks(NamedTuple):
    """Lists, and where their objects stand in another ranking."""

    objects: NDArray[np.int32]
    ranks: NDArray[np.float64]
    """Mid-ranks, from 1; NaN where the list is short, or the object was seen on the other side."""


class Scorer(ABC):
    width: int
    recomputes = False
    """Whether each call computes similarities again, so that larger blocks of users pay."""

    @abstractmethod
    def count_terms(self, histories: Histories) -> NDArray[Any]:
        """Roughly, the work for each user."""

    @abstractmethod
    def rank(self, histories: Histories, length: int, targets: Csr) -> tuple[TopN, NDArray[np.float64]]:
        """The lists, and the mid-ranks, from 1, of some unseen objects. `length` is at most `width`."""

    @abstractmethod
    def explain(self, histories: Histories, listed: NDArray[np.int32], count: int) -> NDArray[np.int32]:
        """For each listed object, the user's objects that gave it most, padded with -1."""

    def top_n(self, histories: Histories, length: int) -> TopN:
        return self.rank(histories, length, empty_pattern(len(histories)))[0]

    def cross_ranks(self, histories: Histories, other: "Scorer", theirs: Histories, length: int) -> list[CrossRanks]:
        """Each user's list from this ranker in the ranking from the other, and then the other way round."""
        listed, placed = self.top_n(histories, length).objects, []
        for ranker, there in ((other, theirs), (self, histories)):
            left = (listed >= 0) & ~search_sorted_keys(entry_keys(there.excluded), list_keys(listed))[1]
            placed.append(CrossRanks(listed, np.full(listed.shape, np.nan)))
            targets = Csr(indptr_from_lengths(left.sum(axis=1)), listed[left])
            (listed, _), placed[-1].ranks[left] = ranker.rank(there, length, targets)
        return placed


def split_users(
    sides: Sequence[tuple[Scorer, Histories]], bytes_per_user: int, resources: Resources, seconds: float = 2
) -> Iterator[tuple[int, int]]:
    """Runs of users that fit an eighth of the budget, and take about this long unless similarities are recomputed."""
    recomputes = any(ranker.recomputes for ranker, _ in sides)
    # Summing needs only a weight for each link; the other rankers make a few copies.
    sizes = (
        sum(np.diff(histories.history.indptr) for _, histories in sides) * (8 if recomputes else 40) + bytes_per_user
    )
    limits = [(np.asarray(sizes), resources.budget / 8)]
    if not recomputes:
        terms = np.sum([ranker.count_terms(histories) for ranker, histories in sides], axis=0)
        limits.append((terms, seconds * TERMS_PER_SECOND * resources.thread_count))
    return split_by_cost(*limits)


class ByDegree:
    """The objects in falling order of degree, less those that each user has seen."""

    def __init__(self, degrees: NDArray[Any], seen: Csr) -> None:
        self._degrees, self._seen, self._best_first = degrees, seen, np.argsort(-degrees, kind="stable")
        place_of = np.empty(len(degrees), np.int64)
        place_of[self._best_first] = np.arange(len(degrees))
        self._seen_places = np.sort(entry_rows(seen) << 32 | place_of[seen.indices])

    def first(self, length: int) -> NDArray[np.int32]:
        """users x length, padded with -1. An object of degree 0 is never listed."""
        starts, wanted = self._seen.indptr, np.arange(length)
        # The j-th unseen object is pushed back by each seen one that has at most j unseen ones before it.
        unseen_before = self._seen_places - (np.arange(starts[-1]) - starts[entry_rows(self._seen)])
        keys = np.arange(len(starts) - 1)[:, None] << 32 | wanted
        places = wanted + np.searchsorted(unseen_before, keys, side="right") - starts[:-1, None]
        offered = np.append(self._best_first[: np.count_nonzero(self._degrees > 0)], -1).astype(np.int32)
        return offered[np.minimum(places, len(offered) - 1)]

    def mid_ranks(self, targets: Csr, all_tie: NDArray[np.bool_]) -> NDArray[np.float64]:
        users, falling, wanted = entry_rows(targets), -self._degrees[self._best_first], -self._degrees[targets.indices]
        above = np.where(all_tie[users], 0, falling.searchsorted(wanted))
        reaching = np.where(all_tie[users], len(falling), falling.searchsorted(wanted, "right"))
        seen = sum(self._seen_places.searchsorted(users << 32 | each) for each in (above, reaching))
        ranks: NDArray[np.float64] = (above + reaching - (seen - 2 * self._seen.indptr[users]) + 1) / 2
        return ranks


class PopularityScorer(Scorer):
    def __init__(self, degrees: NDArray[Any], *, to_everyone: bool = False) -> None:
        """The degrees may be raised to a power, as (k_a k_b)^p is k_a^p k_b^p.

        Under `pa` an empty history scores 0 and gets no list. With `to_everyone` it gets one, as from the baseline.
        """
        self._to_everyone = to_everyone
        self._degrees, self.width = degrees.astype(np.float64), len(degrees)

    def count_terms(self, histories: Histories) -> NDArray[Any]:
        return 100 * np.diff(histories.excluded.indptr)

    def _given(self, histories: Histories) -> NDArray[np.float64]:
        return histories.weights * self._degrees[histories.history.indices]

    def rank(self, histories: Histories, length: int, targets: Csr) -> tuple[TopN, NDArray[np.float64]]:
        degrees = self._degrees if histories.factors is None else self._degrees * histories.factors
        totals = np.bincount(entry_rows(histories.history), self._given(histories), len(histories))
        if self._to_everyone:
            totals = np.ones_like(totals)
        order = ByDegree(degrees, histories.excluded)
        objects = np.where(totals[:, None] > 0, order.first(length), np.int32(-1))
        scores = np.where(objects >= 0, totals[:, None] * degrees[objects], 0.0)
        return TopN(objects, scores), order.mid_ranks(targets, totals == 0)

    def explain(self, histories: Histories, listed: NDArray[np.int32], count: int) -> NDArray[np.int32]:
        had, given = histories.history, self._given(histories)
        wanted = had.indptr[:-1, None] + np.arange(count)
        objects = np.append(np.where(given > 0, had.indices, -1)[np.lexsort((-given, entry_rows(had)))], -1)
        most_popular = objects[np.where(wanted < had.indptr[1:, None], wanted, -1)]
        return np.where(listed[:, :, None] >= 0, most_popular[:, None, :], -1).astype(np.int32)
