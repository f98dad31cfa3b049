"""What a trial costs, and how much a search may spend.

Work is counted from the network's degrees, in rough nanoseconds of one thread. No clock is read, so a slow
machine or fewer threads make the same search.
"""

from collections.abc import Sequence

import numpy as np

from simcore.advice.candidates import Candidate
from simcore.catalog.specs import from_catalogue
from simcore.engines.ease_solution import bytes_needed, solution_for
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


class Effort:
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
        self.budget = max(_LEAST_BUDGET, _TRIALS * self.of(Candidate("cn", top_k=200), self.search_users))

    def of(self, candidate: Candidate, users: int) -> float:
        """To build the candidate's matrix, and to score this many users."""
        users, degrees = min(users, self.users), self._network.object_degrees
        share, fixed = users * self._links_per_user, self._gathering + users * _PER_USER
        if candidate.name == "ease":
            solution = solution_for(self._network, from_catalogue(candidate.measure))
            size, links = len(solution.objects), degrees[solution.objects].sum()
            work = (
                _PER_SOLVING_STEP * solution.operations + _PER_ENTRY * size**2 + _PER_DENSE_TERM * share * links * size
            )
        else:
            lengths = np.minimum(self._row_lengths, candidate.top_k or np.inf)
            terms = min(_PER_TERM * (degrees * lengths).sum(), _PER_DENSE_TERM * degrees.sum() * len(degrees))
            work = _PER_ENTRY * lengths.sum() + share * terms
        return float(fixed + work) * _PASSES[candidate.filter]

    def expected(self, starts: Sequence[Candidate], most_users: int | None) -> float:
        """Estimate a whole run: the starts, their tuning, and some ten builds for the finalists and baselines.

        The finalists are often tuned up to whole rows, so they are counted without a top-k.
        """
        costs = [self.of(each, self.search_users) for each in starts]
        tuning = min(1.5 * self.budget, 30 * max(costs, default=0))
        finals = [self.of(each._replace(top_k=None), most_users or self.users) for each in starts]
        return sum(costs) + tuning + 10 * max(finals, default=0)

    def fits(self, candidate: Candidate) -> bool:
        """The mean rank solves `ease` for two halves at once, and the stability filter halves each again."""
        if candidate.name != "ease":
            return True
        solution = solution_for(self._network, from_catalogue(candidate.measure))
        return (6 if candidate.filter == "stability" else 2) * bytes_needed([solution]) <= self._memory

    def can_afford(self, candidate: Candidate) -> bool:
        """Were it the pick, it would be built several times more."""
        return self.fits(candidate) and self.of(candidate, self.search_users) <= self.budget / 5
