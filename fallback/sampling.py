"""The hashes that all random draws come from, and one round of a reshuffle that keeps every degree.

In a round, links are paired, and each is offered its partner's object. A link is free if its own object and the offered
one each occur just once among all that its user has or is offered. Two free partners swap. That leaves every link as
free as it was, so the same round would undo itself: no network is more likely to come out than another.
"""

import numpy as np

from .links import Values


def mix(x: Values) -> Values:
    """Return SplitMix64's finaliser."""
    x = (x ^ (x >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    x = (x ^ (x >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return x ^ (x >> np.uint64(31))


def hash_ids(offsets: Values, data: Values) -> Values:
    """Return the mixed 64-bit FNV-1a hash of each id, from UTF-8 bytes and their offsets."""
    lengths = np.diff(offsets)
    hashes = np.full(len(lengths), 0xCBF29CE484222325, np.uint64)
    longer = np.arange(len(lengths))
    for byte in range(lengths.max(initial=0)):
        longer = longer[lengths[longer] > byte]
        hashes[longer] = (hashes[longer] ^ data[offsets[longer] + byte]) * np.uint64(0x100000001B3)
    return mix(hashes)


def make_key(seed: int, repeat: int, stream: int = 0) -> np.uint64:
    """Return the key from which one repeat of one kind of draw is hashed."""
    return mix(mix(np.array([seed], np.uint64)) + np.uint64(repeat + (stream << 32)))[0]


def draw_uniforms(key: np.uint64, user_hashes: Values, object_hashes: Values, one_mode: bool = False) -> Values:
    """Return a number in [0, 1) for each pair of a user and an object. If `one_mode`, their order does not matter."""
    if one_mode:
        user_hashes, object_hashes = np.minimum(user_hashes, object_hashes), np.maximum(user_hashes, object_hashes)
    return (mix(mix(key ^ user_hashes) + object_hashes) >> np.uint64(11)) / 2.0**53


def pair_links(count: int, mirrors: Values) -> Values:
    """Return the partner of each of `count` links. They fill a table, and each column is reflected at its mirror."""
    width = len(mirrors)
    lines, columns = np.divmod(np.arange(count, dtype=np.int32), np.int32(width))
    partner_lines = (mirrors.astype(np.int32)[columns] - lines) % column_heights(count, width)[columns]
    return partner_lines * width + columns


def column_heights(count: int, width: int) -> Values:
    """Return the height of each column of a table that `count` cells fill line by line."""
    return (count // width + (np.arange(width) < count % width)).astype(np.int32)


def find_free_links(user_indptr: Values, objects: Values, offers: Values) -> Values:
    """Mark the links whose object and offer each occur once among their user's objects and offers."""
    users = np.repeat(np.arange(len(user_indptr) - 1), np.diff(user_indptr)) << 32
    _, inverse, counts = np.unique(np.append(users | objects, users | offers), return_inverse=True, return_counts=True)
    return (counts[inverse] == 1).reshape(2, -1).all(axis=0)
