"""Filters that keep n sources for each target.

They work on columns, but scores need rows. So one pass over the columns finds where each one's n-th source
stands, and rows are then cut by that as they stream by. No filtered matrix has to be held.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simcore.data.csr import CsrPattern, CsrRows, Positions, keeping, starts_of
from simcore.data.network import Network
from simcore.engines.agreement import Agreement
from simcore.engines.products import as_csr, column_type, products_for
from simcore.engines.score_spec import ScoreSpec
from simcore.options.records import Resources
from simcore.ranking.row_sources import MeasureRows, Strips, in_strips
from simcore_fallback.products import Csr, Limits, Panel
from simcore_fallback.splitting import mix

# Up to three blocks, and the work of matching and comparing them.
_BYTES_PER_ENTRY = 96


class Order(ABC):
    """Which pairs a filter may keep. The lowest priority comes first, and of equal ones the lowest tie."""

    most: Positions
    """A bound on the candidates of each row or column."""
    tie_key: np.uint64 | None = None
    """With a key, a pair's tie is a hash of it, and not its source."""

    @abstractmethod
    def rows(self, objects: Positions) -> tuple[CsrRows, NDArray[Any]]:
        """The candidates' scores, and their priorities. Those that score 0 are dropped later."""

    @abstractmethod
    def columns(self, objects: Positions, longest: int) -> CsrRows:
        """The priorities by target. More than the first `longest` of each need not be given."""

    def places(self, targets: Positions, priorities: CsrRows, counts: Positions) -> Positions:
        """For each target and each n, how many of the candidates that `columns` gave are kept."""
        return np.tile(counts, (len(targets), 1))


class BySimilarity(Order):
    def __init__(self, network: Network, score_spec: ScoreSpec, resources: Resources) -> None:
        self._network, self._score_spec, self._resources = network, score_spec, resources
        self._scores = MeasureRows(network, score_spec, resources)
        self.most = self._scores.most
        self._by_target: dict[int, MeasureRows] = {}

    def rows(self, objects: Positions) -> tuple[CsrRows, NDArray[Any]]:
        block = self._scores.rows(objects)
        if self._score_spec.specs[0].measure.signed:
            block = keeping(block, block.values > 0)
        return block, -block.values

    def columns(self, objects: Positions, longest: int) -> CsrRows:
        if longest not in self._by_target:
            turned = replace(self._score_spec, transposed=True)
            self._by_target = {longest: MeasureRows(self._network, turned, self._resources, longest)}
        block = self._by_target[longest].rows(objects)
        return replace(block, values=-block.values)


class Differences:
    """δ between two samples."""

    def __init__(self, halves: tuple[Network, Network], score_spec: ScoreSpec, rule: str, resources: Resources) -> None:
        self.halves, self.score_spec, self.resources = halves, score_spec, resources
        self.by_source = [MeasureRows(half, score_spec, resources) for half in halves]
        self.products = products_for(len(halves[0].objects), resources)
        self._normalisers = Agreement(halves, score_spec, rule, resources).normalisers[0]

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

    def between(self, blocks: Sequence[CsrRows], either: bool) -> CsrRows:
        """Of the pairs that both blocks have, or `either`."""
        both, others = self.products.paired(as_csr(blocks[0]), as_csr(blocks[1]), either)
        return CsrRows(both.starts, both.columns, self.of(both.values, others))


class ByStability(Order):
    """The pairs that are non-zero in both halves, by their δ there, with the scores of `network`."""

    _either = False

    def __init__(self, network: Network, differences: Differences) -> None:
        self._differences, halves = differences, differences.halves
        self._side = next((side for side in (0, 1) if halves[side] is network), None)
        if self._side is None:
            self._scores = MeasureRows(network, differences.score_spec, differences.resources)
        self.most = np.maximum(differences.by_source[0].most, differences.by_source[1].most)

    def rows(self, objects: Positions) -> tuple[CsrRows, NDArray[Any]]:
        differences = self._differences
        blocks = [half.rows(objects) for half in differences.by_source]
        if self._side is None:
            deltas = as_csr(differences.between(blocks, self._either))
            found, priorities = differences.products.paired(as_csr(self._scores.rows(objects)), deltas, False)
            return CsrRows(*found), priorities
        own, other = as_csr(blocks[self._side]), as_csr(blocks[1 - self._side])
        found, others = differences.products.paired(own, other, self._either)
        return CsrRows(*found), differences.of(*((others, found.values) if self._side else (found.values, others)))

    def columns(self, objects: Positions, longest: int) -> CsrRows:
        return self._differences.between([half.rows(objects) for half in self._differences.by_target], self._either)


