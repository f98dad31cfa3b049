"""How well lists that are made from training links find the held-out ones.

`HoldoutEvaluator` scores one recommender on one hold-out. `evaluate_models` makes the table of `evaluate`: several
models and the baselines, on the same hold-outs. A one-mode network also gets the AUC of link prediction.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simcore.data.alignment import count_distinct_links, link_keys, locate_ids
from simcore.data.csr import (
    Csr,
    Positions,
    entry_rows,
    pair_keys,
    search_sorted_keys,
    slice_rows,
    split_pair_keys,
    take_rows,
)
from simcore.data.filters import report_filters
from simcore.data.ids import Ids
from simcore.data.network import Network
from simcore.data.table import Row, average_rows, descending_key
from simcore.data.timeline import has_all_times
from simcore.engine.backends import wall_seconds
from simcore.log import log, progress
from simcore.options.records import Resources
from simcore.recommender.baselines import BASELINES, make_baseline_scorer, weigh_for_baseline
from simcore.recommender.effort import TARGET_ERROR, EvaluationPlan
from simcore.recommender.histories import Histories
from simcore.recommender.model import Model
from simcore.recommender.recency import Recency, TimeOptions
from simcore.recommender.row_sources import RowSource
from simcore.recommender.scorer import TERMS_PER_SECOND, Scorer, split_users
from simcore.sampling.holdouts import Holdout, HoldoutSplitter
from simcore.sampling.precision import count_needed_repeats
from simcore.sampling.splits import Splitter
from simcore_fallback.ranking import round_scores

METRICS = ("ranking_score", "precision", "recall", "user_recall", "ndcg", "coverage", "diversity", "popularity")
USER_METRICS = ("precision", "user_recall", "ndcg")
"""Those that are means over users, and so have a standard error."""
BREAKDOWN = (
    "returning_users",
    "new_users",
    *(f"{kind}_{name}" for kind in ("returning", "new") for name in USER_METRICS),
)
"""The number of tested users with and without a training link, and their figures."""
_COMPARED_AT_ONCE = 2**18
_BYTES_PER_LISTED_OBJECT = 60

Accuracy = tuple[Row, dict[str, NDArray[np.float64]]]
"""The METRICS and the BREAKDOWN, and each of the USER_METRICS for each user."""


class HoldoutEvaluator:
    """Scores recommenders on the users who have a held-out link, or on a seeded sample of them."""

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
        self._length, self._resources, self._with_ranks = length, resources, with_ranks
        self.training = holdout.training
        self.users = np.flatnonzero(holdout.held_out.user_degrees)
        if sample_users is not None and sample_users < len(self.users):
            self.users = Splitter(self.training, seed).choose_users(self.users, sample_users)
        self.histories = Histories.of(self.training, self.users, holdout.include_seen, holdout.seen)
        self._recency = Recency(self.training)
        self._targets = take_rows(Csr(holdout.held_out.user_starts, holdout.held_out.link_objects), self.users)

    def get_histories(self, time: TimeOptions, fill: bool) -> Histories:
        """Return the tested users' histories under these options."""
        histories = replace(self.histories, fill_counts=self.training.object_degrees if fill else None)
        return self._recency.apply(histories, self.users, time)

    def evaluate_model(self, model: Model, time: TimeOptions, fill: bool, seed: int) -> Accuracy:
        """Fit a model to the training links, and return its accuracy."""
        histories = self.get_histories(time, fill)
        return self.evaluate_scorer(model.make_scorer(self.training, histories, seed, self._resources), histories)

    def evaluate_baseline(self, name: str, half_life: str | float | None) -> Accuracy:
        """Return a baseline's accuracy. `half_life` is that of `recent`."""
        histories = weigh_for_baseline(name, self.training, self.histories, self.users)
        scorer = make_baseline_scorer(name, self.training, half_life, histories, self._resources)
        return self.evaluate_scorer(scorer, histories)

    def evaluate_scorer(self, scorer: Scorer, histories: Histories) -> Accuracy:
        """Return a scorer's accuracy with these histories of the tested users."""
        targets, user_count = self._targets, len(self.users)
        length = min(self._length, scorer.width)
        discounts = 1 / np.log2(np.arange(length) + 2)
        ranks = np.empty(len(targets.indices))
        dcg, hits = np.empty((2, user_count))
        times_listed = np.zeros(scorer.width, np.int64)
        for first, stop in split_users([(scorer, histories)], _BYTES_PER_LISTED_OBJECT * length, self._resources):
            block, block_targets = histories.slice_users(first, stop), slice_rows(targets, first, stop)
            if self._with_ranks:
                lists, ranks[targets.indptr[first] : targets.indptr[stop]] = scorer.rank(block, length, block_targets)
            else:
                lists = scorer.top_n(block, length)
            block.fill_short_lists(lists.objects)
            is_hit = _mark_hits(lists.objects, block_targets)
            hits[first:stop] = is_hit.sum(axis=1)
            dcg[first:stop] = (is_hit * discounts).sum(axis=1)
            times_listed += np.bincount(lists.objects.ravel() + 1, minlength=scorer.width + 1)[1:]

        target_counts = np.diff(targets.indptr)
        ideal_dcg = np.cumsum(discounts)[np.minimum(target_counts, length) - 1]  # every held-out link has a gain of 1
        by_user = {
            "precision": hits / self._length,
            "user_recall": hits / target_counts,
            "ndcg": dcg / ideal_dcg,
        }
        metrics: Row = dict.fromkeys(METRICS)
        if self._with_ranks:
            ranking_lengths = scorer.width - np.diff(histories.excluded.indptr)
            metrics["ranking_score"] = float((ranks / ranking_lengths[entry_rows(targets)]).mean())
        metrics["precision"] = int(hits.sum()) / (self._length * user_count)
        metrics["recall"] = int(hits.sum()) / len(targets.indices)
        metrics["user_recall"] = float(by_user["user_recall"].mean())
        metrics["ndcg"] = float(by_user["ndcg"].mean())
        metrics["coverage"] = int(np.count_nonzero(times_listed)) / scorer.width
        if user_count > 1:
            shared_listings = float((times_listed * (times_listed - 1.0)).sum())
            metrics["diversity"] = 1 - shared_listings / (user_count * (user_count - 1)) / self._length
        if times_listed.any():
            metrics["popularity"] = int((times_listed * self.training.object_degrees).sum()) / int(times_listed.sum())
        is_new = self.training.user_degrees[self.users] == 0
        for kind, members in (("returning", ~is_new), ("new", is_new)):
            metrics[f"{kind}_users"] = int(members.sum())
            for name, values in by_user.items():
                metrics[f"{kind}_{name}"] = float(values[members].mean()) if members.any() else None
        return metrics, by_user


