"""Runs the kernel for one history, with arguments that were packed beforehand."""

import numpy as np

from simcore.data.csr import CsrRows
from simcore.kernels.jit.launcher import Call
from simcore.kernels.users.one_history import Scratch, best_for_history
from simcore.serving.object_index import History, Mask


class CompiledSums:
    """A request borrows an idle workspace or makes one, so there are only as many as ever ran at once."""

    def __init__(self, matrix: CsrRows) -> None:
        self._matrix = matrix
        self._idle: list[tuple[Scratch, Call]] = []

    def best(
        self, history: History, barred: list[int], only: Mask | None, length: int
    ) -> tuple[list[int], list[float]]:
        """`barred` may name an object twice. `length` is at most the number of objects."""
        try:
            work, call = self._idle.pop()
        except IndexError:
            work, call = self._workspace()
        positions, weights, _ = history
        if len(barred) > len(work.sums):
            barred = list(set(barred))
        words = [len(positions), len(barred), length, weights is not None, only is not None, *positions, *barred]
        work.request[: len(words)] = words
        if weights is not None:
            work.weights[: len(weights)] = weights
        if only is not None:
            work.only[...] = only
        call.run()
        found = work.request[0]
        best = work.listed[:found].tolist(), work.scores[:found].tolist()
        self._idle.append((work, call))  # not after an error, which may have left it unclean
        return best

    def _workspace(self) -> tuple[Scratch, Call]:
        matrix, size = self._matrix, len(self._matrix.starts) - 1
        work = Scratch(
            request=np.empty(5 + 2 * size, np.int32),
            weights=np.empty(size),
            only=np.empty(size, np.bool_),
            sums=np.zeros(size),
            met=np.zeros(size, np.bool_),
            listed=np.empty(size + 1, np.int32),
            scores=np.empty(size),
        )
        return work, Call(best_for_history, matrix.starts, matrix.columns, matrix.values, size, work)
