"""The steps of a round of link swaps, on either engine."""

import numpy as np
from numpy.typing import NDArray

from simcore.data.network import Network
from simcore.engines.backends import uses_numba
from simcore.options.records import Resources
from simcore.runtime.plan import cut
from simcore_fallback import swaps

Places = NDArray[np.int32]
Marks = NDArray[np.bool_]
LINKS_AT_ONCE = 1 << 18


def link_ends(network: Network) -> tuple[Places, Places]:
    """The two places at which a one-mode network holds each link."""
    upwards = network.link_users() < network.link_objects
    tails = np.flatnonzero(~upwards).astype(np.int32)
    return np.flatnonzero(upwards).astype(np.int32), tails[np.argsort(network.link_objects[tails], kind="stable")]


def swaps_for(network: Network, resources: Resources) -> "NumpySwaps":
    return NumbaSwaps(network, resources.thread_count) if uses_numba(resources) else NumpySwaps(network)


class NumpySwaps:
    def __init__(self, network: Network) -> None:
        self._network = network

    def partners(self, count: int, mirrors: NDArray[np.int64]) -> Places:
        return swaps.partners_of(count, mirrors)

    def offers(self, objects: Places, partners: Places) -> Places:
        return objects[partners]

    def free(self, objects: Places, offers: Places) -> Marks:
        starts, free = self._network.user_starts, np.empty(len(objects), np.bool_)
        for first, stop in cut((self._network.user_degrees, LINKS_AT_ONCE)):
            links = slice(starts[first], starts[stop])
            free[links] = swaps.free_links(starts[first : stop + 1], objects[links], offers[links])
        return free

    def swap(self, partners: Places, free: Marks, offers: Places, objects: Places) -> None:
        np.copyto(objects, offers, where=free & free[partners])


class NumbaSwaps(NumpySwaps):
    def __init__(self, network: Network, threads: int) -> None:
        from simcore.kernels.jit.launcher import launch
        from simcore.kernels.rows import link_swaps

        super().__init__(network)
        self._launch, self._kernels = launch, link_swaps
        self._workers = min(threads, 1 + network.link_count // LINKS_AT_ONCE)

    def _cuts(self, count: int) -> NDArray[np.int64]:
        return np.arange(self._workers + 1) * count // self._workers

    def partners(self, count: int, mirrors: NDArray[np.int64]) -> Places:
        found = np.empty(count, np.int32)
        self._launch(self._kernels.pair_places, self._workers, self._cuts(count), count, len(mirrors), mirrors, found)
        return found

    def offers(self, objects: Places, partners: Places) -> Places:
        found = np.empty_like(objects)
        self._launch(self._kernels.gather, self._workers, self._cuts(len(found)), objects, partners, found)
        return found

    def free(self, objects: Places, offers: Places) -> Marks:
        starts, width = self._network.user_starts, len(self._network.objects)
        cuts, free = np.searchsorted(starts, self._cuts(len(objects))), np.empty(len(objects), np.bool_)
        tallies = np.zeros(self._workers * width, np.uint8)
        self._launch(self._kernels.mark_free, self._workers, cuts, starts, objects, offers, width, tallies, free)
        return free

    def swap(self, partners: Places, free: Marks, offers: Places, objects: Places) -> None:
        self._launch(self._kernels.swap_free, self._workers, self._cuts(len(free)), partners, free, offers, objects)
