"""Finds good candidates on a sample of users: it tries every start, and tunes only those that can still win."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from simcore.advice.candidates import Candidate, Family, Ladders
from simcore.advice.effort import Effort
from simcore.data.table import Row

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
    def __init__(self, validate: Callable[[list[Candidate]], list[Trial]], effort: Effort) -> None:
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

    def tuned(self, families: Sequence[Family]) -> list[Candidate]:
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

    def _heads(self, families: Sequence[Family]) -> list[Candidate]:
        """The best few starts, of different measures but for two of diffusion; and ease, which is unlike the rest."""
        heads = [each for family in families for each in self.ranked(family.starts)[: len(family.starts) // 2 or 1]]
        if any(each.name == "diffusion" for each in heads):
            heads = [each for each in heads if each.name not in _WITHIN_DIFFUSION]
        return [each for place, each in enumerate(self.ranked(heads)) if place < _MOST_TUNED or each.name == "ease"]

    def _within(self, share: float, candidate: Candidate) -> bool:
        return self.ndcg(candidate) >= share * max(map(self.ndcg, self.trials))

    def _climbed(self, candidate: Candidate, ladders: Ladders) -> Candidate:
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
        self._spent += self._effort.of(candidate, self._effort.search_users)
        return True
