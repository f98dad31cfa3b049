"""Places the objects on a map, by igraph's force-directed layout (Fruchterman and Reingold).

A small graph is laid out whole. A large one would be a hairball, so it is laid out on two levels: each community gets a
disc, near those that it has most edges to, and its members are laid out within that disc.
"""

import numpy as np
from scipy.sparse import coo_array, csr_array, triu

from simcore.clustering.findings import Clustering
from simcore.clustering.partitions import Floats, Labels, import_igraph, seed_igraph

MAX_OBJECTS_AT_ONCE = 300
# Edges between communities pull this much less, so that communities stand apart.
_OUTER_PULL = 0.25
# The largest communities are placed by their edges, and the others in a ring around them.
_MAX_PLACED = 300
_ITERATIONS, _PACKING_ROUNDS = 200, 300
_GAP, _MAX_REACH = 1.12, 1.3
_GOLDEN_ANGLE = np.pi * (3 - np.sqrt(5))


def place_objects(clustering: Clustering, seed: int) -> Floats:
    """Return x and y for each object, and NaN for one in no community."""
    graph, labels = clustering.graph, clustering.labels
    members = np.flatnonzero(labels >= 0)
    members = members[np.argsort(labels[members], kind="stable")]
    positions = np.full((len(labels), 2), np.nan)
    if not len(members):
        return positions
    layout_weights = graph.weights * np.where(labels[graph.sources] == labels[graph.targets], 1, _OUTER_PULL)
    edges = csr_array((layout_weights, (graph.sources, graph.targets)), (len(labels), len(labels)))[members][:, members]
    with seed_igraph(seed):
        if len(members) <= MAX_OBJECTS_AT_ONCE:
            positions[members] = _fit_to_page(_lay_out(edges))
            return positions
        sizes = clustering.sizes
        radii = np.sqrt(sizes)
        centres = _place_discs(edges.tocoo(), labels[members], radii)
        for centre, radius, stop, size in zip(centres, radii, np.cumsum(sizes), sizes, strict=True):
            own = slice(stop - size, stop)
            positions[members[own]] = centre + radius * _spread_over_disc(_lay_out(edges[own][:, own]))
    return positions


def _lay_out(edges: csr_array) -> Floats:
    """Return positions around the origin, for a graph that is given as a matrix with each edge in either triangle."""
    upper = triu(edges + edges.T, 1).tocoo()
    graph = import_igraph().Graph(edges.shape[0], list(zip(upper.row.tolist(), upper.col.tolist(), strict=True)))
    weights = (upper.data / upper.data.mean()).tolist() if upper.nnz else None
    positions = np.array(graph.layout_fruchterman_reingold(weights=weights, niter=_ITERATIONS).coords)
    return np.asarray(positions - np.median(positions, axis=0))


def _fit_to_page(positions: Floats) -> Floats:
    """Draw in the few points that lie far out, and turn the rest so that their longest axis is level."""
    distances = np.hypot(*positions.T)
    limit = _MAX_REACH * np.quantile(distances, 0.9)
    positions = positions * (limit / np.maximum(distances, limit))[:, None]
    return np.asarray(positions @ np.linalg.eigh(np.cov(positions.T)).eigenvectors[:, ::-1])


def _spread_over_disc(positions: Floats) -> Floats:
    """Keep each point's direction from the origin and its order by distance, and fill the unit disc evenly."""
    ranks = np.argsort(np.argsort(np.hypot(*positions.T), kind="stable"))
    angles = np.arctan2(positions[:, 1], positions[:, 0])
    return np.asarray(np.sqrt((ranks + 0.5) / len(ranks))[:, None] * np.column_stack([np.cos(angles), np.sin(angles)]))


def _place_discs(edges: coo_array, labels: Labels, radii: Floats) -> Floats:
    """Return the centre of each community's disc."""
    order = np.argsort(-radii, kind="stable")
    placed, others = order[:_MAX_PLACED], order[_MAX_PLACED:]
    between = csr_array((edges.data, (labels[edges.row], labels[edges.col])), (len(radii), len(radii)))[placed][
        :, placed
    ]
    shares = between.multiply(1 / radii[placed]).multiply(1 / radii[placed, None])
    centres = np.empty((len(radii), 2))
    centres[placed] = _pack_discs(_spread_over_disc(_lay_out(csr_array(shares))), _GAP * radii[placed])
    # The others follow a sunflower's spiral, on which each has as much room as the largest of them needs.
    inner = (np.hypot(*centres[placed].T) + radii[placed]).max()
    steps = np.arange(1, len(others) + 1)
    spacing = _GAP * radii[others].max(initial=0)
    distances = np.sqrt((inner + spacing) ** 2 + 2 * spacing**2 * steps)
    centres[others] = distances[:, None] * np.column_stack(
        [np.cos(_GOLDEN_ANGLE * steps), np.sin(_GOLDEN_ANGLE * steps)]
    )
    return centres


def _pack_discs(start: Floats, radii: Floats) -> Floats:
    """Return centres near these, which lie in the unit disc, drawn together until their discs nearly touch."""
    centres = start * 1.5 * np.sqrt((radii**2).sum())
    move_shares = radii**2 / np.add.outer(radii**2, radii**2)  # of two discs that overlap, the smaller moves more
    for round_number in range(_PACKING_ROUNDS):
        if round_number < 0.8 * _PACKING_ROUNDS:
            centres *= 0.995
        offsets = centres[:, None] - centres
        distances = np.hypot(offsets[..., 0], offsets[..., 1])
        overlaps = (np.add.outer(radii, radii) - distances).clip(0)
        centres += (offsets * (overlaps * move_shares / distances.clip(1e-9))[..., None]).sum(axis=1)
    return centres
