"""Tests the overlaps of pairs against chance, and controls the false discovery rate.

The null model is the bipartite configuration model: user u has object a with probability x_u y_a / (1 + x_u y_a),
and x and y are fitted so that every degree is right on average. Benjamini and Hochberg's procedure then turns a false
discovery rate into a largest p-value, and that into the smallest overlap that two objects of given degrees need.
fallback/significance.py has the p-value itself.
"""

import math
from collections.abc import Iterator
from functools import partial
from itertools import pairwise
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from simcore.data.csr import Arrays, Positions, indptr_from_lengths
from simcore.data.network import Network
from simcore.engine.backends import get_backend
from simcore.engine.score_spec import MinOverlaps
from simcore.log import progress
from simcore.options.records import Resources
from simcore.runtime.runner import Runner
from simcore.runtime.tasks import UPDATES_PER_ROW, Task, split_by_cost
from simcore_fallback.significance import (
    FIRST_Q_BIN,
    NEVER,
    Q_SHIFT,
    ConfigurationModel,
    HistogramScale,
    count_discoveries,
    find_bins,
    find_q_bins,
)

if TYPE_CHECKING:
    from simcore.runtime.cluster import Cluster

Floats = NDArray[np.float64]

# p is smooth in ln x, so a Gaussian quadrature with this many nodes sums it over all users to about ten digits.
_NODES = 24
# The kernels take this many nodes at a time.
_NODES_PER_VECTOR = 8
_MAX_ROUNDS = 5000
_TOLERANCE = 1e-10


class Discoveries(NamedTuple):
    """The outcome of testing all pairs."""

    rate: float
    """The false discovery rate."""
    pairs: int
    """How many pass, each counted once."""
    level: float
    """The largest p-value that passes; 0 if none does."""
    q_bins: NDArray[np.int32]
    """The bins of `find_q_bins` that hold a p-value, ascending."""
    log10_factors: Floats
    """For each, the number of tests over the rank of its p-values. The last is for a p-value beyond all bins."""
    log10_caps: Floats
    """For each, the lowest q-value among the larger p-values, or else the rate."""

    def compute_q_values(self, log10_p: NDArray[Any]) -> NDArray[Any]:
        """Return log10 of the smallest rate at which each of these pairs passes. All must pass at this rate."""
        positions = np.searchsorted(self.q_bins, find_q_bins(log10_p))
        log10_q = np.minimum(log10_p + self.log10_factors[positions], self.log10_caps[positions])
        return np.maximum(log10_q.astype(log10_p.dtype), log10_p)


def fit_configuration_model(network: Network) -> ConfigurationModel:
    """Return the null model that keeps the expected degree of every user and object."""
    degrees, classes, object_counts = np.unique(network.object_degrees, return_inverse=True, return_counts=True)
    users_by_degree = np.bincount(network.user_degrees)
    user_degrees = np.flatnonzero(users_by_degree)[::-1]
    user_counts = users_by_degree[user_degrees]

    # Where the most active users have as many links as the objects' degrees allow, some links are certain and
    # others impossible (Gale and Ryser): a user who has everything, say. The groups between are fitted apart.
    users_before = indptr_from_lengths(user_counts)
    links_before = indptr_from_lengths(user_counts * user_degrees)
    smaller_classes = np.searchsorted(degrees, users_before)
    larger_objects = len(classes) - indptr_from_lengths(object_counts)[smaller_classes]
    max_links = indptr_from_lengths(object_counts * degrees)[smaller_classes] + users_before * larger_objects

    weights, columns = [], []
    for first, stop in pairwise(np.flatnonzero(max_links == links_before)):
        is_certain = degrees >= users_before[stop]
        is_free = ~is_certain & (degrees > users_before[first])
        node_weights = np.array([float(users_before[stop] - users_before[first])])
        probabilities = np.empty((0, 1))
        if is_free.any():
            free_user_degrees = user_degrees[first:stop] - object_counts[is_certain].sum()
            free_degrees = degrees[is_free] - users_before[first]
            node_weights, probabilities = _fit_group(
                free_user_degrees, user_counts[first:stop], free_degrees, object_counts[is_free]
            )
        column = np.repeat(is_certain[:, None].astype(float), len(node_weights), axis=1)
        column[is_free] = probabilities
        weights.append(node_weights)
        columns.append(column)

    padding = -sum(map(len, weights)) % _NODES_PER_VECTOR
    users = np.concatenate([*weights, np.zeros(padding)])
    p = np.concatenate([*columns, np.zeros((len(degrees), padding))], axis=1)
    variances = (users * p * (1 - p)).sum(axis=1)
    user_variances = np.einsum("i,ij->j", object_counts, p * (1 - p))
    corrections = np.divide(users, user_variances, out=np.zeros_like(users), where=user_variances > 0)
    sizes = len(degrees), len(users)
    return ConfigurationModel(classes.astype(np.int32), degrees, *sizes, users, p, variances, corrections)


class PairTester:
    """The worker that tests all pairs of one network. `tally` is its task."""

    def __init__(
        self, network: Network, model: ConfigurationModel, scale: HistogramScale, resources: Resources
    ) -> None:
        self._arguments = network, model, scale, resources

    def tally(self, part: int, part_count: int) -> Arrays:
        """Return the histogram of the p-values in one of so many parts of the rows."""
        backend = get_backend(self._arguments[-1])
        return {"histogram": backend.tally_p_values(*self._arguments, partial(_split_with_progress, part, part_count))}


