"""Tries one candidate: on validation links, for stability, or on the test links.

Each of the three is a task, which runs in this process or on a cluster's worker. Tasks of one kind come in runs, so the
evaluator keeps the last hold-out, scorer and EASE solutions for the next.
"""

from dataclasses import dataclass
from functools import cached_property, lru_cache, partial

import numpy as np

from simcore.advice.candidates import Candidate
from simcore.catalog.specs import MeasureSpec, parse_spec
from simcore.data.alignment import shared_links_mask
from simcore.data.csr import Arrays
from simcore.data.filters import filter_network
from simcore.data.network import Network
from simcore.data.table import Row
from simcore.engine.ease_solution import EaseSolution, bytes_needed, get_solution
from simcore.options.records import Resources
from simcore.recommender.accuracy import BREAKDOWN, METRICS, USER_METRICS, Accuracy, HoldoutEvaluator, compute_errors
from simcore.recommender.baselines import BASELINES
from simcore.recommender.mean_rank import RankComparison
from simcore.recommender.model import Model
from simcore.recommender.scorer import Scorer
from simcore.runtime.tasks import encode_json
from simcore.sampling.holdouts import Holdout, HoldoutSplitter
from simcore.sampling.splits import Splitter

TEST_FIGURES = (*METRICS, *BREAKDOWN, *(f"{name}_error" for name in USER_METRICS), "new_object_share", "left_out_share")
"""All that `Evaluator.test` gives."""
_BUDGET_SHARE_OF_SOLUTIONS = 1 / 4


@dataclass(frozen=True, eq=False)
class SearchProblem:
    """The data and the settings of one run of `advise`."""

    test: Holdout
    validation: HoldoutSplitter
    """Splits the test's training rows again."""
    specs: tuple[MeasureSpec, ...]
    length: int
    seed: int


