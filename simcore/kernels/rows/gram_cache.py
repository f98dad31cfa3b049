"""Reads the sums of pairs that have a popular object, which were each gathered once and are held.

Popular objects cause nearly all the work of a dense network. Their pairs form the first columns of a triangle: a
row holds the columns that rank before it. It is stored in bands of LANES columns, so that a row can be read across
and a column downwards. `tiles` fills it.

Copies the links in the order in which tiles read them. A run is one object's links to one chunk of users.

Fills the triangle of popular pairs, a tile of columns at a time.

A tile's links are laid out densely, a line to a user, for a chunk of users that fits a cache. Every row then adds up
its users' lines as vectors. Users are added in ascending order, and a missing link adds 0, so the sums have the bits
that walking the lists gives.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from simcore.kernels.jit import simd
from simcore.kernels.jit.compiler import device_function
from simcore.kernels.jit.launcher import WorkQueue, claim_rows
from simcore.kernels.jit.pointers import Pointer, at, part, per_cache_line, prefetch
from simcore.kernels.jit.simd import LANES, REGISTER, Lanes, load, store
from simcore.kernels.rows.arguments import (
    HEAD_BLOCK,
    MIRROR,
    OTHER,
    SUM_FIELDS,
    Array,
    BipartiteIndex,
    RowWorkspace,
    ScoringTables,
)
from simcore.kernels.rows.walks import USERS_PER_FLUSH, count_block, weight_at


@device_function
def _read_across(scoring: ScoringTables, plane: Pointer, rank: int, unit: float, out: Pointer) -> None:
    for band in range(min((rank >> 3) + 1, scoring.triangle_width >> 3)):
        first = scoring.band_starts[band] + rank * LANES
        prefetch(
            at(plane, first + per_cache_line(plane))
        )  # for a coming rank; the bands are too many for the processor
        store(out, band * LANES, simd.convert(load(plane, first), out) * unit)


@device_function
def read_counts_before(scoring: ScoringTables, rank: int, counts: Pointer) -> None:
    """Those with the ranks before this one, which lies within the triangle's width, and with a few after it."""
    _read_across(scoring, scoring.integer_planes, rank, 1, counts)


@device_function
def _read(
    graph: BipartiteIndex, scoring: ScoringTables, across: Pointer, down: Pointer, rank: int, unit: float, out: Pointer
) -> None:
    _read_across(scoring, across, rank, unit, out)
    if rank < scoring.triangle_width:
        column = at(down, scoring.band_starts[rank >> 3] + (rank & 7))
        for other in range(rank + 1, graph.linked_count):
            out[other] = column[other * LANES] * unit


@device_function
def read_gram_cache(graph: BipartiteIndex, scoring: ScoringTables, work: RowWorkspace, rank: int) -> None:
    """Sets the accumulators of the pairs that the triangle holds for this row."""
    if scoring.counted:
        _read(graph, scoring, scoring.integer_planes, scoring.integer_planes, rank, 1, work.counts)
    for index in range(scoring.sum_count):
        sums, size = at(work.sums, index * scoring.stride), scoring.plane_size
        if index == scoring.star_sum:
            stars = at(scoring.integer_planes, size)
            _read(graph, scoring, stars, stars, rank, 0.25, sums)
        else:
            mirror = at(scoring.float_planes, scoring.sums[index * SUM_FIELDS + MIRROR] * size)
            _read(graph, scoring, at(scoring.float_planes, index * size), mirror, rank, 1.0, sums)


class Runs(NamedTuple):
    """The links by chunk of users, then by rank, then by user."""

    users: int
    """How many a chunk has."""
    chunks: int
    line: int
    """The elements of a tile that one user takes."""
    starts: Array
    """By chunk, then by rank."""
    offsets: Array
    """Where each link's user has its line."""
    weights: Array
    values: Array
    """What each link brings as a row's, and as a column's."""


def measure_runs(worker: int, cuts: Pointer, graph: BipartiteIndex, runs: Runs) -> None:
    """Puts each run's length where the next run starts."""
    for rank in range(cuts[worker], cuts[worker + 1]):
        first, stop = graph.object_starts[graph.object_at[rank]], graph.object_starts[graph.object_at[rank] + 1]
        for chunk in range(runs.chunks):
            place = first if chunk < runs.chunks - 1 else stop
            while place < stop and graph.object_users[place] < (chunk + 1) * runs.users:
                place += 1
            runs.starts[chunk * graph.linked_count + rank + 1], first = place - first, place


def fill_runs(
    worker: int,
    cuts: Pointer,
    graph: BipartiteIndex,
    scoring: ScoringTables,
    runs: Runs,
    index: int,
    scale: float,
    two: bool,
) -> None:
    """For the sum of this index, or for the counts with -1. Without `two`, the values are the weights or unused."""
    parts = at(scoring.sums, max(index, 0) * SUM_FIELDS)
    for rank in range(cuts[worker], cuts[worker + 1]):
        place = graph.object_starts[graph.object_at[rank]]
        for chunk in range(runs.chunks):
            first = np.int64(runs.starts[chunk * graph.linked_count + rank])
            size = runs.starts[chunk * graph.linked_count + rank + 1] - first
            for i in range(size):
                runs.offsets[first + i] = (graph.object_users[place + i] - chunk * runs.users) * runs.line
            for i in range(size if index >= 0 else 0):
                runs.weights[first + i] = scale * weight_at(graph, scoring, parts, place + i)
            for i in range(size if two else 0):
                runs.values[first + i] = scoring.place_values[parts[OTHER] * graph.link_count + place + i]
            place += size