def _list_baselines(holdouts: HoldoutSplitter, training: Network, time: TimeOptions) -> list[str]:
    """Return the baselines that suit these hold-outs. `recent` says little about links that are held out at random."""
    has_recent = has_all_times(training) and (holdouts.fixed is not None or time.trend is not None)
    suits = {"recent": has_recent, "history": holdouts.include_seen}
    return [name for name in BASELINES if suits.get(name, True)]


def compute_errors(by_user: dict[str, NDArray[np.float64]]) -> Row:
    """Return the standard error of each of the USER_METRICS, on one hold-out."""
    values = np.array([by_user[name] for name in USER_METRICS])
    return _name_errors(values / values.shape[1], np.full(values.shape[1], 1 / values.shape[1]), "error")


def evaluate_models(
    holdouts: HoldoutSplitter,
    network: Network,
    plan: EvaluationPlan,
    models: Sequence[Model],
    time: TimeOptions,
    fill: bool,
    length: int,
    seed: int,
    resources: Resources,
) -> list[Row]:
    """Return a row for each model and baseline, the most precise first. `network` is the whole input, filtered."""
    splitter = Splitter(holdouts.network, seed)
    tally = None
    repeats = plan.max_repeats
    seconds = wall_seconds(plan.terms / TERMS_PER_SECOND, resources)
    cheaper = "Leave out --exact and --repeats, or use --top-k=100 or fewer --measures."
    with progress("Evaluating", repeats * len(models), seconds=seconds, cheaper=cheaper) as advance:
        for repeat in range(plan.max_repeats):
            holdout = holdouts.holdout(splitter, repeat)
            evaluator = HoldoutEvaluator(holdout, length, resources, sample_users=plan.users, seed=seed)
            if tally is None:
                _report_holdout(holdout, len(evaluator.users))
                tally = _AccuracyTally(holdout.training.users, network.one_mode)
            accuracies = {}
            for model in models:
                accuracies[model.spec.key] = evaluator.evaluate_model(model, time, fill, seed)
                if network.one_mode:
                    source = None if model.is_popularity else model.make_rows(holdout.training, seed, resources)
                    accuracies[model.spec.key][0]["auc"] = compute_auc(source, holdout)
                advance(1)
            for name in _list_baselines(holdouts, holdout.training, time):
                accuracies[name] = evaluator.evaluate_baseline(name, time.trend)
            if network.one_mode:
                accuracies["popularity"][0]["auc"] = compute_auc(None, holdout)
            tally.add(accuracies, evaluator)
            if repeat == 0 and plan.stops_early:
                best = tally.make_rows()[0]
                repeats = count_needed_repeats(1, best["ndcg_error"] or 0, TARGET_ERROR * best["ndcg"], repeats)
            if repeat + 1 == repeats:
                break
    assert tally is not None
    return tally.make_rows()


