"""Fits the bipartite configuration model: p(u,a) = x_u y_a / (1 + x_u y_a), with every degree right on average.

Turns a false discovery rate into the least overlap that two objects of given degrees need.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from itertools import pairwise
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from simcore.catalog.specs import parse_measures
from simcore.data.csr import Positions
from simcore.data.network import Network
from simcore.engine.backends import uses_numba
from simcore.engine.numpy_rows import make_strip_engine
from simcore.engine.score_spec import MinOverlaps, ScoreSpec
from simcore.log import progress
from simcore.options.records import Controls, Resources
from simcore.runtime.tasks import UPDATES_PER_ROW, split_by_cost
from simcore_fallback import significance
from simcore_fallback.significance import NEVER, ConfigurationModel, HistogramScale

Floats = NDArray[np.float64]
# p is smooth in ln x, so a Gaussian quadrature with this many nodes sums it over all users to about ten digits.
_KINDS = 24
_MOST_ROUNDS, _TOLERANCE = 5000, 1e-10


def fit_configuration_model(network: Network) -> ConfigurationModel:
    degrees, classes, objects = np.unique(network.object_degrees, return_inverse=True, return_counts=True)
    tally = np.bincount(network.user_degrees)
    user_degrees = np.flatnonzero(tally)[::-1]
    users = tally[user_degrees]
    # Where the most active users have as many links as the objects' degrees allow, some links are certain and
    # others impossible (Gale and Ryser): a user who has everything, say. The groups between are fitted apart.
    ahead, links = np.append(0, np.cumsum(users)), np.append(0, np.cumsum(users * user_degrees))
    smaller = np.searchsorted(degrees, ahead)
    allowed = (
        np.append(0, np.cumsum(objects * degrees))[smaller]
        + ahead * (len(classes) - np.append(0, np.cumsum(objects)))[smaller]
    )
    weights, columns = [], []
    for first, stop in pairwise(np.flatnonzero(allowed == links)):
        certain = degrees >= ahead[stop]
        free = ~certain & (degrees > ahead[first])
        stands_for, fitted = np.array([float(ahead[stop] - ahead[first])]), np.empty((0, 1))
        if free.any():
            left = user_degrees[first:stop] - objects[certain].sum(), degrees[free] - ahead[first]
            stands_for, fitted = _fitted(left[0], users[first:stop], left[1], objects[free])
        column = np.repeat(certain[:, None].astype(float), len(stands_for), axis=1)
        column[free] = fitted
        weights.append(stands_for)
        columns.append(column)
    spare = -sum(map(len, weights)) % 8  # kernels take eight kinds at a time
    weights, columns = [*weights, np.zeros(spare)], [*columns, np.zeros((len(degrees), spare))]
    kinds, p = np.concatenate(weights), np.concatenate(columns, axis=1)
    variances = (kinds * p * (1 - p)).sum(axis=1)
    return ConfigurationModel(classes.astype(np.int32), degrees, len(degrees), len(kinds), kinds, p, variances)


def _fitted(
    user_degrees: NDArray[np.int64], users: NDArray[np.int64], degrees: NDArray[np.int64], objects: NDArray[np.int64]
) -> tuple[Floats, Floats]:
    """How many users each kind stands for, and the probability of a link by class of object and kind of user."""
    log_x = np.log(user_degrees / (objects.sum() - user_degrees))
    log_y = np.log(degrees / (users.sum() - degrees))
    log_y -= np.average(log_y, weights=objects * degrees)
    for _ in range(_MOST_ROUNDS):
        moved = _step(log_x, user_degrees, *_quadrature(log_y, objects))
        kinds, stands_for = _quadrature(log_x, users)
        if max(moved, _step(log_y, degrees, kinds, stands_for)) < _TOLERANCE:
            break
    return stands_for, _probabilities(log_y, kinds)


def _probabilities(logs: Floats, others: Floats) -> Floats:
    odds = np.exp(logs)[:, None] * np.exp(others)
    return odds / (1 + odds)


def _step(logs: Floats, degrees: NDArray[np.int64], others: Floats, counts: Floats) -> float:
    """Moves one side towards its degrees by Newton's method, and returns the largest share by which one was off."""
    p = _probabilities(logs, others)
    means, slopes = np.einsum("ij,j->i", p, counts), np.einsum("ij,ij,j->i", p, 1 - p, counts)
    gaps = np.log(degrees / means)
    logs += (gaps * means / slopes.clip(1e-300)).clip(-1, 1)
    return float(np.abs(gaps).max())


def _quadrature(points: Floats, counts: NDArray[np.int64]) -> tuple[Floats, Floats]:
    """Nodes and weights that sum smooth functions as these counted points do (Golub and Welsch)."""
    if len(points) <= 2 * _KINDS:
        return points.copy(), counts.astype(float)
    basis, jacobi = np.zeros((_KINDS + 1, len(points))), np.zeros((_KINDS + 1, _KINDS + 1))
    basis[0] = np.sqrt(counts / counts.sum())
    for i in range(_KINDS):
        moved = points * basis[i]
        parts = np.einsum("ij,j->i", basis[: i + 1], moved)
        moved -= np.einsum("ij,i->j", basis[: i + 1], parts)
        jacobi[i, i], jacobi[i + 1, i] = parts[i], np.sqrt(np.square(moved).sum())
        basis[i + 1] = moved / jacobi[i + 1, i]
    nodes, vectors = np.linalg.eigh(jacobi[:-1, :-1])
    return nodes, counts.sum() * vectors[0] ** 2


