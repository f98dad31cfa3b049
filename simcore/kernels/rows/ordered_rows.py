"""Gathers a row with its columns ascending, which pays where several measures, or a whole row, need that order.

A light row marks its columns in a bitmap. A column's place is then the number of marks before it, so nothing
is sorted, and the sums go straight to their places.
"""

import numpy as np

from simcore.kernels.jit.compiler import inner
from simcore.kernels.jit.pointers import Pointer, at, count_bits, lowest_bit
from simcore.kernels.rows.accumulators import clear_swept, gather_swept, look_up_factors, take
from simcore.kernels.rows.arguments import OTHER, SUM_FIELDS, Graph, Scoring, Workspace
from simcore.kernels.rows.sums import weight_at
from simcore.kernels.rows.walks import line_up


@inner
def _mark(graph: Graph, work: Workspace, touched: int, left_out: int) -> tuple[int, int]:
    """Marks the columns in `work.order`. Returns how many there are, and how many words hold them.

    Those words are listed in `work.listed`, and `work.spare` has the number of marks before each.
    """
    # A second bitmap says which words of the first are in use, so empty stretches cost next to nothing.
    marks, used = work.marks, at(work.marks, (graph.object_count >> 6) + 1)
    for i in range(touched):
        column = work.order[i]
        allowed = graph.width == graph.linked_count or graph.rank_of[column] < graph.width
        marks[column >> 6] |= np.int64(allowed & (column != left_out)) << (column & 63)
        used[column >> 12] |= 1 << ((column >> 6) & 63)
    size = word_count = 0
    for stretch in range((graph.object_count >> 12) + 1):
        words, used[stretch] = used[stretch], 0
        while words:
            word = (stretch << 6) + lowest_bit(words)
            words &= words - 1
            work.listed[word_count], work.spare[word] = word, size
            word_count += 1
            size += count_bits(marks[word])
    return size, word_count


@inner
def _add_at_places(graph: Graph, scoring: Scoring, parts: Pointer, row: int, places: Pointer, sums: Pointer) -> None:
    others = at(scoring.link_values, max(parts[OTHER], 0) * graph.link_count)
    for place in range(graph.object_starts[row], graph.object_starts[row + 1]):
        weight, user = weight_at(graph, scoring, parts, place), graph.object_users[place]
        first = graph.user_starts[user]
        size = graph.user_starts[user + 1] - first
        for i in range(size):
            sums[places[i]] += weight * others[first + i] if parts[OTHER] >= 0 else weight
        places = at(places, size)


@inner
def _gather_light(graph: Graph, scoring: Scoring, work: Workspace, row: int, with_itself: bool) -> int:
    touched = line_up(graph, row, graph.link_objects, work.order)
    size, word_count = _mark(graph, work, touched, -1 if with_itself else row)
    for place in range(size + 1):
        work.listed_counts[place] = 0
    for i in range(touched):
        column = work.order[i]
        # Shifted so that the column's own mark is the sign. What is not marked goes to a spare place at the end.
        bits = work.marks[column >> 6] << (63 - (column & 63))
        place = work.spare[column >> 6] + count_bits(bits) - 1 if bits < 0 else size
        work.order[i], work.columns[place] = place, column
        work.listed_counts[place] += 1
    for i in range(word_count):
        work.marks[work.listed[i]] = 0
    for index in range(scoring.sum_count):
        sums = at(work.listed_sums, index * scoring.stride)
        for place in range(size + 1):
            sums[place] = 0.0
        _add_at_places(graph, scoring, at(scoring.sums, index * SUM_FIELDS), row, work.order, sums)
    if scoring.column_factors_from < scoring.column_factors_to:
        for place in range(size):
            work.listed[place] = graph.rank_of[work.columns[place]]
        look_up_factors(scoring, work, work.listed, size)
    return size


@inner
def _list_touched(graph: Graph, work: Workspace, totals: Pointer) -> int:
    size = 0
    for column in range(graph.object_count):
        rank = graph.rank_of[column]
        work.listed[size], work.columns[size] = rank, column
        size += totals[rank] != 0
    return size


@inner
def gather_in_order(graph: Graph, scoring: Scoring, work: Workspace, row: int, with_itself: bool) -> int:
    """Fills `work.columns` and the `listed_` rows, and returns their length."""
    if graph.work[row] <= graph.sweep_work:
        return _gather_light(graph, scoring, work, row, with_itself)
    gather_swept(graph, scoring, work, row, with_itself)
    clear_swept(graph, scoring, work, graph.width)
    size = _list_touched(graph, work, work.counts) if scoring.counted else _list_touched(graph, work, work.sums)
    take(scoring, work, work.listed, size, True, True)
    clear_swept(graph, scoring, work, 0)
    return size
