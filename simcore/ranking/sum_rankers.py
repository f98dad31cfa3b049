"""Rankers that sum w(u,b) = Σ s(a,b) over u's objects a: from rows of the matrix, or through the network."""

from abc import abstractmethod
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simcore.catalog.specs import MeasureSpec
from simcore.data.csr import CsrPattern, Positions
from simcore.data.network import Network
from simcore.engines import products
from simcore.engines.products import Products, as_csr, column_type, dense_cost, products_for
from simcore.options.records import Resources
from simcore.ranking.panels import Panels
from simcore.ranking.rankers import Histories, Placed, Ranker, Top, no_entries
from simcore.ranking.row_sources import RowSource, Strips
from simcore_fallback.products import Csr, Panel, Product, Reasons, Standings

Columns = Callable[[], RowSource]
"""Makes the same similarities by target: row b holds s(a,b)."""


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
        cross = getattr(self._products, "cross", None)  # the NumPy engine has no such short cut
        if not (cross and self._whole and isinstance(other, _SumRanker) and other._whole):
            return super().crossing(histories, other, theirs, length)
        shape = len(histories), length
        one, two = (_empty_standings(length, no_entries(len(theirs)), np.full(shape, np.nan)) for _ in range(2))
        cross(self._product(histories, self._whole), one, other._products, other._product(theirs, other._whole), two)
        return [Placed(each.listed, (each.halves + 1) / 2) for each in (one, two)]


class RowRanker(_SumRanker):
    """Adds up rows of the matrix, for any of the users of `everyone`."""

    def __init__(
        self, source: RowSource, everyone: Histories, resources: Resources, columns: Columns | None = None
    ) -> None:
        self._panels, self._columns = Panels(source, everyone, resources), columns and cache(columns)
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
        search = _ReasonSearch(self._products, histories, listed, count)
        if panels.dense:
            panels.visit(lambda panel: search.by_columns(panels.columns(panel, search.objects)))
        elif self._columns and panels.row_length > tuning.long_row and panels.uses_per_row > tuning.uses_per_row:
            search.by_columns(self._columns().strips(search.objects))
        else:
            panels.visit(search.by_rows)
        return search.found.sources


class SpreadRanker(_SumRanker):
    """For s(a,b) = f(a) g(b) Σ h(k_u): spreads from a user's objects to their users, and on to their objects."""

    def __init__(self, network: Network, spec: MeasureSpec, resources: Resources, columns: Columns) -> None:
        """Only reasons need single similarities, and so call `columns`."""
        self._columns, self.width = cache(columns), len(network.objects)
        self._whole, self._factors = self._route(network, spec)
        self._products = products_for(max(self.width, self._whole.relays), resources)
        rows, onward = self._whole.rows, self._whole.onward
        self._work = np.diff(np.append(0, np.cumsum(np.diff(onward.starts)[rows.columns]))[rows.starts])
        self._most_work = len(onward.columns)

    def _route(self, network: Network, spec: MeasureSpec) -> tuple[Panel, NDArray[np.float64]]:
        degrees, user_degrees = np.maximum(network.object_degrees, 1.0), np.maximum(network.user_degrees, 1.0)
        source_power, target_power = spec.measure.powers(*spec.parameters) if spec.measure.powers else (0, 0)
        weights = np.ones(len(user_degrees))
        for each in spec.sums:
            weights = (np.log(np.maximum(user_degrees, 2)) if each.of_log else user_degrees) ** -each.power
        users, kind = network.by_object(), column_type(max(self.width, len(weights)))
        sent = np.repeat(degrees**-source_power, network.object_degrees) * weights[users.columns]
        inward = Csr(users.starts, users.columns.astype(kind, copy=False), sent)
        onward = Csr(network.user_starts, network.link_objects.astype(kind, copy=False), np.empty(0))
        itself = np.arange(self.width, dtype=np.int32)
        return Panel(0, self.width, itself, inward, onward, len(weights)), degrees**-target_power

    def _visit(self, work: Callable[[Panel], None]) -> None:
        if self._whole:
            work(self._whole)

    def _product(self, histories: Histories, panel: Panel) -> Product:
        product = super()._product(histories, panel)
        return product._replace(factors=product.factors * self._factors)

    def terms(self, histories: Histories) -> NDArray[Any]:
        return np.minimum(histories.totals(self._work), self._most_work)

    def reasons(self, histories: Histories, listed: NDArray[np.int32], count: int) -> NDArray[np.int32]:
        search = _ReasonSearch(self._products, histories, listed, count)
        search.by_columns(self._columns().strips(search.objects))
        return search.found.sources


class AttachmentRanker(SpreadRanker):
    """`pa` where lists may hold the user's own objects, which give themselves nothing. All goes through one relay."""

    def __init__(self, network: Network, spec: MeasureSpec, power: float, resources: Resources, columns: Columns):
        self._power = power
        super().__init__(network, spec, resources, columns)

    def _route(self, network: Network, spec: MeasureSpec) -> tuple[Panel, NDArray[np.float64]]:
        sizes, each = network.object_degrees ** float(self._power), np.arange(self.width, dtype=np.int32)
        inward = Csr(np.arange(self.width + 1), np.zeros_like(each), sizes)
        return Panel(0, self.width, each, inward, Csr(np.array([0, self.width]), each, np.empty(0)), 1), sizes


def spreading_pays(network: Network) -> bool:
    """Rather than dense rows. It depends on the network alone, so that no choice of users or budget changes a bit."""
    users, objects = network.link_users(), len(network.objects)
    work = np.bincount(network.link_objects, network.user_degrees[users], objects)
    terms = np.minimum(np.bincount(users, work[network.link_objects]), network.link_count).sum()
    return bool(terms <= dense_cost(network.link_count, objects, len(network.users), objects))


class _ReasonSearch:
    def __init__(self, engine: Products, histories: Histories, listed: NDArray[np.int32], count: int) -> None:
        self._products, self._had, shape = engine, _had(histories), (*listed.shape, count)
        self.found = Reasons(listed.shape[1], listed, count, np.full(shape, -1, np.int32), np.zeros(shape))
        self._times_listed = np.bincount(listed.ravel() + 1)
        self.objects: Positions = np.flatnonzero(self._times_listed[1:])

    def by_rows(self, panel: Panel) -> None:
        self._products.explain_by_rows(self._had, panel, self.found)

    def by_columns(self, strips: Strips) -> None:
        listed, starts = self.found.listed.ravel(), np.cumsum(self._times_listed)
        listings = np.sort(listed.astype(np.int64) << 32 | np.arange(len(listed))) & 0xFFFFFFFF
        for objects, block in strips:
            places = Csr(np.append(starts[objects], starts[objects[-1] + 1]), listings, np.empty(0))
            self._products.explain_by_columns(self._had, as_csr(block), places, self.found)


def _had(histories: Histories) -> Csr:
    return Csr(histories.had.starts, histories.had.columns, histories.weights)


def _empty_standings(length: int, targets: CsrPattern, halves: NDArray[np.float64]) -> Standings:
    shape = len(targets.starts) - 1, length
    scored = Csr(targets.starts, targets.columns, np.zeros(len(targets.columns)))
    return Standings(length, np.full(shape, -1, np.int32), np.zeros(shape), scored, True, halves)
