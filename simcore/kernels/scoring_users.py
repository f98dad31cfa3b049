"""The kernels for recommendation: a user's scores as a sum of rows, and what is read off those scores."""

from typing import NamedTuple

import numpy as np

from simcore.kernels import lanes
from simcore.kernels.compiling import inner
from simcore.kernels.lanes import LANES
from simcore.kernels.ordering import order_columns
from simcore.kernels.pointers import Pointer, as_integers, at, lowest_bit
from simcore.kernels.queueing import claim_batch
from simcore.kernels.records import PADDING, Array
from simcore.kernels.selecting import positions_reaching, safe_cut, select


class Rows(NamedTuple):
    """Sparse rows that may have gaps between them, and columns in any order."""

    starts: Array
    stops: Array
    columns: Array
    values: Array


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
def _own(desk: Desk, worker: int) -> Desk:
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
def _add_row(desk: Desk, rows: Rows, row: int, weight: float, size: int) -> int:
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
def _list_nonzero(desk: Desk, width: int) -> int:
    size = 0
    for first in range(0, width, 64):
        bits = 0
        for i in range(0, 64, LANES):
            bits |= lanes.bits_above(lanes.load(as_integers(desk.sums), first + i) & (2**63 - 1), 0) << i
        while bits:
            desk.listed[size] = first + lowest_bit(bits)
            size += 1
            bits &= bits - 1
    return size


def count_terms(worker: int, given: Pointer) -> None:
    """How many entries of `right` each row of `left` would add."""
    queue, left, row_of, right, terms = given[0]
    while True:
        batch = claim_batch(queue)
        if batch < 0:
            break
        for i in range(queue.cuts[batch], queue.cuts[batch + 1]):
            for place in range(left.starts[i], left.stops[i]):
                row = row_of[left.columns[place]]
                terms[i] += right.stops[row] - right.starts[row] if row >= 0 else 0


def multiply(worker: int, given: Pointer) -> None:
    """out = carried + left x right, without its zeros. The last product of a sum also drops `seen`, and rounds.

    Column a of `left` meets row `row_of[a]` of `right`. A row of `out` has room for one spare entry.
    """
    queue, desks, width, left, row_of, right, carried, terms, sweep_terms, last, seen, out = given[0]
    desk = _own(desks, worker)
    while True:
        batch = claim_batch(queue)
        if batch < 0:
            break
        for i in range(queue.cuts[batch], queue.cuts[batch + 1]):
            size = _add_row(desk, carried, i, 1.0, np.int64(-1 if terms[i] > sweep_terms else 0))
            for place in range(left.starts[i], left.stops[i]):
                row = row_of[left.columns[place]]
                if row >= 0:
                    size = _add_row(desk, right, np.int64(row), left.values[place], size)
            if last:
                for place in range(seen.starts[i], seen.stops[i]):
                    desk.sums[seen.columns[place]] = 0.0
            size, stop = _list_nonzero(desk, width) if size < 0 else size, out.starts[i]
            for j in range(size):
                column = desk.listed[j]
                value, desk.sums[column] = desk.sums[column], 0.0
                out.columns[stop], out.values[stop] = column, value
                stop += value != 0
            out.stops[i] = stop
            if last:
                # To 36 bits, by Veltkamp's split, so that sums which differ only by rounding tie.
                for place in range(out.starts[i], stop):
                    spread = out.values[place] * (2.0**17 + 1)
                    out.values[place] = spread - (spread - out.values[place])


def best_columns(worker: int, given: Pointer) -> None:
    """Each row's `length` largest positive values, by ascending column."""
    queue, desks, width, rows, length, columns, values = given[0]
    desk = _own(desks, worker)
    while True:
        batch = claim_batch(queue)
        if batch < 0:
            break
        for i in range(queue.cuts[batch], queue.cuts[batch + 1]):
            start = rows.starts[i]
            size = rows.stops[i] - start
            for j in range(size):
                desk.scores[j] = rows.values[start + j]
            kept = select(desk, size, True, at(rows.columns, start), length)[0]
            order_columns(desk, kept, width)
            for j in range(kept):
                columns[i * length + j] = desk.kept_columns[desk.order[j]]
                values[i * length + j] = desk.kept_scores[desk.order[j]]


def mid_ranks(worker: int, given: Pointer) -> None:
    """The position of each target among its row's `candidates`, of which those not held score 0."""
    queue, desks, rows, candidates, targets, ranks = given[0]
    desk = _own(desks, worker)
    while True:
        batch = claim_batch(queue)
        if batch < 0:
            break
        for i in range(queue.cuts[batch], queue.cuts[batch + 1]):
            size = rows.stops[i] - rows.starts[i]
            columns, values = at(rows.columns, rows.starts[i]), at(rows.values, rows.starts[i])
            positive = 0
            for j in range(size):
                desk.sums[columns[j]] = values[j]
                desk.scores[j] = values[j]
                positive += values[j] > 0
            zeros = candidates[i] - size
            # Most targets stand near the top, and need to be compared only with the few scores there.
            keys = as_integers(desk.scores)
            for j in range(PADDING):
                keys[size + j] = 0
            cut = safe_cut(keys, size, np.int64(max(1, size // 16)), as_integers(desk.kept_scores))
            near_top = positions_reaching(keys, size, cut, size, desk.listed)
            for j in range(near_top):
                desk.kept_scores[j] = values[desk.listed[j]]
            for place in range(targets.starts[i], targets.stops[i]):
                score = desk.sums[targets.columns[place]]
                halves = 2 * positive + zeros  # a score above counts two halves, an equal one one
                if score != 0:
                    halves = 2 * zeros * (score < 0)
                    rivals, count = values, size
                    if as_integers(desk.sums)[targets.columns[place]] >= cut:
                        rivals, count = desk.kept_scores, near_top
                    for j in range(count):
                        halves += np.int64(rivals[j] > score) + np.int64(rivals[j] >= score)
                ranks[place] = (halves + 1) / 2
            for j in range(size):
                desk.sums[columns[j]] = 0.0


def strongest_terms(worker: int, given: Pointer) -> None:
    """For each listed column, keeps the `count` largest positive terms of its sum, and the rows they came from."""
    queue, desks, left, row_of, right, length, listed, count, sources, terms = given[0]
    desk = _own(desks, worker)
    while True:
        batch = claim_batch(queue)
        if batch < 0:
            break
        for i in range(queue.cuts[batch], queue.cuts[batch + 1]):
            for j in range(i * length, (i + 1) * length):
                if listed[j] >= 0:
                    desk.sums[listed[j]] = j + 1.0
            for place in range(left.starts[i], left.stops[i]):
                row = row_of[left.columns[place]]
                if row < 0:
                    continue
                for entry in range(right.starts[row], right.stops[row]):
                    stop = np.int64(desk.sums[right.columns[entry]]) * count
                    if stop and right.values[entry] > terms[stop - 1]:
                        slot = stop - 1
                        while slot > stop - count and right.values[entry] > terms[slot - 1]:
                            terms[slot], sources[slot] = terms[slot - 1], sources[slot - 1]
                            slot -= 1
                        terms[slot], sources[slot] = right.values[entry], left.columns[place]
            for j in range(i * length, (i + 1) * length):
                if listed[j] >= 0:
                    desk.sums[listed[j]] = 0.0
