"""Finished tasks, kept beside the output so that a stopped job can carry on."""

import hashlib
import os
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from simcore.log import log
from simcore.runtime.atomic_writes import PathLike, hidden_beside
from simcore.runtime.tasks import Arrays, Task
from simcore.version import build

# A job that ends within this many seconds saves nothing.
GRACE_SECONDS = 5.0
# A tenth of what an ordinary disk takes in a second. Work that yields more is cheaper to redo than to save.
MOST_BYTES_PER_SECOND = 40e6


class SavedWork:
    """One .npz file a task, named by a hash of the code, the job and the task. Zip's checksums cover it."""

    def __init__(self, folder: Path, describe_job: Callable[[], object]) -> None:
        self.folder, self._describe_job = folder, describe_job
        self._resumed = folder.is_dir()
        self._started = time.monotonic()
        self._bytes = 0
        self._said = False

    @cached_property
    def _job(self) -> str:
        return _digest((build(), self._describe_job()))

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

    def offer(self, task: Task[Any], arrays: Arrays) -> None:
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
def saving(target: PathLike, describe_job: Callable[[], object]) -> Iterator[SavedWork]:
    """Keeps the work beside `target`. Success removes the saved work; a stop says where it is."""
    saved = SavedWork(hidden_beside(target, "saved"), describe_job)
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
