"""A header and a stream of strips into a result file."""

from collections.abc import Callable, Iterable
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import ExitStack

import h5py

from simcore.data.csr import Positions, Strip
from simcore.runtime.atomic_writes import PathLike, write_failure
from simcore.runtime.threads import Backlog
from simcore.store.disk import Disk
from simcore.store.growing_array import Storage
from simcore.store.header import Header, MatrixSpec, SizeLimit
from simcore.store.header_writer import check_storable, write_header
from simcore.store.in_memory import InMemory
from simcore.store.matrix_writers import DenseWriter, SparseWriter, in_order
from simcore.store.result_file import ResultFile
from simcore.store.stored_matrices import DenseMatrix, KnownPatterns, computed_rows, row_batches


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
    draft = Draft(header)
    # HDF5 is called from one other thread only: Ctrl-C lands in this one, where h5py cannot swallow it.
    with ThreadPoolExecutor(1, "simcore-hdf5") as hdf5:

        def wait(step: Future[None]) -> None:
            try:
                step.result()
            except OSError as error:
                raise write_failure(path, error) from error

        try:
            started = hdf5.submit(draft.attempt, draft.start, path, gzip, threads, limit)
            for strip in in_order(header, strips):  # the first is made while the header is written
                wait(started)
                wait(hdf5.submit(draft.attempt, draft.add, strip))
                del strip  # or it would stay in memory while the next is made
            wait(started)
            wait(hdf5.submit(draft.attempt, draft.finish))
        finally:
            draft.abandoned = True
            hdf5.submit(draft.close)


def write_copy(path: PathLike, held: ResultFile | InMemory, *, gzip: bool) -> None:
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
    batches = row_batches(matrices.values(), computed_rows(len(held.degrees), held.computed))
    write_result(path, header, map(strip, batches), gzip=gzip)


class Draft:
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
        self._backlog = self._resources.enter_context(Backlog(threads))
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
        self._backlog.settle()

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