def find_discoveries(
    network: Network, model: ConfigurationModel, rate: float, resources: Resources, cluster: "Cluster | None" = None
) -> Discoveries:
    """Run Benjamini and Hochberg's procedure over all unordered pairs of objects with a link."""
    linked = int(np.count_nonzero(network.object_degrees))
    tests = linked * (linked - 1) // 2
    max_passing = min(tests, int((network.user_degrees * (network.user_degrees - 1) // 2).sum()))
    if not max_passing:
        return Discoveries(rate, 0, 0.0, *_tabulate_q_values(np.zeros(0, np.int64), 1, rate))
    bin_count = int(find_bins(np.array(max_passing + 1.0))) + 1
    scale = HistogramScale(tests / rate, rate * max_passing / tests, bin_count)
    runner = Runner(partial(PairTester, network, model, scale), resources, cluster)
    part_count = runner.worker_count
    tasks = [Task(PairTester.tally, part, part_count) for part in range(part_count)]
    histogram = np.sum([arrays["histogram"] for arrays in runner.results(tasks)], axis=0)
    count, needed = count_discoveries(histogram[:bin_count])
    return Discoveries(rate, count, needed / scale.per_p, *_tabulate_q_values(histogram[bin_count:], tests, rate))


def _tabulate_q_values(
    histogram: NDArray[np.int64], tests: int, rate: float
) -> tuple[NDArray[np.int32], Floats, Floats]:
    """Return the last three fields of `Discoveries`. A q-value is the least p · tests / rank, from its own p up."""
    bins = np.flatnonzero(histogram).astype(np.int32)
    ranks = np.cumsum(histogram[bins][::-1])[::-1]
    log10_factors = np.log10(tests / np.append(ranks, 1))
    middles = ((bins + np.int32(FIRST_Q_BIN)) << Q_SHIFT | 1 << Q_SHIFT - 1).view(np.float32)
    return bins, log10_factors, np.minimum.accumulate(np.append(math.log10(rate), log10_factors[:-1] - middles))


def find_min_overlaps(model: ConfigurationModel, level: float, resources: Resources) -> MinOverlaps:
    """Return the smallest overlap with a p-value of at most `level`, for each two degrees.

    The table has under two entries a link, as d distinct degrees add up to at least d (d - 1) / 2 links.
    """
    if level == 0:
        return MinOverlaps(np.zeros_like(model.classes), np.full((1, 1), NEVER, np.int32))
    return MinOverlaps(model.classes, get_backend(resources).find_min_overlaps(model, math.log(level), resources))


def _split_with_progress(
    part: int, part_count: int, row_updates: Positions, updates_per_second: float
) -> Iterator[slice]:
    """Yield the rows of one of so many equally costly parts, a second or so at a time, so that Ctrl-C is heard."""
    costs = row_updates + UPDATES_PER_ROW
    start, end = np.cumsum(costs).searchsorted(np.array([part, part + 1]) * costs.sum() // part_count, "right")
    seconds = costs[start:end] / updates_per_second
    cheaper = "--fdr tests every pair, whatever --rows says. Drop the most active users with --max-user-degree."
    with progress("Testing pairs", seconds.sum(), seconds=seconds.sum(), cheaper=cheaper) as advance:
        for first, stop in split_by_cost((seconds, 1)):
            yield slice(start + first, start + stop)
            advance(seconds[first:stop].sum())


def _fit_group(
    user_degrees: Positions, user_counts: Positions, degrees: Positions, object_counts: Positions
) -> tuple[Floats, Floats]:
    """Return how many users each quadrature node stands for, and the probability of a link by class and node."""
    log_x = np.log(user_degrees / (object_counts.sum() - user_degrees))
    log_y = np.log(degrees / (user_counts.sum() - degrees))
    log_y -= np.average(log_y, weights=object_counts * degrees)
    for _ in range(_MAX_ROUNDS):
        user_error = _newton_step(log_x, user_degrees, *_make_quadrature(log_y, object_counts))
        nodes, node_weights = _make_quadrature(log_x, user_counts)
        object_error = _newton_step(log_y, degrees, nodes, node_weights)
        if max(user_error, object_error) < _TOLERANCE:
            break
    return node_weights, _link_probabilities(log_y, nodes)


def _link_probabilities(logs: Floats, other_logs: Floats) -> Floats:
    odds = np.exp(logs)[:, None] * np.exp(other_logs)
    return odds / (1 + odds)


def _newton_step(logs: Floats, degrees: Positions, other_logs: Floats, other_counts: Floats) -> float:
    """Move one side's parameters towards its degrees, in place. Return the largest relative error before the step."""
    p = _link_probabilities(logs, other_logs)
    means = np.einsum("ij,j->i", p, other_counts)
    slopes = np.einsum("ij,ij,j->i", p, 1 - p, other_counts)
    errors = np.log(degrees / means)
    logs += (errors * means / slopes.clip(1e-300)).clip(-1, 1)
    return float(np.abs(errors).max())


def _make_quadrature(points: Floats, counts: Positions) -> tuple[Floats, Floats]:
    """Return nodes and weights that sum smooth functions as these counted points do (Golub and Welsch)."""
    if len(points) <= 2 * _NODES:
        return points.copy(), counts.astype(float)
    # Lanczos's method gives the Jacobi matrix.
    basis = np.zeros((_NODES + 1, len(points)))
    jacobi = np.zeros((_NODES + 1, _NODES + 1))
    basis[0] = np.sqrt(counts / counts.sum())
    for i in range(_NODES):
        vector = points * basis[i]
        projections = np.einsum("ij,j->i", basis[: i + 1], vector)
        vector -= np.einsum("ij,i->j", basis[: i + 1], projections)
        jacobi[i, i] = projections[i]
        jacobi[i + 1, i] = np.sqrt(np.square(vector).sum())
        basis[i + 1] = vector / jacobi[i + 1, i]
    nodes, vectors = np.linalg.eigh(jacobi[:-1, :-1])
    return nodes, counts.sum() * vectors[0] ** 2
