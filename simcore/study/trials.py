"""The tasks of a study. Each is one split, and runs in this process or on a cluster's worker."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from simcore.catalog.specs import from_catalogue
from simcore.data.csr import Arrays
from simcore.data.network import Network
from simcore.data.table import Row
from simcore.engines.agreement import Agreement
from simcore.engines.score_spec import ScoreSpec
from simcore.options.records import Resources
from simcore.ranking.mean_rank import RankComparison
from simcore.ranking.model import Model
from simcore.runtime.tasks import as_arrays
from simcore.sampling import null_models
from simcore.sampling.deals import Dealer
from simcore.sampling.splits import Splitter, Timeline
from simcore.study.bands import Bands, thinned
from simcore.study.curves import CURVE_USERS, filter_curves
from simcore.study.design import Comparing
from simcore.study.drift import Samples, rows_with_noise, similarity_rows, usual_deals
from simcore.study.neighbor_lists import EXPECTED, ListMaker, best_first, row_counts
from simcore.study.recurrence import tallies
from simcore.study.scatter import scatter_points

INPUT, RESHUFFLED = "input", "reshuffled"
NULL_MODELS = {RESHUFFLED: null_models.reshuffled, "random": null_models.random_like}
_LINKS_TO_LEARN_ON = 1_000_000


@dataclass(frozen=True, eq=False)
class Study:
    network: Network
    score_spec: ScoreSpec
    comparing: Comparing
    split: str = "random"

    @property
    def fingerprint(self) -> object:
        """All that a task's result depends on, besides its arguments and the engine."""
        network = self.network
        times = self.split == "time" and network.times_fingerprint
        return network.fingerprint, network.one_mode, times, self.score_spec.fingerprint, self.comparing, self.split

    @cached_property
    def bands(self) -> Bands:
        return Bands.of(self.network)

    @property
    def contest(self) -> ScoreSpec:
        """The measures whose lists are tried. `llr` joins them, as it is built to discount popularity."""
        specs = {spec.key: spec for spec in (*self.score_spec.specs, from_catalogue("llr"))}
        return replace(self.score_spec, specs=tuple(specs.values()))

    @property
    def contestants(self) -> list[str]:
        """Their keys, and `llr` ranked by `expected`. On public networks no other measure did as well that way."""
        return [*self.contest.keys, "llr" + EXPECTED]


def ranking_row(samples: Samples, model: Model, comparing: Comparing, resources: Resources) -> Row:
    comparison = RankComparison(samples, comparing.length, resources, comparing.sample_users, comparing.seed)
    return comparison.of_model(model, comparing.seed)


