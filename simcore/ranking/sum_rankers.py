"""Rankers that sum w(u,b) = Σ s(a,b) over u's objects a: from rows of the matrix, or through the network."""

from abc import abstractmethod
from collections.abc import Callable
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simcore.catalog.specs import MeasureSpec
from simcore.data.csr import CsrPattern, Positions
from simcore.data.network import Network
from simcore.engines import products
from simcore.engines.products import Products, as_csr, column_type, dense_cost, kernels_of, products_for
from simcore.options.records import Resources
from simcore.ranking.panels import Panels
from simcore.ranking.rankers import Histories, Placed, Ranker, Top, no_entries
from simcore.ranking.row_sources import RowSource, Strips, UncutMeasure
from simcore_fallback.products import Csr, Panel, Product, Reasons, Standings

# Under the default budget, a dense matrix of more objects is computed again for each block of this many users.
_MOST_HELD_OBJECTS, _USERS_PER_BLOCK = 9000, 30_000


class _SumRanker(Ranker):
    _products: Products
    _whole: Panel | None
    """The panel that holds every column, if one does."""

    @abstractmethod
    def _visit(self, work: Callable[[Panel], None]) -> None:
        """Gives `work` each panel."""

    def _product(self, histories: Histories, panel: Panel) -> Product:
        factors = np.ones(self.width) if histories.factors is None else histories.factors
        return Product(_had(histories), as_csr(histories.seen), panel, factors)

    def standings(self, histories: Histories, length: int, targets: CsrPattern) -> tuple[Top, NDArray[np.float64]]:
        found = _empty_standings(length, targets, np.zeros(len(targets.columns)))

        def rank(state: Standings, panel: Panel) -> None:
            self._products.rank(self._product(histories, panel), state)

        if self._whole:
            rank(found, self._whole)
        else:  # a target can be compared with the other panels' objects only once its own score is known
            self._visit(partial(rank, found._replace(counting=False)))
            if len(targets.columns):
                self._visit(partial(rank, found._replace(length=0)))
        return Top(found.listed, found.scores), (found.halves + 1) / 2

    def crossing(self, histories: Histories, other: Ranker, theirs: Histories, length: int) -> list[Placed]:
        kernels, others = (
            kernels_of(each._products) if isinstance(each, _SumRanker) else None for each in (self, other)
        )
        if not (kernels and others and isinstance(other, _SumRanker) and self._whole and other._whole):
            return super().crossing(histories, other, theirs, length)
        shape = len(histories), length
        one, two = (_empty_standings(length, no_entries(len(theirs)), np.full(shape, np.nan)) for _ in range(2))
        kernels.cross(self._product(histories, self._whole), one, others, other._product(theirs, other._whole), two)
        return [Placed(each.listed, (each.halves + 1) / 2) for each in (one, two)]


class RowRanker(_SumRanker):
    """Adds up rows of the matrix, for any of the users of `everyone`."""

    def __init__(
        self, source: RowSource, everyone: Histories, resources: Resources, uncut: UncutMeasure | None = None
    ) -> None:
        self._panels, self._uncut = Panels(source, everyone, resources, uncut), uncut
        self.width, self._products, self._whole = self._panels.width, self._panels.products, self._panels.whole
        self.recomputes = self._whole is None

    def _visit(self, work: Callable[[Panel], None]) -> None:
        self._panels.visit(work)

    def terms(self, histories: Histories) -> NDArray[Any]:
        lengths = np.diff(histories.had.starts)
        if self._panels.dense:
            return (lengths + 40) * (self.width / products.Tuning.dense_speed)
        return lengths * self._panels.row_length

    def reasons(self, histories: Histories, listed: NDArray[np.int32], count: int) -> NDArray[np.int32]:
        panels, tuning = self._panels, products.TUNING
        search = _ReasonSearch(self._products, histories, listed, count, self.width)
        long_rows = panels.row_length > tuning.long_row and panels.uses_per_row > tuning.uses_per_row
        if self._uncut and (self.recomputes if panels.dense else long_rows):
            search.by_strips(self._uncut.columns.strips(search.objects))
        elif panels.dense:
            panels.visit(lambda panel: search.by_strips(panels.columns(panel, search.objects)))
        else:
            panels.visit(search.by_rows)
        return search.found.sources


class PanelRanker(_SumRanker):
    """Adds up sparse rows that are already held."""

    def __init__(self, panel: Panel, resources: Resources) -> None:
        self._panel = self._whole = panel
        self.width, self._products = panel.width, products_for(panel.width, resources)

    def _visit(self, work: Callable[[Panel], None]) -> None:
        work(self._panel)

    def terms(self, histories: Histories) -> NDArray[Any]:
        return histories.totals(np.diff(self._panel.rows.starts)[self._panel.row_of])

    def reasons(self, histories: Histories, listed: NDArray[np.int32], count: int) -> NDArray[np.int32]:
        search = _ReasonSearch(self._products, histories, listed, count, self.width)
        search.by_rows(self._panel)
        return search.found.sources


