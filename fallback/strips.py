"""Rows of scores for a network of any size, one row at a time.

A row's sums come from walking the lists of its object's users, as in the kernels, with `np.add.at` as the accumulator.
`sum_over_pairs` goes over the rows of two samples, for the statistics of stability.
"""

import threading
from collections.abc import Callable, Iterator, Sequence
from copy import copy
from functools import lru_cache, partial
from typing import Any

import numpy as np

from .formulas import Inverter, MeasureSettings, compute_scores, solve_ease
from .links import Csr, Links, Values

# What one (shared user, column) pair takes while it is added up.
_BYTES_PER_UPDATE = 64


class StripEngine:
    """Computes rows of one network within about `memory` bytes. Threads may share one."""

    def __init__(self, links: Links, memory: int = 2**28, invert: Inverter = np.linalg.inv) -> None:
        self.links = links
        self.ease = lru_cache(1)(partial(solve_ease, links, invert=invert))
        self.row_updates = np.bincount(links.objects, links.user_degrees[links.users], links.object_count).astype(int)
        """For each object, Σ k_u over its users."""
        self.updates_at_once = max(1, memory // _BYTES_PER_UPDATE)
        self._of_thread = threading.local()

    @property
    def accumulator(self) -> Values:
        """A row of zeros for this thread to add up in."""
        if not hasattr(self._of_thread, "accumulator"):
            self._of_thread.accumulator = np.zeros(self.links.object_count)
        return np.asarray(self._of_thread.accumulator)

    def row(self, position: int, candidates: Values | None = None, is_dense: bool = False) -> "RowPairs":
        """Return this object's pairs with the marked candidates, or with any object."""
        return RowPairs(self, position, candidates, is_dense)

    def strip(
        self,
        rows: Values,
        settings: Sequence[MeasureSettings],
        dtype: str = "float64",
        top_k: int | None = None,
        candidates: Values | None = None,
    ) -> list[Csr]:
        """Return these rows, or their top k, for each measure."""
        # Each list opens with an empty row, which gives `indptr` its 0 and an empty strip its types.
        indices: list[list[Values]] = [[np.empty(0, np.int32)] for _ in settings]
        data: list[list[Values]] = [[np.empty(0, dtype)] for _ in settings]
        forms = {setting.is_dense for setting in settings}
        for position in rows:
            pairs = {is_dense: self.row(position, candidates, is_dense) for is_dense in forms}
            for index, setting in enumerate(settings):
                row = pairs[setting.is_dense]
                scores = row.scores(setting, dtype)
                kept = np.flatnonzero(scores) if top_k is None else select_top_k(scores, top_k)
                indices[index].append(row.columns[kept])
                data[index].append(scores[kept])
        return [
            Csr(np.cumsum(list(map(len, columns)), dtype=np.int64), np.concatenate(columns), np.concatenate(values))
            for columns, values in zip(indices, data, strict=True)
        ]


def select_top_k(scores: Values, k: int) -> Values:
    """Return the positions, ascending, of the k largest positive scores. Ties go to the earlier."""
    kept = np.flatnonzero(scores > 0)
    if len(kept) > k:
        kept = kept[scores[kept] >= np.partition(scores[kept], -k)[-k]]
        kept = np.sort(kept[np.argsort(-scores[kept], kind="stable")[:k]])
    return kept


class RowPairs:
    """The `PairSums` of one object with the others that share a user or, if `is_dense`, with all others."""

    def __init__(self, engine: StripEngine, position: int, candidates: Values | None, is_dense: bool) -> None:
        self._engine = engine
        self._position = position
        self._links = links = engine.links
        self._own_links = links.by_object[links.object_starts[position] : links.object_starts[position + 1]]
        fits_memory = engine.row_updates[position] <= engine.updates_at_once
        self._cached_walk = list(self._walk()) if fits_memory else None
        touched = np.arange(links.object_count if is_dense else 0)
        for _, _, columns in self._cached_walk or self._walk():
            touched = _unique(np.concatenate([touched, columns]), links.object_count)
        self._touched = touched
        is_kept = touched != position
        if candidates is not None:
            is_kept &= candidates[touched]
        self.columns = touched[is_kept].astype(np.int32)
        self.c = self._add_up(lambda own, other: 1.0)
        self.ka: Values = np.array(links.degrees[position], float)
        self.kb: Values = links.degrees[self.columns].astype(float)
        self.n = float(links.population[0])

    def scores(self, setting: MeasureSettings, dtype: str = "float64") -> Values:
        """Return the score of each of `columns`."""
        pairs = self
        if setting.transposed:  # every sum in the formulas is the same both ways round
            pairs = copy(self)
            pairs.ka, pairs.kb = self.kb, self.ka
        return compute_scores(pairs, setting, dtype)

    def _walk(self) -> Iterator[tuple[Values, Values, Values]]:
        """Yield updates, a few users at a time: this object's link, the user's other link, and that link's object."""
        users = self._links.users[self._own_links]
        sizes = self._links.user_degrees[users]
        batches = np.cumsum(sizes) // self._engine.updates_at_once
        for part in np.split(np.arange(len(users)), np.flatnonzero(np.diff(batches)) + 1):
            shifts = self._links.user_starts[users[part]] - (np.cumsum(sizes[part]) - sizes[part])
            other_links = np.repeat(shifts, sizes[part]) + np.arange(sizes[part].sum())
            yield np.repeat(self._own_links[part], sizes[part]), other_links, self._links.objects[other_links]

    def _add_up(self, term: Callable[[Values, Values], Any]) -> Values:
        """Return, for each column, the sum of a term of the two links to each shared user."""
        accumulator = self._engine.accumulator
        for own, other, columns in self._cached_walk or self._walk():
            np.add.at(accumulator, columns, term(own, other))
        sums = accumulator[self.columns]
        accumulator[self._touched] = 0
        return sums

    def over_users(self, weight: Callable[[Values], Values]) -> Values:
        """Return Σ weight(k_u) over the shared users."""
        links = self._links
        return self._add_up(lambda own, _: weight(links.user_degrees[links.users[own]].astype(float)))

    def over_links(self, of_a: str, of_b: str) -> Values:
        """Return Σ x(u,a) y(u,b) over the shared users."""
        x, y = getattr(self._links, of_a), getattr(self._links, of_b)
        return self._add_up(lambda own, other: x[own] * y[other])

    def norms(self, name: str) -> Values:
        """Return the product of a's and b's norms."""
        norms = self._links.norms(name)
        return norms[self._position] * norms[self.columns]

    def ease(self, parameters: tuple[float, ...]) -> Values:
        """Return the scores of `ease`."""
        objects, weights = self._engine.ease(parameters)
        row = np.zeros(self._links.object_count)
        row[objects] = weights[objects == self._position].sum(axis=0)
        return row[self.columns]


def _unique(values: Values, count: int) -> Values:
    if len(values) > count:
        return np.flatnonzero(np.bincount(values))
    values.sort()
    return values[np.diff(values, prepend=-1) != 0]


def sum_over_pairs(
    engines: Sequence[StripEngine],
    settings: Sequence[MeasureSettings],
    included: Values,
    weights: Values,
    scales: Values | None,
) -> tuple[Values, Values]:
    """Return seven sums for each setting, and for each object how many earlier ones share a user with it.

    Without scales the sums are Σ s and Σ |s| of each sample. With (a, b, gap) for each setting, and x = a s¹,
    y = b s², e = |x - y + gap| - |gap|, they are Σe, Σe², Σx, Σy, Σx², Σy² and Σxy.

    A pair counts in both directions, times the weight of its later object. An object of weight 0 is skipped, and has
    no count. Dense measures ignore the weights.
    """
    sums, sizes = np.zeros((len(settings), 7), np.longdouble), np.zeros(len(included), np.int64)
    earlier = included.copy()
    for position in np.flatnonzero(included)[::-1].tolist():
        earlier[position] = False
        for is_dense in {False, *(setting.is_dense for setting in settings)}:
            weight = 1 if is_dense else weights[position]
            if not weight:
                continue
            rows = [engine.row(position, earlier, is_dense) for engine in engines]
            either = rows[0].columns if is_dense else np.union1d(rows[0].columns, rows[1].columns)
            positions = [np.searchsorted(either, row.columns) for row in rows]
            if not is_dense:
                sizes[position] = len(either)
            for index, setting in enumerate(settings):
                if setting.is_dense != is_dense or not len(either):
                    continue
                scores = np.zeros((2, 2, len(either)))  # by sample, direction and column
                for row, own_positions, directions in zip(rows, positions, scores, strict=True):
                    directions[:, own_positions] = row.scores(setting), row.scores(setting._replace(transposed=True))
                x, y = scores
                if scales is None:
                    sums[index, :4] += [weight * term.sum() for term in (x, np.abs(x), y, np.abs(y))]
                else:
                    x, y, gap = x * scales[index, 0], y * scales[index, 1], scales[index, 2]
                    e = np.abs(x - y + gap) - abs(gap)
                    sums[index] += [weight * term.sum() for term in (e, e * e, x, y, x * x, y * y, x * y)]
    return sums.astype(np.float64), sizes
