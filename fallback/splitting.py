"""The hash that gives each link its p."""

import numpy as np

from .formulas import Values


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


def key_of(seed: int, repeat: int, stream: int = 0) -> np.uint64:
    return mix(mix(np.array([seed], np.uint64)) + np.uint64(repeat + (stream << 32)))[0]


def draws(key: np.uint64, user_hashes: Values, object_hashes: Values, one_mode: bool = False) -> Values:
    """p for the links between these users and these objects, pair by pair."""
    if one_mode:
        user_hashes, object_hashes = (
            np.minimum(user_hashes, object_hashes),
            np.maximum(user_hashes, object_hashes),
        )
    return (mix(mix(key ^ user_hashes) + object_hashes) >> np.uint64(11)) / 2.0**53
