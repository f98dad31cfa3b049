"""Runs a kernel's workers in parallel, safely, whatever threads and processes the caller has.

A kernel is a function of its worker's number and of the arguments of `launch`, with a pointer in place of each
array. One prange calls them all by address. A prange of its own would have Numba optimise each kernel three more times.

Rows that workers claim a batch at a time. Batches cost about the same, so a heavy row holds nobody up.
"""

import ctypes
import multiprocessing
import os
import re
import struct
import threading
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any, NamedTuple

import numba
import numpy as np
from numba import prange, types
from numpy.typing import NDArray

from simcore.kernels.jit import pointers
from simcore.kernels.jit.compiler import compile_parallel, compile_to_address, device_function
from simcore.kernels.jit.pointers import call, claim_next
from simcore.kernels.rows.arguments import Array

Kernel = Callable[..., None]
_AS_C_FUNCTION = ctypes.CFUNCTYPE(None, ctypes.c_int64, ctypes.c_void_p)


@compile_parallel
def _run_workers(workers: int, kernel: int, given: int) -> None:
    for worker in prange(workers):
        call(kernel, (np.int64(worker), given))


def launch(kernel: Kernel, workers: int, *arguments: Any, threads: int | None = None) -> None:
    """Arguments are contiguous arrays, numbers, and named tuples of those. By default a worker has a thread."""
    PreparedKernel(kernel, *arguments).run(workers, threads)


class PreparedKernel:
    """A kernel with its arguments, which can be run many times. With one thread it takes no lock."""

    def __init__(self, kernel: Kernel, *arguments: Any) -> None:
        words: list[int] = []
        self._address, self._function = _compiled(kernel, _pack(arguments, words))
        self.kernel, self._arguments = kernel, arguments
        self._words = (ctypes.c_int64 * len(words))(*words)

    def run(self, workers: int = 1, threads: int | None = None) -> None:
        threads = min(workers, threads or workers)
        if threads == 1 or _openmp_inherited:
            for worker in range(workers):
                self._function(worker, self._words)
        else:
            with _turn:
                before = numba.get_num_threads()
                numba.set_num_threads(min(threads, numba.config.NUMBA_NUM_THREADS))  # type: ignore[attr-defined]
                try:
                    _run_workers(workers, self._address, ctypes.addressof(self._words))
                finally:
                    numba.set_num_threads(before)
        if pointers.CHECKED and (function := pointers.fault.value):
            pointers.fault.value = None
            raise IndexError(f"out of bounds in {re.split('B.v', function.decode())[0]}")


def aligned_zeros(size: int, dtype: Any) -> NDArray[Any]:
    """Starting on a cache line, so that no vector straddles two."""
    length = size * np.dtype(dtype).itemsize
    memory = np.zeros(length + 64, np.uint8)
    return memory[-memory.ctypes.data % 64 :][:length].view(dtype)


def _pack(value: Any, words: list[int]) -> Any:
    """Appends `value` to `words`, as the kernel will find it in memory, and returns a description of its type."""
    if isinstance(value, tuple):
        return type(value), tuple(_pack(each, words) for each in value)
    if isinstance(value, np.ndarray):
        if not value.flags.c_contiguous:
            raise ValueError("kernels need contiguous arrays")
        words += pointers.encode_pointer(value.ctypes.data, value.nbytes)
        return np.dtype(np.uint8) if value.dtype == np.bool_ else value.dtype
    if isinstance(value, float):
        words += struct.unpack("q", struct.pack("d", value))
        return "a float"
    words.append(int(value))
    return "an integer"


def _numba_type(described: Any) -> Any:
    if isinstance(described, tuple):
        members = [_numba_type(each) for each in described[1]]
        return types.BaseTuple.from_types(members, None if described[0] is tuple else described[0])
    if isinstance(described, np.dtype):
        return pointers.pointer_to(numba.from_dtype(described))
    return types.int64 if described == "an integer" else types.float64


@cache
def _compiled(kernel: Kernel, described: Any) -> tuple[int, Any]:
    address = compile_to_address(kernel, [types.int64, *map(_numba_type, described[1])], packed=True)
    return address, _AS_C_FUNCTION(address)


def _uses_openmp() -> bool:
    try:
        return bool(numba.threading_layer() == "omp")
    except ValueError:  # no parallel code has run yet
        return False


def _after_fork() -> None:
    global _turn, _openmp_inherited
    _turn = threading.Lock()
    _openmp_inherited = _uses_openmp()


# Numba's workqueue layer aborts the process when two threads enter it.
_turn = threading.Lock()
# GNU OpenMP aborts a forked child whose parent has used it.
_openmp_inherited = multiprocessing.parent_process() is not None and _uses_openmp()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)

BATCHES_PER_WORKER = 128


class WorkQueue(NamedTuple):
    rows: Array
    size: int
    cuts: Array
    """Batch b is `rows[cuts[b] : cuts[b + 1]]`."""
    batch_count: int
    cursor: Array


def make_queue(rows: NDArray[np.int64], costs: NDArray[Any], batches: int) -> WorkQueue:
    """Costs are above 0. A row that costs more than a batch starts one."""
    running = np.cumsum(costs)
    cuts = np.searchsorted(running, np.arange(batches) * (running[-1:].sum() / batches))
    cuts = np.append(cuts[np.diff(cuts, prepend=-1) > 0], len(rows))
    return WorkQueue(np.ascontiguousarray(rows, np.int64), len(rows), cuts, len(cuts) - 1, np.zeros(1, np.int64))


@device_function
def claim_batch(queue: WorkQueue) -> int:
    """The number of a batch that no other worker has, or -1."""
    batch = claim_next(queue.cursor)
    return batch if batch < queue.batch_count else -1


@device_function
def claim_rows(queue: WorkQueue) -> Iterator[int]:
    """This worker's positions in `queue.rows`, batch after batch, until none is left."""
    batch = claim_batch(queue)
    while batch >= 0:
        for position in range(queue.cuts[batch], queue.cuts[batch + 1]):  # noqa: UP028 (Numba has no `yield from`)
            yield position
        batch = claim_batch(queue)
