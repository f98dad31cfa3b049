"""TF-IDF and BM25 weights in place of ratings."""

import numpy as np

from simcore.data.network import Network

_K1, _B = 1.2, 0.75
_CACHED_LINKS = 2**14


def weighted(network: Network, weighting: str) -> Network:
    if weighting == "none" or network.link_count == 0:
        return network
    objects, size = network.population[1], network.link_count
    ratings = np.ones(size) if network.ratings is None else network.ratings.astype(np.float64)
    weights = np.repeat(np.log(objects / (1.0 + network.user_degrees)), network.user_degrees)
    if weighting == "tfidf":
        weights *= np.sqrt(ratings, out=ratings)
        return network.changed(ratings=weights)
    totals = np.zeros(len(network.objects))
    np.add.at(totals, network.link_objects, np.nan_to_num(ratings) if np.isnan(ratings).any() else ratings)
    lengths = _K1 * (1 - _B + _B * totals / (totals.sum() / objects or 1.0))
    for part in (slice(first, first + _CACHED_LINKS) for first in range(0, size, _CACHED_LINKS)):
        divisors = ratings[part] + lengths.take(network.link_objects[part])
        weights[part] = weights[part] * ratings[part] * (_K1 + 1) / divisors
    return network.changed(ratings=weights)
