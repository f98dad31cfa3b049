"""Null models: networks with the input's counts and none of its structure.

`reshuffle` keeps every degree, by rounds of link swaps that fallback/sampling.py explains. `make_random_network` keeps
only the numbers of users, objects and links. Hashes draw both, so every machine gets the same.
"""

import math
from collections.abc import Iterator
from itertools import islice
from types import ModuleType

import numpy as np
from numpy.typing import NDArray

from simcore.data.csr import pair_keys, split_pair_keys
from simcore.data.network import Network
from simcore.engine.backends import get_backend
from simcore.options.records import Resources
from simcore.runtime.tasks import split_by_cost
from simcore.sampling.splits import RandomStream
from simcore_fallback.sampling import column_heights, make_key, mix

Indices = NDArray[np.int32]

LINKS_AT_ONCE = 2**18
# A sparse network gets there in a few rounds. In a dense one most swaps would repeat a link, and are refused.
_SWAPS_PER_LINK = 8
_MAX_ROUNDS = 150
_ROUNDS_OF_RATINGS = 3


class _Generator:
    """A stream of random numbers for one seed and draw, with the backend and the workers that use them."""

    def __init__(self, network: Network, seed: int, draw: int, resources: Resources) -> None:
        self.backend: ModuleType = get_backend(resources)
        self.workers = min(resources.thread_count, 1 + network.link_count // LINKS_AT_ONCE)
        self._key = make_key(seed, draw, RandomStream.NULL_MODEL)
        self._used = 0

    def integers(self, limit: int | Indices, size: int) -> NDArray[np.int64]:
        """Return `size` numbers below `limit`."""
        counters = np.arange(self._used, self._used + size, dtype=np.uint64)
        self._used += size
        return (mix(counters * np.uint64(0x9E3779B97F4A7C15) + self._key) >> np.uint64(1)).view(np.int64) % limit

    def pairings(self, size: int) -> Iterator[Indices]:
        """Yield each position's partner, anew each time. A position may be its own."""
        while size:
            width = math.isqrt(size) - int(self.integers(math.isqrt(size) // 2 + 1, 1)[0])
            mirrors = self.integers(column_heights(size, width), width)
            yield self.backend.pair_links(size, mirrors, self.workers)


def reshuffle(network: Network, seed: int, draw: int, resources: Resources) -> Network:
    """Return a network with the same degrees, in which pairs of links have swapped their objects many times."""
    generator = _Generator(network, seed, draw, resources)
    objects = network.link_objects.copy()
    rounds = (_swap_one_mode if network.one_mode else _swap)(network, objects, generator)
    # The first half of the rounds finds how many it takes. Stopping at a count of swaps would favour networks that
    # allow many.
    needed, moved = 1, 0
    for count in islice(rounds, _MAX_ROUNDS // 2):
        moved += count
        if 2 * moved >= _SWAPS_PER_LINK * len(objects):
            break
        needed += 1
    for _ in islice(rounds, needed):
        pass
    for first, stop in split_by_cost((network.user_degrees, LINKS_AT_ONCE)):  # each user's objects must ascend
        links = objects[network.user_starts[first] : network.user_starts[stop]]
        users = np.repeat(np.arange(stop - first), network.user_degrees[first:stop])
        links[:] = split_pair_keys(np.sort(pair_keys(users, links)))[1]
    return _replace_links(network, network.user_starts, objects, generator)


def make_random_network(network: Network, seed: int, draw: int, resources: Resources) -> Network:
    """Return a network with as many users, objects and links, in which every pair is equally likely."""
    generator = _Generator(network, seed, draw, resources)
    users, objects = len(network.users), len(network.objects)
    if network.one_mode:
        # Cell (d, a) joins node a to the one d + 1 further on, round a circle.
        distances, nodes = np.divmod(
            _draw_distinct(network.link_count // 2, users * (users - 1) // 2, generator), users
        )
        others = (nodes + distances + 1) % users
        cells = np.sort(np.append(nodes * users + others, others * users + nodes))
    else:
        cells = _draw_distinct(network.link_count, users * objects, generator)
    indptr = np.searchsorted(cells, np.arange(users + 1) * objects)
    cells = np.remainder(cells, objects, out=np.empty(len(cells), np.int32), casting="unsafe")
    return _replace_links(network, indptr, cells, generator)


def link_ends(network: Network) -> tuple[Indices, Indices]:
    """Return the two positions at which a one-mode network holds each link: its head and its tail."""
    is_head = network.link_users() < network.link_objects
    tails = np.flatnonzero(~is_head).astype(np.int32)
    return np.flatnonzero(is_head).astype(np.int32), tails[np.argsort(network.link_objects[tails], kind="stable")]


def _swap(network: Network, objects: Indices, generator: _Generator) -> Iterator[int]:
    """Run rounds of swaps within `objects`, and yield the number of links that each moved."""
    backend, workers = generator.backend, generator.workers
    for partners in generator.pairings(len(objects)):
        offers = backend.take_offers(objects, partners, workers)
        equal_before = np.count_nonzero(objects == offers)
        free = backend.find_free_links(network, objects, offers, workers)
        backend.swap_links(objects, offers, partners, free, workers)
        yield int(np.count_nonzero(objects == offers) - equal_before)


def _swap_one_mode(network: Network, objects: Indices, generator: _Generator) -> Iterator[int]:
    """Do as `_swap` where each link is held at both ends. Partners swap tails, after a coin says which end that is."""
    nodes = network.link_users()
    heads, tails = link_ends(network)
    offers = np.empty_like(objects)
    for partners in generator.pairings(len(heads)):
        random_bytes = generator.integers(256, len(heads) // 8 + 1).astype(np.uint8)
        is_turned = np.unpackbits(random_bytes, count=len(heads)).view(np.bool_)
        heads, tails = np.where(is_turned, tails, heads), np.where(is_turned, heads, tails)
        offers[heads], offers[tails] = objects[heads][partners], objects[tails][partners]
        free = generator.backend.find_free_links(network, objects, offers, generator.workers) & (offers != nodes)
        swapped = free[heads] & free[tails]
        swapped &= swapped[partners]
        for ends in (heads[swapped], tails[swapped]):
            objects[ends] = offers[ends]
        tails = np.where(swapped, tails[partners], tails)
        yield 2 * int(np.count_nonzero(swapped))


def _draw_distinct(size: int, limit: int, generator: _Generator) -> NDArray[np.int64]:
    """Return this many different numbers below `limit`, ascending. One that comes twice is drawn again."""
    if 2 * size > limit:
        return np.delete(np.arange(limit), _draw_distinct(limit - size, limit, generator))
    drawn = np.empty(size, np.int64)
    for first in range(0, size, LINKS_AT_ONCE):
        drawn[first : first + LINKS_AT_ONCE] = generator.integers(limit, min(LINKS_AT_ONCE, size - first))
    drawn.sort()
    while len(repeated := np.flatnonzero(drawn[1:] == drawn[:-1])):
        drawn[repeated] = generator.integers(limit, len(repeated))
        drawn.sort()
    return drawn


def _replace_links(network: Network, indptr: NDArray[np.int64], objects: Indices, generator: _Generator) -> Network:
    """Return the network with these links, and with the input's ratings in a random order."""
    model = network.changed(user_starts=indptr, link_objects=objects, ratings=None, times=None, repeats=None)
    if network.ratings is None:
        return model
    ratings = network.ratings[link_ends(network)[0]] if network.one_mode else network.ratings
    for partners in islice(generator.pairings(len(ratings)), _ROUNDS_OF_RATINGS):
        ratings = ratings[partners]
    if network.one_mode:
        heads, tails = link_ends(model)
        at_both_ends = np.empty_like(network.ratings)
        at_both_ends[heads] = at_both_ends[tails] = ratings
        ratings = at_both_ends
    return model.changed(ratings=ratings)
