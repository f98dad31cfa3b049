"""A user's scores, as a sum of rows."""

from typing import NamedTuple

import numpy as np

from simcore.kernels.jit import lanes
from simcore.kernels.jit.batches import Queue, claimed
from simcore.kernels.jit.compiler import inner
from simcore.kernels.jit.lanes import LANES
from simcore.kernels.jit.pointers import Pointer, as_integers, at, move
from simcore.kernels.rows.arguments import Array
from simcore.kernels.rows.top_k import list_bits


class RowSpans(NamedTuple):
    """Sparse rows that may have gaps between them, and columns in any order."""

    starts: Array
    stops: Array
    columns: Array
    values: Array


class Product(NamedTuple):
    """As in fallback/products.py, with empty rows for what is left out."""

    left: RowSpans
    row_of: Array
    right: RowSpans
    carried: RowSpans
    spreads: bool
    """Whether there is a `further` step."""
    further: RowSpans
    seen: RowSpans
    inner_width: int
    """The columns of `right`."""
    width: int
    sweep_share: int
    """A sum with more terms than this many 1024ths of its width is swept; one with fewer is listed."""


class Desk(NamedTuple):
    """Each worker's own rows, of `stride` elements. Kernels leave `sums` and `marks` zero."""

    stride: int
    sums: Array
    listed: Array
    scores: Array
    kept_scores: Array
    kept_columns: Array
    order: Array
    spare: Array
    marks: Array


@inner
def own_desk(desk: Desk, worker: int) -> Desk:
    row = worker * desk.stride
    return Desk(
        desk.stride,
        at(desk.sums, row),
        at(desk.listed, row),
        at(desk.scores, row),
        at(desk.kept_scores, row),
        at(desk.kept_columns, row),
        at(desk.order, row),
        at(desk.spare, row),
        at(desk.marks, row // 16),
    )


@inner
def _add_row(desk: Desk, rows: RowSpans, row: int, weight: float, size: int) -> int:
    """With a `size` of 0 or more, also lists the columns that were 0, and returns the new size."""
    columns, values, sums = rows.columns, rows.values, desk.sums
    if size < 0:
        for place in range(rows.starts[row], rows.stops[row]):
            sums[columns[place]] += weight * values[place]
        return size
    for place in range(rows.starts[row], rows.stops[row]):
        column = columns[place]
        before = sums[column]
        desk.listed[size] = column
        size += before == 0
        sums[column] = before + weight * values[place]
    return size


@inner
def _collect(desk: Desk, size: int, width: int) -> int:
    """Leaves the sums that are not 0 in `listed` and `scores`, and returns their number. `size` is `_add_row`'s."""
    found = 0
    if size < 0:
        for first in range(0, width, 64):
            bits = 0
            for i in range(0, 64, LANES):
                bits |= lanes.bits_above(lanes.load(as_integers(desk.sums), first + i) & (2**63 - 1), 0) << i
            found += list_bits(bits, first, at(desk.listed, found))
        for i in range(found):
            desk.scores[i] = desk.sums[desk.listed[i]]
        return found
    for i in range(size):  # a sum that came back to 0 on the way is listed twice
        column = desk.listed[i]
        value, desk.sums[column] = desk.sums[column], 0.0
        desk.listed[found], desk.scores[found] = column, value
        found += value != 0
    for i in range(found):
        desk.sums[desk.listed[i]] = desk.scores[i]
    return found


@inner
def clear(desk: Desk, size: int, width: int) -> None:
    if 8 * size > width:
        for column in range(width):
            desk.sums[column] = 0.0
    else:
        for i in range(size):
            desk.sums[desk.listed[i]] = 0.0


@inner
def _terms(product: Product, user: int) -> int:
    left, right = product.left, product.right
    terms = product.carried.stops[user] - product.carried.starts[user]
    for place in range(left.starts[user], left.stops[user]):
        row = product.row_of[left.columns[place]]
        terms += right.stops[row] - right.starts[row] if row >= 0 else 0
    return terms


@inner
def _first_size(product: Product, terms: int, width: int) -> int:
    return -1 if 1024 * terms > product.sweep_share * width else 0


@inner
def _add_left(desk: Desk, product: Product, user: int) -> int:
    left, size = product.left, _first_size(product, _terms(product, user), product.inner_width)
    size = _add_row(desk, product.carried, user, 1.0, size)
    for place in range(left.starts[user], left.stops[user]):
        row = product.row_of[left.columns[place]]
        if row >= 0:
            size = _add_row(desk, product.right, np.int64(row), left.values[place], size)
    return size


@inner
def _add_further(desk: Desk, product: Product, reached: int) -> int:
    clear(desk, reached, product.inner_width)
    rows, further, terms = desk.order, product.further, 0
    for i in range(reached):
        rows[i] = row = desk.listed[i]
        terms += further.stops[row] - further.starts[row]
    size = _first_size(product, terms, product.width)
    for i in range(reached):
        size = _add_row(desk, further, np.int64(rows[i]), desk.scores[i], size)
    return size


@inner
def rounded(value: float) -> float:
    """To 36 bits, by Veltkamp's split, so that sums which differ only by rounding tie."""
    spread = value * (2.0**17 + 1)
    return spread - (spread - value)


@inner
def score_user(desk: Desk, product: Product, user: int) -> int:
    """Fills `listed` and `scores`, and returns their length. `sums` keeps the scores, unrounded, until `clear`."""
    size = _add_left(desk, product, user)
    if product.spreads:
        size = _add_further(desk, product, _collect(desk, size, product.inner_width))
    for place in range(product.seen.starts[user], product.seen.stops[user]):
        desk.sums[product.seen.columns[place]] = 0.0
    size = _collect(desk, size, product.width)
    for i in range(size):
        desk.scores[i] = rounded(desk.scores[i])
    return size


def count_terms(worker: int, queue: Queue, product: Product, terms: Pointer) -> None:
    for user in claimed(queue):
        terms[user] = _terms(product, user)


def carry(worker: int, queue: Queue, desks: Desk, product: Product, out: RowSpans) -> None:
    """out = carried + left x right, without its zeros."""
    desk = own_desk(desks, worker)
    for user in claimed(queue):
        size = _collect(desk, _add_left(desk, product, user), product.width)
        move(at(out.columns, out.starts[user]), desk.listed, size)
        move(at(out.values, out.starts[user]), desk.scores, size)
        out.stops[user] = out.starts[user] + size
        clear(desk, size, product.width)
