"""⟨R⟩: where the list from one sample stands in the ranking from the other."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simcore.data.network import Network
from simcore.options.records import Resources
from simcore.recommender.histories import Histories
from simcore.recommender.model import Model
from simcore.recommender.scorer import Scorer, split_users
from simcore.sampling.splits import Splitter


class RankComparison:
    """The users with links in both samples, or a seeded `count` of them."""

    def __init__(
        self,
        samples: Sequence[Network],
        length: int,
        resources: Resources,
        count: int | None = None,
        seed: int = 0,
    ) -> None:
        users = np.flatnonzero((samples[0].user_degrees > 0) & (samples[1].user_degrees > 0))
        self._population, self._length, self._resources = len(users), length, resources
        if count is not None and count < len(users):
            users = Splitter(samples[0], seed, resources).some_users(users, count)
        self._samples = samples
        self.histories = [Histories.of(sample, users) for sample in samples]

    def compare_model(self, model: Model, seed: int) -> dict[str, Any]:
        halved = self._resources.share(2)
        return self.figures(
            [model.make_scorer(*each, seed, halved) for each in zip(self._samples, self.histories, strict=True)]
        )

    def figures(self, rankers: Sequence[Scorer]) -> dict[str, Any]:
        count, length = len(self.histories[0]), min(self._length, rankers[0].width)
        ranks, common = np.full((2, count), np.nan), 0
        for first, stop in split_users(list(zip(rankers, self.histories, strict=True)), 100 * length, self._resources):
            one, other = (each.between(first, stop) for each in self.histories)
            sides = rankers[0].cross_ranks(one, rankers[1], other, length)
            for placed, means in zip(sides, ranks[:, first:stop], strict=True):
                counts = np.isfinite(placed.ranks).sum(axis=1)
                np.divide(np.nansum(placed.ranks, axis=1), counts * rankers[0].width, out=means, where=counts > 0)
            both = np.sort(np.hstack([placed.objects for placed in sides]), axis=1)
            common += int(np.count_nonzero((both[:, 1:] == both[:, :-1]) & (both[:, 1:] >= 0)))
        listed = [int(np.isfinite(each).sum()) for each in ranks]
        directions = ranks[np.flatnonzero(listed)]
        return {
            "mean_rank": float(np.nanmean(directions, axis=1).mean()) if any(listed) else None,
            "mean_rank_error": self._error(directions) if any(listed) else None,
            "overlap": common / (self._length * count) if count else None,
            "users": count,
            "users_listed_first": listed[0],
            "users_listed_second": listed[1],
        }

    def _error(self, directions: NDArray[np.float64]) -> float:
        """The standard error that comes from sampling users; 0 where all were taken."""
        centred = directions - np.nanmean(directions, axis=1, keepdims=True)
        shares = np.nansum(centred / np.isfinite(directions).sum(axis=1, keepdims=True), axis=0) / len(directions)
        return float(np.sqrt((shares**2).sum() * (1 - len(shares) / self._population)))
