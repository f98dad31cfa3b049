"""The stability of recommendations: the paper's mean rank ⟨R⟩.

Each user gets a list from one sample of the links. ⟨R⟩ is where those objects stand, on average, in the user's ranking
from the other sample, as a share of all objects. Lower is steadier, and 0.5 is chance.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from simcore.data.csr import Csr, entry_keys, indptr_from_lengths, pair_keys, search_sorted_keys
from simcore.data.network import Network
from simcore.data.table import Row
from simcore.options.records import Resources
from simcore.recommender.histories import Histories
from simcore.recommender.model import Model
from simcore.recommender.scorer import Scorer, split_users
from simcore.sampling.splits import Splitter

_BYTES_PER_LISTED_OBJECT = 100


class RankComparison:
    """Compares recommenders on two samples, for the users who have links in both."""

    def __init__(
        self, samples: Sequence[Network], length: int, resources: Resources, max_users: int | None = None, seed: int = 0
    ) -> None:
        """If there are more such users than `max_users`, that many are drawn by the seed."""
        self._samples, self._length, self._resources = samples, length, resources
        users = np.flatnonzero((samples[0].user_degrees > 0) & (samples[1].user_degrees > 0))
        self._population = len(users)
        if max_users is not None and max_users < len(users):
            users = Splitter(samples[0], seed).choose_users(users, max_users)
        self.histories = [Histories.of(sample, users) for sample in samples]

    def compare_model(self, model: Model, seed: int) -> Row:
        """Fit the model to each sample, and return `compare_scorers` of the two."""
        sides = zip(self._samples, self.histories, strict=True)
        resources = self._resources.share(2)
        return self.compare_scorers([model.make_scorer(sample, users, seed, resources) for sample, users in sides])

    def compare_scorers(self, scorers: Sequence[Scorer]) -> Row:
        """Return ⟨R⟩ of a scorer for each sample, its standard error, the lists' overlap and the counts of users."""
        user_count, width = len(self.histories[0]), scorers[0].width
        length = min(self._length, width)
        sides = list(zip(scorers, self.histories, strict=True))
        mean_ranks = np.full((2, user_count), np.nan)  # by the sample that made the list, and by user
        common_count = 0
        for first, stop in split_users(sides, _BYTES_PER_LISTED_OBJECT * length, self._resources):
            histories = [users.slice_users(first, stop) for users in self.histories]
            first_lists = scorers[0].top_n(histories[0], length).objects
            first_ranks, second_lists = _rank_lists(first_lists, scorers[1], histories[1])
            second_ranks, _ = _rank_lists(second_lists, scorers[0], histories[0])
            for ranks, means in zip((first_ranks, second_ranks), mean_ranks[:, first:stop], strict=True):
                counts = np.isfinite(ranks).sum(axis=1)
                np.divide(np.nansum(ranks, axis=1), counts * width, out=means, where=counts > 0)
            both = np.sort(np.hstack([first_lists, second_lists]), axis=1)
            common_count += int(np.count_nonzero((both[:, 1:] == both[:, :-1]) & (both[:, 1:] >= 0)))
        listed_counts = np.isfinite(mean_ranks).sum(axis=1).tolist()
        directions = mean_ranks[np.flatnonzero(listed_counts)]
        return {
            "mean_rank": float(np.nanmean(directions, axis=1).mean()) if len(directions) else None,
            "mean_rank_error": self._standard_error(directions) if len(directions) else None,
            "overlap": common_count / (self._length * user_count) if user_count else None,
            "users": user_count,
            "users_listed_first": listed_counts[0],
            "users_listed_second": listed_counts[1],
        }

    def _standard_error(self, directions: NDArray[np.float64]) -> float:
        """Return the error that comes from sampling users, which is 0 where all were taken."""
        centred = directions - np.nanmean(directions, axis=1, keepdims=True)
        shares = np.nansum(centred / np.isfinite(directions).sum(axis=1, keepdims=True), axis=0) / len(directions)
        return float(np.sqrt((shares**2).sum() * (1 - len(shares) / self._population)))


def _rank_lists(
    lists: NDArray[np.int32], scorer: Scorer, histories: Histories
) -> tuple[NDArray[np.float64], NDArray[np.int32]]:
    """Return the mid-rank of each listed object in this scorer's ranking, and the scorer's own lists.

    The rank is NaN where a list is short, or the user has the object in the scorer's sample.
    """
    keys = pair_keys(np.arange(len(lists))[:, None], lists)
    is_ranked = (lists >= 0) & ~search_sorted_keys(entry_keys(histories.excluded), keys)[1]
    targets = Csr(indptr_from_lengths(is_ranked.sum(axis=1)), lists[is_ranked])
    ranks = np.full(lists.shape, np.nan)
    own_lists, ranks[is_ranked] = scorer.rank(histories, lists.shape[1], targets)
    return ranks, own_lists.objects
