"""Holds the similarities that some users need, one block of columns at a time.

Usually a single block holds all columns. If the memory budget does not allow that, every user is scored on one block
before the next is made. So no partial sum has to be kept, and a column's terms are added in one order whatever the
budget. A block is sparse or, where the rows are long, made of dense tiles.
"""

import math
from collections.abc import Callable
from itertools import pairwise
from typing import Any

import numpy as np

from simcore.data.csr import Csr, Positions, empty_pattern, filter_entries, indptr_from_lengths
from simcore.engine.backends import make_user_scoring
from simcore.options.records import Resources
from simcore.recommender.histories import Histories
from simcore.recommender.row_sources import ComputedRows, EaseRows, MatrixRows, RowSource, Strips, split_objects
from simcore_fallback.user_scoring import ColumnBlock

BYTES_PER_ENTRY = 12
"""Of a sparse block: a column and a value."""
# Where one path starts to beat another. None changes a bit of a result, and tests force each both ways.
DENSE_SPEED = 10.0
"""How many columns of a dense row are added in the time of one sparse term."""
LONG_ROW = 500.0
USES_PER_ROW = 5.0
"""Where rows are longer than LONG_ROW, and more users add each, reasons are looked up in the listed columns."""
BUDGET_SHARE = 0.7
MIN_BLOCK_BYTES = 4_000_000
"""A block may take this much whatever the budget."""

_SAMPLED_ROWS = 48
# Laying out a dense row, or a user's dense sums, costs as much as adding this many dense rows.
_LAYOUT_COST = 40


def estimate_dense_cost(links: float | Positions, rows: int, users: int, width: int) -> Any:
    """Return the work of scoring users with this many links from dense rows, counted in sparse terms."""
    return (links + _LAYOUT_COST * (rows + users)) * width / DENSE_SPEED


