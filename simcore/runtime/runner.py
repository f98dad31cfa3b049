"""Gives the results of tasks in order: saved ones from disk, others from this process or a cluster."""

from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from functools import cached_property
from typing import TYPE_CHECKING, Any

from simcore.errors import InputError
from simcore.options.records import Resources
from simcore.runtime.tasks import Arrays, Task, WorkerFactory, perform

if TYPE_CHECKING:
    from simcore.runtime.checkpoints import SavedWork
    from simcore.runtime.cluster import Cluster


@contextmanager
def connected(scheduler: Any) -> Iterator["Cluster | None"]:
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


class Runner:
    def __init__(
        self,
        factory: WorkerFactory,
        resources: Resources,
        cluster: "Cluster | None" = None,
        saved: "SavedWork | None" = None,
    ) -> None:
        self._factory, self._resources, self.cluster, self._saved = factory, resources, cluster, saved

    @cached_property
    def worker(self) -> Any:
        return self._factory(self._resources)

    def results(self, tasks: Sequence[Task], *, ahead: bool = False) -> Generator[Arrays, None, None]:
        """With `ahead`, the next task runs while the caller works on this result. Tasks must then be short."""
        saved = self._saved
        kept = [saved is not None and saved.has(task) for task in tasks]
        missing = [task for task, is_kept in zip(tasks, kept, strict=True) if not is_kept]
        with closing(self._fresh(missing, ahead)) as fresh:
            for task, is_kept in zip(tasks, kept, strict=True):
                arrays = saved.load(task) if saved and is_kept else None
                if arrays is None:
                    # The worker may be busy in the other thread, so a damaged part gets its own.
                    arrays = perform(self._factory(self._resources), task) if is_kept else next(fresh)
                    if saved:
                        saved.offer(task, arrays)
                yield arrays

    def _fresh(self, tasks: Sequence[Task], ahead: bool) -> Generator[Arrays, None, None]:
        if self.cluster:
            yield from self.cluster.results(self._factory, self._resources, tasks)
        elif not ahead:
            yield from (perform(self.worker, task) for task in tasks)
        else:
            # The first task may compile kernels, which Ctrl-C can stop only in this thread.
            arrays = perform(self.worker, tasks[0])
            with ThreadPoolExecutor(1) as thread:
                for task in tasks[1:]:
                    coming = thread.submit(perform, self.worker, task)
                    yield arrays
                    arrays = coming.result()
            yield arrays
