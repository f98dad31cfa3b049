"""The recommenders that advice tries, and the tasks that try them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

from simcore.catalog.specs import MeasureSpec, from_catalogue
from simcore.data.averages import Row
from simcore.data.csr import Arrays
from simcore.data.network import Network
from simcore.options.records import Controls, Resources
from simcore.ranking.accuracy import HoldoutEvaluator
from simcore.ranking.mean_rank import RankComparison
from simcore.ranking.model import Model, Neighborhood
from simcore.runtime.tasks import as_arrays
from simcore.sampling import holdouts
from simcore.sampling.splits import Splitter, Stream

REFERENCE, POPULARITY = Model(from_catalogue("sal")), Model(from_catalogue("pa"))
_SHRINKAGES, _POWERS = (0.0, 5.0, 25.0, 100.0), (1.0, 0.5)


def candidates_for(specs: Sequence[MeasureSpec], objects: int) -> list[Model]:
    """Each measure with each shrinkage and power, and with each filter at the paper's n, a tenth of the objects."""
    models, n = [REFERENCE, POPULARITY], max(1, objects // 10)
    for spec in (each for each in specs if not each.measure.everywhere):
        models += [Model(spec, Controls(shrinkage=h), Neighborhood(power=q)) for q in _POWERS for h in _SHRINKAGES]
        models += [Model(spec, Controls(), Neighborhood(filter="similarity", top_n=n))]
        models += [Model(spec, Controls(), Neighborhood(filter="stability", top_n=n))]
    return list(dict.fromkeys(models))


def settings_of(model: Model) -> Row:
    kept = model.neighborhood
    return {
        "measure": model.spec.key,
        "shrinkage": model.controls.shrinkage,
        "power": kept.power,
        "filter": kept.filter,
        "top_n": kept.top_n,
    }


@dataclass(frozen=True, eq=False)
class Contest:
    network: Network
    models: list[Model]
    length: int
    seed: int
    test_share: float
    sample_users: int | None


class Judge:
    """The test links are set aside first. Validation sees none of them, in its accuracy or its ⟨R⟩."""

    def __init__(self, contest: Contest, resources: Resources) -> None:
        self._contest, self._resources = contest, resources
        self._splitter = Splitter(contest.network, contest.seed, resources)
        self._stage = lru_cache(1)(self._make_stage)

    def _make_stage(self, final: bool) -> tuple[HoldoutEvaluator, RankComparison]:
        contest, splitter = self._contest, self._splitter
        training, held_out = holdouts.at_random(contest.network, splitter, contest.test_share, 0, Stream.TEST)
        if not final:
            training, held_out = holdouts.at_random(training, splitter, contest.test_share, 0, Stream.VALIDATION)
        # The final ⟨R⟩ comes from a split on which nothing was chosen.
        samples = splitter.both(training, int(final))
        comparison = RankComparison(samples, contest.length, self._resources, contest.sample_users, contest.seed)
        return HoldoutEvaluator(holdouts.Holdout(training, held_out), contest.length, self._resources), comparison

    def trial(self, number: int, final: bool) -> Arrays:
        (evaluator, comparison), model, seed = self._stage(final), self._contest.models[number], self._contest.seed
        return as_arrays(
            evaluator.of_model(model, seed).figures | {"mean_rank": comparison.of_model(model, seed)["mean_rank"]}
        )
