"""Draws each link's p, by the hash that docs/stability.md defines, and marks the links in a range.

One round of the reshuffle. fallback/swaps.py says what each step is, and gives the same result.
"""

import numpy as np

from simcore.kernels.jit.compiler import device_function
from simcore.kernels.jit.pointers import Pointer


@device_function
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


def pair_links(worker: int, cuts: Pointer, count: int, width: int, mirrors: Pointer, partners: Pointer) -> None:
    line, column = cuts[worker] // width, cuts[worker] % width
    last_line, longer = count // width * width, count % width
    for place in range(cuts[worker], cuts[worker + 1]):
        other = (mirrors[column] - line) * width
        partners[place] = column + (other if other >= 0 else other + last_line + (width if column < longer else 0))
        column += 1
        if column == width:
            line, column = line + 1, 0


def mark_free(
    worker: int,
    cuts: Pointer,
    user_starts: Pointer,
    objects: Pointer,
    offers: Pointer,
    width: int,
    tallies: Pointer,
    free: Pointer,
) -> None:
    own = worker * width
    for user in range(cuts[worker], cuts[worker + 1]):
        first, stop = user_starts[user], user_starts[user + 1]
        for link in range(first, stop):
            tallies[own + objects[link]] = 1
        for link in range(first, stop):
            tallies[own + offers[link]] = min(tallies[own + offers[link]] + 1, 2)
        for link in range(first, stop):
            free[link] = (tallies[own + objects[link]] == 1) & (tallies[own + offers[link]] == 1)
        for link in range(first, stop):
            tallies[own + objects[link]] = tallies[own + offers[link]] = 0


def take_values(worker: int, cuts: Pointer, values: Pointer, places: Pointer, found: Pointer) -> None:
    for i in range(cuts[worker], cuts[worker + 1]):
        found[i] = values[places[i]]


def swap_free(worker: int, cuts: Pointer, partners: Pointer, free: Pointer, offers: Pointer, objects: Pointer) -> None:
    for link in range(cuts[worker], cuts[worker + 1]):
        objects[link] += (offers[link] - objects[link]) * (free[link] & free[partners[link]])
