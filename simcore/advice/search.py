"""Finds accurate candidates on a sample of users, by coordinate ascent within a budget of work.

Every start is tried, and only those that can still win are tuned. Work is counted from the network's degrees, in rough
nanoseconds of one thread. No clock is read, so a slow machine or fewer threads make the same search.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from simcore.advice.candidates import TIME_SETTINGS, Candidate, ParamGrid, SearchSpace
from simcore.catalog.specs import parse_spec
from simcore.data.table import Row
from simcore.engine.ease_solution import bytes_needed, get_solution
from simcore.sampling.holdouts import Holdout

# The work for a pair update, a stored similarity, a term of a score, a user and a link.
_PER_UPDATE, _PER_ENTRY, _PER_TERM, _PER_USER, _PER_LINK = 0.3, 12.0, 1.0, 5000.0, 30.0
# The work for a term from dense rows, and for an operation in solving EASE.
_PER_DENSE_TERM, _PER_SOLVING_STEP = 0.1, 0.035
# A filter goes through the matrix by columns too, and the stability filter through those of two halves.
_PASSES_OF_FILTER = {"none": 1, "similarity": 4, "stability": 12}
# The search may cost this many of its plainest trials, and is never cut short on a small network.
_BUDGET_IN_TRIALS, _MIN_BUDGET = 60, 8e9
# The links of the users who are scored while searching, in the final round, and for the mean rank.
_SEARCH_LINKS, _FINAL_LINKS, _RANK_LINKS = 300_000, 1_000_000, 100_000
_MAX_REPEATS = 3
# So many users make the test figures' errors far smaller than any difference that matters.
_MAX_TEST_USERS = 50_000

# Below these shares of the best NDCG so far, a first pass, a further pass or a larger model will not catch up.
_WORTH_FIRST_PASS, _WORTH_FURTHER_PASS, _WORTH_GROWING = 0.88, 0.98, 0.92
_MAX_TUNED, _MAX_PASSES = 3, 3
# Longer rows go on gaining a little, and each step multiplies the cost.
_MIN_GAIN_OF_TOP_K = 0.002
# A split by time has one period to validate on, whose small gains do not carry over to the next. So it is tuned less.
_MIN_GAIN_BY_TIME = 0.004
_LIMITS_BY_TIME = 2, 2
_SPECIAL_CASES_OF_DIFFUSION = ("cn", "sal", "lhn", "ra", "md", "hc", "ihc")


class CostModel:
    """What a trial costs, how much the search may spend, and how many users each stage scores."""

    def __init__(self, validation: Holdout, is_random: bool, max_users: int | None, memory: int) -> None:
        """`is_random` says that validation links are drawn at random, so that more can be drawn."""
        self._network = network = validation.training
        self._memory = memory
        self.is_random = is_random
        is_tested = validation.held_out.user_degrees > 0
        self.user_count = int(is_tested.sum())
        tested_links = max(1, int(network.user_degrees[is_tested].sum()))

        def count_users(links: int, minimum: int) -> int:
            count = max(minimum, self.user_count * links // tested_links)
            return min(count, max_users or count)

        self.search_users = count_users(_SEARCH_LINKS, 1000)
        self.final_users = count_users(_FINAL_LINKS, 5000)
        self.rank_users = count_users(_RANK_LINKS, 1000)
        self.test_users = max_users or _MAX_TEST_USERS
        self.repeats = min(_MAX_REPEATS, max(1, _SEARCH_LINKS // network.link_count)) if is_random else 1

        self._link_share_per_user = tested_links / self.user_count / max(1, network.link_count)
        width = len(network.objects)
        updates = np.bincount(network.link_objects, np.repeat(network.user_degrees, network.user_degrees), width)
        self._pass_cost = _PER_UPDATE * updates.sum() + _PER_LINK * network.link_count
        self._row_lengths = -width * np.expm1(-0.6 * updates / width)  # updates fall on the same columns again
        plainest_trial = self.cost_of(Candidate("cn", top_k=200), self.search_users)
        self.budget = max(_MIN_BUDGET, _BUDGET_IN_TRIALS * plainest_trial)

    def cost_of(self, candidate: Candidate, user_count: int) -> float:
        """Return the work to build the candidate's matrix, and to score this many users."""
        user_count = min(user_count, self.user_count)
        link_share = user_count * self._link_share_per_user
        degrees = self._network.object_degrees
        if candidate.name == "ease":
            solution = get_solution(self._network, parse_spec(candidate.measure))
            size = len(solution.objects)
            building = _PER_SOLVING_STEP * solution.operations + _PER_ENTRY * size**2
            scoring = _PER_DENSE_TERM * link_share * degrees[solution.objects].sum() * size
        else:
            lengths = np.minimum(self._row_lengths, candidate.top_k or np.inf)
            building = _PER_ENTRY * lengths.sum()
            sparse_cost = _PER_TERM * (degrees * lengths).sum()
            scoring = link_share * min(sparse_cost, _PER_DENSE_TERM * degrees.sum() * len(degrees))
        fixed = self._pass_cost + user_count * _PER_USER
        return float(fixed + (building + scoring)) * _PASSES_OF_FILTER[candidate.filter]

    def estimate_total(self, starts: Sequence[Candidate]) -> float:
        """Estimate a whole run: the starts, their tuning, and some ten builds for the finalists and baselines.

        The finalists are often tuned up to whole rows, so they are counted without a top-k.
        """
        costs = [self.cost_of(start, self.search_users) for start in starts]
        tuning = min(1.5 * self.budget, 30 * max(costs, default=0))
        finals = [self.cost_of(start._replace(top_k=None), self.test_users) for start in starts]
        return sum(costs) + tuning + 10 * max(finals, default=0)

    def fits_memory(self, candidate: Candidate) -> bool:
        """Return whether every stage can run this candidate. Only `ease` may not fit."""
        if candidate.name != "ease":
            return True
        # The mean rank solves for two halves at once, and the stability filter halves each again.
        copies = 6 if candidate.filter == "stability" else 2
        return copies * bytes_needed([get_solution(self._network, parse_spec(candidate.measure))]) <= self._memory

    def can_afford(self, candidate: Candidate) -> bool:
        """Return whether a candidate is cheap enough to be the pick, which is built about five times."""
        return self.fits_memory(candidate) and self.cost_of(candidate, self.search_users) <= self.budget / 5


