"""The three recommenders that need no similarity. `evaluate` and `advise` show them, and `recommend` makes their lists.

`popularity` offers everyone the objects with the most users, and `recent` those with the most recent links. `history`
offers each user what the user already has: the most often repeated first, and then the most popular.
"""

import numpy as np

from simcore.catalog.specs import Selection
from simcore.data.csr import Csr, Positions
from simcore.data.network import Network
from simcore.errors import InputError
from simcore.options.records import Resources
from simcore.recommender.histories import Histories
from simcore.recommender.recency import Recency
from simcore.recommender.row_sources import MatrixRows
from simcore.recommender.scorer import PopularityScorer, Scorer
from simcore.recommender.sum_scorers import RowScorer

BASELINES = ("popularity", "recent", "history")


def refuse_baseline_names(selection: Selection) -> None:
    """Refuse a user's own measure that has the name of a baseline, whose row it would share."""
    for spec in selection.specs:
        if spec.key.lower() in BASELINES:
            raise InputError(f"Your function cannot be called {spec.key!r} here, as a baseline is. Rename it.")


def make_baseline_scorer(
    name: str, network: Network, half_life: str | float | None, users: Histories, resources: Resources
) -> Scorer:
    """Return a baseline's scorer. `half_life` is that of `recent`; by default it suits the links' span of time."""
    degrees = network.object_degrees
    if name == "history":
        identity = Csr(np.arange(len(degrees) + 1), np.arange(len(degrees)), np.ones(len(degrees)))
        return RowScorer(MatrixRows(identity), users, resources)
    if name == "popularity":
        return PopularityScorer(degrees, to_everyone=True)
    recency = Recency(network)
    return PopularityScorer(recency.get_trend(half_life or recency.usual_half_life).recent, to_everyone=True)


def weigh_for_baseline(name: str, network: Network, histories: Histories, users: Positions | None) -> Histories:
    """Return the histories as a baseline reads them. `users` are as in `Recency.apply`."""
    if name != "history":
        return histories
    if not histories.include_seen:
        raise InputError("history offers what a user already has. Add --include-seen.")
    degrees = network.object_degrees
    counts = 1 if users is None else Recency(network).count_rows(users)
    return histories.scale_weights(counts + degrees[histories.history.indices] / (degrees.max() + 1))
