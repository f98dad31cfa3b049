"""The table of `evaluate`: several models and the baselines, on the same held-out links."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from simcore.data.averages import averaged, falling
from simcore.data.network import Network
from simcore.data.table import Row
from simcore.engines.time_estimates import wall_seconds
from simcore.log import log, progress
from simcore.options.records import Resources
from simcore.ranking.accuracy import METRICS, Accuracy, HoldoutEvaluator, popularity_baseline, repeat_baseline
from simcore.ranking.link_prediction import auc_of_degrees, auc_of_rows
from simcore.ranking.model import Model
from simcore.ranking.rankers import TERMS_PER_SECOND
from simcore.ranking.sum_rankers import whole_costs
from simcore.readers.link_filters import report_filters
from simcore.sampling.alignment import link_count, positions_in
from simcore.sampling.holdouts import Holdout, Holdouts
from simcore.sampling.splits import Splitter

COMPARED = ("precision", "user_recall", "ndcg")


class _Record:
    """One row's figures for each repeat, and each user's part in their means."""

    def __init__(self, users: int) -> None:
        self.repeats: list[Row] = []
        self.parts = np.zeros((len(COMPARED), users))

    def add(self, users: NDArray[np.int64], accuracy: Accuracy, auc: float | None) -> None:
        self.repeats.append(accuracy.figures | {"auc": auc})
        self.parts[:, users] += np.array([accuracy.by_user[name] for name in COMPARED]) / len(users)


def accuracy_rows(
    holdouts: Holdouts,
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
    seconds = wall_seconds(repeats * uncut * min(whole_costs(network)) / TERMS_PER_SECOND, resources) if uncut else 0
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
            users, one_mode = positions_in(training.users, everyone)[evaluator.users], training.one_mode
            shares[users] += 1 / len(users)
            for model in models:
                auc = _auc(model, holdout, seed, resources) if one_mode else None
                records[model.spec.key].add(users, evaluator.of_model(model, seed), auc)
                advance(1)
            records["popularity"].add(
                users, popularity_baseline(evaluator), auc_of_degrees(holdout) if one_mode else None
            )
            if holdout.include_seen:
                records["history"].add(users, repeat_baseline(evaluator), None)
    metrics = [*METRICS, *["auc"] * one_mode]
    rows: list[Row] = [
        {"measure": key, **averaged(each.repeats, metrics), "repeats": repeats} for key, each in records.items()
    ]
    rows.sort(key=falling("precision"))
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
        f"Held out {link_count(held_out):,} links of {tested.sum():,} {kind}. "
        f"{new.sum():,} of those have no training link: they count, and only popularity gives them a list."
    )
    if scored < tested.sum():
        message += f" A sample of {scored:,} {kind} is scored."
    log.info(message)
