"""The Gram cache: the counts and sums of all pairs that have a popular object, computed once and read by both rows.

Popular objects cause nearly all the work of a dense network. The cache is the first `gram_width` columns of the lower
half of the Gram matrix, by rank. It is stored in panels of LANES columns, so that a row can be read across and a column
downwards.

It is filled as in a blocked matrix product. For a tile of columns and a chunk of users that fit the processor's cache,
the links are laid out densely, with a line for each user. Every row then adds up its users' lines as vectors. Users are
added in ascending order, and a missing link adds 0, so the sums have the bits that a walk gives.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from simcore.kernels.jit import simd
from simcore.kernels.jit.compiler import device_function
from simcore.kernels.jit.launcher import WorkQueue, claim_rows
from simcore.kernels.jit.pointers import Pointer, at, part, per_cache_line, prefetch
from simcore.kernels.jit.simd import LANES, REGISTER_DOUBLES, Vector, load, store
from simcore.kernels.rows.arguments import (
    COLUMN_VALUE,
    HEAD_BLOCK,
    MIRROR,
    SUM_FIELDS,
    Array,
    BipartiteIndex,
    RowWorkspace,
    ScoringTables,
)
from simcore.kernels.rows.walks import USERS_PER_FLUSH, compute_weight, count_block

_INTEGER_COLUMNS, _VALUE_COLUMNS = 16 * REGISTER_DOUBLES, 4 * LANES
_load_shorts, _load_integers = (
    simd.make_loader(_INTEGER_COLUMNS, np.int16),
    simd.make_loader(_INTEGER_COLUMNS, np.int32),
)
_zero_shorts = simd.make_zeros(_INTEGER_COLUMNS, np.int16)
_load_bytes, _load_doubles = simd.make_loader(REGISTER_DOUBLES, np.int64), simd.make_loader(REGISTER_DOUBLES)
_zero_doubles = simd.make_zeros(REGISTER_DOUBLES, np.float64)
# Bit j of an exponent, alone, is the double 2^(2^j - 1023). Weights are raised so that no product underflows.
_WEIGHT_SCALE = 2.0**600
_SCALE_UP = tuple(2.0 ** (2**j - 1023) * _WEIGHT_SCALE for j in range(8))
_SCALE_DOWN = tuple(1 / scale for scale in _SCALE_UP)
_ROWS_AHEAD = 3


@device_function
def read_gram_cache(graph: BipartiteIndex, scoring: ScoringTables, work: RowWorkspace, rank: int) -> None:
    """Set the accumulators of the pairs that the cache holds for the row of this rank."""
    if scoring.has_counts:
        _read_sum(graph, scoring, scoring.gram_integers, scoring.gram_integers, rank, 1, work.counts)
    for index in range(scoring.sum_count):
        sums = at(work.sums, index * scoring.stride)
        size = scoring.gram_size
        if index == scoring.integer_sum:
            integers = at(scoring.gram_integers, size)
            _read_sum(graph, scoring, integers, integers, rank, 0.25, sums)  # both ratings were doubled
        else:
            mirror = at(scoring.gram_floats, scoring.sum_parts[index * SUM_FIELDS + MIRROR] * size)
            _read_sum(graph, scoring, at(scoring.gram_floats, index * size), mirror, rank, 1.0, sums)


@device_function
def read_counts_before(scoring: ScoringTables, rank: int, counts: Pointer) -> None:
    """Write the counts of a rank below `gram_width` with all earlier ranks, and with a few later ones."""
    _read_across(scoring, scoring.gram_integers, rank, 1, counts)


@device_function
def _read_sum(
    graph: BipartiteIndex, scoring: ScoringTables, across: Pointer, down: Pointer, rank: int, unit: float, out: Pointer
) -> None:
    """Write one sum to `out`: earlier ranks from the row in `across`, and later ones from the column in `down`."""
    _read_across(scoring, across, rank, unit, out)
    if rank < scoring.gram_width:
        column = at(down, scoring.panel_starts[rank >> 3] + (rank & 7))
        for other in range(rank + 1, graph.linked_count):
            out[other] = column[other * LANES] * unit


@device_function
def _read_across(scoring: ScoringTables, cache: Pointer, rank: int, unit: float, out: Pointer) -> None:
    """Write this rank's row of the cache, times `unit`, to `out`. It ends with the panel that holds the diagonal."""
    for panel in range(min((rank >> 3) + 1, scoring.gram_width >> 3)):
        first = scoring.panel_starts[panel] + rank * LANES
        # For a coming rank: the panels are too many for the processor to follow.
        prefetch(at(cache, first + per_cache_line(cache)))
        store(out, panel * LANES, simd.convert(load(cache, first), out) * unit)


