"""Groups of users who are not independent, such as the baskets of one customer or the genes of one family.

A group is known by the position of its first user. So its name changes no result, and a user who is alone in a group
is drawn just as without groups.
"""

import hashlib
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from simcore.data.alignment import locate_ids
from simcore.data.csr import pair_keys, pattern_from_keys
from simcore.data.ids import Ids
from simcore.data.network import Network
from simcore_fallback.sampling import mix

NO_GROUP = -1
# Users with fewer links than this are often alike by chance.
_MIN_LINKS_OF_COPY = 3


def assign_groups(network: Network, users: Ids, codes: NDArray[np.integer]) -> Network:
    """Return the network with groups. `codes` has a number, or NO_GROUP, for each of `users`, who are matched by id.

    A user without a group forms one alone.
    """
    positions = locate_ids(network.users, users)
    codes = np.where(positions < 0, NO_GROUP, codes[positions])
    _, first_users, groups = np.unique(codes, return_index=True, return_inverse=True)
    user_groups = np.where(codes == NO_GROUP, np.arange(len(codes)), first_users[groups])
    return replace(network, user_groups=user_groups.astype(np.int32))


def count_groups(network: Network) -> int:
    """Count the groups that have a link. Without groups, each user is one."""
    has_link = network.user_degrees > 0
    return int(has_link.sum()) if network.user_groups is None else len(np.unique(network.user_groups[has_link]))


def hash_groups(network: Network) -> str:
    """Return a SHA-256 of who is in one group with whom, or nothing if there are no groups."""
    return "" if network.user_groups is None else hashlib.sha256(network.user_groups.astype("<i4").data).hexdigest()


def merge_groups(network: Network) -> Network:
    """Return the network in which each group's first user has all of its objects, and the others have none."""
    if network.user_groups is None:
        return network
    keys = np.sort(pair_keys(np.repeat(network.user_groups, network.user_degrees), network.link_objects))
    merged = pattern_from_keys(keys[np.diff(keys, prepend=-1) > 0], np.arange(len(network.users)))
    return Network.unchecked(network.users, network.objects, merged.indptr, merged.indices, is_sample=True)


def count_identical_users(network: Network) -> NDArray[np.int64]:
    """Return, at position n, how many sets of objects belong to exactly n users. Users with few links do not count."""
    degrees = network.user_degrees
    hashes = mix(np.arange(1, len(network.objects) + 1, dtype=np.uint64))[network.link_objects]
    sums = np.add.reduceat(hashes, network.user_starts[:-1][degrees > 0])
    return np.bincount(np.unique(sums[degrees[degrees > 0] >= _MIN_LINKS_OF_COPY], return_counts=True)[1])
