"""From the measures that the user named to the table: the search, the final round, and the test."""

from collections.abc import Callable, Sequence
from contextlib import closing
from typing import Any

import numpy as np

from simcore.advice.candidates import Candidate, add_filters, make_search_space
from simcore.advice.evaluator import HISTORY, POPULARITY, Evaluator
from simcore.advice.search import CostModel, Search, Trial, choose_contenders, choose_finalists, pick_most_stable
from simcore.data.csr import Arrays
from simcore.data.table import Row
from simcore.engine.backends import wall_seconds
from simcore.errors import InputError
from simcore.log import log, progress
from simcore.options.records import Resources
from simcore.recommender.accuracy import METRICS
from simcore.runtime.runner import Runner
from simcore.runtime.tasks import Task, decode_json

REFERENCE = Candidate("sal")
_VALIDATED = ("ndcg", "precision", "coverage", "popularity")
_SECONDS_PER_WORK = 2e-9  # for one thread
_OBJECTS_IN_CACHE = 80_000  # a longer row of scores outgrows a core's cache, and each term costs more


class ModelSelection:
    def __init__(
        self, runner: Runner[Evaluator], resources: Resources, repeatable: bool, most_users: int | None
    ) -> None:
        self._runner, self._resources, self._most_users = runner, resources, most_users
        validation = runner.worker.validation_links(0)
        self._effort = CostModel(validation, repeatable, most_users, resources.budget)
        self._objects = int(np.count_nonzero(validation.training.object_degrees))
        self._families = [make_search_space(spec, self._objects) for spec in runner.worker.problem.specs]
        self._baselines = [REFERENCE, POPULARITY, *[HISTORY] * validation.include_seen]
        self._advance: Callable[[float], object] = float

    def advice(self, with_filters: bool) -> tuple[Candidate, list[Row]]:
        """The pick, and rows for it, the other finalists, the baselines, and then all that dropped out."""
        effort, resources = self._effort, self._resources
        starts = [start for family in self._families for start in family.starts if effort.fits(start)]
        total = effort.estimate_total(starts, self._most_users)
        cache_misses = max(1.0, self._objects / _OBJECTS_IN_CACHE) ** 0.5
        seconds = wall_seconds(total * _SECONDS_PER_WORK * cache_misses, resources)
        cheaper = "Name fewer --measures, or give --sample-users."
        with progress("Advising", total, seconds=seconds, cheaper=cheaper) as self._advance:
            search, finalists = self._searched(with_filters)
            final = self._validated(
                sorted({*finalists, *self._baselines}, key=repr), effort.final_users, effort.repeats
            )
            contenders = choose_contenders({each: final[each] for each in finalists})
            ranks = self._each(
                Evaluator.mean_rank, [*sorted(contenders, key=repr), REFERENCE, POPULARITY], effort.rank_users
            )
            pick = pick_most_stable(contenders, ranks)
            tested = self._each(Evaluator.test, [pick, *self._baselines], self._most_users)
        best = final[contenders[0]]
        for baseline, lists in ((POPULARITY, "the most popular objects"), (HISTORY, "what each user already has")):
            if baseline in final and final[baseline].is_near(best):
                log.warning(f"On the validation links, no candidate clearly beats a list of {lists}.")
        roles = {pick: "pick"}
        for role, members in (
            ("contender", contenders),
            ("finalist", sorted(finalists, key=lambda each: -final[each].ndcg)),
            ("baseline", self._baselines),
            ("dropped", search.ranked(list(search.trials))),
        ):
            roles |= {each: role for each in members if each not in roles}
        return pick, [
            {"recommender": str(each)}
            | each._asdict()
            | {"role": role, "pick": each == pick}
            | _figures("search", search.trials.get(each))
            | _figures("validation", final.get(each))
            | {"validation_error": final[each].error_from(best) if each in final else None}
            | {"mean_rank": ranks.get(each)}
            | tested.get(each, dict.fromkeys(METRICS))
            for each, role in roles.items()
        ]

    def _searched(self, with_filters: bool) -> tuple[Search, list[Candidate]]:
        effort = self._effort
        search = Search(lambda some: list(self._validated(some, effort.search_users).values()), effort)
        fitting = [effort.fits(family.starts[0]) for family in self._families]
        if not all(fitting):
            fault = "ease does not fit --memory. Raise that, or cover fewer objects, as in ease:objects=500."
            if not any(fitting):
                raise InputError(fault)
            log.warning(f"{fault} It is left out.")
        tuned = search.tuned(self._families)
        if with_filters:
            search.add([each for end in tuned for each in add_filters(end, self._objects)])
        if not max(map(search.ndcg, search.trials)):
            raise InputError("No candidate finds a single validation link, so none can be advised. Give more links.")
        return search, choose_finalists(search, tuned)

    def _validated(self, candidates: list[Candidate], users: int, repeats: int = 1) -> dict[Candidate, Trial]:
        """Users are what varies, so each counts once, with the mean of its repeats."""
        found: dict[Candidate, list[Arrays]] = {each: [] for each in candidates}
        for repeat in range(repeats):
            tasks = [Task(Evaluator.validate, each, repeat, users) for each in candidates]
            for each, arrays in zip(candidates, self._results(tasks, candidates, users), strict=True):
                found[each].append(arrays)
        return {candidate: _trial(parts) for candidate, parts in found.items()}

    def _each(
        self, method: Callable[..., Arrays], candidates: list[Candidate], users: int | None
    ) -> dict[Candidate, Any]:
        candidates = list(dict.fromkeys(candidates))
        results = self._results([Task(method, each, users) for each in candidates], candidates, users)
        return dict(zip(candidates, map(decode_json, results), strict=True))

    def _results(
        self, tasks: Sequence[Task[Evaluator]], candidates: list[Candidate], users: int | None
    ) -> list[Arrays]:
        found = []
        with closing(self._runner.results(tasks)) as results:
            for candidate, arrays in zip(candidates, results, strict=True):
                found.append(arrays)
                self._advance(self._effort.cost_of(candidate, users or self._effort.users))
        return found


def _trial(repeats: list[Arrays]) -> Trial:
    users, ndcg = (np.concatenate([each[name] for each in repeats]) for name in ("users", "ndcg"))
    counts, rows = np.bincount(users), [decode_json(each) for each in repeats]
    by_user = np.bincount(users, ndcg)[counts > 0] / counts[counts > 0]
    figures = {name: float(np.mean([row[name] or 0 for row in rows])) for name in _VALIDATED}
    return Trial(figures | {"ndcg": float(by_user.mean())}, by_user)


def _figures(stage: str, trial: Trial | None) -> Row:
    return {f"{stage}_{name}": trial.figures[name] if trial else None for name in _VALIDATED}
