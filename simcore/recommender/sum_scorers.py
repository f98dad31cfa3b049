"""The similarities that some users need, held a panel of columns at a time.

Usually one panel holds them all. If not, every user is scored on one panel before the next is made, so no
partial sum has to be kept, and a column's terms are added in one order whatever the budget.

Rankers that sum w(u,b) = Σ s(a,b) over u's objects a: from rows of the matrix, or through the network.
"""

import math
from abc import abstractmethod
from collections.abc import Callable
from functools import cached_property, partial
from itertools import pairwise
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from simcore.catalog.specs import MeasureSpec
from simcore.data.csr import Csr, Positions, filter_entries, indptr_from_lengths
from simcore.data.network import Network
from simcore.engine import user_scoring
from simcore.engine.user_scoring import (
    ScoringBackend,
    column_type,
    dense_cost,
    kernels_of,
    make_scoring_backend,
)
from simcore.options.records import Resources
from simcore.recommender.histories import Histories, empty_pattern
from simcore.recommender.row_sources import MatrixRows, RowSource, SolvedRows, Strips, UncutMeasure, in_strips
from simcore.recommender.scorer import CrossRanks, Scorer, TopN
from simcore_fallback.user_scoring import ColumnBlock, RankState, ReasonState, ScoreTerms

_SHARE_OF_BUDGET = 0.7
_SAMPLED_ROWS = 48


def _no_rows(width: int) -> Csr:
    return Csr(np.zeros(1, np.int64), np.empty(0, column_type(width)), np.empty(0))


