"""Finds a row's k largest scores without a heap or a sort.

Scores are compared as integers. The k-th largest of a few hundred lane maxima is a cut that at least k
scores reach, and few more do. Among those, bisection by counting finds the exact cut, and then, among
scores equal to it, the last column that gets in.

Puts distinct columns in ascending order, with no comparison that a processor could mispredict.
"""

import numpy as np

from simcore.kernels.jit import simd
from simcore.kernels.jit.compiler import device_function
from simcore.kernels.jit.pointers import Pointer, as_integers, at, count_bits, lowest_bit
from simcore.kernels.jit.simd import CAN_COMPRESS, LANES, WIDE, filled_wide, load, load_wide, store
from simcore.kernels.rows.arguments import PADDING, RowWorkspace

EVERY_COLUMN = 2**31 - 1


@device_function
def _cut(keys: Pointer, size: int, k: int, slack: int) -> tuple[int, int]:
    """A positive key that at least k keys reach, or 1 if there is none; and how many reach it.

    It is the k-th largest, unless one is met on the way that at most k + slack reach. No key is negative.
    """
    store(keys, size, filled_wide(keys, 0))
    low, high, middle, reached = 1, -1, 1, 0
    while True:
        # As unsigned numbers, the smallest difference leads to the next key up, the largest to the next down.
        short = down = top = filled_wide(keys, 0)
        up = filled_wide(keys, -1)
        for i in range(0, size, WIDE):
            difference = load_wide(keys, i) - middle
            short = short + simd.below(difference, 0)
            up, down = simd.smaller_unsigned(up, difference), simd.larger_unsigned(down, difference)
        count = -(-size // WIDE) * WIDE - simd.total(short)
        if high < 0:
            if count <= k + slack:
                return 1, count
            for i in range(0, size, WIDE):
                top = simd.larger(top, load_wide(keys, i))
            high = simd.largest(top)
        enough = count >= k
        low = middle + simd.smallest_unsigned(up) if enough else low
        high = high if enough else middle + simd.largest_unsigned(down)
        reached = count if enough else reached
        if low >= high or reached <= k + slack:
            return low, reached
        middle = high - ((high - low) >> 1)


@device_function
def lower_bound_of_kth(keys: Pointer, size: int, k: int, maxima: Pointer) -> int:
    """A key that at least k keys reach, or 1. The keys are followed by PADDING zeros."""
    groups = (2 * k + 31) // 32 * 32
    if size <= k + k // 2:
        return 1
    if size < 2 * groups:  # each key is a group by itself
        groups = (size + WIDE - 1) // WIDE * WIDE
    for i in range(0, groups, WIDE):
        store(maxima, i, filled_wide(maxima, 0))
    for first in range(0, size, groups):
        for i in range(0, min(groups, size - first), WIDE):
            store(maxima, i, simd.larger(load_wide(maxima, i), load_wide(keys, first + i)))
    return _cut(maxima, groups, k, k // 8)[0]


def _compress(bits: int, first: int, positions: Pointer) -> bool:
    store(positions, 0, simd.first_set_bits(bits) + first)
    return True


_list_sixteen = device_function(_compress if CAN_COMPRESS else lambda bits, first, positions: False)


@device_function
def list_bits(bits: int, first: int, positions: Pointer) -> int:
    """Writes `first` plus the position of each set bit, and up to 16 spare ones, which spare most branches."""
    count, written = count_bits(bits), 0
    if count <= 16 and _list_sixteen(bits, first, positions):
        return count
    while True:
        for i in range(4):
            positions[written + i] = first + lowest_bit(bits)
            bits &= bits - 1
        written += 4
        if bits == 0:
            return count


@device_function
def positions_reaching(keys: Pointer, size: int, cut: int, enough: int, positions: Pointer) -> int:
    """Once there are `enough`, those that only equal the cut may be passed over."""
    found = 0
    for first in range(0, size, 64):
        bits, bound = 0, cut - np.int64(found < enough)
        for i in range(0, 64, WIDE):
            bits |= simd.bits_above(load_wide(keys, first + i), bound) << i
        found += list_bits(bits, first, at(positions, found))
    return found


def _keep_by_lanes(keys: Pointer, columns: Pointer, size: int, cut: int, last: int, work: RowWorkspace) -> int:
    kept = 0
    for i in range(0, size, LANES):
        some, theirs = load(keys, i), load(columns, i)
        bits = simd.bits_above(some, cut) | (simd.bits_above(some, cut - 1) & ~simd.bits_above(theirs, last))
        store(as_integers(work.kept_scores), kept, simd.compress(some, bits))
        store(work.kept_columns, kept, simd.compress(theirs, bits))
        kept += count_bits(bits)
    return kept


def _keep_one_by_one(keys: Pointer, columns: Pointer, size: int, cut: int, last: int, work: RowWorkspace) -> int:
    kept = 0
    for i in range(size):
        key, column = keys[i], columns[i]
        as_integers(work.kept_scores)[kept], work.kept_columns[kept] = key, column
        kept += key > cut - np.int64(column <= last)
    return kept


# Moves the keys that get in, with their columns, to the `kept_` rows, and returns their number. Zeros follow the keys.
_keep = device_function(_keep_by_lanes if CAN_COMPRESS else _keep_one_by_one)
# Up to this many keys for each one wanted, moving the contenders is quicker than listing their positions.
_MOVED_PER_KEPT = 4 if CAN_COMPRESS else 1.5


@device_function
def _padded_safe_cut(work: RowWorkspace, size: int, k: int) -> int:
    keys = as_integers(work.scores)
    for i in range(0, PADDING, WIDE):
        store(keys, size + i, filled_wide(keys, 0))
    return lower_bound_of_kth(keys, size, k, as_integers(work.kept_scores))


@device_function
def select_top_k(work: RowWorkspace, size: int, swept: bool, object_at: Pointer, k: int) -> tuple[int, int, int]:
    """Leaves the best of `work.scores` in the `kept_` rows, in the order met.

    Returns their number, then the cut and the last column: a score is in if it is above the cut, or equal to
    it in a column up to the last.
    """
    keys, kept, columns = as_integers(work.scores), as_integers(work.kept_scores), work.kept_columns
    found = positions_reaching(keys, size, _padded_safe_cut(work, size, k), size, columns)
    for i in range(found):
        position = columns[i]
        kept[i] = keys[position]
        columns[i] = object_at[position if swept else work.listed[position]]
    cut, reached = _cut(kept, found, k, 0)
    last = EVERY_COLUMN
    if reached > k:
        tied = 0
        for i in range(found):
            work.spare[tied] = EVERY_COLUMN - columns[i]
            tied += kept[i] == cut
        last = EVERY_COLUMN - _cut(work.spare, tied, k - (reached - tied), 0)[0]
    if found > k:
        _keep(kept, columns, found, cut, last, work)
    elif found == k:
        # The safe cut may have been exact, and scores below it are out.
        cut = kept[0]
        for i in range(found):
            cut = min(cut, kept[i])
    return min(found, k), cut, last


@device_function
def _last_tied(keys: Pointer, size: int, cut: int, left_out: int) -> int:
    """The position of the last key equal to the cut that gets in. Zeros follow the keys."""
    first = (size - 1) // WIDE * WIDE
    while True:
        some = load_wide(keys, first)
        bits = simd.bits_above(some, cut - 1) ^ simd.bits_above(some, cut)
        if count_bits(bits) > left_out:
            for _ in range(count_bits(bits) - left_out - 1):
                bits &= bits - 1
            return first + lowest_bit(bits)
        first, left_out = first - WIDE, left_out - count_bits(bits)


@device_function
def select_top_k_in_order(work: RowWorkspace, size: int, columns: Pointer, k: int) -> int:
    """The same where `columns` ascend, so that of equal scores the first get in. Returns the number kept."""
    keys, kept, positions = as_integers(work.scores), as_integers(work.kept_scores), work.kept_columns
    cut = _padded_safe_cut(work, size, k)
    if size <= _MOVED_PER_KEPT * k:
        found = _keep(keys, columns, size, cut, EVERY_COLUMN, work)
    else:
        found = positions_reaching(keys, size, cut, k, positions)
        for i in range(found):
            kept[i], positions[i] = keys[positions[i]], columns[positions[i]]
    if found <= k:
        return found
    cut, reached = _cut(kept, found, k, 0)
    last = positions[_last_tied(kept, found, cut, reached - k)] if reached > k else EVERY_COLUMN
    return _keep(kept, positions, found, cut, np.int64(last), work)


# Up to here, comparing all pairs is quicker than a bitmap.
FEW_COLUMNS = 160


@device_function
def _order_by_comparing(columns: Pointer, size: int, order: Pointer, places: Pointer) -> None:
    for first in range(0, size, 4 * WIDE):
        a, b = load_wide(columns, first), load_wide(columns, first + WIDE)
        c, d = load_wide(columns, first + 2 * WIDE), load_wide(columns, first + 3 * WIDE)
        before_a = before_b = before_c = before_d = filled_wide(columns, 0)
        for i in range(size):
            other = filled_wide(columns, columns[i])
            before_a, before_b = before_a + simd.below(other, a), before_b + simd.below(other, b)
            before_c, before_d = before_c + simd.below(other, c), before_d + simd.below(other, d)
        store(places, first, before_a)
        store(places, first + WIDE, before_b)
        store(places, first + 2 * WIDE, before_c)
        store(places, first + 3 * WIDE, before_d)
    for i in range(size):
        order[places[i]] = i


@device_function
def _order_by_bitmap(columns: Pointer, size: int, object_count: int, work: RowWorkspace) -> None:
    # A second bitmap says which words of the first are in use, so empty stretches cost next to nothing.
    marks, used = work.marks, at(work.marks, (object_count >> 6) + 1)
    for i in range(size):
        column = columns[i]
        work.spare[column] = i
        marks[column >> 6] |= 1 << (column & 63)
        used[column >> 12] |= 1 << ((column >> 6) & 63)
    place = 0
    for stretch in range((object_count >> 12) + 1):
        words, used[stretch] = used[stretch], 0
        while words:
            word = (stretch << 6) + lowest_bit(words)
            words &= words - 1
            bits, marks[word] = marks[word], 0
            while bits:
                work.order[place] = work.spare[(word << 6) + lowest_bit(bits)]
                place += 1
                bits &= bits - 1


@device_function
def order_columns(work: RowWorkspace, size: int, object_count: int) -> None:
    """Sets `work.order[j]` to the position of the j-th smallest of `work.kept_columns`."""
    columns, descents = work.kept_columns, 0
    for i in range(size - 1):
        descents += columns[i] > columns[i + 1]
    if descents == 0:  # as for an object with one user
        for i in range(size):
            work.order[i] = i
    elif size <= FEW_COLUMNS:
        _order_by_comparing(columns, size, work.order, work.spare)
    else:
        _order_by_bitmap(columns, size, object_count, work)