class _AccuracyTally:
    """Collects the accuracies of several recommenders over repeated hold-outs."""

    def __init__(self, users: Ids, with_auc: bool) -> None:
        self._users = users
        self._names = [*METRICS, *(["auc"] if with_auc else []), *BREAKDOWN]
        self._metrics_by_repeat: dict[str, list[Row]] = defaultdict(list)
        # For each repeat: the scored users; and for each recommender, their parts in the means of the USER_METRICS.
        self._scored: list[Positions] = []
        self._contributions: dict[str, list[NDArray[np.float64]]] = defaultdict(list)

    def add(self, accuracies: dict[str, Accuracy], evaluator: HoldoutEvaluator) -> None:
        """Add one hold-out. Each has the same users, but in an order of its own."""
        users = locate_ids(evaluator.training.users, self._users)[evaluator.users]
        self._scored.append(users)
        for key, (metrics, by_user) in accuracies.items():
            self._metrics_by_repeat[key].append({"auc": None} | metrics)
            self._contributions[key].append(np.array([by_user[name] for name in USER_METRICS]) / len(users))

    def make_rows(self) -> list[Row]:
        """Return the means so far, the most precise first, with their errors and their differences from the first."""
        repeats = len(self._scored)
        users = np.unique(np.concatenate(self._scored), return_inverse=True)[1]

        def average_by_user(parts: NDArray[np.float64]) -> NDArray[np.float64]:
            return np.array([np.bincount(users, row) for row in np.atleast_2d(parts)]) / repeats

        (shares,) = average_by_user(np.concatenate([np.full(len(each), 1 / len(each)) for each in self._scored]))
        rows = [
            {"measure": key, **average_rows(runs, self._names), "repeats": repeats}
            for key, runs in self._metrics_by_repeat.items()
        ]
        rows.sort(key=descending_key("precision"))
        best = average_by_user(np.hstack(self._contributions[rows[0]["measure"]]))
        for row in rows:
            own = average_by_user(np.hstack(self._contributions[row["measure"]]))
            for name, differences in zip(USER_METRICS, own - best, strict=True):
                row[f"{name}_difference"] = float(differences.sum())
            row |= _name_errors(own - best, shares, "difference_error") | _name_errors(own, shares, "error")
        return rows


def compute_auc(source: RowSource | None, holdout: Holdout) -> float | None:
    """Return the chance that a held-out link of a one-mode network outscores a pair of nodes with no link.

    As in the literature on link prediction, a pair's score is its similarity. Without a source it is `pa`. Pairs are
    ordered, so under an asymmetric measure each direction of a link counts half. A tie counts half too.
    """
    held_out = link_keys(holdout.held_out)
    linked = np.union1d(link_keys(holdout.training), held_out)
    node_count = len(holdout.training.objects)
    unlinked_count = node_count * (node_count - 1) - len(linked)
    if not unlinked_count:
        return None
    if source is None:
        twice_wins = _count_wins_by_degree(holdout.training.object_degrees, held_out, linked)
    else:
        twice_wins = _count_wins_by_rows(source, held_out, linked, unlinked_count)
    return float(twice_wins / (2 * unlinked_count * len(held_out)))


