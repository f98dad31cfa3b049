"""Estimates work, and cuts rows into strips that fit the memory budget and take about a second each."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from simcore.data.network import Network
from simcore.options.records import Resources

# What a row costs however short it is, counted in pair updates.
UPDATES_PER_ROW = 1000


def pass_seconds(network: Network, measures: int, resources: Resources) -> float:
    """For a forecast: very roughly, how long it takes to sample the links and go over all pairs once."""
    updates = float(np.square(network.user_degrees, dtype=np.float64).sum())
    updates += 2 * measures * min(updates, len(network.objects) ** 2)
    if resources.engine == "numpy":
        return updates / 3e7
    return (updates + 1000 * network.link_count) / 1e9 / resources.thread_count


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
