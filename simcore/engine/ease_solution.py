"""Solves for the matrix that EASE is read from: P = (G + λI)⁻¹, with G the Gram matrix of the most popular objects.

The symmetric matrix is held in half the memory, and inverted in place by a blocked Gauss-Jordan sweep with a Cholesky
factor for each pivot. That takes the n³ operations of LAPACK's inverse, nearly all in matrix products. Those have fixed
shapes and each runs on one thread, so the number of threads changes no bit, and Ctrl-C is heard between them.
"""

import threading
from collections.abc import Callable, Iterable
from concurrent.futures import Executor, ThreadPoolExecutor
from functools import partial
from weakref import WeakValueDictionary

import numpy as np
from numpy.typing import NDArray

from simcore.catalog.specs import MeasureSpec, parse_spec
from simcore.data.csr import Positions
from simcore.data.network import Network
from simcore.engine.backends import get_backend
from simcore.engine.score_spec import ScoreSpec
from simcore.errors import InputError
from simcore.options.checks import format_size
from simcore.options.records import Resources

Floats = NDArray[np.float64]
DenseReader = Callable[[Positions, Positions], Floats]
"""From rows and columns to their dense block of scores."""
_PANEL = 256
# A sparse product's multiply-add takes as long as this many operations of a dense one.
_SPARSE_COST = 60
# Going through the users loses digits as k_a / λ grows; up to here it keeps the stated precision.
_MAX_DEGREE_PER_LAMBDA = 1000
# The threads' panels get one part in this many of the memory budget.
_BUDGET_PARTS = 8
# The BLAS has one thread count for the whole process.
_SOLVING = threading.Lock()
_IN_USE: WeakValueDictionary[tuple[float, ...], "EaseSolution"] = WeakValueDictionary()


def get_solution(network: Network, spec: MeasureSpec) -> "EaseSolution":
    """Return the solution for this `ease` measure. All who need the same one at the same time share it."""
    penalty, max_objects, alpha, _, _ = spec.parameters
    # A solution keeps its network alive, so the address cannot come to mean another.
    key = id(network), penalty, max_objects, alpha
    return _IN_USE.get(key) or _IN_USE.setdefault(key, EaseSolution(network, penalty, int(max_objects), alpha))


