"""⟨R⟩ against n for the top-n filters and their controls, on one split."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from simcore.data.network import Network
from simcore.engines.score_spec import ScoreSpec
from simcore.options.records import Resources
from simcore.ranking.filters import (
    AsWritten,
    AtRandom,
    BySimilarity,
    ByStability,
    Differences,
    Filtered,
    Filters,
    Order,
    limits_of,
)
from simcore.ranking.mean_rank import RankComparison
from simcore.ranking.rankers import Histories, Ranker
from simcore.ranking.sum_rankers import PanelRanker, RowRanker
from simcore.sampling.splits import Splitter, Stream
from simcore_fallback.splitting import key_of

PROTOCOLS = ("plain", "paper", "nested", "literal")
"""Top-n-similarity needs no second sample; its protocol is `plain`. `literal` is the paper's Eq. 6 as written."""
CURVE_USERS = 500
"""The curves rest on a seeded sample of this many users, unless --sample-users gives another number."""

_SHARES_OF_OBJECTS = (0.001, 0.003, 0.01, 0.03, 0.1, 0.3)


def counts_for(objects: int) -> list[int]:
    return sorted({max(1, round(share * objects)) for share in _SHARES_OF_OBJECTS})


def _rankers(
    filters: Filters, counts: Sequence[int | None], histories: Histories, resources: Resources
) -> Iterator[Ranker]:
    """One for each n. As many as fit share one pass over the rows."""
    width, held = len(filters.most), 0
    objects = np.flatnonzero(np.bincount(histories.had.columns, minlength=width) * filters.most)
    for panel in filters.panels(objects, [((n or width) + 1) * width for n in counts], 0.8 * resources.budget):
        held += 1
        yield PanelRanker(panel, resources)
        del panel  # the next ranker may need its room
    for level in range(held, len(counts)):
        yield RowRanker(Filtered(filters, level), histories, resources)


def filter_curves(
    samples: tuple[Network, Network],
    score_spec: ScoreSpec,
    protocol: str,
    rule: str,
    comparison: RankComparison,
    splitter: Splitter,
    repeat: int,
    resources: Resources,
) -> Iterator[dict[str, Any]]:
    counts, for_rows = counts_for(len(samples[0].objects)), resources.share(8)
    # Under these protocols both samples keep the same pairs.
    shared = protocol in ("paper", "literal")

    def curve(name: str, orders: Sequence[Order], with_candidates: bool = False) -> Iterator[dict[str, Any]]:
        limits = [limits_of(order, counts, for_rows) for order in orders[: 1 if shared else 2]]
        kept = [*counts, None] if with_candidates else counts
        sides = [
            _rankers(Filters(order, limits[0 if shared else side], for_rows), kept, histories, resources.share(3))
            for side, (order, histories) in enumerate(zip(orders, comparison.histories, strict=True))
        ]
        for n in kept:
            figures = comparison.figures([next(side) for side in sides])
            yield {"protocol": protocol, "filter": name if n else "candidates", "n": n} | figures

    if protocol == "plain":
        yield from curve("similarity", [BySimilarity(sample, score_spec, for_rows) for sample in samples])
        return
    keys = [key_of(splitter.seed, 2 * repeat + (0 if shared else side), Stream.CONTROL) for side in (0, 1)]
    if shared:
        differences = [Differences(samples, score_spec, rule, for_rows)] * 2
    else:
        halves = (splitter.both(sample, repeat, stream=Stream.NESTED) for sample in samples)
        differences = [Differences(each, score_spec, rule, for_rows) for each in halves]
    if protocol == "literal":
        yield from curve("stability", [AsWritten(*each) for each in zip(samples, differences, keys, strict=True)])
        return
    orders = [ByStability(*each) for each in zip(samples, differences, strict=True)]
    yield from curve("stability", orders)
    yield from curve(
        "random", [AtRandom(*each, for_rows) for each in zip(orders, keys, strict=True)], with_candidates=True
    )
