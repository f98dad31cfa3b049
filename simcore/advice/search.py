"""What a trial costs, and how much a search may spend.

Work is counted from the network's degrees, in rough nanoseconds of one thread. No clock is read, so a slow
machine or fewer threads make the same search.

Finds good candidates on a sample of users: it tries every start, and tunes only those that can still win.

Who reaches the final round, and the rule that picks one.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from simcore.advice.candidates import Candidate, ParamGrid, SearchSpace
from simcore.catalog.specs import parse_spec
from simcore.data.table import Row
from simcore.engine.ease_solution import bytes_needed, get_solution
from simcore.sampling.holdouts import Holdout

_PER_UPDATE, _PER_ENTRY, _PER_TERM, _PER_USER, _PER_LINK = 0.3, 12.0, 1.0, 5000.0, 30.0
_PER_DENSE_TERM, _PER_SOLVING_STEP = 0.1, 0.035
# A filter goes through the matrix by columns too, and the stability filter through those of two halves.
_PASSES = {"none": 1, "similarity": 4, "stability": 12}
# The search may cost this many of its plainest trials, and is never cut short on a small network.
_TRIALS, _LEAST_BUDGET = 60, 8e9
# The links of the users who are scored while searching, in the final round, and for the mean rank.
_SEARCH_LINKS, _FINAL_LINKS, _RANK_LINKS = 300_000, 1_000_000, 100_000
_MOST_REPEATS = 3


class CostModel:
    def __init__(self, validation: Holdout, repeatable: bool, most_users: int | None, memory: int) -> None:
        """`repeatable` says that validation links are drawn at random, so that more can be drawn."""
        self._network = network = validation.training
        self._memory, tested = memory, validation.held_out.user_degrees > 0
        self.users, links = int(tested.sum()), max(1, int(network.user_degrees[tested].sum()))

        def sample(most_links: int, least: int) -> int:
            return min(max(least, self.users * most_links // links), most_users or 2**62)

        self.search_users, self.final_users = sample(_SEARCH_LINKS, 1000), sample(_FINAL_LINKS, 5000)
        self.rank_users = sample(_RANK_LINKS, 1000)
        self.repeats = min(_MOST_REPEATS, max(1, _SEARCH_LINKS // network.link_count)) if repeatable else 1
        self._links_per_user = links / self.users / max(1, network.link_count)
        lengths = np.repeat(network.user_degrees, network.user_degrees)
        updates, count = np.bincount(network.link_objects, lengths, len(network.objects)), len(network.objects)
        self._gathering = _PER_UPDATE * updates.sum() + _PER_LINK * network.link_count
        self._row_lengths = -count * np.expm1(-0.6 * updates / count)  # updates fall on the same columns again
        self.budget = max(_LEAST_BUDGET, _TRIALS * self.cost_of(Candidate("cn", top_k=200), self.search_users))

    def cost_of(self, candidate: Candidate, users: int) -> float:
        """To build the candidate's matrix, and to score this many users."""
        users, degrees = min(users, self.users), self._network.object_degrees
        share, fixed = users * self._links_per_user, self._gathering + users * _PER_USER
        if candidate.name == "ease":
            solution = get_solution(self._network, parse_spec(candidate.measure))
            size, links = len(solution.objects), degrees[solution.objects].sum()
            work = (
                _PER_SOLVING_STEP * solution.operations + _PER_ENTRY * size**2 + _PER_DENSE_TERM * share * links * size
            )
        else:
            lengths = np.minimum(self._row_lengths, candidate.top_k or np.inf)
            terms = min(_PER_TERM * (degrees * lengths).sum(), _PER_DENSE_TERM * degrees.sum() * len(degrees))
            work = _PER_ENTRY * lengths.sum() + share * terms
        return float(fixed + work) * _PASSES[candidate.filter]

    def estimate_total(self, starts: Sequence[Candidate], most_users: int | None) -> float:
        """Estimate a whole run: the starts, their tuning, and some ten builds for the finalists and baselines.

        The finalists are often tuned up to whole rows, so they are counted without a top-k.
        """
        costs = [self.cost_of(each, self.search_users) for each in starts]
        tuning = min(1.5 * self.budget, 30 * max(costs, default=0))
        finals = [self.cost_of(each._replace(top_k=None), most_users or self.users) for each in starts]
        return sum(costs) + tuning + 10 * max(finals, default=0)

    def fits(self, candidate: Candidate) -> bool:
        """The mean rank solves `ease` for two halves at once, and the stability filter halves each again."""
        if candidate.name != "ease":
            return True
        solution = get_solution(self._network, parse_spec(candidate.measure))
        return (6 if candidate.filter == "stability" else 2) * bytes_needed([solution]) <= self._memory

    def can_afford(self, candidate: Candidate) -> bool:
        """Were it the pick, it would be built several times more."""
        return self.fits(candidate) and self.cost_of(candidate, self.search_users) <= self.budget / 5


# Below these shares of the best NDCG so far, a first pass, a further pass or the last ladders will not catch up.
_WORTH_TUNING, _WORTH_POLISHING, _WORTH_GROWING = 0.88, 0.98, 0.92
_MOST_TUNED, _MOST_PASSES = 3, 3
# Longer rows go on gaining crumbs, and each step multiplies the cost.
_LEAST_GAIN_OF_TOP_K = 0.002
_WITHIN_DIFFUSION = ("cn", "sal", "lhn", "ra", "md", "hc", "ihc")


