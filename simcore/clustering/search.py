"""Chooses a resolution, finds the communities of the whole input, and forecasts their stability.

Any graph can be cut into communities, and coarse ones agree between samples for no reason but their size. So each
resolution is judged by how far the agreement between halves exceeds that of a reshuffled copy with the same degrees.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from simcore.clustering.findings import MIN_SIZE, Clustering
from simcore.clustering.forecast import ByLevel, forecast_stability, gather_evidence, measure_stability
from simcore.clustering.partitions import Floats, Labels, NeighborGraph, count_members, match_communities
from simcore.data.table import Row
from simcore.log import progress
from simcore.sampling.null_models import reshuffle
from simcore.sampling.precision import count_affordable
from simcore.trust.calibration import describe_obstacle
from simcore.trust.samples import Sample, get_random_kind

RESOLUTIONS = (0.5, 0.7, 0.85, 1.0, 2.0, 4.0)
PLAIN_RESOLUTION = 1.0
# A resolution can be chosen if halves of the input agree this much more than those of the reshuffle.
_MIN_GAIN = 0.05
# Where even a reshuffle's halves agree this much, it has a few huge communities, and its agreement is erratic.
_MAX_RESHUFFLED_AGREEMENT = 0.25
# Of resolutions whose gains are this near the best, the lowest is taken, so that noise does not pick a finer one.
_TIED_GAIN = 0.01
# Small networks get more repeats. Each budget is a number of links, with the fewest and the most repeats that it buys.
_SPLITS, _TRAINING_HALVES, _RESHUFFLES = (2e6, 6, 10), (1e6, 2, 10), (1e6, 1, 5)
# Clustering an object costs as much as listing neighbors from this many links.
_LINKS_PER_OBJECT = 30
# Above this cost in links, clustering takes minutes, so only a few splits are made.
_FEW_SPLITS, _LARGE_COST = 3, 5e6


def find_clustering(root: Sample, resolution: float | None) -> Clustering:
    """Return the communities of the whole sample with their stabilities. Without a resolution, it is chosen."""
    network, by_time = root.network, root.context.kind == "time"
    graph = NeighborGraph(root)
    if reason := describe_obstacle(root):
        resolution = resolution or PLAIN_RESOLUTION
        labels = graph.find_communities(resolution)
        unknown = ByLevel(np.full(labels.max() + 1, np.nan), np.full(np.count_nonzero(labels >= 0), np.nan))
        found = _sort_communities(labels, unknown, unknown.communities)
        return Clustering(network, graph, *found, resolution, [], 0, reason)

    cost = network.link_count + _LINKS_PER_OBJECT * len(network.objects)
    splits, example_count, reshuffle_count = (
        count_affordable(links, cost, *bounds) for links, *bounds in (_SPLITS, _TRAINING_HALVES, _RESHUFFLES)
    )
    if by_time or cost > _LARGE_COST:  # by time, every split is the same, but for the luck of the clustering
        splits, example_count = _FEW_SPLITS, 1
    tried = [resolution] if resolution else RESOLUTIONS
    total = 2 * reshuffle_count * len(tried) + splits * (1 + example_count / 2)
    with progress("Finding communities", total, cheaper="Give --resolution, or --min-object-degree.") as advance:
        context = replace(root.context, kind=get_random_kind(network))  # a reshuffle has no times
        seed, resources = context.splitter.seed, context.resources
        reshuffles = [Sample(reshuffle(network, seed, draw, resources), context) for draw in range(reshuffle_count)]
        rows = _try_resolutions(root, reshuffles, tried, advance)
        chosen = resolution or choose_resolution(rows) or PLAIN_RESOLUTION

        def gather_from_halves(sample: Sample, labels: Labels) -> tuple[ByLevel, list[list[Labels]]]:
            halves = [_cluster_halves(sample, repeat, [chosen])[0] for repeat in range(splits)]
            advance(splits if sample is root else splits / 2)
            return gather_evidence(labels, sample.network.object_degrees, halves, by_time), halves

        labels = graph.find_communities(chosen)
        in_reshuffle = [
            match_communities(labels, NeighborGraph(each).find_communities(chosen)).jaccard for each in reshuffles
        ]
        evidence, halves = gather_from_halves(root, labels)
        examples = []
        for repeat, side in (divmod(number, 2) for number in range(example_count)):
            own, fresh = halves[repeat][side], halves[repeat][1 - side]
            examples.append((own, gather_from_halves(root.split(repeat)[side], own)[0], measure_stability(own, fresh)))
    found = _sort_communities(labels, forecast_stability(evidence, examples), np.mean(in_reshuffle, axis=0))
    return Clustering(network, graph, *found, chosen, rows, splits, None)


def _cluster_halves(sample: Sample, repeat: int, resolutions: Sequence[float]) -> list[list[Labels]]:
    """Return, for each resolution, the partitions of both halves of one split."""
    graphs = [NeighborGraph(half) for half in sample.split(repeat)]
    return [[graph.find_communities(resolution) for graph in graphs] for resolution in resolutions]


def _try_resolutions(
    root: Sample, reshuffles: Sequence[Sample], resolutions: Sequence[float], advance: Callable[[float], object]
) -> list[Row]:
    """Return the agreement of halves at each resolution, for the input and for its reshuffles."""
    agreements = np.zeros((2, len(reshuffles), len(resolutions)))
    for repeat, reshuffled in enumerate(reshuffles):
        for sample, of_sample in zip((root, reshuffled), agreements, strict=True):
            of_sample[repeat] = [_measure_agreement(*halves) for halves in _cluster_halves(sample, repeat, resolutions)]
            advance(len(resolutions))
    return [
        {"resolution": resolution, "agreement": real, "agreement_reshuffled": in_reshuffle}
        for resolution, real, in_reshuffle in zip(resolutions, *agreements.mean(axis=1).tolist(), strict=True)
    ]


def _measure_agreement(first: Labels, second: Labels) -> float:
    """Return the mean Jaccard index of both partitions' communities with their best matches, weighted by size."""
    sizes = np.append(count_members(first), count_members(second))
    jaccard = np.append(match_communities(first, second).jaccard, match_communities(second, first).jaccard)
    return float((sizes * jaccard).sum() / max(sizes.sum(), 1))


def _gain(row: Row) -> float:
    return float(row["agreement"] - row["agreement_reshuffled"])


def choose_resolution(rows: list[Row]) -> float | None:
    """Return the resolution that gains most over the reshuffle, or None if none clearly gains."""
    eligible = [
        row for row in rows if row["agreement_reshuffled"] < _MAX_RESHUFFLED_AGREEMENT and _gain(row) >= _MIN_GAIN
    ]
    best = max(map(_gain, eligible), default=0)
    return next((row["resolution"] for row in eligible if _gain(row) >= best - _TIED_GAIN), None)


def _sort_communities(
    labels: Labels, stability: ByLevel, in_reshuffle: Floats
) -> tuple[Labels, Floats, Floats, Floats]:
    """Return the labels in their final order, with the stabilities of communities, of objects, and in a reshuffle."""
    sizes = count_members(labels)
    order = np.lexsort((-sizes, -np.nan_to_num(stability.communities), sizes < MIN_SIZE))
    of_objects = np.full(len(labels), np.nan)
    of_objects[labels >= 0] = stability.objects
    return np.append(np.argsort(order), -1)[labels], stability.communities[order], of_objects, in_reshuffle[order]
