"""The tasks of a study. Each is one split, and runs in this process or on a cluster's worker."""

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simcore.data.csr import Arrays
from simcore.data.network import Network
from simcore.engines.agreement import Agreement
from simcore.engines.score_spec import ScoreSpec
from simcore.options.records import Resources
from simcore.ranking.mean_rank import RankComparison
from simcore.ranking.model import Model
from simcore.runtime.tasks import as_arrays
from simcore.sampling import null_models
from simcore.sampling.splits import Splitter, places_in_time, sample_of
from simcore.study.curves import filter_curves
from simcore.study.design import Comparing
from simcore.study.scatter import scatter_points

Samples = tuple[Network, Network]
INPUT = "input"
NULL_MODELS = {"reshuffled": null_models.reshuffled, "random": null_models.random_like}


@dataclass(frozen=True, eq=False)
class Study:
    network: Network
    score_spec: ScoreSpec
    comparing: Comparing
    by_time: bool = False


def similarity_rows(samples: Samples, score_spec: ScoreSpec, rule: str, resources: Resources) -> list[dict[str, Any]]:
    agreement = Agreement(samples, score_spec, rule, resources)
    compared = {"compared_objects": int(agreement.compared.sum())}
    return [{"measure": key} | figures._asdict() | compared for key, figures in agreement.figures()[0].items()]


def ranking_row(samples: Samples, model: Model, comparing: Comparing, resources: Resources) -> dict[str, Any]:
    comparison = RankComparison(samples, comparing.length, resources, comparing.sample_users, comparing.seed)
    return comparison.of_model(model, comparing.seed)


class Trials:
    def __init__(self, study: Study, resources: Resources) -> None:
        self._study, self._resources, self._comparing = study, resources, study.comparing
        self._splitter = Splitter(study.network, study.comparing.seed, resources)
        # Tasks come grouped by network and split, so the last of each is worth keeping.
        self._network = lru_cache(1)(self._make_network)
        self._samples = lru_cache(1)(self._make_samples)

    def _make_network(self, name: str) -> Network:
        return self._study.network if name == INPUT else NULL_MODELS[name](self._study.network, self._comparing.seed)

    @cached_property
    def _places_in_time(self) -> NDArray[np.float64]:
        return places_in_time(self._study.network, "--split=time")

    def _make_samples(self, name: str, eta: float, repeat: int) -> Samples:
        network = self._network(name)
        if self._study.by_time:
            return sample_of(network, self._places_in_time <= eta), sample_of(network, self._places_in_time > 1 - eta)
        return self._splitter.both(network, repeat, eta)

    def similarity(self, name: str, eta: float, repeat: int) -> Arrays:
        samples = self._samples(name, eta, repeat)
        rows = similarity_rows(samples, self._study.score_spec, self._comparing.objects, self._resources)
        return as_arrays([{"network": name, "eta": eta, "repeat": repeat} | row for row in rows])

    def scatter(self, eta: float) -> Arrays:
        agreement = Agreement(
            self._samples(INPUT, eta, 0), self._study.score_spec, self._comparing.objects, self._resources
        )
        return scatter_points(agreement, self._comparing.seed, self._resources)

    def ranking(self, eta: float, repeat: int, measure: int) -> Arrays:
        model = Model(self._study.score_spec.specs[measure], self._study.score_spec.controls)
        row = ranking_row(self._samples(INPUT, eta, repeat), model, self._comparing, self._resources)
        return as_arrays([{"network": INPUT, "eta": eta, "repeat": repeat, "measure": model.spec.key} | row])

    def filters(self, eta: float, repeat: int, measure: int, protocol: str) -> Arrays:
        samples, comparing, resources = self._samples(INPUT, eta, repeat), self._comparing, self._resources
        score_spec = replace(self._study.score_spec, specs=self._study.score_spec.specs[measure : measure + 1])
        comparison = RankComparison(samples, comparing.length, resources, comparing.sample_users, comparing.seed)
        rows = filter_curves(
            samples, score_spec, protocol, comparing.objects, comparison, self._splitter, repeat, resources
        )
        return as_arrays([{"measure": score_spec.keys[0], "eta": eta, "repeat": repeat} | row for row in rows])
