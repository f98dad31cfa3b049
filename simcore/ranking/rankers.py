"""What a ranker is: it scores blocks of users, given their histories."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from simcore.data.csr import CsrPattern, CsrRows, Positions, entry_keys, picked_rows, places_in, some_rows, starts_of
from simcore.data.network import Network
from simcore.options.records import Resources
from simcore.ranking.row_sources import BYTES_PER_ENTRY
from simcore.runtime.plan import cut

TERMS_PER_SECOND = 5e8
# Where nothing is gained by larger blocks, ones of this size stay in the cache.
_SMALL_BLOCK = 16e6


@dataclass(frozen=True, eq=False)
class Histories:
    """What some users have, and what must not be recommended to them."""

    had: CsrPattern
    seen: CsrPattern

    @classmethod
    def of(cls, network: Network, users: Positions, include_seen: bool = False) -> "Histories":
        had = picked_rows(CsrPattern(network.user_starts, network.link_objects), users)
        seen = CsrPattern(np.zeros_like(had.starts), had.columns[:0]) if include_seen else had
        if not network.one_mode:
            return cls(had, seen)
        places = np.searchsorted(entry_keys(seen), np.arange(len(users)) << 32 | users)
        return cls(had, CsrPattern(seen.starts + np.arange(len(users) + 1), np.insert(seen.columns, places, users)))

    def __len__(self) -> int:
        return len(self.had.starts) - 1

    def weighted(self, weights: NDArray[np.float64] | None) -> "Histories":
        """With a weight for each entry of `had`."""
        return self if weights is None else replace(self, had=CsrRows(self.had.starts, self.had.columns, weights))

    def between(self, first: int, stop: int) -> "Histories":
        part = replace(self, had=some_rows(self.had, first, stop), seen=some_rows(self.seen, first, stop))
        if not isinstance(self.had, CsrRows):
            return part
        return part.weighted(self.had.values[self.had.starts[first] : self.had.starts[stop]])

    def totals(self, of_objects: NDArray[Any]) -> NDArray[np.int64]:
        return np.diff(np.append(0, np.cumsum(of_objects[self.had.columns]))[self.had.starts])


class Top(NamedTuple):
    """A row for each user, best first, padded with -1 and 0."""

    objects: NDArray[np.int32]
    scores: NDArray[np.float64]


class Crossing(NamedTuple):
    """Each user's list from one set of scores in the ranking from another, and the other way round."""

    totals: NDArray[np.float64]
    """2 x users: the sum of the mid-ranks of the listed objects that are not seen on the other side."""
    counts: NDArray[np.int64]
    common: NDArray[np.int64]
    """How many objects are in both of a user's lists."""


class Scores(ABC):
    histories: Histories

    @abstractmethod
    def standings(self, length: int, targets: CsrPattern) -> tuple[Top, NDArray[np.float64]]:
        """The lists, and the mid-ranks, from 1, of some unseen objects."""

    def best(self, length: int) -> Top:
        return self.standings(length, CsrPattern(np.zeros(len(self.histories) + 1, np.int64), np.empty(0, np.int32)))[0]

    def crossing(self, other: "Scores", length: int) -> Crossing:
        users, keys, totals, counts = len(self.histories), [], [], []
        listed = self.best(length).objects
        for there in (other, self):
            keys.append(np.sort((np.arange(users)[:, None] << 32 | listed)[listed >= 0]))
            left = keys[-1][~places_in(entry_keys(there.histories.seen), keys[-1])[1]]
            counts.append(np.bincount(left >> 32, minlength=users))
            (listed, _), ranks = there.standings(length, CsrPattern(starts_of(counts[-1]), left.astype(np.int32)))
            totals.append(np.bincount(left >> 32, ranks, users))
        common = np.bincount(keys[1][places_in(*keys)[1]] >> 32, minlength=users)
        return Crossing(np.array(totals), np.array(counts), common)


class Ranker(ABC):
    width: int
    recomputes = False
    """Whether each block computes rows again, so that larger blocks pay."""

    @abstractmethod
    def costs(self, histories: Histories) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """Bounds on the entries that are held for each user, and on the terms of the user's scores."""

    @abstractmethod
    def scores(self, histories: Histories) -> Scores: ...

    @abstractmethod
    def reasons(self, histories: Histories, listed: NDArray[np.int32], count: int) -> NDArray[np.int32]:
        """For each listed object, the user's objects that gave it most, padded with -1."""


def blocks_for(
    rankers: list[Ranker], histories: list[Histories], extra_bytes: int, resources: Resources
) -> Iterator[tuple[int, int]]:
    costs = [ranker.costs(each) for ranker, each in zip(rankers, histories, strict=True)]
    entries, terms = np.sum(costs, axis=0)
    sizes = entries * BYTES_PER_ENTRY + extra_bytes
    if any(ranker.recomputes for ranker in rankers):  # the sums so far are held beside the next ones
        return cut((sizes, resources.budget / 6), (terms, 20 * TERMS_PER_SECOND * resources.thread_count))
    room = min(resources.budget / 4, _SMALL_BLOCK * resources.thread_count)
    return cut((sizes, room), (terms, TERMS_PER_SECOND * resources.thread_count))
