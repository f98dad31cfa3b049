"""The options of a stability study.

The tasks of a study. Each is one split, and runs in this process or on a cluster's worker.
"""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np

from simcore.catalog.specs import parse_spec
from simcore.data.csr import Arrays
from simcore.data.network import Network
from simcore.data.table import Row
from simcore.engine.sample_comparison import SampleComparison
from simcore.engine.score_spec import ScoreSpec
from simcore.errors import InputError, short_repr
from simcore.options.records import Options, Resources, option
from simcore.recommender.mean_rank import RankComparison
from simcore.recommender.model import Model
from simcore.runtime.tasks import encode_json
from simcore.sampling import null_models
from simcore.sampling.permutations import Permuter
from simcore.sampling.splits import Splitter, TimeSplitter
from simcore.study.curves import CURVE_USERS, compute_filter_curves
from simcore.study.drift import Samples, compare_similarities, compare_with_noise, default_permutation_count
from simcore.study.recurrence import (
    EXPECTED,
    DegreeBins,
    SampleLister,
    count_recurring,
    sort_neighbors,
    subsample,
    tally_recurrence,
)
from simcore.study.scatter import sample_scatter_points

_MOST_ETAS = 1000
FEWEST_HALVINGS, _MOST_HALVINGS = 3, 6


@dataclass(frozen=True, kw_only=True)
class ComparisonOptions(Options):
    """How two samples are compared."""

    objects: Literal["shared", "paper", "all"] = option(
        "shared", "Compare the objects linked in both samples, those with the paper's mean, or all."
    )
    ranking: bool = option(False, "Also measure how stable the recommendations are.")
    length: int = option(50, "The length of a list of recommendations.", least=1)
    sample_users: int | None = option(
        None, "Rank for this many users, drawn by the seed; by default, for all.", least=2
    )
    seed: int = option(0, "The seed of everything that is drawn.")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.sample_users is not None and not self.ranking:
            raise InputError("--sample-users applies to recommendations. Add --ranking, or leave it out.")


@dataclass(frozen=True, kw_only=True)
class PermutationOptions(Options):
    """How noise is measured."""

    deals: int | None = option(
        None, "Times to deal the users out at random; by default from 1 to 10, by size. 0 gives only mu, sigma and rho."
    )


@dataclass(frozen=True, kw_only=True)
class StudyDesign(Options):
    """Which samples a study draws."""

    eta: str | float | Iterable[float] = option("0.05,0.1,...,0.5", "Each sample's share of the input, up to 0.5.")
    repeats: int = option(20, "Splits at each eta.", least=1)
    split: Literal["random", "users", "time"] = option(
        "random", "Deal out the links at random, or whole users; or compare the earliest links with the latest."
    )
    null_models: Literal["largest", "all", "none"] = option(
        "largest", "At which etas to measure rho on a reshuffled and on a random network too."
    )
    filter_repeats: int = option(2, "With --ranking, how many splits also try the top-n filters; 0 for none.")

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "eta", _etas(self.eta))

    @property
    def etas(self) -> list[float]:
        return _etas(self.eta)

    @property
    def halvings(self) -> int:
        """How many splits measure recurrence, and how many reshuffles are drawn."""
        return min(max(self.repeats, FEWEST_HALVINGS), _MOST_HALVINGS)


def _etas(given: Any) -> list[float]:
    """Ascending. In text, `...` carries on the step between the two values before it."""
    values: list[float] = []
    parts = given.split(",") if isinstance(given, str) else list(given) if isinstance(given, Iterable) else [given]
    for part, following in zip(parts, [*parts[1:], None], strict=False):
        if str(part).strip() == "..." and len(values) > 1 and values[-1] > values[-2] and following:
            step, stop = values[-1] - values[-2], _eta(following)
            while values[-1] + step < stop - 1e-9 and len(values) <= _MOST_ETAS:
                values.append(round(values[-1] + step, 12))
        else:
            values.append(_eta(part))
    if not 0 < len(values) <= _MOST_ETAS:
        raise InputError(f"--eta is {short_repr(given)}. Give from 1 to {_MOST_ETAS} values, such as 0.1,0.3,0.5.")
    return sorted(set(values))


def _eta(value: Any) -> float:
    with suppress(TypeError, ValueError):
        if 0 < float(value) <= 0.5:
            return float(value)
    raise InputError(
        f"--eta holds {short_repr(value)}. Give numbers above 0 and up to 0.5, with a decimal point, "
        "such as 0.1,0.3,0.5."
    )


INPUT, RESHUFFLED = "input", "reshuffled"
NULL_MODELS = {RESHUFFLED: null_models.reshuffle, "random": null_models.make_random_network}
_LINKS_TO_LEARN_ON = 1_000_000


