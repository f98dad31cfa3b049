"""Rankers that sum w(u,b) = Σ s(a,b) over u's objects a: from rows of the matrix, or through the network."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simcore.catalog.specs import MeasureSpec
from simcore.data.csr import CsrPattern, CsrRows, Positions, stacked
from simcore.data.network import Network
from simcore.engines.backends import uses_numba
from simcore.options.records import Resources
from simcore.ranking.rankers import Crossing, Histories, Ranker, Scores, Top
from simcore.ranking.row_sources import BYTES_PER_ENTRY, RowSource, Strips
from simcore_fallback import products as numpy_products
from simcore_fallback.products import Product


def _products_for(width: int, resources: Resources) -> Any:
    if uses_numba(resources):
        from simcore.engines.numba_products import NumbaProducts

        return NumbaProducts(width, resources)
    return numpy_products


def _as_rows(pattern: CsrPattern) -> tuple[Any, ...]:
    values = pattern.values if isinstance(pattern, CsrRows) else np.ones(len(pattern.columns))
    return pattern.starts[:-1], pattern.starts[1:], pattern.columns, values


class _SummedScores(Scores):
    """Scores are summed when they are read, one user at a time."""

    def __init__(self, products: Any, product: Product, histories: Histories) -> None:
        self._products, self._product, self.histories = products, product, histories

    def standings(self, length: int, targets: CsrPattern) -> tuple[Top, NDArray[np.float64]]:
        *top, ranks = self._products.standings(self._product, min(length, self._product.width), _as_rows(targets))
        return Top(*top), ranks

    def crossing(self, other: Scores, length: int) -> Crossing:
        if self._products is numpy_products or not isinstance(other, _SummedScores):
            return super().crossing(other, length)
        return Crossing(*self._products.crossing(self._product, other._products, other._product, length))


class RowRanker(Ranker):
    """Adds up rows of the matrix. They are held if those that `everyone` needs fit, else made for each block."""

    def __init__(self, source: RowSource, everyone: Histories, resources: Resources) -> None:
        self._source, self.width = source, len(source.most)
        self._products = _products_for(self.width, resources)
        self._lengths, self._held = source.most, self._hold(self._needed(everyone), resources.budget / 4)
        self.recomputes = self._held is None
        if self._held:
            self._lengths = np.zeros(self.width, np.int64)
            self._lengths[self._held[0]] = np.diff(self._held[1].starts)

    def _needed(self, histories: Histories) -> Positions:
        needed = np.zeros(self.width, np.bool_)
        needed[histories.had.columns] = True
        return np.flatnonzero(needed)

    def _hold(self, objects: Positions, room: float) -> tuple[Positions, CsrRows] | None:
        blocks = []
        for _, block in self._source.strips(objects):
            blocks.append(block)
            room -= len(block.values) * BYTES_PER_ENTRY
            if room < 0:
                return None
        return objects, stacked(blocks or [CsrRows(np.zeros(1, np.int64), np.empty(0, np.int32), np.empty(0))])

    def _parts(self, histories: Histories) -> Iterator[tuple[NDArray[np.int32], Any]]:
        strips: Strips = iter([self._held]) if self._held else self._source.strips(self._needed(histories))
        for objects, block in strips:
            yield self._held_places if self._held else self._places(objects), _as_rows(block)

    def _places(self, objects: Positions) -> NDArray[np.int32]:
        places = np.full(self.width, -1, np.int32)
        places[objects] = np.arange(len(objects))
        return places

    @cached_property
    def _held_places(self) -> NDArray[np.int32]:
        return self._places(self._held[0] if self._held else np.empty(0, np.int64))

    def costs(self, histories: Histories) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        terms = histories.totals(self._lengths)
        return np.minimum(terms, self.width) * self.recomputes, terms

    def scores(self, histories: Histories) -> Scores:
        had, seen, sums = _as_rows(histories.had), _as_rows(histories.seen), None
        if self._held:
            product = Product(had, *next(self._parts(histories)), seen, self.width)
        else:
            for part in self._parts(histories):
                sums = self._products.carried(Product(had, *part, seen, self.width, sums))
            product = Product(had, self._held_places, had, seen, self.width, sums)  # which adds no further row
        return _SummedScores(self._products, product, histories)

    def reasons(self, histories: Histories, listed: NDArray[np.int32], count: int) -> NDArray[np.int32]:
        sources, terms = np.full((*listed.shape, count), -1, np.int32), np.zeros((*listed.shape, count))
        for part in self._parts(histories):
            self._products.strongest(_as_rows(histories.had), *part, listed, sources, terms)
        return sources


class SpreadRanker(Ranker):
    """For s(a,b) = f(a) g(b) Σ h(k_u): spreads from a user's objects to their users, and on to their objects."""

    def __init__(self, network: Network, spec: MeasureSpec, resources: Resources, by_rows: Any) -> None:
        """`by_rows` makes a RowRanker for the same measure; only reasons need single similarities."""
        self._network, self._by_rows, self.width = network, by_rows, len(network.objects)
        self._products = _products_for(max(self.width, len(network.users)), resources)
        self._itself = np.arange(self.width, dtype=np.int32)
        degrees, user_degrees = np.maximum(network.object_degrees, 1.0), np.maximum(network.user_degrees, 1.0)
        source_power, target_power = spec.measure.powers(*spec.parameters) if spec.measure.powers else (0, 0)
        weights = np.ones(len(user_degrees))
        for each in spec.sums:
            weights = (np.log(np.maximum(user_degrees, 2)) if each.of_log else user_degrees) ** -each.power
        outward = np.repeat(weights, network.user_degrees) * (degrees**-target_power)[network.link_objects]
        self._to_objects = _as_rows(CsrRows(network.user_starts, network.link_objects, outward))
        by_object = network.by_object()
        inward = np.repeat(degrees**-source_power, network.object_degrees)
        self._to_users = _as_rows(CsrRows(by_object.starts, by_object.columns, inward))
        self._work = Histories(by_object, by_object).totals(network.user_degrees)

    def costs(self, histories: Histories) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        reached, terms = histories.totals(self._network.object_degrees), histories.totals(self._work)
        return np.zeros_like(terms), reached + np.minimum(terms, self._network.link_count)

    def scores(self, histories: Histories) -> Scores:
        had, seen = _as_rows(histories.had), _as_rows(histories.seen)
        product = Product(had, self._itself, self._to_users, seen, self.width, further=self._to_objects)
        return _SummedScores(self._products, product, histories)

    @cached_property
    def _explainer(self) -> Ranker:
        explainer: Ranker = self._by_rows()
        return explainer

    def reasons(self, histories: Histories, listed: NDArray[np.int32], count: int) -> NDArray[np.int32]:
        return self._explainer.reasons(histories, listed, count)
