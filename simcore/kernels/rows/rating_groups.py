"""Means and norms of groups of ratings."""

import math

from simcore.catalog.formulas import NOISE
from simcore.kernels.jit.pointers import Pointer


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


def add_squares(worker: int, cuts: Pointer, starts: Pointer, links: Pointer, values: Pointer, squares: Pointer) -> None:
    for group in range(cuts[worker], cuts[worker + 1]):
        total = 0.0
        for member in range(starts[group], starts[group + 1]):
            total += values[links[member]] * values[links[member]]
        squares[group] = total
