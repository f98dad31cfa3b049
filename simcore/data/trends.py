"""Which objects are rising or falling: each one's recent links, against its links of all times."""

import numpy as np
from numpy.typing import NDArray

from simcore.data.network import Network

# Both counts get this many links, so that the trend of a rare object stays near 1.
_PRIOR_LINKS = 5


def compute_decay(network: Network, half_life: float) -> NDArray[np.float64]:
    """Return each link's weight: 1 for the latest, and half as much for every half-life of age."""
    assert network.times is not None
    weights: NDArray[np.float64] = np.exp2((network.times - network.times.max(initial=-np.inf)) / half_life)
    return weights


def count_recent(network: Network, half_life: float) -> NDArray[np.float64]:
    """Return the sum of each object's links, weighted by their age."""
    return np.bincount(network.link_objects, compute_decay(network, half_life), len(network.objects)).astype(float)


def compute_trends(recent: NDArray[np.float64], degrees: NDArray[np.int64]) -> NDArray[np.float64]:
    """Return each object's trend, which is 1 if its share of the recent links equals its share of all links."""
    usual = recent.sum() / degrees.sum() if recent.any() else 1.0
    return (recent / usual + _PRIOR_LINKS) / (degrees + _PRIOR_LINKS)