class ColumnBlocks:
    def __init__(
        self, source: RowSource, everyone: Histories, resources: Resources, uncut: UncutMeasure | None
    ) -> None:
        self._source, self._uncut, self.width = source, uncut, len(source.max_row_lengths)
        self.products = make_scoring_backend(self.width, resources)
        room = _SHARE_OF_BUDGET * resources.budget
        self._solved, self._tiled = None, np.arange(self.width)
        if isinstance(source, SolvedRows):
            self._solved, self._tiled, room = source, source.covered, max(room - source.held_bytes, room / 8)
        self._room = max(room, user_scoring.SCORING_TUNING.least_room)
        uses = np.bincount(everyone.history.indices, minlength=self.width) * (source.max_row_lengths > 0)
        self._objects, links = np.flatnonzero(uses), int(uses.sum())
        # All other objects share one empty row.
        self._row_of = np.full(self.width, len(self._objects), np.int32)
        self._row_of[self._objects] = np.arange(len(self._objects))
        self.row_length = len(self._tiled) if self._solved else self._mean_length(uses)
        self.uses_per_row = links / max(len(self._objects), 1)
        cost = dense_cost(links, len(self._objects), len(everyone), self.width)
        self.dense = bool(kernels_of(self.products) and links and (self._solved or cost < links * self.row_length))
        self._spans = [(0, self.width)]
        if self.dense:
            parts = _split(0, len(self._tiled), 8 * len(self._tiled) * (len(self._objects) + 1) / self._room)
            self._spans = list(pairwise([0, *(int(self._tiled[first]) for first, _ in parts[1:]), self.width]))
        self._held: ColumnBlock | None = None
        self._columns, self._values = _no_rows(self.width)[1:]
        while not self._hold(self._spans[0]):
            pass

    def _mean_length(self, uses: Positions) -> float:
        """Of the rows that are added. Where the bound is long, from a sample."""
        if not len(self._objects):
            return 0.0
        running = np.cumsum(uses)
        bound = float(uses @ self._source.max_row_lengths.astype(float) / running[-1])
        if bound < min(user_scoring.SCORING_TUNING.long_row, self.width / 20) or len(self._objects) <= _SAMPLED_ROWS:
            return bound
        drawn = running.searchsorted((np.arange(_SAMPLED_ROWS) + 0.5) * running[-1] / _SAMPLED_ROWS)
        objects, times = np.unique(drawn, return_counts=True)
        lengths = np.concatenate([np.diff(block.indptr) for _, block in self._source.strips(objects)])
        return float(lengths @ times / _SAMPLED_ROWS)

    @property
    def whole(self) -> ColumnBlock | None:
        """The one panel, if it holds every column."""
        return self._held if len(self._spans) == 1 else None

    def visit(self, work: Callable[[ColumnBlock], None]) -> None:
        """Gives `work` each panel, beginning with the one that is held."""
        done: list[tuple[int, int]] = []
        while left := [span for span in self._spans if span not in done]:
            span = next((each for each in left if self._held and each[0] == self._held.first), left[0])
            if self._hold(span):
                work(cast(ColumnBlock, self._held))
                done.append(span)

    def _hold(self, span: tuple[int, int]) -> bool:
        """A span whose entries prove too many is split, and nothing is held."""
        if self._held and self._held.first == span[0]:
            return True
        self._held = None  # freed before the next is made
        self._held = self._dense(*span) if self.dense else self._sparse(*span)
        return self._held is not None

    def _dense(self, first: int, stop: int) -> ColumnBlock:
        kernels, nothing = kernels_of(self.products), _no_rows(self.width)
        assert kernels
        targets = self._tiled[slice(*self._tiled.searchsorted([first, stop]))]
        tiles = kernels.empty_tiles(len(self._objects) + 1, len(targets))
        panel = ColumnBlock(first, stop - first, self._row_of, nothing, nothing, tiles=tiles)
        if self._solved:
            self._solved.fill_tiles(tiles, self._objects, targets)
            return panel._replace(tiled=(targets - first).astype(np.int32), tiled_count=len(targets))
        # Whole columns waste nothing on other panels, and whole rows nothing on objects that no user has.
        uncut = self._uncut if 2 * len(self._objects) > np.count_nonzero(self._source.max_row_lengths) else None
        for objects, block in uncut.columns.strips(targets) if uncut else self._source.strips(self._objects):
            kernels.fill_tiles(panel, objects, block, uncut is not None)
        return panel

    def _sparse(self, first: int, stop: int) -> ColumnBlock | None:
        if isinstance(self._source, MatrixRows):  # it is in memory already
            rows = self._source.matrix
            return ColumnBlock(0, self.width, np.arange(self.width, dtype=np.int32), rows, rows)
        kind, most = column_type(stop - first), np.minimum(self._source.max_row_lengths, stop - first)
        bound = int(most[self._objects].sum())
        room = min(bound, max(int(self._room / (8 + np.dtype(kind).itemsize)), len(self._objects)))
        # Pages that are never written to take no memory, and those of the last panel need not be mapped again.
        if len(self._values) < room or self._columns.dtype != kind:
            self._columns, self._values = np.empty(room, kind), np.empty(room)
        columns, values, lengths = self._columns, self._values, np.zeros(len(self._objects) + 1, np.int64)
        size = passed = 0
        source = self._uncut.between(first, stop) if self._uncut and stop - first < self.width else self._source
        for objects, block in source.strips(self._objects):
            if stop - first < self.width and source is self._source:
                block = filter_entries(block, (block.indices >= first) & (block.indices < stop))
            entries, passed = slice(size, size := size + len(block.indices)), passed + int(most[objects].sum())
            if size > room:
                place = self._spans.index((first, stop))
                self._spans[place : place + 1] = _split(first, stop, 1.1 * size / room * bound / passed)
                return None
            np.subtract(block.indices, first, out=columns[entries], casting="unsafe")
            values[entries] = block.data
            lengths[self._row_of[objects]] = np.diff(block.indptr)
        rows = Csr(indptr_from_lengths(lengths), columns[:size], values[:size])
        return ColumnBlock(first, stop - first, self._row_of, rows, _no_rows(stop - first))

    def columns(self, panel: ColumnBlock, wanted: Positions) -> Strips:
        """Those of these columns that a dense panel holds, as rows."""
        inside, height = wanted[(wanted >= panel.first) & (wanted < panel.first + panel.width)], len(self._objects)
        for some in in_strips(inside, np.full(len(inside), height), self._room / 100):
            tiles, places = np.divmod(
                self._tiled.searchsorted(some) - self._tiled.searchsorted(panel.first), panel.tiles.shape[2]
            )
            sources = np.tile(self._objects.astype(np.int32), len(some))
            yield some, Csr(np.arange(len(some) + 1) * height, sources, panel.tiles[tiles, :-1, places].ravel())