class ChunkedLinks(NamedTuple):
    """A copy of the links in the order in which tiles read them: by chunk of users, then by rank, then by user."""

    chunk_users: int
    """The number of users in a chunk."""
    chunk_count: int
    line_length: int
    """The elements that one user takes in a tile."""
    indptr: Array
    """Where the links of each chunk and rank start."""
    offsets: Array
    """For each link, where its user's line starts in a tile."""
    weights: Array
    """What each link brings to its object's row: weight(k_u) · x(u,a)."""
    values: Array
    """What each link brings to its object's column: y(u,b)."""


def count_chunked_links(worker: int, cuts: Pointer, graph: BipartiteIndex, links: ChunkedLinks) -> None:
    """Write the number of links of each chunk and rank to `links.indptr[1:]`. `cuts` divides the ranks."""
    for rank in range(cuts[worker], cuts[worker + 1]):
        first, stop = graph.object_indptr[graph.object_at[rank]], graph.object_indptr[graph.object_at[rank] + 1]
        for chunk in range(links.chunk_count):
            position = first if chunk < links.chunk_count - 1 else stop
            while position < stop and graph.object_users[position] < (chunk + 1) * links.chunk_users:
                position += 1
            links.indptr[chunk * graph.linked_count + rank + 1], first = position - first, position


def fill_chunked_links(
    worker: int,
    cuts: Pointer,
    graph: BipartiteIndex,
    scoring: ScoringTables,
    links: ChunkedLinks,
    index: int,
    scale: float,
    has_values: bool,
) -> None:
    """Fill the offsets, and the weights times `scale`, for sum number `index`, or for the counts with -1.

    Values are filled only with `has_values`; otherwise they are the weights, or are unused. `cuts` divides the ranks.
    """
    parts = at(scoring.sum_parts, max(index, 0) * SUM_FIELDS)
    for rank in range(cuts[worker], cuts[worker + 1]):
        position = graph.object_indptr[graph.object_at[rank]]
        for chunk in range(links.chunk_count):
            first = np.int64(links.indptr[chunk * graph.linked_count + rank])
            size = links.indptr[chunk * graph.linked_count + rank + 1] - first
            for i in range(size):
                links.offsets[first + i] = (
                    graph.object_users[position + i] - chunk * links.chunk_users
                ) * links.line_length
            for i in range(size if index >= 0 else 0):
                links.weights[first + i] = scale * compute_weight(graph, scoring, parts, position + i)
            for i in range(size if has_values else 0):
                links.values[first + i] = scoring.values_by_object[
                    parts[COLUMN_VALUE] * graph.link_count + position + i
                ]
            position += size


class Tiles(NamedTuple):
    """The cache of one sum, the tasks that fill it, and working arrays with a part for each worker."""

    tasks: Array
    """Three numbers for each task: a tile's first column, and the first and the stop of the ranks to add it to."""
    cache: Array
    """The `gram_size` cells of this sum."""
    users_per_flush: int
    """How many users' products of doubled ratings can be added in 16 bits."""
    lines: Array
    """The tile: a line for each user of the chunk, and one more that stays 0."""
    sums: Array
    """One row's integer sums, before they move to the cache."""
    offsets: Array
    """The offsets of the lines that `count_block` adds."""


class _TileRow(NamedTuple):
    """One row's cells under a tile, and its links to the chunk's users."""

    cells: Pointer
    """The cache, moved on to this row."""
    panel_starts: Pointer
    """The starts of the tile's panels."""
    columns: int
    """How many of the tile's columns the row needs."""
    has_sums: bool
    """Whether an earlier chunk wrote the cells. If not, they are never read, which would map their pages twice."""
    first: Any
    stop: Any
    """The row's links are those from `first` up to here in `ChunkedLinks`."""


