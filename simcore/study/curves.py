"""⟨R⟩ against n for the top-n filters and their controls, on one split."""

from collections.abc import Iterator, Sequence
from typing import Any

from simcore.data.network import Network
from simcore.engines.score_spec import ScoreSpec
from simcore.options.records import Resources
from simcore.ranking.filters import AtRandom, BySimilarity, ByStability, Filtered, Order, top_n
from simcore.ranking.mean_rank import RankComparison
from simcore.ranking.sum_rankers import RowRanker
from simcore.sampling.splits import Splitter, Stream
from simcore_fallback.splitting import key_of

PROTOCOLS = ("plain", "paper", "nested")
"""Top-n-similarity needs no second sample; its protocol is `plain`."""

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
    counts, for_rows = (
        counts_for(len(samples[0].objects)),
        resources.share(8),
    )

    def row(name: str, n: int | None, sources: Sequence[Filtered]) -> dict[str, Any]:
        rankers = [RowRanker(*each, resources) for each in zip(sources, comparison.histories, strict=True)]
        return {"protocol": protocol, "filter": name, "n": n} | comparison.figures(list(rankers))

    def curve(name: str, orders: Sequence[Order]) -> Iterator[dict[str, Any]]:
        for n, *sources in zip(counts, *(top_n(order, counts) for order in orders), strict=True):
            yield row(name, n, sources)

    if protocol == "plain":
        yield from curve("similarity", [BySimilarity(sample, score_spec, for_rows) for sample in samples])
        return
    orders = []
    for sample in samples:
        halves = samples if protocol == "paper" else splitter.both(sample, repeat, stream=Stream.NESTED)
        orders.append(ByStability(sample, halves, score_spec, rule, for_rows))
    yield from curve("stability", orders)
    # Each sample's control draws as its filter picks: once for both under `paper`, apart under `nested`.
    keys = [
        key_of(splitter.seed, 2 * repeat + (side if protocol == "nested" else 0), Stream.CONTROL) for side in (0, 1)
    ]
    yield from curve("random", [AtRandom(*each) for each in zip(orders, keys, strict=True)])
    yield row("candidates", None, [Filtered(order) for order in orders])
