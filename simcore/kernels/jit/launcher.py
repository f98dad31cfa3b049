"""Runs a kernel's workers in parallel, safely, whatever threads and processes the caller has.

A kernel is a function `(worker, given)`, where `given[0]` is the tuple of its arguments, with a pointer in
place of each array. One prange calls them all by address. A prange of its own would have Numba optimise each
kernel three more times, which doubles the first run.
"""

import ctypes
import hashlib
import multiprocessing
import os
import threading
from collections.abc import Callable
from functools import cache
from typing import Any

import numba
import numpy as np
from numba import prange, types
from numpy.typing import NDArray

from simcore.kernels.jit.compiler import by_address, parallel
from simcore.kernels.jit.pointers import call

Kernel = Callable[[int, Any], None]
_AS_C_FUNCTION = ctypes.CFUNCTYPE(None, ctypes.c_int64, ctypes.c_void_p)


@parallel
def _run_workers(workers: int, kernel: int, given: int) -> None:
    for worker in prange(workers):
        call(kernel, (np.int64(worker), given))


def launch(kernel: Kernel, workers: int, *arguments: Any, threads: int | None = None) -> None:
    """Arguments are contiguous arrays, whole numbers, and named tuples of those. By default a worker has a thread."""
    threads = min(workers, threads or workers)
    words: list[int] = []
    compiled = _compiled(kernel, _pack(arguments, words))
    given = np.array(words, np.int64)
    if threads == 1 or _openmp_inherited:
        for worker in range(workers):
            _AS_C_FUNCTION(compiled.address)(worker, given.ctypes.data)
        return
    with _turn:
        before = numba.get_num_threads()
        numba.set_num_threads(min(threads, numba.config.NUMBA_NUM_THREADS))  # type: ignore[attr-defined]
        try:
            _run_workers(workers, compiled.address, given.ctypes.data)
        finally:
            numba.set_num_threads(before)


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
        words.append(value.ctypes.data)
        return np.dtype(np.uint8) if value.dtype == np.bool_ else value.dtype
    words.append(int(value))
    return None


def _numba_type(described: Any) -> Any:
    if isinstance(described, tuple):
        members = [_numba_type(each) for each in described[1]]
        return types.BaseTuple.from_types(members, None if described[0] is tuple else described[0])
    return types.int64 if described is None else types.CPointer(numba.from_dtype(described))


@cache
def _compiled(kernel: Kernel, described: Any) -> Any:
    variant = hashlib.sha256(repr(described).encode()).hexdigest()[:8]
    signature = types.void(types.int64, types.CPointer(_numba_type(described)))
    return by_address(kernel, signature, f"{kernel.__name__}_{variant}")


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
