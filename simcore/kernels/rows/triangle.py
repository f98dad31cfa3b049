"""The sums of every pair that has a popular object, each gathered once and held.

Popular objects cause nearly all the work of a dense network. Their pairs form the first columns of a triangle: a
row holds the columns that rank before it. It is filled a tile of columns at a time. The tile's links are laid out
densely for as many users as fit a cache, and every row adds up its users' lines as vectors. Users are added in
ascending order, and a missing link adds 0, so the sums have the bits that walking the lists gives.

The triangle is stored in bands of LANES columns, so that a row can be read across and a column downwards.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from simcore.kernels.jit import lanes
from simcore.kernels.jit.batches import Queue, claimed
from simcore.kernels.jit.compiler import inner
from simcore.kernels.jit.lanes import LANES, REGISTER, Lanes, load, store
from simcore.kernels.jit.pointers import Pointer, at, lowest_bit, part, per_cache_line, prefetch
from simcore.kernels.rows.arguments import (
    AHEAD,
    HEAD_BLOCK,
    MIRROR,
    OTHER,
    SUM_FIELDS,
    Array,
    Graph,
    Scoring,
    Workspace,
)
from simcore.kernels.rows.bit_counts import count_block
from simcore.kernels.rows.sums import weight_at

_STAR_COLUMNS = 16 * REGISTER
_load_shorts, _load_integers = lanes.loader(_STAR_COLUMNS, np.int16), lanes.loader(_STAR_COLUMNS, np.int32)
_no_shorts = lanes.zeros(_STAR_COLUMNS, np.int16)
_load_bytes, _load_doubles = lanes.loader(REGISTER, np.int64), lanes.loader(REGISTER)
# Bit j of an exponent, alone, is the double 2^(2^j - 1023). Weights are raised so that no product underflows.
_RAISE = 2.0**600
_UP = tuple(2.0 ** (2**j - 1023) * _RAISE for j in range(8))
_DOWN = tuple(1 / each for each in _UP)


class Tiles(NamedTuple):
    """One plane of the triangle, and each worker's room to fill it."""

    tasks: Array
    """Three numbers each: a tile's first column, and the ranks from and up to which it is added."""
    sum_index: int
    plane: Array
    line: int
    """The elements of `lines` that one user takes."""
    users: int
    """How many users are laid out at once. One more line stays 0."""
    batch: int
    """How many users are added at once."""
    lines: Array
    places: Array
    """How far each object's list of users has been read: for the tile's columns, and then for its rows."""
    sums: Array
    offsets: Array
    weights: Array
    stars: Array
    """Twice each rating, in the order of the objects' lists."""


@inner
def _mark_count(tiles: Tiles, line: Pointer, column: int, place: int) -> None:
    line[column & 7] |= 1 << (column >> 3)  # as `count_block` expects


@inner
def _mark_bit(tiles: Tiles, line: Pointer, column: int, place: int) -> None:
    run, lane = divmod(column, REGISTER)
    line[(run >> 3) * REGISTER + lane] |= 1 << (run & 7)


@inner
def _mark_stars(tiles: Tiles, line: Pointer, column: int, place: int) -> None:
    line[column] = tiles.stars[place]


@inner
def _add_counts(graph: Graph, scoring: Scoring, tiles: Tiles, place: int, size: int, columns: int) -> None:
    store(tiles.offsets, size, tiles.users * tiles.line)
    count_block(tiles.lines, tiles.offsets, size, tiles.sums)


@inner
def _add_bit(sums: Lanes, exponents: Lanes, bit: int, weight: float) -> Lanes:
    return lanes.add_exact_product(sums, lanes.as_doubles(exponents & (1 << (52 + bit))), weight)


@inner
def _add_weights(graph: Graph, scoring: Scoring, tiles: Tiles, place: int, size: int, columns: int) -> None:
    """A byte of bits is moved into a double's exponent, where each bit alone is a power of two, or 0.

    One multiply-add then adds the weight where the bit is set. The sums are scaled by that power, which is exact.
    """
    parts = at(scoring.sums, tiles.sum_index * SUM_FIELDS)
    for i in range(size):
        tiles.weights[i] = _RAISE * weight_at(graph, scoring, parts, place + i)
    for first in range(0, columns, 8 * REGISTER):
        sums, bits = at(tiles.sums, first), at(tiles.lines, first >> 3)
        s0, s1, s2, s3 = _raised(sums, 0), _raised(sums, 1), _raised(sums, 2), _raised(sums, 3)
        s4, s5, s6, s7 = _raised(sums, 4), _raised(sums, 5), _raised(sums, 6), _raised(sums, 7)
        for i in range(size):
            x, w = _load_bytes(bits, tiles.offsets[i]) << 52, tiles.weights[i]
            s0, s1, s2, s3 = _add_bit(s0, x, 0, w), _add_bit(s1, x, 1, w), _add_bit(s2, x, 2, w), _add_bit(s3, x, 3, w)
            s4, s5, s6, s7 = _add_bit(s4, x, 4, w), _add_bit(s5, x, 5, w), _add_bit(s6, x, 6, w), _add_bit(s7, x, 7, w)
        found = (s0, s1, s2, s3, s4, s5, s6, s7)
        for bit in range(8):
            store(sums, bit * REGISTER, found[bit] * _DOWN[bit])


