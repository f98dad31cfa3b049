"""TF-IDF and BM25 weights in place of ratings."""

import numpy as np

from simcore.data.network import Network

_K1, _B = 1.2, 0.75


def weighted(network: Network, weighting: str) -> Network:
    if weighting == "none" or network.link_count == 0:
        return network
    objects = network.population[1]
    ratings = np.ones(network.link_count) if network.ratings is None else network.ratings.astype(np.float64)
    idf = np.repeat(np.log(objects / (1.0 + network.user_degrees)), network.user_degrees)
    if weighting == "tfidf":
        return network.changed(ratings=np.sqrt(ratings) * idf)
    totals = np.bincount(network.link_objects, np.nan_to_num(ratings), len(network.objects))
    lengths = 1 - _B + _B * totals / (totals.sum() / objects or 1.0)
    return network.changed(ratings=idf * ratings * (_K1 + 1) / (ratings + _K1 * lengths[network.link_objects]))
