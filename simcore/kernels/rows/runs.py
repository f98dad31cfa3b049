"""Copies the links in the order in which tiles read them. A run is one object's links to one chunk of users."""

from typing import NamedTuple

import numpy as np

from simcore.kernels.jit.pointers import Pointer, at
from simcore.kernels.rows.arguments import OTHER, SUM_FIELDS, Array, Graph, Scoring
from simcore.kernels.rows.sums import weight_at


class Runs(NamedTuple):
    """The links by chunk of users, then by rank, then by user."""

    users: int
    """How many a chunk has."""
    chunks: int
    line: int
    """The elements of a tile that one user takes."""
    starts: Array
    """By chunk, then by rank."""
    offsets: Array
    """Where each link's user has its line."""
    weights: Array
    values: Array
    """What each link brings as a row's, and as a column's."""


def measure_runs(worker: int, cuts: Pointer, graph: Graph, runs: Runs) -> None:
    """Puts each run's length where the next run starts."""
    for rank in range(cuts[worker], cuts[worker + 1]):
        first, stop = graph.object_starts[graph.object_at[rank]], graph.object_starts[graph.object_at[rank] + 1]
        for chunk in range(runs.chunks):
            place = first if chunk < runs.chunks - 1 else stop
            while place < stop and graph.object_users[place] < (chunk + 1) * runs.users:
                place += 1
            runs.starts[chunk * graph.linked_count + rank + 1], first = place - first, place


def fill_runs(
    worker: int, cuts: Pointer, graph: Graph, scoring: Scoring, runs: Runs, index: int, scale: float, two: bool
) -> None:
    """For the sum of this index, or for the counts with -1. Without `two`, the values are the weights or unused."""
    parts = at(scoring.sums, max(index, 0) * SUM_FIELDS)
    for rank in range(cuts[worker], cuts[worker + 1]):
        place = graph.object_starts[graph.object_at[rank]]
        for chunk in range(runs.chunks):
            first = np.int64(runs.starts[chunk * graph.linked_count + rank])
            size = runs.starts[chunk * graph.linked_count + rank + 1] - first
            for i in range(size):
                runs.offsets[first + i] = (graph.object_users[place + i] - chunk * runs.users) * runs.line
            for i in range(size if index >= 0 else 0):
                runs.weights[first + i] = scale * weight_at(graph, scoring, parts, place + i)
            for i in range(size if two else 0):
                runs.values[first + i] = scoring.place_values[parts[OTHER] * graph.link_count + place + i]
            place += size
