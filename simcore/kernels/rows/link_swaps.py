"""One round of the reshuffle. fallback/swaps.py says what each step is, and gives the same result."""

from simcore.kernels.jit.pointers import Pointer


def pair_places(worker: int, cuts: Pointer, count: int, width: int, mirrors: Pointer, partners: Pointer) -> None:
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


def gather(worker: int, cuts: Pointer, values: Pointer, places: Pointer, found: Pointer) -> None:
    for i in range(cuts[worker], cuts[worker + 1]):
        found[i] = values[places[i]]


def swap_free(worker: int, cuts: Pointer, partners: Pointer, free: Pointer, offers: Pointer, objects: Pointer) -> None:
    for link in range(cuts[worker], cuts[worker + 1]):
        objects[link] += (offers[link] - objects[link]) * (free[link] & free[partners[link]])
