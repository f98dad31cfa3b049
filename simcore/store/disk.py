"""The file under HDF5 while a result is written."""

import io
import os
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

from simcore.errors import InputError
from simcore.runtime.atomic_writes import PathLike
from simcore.store.header import SizeLimit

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
