"""⟨R⟩ against n for the top-n filters and their controls, on one split."""

from collections.abc import Iterator, Sequence
from typing import Any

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
from simcore.ranking.sum_rankers import RowRanker
from simcore.sampling.splits import Splitter, Stream
from simcore_fallback.splitting import key_of

PROTOCOLS = ("plain", "paper", "nested", "literal")
"""Top-n-similarity needs no second sample; its protocol is `plain`. `literal` is the paper's Eq. 6 as written."""
CURVE_USERS = 500
"""The curves rest on a seeded sample of this many users, unless --sample-users gives another number."""

_SHARES_OF_OBJECTS = (0.001, 0.003, 0.01, 0.03, 0.1, 0.3)


def counts_for(objects: int) -> list[int]:
    return sorted({max(1, round(share * objects)) for share in _SHARES_OF_OBJECTS})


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
        filters = [
            Filters(order, limits[0 if shared else side], for_rows, resources.budget // 5)
            for side, order in enumerate(orders)
        ]
        for level, n in enumerate([*counts, None] if with_candidates else counts):
            sides = zip(filters, comparison.histories, strict=True)
            figures = comparison.figures([RowRanker(Filtered(each, level), h, resources.share(3)) for each, h in sides])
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
    yield from curve("random", [AtRandom(*each) for each in zip(orders, keys, strict=True)], with_candidates=True)
