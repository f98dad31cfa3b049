"""How well lists made from training links find the held-out ones."""

import numpy as np

from simcore.data.csr import entry_keys, entry_rows, places_in, some_rows
from simcore.data.network import Network
from simcore.options.records import Resources
from simcore.ranking.model import Model
from simcore.ranking.rankers import Histories, Ranker, blocks_for

METRICS = ("ranking_score", "precision", "recall", "ndcg", "coverage", "diversity", "popularity")


class HoldoutEvaluator:
    """The users with a held-out link. The two networks have the same users and objects, and no link in common."""

    def __init__(self, training: Network, held_out: Network, length: int, resources: Resources) -> None:
        users = np.flatnonzero(held_out.user_degrees)
        self.training, self.histories = training, Histories.of(training, users)
        self._wanted, self._length, self._resources = Histories.of(held_out, users).had, length, resources

    def of_model(self, model: Model, seed: int) -> dict[str, float | None]:
        return self.figures(model.ranker(self.training, self.histories, seed, self._resources))

    def figures(self, ranker: Ranker) -> dict[str, float | None]:
        users, width, wanted = len(self.histories), ranker.width, self._wanted
        length = min(self._length, width)
        discounts = 1 / np.log2(np.arange(length) + 2)
        ranks, gains, times_listed, hits = (
            np.empty(len(wanted.columns)),
            np.empty(users),
            np.zeros(width, np.int64),
            0,
        )
        for first, stop in blocks_for([ranker], [self.histories], 60 * length, self._resources):
            scores, targets = ranker.scores(self.histories.between(first, stop)), some_rows(wanted, first, stop)
            (listed, _), ranks[wanted.starts[first] : wanted.starts[stop]] = scores.standings(length, targets)
            hit = places_in(entry_keys(targets), np.arange(stop - first)[:, None] << 32 | listed)[1] & (listed >= 0)
            hits += int(hit.sum())
            gains[first:stop] = (hit * discounts).sum(axis=1)
            np.add.at(times_listed, listed[listed >= 0], 1)
        candidates = width - np.diff(self.histories.seen.starts)
        ideal = np.cumsum(discounts)[np.minimum(np.diff(wanted.starts), length) - 1]
        common, listings = float((times_listed * (times_listed - 1.0)).sum()), int(times_listed.sum())
        return {
            "ranking_score": float((ranks / candidates[entry_rows(wanted)]).mean()),
            "precision": hits / (self._length * users),
            "recall": hits / len(wanted.columns),
            "ndcg": float((gains / ideal).mean()),
            "coverage": int(np.count_nonzero(times_listed)) / width,
            "diversity": 1 - common / (users * (users - 1)) / self._length if users > 1 else None,
            "popularity": int((times_listed * self.training.object_degrees).sum()) / listings if listings else None,
        }
