"""Gives the results of tasks in order: saved ones from disk, others from this process or a cluster."""

from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from functools import cached_property
from itertools import groupby
from typing import TYPE_CHECKING, Any, Generic

from simcore.errors import InputError
from simcore.options.records import Resources
from simcore.runtime.tasks import Arrays, Task, Worker, perform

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


class Runner(Generic[Worker]):
    def __init__(
        self,
        factory: Callable[[Resources], Worker],
        resources: Resources,
        cluster: "Cluster | None" = None,
        saved: "SavedWork | None" = None,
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
                    self._saved.offer(task, arrays)
                yield arrays

    def _here(self, tasks: Sequence[Task[Worker]], ahead: bool) -> Generator[Arrays, None, None]:
        if not ahead:
            yield from (perform(self.worker, task) for task in tasks)
            return
        # The first task may compile kernels, which Ctrl-C can stop only in this thread.
        arrays = perform(self.worker, tasks[0])
        with ThreadPoolExecutor(1) as thread:
            for task in tasks[1:]:
                coming = thread.submit(perform, self.worker, task)
                yield arrays
                arrays = coming.result()
        yield arrays
