"""Matches two networks by their ids, so that positions mean the same in both, and takes samples of one."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from simcore.data.csr import Csr, Positions, entry_keys, indptr_from_lengths, pair_keys, search_sorted_keys
from simcore.data.ids import Ids
from simcore.data.network import DuplicateEvents, Network
from simcore.errors import InputError


def align_networks(first: Network, second: Network) -> tuple[Network, Network]:
    """Return both networks on the union of their users and objects."""
    if first.one_mode != second.one_mode:
        raise InputError("One network is one-mode and the other is not. Read both with --one-mode, or neither.")
    users, objects = _union(first.users, second.users), _union(first.objects, second.objects)
    return reindex(first, users, objects), reindex(second, users, objects)


def _reindex_repeats(
    network: Network, user_positions: Positions, object_positions: Positions
) -> DuplicateEvents | None:
    repeats = network.repeats
    if repeats is None or network.one_mode:
        return None
    users, objects = user_positions[repeats.users].astype(np.int32), object_positions[repeats.objects].astype(np.int32)
    return replace(repeats, users=users, objects=objects).filter_rows((users >= 0) & (objects >= 0))


def _union(first: Ids, second: Ids) -> Ids:
    from simcore.data.id_order import union_ids

    return first if first == second else union_ids(first, second)


def locate_ids(ids: Ids, among: Ids) -> NDArray[np.int64]:
    """Return the position of each id among the others, or -1."""
    from simcore.data.id_order import find_positions

    return np.arange(len(ids)) if ids == among else find_positions(ids, among)


def reindex(network: Network, users: Ids, objects: Ids) -> Network:
    """Return the network on these users and objects. Links to any others are dropped."""
    if network.users == users and network.objects == objects:
        return replace(network, is_sample=True)
    user_positions, object_positions = locate_ids(network.users, users), locate_ids(network.objects, objects)
    link_users, link_objects = user_positions[network.link_users()], object_positions[network.link_objects]
    keys = pair_keys(link_users, link_objects)  # negative where either end is
    order = np.argsort(keys, kind="stable")[np.count_nonzero(keys < 0) :]
    names = dict(zip(network.objects, network.names or (), strict=False))
    return network.changed(
        users=users,
        objects=objects,
        user_starts=indptr_from_lengths(np.bincount(link_users[order], minlength=len(users))),
        link_objects=link_objects[order].astype(np.int32),
        ratings=None if network.ratings is None else network.ratings[order],
        times=None if network.times is None else network.times[order],
        repeats=_reindex_repeats(network, user_positions, object_positions),
        names=Ids.of(names.get(text, "") for text in objects) if names else None,
        is_sample=True,
    )


def pad_network(network: Network, *others: Network) -> Network:
    """Append the users and objects that only `others` have. They get no links, so no position and no score changes."""
    users, objects = network.users, network.objects
    for other in others:
        users, objects = append_ids(users, other.users), append_ids(objects, other.objects)
    padding = len(users) - len(network.users), len(objects) - len(network.objects)
    if not any(padding):
        return network
    user_starts = np.pad(network.user_starts, (0, padding[0]), "edge")
    return network.changed(users=users, objects=objects, user_starts=user_starts, names=None, padding=padding)


def append_ids(ids: Ids, more: Ids) -> Ids:
    """Return `ids`, followed by those of `more` that are not among them."""
    new = np.flatnonzero(locate_ids(more, ids) < 0).tolist()
    if not new:
        return ids
    (offsets, data), (new_offsets, new_data) = ids.packed, Ids.of(more[position] for position in new).packed
    packed = np.append(offsets, offsets[-1] + new_offsets[1:]), np.append(data[: offsets[-1]], new_data)
    return Ids(len(ids) + len(new), packed, as_text=ids.as_text)


def shared_links_mask(network: Network, other: Network) -> NDArray[np.bool_]:
    """Mark the links of `network` that `other` has too. Users and objects are matched by id."""
    return search_sorted_keys(link_keys(reindex(other, network.users, network.objects)), link_keys(network))[1]


def link_keys(network: Network) -> NDArray[np.int64]:
    """Return one ascending number for each link."""
    return entry_keys(Csr(network.user_starts, network.link_objects))


def count_distinct_links(network: Network) -> int:
    """Count the links. A one-mode network holds each of its links twice."""
    return network.link_count // (2 if network.one_mode else 1)


def sample_links(network: Network, kept: NDArray[np.bool_]) -> Network:
    """Return the sample that holds the marked links, on all users and objects."""
    return replace(network.filter_links(kept), is_sample=True)


def sample_users(network: Network, kept: NDArray[np.bool_]) -> Network:
    """Return the sample that holds every link of the marked users, and no other."""
    links = np.repeat(kept, network.user_degrees)  # NumPy copies the runs of a mask faster than it gathers
    return network.changed(
        user_starts=indptr_from_lengths(network.user_degrees * kept),
        link_objects=network.link_objects[links],
        ratings=None if network.ratings is None else network.ratings[links],
        times=None if network.times is None else network.times[links],
        repeats=None,
        is_sample=True,
    )
