"""Fits the bipartite configuration model: p(u,a) = x_u y_a / (1 + x_u y_a), with every degree right on average."""

from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from simcore.data.network import Network
from simcore_fallback.chance import ChanceModel

Floats = NDArray[np.float64]
# p is smooth in ln x, so a Gaussian quadrature with this many nodes sums it over all users to about ten digits.
_KINDS = 24
_MOST_ROUNDS, _TOLERANCE = 5000, 1e-10


def chance_model_of(network: Network) -> ChanceModel:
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
    return ChanceModel(classes.astype(np.int32), degrees, len(degrees), len(kinds), kinds, p, variances)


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
