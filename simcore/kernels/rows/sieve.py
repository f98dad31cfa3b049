"""Gathers only the columns that can reach a row's top k, for measures that rise with c and fall with k_b.

Most columns of a sparse row share one user with it. Of those, only the k with the lowest degrees can get in.
"""

import numpy as np

from simcore.kernels.jit import lanes
from simcore.kernels.jit.compiler import inner
from simcore.kernels.jit.lanes import LANES, load, store
from simcore.kernels.jit.pointers import Pointer, at
from simcore.kernels.rows.accumulators import look_up_factors
from simcore.kernels.rows.arguments import LARGEST_SORTED_DEGREE, PADDING, Graph, Scoring, Workspace
from simcore.kernels.rows.top_k import list_bits, safe_cut
from simcore.kernels.rows.walks import line_up

# Below this degree a count fits a 16-bit stamp, and a float32 tells the scores of k_b and k_b + 1 apart.
LARGEST_SIFTED_DEGREE = 2**14
_LAST_STAMP, _RANK = 2**16 - 1, 2**31 - 1


@inner
def _count(stamps: Pointer, before: int, keys: Pointer, size: int, earlier: Pointer) -> None:
    """A stamp counts up from `before`, so that other rows' counts need no clearing.

    Each rank in `keys` becomes rank + 1 at its first touch, the same with the sign bit at its second, then 0.
    """
    for i in range(size):
        rank = keys[i]
        stamp = max(int(stamps[rank]), before)
        stamps[rank], earlier[i] = stamp + 1, stamp
    for i in range(0, size, LANES):
        count = load(earlier, i) - before
        first_two = lanes.below(count, 2) * -1  # all bits set, or none
        store(keys, i, ((load(keys, i) + 1) | (count << 31)) & first_two)
    for i in range(0, PADDING, LANES):
        store(keys, size + i, 0)


@inner
def _first_of_its_degree(degrees: Pointer, rank: int) -> int:
    if degrees[rank] >= LARGEST_SORTED_DEGREE:
        return 0
    low, high = 0, rank
    while low < high:
        middle = (low + high) >> 1
        if degrees[middle] > degrees[rank]:
            low = middle + 1
        else:
            high = middle
    return low


@inner
def sift(graph: Graph, scoring: Scoring, work: Workspace, row: int, with_itself: bool, k: int) -> int:
    """Fills the `listed` rows, as `gather` and `take` would, and returns their length."""
    stamps, keys, degrees = work.stamps, work.order, scoring.factors
    latest = graph.object_count  # the stamp after the last rank's holds the highest value that any can have
    degree = graph.object_starts[row + 1] - graph.object_starts[row]
    if stamps[latest] > _LAST_STAMP - degree:
        for rank in range(latest + 1):
            stamps[rank] = 0
    before = np.int64(stamps[latest])
    stamps[latest] += degree
    size = line_up(graph, row, graph.link_ranks, keys)
    _count(stamps, before, keys, size, work.spare)
    if not with_itself:
        stamps[graph.rank_of[row]] = before
    least = _first_of_its_degree(degrees, safe_cut(keys, size, k + 1, work.spare) - 1)
    found = 0
    for first in range(0, size, 64):
        bits = 0
        for i in range(0, 64, LANES):
            bits |= lanes.bits_above(lanes.smaller_unsigned(load(keys, first + i), _RANK), least) << i
        found += list_bits(bits, first, at(work.listed, found))
    for i in range(found):
        key = keys[work.listed[i]]
        rank = (key & _RANK) - 1
        count = np.int64(stamps[rank]) - before
        # A column that is listed for its second touch counts for nothing at its first.
        work.listed[i], work.listed_counts[i] = rank, count * ((key < 0) | (count == 1))
    look_up_factors(scoring, work, work.listed, found)
    return found
