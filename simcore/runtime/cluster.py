"""Runs tasks on Dask workers. The job is sent once, and a bounded number of tasks are in flight."""

import hashlib
import logging
import threading
import time
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import suppress
from dataclasses import replace
from typing import Any

import cloudpickle
import distributed
import numpy as np
from distributed.client import FutureCancelledError

from simcore.data.csr import Arrays
from simcore.errors import InputError, SimcoreError, short_repr
from simcore.log import log
from simcore.options.records import Resources
from simcore.runtime.tasks import Task, Worker, run_task
from simcore.runtime.threads import results_in_order
from simcore.version import build_id

CONNECT_SECONDS = 5
WORKER_SECONDS = 60
_TASKS_PER_WORKER = 3
_RESENDS = 5


class _SerializedJob:
    """A job as a Dask worker holds it. What runs its tasks is built on first use, and goes when the job does."""

    def __init__(self, pickled: bytes) -> None:
        self.pickled = pickled
        self.lock = threading.Lock()
        self.worker = None

    def __reduce__(self) -> Any:
        return _SerializedJob, (self.pickled,)


def _run_on_worker(job: _SerializedJob, wanted_build: str, task: Task[Any]) -> Arrays:
    dask_worker = distributed.get_worker()
    _check_build(dask_worker.address, build_id(), wanted_build)
    with job.lock:
        if job.worker is None:
            factory, resources = cloudpickle.loads(job.pickled)
            resources = replace(resources, threads=resources.threads or dask_worker.state.nthreads)
            if resources.memory is None and (limit := dask_worker.memory_manager.memory_limit):
                resources = replace(resources, memory=min(resources.budget, limit // 2))
            job.worker = factory(resources)
        return run_task(job.worker, task)


def _check_build(address: str, theirs: str, ours: str) -> None:
    if theirs != ours:
        raise InputError(
            f"The worker at {address} has simcore {theirs}, and this machine has {ours}. "
            "Install the same simcore on the scheduler and on every worker."
        )


def rounding_digest() -> str:
    """Return a hash of some powers and logarithms. NumPy computes them with code that depends on the processor."""
    degrees = np.arange(1.0, 10_000)
    return hashlib.sha256(np.append(degrees**-0.6, np.log(degrees)).tobytes()).hexdigest()


class Cluster:
    """A connection to a Dask scheduler, from its address or a `Client`. All workers must have this very simcore."""

    def __init__(self, scheduler: Any) -> None:
        self._owns_client = not isinstance(scheduler, distributed.Client)
        self._client = _connect(scheduler) if self._owns_client else scheduler
        self._factory: object = None
        self._sent_job: Any = None
        self._paused_manager = False
        try:
            self._await_workers()
            self._check_workers()
            # Dask's active memory manager would drop the workers' copies of the job every two seconds.
            if self._client.amm.running():
                self._paused_manager = True
                self._client.amm.stop()
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        """Free the job on the workers, and disconnect unless the client is the caller's."""
        self._sent_job = None
        if self._paused_manager and self._client.status == "running":
            with suppress(OSError):
                self._client.amm.start()
        if self._owns_client:
            self._client.close(timeout=2)

    @property
    def worker_count(self) -> int:
        """The number of workers at this moment."""
        return len(self._client.nthreads())

    def _await_workers(self) -> None:
        if self.worker_count:
            return
        log.warning("The cluster has no worker. Waiting up to %d seconds for one.", WORKER_SECONDS)
        deadline = time.monotonic() + WORKER_SECONDS
        while not self.worker_count:
            if time.monotonic() > deadline:
                raise SimcoreError(f"No worker joined. Start one: dask worker {self._client.scheduler.address}")
            time.sleep(0.2)

    def _check_workers(self) -> None:
        def get_build() -> str:  # nested, so that it travels by value to workers that lack simcore
            try:
                from simcore.version import build_id
            except ImportError:
                return "missing"
            return build_id()

        for address, theirs in self._client.run(get_build, on_error="ignore").items():
            _check_build(address, theirs, build_id())
        if set(self._client.run(rounding_digest).values()) != {rounding_digest()}:
            log.warning("The cluster's processors round powers differently, so scores may differ in the last bit.")

    def results(
        self, factory: Callable[[Resources], Worker], resources: Resources, tasks: Sequence[Task[Worker]]
    ) -> Generator[Arrays, None, None]:
        """Yield the result of each task, in order. If all workers that held the job die, it is sent again."""
        done = resends = 0
        while resends < _RESENDS:
            try:
                if self._sent_job is None or self._factory is not factory:
                    self._await_workers()
                    job = _SerializedJob(cloudpickle.dumps((factory, resources)))
                    self._sent_job = self._client.scatter(job, broadcast=True, hash=False)
                    self._factory = factory
                for arrays in self._in_order(tasks[done:]):
                    done += 1
                    resends = 0
                    yield arrays
                return
            except (CancelledError, FutureCancelledError, OSError) as error:
                if self._client.status != "running":
                    raise SimcoreError("The connection to the Dask scheduler was lost.") from error
                self._sent_job = None  # every worker that held the job has died
                resends += 1
            except distributed.KilledWorker as error:
                raise SimcoreError("Workers keep dying on one task. Lower --memory, or give them more.") from error
        raise SimcoreError("The cluster keeps losing its workers. See their logs.")

    def _in_order(self, tasks: Sequence[Task[Any]]) -> Iterator[Arrays]:
        futures = (
            self._client.submit(_run_on_worker, self._sent_job, build_id(), task, pure=False, priority=-number)
            for number, task in enumerate(tasks)
        )
        return results_in_order(futures, lambda: _TASKS_PER_WORKER * max(1, self.worker_count) - 1)


def _connect(address: Any) -> Any:
    logging.getLogger("distributed.client").setLevel(logging.CRITICAL)  # its failures reach us as errors
    try:
        if not isinstance(address, str) or not address:
            raise ValueError
        return distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError, RuntimeError):
        raise InputError(
            f"Cannot reach a Dask scheduler at {short_repr(address)}. Give the address that `dask scheduler` prints, "
            "such as --scheduler=tcp://127.0.0.1:8786."
        ) from None