def _split(first: int, stop: int, parts: float) -> list[tuple[int, int]]:
    count = max(1, min(stop - first, math.ceil(parts)))
    return list(pairwise(first + (stop - first) * each // count for each in range(count + 1)))


# Under the default budget, a dense matrix of more objects is computed again for each block of this many users.
_MOST_HELD_OBJECTS, _USERS_PER_BLOCK = 9000, 30_000


class _SumScorer(Scorer):
    _products: ScoringBackend
    _whole: ColumnBlock | None
    """The panel that holds every column, if one does."""

    @abstractmethod
    def _visit(self, work: Callable[[ColumnBlock], None]) -> None:
        """Gives `work` each panel."""

    def _product(self, histories: Histories, panel: ColumnBlock) -> ScoreTerms:
        factors = np.ones(self.width) if histories.factors is None else histories.factors
        return ScoreTerms(_had(histories), histories.excluded, panel, factors)

    def rank(self, histories: Histories, length: int, targets: Csr) -> tuple[TopN, NDArray[np.float64]]:
        found = _empty_standings(length, targets, np.zeros(len(targets.indices)))

        def rank(state: RankState, panel: ColumnBlock) -> None:
            self._products.rank_users(self._product(histories, panel), state)

        if self._whole:
            rank(found, self._whole)
        else:  # a target can be compared with the other panels' objects only once its own score is known
            self._visit(partial(rank, found._replace(counting=False)))
            if len(targets.indices):
                self._visit(partial(rank, found._replace(length=0)))
        return TopN(found.listed, found.scores), (found.twice_midranks + 1) / 2

    def cross_ranks(self, histories: Histories, other: Scorer, theirs: Histories, length: int) -> list[CrossRanks]:
        kernels, others = (
            kernels_of(each._products) if isinstance(each, _SumScorer) else None for each in (self, other)
        )
        if not (kernels and others and isinstance(other, _SumScorer) and self._whole and other._whole):
            return super().cross_ranks(histories, other, theirs, length)
        shape = len(histories), length
        one, two = (_empty_standings(length, empty_pattern(len(theirs)), np.full(shape, np.nan)) for _ in range(2))
        kernels.cross(self._product(histories, self._whole), one, others, other._product(theirs, other._whole), two)
        return [CrossRanks(each.listed, (each.twice_midranks + 1) / 2) for each in (one, two)]


class RowScorer(_SumScorer):
    """Adds up rows of the matrix, for any of the users of `everyone`."""

    def __init__(
        self, source: RowSource, everyone: Histories, resources: Resources, uncut: UncutMeasure | None = None
    ) -> None:
        self._panels, self._uncut = ColumnBlocks(source, everyone, resources, uncut), uncut
        self.width, self._products, self._whole = self._panels.width, self._panels.products, self._panels.whole
        self.recomputes = self._whole is None

    def _visit(self, work: Callable[[ColumnBlock], None]) -> None:
        self._panels.visit(work)

    def count_terms(self, histories: Histories) -> NDArray[Any]:
        lengths = np.diff(histories.history.indptr)
        if self._panels.dense:
            return (lengths + 40) * (self.width / user_scoring.ScoringTuning.dense_speed)
        return lengths * self._panels.row_length

    def explain(self, histories: Histories, listed: NDArray[np.int32], count: int) -> NDArray[np.int32]:
        panels, tuning = self._panels, user_scoring.SCORING_TUNING
        search = _ReasonSearch(self._products, histories, listed, count, self.width)
        long_rows = panels.row_length > tuning.long_row and panels.uses_per_row > tuning.uses_per_row
        if self._uncut and (self.recomputes if panels.dense else long_rows):
            search.by_strips(self._uncut.columns.strips(search.objects))
        elif panels.dense:
            panels.visit(lambda panel: search.by_strips(panels.columns(panel, search.objects)))
        else:
            panels.visit(search.by_rows)
        return search.found.sources


class HeldRowScorer(_SumScorer):
    """Adds up sparse rows that are already held."""

    def __init__(self, panel: ColumnBlock, resources: Resources) -> None:
        self._panel = self._whole = panel
        self.width, self._products = panel.width, make_scoring_backend(panel.width, resources)

    def _visit(self, work: Callable[[ColumnBlock], None]) -> None:
        work(self._panel)

    def count_terms(self, histories: Histories) -> NDArray[Any]:
        return histories.totals(np.diff(self._panel.rows.indptr)[self._panel.row_of])

    def explain(self, histories: Histories, listed: NDArray[np.int32], count: int) -> NDArray[np.int32]:
        search = _ReasonSearch(self._products, histories, listed, count, self.width)
        search.by_rows(self._panel)
        return search.found.sources


class TwoStepScorer(_SumScorer):
    """For s(a,b) = f(a) g(b) Σ h(k_u): spreads from a user's objects to their users, and on to their objects."""

    def __init__(self, network: Network, spec: MeasureSpec, resources: Resources, power: float = 1) -> None:
        """Only `pa` may have a `power`. It is the case of one user who has everything."""
        self.width, degrees = len(network.objects), network.object_degrees.astype(np.float64)
        each = np.arange(self.width, dtype=np.int32)
        if spec.measure.is_dense:
            self._of_sources = self._of_targets = degrees**power
            inward = Csr(np.arange(self.width + 1), np.zeros_like(each), np.ones(self.width))
            onward = Csr(np.array([0, self.width]), each, np.empty(0))
        else:
            powers = spec.measure.powers(*spec.parameters) if spec.measure.powers else (0, 0)
            self._of_sources, self._of_targets = (np.maximum(degrees, 1) ** -exponent for exponent in powers)
            weights, user_degrees = np.ones(len(network.users)), np.maximum(network.user_degrees, 1.0)
            for part in spec.sums:
                weights = (np.log(np.maximum(user_degrees, 2)) if part.of_log else user_degrees) ** -part.power
            users = network.by_object()
            inward = Csr(users.indptr, users.indices, weights[users.indices])
            onward = Csr(network.user_starts, network.link_objects, np.empty(0))
        relays = len(onward.indptr) - 1
        kind = column_type(max(self.width, relays))
        inward, onward = (rows._replace(indices=rows.indices.astype(kind, copy=False)) for rows in (inward, onward))
        self._route = self._whole = ColumnBlock(0, self.width, each, inward, onward, relays)
        self._products = make_scoring_backend(max(self.width, relays), resources)
        self._work = np.diff(np.append(0, np.cumsum(np.diff(onward.indptr)[inward.indices]))[inward.indptr])

    def _visit(self, work: Callable[[ColumnBlock], None]) -> None:
        work(self._route)

    def _sent(self, histories: Histories) -> Histories:
        return histories.weighted(histories.weights * self._of_sources[histories.history.indices])

    def _product(self, histories: Histories, panel: ColumnBlock) -> ScoreTerms:
        product = super()._product(self._sent(histories), panel)
        return product._replace(factors=product.factors * self._of_targets)

    def count_terms(self, histories: Histories) -> NDArray[Any]:
        return np.minimum(histories.totals(self._work), len(self._route.user_objects.indices))

    def explain(self, histories: Histories, listed: NDArray[np.int32], count: int) -> NDArray[np.int32]:
        # Σ h(k_u) is symmetric, and g(b) is the same in all the terms of b.
        search = _ReasonSearch(self._products, self._sent(histories), listed, count, self.width)
        search.by_columns(self._route, search.objects)
        return search.found.sources


def estimate_scoring_costs(network: Network) -> tuple[float, float]:
    """Roughly, the terms of all users' scores with every similarity: by spreading, and from dense rows."""
    users, objects = network.link_users(), len(network.objects)
    work = np.bincount(network.link_objects, network.user_degrees[users], objects)
    terms = np.minimum(np.bincount(users, work[network.link_objects]), network.link_count).sum()
    dense = dense_cost(network.link_count, objects, len(network.users), objects)
    if objects > _MOST_HELD_OBJECTS:
        dense += (work.sum() + 8.0 * objects**2) * (1 + len(network.users) / _USERS_PER_BLOCK)
    return float(terms), dense


def two_step_is_cheaper(network: Network) -> bool:
    """It depends on the network alone, so that no choice of users or budget changes a bit."""
    spreading, dense = estimate_scoring_costs(network)
    return spreading <= dense


class _ReasonSearch:
    def __init__(self, engine: ScoringBackend, histories: Histories, listed: NDArray[np.int32], count: int, width: int):
        self._products, self._had, self._width, shape = engine, _had(histories), width, (*listed.shape, count)
        self.found = ReasonState(listed.shape[1], listed, count, np.full(shape, -1, np.int32), np.zeros(shape))

    @cached_property
    def _listings(self) -> Csr:
        """For each object, its places in the lists."""
        keys = np.sort(self.found.listed.ravel().astype(np.int64) << 32 | np.arange(self.found.listed.size))
        return Csr(keys.searchsorted(np.arange(self._width + 1) << 32), keys & 0xFFFFFFFF, np.empty(0))

    @property
    def objects(self) -> Positions:
        return np.flatnonzero(np.diff(self._listings.indptr))

    def by_rows(self, panel: ColumnBlock) -> None:
        self._products.explain_by_rows(self._had, panel, self.found)

    def by_columns(self, columns: ColumnBlock, objects: Positions) -> None:
        self._products.explain_by_columns(self._had, columns, objects, self._listings, self.found)

    def by_strips(self, columns: Strips) -> None:
        row_of = np.zeros(self._width, np.int32)
        for objects, block in columns:
            row_of[objects] = np.arange(len(objects))
            self.by_columns(ColumnBlock(0, self._width, row_of, block, block), objects)


def _had(histories: Histories) -> Csr:
    return Csr(histories.history.indptr, histories.history.indices, histories.weights)


def _empty_standings(length: int, targets: Csr, halves: NDArray[np.float64]) -> RankState:
    shape = len(targets.indptr) - 1, length
    scored = Csr(targets.indptr, targets.indices, np.zeros(len(targets.indices)))
    return RankState(length, np.full(shape, -1, np.int32), np.zeros(shape), scored, True, halves)
