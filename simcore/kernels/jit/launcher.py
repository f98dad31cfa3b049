"""Runs a kernel's workers in parallel, whatever threads and processes the caller has.

A kernel is a function of its worker's number and of the arguments of `launch`, with a pointer in place of each array.
One `prange` loop calls every kernel by address, because a loop of its own would have Numba optimise each kernel three
more times. For uneven work, the workers claim batches of rows from a `WorkQueue`.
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
BATCHES_PER_WORKER = 128
_CACHE_LINE = 64
_AS_C_FUNCTION = ctypes.CFUNCTYPE(None, ctypes.c_int64, ctypes.c_void_p)


def launch(kernel: Kernel, workers: int, *arguments: Any, threads: int | None = None) -> None:
    """Run `kernel(worker, *arguments)` for each worker, and wait for all of them.

    Arguments are contiguous arrays, numbers, and named tuples of those. By default each worker has a thread.
    """
    PreparedKernel(kernel, *arguments).run(workers, threads)


class PreparedKernel:
    """A kernel with its arguments, which can be run many times. With one thread it takes no lock."""

    def __init__(self, kernel: Kernel, *arguments: Any) -> None:
        words: list[int] = []
        self._address, self._function = _compile(kernel, _pack(arguments, words))
        self.kernel = kernel
        self._arguments = arguments  # keeps the arrays alive
        self._words = (ctypes.c_int64 * len(words))(*words)

    def run(self, workers: int = 1, threads: int | None = None) -> None:
        """Run the workers. In the checked mode, raise IndexError if one went out of bounds."""
        threads = min(workers, threads or workers)
        if threads == 1 or _openmp_inherited:
            for worker in range(workers):
                self._function(worker, self._words)
        else:
            with _parallel_lock:
                before = numba.get_num_threads()
                numba.set_num_threads(min(threads, numba.config.NUMBA_NUM_THREADS))  # type: ignore[attr-defined]
                try:
                    _run_workers(workers, self._address, ctypes.addressof(self._words))
                finally:
                    numba.set_num_threads(before)
        if pointers.CHECKED and pointers.fault.value:
            # Numba appends "B", a digit and a version to a function's name.
            function = re.split("B.v", pointers.fault.value.decode())[0]
            pointers.fault.value = None
            raise IndexError(f"out of bounds in {function}")


def aligned_zeros(size: int, dtype: Any) -> NDArray[Any]:
    """Return zeros that start on a cache line, so that no vector straddles two lines."""
    length = size * np.dtype(dtype).itemsize
    memory = np.zeros(length + _CACHE_LINE, np.uint8)
    return memory[-memory.ctypes.data % _CACHE_LINE :][:length].view(dtype)


class WorkQueue(NamedTuple):
    """Rows that workers claim a batch at a time. Batches cost about the same, so a heavy row holds nobody up."""

    rows: Array
    size: int
    """The number of rows."""
    cuts: Array
    """Batch b is `rows[cuts[b] : cuts[b + 1]]`."""
    batch_count: int
    cursor: Array
    """One shared counter: the next batch to claim."""


def make_queue(rows: NDArray[np.int64], costs: NDArray[Any], batches: int) -> WorkQueue:
    """Return a queue of at most this many batches. Costs are above 0; a row that costs more than a batch starts one."""
    running = np.cumsum(costs)
    cuts = np.searchsorted(running, np.arange(batches) * (running[-1:].sum() / batches))
    cuts = np.append(cuts[np.diff(cuts, prepend=-1) > 0], len(rows))
    return WorkQueue(np.ascontiguousarray(rows, np.int64), len(rows), cuts, len(cuts) - 1, np.zeros(1, np.int64))


@device_function
def claim_batch(queue: WorkQueue) -> int:
    """Return the number of a batch that no other worker has, or -1 if none is left."""
    batch = claim_next(queue.cursor)
    return batch if batch < queue.batch_count else -1


@device_function
def claim_rows(queue: WorkQueue) -> Iterator[int]:
    """Yield this worker's positions in `queue.rows`, batch after batch, until none is left."""
    batch = claim_batch(queue)
    while batch >= 0:
        for position in range(queue.cuts[batch], queue.cuts[batch + 1]):  # noqa: UP028 (Numba has no `yield from`)
            yield position
        batch = claim_batch(queue)


@compile_parallel
def _run_workers(workers: int, kernel: int, packed_arguments: int) -> None:
    for worker in prange(workers):
        call(kernel, (np.int64(worker), packed_arguments))


def _pack(value: Any, words: list[int]) -> Any:
    """Append `value` to `words`, as the kernel will find it in memory, and return a description of its type."""
    if isinstance(value, tuple):
        return type(value), tuple(_pack(member, words) for member in value)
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


def _numba_type(description: Any) -> Any:
    if isinstance(description, tuple):
        members = [_numba_type(member) for member in description[1]]
        return types.BaseTuple.from_types(members, None if description[0] is tuple else description[0])
    if isinstance(description, np.dtype):
        return pointers.pointer_to(numba.from_dtype(description))
    return types.int64 if description == "an integer" else types.float64


@cache
def _compile(kernel: Kernel, description: Any) -> tuple[int, Any]:
    """Return the kernel's address, and a C function for it, for arguments of the described types."""
    address = compile_to_address(kernel, [types.int64, *map(_numba_type, description[1])], packed=True)
    return address, _AS_C_FUNCTION(address)


def _uses_openmp() -> bool:
    try:
        return bool(numba.threading_layer() == "omp")
    except ValueError:  # no parallel code has run yet
        return False


def _after_fork() -> None:
    global _parallel_lock, _openmp_inherited
    _parallel_lock = threading.Lock()
    _openmp_inherited = _uses_openmp()


# Numba's workqueue layer aborts the process when two threads enter it.
_parallel_lock = threading.Lock()
# GNU OpenMP aborts a forked child whose parent has used it.
_openmp_inherited = multiprocessing.parent_process() is not None and _uses_openmp()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
