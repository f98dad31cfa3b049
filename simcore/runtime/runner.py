"""Runs a job's tasks in order, in this process or on a cluster, and keeps checkpoints.

Finished tasks are saved beside the output, so that a stopped job can carry on when the same command is run again.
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
MAX_BYTES_PER_SECOND = 40e6


class Checkpoints:
    """One .npz file a task, named by a hash of the code, the job and the task. Zip's checksums cover it."""

    def __init__(self, folder: Path, describe_job: Callable[[], object]) -> None:
        self.folder, self._describe_job = folder, describe_job
        self._resumed = folder.is_dir()
        self._started = time.monotonic()
        self._bytes = 0
        self._announced = False

    @cached_property
    def _job(self) -> str:
        return _digest((build_id(), self._describe_job()))

    def _path(self, task: Task[Any]) -> Path:
        return self.folder / f"{self._job}-{_digest(task)}.npz"

    def has(self, task: Task[Any]) -> bool:
        """Tell whether an earlier run saved this task's result."""
        return self._resumed and self._path(task).exists()

    def load(self, task: Task[Any]) -> Arrays | None:
        """Return a saved result, or None if it is damaged."""
        path = self._path(task)
        try:
            with path.open("rb") as file, np.load(file) as saved:
                damaged = saved.zip.testzip()
                arrays = {name: saved[name] for name in saved.files}
            # The array without a name lists the file's own name and its arrays.
            if damaged or str(arrays.pop("")) != repr((path.name, list(arrays))):
                raise ValueError
        except Exception:  # damage can surface as almost any error of zipfile or NumPy
            log.warning("A saved part is damaged, and is computed again.")
            return None
        if not self._announced:
            self._announced = True
            log.info("Carrying on from the work saved in %s.", self.folder)
        return arrays

    def save_if_worthwhile(self, task: Task[Any], arrays: Arrays) -> None:
        """Save the result, unless the job is still short or the result is cheaper to compute again."""
        elapsed = time.monotonic() - self._started
        size = sum(array.nbytes for array in arrays.values())
        if elapsed < GRACE_SECONDS and not self._resumed:
            return
        if self._bytes + size > MAX_BYTES_PER_SECOND * elapsed:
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
    """Yield the checkpoints beside `target`. Success removes them, and a stop says where they are."""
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
    """Yield the cluster at an address or behind a Dask client; None for no scheduler."""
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
    """Runs the tasks of one job. `factory` makes the job's worker, the object whose methods are the tasks."""

    def __init__(
        self,
        factory: Callable[[Resources], Worker],
        resources: Resources,
        cluster: "Cluster | None" = None,
        saved: "Checkpoints | None" = None,
    ) -> None:
        self.resources = resources
        self.cluster = cluster
        self._factory = factory
        self._saved = saved

    @cached_property
    def worker(self) -> Worker:
        """The worker in this process."""
        return self._factory(self.resources)

    @property
    def worker_count(self) -> int:
        """How many tasks can run at once."""
        return max(self.cluster.worker_count, 1) if self.cluster else 1

    def results(self, tasks: Sequence[Task[Worker]], *, ahead: bool = False) -> Generator[Arrays, None, None]:
        """Yield the result of each task, from a checkpoint if there is one.

        With `ahead`, the next task runs while the caller works on this result. Tasks must then be short.
        """
        saved = self._saved
        for is_saved, group in groupby(tasks, lambda task: saved is not None and saved.has(task)):
            if not (saved and is_saved):
                yield from self._compute(list(group), ahead)
                continue
            for task in group:  # no other task runs meanwhile, so the worker is free to redo a damaged part
                if (arrays := saved.load(task)) is not None:
                    yield arrays
                else:
                    yield from self._compute([task], False)

    def _compute(self, tasks: Sequence[Task[Worker]], ahead: bool) -> Generator[Arrays, None, None]:
        if self.cluster:
            results = self.cluster.results(self._factory, self.resources, tasks)
        else:
            results = self._run_locally(tasks, ahead)
        with closing(results):
            for task, arrays in zip(tasks, results, strict=True):
                if self._saved:
                    self._saved.save_if_worthwhile(task, arrays)
                yield arrays

    def _run_locally(self, tasks: Sequence[Task[Worker]], ahead: bool) -> Generator[Arrays, None, None]:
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
