"""A dense symmetric matrix in half the memory, and its inverse in place.

The inverse is Gauss-Jordan's sweep, a panel at a time, with a Cholesky factor for each pivot. It takes the n³
operations of LAPACK's, nearly all in matrix products. Those have fixed shapes and each runs on one thread, so
the number of threads changes no bit, and Ctrl-C is heard between them.

The inverse that EASE is read from: P = (G + λI)⁻¹ over the most popular objects.
"""

import threading
from collections.abc import Callable, Iterable
from concurrent.futures import Executor, ThreadPoolExecutor
from functools import partial
from typing import NamedTuple, Protocol
from weakref import WeakValueDictionary

import numpy as np
from numpy.typing import NDArray

from simcore.catalog.specs import MeasureSpec, parse_spec
from simcore.data.csr import Csr, Positions
from simcore.data.network import Network
from simcore.engine.score_spec import ScoreSpec
from simcore.errors import InputError
from simcore.options.checks import format_size
from simcore.options.records import Resources

Floats = NDArray[np.float64]
PANEL = 256


class SymmetricMatrix:
    """Panels of consecutive rows, each as far as its own last column."""

    def __init__(self, size: int, panel_of: Callable[[slice], Floats], threads: Executor) -> None:
        self.size = size
        self._spans = [slice(first, min(first + PANEL, size)) for first in range(0, size, PANEL)]
        self._panels = list(threads.map(panel_of, self._spans))

    @staticmethod
    def bytes_for(size: int) -> int:
        return 4 * size * (size + min(size, PANEL))

    def diagonal(self) -> Floats:
        return np.concatenate([[], *(panel.diagonal(-np.subtract(*panel.shape)) for panel in self._panels)])

    def rows(self, rows: Positions) -> Floats:
        found = np.empty((len(rows), self.size))
        for span, panel in zip(self._spans, self._panels, strict=True):
            above, within = rows < span.start, (span.start <= rows) & (rows < span.stop)
            found[above, span] = panel.take(rows[above], axis=1).T
            found[within, : span.stop] = panel[rows[within] - span.start]
        return found

    def invert(self, threads: Executor) -> None:
        """Leaves minus the inverse. The matrix must be positive definite."""
        longest_first = range(len(self._panels))[::-1]
        for pivot, span in enumerate(self._spans):
            root = np.linalg.inv(np.linalg.cholesky(self._panels[pivot][:, span]))
            column = np.empty((self.size, len(root)))
            list(threads.map(partial(self._divide, pivot, root, column), longest_first))
            list(threads.map(partial(self._sweep, pivot, root, column), longest_first))

    def _divide(self, pivot: int, root: Floats, column: Floats, index: int) -> None:
        span = self._spans[index]
        tile = self._panels[index][:, self._spans[pivot]] if index >= pivot else self._panels[pivot][:, span].T
        np.matmul(tile, root.T, out=column[span])

    def _sweep(self, pivot: int, root: Floats, column: Floats, index: int) -> None:
        span, swept, panel = self._spans[index], self._spans[pivot], self._panels[index]
        if index == pivot:
            panel[:, : span.start] = root.T @ column[: span.start].T
            panel[:, span] = -root.T @ root
            return
        for first in range(0, span.stop, 4 * PANEL):  # products that stay in the cache
            part = slice(first, min(first + 4 * PANEL, span.stop))
            panel[:, part] -= column[span] @ column[part].T
        if index > pivot:
            panel[:, swept] = column[span] @ root


# A sparse product's multiply-add takes as long as this many operations of a dense one.
_SPARSE_COST = 60
# Going through the users loses digits as k_a / λ grows; up to here it keeps the stated precision.
_MOST_DEGREE_PER_LAMBDA = 1000
# The BLAS has one thread count for the whole process.
_SOLVING = threading.Lock()


class Gathering(Protocol):
    def sparse_rows(self, rows: Positions) -> dict[str, Csr]: ...


EngineFactory = Callable[[Network, ScoreSpec, Resources], Gathering]


class RidgeParameters(NamedTuple):
    """The parameters of `ease` that the inverse depends on."""

    penalty: float
    objects: int
    alpha: float

    @classmethod
    def of(cls, spec: MeasureSpec) -> "RidgeParameters":
        penalty, objects, alpha, _, _ = spec.parameters
        return cls(penalty, int(objects), alpha)


def dense_rows(engine: Gathering, rows: Positions, columns: Positions, width: int) -> Floats:
    """These rows and columns of an engine's one measure."""
    from scipy.sparse import csr_array

    (block,) = engine.sparse_rows(rows).values()
    places = np.full(width, len(columns), np.int32)
    places[columns] = np.arange(len(columns))
    arrays = block.data, places.take(block.indices), block.indptr.astype(np.int32)
    dense: Floats = csr_array(arrays, (len(rows), len(columns) + 1)).toarray()[:, :-1]
    return dense


class EaseSolution:
    """Solved when it is first read. `solution_for` shares it among all who need it at the same time."""

    def __init__(self, network: Network, ridge: RidgeParameters) -> None:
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
        overlap = parse_spec(f"diffusion:alpha={alpha!r}:gamma=0" if alpha else "cn")
        engine = engine_for(network, ScoreSpec((overlap,), candidates=self.covered), resources)
        diagonal = np.bincount(network.link_objects, np.repeat(weights, network.user_degrees), len(self.covered))
        return _inverted(engine, self.objects, diagonal.astype(float) + penalty, threads)

    def _by_users(self, engine_for: EngineFactory, resources: Resources, threads: Executor) -> SymmetricMatrix:
        """Woodbury's form: with X the links and W the weights, -λP = Xᵀ (X Xᵀ + λ W⁻¹)⁻¹ X - I."""
        from scipy.sparse import csr_array

        network, (weights, penalty) = self._network, self._penalties()
        network = network.filter_links(self.covered[network.link_objects])
        by_object, users = network.by_object(), np.flatnonzero(network.user_degrees)
        turned = Network(network.objects, network.users, by_object.indptr, by_object.indices)
        engine = engine_for(turned, ScoreSpec((parse_spec("cn"),)), resources)
        of_users = _inverted(engine, users, network.user_degrees + penalty / weights, threads).rows(
            np.arange(len(users))
        )
        links = csr_array(
            (np.ones(network.link_count), by_object.indices, by_object.indptr), (len(self.covered), len(weights))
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


_IN_USE: WeakValueDictionary[tuple[int, RidgeParameters], EaseSolution] = WeakValueDictionary()


def get_solution(network: Network, spec: MeasureSpec) -> EaseSolution:
    # A solution keeps its network alive, so the address cannot come to mean another.
    key = id(network), RidgeParameters.of(spec)
    return _IN_USE.get(key) or _IN_USE.setdefault(key, EaseSolution(network, key[1]))


def bytes_needed(solutions: Iterable[EaseSolution]) -> int:
    """To hold all of these at once. They are solved one after another."""
    distinct = set(solutions)
    return sum(each.held_bytes for each in distinct) + max((each.passing_bytes for each in distinct), default=0)


def check_ease_memory(solutions: list[EaseSolution], resources: Resources) -> None:
    needed, budget = bytes_needed(solutions), resources.whole_budget
    if needed > budget:
        size = max(len(each.objects) for each in solutions)
        raise InputError(
            f"ease needs {format_size(needed)} for {size:,} objects, more than --memory={format_size(budget)}. "
            f"Raise --memory, or cover fewer objects, as in ease:objects={max(1, int(size * budget / needed))}."
        )
