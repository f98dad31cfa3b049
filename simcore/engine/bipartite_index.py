"""Arranges a network for the kernels.

TF-IDF and BM25 weights in place of ratings.

Finds objects whose rows are alike: those with the same single user, and the same rating if that matters.

In a long-tailed network they are most of the objects, and their users are the heavy ones.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simcore.data.csr import Positions
from simcore.data.network import Network
from simcore.kernels.jit.launcher import aligned_zeros, launch
from simcore.kernels.jit.simd import LANES
from simcore.kernels.rows import indexing
from simcore.kernels.rows.arguments import AHEAD, HEAD_BLOCK, LARGEST_SORTED_DEGREE, BipartiteIndex
from simcore.kernels.rows.indexing import K1


@dataclass(frozen=True)
class RowTuning:
    """Where one path starts to beat another. No setting changes a bit of a result."""

    sweep_share: float = 0.35
    """A row is swept when its pair updates pass this share of the columns."""
    head_updates: float = 4.0
    """A block of columns is held as bits when that saves more than this many updates a link."""
    triangle_gain: float = 1.0
    """What the triangle of popular pairs is reckoned to save is multiplied by this."""
    tile_bytes: int = 2**19
    """What fits a core's own cache, for the tiles of the triangle."""
    most_stars: int = 45
    """Ratings in half steps are multiplied as small integers up to half of this."""
    record_sums: int = 4
    """From this many sums on, they are added side by side in one walk."""
    record_updates: float = 16.0
    """So are two or more in a swept row, when all of them together take this many updates for each column."""
    in_order_measures: int = 3
    """From this many measures on, a top-k row is put in order once, and not after each selection."""
    twin_share: float = 0.05
    """Objects with the same single user share one row's work when such objects hold this share of it."""


TUNING = RowTuning()


