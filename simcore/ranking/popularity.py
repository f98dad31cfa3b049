"""Ranking by `pa`. Every user gets the objects in order of degree, so no score has to be summed."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from simcore.data.csr import CsrPattern, entry_rows
from simcore.ranking.rankers import Histories, Ranker, Scores, Top


class PopularityRanker(Ranker):
    def __init__(self, degrees: NDArray[Any]) -> None:
        """The degrees may be raised to a power, as (k_a k_b)^p is k_a^p k_b^p."""
        self.degrees, self.width = degrees, len(degrees)
        self.best_first = np.argsort(-degrees, kind="stable")
        self.place_of = np.argsort(self.best_first)
        self.falling = -degrees[self.best_first]

    def costs(self, histories: Histories) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        lengths = np.diff(histories.seen.starts)
        return 4 * lengths, 100 * lengths

    def scores(self, histories: Histories) -> Scores:
        return _PopularityScores(self, histories)

    def places(self, pattern: CsrPattern) -> NDArray[np.int64]:
        """Each entry as its row and its place in the order of degree, ascending."""
        return np.sort(entry_rows(pattern) << 32 | self.place_of[pattern.columns])

    def reasons(self, histories: Histories, listed: NDArray[np.int32], count: int) -> NDArray[np.int32]:
        starts = histories.had.starts
        wanted = starts[:-1, None] + np.arange(count)
        objects = np.append(self.best_first[self.places(histories.had) & 0xFFFFFFFF], -1)
        most_popular = objects[np.where(wanted < starts[1:, None], wanted, -1)]
        return np.where(listed[:, :, None] >= 0, most_popular[:, None, :], -1).astype(np.int32)


class _PopularityScores(Scores):
    def __init__(self, ranker: PopularityRanker, histories: Histories) -> None:
        self._ranker, self.histories, self._seen = ranker, histories, histories.seen
        self._weights = np.bincount(entry_rows(histories.had), ranker.degrees[histories.had.columns], len(histories))
        self._places = ranker.places(histories.seen)

    def standings(self, length: int, targets: CsrPattern) -> tuple[Top, NDArray[np.float64]]:
        return self.best(length), self._mid_ranks(targets)

    def best(self, length: int) -> Top:
        ranker, starts = self._ranker, self._seen.starts
        # The j-th unseen object is pushed back by each seen one that has at most j unseen ones before it.
        unseen_before = self._places - (np.arange(len(self._places)) - starts[entry_rows(self._seen)])
        wanted = np.arange(min(length, ranker.width))
        keys = np.arange(len(self._weights))[:, None] << 32 | wanted
        places = wanted + np.searchsorted(unseen_before, keys, side="right") - starts[:-1, None]
        objects = ranker.best_first[np.minimum(places, ranker.width - 1)]
        scores: NDArray[Any] = (
            (places < ranker.width) * self._weights[:, None] * ranker.degrees[objects].astype(np.float64)
        )
        return Top(np.where(scores > 0, objects, -1).astype(np.int32), scores)

    def _mid_ranks(self, targets: CsrPattern) -> NDArray[np.float64]:
        ranker, users = self._ranker, entry_rows(targets)
        unseen = []
        for side, tying_all in (("left", 0), ("right", ranker.width)):
            places = np.searchsorted(ranker.falling, -ranker.degrees[targets.columns], side=side)  # type: ignore[call-overload]
            places[self._weights[users] == 0] = tying_all
            unseen.append(places - (np.searchsorted(self._places, users << 32 | places) - self._seen.starts[users]))
        ranks: NDArray[np.float64] = (unseen[0] + 1 + unseen[1]) / 2
        return ranks