@inner
def _raised(sums: Pointer, bit: int) -> Lanes:
    return _load_doubles(sums, bit * REGISTER) * _UP[bit]


@inner
def _add_stars(graph: Graph, scoring: Scoring, tiles: Tiles, place: int, size: int, columns: int) -> None:
    """Ratings in half steps, doubled. A batch of their products fits 16 bits."""
    for i in range(size):
        tiles.weights[i] = tiles.stars[place + i]
    for first in range(0, columns, _STAR_COLUMNS):
        sums = _no_shorts()
        for i in range(size):
            sums = sums + _load_shorts(tiles.lines, tiles.offsets[i] + first) * tiles.weights[i]
        store(tiles.sums, first, _load_integers(tiles.sums, first) + sums)


@inner
def _own_tiles(graph: Graph, tiles: Tiles, worker: int) -> Tiles:
    lines, places = (tiles.users + 1) * tiles.line, HEAD_BLOCK + graph.linked_count
    return Tiles(
        tiles.tasks,
        tiles.sum_index,
        tiles.plane,
        tiles.line,
        tiles.users,
        tiles.batch,
        part(tiles.lines, worker * lines, lines),
        part(tiles.places, worker * places, places),
        part(tiles.sums, worker * HEAD_BLOCK, HEAD_BLOCK),
        part(tiles.offsets, worker * HEAD_BLOCK, HEAD_BLOCK),
        part(tiles.weights, worker * HEAD_BLOCK, HEAD_BLOCK),
        tiles.stars,
    )


@inner
def _advance(graph: Graph, places: Pointer, rank: int, first_user: int, stop_user: int) -> tuple[Any, Any]:
    """The places of this rank's users below `stop_user` that have not been read."""
    row = graph.object_at[rank]
    first, stop = np.int64(places[0]) if first_user else graph.object_starts[row], graph.object_starts[row + 1]
    if stop_user < graph.user_count:
        end, stop = stop, first
        while stop + LANES <= end and graph.object_users[stop + LANES - 1] < stop_user:
            stop += LANES
        stop = min(end, stop + lowest_bit(lanes.bits_above(load(graph.object_users, stop), stop_user - 1)))
    places[0] = stop
    return first, stop


@inner
def _fetch_users(graph: Graph, tiles: Tiles, place: int, size: int) -> None:
    for offset in range(0, size, per_cache_line(graph.object_users)):
        prefetch(at(graph.object_users, place + offset))
    prefetch(at(tiles.stars, place))


