"""Filters that keep n sources for each target.

They work on columns, but scores need rows. So one pass over the columns finds where each one's n-th source
stands, and rows are then cut by that as they stream by. No filtered matrix has to be held.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from simcore.data.csr import CsrRows, Positions, entry_keys, entry_rows, keeping, places_in
from simcore.data.network import Network
from simcore.engines.agreement import Agreement
from simcore.engines.score_spec import ScoreSpec
from simcore.options.records import Resources
from simcore.ranking.row_sources import MeasureRows, Strips
from simcore_fallback.splitting import mix

# Up to three blocks, their keys, and the work of matching and sorting them.
_BYTES_PER_ENTRY = 96


class Candidates(NamedTuple):
    block: CsrRows
    priority: NDArray[Any]
    """The lower, the sooner a pair is kept."""


class Order(Protocol):
    """Which pairs a filter may keep, and in what order."""

    @property
    def scores(self) -> MeasureRows: ...

    def rows(self, objects: Positions) -> Candidates: ...

    def columns(self, objects: Positions, longest: int) -> Candidates:
        """The same pairs by target. More than the first `longest` of each need not be given."""


def _transposed(score_spec: ScoreSpec) -> ScoreSpec:
    return replace(score_spec, transposed=True)


class BySimilarity:
    def __init__(self, network: Network, score_spec: ScoreSpec, resources: Resources) -> None:
        self._network, self._score_spec, self._resources = network, score_spec, resources
        self.scores = MeasureRows(network, score_spec, resources)
        self._by_target: dict[int, MeasureRows] = {}

    def rows(self, objects: Positions) -> Candidates:
        block = self.scores.rows(objects)
        if self._score_spec.specs[0].measure.signed:
            block = keeping(block, block.values > 0)
        return Candidates(block, -block.values)

    def columns(self, objects: Positions, longest: int) -> Candidates:
        if longest not in self._by_target:
            self._by_target = {
                longest: MeasureRows(self._network, _transposed(self._score_spec), self._resources, longest)
            }
        block = self._by_target[longest].rows(objects)
        return Candidates(block, -block.values)


class ByStability:
    """The pairs that are non-zero in both `halves`, by their δ there, with the scores of `network`."""

    def __init__(
        self,
        network: Network,
        halves: tuple[Network, Network],
        score_spec: ScoreSpec,
        rule: str,
        resources: Resources,
    ) -> None:
        self._halves, self._score_spec, self._resources = halves, score_spec, resources
        self._normalisers = Agreement(halves, score_spec, rule, resources).normalisers[0]
        self._by_source = [MeasureRows(half, score_spec, resources) for half in halves]
        own = [rows for half, rows in zip(halves, self._by_source, strict=True) if half is network]
        self.scores = own[0] if own else MeasureRows(network, score_spec, resources)
        self._last: tuple[bytes, Candidates] | None = None

    @cached_property
    def _by_target(self) -> list[MeasureRows]:
        if self._score_spec.specs[0].measure.symmetric:
            return self._by_source
        return [MeasureRows(half, _transposed(self._score_spec), self._resources) for half in self._halves]

    def _differences(self, halves: list[MeasureRows], objects: Positions) -> CsrRows:
        first, second = (half.rows(objects) for half in halves)
        places, found = places_in(entry_keys(second), entry_keys(first))
        both, shift = keeping(first, found), self._score_spec.specs[0].measure.shift
        if not self._normalisers.all():
            return replace(both, values=np.zeros(len(both.values)))
        x, y = (
            (both.values + shift) / self._normalisers[0],
            (second.values[places[found]] + shift) / self._normalisers[1],
        )
        return replace(both, values=np.abs(x - y))

    def rows(self, objects: Positions) -> Candidates:
        # A study asks for the same rows once for each n.
        if self._last is None or self._last[0] != objects.tobytes():
            deltas, scores = self._differences(self._by_source, objects), self.scores.rows(objects)
            places, found = places_in(entry_keys(deltas), entry_keys(scores))
            self._last = objects.tobytes(), Candidates(keeping(scores, found), deltas.values[places[found]])
        return self._last[1]

    def columns(self, objects: Positions, longest: int) -> Candidates:
        deltas = self._differences(self._by_target, objects)
        return Candidates(deltas, deltas.values)


class AtRandom:
    """The control: another order's candidates, in an order that a hash of the pair decides."""

    def __init__(self, order: Order, key: np.uint64) -> None:
        self._order, self._key, self.scores = order, key, order.scores

    def _draws(self, sources: NDArray[Any], targets: NDArray[Any]) -> NDArray[np.float64]:
        return mix(mix(self._key ^ sources.astype(np.uint64)) + targets.astype(np.uint64)).astype(np.float64)

    def rows(self, objects: Positions) -> Candidates:
        block = self._order.rows(objects).block
        return Candidates(block, self._draws(objects[entry_rows(block)], block.columns))

    def columns(self, objects: Positions, longest: int) -> Candidates:
        block = self._order.columns(objects, longest).block
        return Candidates(block, self._draws(block.columns, objects[entry_rows(block)]))


class Filtered:
    """The rows that an order leaves: all of its candidates, until `top_n` has set each target's limit."""

    def __init__(self, order: Order) -> None:
        self._order, self.most = order, order.scores.most
        self.last_priority, self.last_source = (
            np.full(len(self.most), np.inf),
            np.zeros(len(self.most), np.int64),
        )

    def strips(self, objects: Positions) -> Strips:
        for some in self._order.scores.cuts(objects, _BYTES_PER_ENTRY):
            block, priority = self._order.rows(some)
            last = self.last_priority[block.columns]
            kept, tied = priority <= last, np.flatnonzero(priority == last)
            sources = some[np.searchsorted(block.starts, tied, side="right") - 1]
            kept[tied] = sources <= self.last_source[block.columns[tied]]
            yield some, keeping(block, kept)


def top_n(order: Order, counts: Sequence[int]) -> list[Filtered]:
    """One filter for each n, from one pass over the columns."""
    filters = [Filtered(order) for _ in counts]
    for targets in order.scores.cuts(np.flatnonzero(order.scores.most >= min(counts)), _BYTES_PER_ENTRY):
        block, priority = order.columns(targets, max(counts))
        ranked, lengths = np.lexsort((priority, entry_rows(block))), np.diff(block.starts)
        for n, each in zip(counts, filters, strict=True):
            full = np.flatnonzero(lengths >= n)
            last = ranked[block.starts[full] + (n - 1)]
            each.last_priority[targets[full]], each.last_source[targets[full]] = (
                priority[last],
                block.columns[last],
            )
    return filters
