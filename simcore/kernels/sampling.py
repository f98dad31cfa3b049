"""The kernels for one round of the link swaps that reshuffle a network, and the hash function of the other kernels.

simcore_fallback.sampling explains the round, and gives the same result. Each worker takes the links, or the users, from
`cuts[worker]` up to `cuts[worker + 1]`.
"""

import numpy as np

from simcore.kernels.jit.compiler import device_function
from simcore.kernels.jit.pointers import Pointer


@device_function
def mix(x: np.uint64) -> np.uint64:
    """Return SplitMix64's finaliser of x."""
    x = (x ^ (x >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    x = (x ^ (x >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return x ^ (x >> np.uint64(31))


def pair_links(worker: int, cuts: Pointer, count: int, width: int, mirrors: Pointer, partners: Pointer) -> None:
    """Write the partner of each of `count` links. They fill `width` columns, each reflected at its mirror."""
    line, column = cuts[worker] // width, cuts[worker] % width
    full_lines_end, longer_columns = count // width * width, count % width
    for position in range(cuts[worker], cuts[worker + 1]):
        other = (mirrors[column] - line) * width
        if other < 0:  # wrap round the column's height
            other += full_lines_end + (width if column < longer_columns else 0)
        partners[position] = column + other
        column += 1
        if column == width:
            line += 1
            column = 0


def mark_free(
    worker: int,
    cuts: Pointer,
    user_indptr: Pointer,
    objects: Pointer,
    offers: Pointer,
    width: int,
    tallies: Pointer,
    free: Pointer,
) -> None:
    """Mark in `free` the links whose object and offer each occur once among their user's objects and offers.

    `objects` and `offers` are by link, and `cuts` divides the users. `tallies` has `width` zeros for each worker.
    """
    offset = worker * width
    for user in range(cuts[worker], cuts[worker + 1]):
        first, stop = user_indptr[user], user_indptr[user + 1]
        for link in range(first, stop):
            tallies[offset + objects[link]] = 1
        for link in range(first, stop):
            tallies[offset + offers[link]] = min(tallies[offset + offers[link]] + 1, 2)
        for link in range(first, stop):
            free[link] = (tallies[offset + objects[link]] == 1) & (tallies[offset + offers[link]] == 1)
        for link in range(first, stop):
            tallies[offset + objects[link]] = tallies[offset + offers[link]] = 0


def take_values(worker: int, cuts: Pointer, values: Pointer, positions: Pointer, out: Pointer) -> None:
    """Set `out` to `values[positions]`."""
    for i in range(cuts[worker], cuts[worker + 1]):
        out[i] = values[positions[i]]


def swap_free(worker: int, cuts: Pointer, partners: Pointer, free: Pointer, offers: Pointer, objects: Pointer) -> None:
    """Replace a link's object by its offer, where both the link and its partner are free."""
    for link in range(cuts[worker], cuts[worker + 1]):
        objects[link] += (offers[link] - objects[link]) * (free[link] & free[partners[link]])
