"""Runs the kernel for one history, with arguments that were packed beforehand."""

from struct import pack_into
from typing import Any

import numpy as np

from simcore.data.csr import Csr
from simcore.data.id_index import History, Mask
from simcore.kernels.jit.launcher import PreparedKernel
from simcore.kernels.users.one_history import RequestWorkspace, recommend_for_history
from simcore.recommender.serving import round_to_ten_digits

_Workspace = tuple[PreparedKernel, Mask, memoryview, memoryview, memoryview, Any]


class CompiledSums:
    """A request borrows an idle workspace or makes one, so there are only as many as ever ran at once."""

    def __init__(self, matrix: Csr) -> None:
        self._matrix, self._size = matrix, len(matrix.indptr) - 1
        self._idle: list[_Workspace] = []

    def best(
        self, history: History, barred: list[int], only: Mask | None, length: int
    ) -> tuple[list[int], list[float]]:
        """`barred` may name an object twice. `length` is at most the number of objects."""
        try:
            workspace = self._idle.pop()
        except IndexError:
            workspace = self._workspace()
        call, its_mask, request, its_weights, its_listed, its_scores = workspace
        positions, weights, _ = history
        if len(barred) > self._size:
            barred = list(set(barred))
        head = len(positions), len(barred), length, weights is not None, only is not None
        pack_into(f"{5 + len(positions) + len(barred)}i", request, 0, *head, *positions, *barred)
        if weights is not None:
            pack_into(f"{len(weights)}d", its_weights, 0, *weights)
        if only is not None:
            its_mask[...] = only
        call.run()
        found, is_rounded = request[0], request[1]
        listed, scores = its_listed[:found].tolist(), its_scores[:found].tolist()
        self._idle.append(workspace)  # not after an error, which may have left it unclean
        return listed, scores if is_rounded else round_to_ten_digits(scores)

    def _workspace(self) -> _Workspace:
        """Memory views, as they pass a few numbers several times faster than NumPy does."""
        matrix, size = self._matrix, self._size
        work = RequestWorkspace(
            request=np.empty(5 + 2 * size, np.int32),
            weights=np.empty(size),
            only=np.empty(size, np.bool_),
            sums=np.zeros(size),
            met=np.zeros(size, np.bool_),
            listed=np.empty(size + 1, np.int32),
            scores=np.empty(size),
        )
        call = PreparedKernel(recommend_for_history, matrix.indptr, matrix.indices, matrix.data, size, work)
        return call, work.only, work.request.data, work.weights.data, work.listed.data, work.scores.data
