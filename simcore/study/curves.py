"""⟨R⟩ against n for the top-n filters and their controls, on one split."""

from collections.abc import Callable, Iterator, Sequence
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from simcore.data.network import Network
from simcore.engine.score_spec import ScoreSpec
from simcore.engine.user_scoring import column_type
from simcore.options.records import Resources
from simcore.recommender.mean_rank import RankComparison
from simcore.recommender.sum_scorers import HeldRowScorer, RowScorer
from simcore.recommender.top_n import (
    Differences,
    FilteredRows,
    HeldLevels,
    LiteralEq6Order,
    PairOrder,
    RandomOrder,
    SimilarityOrder,
    StabilityOrder,
    find_thresholds,
    split_into_strips,
)
from simcore.sampling.splits import RandomStream, Splitter
from simcore_fallback.sampling import make_key

PROTOCOLS = ("plain", "paper", "nested", "literal")
"""Top-n-similarity needs no second sample; its protocol is `plain`. `literal` is the paper's Eq. 6 as written."""
CURVE_USERS = 500
"""The curves rest on a seeded sample of this many users, unless --sample-users gives another number."""

_SHARES_OF_OBJECTS = (0.001, 0.003, 0.01, 0.03, 0.1, 0.3)
_SHARE_OF_BUDGET = 0.55


def choose_filter_sizes(objects: int) -> list[int]:
    return sorted({max(1, round(share * objects)) for share in _SHARES_OF_OBJECTS})


class _Curve(NamedTuple):
    name: str
    orders: Sequence[PairOrder]
    """For each sample."""
    counts: Sequence[int | None]
    """None keeps all candidates."""


def compute_filter_curves(
    samples: tuple[Network, Network],
    score_spec: ScoreSpec,
    protocol: str,
    rule: str,
    comparison: RankComparison,
    splitter: Splitter,
    repeat: int,
    resources: Resources,
) -> Iterator[dict[str, Any]]:
    counts, for_rows = choose_filter_sizes(len(samples[0].objects)), resources.share(8)
    # Under these protocols both samples keep the same pairs.
    shared = protocol in ("paper", "literal")
    keys = [make_key(splitter.seed, 2 * repeat + (0 if shared else side), RandomStream.CONTROL) for side in (0, 1)]
    if protocol == "plain":
        curves = [_Curve("similarity", [SimilarityOrder(sample, score_spec, for_rows) for sample in samples], counts)]
    else:
        halves = [samples] if shared else [splitter.both(each, repeat, stream=RandomStream.NESTED) for each in samples]
        differences = [Differences(each, score_spec, rule, for_rows) for each in halves] * (1 + shared)
        if protocol == "literal":
            curves = [_Curve("stability", list(map(LiteralEq6Order, samples, differences, keys)), counts)]
        else:
            orders = list(map(StabilityOrder, samples, differences))
            controls = [RandomOrder(order, key, for_rows) for order, key in zip(orders, keys, strict=True)]
            curves = [_Curve("stability", orders, counts), _Curve("random", controls, [*counts, None])]
    limits = [find_thresholds([curve.orders[side] for curve in curves], counts, for_rows) for side in range(2 - shared)]

    def filtered(curve: int, levels: range) -> list[FilteredRows]:
        sides = zip(curves[curve].orders, limits * (1 + shared), strict=True)
        return [FilteredRows(order, of_side[curve], levels, for_rows) for order, of_side in sides]

    held = _held_points(curves, filtered, comparison, resources)
    for number, curve in enumerate(curves):
        for level, n in enumerate(curve.counts):
            if (figures := held.get((number, level))) is None:
                sides = zip(filtered(number, range(level, level + 1)), comparison.histories, strict=True)
                figures = comparison.figures([RowScorer(*each, resources.share(3)) for each in sides])
            yield {"protocol": protocol, "filter": curve.name if n else "candidates", "n": n} | figures


def _held_points(
    curves: Sequence[_Curve],
    filtered: Callable[[int, range], list[FilteredRows]],
    comparison: RankComparison,
    resources: Resources,
) -> dict[tuple[int, int], dict[str, Any]]:
    """By curve and level, for as many levels as fit in memory at once. They all share one pass over the rows."""
    most = np.maximum(*(order.most for order in curves[0].orders))
    had = np.concatenate([histories.history.indices for histories in comparison.histories])
    objects = np.flatnonzero(np.bincount(had, minlength=len(most)) * most)
    room, held = _SHARE_OF_BUDGET * resources.budget / 2 / (8 + np.dtype(column_type(len(most))).itemsize), {}
    for number, curve in enumerate(curves):
        bounds = np.minimum([((n or len(most)) + 1) * len(most) for n in curve.counts], most[objects].sum())
        if levels := int(np.count_nonzero(bounds <= room / (len(curves) - number))):
            held[number] = [HeldLevels(each, bounds[levels - 1]) for each in filtered(number, range(levels))]
            room -= bounds[levels - 1]
    for some in split_into_strips(most, objects, resources.share(8)):
        for each in chain(*held.values()):
            each.add(some)
    return {
        (number, level): comparison.figures([HeldRowScorer(panel, resources.share(3)) for panel in panels])
        for number, sides in held.items()
        for level, panels in enumerate(zip(*(side.panels() for side in sides), strict=True))
    }
