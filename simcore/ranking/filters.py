"""Filters that keep n sources for each target.

They work on columns, but scores need rows. So one pass over the columns finds where each one's n-th source
stands, and rows are then cut by that as they stream by. No filtered matrix has to be held.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from simcore.data.csr import CsrRows, Positions, starts_of
from simcore.engines.products import as_csr, column_type, products_for
from simcore.options.records import Resources
from simcore.ranking.filter_orders import Order
from simcore.ranking.row_sources import Strips, in_strips
from simcore_fallback.products import Csr, Limits, Panel

# Up to three blocks, and the work of matching and comparing them.
_BYTES_PER_ENTRY = 96


def strips_for(most: Positions, objects: Positions, resources: Resources) -> list[Positions]:
    return in_strips(objects, most[objects], resources.budget / _BYTES_PER_ENTRY)


def limits_of(orders: Sequence[Order], counts: Sequence[int], resources: Resources) -> list[Limits]:
    """From one pass over the columns. The orders have the same candidates."""
    most, found = orders[0].most, []
    for order in orders:
        shape, key = (len(most), len(counts)), np.array([order.tie_key or 0], np.uint64)
        found.append(
            Limits(len(counts), np.full(shape, np.inf), np.zeros(shape, np.int32), order.tie_key is not None, key)
        )
    products = products_for(len(most), resources)
    for targets in strips_for(most, np.flatnonzero(most), resources):
        for order, limits in zip(orders, found, strict=True):
            block = as_csr(columns := order.columns(targets, counts[-1]))
            places = order.places(targets, columns, np.array(counts))
            if limits.drawn:
                block = block._replace(columns=products.pair_draws(limits.key, targets, block, True, True))
            limits.priorities[targets], limits.ties[targets] = products.nth_smallest(block, places)
    return found


class Filtered:
    """The rows that an order leaves at some levels. A level is the number of an n; one past the last keeps all."""

    def __init__(self, order: Order, limits: Limits, levels: range, resources: Resources) -> None:
        priorities, ties = (each[:, levels.start : levels.stop].copy() for each in (limits.priorities, limits.ties))
        self._limits = limits._replace(size=ties.shape[1], priorities=priorities, ties=ties)
        self.most, self.levels, self._order, self._resources = order.most, levels, order, resources
        self._products = products_for(len(order.most), resources)

    def graded(self, objects: Positions) -> Csr:
        """Each row in parts: what the first level keeps, and what each further one adds."""
        block, priorities = self._order.rows(objects)
        return self._products.graded(objects, as_csr(block), priorities, self._limits, len(self.levels))

    def strips(self, objects: Positions) -> Strips:
        """For a single level."""
        return ((some, CsrRows(*self.graded(some))) for some in strips_for(self.most, objects, self._resources))


class HeldLevels:
    """Holds some rows once for all their levels, with at most this many entries."""

    def __init__(self, filtered: Filtered, entries: int) -> None:
        self._filtered, self._size = filtered, 0
        # Pages that are never written to take no memory.
        self._columns, self._values = np.empty(entries, column_type(len(filtered.most))), np.empty(entries)
        self._objects: list[Positions] = [np.empty(0, np.int64)]
        self._lengths: list[Positions] = []

    def add(self, objects: Positions) -> None:
        block = self._filtered.graded(objects)
        span = slice(self._size, self._size + len(block.columns))
        self._columns[span], self._values[span], self._size = block.columns, block.values, span.stop
        self._objects.append(objects)
        self._lengths.append(np.diff(block.starts))

    def panels(self) -> Iterator[Panel]:
        """One for each level. Between two objects' rows lies one that is never read, with the later levels."""
        objects, width, levels = np.concatenate(self._objects), len(self._filtered.most), len(self._filtered.levels)
        # All other objects share one empty row.
        starts = starts_of(np.concatenate([*self._lengths, np.zeros(levels, np.int64)]))
        row_of = np.full(width, 2 * len(objects), np.int32)
        row_of[objects] = 2 * np.arange(len(objects))
        for level in range(levels):
            spans = np.column_stack([starts[:-1:levels], starts[level + 1 :: levels]])
            rows = Csr(spans.ravel(), self._columns, self._values)
            yield Panel(0, width, row_of, rows, rows)
