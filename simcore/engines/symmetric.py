"""A dense symmetric matrix in half the memory, and its inverse in place.

The inverse is Gauss-Jordan's sweep, a panel at a time, with a Cholesky factor for each pivot. It takes the n³
operations of LAPACK's, nearly all in matrix products. Those have fixed shapes and each runs on one thread, so
the number of threads changes no bit, and Ctrl-C is heard between them.
"""

from collections.abc import Callable
from concurrent.futures import Executor
from functools import partial

import numpy as np
from numpy.typing import NDArray

from simcore.data.csr import Positions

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
