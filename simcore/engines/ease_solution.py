"""The inverse that EASE is read from: P = (G + λI)⁻¹ over the most popular objects."""

import threading
from collections.abc import Callable, Iterable
from concurrent.futures import Executor, ThreadPoolExecutor
from typing import NamedTuple, Protocol
from weakref import WeakValueDictionary

import numpy as np

from simcore.catalog.specs import MeasureSpec, from_catalogue
from simcore.data.csr import CsrRows, Positions
from simcore.data.network import Network
from simcore.engines.score_spec import ScoreSpec
from simcore.engines.symmetric import PANEL, Floats, SymmetricMatrix
from simcore.errors import InputError
from simcore.options.records import Resources
from simcore.options.sizes import format_size

# A sparse product's multiply-add takes as long as this many operations of a dense one.
_SPARSE_COST = 60
# Going through the users loses digits as k_a / λ grows; up to here it keeps the stated precision.
_MOST_DEGREE_PER_LAMBDA = 1000
# The BLAS has one thread count for the whole process.
_SOLVING = threading.Lock()


class Gathering(Protocol):
    def gathered(self, rows: Positions) -> dict[str, CsrRows]: ...


EngineFactory = Callable[[Network, ScoreSpec, Resources], Gathering]


class Ridge(NamedTuple):
    """The parameters of `ease` that the inverse depends on."""

    penalty: float
    objects: int
    alpha: float

    @classmethod
    def of(cls, spec: MeasureSpec) -> "Ridge":
        penalty, objects, alpha, _, _ = spec.parameters
        return cls(penalty, int(objects), alpha)


def dense_rows(engine: Gathering, rows: Positions, columns: Positions, width: int) -> Floats:
    """These rows and columns of an engine's one measure."""
    from scipy.sparse import csr_array

    (block,) = engine.gathered(rows).values()
    places = np.full(width, len(columns), np.int32)
    places[columns] = np.arange(len(columns))
    arrays = block.values, places.take(block.columns), block.starts.astype(np.int32)
    dense: Floats = csr_array(arrays, (len(rows), len(columns) + 1)).toarray()[:, :-1]
    return dense


