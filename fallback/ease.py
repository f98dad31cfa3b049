"""Steck's EASE, as a dense matrix over the most popular objects."""

from collections.abc import Callable, Sequence

import numpy as np

from .formulas import Values
from .links import Links

Inverter = Callable[[Values], Values]


def ease_weights(links: Links, parameters: Sequence[float], invert: Inverter = np.linalg.inv) -> tuple[Values, Values]:
    """The covered objects, ascending, and the scores among them."""
    penalty, most, alpha, beta, gamma = parameters
    degrees = links.degrees
    objects = np.sort(np.argsort(-degrees, kind="stable")[: min(int(most), np.count_nonzero(degrees))])
    places = np.full(links.object_count, -1)
    places[objects] = np.arange(len(objects))
    baskets = [basket for basket in np.split(links.objects, links.user_starts[1:-1]) if len(basket)]
    mean_weight = sum(len(basket) ** (1 - alpha) for basket in baskets) / max(1, degrees.sum())
    gram = np.diag(np.full(len(objects), float(penalty)))
    for basket in baskets:
        covered = places[basket][places[basket] >= 0]
        gram[np.ix_(covered, covered)] += len(basket) ** -alpha / mean_weight
    weights = invert(gram) if len(objects) else gram
    weights /= -weights.diagonal() * degrees[objects] ** float(beta)
    weights /= degrees[objects, None] ** float(gamma)
    np.fill_diagonal(weights, 0)
    return objects, weights
