"""How well lists made from training links find the held-out ones."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from simcore.catalog.specs import Selection
from simcore.data.csr import CsrPattern, CsrRows, entry_rows, picked_rows, some_rows
from simcore.errors import InputError
from simcore.options.records import Resources
from simcore.ranking.model import Model
from simcore.ranking.popularity import PopularityRanker
from simcore.ranking.rankers import Histories, Ranker, blocks_for
from simcore.ranking.row_sources import MatrixRows
from simcore.ranking.sum_rankers import RowRanker
from simcore.sampling.holdouts import Holdout
from simcore.sampling.splits import Splitter

METRICS = ("ranking_score", "precision", "recall", "user_recall", "ndcg", "coverage", "diversity", "popularity")
BASELINES = ("popularity", "history", "recent")
_COMPARED_AT_ONCE = 2**18


class Accuracy(NamedTuple):
    figures: dict[str, float | None]
    by_user: dict[str, NDArray[np.float64]]
    """`precision`, `user_recall` and `ndcg` for each of the evaluator's users."""


class HoldoutEvaluator:
    """The users with a held-out link, or a seeded sample of them."""

    def __init__(
        self,
        holdout: Holdout,
        length: int,
        resources: Resources,
        *,
        sample_users: int | None = None,
        seed: int = 0,
        with_ranks: bool = True,
    ) -> None:
        """A larger sample holds every smaller one. Without ranks, `ranking_score` is None, which is quicker."""
        self.holdout = holdout
        self.training, self.users = holdout.training, np.flatnonzero(holdout.held_out.user_degrees)
        if sample_users is not None and sample_users < len(self.users):
            self.users = Splitter(self.training, seed, resources).some_users(self.users, sample_users)
        self.histories = Histories.of(self.training, self.users, holdout.include_seen, holdout.seen)
        self._wanted = picked_rows(CsrPattern(holdout.held_out.user_starts, holdout.held_out.link_objects), self.users)
        self._length, self.resources, self._with_ranks = length, resources, with_ranks

    def of_model(self, model: Model, seed: int) -> Accuracy:
        return self.of_ranker(model.ranker(self.training, self.histories, seed, self.resources))

    def of_ranker(
        self, ranker: Ranker, weights: NDArray[np.float64] | None = None, factors: NDArray[np.float64] | None = None
    ) -> Accuracy:
        """`weights` multiply the row of each entry of `histories.had`, and `factors` the column of each object."""
        histories = replace(self.histories.weighted(weights), factors=factors)
        wanted, users = self._wanted, len(self.users)
        length = min(self._length, ranker.width)
        discounts = 1 / np.log2(np.arange(length) + 2)
        ranks, gains, hits = np.empty(len(wanted.columns)), np.empty(users), np.empty(users)
        times_listed = np.zeros(ranker.width, np.int64)
        for first, stop in blocks_for([(ranker, histories)], 60 * length, self.resources):
            block, targets = histories.between(first, stop), some_rows(wanted, first, stop)
            if self._with_ranks:
                (listed, _), found = ranker.standings(block, length, targets)
                ranks[wanted.starts[first] : wanted.starts[stop]] = found
            else:
                listed = ranker.best(block, length).objects
            hit = _hits(listed, targets)
            hits[first:stop], gains[first:stop] = hit.sum(axis=1), (hit * discounts).sum(axis=1)
            times_listed += np.bincount(listed.ravel() + 1, minlength=ranker.width + 1)[1:]
        candidates, counts = ranker.width - np.diff(histories.seen.starts), np.diff(wanted.starts)
        by_user = {
            "precision": hits / self._length,
            "user_recall": hits / counts,
            "ndcg": gains / np.cumsum(discounts)[np.minimum(counts, length) - 1],
        }
        common, listings = float((times_listed * (times_listed - 1.0)).sum()), int(times_listed.sum())
        figures = {
            "ranking_score": float((ranks / candidates[entry_rows(wanted)]).mean()) if self._with_ranks else None,
            "precision": int(hits.sum()) / (self._length * users),
            "recall": int(hits.sum()) / len(wanted.columns),
            "user_recall": float(by_user["user_recall"].mean()),
            "ndcg": float(by_user["ndcg"].mean()),
            "coverage": int(np.count_nonzero(times_listed)) / ranker.width,
            "diversity": 1 - common / (users * (users - 1)) / self._length if users > 1 else None,
            "popularity": int((times_listed * self.training.object_degrees).sum()) / listings if listings else None,
        }
        return Accuracy(figures, by_user)


def _hits(listed: NDArray[np.int32], targets: CsrPattern) -> NDArray[np.bool_]:
    """Marks the listed objects that are among their user's targets."""
    users, hits = entry_rows(targets), np.zeros(listed.shape, np.bool_)
    step = max(1, _COMPARED_AT_ONCE // listed.shape[1])
    for some in (slice(first, first + step) for first in range(0, len(users), step)):
        found, places = np.divmod(np.flatnonzero(listed[users[some]] == targets.columns[some, None]), listed.shape[1])
        hits[users[some][found], places] = True
    return hits


def refuse_baseline_names(selection: Selection) -> None:
    """Refuse a user's own measure that has the name of a baseline, whose row it would share."""
    for spec in selection.specs:
        if spec.key.lower() in BASELINES:
            raise InputError(f"Your function cannot be called {spec.key!r} here, as a baseline is. Rename it.")


def popularity_baseline(evaluator: HoldoutEvaluator) -> Accuracy:
    """Offer the objects with the most users to everyone, also to a user without a training link."""
    return evaluator.of_ranker(PopularityRanker(evaluator.training.object_degrees, to_everyone=True))


def repeat_baseline(evaluator: HoldoutEvaluator) -> Accuracy:
    """What the user already has: the most often repeated first, and of those the most popular."""
    training, repeats, had = evaluator.training, evaluator.holdout.repeats, evaluator.histories.had
    degrees, count = training.object_degrees, len(training.objects)
    weights = degrees[had.columns] / (degrees.max() + 1)
    weights += 1 if repeats is None else repeats[np.isin(training.link_users(), evaluator.users)]
    itself = MatrixRows(CsrRows(np.arange(count + 1), np.arange(count, dtype=np.int32), np.ones(count)))
    return evaluator.of_ranker(RowRanker(itself, evaluator.histories, evaluator.resources), weights)
