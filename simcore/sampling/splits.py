"""Seeded samples of a network: by link, by user, by group or by time.

Every link, and every user, gets a number p in [0, 1) from a hash of its ids and the seed. A sample is a range of p. So
a link falls on the same side whatever else the input holds, and in whatever order.
"""

from copy import copy
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from simcore.data.alignment import sample_links, sample_users
from simcore.data.events import EventLog
from simcore.data.network import Network
from simcore.errors import InputError
from simcore.runtime.tasks import split_by_cost
from simcore_fallback.sampling import draw_uniforms, hash_ids, make_key, mix

Samples = tuple[Network, Network]

# The working arrays for this many links stay in the processor's cache.
_LINKS_AT_ONCE = 2**15


class RandomStream(IntEnum):
    """Draws for different purposes are independent."""

    SPLIT = 0
    NESTED = 1
    TEST = 2
    VALIDATION = 3
    FILTER = 4
    USERS = 5
    NULL_MODEL = 6
    SCATTER = 7
    CONTROL = 8
    TRUST = 9
    ROWS = 10
    PERMUTATION = 11
    PAIRS = 12


class Splitter:
    """Samples one network, or any sample of it. `eta` is the share of the links or users in each of two samples."""

    def __init__(self, network: Network, seed: int) -> None:
        self.user_hashes = hash_ids(*network.users.packed)
        self.object_hashes = hash_ids(*network.objects.packed)
        self.seed = int(seed)
        self._groups = np.arange(len(network.users)) if network.user_groups is None else network.user_groups

    def reorder_objects(self, order: NDArray[np.int64]) -> "Splitter":
        """Return the splitter of the same network with its objects in this order."""
        splitter = copy(self)
        splitter.object_hashes = self.object_hashes[order]
        return splitter

    def draw_for_links(self, network: Network, repeat: int, stream: int = RandomStream.SPLIT) -> NDArray[np.float64]:
        """Return each link's p."""
        key = make_key(self.seed, repeat, stream)
        indptr, degrees = network.user_starts, network.user_degrees
        draws = np.empty(network.link_count)
        for first, stop in split_by_cost((degrees, _LINKS_AT_ONCE)):
            links = slice(indptr[first], indptr[stop])
            user_hashes = np.repeat(self.user_hashes[first:stop], degrees[first:stop])
            object_hashes = self.object_hashes.take(network.link_objects[links])
            draws[links] = draw_uniforms(key, user_hashes, object_hashes, network.one_mode)
        return draws

    def draw_for_users(self, repeat: int, stream: int = RandomStream.SPLIT) -> NDArray[np.float64]:
        """Return each user's p: a link's hash, with 0 in place of the object's. The users of a group share one."""
        hashes = self.user_hashes[self._groups]
        return draw_uniforms(make_key(self.seed, repeat, stream), hashes, np.zeros(1, np.uint64))

    def choose_users(self, users: NDArray[np.int64], count: int) -> NDArray[np.int64]:
        """Return a seeded sample of these users, ascending."""
        order = np.argsort(mix(self.user_hashes[users] ^ make_key(self.seed, 0, RandomStream.USERS)), kind="stable")
        return np.sort(users[order[:count]])

    def split_links(self, network: Network, repeat: int, eta: float = 0.5, stream: int = RandomStream.SPLIT) -> Samples:
        """Return two samples of the links. They overlap only if `eta` is above a half."""
        return split_by_draws(network, self.draw_for_links(network, repeat, stream), eta)

    def split_users(self, network: Network, repeat: int, eta: float = 0.5, stream: int = RandomStream.SPLIT) -> Samples:
        """Return two samples of the users, each user with all of their links, and each group with all of its users."""
        if network.one_mode:
            raise InputError("A one-mode network cannot be split by user, as every link has two. Use --split=random.")
        p = self.draw_for_users(repeat, stream)
        return sample_users(network, p <= eta), sample_users(network, p > 1 - eta)

    def split_independently(
        self, network: Network, repeat: int, eta: float = 0.5, stream: int = RandomStream.SPLIT
    ) -> Samples:
        """Return two samples that stand for fresh data to each other: of users, or of links in a one-mode network."""
        split = self.split_links if network.one_mode else self.split_users
        return split(network, repeat, eta, stream)

    def split_evenly(self, network: Network, repeat: int, stream: int) -> Samples:
        """Do as `split_independently`, into halves of which neither is the more active.

        Users, or groups, are matched in pairs of like degree, and a coin parts each pair.
        """
        if network.one_mode:
            return self.split_links(network, repeat, stream=stream)
        degrees = np.bincount(self._groups, network.user_degrees, len(self._groups))
        order = np.argsort(self.draw_for_users(repeat, stream) - degrees, kind="stable")
        coins = draw_sequence(make_key(self.seed, repeat, stream), len(order))[::2] < 0.5
        in_first = np.empty(len(order), np.bool_)
        in_first[order] = np.column_stack([coins, ~coins]).ravel()[: len(order)]
        in_first = in_first[self._groups]
        return sample_users(network, in_first), sample_users(network, ~in_first)

    @staticmethod
    def split_by_time(network: Network, eta: float = 0.5) -> Samples:
        """Return the networks of the earliest and of the latest rows. Repeated pairs are merged after the cut."""
        events = EventLog(network, "--split=time")
        earliest = _mark_earliest(events.times, eta)
        latest = ~(earliest if eta == 0.5 else _mark_earliest(events.times, 1 - eta))
        return events.network(earliest), events.network(latest)


def split_by_draws(network: Network, p: NDArray[np.float64], eta: float) -> Samples:
    """Return the samples of the links with the lowest and with the highest p."""
    return sample_links(network, p <= eta), sample_links(network, p > 1 - eta)


def _mark_earliest(times: NDArray[np.float64], share: float) -> NDArray[np.bool_]:
    """Mark the rows whose quantile in time is at most `share`. Rows of one moment have the quantile of their middle."""
    if not len(times):
        return np.zeros(0, np.bool_)
    position = min(int(share * len(times)), len(times) - 1)
    moment = np.partition(times, position)[position]
    before, until = times < moment, times <= moment
    middle = (np.count_nonzero(before) + np.count_nonzero(until)) / 2
    return until if middle / len(times) <= share else before


def draw_sequence(key: np.uint64, count: int) -> NDArray[np.float64]:
    """Return draws from [0, 1) that no library version changes."""
    return (mix(mix(np.arange(count, dtype=np.uint64)) + key) >> np.uint64(11)) / 2.0**53
