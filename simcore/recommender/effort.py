"""How many users and hold-outs `evaluate` scores.

A measure's matrix is built once for each hold-out, and users then come cheaply. So the budget goes first to the users
of one hold-out, and only what is left goes to more hold-outs. Work is counted in terms added to users' scores.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from simcore.data.network import Network
from simcore.recommender.column_blocks import estimate_dense_cost
from simcore.recommender.model import Model
from simcore.recommender.sum_scorers import TERMS_PER_ENTRY, estimate_row_lengths
from simcore.sampling.precision import count_affordable

EXACT_REPEATS = 5
TARGET_ERROR = 0.01
"""By default no hold-out is added if the best NDCG's standard error is at most this share of it."""
# The budget: a fixed part, and a part that grows with the network.
BUDGET_TERMS, BUDGET_TERMS_PER_LINK = 8e9, 500
MIN_USERS = 1000
# What the metrics and the baselines cost.
_TERMS_PER_USER = 20_000


class EvaluationPlan(NamedTuple):
    """The size of one run."""

    users: int | None
    """At most this many users are scored on each hold-out; None for all."""
    max_repeats: int
    stops_early: bool
    """Whether fewer hold-outs will do, once the error is small."""
    terms: float
    """Roughly, all the work."""


def plan_evaluation(
    network: Network, models: Sequence[Model], test_share: float, repeats: int | None, users: int | None
) -> EvaluationPlan:
    """Return the plan. With `repeats`, it is as given; otherwise it fits the budget, but for any given `users`."""
    # Users with many links are the likeliest to have one held out.
    chances = 1 - (1 - test_share) ** network.user_degrees
    tested_count = max(float(chances.sum()), 1)
    uses = np.bincount(network.link_objects, np.repeat(chances, network.user_degrees), len(network.objects))
    per_holdout, per_user = _estimate_costs(network, models, uses / tested_count)
    if repeats is not None:
        terms = per_holdout + per_user * min(users or tested_count, tested_count)
        return EvaluationPlan(users, repeats, stops_early=False, terms=repeats * terms)
    budget = BUDGET_TERMS + BUDGET_TERMS_PER_LINK * network.link_count
    users = users or count_affordable(budget, per_user, MIN_USERS, max(len(network.users), MIN_USERS))
    terms = per_holdout + per_user * min(users, tested_count)
    repeats = count_affordable(budget, terms, 1, EXACT_REPEATS)
    return EvaluationPlan(users, repeats, stops_early=True, terms=repeats * terms)


def _estimate_costs(network: Network, models: Sequence[Model], uses: NDArray[np.float64]) -> tuple[float, float]:
    """Return the work for each hold-out and for each user. `uses` is the share of the users who have each object."""
    width = len(network.objects)
    updates, lengths = estimate_row_lengths(network)
    per_holdout = per_user = 0.0
    for model in models:
        if not model.is_popularity:
            kept = np.minimum(lengths, model.neighborhood.top_k or width)
            sparse_cost = (uses * kept).sum()
            per_holdout += updates.sum() / 2 + TERMS_PER_ENTRY * kept.sum()
            # A long sum is read from all columns afterwards.
            per_user += min(sparse_cost + min(width, 10 * sparse_cost), estimate_dense_cost(uses.sum(), 0, 1, width))
    return per_holdout, per_user + _TERMS_PER_USER
