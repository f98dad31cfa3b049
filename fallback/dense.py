"""The dense reference, for small networks: a users x objects table in, an objects x objects matrix out."""

from collections.abc import Callable, Sequence

import numpy as np

from .formulas import MeasureSettings, compute_scores, solve_ease
from .links import Links, Values


class DensePairs:
    """`links` is boolean. `ratings` is NaN where a link has no rating, and is ignored where there is no link."""

    def __init__(self, links: Values, ratings: Values | None = None, weighting: str = "none") -> None:
        self._links = links.astype(float)
        self._ku = self._links.sum(axis=1, keepdims=True)
        self.c = self._links.T @ self._links
        self.kb = self._links.sum(axis=0, keepdims=True)
        self.ka = self.kb.T
        self.n = float(len(links))
        given = np.where(links, 1.0 if ratings is None else ratings, np.nan)
        rated, rating = ~np.isnan(given), self._weighted(np.nan_to_num(given), weighting)
        centred = _less_mean(rating, rated, axis=0)
        self._values = {
            "rating": rating,
            "rated": rated.astype(float),
            "centred": centred,
            "squared": centred**2,
            "adjusted": _less_mean(rating, rated, axis=1),
        }

    def _weighted(self, r: Values, weighting: str) -> Values:
        if weighting == "none" or not r.any():
            return r
        idf = np.log(r.shape[1]) - np.log(1 + self._ku)
        if weighting == "tfidf":
            return np.sqrt(r) * idf
        t = r.sum(axis=0)
        return idf * r * 2.2 / (r + 1.2 * (0.25 + 0.75 * t / t.mean()))

    def over_users(self, weight: Callable[[Values], Values]) -> Values:
        return self._links.T @ (weight(np.maximum(self._ku, 1)) * self._links)

    def over_links(self, of_a: str, of_b: str) -> Values:
        return self._values[of_a].T @ self._values[of_b]

    def norms(self, name: str) -> Values:
        norms = np.linalg.norm(self._values[name], axis=0)
        return np.outer(norms, norms)

    def ease(self, parameters: tuple[float, ...]) -> Values:
        starts = np.append(0, np.cumsum(self._ku)).astype(int)
        objects, weights = solve_ease(Links(starts, np.nonzero(self._links)[1], None, len(self.c)), parameters)
        matrix = np.zeros_like(self.c)
        matrix[np.ix_(objects, objects)] = weights
        return matrix


def _less_mean(rating: Values, rated: Values, axis: int) -> Values:
    mean = rating.sum(axis, keepdims=True) / np.maximum(rated.sum(axis, keepdims=True), 1)
    centred = (rating - mean) * rated
    return np.where(np.abs(centred) > 1e-12 * np.abs(rating).max(axis, keepdims=True, initial=0), centred, 0.0)


def compute_similarity(pairs: DensePairs, setting: MeasureSettings) -> Values:
    matrix = compute_scores(pairs, setting)
    np.fill_diagonal(matrix, 0)
    return matrix


def keep_top_k(matrix: Values, k: int) -> Values:
    """Each row's k largest positive values; ties go to the earlier column."""
    places = np.argsort(np.argsort(-matrix, axis=1, kind="stable"), axis=1)
    return np.where((places < k) & (matrix > 0), matrix, 0)


def compute_stability(
    matrices: Sequence[Values], linked: Sequence[Values], rule: str = "shared", pearson: bool = False
) -> tuple[float | None, float | None, float | None]:
    """μ, σ and ρ of two samples' matrices. `linked` marks the objects that have a link in each."""
    compared = np.ones_like(linked[0]) if rule == "all" else linked[0] & linked[1]
    if compared.sum() < 2:
        return None, None, None
    normalised = []
    for matrix, own in zip(matrices, linked, strict=True):
        base = _pairs(matrix, own if rule == "paper" else compared)
        mean = base.mean() + 1 if pearson else np.abs(base).mean()
        if mean <= (1e-12 if pearson else 0):
            return None, None, None
        normalised.append((_pairs(matrix, compared) + pearson) / mean)
    x, y = normalised
    varies = all(np.std(_pairs(each, compared)) > 1e-6 * np.abs(_pairs(each, compared)).mean() for each in matrices)
    return np.abs(x - y).mean(), np.abs(x - y).std(), np.corrcoef(x, y)[0, 1] if varies else None


def _pairs(matrix: Values, objects: Values) -> Values:
    return matrix[np.outer(objects, objects) & ~np.eye(len(matrix), dtype=bool)]