class Trial(NamedTuple):
    """How a candidate did on validation links."""

    metrics: Row
    user_ndcg: NDArray[np.float64]
    """Each user's NDCG. Trials on the same users can be paired."""

    @property
    def ndcg(self) -> float:
        """The mean over users."""
        return float(self.user_ndcg.mean())

    def standard_error(self, other: "Trial") -> float:
        """Return the standard error of the paired difference in NDCG."""
        count = len(self.user_ndcg)
        return float(np.std(self.user_ndcg - other.user_ndcg, ddof=1) / np.sqrt(count)) if count > 1 else 0.0

    def is_near(self, best: "Trial", errors: float = 1) -> bool:
        """Return whether its NDCG is within this many standard errors of the best."""
        return best.ndcg - self.ndcg <= errors * self.standard_error(best)


class Search:
    """The candidates tried so far, and the steps that try more."""

    def __init__(self, validate: Callable[[list[Candidate]], list[Trial]], costs: CostModel) -> None:
        self._validate, self._costs = validate, costs
        self._min_gain = 0 if costs.is_random else _MIN_GAIN_BY_TIME
        self._max_tuned, self._max_passes = (_MAX_TUNED, _MAX_PASSES) if costs.is_random else _LIMITS_BY_TIME
        self._spent = 0.0
        self.trials: dict[Candidate, Trial] = {}

    def get_ndcg(self, candidate: Candidate) -> float:
        """Return a candidate's NDCG, or -1 if it was not tried."""
        return self.trials[candidate].ndcg if candidate in self.trials else -1.0

    def rank(self, candidates: Iterable[Candidate]) -> list[Candidate]:
        """Return those that were tried, the most accurate first. Of equals, the earlier comes first."""
        tried = [candidate for candidate in dict.fromkeys(candidates) if candidate in self.trials]
        return sorted(tried, key=self.get_ndcg, reverse=True)

    def try_all(self, candidates: Iterable[Candidate]) -> None:
        """Try those that are new and fit in memory."""
        untried = [candidate for candidate in dict.fromkeys(candidates) if candidate not in self.trials]
        untried = list(filter(self._costs.fits_memory, untried))
        self.trials |= dict(zip(untried, self._validate(untried), strict=True))

    def tune(self, spaces: Sequence[SearchSpace]) -> list[Candidate]:
        """Try every start and tune the most promising. Return the best of each tuned space, the most accurate first."""
        space_of = {start: space for space in spaces for start in space.starts}
        self.try_all(space_of)
        reached = {start: start for start in self._choose_starts(spaces)}
        for number in range(self._max_passes):
            for start in sorted(reached, key=lambda start: -self.get_ndcg(reached[start])):
                if self._is_within(_WORTH_FURTHER_PASS if number else _WORTH_FIRST_PASS, reached[start]):
                    reached[start] = self._coordinate_ascent(reached[start], space_of[start].grid)

        self._spent = self._costs.budget / 2  # the models' sizes get half a budget of their own
        tuned = []
        for space in spaces:
            for best in self.rank(reached[start] for start in space.starts if start in reached)[:1]:
                may_win = self._is_within(_WORTH_GROWING, best)
                tuned.append(self._coordinate_ascent(best, space.size_grid) if may_win else best)
        return self.rank(tuned)

    def _choose_starts(self, spaces: Sequence[SearchSpace]) -> list[Candidate]:
        """Return the best few of each space's better starts, and always `ease`, which is unlike the rest."""
        starts = [start for space in spaces for start in self.rank(space.starts)[: len(space.starts) // 2 or 1]]
        if any(start.name == "diffusion" for start in starts):
            starts = [start for start in starts if start.name not in _SPECIAL_CASES_OF_DIFFUSION]
        return [start for rank, start in enumerate(self.rank(starts)) if rank < self._max_tuned or start.name == "ease"]

    def _is_within(self, share: float, candidate: Candidate) -> bool:
        return self.get_ndcg(candidate) >= share * max(map(self.get_ndcg, self.trials))

    def _coordinate_ascent(self, candidate: Candidate, grid: ParamGrid) -> Candidate:
        """Move each setting in turn to a neighboring value, for as long as that gains."""
        for name, values in grid.items():
            min_gain = max(self._min_gain, _MIN_GAIN_OF_TOP_K if name == "top_k" else 0)
            while True:
                position = values.index(candidate.settings[name])
                nearby = values[max(0, position - 1) : position + 2]
                steps = [candidate.with_settings({name: value}) for value in nearby]
                untried = [step for step in steps if step not in self.trials]
                # A setting of time costs little, as the matrix stays the same.
                self.try_all(untried if name in TIME_SETTINGS else list(filter(self._charge_budget, untried)))
                best = self.rank([candidate, *steps])[0]
                if self.get_ndcg(best) <= self.get_ndcg(candidate) * (1 + min_gain):
                    break
                candidate = best
        return candidate

    def _charge_budget(self, candidate: Candidate) -> bool:
        """Take a trial's cost out of the budget. Return False if that is used up, or the trial is too dear."""
        if self._spent >= self._costs.budget or not self._costs.can_afford(candidate):
            return False
        self._spent += self._costs.cost_of(candidate, self._costs.search_users)
        return True