def _filler(mark: Callable[..., None], add: Callable[..., None], line_size: int) -> Callable[..., None]:
    def fill(worker: int, graph: Graph, scoring: Scoring, queue: Queue, shared: Tiles) -> None:
        tiles = _own_tiles(graph, shared, worker)
        for task in claimed(queue):
            left, top, bottom = tiles.tasks[3 * task], tiles.tasks[3 * task + 1], tiles.tasks[3 * task + 2]
            bands = at(scoring.band_starts, left // LANES)
            for first_user in range(0, graph.user_count, tiles.users):
                stop_user = first_user + tiles.users
                for i in range(tiles.users * tiles.line):
                    tiles.lines[i] = 0
                for column in range(min(HEAD_BLOCK, graph.linked_count - left)):
                    first, stop = _advance(graph, at(tiles.places, column), left + column, first_user, stop_user)
                    for place in range(first, stop):
                        line = at(tiles.lines, (graph.object_users[place] - first_user) * tiles.line)
                        mark(tiles, line, column, place)
                for rank in range(top, bottom):
                    coming = min(rank + 2, bottom - 1)
                    place = (
                        tiles.places[HEAD_BLOCK + coming]
                        if first_user
                        else graph.object_starts[graph.object_at[coming]]
                    )
                    _fetch_users(graph, tiles, place, 64)
                    first, stop = _advance(graph, at(tiles.places, HEAD_BLOCK + rank), rank, first_user, stop_user)
                    if first_user and first == stop:
                        continue
                    band_count = min(HEAD_BLOCK, rank - left + LANES) >> 3
                    for band in range(band_count):
                        so_far = lanes.filled(tiles.sums, 0)
                        if first_user:
                            so_far = load(tiles.plane, bands[band] + rank * LANES)
                        store(tiles.sums, band * LANES, so_far)
                    while first < stop:
                        size = min(tiles.batch, stop - first)
                        for i in range(size):
                            tiles.offsets[i] = start = (graph.object_users[first + i] - first_user) * line_size
                            for offset in range(0, line_size, per_cache_line(tiles.lines)):
                                prefetch(at(tiles.lines, start + offset))
                        _fetch_users(graph, tiles, first + size, min(size, stop - first - size))
                        add(graph, scoring, tiles, first, size, band_count * LANES)
                        first += size
                    for band in range(band_count):
                        store(tiles.plane, bands[band] + rank * LANES, load(tiles.sums, band * LANES))

    fill.__name__ = fill.__qualname__ = add.__name__.replace("_add", "fill")
    return fill


class Kind(NamedTuple):
    """A way to fill a plane by tiles."""

    kernel: Callable[..., None]
    plane: type[np.generic]
    element: type[np.generic]
    line: int
    weight: type[np.generic]
    caches: int
    """A tile may take this many of a core's caches: where a link costs little, changing tiles costs much."""
    nanoseconds: float
    """Roughly, for one link and one tile."""


COUNTS = Kind(_filler(_mark_count, _add_counts, LANES), np.int32, np.int32, LANES, np.int8, 16, 1.5)
WEIGHTS = Kind(
    _filler(_mark_bit, _add_weights, HEAD_BLOCK // 8), np.float64, np.uint8, HEAD_BLOCK // 8, np.float64, 1, 7
)
STARS = Kind(_filler(_mark_stars, _add_stars, HEAD_BLOCK), np.int32, np.int8, HEAD_BLOCK, np.int16, 64, 4)


def sort_heads(
    worker: int, cuts: Pointer, graph: Graph, scoring: Scoring, rows: int, ends: Pointer, stops: Pointer
) -> None:
    """Puts each user's links into the triangle's columns behind the user's tail, by rank.

    `ends` starts as the tails' stops. `stops` gets, for each place, where its user's more popular objects end.
    """
    for rank in range(min(scoring.triangle_width, graph.linked_count)):
        row = graph.object_at[rank]
        for place in range(graph.object_starts[row], graph.object_starts[row + 1]):
            user = graph.object_users[place]
            if cuts[worker] <= user < cuts[worker + 1]:
                stops[place] = link = ends[user]
                ends[user], graph.tail_ranks[link] = link + 1, rank
                for first in range(0, rows * graph.link_count, graph.link_count):
                    scoring.tail_values[first + link] = scoring.place_values[first + place]


def fill_by_walking(
    worker: int, graph: Graph, scoring: Scoring, queue: Queue, index: int, stops: Pointer, rows: Pointer
) -> None:
    """For values that no tile can hold compactly. The queue has ranks."""
    parts, ranks, users = at(scoring.sums, index * SUM_FIELDS), graph.tail_ranks, graph.object_users
    values, plane = (
        at(scoring.tail_values, parts[OTHER] * graph.link_count),
        at(scoring.float_planes, index * scoring.plane_size),
    )
    sums, ends = part(rows, worker * scoring.stride, scoring.stride), at(graph.user_starts, 1)
    for position in claimed(queue):
        rank = queue.rows[position]
        row, inside = graph.object_at[rank], rank < scoring.triangle_width
        last = graph.object_starts[row + 1] - 1
        for place in range(graph.object_starts[row], last + 1):
            coming = min(place + 2, last)
            prefetch(at(graph.tail_stops, users[place + AHEAD]))
            for link in range(graph.tail_stops[users[coming]], stops[coming] if inside else ends[users[coming]], 16):
                prefetch(at(ranks, link))
                prefetch(at(values, link))
                prefetch(at(values, link + 8))
            weight = weight_at(graph, scoring, parts, place)
            for link in range(graph.tail_stops[users[place]], stops[place] if inside else ends[users[place]]):
                sums[ranks[link]] += weight * values[link]
        for band in range(min(rank + LANES, scoring.triangle_width) >> 3):
            store(plane, scoring.band_starts[band] + rank * LANES, load(sums, band * LANES))
            store(sums, band * LANES, 0)


@inner
def _read_across(scoring: Scoring, plane: Pointer, rank: int, unit: float, out: Pointer) -> None:
    for band in range(min((rank >> 3) + 1, scoring.triangle_width >> 3)):
        first = scoring.band_starts[band] + rank * LANES
        store(out, band * LANES, lanes.converted(load(plane, first), out) * unit)


@inner
def read_counts_before(scoring: Scoring, rank: int, counts: Pointer) -> None:
    """Those with the ranks before this one, which lies within the triangle's width, and with a few after it."""
    _read_across(scoring, scoring.integer_planes, rank, 1, counts)


@inner
def _read(graph: Graph, scoring: Scoring, across: Pointer, down: Pointer, rank: int, unit: float, out: Pointer) -> None:
    _read_across(scoring, across, rank, unit, out)
    if rank < scoring.triangle_width:
        column = at(down, scoring.band_starts[rank >> 3] + (rank & 7))
        for other in range(rank + 1, graph.linked_count):
            out[other] = column[other * LANES] * unit


@inner
def read_triangle(graph: Graph, scoring: Scoring, work: Workspace, rank: int) -> None:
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
