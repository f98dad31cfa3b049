"""Estimates μ, σ and ρ of a large network from a weighted sample of its rows (Horvitz and Thompson).

The objects are put in order of falling degree, and a row holds an object's pairs with the more popular ones. The sums
of `cn` then lie in the rows of a few hubs, and those of `lhn` or `ihc` in the short rows of rare objects. So a row is
drawn with a probability that follows its share of such sums, over the root of its cost (Neyman's allocation).
"""

import numpy as np
from numpy.typing import NDArray

from simcore.data.csr import Positions, pair_keys
from simcore.data.network import Network
from simcore.sampling.splits import RandomStream, Samples, Splitter, draw_sequence, split_by_draws
from simcore_fallback.sampling import make_key

Floats = NDArray[np.float64]

# The rows of one split may take this many updates in any case, and otherwise this many for each link of its samples.
MIN_UPDATES, UPDATES_PER_LINK = 4e6, 2
MIN_ROWS = 400
# Visiting a user, and scoring a row however short, cost as much as this many updates.
_UPDATES_PER_USER, _UPDATES_PER_ROW = 10, 300
# Measures divide by these powers of the rarer object's degree.
_DEGREE_POWERS = (0, 1, 2)
_SCALING_ROUNDS = 4


class RowSampler:
    """Splits one network by link or by user, and draws the rows on which each split is compared."""

    def __init__(self, network: Network, splitter: Splitter, by_user: bool) -> None:
        """`splitter` is that of `network`, so the splits are those of an exact study."""
        order = order_by_degree(network)
        self._network = _reorder_objects(network, order)
        self._splitter = splitter.reorder_objects(order)
        self._by_user = by_user
        self._last_draws = -1, np.empty(0)
        self._updates, self._importance = _weigh_rows(self._network)

    def split(self, eta: float, repeat: int) -> tuple[Samples, Floats]:
        """Return two samples, with their objects in order of falling degree, and the weight of each row."""
        weights = self._draw_weights(eta, repeat)
        if self._by_user:
            return self._splitter.split_users(self._network, repeat, eta), weights
        if self._last_draws[0] != repeat:  # every η of one repeat has the same draws
            self._last_draws = repeat, self._splitter.draw_for_links(self._network, repeat)
        return split_by_draws(self._network, self._last_draws[1], eta), weights

    def _draw_weights(self, eta: float, repeat: int) -> Floats:
        """Return for how many rows each row stands: 0 if it is not drawn, and 1 for all if the split is cheap."""
        degrees = eta * self._network.object_degrees
        updates = self._updates * (eta if self._by_user else eta**2)
        costs = 2 * (updates + _UPDATES_PER_USER * degrees) + _UPDATES_PER_ROW * degrees.clip(max=1)
        budget = max(MIN_UPDATES, UPDATES_PER_LINK * 2 * degrees.sum())
        priorities = self._importance / np.sqrt(costs.clip(1))
        probabilities = np.maximum(
            _scale_to_budget(priorities, costs, budget), _scale_to_budget(priorities, np.sign(costs), MIN_ROWS)
        )
        # Systematic sampling: even steps from a random start give every range of degrees its share of the rows.
        start = draw_sequence(make_key(self._splitter.seed, repeat, RandomStream.PAIRS), 1)[0]
        is_drawn = (np.diff(np.floor(start + np.cumsum(probabilities)), prepend=0) > 0) | (probabilities == 1)
        return np.divide(1, probabilities, out=np.zeros(len(costs)), where=is_drawn)


def order_by_degree(network: Network) -> Positions:
    """Return the objects, the most popular first."""
    return np.argsort(-network.object_degrees, kind="stable")


def _reorder_objects(network: Network, order: Positions) -> Network:
    ranks = np.argsort(order).astype(np.int32)[network.link_objects]
    links = np.argsort(pair_keys(network.link_users(), ranks))
    ratings = None if network.ratings is None else network.ratings[links]
    objects = network.objects.take(order)
    return network.changed(
        objects=objects, link_objects=ranks[links], ratings=ratings, times=None, repeats=None, names=None
    )


def _weigh_rows(network: Network) -> tuple[Floats, Floats]:
    """Return each row's updates, and its importance: the length of the vector of its shares of several sums."""
    degrees = network.object_degrees
    user_degrees = np.repeat(network.user_degrees, network.user_degrees)
    partners = np.arange(network.link_count) - np.repeat(network.user_starts[:-1], network.user_degrees)

    def sum_by_row(values: NDArray[np.number]) -> Floats:
        return np.bincount(network.link_objects, values, len(degrees)).astype(np.float64)

    # Roughly each row's Σ s² under `cn` and under `ra`: that of single users' terms, and that of the row's mean.
    updates = sum_by_row(partners)
    widths = np.arange(1, len(degrees) + 1)
    of_cn = updates + updates**2 / widths
    of_ra = sum_by_row(partners / user_degrees**2) + sum_by_row(partners / user_degrees) ** 2 / widths
    terms = [squares / degrees.clip(1) ** (2.0 * power) for squares in (of_cn, of_ra) for power in _DEGREE_POWERS]
    shares = np.array([term / (term.sum() or 1) for term in (*terms, degrees > 0)])
    return updates, np.sqrt((shares**2).sum(axis=0))


def _scale_to_budget(priorities: Floats, costs: Floats, budget: float) -> Floats:
    """Return probabilities whose expected cost is the budget. Those below 1 are in proportion to the priorities."""
    if costs.sum() <= budget:
        return np.ones(len(costs))
    probabilities = np.zeros(len(costs))
    for _ in range(_SCALING_ROUNDS):
        is_certain = probabilities == 1
        scale = (budget - costs.sum(where=is_certain)) / (priorities * costs).sum(where=~is_certain)
        probabilities = (scale * priorities).clip(max=1)
    return probabilities
