"""Selects a row's k largest scores without a heap or a sort, and puts their columns in order.

Scores are compared as integers, called keys. The row is divided into a few hundred groups, and the k-th largest of
their maxima is a lower bound that at least k keys reach, and few more do. Among those, bisection by counting finds the
exact cut, and then, among the keys that equal it, the last column that gets in. Hardly a branch depends on the data, so
the processor mispredicts few.
"""

import numpy as np

from simcore.kernels.jit import simd
from simcore.kernels.jit.compiler import device_function
from simcore.kernels.jit.pointers import Pointer, as_integers, at, count_bits, lowest_bit
from simcore.kernels.jit.simd import CAN_COMPRESS, LANES, WIDE, fill_wide, load, load_wide, store
from simcore.kernels.rows.arguments import PADDING, RowWorkspace

# As the last column to get in, this lets in all ties.
_EVERY_COLUMN = 2**31 - 1
# Up to here, comparing all pairs is quicker than a bitmap.
_FEW_COLUMNS = 160
# Up to this many keys for each one wanted, moving the contenders is quicker than listing their positions.
_MOVED_PER_KEPT = 4 if CAN_COMPRESS else 1.5


@device_function
def select_top_k(work: RowWorkspace, size: int, dense: bool, object_at: Pointer, k: int) -> tuple[int, int, int]:
    """Leave the best of `work.scores` in the `kept_` rows, in the order met.

    Return their number, the cut and the last column: a score is in if its key is above the cut, or equal to it in a
    column up to the last.
    """
    keys = as_integers(work.scores)
    kept = as_integers(work.kept_scores)
    columns = work.kept_columns
    reaching = positions_reaching(keys, size, _pad_and_bound(work, size, k), size, columns)
    for i in range(reaching):
        position = columns[i]
        kept[i] = keys[position]
        columns[i] = object_at[position if dense else work.touched[position]]
    cut, reached = _bisect_cut(kept, reaching, k, 0)
    last = _EVERY_COLUMN
    if reached > k:
        # Of the scores that equal the cut, the earliest columns get in.
        tied = 0
        for i in range(reaching):
            work.scratch[tied] = _EVERY_COLUMN - columns[i]
            tied += kept[i] == cut
        last = _EVERY_COLUMN - _bisect_cut(work.scratch, tied, k - (reached - tied), 0)[0]
    if reaching > k:
        _keep(kept, columns, reaching, cut, last, work)
    elif reaching == k:
        # The lower bound may have been exact, and scores below it are out.
        cut = kept[0]
        for i in range(reaching):
            cut = min(cut, kept[i])
    return min(reaching, k), cut, last


@device_function
def select_top_k_in_order(work: RowWorkspace, size: int, columns: Pointer, k: int) -> int:
    """Do as `select_top_k` where `columns` ascend, and keep that order. Return the number kept."""
    keys = as_integers(work.scores)
    kept = as_integers(work.kept_scores)
    positions = work.kept_columns
    cut = _pad_and_bound(work, size, k)
    if size <= _MOVED_PER_KEPT * k:
        reaching = _keep(keys, columns, size, cut, _EVERY_COLUMN, work)
    else:
        reaching = positions_reaching(keys, size, cut, k, positions)
        for i in range(reaching):
            kept[i], positions[i] = keys[positions[i]], columns[positions[i]]
    if reaching <= k:
        return reaching
    cut, reached = _bisect_cut(kept, reaching, k, 0)
    last = positions[_find_last_tied(kept, reaching, cut, reached - k)] if reached > k else _EVERY_COLUMN
    return _keep(kept, positions, reaching, cut, np.int64(last), work)


@device_function
def order_columns(work: RowWorkspace, size: int, object_count: int) -> None:
    """Set `work.order[j]` to the position of the j-th smallest of `work.kept_columns`."""
    columns = work.kept_columns
    descents = 0
    for i in range(size - 1):
        descents += columns[i] > columns[i + 1]
    if descents == 0:  # as for an object with one user
        for i in range(size):
            work.order[i] = i
    elif size <= _FEW_COLUMNS:
        _order_by_comparing(columns, size, work.order, work.scratch)
    else:
        _order_by_bitmap(columns, size, object_count, work)