@dataclass(frozen=True, eq=False)
class Study:
    network: Network
    score_spec: ScoreSpec
    comparing: ComparisonOptions
    split: str = "random"

    @property
    def fingerprint(self) -> object:
        """All that a task's result depends on, besides its arguments and the engine."""
        network = self.network
        times = self.split == "time" and network.times_fingerprint
        return network.fingerprint, network.one_mode, times, self.score_spec.fingerprint, self.comparing, self.split

    @cached_property
    def bands(self) -> DegreeBins:
        return DegreeBins.of(self.network)

    @property
    def contest(self) -> ScoreSpec:
        """The measures whose lists are tried. `llr` joins them, as it is built to discount popularity."""
        specs = {spec.key: spec for spec in (*self.score_spec.specs, parse_spec("llr"))}
        return replace(self.score_spec, specs=tuple(specs.values()))

    @property
    def candidate_measures(self) -> list[str]:
        """Their keys, and `llr` ranked by `expected`. On public networks no other measure did as well that way."""
        return [*self.contest.keys, "llr" + EXPECTED]


def compare_rankings(samples: Samples, model: Model, comparing: ComparisonOptions, resources: Resources) -> Row:
    comparison = RankComparison(samples, comparing.length, resources, comparing.sample_users, comparing.seed)
    return comparison.compare_model(model, comparing.seed)


class StudyTasks:
    def __init__(self, study: Study, resources: Resources) -> None:
        self._study, self._resources, self._comparing = study, resources, study.comparing
        self._splitter = Splitter(study.network, study.comparing.seed, resources)
        self._maker = SampleLister(study.contest, resources, study.comparing.seed, self._to_learn_on)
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
    def _timeline(self) -> TimeSplitter:
        return TimeSplitter(self._study.network)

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
        rows = compare_similarities(samples, self._study.score_spec, self._comparing.objects, self._resources)
        return encode_json([{"network": name, "eta": eta, "repeat": repeat} | row for row in rows])

    def drift(self, eta: float) -> Arrays:
        """For a split by time: the figures that noise alone would give."""
        samples, comparing, resources = self._samples(eta, 0), self._comparing, self._resources
        dealer, deals = Permuter(samples, comparing.seed, resources), default_permutation_count(samples)
        rows = compare_with_noise(samples, dealer, deals, self._study.score_spec, comparing.objects, resources)
        wanted = ("mu_noise", "sigma_noise", "rho_noise")
        return encode_json({row["measure"]: {key: row[key] for key in row if key.startswith(wanted)} for row in rows})

    def first_split_details(self, eta: float, subject: str) -> Arrays:
        """From the first split: the scatter's points, and as JSON each band's ρ."""
        study, bands = self._study, self._study.bands
        score_spec = study.score_spec if subject in study.score_spec.keys else study.contest
        agreement = SampleComparison(self._samples(eta, 0), score_spec, self._comparing.objects, self._resources)
        correlations = []
        for band in range(len(bands.sizes)):
            within, upwards = (
                agreement.compute_stats(subsample(objects, study.network, self._splitter))[0]
                for objects in (bands.of_objects == band, bands.of_objects >= band)
            )
            correlations.append({key: {"rho": within[key].rho, "rho_from_here": upwards[key].rho} for key in within})
        return sample_scatter_points(agreement, self._comparing.seed, self._resources) | encode_json(correlations)

    def recurrence(self, name: str, share: float, repeat: int, keys: list[str], by_overlap: bool) -> Arrays:
        """Between two samples with this share of the users each. With a share of 1 there is only the one."""
        network, bands = self._network(name, repeat), self._study.bands
        samples = [network] if share == 1 else self._splitter.independent(network, repeat, share)
        return tally_recurrence(samples, keys, bands, bands.sample(self._splitter, repeat), self._maker, by_overlap)

    def every_object(self, repeat: int, key: str, examples: list[int]) -> Arrays:
        """Each object's `row_counts` between two halves, and as JSON the two lists of each example."""
        rows = np.arange(len(self._study.network.objects))
        lists = [self._maker.lists(half, [key], rows)[key] for half in self._halves(repeat)]
        shown = [[sort_neighbors(each, row) for each in lists] for row in examples]
        return {"counts": count_recurring(*lists).astype(np.int8)} | encode_json(shown)

    def ranking(self, eta: float, repeat: int, measure: int) -> Arrays:
        model = Model(self._study.score_spec.specs[measure], self._study.score_spec.controls)
        row = compare_rankings(self._samples(eta, repeat), model, self._comparing, self._resources)
        return encode_json([{"network": INPUT, "eta": eta, "repeat": repeat, "measure": model.spec.key} | row])

    def filters(self, eta: float, repeat: int, measure: int, protocol: str) -> Arrays:
        samples, comparing, resources = self._samples(eta, repeat), self._comparing, self._resources
        score_spec = replace(self._study.score_spec, specs=self._study.score_spec.specs[measure : measure + 1])
        comparison = RankComparison(
            samples, comparing.length, resources, comparing.sample_users or CURVE_USERS, comparing.seed
        )
        rows = compute_filter_curves(
            samples, score_spec, protocol, comparing.objects, comparison, self._splitter, repeat, resources
        )
        return encode_json([{"measure": score_spec.keys[0], "eta": eta, "repeat": repeat} | row for row in rows])