def order_by_degree_class(model: ConfigurationModel, rows: Positions) -> Positions:
    """Positions among the rows. There are under 2**16 distinct degrees, and such keys get NumPy's radix sort."""
    return np.argsort(model.classes[rows].astype(np.uint16), kind="stable")


class Discoveries(NamedTuple):
    pairs: int
    """How many pass, each counted once."""
    level: float
    """The largest p-value that passes; 0 if none does."""


def find_discoveries(network: Network, model: ConfigurationModel, rate: float, resources: Resources) -> Discoveries:
    """Benjamini and Hochberg's test among all unordered pairs of objects with a link."""
    linked = np.flatnonzero(network.object_degrees)
    tests = len(linked) * (len(linked) - 1) // 2
    most = min(tests, int((network.user_degrees * (network.user_degrees - 1) // 2).sum()))
    if not most:
        return Discoveries(0, 0.0)
    scale = HistogramScale(tests / rate, rate * most / tests, int(significance.find_bins(np.array(most + 1.0))) + 1)
    rows = linked[order_by_degree_class(model, linked)[::-1]]
    tally = _in_kernel if uses_numba(resources) else _in_numpy
    count, needed = significance.count_discoveries(tally(network, rows, model, scale, resources))
    return Discoveries(count, needed / scale.per_p)


def find_min_overlaps(model: ConfigurationModel, level: float, resources: Resources) -> MinOverlaps:
    """The table has under two entries a link, as distinct degrees d add up to at least d (d - 1) / 2 links."""
    size = model.class_count
    if level == 0:
        return MinOverlaps(np.zeros_like(model.classes), np.full((1, 1), NEVER, np.int32))
    if not uses_numba(resources):
        return MinOverlaps(model.classes, significance.find_min_overlaps(model, math.log(level)))
    from simcore.kernels import significance as searches
    from simcore.kernels.jit.launcher import aligned_zeros, launch, make_queue
    from simcore.kernels.significance import BATCH_SIZE

    workers, table = resources.thread_count, np.empty((size, size), np.int32)
    queue = make_queue(np.arange(size), size - np.arange(size), 16 * workers)
    scratch = aligned_zeros(workers * BATCH_SIZE, np.float64), np.zeros(workers * 3 * size)
    launch(searches.find_min_overlaps, workers, queue, model, math.log(level), *scratch, table)
    return MinOverlaps(model.classes, table)


def _in_steps(work: Positions, per_second: float, add: Callable[[slice], object]) -> None:
    """A second or so at a time, so that Ctrl-C is heard."""
    seconds = (work + UPDATES_PER_ROW) / per_second
    cheaper = "--fdr tests every pair, whatever --rows says. Drop the most active users with --max-user-degree."
    with progress("Testing pairs", seconds.sum(), seconds=seconds.sum(), cheaper=cheaper) as advance:
        for first, stop in split_by_cost((seconds, 1)):
            add(slice(first, stop))
            advance(seconds[first:stop].sum())


def _in_numpy(
    network: Network, rows: Positions, model: ConfigurationModel, scale: HistogramScale, resources: Resources
) -> NDArray[np.int64]:
    engine, bins = make_strip_engine(network, Controls(), resources.budget), np.zeros(scale.bin_count, np.int64)
    _in_steps(
        engine.work[rows],
        1e7,
        lambda part: np.add(bins, significance.tally_p_values(engine, rows[part], model, scale), bins),
    )
    return bins


def _in_kernel(
    network: Network, rows: Positions, model: ConfigurationModel, scale: HistogramScale, resources: Resources
) -> NDArray[np.int64]:
    from simcore.engine.numba_rows import NumbaRows
    from simcore.kernels.jit.launcher import aligned_zeros
    from simcore.kernels.significance import BATCH, BATCH_SIZE, SLOTS, PValueTally, tally_p_values

    workers = max(1, min(resources.thread_count, resources.budget // 2 // (8 * scale.bin_count)))
    engine = NumbaRows(network, ScoreSpec(parse_measures("cn").specs), replace(resources, threads=workers), False)
    class_at, size = model.classes[engine.object_at], workers * model.class_count
    tally = PValueTally(
        model,
        scale,
        -NormalDist().inv_cdf(scale.level),
        class_at,
        np.minimum.accumulate(class_at),
        np.zeros(2 * size),
        np.zeros(size, np.int32),
        np.zeros(2 * SLOTS * size, np.int64),
        np.zeros(SLOTS * size + 2 * workers, np.int64),
        aligned_zeros(workers * BATCH_SIZE, np.float64),
        np.zeros(workers * BATCH, np.int64),
        np.zeros((workers, scale.bin_count), np.int64),
    )
    per_second = engine.updates_per_second * workers
    _in_steps(engine.work[rows], per_second, lambda part: engine.run(tally_p_values, rows[part], tally))
    return tally.bins.sum(axis=0)