@device_function
def lower_bound_of_kth(keys: Pointer, size: int, k: int, maxima: Pointer) -> int:
    """Return a key that at least k keys reach, or 1. PADDING zeros must follow the keys; `maxima` is scratch space."""
    groups = (2 * k + 31) // 32 * 32
    if size <= k + k // 2:
        return 1
    if size < 2 * groups:  # each key is a group by itself
        groups = (size + WIDE - 1) // WIDE * WIDE
    for i in range(0, groups, WIDE):
        store(maxima, i, fill_wide(maxima, 0))
    for first in range(0, size, groups):
        for i in range(0, min(groups, size - first), WIDE):
            store(maxima, i, simd.larger(load_wide(maxima, i), load_wide(keys, first + i)))
    return _bisect_cut(maxima, groups, k, k // 8)[0]


@device_function
def positions_reaching(keys: Pointer, size: int, cut: int, enough: int, positions: Pointer) -> int:
    """Write the positions of the keys that reach the cut, and return their number.

    Once there are `enough`, those that only equal the cut may be passed over.
    """
    reaching = 0
    for first in range(0, size, 64):
        bits = 0
        bound = cut - np.int64(reaching < enough)
        for i in range(0, 64, WIDE):
            bits |= simd.bits_above(load_wide(keys, first + i), bound) << i
        reaching += list_bits(bits, first, at(positions, reaching))
    return reaching


@device_function
def list_bits(bits: int, first: int, positions: Pointer) -> int:
    """Write `first` plus the position of each set bit to `positions`, and return their number.

    Up to 16 more elements are overwritten, which spares most branches.
    """
    count = count_bits(bits)
    written = 0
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
def _bisect_cut(keys: Pointer, size: int, k: int, slack: int) -> tuple[int, int]:
    """Return a positive key that at least k keys reach, or 1 if there is none; and how many reach it.

    It is the k-th largest, unless one is met on the way that at most k + slack reach. No key may be negative.
    """
    store(keys, size, fill_wide(keys, 0))
    low = 1
    high = -1
    middle = 1
    reached = 0
    while True:
        # As unsigned numbers, the smallest difference leads to the next key up, the largest to the next down.
        below_count = down = top = fill_wide(keys, 0)
        up = fill_wide(keys, -1)
        for i in range(0, size, WIDE):
            difference = load_wide(keys, i) - middle
            below_count = below_count + simd.below(difference, 0)
            up = simd.smaller_unsigned(up, difference)
            down = simd.larger_unsigned(down, difference)
        count = -(-size // WIDE) * WIDE - simd.total(below_count)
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


def _list_by_compressing(bits: int, first: int, positions: Pointer) -> bool:
    store(positions, 0, simd.first_set_bits(bits) + first)
    return True


_list_sixteen = device_function(_list_by_compressing if CAN_COMPRESS else lambda bits, first, positions: False)


def _keep_by_vectors(keys: Pointer, columns: Pointer, size: int, cut: int, last: int, work: RowWorkspace) -> int:
    kept = 0
    for i in range(0, size, LANES):
        key_vector, column_vector = load(keys, i), load(columns, i)
        bits = simd.bits_above(key_vector, cut) | (
            simd.bits_above(key_vector, cut - 1) & ~simd.bits_above(column_vector, last)
        )
        store(as_integers(work.kept_scores), kept, simd.compress(key_vector, bits))
        store(work.kept_columns, kept, simd.compress(column_vector, bits))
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
_keep = device_function(_keep_by_vectors if CAN_COMPRESS else _keep_one_by_one)


@device_function
def _pad_and_bound(work: RowWorkspace, size: int, k: int) -> int:
    """Write zeros after `work.scores`, and return a lower bound of its k-th largest key."""
    keys = as_integers(work.scores)
    for i in range(0, PADDING, WIDE):
        store(keys, size + i, fill_wide(keys, 0))
    return lower_bound_of_kth(keys, size, k, as_integers(work.kept_scores))


@device_function
def _find_last_tied(keys: Pointer, size: int, cut: int, left_out: int) -> int:
    """Return the position of the last key that equals the cut, once `left_out` such are dropped from the end."""
    first = (size - 1) // WIDE * WIDE
    while True:
        key_vector = load_wide(keys, first)
        bits = simd.bits_above(key_vector, cut - 1) ^ simd.bits_above(key_vector, cut)
        if count_bits(bits) > left_out:
            for _ in range(count_bits(bits) - left_out - 1):
                bits &= bits - 1
            return first + lowest_bit(bits)
        first, left_out = first - WIDE, left_out - count_bits(bits)


@device_function
def _order_by_comparing(columns: Pointer, size: int, order: Pointer, sorted_positions: Pointer) -> None:
    """Fill `order` by counting, for each column, how many are smaller. `sorted_positions` is scratch space."""
    for first in range(0, size, 4 * WIDE):
        a, b = load_wide(columns, first), load_wide(columns, first + WIDE)
        c, d = load_wide(columns, first + 2 * WIDE), load_wide(columns, first + 3 * WIDE)
        before_a = before_b = before_c = before_d = fill_wide(columns, 0)
        for i in range(size):
            other = fill_wide(columns, columns[i])
            before_a, before_b = before_a + simd.below(other, a), before_b + simd.below(other, b)
            before_c, before_d = before_c + simd.below(other, c), before_d + simd.below(other, d)
        store(sorted_positions, first, before_a)
        store(sorted_positions, first + WIDE, before_b)
        store(sorted_positions, first + 2 * WIDE, before_c)
        store(sorted_positions, first + 3 * WIDE, before_d)
    for i in range(size):
        order[sorted_positions[i]] = i


@device_function
def _order_by_bitmap(columns: Pointer, size: int, object_count: int, work: RowWorkspace) -> None:
    """Fill `work.order` by marking the columns in the bitmap, and reading them back."""
    # A second bitmap says which words of the first are in use, so empty stretches cost next to nothing.
    bitmap = work.bitmap
    used_words = at(work.bitmap, (object_count >> 6) + 1)
    for i in range(size):
        column = columns[i]
        work.scratch[column] = i
        bitmap[column >> 6] |= 1 << (column & 63)
        used_words[column >> 12] |= 1 << ((column >> 6) & 63)
    position = 0
    for group in range((object_count >> 12) + 1):
        words, used_words[group] = used_words[group], 0
        while words:
            word = (group << 6) + lowest_bit(words)
            words &= words - 1
            bits, bitmap[word] = bitmap[word], 0
            while bits:
                work.order[position] = work.scratch[(word << 6) + lowest_bit(bits)]
                position += 1
                bits &= bits - 1
