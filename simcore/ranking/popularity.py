"""Ranking by `pa`. Every user gets the objects in order of degree, so no score has to be summed."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from simcore.data.csr import CsrPattern, entry_rows
from simcore.ranking.rankers import Histories, Ranker, Top


class ByDegree:
    """The objects in falling order of degree, less those that each user has seen."""

    def __init__(self, degrees: NDArray[Any], seen: CsrPattern) -> None:
        self._degrees, self._seen, self._best_first = degrees, seen, np.argsort(-degrees, kind="stable")
        place_of = np.empty(len(degrees), np.int64)
        place_of[self._best_first] = np.arange(len(degrees))
        self._seen_places = np.sort(entry_rows(seen) << 32 | place_of[seen.columns])

    def first(self, length: int) -> NDArray[np.int32]:
        """users x length, padded with -1. An object of degree 0 is never listed."""
        starts, wanted = self._seen.starts, np.arange(length)
        # The j-th unseen object is pushed back by each seen one that has at most j unseen ones before it.
        unseen_before = self._seen_places - (np.arange(starts[-1]) - starts[entry_rows(self._seen)])
        keys = np.arange(len(starts) - 1)[:, None] << 32 | wanted
        places = wanted + np.searchsorted(unseen_before, keys, side="right") - starts[:-1, None]
        offered = np.append(self._best_first[: np.count_nonzero(self._degrees > 0)], -1).astype(np.int32)
        return offered[np.minimum(places, len(offered) - 1)]

    def mid_ranks(self, targets: CsrPattern, all_tie: NDArray[np.bool_]) -> NDArray[np.float64]:
        users, falling, wanted = entry_rows(targets), -self._degrees[self._best_first], -self._degrees[targets.columns]
        above = np.where(all_tie[users], 0, falling.searchsorted(wanted))
        reaching = np.where(all_tie[users], len(falling), falling.searchsorted(wanted, "right"))
        seen = sum(self._seen_places.searchsorted(users << 32 | each) for each in (above, reaching))
        ranks: NDArray[np.float64] = (above + reaching - (seen - 2 * self._seen.starts[users]) + 1) / 2
        return ranks


class PopularityRanker(Ranker):
    def __init__(self, degrees: NDArray[Any], *, to_everyone: bool = False) -> None:
        """The degrees may be raised to a power, as (k_a k_b)^p is k_a^p k_b^p.

        Under `pa` an empty history scores 0 and gets no list. With `to_everyone` it gets one, as from the baseline.
        """
        self._to_everyone = to_everyone
        self._degrees, self.width = degrees.astype(np.float64), len(degrees)

    def terms(self, histories: Histories) -> NDArray[Any]:
        return 100 * np.diff(histories.seen.starts)

    def _given(self, histories: Histories) -> NDArray[np.float64]:
        return histories.weights * self._degrees[histories.had.columns]

    def standings(self, histories: Histories, length: int, targets: CsrPattern) -> tuple[Top, NDArray[np.float64]]:
        degrees = self._degrees if histories.factors is None else self._degrees * histories.factors
        totals = np.bincount(entry_rows(histories.had), self._given(histories), len(histories))
        if self._to_everyone:
            totals = np.ones_like(totals)
        order = ByDegree(degrees, histories.seen)
        objects = np.where(totals[:, None] > 0, order.first(length), np.int32(-1))
        scores = np.where(objects >= 0, totals[:, None] * degrees[objects], 0.0)
        return Top(objects, scores), order.mid_ranks(targets, totals == 0)

    def reasons(self, histories: Histories, listed: NDArray[np.int32], count: int) -> NDArray[np.int32]:
        had, given = histories.had, self._given(histories)
        wanted = had.starts[:-1, None] + np.arange(count)
        objects = np.append(np.where(given > 0, had.columns, -1)[np.lexsort((-given, entry_rows(had)))], -1)
        most_popular = objects[np.where(wanted < had.starts[1:, None], wanted, -1)]
        return np.where(listed[:, :, None] >= 0, most_popular[:, None, :], -1).astype(np.int32)
