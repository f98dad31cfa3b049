"""Draws each link's p, by the hash that docs/stability.md defines, and marks the links in a range."""

import numpy as np

from simcore.kernels.jit.compiler import inner
from simcore.kernels.jit.pointers import Pointer


@inner
def mix(x: np.uint64) -> np.uint64:
    x = (x ^ (x >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    x = (x ^ (x >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return x ^ (x >> np.uint64(31))


def mark_links(
    worker: int,
    cuts: Pointer,
    user_starts: Pointer,
    link_objects: Pointer,
    user_hashes: Pointer,
    object_hashes: Pointer,
    keys: Pointer,
    one_mode: bool,
    bounds: Pointer,
    kept: Pointer,
) -> None:
    key, above, most = keys[0], bounds[0], bounds[1]
    for user in range(cuts[worker], cuts[worker + 1]):
        of_user = user_hashes[user]
        for link in range(user_starts[user], user_starts[user + 1]):
            one, other = of_user, object_hashes[link_objects[link]]
            if one_mode:
                one, other = min(one, other), max(one, other)
            draw = np.int64(mix(mix(key ^ one) + other) >> np.uint64(11)) * 2.0**-53
            kept[link] = (draw > above) & (draw <= most)