class Trials:
    def __init__(self, study: Study, resources: Resources) -> None:
        self._study, self._resources, self._comparing = study, resources, study.comparing
        self._splitter = Splitter(study.network, study.comparing.seed, resources)
        self._maker = ListMaker(study.contest, resources, study.comparing.seed, self._to_learn_on)
        self._null_model: dict[tuple[str, int], Network] = {}

    def _network(self, name: str, draw: int) -> Network:
        # Tasks come grouped by network, so a null model is kept only until another network is asked for.
        if (name, draw) not in self._null_model:
            self._null_model.clear()
            if name == INPUT:
                return self._study.network
            made = NULL_MODELS[name](self._study.network, self._comparing.seed, draw, self._resources)
            self._null_model[name, draw] = made
        return self._null_model[name, draw]

    @cached_property
    def _timeline(self) -> Timeline:
        return Timeline(self._study.network)

    def _samples(self, eta: float, repeat: int, name: str = INPUT, draw: int = 0) -> Samples:
        if self._study.split == "time":
            return self._timeline.both(eta)
        split = self._splitter.by_user if self._study.split == "users" else self._splitter.both
        return split(self._network(name, draw), repeat, eta)

    def _to_learn_on(self) -> Network:
        """A half, or less of a large network: learning holds several samples of it at once."""
        network = self._study.network
        return self._splitter.independent(network, 0, min(0.5, _LINKS_TO_LEARN_ON / network.link_count))[0]

    def _halves(self, repeat: int) -> Samples:
        return self._splitter.independent(self._study.network, repeat)

    def similarity(self, name: str, draw: int, eta: float, repeat: int) -> Arrays:
        samples = self._samples(eta, repeat, name, draw)
        rows = similarity_rows(samples, self._study.score_spec, self._comparing.objects, self._resources)
        return as_arrays([{"network": name, "eta": eta, "repeat": repeat} | row for row in rows])

    def drift(self, eta: float) -> Arrays:
        """For a split by time: the figures that noise alone would give."""
        samples, comparing, resources = self._samples(eta, 0), self._comparing, self._resources
        dealer, deals = Dealer(samples, comparing.seed, resources), usual_deals(samples)
        rows = rows_with_noise(samples, dealer, deals, self._study.score_spec, comparing.objects, resources)
        wanted = ("mu_noise", "sigma_noise", "rho_noise")
        return as_arrays({row["measure"]: {key: row[key] for key in row if key.startswith(wanted)} for row in rows})

    def close_up(self, eta: float, subject: str) -> Arrays:
        """From the first split: the scatter's points, and as JSON each band's ρ."""
        study, bands = self._study, self._study.bands
        score_spec = study.score_spec if subject in study.score_spec.keys else study.contest
        agreement = Agreement(self._samples(eta, 0), score_spec, self._comparing.objects, self._resources)
        correlations = []
        for band in range(len(bands.sizes)):
            within, upwards = (
                agreement.figures(thinned(objects, study.network, self._splitter))[0]
                for objects in (bands.of_objects == band, bands.of_objects >= band)
            )
            correlations.append({key: {"rho": within[key].rho, "rho_from_here": upwards[key].rho} for key in within})
        return scatter_points(agreement, self._comparing.seed, self._resources) | as_arrays(correlations)

    def recurrence(self, name: str, share: float, repeat: int, keys: list[str], by_overlap: bool) -> Arrays:
        """Between two samples with this share of the users each. With a share of 1 there is only the one."""
        network, bands = self._network(name, repeat), self._study.bands
        samples = [network] if share == 1 else self._splitter.independent(network, repeat, share)
        return tallies(samples, keys, bands, bands.sample(self._splitter, repeat), self._maker, by_overlap)

    def every_object(self, repeat: int, key: str, examples: list[int]) -> Arrays:
        """Each object's `row_counts` between two halves, and as JSON the two lists of each example."""
        rows = np.arange(len(self._study.network.objects))
        lists = [self._maker.lists(half, [key], rows)[key] for half in self._halves(repeat)]
        shown = [[best_first(each, row) for each in lists] for row in examples]
        return {"counts": row_counts(*lists).astype(np.int8)} | as_arrays(shown)

    def ranking(self, eta: float, repeat: int, measure: int) -> Arrays:
        model = Model(self._study.score_spec.specs[measure], self._study.score_spec.controls)
        row = ranking_row(self._samples(eta, repeat), model, self._comparing, self._resources)
        return as_arrays([{"network": INPUT, "eta": eta, "repeat": repeat, "measure": model.spec.key} | row])

    def filters(self, eta: float, repeat: int, measure: int, protocol: str) -> Arrays:
        samples, comparing, resources = self._samples(eta, repeat), self._comparing, self._resources
        score_spec = replace(self._study.score_spec, specs=self._study.score_spec.specs[measure : measure + 1])
        comparison = RankComparison(
            samples, comparing.length, resources, comparing.sample_users or CURVE_USERS, comparing.seed
        )
        rows = filter_curves(
            samples, score_spec, protocol, comparing.objects, comparison, self._splitter, repeat, resources
        )
        return as_arrays([{"measure": score_spec.keys[0], "eta": eta, "repeat": repeat} | row for row in rows])
