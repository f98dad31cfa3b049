"""The mean rank ⟨R⟩ against n, for the top-n filters and their controls, on one split.

A protocol says how the stable pairs are chosen. `paper` takes them from the two samples on which ⟨R⟩ is measured, and
`nested` from a further split of each sample. `literal` is the paper's Eq. 6 as written. `plain` is top-n-similarity,
which needs no second sample. The controls keep n random candidates, and all candidates.
"""

from collections.abc import Callable, Iterator, Sequence
from itertools import chain

import numpy as np

from simcore.data.csr import Positions
from simcore.data.network import Network
from simcore.data.table import Row
from simcore.engine.score_spec import ScoreSpec
from simcore.options.records import Resources
from simcore.recommender.column_blocks import BYTES_PER_ENTRY
from simcore.recommender.mean_rank import RankComparison
from simcore.recommender.sum_scorers import RowScorer, SumScorer
from simcore.recommender.top_n import (
    FilteredRows,
    HeldLevels,
    LiteralEq6Order,
    PairOrder,
    RandomOrder,
    SampleDifferences,
    SimilarityOrder,
    StabilityOrder,
    find_thresholds,
    split_into_strips,
)
from simcore.sampling.splits import RandomStream, Splitter
from simcore_fallback.sampling import make_key

PROTOCOLS = ("plain", "paper", "nested", "literal")
CURVE_USERS = 500
"""The curves rest on a seeded sample of this many users, unless --sample-users gives another number."""
_SHARES_OF_OBJECTS = (0.001, 0.003, 0.01, 0.03, 0.1, 0.3)
_BUDGET_SHARE_OF_HELD_ROWS = 0.55
_BUDGET_PARTS_FOR_ROWS, _BUDGET_PARTS_FOR_SCORER = 8, 3


def choose_filter_sizes(object_count: int) -> list[int]:
    """Return the values of n, ascending."""
    return sorted({max(1, round(share * object_count)) for share in _SHARES_OF_OBJECTS})


def compute_filter_curves(
    samples: tuple[Network, Network],
    score_spec: ScoreSpec,
    protocol: str,
    rule: str,
    comparison: RankComparison,
    splitter: Splitter,
    repeat: int,
    resources: Resources,
) -> Iterator[Row]:
    """Yield a row for each filter of the protocol and each n."""
    row_resources = resources.share(_BUDGET_PARTS_FOR_ROWS)
    sizes = choose_filter_sizes(len(samples[0].objects))
    orders = _make_orders(samples, score_spec, protocol, rule, splitter, repeat, row_resources)
    first_thresholds = find_thresholds([sides[0] for sides in orders.values()], sizes, row_resources)
    second_thresholds = first_thresholds
    if not _shares_pairs(protocol):
        second_thresholds = find_thresholds([sides[1] for sides in orders.values()], sizes, row_resources)
    thresholds = dict(zip(orders, zip(first_thresholds, second_thresholds, strict=True), strict=True))

    def make_rows(name: str, levels: range) -> list[FilteredRows]:
        return [FilteredRows(orders[name][side], thresholds[name][side], levels, row_resources) for side in (0, 1)]

    # The random control has one more level, which keeps all candidates.
    sizes_of: dict[str, Sequence[int | None]] = {name: [*sizes, None] if name == "random" else sizes for name in orders}
    max_lengths = np.maximum(*(order.max_row_lengths for order in next(iter(orders.values()))))
    points = _compute_held_points(sizes_of, make_rows, max_lengths, comparison, resources)
    for name, own_sizes in sizes_of.items():
        for level, n in enumerate(own_sizes):
            if (name, level) not in points:
                sides = zip(make_rows(name, range(level, level + 1)), comparison.histories, strict=True)
                scorer_resources = resources.share(_BUDGET_PARTS_FOR_SCORER)
                points[name, level] = comparison.compare_scorers(
                    [RowScorer(rows, users, scorer_resources) for rows, users in sides]
                )
            yield {"protocol": protocol, "filter": name if n else "candidates", "n": n} | points[name, level]


def _shares_pairs(protocol: str) -> bool:
    """Return whether both samples keep the same pairs."""
    return protocol in ("paper", "literal")


def _make_orders(
    samples: tuple[Network, Network],
    score_spec: ScoreSpec,
    protocol: str,
    rule: str,
    splitter: Splitter,
    repeat: int,
    resources: Resources,
) -> dict[str, Sequence[PairOrder]]:
    """Return each filter of the protocol, by name, as an order for each sample."""
    if protocol == "plain":
        return {"similarity": [SimilarityOrder(sample, score_spec, resources) for sample in samples]}
    if _shares_pairs(protocol):
        differences = [SampleDifferences(samples, score_spec, rule, resources)] * 2
        keys = [make_key(splitter.seed, 2 * repeat, RandomStream.CONTROL)] * 2
    else:
        nested = [splitter.split_links(sample, repeat, stream=RandomStream.NESTED) for sample in samples]
        differences = [SampleDifferences(halves, score_spec, rule, resources) for halves in nested]
        keys = [make_key(splitter.seed, 2 * repeat + side, RandomStream.CONTROL) for side in (0, 1)]
    if protocol == "literal":
        return {"stability": list(map(LiteralEq6Order, samples, differences, keys))}
    orders = list(map(StabilityOrder, samples, differences))
    controls = [RandomOrder(order, key, resources) for order, key in zip(orders, keys, strict=True)]
    return {"stability": orders, "random": controls}


def _compute_held_points(
    sizes_of: dict[str, Sequence[int | None]],
    make_rows: Callable[[str, range], list[FilteredRows]],
    max_lengths: Positions,
    comparison: RankComparison,
    resources: Resources,
) -> dict[tuple[str, int], Row]:
    """Return the points, by filter and level, of as many levels as fit in memory. They share one pass over the rows."""
    width = len(max_lengths)
    in_histories = np.concatenate([users.history.indices for users in comparison.histories])
    objects = np.flatnonzero(np.bincount(in_histories, minlength=width) * max_lengths)
    free_entries = _BUDGET_SHARE_OF_HELD_ROWS * resources.budget / 2 / BYTES_PER_ENTRY  # for each of two samples
    held = {}
    for number, (name, sizes) in enumerate(sizes_of.items()):
        max_entries = np.minimum([((n or width) + 1) * width for n in sizes], max_lengths[objects].sum())
        if level_count := int(np.count_nonzero(max_entries <= free_entries / (len(sizes_of) - number))):
            held[name] = [
                HeldLevels(rows, max_entries[level_count - 1]) for rows in make_rows(name, range(level_count))
            ]
            free_entries -= max_entries[level_count - 1]
    for strip in split_into_strips(max_lengths, objects, resources.share(_BUDGET_PARTS_FOR_ROWS)):
        for levels in chain(*held.values()):
            levels.add(strip)
    points = {}
    for name, (first, second) in held.items():
        for level, blocks in enumerate(zip(first.blocks(), second.blocks(), strict=True)):
            scorers = [SumScorer(block, resources.share(_BUDGET_PARTS_FOR_SCORER)) for block in blocks]
            points[name, level] = comparison.compare_scorers(scorers)
    return points
