"""The hash that gives each link its p.

One round of a reshuffle that keeps every degree.

Links are paired, and each is offered its partner's object. A link is free if its own object and the offered one each
occur just once among all that its user has or is offered. Two free partners swap. The swaps leave every link as free
as it was, so the same round would undo itself: no network is more likely to come out than another.
"""

import numpy as np

from .links import Values


def mix(x: Values) -> Values:
    """SplitMix64's finaliser."""
    x = (x ^ (x >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    x = (x ^ (x >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return x ^ (x >> np.uint64(31))


def hash_ids(offsets: Values, data: Values) -> Values:
    """The mixed 64-bit FNV-1a hash of each id, from UTF-8 bytes and their offsets."""
    lengths = np.diff(offsets)
    hashes = np.full(len(lengths), 0xCBF29CE484222325, np.uint64)
    longer = np.arange(len(lengths))
    for place in range(lengths.max(initial=0)):
        longer = longer[lengths[longer] > place]
        hashes[longer] = (hashes[longer] ^ data[offsets[longer] + place]) * np.uint64(0x100000001B3)
    return mix(hashes)


def make_key(seed: int, repeat: int, stream: int = 0) -> np.uint64:
    return mix(mix(np.array([seed], np.uint64)) + np.uint64(repeat + (stream << 32)))[0]


def draw_uniforms(key: np.uint64, user_hashes: Values, object_hashes: Values, one_mode: bool = False) -> Values:
    """p for the links between these users and these objects, pair by pair."""
    if one_mode:
        user_hashes, object_hashes = (
            np.minimum(user_hashes, object_hashes),
            np.maximum(user_hashes, object_hashes),
        )
    return (mix(mix(key ^ user_hashes) + object_hashes) >> np.uint64(11)) / 2.0**53


def pair_links(count: int, mirrors: Values) -> Values:
    """Pairs the places below `count`. They fill a table with a column for each mirror, and each column is reflected."""
    lines, columns = np.divmod(np.arange(count, dtype=np.int32), np.int32(len(mirrors)))
    return (mirrors.astype(np.int32)[columns] - lines) % column_heights(count, len(mirrors))[columns] * len(
        mirrors
    ) + columns


def column_heights(count: int, width: int) -> Values:
    return (count // width + (np.arange(width) < count % width)).astype(np.int32)


def find_free_links(user_starts: Values, objects: Values, offers: Values) -> Values:
    users = np.repeat(np.arange(len(user_starts) - 1), np.diff(user_starts)) << 32
    _, kinds, counts = np.unique(np.append(users | objects, users | offers), return_inverse=True, return_counts=True)
    return (counts[kinds] == 1).reshape(2, -1).all(axis=0)
