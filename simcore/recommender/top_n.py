"""The paper's top-n filters, which keep for each target object only its n most similar, or most stable, sources.

A `PairOrder` says which pairs are candidates, and in which order they are taken. The filters work on columns, but
scores need rows. So one pass over the columns finds each one's n-th source (`find_thresholds`), and rows are then cut
by that as they stream by (`FilteredRows`). No filtered matrix has to be held.

A study tries several n at once. A level is the position of an n among them, and one past the last keeps all candidates.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simcore.data.csr import Csr, Positions, filter_entries, indptr_from_lengths, sum_by_row
from simcore.data.network import Network
from simcore.engine.backends import make_user_scoring
from simcore.engine.sample_comparison import SampleComparison
from simcore.engine.score_spec import ScoreSpec
from simcore.options.records import Resources
from simcore.recommender.row_sources import ComputedRows, Strips, apply_power, split_objects
from simcore_fallback.sampling import mix
from simcore_fallback.user_scoring import ColumnBlock, TopNThresholds

Values = NDArray[Any]
# A strip needs up to three blocks, and the work of joining and comparing them.
_BYTES_PER_ENTRY = 96


class PairOrder(ABC):
    """The pairs that a filter may keep, each with a priority. The lowest comes first, then the lowest tie-breaker."""

    max_row_lengths: Positions
    """A bound on the candidates of each row or column."""
    tie_key: np.uint64 | None = None
    """With a key, a pair's tie-breaker is a hash of the pair. Otherwise it is the source."""

    @abstractmethod
    def rows(self, objects: Positions) -> tuple[Csr, Values]:
        """Return the candidates of these sources with their scores, and their priorities."""

    @abstractmethod
    def columns(self, objects: Positions, max_n: int) -> Csr:
        """Return the candidates of these targets with their priorities. Only the first `max_n` of each are needed."""

    def count_kept(self, targets: Positions, priorities: Csr, sizes: Positions) -> Positions:
        """Return, for each target and each n in `sizes`, how many of the candidates that `columns` gave are kept."""
        return np.tile(sizes, (len(targets), 1))


class SimilarityOrder(PairOrder):
    """The pairs with a positive score, the most similar first."""

    def __init__(self, network: Network, score_spec: ScoreSpec, resources: Resources) -> None:
        self._network, self._score_spec, self._resources = network, score_spec, resources
        self._rows = ComputedRows(network, score_spec, resources)
        self._columns: ComputedRows | None = None
        self.max_row_lengths = self._rows.max_row_lengths

    def rows(self, objects: Positions) -> tuple[Csr, Values]:
        """Return the positive scores, and their negatives as priorities."""
        block = self._rows.rows(objects)
        if self._score_spec.specs[0].measure.signed:
            block = filter_entries(block, block.data > 0)
        return block, -block.data

    def columns(self, objects: Positions, max_n: int) -> Csr:
        """Return the priorities of each target's best sources."""
        if self._columns is None or self._columns.top_k != max_n:
            transposed = replace(self._score_spec, transposed=True)
            self._columns = ComputedRows(self._network, transposed, self._resources, max_n)
        block = self._columns.rows(objects)
        return block._replace(data=-block.data)


class SampleDifferences:
    """δ, the absolute difference of a pair's normalised scores in two samples."""

    def __init__(
        self, samples: tuple[Network, Network], score_spec: ScoreSpec, rule: str, resources: Resources
    ) -> None:
        self.samples, self.score_spec, self.resources = samples, score_spec, resources
        self.scoring = make_user_scoring(len(samples[0].objects), resources)
        self._measure = score_spec.specs[0].measure
        self._sources = [ComputedRows(sample, score_spec, resources) for sample in samples]
        self.max_row_lengths = np.maximum(self._sources[0].max_row_lengths, self._sources[1].max_row_lengths)
        self._normalisers = SampleComparison(samples, score_spec, rule, resources).normalisers[0]
        self._last: dict[tuple[bytes, bool, bool], tuple[Csr, list[Values]]] = {}

    def compute(self, first: Values, second: Values) -> Values:
        """Return δ for these scores from the two samples."""
        if not self._normalisers.all():
            return np.zeros(len(first))
        if shift := self._measure.shift:
            first, second = first + shift, second + shift
        deltas = first / self._normalisers[0]
        deltas -= second / self._normalisers[1]
        return np.abs(deltas, out=deltas)

    def join_samples(self, objects: Positions, by_target: bool, outer: bool) -> tuple[Csr, list[Values]]:
        """Return δ for the rows or columns of these objects, and the same entries' scores in each sample.

        The entries are those that both samples have or, if `outer`, that either has. The last answer is cached,
        because several orders ask in turn for the same strip.
        """
        request = objects.tobytes(), by_target, outer
        if request not in self._last:
            self._last.clear()
            transposes = by_target and not self._measure.symmetric
            first, second = ((source.transposed if transposes else source).rows(objects) for source in self._sources)
            joined, second_scores = self.scoring.join_rows(first, second, outer)
            deltas = joined._replace(data=self.compute(joined.data, second_scores))
            self._last[request] = deltas, [joined.data, second_scores]
        return self._last[request]


