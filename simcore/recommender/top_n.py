"""The orders in which a top-n filter takes the sources of a target.

Filters that keep n sources for each target.

They work on columns, but scores need rows. So one pass over the columns finds where each one's n-th source
stands, and rows are then cut by that as they stream by. No filtered matrix has to be held.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from simcore.data.csr import Csr, Positions, filter_entries, indptr_from_lengths
from simcore.data.network import Network
from simcore.engine.sample_comparison import SampleComparison
from simcore.engine.score_spec import ScoreSpec
from simcore.engine.user_scoring import column_type, make_scoring_backend
from simcore.options.records import Resources
from simcore.recommender.row_sources import MeasureRows, Strips, in_strips
from simcore_fallback.sampling import mix
from simcore_fallback.user_scoring import ColumnBlock, TopNThresholds


class PairOrder(ABC):
    """Which pairs a filter may keep. The lowest priority comes first, and of equal ones the lowest tie."""

    most: Positions
    """A bound on the candidates of each row or column."""
    tie_key: np.uint64 | None = None
    """With a key, a pair's tie is a hash of it, and not its source."""

    @abstractmethod
    def rows(self, objects: Positions) -> tuple[Csr, NDArray[Any]]:
        """The candidates' scores, and their priorities. Those that score 0 are dropped later."""

    @abstractmethod
    def columns(self, objects: Positions, longest: int) -> Csr:
        """The priorities by target. More than the first `longest` of each need not be given."""

    def places(self, targets: Positions, priorities: Csr, counts: Positions) -> Positions:
        """For each target and each n, how many of the candidates that `columns` gave are kept."""
        return np.tile(counts, (len(targets), 1))


class SimilarityOrder(PairOrder):
    def __init__(self, network: Network, score_spec: ScoreSpec, resources: Resources) -> None:
        self._network, self._score_spec, self._resources = network, score_spec, resources
        self._scores = MeasureRows(network, score_spec, resources)
        self.most = self._scores.max_row_lengths
        self._by_target: dict[int, MeasureRows] = {}

    def rows(self, objects: Positions) -> tuple[Csr, NDArray[Any]]:
        block = self._scores.rows(objects)
        if self._score_spec.specs[0].measure.signed:
            block = filter_entries(block, block.data > 0)
        return block, -block.data

    def columns(self, objects: Positions, longest: int) -> Csr:
        if longest not in self._by_target:
            turned = replace(self._score_spec, transposed=True)
            self._by_target = {longest: MeasureRows(self._network, turned, self._resources, longest)}
        block = self._by_target[longest].rows(objects)
        return block._replace(data=-block.data)


class Paired(NamedTuple):
    deltas: Csr
    scores: tuple[NDArray[Any], NDArray[Any]]
    """Of the same entries, in each sample."""


class Differences:
    """δ between two samples."""

    def __init__(self, halves: tuple[Network, Network], score_spec: ScoreSpec, rule: str, resources: Resources) -> None:
        self.halves, self.score_spec, self.resources = halves, score_spec, resources
        self.by_source = [MeasureRows(half, score_spec, resources) for half in halves]
        self.products = make_scoring_backend(len(halves[0].objects), resources)
        self._normalisers = SampleComparison(halves, score_spec, rule, resources).normalisers[0]
        self._last: dict[tuple[bytes, bool, bool], Paired] = {}

    @cached_property
    def by_target(self) -> list[MeasureRows]:
        if self.score_spec.specs[0].measure.symmetric:
            return self.by_source
        return [MeasureRows(half, replace(self.score_spec, transposed=True), self.resources) for half in self.halves]

    def of(self, x: NDArray[Any], y: NDArray[Any]) -> NDArray[Any]:
        if not self._normalisers.all():
            return np.zeros(len(x))
        if shift := self.score_spec.specs[0].measure.shift:
            x, y = x + shift, y + shift
        deltas = x / self._normalisers[0]
        deltas -= y / self._normalisers[1]
        return np.abs(deltas, out=deltas)

    def join_rows(self, objects: Positions, by_target: bool, either: bool) -> Paired:
        """The pairs that both samples have, or `either`. Orders that ask in turn for one strip share it."""
        asked = objects.tobytes(), by_target, either
        if asked not in self._last:
            self._last.clear()
            one, other = (half.rows(objects) for half in (self.by_target if by_target else self.by_source))
            both, others = self.products.join_rows(one, other, either)
            self._last[asked] = Paired(Csr(both.indptr, both.indices, self.of(both.data, others)), (both.data, others))
        return self._last[asked]


