"""The tasks that try candidates. Each runs in this process or on a cluster's worker."""

import zlib
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from simcore.advice.candidates import Candidate
from simcore.catalog.specs import MeasureSpec, parse_spec
from simcore.data.csr import Arrays
from simcore.data.filters import filter_network
from simcore.data.network import Network
from simcore.engine.ease_solution import EaseSolution, bytes_needed, get_solution
from simcore.options.records import Resources
from simcore.recommender.accuracy import Accuracy, HoldoutEvaluator, evaluate_history, evaluate_popularity
from simcore.recommender.mean_rank import RankComparison
from simcore.recommender.model import Model
from simcore.recommender.scorer import Scorer
from simcore.runtime.tasks import encode_json
from simcore.sampling.holdouts import Holdout, HoldoutSplitter
from simcore.sampling.splits import Splitter

POPULARITY, HISTORY = Candidate("popularity"), Candidate("history")
_BASELINES = {POPULARITY: evaluate_popularity, HISTORY: evaluate_history}


@dataclass(frozen=True, eq=False)
class SearchProblem:
    test: Holdout
    validation: HoldoutSplitter
    specs: tuple[MeasureSpec, ...]
    length: int
    seed: int


class Evaluator:
    """Only `test` sees a test link."""

    def __init__(self, contest: SearchProblem, resources: Resources) -> None:
        self.problem, self._resources = contest, resources
        self._splitter = Splitter(contest.validation.network, contest.seed, resources)
        # Like tasks come in runs, so the last of each is worth keeping.
        self.validation_links = lru_cache(1)(self._validation_links)
        self._evaluator, self._comparison = lru_cache(1)(self._make_evaluator), lru_cache(1)(self._make_comparison)
        self._ranker: dict[tuple[HoldoutEvaluator, Candidate], Scorer] = {}
        self._solutions: list[EaseSolution] = []

    @property
    def fingerprint(self) -> object:
        """All that a task's result depends on, besides its arguments."""
        contest, both = self.problem, (self.problem.test, self.validation_links(0))
        links = [(each.training.fingerprint, each.held_out.fingerprint, each.include_seen) for each in both]
        repeats = [each.repeats is not None and zlib.crc32(each.repeats.tobytes()) for each in both]
        rows = contest.validation.network.fingerprint, repr(contest.validation.filters)
        measures = [spec.fingerprint for spec in contest.specs]
        return links, repeats, rows, both[0].training.one_mode, measures, contest.length, contest.seed

    def _validation_links(self, repeat: int) -> Holdout:
        return self.problem.validation.holdout(self._splitter, repeat)

    def _make_evaluator(self, repeat: int | None, users: int | None) -> HoldoutEvaluator:
        """Without a repeat, for the test links."""
        holdout, contest = self.problem.test if repeat is None else self.validation_links(repeat), self.problem
        return HoldoutEvaluator(
            holdout, contest.length, self._resources, sample_users=users, seed=contest.seed, with_ranks=repeat is None
        )

    @cached_property
    def _halves(self) -> tuple[Network, Network]:
        validation = self.problem.validation
        training = filter_network(validation.network, validation.filters)
        return Splitter(training, self.problem.seed, self._resources).both(training, 0)

    def _make_comparison(self, users: int) -> RankComparison:
        return RankComparison(self._halves, self.problem.length, self._resources, users, self.problem.seed)

    def validate(self, candidate: Candidate, repeat: int, users: int) -> Arrays:
        evaluator = self._evaluator(repeat, users)
        found = _BASELINES[candidate](evaluator) if candidate in _BASELINES else self._reusing(evaluator, candidate)
        return encode_json(found.figures) | {"users": evaluator.users, "ndcg": found.by_user["ndcg"]}

    def _reusing(self, evaluator: HoldoutEvaluator, candidate: Candidate) -> Accuracy:
        """One matrix serves every gamma, which only scales its rows, and if no row is cut every beta too."""
        scaling = candidate.name in ("diffusion", "ease") and candidate.filter == "none"
        free = {"gamma": 0.0} | ({} if candidate.top_k else {"beta": 0.0}) if scaling else {}
        key, training = (evaluator, candidate.changed(free)), evaluator.training
        if key not in self._ranker:
            self._ranker.clear()
            model = self._model(key[1], training)
            self._ranker[key] = model.make_scorer(training, evaluator.histories, self.problem.seed, self._resources)
        degrees = np.maximum(training.object_degrees, 1.0) ** -candidate.power
        factors = {name: degrees ** candidate.settings[name] for name in free}
        weights = factors["gamma"][evaluator.histories.history.indices] if scaling else None
        return evaluator.evaluate_scorer(self._ranker[key], weights, factors.get("beta"))

    def _model(self, candidate: Candidate, *networks: Network) -> Model:
        model = candidate.model(self.problem.specs)
        # A solution lives while somebody holds it, and later candidates often need the same one.
        needed = [get_solution(each, model.spec) for each in networks if model.spec.measure.is_ease]
        self._solutions = [each for each in self._solutions if each not in needed] + needed
        while len(self._solutions) > len(needed) and bytes_needed(self._solutions) > self._resources.budget / 4:
            del self._solutions[0]
        return model

    def mean_rank(self, candidate: Candidate, users: int) -> Arrays:
        self._ranker.clear()
        comparison = self._comparison(users)
        model = Model(parse_spec("pa")) if candidate == POPULARITY else self._model(candidate, *self._halves)
        return encode_json(comparison.compare_model(model, self.problem.seed)["mean_rank"])

    def test(self, candidate: Candidate, users: int | None) -> Arrays:
        """Just as `evaluate` and `recommend` would run it."""
        self._ranker.clear()
        evaluator = self._evaluator(None, users)
        if candidate in _BASELINES:
            return encode_json(_BASELINES[candidate](evaluator).figures)
        return encode_json(evaluator.evaluate_model(self._model(candidate), self.problem.seed).figures)
