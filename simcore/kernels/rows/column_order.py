"""Puts distinct columns in ascending order, with no comparison that a processor could mispredict."""

from simcore.kernels.jit import lanes
from simcore.kernels.jit.compiler import inner
from simcore.kernels.jit.lanes import WIDE, filled_wide, load_wide, store
from simcore.kernels.jit.pointers import Pointer, at, lowest_bit
from simcore.kernels.rows.arguments import Workspace

# Up to here, comparing all pairs is quicker than a bitmap.
FEW_COLUMNS = 160


@inner
def _order_by_comparing(columns: Pointer, size: int, order: Pointer, places: Pointer) -> None:
    for first in range(0, size, 4 * WIDE):
        a, b = load_wide(columns, first), load_wide(columns, first + WIDE)
        c, d = load_wide(columns, first + 2 * WIDE), load_wide(columns, first + 3 * WIDE)
        before_a = before_b = before_c = before_d = filled_wide(columns, 0)
        for i in range(size):
            other = filled_wide(columns, columns[i])
            before_a, before_b = before_a + lanes.below(other, a), before_b + lanes.below(other, b)
            before_c, before_d = before_c + lanes.below(other, c), before_d + lanes.below(other, d)
        store(places, first, before_a)
        store(places, first + WIDE, before_b)
        store(places, first + 2 * WIDE, before_c)
        store(places, first + 3 * WIDE, before_d)
    for i in range(size):
        order[places[i]] = i


@inner
def _order_by_bitmap(columns: Pointer, size: int, object_count: int, work: Workspace) -> None:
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


@inner
def order_columns(work: Workspace, size: int, object_count: int) -> None:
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
