"""The dense reference, for small networks: a users x objects table in, an objects x objects matrix out.

Every sum is a matrix product, as a textbook would write it. Only tests use this module.
"""

from collections.abc import Callable, Sequence

import numpy as np

from .formulas import MeasureSettings, compute_scores, solve_ease
from .links import Links, Values


class DensePairs:
    """The `PairSums` of all pairs. `links` is boolean, and `ratings` is NaN where a link has no rating."""

    def __init__(self, links: Values, ratings: Values | None = None, weighting: str = "none") -> None:
        self._links = links.astype(float)
        self._ku = self._links.sum(axis=1, keepdims=True)
        self.c = self._links.T @ self._links
        self.kb = self._links.sum(axis=0, keepdims=True)
        self.ka = self.kb.T
        self.n = float(len(links))
        given = np.where(links, 1.0 if ratings is None else ratings, np.nan)
        rated = ~np.isnan(given)
        rating = self._apply_weighting(np.nan_to_num(given), weighting)
        centred = _subtract_mean(rating, rated, axis=0)
        self._values = {
            "rating": rating,
            "rated": rated.astype(float),
            "centred": centred,
            "squared": centred**2,
            "adjusted": _subtract_mean(rating, rated, axis=1),
        }

    def _apply_weighting(self, r: Values, weighting: str) -> Values:
        if weighting == "none" or not r.any():
            return r
        idf = np.log(r.shape[1]) - np.log(1 + self._ku)
        if weighting == "tfidf":
            return np.sqrt(r) * idf
        t = r.sum(axis=0)
        return idf * r * 2.2 / (r + 1.2 * (0.25 + 0.75 * t / t.mean()))

    def over_users(self, weight: Callable[[Values], Values]) -> Values:
        """Return Σ weight(k_u) over the shared users."""
        return self._links.T @ (weight(np.maximum(self._ku, 1)) * self._links)

    def over_links(self, of_a: str, of_b: str) -> Values:
        """Return Σ x(u,a) y(u,b) over the shared users."""
        return self._values[of_a].T @ self._values[of_b]

    def norms(self, name: str) -> Values:
        """Return the product of a's and b's norms."""
        norms = np.linalg.norm(self._values[name], axis=0)
        return np.outer(norms, norms)

    def ease(self, parameters: tuple[float, ...]) -> Values:
        """Return the scores of `ease`."""
        starts = np.append(0, np.cumsum(self._ku)).astype(int)
        objects, weights = solve_ease(Links(starts, np.nonzero(self._links)[1], None, len(self.c)), parameters)
        matrix = np.zeros_like(self.c)
        matrix[np.ix_(objects, objects)] = weights
        return matrix


def _subtract_mean(rating: Values, rated: Values, axis: int) -> Values:
    mean = rating.sum(axis, keepdims=True) / np.maximum(rated.sum(axis, keepdims=True), 1)
    centred = (rating - mean) * rated
    return np.where(np.abs(centred) > 1e-12 * np.abs(rating).max(axis, keepdims=True, initial=0), centred, 0.0)


def compute_similarity(pairs: DensePairs, setting: MeasureSettings) -> Values:
    """Return the similarity matrix, with zeros on its diagonal."""
    matrix = compute_scores(pairs, setting)
    np.fill_diagonal(matrix, 0)
    return matrix


def keep_top_k(matrix: Values, k: int) -> Values:
    """Keep each row's k largest positive values. Ties go to the earlier column."""
    ranks = np.argsort(np.argsort(-matrix, axis=1, kind="stable"), axis=1)
    return np.where((ranks < k) & (matrix > 0), matrix, 0)


def compute_stability(
    matrices: Sequence[Values], linked: Sequence[Values], rule: str = "shared", pearson: bool = False
) -> tuple[float | None, float | None, float | None]:
    """Return μ, σ and ρ of two samples' matrices. `linked` marks the objects that have a link in each."""
    compared = np.ones_like(linked[0]) if rule == "all" else linked[0] & linked[1]
    if compared.sum() < 2:
        return None, None, None
    normalised = []
    for matrix, own in zip(matrices, linked, strict=True):
        base = _off_diagonal(matrix, own if rule == "paper" else compared)
        mean = base.mean() + 1 if pearson else np.abs(base).mean()
        if mean <= (1e-12 if pearson else 0):
            return None, None, None
        normalised.append((_off_diagonal(matrix, compared) + pearson) / mean)
    x, y = normalised
    all_scores = [_off_diagonal(matrix, compared) for matrix in matrices]
    varies = all(np.std(scores) > 1e-6 * np.abs(scores).mean() for scores in all_scores)
    rho = np.corrcoef(x, y)[0, 1] if varies else None
    return np.abs(x - y).mean(), np.abs(x - y).std(), rho


def _off_diagonal(matrix: Values, objects: Values) -> Values:
    return matrix[np.outer(objects, objects) & ~np.eye(len(matrix), dtype=bool)]
