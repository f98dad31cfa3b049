"""The dense reference for recommendations: lists, their stability and their accuracy, as the definitions read.

Every table here has a row for each user and a column for each object, so it suits only small networks.
"""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from .links import Values


def round_scores(scores: Values) -> Values:
    """Round to 36 significant bits (Veltkamp's split), so that sums which differ only by rounding tie."""
    scaled = scores * (2.0**17 + 1)
    return scaled - (scaled - scores)


def user_scores(links: Values, similarity: Values) -> Values:
    """Return each user's score for each object, and NaN for the objects that the user has."""
    scores = np.zeros(links.shape)
    # Row by row, as the engines add them: where terms of either sign cancel, the order decides what is left.
    for owners, row in zip(links.T, similarity, strict=True):
        scores += owners[:, None] * row
    return np.where(links, np.nan, round_scores(scores))


def top_list(scores: Values, length: int) -> list[int]:
    """Return the objects with the largest positive scores. Ties go to the earlier object."""
    return sorted(np.flatnonzero(scores > 0).tolist(), key=lambda b: -scores[b])[:length]


def mid_rank(scores: Values, target: int) -> float:
    """Return an object's position in the ranking, from 1. Tied objects share the middle of their positions."""
    return float(np.sum(scores > scores[target]) + (np.sum(scores == scores[target]) + 1) / 2)


def mean_rank(links: Sequence[Values], scores: Sequence[Values], length: int) -> float | None:
    """Return ⟨R⟩ of two samples: where the list from each stands in the ranking from the other, as a share."""
    directions = []
    for one, other in ((0, 1), (1, 0)):
        by_user = []
        for user in np.flatnonzero(links[0].any(axis=1) & links[1].any(axis=1)):
            listed = [b for b in top_list(scores[one][user], length) if not links[other][user, b]]
            if listed:
                by_user.append(np.mean([mid_rank(scores[other][user], b) for b in listed]) / links[0].shape[1])
        if by_user:
            directions.append(np.mean(by_user))
    return float(np.mean(directions)) if directions else None


def top_n(similarity: Values, priority: Values, candidates: Values, n: int) -> Values:
    """Keep, in each column, the n candidates of lowest priority. Ties go to the earlier row."""
    order = np.argsort(np.where(candidates, priority, np.inf), axis=0, kind="stable")
    return np.where(candidates & (np.argsort(order, axis=0) < n), similarity, 0)


def accuracy(training: Values, held_out: Values, scores: Values, length: int) -> dict[str, float | None]:
    """Return the figures of `evaluate` for these scores."""
    users = np.flatnonzero(held_out.any(axis=1))
    lists = [top_list(scores[user], length) for user in users]
    hits = [held_out[user, listed] for user, listed in zip(users, lists, strict=True)]
    hit_counts = np.array([hit.sum() for hit in hits])
    wanted_counts = held_out[users].sum(axis=1)
    discounts = 1 / np.log2(np.arange(length) + 2)
    gains = np.array([discounts[: len(hit)] @ hit for hit in hits])
    best_gains = np.array([discounts[:count].sum() for count in wanted_counts])
    relative_ranks = [mid_rank(scores[u], b) / (~training[u]).sum() for u, b in np.argwhere(held_out)]
    all_listed = [b for listed in lists for b in listed]
    common = [len(set(a) & set(b)) for a, b in combinations(lists, 2)]
    return {
        "ranking_score": float(np.mean(relative_ranks)),
        "precision": hit_counts.sum() / (length * len(users)),
        "recall": hit_counts.sum() / held_out.sum(),
        "user_recall": float(np.mean(hit_counts / wanted_counts)),
        "ndcg": float(np.mean(gains / best_gains)),
        "coverage": len(set(all_listed)) / training.shape[1],
        "diversity": float(1 - np.mean(common) / length) if common else None,
        "popularity": float(training.sum(axis=0)[all_listed].mean()) if all_listed else None,
    }