class StabilityOrder(PairOrder):
    """The pairs that are non-zero in both samples, the smallest δ first. They keep the scores of `network`."""

    _outer = False

    def __init__(self, network: Network, differences: SampleDifferences) -> None:
        self._differences = differences
        self.max_row_lengths = differences.max_row_lengths
        self._side = next((side for side in (0, 1) if differences.samples[side] is network), None)
        if self._side is None:
            self._scores = ComputedRows(network, differences.score_spec, differences.resources)
        self._last: dict[bytes, tuple[Csr, Values]] = {}

    def rows(self, objects: Positions) -> tuple[Csr, Values]:
        """Return the network's scores of the candidates, and their δ."""
        deltas, sample_scores = self._differences.join_samples(objects, False, self._outer)
        if self._side is not None:
            return deltas._replace(data=sample_scores[self._side]), deltas.data
        request = objects.tobytes()
        if request not in self._last:
            self._last.clear()
            self._last[request] = self._differences.scoring.join_rows(self._scores.rows(objects), deltas, False)
        return self._last[request]

    def columns(self, objects: Positions, max_n: int) -> Csr:
        """Return δ for all candidates of these targets."""
        return self._differences.join_samples(objects, True, self._outer)[0]


class LiteralEq6Order(StabilityOrder):
    """The paper's Eq. 6 as written: every pair is a candidate, and a seeded hash breaks ties in δ.

    Pairs that are 0 in both samples add nothing to a score, so they are only counted. They all have the same δ, and
    are taken to be spread evenly, from a seeded offset, among the other pairs with that δ.
    """

    _outer = True
    tie_key: np.uint64

    def __init__(self, network: Network, differences: SampleDifferences, key: np.uint64) -> None:
        super().__init__(network, differences)
        self.tie_key = key

    def count_kept(self, targets: Positions, priorities: Csr, sizes: Positions) -> Positions:
        """Return how many of the first n candidates are non-zero in either sample."""
        delta_of_zeros = self._differences.compute(np.zeros(1), np.zeros(1))[0]
        below = sum_by_row(priorities.indptr, priorities.data < delta_of_zeros)[:, None]
        tied = sum_by_row(priorities.indptr, priorities.data == delta_of_zeros)[:, None]
        zeros = len(self.max_row_lengths) - 1 - np.diff(priorities.indptr)[:, None]
        group = tied + zeros
        hashed = targets.astype(np.uint64)[:, None]
        offset = (mix(mix(self.tie_key ^ hashed) + hashed) % np.maximum(group, 1).astype(np.uint64)).astype(np.int64)
        kept_of_tied = (np.clip(sizes - below, 0, group) * tied + offset) // np.maximum(group, 1)
        kept: Positions = np.minimum(sizes, below) + kept_of_tied + np.maximum(sizes - below - group, 0)
        return kept


class RandomOrder(PairOrder):
    """The control: another order's candidates, in an order that a hash of each pair decides."""

    def __init__(self, order: PairOrder, key: np.uint64, resources: Resources) -> None:
        self._order = order
        self._key = np.array([key])
        self.max_row_lengths = order.max_row_lengths
        self._scoring = make_user_scoring(len(order.max_row_lengths), resources)

    def rows(self, objects: Positions) -> tuple[Csr, Values]:
        """Return the other order's scores, and hashes as priorities."""
        block = self._order.rows(objects)[0]
        return block, self._scoring.hash_pairs(self._key, objects, block, by_target=False, as_ties=False)

    def columns(self, objects: Positions, max_n: int) -> Csr:
        """Return the hashes of the other order's candidates."""
        block = self._order.columns(objects, max_n)
        return block._replace(data=self._scoring.hash_pairs(self._key, objects, block, by_target=True, as_ties=False))


