"""The steps of a round of link swaps, on either engine.

Networks with the input's counts and none of its structure. Hashes draw them, so every machine gets the same.
"""

import math
from collections.abc import Iterator
from itertools import accumulate, islice, takewhile

import numpy as np
from numpy.typing import NDArray

from simcore.data.network import Network
from simcore.engine.backends import uses_numba
from simcore.options.records import Resources
from simcore.runtime.tasks import split_by_cost
from simcore.sampling.splits import RandomStream
from simcore_fallback import sampling
from simcore_fallback.sampling import column_heights, make_key, mix

Places = NDArray[np.int32]
Marks = NDArray[np.bool_]
LINKS_AT_ONCE = 1 << 18


def link_ends(network: Network) -> tuple[Places, Places]:
    """The two places at which a one-mode network holds each link."""
    upwards = network.link_users() < network.link_objects
    tails = np.flatnonzero(~upwards).astype(np.int32)
    return np.flatnonzero(upwards).astype(np.int32), tails[np.argsort(network.link_objects[tails], kind="stable")]


def make_swaps(network: Network, resources: Resources) -> "NumpySwaps":
    return NumbaSwaps(network, resources.thread_count) if uses_numba(resources) else NumpySwaps(network)


class NumpySwaps:
    def __init__(self, network: Network) -> None:
        self._network = network

    def partners(self, count: int, mirrors: NDArray[np.int64]) -> Places:
        return sampling.pair_links(count, mirrors)

    def offers(self, objects: Places, partners: Places) -> Places:
        return objects[partners]

    def free(self, objects: Places, offers: Places) -> Marks:
        starts, free = self._network.user_starts, np.empty(len(objects), np.bool_)
        for first, stop in split_by_cost((self._network.user_degrees, LINKS_AT_ONCE)):
            links = slice(starts[first], starts[stop])
            free[links] = sampling.find_free_links(starts[first : stop + 1], objects[links], offers[links])
        return free

    def swap(self, partners: Places, free: Marks, offers: Places, objects: Places) -> None:
        np.copyto(objects, offers, where=free & free[partners])


