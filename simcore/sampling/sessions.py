"""Groups the timed rows of two inputs into sessions: what one user did without a pause, such as one basket.

The links of a session are related, so a permutation test must move them together. Moved one by one, they would make
two inputs look more alike than they can be, and ordinary differences would pass for change.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from simcore.data.csr import places_in
from simcore.data.network import Network
from simcore.sampling.alignment import link_keys

FIRST, SECOND, BOTH = 1, 2, 3
"""Which of two inputs hold something, as bits."""

_PAUSE_SECONDS = 1800
# If more sessions than this are parted between the inputs, then links were sampled, and not sessions.
_MOST_PARTED_SHARE = 0.25


class Sessions(NamedTuple):
    """Sessions in the order of their users, and the rows that make them up."""

    users: NDArray[np.int64]
    sides: NDArray[np.uint8]
    row_sessions: NDArray[np.int64]
    row_links: NDArray[np.int64]
    """Each row's position among the links of both inputs. A repeated link has a row in several sessions."""


def find_sessions(
    samples: tuple[Network, Network], links: NDArray[np.int64], users: NDArray[np.bool_]
) -> Sessions | None:
    """Return the sessions of the marked users, or None if the times do not show whole sessions.

    The samples are aligned, and `links` are the ascending keys of the links that either has.
    """
    if any(each.times is None or np.isnan(each.times).any() for each in samples):
        return None
    keys, times, sides = _pooled_rows(samples, users)
    row_users = keys >> 32
    pause = _PAUSE_SECONDS * _units_per_second(samples[0], times)
    starts = (np.diff(row_users, prepend=-1) != 0) | (np.diff(times, prepend=-np.inf) > pause)
    whole_sessions = np.cumsum(starts) - 1
    # A session that lies across the end of an input counts as one for each side.
    _, firsts, row_sessions = np.unique(whole_sessions * 4 + sides, return_index=True, return_inverse=True)
    if len(firsts) > (1 + _MOST_PARTED_SHARE) * np.count_nonzero(starts):
        return None
    return Sessions(row_users[firsts], sides[firsts], row_sessions, np.searchsorted(links, keys))


def _pooled_rows(
    samples: tuple[Network, Network], users: NDArray[np.bool_]
) -> tuple[NDArray[np.int64], NDArray[np.float64], NDArray[np.uint8]]:
    """Return the link key, the time and the sides of each distinct row of the marked users, by user and time."""
    parts = []
    for side, network in zip((FIRST, SECOND), samples, strict=True):
        keys, times = link_keys(network), np.asarray(network.times)
        if repeats := network.repeats:
            is_link = places_in(keys, repeats.keys())[1] & ~np.isnan(repeats.times)
            keys, times = np.append(keys, repeats.keys()[is_link]), np.append(times, repeats.times[is_link])
        kept = users[keys >> 32]
        parts.append((keys[kept], times[kept], np.full(np.count_nonzero(kept), side, np.uint8)))
    keys, times, sides = map(np.concatenate, zip(*parts, strict=True))
    order = np.lexsort((keys, times, keys >> 32))
    keys, times = keys[order], times[order]
    firsts = np.flatnonzero((np.diff(keys, prepend=-1) != 0) | (np.diff(times, prepend=-np.inf) != 0))
    return keys[firsts], times[firsts], np.bitwise_or.reduceat(sides[order], firsts)


def _units_per_second(network: Network, times: NDArray[np.float64]) -> float:
    """Return 0 for times of no known unit. Then only rows of the same moment share a session."""
    from simcore.readers.values.cell_kinds import units_per_second

    return 1 if network.source.get("times") == "dates" else units_per_second(float(np.median(times)))
