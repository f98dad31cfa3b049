"""Parts a network into training links and held-out ones."""

import numpy as np
from numpy.typing import NDArray

from simcore.data.csr import CsrPattern, entry_keys, places_in
from simcore.data.network import Network
from simcore.errors import InputError
from simcore.log import log
from simcore.sampling.alignment import aligned
from simcore.sampling.splits import Splitter, places_in_time, sample_of

Parts = tuple[Network, Network]


def _parted(network: Network, held_out: NDArray[np.bool_]) -> Parts:
    if held_out.all() or not held_out.any():
        raise InputError(
            f"Of the {network.link_count:,} links, {'all' if held_out.any() else 'none'} would be held out. "
            "Change --test-share, or give a larger network."
        )
    return sample_of(network, ~held_out), sample_of(network, held_out)


def at_random(network: Network, splitter: Splitter, share: float, repeat: int, stream: int) -> Parts:
    return _parted(network, splitter.marks(network, repeat, stream, 1 - share, 1))


def by_time(network: Network, share: float) -> Parts:
    places = places_in_time(network, "--split=time")
    # The last moment is held out even if it has more than its share, and the first never is.
    return _parted(network, (places > places.min()) & ((places > 1 - share) | (places == places.max())))


def as_given(network: Network, test: Network) -> Parts:
    training, test = aligned(network, test)
    keys = [entry_keys(CsrPattern(each.user_starts, each.link_objects)) for each in (test, training)]
    in_both = places_in(*keys)[1]
    if in_both.all() or not test.link_count:
        raise InputError("--test leaves no link to train on, or holds none. Give two files of different links.")
    if in_both.any():
        log.warning("%s links are in both files, and are left out of training.", f"{in_both.sum():,}")
    return sample_of(training, ~in_both), test