def _make_tile_kernel(mark: Callable[..., None], add: Callable[..., None], width: int) -> Callable[..., None]:
    """Return a kernel for tiles of `width` columns. `mark` writes a link to a line, and `add` adds lines to a row."""

    def fill(
        worker: int, graph: BipartiteIndex, scoring: ScoringTables, queue: WorkQueue, links: ChunkedLinks, shared: Tiles
    ) -> None:
        size = (links.chunk_users + 1) * links.line_length
        tiles = Tiles(
            shared.tasks,
            shared.cache,
            shared.users_per_flush,
            part(shared.lines, worker * size, size),
            part(shared.sums, worker * HEAD_BLOCK, HEAD_BLOCK),
            part(shared.offsets, worker * HEAD_BLOCK, HEAD_BLOCK),
        )
        for task in claim_rows(queue):
            left, top, bottom = tiles.tasks[3 * task], tiles.tasks[3 * task + 1], tiles.tasks[3 * task + 2]
            panel_starts = at(scoring.panel_starts, left // LANES)
            for chunk in range(links.chunk_count):
                indptr = at(links.indptr, chunk * graph.linked_count)
                for i in range(size):
                    tiles.lines[i] = 0
                for column in range(min(width, graph.linked_count - left)):
                    for link in range(indptr[left + column], indptr[left + column + 1]):
                        mark(links, at(tiles.lines, links.offsets[link]), column, np.int64(link))
                for rank in range(top, bottom):
                    cells = at(tiles.cache, rank * LANES)
                    first, stop = np.int64(indptr[rank]), np.int64(indptr[rank + 1])
                    for panel in range(width // LANES if chunk else 0):
                        prefetch(at(cells, panel_starts[panel] + _ROWS_AHEAD * LANES))
                    if first < stop or chunk == 0:
                        add(
                            links,
                            tiles,
                            _TileRow(cells, panel_starts, min(width, rank - left + 1), chunk > 0, first, stop),
                        )

    fill.__name__ = fill.__qualname__ = add.__name__.replace("_add", "fill")
    return fill


@device_function
def _mark_count(links: ChunkedLinks, line: Pointer, column: int, link: int) -> None:
    line[column & 7] |= 1 << (column >> 3)  # as `count_block` expects


@device_function
def _mark_bit(links: ChunkedLinks, line: Pointer, column: int, link: int) -> None:
    vector, lane = divmod(column, REGISTER_DOUBLES)
    line[(vector >> 3) * REGISTER_DOUBLES + lane] |= 1 << (vector & 7)


@device_function
def _mark_value(links: ChunkedLinks, line: Pointer, column: int, link: int) -> None:
    line[column] = links.values[link]


@device_function
def _cell_at(row: _TileRow, column: int) -> Pointer:
    return at(row.cells, row.panel_starts[column >> 3] + (column & 7))


@device_function
def _move_sums(tiles: Tiles, row: _TileRow, columns: int) -> None:
    """Add `tiles.sums` to the row's cells, and zero them."""
    for column in range(0, columns, LANES):
        sums = load(tiles.sums, column)
        store(_cell_at(row, column), 0, sums + load(_cell_at(row, column), 0) if row.has_sums else sums)
        store(tiles.sums, column, 0)


@device_function
def _add_counts(links: ChunkedLinks, tiles: Tiles, row: _TileRow) -> None:
    """Add the bit lines of the row's users to its cells."""
    for first in range(row.first, row.stop, USERS_PER_FLUSH):
        size = min(USERS_PER_FLUSH, row.stop - first)
        for i in range(0, size, LANES):
            store(tiles.offsets, i, load(links.offsets, first + i))
        store(tiles.offsets, size, links.chunk_users * links.line_length)
        count_block(tiles.lines, tiles.offsets, size, tiles.sums)
    _move_sums(tiles, row, HEAD_BLOCK)


@device_function
def _load_scaled(row: _TileRow, first: int, bit: int) -> Vector:
    """Return the cells that this bit of a byte stands for, scaled by that bit's power of two."""
    return (
        _load_doubles(_cell_at(row, first + bit * REGISTER_DOUBLES), 0) * _SCALE_UP[bit]
        if row.has_sums
        else _zero_doubles()
    )


@device_function
def _add_bit(sums: Vector, exponents: Vector, bit: int, weight: float) -> Vector:
    return simd.add_exact_product(sums, simd.as_doubles(exponents & (1 << (52 + bit))), weight)


@device_function
def _add_weights(links: ChunkedLinks, tiles: Tiles, row: _TileRow) -> None:
    """Add each user's weight to the cells whose bits are set in the user's line.

    A byte of bits is moved into a double's exponent, where each bit alone is a power of two, or 0. One multiply-add
    then adds the weight where the bit is set. The sums are scaled by that power, which is exact.
    """
    for first in range(0, row.columns, 8 * REGISTER_DOUBLES):
        bits = at(tiles.lines, first >> 3)
        s0, s1, s2, s3 = (
            _load_scaled(row, first, 0),
            _load_scaled(row, first, 1),
            _load_scaled(row, first, 2),
            _load_scaled(row, first, 3),
        )
        s4, s5, s6, s7 = (
            _load_scaled(row, first, 4),
            _load_scaled(row, first, 5),
            _load_scaled(row, first, 6),
            _load_scaled(row, first, 7),
        )
        for link in range(row.first, row.stop):
            x = _load_bytes(bits, links.offsets[link]) << 52
            w = links.weights[link]
            s0, s1, s2, s3 = _add_bit(s0, x, 0, w), _add_bit(s1, x, 1, w), _add_bit(s2, x, 2, w), _add_bit(s3, x, 3, w)
            s4, s5, s6, s7 = _add_bit(s4, x, 4, w), _add_bit(s5, x, 5, w), _add_bit(s6, x, 6, w), _add_bit(s7, x, 7, w)
        totals = (s0, s1, s2, s3, s4, s5, s6, s7)
        for bit in range(8):
            store(_cell_at(row, first + bit * REGISTER_DOUBLES), 0, totals[bit] * _SCALE_DOWN[bit])


@device_function
def _add_integers(links: ChunkedLinks, tiles: Tiles, row: _TileRow) -> None:
    """Add the products of doubled ratings to the row's cells, in 16 bits as far as they fit."""
    for first in range(row.first, row.stop, tiles.users_per_flush):
        sums = _zero_shorts()
        for link in range(first, min(first + tiles.users_per_flush, row.stop)):
            sums = sums + _load_shorts(tiles.lines, links.offsets[link]) * links.weights[link]
        store(tiles.sums, 0, _load_integers(tiles.sums, 0) + sums)
    _move_sums(tiles, row, _INTEGER_COLUMNS)


@device_function
def _add_values(links: ChunkedLinks, tiles: Tiles, row: _TileRow) -> None:
    """Add each user's line of doubles, times the user's weight, to the row's cells."""
    a = b = c = d = simd.filled(row.cells, 0.0)
    if row.has_sums:
        a, b, c, d = (
            load(_cell_at(row, 0), 0),
            load(_cell_at(row, 8), 0),
            load(_cell_at(row, 16), 0),
            load(_cell_at(row, 24), 0),
        )
    for link in range(row.first, row.stop):
        line = at(tiles.lines, links.offsets[link])
        weight = links.weights[link]
        a, b = a + load(line, 0) * weight, b + load(line, 8) * weight
        c, d = c + load(line, 16) * weight, d + load(line, 24) * weight
    totals = (a, b, c, d)
    for panel in range(4):
        store(_cell_at(row, panel * LANES), 0, totals[panel])


class TileKernel(NamedTuple):
    """One way to fill the cache of a sum, with its types and its costs."""

    kernel: Callable[..., None]
    columns: int
    """The width of a tile."""
    cache_dtype: type[np.generic]
    line_dtype: type[np.generic]
    line_length: int
    weight_dtype: type[np.generic]
    weight_scale: float
    """The weights are multiplied by this."""
    caches: int
    """A tile may take this many of a core's caches: where a link costs little, changing tiles costs much."""
    link_time: float
    row_time: float
    """Rough nanoseconds for each link, and for each row and chunk, over HEAD_BLOCK columns."""


COUNTS = TileKernel(
    kernel=_make_tile_kernel(_mark_count, _add_counts, HEAD_BLOCK), columns=HEAD_BLOCK,
    cache_dtype=np.int32, line_dtype=np.int32, line_length=LANES, weight_dtype=np.int8, weight_scale=1.0,
    caches=16, link_time=1.5, row_time=15,
)  # fmt: skip
"""For c. A line has a bit for each column."""
WEIGHTS = TileKernel(
    kernel=_make_tile_kernel(_mark_bit, _add_weights, HEAD_BLOCK), columns=HEAD_BLOCK,
    cache_dtype=np.float64, line_dtype=np.uint8, line_length=HEAD_BLOCK // 8, weight_dtype=np.float64,
    weight_scale=_WEIGHT_SCALE, caches=4, link_time=6, row_time=30,
)  # fmt: skip
"""For a sum without a column value. A line has a bit for each column."""
INTEGERS = TileKernel(
    kernel=_make_tile_kernel(_mark_value, _add_integers, _INTEGER_COLUMNS), columns=_INTEGER_COLUMNS,
    cache_dtype=np.int32, line_dtype=np.int8, line_length=_INTEGER_COLUMNS, weight_dtype=np.int8, weight_scale=2.0,
    caches=2, link_time=3, row_time=30,
)  # fmt: skip
"""For products of ratings in half steps. A line has a byte for each column: the doubled rating."""
VALUES = TileKernel(
    kernel=_make_tile_kernel(_mark_value, _add_values, _VALUE_COLUMNS), columns=_VALUE_COLUMNS,
    cache_dtype=np.float64, line_dtype=np.float64, line_length=_VALUE_COLUMNS, weight_dtype=np.float64,
    weight_scale=1.0, caches=2, link_time=11, row_time=80,
)  # fmt: skip
"""For any other sum. A line has a double for each column."""