class Trial(NamedTuple):
    """A candidate on validation links."""

    figures: Row
    by_user: NDArray[np.float64]
    """NDCG. Trials on the same users can be paired."""

    @property
    def ndcg(self) -> float:
        return float(self.by_user.mean())

    def error_from(self, other: "Trial") -> float:
        """The standard error of the difference of their NDCG."""
        count = len(self.by_user)
        return float(np.std(self.by_user - other.by_user, ddof=1) / np.sqrt(count)) if count > 1 else 0.0

    def is_near(self, best: "Trial", errors: float = 1) -> bool:
        return best.ndcg - self.ndcg <= errors * self.error_from(best)


class Search:
    def __init__(self, validate: Callable[[list[Candidate]], list[Trial]], effort: CostModel) -> None:
        self._validate, self._effort, self._spent = validate, effort, 0.0
        self.trials: dict[Candidate, Trial] = {}

    def ndcg(self, candidate: Candidate) -> float:
        return self.trials[candidate].ndcg if candidate in self.trials else -1.0

    def ranked(self, candidates: Sequence[Candidate]) -> list[Candidate]:
        """Those that were tried, the best first; of equals, the earlier."""
        return sorted((each for each in dict.fromkeys(candidates) if each in self.trials), key=self.ndcg, reverse=True)

    def add(self, candidates: Sequence[Candidate]) -> None:
        new = [each for each in dict.fromkeys(candidates) if each not in self.trials and self._effort.fits(each)]
        self.trials |= dict(zip(new, self._validate(new), strict=True))

    def tuned(self, families: Sequence[SearchSpace]) -> list[Candidate]:
        """Where each of the most promising starts leads."""
        family_of = {start: family for family in families for start in family.starts}
        self.add(list(family_of))
        ends = {head: head for head in self._heads(families)}
        for number in range(_MOST_PASSES):
            for head in sorted(ends, key=lambda head: -self.ndcg(ends[head])):
                if self._within(_WORTH_POLISHING if number else _WORTH_TUNING, ends[head]):
                    ends[head] = self._climbed(ends[head], family_of[head].ladders)
        tuned, self._spent = [], self._effort.budget / 2
        for family in families:
            for end in self.ranked([ends[start] for start in family.starts if start in ends])[:1]:
                tuned.append(self._climbed(end, family.last_ladders) if self._within(_WORTH_GROWING, end) else end)
        return self.ranked(tuned)

    def _heads(self, families: Sequence[SearchSpace]) -> list[Candidate]:
        """The best few starts, of different measures but for two of diffusion; and ease, which is unlike the rest."""
        heads = [each for family in families for each in self.ranked(family.starts)[: len(family.starts) // 2 or 1]]
        if any(each.name == "diffusion" for each in heads):
            heads = [each for each in heads if each.name not in _WITHIN_DIFFUSION]
        return [each for place, each in enumerate(self.ranked(heads)) if place < _MOST_TUNED or each.name == "ease"]

    def _within(self, share: float, candidate: Candidate) -> bool:
        return self.ndcg(candidate) >= share * max(map(self.ndcg, self.trials))

    def _climbed(self, candidate: Candidate, ladders: ParamGrid) -> Candidate:
        """Along each ladder in turn, for as long as a step gains."""
        for name, rungs in ladders.items():
            while True:
                place = rungs.index(candidate.settings[name])
                steps = [candidate.changed({name: rung}) for rung in rungs[max(0, place - 1) : place + 2]]
                self.add([each for each in steps if each not in self.trials and self._pays(each)])
                best = self.ranked([candidate, *steps])[0]
                if self.ndcg(best) <= self.ndcg(candidate) * (1 + _LEAST_GAIN_OF_TOP_K * (name == "top_k")):
                    break
                candidate = best
        return candidate

    def _pays(self, candidate: Candidate) -> bool:
        """Takes the trial's cost out of the budget, if it is there."""
        if self._spent >= self._effort.budget or not self._effort.can_afford(candidate):
            return False
        self._spent += self._effort.cost_of(candidate, self._effort.search_users)
        return True


RULE = "the lowest mean rank among the finalists whose validation NDCG is within one paired standard error of the best"
_MOST_FINALISTS = 4
# A list of bestsellers is always stable, so stability must not be bought with lists that shrink towards one.
_LEAST_COVERAGE = 0.5


def choose_finalists(search: Search, tuned: Sequence[Candidate]) -> list[Candidate]:
    """The best, and of those that more users might show to be as good, first other measures and then runners-up."""
    ranked = search.ranked(list(search.trials))
    best = search.trials[ranked[0]]
    least = _LEAST_COVERAGE * best.figures["coverage"]
    entered = {each: search.trials[each] for each in [ranked[0], *tuned, *ranked]}
    near = [each for each, trial in entered.items() if trial.is_near(best, 2) and trial.figures["coverage"] >= least]
    return near[:_MOST_FINALISTS]


def choose_contenders(final: Mapping[Candidate, Trial]) -> list[Candidate]:
    """Those within one paired standard error of the best, the most accurate first."""
    ranked = sorted(final, key=lambda each: -final[each].ndcg)
    return [each for each in ranked if final[each].is_near(final[ranked[0]])]


def pick_most_stable(contenders: Sequence[Candidate], mean_ranks: Mapping[Candidate, float | None]) -> Candidate:
    return min(contenders, key=lambda each: mean_ranks[each] or 2)