class Evaluator:
    """Runs the tasks of a search. Only `test` sees a test link."""

    def __init__(self, problem: SearchProblem, resources: Resources) -> None:
        self.problem = problem
        self._resources = resources
        splitter = Splitter(problem.validation.network, problem.seed)
        self.get_validation_holdout = lru_cache(1)(partial(problem.validation.holdout, splitter))
        self._get_evaluator = lru_cache(1)(self._make_evaluator)
        self._get_comparison = lru_cache(1)(self._make_comparison)
        self._last_scorer: dict[tuple[HoldoutEvaluator, Candidate], Scorer] = {}
        self._solutions: list[EaseSolution] = []

    @property
    def fingerprint(self) -> object:
        """All that a task's result depends on, besides its arguments."""
        problem = self.problem
        holdouts = [
            (
                holdout.training.fingerprint,
                holdout.held_out.fingerprint,
                holdout.include_seen,
                holdout.training.times_fingerprint,
            )
            for holdout in (problem.test, self.get_validation_holdout(0))
        ]
        rows = problem.validation.network.fingerprint, repr(problem.validation.input_filters)
        measures = [spec.fingerprint for spec in problem.specs]
        return holdouts, rows, problem.test.training.one_mode, measures, problem.length, problem.seed

    def validate(self, candidate: Candidate, repeat: int, user_count: int) -> Arrays:
        """Return the metrics on one draw of validation links, the users who were scored, and each one's NDCG."""
        evaluator = self._get_evaluator(repeat, user_count)
        if candidate.measure in BASELINES:
            metrics, by_user = evaluator.evaluate_baseline(candidate.measure, candidate.trend)
        else:
            metrics, by_user = self._evaluate_by_scaling(evaluator, candidate)
        return encode_json(metrics) | {"users": evaluator.users, "ndcg": by_user["ndcg"]}

    def mean_rank(self, candidate: Candidate, user_count: int) -> Arrays:
        """Return ⟨R⟩ between two halves of the training links. The settings of time play no part."""
        self._last_scorer.clear()
        comparison = self._get_comparison(user_count)
        model = (
            Model(parse_spec("pa")) if candidate.measure in BASELINES else self._make_model(candidate, *self._halves)
        )
        return encode_json(comparison.compare_model(model, self.problem.seed)["mean_rank"])

    def test(self, candidate: Candidate, user_count: int | None) -> Arrays:
        """Return the metrics on the test links, from the very lists that `recommend` would make."""
        self._last_scorer.clear()
        evaluator = self._get_evaluator(None, user_count)
        if candidate.measure in BASELINES:
            metrics, by_user = evaluator.evaluate_baseline(candidate.measure, candidate.trend)
        else:
            metrics, by_user = evaluator.evaluate_model(
                self._make_model(candidate), candidate.time, candidate.fill, self.problem.seed
            )
        return encode_json(metrics | compute_errors(by_user) | self._count_unoffered(candidate))

    def _count_unoffered(self, candidate: Candidate) -> Row:
        """Return the shares of the test links whose objects are new, and of those that the candidate leaves out."""
        training, tested = self.problem.test.training, self.problem.test.held_out.link_objects
        is_new = training.object_degrees[tested] == 0
        is_left_out = np.zeros_like(is_new)
        if candidate.name == "ease":
            is_left_out = ~get_solution(training, parse_spec(candidate.measure)).covered[tested] & ~is_new
        if candidate.repeat_weight:  # a user's own objects are offered whatever the measure covers
            is_left_out &= ~shared_links_mask(self.problem.test.held_out, training)
        return {"new_object_share": float(is_new.mean()), "left_out_share": float(is_left_out.mean())}

    def _make_evaluator(self, repeat: int | None, user_count: int | None) -> HoldoutEvaluator:
        """Return the evaluator of one draw of validation links or, without a repeat, of the test links."""
        problem, is_test = self.problem, repeat is None
        holdout = problem.test if is_test else self.get_validation_holdout(repeat)
        return HoldoutEvaluator(
            holdout, problem.length, self._resources, sample_users=user_count, seed=problem.seed, with_ranks=is_test
        )

    @cached_property
    def _halves(self) -> tuple[Network, Network]:
        validation = self.problem.validation
        training = filter_network(validation.network, validation.input_filters)
        return Splitter(training, self.problem.seed).split_links(training, 0)

    def _make_comparison(self, user_count: int) -> RankComparison:
        return RankComparison(self._halves, self.problem.length, self._resources, user_count, self.problem.seed)

    def _evaluate_by_scaling(self, evaluator: HoldoutEvaluator, candidate: Candidate) -> Accuracy:
        """Return a candidate's accuracy, from the last candidate's matrix where that differs only by a scaling.

        The settings of time change no matrix. For `diffusion` and `ease`, gamma only scales the rows, and beta the
        columns unless top-k has cut them.
        """
        exponents = []
        if candidate.name in ("diffusion", "ease") and candidate.filter == "none":
            exponents = ["gamma"] if candidate.top_k else ["gamma", "beta"]
        unscaled = candidate.timeless.with_settings(dict.fromkeys(exponents, 0.0))
        training = evaluator.training
        if (evaluator, unscaled) not in self._last_scorer:
            self._last_scorer.clear()
            model = self._make_model(unscaled, training)
            scorer = model.make_scorer(training, evaluator.histories, self.problem.seed, self._resources)
            self._last_scorer[evaluator, unscaled] = scorer
        degrees = np.maximum(training.object_degrees, 1.0) ** -candidate.power
        factors = {name: degrees ** candidate.settings[name] for name in exponents}
        weights = factors["gamma"][evaluator.histories.history.indices] if exponents else None
        histories = evaluator.get_histories(candidate.time, candidate.fill)
        histories = histories.scale_weights(weights).scale_objects(factors.get("beta"))
        return evaluator.evaluate_scorer(self._last_scorer[evaluator, unscaled], histories)

    def _make_model(self, candidate: Candidate, *networks: Network) -> Model:
        """Return the candidate's model, and keep its EASE solutions on these networks alive for later candidates."""
        model = candidate.to_model(self.problem.specs)
        needed = [get_solution(network, model.spec) for network in networks if model.spec.measure.is_ease]
        self._solutions = [solution for solution in self._solutions if solution not in needed] + needed
        capacity = self._resources.budget * _BUDGET_SHARE_OF_SOLUTIONS
        while len(self._solutions) > len(needed) and bytes_needed(self._solutions) > capacity:
            del self._solutions[0]
        return model