class EaseSolution:
    """Solved when it is first read. `solution_for` shares it among all who need it at the same time."""

    def __init__(self, network: Network, ridge: Ridge) -> None:
        self._network, self._ridge, degrees = network, ridge, network.object_degrees
        self.objects = np.sort(np.argsort(-degrees, kind="stable")[: min(ridge.objects, np.count_nonzero(degrees))])
        """Those that it covers, ascending. An object without a link would only add zeros."""
        self.covered = np.zeros(len(degrees), np.bool_)
        self.covered[self.objects] = True
        size, users, links = len(self.objects), network.population[0], int(degrees[self.objects].sum())
        through_users = users**3 + _SPARSE_COST * links * (users + size / 2)
        precise = degrees.max(initial=0) <= _MOST_DEGREE_PER_LAMBDA * ridge.penalty
        self._through_users = precise and 2 * users <= size and through_users < size**3
        self.operations = float(through_users if self._through_users else size**3)
        self.held_bytes = SymmetricMatrix.bytes_for(size)
        self.passing_bytes = 8 * users**2 * self._through_users + 4 * self._panel_bytes
        self._inverse: SymmetricMatrix | None = None

    @property
    def _panel_bytes(self) -> int:
        return 8 * len(self.objects) * min(PANEL, len(self.objects))

    def inverse(self, engine_for: EngineFactory, resources: Resources) -> SymmetricMatrix:
        """A negative multiple of P."""
        from threadpoolctl import threadpool_limits

        with _SOLVING:
            if self._inverse is None:
                workers = max(1, min(resources.thread_count, resources.budget // (8 * self._panel_bytes + 1)))
                solve = self._by_users if self._through_users else self._by_objects
                with threadpool_limits(1, "blas"), ThreadPoolExecutor(workers) as threads:
                    self._inverse = solve(engine_for, resources, threads)
        return self._inverse

    def _penalties(self) -> tuple[Floats, float]:
        """Each user's weight, k_u^-alpha, and λ in the unit in which the mean link weighs 1."""
        degrees = self._network.user_degrees
        weights = np.maximum(degrees, 1.0) ** -self._ridge.alpha
        return weights, self._ridge.penalty * float((weights * degrees).sum() / max(1, degrees.sum()))

    def _by_objects(self, engine_for: EngineFactory, resources: Resources, threads: Executor) -> SymmetricMatrix:
        network, alpha, (weights, penalty) = self._network, self._ridge.alpha, self._penalties()
        overlap = from_catalogue(f"diffusion:alpha={alpha!r}:gamma=0" if alpha else "cn")
        engine = engine_for(network, ScoreSpec((overlap,), candidates=self.covered), resources)
        diagonal = np.bincount(network.link_objects, np.repeat(weights, network.user_degrees), len(self.covered))
        return _inverted(engine, self.objects, diagonal.astype(float) + penalty, threads)

    def _by_users(self, engine_for: EngineFactory, resources: Resources, threads: Executor) -> SymmetricMatrix:
        """Woodbury's form: with X the links and W the weights, -λP = Xᵀ (X Xᵀ + λ W⁻¹)⁻¹ X - I."""
        from scipy.sparse import csr_array

        network, (weights, penalty) = self._network, self._penalties()
        network = network.keeping(self.covered[network.link_objects])
        by_object, users = network.by_object(), np.flatnonzero(network.user_degrees)
        turned = Network(network.objects, network.users, by_object.starts, by_object.columns)
        engine = engine_for(turned, ScoreSpec((from_catalogue("cn"),)), resources)
        of_users = _inverted(engine, users, network.user_degrees + penalty / weights, threads).rows(
            np.arange(len(users))
        )
        links = csr_array(
            (np.ones(network.link_count), by_object.columns, by_object.starts), (len(self.covered), len(weights))
        )[self.objects][:, users]

        def panel_of(span: slice) -> Floats:
            panel = np.negative((links[: span.stop] @ (links[span] @ of_users).T).T, order="C")
            panel[:, span] -= np.eye(len(panel))
            return panel  # type: ignore[no-any-return]

        return SymmetricMatrix(len(self.objects), panel_of, threads)


def _inverted(engine: Gathering, chosen: Positions, diagonal: Floats, threads: Executor) -> SymmetricMatrix:
    """Minus the inverse of the engine's matrix among the chosen, with this diagonal."""
    one_at_a_time = threading.Lock()  # the engine has threads of its own

    def panel_of(span: slice) -> Floats:
        with one_at_a_time:
            panel = dense_rows(engine, chosen[span], chosen[: span.stop], len(diagonal))
        np.fill_diagonal(panel[:, span], diagonal[chosen[span]])
        return panel

    matrix = SymmetricMatrix(len(chosen), panel_of, threads)
    matrix.invert(threads)
    return matrix


_IN_USE: WeakValueDictionary[tuple[int, Ridge], EaseSolution] = WeakValueDictionary()


def solution_for(network: Network, spec: MeasureSpec) -> EaseSolution:
    # A solution keeps its network alive, so the address cannot come to mean another.
    key = id(network), Ridge.of(spec)
    return _IN_USE.get(key) or _IN_USE.setdefault(key, EaseSolution(network, key[1]))


def bytes_needed(solutions: Iterable[EaseSolution]) -> int:
    """To hold all of these at once. They are solved one after another."""
    distinct = set(solutions)
    return sum(each.held_bytes for each in distinct) + max((each.passing_bytes for each in distinct), default=0)


def check_fit(solutions: list[EaseSolution], resources: Resources) -> None:
    needed, budget = bytes_needed(solutions), resources.whole_budget
    if needed > budget:
        size = max(len(each.objects) for each in solutions)
        raise InputError(
            f"ease needs {format_size(needed)} for {size:,} objects, more than --memory={format_size(budget)}. "
            f"Raise --memory, or cover fewer objects, as in ease:objects={max(1, int(size * budget / needed))}."
        )
