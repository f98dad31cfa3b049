"""Chooses a resolution, finds the communities of the whole input, and forecasts their stability.

Any graph can be cut into communities, and coarse ones agree between samples for no reason but their size. So each
resolution is judged by how far the agreement between halves exceeds that of a reshuffled copy with the same degrees.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from simcore.clustering.forecast import Figures, forecast_stability, gather_evidence, measure_stability
from simcore.clustering.partitions import Floats, Labels, NeighborGraph, count_members, match_communities
from simcore.data.network import Network
from simcore.data.table import Row
from simcore.log import log, progress
from simcore.sampling.null_models import reshuffle
from simcore.sampling.precision import count_affordable
from simcore.study.verdict import object_label
from simcore.trust.calibration import describe_obstacle
from simcore.trust.samples import Sample, get_random_kind

RESOLUTIONS = (0.5, 0.7, 0.85, 1.0, 2.0, 4.0)
PLAIN_RESOLUTION = 1.0
MIN_STABILITY, MIN_SIZE = 0.5, 5
"""A community holds if it has this stability and this many objects, and the partition beats the reshuffle."""
MIN_GAIN = 0.05
"""By how much halves of the input must agree more than those of the reshuffle."""
# Of resolutions whose gains are this near the best, the lowest is taken, so that noise does not pick a finer one.
_TIED_GAIN = 0.01
# Small networks get more splits. Each budget is a number of links, with the fewest and the most that it buys: of splits
# for the evidence, of halves to learn from, and of splits to choose the resolution.
_BUDGETS = (2e6, 6, 10), (1e6, 2, 10), (1e6, 1, 5)
# Clustering an object costs as much as listing neighbors from this many links.
_LINKS_PER_OBJECT = 30
_SPLITS_BY_TIME = 3
_EXAMPLES = 8


@dataclass(frozen=True, eq=False)
class Clustering:
    """All that was found. Communities are labelled from 0, the most stable first, and those under MIN_SIZE last."""

    network: Network
    graph: NeighborGraph
    labels: Labels
    community_stability: Floats
    object_stability: Floats
    """NaN where there is no forecast, and for an object in no community."""
    resolution: float
    resolutions: list[Row]
    """For each resolution that was tried, the `agreement` of halves, and `agreement_reshuffled`."""
    splits: int
    reason: str | None
    """Why there are no forecasts."""

    @cached_property
    def sizes(self) -> Labels:
        """The number of objects in each community."""
        return count_members(self.labels)

    @property
    def agreements(self) -> Row:
        """The row of `resolutions` for the one that was used."""
        return next(row for row in self.resolutions if row["resolution"] == self.resolution)

    @cached_property
    def holds(self) -> NDArray[np.bool_]:
        """Whether each community holds."""
        beats_reshuffle = not self.reason and _gain(self.agreements) >= MIN_GAIN
        return (self.community_stability >= MIN_STABILITY) & (self.sizes >= MIN_SIZE) & beats_reshuffle

    @cached_property
    def typical_members(self) -> list[list[int]]:
        """The best examples of each community: members that are stable, and strongly tied to the others."""
        graph, labels = self.graph, self.labels
        inner_weights = graph.weights * (labels[graph.sources] == labels[graph.targets])
        strengths = sum(np.bincount(ends, inner_weights, len(labels)) for ends in (graph.sources, graph.targets))
        order = np.lexsort((-strengths * np.nan_to_num(self.object_stability, nan=1), labels))
        groups = np.split(order, np.searchsorted(labels[order], np.arange(len(self.sizes))))[1:]
        return [members[:_EXAMPLES].tolist() for members in groups]

    def tabulate_objects(self) -> list[Row]:
        """Return a row for each object. Tables number the communities from 1."""
        network, rows = self.network, []
        columns = (
            network.objects[:],
            self.labels.tolist(),
            _round(self.object_stability),
            network.object_degrees.tolist(),
        )
        for position, (text, label, stability, degree) in enumerate(zip(*columns, strict=True)):
            row: Row = {"object": text, "name": network.names[position]} if network.names else {"object": text}
            rows.append(row | {"community": label + 1 or None, "stability": stability, "degree": degree})
        return rows

    def tabulate_communities(self) -> list[Row]:
        """Return a row for each community."""
        columns = self.sizes.tolist(), _round(self.community_stability), self.holds.tolist(), self.typical_members
        return [
            {"community": number, "size": size, "stability": stability, "holds": holds}
            | {"examples": "; ".join(object_label(self.network, member) for member in members)}
            for number, (size, stability, holds, members) in enumerate(zip(*columns, strict=True), 1)
        ]


def find_clustering(root: Sample, resolution: float | None) -> Clustering:
    """Return the communities of the whole sample with their stabilities. Without a resolution, it is chosen."""
    network, by_time = root.network, root.context.kind == "time"
    graph = NeighborGraph(root)
    if reason := describe_obstacle(root):
        log.warning(f"There is no stability: {reason}.")
        resolution = resolution or PLAIN_RESOLUTION
        labels = graph.find_communities(resolution)
        unknown = Figures(np.full(labels.max() + 1, np.nan), np.full(np.count_nonzero(labels >= 0), np.nan))
        return Clustering(network, graph, *_sort_communities(labels, unknown), resolution, [], 0, reason)

    cost = network.link_count + _LINKS_PER_OBJECT * len(network.objects)
    splits, example_count, search_splits = (count_affordable(links, cost, *bounds) for links, *bounds in _BUDGETS)
    if by_time:  # every split is the same, but for the luck of the clustering
        splits, example_count = _SPLITS_BY_TIME, 1
    tried = [resolution] if resolution else RESOLUTIONS
    total = 2 * search_splits * len(tried) + splits * (1 + example_count / 2)
    with progress("Finding communities", total, cheaper="Give --resolution, or --min-object-degree.") as advance:
        rows = _try_resolutions(root, tried, search_splits, advance)
        chosen = resolution or _choose_resolution(rows)

        def study(sample: Sample, labels: Labels) -> tuple[Figures, list[list[Labels]]]:
            halves = [_cluster_halves(sample, repeat, [chosen])[0] for repeat in range(splits)]
            advance(splits if sample is root else splits / 2)
            return gather_evidence(labels, sample.network.object_degrees, halves, by_time), halves

        labels = graph.find_communities(chosen)
        evidence, halves = study(root, labels)
        examples = []
        for repeat, side in (divmod(number, 2) for number in range(example_count)):
            own, fresh = halves[repeat][side], halves[repeat][1 - side]
            examples.append((own, study(root.split(repeat)[side], own)[0], measure_stability(own, fresh)))
    stability = forecast_stability(evidence, examples)
    return Clustering(network, graph, *_sort_communities(labels, stability), chosen, rows, splits, None)


def _cluster_halves(sample: Sample, repeat: int, resolutions: Sequence[float]) -> list[list[Labels]]:
    """Return, for each resolution, the partitions of both halves of one split."""
    graphs = [NeighborGraph(half) for half in sample.split(repeat)]
    return [[graph.find_communities(resolution) for graph in graphs] for resolution in resolutions]


def _try_resolutions(
    root: Sample, resolutions: Sequence[float], splits: int, advance: Callable[[float], object]
) -> list[Row]:
    """Return the agreement of halves at each resolution, for the input and for its reshuffles."""
    context = replace(root.context, kind=get_random_kind(root.network))  # a reshuffle has no times
    agreements = np.zeros((2, splits, len(resolutions)))
    for repeat in range(splits):
        reshuffled = Sample(reshuffle(root.network, context.splitter.seed, repeat, context.resources), context)
        for sample, of_sample in zip((root, reshuffled), agreements, strict=True):
            of_sample[repeat] = [_measure_agreement(*halves) for halves in _cluster_halves(sample, repeat, resolutions)]
            advance(len(resolutions))
    return [
        {"resolution": resolution, "agreement": real, "agreement_reshuffled": by_chance}
        for resolution, real, by_chance in zip(resolutions, *agreements.mean(axis=1).tolist(), strict=True)
    ]


def _measure_agreement(first: Labels, second: Labels) -> float:
    """Return the mean Jaccard index of both partitions' communities with their best matches, weighted by size."""
    sizes = np.append(count_members(first), count_members(second))
    jaccard = np.append(match_communities(first, second).jaccard, match_communities(second, first).jaccard)
    return float((sizes * jaccard).sum() / max(sizes.sum(), 1))


