"""Means and norms of groups of ratings."""

import math

import numpy as np

from simcore.catalog.formulas import NOISE
from simcore.kernels.jit.pointers import Pointer, at, prefetch
from simcore.kernels.rows.arguments import AHEAD


def centre(worker: int, cuts: Pointer, starts: Pointer, links: Pointer, ratings: Pointer, centred: Pointer) -> None:
    """Each rating less its group's mean; 0 for a link without a rating, and for rounding noise.

    Group g's links are `links[starts[g] : starts[g + 1]]`.
    """
    for group in range(cuts[worker], cuts[worker + 1]):
        total, lost, largest, rated = 0.0, 0.0, 0.0, 0
        for member in range(starts[group], starts[group + 1]):
            rating = ratings[links[member]]
            if not math.isnan(rating):
                # What each addition rounds away is summed too, so the mean is exact at any degree.
                grown = total + rating
                added = grown - total
                lost += (total - (grown - added)) + (rating - added)
                total, largest, rated = grown, max(largest, abs(rating)), rated + 1
        mean = (total + lost) / rated
        for member in range(starts[group], starts[group + 1]):
            value = ratings[links[member]] - mean
            centred[links[member]] = value if abs(value) > NOISE * largest else 0.0


def by_object(
    worker: int, cuts: Pointer, starts: Pointer, links: Pointer, values: Pointer, out: Pointer, facts: Pointer
) -> None:
    """Puts values in the order of the objects' lists.

    Each object has two facts: its sum of squares, and twice its largest value, or infinity if one is no half step.
    """
    for group in range(cuts[worker], cuts[worker + 1]):
        squares, largest, rest = 0.0, 0.0, 0.0
        for place in range(starts[group], starts[group + 1]):
            prefetch(at(values, links[place + AHEAD]))
            out[place] = value = values[links[place]]
            squares += value * value
            doubled = abs(2 * value)
            largest, rest = max(largest, doubled), max(rest, doubled - np.floor(doubled))
        facts[2 * group], facts[2 * group + 1] = squares, math.inf if rest else largest
