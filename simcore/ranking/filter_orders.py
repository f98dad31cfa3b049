"""The orders in which a top-n filter takes the sources of a target."""

from abc import ABC, abstractmethod
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from simcore.data.csr import CsrPattern, CsrRows, Positions, keeping
from simcore.data.network import Network
from simcore.engines.agreement import Agreement
from simcore.engines.products import as_csr, products_for
from simcore.engines.score_spec import ScoreSpec
from simcore.options.records import Resources
from simcore.ranking.row_sources import MeasureRows
from simcore_fallback.products import Csr
from simcore_fallback.splitting import mix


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


class Paired(NamedTuple):
    deltas: CsrRows
    scores: tuple[NDArray[Any], NDArray[Any]]
    """Of the same entries, in each sample."""


class Differences:
    """δ between two samples."""

    def __init__(self, halves: tuple[Network, Network], score_spec: ScoreSpec, rule: str, resources: Resources) -> None:
        self.halves, self.score_spec, self.resources = halves, score_spec, resources
        self.by_source = [MeasureRows(half, score_spec, resources) for half in halves]
        self.products = products_for(len(halves[0].objects), resources)
        self._normalisers = Agreement(halves, score_spec, rule, resources).normalisers[0]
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

    def paired(self, objects: Positions, by_target: bool, either: bool) -> Paired:
        """The pairs that both samples have, or `either`. Orders that ask in turn for one strip share it."""
        asked = objects.tobytes(), by_target, either
        if asked not in self._last:
            self._last.clear()
            one, other = (as_csr(half.rows(objects)) for half in (self.by_target if by_target else self.by_source))
            both, others = self.products.paired(one, other, either)
            self._last[asked] = Paired(
                CsrRows(both.starts, both.columns, self.of(both.values, others)), (both.values, others)
            )
        return self._last[asked]


class ByStability(Order):
    """The pairs that are non-zero in both halves, by their δ there, with the scores of `network`."""

    _either = False

    def __init__(self, network: Network, differences: Differences) -> None:
        self._differences, halves = differences, differences.halves
        self._side = next((side for side in (0, 1) if halves[side] is network), None)
        if self._side is None:
            self._scores = MeasureRows(network, differences.score_spec, differences.resources)
        self.most = np.maximum(differences.by_source[0].most, differences.by_source[1].most)
        self._last: dict[bytes, tuple[Csr, NDArray[Any]]] = {}

    def rows(self, objects: Positions) -> tuple[CsrRows, NDArray[Any]]:
        deltas, scores = self._differences.paired(objects, False, self._either)
        if self._side is not None:
            return replace(deltas, values=scores[self._side]), deltas.values
        if (asked := objects.tobytes()) not in self._last:
            self._last.clear()
            self._last[asked] = self._differences.products.paired(
                as_csr(self._scores.rows(objects)), as_csr(deltas), False
            )
        return CsrRows(*self._last[asked][0]), self._last[asked][1]

    def columns(self, objects: Positions, longest: int) -> CsrRows:
        return self._differences.paired(objects, True, self._either).deltas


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