class StabilityOrder(PairOrder):
    """The pairs that are non-zero in both halves, by their δ there, with the scores of `network`."""

    _either = False

    def __init__(self, network: Network, differences: Differences) -> None:
        self._differences, halves = differences, differences.halves
        self._side = next((side for side in (0, 1) if halves[side] is network), None)
        if self._side is None:
            self._scores = MeasureRows(network, differences.score_spec, differences.resources)
        self.most = np.maximum(differences.by_source[0].max_row_lengths, differences.by_source[1].max_row_lengths)
        self._last: dict[bytes, tuple[Csr, NDArray[Any]]] = {}

    def rows(self, objects: Positions) -> tuple[Csr, NDArray[Any]]:
        deltas, scores = self._differences.join_rows(objects, False, self._either)
        if self._side is not None:
            return deltas._replace(data=scores[self._side]), deltas.data
        if (asked := objects.tobytes()) not in self._last:
            self._last.clear()
            self._last[asked] = self._differences.products.join_rows(self._scores.rows(objects), deltas, False)
        return Csr(*self._last[asked][0]), self._last[asked][1]

    def columns(self, objects: Positions, longest: int) -> Csr:
        return self._differences.join_rows(objects, True, self._either).deltas


class LiteralEq6Order(StabilityOrder):
    """The paper's Eq. 6: every pair is a candidate, and a seeded hash breaks ties in δ.

    Pairs that are 0 in both samples add nothing to a score, so they are only counted. They all have one δ. Among
    the other pairs with that very δ they stand evenly spread, from a seeded start.
    """

    _either = True
    tie_key: np.uint64

    def __init__(self, network: Network, differences: Differences, key: np.uint64) -> None:
        super().__init__(network, differences)
        self.tie_key = key

    def places(self, targets: Positions, priorities: Csr, counts: Positions) -> Positions:
        of_zeros = self._differences.of(np.zeros(1), np.zeros(1))[0]
        below = _totals(priorities, priorities.data < of_zeros)
        tied = _totals(priorities, priorities.data == of_zeros)
        group = tied + len(self.most) - 1 - np.diff(priorities.indptr)[:, None]
        own = targets.astype(np.uint64)[:, None]
        start = mix(mix(self.tie_key ^ own) + own) % np.maximum(group, 1).astype(np.uint64)
        of_tied = (np.clip(counts - below, 0, group) * tied + start.astype(np.int64)) // np.maximum(group, 1)
        places: Positions = np.minimum(counts, below) + of_tied + np.maximum(counts - below - group, 0)
        return places


def _totals(pattern: Csr, marks: NDArray[np.bool_]) -> Positions:
    return np.diff(np.flatnonzero(marks).searchsorted(pattern.indptr))[:, None]


class RandomOrder(PairOrder):
    """The control: another order's candidates, in an order that a hash of the pair decides."""

    def __init__(self, order: PairOrder, key: np.uint64, resources: Resources) -> None:
        self._order, self._key, self.most = order, np.array([key]), order.most
        self._products = make_scoring_backend(len(order.most), resources)

    def rows(self, objects: Positions) -> tuple[Csr, NDArray[Any]]:
        block = self._order.rows(objects)[0]
        return block, self._products.hash_pairs(self._key, objects, block, False, False)

    def columns(self, objects: Positions, longest: int) -> Csr:
        block = self._order.columns(objects, longest)
        return block._replace(data=self._products.hash_pairs(self._key, objects, block, True, False))


