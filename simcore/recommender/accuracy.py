"""How well lists made from training links find the held-out ones.

AUC: the chance that a held-out link of a one-mode network outscores a pair of nodes with no link.

As in the literature on link prediction, a pair's score is its similarity s(a,b). Pairs are ordered, so under an
asymmetric measure each direction of a link counts half.

The table of `evaluate`: several models and the baselines, on the same held-out links.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from simcore.catalog.specs import Selection
from simcore.data.alignment import count_distinct_links, link_keys, locate_ids
from simcore.data.csr import Csr, entry_rows, search_sorted_keys, slice_rows, take_rows
from simcore.data.filters import report_filters
from simcore.data.network import Network
from simcore.data.table import Row, average_rows, descending_key
from simcore.engine.backends import wall_seconds
from simcore.errors import InputError
from simcore.log import log, progress
from simcore.options.records import Resources
from simcore.recommender.histories import Histories
from simcore.recommender.model import Model
from simcore.recommender.row_sources import MatrixRows, RowSource
from simcore.recommender.scorer import TERMS_PER_SECOND, PopularityScorer, Scorer, split_users
from simcore.recommender.sum_scorers import RowScorer, estimate_scoring_costs
from simcore.sampling.holdouts import Holdout, HoldoutSplitter
from simcore.sampling.splits import Splitter
from simcore_fallback.ranking import round_scores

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
        self._wanted = take_rows(Csr(holdout.held_out.user_starts, holdout.held_out.link_objects), self.users)
        self._length, self.resources, self._with_ranks = length, resources, with_ranks

    def evaluate_model(self, model: Model, seed: int) -> Accuracy:
        return self.evaluate_scorer(model.make_scorer(self.training, self.histories, seed, self.resources))

    def evaluate_scorer(
        self, ranker: Scorer, weights: NDArray[np.float64] | None = None, factors: NDArray[np.float64] | None = None
    ) -> Accuracy:
        """`weights` multiply the row of each entry of `histories.had`, and `factors` the column of each object."""
        histories = replace(self.histories.weighted(weights), factors=factors)
        wanted, users = self._wanted, len(self.users)
        length = min(self._length, ranker.width)
        discounts = 1 / np.log2(np.arange(length) + 2)
        ranks, gains, hits = np.empty(len(wanted.indices)), np.empty(users), np.empty(users)
        times_listed = np.zeros(ranker.width, np.int64)
        for first, stop in split_users([(ranker, histories)], 60 * length, self.resources):
            block, targets = histories.between(first, stop), slice_rows(wanted, first, stop)
            if self._with_ranks:
                (listed, _), found = ranker.rank(block, length, targets)
                ranks[wanted.indptr[first] : wanted.indptr[stop]] = found
            else:
                listed = ranker.top_n(block, length).objects
            hit = _hits(listed, targets)
            hits[first:stop], gains[first:stop] = hit.sum(axis=1), (hit * discounts).sum(axis=1)
            times_listed += np.bincount(listed.ravel() + 1, minlength=ranker.width + 1)[1:]
        candidates, counts = ranker.width - np.diff(histories.excluded.indptr), np.diff(wanted.indptr)
        by_user = {
            "precision": hits / self._length,
            "user_recall": hits / counts,
            "ndcg": gains / np.cumsum(discounts)[np.minimum(counts, length) - 1],
        }
        common, listings = float((times_listed * (times_listed - 1.0)).sum()), int(times_listed.sum())
        figures = {
            "ranking_score": float((ranks / candidates[entry_rows(wanted)]).mean()) if self._with_ranks else None,
            "precision": int(hits.sum()) / (self._length * users),
            "recall": int(hits.sum()) / len(wanted.indices),
            "user_recall": float(by_user["user_recall"].mean()),
            "ndcg": float(by_user["ndcg"].mean()),
            "coverage": int(np.count_nonzero(times_listed)) / ranker.width,
            "diversity": 1 - common / (users * (users - 1)) / self._length if users > 1 else None,
            "popularity": int((times_listed * self.training.object_degrees).sum()) / listings if listings else None,
        }
        return Accuracy(figures, by_user)


def _hits(listed: NDArray[np.int32], targets: Csr) -> NDArray[np.bool_]:
    """Marks the listed objects that are among their user's targets."""
    users, hits = entry_rows(targets), np.zeros(listed.shape, np.bool_)
    step = max(1, _COMPARED_AT_ONCE // listed.shape[1])
    for some in (slice(first, first + step) for first in range(0, len(users), step)):
        found, places = np.divmod(np.flatnonzero(listed[users[some]] == targets.indices[some, None]), listed.shape[1])
        hits[users[some][found], places] = True
    return hits


def refuse_baseline_names(selection: Selection) -> None:
    """Refuse a user's own measure that has the name of a baseline, whose row it would share."""
    for spec in selection.specs:
        if spec.key.lower() in BASELINES:
            raise InputError(f"Your function cannot be called {spec.key!r} here, as a baseline is. Rename it.")


def evaluate_popularity(evaluator: HoldoutEvaluator) -> Accuracy:
    """Offer the objects with the most users to everyone, also to a user without a training link."""
    return evaluator.evaluate_scorer(PopularityScorer(evaluator.training.object_degrees, to_everyone=True))


def evaluate_history(evaluator: HoldoutEvaluator) -> Accuracy:
    """What the user already has: the most often repeated first, and of those the most popular."""
    training, repeats, had = evaluator.training, evaluator.holdout.repeats, evaluator.histories.history
    degrees, count = training.object_degrees, len(training.objects)
    weights = degrees[had.indices] / (degrees.max() + 1)
    weights += 1 if repeats is None else repeats[np.isin(training.link_users(), evaluator.users)]
    itself = MatrixRows(Csr(np.arange(count + 1), np.arange(count, dtype=np.int32), np.ones(count)))
    return evaluator.evaluate_scorer(RowScorer(itself, evaluator.histories, evaluator.resources), weights)


def _halves_below(scores: NDArray[Any], others: NDArray[Any]) -> NDArray[np.int64]:
    """For each score, two for each of the others that is below it, and one for each that is equal."""
    others = np.sort(others)
    return others.searchsorted(scores) + others.searchsorted(scores, "right")


def _unlinked_pairs(holdout: Holdout, links: int) -> int:
    nodes = len(holdout.training.objects)
    return nodes * (nodes - 1) - links


def auc_of_rows(source: RowSource, holdout: Holdout) -> float | None:
    """Takes two passes over the rows: one for the held-out links' scores, and one for all the others."""
    held_out = link_keys(holdout.held_out)
    linked, scores = np.union1d(link_keys(holdout.training), held_out), np.zeros(len(held_out))
    for rows, block in source.strips(np.flatnonzero(holdout.held_out.user_degrees)):
        part = slice(*held_out.searchsorted([rows[0] << 32, (rows[-1] + 1) << 32]))
        places, found = search_sorted_keys(rows[entry_rows(block)] << 32 | block.indices, held_out[part])
        scores[part][found] = round_scores(block.data[places[found]])
    scores.sort()
    halves, zeros = 0.0, (pairs := _unlinked_pairs(holdout, len(linked)))
    for rows, block in source.strips(np.arange(len(source.max_row_lengths))):
        places, found = search_sorted_keys(rows[entry_rows(block)] << 32 | block.indices, linked)
        others = round_scores(np.delete(block.data, places[found]))
        halves += _halves_below(scores, others).sum(dtype=np.float64)
        zeros -= len(others)
    halves += zeros * float(_halves_below(scores, np.zeros(1)).sum())
    return float(halves / (2 * pairs * len(scores))) if pairs else None


def auc_of_degrees(holdout: Holdout) -> float | None:
    """For `pa`, whose score depends on the two degrees alone, so that pairs can be counted by their degrees."""
    degrees, held_out = holdout.training.object_degrees, link_keys(holdout.held_out)
    linked = np.union1d(link_keys(holdout.training), held_out)
    scores, of_links = (degrees[keys >> 32] * degrees[keys & 0xFFFFFFFF] for keys in (held_out, linked))
    distinct, counts = np.unique(degrees, return_counts=True)
    # Seen from the other pair: how many halves of the held-out links are above it.
    above = 2.0 * len(scores) - _halves_below(np.outer(distinct, distinct), scores)
    not_pairs = 2.0 * len(scores) - _halves_below(np.append(of_links, degrees**2), scores)
    pairs = _unlinked_pairs(holdout, len(linked))
    return float((counts @ above @ counts - not_pairs.sum()) / (2 * pairs * len(scores))) if pairs else None


COMPARED = ("precision", "user_recall", "ndcg")


class _Record:
    """One row's figures for each repeat, and each user's part in their means."""

    def __init__(self, users: int) -> None:
        self.repeats: list[Row] = []
        self.parts = np.zeros((len(COMPARED), users))

    def add(self, users: NDArray[np.int64], accuracy: Accuracy, auc: float | None) -> None:
        self.repeats.append(accuracy.figures | {"auc": auc})
        self.parts[:, users] += np.array([accuracy.by_user[name] for name in COMPARED]) / len(users)


def evaluate_models(
    holdouts: HoldoutSplitter,
    network: Network,
    repeats: int,
    models: Sequence[Model],
    length: int,
    sample_users: int | None,
    seed: int,
    resources: Resources,
) -> list[Row]:
    """Return a row for each model and baseline, the most precise first. `network` is the whole input, filtered."""
    records: dict[str, _Record] = {}
    splitter = Splitter(holdouts.network, seed, resources)
    uncut = sum(not (model.is_popularity or model.neighborhood.top_k) for model in models)
    seconds = (
        wall_seconds(repeats * uncut * min(estimate_scoring_costs(network)) / TERMS_PER_SECOND, resources)
        if uncut
        else 0
    )
    seconds *= 1 if network.one_mode else min((sample_users or np.inf) / len(network.users), 1)
    cheaper = "Use --sample-users=5000 or --top-k=100, or fewer --measures or --repeats."
    with progress("Evaluating", repeats * len(models), seconds=seconds, cheaper=cheaper) as advance:
        for repeat in range(repeats):
            holdout = holdouts.holdout(splitter, repeat)
            training = holdout.training
            evaluator = HoldoutEvaluator(holdout, length, resources, sample_users=sample_users, seed=seed)
            if not repeat:
                _announce(holdout, len(evaluator.users))
                keys = [*(model.spec.key for model in models), "popularity", *["history"] * holdout.include_seen]
                everyone = training.users  # each repeat has the same users, but in an order of its own
                records = {key: _Record(len(everyone)) for key in keys}
                shares = np.zeros(len(everyone))
            users, one_mode = locate_ids(training.users, everyone)[evaluator.users], training.one_mode
            shares[users] += 1 / len(users)
            for model in models:
                auc = _auc(model, holdout, seed, resources) if one_mode else None
                records[model.spec.key].add(users, evaluator.evaluate_model(model, seed), auc)
                advance(1)
            records["popularity"].add(
                users, evaluate_popularity(evaluator), auc_of_degrees(holdout) if one_mode else None
            )
            if holdout.include_seen:
                records["history"].add(users, evaluate_history(evaluator), None)
    metrics = [*METRICS, *["auc"] * one_mode]
    rows: list[Row] = [
        {"measure": key, **average_rows(each.repeats, metrics), "repeats": repeats} for key, each in records.items()
    ]
    rows.sort(key=descending_key("precision"))
    best = records[rows[0]["measure"]].parts
    return [row | _differences((records[row["measure"]].parts - best) / repeats, shares / repeats) for row in rows]


def _auc(model: Model, holdout: Holdout, seed: int, resources: Resources) -> float | None:
    if model.is_popularity:
        return auc_of_degrees(holdout)
    return auc_of_rows(model.rows(holdout.training, seed, resources.share(4)), holdout)


def _differences(parts: NDArray[np.float64], shares: NDArray[np.float64]) -> Row:
    """Users are the units that vary, each with all of its repeats, so more repeats cannot fake a small error."""
    row: Row = {}
    users = np.count_nonzero(shares)
    for name, of_users in zip(COMPARED, parts, strict=True):
        row[f"{name}_difference"] = difference = float(of_users.sum())
        squares = float(((of_users - difference * shares) ** 2).sum())
        row[f"{name}_difference_error"] = float(np.sqrt(squares * users / (users - 1))) if users > 1 else None
    return row


def _announce(holdout: Holdout, scored: int) -> None:
    training, held_out = holdout.training, holdout.held_out
    report_filters(training)
    tested = held_out.user_degrees > 0
    new = tested & (training.user_degrees == 0)
    kind = "nodes" if training.one_mode else "users"
    message = (
        f"Held out {count_distinct_links(held_out):,} links of {tested.sum():,} {kind}. "
        f"{new.sum():,} of those have no training link: they count, and only popularity gives them a list."
    )
    if scored < tested.sum():
        message += f" A sample of {scored:,} {kind} is scored."
    log.info(message)
