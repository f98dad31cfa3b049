"""AUC: the chance that a held-out link of a one-mode network outscores a pair of nodes with no link.

As in the literature on link prediction, a pair's score is its similarity s(a,b). Pairs are ordered, so under an
asymmetric measure each direction of a link counts half.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from simcore.data.csr import entry_rows, places_in
from simcore.ranking.row_sources import RowSource
from simcore.sampling.alignment import link_keys
from simcore.sampling.holdouts import Holdout
from simcore_fallback.ranking import rounded


def _halves_below(scores: NDArray[Any], others: NDArray[Any]) -> NDArray[np.int64]:
    """For each score, two for each of the others that is below it, and one for each that is equal."""
    others = np.sort(others)
    return others.searchsorted(scores) + others.searchsorted(scores, "right")


def _unlinked_pairs(holdout: Holdout, links: int) -> int:
    nodes = len(holdout.training.objects)
    return nodes * (nodes - 1) - links


def auc_of_rows(source: RowSource, holdout: Holdout) -> float | None:
    """Takes two passes over the rows: one for the held-out links' scores, and one for all the others."""
    held_out = link_keys(holdout.held_out)
    linked, scores = np.union1d(link_keys(holdout.training), held_out), np.zeros(len(held_out))
    for rows, block in source.strips(np.flatnonzero(holdout.held_out.user_degrees)):
        part = slice(*held_out.searchsorted([rows[0] << 32, (rows[-1] + 1) << 32]))
        places, found = places_in(rows[entry_rows(block)] << 32 | block.columns, held_out[part])
        scores[part][found] = rounded(block.values[places[found]])
    scores.sort()
    halves, zeros = 0.0, (pairs := _unlinked_pairs(holdout, len(linked)))
    for rows, block in source.strips(np.arange(len(source.most))):
        places, found = places_in(rows[entry_rows(block)] << 32 | block.columns, linked)
        others = rounded(np.delete(block.values, places[found]))
        halves += _halves_below(scores, others).sum(dtype=np.float64)
        zeros -= len(others)
    halves += zeros * float(_halves_below(scores, np.zeros(1)).sum())
    return float(halves / (2 * pairs * len(scores))) if pairs else None


def auc_of_degrees(holdout: Holdout) -> float | None:
    """For `pa`, whose score depends on the two degrees alone, so that pairs can be counted by their degrees."""
    degrees, held_out = holdout.training.object_degrees, link_keys(holdout.held_out)
    linked = np.union1d(link_keys(holdout.training), held_out)
    scores, of_links = (degrees[keys >> 32] * degrees[keys & 0xFFFFFFFF] for keys in (held_out, linked))
    distinct, counts = np.unique(degrees, return_counts=True)
    # Seen from the other pair: how many halves of the held-out links are above it.
    above = 2.0 * len(scores) - _halves_below(np.outer(distinct, distinct), scores)
    not_pairs = 2.0 * len(scores) - _halves_below(np.append(of_links, degrees**2), scores)
    pairs = _unlinked_pairs(holdout, len(linked))
    return float((counts @ above @ counts - not_pairs.sum()) / (2 * pairs * len(scores))) if pairs else None
