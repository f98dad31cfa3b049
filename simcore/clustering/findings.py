"""What a search for communities found: which of them hold, their typical members, and their tables."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from simcore.clustering.partitions import Floats, Labels, NeighborGraph, count_members
from simcore.data.network import Network
from simcore.data.table import Row
from simcore.study.verdict import object_label

MIN_STABILITY, MIN_SIZE, MIN_RATIO = 0.5, 5, 2
"""A community holds if it has this stability and size, and this multiple of its Jaccard index in a reshuffle."""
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
    reshuffled_stability: Floats
    """Each community's Jaccard index with its best match in a reshuffled copy: what popularity alone gives."""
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
        beats_reshuffle = self.community_stability >= MIN_RATIO * self.reshuffled_stability
        return (self.community_stability >= MIN_STABILITY) & (self.sizes >= MIN_SIZE) & beats_reshuffle

    @cached_property
    def typical_members(self) -> list[list[int]]:
        """The best examples of each community: members that are stable, popular, and strongly tied to the others."""
        graph, labels = self.graph, self.labels
        inner_weights = graph.weights * (labels[graph.sources] == labels[graph.targets])
        strengths = sum(np.bincount(ends, inner_weights, len(labels)) for ends in (graph.sources, graph.targets))
        typicality = strengths * np.nan_to_num(self.object_stability, nan=1) * np.log1p(self.network.object_degrees)
        order = np.lexsort((-typicality, labels))
        groups = np.split(order, np.searchsorted(labels[order], np.arange(len(self.sizes))))[1:]
        return [members[:_EXAMPLES].tolist() for members in groups]

    def tabulate_objects(self) -> list[Row]:
        """Return a row for each object. Tables number the communities from 1."""
        network, rows = self.network, []
        verdicts = [*self._list_verdicts(), None]  # the last is for the label -1
        columns = (
            network.objects[:],
            self.labels.tolist(),
            _round(self.object_stability),
            network.object_degrees.tolist(),
        )
        for position, (text, label, stability, degree) in enumerate(zip(*columns, strict=True)):
            row: Row = {"object": text, "name": network.names[position]} if network.names else {"object": text}
            row |= {"community": label + 1 or None, "stability": stability, "degree": degree}
            rows.append(row | {"community_holds": verdicts[label]})
        return rows

    def tabulate_communities(self) -> list[Row]:
        """Return a row for each community."""
        columns: dict[str, Sequence[object]] = {
            "community": range(1, len(self.sizes) + 1),
            "size": self.sizes.tolist(),
            "stability": _round(self.community_stability),
            "stability_reshuffled": _round(self.reshuffled_stability),
            "holds": self._list_verdicts(),
            "examples": [
                "; ".join(object_label(self.network, each) for each in members) for members in self.typical_members
            ],
        }
        return [dict(zip(columns, cells, strict=True)) for cells in zip(*columns.values(), strict=True)]

    def _list_verdicts(self) -> list[bool | None]:
        return [None if self.reason else holds for holds in self.holds.tolist()]


def _round(shares: Floats) -> list[float | None]:
    return [None if np.isnan(share) else round(share, 4) for share in shares.tolist()]
