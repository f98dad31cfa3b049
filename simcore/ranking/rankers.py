"""What a ranker is: it scores blocks of users, given their histories."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from simcore.blocks import entry_keys, picked_rows, some_rows
from simcore.network import Network
from simcore.options import Resources
from simcore.plan import cut
from simcore.ranking.sources import BYTES_PER_ENTRY, Positions
from simcore.strip import Pattern

TERMS_PER_SECOND = 5e8
# Where nothing is gained by larger blocks, ones of this size stay in the cache.
_SMALL_BLOCK = 16e6


@dataclass(frozen=True, eq=False)
class Histories:
    """What some users have, and what must not be recommended to them."""

    had: Pattern
    seen: Pattern

    @classmethod
    def of(cls, network: Network, users: Positions) -> "Histories":
        had = picked_rows(Pattern(network.user_starts, network.link_objects), users)
        if not network.one_mode:
            return cls(had, had)
        places = np.searchsorted(entry_keys(had), np.arange(len(users)) << 32 | users)
        return cls(had, Pattern(had.starts + np.arange(len(users) + 1), np.insert(had.columns, places, users)))

    def __len__(self) -> int:
        return len(self.had.starts) - 1

    def between(self, first: int, stop: int) -> "Histories":
        return Histories(some_rows(self.had, first, stop), some_rows(self.seen, first, stop))

    def totals(self, of_objects: NDArray[Any]) -> NDArray[np.int64]:
        return np.diff(np.append(0, np.cumsum(of_objects[self.had.columns]))[self.had.starts])


class Top(NamedTuple):
    """A row for each user, best first, padded with -1 and 0."""

    objects: NDArray[np.int32]
    scores: NDArray[np.float64]


class Scores(Protocol):
    def best(self, length: int) -> Top: ...

    def mid_ranks(self, targets: Pattern) -> NDArray[np.float64]:
        """The positions, from 1, of unseen objects in their users' rankings."""


class Ranker(ABC):
    width: int
    recomputes = False
    """Whether each block computes rows again, so that larger blocks pay."""

    @abstractmethod
    def costs(self, histories: Histories) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """Bounds on each user's entries, and on the terms that make them."""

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