_STAR_COLUMNS, _VALUE_COLUMNS = 16 * REGISTER, 4 * LANES
_load_shorts, _load_integers = simd.make_loader(_STAR_COLUMNS, np.int16), simd.make_loader(_STAR_COLUMNS, np.int32)
_no_shorts = simd.zeros(_STAR_COLUMNS, np.int16)
_load_bytes, _load_doubles = simd.make_loader(REGISTER, np.int64), simd.make_loader(REGISTER)
_no_doubles = simd.zeros(REGISTER, np.float64)
# Bit j of an exponent, alone, is the double 2^(2^j - 1023). Weights are raised so that no product underflows.
_RAISE = 2.0**600
_UP = tuple(2.0 ** (2**j - 1023) * _RAISE for j in range(8))
_DOWN = tuple(1 / each for each in _UP)
_ROWS_AHEAD = 3


class Tiles(NamedTuple):
    """One plane of the triangle, and each worker's room to fill it."""

    tasks: Array
    """Three numbers each: a tile's first column, and the ranks from and up to which it is added."""
    plane: Array
    batch: int
    """How many users' stars can be added in 16 bits."""
    lines: Array
    """One more than a chunk's users, which stays 0."""
    sums: Array
    offsets: Array


class _Row(NamedTuple):
    """A row's part of the plane under a tile, and its links to the chunk's users."""

    cells: Pointer
    bands: Pointer
    columns: int
    """How many of the tile's the row needs."""
    begun: bool
    """If not, the cells are never read, which would map their pages twice."""
    first: Any
    stop: Any


@device_function
def _mark_count(runs: Runs, line: Pointer, column: int, link: int) -> None:
    line[column & 7] |= 1 << (column >> 3)  # as `count_block` expects


@device_function
def _mark_bit(runs: Runs, line: Pointer, column: int, link: int) -> None:
    run, lane = divmod(column, REGISTER)
    line[(run >> 3) * REGISTER + lane] |= 1 << (run & 7)


@device_function
def _mark_value(runs: Runs, line: Pointer, column: int, link: int) -> None:
    line[column] = runs.values[link]


@device_function
def _cell(row: _Row, column: int) -> Pointer:
    return at(row.cells, row.bands[column >> 3] + (column & 7))


@device_function
def _move_sums(tiles: Tiles, row: _Row, columns: int) -> None:
    for column in range(0, columns, LANES):
        sums = load(tiles.sums, column)
        store(_cell(row, column), 0, sums + load(_cell(row, column), 0) if row.begun else sums)
        store(tiles.sums, column, 0)


@device_function
def _add_counts(runs: Runs, tiles: Tiles, row: _Row) -> None:
    for first in range(row.first, row.stop, USERS_PER_FLUSH):
        size = min(USERS_PER_FLUSH, row.stop - first)
        for i in range(0, size, LANES):
            store(tiles.offsets, i, load(runs.offsets, first + i))
        store(tiles.offsets, size, runs.users * runs.line)
        count_block(tiles.lines, tiles.offsets, size, tiles.sums)
    _move_sums(tiles, row, HEAD_BLOCK)


@device_function
def _raised(row: _Row, first: int, bit: int) -> Lanes:
    return _load_doubles(_cell(row, first + bit * REGISTER), 0) * _UP[bit] if row.begun else _no_doubles()


@device_function
def _add_bit(sums: Lanes, exponents: Lanes, bit: int, weight: float) -> Lanes:
    return simd.add_exact_product(sums, simd.as_doubles(exponents & (1 << (52 + bit))), weight)


@device_function
def _add_weights(runs: Runs, tiles: Tiles, row: _Row) -> None:
    """A byte of bits is moved into a double's exponent, where each bit alone is a power of two, or 0.

    One multiply-add then adds the weight where the bit is set. The sums are scaled by that power, which is exact.
    """
    for first in range(0, row.columns, 8 * REGISTER):
        bits = at(tiles.lines, first >> 3)
        s0, s1, s2, s3 = _raised(row, first, 0), _raised(row, first, 1), _raised(row, first, 2), _raised(row, first, 3)
        s4, s5, s6, s7 = _raised(row, first, 4), _raised(row, first, 5), _raised(row, first, 6), _raised(row, first, 7)
        for link in range(row.first, row.stop):
            x, w = _load_bytes(bits, runs.offsets[link]) << 52, runs.weights[link]
            s0, s1, s2, s3 = _add_bit(s0, x, 0, w), _add_bit(s1, x, 1, w), _add_bit(s2, x, 2, w), _add_bit(s3, x, 3, w)
            s4, s5, s6, s7 = _add_bit(s4, x, 4, w), _add_bit(s5, x, 5, w), _add_bit(s6, x, 6, w), _add_bit(s7, x, 7, w)
        found = (s0, s1, s2, s3, s4, s5, s6, s7)
        for bit in range(8):
            store(_cell(row, first + bit * REGISTER), 0, found[bit] * _DOWN[bit])