class SpreadRanker(_SumRanker):
    """For s(a,b) = f(a) g(b) Σ h(k_u): spreads from a user's objects to their users, and on to their objects."""

    def __init__(self, network: Network, spec: MeasureSpec, resources: Resources, power: float = 1) -> None:
        """Only `pa` may have a `power`. It is the case of one user who has everything."""
        self.width, degrees = len(network.objects), network.object_degrees.astype(np.float64)
        each = np.arange(self.width, dtype=np.int32)
        if spec.measure.everywhere:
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
            inward = Csr(users.starts, users.columns, weights[users.columns])
            onward = Csr(network.user_starts, network.link_objects, np.empty(0))
        relays = len(onward.starts) - 1
        kind = column_type(max(self.width, relays))
        inward, onward = (rows._replace(columns=rows.columns.astype(kind, copy=False)) for rows in (inward, onward))
        self._route = self._whole = Panel(0, self.width, each, inward, onward, relays)
        self._products = products_for(max(self.width, relays), resources)
        self._work = np.diff(np.append(0, np.cumsum(np.diff(onward.starts)[inward.columns]))[inward.starts])

    def _visit(self, work: Callable[[Panel], None]) -> None:
        work(self._route)

    def _sent(self, histories: Histories) -> Histories:
        return histories.weighted(histories.weights * self._of_sources[histories.had.columns])

    def _product(self, histories: Histories, panel: Panel) -> Product:
        product = super()._product(self._sent(histories), panel)
        return product._replace(factors=product.factors * self._of_targets)

    def terms(self, histories: Histories) -> NDArray[Any]:
        return np.minimum(histories.totals(self._work), len(self._route.onward.columns))

    def reasons(self, histories: Histories, listed: NDArray[np.int32], count: int) -> NDArray[np.int32]:
        # Σ h(k_u) is symmetric, and g(b) is the same in all the terms of b.
        search = _ReasonSearch(self._products, self._sent(histories), listed, count, self.width)
        search.by_columns(self._route, search.objects)
        return search.found.sources


def whole_costs(network: Network) -> tuple[float, float]:
    """Roughly, the terms of all users' scores with every similarity: by spreading, and from dense rows."""
    users, objects = network.link_users(), len(network.objects)
    work = np.bincount(network.link_objects, network.user_degrees[users], objects)
    terms = np.minimum(np.bincount(users, work[network.link_objects]), network.link_count).sum()
    dense = dense_cost(network.link_count, objects, len(network.users), objects)
    if objects > _MOST_HELD_OBJECTS:
        dense += (work.sum() + 8.0 * objects**2) * (1 + len(network.users) / _USERS_PER_BLOCK)
    return float(terms), dense


def spreading_pays(network: Network) -> bool:
    """It depends on the network alone, so that no choice of users or budget changes a bit."""
    spreading, dense = whole_costs(network)
    return spreading <= dense


class _ReasonSearch:
    def __init__(self, engine: Products, histories: Histories, listed: NDArray[np.int32], count: int, width: int):
        self._products, self._had, self._width, shape = engine, _had(histories), width, (*listed.shape, count)
        self.found = Reasons(listed.shape[1], listed, count, np.full(shape, -1, np.int32), np.zeros(shape))

    @cached_property
    def _listings(self) -> Csr:
        """For each object, its places in the lists."""
        keys = np.sort(self.found.listed.ravel().astype(np.int64) << 32 | np.arange(self.found.listed.size))
        return Csr(keys.searchsorted(np.arange(self._width + 1) << 32), keys & 0xFFFFFFFF, np.empty(0))

    @property
    def objects(self) -> Positions:
        return np.flatnonzero(np.diff(self._listings.starts))

    def by_rows(self, panel: Panel) -> None:
        self._products.explain_by_rows(self._had, panel, self.found)

    def by_columns(self, columns: Panel, objects: Positions) -> None:
        self._products.explain_by_columns(self._had, columns, objects, self._listings, self.found)

    def by_strips(self, columns: Strips) -> None:
        row_of = np.zeros(self._width, np.int32)
        for objects, block in columns:
            row_of[objects] = np.arange(len(objects))
            self.by_columns(Panel(0, self._width, row_of, as_csr(block), as_csr(block)), objects)


def _had(histories: Histories) -> Csr:
    return Csr(histories.had.starts, histories.had.columns, histories.weights)


def _empty_standings(length: int, targets: CsrPattern, halves: NDArray[np.float64]) -> Standings:
    shape = len(targets.starts) - 1, length
    scored = Csr(targets.starts, targets.columns, np.zeros(len(targets.columns)))
    return Standings(length, np.full(shape, -1, np.int32), np.zeros(shape), scored, True, halves)
