"""The settings of a recommender, and the choice of the quickest scorer for them.

A `Model` is a measure, its controls, and the neighbors that take part. It holds no data, so it is cheap to send to a
cluster. `Model.make_scorer` fits it to a network.
"""

from dataclasses import dataclass, field
from typing import Literal

from simcore.catalog.specs import MeasureSpec
from simcore.data.network import Network
from simcore.engine.score_spec import ScoreSpec
from simcore.errors import InputError
from simcore.options.records import Controls, Options, Resources, option
from simcore.recommender.histories import Histories
from simcore.recommender.row_sources import ComputedRows, EaseRows, RowSource
from simcore.recommender.scorer import PopularityScorer, Scorer
from simcore.recommender.serving import MAX_POWER, MIN_POWER
from simcore.recommender.sum_scorers import RowScorer, TwoStepScorer, two_step_is_cheaper
from simcore.recommender.top_n import (
    FilteredRows,
    PairOrder,
    SampleDifferences,
    SimilarityOrder,
    StabilityOrder,
    find_thresholds,
)
from simcore.sampling.splits import RandomStream, Splitter

_BUDGET_PARTS_FOR_ROWS = 4


@dataclass(frozen=True, kw_only=True)
class Neighborhood(Options):
    """Which similarities take part in the scores, and how. By default, all, as they are."""

    top_k: int | None = option(None, "Use only the k best neighbors of each of a user's objects.", minimum=1)
    filter: Literal["none", "similarity", "stability"] = option(
        "none", "Keep for each object only its n most similar, or most stable, sources."
    )
    top_n: int | None = option(None, "The n of --filter; by default, a tenth of the objects.", minimum=1)
    power: float = option(
        1.0,
        "Add up the similarities to this power; 0.5 often steadies the lists.",
        minimum=MIN_POWER,
        maximum=MAX_POWER,
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.top_n and self.filter == "none":
            raise InputError("--top-n needs --filter=similarity or --filter=stability.")
        if self.top_k and self.filter != "none":
            raise InputError("--top-k and --filter are two ways to choose neighbors. Give one of them.")


@dataclass(frozen=True)
class Model:
    """All that decides a user's list, besides the network and the history."""

    spec: MeasureSpec
    controls: Controls = field(default_factory=Controls)
    neighborhood: Neighborhood = field(default_factory=Neighborhood)

    @property
    def is_popularity(self) -> bool:
        """Whether every user gets the objects in order of degree, as under plain `pa`."""
        return self._keeps_all_scores and self.spec.measure.is_dense and not self.spec.measure.is_ease

    @property
    def _keeps_all_scores(self) -> bool:
        is_cut = self.neighborhood.top_k or self.neighborhood.filter != "none"
        return not (is_cut or self.controls.use_overlap or self.controls.min_score is not None)

    def make_scorer(self, network: Network, users: Histories, seed: int, resources: Resources) -> Scorer:
        """Return a scorer for these users, whose similarities come from `network` alone."""
        power = self.neighborhood.power
        if self.is_popularity and users.include_seen:  # an object gives itself nothing, which upsets the order
            return TwoStepScorer(network, self.spec, resources, power)
        if self.is_popularity:
            return PopularityScorer(network.object_degrees**power)
        if self._keeps_all_scores and self.spec.measure.factorises and power == 1 and two_step_is_cheaper(network):
            return TwoStepScorer(network, self.spec, resources)
        return RowScorer(self.make_rows(network, seed, resources), users, resources)

    def make_rows(self, network: Network, seed: int, resources: Resources) -> RowSource:
        """Return the similarities that take part, from `network` alone. Most of the budget is left to their user."""
        neighborhood = self.neighborhood
        score_spec = ScoreSpec((self.spec,), self.controls)
        resources = resources.share(_BUDGET_PARTS_FOR_ROWS)
        if neighborhood.filter == "none":
            if self.spec.measure.is_ease and not neighborhood.top_k:
                return EaseRows(network, score_spec, resources, neighborhood.power)
            return ComputedRows(network, score_spec, resources, neighborhood.top_k, neighborhood.power)

        resources = resources.share(2)  # for the rows, and for the columns
        order: PairOrder
        if neighborhood.filter == "similarity":
            order = SimilarityOrder(network, score_spec, resources)
        else:
            halves = Splitter(network, seed).split_links(network, 0, stream=RandomStream.FILTER)
            order = StabilityOrder(network, SampleDifferences(halves, score_spec, "shared", resources))
        n = neighborhood.top_n or max(1, (len(network.objects) - network.padding[1]) // 10)
        (thresholds,) = find_thresholds([order], [n], resources)
        return FilteredRows(order, thresholds, range(1), resources, neighborhood.power)