@device_function
def _add_stars(runs: Runs, tiles: Tiles, row: _Row) -> None:
    """Ratings in half steps, doubled."""
    for first in range(row.first, row.stop, tiles.batch):
        sums = _no_shorts()
        for link in range(first, min(first + tiles.batch, row.stop)):
            sums = sums + _load_shorts(tiles.lines, runs.offsets[link]) * runs.weights[link]
        store(tiles.sums, 0, _load_integers(tiles.sums, 0) + sums)
    _move_sums(tiles, row, _STAR_COLUMNS)


@device_function
def _add_values(runs: Runs, tiles: Tiles, row: _Row) -> None:
    a = b = c = d = simd.filled(row.cells, 0.0)
    if row.begun:
        a, b, c, d = load(_cell(row, 0), 0), load(_cell(row, 8), 0), load(_cell(row, 16), 0), load(_cell(row, 24), 0)
    for link in range(row.first, row.stop):
        line, weight = at(tiles.lines, runs.offsets[link]), runs.weights[link]
        a, b = a + load(line, 0) * weight, b + load(line, 8) * weight
        c, d = c + load(line, 16) * weight, d + load(line, 24) * weight
    found = (a, b, c, d)
    for band in range(4):
        store(_cell(row, band * LANES), 0, found[band])


def _filler(mark: Callable[..., None], add: Callable[..., None], width: int) -> Callable[..., None]:
    def fill(
        worker: int, graph: BipartiteIndex, scoring: ScoringTables, queue: WorkQueue, runs: Runs, shared: Tiles
    ) -> None:
        size = (runs.users + 1) * runs.line
        tiles = Tiles(
            shared.tasks,
            shared.plane,
            shared.batch,
            part(shared.lines, worker * size, size),
            part(shared.sums, worker * HEAD_BLOCK, HEAD_BLOCK),
            part(shared.offsets, worker * HEAD_BLOCK, HEAD_BLOCK),
        )
        for task in claim_rows(queue):
            left, top, bottom = tiles.tasks[3 * task], tiles.tasks[3 * task + 1], tiles.tasks[3 * task + 2]
            bands = at(scoring.band_starts, left // LANES)
            for chunk in range(runs.chunks):
                starts = at(runs.starts, chunk * graph.linked_count)
                for i in range(size):
                    tiles.lines[i] = 0
                for column in range(min(width, graph.linked_count - left)):
                    for link in range(starts[left + column], starts[left + column + 1]):
                        mark(runs, at(tiles.lines, runs.offsets[link]), column, np.int64(link))
                for rank in range(top, bottom):
                    cells = at(tiles.plane, rank * LANES)
                    first, stop = np.int64(starts[rank]), np.int64(starts[rank + 1])
                    for band in range(width // LANES if chunk else 0):
                        prefetch(at(cells, bands[band] + _ROWS_AHEAD * LANES))
                    if first < stop or chunk == 0:
                        add(runs, tiles, _Row(cells, bands, min(width, rank - left + 1), chunk > 0, first, stop))

    fill.__name__ = fill.__qualname__ = add.__name__.replace("_add", "fill")
    return fill


class TileKernel(NamedTuple):
    """A way to fill a plane by tiles."""

    kernel: Callable[..., None]
    columns: int
    plane: type[np.generic]
    element: type[np.generic]
    line: int
    weight: type[np.generic]
    scale: float
    """Of the weights."""
    caches: int
    """A tile may take this many of a core's caches: where a link costs little, changing tiles costs much."""
    link_time: float
    run_time: float
    """Rough nanoseconds, over HEAD_BLOCK columns."""


# fmt: off
COUNTS = TileKernel(_filler(_mark_count, _add_counts, HEAD_BLOCK), HEAD_BLOCK, plane=np.int32, element=np.int32,
              line=LANES, weight=np.int8, scale=1.0, caches=16, link_time=1.5, run_time=15)
WEIGHTS = TileKernel(_filler(_mark_bit, _add_weights, HEAD_BLOCK), HEAD_BLOCK, plane=np.float64, element=np.uint8,
               line=HEAD_BLOCK // 8, weight=np.float64, scale=_RAISE, caches=4, link_time=6, run_time=30)
STARS = TileKernel(_filler(_mark_value, _add_stars, _STAR_COLUMNS), _STAR_COLUMNS, plane=np.int32, element=np.int8,
             line=_STAR_COLUMNS, weight=np.int8, scale=2.0, caches=2, link_time=3, run_time=30)
VALUES = TileKernel(_filler(_mark_value, _add_values, _VALUE_COLUMNS), _VALUE_COLUMNS, plane=np.float64,
                    element=np.float64,
              line=_VALUE_COLUMNS, weight=np.float64, scale=1.0, caches=2, link_time=11, run_time=80)