def _count_wins_by_rows(
    source: RowSource, held_out: NDArray[np.int64], linked: NDArray[np.int64], unlinked_count: int
) -> float:
    """Return twice the wins of held-out links over unlinked pairs, from one pass over the rows for each kind."""
    scores = np.zeros(len(held_out))
    for rows, block in source.strips(np.unique(split_pair_keys(held_out)[0])):
        links = slice(*held_out.searchsorted(pair_keys([rows[0], rows[-1] + 1], 0)))
        entries, is_stored = search_sorted_keys(pair_keys(rows[entry_rows(block)], block.indices), held_out[links])
        scores[links][is_stored] = round_scores(block.data[entries[is_stored]])
    scores.sort()
    twice_wins = 0.0
    zero_count = unlinked_count
    for rows, block in source.strips(np.arange(len(source.max_row_lengths))):
        entries, is_stored = search_sorted_keys(pair_keys(rows[entry_rows(block)], block.indices), linked)
        unlinked_scores = round_scores(np.delete(block.data, entries[is_stored]))
        twice_wins += _count_twice_below(scores, unlinked_scores).sum(dtype=np.float64)
        zero_count -= len(unlinked_scores)
    return twice_wins + zero_count * float(_count_twice_below(scores, np.zeros(1)).sum())


def _count_wins_by_degree(degrees: NDArray[np.int64], held_out: NDArray[np.int64], linked: NDArray[np.int64]) -> float:
    """Return the same for `pa`. Its score depends on the two degrees alone, so pairs are counted by their degrees."""

    def score(keys: NDArray[np.int64]) -> NDArray[np.int64]:
        sources, targets = split_pair_keys(keys)
        return degrees[sources] * degrees[targets]

    def count_losses(rival_scores: NDArray[np.int64]) -> NDArray[np.floating]:
        return 2.0 * len(held_out) - _count_twice_below(rival_scores, score(held_out))

    distinct, counts = np.unique(degrees, return_counts=True)
    of_all_pairs = counts @ count_losses(np.outer(distinct, distinct)) @ counts
    return float(of_all_pairs - count_losses(np.append(score(linked), degrees**2)).sum())  # less links and diagonal


def _count_twice_below(scores: NDArray[Any], others: NDArray[Any]) -> NDArray[np.int64]:
    """Count, for each score, 2 for each of the others that is below it, and 1 for each that is equal."""
    others = np.sort(others)
    return others.searchsorted(scores) + others.searchsorted(scores, "right")


def _mark_hits(lists: NDArray[np.int32], targets: Csr) -> NDArray[np.bool_]:
    """Mark the listed objects that are among their user's targets."""
    target_users, length = entry_rows(targets), lists.shape[1]
    is_hit = np.zeros(lists.shape, np.bool_)
    step = max(1, _COMPARED_AT_ONCE // length)
    for first in range(0, len(target_users), step):
        users, objects = target_users[first : first + step], targets.indices[first : first + step]
        found, ranks = np.divmod(np.flatnonzero(lists[users] == objects[:, None]), length)
        is_hit[users[found], ranks] = True
    return is_hit


def _name_errors(contributions: NDArray[np.float64], user_shares: NDArray[np.float64], suffix: str) -> Row:
    """Return the standard error of each of the USER_METRICS, from each user's part in its mean.

    Errors are clustered by user, because a user appears in many repeats.
    """
    row: Row = {}
    user_count = np.count_nonzero(user_shares)
    for name, by_user in zip(USER_METRICS, contributions, strict=True):
        squares = float(((by_user - by_user.sum() * user_shares) ** 2).sum())
        row[f"{name}_{suffix}"] = float(np.sqrt(squares * user_count / (user_count - 1))) if user_count > 1 else None
    return row


def _report_holdout(holdout: Holdout, scored_count: int) -> None:
    training, held_out = holdout.training, holdout.held_out
    report_filters(training)
    is_tested = held_out.user_degrees > 0
    is_new = is_tested & (training.user_degrees == 0)
    kind = "nodes" if training.one_mode else "users"
    message = (
        f"Held out {count_distinct_links(held_out):,} links of {is_tested.sum():,} {kind}. "
        f"{is_new.sum():,} of those have no training link: they count, and get a list only from the bestsellers."
    )
    if scored_count < is_tested.sum():
        message += f" A sample of {scored_count:,} {kind} is scored, and `coverage` is that of their lists."
    log.info(message)
