"""A user's scores, as a sum of rows. Every path adds a column's terms in the order of the user's objects."""

from typing import NamedTuple

import numpy as np

from simcore.kernels.jit import simd
from simcore.kernels.jit.compiler import device_function
from simcore.kernels.jit.launcher import WorkQueue, claim_rows
from simcore.kernels.jit.pointers import Pointer, as_integers, at, part, per_cache_line, prefetch
from simcore.kernels.jit.simd import LANES, load, store
from simcore.kernels.rows.arguments import Array
from simcore.kernels.rows.top_k import list_bits
from simcore_fallback.links import Csr
from simcore_fallback.user_scoring import ColumnBlock, ScoreTerms

TILE = 4 * LANES
# Scans read whole blocks of this many scores, so that many zeros follow the last.
BLOCK = 64
# On a large network each relay's list is a miss in the cache, so it is fetched this many relays early.
_AHEAD = 6


class UserWorkspace(NamedTuple):
    """Each worker's own rows, of `stride` elements. Kernels leave `sums` zero."""

    stride: int
    sweep_share: float
    """A sum with more terms than this share of its width is read whole; one with fewer lists its columns."""
    sums: Array
    scores: Array
    kept: Array
    listed: Array
    places: Array
    tile_stride: int
    tile_sums: Array
    """For a dense panel, the sums of the queue's users, which `sum_tiles` has made."""


class UserScores(NamedTuple):
    by_column: Pointer
    values: Pointer
    """The scores that may not be 0: all of `by_column` if `swept`, else those of the workspace's `listed` columns."""
    size: int
    swept: bool
    unseen: int
    """How many of the panel's columns are in the user's ranking."""


@device_function
def get_worker_rows(work: UserWorkspace, worker: int) -> UserWorkspace:
    first, size = worker * work.stride, work.stride
    return UserWorkspace(
        size,
        work.sweep_share,
        part(work.sums, first, size),
        part(work.scores, first, size),
        part(work.kept, first, size),
        part(work.listed, first, size),
        part(work.places, first, size),
        work.tile_stride,
        work.tile_sums,
    )


@device_function
def pad(values: Pointer, size: int) -> None:
    for i in range(0, BLOCK, LANES):
        store(values, size + i, 0)


@device_function
def round_score(value: float) -> float:
    """To 36 bits, by Veltkamp's split, so that sums which differ only by rounding tie. Takes lanes too."""
    spread = value * (2.0**17 + 1)
    return spread - (spread - value)


@device_function
def _collect(work: UserWorkspace, size: int, width: int) -> int:
    """Leaves the sums that are not 0 in `listed` and `scores`, and returns their number. A negative `size` sweeps."""
    found = 0
    if size < 0:
        for first in range(0, width, BLOCK):
            bits = 0
            for i in range(0, BLOCK, LANES):
                bits |= simd.bits_above(load(as_integers(work.sums), first + i) & (2**63 - 1), 0) << i
            if bits:
                found += list_bits(bits, first, at(work.listed, found))
        size, found = found, 0
    for i in range(size):  # a sum that came back to 0 on the way is listed twice
        column = work.listed[i]
        value, work.sums[column] = work.sums[column], 0.0
        work.listed[found], work.scores[found] = column, value
        found += value != 0
    return found


@device_function
def _first_size(work: UserWorkspace, terms: int, width: int) -> int:
    return -1 if terms > work.sweep_share * width else 0


@device_function
def _add_rows(work: UserWorkspace, had: Csr, user: int, panel: ColumnBlock) -> int:
    """Returns how many columns it listed, or -1 if there were too many terms for that to pay."""
    starts, columns, values, sums, terms = panel.rows.indptr, panel.rows.indices, panel.rows.data, work.sums, 0
    for place in range(had.indptr[user], had.indptr[user + 1]):
        row = panel.row_of[had.indices[place]]
        terms += starts[row + 1] - starts[row]
        prefetch(at(columns, starts[row]))
        prefetch(at(values, starts[row]))
    size = _first_size(work, terms, panel.user_count if panel.user_count else panel.width)
    for place in range(had.indptr[user], had.indptr[user + 1]):
        row, weight = panel.row_of[had.indices[place]], had.data[place]
        if size < 0:
            for entry in range(starts[row], starts[row + 1]):
                sums[columns[entry]] += weight * values[entry]
            continue
        for entry in range(starts[row], starts[row + 1]):
            column = columns[entry]
            before = sums[column]
            work.listed[size] = column
            size += before == 0
            sums[column] = before + weight * values[entry]
    return size


