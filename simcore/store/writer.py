"""The file under HDF5 while a result is written.

A header and a stream of strips into a result file.
"""

import io
import os
from collections.abc import Callable, Iterable
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import ExitStack
from typing import Any

import h5py

from simcore.data.csr import Positions, Strip
from simcore.errors import InputError
from simcore.runtime.outputs import PathLike, write_error
from simcore.runtime.threads import OrderedPool
from simcore.store.datasets import Storage, check_storable, write_header
from simcore.store.in_memory import MemoryStore
from simcore.store.matrix_writers import DenseWriter, SparseWriter, check_strip_order
from simcore.store.result_file import ResultFile
from simcore.store.schema import Header, MatrixSpec, SizeLimit
from simcore.store.stored_matrices import DenseMatrix, KnownPatterns, computed_rows, split_into_batches

WRITEBACK_BYTES = 32 << 20
# A larger file reuses its own pages of the system's cache, and does not push everything else out.
UNCACHED_BYTES = 256 << 20


class Disk(io.FileIO):
    """Keeps write errors from HDF5, which can crash after one, and starts writeback early.

    After a failure, writes are dropped, so that HDF5 closes in good order. `check` raises the failure.
    """

    def __init__(self, path: PathLike, limit: SizeLimit | None) -> None:
        self._limit = limit
        self._failure: OSError | InputError | None = None
        self._unsynced = 0
        self._syncer = ThreadPoolExecutor(1, "simcore-writeback")
        self._syncing: Future[None] | None = None
        super().__init__(path, "w+")

    def check(self) -> None:
        if self._failure:
            raise self._failure

    def write(self, data: Any) -> int:
        left = memoryview(data).cast("B")
        size = len(left)
        self._hold_limit(self.tell() + size)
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
        """HDF5 expects zeros past the end of the file."""
        left = memoryview(buffer).cast("B")
        size = len(left)
        while count := super().readinto(left):
            left = left[count:]
        left[:] = bytes(len(left))
        return size

    def truncate(self, size: int | None = None) -> int:
        self._hold_limit(size or 0)
        try:
            return 0 if self._failure else super().truncate(size)
        except OSError as error:
            self._failure = self._failure or error
            return 0

    def close(self) -> None:
        self._syncer.shutdown()
        super().close()

    def _hold_limit(self, size: int) -> None:
        if self._limit and size > self._limit.bytes:
            self._failure = self._failure or self._limit.error()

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
    limit: SizeLimit | None = None,
) -> None:
    """Write to a draft path. A strip is finished with before the next is asked for."""
    check_storable(header)
    draft = ResultWriter(header)
    # HDF5 is called from one other thread only: Ctrl-C lands in this one, where h5py cannot swallow it.
    with ThreadPoolExecutor(1, "simcore-hdf5") as hdf5:

        def wait(step: Future[None]) -> None:
            try:
                step.result()
            except OSError as error:
                raise write_error(path, error) from error

        try:
            started = hdf5.submit(draft.attempt, draft.start, path, gzip, threads, limit)
            for strip in check_strip_order(header, strips):  # the first is made while the header is written
                wait(started)
                wait(hdf5.submit(draft.attempt, draft.add, strip))
                del strip  # or it would stay in memory while the next is made
            wait(started)
            wait(hdf5.submit(draft.attempt, draft.finish))
        finally:
            draft.abandoned = True
            hdf5.submit(draft.close)


def write_copy(path: PathLike, held: ResultFile | MemoryStore, *, gzip: bool) -> None:
    matrices = {key: held.matrix(key) for key in held.keys}
    specs = [MatrixSpec(key, each.layout == "dense", each.dtype, each.entries) for key, each in matrices.items()]

    def strip(rows: Positions) -> Strip:
        known: KnownPatterns = {}
        blocks = {
            key: each.whole_rows(rows) if isinstance(each, DenseMatrix) else each.read(rows, known)
            for key, each in matrices.items()
        }
        return Strip(rows, blocks)

    labels = held.objects, held.degrees, held.names, held.computed
    header = Header(*labels, specs, held.measures, held.provenance, held.candidates)
    batches = split_into_batches(matrices.values(), computed_rows(len(held.degrees), held.computed))
    write_result(path, header, map(strip, batches), gzip=gzip)


class ResultWriter:
    """A result file in the making."""

    def __init__(self, header: Header) -> None:
        self.abandoned = False
        self._header = header
        self._resources = ExitStack()
        self._disk: Disk | None = None
        self._writers: list[DenseWriter | SparseWriter] = []

    def attempt(self, step: Callable[..., None], *arguments: object) -> None:
        try:
            step(*arguments)
        finally:  # a failed write is the cause of whatever else went wrong
            self._check()

    def start(self, path: PathLike, gzip: bool, threads: int, limit: SizeLimit | None) -> None:
        header, size = self._header, len(self._header.objects)
        self._disk = self._resources.enter_context(Disk(path, limit))
        # The 1.8 format checksums its own headers, and stock tools read it.
        file = self._resources.enter_context(h5py.File(self._disk, "w", libver=("v108", "v108"), rdcc_nbytes=0))
        self._backlog = self._resources.enter_context(OrderedPool(threads))
        dataset_count = 1 + sum(1 if spec.dense else 2 for spec in header.matrices)
        storage = Storage(file, self._backlog, gzip, dataset_count, self._check)
        write_header(storage, header)
        with_gaps = header.computed is not None and not header.computed.all()
        self._writers = [
            SparseWriter(storage, [spec for spec in header.matrices if not spec.dense], size),
            *(DenseWriter(storage, spec, size, with_gaps) for spec in header.matrices if spec.dense),
        ]

    def add(self, strip: Strip) -> None:
        for writer in self._writers:
            writer.add(strip)
        self._backlog.drain()

    def finish(self) -> None:
        for writer in self._writers:
            writer.finish()
            self._check()
        self.close()

    def close(self) -> None:
        self._resources.close()
        self._writers.clear()

    def _check(self) -> None:
        if self._disk is not None:
            self._disk.check()
        if self.abandoned:
            raise CancelledError
