"""Puts two networks on the same users and objects, so that positions mean the same in both."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from simcore.data.csr import starts_of
from simcore.data.ids import Ids
from simcore.data.network import Network
from simcore.errors import InputError


def aligned(first: Network, second: Network) -> tuple[Network, Network]:
    if first.one_mode != second.one_mode:
        raise InputError("One network is one-mode and the other is not. Read both with --one-mode, or neither.")
    users, objects = _union(first.users, second.users), _union(first.objects, second.objects)
    return onto(first, users, objects), onto(second, users, objects)


def _union(first: Ids, second: Ids) -> Ids:
    from simcore.readers.values.id_order import ids_in_either

    return first if first == second else ids_in_either(first, second)


def _positions(ids: Ids, among: Ids) -> NDArray[np.int64]:
    from simcore.readers.values.id_order import positions_among

    return np.arange(len(ids)) if ids == among else positions_among(ids, among)


def onto(network: Network, users: Ids, objects: Ids) -> Network:
    """Links whose user or object is not among these are dropped."""
    if network.users == users and network.objects == objects:
        return replace(network, is_sample=True)
    link_users = _positions(network.users, users)[network.link_users()]
    link_objects = _positions(network.objects, objects)[network.link_objects]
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
