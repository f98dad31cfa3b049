"""What a ranker is: it ranks the objects for blocks of users, given their histories."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from simcore.data.csr import CsrPattern, CsrRows, Positions, entry_keys, picked_rows, places_in, some_rows, starts_of
from simcore.data.network import Network
from simcore.options.records import Resources
from simcore.runtime.plan import cut
from simcore.sampling.alignment import onto

TERMS_PER_SECOND = 2e9
"""Roughly, for one thread."""


@dataclass(frozen=True, eq=False)
class Histories:
    """What some users have, and what must not be recommended to them."""

    had: CsrPattern
    """As `CsrRows`, it has a weight for each object."""
    seen: CsrPattern
    include_seen: bool = False
    """Whether `seen` may lack objects of `had`."""
    factors: NDArray[np.float64] | None = None
    """Multiplies every user's score of each object. 0 bars it from the lists."""

    @classmethod
    def of(
        cls, network: Network, users: Positions, include_seen: bool = False, seen: Network | None = None
    ) -> "Histories":
        """Return the histories of these users. `seen` is the network before its filters, if it had any.

        This is the one rule for what a user is not offered: all that the user has seen, unless `include_seen`,
        and in a one-mode network the node itself.
        """
        had = picked_rows(CsrPattern(network.user_starts, network.link_objects), users)
        seen = seen or network
        if seen is network and not (include_seen or seen.one_mode):
            return cls(had, had)
        count = len(seen.users)
        barred = no_entries(count) if include_seen else CsrPattern(seen.user_starts, seen.link_objects)
        if seen.one_mode:
            nodes = np.arange(count)
            places = np.searchsorted(entry_keys(barred), nodes << 32 | nodes)
            barred = CsrPattern(barred.starts + np.arange(count + 1), np.insert(barred.columns, places, nodes))
        pairs = Network.unchecked(seen.users, seen.objects, barred.starts, barred.columns)
        pairs = onto(pairs, network.users, network.objects)
        return cls(had, picked_rows(CsrPattern(pairs.user_starts, pairs.link_objects), users), include_seen)

    def __len__(self) -> int:
        return len(self.had.starts) - 1

    @cached_property
    def weights(self) -> NDArray[np.float64]:
        return self.had.values if isinstance(self.had, CsrRows) else np.ones(len(self.had.columns))

    def weighted(self, weights: NDArray[np.float64] | None) -> "Histories":
        """With a weight for each entry of `had`."""
        if weights is None:
            return self
        return replace(self, had=CsrRows(self.had.starts, self.had.columns, np.ascontiguousarray(weights, np.float64)))

    def between(self, first: int, stop: int) -> "Histories":
        part = replace(self, had=some_rows(self.had, first, stop), seen=some_rows(self.seen, first, stop))
        if not isinstance(self.had, CsrRows):
            return part
        return part.weighted(self.had.values[self.had.starts[first] : self.had.starts[stop]])

    def totals(self, of_objects: NDArray[Any]) -> NDArray[Any]:
        return np.diff(np.append(0, np.cumsum(of_objects[self.had.columns]))[self.had.starts])


def no_entries(rows: int) -> CsrPattern:
    return CsrPattern(np.zeros(rows + 1, np.int64), np.empty(0, np.int32))


def list_keys(listed: NDArray[np.int32]) -> NDArray[np.int64]:
    """Each listed object with its user, as `entry_keys` has them; negative where a list is short."""
    return np.arange(len(listed))[:, None] << 32 | listed


class Top(NamedTuple):
    """A row for each user, best first, padded with -1 and 0."""

    objects: NDArray[np.int32]
    scores: NDArray[np.float64]


class Placed(NamedTuple):
    """Lists, and where their objects stand in another ranking."""

    objects: NDArray[np.int32]
    ranks: NDArray[np.float64]
    """Mid-ranks, from 1; NaN where the list is short, or the object was seen on the other side."""


class Ranker(ABC):
    width: int
    recomputes = False
    """Whether each call computes similarities again, so that larger blocks of users pay."""

    @abstractmethod
    def terms(self, histories: Histories) -> NDArray[Any]:
        """Roughly, the work for each user."""

    @abstractmethod
    def standings(self, histories: Histories, length: int, targets: CsrPattern) -> tuple[Top, NDArray[np.float64]]:
        """The lists, and the mid-ranks, from 1, of some unseen objects. `length` is at most `width`."""

    @abstractmethod
    def reasons(self, histories: Histories, listed: NDArray[np.int32], count: int) -> NDArray[np.int32]:
        """For each listed object, the user's objects that gave it most, padded with -1."""

    def best(self, histories: Histories, length: int) -> Top:
        return self.standings(histories, length, no_entries(len(histories)))[0]

    def crossing(self, histories: Histories, other: "Ranker", theirs: Histories, length: int) -> list[Placed]:
        """Each user's list from this ranker in the ranking from the other, and then the other way round."""
        listed, placed = self.best(histories, length).objects, []
        for ranker, there in ((other, theirs), (self, histories)):
            left = (listed >= 0) & ~places_in(entry_keys(there.seen), list_keys(listed))[1]
            placed.append(Placed(listed, np.full(listed.shape, np.nan)))
            targets = CsrPattern(starts_of(left.sum(axis=1)), listed[left])
            (listed, _), placed[-1].ranks[left] = ranker.standings(there, length, targets)
        return placed


def blocks_for(
    sides: Sequence[tuple[Ranker, Histories]], bytes_per_user: int, resources: Resources, seconds: float = 2
) -> Iterator[tuple[int, int]]:
    """Runs of users that fit an eighth of the budget, and take about this long unless similarities are recomputed."""
    recomputes = any(ranker.recomputes for ranker, _ in sides)
    # Summing needs only a weight for each link; the other rankers make a few copies.
    sizes = sum(np.diff(histories.had.starts) for _, histories in sides) * (8 if recomputes else 40) + bytes_per_user
    limits = [(np.asarray(sizes), resources.budget / 8)]
    if not recomputes:
        terms = np.sum([ranker.terms(histories) for ranker, histories in sides], axis=0)
        limits.append((terms, seconds * TERMS_PER_SECOND * resources.thread_count))
    return cut(*limits)
