"""Users' scores from the Numba kernels. fallback/products.py has the same methods, but for `crossing`."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from simcore.data.csr import starts_of
from simcore.engines import arrangement
from simcore.engines.kernel_tables import stride_for
from simcore.kernels.jit.batches import BATCHES_PER_WORKER, queue_of
from simcore.kernels.jit.launcher import aligned_zeros, launch
from simcore.kernels.users import reasons, user_scores
from simcore.kernels.users.standings import cross_users, rank_users
from simcore.kernels.users.user_scores import Desk, Product, RowSpans
from simcore.options.records import Resources
from simcore_fallback import products

_BYTES_PER_COLUMN = 41


class NumbaProducts:
    """Rows are given as (starts, stops, columns, values), at most `width` columns wide."""

    def __init__(self, width: int, resources: Resources) -> None:
        stride = stride_for(width)
        self._workers = max(1, min(resources.thread_count, resources.budget // 4 // (stride * _BYTES_PER_COLUMN)))
        size = self._workers * stride
        kinds = (np.float64, np.int32, np.float64, np.float64, np.int32, np.int32, np.int32)
        self._desks = Desk(stride, *(aligned_zeros(size, kind) for kind in kinds), np.zeros(size // 16, np.int64))  # type: ignore[call-arg,arg-type]

    def _run(self, kernel: Any, rows: RowSpans, *arguments: Any, workers: int | None = None) -> None:
        costs, workers = rows.stops - rows.starts + 10, workers or self._workers
        queue = queue_of(np.arange(len(costs)), costs, BATCHES_PER_WORKER * workers)
        launch(kernel, workers, queue, *arguments)

    def _product(self, given: products.Product) -> Product:
        left = RowSpans(*given.left)
        nothing = left._replace(stops=left.starts)
        return Product(
            left=left,
            row_of=given.row_of,
            right=RowSpans(*given.right),
            carried=RowSpans(*given.carried or nothing),
            spreads=given.further is not None,
            further=RowSpans(*given.further or nothing),
            seen=RowSpans(*given.seen),
            inner_width=len(given.further[0]) if given.further else given.width,
            width=given.width,
            # Half a row's share, as this sweep skips zeros by the vector. A list must fit a work row.
            sweep_share=int(1024 * min(1, arrangement.TUNING.sweep_share / 2)),
        )

    def carried(self, given: products.Product) -> RowSpans:
        product = self._product(given)
        terms = np.empty(len(product.left.starts), np.int64)
        self._run(user_scores.count_terms, product.left, product, terms)
        starts = starts_of(np.minimum(terms, product.width))
        out = RowSpans(starts[:-1], terms, np.empty(starts[-1], np.int32), np.empty(starts[-1]))
        self._run(user_scores.carry, product.left, self._desks, product, out)
        return out

    def standings(self, given: products.Product, length: int, targets: Any) -> tuple[NDArray[Any], ...]:
        product = self._product(given)
        shape, ranks = (len(product.left.starts), length), np.empty(len(targets[2]))
        columns, values = np.full(shape, -1, np.int32), np.zeros(shape)
        self._run(rank_users, product.left, self._desks, product, length, columns, values, RowSpans(*targets), ranks)
        order = np.argsort(-values, axis=1, kind="stable")
        return np.take_along_axis(columns, order, axis=1), np.take_along_axis(values, order, axis=1), ranks

    def crossing(
        self, given: products.Product, others: "NumbaProducts", theirs: products.Product, length: int
    ) -> tuple[NDArray[Any], ...]:
        one, two = self._product(given), others._product(theirs)
        users = len(one.left.starts)
        out = np.empty((2, users)), np.empty((2, users), np.int64), np.zeros(users, np.int64)
        workers = min(self._workers, others._workers)
        self._run(cross_users, one.left, self._desks, one, others._desks, two, length, *out, workers=workers)
        return out

    def strongest(
        self,
        left: Any,
        row_of: NDArray[np.int32],
        right: Any,
        listed: NDArray[np.int32],
        sources: Any,
        terms: Any,
    ) -> None:
        _, length, kept = sources.shape
        rows = RowSpans(*left), row_of, RowSpans(*right)
        self._run(reasons.strongest_terms, rows[0], self._desks, *rows, length, listed, kept, sources, terms)