@device_function
def _pass_on(work: UserWorkspace, had: Csr, user: int, panel: ColumnBlock, size: int) -> int:
    """From the relays' sums to the objects'. What an object sent is taken off what comes back to it."""
    first, stop, rows, sums = had.indptr[user], had.indptr[user + 1], panel.rows, work.sums
    for place in range(first, stop):
        row, weight, total = panel.row_of[had.indices[place]], had.data[place], 0.0
        for entry in range(rows.indptr[row], rows.indptr[row + 1]):
            total += sums[rows.indices[entry]] - weight * rows.data[entry]
        work.kept[place - first] = total
    reached, starts, columns, terms = (
        _collect(work, size, panel.user_count),
        panel.user_objects.indptr,
        panel.user_objects.indices,
        0,
    )
    for i in range(reached):
        work.places[i] = relay = work.listed[i]
        terms += starts[relay + 1] - starts[relay]
    size = _first_size(work, terms, panel.width)
    for i in range(reached):
        relay, amount = work.places[i], work.scores[i]
        prefetch(at(starts, work.places[min(i + 2 * _AHEAD, reached - 1)]))
        coming = at(columns, starts[work.places[min(i + _AHEAD, reached - 1)]])
        for line in range(4):
            prefetch(at(coming, line * per_cache_line(columns)))
        if size < 0:
            for entry in range(starts[relay], starts[relay + 1]):
                sums[columns[entry]] += amount
            continue
        for entry in range(starts[relay], starts[relay + 1]):
            column = columns[entry]
            work.listed[size] = column
            size += sums[column] == 0
            sums[column] += amount
    for place in range(first, stop):
        sums[had.indices[place]] = work.kept[place - first]
    return size


@device_function
def score_user(work: UserWorkspace, product: ScoreTerms, user: int, position: int) -> UserScores:
    """`position` is the user's in the queue. Call `clear` when done with the scores."""
    panel, sums, size = product.block, work.sums, -1
    if work.tile_stride:
        sums = part(work.tile_sums, position * work.tile_stride, work.tile_stride)
        if panel.tiled_count:
            for i in range(panel.tiled_count):
                work.sums[panel.tiled[i]] = sums[i]
            sums = work.sums
    else:
        size = _add_rows(work, product.history, user, panel)
        if panel.user_count:
            size = _pass_on(work, product.history, user, panel, size)
    width, factors, unseen = panel.width, at(product.factors, panel.first), panel.width
    for place in range(product.excluded.indptr[user], product.excluded.indptr[user + 1]):
        column = product.excluded.indices[place] - panel.first
        if 0 <= column < width:
            sums[column] = 0.0
            unseen -= 1
    if size < 0:
        for column in range(width):
            sums[column] = round_score(sums[column] * factors[column])
        pad(sums, width)
        return UserScores(sums, sums, width, width >= 0, unseen)
    size = _collect(work, size, width)
    for i in range(size):
        column = work.listed[i]
        sums[column] = work.scores[i] = round_score(work.scores[i] * factors[column])
    pad(work.scores, size)
    return UserScores(sums, work.scores, size, width < 0, unseen)


@device_function
def clear_scores(work: UserWorkspace, scores: UserScores) -> None:
    if not scores.swept:
        for i in range(scores.size):
            work.sums[work.listed[i]] = 0.0
    else:
        for column in range(scores.size):
            scores.by_column[column] = 0.0


def sum_tiles(
    worker: int, queue: WorkQueue, had: Csr, tiles: Pointer, height: int, users: int, work: UserWorkspace
) -> None:
    """All users go over one tile while it is in the cache, and a user's sums stay in registers.

    The columns of `had` are rows of the tiles.
    """
    for number in claim_rows(queue):
        tile = part(tiles, number * height * TILE, height * TILE)
        for user in range(users):
            a = b = c = d = simd.filled(tile, 0.0)
            for place in range(had.indptr[user], had.indptr[user + 1]):
                row, weight = np.int64(had.indices[place]) * TILE, had.data[place]
                a, b = a + load(tile, row) * weight, b + load(tile, row + LANES) * weight
                c, d = c + load(tile, row + 2 * LANES) * weight, d + load(tile, row + 3 * LANES) * weight
            first = user * work.tile_stride + number * TILE
            store(work.tile_sums, first, a)
            store(work.tile_sums, first + LANES, b)
            store(work.tile_sums, first + 2 * LANES, c)
            store(work.tile_sums, first + 3 * LANES, d)


def fill_tiles(worker: int, queue: WorkQueue, strip: Csr, by_target: bool, panel: ColumnBlock, height: int) -> None:
    """Copies what the panel holds of a strip of rows, or of columns. The queue names their objects."""
    for index in claim_rows(queue):
        own = queue.rows[index]
        for entry in range(strip.indptr[index], strip.indptr[index + 1]):
            other = np.int64(strip.indices[entry])
            row, column = panel.row_of[other if by_target else own], (own if by_target else other) - panel.first
            if 0 <= column < panel.width and row < height - 1:
                panel.tiles[(column // TILE * height + row) * TILE + column % TILE] = strip.data[entry]
