"""Finished tasks, kept beside the output so that a stopped job can carry on.

Gives the results of tasks in order: saved ones from disk, others from this process or a cluster.
"""

import hashlib
import os
import shutil
import time
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from functools import cached_property
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic

import numpy as np

from simcore.data.csr import Arrays
from simcore.errors import InputError
from simcore.log import log
from simcore.options.records import Resources
from simcore.runtime.outputs import PathLike, hidden_path
from simcore.runtime.tasks import Task, Worker, run_task
from simcore.version import build_id

if TYPE_CHECKING:
    from simcore.runtime.cluster import Cluster


# A job that ends within this many seconds saves nothing.
GRACE_SECONDS = 5.0
# A tenth of what an ordinary disk takes in a second. Work that yields more is cheaper to redo than to save.
MOST_BYTES_PER_SECOND = 40e6


class Checkpoints:
    """One .npz file a task, named by a hash of the code, the job and the task. Zip's checksums cover it."""

    def __init__(self, folder: Path, describe_job: Callable[[], object]) -> None:
        self.folder, self._describe_job = folder, describe_job
        self._resumed = folder.is_dir()
        self._started = time.monotonic()
        self._bytes = 0
        self._said = False

    @cached_property
    def _job(self) -> str:
        return _digest((build_id(), self._describe_job()))

    def _path(self, task: Task[Any]) -> Path:
        return self.folder / f"{self._job}-{_digest(task)}.npz"

    def has(self, task: Task[Any]) -> bool:
        return self._resumed and self._path(task).exists()

    def load(self, task: Task[Any]) -> Arrays | None:
        path = self._path(task)
        try:
            with path.open("rb") as file, np.load(file) as saved:
                damaged = saved.zip.testzip()
                arrays = {name: saved[name] for name in saved.files}
            if damaged or str(arrays.pop("")) != repr((path.name, list(arrays))):
                raise ValueError
        except Exception:  # damage can surface as almost any error of zipfile or NumPy
            log.warning("A saved part is damaged, and is computed again.")
            return None
        if not self._said:
            self._said = True
            log.info("Carrying on from the work saved in %s.", self.folder)
        return arrays

    def save_if_worthwhile(self, task: Task[Any], arrays: Arrays) -> None:
        """Saves the result if that pays."""
        elapsed, size = time.monotonic() - self._started, sum(array.nbytes for array in arrays.values())
        if elapsed < GRACE_SECONDS and not self._resumed:
            return
        if self._bytes + size > MOST_BYTES_PER_SECOND * elapsed:
            return
        path = self._path(task)
        draft = path.with_suffix(".draft")
        try:
            if not self._bytes:
                self._clear_other_jobs()
            self._bytes += size
            with open(draft, "wb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
                np.savez(file, **arrays, **{"": np.array(repr((path.name, list(arrays))))})  # type: ignore[arg-type]
            draft.replace(path)
        except OSError:  # the job itself may still fit on the disk; if not, its writer says so
            with suppress(OSError):
                draft.unlink()

    def _clear_other_jobs(self) -> None:
        self.folder.mkdir(0o700, parents=True, exist_ok=True)
        for path in self.folder.iterdir():
            if not path.name.startswith(self._job):
                path.unlink()


@contextmanager
def use_checkpoints(target: PathLike, describe_job: Callable[[], object]) -> Iterator[Checkpoints]:
    """Keeps the work beside `target`. Success removes the saved work; a stop says where it is."""
    saved = Checkpoints(hidden_path(target, "saved"), describe_job)
    try:
        yield saved
    except BaseException:
        if any(saved.folder.glob("*.npz")):
            log.warning("Finished work is saved in %s. Run the same command again to carry on.", saved.folder)
        else:
            shutil.rmtree(saved.folder, ignore_errors=True)
        raise
    shutil.rmtree(saved.folder, ignore_errors=True)


def _digest(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:32]


@contextmanager
def connect_cluster(scheduler: Any) -> Iterator["Cluster | None"]:
    """The cluster at an address or behind a Dask client; None for no scheduler."""
    if scheduler is None:
        yield None
        return
    try:
        from simcore.runtime.cluster import Cluster
    except ImportError:
        raise InputError("--scheduler needs Dask. Install simcore's extra: pip install '.[cluster]'") from None
    with closing(Cluster(scheduler)) as cluster:
        yield cluster


class Runner(Generic[Worker]):
    def __init__(
        self,
        factory: Callable[[Resources], Worker],
        resources: Resources,
        cluster: "Cluster | None" = None,
        saved: "Checkpoints | None" = None,
    ) -> None:
        self._factory, self.resources, self.cluster, self._saved = factory, resources, cluster, saved

    @cached_property
    def worker(self) -> Worker:
        return self._factory(self.resources)

    def results(self, tasks: Sequence[Task[Worker]], *, ahead: bool = False) -> Generator[Arrays, None, None]:
        """With `ahead`, the next task runs while the caller works on this result. Tasks must then be short."""
        saved = self._saved
        for is_kept, some in groupby(tasks, lambda task: saved is not None and saved.has(task)):
            run = list(some)
            if saved and is_kept:  # no other task runs meanwhile, so the worker is free to redo a damaged part
                for task in run:
                    yield from [arrays] if (arrays := saved.load(task)) is not None else self._fresh([task], False)
            else:
                yield from self._fresh(run, ahead)

    def _fresh(self, tasks: Sequence[Task[Worker]], ahead: bool) -> Generator[Arrays, None, None]:
        results = (
            self.cluster.results(self._factory, self.resources, tasks) if self.cluster else self._here(tasks, ahead)
        )
        with closing(results):
            for task, arrays in zip(tasks, results, strict=True):
                if self._saved:
                    self._saved.save_if_worthwhile(task, arrays)
                yield arrays

    def _here(self, tasks: Sequence[Task[Worker]], ahead: bool) -> Generator[Arrays, None, None]:
        if not ahead:
            yield from (run_task(self.worker, task) for task in tasks)
            return
        # The first task may compile kernels, which Ctrl-C can stop only in this thread.
        arrays = run_task(self.worker, tasks[0])
        with ThreadPoolExecutor(1) as thread:
            for task in tasks[1:]:
                coming = thread.submit(run_task, self.worker, task)
                yield arrays
                arrays = coming.result()
        yield arrays
