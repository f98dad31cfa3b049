"""Runs `advise` from the named measures to its table.

The search finds up to four finalists, which are then validated on more users. Those that the data cannot tell from the
best are the contenders, and the most stable contender is the pick. Where a baseline is clearly better
than every finalist, it is the pick. Only then are the test links used.
"""

from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from typing import Any

import numpy as np

from simcore.advice.candidates import Candidate, add_filters, add_time, make_search_space, make_time_grid
from simcore.advice.evaluator import TEST_FIGURES, Evaluator
from simcore.advice.search import CostModel, Search, Trial
from simcore.data.csr import Arrays
from simcore.data.table import Row
from simcore.data.timeline import Timeline
from simcore.engine.backends import wall_seconds
from simcore.errors import InputError
from simcore.log import log, progress
from simcore.options.records import BYTES_PER_THREAD, Resources
from simcore.runtime.runner import Runner
from simcore.runtime.tasks import Task, decode_json

RULE = "the lowest mean rank among the finalists whose validation NDCG is within one paired standard error of the best"
BASELINE_RULE = "the best validation NDCG, which no finalist comes within one paired standard error of"
REFERENCE, POPULARITY, HISTORY = Candidate("sal"), Candidate("popularity", fill=True), Candidate("history")
_REPORTED_METRICS = ("ndcg", "precision", "coverage", "popularity")
_LISTS_OF = {
    "popularity": "the most popular objects",
    "recent": "the recent bestsellers",
    "history": "what each user already has",
}
_MAX_FINALISTS = 4
# A list of bestsellers is always stable, so stability must not be bought with lists that shrink towards one.
_MIN_SHARE_OF_COVERAGE = 0.5
_SECONDS_PER_WORK = 2e-9  # for one thread
_OBJECTS_IN_CACHE = 80_000  # a longer row of scores outgrows a core's cache, and each term costs more


class ModelSelection:
    """The stages of `advise`, as tasks for a runner."""

    def __init__(self, runner: Runner[Evaluator], resources: Resources, max_users: int | None) -> None:
        """`max_users` is --sample-users."""
        self._runner, self._resources = runner, resources
        problem = runner.worker.problem
        validation = runner.worker.get_validation_holdout(0)
        by_time = problem.validation.fixed is not None
        # The default budget grows with the threads, and they must not change which candidates are tried.
        memory = min(resources.budget, BYTES_PER_THREAD) if resources.memory is None else resources.budget
        self._costs = CostModel(validation, not by_time, max_users, memory)
        self._object_count = int(np.count_nonzero(validation.training.object_degrees))
        self._spaces = [make_search_space(spec, self._object_count) for spec in problem.specs]
        timeline = Timeline(validation.training, "--split=time") if by_time else None
        self._time_grid = make_time_grid(timeline, validation.include_seen and by_time)
        self._baselines = [REFERENCE, POPULARITY, HISTORY] if validation.include_seen else [REFERENCE, POPULARITY]
        self._advance: Callable[[float], object] = lambda work: None  # until `run` opens its progress bar

    def run(self, with_filters: bool) -> tuple[Candidate, list[Row]]:
        """Return the pick, and rows for it, the other finalists, the baselines, and then all that dropped out."""
        costs = self._costs
        starts = [start for space in self._spaces for start in space.starts if costs.fits_memory(start)]
        total = costs.estimate_total(starts)
        cache_misses = max(1.0, self._object_count / _OBJECTS_IN_CACHE) ** 0.5
        seconds = wall_seconds(total * _SECONDS_PER_WORK * cache_misses, self._resources)
        cheaper = "Name fewer --measures, or give --sample-users."
        with progress("Advising", total, seconds=seconds, cheaper=cheaper) as self._advance:
            search, finalists = self._search(with_filters)
            final = self._validate(sorted({*finalists, *self._baselines}, key=repr), costs.final_users, costs.repeats)
            contenders = choose_contenders(final, finalists)
            ranked = [each for each in (*sorted(contenders, key=repr), REFERENCE, POPULARITY) if each != HISTORY]
            of_matrices = self._run_for_values(
                Evaluator.mean_rank, [each.timeless for each in ranked], costs.rank_users
            )
            mean_ranks = {candidate: of_matrices[candidate.timeless] for candidate in ranked}
            pick = pick_most_stable(contenders, mean_ranks)
            tested = self._run_for_values(Evaluator.test, [pick, *self._baselines], costs.test_users)

        best = final[contenders[0]]
        for baseline in self._baselines:
            if baseline.measure in _LISTS_OF and final[baseline].is_near(best):
                log.warning(
                    f"On the validation links, no candidate clearly beats a list of {_LISTS_OF[baseline.measure]}."
                )
        members_of_role = {
            "pick": [pick],
            "contender": contenders,
            "finalist": sorted(finalists, key=lambda finalist: -final[finalist].ndcg),
            "baseline": self._baselines,
            "dropped": search.rank(search.trials),
        }
        rows: dict[Candidate, Row] = {}
        for role, members in members_of_role.items():
            for candidate in (member for member in members if member not in rows):
                rows[candidate] = {
                    "recommender": str(candidate),
                    **candidate._asdict(),
                    "role": role,
                    "pick": candidate == pick,
                    **_prefix_metrics("search", search.trials.get(candidate)),
                    **_prefix_metrics("validation", final.get(candidate)),
                    "validation_error": final[candidate].standard_error(best) if candidate in final else None,
                    "mean_rank": mean_ranks.get(candidate),
                    **tested.get(candidate, dict.fromkeys(TEST_FIGURES)),
                }
        return pick, list(rows.values())

    def _search(self, with_filters: bool) -> tuple[Search, list[Candidate]]:
        """Run the search, and return it with its finalists."""
        costs = self._costs
        fits = [costs.fits_memory(space.starts[0]) for space in self._spaces]
        if not all(fits):
            fault = "ease does not fit --memory. Raise that, or cover fewer objects, as in ease:objects=500."
            if not any(fits):
                raise InputError(fault)
            log.warning(f"{fault} It is left out.")
        search = Search(lambda candidates: list(self._validate(candidates, costs.search_users).values()), costs)
        half_life = None
        if "trend" in self._time_grid:  # the bestsellers' best half-life is a good start for every trend
            recents = [Candidate("recent", trend=each, fill=True) for each in self._time_grid["trend"]]
            trials = self._validate(recents, costs.search_users)
            self._baselines.append(max(recents, key=lambda recent: trials[recent].ndcg))
            half_life = self._baselines[-1].trend
        tuned = search.tune([add_time(space, self._time_grid, half_life) for space in self._spaces])
        if with_filters:
            search.try_all(filtered for candidate in tuned for filtered in add_filters(candidate, self._object_count))
        if not max(map(search.get_ndcg, search.trials)):
            raise InputError("No candidate finds a single validation link, so none can be advised. Give more links.")
        return search, choose_finalists(search, tuned)

    def _validate(self, candidates: list[Candidate], user_count: int, repeats: int = 1) -> dict[Candidate, Trial]:
        """Return each candidate's trial over this many draws of validation links."""
        by_repeat = [self._run(Evaluator.validate, candidates, repeat, user_count) for repeat in range(repeats)]
        return {candidate: _pool_repeats([results[candidate] for results in by_repeat]) for candidate in candidates}

    def _run_for_values(
        self, method: Callable[..., Arrays], candidates: list[Candidate], user_count: int | None
    ) -> dict[Candidate, Any]:
        return {each: decode_json(arrays) for each, arrays in self._run(method, candidates, user_count).items()}

    def _run(self, method: Callable[..., Arrays], candidates: list[Candidate], *rest: Any) -> dict[Candidate, Arrays]:
        """Run a task of the evaluator for each candidate. The last of its other arguments is the number of users."""
        candidates = list(dict.fromkeys(candidates))
        outcomes = {}
        with closing(self._runner.results([Task(method, candidate, *rest) for candidate in candidates])) as results:
            for candidate, arrays in zip(candidates, results, strict=True):
                outcomes[candidate] = arrays
                self._advance(self._costs.cost_of(candidate, rest[-1] or self._costs.user_count))
        return outcomes


