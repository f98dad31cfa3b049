"""Writes a header and a stream of strips to a result file.

HDF5 runs in a thread of its own and writes through `Disk`, so that neither Ctrl-C nor a full disk can crash it.
"""

import io
import os
from collections.abc import Callable, Iterable
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from typing import Any

import h5py
import numpy as np

from simcore.data.csr import Positions, Strip
from simcore.errors import InputError
from simcore.runtime.outputs import PathLike, write_error
from simcore.store.datasets import GrowingArray, Storage, check_storable, write_header
from simcore.store.in_memory import MemoryStore
from simcore.store.matrix_writers import DenseWriter, SparseWriter, check_strip_order
from simcore.store.result_file import ResultFile
from simcore.store.schema import Header, MatrixSpec, mark_encoding, size_limit_error
from simcore.store.stored_matrices import DenseMatrix, KnownPatterns, computed_rows, split_into_batches

WRITEBACK_BYTES = 32 << 20
# A larger file reuses its own pages of the system's cache, and does not push everything else out.
UNCACHED_BYTES = 256 << 20


class Disk(io.FileIO):
    """Keeps write errors from HDF5, which can crash after one, and starts writeback early.

    After a failure, writes are dropped, so that HDF5 closes in good order. `check` raises the failure.
    """

    def __init__(self, path: PathLike, max_bytes: int | None) -> None:
        self._max_bytes = max_bytes
        self._failure: OSError | InputError | None = None
        self._unsynced = 0
        self._syncer = ThreadPoolExecutor(1, "simcore-writeback")
        self._syncing: Future[None] | None = None
        super().__init__(path, "w+")

    def check(self) -> None:
        """Raise the first failure of a write, if there was one."""
        if self._failure:
            raise self._failure

    def write(self, data: Any) -> int:
        """Write all of the data, or note the failure."""
        left = memoryview(data).cast("B")
        size = len(left)
        self._check_size(self.tell() + size)
        try:
            while left and not self._failure:
                left = left[super().write(left) :]
        except OSError as error:
            self._failure = error
        self._unsynced += size
        if self._unsynced >= WRITEBACK_BYTES and (self._syncing is None or self._syncing.done()):
            self._unsynced = 0
            self._syncing = self._syncer.submit(self._sync)
        return size

    def readinto(self, buffer: Any) -> int:
        """Read, with zeros past the end of the file, as HDF5 expects."""
        left = memoryview(buffer).cast("B")
        size = len(left)
        while count := super().readinto(left):
            left = left[count:]
        left[:] = bytes(len(left))
        return size

    def truncate(self, size: int | None = None) -> int:
        """Set the file's size, or note the failure."""
        self._check_size(size or 0)
        try:
            return 0 if self._failure else super().truncate(size)
        except OSError as error:
            self._failure = self._failure or error
            return 0

    def close(self) -> None:
        """Wait for the writeback, and close the file."""
        self._syncer.shutdown()
        super().close()

    def _check_size(self, size: int) -> None:
        if self._max_bytes and size > self._max_bytes:
            self._failure = self._failure or size_limit_error(self._max_bytes)

    def _sync(self) -> None:
        try:
            os.fsync(self.fileno())
            if hasattr(os, "posix_fadvise") and os.fstat(self.fileno()).st_size > UNCACHED_BYTES:
                os.posix_fadvise(self.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
        except OSError as error:  # the system reports it only once
            self._failure = error


def write_result(
    path: PathLike,
    header: Header,
    strips: Iterable[Strip],
    *,
    gzip: bool = False,
    threads: int = 1,
    max_bytes: int | None = None,
) -> None:
    """Write a result file at a temporary path. A strip is finished with before the next is asked for."""
    check_storable(header)
    writer = ResultWriter(header)
    # HDF5 is called from one other thread only: Ctrl-C lands in this one, where h5py cannot swallow it.
    with ThreadPoolExecutor(1, "simcore-hdf5") as hdf5:

        def wait(step: Future[None]) -> None:
            try:
                step.result()
            except OSError as error:
                raise write_error(path, error) from error

        try:
            started = hdf5.submit(writer.attempt, writer.start, path, gzip, threads, max_bytes)
            for strip in check_strip_order(header, strips):  # the first is made while the header is written
                wait(started)
                wait(hdf5.submit(writer.attempt, writer.add, strip))
                del strip  # or it would stay in memory while the next is made
            wait(started)
            wait(hdf5.submit(writer.attempt, writer.finish))
        finally:
            writer.abandoned = True
            hdf5.submit(writer.close)


def write_copy(path: PathLike, store: ResultFile | MemoryStore, *, gzip: bool) -> None:
    """Write a result that is already stored to another file."""
    matrices = {key: store.matrix(key) for key in store.keys}
    specs = [
        MatrixSpec(key, matrix.layout == "dense", matrix.dtype, matrix.entries) for key, matrix in matrices.items()
    ]

    def strip(rows: Positions) -> Strip:
        known: KnownPatterns = {}
        blocks = {
            key: matrix.whole_rows(rows) if isinstance(matrix, DenseMatrix) else matrix.read(rows, known)
            for key, matrix in matrices.items()
        }
        return Strip(rows, blocks)

    labels = store.objects, store.degrees, store.names, store.computed
    header = Header(*labels, specs, store.measures, store.provenance, store.candidates, store.trend)
    batches = split_into_batches(matrices.values(), computed_rows(len(store.degrees), store.computed))
    write_result(path, header, map(strip, batches), gzip=gzip)


class ResultWriter:
    """A result file that is being written. Its methods run in the HDF5 thread."""

    def __init__(self, header: Header) -> None:
        self.abandoned = False
        self._header = header
        self._resources = ExitStack()
        self._disk: Disk | None = None

    def attempt(self, step: Callable[..., None], *arguments: object) -> None:
        """Run a step. If a write failed meanwhile, raise that, as it is the cause of whatever else went wrong."""
        try:
            step(*arguments)
        finally:
            self._check()

    def start(self, path: PathLike, gzip: bool, threads: int, max_bytes: int | None) -> None:
        """Create the file, and write its header."""
        header, size = self._header, len(self._header.objects)
        self._disk = self._resources.enter_context(Disk(path, max_bytes))
        # The 1.8 format checksums its own headers, and stock tools read it.
        file = self._resources.enter_context(h5py.File(self._disk, "w", libver=("v108", "v108"), rdcc_nbytes=0))
        pool = self._resources.enter_context(ThreadPoolExecutor(threads, "simcore-output"))
        dataset_count = 1 + sum(1 if spec.dense else 2 for spec in header.matrices)
        storage = Storage(file, pool, gzip, dataset_count, self._check)
        write_header(storage, header)
        with_gaps = header.computed is not None and not header.computed.all()
        sparse_specs = [spec for spec in header.matrices if not spec.dense]
        self._sparse = SparseWriter(partial(GrowingArray, storage), sparse_specs, size)
        self._dense = [DenseWriter(storage, spec, size, with_gaps) for spec in header.matrices if spec.dense]
        self._resources.callback(self._dense.clear)  # datasets must be freed in this thread
        self._resources.callback(delattr, self, "_sparse")

    def add(self, strip: Strip) -> None:
        """Append a strip to all matrices."""
        self._sparse.add(strip)
        for writer in self._dense:
            writer.add(strip)

    def finish(self) -> None:
        """Complete all matrices, and close the file."""
        for _, indptr, indices, data in self._sparse.finish():
            group = data.parent
            mark_encoding(group, "csr_matrix")
            group.attrs["shape"] = np.full(2, len(self._header.objects), np.int64)
            if "indices" not in group:  # a shared pattern is a hard link
                group["indices"], group["indptr"] = indices, indptr
        self._check()
        for writer in self._dense:
            writer.finish()
            self._check()
        self.close()

    def close(self) -> None:
        """Close the file, finished or not."""
        self._resources.close()

    def _check(self) -> None:
        if self._disk is not None:
            self._disk.check()
        if self.abandoned:
            raise CancelledError