def _gain(row: Row) -> float:
    return float(row["agreement"] - row["agreement_reshuffled"])


def _choose_resolution(rows: list[Row]) -> float:
    """Return the resolution that gains most over the reshuffle, or the plain one if none clearly gains."""
    # Where even a reshuffle's halves agree, it has a few huge communities, and its agreement is erratic.
    telling = [row for row in rows if row["agreement_reshuffled"] < MIN_STABILITY / 2 and _gain(row) >= MIN_GAIN]
    if not telling:
        return PLAIN_RESOLUTION
    best = max(map(_gain, telling))
    return float(next(row["resolution"] for row in telling if _gain(row) >= best - _TIED_GAIN))


def _sort_communities(labels: Labels, stability: Figures) -> tuple[Labels, Floats, Floats]:
    """Return the labels in their final order, with the stability of each community and of every object."""
    sizes = count_members(labels)
    order = np.lexsort((-sizes, -np.nan_to_num(stability.communities), sizes < MIN_SIZE))
    of_objects = np.full(len(labels), np.nan)
    of_objects[labels >= 0] = stability.objects
    return np.append(np.argsort(order), -1)[labels], stability.communities[order], of_objects


def _round(shares: Floats) -> list[float | None]:
    return [None if np.isnan(share) else round(share, 4) for share in shares.tolist()]