def choose_finalists(search: Search, tuned: Sequence[Candidate]) -> list[Candidate]:
    """Return the best, and those that more users might show to be as good: first other measures, then runners-up.

    A finalist is within two standard errors of the best, and lists at least half as many distinct objects.
    """
    ranked = search.rank(search.trials)
    best = search.trials[ranked[0]]
    min_coverage = _MIN_SHARE_OF_COVERAGE * best.metrics["coverage"]
    finalists = []
    for candidate in dict.fromkeys([ranked[0], *tuned, *ranked]):
        trial = search.trials[candidate]
        if trial.is_near(best, errors=2) and trial.metrics["coverage"] >= min_coverage:
            finalists.append(candidate)
    return finalists[:_MAX_FINALISTS]


def choose_contenders(final: Mapping[Candidate, Trial], finalists: Sequence[Candidate]) -> list[Candidate]:
    """Return the finalists within one paired standard error of the best of all, the most accurate first.

    `final` has the baselines too. If one of those leaves every finalist behind, it is the only contender.
    """
    best = max(dict.fromkeys([*finalists, *final]), key=lambda candidate: final[candidate].ndcg)
    ranked = sorted(finalists, key=lambda finalist: -final[finalist].ndcg)
    return [finalist for finalist in ranked if final[finalist].is_near(final[best])] or [best]


def pick_most_stable(contenders: Sequence[Candidate], mean_ranks: Mapping[Candidate, float | None]) -> Candidate:
    """Return the contender with the lowest mean rank. One that has none comes last."""
    return min(contenders, key=lambda contender: mean_ranks.get(contender) or np.inf)


def _pool_repeats(repeats: list[Arrays]) -> Trial:
    """Return one trial from several draws. Each user counts once, with the mean of that user's draws."""
    users = np.concatenate([arrays["users"] for arrays in repeats])
    ndcg = np.concatenate([arrays["ndcg"] for arrays in repeats])
    counts = np.bincount(users)
    user_ndcg = np.bincount(users, ndcg)[counts > 0] / counts[counts > 0]
    rows = [decode_json(arrays) for arrays in repeats]
    metrics = {name: float(np.mean([row[name] or 0 for row in rows])) for name in _REPORTED_METRICS}
    return Trial(metrics | {"ndcg": float(user_ndcg.mean())}, user_ndcg)


def _prefix_metrics(stage: str, trial: Trial | None) -> Row:
    return {f"{stage}_{name}": trial.metrics[name] if trial else None for name in _REPORTED_METRICS}