class ColumnBlocks:
    """The blocks of one source, for the objects that these users have. One block is held at a time."""

    def __init__(self, source: RowSource, users: Histories, resources: Resources) -> None:
        self._source = source
        self.width = len(source.max_row_lengths)
        self.scoring = make_user_scoring(self.width, resources)
        self.uncut = source if isinstance(source, ComputedRows) and source.top_k is None else None
        """The source, if any of its columns can be computed apart from the others."""
        self._capacity = BUDGET_SHARE * resources.budget
        self._tiled_columns = np.arange(self.width)
        if isinstance(source, EaseRows):
            self._tiled_columns = source.covered_objects
            self._capacity = max(self._capacity - source.held_bytes, self._capacity / 8)
        self._capacity = max(self._capacity, MIN_BLOCK_BYTES)

        uses = np.bincount(users.history.indices, minlength=self.width) * (source.max_row_lengths > 0)
        links = int(uses.sum())
        self._objects = np.flatnonzero(uses)
        self._row_of = np.full(self.width, len(self._objects), np.int32)  # all other objects share one empty row
        self._row_of[self._objects] = np.arange(len(self._objects))

        is_ease = isinstance(source, EaseRows)
        self.mean_row_length = len(self._tiled_columns) if is_ease else self._estimate_row_length(uses)
        self.has_long_busy_rows = self.mean_row_length > LONG_ROW and links > USES_PER_ROW * len(self._objects)
        dense_cost = estimate_dense_cost(links, len(self._objects), len(users), self.width)
        dense_pays = is_ease or dense_cost < links * self.mean_row_length
        self.is_dense = bool(self.scoring.has_tiles and links and dense_pays)

        self._spans = [(0, self.width)]
        if self.is_dense:
            size = 8 * len(self._tiled_columns) * (len(self._objects) + 1)
            parts = _split_range(0, len(self._tiled_columns), size / self._capacity)
            self._spans = list(pairwise([0, *(int(self._tiled_columns[first]) for first, _ in parts[1:]), self.width]))
        self._held: ColumnBlock | None = None
        self._buffers = empty_pattern(0)
        while self._load(*self._spans[0]) is None:
            pass

    def __len__(self) -> int:
        return len(self._spans)

    def for_each(self, work: Callable[[ColumnBlock], None]) -> None:
        """Call `work` with each block, beginning with the one that is held.

        This is no generator, because its caller's loop would keep one block alive while the next is made.
        """
        done: list[tuple[int, int]] = []
        while remaining := [span for span in self._spans if span not in done]:
            held_first = self._held.first if self._held else None
            span = next((span for span in remaining if span[0] == held_first), remaining[0])
            if self._load(*span) is not None:
                assert self._held is not None
                work(self._held)
                done.append(span)

    def read_columns(self, block: ColumnBlock, wanted: Positions) -> Strips:
        """Yield, as rows, those of the wanted columns that a dense block holds."""
        inside = wanted[(wanted >= block.first) & (wanted < block.first + block.width)]
        height = len(self._objects)
        for targets in split_objects(inside, np.full(len(inside), height), self._capacity / 100):
            positions = self._tiled_columns.searchsorted(targets) - self._tiled_columns.searchsorted(block.first)
            tiles, offsets = np.divmod(positions, block.tiles.shape[2])
            sources = np.tile(self._objects.astype(np.int32), len(targets))
            yield targets, Csr(np.arange(len(targets) + 1) * height, sources, block.tiles[tiles, :-1, offsets].ravel())

    def _estimate_row_length(self, uses: Positions) -> float:
        """Return the mean length of the rows that users add. Where its bound is long, some rows are computed."""
        if not len(self._objects):
            return 0.0
        cumulative = np.cumsum(uses)
        bound = float(uses @ self._source.max_row_lengths.astype(float) / cumulative[-1])
        if bound < min(LONG_ROW, self.width / 20) or len(self._objects) <= _SAMPLED_ROWS:
            return bound
        drawn = cumulative.searchsorted((np.arange(_SAMPLED_ROWS) + 0.5) * cumulative[-1] / _SAMPLED_ROWS)
        objects, counts = np.unique(drawn, return_counts=True)
        lengths = np.concatenate([np.diff(rows.indptr) for _, rows in self._source.strips(objects)])
        return float(lengths @ counts / _SAMPLED_ROWS)

    def _load(self, first: int, stop: int) -> ColumnBlock | None:
        """Hold the block of these columns. If its entries prove too many, split its span and return None."""
        if not (self._held and self._held.first == first):
            self._held = None  # freed before the next is made
            self._held = self._make_dense(first, stop) if self.is_dense else self._make_sparse(first, stop)
        return self._held

    def _make_dense(self, first: int, stop: int) -> ColumnBlock:
        targets = self._tiled_columns[slice(*self._tiled_columns.searchsorted([first, stop]))]
        tiles = self.scoring.allocate_tiles(len(self._objects) + 1, len(targets))
        block = ColumnBlock(first, stop - first, self._row_of, empty_pattern(0), tiles=tiles)
        if isinstance(self._source, EaseRows):
            self._source.fill_tiles(tiles, self._objects, targets)
            return block._replace(tiled_columns=(targets - first).astype(np.int32), tiled_count=len(targets))
        # Computing by column wastes nothing on other blocks, and by row nothing on objects that no user has.
        if self.uncut and 2 * len(self._objects) > np.count_nonzero(self._source.max_row_lengths):
            for objects, columns in self.uncut.transposed.strips(targets):
                self.scoring.fill_tiles(block, objects, columns, by_target=True)
        else:
            for objects, rows in self._source.strips(self._objects):
                self.scoring.fill_tiles(block, objects, rows, by_target=False)
        return block

    def _make_sparse(self, first: int, stop: int) -> ColumnBlock | None:
        if isinstance(self._source, MatrixRows):
            return ColumnBlock(0, self.width, np.arange(self.width, dtype=np.int32), self._source.matrix)
        max_lengths = np.minimum(self._source.max_row_lengths, stop - first)
        max_size = int(max_lengths[self._objects].sum())
        capacity = min(max_size, max(int(self._capacity / BYTES_PER_ENTRY), len(self._objects)))
        # Pages that are never written to take no memory, and those of the last block need not be mapped again.
        if len(self._buffers.data) < capacity:
            self._buffers = self._buffers._replace(indices=np.empty(capacity, np.int32), data=np.empty(capacity))
        _, indices, data = self._buffers
        lengths = np.zeros(len(self._objects) + 1, np.int64)
        size = max_size_so_far = 0
        for objects, rows in self._strips_between(first, stop):
            entries = slice(size, size + len(rows.indices))
            size = entries.stop
            max_size_so_far += int(max_lengths[objects].sum())
            if size > capacity:
                expected_size = size * max_size / max_size_so_far
                position = self._spans.index((first, stop))
                self._spans[position : position + 1] = _split_range(first, stop, 1.1 * expected_size / capacity)
                return None
            np.subtract(rows.indices, first, out=indices[entries])
            data[entries] = rows.data
            lengths[self._row_of[objects]] = np.diff(rows.indptr)
        rows = Csr(indptr_from_lengths(lengths), indices[:size], data[:size])
        return ColumnBlock(first, stop - first, self._row_of, rows)

    def _strips_between(self, first: int, stop: int) -> Strips:
        """Yield the users' objects' rows, with only these columns."""
        if stop - first == self.width:
            yield from self._source.strips(self._objects)
        elif self.uncut:
            yield from self.uncut.slice_columns(first, stop).strips(self._objects)
        else:
            for objects, rows in self._source.strips(self._objects):
                yield objects, filter_entries(rows, (rows.indices >= first) & (rows.indices < stop))


def _split_range(first: int, stop: int, parts: float) -> list[tuple[int, int]]:
    count = max(1, min(stop - first, math.ceil(parts)))
    return list(pairwise(first + (stop - first) * part // count for part in range(count + 1)))