class EaseSolution:
    """The inverse for one network, computed when it is first read. Get one from `get_solution`.

    It covers the `max_objects` most popular objects. `penalty` is λ, and each user weighs k_u^-alpha.
    """

    def __init__(self, network: Network, penalty: float, max_objects: int, alpha: float) -> None:
        self._network = network
        self._penalty = penalty
        self._alpha = alpha
        self._inverse: SymmetricMatrix | None = None
        degrees = network.object_degrees
        size = min(max_objects, int(np.count_nonzero(degrees)))
        self.objects = np.sort(np.argsort(-degrees, kind="stable")[:size])
        """The covered objects, ascending. An object without a link would only add zeros."""
        self.covered = np.zeros(len(degrees), np.bool_)
        self.covered[self.objects] = True

        # With far fewer users than objects, it is cheaper to invert the users' Gram matrix.
        users = network.population[0]
        operations_by_users = users**3 + _SPARSE_COST * int(degrees[self.objects].sum()) * (users + size / 2)
        is_precise = degrees.max(initial=0) <= _MAX_DEGREE_PER_LAMBDA * penalty
        self._by_users = is_precise and 2 * users <= size and operations_by_users < size**3
        self.operations = float(operations_by_users if self._by_users else size**3)
        self.held_bytes = SymmetricMatrix.bytes_for(size)
        self._panel_bytes = 8 * size * min(_PANEL, size)
        self.temporary_bytes = 4 * self._panel_bytes + (8 * users**2 if self._by_users else 0)
        """What it needs beyond `held_bytes` while it is being solved."""

    def get_inverse(self, resources: Resources) -> "SymmetricMatrix":
        """Return a negative multiple of P, solving for it on the first call."""
        from threadpoolctl import threadpool_limits

        with _SOLVING:
            if self._inverse is None:
                affordable = resources.budget // (_BUDGET_PARTS * self._panel_bytes + 1)
                workers = max(1, min(resources.thread_count, affordable))
                solve = self._solve_by_users if self._by_users else self._solve_by_objects
                with threadpool_limits(1, "blas"), ThreadPoolExecutor(workers) as threads:
                    self._inverse = solve(resources, threads)
        return self._inverse

    def _weights_and_penalty(self) -> tuple[Floats, float]:
        """Return each user's weight, and λ in the unit in which the mean link weighs 1."""
        degrees = self._network.user_degrees
        weights = np.maximum(degrees, 1.0) ** -self._alpha
        return weights, self._penalty * float((weights * degrees).sum() / max(1, degrees.sum()))

    def _solve_by_objects(self, resources: Resources, threads: Executor) -> "SymmetricMatrix":
        """Return -P."""
        network = self._network
        weights, penalty = self._weights_and_penalty()
        weighted_overlap = f"diffusion:alpha={self._alpha!r}:gamma=0" if self._alpha else "cn"
        read_gram = make_dense_reader(network, weighted_overlap, resources, self.covered)
        diagonal = np.bincount(network.link_objects, np.repeat(weights, network.user_degrees), len(self.covered))
        return _invert_gram(read_gram, self.objects, diagonal.astype(float) + penalty, threads)

    def _solve_by_users(self, resources: Resources, threads: Executor) -> "SymmetricMatrix":
        """Return -λP by Woodbury's identity: with X the links and W the weights, it is Xᵀ (X Xᵀ + λ W⁻¹)⁻¹ X - I."""
        from scipy.sparse import csr_array

        weights, penalty = self._weights_and_penalty()
        network = self._network.filter_links(self.covered[self._network.link_objects])
        by_object = network.by_object()
        users = np.flatnonzero(network.user_degrees)
        transposed = Network(network.objects, network.users, by_object.indptr, by_object.indices)
        read_gram = make_dense_reader(transposed, "cn", resources)
        diagonal = network.user_degrees + penalty / weights
        user_inverse = _invert_gram(read_gram, users, diagonal, threads).take_rows(np.arange(len(users)))
        arrays = np.ones(network.link_count), by_object.indices, by_object.indptr
        links = csr_array(arrays, (len(self.covered), len(weights)))[self.objects][:, users]

        def make_panel(span: slice) -> Floats:
            panel: Floats = np.negative((links[: span.stop] @ (links[span] @ user_inverse).T).T, order="C")
            panel[:, span] -= np.eye(len(panel))
            return panel

        return SymmetricMatrix(len(self.objects), make_panel, threads)


def bytes_needed(solutions: Iterable[EaseSolution]) -> int:
    """Return the memory to hold all of these at once. They are solved one after another."""
    distinct = set(solutions)
    return sum(solution.held_bytes for solution in distinct) + max(
        (solution.temporary_bytes for solution in distinct), default=0
    )


def check_ease_memory(solutions: list[EaseSolution], resources: Resources) -> None:
    """Raise InputError if these solutions do not fit the memory budget together."""
    needed, budget = bytes_needed(solutions), resources.whole_budget
    if needed > budget:
        size = max(len(solution.objects) for solution in solutions)
        raise InputError(
            f"ease needs {format_size(needed)} for {size:,} objects, more than --memory={format_size(budget)}. "
            f"Raise --memory, or cover fewer objects, as in ease:objects={max(1, int(size * budget / needed))}."
        )


