"""The similarities that some users need, held a panel of columns at a time.

Usually one panel holds them all. If not, every user is scored on one panel before the next is made, so no
partial sum has to be kept, and a column's terms are added in one order whatever the budget.
"""

import math
from collections.abc import Callable
from itertools import pairwise
from typing import cast

import numpy as np

from simcore.data.csr import CsrRows, Positions, keeping, starts_of
from simcore.engines import products
from simcore.engines.products import as_csr, column_type, dense_cost, kernels_of, products_for
from simcore.options.records import Resources
from simcore.ranking.rankers import Histories
from simcore.ranking.row_sources import MatrixRows, RowSource, SolvedRows, Strips, UncutMeasure, in_strips
from simcore_fallback.products import Csr, Panel

_SHARE_OF_BUDGET = 0.7
_SAMPLED_ROWS = 48


def _no_rows(width: int) -> Csr:
    return Csr(np.zeros(1, np.int64), np.empty(0, column_type(width)), np.empty(0))


class Panels:
    def __init__(
        self, source: RowSource, everyone: Histories, resources: Resources, uncut: UncutMeasure | None
    ) -> None:
        self._source, self._uncut, self.width = source, uncut, len(source.most)
        self.products = products_for(self.width, resources)
        room = _SHARE_OF_BUDGET * resources.budget
        self._solved, self._tiled = None, np.arange(self.width)
        if isinstance(source, SolvedRows):
            self._solved, self._tiled, room = source, source.covered, max(room - source.held_bytes, room / 8)
        self._room = max(room, products.TUNING.least_room)
        uses = np.bincount(everyone.had.columns, minlength=self.width) * (source.most > 0)
        self._objects, links = np.flatnonzero(uses), int(uses.sum())
        # All other objects share one empty row.
        self._row_of = np.full(self.width, len(self._objects), np.int32)
        self._row_of[self._objects] = np.arange(len(self._objects))
        self.row_length = len(self._tiled) if self._solved else self._mean_length(uses)
        self.uses_per_row = links / max(len(self._objects), 1)
        cost = dense_cost(links, len(self._objects), len(everyone), self.width)
        self.dense = bool(kernels_of(self.products) and links and (self._solved or cost < links * self.row_length))
        self._spans = [(0, self.width)]
        if self.dense:
            parts = _split(0, len(self._tiled), 8 * len(self._tiled) * (len(self._objects) + 1) / self._room)
            self._spans = list(pairwise([0, *(int(self._tiled[first]) for first, _ in parts[1:]), self.width]))
        self._held: Panel | None = None
        self._columns, self._values = _no_rows(self.width)[1:]
        while not self._hold(self._spans[0]):
            pass

    def _mean_length(self, uses: Positions) -> float:
        """Of the rows that are added. Where the bound is long, from a sample."""
        if not len(self._objects):
            return 0.0
        running = np.cumsum(uses)
        bound = float(uses @ self._source.most.astype(float) / running[-1])
        if bound < min(products.TUNING.long_row, self.width / 20) or len(self._objects) <= _SAMPLED_ROWS:
            return bound
        drawn = running.searchsorted((np.arange(_SAMPLED_ROWS) + 0.5) * running[-1] / _SAMPLED_ROWS)
        objects, times = np.unique(drawn, return_counts=True)
        lengths = np.concatenate([np.diff(block.starts) for _, block in self._source.strips(objects)])
        return float(lengths @ times / _SAMPLED_ROWS)

    @property
    def whole(self) -> Panel | None:
        """The one panel, if it holds every column."""
        return self._held if len(self._spans) == 1 else None

    def visit(self, work: Callable[[Panel], None]) -> None:
        """Gives `work` each panel, beginning with the one that is held."""
        done: list[tuple[int, int]] = []
        while left := [span for span in self._spans if span not in done]:
            span = next((each for each in left if self._held and each[0] == self._held.first), left[0])
            if self._hold(span):
                work(cast(Panel, self._held))
                done.append(span)

    def _hold(self, span: tuple[int, int]) -> bool:
        """A span whose entries prove too many is split, and nothing is held."""
        if self._held and self._held.first == span[0]:
            return True
        self._held = None  # freed before the next is made
        self._held = self._dense(*span) if self.dense else self._sparse(*span)
        return self._held is not None

    def _dense(self, first: int, stop: int) -> Panel:
        kernels, nothing = kernels_of(self.products), _no_rows(self.width)
        assert kernels
        targets = self._tiled[slice(*self._tiled.searchsorted([first, stop]))]
        tiles = kernels.empty_tiles(len(self._objects) + 1, len(targets))
        panel = Panel(first, stop - first, self._row_of, nothing, nothing, tiles=tiles)
        if self._solved:
            self._solved.fill_tiles(tiles, self._objects, targets)
            return panel._replace(tiled=(targets - first).astype(np.int32), tiled_count=len(targets))
        # Whole columns waste nothing on other panels, and whole rows nothing on objects that no user has.
        uncut = self._uncut if 2 * len(self._objects) > np.count_nonzero(self._source.most) else None
        for objects, block in uncut.columns.strips(targets) if uncut else self._source.strips(self._objects):
            kernels.fill_tiles(panel, objects, block, uncut is not None)
        return panel

    def _sparse(self, first: int, stop: int) -> Panel | None:
        if isinstance(self._source, MatrixRows):  # it is in memory already
            rows = as_csr(self._source.matrix)
            return Panel(0, self.width, np.arange(self.width, dtype=np.int32), rows, rows)
        kind, most = column_type(stop - first), np.minimum(self._source.most, stop - first)
        bound = int(most[self._objects].sum())
        room = min(bound, max(int(self._room / (8 + np.dtype(kind).itemsize)), len(self._objects)))
        # Pages that are never written to take no memory, and those of the last panel need not be mapped again.
        if len(self._values) < room or self._columns.dtype != kind:
            self._columns, self._values = np.empty(room, kind), np.empty(room)
        columns, values, lengths = self._columns, self._values, np.zeros(len(self._objects) + 1, np.int64)
        size = passed = 0
        source = self._uncut.between(first, stop) if self._uncut and stop - first < self.width else self._source
        for objects, block in source.strips(self._objects):
            if stop - first < self.width and source is self._source:
                block = keeping(block, (block.columns >= first) & (block.columns < stop))
            entries, passed = slice(size, size := size + len(block.columns)), passed + int(most[objects].sum())
            if size > room:
                place = self._spans.index((first, stop))
                self._spans[place : place + 1] = _split(first, stop, 1.1 * size / room * bound / passed)
                return None
            np.subtract(block.columns, first, out=columns[entries], casting="unsafe")
            values[entries] = block.values
            lengths[self._row_of[objects]] = np.diff(block.starts)
        rows = Csr(starts_of(lengths), columns[:size], values[:size])
        return Panel(first, stop - first, self._row_of, rows, _no_rows(stop - first))

    def columns(self, panel: Panel, wanted: Positions) -> Strips:
        """Those of these columns that a dense panel holds, as rows."""
        inside, height = wanted[(wanted >= panel.first) & (wanted < panel.first + panel.width)], len(self._objects)
        for some in in_strips(inside, np.full(len(inside), height), self._room / 100):
            tiles, places = np.divmod(
                self._tiled.searchsorted(some) - self._tiled.searchsorted(panel.first), panel.tiles.shape[2]
            )
            sources = np.tile(self._objects.astype(np.int32), len(some))
            yield some, CsrRows(np.arange(len(some) + 1) * height, sources, panel.tiles[tiles, :-1, places].ravel())


def _split(first: int, stop: int, parts: float) -> list[tuple[int, int]]:
    count = max(1, min(stop - first, math.ceil(parts)))
    return list(pairwise(first + (stop - first) * each // count for each in range(count + 1)))
