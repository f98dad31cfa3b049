"""Networks with the input's counts and none of its structure. Hashes draw them, so every machine gets the same."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from simcore.data.csr import starts_of
from simcore.data.network import Network
from simcore.sampling.splits import Stream
from simcore_fallback.splitting import key_of, mix

Links = NDArray[np.int64]
"""Each link as user << 32 | object; in a one-mode network once, with the smaller node first."""

# Each round offers every link one swap.
_ROUNDS = 20
_LOW = 0xFFFFFFFF


def _noise(seed: int, step: int, count: int) -> NDArray[np.uint64]:
    """Distinct numbers, as the mix is one-to-one, so that every sort gives one order."""
    return mix(
        np.arange(count, dtype=np.uint64) * np.uint64(0x9E3779B97F4A7C15) + key_of(seed, step, Stream.NULL_MODEL)
    )


def _joined(users: Links, objects: Links, one_mode: bool) -> Links:
    return np.minimum(users, objects) << 32 | np.maximum(users, objects) if one_mode else users << 32 | objects


def _own_links(network: Network) -> tuple[Links, NDArray[np.bool_]]:
    users, objects = network.link_users().astype(np.int64), network.link_objects
    kept = users < objects if network.one_mode else np.ones(len(users), np.bool_)
    return (users << 32 | objects)[kept], kept


def reshuffled(network: Network, seed: int) -> Network:
    """Pairs of links swap their objects unless that would repeat a link, so every degree is kept."""
    links, one_mode = _own_links(network)[0], network.one_mode
    half = len(links) // 2
    for step in range(1, _ROUNDS + 1):
        noise = _noise(seed, step, len(links))
        links = links[np.argsort(noise)]
        users, objects = links[: 2 * half] >> 32, links[: 2 * half] & _LOW
        if one_mode:
            flip = noise[: 2 * half] % 2 == 1
            users, objects = np.where(flip, objects, users), np.where(flip, users, objects)
        objects = np.roll(objects, half)
        offered = _joined(users, objects, one_mode)
        everything = np.concatenate([offered, links])
        order = np.argsort(everything)
        repeats = np.flatnonzero(np.diff(everything[order]) == 0)
        clashing = np.zeros(len(everything), np.bool_)
        clashing[order[repeats]] = clashing[order[repeats + 1]] = True
        refused = clashing[: 2 * half] | (one_mode & (users == objects))
        np.copyto(links[: 2 * half], offered, where=~(refused | np.roll(refused, half)))
    return _with_links(network, links, seed)


def random_like(network: Network, seed: int) -> Network:
    """As many users, objects and links, with every pair equally likely."""
    users, objects, one_mode = len(network.users), len(network.objects), network.one_mode
    wanted = network.link_count // (2 if one_mode else 1)
    links, step = np.empty(0, np.int64), _ROUNDS
    while len(links) < wanted:
        step += 1
        if 4 * network.link_count > users * objects:  # so full that most draws would be repeats
            cells = np.argsort(_noise(seed, step, users * objects))
        else:
            cells = (_noise(seed, step, 2 * (wanted - len(links))) % np.uint64(users * objects)).astype(np.int64)
        cells = cells[~(one_mode & (cells // objects == cells % objects))]
        links = np.append(links, _joined(cells // objects, cells % objects, one_mode))
        links = links[np.sort(np.unique(links, return_index=True)[1])][:wanted]
    return _with_links(network, links, seed)


def _with_links(network: Network, links: Links, seed: int) -> Network:
    """The input's ratings are dealt out to the new links at random."""
    dealt = np.flatnonzero(_own_links(network)[1])[np.argsort(_noise(seed, 0, len(links)))]
    if network.one_mode:
        links, dealt = np.append(links, (links & _LOW) << 32 | links >> 32), np.append(dealt, dealt)
    order = np.argsort(links)
    return replace(
        network,
        user_starts=starts_of(np.bincount(links >> 32, minlength=len(network.users))),
        link_objects=(links[order] & _LOW).astype(np.int32),
        ratings=None if network.ratings is None else network.ratings[dealt[order]],
        times=None,
    )
