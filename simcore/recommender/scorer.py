"""The interface of a scorer, which ranks the objects for blocks of users, and its simplest case, popularity.

The scorers that add up similarities are in sum_scorers.py.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from simcore.data.csr import Csr, empty_pattern, entry_rows, pair_keys
from simcore.options.records import Resources
from simcore.recommender.histories import Histories
from simcore.runtime.tasks import split_by_cost

TERMS_PER_SECOND = 2e9
"""Roughly how many terms of a score one thread adds in a second."""
_BUDGET_SHARE_OF_USERS = 1 / 8
# A scorer that computes similarities again for each block needs only a weight for each link. Others make a few copies.
_BYTES_PER_WEIGHT, _BYTES_PER_LINK = 8, 40
_TERMS_PER_EXCLUDED_OBJECT = 100


class TopN(NamedTuple):
    """Lists, with a row for each user, best first. A short list is padded with the object -1 and the score 0."""

    objects: NDArray[np.int32]
    scores: NDArray[np.float64]


class Scorer(ABC):
    """Ranks all objects for users, given their histories."""

    width: int
    """The number of objects."""
    recomputes = False
    """Whether each call computes similarities again, so that larger blocks of users pay."""

    @abstractmethod
    def rank(self, histories: Histories, length: int, targets: Csr) -> tuple[TopN, NDArray[np.float64]]:
        """Return each user's list, and the mid-rank, from 1, of each of that user's `targets`.

        `length` is at most `width`, and no target is excluded.
        """

    @abstractmethod
    def explain(self, histories: Histories, listed: NDArray[np.int32], count: int) -> NDArray[np.int32]:
        """Return, for each listed object, the `count` objects of the user that gave it most, padded with -1."""

    @abstractmethod
    def count_terms(self, histories: Histories) -> NDArray[Any]:
        """Estimate the work for each user, in terms added."""

    def top_n(self, histories: Histories, length: int) -> TopN:
        """Return each user's list."""
        return self.rank(histories, length, empty_pattern(len(histories)))[0]


def split_users(
    sides: Sequence[tuple[Scorer, Histories]], bytes_per_user: int, resources: Resources, seconds: float = 2
) -> Iterator[tuple[int, int]]:
    """Yield ranges of users that fit the memory budget, and take about this many seconds.

    Each side scores the same users. Where similarities are computed again for each range, only memory limits it.
    """
    recomputes = any(scorer.recomputes for scorer, _ in sides)
    link_counts = np.sum([np.diff(histories.history.indptr) for _, histories in sides], axis=0)
    sizes = link_counts * (_BYTES_PER_WEIGHT if recomputes else _BYTES_PER_LINK) + bytes_per_user
    limits = [(sizes, resources.budget * _BUDGET_SHARE_OF_USERS)]
    if not recomputes:
        terms = np.sum([scorer.count_terms(histories) for scorer, histories in sides], axis=0)
        limits.append((terms, seconds * TERMS_PER_SECOND * resources.thread_count))
    return split_by_cost(*limits)


class PopularityScorer(Scorer):
    """Ranks by `pa`, k_a k_b. Every user gets the objects in falling order of degree, so nothing has to be summed."""

    def __init__(self, degrees: NDArray[Any], *, to_everyone: bool = False) -> None:
        """The degrees may be raised to a power, as (k_a k_b)^p is k_a^p k_b^p.

        Under `pa` an empty history scores 0 and gets no list. With `to_everyone` it gets one, as from the baseline.
        """
        self._degrees = degrees.astype(np.float64)
        self._to_everyone = to_everyone
        self.width = len(degrees)

    def rank(self, histories: Histories, length: int, targets: Csr) -> tuple[TopN, NDArray[np.float64]]:
        """Return the lists and the targets' mid-ranks, from one order of all objects less each user's excluded ones."""
        degrees = self._degrees if histories.factors is None else self._degrees * histories.factors
        totals: NDArray[Any]
        if self._to_everyone:
            totals = np.ones(len(histories))
        else:
            totals = np.bincount(entry_rows(histories.history), self._weighted_degrees(histories), len(histories))
        order = np.argsort(-degrees, kind="stable")
        position_of = np.empty_like(order)
        position_of[order] = np.arange(len(order))
        indptr = histories.excluded.indptr
        excluded_users = entry_rows(histories.excluded)
        excluded_keys = np.sort(pair_keys(excluded_users, position_of[histories.excluded.indices]))

        # The j-th object of a list is pushed back by each excluded one that has at most j allowed ones before it.
        allowed_before = excluded_keys - (np.arange(indptr[-1]) - indptr[excluded_users])
        slots = pair_keys(np.arange(len(histories))[:, None], np.arange(length))
        positions = np.arange(length) + np.searchsorted(allowed_before, slots, side="right") - indptr[:-1, None]
        offered = np.append(order[: np.count_nonzero(degrees > 0)], -1).astype(np.int32)
        objects = np.where(totals[:, None] > 0, offered[np.minimum(positions, len(offered) - 1)], np.int32(-1))
        scores = np.where(objects >= 0, totals[:, None] * degrees[objects], 0.0)

        users = entry_rows(targets)
        all_tie = totals[users] == 0
        ascending, wanted = -degrees[order], -degrees[targets.indices]
        above = np.where(all_tie, 0, ascending.searchsorted(wanted))
        reaching = np.where(all_tie, len(order), ascending.searchsorted(wanted, "right"))
        above -= excluded_keys.searchsorted(pair_keys(users, above)) - indptr[users]
        reaching -= excluded_keys.searchsorted(pair_keys(users, reaching)) - indptr[users]
        return TopN(objects, scores), (above + reaching + 1) / 2

    def explain(self, histories: Histories, listed: NDArray[np.int32], count: int) -> NDArray[np.int32]:
        """Return the user's most popular objects, which are the reasons for every listed object."""
        history = histories.history
        terms = self._weighted_degrees(histories)
        by_term = np.where(terms > 0, history.indices, -1)[np.lexsort((-terms, entry_rows(history)))]
        entries = history.indptr[:-1, None] + np.arange(count)
        reasons = np.append(by_term, -1)[np.where(entries < history.indptr[1:, None], entries, -1)]
        return np.where(listed[:, :, None] >= 0, reasons[:, None, :], -1).astype(np.int32)

    def count_terms(self, histories: Histories) -> NDArray[Any]:
        """Estimate the work, which goes to skipping the excluded objects."""
        return _TERMS_PER_EXCLUDED_OBJECT * np.diff(histories.excluded.indptr)

    def _weighted_degrees(self, histories: Histories) -> NDArray[np.float64]:
        return histories.weights * self._degrees[histories.history.indices]
