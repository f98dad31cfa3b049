"""Recommendation, its stability and its accuracy, on dense tables, as the definitions read."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from .links import Values


def round_scores(scores: Values) -> Values:
    """To 36 significant bits, so that sums which differ only by rounding tie."""
    spread = scores * (2.0**17 + 1)
    return spread - (spread - scores)


def user_scores(links: Values, similarity: Values) -> Values:
    """w(u, b), and NaN for the objects that u has."""
    return np.where(links, np.nan, round_scores(links @ similarity))


def top_list(scores: Values, length: int) -> list[int]:
    return sorted(np.flatnonzero(scores > 0).tolist(), key=lambda b: -scores[b])[:length]


def mid_rank(scores: Values, target: int) -> float:
    return float(np.sum(scores > scores[target]) + (np.sum(scores == scores[target]) + 1) / 2)


def mean_rank(links: Sequence[Values], scores: Sequence[Values], length: int) -> float | None:
    directions = []
    for one, other in ((0, 1), (1, 0)):
        figures = []
        for user in np.flatnonzero(links[0].any(axis=1) & links[1].any(axis=1)):
            if left := [b for b in top_list(scores[one][user], length) if not links[other][user, b]]:
                figures.append(np.mean([mid_rank(scores[other][user], b) for b in left]) / links[0].shape[1])
        directions += [np.mean(figures)] if figures else []
    return float(np.mean(directions)) if directions else None


def top_n(similarity: Values, priority: Values, candidates: Values, n: int) -> Values:
    """For each target (column), the n candidate sources of lowest priority; ties go to the earlier."""
    order = np.argsort(np.where(candidates, priority, np.inf), axis=0, kind="stable")
    return np.where(candidates & (np.argsort(order, axis=0) < n), similarity, 0)


def accuracy(training: Values, held_out: Values, scores: Values, length: int) -> dict[str, float | None]:
    users = np.flatnonzero(held_out.any(axis=1))
    lists = [top_list(scores[user], length) for user in users]
    hits = [held_out[user, listed] for user, listed in zip(users, lists, strict=True)]
    discounts = 1 / np.log2(np.arange(length) + 2)
    gains = [
        discounts[: len(hit)] @ hit / discounts[: held_out[user].sum()].sum()
        for user, hit in zip(users, hits, strict=True)
    ]
    listed = [b for each in lists for b in each]
    common = [len(set(a) & set(b)) for a, b in combinations(lists, 2)]
    return {
        "ranking_score": float(
            np.mean([mid_rank(scores[u], b) / (~training[u]).sum() for u, b in np.argwhere(held_out)])
        ),
        "precision": sum(map(np.sum, hits)) / (length * len(users)),
        "recall": sum(map(np.sum, hits)) / held_out.sum(),
        "user_recall": float(
            np.mean([hit.sum() / held_out[user].sum() for user, hit in zip(users, hits, strict=True)])
        ),
        "ndcg": float(np.mean(gains)),
        "coverage": len(set(listed)) / training.shape[1],
        "diversity": float(1 - np.mean(common) / length) if common else None,
        "popularity": float(training.sum(axis=0)[listed].mean()) if listed else None,
    }
