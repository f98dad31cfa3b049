"""Work done in threads and taken up in the order in which it was given, and how many threads a reader may use."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, Self, TypeVar

from simcore.options.records import usable_cores

Part = TypeVar("Part")
Outcome = TypeVar("Outcome")

_allowed: ContextVar[int | None] = ContextVar("allowed", default=None)


@contextmanager
def thread_limit(threads: int | None) -> Iterator[None]:
    token = _allowed.set(threads)
    try:
        yield
    finally:
        _allowed.reset(token)


def thread_count() -> int:
    cores = usable_cores()
    return min(_allowed.get() or cores, cores)


def results_in_order(futures: Iterable[Future[Outcome]], ahead: int | Callable[[], int]) -> Iterator[Outcome]:
    """Their outcomes. Only `ahead` more are drawn from `futures` than were taken, which bounds their memory."""
    window: deque[Future[Outcome]] = deque()
    for future in futures:
        window.append(future)
        while len(window) > (ahead() if callable(ahead) else ahead):
            yield window.popleft().result()
    while window:
        yield window.popleft().result()


def map_in_threads(function: Callable[[Part], Outcome], parts: Sequence[Part]) -> list[Outcome]:
    threads = min(thread_count(), len(parts))
    if threads < 2:
        return [function(part) for part in parts]
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(function, parts))


class OrderedPool:
    """As `in_order`, for a writer that is handed its work piece by piece."""

    def __init__(self, threads: int) -> None:
        self._pool = ThreadPoolExecutor(threads, "simcore-output")
        self._most_open = 2 * threads
        self._open: deque[tuple[Future[Any], Callable[[Any], object]]] = deque()

    def add(self, job: Callable[[], Outcome], then: Callable[[Outcome], object]) -> None:
        """Run `job` in a thread. `then` gets its outcome in the caller's thread, during a later call."""
        self._open.append((self._pool.submit(job), then))
        self.drain(self._most_open)

    def drain(self, left: int = 0) -> None:
        while len(self._open) > left:
            future, then = self._open.popleft()
            then(future.result())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._pool.shutdown(cancel_futures=True)
