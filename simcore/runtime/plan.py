"""Cuts rows into strips that fit the memory budget and take about a second each."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

# What a row costs however short it is, counted in pair updates.
UPDATES_PER_ROW = 1000


def cut(*limits: tuple[NDArray[np.int64] | NDArray[np.float64], float]) -> Iterator[tuple[int, int]]:
    """Runs (first, stop) whose costs stay within every limit, each given as (cost of each row, most).

    A row that passes a limit by itself is a run of its own.
    """
    running = [(np.cumsum(costs), most) for costs, most in limits]
    first = 0
    while first < len(limits[0][0]):
        stops = (np.searchsorted(sums, (sums[first - 1] if first else 0) + most, "right") for sums, most in running)
        stop = max(first + 1, int(min(stops)))
        yield first, stop
        first = stop
