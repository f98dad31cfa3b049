"""Users' scores from the Numba kernels. fallback/products.py has the same methods."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from simcore.engines import arrangement
from simcore.engines.tables import stride_for
from simcore.kernels import scoring_users
from simcore.kernels.launching import launch
from simcore.kernels.queueing import BATCHES_PER_WORKER, queue_of
from simcore.kernels.scoring_users import Desk, Rows
from simcore.options import Resources
from simcore.strip import starts_of

_BYTES_PER_COLUMN = 41


class CompiledProducts:
    """Rows are given as (starts, stops, columns, values), at most `width` columns wide."""

    def __init__(self, width: int, resources: Resources) -> None:
        stride = stride_for(width)
        self._workers = max(1, min(resources.thread_count, resources.budget // 4 // (stride * _BYTES_PER_COLUMN)))
        size = self._workers * stride
        kinds = (np.float64, np.int32, np.float64, np.float64, np.int32, np.int32, np.int32)
        self._desks = Desk(stride, *(np.zeros(size, kind) for kind in kinds), np.zeros(size // 16, np.int64))  # type: ignore[call-arg,arg-type]

    def _run(self, kernel: Any, rows: Rows, *arguments: Any) -> None:
        costs = rows.stops - rows.starts + 10
        queue = queue_of(np.arange(len(costs)), costs, BATCHES_PER_WORKER * self._workers)
        launch(kernel, self._workers, queue, *arguments)

    def multiply(self, left: Any, row_of: NDArray[np.int32], right: Any, width: int, carried: Any, seen: Any) -> Rows:
        left, right, count = Rows(*left), Rows(*right), len(left[0])
        nothing = left._replace(stops=left.starts)
        carried = Rows(*carried or nothing)
        terms = carried.stops - carried.starts
        self._run(scoring_users.count_terms, left, left, row_of, right, terms)
        starts = starts_of(np.minimum(terms, width) + 1)
        out = Rows(starts[:-1], np.empty(count, np.int64), np.empty(starts[-1], np.int32), np.empty(starts[-1]))
        sweep = min(width, int(arrangement.TUNING.sweep_share * width / 2))
        finish = seen is not None, Rows(*seen or nothing)
        self._run(
            scoring_users.multiply,
            left,
            self._desks,
            width,
            left,
            row_of,
            right,
            carried,
            terms,
            sweep,
            *finish,
            out,
        )
        return out

    def best(self, rows: Rows, width: int, length: int) -> tuple[NDArray[np.int32], NDArray[np.float64]]:
        count = len(rows.starts)
        columns, values = np.full((count, length), -1, np.int32), np.zeros((count, length))
        self._run(scoring_users.best_columns, rows, self._desks, width, rows, length, columns, values)
        order = np.argsort(-values, axis=1, kind="stable")
        return np.take_along_axis(columns, order, axis=1), np.take_along_axis(values, order, axis=1)

    def mid_ranks(self, rows: Rows, candidates: NDArray[np.int64], targets: Any) -> NDArray[np.float64]:
        ranks = np.empty(len(targets[2]))
        self._run(scoring_users.mid_ranks, rows, self._desks, rows, candidates, Rows(*targets), ranks)
        return ranks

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
        rows = Rows(*left), row_of, Rows(*right)
        self._run(scoring_users.strongest_terms, rows[0], self._desks, *rows, length, listed, kept, sources, terms)
