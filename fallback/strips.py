"""The strip engine: rows of a network of any size, one at a time.

Stability of similarity: the textbook version on dense matrices, and its sums row by row.
"""

import threading
from collections.abc import Callable, Iterator, Sequence
from copy import copy
from functools import lru_cache, partial
from typing import Any

import numpy as np

from .formulas import Inverter, MeasureSettings, compute_scores, solve_ease
from .links import Links, Values

# What one (shared user, column) pair takes while it is added up.
_BYTES_PER_UPDATE = 64


class StripEngine:
    def __init__(
        self,
        user_starts: Values,
        link_objects: Values,
        ratings: Values | None,
        object_count: int,
        weighting: str = "none",
        population: tuple[int, int] | None = None,
        memory: int = 2**28,
        invert: Inverter = np.linalg.inv,
    ) -> None:
        self.links = links = Links(user_starts, link_objects, ratings, object_count, weighting, population)
        self.ease = lru_cache(1)(partial(solve_ease, links, invert=invert))
        self.work = np.bincount(link_objects, links.user_degrees[links.users], object_count).astype(np.int64)
        self.updates_at_once = max(1, memory // _BYTES_PER_UPDATE)
        self._of_thread = threading.local()

    @property
    def totals(self) -> Values:
        """A row of zeros for this thread to add up in."""
        if not hasattr(self._of_thread, "totals"):
            self._of_thread.totals = np.zeros(self.links.object_count)
        return np.asarray(self._of_thread.totals)

    def row(self, position: int, candidates: Values | None = None, everywhere: bool = False) -> "RowPairs":
        return RowPairs(self, position, candidates, everywhere)

    def strip(
        self,
        rows: Values,
        settings: Sequence[MeasureSettings],
        dtype: str = "float64",
        top_k: int | None = None,
        candidates: Values | None = None,
    ) -> list[tuple[Values, Values, Values]]:
        """For each setting, these rows in CSR form: starts, columns and values."""
        columns: list[list[Values]] = [[np.empty(0, np.int32)] for _ in settings]
        values: list[list[Values]] = [[np.empty(0, dtype)] for _ in settings]
        for position in rows:
            row = {wide: self.row(position, candidates, wide) for wide in {each.is_dense for each in settings}}
            for index, setting in enumerate(settings):
                found = row[setting.is_dense].scores(setting, dtype)
                kept = np.flatnonzero(found) if top_k is None else select_top_k(found, top_k)
                columns[index].append(row[setting.is_dense].columns[kept])
                values[index].append(found[kept])
        return [
            (
                np.cumsum([len(part) for part in where], dtype=np.int64),
                np.concatenate(where),
                np.concatenate(what),
            )
            for where, what in zip(columns, values, strict=True)
        ]


def select_top_k(found: Values, k: int) -> Values:
    """The positions, ascending, of the k largest positive values; ties go to the earlier."""
    kept = np.flatnonzero(found > 0)
    if len(kept) > k:
        kept = kept[found[kept] >= np.partition(found[kept], -k)[-k]]
        kept = np.sort(kept[np.argsort(-found[kept], kind="stable")[:k]])
    return kept


class RowPairs:
    """The pairs of one object with the others that share a user or, if `everywhere`, with all others."""

    def __init__(self, engine: StripEngine, position: int, candidates: Values | None, everywhere: bool) -> None:
        self._engine, self._links, self._position = engine, engine.links, position
        links = self._links
        self._own = links.by_object[links.object_starts[position] : links.object_starts[position + 1]]
        self._walked = list(self._walk()) if engine.work[position] <= engine.updates_at_once else None
        touched = np.arange(links.object_count if everywhere else 0)
        for _, _, columns in self._walked or self._walk():
            touched = _distinct(np.concatenate([touched, columns]), links.object_count)
        self._touched = touched
        self._kept = (touched != position) & (True if candidates is None else candidates[touched])
        self.columns = touched[self._kept].astype(np.int32)
        self.c = self._add_up(lambda own, other: 1.0)
        self.ka: Values = np.array(links.degrees[position], float)
        self.kb: Values = links.degrees[self.columns].astype(float)
        self.n = float(links.population[0])

    def scores(self, setting: MeasureSettings, dtype: str = "float64") -> Values:
        pairs = self
        if setting.transposed:  # every sum in the formulas is the same both ways round
            pairs = copy(self)
            pairs.ka, pairs.kb = self.kb, self.ka
        return compute_scores(pairs, setting, dtype)

    def _walk(self) -> Iterator[tuple[Values, Values, Values]]:
        """A few users at a time: this object's link, the user's other link, and that link's object."""
        users = self._links.users[self._own]
        sizes = self._links.user_degrees[users]
        batches = np.cumsum(sizes) // self._engine.updates_at_once
        for part in np.split(np.arange(len(users)), np.flatnonzero(np.diff(batches)) + 1):
            shifts = self._links.user_starts[users[part]] - (np.cumsum(sizes[part]) - sizes[part])
            other = np.repeat(shifts, sizes[part]) + np.arange(sizes[part].sum())
            yield np.repeat(self._own[part], sizes[part]), other, self._links.objects[other]

    def _add_up(self, term: Callable[[Values, Values], Any]) -> Values:
        totals = self._engine.totals
        for own, other, columns in self._walked or self._walk():
            np.add.at(totals, columns, term(own, other))
        found = totals[self.columns]
        totals[self._touched] = 0
        return found

    def over_users(self, weight: Callable[[Values], Values]) -> Values:
        links = self._links
        return self._add_up(lambda own, _: weight(links.user_degrees[links.users[own]].astype(float)))

    def over_links(self, of_a: str, of_b: str) -> Values:
        x, y = getattr(self._links, of_a), getattr(self._links, of_b)
        return self._add_up(lambda own, other: x[own] * y[other])

    def norms(self, name: str) -> Values:
        norms = self._links.norms(name)
        return norms[self._position] * norms[self.columns]

    def ease(self, parameters: tuple[float, ...]) -> Values:
        objects, weights = self._engine.ease(parameters)
        row = np.zeros(self._links.object_count)
        row[objects] = weights[objects == self._position].sum(axis=0)
        return row[self.columns]


def _distinct(values: Values, count: int) -> Values:
    if len(values) > count:
        return np.flatnonzero(np.bincount(values))
    values.sort()
    return values[np.diff(values, prepend=-1) != 0]


def sum_over_pairs(
    engines: Sequence[StripEngine], settings: Sequence[MeasureSettings], included: Values, scales: Values | None
) -> tuple[Values, Values]:
    """Seven sums for each setting, and for each object how many earlier ones share a user with it.

    Without scales the sums are Σ s and Σ |s| of each sample. With (a, b, gap) for each setting, and x = a s¹,
    y = b s², e = |x - y + gap| - |gap|, they are Σe, Σe², Σx, Σy, Σx², Σy² and Σxy.
    """
    sums, sizes = np.zeros((len(settings), 7), np.longdouble), np.zeros(len(included), np.int64)
    for position in np.flatnonzero(included).tolist():
        for wide in {False, *(setting.is_dense for setting in settings)}:
            rows = [engine.row(position, included, wide) for engine in engines]
            either = rows[0].columns if wide else np.union1d(rows[0].columns, rows[1].columns)
            places = [np.searchsorted(either, row.columns) for row in rows]
            if not wide:
                sizes[position] = np.searchsorted(either, position)
            for index, setting in enumerate(settings):
                if setting.is_dense != wide or not len(either):
                    continue
                x, y = np.zeros((2, len(either)))
                x[places[0]], y[places[1]] = rows[0].scores(setting), rows[1].scores(setting)
                if scales is None:
                    sums[index, :4] += x.sum(), np.abs(x).sum(), y.sum(), np.abs(y).sum()
                else:
                    x, y, gap = x * scales[index, 0], y * scales[index, 1], scales[index, 2]
                    e = np.abs(x - y + gap) - abs(gap)
                    sums[index] += [term.sum() for term in (e, e * e, x, y, x * x, y * y, x * y)]
    return sums.astype(np.float64), sizes
