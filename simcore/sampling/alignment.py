"""Puts two networks on the same users and objects, so that positions mean the same in both."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from simcore.data.csr import CsrPattern, entry_keys, places_in, starts_of
from simcore.data.ids import Ids
from simcore.data.network import Network
from simcore.data.repeats import Repeats
from simcore.errors import InputError


def aligned(first: Network, second: Network) -> tuple[Network, Network]:
    if first.one_mode != second.one_mode:
        raise InputError("One network is one-mode and the other is not. Read both with --one-mode, or neither.")
    users, objects = _union(first.users, second.users), _union(first.objects, second.objects)
    first, second = (
        replace(onto(each, users, objects), repeats=_repeats_onto(each, users, objects)) for each in (first, second)
    )
    return first, second


def _repeats_onto(network: Network, users: Ids, objects: Ids) -> Repeats | None:
    repeats = network.repeats
    if repeats is None or network.one_mode:
        return None
    return replace(
        repeats,
        users=positions_in(network.users, users)[repeats.users].astype(np.int32),
        objects=positions_in(network.objects, objects)[repeats.objects].astype(np.int32),
    )


def _union(first: Ids, second: Ids) -> Ids:
    from simcore.readers.values.id_order import ids_in_either

    return first if first == second else ids_in_either(first, second)


def positions_in(ids: Ids, among: Ids) -> NDArray[np.int64]:
    """Return the position of each id among the others, or -1."""
    from simcore.readers.values.id_order import positions_among

    return np.arange(len(ids)) if ids == among else positions_among(ids, among)


def onto(network: Network, users: Ids, objects: Ids) -> Network:
    """Links whose user or object is not among these are dropped."""
    if network.users == users and network.objects == objects:
        return replace(network, is_sample=True)
    link_users = positions_in(network.users, users)[network.link_users()]
    link_objects = positions_in(network.objects, objects)[network.link_objects]
    keys = link_users << 32 | link_objects  # negative where either end is
    order = np.argsort(keys, kind="stable")[np.count_nonzero(keys < 0) :]
    names = dict(zip(network.objects, network.names or (), strict=False))
    return network.changed(
        users=users,
        objects=objects,
        user_starts=starts_of(np.bincount(link_users[order], minlength=len(users))),
        link_objects=link_objects[order].astype(np.int32),
        ratings=None if network.ratings is None else network.ratings[order],
        times=None if network.times is None else network.times[order],
        repeats=None,
        names=Ids.of(names.get(text, "") for text in objects) if names else None,
        is_sample=True,
    )


def padded(network: Network, *others: Network) -> Network:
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
    new = np.flatnonzero(positions_in(more, ids) < 0).tolist()
    if not new:
        return ids
    (offsets, data), (new_offsets, new_data) = ids.packed, Ids.of(more[position] for position in new).packed
    packed = np.append(offsets, offsets[-1] + new_offsets[1:]), np.append(data[: offsets[-1]], new_data)
    return Ids(len(ids) + len(new), packed, as_text=ids.as_text)


def also_in(network: Network, other: Network) -> NDArray[np.bool_]:
    """Mark the links of `network` that `other` has too. Users and objects are matched by id."""
    return places_in(link_keys(onto(other, network.users, network.objects)), link_keys(network))[1]


def link_keys(network: Network) -> NDArray[np.int64]:
    """Return one ascending number for each link."""
    return entry_keys(CsrPattern(network.user_starts, network.link_objects))


def link_count(network: Network) -> int:
    """Count the links. A one-mode network holds each of its links twice."""
    return network.link_count // (2 if network.one_mode else 1)