def make_dense_reader(
    network: Network, measure: str, resources: Resources, candidates: NDArray[np.bool_] | None = None
) -> DenseReader:
    """Return a function that computes chosen rows and columns of a measure that needs a shared user."""
    from scipy.sparse import csr_array

    score_spec = ScoreSpec((parse_spec(measure),), candidates=candidates)
    source = get_backend(resources).make_rows(network, score_spec, resources)

    def read(rows: Positions, columns: Positions) -> Floats:
        (block,) = source.full_rows(rows).values()
        # All other columns go to one more, which is dropped.
        positions = np.full(len(network.objects), len(columns), np.int32)
        positions[columns] = np.arange(len(columns))
        arrays = block.data, positions.take(block.indices), block.indptr.astype(np.int32)
        dense: Floats = csr_array(arrays, (len(rows), len(columns) + 1)).toarray()[:, :-1]
        return dense

    return read


def _invert_gram(read_gram: DenseReader, chosen: Positions, diagonal: Floats, threads: Executor) -> "SymmetricMatrix":
    """Return minus the inverse of the Gram matrix among the chosen objects, with this diagonal."""
    one_at_a_time = threading.Lock()  # the backend has threads of its own

    def make_panel(span: slice) -> Floats:
        with one_at_a_time:
            panel = read_gram(chosen[span], chosen[: span.stop])
        np.fill_diagonal(panel[:, span], diagonal[chosen[span]])
        return panel

    matrix = SymmetricMatrix(len(chosen), make_panel, threads)
    matrix.invert(threads)
    return matrix


class SymmetricMatrix:
    """The lower half of a symmetric matrix, in panels of consecutive rows. `make_panel` is given each panel's rows."""

    def __init__(self, size: int, make_panel: Callable[[slice], Floats], threads: Executor) -> None:
        self.size = size
        self._spans = [slice(first, min(first + _PANEL, size)) for first in range(0, size, _PANEL)]
        self._panels = list(threads.map(make_panel, self._spans))

    @staticmethod
    def bytes_for(size: int) -> int:
        """Return the memory that a matrix of this many rows takes."""
        return 4 * size * (size + min(size, _PANEL))

    def diagonal(self) -> Floats:
        """Return the diagonal."""
        return np.concatenate([[], *(panel.diagonal(-np.subtract(*panel.shape)) for panel in self._panels)])

    def take_rows(self, rows: Positions) -> Floats:
        """Return these rows in full."""
        result = np.empty((len(rows), self.size))
        for span, panel in zip(self._spans, self._panels, strict=True):
            above, within = rows < span.start, (span.start <= rows) & (rows < span.stop)
            result[above, span] = panel.take(rows[above], axis=1).T
            result[within, : span.stop] = panel[rows[within] - span.start]
        return result

    def invert(self, threads: Executor) -> None:
        """Replace the matrix, which must be positive definite, by minus its inverse."""
        longest_first = range(len(self._panels))[::-1]
        for pivot, span in enumerate(self._spans):
            inverse_root = np.linalg.inv(np.linalg.cholesky(self._panels[pivot][:, span]))
            column = np.empty((self.size, len(inverse_root)))
            list(threads.map(partial(self._divide, pivot, inverse_root, column), longest_first))
            list(threads.map(partial(self._sweep, pivot, inverse_root, column), longest_first))

    def _divide(self, pivot: int, inverse_root: Floats, column: Floats, index: int) -> None:
        """Write one panel's part of the pivot's column, divided by the pivot's Cholesky factor, to `column`."""
        span = self._spans[index]
        tile = self._panels[index][:, self._spans[pivot]] if index >= pivot else self._panels[pivot][:, span].T
        np.matmul(tile, inverse_root.T, out=column[span])

    def _sweep(self, pivot: int, inverse_root: Floats, column: Floats, index: int) -> None:
        """Eliminate the pivot from one panel."""
        span, pivot_span, panel = self._spans[index], self._spans[pivot], self._panels[index]
        if index == pivot:
            panel[:, : span.start] = inverse_root.T @ column[: span.start].T
            panel[:, span] = -inverse_root.T @ inverse_root
            return
        for first in range(0, span.stop, 4 * _PANEL):  # products that stay in the cache
            part = slice(first, min(first + 4 * _PANEL, span.stop))
            panel[:, part] -= column[span] @ column[part].T
        if index > pivot:
            panel[:, pivot_span] = column[span] @ inverse_root
