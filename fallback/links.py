"""A network's links in both directions, and the values on them that the formulas sum.

Also `Csr`, the type in which sparse rows travel, both here and in simcore.
"""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Values = NDArray[Any]


class Csr(NamedTuple):
    """Rows of a sparse matrix in compressed sparse row form, with SciPy's names. Each row's columns ascend."""

    indptr: Values
    """Row i has the entries from `indptr[i]` up to `indptr[i + 1]`. It is int64, and starts at 0."""
    indices: Values
    """The column of each entry, as int32."""
    data: Values = np.empty(0)
    """The value of each entry. A pattern, which only says where the entries are, leaves it empty."""

    @property
    def starts(self) -> Values:
        """`indptr`, as users of `Result.strips` know it."""
        return self.indptr

    @property
    def columns(self) -> Values:
        """`indices`, as users of `Result.strips` know it."""
        return self.indices

    @property
    def values(self) -> Values:
        """`data`, as users of `Result.strips` know it."""
        return self.data


class Links:
    """The links of a network. Arrays by link are in the order of users; `by_object` gives the other order."""

    def __init__(
        self,
        user_starts: Values,
        link_objects: Values,
        ratings: Values | None,
        object_count: int,
        weighting: str = "none",
        population: tuple[int, int] | None = None,
    ) -> None:
        """`population` is the n and M of the formulas, where those are not the counts of all users and objects."""
        self.user_starts, self.objects, self.object_count = user_starts, link_objects, object_count
        self.user_degrees = np.diff(user_starts)
        self.users = np.repeat(np.arange(len(self.user_degrees), dtype=np.int32), self.user_degrees)
        self.degrees = np.bincount(link_objects, minlength=object_count)
        self.by_object = np.argsort(link_objects, kind="stable")
        self.object_starts = np.append(0, np.cumsum(self.degrees))
        self.population = population or (len(self.user_degrees), object_count)
        self._ratings, self._weighting = ratings, weighting
        self._norms: dict[str, Values] = {}

    @cached_property
    def rated(self) -> Values:
        """Whether each link has a rating."""
        return np.ones(len(self.objects), bool) if self._ratings is None else ~np.isnan(self._ratings)

    @cached_property
    def rating(self) -> Values:
        """Each link's rating after weighting; 0 where it has none."""
        r = np.ones(len(self.objects)) if self._ratings is None else np.nan_to_num(self._ratings.astype(float))
        if self._weighting == "none" or not r.any():
            return r
        idf = np.log(self.population[1] / (1 + self.user_degrees))[self.users]
        if self._weighting == "tfidf":
            return np.sqrt(r) * idf
        t = np.bincount(self.objects, r)
        return idf * r * 2.2 / (r + 1.2 * (0.25 + 0.75 * t[self.objects] * self.population[1] / t.sum()))

    @cached_property
    def centred(self) -> Values:
        """Each rating less its object's mean."""
        centred = np.empty(len(self.objects))
        centred[self.by_object] = _subtract_means(self.rating[self.by_object], self.rated[self.by_object], self.degrees)
        return centred

    @cached_property
    def squared(self) -> Values:
        """The squares of the centred ratings."""
        return self.centred**2

    @cached_property
    def adjusted(self) -> Values:
        """Each rating less its user's mean."""
        return _subtract_means(self.rating, self.rated, self.user_degrees)

    def norms(self, name: str) -> Values:
        """Return the norm of each object's link values of this name."""
        if name not in self._norms:
            self._norms[name] = np.sqrt(np.bincount(self.objects, getattr(self, name) ** 2, self.object_count))
        return self._norms[name]


def _subtract_means(rating: Values, rated: Values, sizes: Values) -> Values:
    """Centre ratings that lie in consecutive groups of these sizes. NumPy sums each pairwise, so errors stay tiny."""
    sizes = sizes[sizes > 0]
    starts = np.cumsum(sizes) - sizes
    means = np.add.reduceat(rating, starts) / np.maximum(np.add.reduceat(rated, starts, dtype=int), 1)
    centred = (rating - np.repeat(means, sizes)) * rated
    noise = 1e-12 * np.repeat(np.maximum.reduceat(np.abs(rating), starts), sizes)
    return np.where(np.abs(centred) > noise, centred, 0.0)