class NumbaSwaps(NumpySwaps):
    def __init__(self, network: Network, threads: int) -> None:
        from simcore.kernels import sampling as kernels
        from simcore.kernels.jit.launcher import launch

        super().__init__(network)
        self._launch, self._kernels = launch, kernels
        self._workers = min(threads, 1 + network.link_count // LINKS_AT_ONCE)

    def _cuts(self, count: int) -> NDArray[np.int64]:
        return np.arange(self._workers + 1) * count // self._workers

    def partners(self, count: int, mirrors: NDArray[np.int64]) -> Places:
        found = np.empty(count, np.int32)
        self._launch(self._kernels.pair_links, self._workers, self._cuts(count), count, len(mirrors), mirrors, found)
        return found

    def offers(self, objects: Places, partners: Places) -> Places:
        found = np.empty_like(objects)
        self._launch(self._kernels.take_values, self._workers, self._cuts(len(found)), objects, partners, found)
        return found

    def free(self, objects: Places, offers: Places) -> Marks:
        starts, width = self._network.user_starts, len(self._network.objects)
        cuts, free = np.searchsorted(starts, self._cuts(len(objects))), np.empty(len(objects), np.bool_)
        tallies = np.zeros(self._workers * width, np.uint8)
        self._launch(self._kernels.mark_free, self._workers, cuts, starts, objects, offers, width, tallies, free)
        return free

    def swap(self, partners: Places, free: Marks, offers: Places, objects: Places) -> None:
        self._launch(self._kernels.swap_free, self._workers, self._cuts(len(free)), partners, free, offers, objects)


# A sparse network gets there in a few rounds. In a dense one most swaps would repeat a link, and are refused.
_SWAPS_PER_LINK, _MOST_ROUNDS = 8, 150
_ROUNDS_OF_RATINGS = 3
_LOW = 0xFFFFFFFF


class _Noise:
    """One stream of numbers for each seed and draw."""

    def __init__(self, seed: int, draw: int) -> None:
        self._key, self._used = make_key(seed, draw, RandomStream.NULL_MODEL), 0

    def below(self, limit: int | NDArray[np.int32], size: int) -> NDArray[np.int64]:
        places = np.arange(self._used, self._used + size, dtype=np.uint64)
        self._used += size
        return (mix(places * np.uint64(0x9E3779B97F4A7C15) + self._key) >> np.uint64(1)).view(np.int64) % limit

    def pairings(self, size: int, steps: NumpySwaps) -> Iterator[Places]:
        """Each place's partner, anew each time. A place may be its own."""
        while size:
            width = math.isqrt(size) - int(self.below(math.isqrt(size) // 2 + 1, 1)[0])
            yield steps.partners(size, self.below(column_heights(size, width), width))


def reshuffle(network: Network, seed: int, draw: int, resources: Resources) -> Network:
    """Pairs of links swap their objects, round after round, so every degree is kept."""
    noise, steps, objects = _Noise(seed, draw), make_swaps(network, resources), network.link_objects.copy()
    rounds = (_one_mode_rounds if network.one_mode else _rounds)(network, objects, noise, steps)
    # Half of the rounds find how many it takes. Stopping at a count of swaps would favour networks that allow many.
    moved = accumulate(islice(rounds, _MOST_ROUNDS // 2))
    needed = 1 + sum(1 for _ in takewhile(lambda swaps: 2 * swaps < _SWAPS_PER_LINK * len(objects), moved))
    sum(islice(rounds, needed))
    for first, stop in split_by_cost((network.user_degrees, LINKS_AT_ONCE)):
        links = objects[network.user_starts[first] : network.user_starts[stop]]
        links[:] = np.sort(np.repeat(np.arange(stop - first) << 32, network.user_degrees[first:stop]) | links) & _LOW
    return _with_links(network, network.user_starts, objects, noise, steps)


def _rounds(network: Network, objects: Places, noise: _Noise, steps: NumpySwaps) -> Iterator[int]:
    """Swaps within `objects`, and gives the number of links that each round moved."""
    for partners in noise.pairings(len(objects), steps):
        offers = steps.offers(objects, partners)
        before = np.count_nonzero(objects == offers)
        steps.swap(partners, steps.free(objects, offers), offers, objects)
        yield int(np.count_nonzero(objects == offers) - before)


def _one_mode_rounds(network: Network, objects: Places, noise: _Noise, steps: NumpySwaps) -> Iterator[int]:
    """A link is held at its head and at its tail. Partners swap tails, after a toss says which end that is."""
    nodes, (heads, tails) = network.link_users(), link_ends(network)
    offers = np.empty_like(objects)
    for partners in noise.pairings(len(heads), steps):
        turned = np.unpackbits(noise.below(256, len(heads) // 8 + 1).astype(np.uint8), count=len(heads)).view(np.bool_)
        heads, tails = np.where(turned, tails, heads), np.where(turned, heads, tails)
        offers[heads], offers[tails] = objects[heads][partners], objects[tails][partners]
        free = steps.free(objects, offers) & (offers != nodes)
        swapped = free[heads] & free[tails]
        swapped &= swapped[partners]
        for ends in (heads[swapped], tails[swapped]):
            objects[ends] = offers[ends]
        tails = np.where(swapped, tails[partners], tails)
        yield 2 * int(np.count_nonzero(swapped))


def make_random_network(network: Network, seed: int, draw: int, resources: Resources) -> Network:
    """As many users, objects and links, with every pair equally likely."""
    users, objects, noise = len(network.users), len(network.objects), _Noise(seed, draw)
    if network.one_mode:
        # Cell (a, d) joins node a to the one d + 1 further on, round a circle.
        nodes, distances = np.divmod(_distinct(network.link_count // 2, users * (users - 1) // 2, noise), users)[::-1]
        others = (nodes + distances + 1) % users
        cells = np.sort(np.append(nodes * users + others, others * users + nodes))
    else:
        cells = _distinct(network.link_count, users * objects, noise)
    starts = np.searchsorted(cells, np.arange(users + 1) * objects)
    cells = np.remainder(cells, objects, out=np.empty(len(cells), np.int32), casting="unsafe")
    return _with_links(network, starts, cells, noise, make_swaps(network, resources))


def _distinct(size: int, limit: int, noise: _Noise) -> NDArray[np.int64]:
    """This many different numbers below `limit`, ascending. One that comes twice is drawn again."""
    if 2 * size > limit:
        return np.delete(np.arange(limit), _distinct(limit - size, limit, noise))
    drawn = np.empty(size, np.int64)
    for first in range(0, size, LINKS_AT_ONCE):
        drawn[first : first + LINKS_AT_ONCE] = noise.below(limit, min(LINKS_AT_ONCE, size - first))
    drawn.sort()
    while len(again := np.flatnonzero(drawn[1:] == drawn[:-1])):
        drawn[again] = noise.below(limit, len(again))
        drawn.sort()
    return drawn


def _with_links(
    network: Network, starts: NDArray[np.int64], objects: Places, noise: _Noise, steps: NumpySwaps
) -> Network:
    """The input's ratings are dealt out to the new links at random."""
    model = network.changed(user_starts=starts, link_objects=objects, ratings=None, times=None, repeats=None)
    if network.ratings is None:
        return model
    ratings = network.ratings[link_ends(network)[0]] if network.one_mode else network.ratings
    for partners in islice(noise.pairings(len(ratings), steps), _ROUNDS_OF_RATINGS):
        ratings = ratings[partners]
    if network.one_mode:
        once, ratings, (heads, tails) = ratings, np.empty_like(network.ratings), link_ends(model)
        ratings[heads] = ratings[tails] = once
    return model.changed(ratings=ratings)