def split_into_strips(max_lengths: Positions, objects: Positions, resources: Resources) -> list[Positions]:
    """Split objects into strips that a filter can work on within the memory budget."""
    return split_objects(objects, max_lengths[objects], resources.budget / _BYTES_PER_ENTRY)


def find_thresholds(orders: Sequence[PairOrder], sizes: Sequence[int], resources: Resources) -> list[TopNThresholds]:
    """Return where each order cuts each column, for every n in `sizes`. The orders have the same candidates."""
    max_lengths = orders[0].max_row_lengths
    shape = len(max_lengths), len(sizes)
    all_thresholds = [
        TopNThresholds(
            len(sizes),
            priorities=np.full(shape, np.inf),
            ties=np.zeros(shape, np.int32),
            hashes_ties=order.tie_key is not None,
            key=np.array([order.tie_key or 0], np.uint64),
        )
        for order in orders
    ]
    scoring = make_user_scoring(len(max_lengths), resources)
    for targets in split_into_strips(max_lengths, np.flatnonzero(max_lengths), resources):
        for order, thresholds in zip(orders, all_thresholds, strict=True):
            columns = order.columns(targets, sizes[-1])
            counts = order.count_kept(targets, columns, np.array(sizes))
            if thresholds.hashes_ties:
                ties = scoring.hash_pairs(thresholds.key, targets, columns, by_target=True, as_ties=True)
                columns = columns._replace(indices=ties)
            thresholds.priorities[targets], thresholds.ties[targets] = scoring.find_nth_smallest(columns, counts)
    return all_thresholds


class FilteredRows:
    """The rows that an order keeps at some consecutive levels. With a single level, it is a `RowSource`."""

    def __init__(
        self, order: PairOrder, thresholds: TopNThresholds, levels: range, resources: Resources, power: float = 1
    ) -> None:
        priorities = thresholds.priorities[:, levels.start : levels.stop].copy()
        ties = thresholds.ties[:, levels.start : levels.stop].copy()
        self._thresholds = thresholds._replace(level_count=ties.shape[1], priorities=priorities, ties=ties)
        self._order, self._resources, self._power = order, resources, power
        self._scoring = make_user_scoring(len(order.max_row_lengths), resources)
        self.level_count = len(levels)
        self.max_row_lengths = order.max_row_lengths

    def rows_by_level(self, objects: Positions) -> Csr:
        """Return `level_count` rows for each object: what the first level keeps, and what each further one adds."""
        block, priorities = self._order.rows(objects)
        return self._scoring.split_by_level(objects, block, priorities, self._thresholds, self.level_count)

    def strips(self, objects: Positions) -> Strips:
        """Yield the rows of the single level."""
        for strip in split_into_strips(self.max_row_lengths, objects, self._resources):
            yield strip, apply_power(self.rows_by_level(strip), self._power)


class HeldLevels:
    """Holds some filtered rows once for all of their levels, which is much quicker than a pass for each level."""

    def __init__(self, filtered: FilteredRows, max_entries: int) -> None:
        self._filtered = filtered
        self._indices = np.empty(max_entries, np.int32)  # pages that are never written to take no memory
        self._data = np.empty(max_entries)
        self._size = 0
        self._objects: list[Positions] = [np.empty(0, np.int64)]
        self._lengths: list[Positions] = []

    def add(self, objects: Positions) -> None:
        """Compute and hold the rows of these objects."""
        block = self._filtered.rows_by_level(objects)
        entries = slice(self._size, self._size + len(block.indices))
        self._indices[entries], self._data[entries] = block.indices, block.data
        self._size = entries.stop
        self._objects.append(objects)
        self._lengths.append(np.diff(block.indptr))

    def blocks(self) -> Iterator[ColumnBlock]:
        """Yield a block for each level.

        All blocks share one buffer. The i-th object is row 2i, and row 2i + 1 is padding, which covers the entries
        that only a later level keeps.
        """
        objects = np.concatenate(self._objects)
        width, levels = len(self._filtered.max_row_lengths), self._filtered.level_count
        indptr = indptr_from_lengths(np.concatenate([*self._lengths, np.zeros(levels, np.int64)]))
        row_of = np.full(width, 2 * len(objects), np.int32)  # all other objects share one empty row
        row_of[objects] = 2 * np.arange(len(objects))
        for level in range(levels):
            starts_and_stops = np.column_stack([indptr[:-1:levels], indptr[level + 1 :: levels]])
            yield ColumnBlock(0, width, row_of, Csr(starts_and_stops.ravel(), self._indices, self._data))
