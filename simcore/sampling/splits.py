"""Seeded samples of a network, by link or by user."""

from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from simcore.data.alignment import sample_links, sample_users
from simcore.data.network import Network
from simcore.engine.backends import uses_numba
from simcore.errors import InputError
from simcore.options.records import Resources
from simcore_fallback.sampling import draw_uniforms, hash_ids, make_key, mix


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
    DEAL = 11


class Splitter:
    """Samples one network, or any sample of it."""

    def __init__(self, network: Network, seed: int, resources: Resources) -> None:
        self.user_hashes, self.object_hashes = (
            hash_ids(*network.users.packed),
            hash_ids(*network.objects.packed),
        )
        self.seed, self._resources = int(seed), resources

    def marks(self, network: Network, repeat: int, stream: int, above: float, most: float) -> NDArray[np.bool_]:
        """The links with above < p <= most."""
        key = make_key(self.seed, repeat, stream)
        if not uses_numba(self._resources):
            hashes = self.user_hashes[network.link_users()], self.object_hashes[network.link_objects]
            p = draw_uniforms(key, *hashes, network.one_mode)
            return (p > above) & (p <= most)
        from simcore.engine.bipartite_index import split_evenly
        from simcore.kernels.jit.launcher import launch
        from simcore.kernels.sampling import mark_links

        kept, workers = np.empty(network.link_count, np.bool_), self._resources.thread_count
        links = split_evenly(network.user_starts, workers), network.user_starts, network.link_objects
        rule = np.array([key]), network.one_mode, np.array([above, most], np.float64)
        launch(mark_links, workers, *links, self.user_hashes, self.object_hashes, *rule, kept)
        return kept

    def some_users(self, users: NDArray[np.int64], count: int) -> NDArray[np.int64]:
        """A seeded sample of these users, ascending."""
        order = np.argsort(mix(self.user_hashes[users] ^ make_key(self.seed, 0, RandomStream.USERS)), kind="stable")
        return np.sort(users[order[:count]])

    def first(self, network: Network, repeat: int, eta: float = 0.5, stream: int = RandomStream.SPLIT) -> Network:
        return sample_links(network, self.marks(network, repeat, stream, -1, eta))

    def both(
        self, network: Network, repeat: int, eta: float = 0.5, stream: int = RandomStream.SPLIT
    ) -> tuple[Network, Network]:
        second = sample_links(network, self.marks(network, repeat, stream, 1 - eta, 1))
        return self.first(network, repeat, eta, stream), second

    def user_draws(self, repeat: int, stream: int = RandomStream.SPLIT) -> NDArray[np.float64]:
        """Each user's p: a link's hash, with 0 in place of the object's."""
        return draw_uniforms(make_key(self.seed, repeat, stream), self.user_hashes, np.zeros(1, np.uint64))

    def by_user(
        self, network: Network, repeat: int, eta: float = 0.5, stream: int = RandomStream.SPLIT
    ) -> tuple[Network, Network]:
        """Two samples that share no user, each with a share `eta` of the users and all of their links."""
        if network.one_mode:
            raise InputError("A one-mode network cannot be split by user, as every link has two. Use --split=random.")
        p = self.user_draws(repeat, stream)
        return sample_users(network, p <= eta), sample_users(network, p > 1 - eta)

    def independent(
        self, network: Network, repeat: int, eta: float = 0.5, stream: int = RandomStream.SPLIT
    ) -> tuple[Network, Network]:
        """Two samples that stand for fresh data to each other: of users, or of links in a one-mode network."""
        return (self.both if network.one_mode else self.by_user)(network, repeat, eta, stream)


class TimeSplitter:
    """Samples a network's rows by their time. Repeated pairs are merged within each sample, after the cut."""

    def __init__(self, network: Network) -> None:
        from simcore.data.events import EventLog

        self._events = EventLog(network, "--split=time")
        _, moments, counts = np.unique(self._events.times, return_inverse=True, return_counts=True)
        if len(counts) < 2:
            raise InputError("--split=time needs links of different times, and all are the same. Leave it out.")
        # Rows of one moment share their p, and so stay together.
        self._places = ((np.cumsum(counts) - counts / 2) / len(moments))[moments]

    def both(self, eta: float) -> tuple[Network, Network]:
        return self._events.network(self._places <= eta), self._events.network(self._places > 1 - eta)
