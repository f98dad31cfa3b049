"""A recommender: a measure, its controls, and the neighbors that it keeps."""

from dataclasses import dataclass, field
from typing import Literal

from simcore.catalog.specs import MeasureSpec
from simcore.data.network import Network
from simcore.engine.score_spec import ScoreSpec
from simcore.errors import InputError
from simcore.options.records import Controls, Options, Resources, option
from simcore.recommender.histories import Histories
from simcore.recommender.row_sources import MeasureRows, RowSource, SolvedRows, UncutMeasure, with_power
from simcore.recommender.scorer import PopularityScorer, Scorer
from simcore.recommender.serving import LEAST_POWER, MOST_POWER
from simcore.recommender.sum_scorers import RowScorer, TwoStepScorer, two_step_is_cheaper
from simcore.recommender.top_n import (
    Differences,
    FilteredRows,
    PairOrder,
    SimilarityOrder,
    StabilityOrder,
    find_thresholds,
)
from simcore.sampling.splits import RandomStream, Splitter


@dataclass(frozen=True, kw_only=True)
class Neighborhood(Options):
    """Which similarities take part in the scores, and how. By default, all, as they are."""

    top_k: int | None = option(None, "Use only the k best neighbors of each of a user's objects.", least=1)
    filter: Literal["none", "similarity", "stability"] = option(
        "none", "Keep for each object only its n most similar, or most stable, sources."
    )
    top_n: int | None = option(None, "The n of --filter; by default, a tenth of the objects.", least=1)
    power: float = option(
        1.0, "Add up the similarities to this power; 0.5 often steadies the lists.", least=LEAST_POWER, most=MOST_POWER
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.top_n and self.filter == "none":
            raise InputError("--top-n needs --filter=similarity or --filter=stability.")
        if self.top_k and self.filter != "none":
            raise InputError("--top-k and --filter are two ways to choose neighbors. Give one of them.")


@dataclass(frozen=True)
class Model:
    spec: MeasureSpec
    controls: Controls = field(default_factory=Controls)
    neighborhood: Neighborhood = field(default_factory=Neighborhood)

    @property
    def score_spec(self) -> ScoreSpec:
        return ScoreSpec((self.spec,), self.controls)

    @property
    def is_popularity(self) -> bool:
        """Whether every user gets the objects in order of degree."""
        return self._is_whole and self.spec.measure.is_dense and not self.spec.measure.is_ease

    @property
    def _is_whole(self) -> bool:
        """Whether every pair keeps the measure's own score."""
        kept, controls = self.neighborhood, self.controls
        return not (kept.top_k or kept.filter != "none" or controls.use_overlap or controls.min_score is not None)

    def rows(self, network: Network, seed: int, resources: Resources) -> RowSource:
        """The similarities that take part, made from `network` alone."""
        kept = self.neighborhood
        if self.spec.measure.is_ease and kept.filter == "none" and not kept.top_k:
            return SolvedRows(network, self.score_spec, resources, kept.power)
        if kept.filter == "none":
            return with_power(MeasureRows(network, self.score_spec, resources, kept.top_k), kept.power)
        n = kept.top_n or max(1, (len(network.objects) - network.padding[1]) // 10)
        order = self._order(network, seed, resources := resources.share(2))
        return with_power(
            FilteredRows(order, find_thresholds([order], [n], resources)[0], range(1), resources), kept.power
        )

    def make_scorer(self, network: Network, everyone: Histories, seed: int, resources: Resources) -> Scorer:
        """Made from `network` alone, to serve these histories."""
        kept, for_rows = self.neighborhood, resources.share(4)
        if self.is_popularity and everyone.include_seen:  # an object gives itself nothing, which upsets the order
            return TwoStepScorer(network, self.spec, resources, kept.power)
        if self.is_popularity:
            return PopularityScorer(network.object_degrees**kept.power)
        if self._is_whole and self.spec.measure.factorises and kept.power == 1 and two_step_is_cheaper(network):
            return TwoStepScorer(network, self.spec, resources)
        cut = kept.top_k or kept.filter != "none" or self.spec.measure.is_ease
        uncut = None if cut else UncutMeasure(network, self.score_spec, for_rows, kept.power)
        return RowScorer(self.rows(network, seed, for_rows), everyone, resources, uncut)

    def _order(self, network: Network, seed: int, resources: Resources) -> PairOrder:
        if self.neighborhood.filter == "similarity":
            return SimilarityOrder(network, self.score_spec, resources)
        halves = Splitter(network, seed, resources).both(network, 0, stream=RandomStream.FILTER)
        return StabilityOrder(network, Differences(halves, self.score_spec, "shared", resources))