class AsWritten(ByStability):
    """The paper's Eq. 6: every pair is a candidate, and a seeded hash breaks ties in δ.

    Pairs that are 0 in both samples add nothing to a score, so they are only counted. They all have one δ. Among
    the other pairs with that very δ they stand evenly spread, from a seeded start.
    """

    _either = True
    tie_key: np.uint64

    def __init__(self, network: Network, differences: Differences, key: np.uint64) -> None:
        super().__init__(network, differences)
        self.tie_key = key

    def places(self, targets: Positions, priorities: CsrRows, counts: Positions) -> Positions:
        of_zeros = self._differences.of(np.zeros(1), np.zeros(1))[0]
        below = _totals(priorities, priorities.values < of_zeros)
        tied = _totals(priorities, priorities.values == of_zeros)
        group = tied + len(self.most) - 1 - np.diff(priorities.starts)[:, None]
        own = targets.astype(np.uint64)[:, None]
        start = mix(mix(self.tie_key ^ own) + own) % np.maximum(group, 1).astype(np.uint64)
        of_tied = (np.clip(counts - below, 0, group) * tied + start.astype(np.int64)) // np.maximum(group, 1)
        places: Positions = np.minimum(counts, below) + of_tied + np.maximum(counts - below - group, 0)
        return places


def _totals(pattern: CsrPattern, marks: NDArray[np.bool_]) -> Positions:
    return np.diff(np.flatnonzero(marks).searchsorted(pattern.starts))[:, None]


class AtRandom(Order):
    """The control: another order's candidates, in an order that a hash of the pair decides."""

    def __init__(self, order: Order, key: np.uint64, resources: Resources) -> None:
        self._order, self._key, self.most = order, np.array([key]), order.most
        self._products = products_for(len(order.most), resources)

    def rows(self, objects: Positions) -> tuple[CsrRows, NDArray[Any]]:
        block = self._order.rows(objects)[0]
        return block, self._products.pair_draws(self._key, objects, as_csr(block), False, False)

    def columns(self, objects: Positions, longest: int) -> CsrRows:
        block = self._order.columns(objects, longest)
        return replace(block, values=self._products.pair_draws(self._key, objects, as_csr(block), True, False))


def limits_of(order: Order, counts: Sequence[int], resources: Resources) -> Limits:
    """From one pass over the columns."""
    shape, drawn, key = (len(order.most), len(counts)), order.tie_key is not None, order.tie_key or np.uint64(0)
    limits = Limits(len(counts), np.full(shape, np.inf), np.zeros(shape, np.int32), drawn, np.array([key]))
    products, linked = products_for(len(order.most), resources), np.flatnonzero(order.most)
    for targets in in_strips(linked, order.most[linked], resources.budget / _BYTES_PER_ENTRY):
        block = as_csr(columns := order.columns(targets, counts[-1]))
        places = order.places(targets, columns, np.array(counts))
        if drawn:
            block = block._replace(columns=products.pair_draws(limits.key, targets, block, True, True))
        limits.priorities[targets], limits.ties[targets] = products.nth_smallest(block, places)
    return limits


class Filters:
    """The rows that an order leaves for each n. A level is the number of an n; one past the last keeps all."""

    def __init__(self, order: Order, limits: Limits, resources: Resources) -> None:
        self.most, self._order, self._limits = order.most, order, limits
        self._strip_entries = resources.budget / _BYTES_PER_ENTRY
        self._products = products_for(len(order.most), resources)

    def _graded(self, objects: Positions, first: int, stop: int) -> Iterator[tuple[Positions, Csr]]:
        """Each row in parts: what the first of these levels keeps, and what each further one adds."""
        priorities, ties = (each[:, first:stop].copy() for each in (self._limits.priorities, self._limits.ties))
        limits = self._limits._replace(size=ties.shape[1], priorities=priorities, ties=ties)
        for some in in_strips(objects, self.most[objects], self._strip_entries):
            block, priorities = self._order.rows(some)
            yield some, self._products.graded(some, as_csr(block), priorities, limits, stop - first)

    def strips(self, objects: Positions, level: int) -> Strips:
        return ((some, CsrRows(*block)) for some, block in self._graded(objects, level, level + 1))

    def panels(self, objects: Positions, entries: Sequence[float], room: float) -> Iterator[Panel]:
        """These rows for as many levels as fit `room` bytes, from one pass. `entries` bounds what each level keeps."""
        width, bounds = len(self.most), np.minimum(entries, self.most[objects].sum())
        kind = column_type(width)
        bounds = bounds[bounds * (8 + np.dtype(kind).itemsize) <= room]
        if not len(bounds):
            return
        # Pages that are never written to take no memory.
        columns, values, lengths, size = np.empty(int(bounds[-1]), kind), np.empty(int(bounds[-1])), [], 0
        for _, block in self._graded(objects, 0, len(bounds)):
            span = slice(size, size := size + len(block.columns))
            columns[span], values[span] = block.columns, block.values
            lengths.append(np.diff(block.starts))
        starts = starts_of(np.concatenate([*lengths, np.zeros(len(bounds), np.int64)]))
        # Every other row leads from one object's entries to the next's. The last object stands for all the rest.
        row_of = np.full(width, 2 * len(objects), np.int32)
        row_of[objects] = 2 * np.arange(len(objects))
        for level in range(len(bounds)):
            spans = np.column_stack([starts[: -1 : len(bounds)], starts[level + 1 :: len(bounds)]])
            rows = Csr(spans.ravel(), columns, values)
            yield Panel(0, width, row_of, rows, rows)


class Filtered:
    """The rows of one level."""

    def __init__(self, filters: Filters, level: int) -> None:
        self._filters, self._level, self.most = filters, level, filters.most

    def strips(self, objects: Positions) -> Strips:
        return self._filters.strips(objects, self._level)