def build_index(
    network: Network,
    workers: int,
    *,
    with_links: bool,
    candidates: NDArray[np.bool_] | None = None,
    lower_only: bool = False,
) -> BipartiteIndex:
    """The graph, as yet without a head."""
    objects, links = len(network.objects), network.link_count
    user_starts, link_objects = network.user_starts, network.link_objects
    # Each worker needs a tally of all objects, which must not outgrow the links.
    workers = max(1, min(workers, links // objects))
    cuts = split_evenly(user_starts, workers)
    tallies, longest_lists = np.zeros((workers, objects), np.int32), np.zeros(workers, np.int64)
    launch(indexing.tally_objects, workers, cuts, user_starts, link_objects, objects, tallies, longest_lists)
    degrees = tallies.sum(axis=0, dtype=np.int32)
    object_starts = np.zeros(objects + 1, np.int64)
    np.cumsum(degrees, out=object_starts[1:])
    place = object_starts[:-1].astype(np.int32)
    for tally in tallies:
        tally[:], place = place, place + tally

    object_at = rank_of = np.arange(objects, dtype=np.int32)
    linked_count = width = objects
    if not lower_only:
        object_at, linked_count, width = _by_falling_degree(degrees, candidates)
        rank_of = np.empty(objects, np.int32)
        rank_of[object_at] = np.arange(objects, dtype=np.int32)

    link_ranks, object_users = np.empty(links, np.int32), np.zeros(links + AHEAD, np.int32)
    object_links = np.zeros(links + AHEAD if with_links else 0, np.int32)
    work = np.zeros((workers, objects), np.int64)
    graph = BipartiteIndex(
        user_starts=user_starts,
        link_objects=link_objects,
        link_ranks=link_ranks,
        object_starts=object_starts,
        object_users=object_users,
        object_links=object_links,
        rank_of=rank_of,
        object_at=object_at,
        work=work[0],
        sweep_work=int(min(TUNING.sweep_share * linked_count, count_bit_blocks(objects))),
        object_count=objects,
        user_count=len(network.users),
        link_count=links,
        longest_list=int(longest_lists.max()),
        linked_count=linked_count,
        width=width,
        lower_only=lower_only,
        head_blocks=0,
        head_bits=np.empty((0, 0), np.int32),
        tail_ranks=link_ranks,
        tail_stops=user_starts[1:],
    )
    launch(indexing.transpose, workers, cuts, graph, tallies, work, with_links)
    return graph._replace(work=work.sum(axis=0))


def add_bit_rows(graph: BipartiteIndex, workers: int, room: int) -> BipartiteIndex:
    """Adds bit rows for as many popular columns as pay and fit in `room` bytes."""
    blocks = _head_blocks(graph, room)
    return split_off_tails(graph, blocks * HEAD_BLOCK, blocks, workers, np.empty((0, 0)))[0] if blocks else graph


def split_off_tails(
    graph: BipartiteIndex, head: int, blocks: int, workers: int, values: NDArray[np.float64]
) -> tuple[BipartiteIndex, NDArray[np.float64]]:
    """Parts off the links from rank `head` on, with their values, and holds these many blocks of the rest as bits."""
    graph = graph._replace(
        head_blocks=blocks,
        head_bits=aligned_zeros((graph.user_count + 1) * blocks * LANES, np.int32),
        tail_ranks=np.empty_like(graph.link_ranks),
        tail_stops=np.empty(graph.user_count, np.int64),
    )
    tails = np.empty_like(values)
    launch(
        indexing.split_lists, workers, split_evenly(graph.user_starts, workers), graph, head, len(values), values, tails
    )
    return graph, tails


def _head_blocks(graph: BipartiteIndex, room: int) -> int:
    if dense_row_share(graph) <= 0.5 or graph.width == 0:
        return 0
    # Column b is updated once for each link of each of its users, which is its own row's work.
    updates = np.add.reduceat(graph.work[graph.object_at[: graph.width]], np.arange(0, graph.width, HEAD_BLOCK))
    paying = int(np.count_nonzero(updates > TUNING.head_updates * graph.link_count))
    # Offsets into the bits are 32-bit, and the tail is a second copy of the links.
    fitting = min(room - 4 * graph.link_count, 2**32) // ((graph.user_count + 1) * HEAD_BLOCK // 8)
    return max(0, min(paying, fitting))


def dense_row_share(graph: BipartiteIndex) -> float:
    return float(graph.work.sum(where=graph.work > graph.sweep_work) / max(graph.work.sum(), 1))


def count_bit_blocks(objects: int) -> int:
    return -(-objects // HEAD_BLOCK) * HEAD_BLOCK


def split_evenly(starts: NDArray[np.int64], workers: int) -> NDArray[np.int64]:
    """Runs of users, or of objects, with about equal numbers of links."""
    cuts = np.searchsorted(starts, np.arange(workers + 1) * starts[-1] // workers)
    cuts[-1] = len(starts) - 1
    return cuts


def _by_falling_degree(
    degrees: NDArray[np.int32], candidates: NDArray[np.bool_] | None
) -> tuple[NDArray[np.int32], int, int]:
    """Candidates first, then other linked objects, then the rest; and where the last two groups start."""
    # Sixteen-bit keys get NumPy's radix sort, and the order among the few larger degrees matters little.
    keys = np.minimum(degrees, LARGEST_SORTED_DEGREE).astype(np.uint16)
    linked_count = width = int(np.count_nonzero(keys))
    if candidates is not None:
        keys = np.where(candidates, keys + (keys > 0), keys > 0).astype(np.uint16)
        width = int(np.count_nonzero(keys > 1))
    return np.argsort(~keys, kind="stable").astype(np.int32), linked_count, width


_B = 0.75


def apply_weighting(network: Network, weighting: str, workers: int) -> Network:
    if weighting == "none" or network.link_count == 0:
        return network
    objects, size = network.population[1], network.link_count
    weights = np.ones(size) if network.ratings is None else network.ratings.astype(np.float64)
    lengths = np.zeros(len(network.objects))
    if weighting == "bm25":
        launch(indexing.add_totals, 1, size, network.link_objects, weights, lengths)
        lengths = K1 * (1 - _B + _B * lengths / (lengths.sum() / objects or 1.0))
    links, idf = (network.user_starts, network.link_objects), np.log(objects / (1.0 + network.user_degrees))
    launch(
        indexing.weight_links,
        workers,
        split_evenly(links[0], workers),
        *links,
        idf,
        weighting == "bm25",
        lengths,
        weights,
    )
    return network.changed(ratings=weights)


def group_identical_rows(
    rows: Positions, degrees: Positions, work: Positions, graph: BipartiteIndex, ratings: NDArray[Any] | None
) -> tuple[Positions, Positions]:
    """Positions in `rows`, group by group, and where each group starts. `degrees` and `work` are those rows'."""
    single = (degrees == 1) & (work > 1)
    singles = np.flatnonzero(single)
    if work[singles].sum() <= TUNING.twin_share * work.sum():
        each = np.arange(len(rows) + 1)
        return each[:-1], each
    others, places = np.flatnonzero(~single), graph.object_starts[rows[singles]]
    users = graph.object_users[places]
    values = np.zeros(len(places), np.float32) if ratings is None else ratings[graph.object_links[places]]
    # Sorting by the rating in float32 brings equal ones together; the exact values then part the groups.
    with np.errstate(all="ignore"):
        order = np.argsort(users.astype(np.int64) << 32 | values.astype(np.float32).view(np.uint32), kind="stable")
    users, values = users[order], values[order]
    changes = 1 + np.flatnonzero((users[1:] != users[:-1]) | (values[1:] != values[:-1]))
    groups = np.concatenate([np.arange(len(others) + 1), len(others) + changes, [len(rows)]])
    return np.concatenate([others, singles[order]]), groups
