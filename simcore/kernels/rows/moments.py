"""Sums over a row's scores, eight lanes at a time, in an order that no machine or thread count changes."""

from simcore.kernels.jit import lanes
from simcore.kernels.jit.compiler import inner
from simcore.kernels.jit.lanes import LANES, load, store
from simcore.kernels.jit.pointers import Pointer


@inner
def add_up(scores: Pointer, size: int, totals: Pointer) -> None:
    """Adds Σ s and Σ |s| to `totals`."""
    store(scores, size, 0)
    plain = absolute = lanes.filled(totals, 0)
    for i in range(0, size, LANES):
        values = lanes.converted(load(scores, i), totals)
        plain, absolute = plain + values, absolute + lanes.magnitude(values)
    totals[0] += lanes.total(plain)
    totals[1] += lanes.total(absolute)


@inner
def add_moments(first: Pointer, second: Pointer, size: int, scales: Pointer, sums: Pointer) -> None:
    """Adds Σe, Σe², Σx, Σy, Σx², Σy² and Σxy to `sums`.

    x and y are the scores times their scales. e is δ less the δ of a pair that scores 0 twice, so that
    such pairs add nothing to any sum and need not be visited.
    """
    store(first, size, 0)
    store(second, size, 0)
    first_scale, second_scale, gap = scales[0], scales[1], scales[2]
    e1 = e2 = x1 = y1 = x2 = y2 = xy = lanes.filled(sums, 0)
    for i in range(0, size, LANES):
        x, y = load(first, i) * first_scale, load(second, i) * second_scale
        e = lanes.magnitude(x - y + gap) - abs(gap)
        e1, e2, x1, y1 = e1 + e, e2 + e * e, x1 + x, y1 + y
        x2, y2, xy = x2 + x * x, y2 + y * y, xy + x * y
    moments = (e1, e2, x1, y1, x2, y2, xy)
    for i in range(7):
        sums[i] += lanes.total(moments[i])
