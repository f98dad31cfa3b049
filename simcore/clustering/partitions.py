"""Finds communities by Leiden's method in the graph of top-k neighbors, and matches those of two samples.

A partition has a label from 0 for each object, or -1 for an object in no community. igraph does the clustering.
"""

import random
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from types import ModuleType
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array, csr_array, triu

from simcore.data.csr import Positions
from simcore.errors import InputError
from simcore.trust.samples import Sample

Labels = NDArray[np.int64]
Floats = NDArray[np.float64]

_LEIDEN_ITERATIONS = 3
_igraph_lock = threading.Lock()


def import_igraph() -> ModuleType:
    """Return igraph, or raise an InputError that says how to install it."""
    try:
        import igraph
    except ImportError:
        raise InputError("Communities need igraph. Install it: pip install igraph") from None
    module: ModuleType = igraph
    return module


@contextmanager
def seed_igraph(seed: int) -> Iterator[None]:
    """Seed igraph's one generator for the enclosed code, and then give it back its default."""
    with _igraph_lock:
        import_igraph().set_random_number_generator(random.Random(seed))
        try:
            yield
        finally:
            import_igraph().set_random_number_generator(random)


class NeighborGraph:
    """An undirected graph of the objects. Two are joined if either is among the other's top k in this sample."""

    def __init__(self, sample: Sample) -> None:
        size = len(sample.network.objects)
        (lists,) = sample.lister.engine.compute_rows(np.arange(size), sample.context.k).values()
        matrix = csr_array((lists.data.astype(np.float64), lists.indices, lists.indptr), (size, size))
        edges = triu(matrix.maximum(matrix.T)).tocoo()
        self.sources, self.targets, self.scores = edges.row, edges.col, edges.data
        self.weights: Floats = np.sqrt(edges.data)
        """The root keeps a few very strong pairs from deciding everything."""
        self.graph = import_igraph().Graph(size, list(zip(edges.row.tolist(), edges.col.tolist(), strict=True)))
        self._seed = int(sample.seed_key)

    def find_communities(self, resolution: float) -> Labels:
        """Return a partition of high modularity. An object that is left alone is in no community."""
        if not len(self.weights):
            return np.full(self.graph.vcount(), -1)
        with seed_igraph(self._seed):
            found = self.graph.community_leiden(
                "modularity", self.weights.tolist(), resolution=resolution, n_iterations=_LEIDEN_ITERATIONS
            )
        labels = np.array(found.membership)
        is_kept = np.bincount(labels) > 1
        return np.where(is_kept[labels], np.cumsum(is_kept)[labels] - 1, -1)


class Matches(NamedTuple):
    """The best match of each community of one partition, among those of another."""

    jaccard: Floats
    labels: Labels
    """Its label in the other partition. It is -2, which no object has, where the two share nothing."""


def count_members(labels: Labels) -> Positions:
    """Return the size of each community."""
    return np.bincount(labels + 1)[1:]


def match_communities(labels: Labels, others: Labels) -> Matches:
    """Return, for each community, the one of `others` with which it has the largest Jaccard index."""
    sizes = count_members(labels)
    matches = Matches(np.zeros(len(sizes)), np.full(len(sizes), -2))
    table = _tabulate_jaccard(labels, others)
    order = np.lexsort((table.col, -table.data, table.row))
    best = order[np.diff(table.row[order], prepend=-1) > 0]
    matches.jaccard[table.row[best]], matches.labels[table.row[best]] = table.data[best], table.col[best]
    return matches


def compare_matches(first: Labels, first_matches: Labels, second: Labels, second_matches: Labels) -> Floats:
    """Return the Jaccard index of each community's matches in two other partitions, with each other."""
    jaccard = np.zeros(len(first_matches))
    if (has_both := (first_matches >= 0) & (second_matches >= 0)).any():
        jaccard[has_both] = _tabulate_jaccard(first, second).tocsr()[first_matches[has_both], second_matches[has_both]]
    return jaccard


def mark_in_match(labels: Labels, matches: Matches, others: Labels) -> NDArray[np.bool_]:
    """Mark, among the objects in a community, those that are also in its match."""
    members = labels >= 0
    return np.equal(matches.labels[labels[members]], others[members])


def _tabulate_jaccard(labels: Labels, others: Labels) -> coo_array:
    """Return the Jaccard index of each two communities that share an object."""
    in_both = (labels >= 0) & (others >= 0)
    table = coo_array((np.ones(in_both.sum()), (labels[in_both], others[in_both])), (len(labels), len(labels)))
    table.sum_duplicates()
    table.data /= count_members(labels)[table.row] + count_members(others)[table.col] - table.data
    return table
