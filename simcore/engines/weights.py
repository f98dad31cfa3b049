"""TF-IDF and BM25 weights in place of ratings."""

import numpy as np

from simcore.data.network import Network
from simcore.engines.arrangement import even_cuts
from simcore.kernels.jit.launcher import launch
from simcore.kernels.rows import link_weights
from simcore.kernels.rows.link_weights import K1

_B = 0.75


def weighted(network: Network, weighting: str, workers: int) -> Network:
    if weighting == "none" or network.link_count == 0:
        return network
    objects, size = network.population[1], network.link_count
    weights = np.ones(size) if network.ratings is None else network.ratings.astype(np.float64)
    lengths = np.zeros(len(network.objects))
    if weighting == "bm25":
        launch(link_weights.add_totals, 1, size, network.link_objects, weights, lengths)
        lengths = K1 * (1 - _B + _B * lengths / (lengths.sum() / objects or 1.0))
    links, idf = (network.user_starts, network.link_objects), np.log(objects / (1.0 + network.user_degrees))
    launch(
        link_weights.weigh, workers, even_cuts(links[0], workers), *links, idf, weighting == "bm25", lengths, weights
    )
    return network.changed(ratings=weights)
