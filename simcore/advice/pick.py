"""Who reaches the final round, and the rule that picks one."""

from collections.abc import Mapping, Sequence

from simcore.advice.candidates import Candidate
from simcore.advice.search import Search, Trial

RULE = "the lowest mean rank among the finalists whose validation NDCG is within one paired standard error of the best"
_MOST_FINALISTS = 4
# A list of bestsellers is always stable, so stability must not be bought with lists that shrink towards one.
_LEAST_COVERAGE = 0.5


def finalists_of(search: Search, tuned: Sequence[Candidate]) -> list[Candidate]:
    """The best, and of those that more users might show to be as good, first other measures and then runners-up."""
    ranked = search.ranked(list(search.trials))
    best = search.trials[ranked[0]]
    least = _LEAST_COVERAGE * best.figures["coverage"]
    entered = {each: search.trials[each] for each in [ranked[0], *tuned, *ranked]}
    near = [each for each, trial in entered.items() if trial.is_near(best, 2) and trial.figures["coverage"] >= least]
    return near[:_MOST_FINALISTS]


def contenders_of(final: Mapping[Candidate, Trial]) -> list[Candidate]:
    """Those within one paired standard error of the best, the most accurate first."""
    ranked = sorted(final, key=lambda each: -final[each].ndcg)
    return [each for each in ranked if final[each].is_near(final[ranked[0]])]


def most_stable(contenders: Sequence[Candidate], mean_ranks: Mapping[Candidate, float | None]) -> Candidate:
    return min(contenders, key=lambda each: mean_ranks[each] or 2)
