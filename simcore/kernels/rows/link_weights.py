"""The kernels for TF-IDF and BM25."""

import math

from simcore.kernels.jit.pointers import Pointer

K1 = 1.2


def add_totals(worker: int, size: int, link_objects: Pointer, ratings: Pointer, totals: Pointer) -> None:
    for link in range(size):
        totals[link_objects[link]] += 0.0 if math.isnan(ratings[link]) else ratings[link]


def weigh(
    worker: int,
    cuts: Pointer,
    user_starts: Pointer,
    link_objects: Pointer,
    idfs: Pointer,
    bm25: bool,
    lengths: Pointer,
    ratings: Pointer,
) -> None:
    """In place."""
    for user in range(cuts[worker], cuts[worker + 1]):
        idf = idfs[user]
        for link in range(user_starts[user], user_starts[user + 1]):
            r = ratings[link]
            ratings[link] = idf * r * (K1 + 1) / (r + lengths[link_objects[link]]) if bm25 else idf * math.sqrt(r)
