"""Filters that keep n sources for each target.

They work on columns, but scores need rows. So one pass over the columns finds where each one's n-th source
stands, and rows are then cut by that as they stream by. No filtered matrix has to be held.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from simcore.data.csr import CsrPattern, CsrRows, Positions, entry_rows, keeping
from simcore.data.network import Network
from simcore.engines.agreement import Agreement
from simcore.engines.products import as_csr, products_for
from simcore.engines.score_spec import ScoreSpec
from simcore.options.records import Resources
from simcore.ranking.row_sources import MeasureRows, Strips, in_strips
from simcore_fallback.products import Csr
from simcore_fallback.splitting import mix

# Up to three blocks, and the work of matching and comparing them.
_BYTES_PER_ENTRY = 96


class Order(ABC):
    """Which pairs a filter may keep. The lowest priority comes first, and of equal ones the lowest tie."""

    most: Positions
    """A bound on the candidates of each row or column."""

    @abstractmethod
    def rows(self, objects: Positions) -> tuple[CsrRows, NDArray[Any]]:
        """The candidates' scores, and their priorities."""

    @abstractmethod
    def columns(self, objects: Positions, longest: int) -> CsrRows:
        """The priorities by target. More than the first `longest` of each need not be given."""

    def ties(self, sources: NDArray[np.int32], targets: Positions, lengths: Positions | int = 1) -> NDArray[np.int32]:
        """Each target stands for `lengths` of the sources."""
        return sources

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
        priorities = differences.of(*((others, found.values) if self._side else (found.values, others)))
        if not self._either:
            return CsrRows(*found), priorities
        return keeping(CsrRows(*found), scored := found.values != 0), priorities[scored]

    def columns(self, objects: Positions, longest: int) -> CsrRows:
        return self._differences.between([half.rows(objects) for half in self._differences.by_target], self._either)


def _draws(key: np.uint64, sources: NDArray[Any], targets: NDArray[Any]) -> NDArray[np.uint64]:
    return mix(mix(key ^ sources.astype(np.uint64)) + targets.astype(np.uint64))


class AsWritten(ByStability):
    """The paper's Eq. 6: every pair is a candidate, and a seeded hash breaks ties in δ.

    Pairs that are 0 in both samples add nothing to a score, so they are only counted. They all have one δ. Among
    the other pairs with that very δ they stand evenly spread, from a seeded start.
    """

    _either = True

    def __init__(self, network: Network, differences: Differences, key: np.uint64) -> None:
        super().__init__(network, differences)
        self._key = key

    def ties(self, sources: NDArray[np.int32], targets: Positions, lengths: Positions | int = 1) -> NDArray[np.int32]:
        return (_draws(self._key, sources, np.repeat(targets, lengths)) >> np.uint64(33)).astype(np.int32)

    def places(self, targets: Positions, priorities: CsrRows, counts: Positions) -> Positions:
        of_zeros = self._differences.of(np.zeros(1), np.zeros(1))[0]
        below = _totals(priorities, priorities.values < of_zeros)
        tied = _totals(priorities, priorities.values == of_zeros)
        group = tied + len(self.most) - 1 - np.diff(priorities.starts)[:, None]
        start = _draws(self._key, targets, targets)[:, None] % np.maximum(group, 1).astype(np.uint64)
        of_tied = (np.clip(counts - below, 0, group) * tied + start.astype(np.int64)) // np.maximum(group, 1)
        places: Positions = np.minimum(counts, below) + of_tied + np.maximum(counts - below - group, 0)
        return places


def _totals(pattern: CsrPattern, marks: NDArray[np.bool_]) -> Positions:
    return np.diff(np.flatnonzero(marks).searchsorted(pattern.starts))[:, None]


class AtRandom(Order):
    """The control: another order's candidates, in an order that a hash of the pair decides."""

    def __init__(self, order: Order, key: np.uint64) -> None:
        self._order, self._key, self.most = order, key, order.most

    def rows(self, objects: Positions) -> tuple[CsrRows, NDArray[Any]]:
        block = self._order.rows(objects)[0]
        return block, _draws(self._key, objects[entry_rows(block)], block.columns).astype(np.float64)

    def columns(self, objects: Positions, longest: int) -> CsrRows:
        block = self._order.columns(objects, longest)
        return replace(block, values=_draws(self._key, block.columns, objects[entry_rows(block)]).astype(np.float64))


class Limits(NamedTuple):
    """For each n, ascending, and each target: the priority and the tie of the last source that is kept."""

    priorities: NDArray[np.float64]
    ties: NDArray[np.int32]


def limits_of(order: Order, counts: Sequence[int], resources: Resources) -> Limits:
    """From one pass over the columns."""
    width, wanted = len(order.most), np.array(counts)
    limits = Limits(np.full((len(counts), width), np.inf), np.zeros((len(counts), width), np.int32))
    products, linked = products_for(width, resources), np.flatnonzero(order.most)
    for targets in in_strips(linked, order.most[linked], resources.budget / _BYTES_PER_ENTRY):
        block = order.columns(targets, counts[-1])
        places = order.places(targets, block, wanted)
        if places.any():
            ties = order.ties(block.columns, targets, np.diff(block.starts))
            found = products.nth_smallest(Csr(block.starts, ties, block.values), places)
            limits.priorities[:, targets], limits.ties[:, targets] = (each.T for each in found)
        else:
            limits.priorities[:, targets] = -np.inf
    return limits


class Filters:
    """The rows that an order leaves for each n. Up to `room` bytes of them are kept for the next n."""

    def __init__(self, order: Order, limits: Limits, resources: Resources, room: int = 0) -> None:
        self.most, self._order, self._limits, self._room = order.most, order, limits, room
        self._strip_entries = resources.budget / _BYTES_PER_ENTRY
        self._kept: dict[bytes, tuple[CsrRows, NDArray[np.uint8]]] = {}

    def _levels(self, objects: Positions) -> tuple[CsrRows, NDArray[np.uint8]]:
        """The candidates, and for each the number of the first n that keeps it."""
        if (found := self._kept.get(objects.tobytes())) is not None:
            return found
        (block, priorities), count = self._order.rows(objects), len(self._limits.ties)
        levels = np.full(len(priorities), count, np.uint8)
        places, targets = np.arange(len(priorities)), block.columns.astype(np.intp)
        for level in reversed(range(count)):
            last = self._limits.priorities[level][targets]
            within, tied = priorities <= last, np.flatnonzero(priorities == last)
            sources = objects[block.starts.searchsorted(places[tied], "right") - 1].astype(np.int32)
            within[tied] = self._order.ties(sources, targets[tied]) <= self._limits.ties[level][targets[tied]]
            inside = np.flatnonzero(within)
            places, targets, priorities = places[inside], targets[inside], priorities[inside]
            levels[places] = level
        if (size := 13 * len(levels)) <= self._room:
            self._room -= size
            self._kept[objects.tobytes()] = CsrRows(block.starts, block.columns.copy(), block.values.copy()), levels
        return block, levels

    def strips(self, objects: Positions, level: int) -> Strips:
        for some in in_strips(objects, self.most[objects], self._strip_entries):
            block, levels = self._levels(some)
            yield some, keeping(block, levels <= level)


class Filtered:
    """The rows for the n of this number. One past the last stands for all candidates."""

    def __init__(self, filters: Filters, level: int) -> None:
        self._filters, self._level, self.most = filters, level, filters.most

    def strips(self, objects: Positions) -> Strips:
        return self._filters.strips(objects, self._level)
