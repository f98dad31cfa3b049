"""Reads the sums of pairs that have a popular object, which were each gathered once and are held.

Popular objects cause nearly all the work of a dense network. Their pairs form the first columns of a triangle: a
row holds the columns that rank before it. It is stored in bands of LANES columns, so that a row can be read across
and a column downwards. `tiles` fills it.
"""

from simcore.kernels.jit import lanes
from simcore.kernels.jit.compiler import inner
from simcore.kernels.jit.lanes import LANES, load, store
from simcore.kernels.jit.pointers import Pointer, at, per_cache_line, prefetch
from simcore.kernels.rows.arguments import MIRROR, SUM_FIELDS, Graph, Scoring, Workspace


@inner
def _read_across(scoring: Scoring, plane: Pointer, rank: int, unit: float, out: Pointer) -> None:
    for band in range(min((rank >> 3) + 1, scoring.triangle_width >> 3)):
        first = scoring.band_starts[band] + rank * LANES
        prefetch(
            at(plane, first + per_cache_line(plane))
        )  # for a coming rank; the bands are too many for the processor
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