# Up to three blocks, and the work of matching and comparing them.
_BYTES_PER_ENTRY = 96


def split_into_strips(most: Positions, objects: Positions, resources: Resources) -> list[Positions]:
    return in_strips(objects, most[objects], resources.budget / _BYTES_PER_ENTRY)


def find_thresholds(orders: Sequence[PairOrder], counts: Sequence[int], resources: Resources) -> list[TopNThresholds]:
    """From one pass over the columns. The orders have the same candidates."""
    most, found = orders[0].most, []
    for order in orders:
        shape, key = (len(most), len(counts)), np.array([order.tie_key or 0], np.uint64)
        found.append(
            TopNThresholds(
                len(counts), np.full(shape, np.inf), np.zeros(shape, np.int32), order.tie_key is not None, key
            )
        )
    products = make_scoring_backend(len(most), resources)
    for targets in split_into_strips(most, np.flatnonzero(most), resources):
        for order, limits in zip(orders, found, strict=True):
            block = columns = order.columns(targets, counts[-1])
            places = order.places(targets, columns, np.array(counts))
            if limits.drawn:
                block = block._replace(indices=products.hash_pairs(limits.key, targets, block, True, True))
            limits.priorities[targets], limits.ties[targets] = products.find_nth_smallest(block, places)
    return found


class FilteredRows:
    """The rows that an order leaves at some levels. A level is the number of an n; one past the last keeps all."""

    def __init__(self, order: PairOrder, limits: TopNThresholds, levels: range, resources: Resources) -> None:
        priorities, ties = (each[:, levels.start : levels.stop].copy() for each in (limits.priorities, limits.ties))
        self._limits = limits._replace(size=ties.shape[1], priorities=priorities, ties=ties)
        self.max_row_lengths, self.levels, self._order, self._resources = order.most, levels, order, resources
        self._products = make_scoring_backend(len(order.most), resources)

    def graded(self, objects: Positions) -> Csr:
        """Each row in parts: what the first level keeps, and what each further one adds."""
        block, priorities = self._order.rows(objects)
        return self._products.split_by_level(objects, block, priorities, self._limits, len(self.levels))

    def strips(self, objects: Positions) -> Strips:
        """For a single level."""
        return (
            (some, Csr(*self.graded(some)))
            for some in split_into_strips(self.max_row_lengths, objects, self._resources)
        )


class HeldLevels:
    """Holds some rows once for all their levels, with at most this many entries."""

    def __init__(self, filtered: FilteredRows, entries: int) -> None:
        self._filtered, self._size = filtered, 0
        # Pages that are never written to take no memory.
        self._columns, self._values = np.empty(entries, column_type(len(filtered.max_row_lengths))), np.empty(entries)
        self._objects: list[Positions] = [np.empty(0, np.int64)]
        self._lengths: list[Positions] = []

    def add(self, objects: Positions) -> None:
        block = self._filtered.graded(objects)
        span = slice(self._size, self._size + len(block.indices))
        self._columns[span], self._values[span], self._size = block.indices, block.data, span.stop
        self._objects.append(objects)
        self._lengths.append(np.diff(block.indptr))

    def panels(self) -> Iterator[ColumnBlock]:
        """One for each level. Between two objects' rows lies one that is never read, with the later levels."""
        objects, width, levels = (
            np.concatenate(self._objects),
            len(self._filtered.max_row_lengths),
            len(self._filtered.levels),
        )
        # All other objects share one empty row.
        starts = indptr_from_lengths(np.concatenate([*self._lengths, np.zeros(levels, np.int64)]))
        row_of = np.full(width, 2 * len(objects), np.int32)
        row_of[objects] = 2 * np.arange(len(objects))
        for level in range(levels):
            spans = np.column_stack([starts[:-1:levels], starts[level + 1 :: levels]])
            rows = Csr(spans.ravel(), self._columns, self._values)
            yield ColumnBlock(0, width, row_of, rows, rows)
