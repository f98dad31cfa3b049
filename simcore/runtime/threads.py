"""Work that is done in threads and taken up in order, and the number of threads that a reader may use."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

from simcore.options.machine import usable_cores

Part = TypeVar("Part")
Outcome = TypeVar("Outcome")

_allowed: ContextVar[int | None] = ContextVar("allowed", default=None)


@contextmanager
def thread_limit(threads: int | None) -> Iterator[None]:
    """Make `thread_count` at most this, in the enclosed code."""
    token = _allowed.set(threads)
    try:
        yield
    finally:
        _allowed.reset(token)


def thread_count() -> int:
    """Return how many threads a reader may use."""
    cores = usable_cores()
    return min(_allowed.get() or cores, cores)


def results_in_order(futures: Iterable[Future[Outcome]], ahead: int | Callable[[], int]) -> Iterator[Outcome]:
    """Yield the results. Only `ahead` more futures are drawn than were taken, which bounds their memory."""
    window: deque[Future[Outcome]] = deque()
    for future in futures:
        window.append(future)
        while len(window) > (ahead() if callable(ahead) else ahead):
            yield window.popleft().result()
    while window:
        yield window.popleft().result()


def map_in_threads(function: Callable[[Part], Outcome], parts: Sequence[Part]) -> list[Outcome]:
    """Return the function's result for each part."""
    threads = min(thread_count(), len(parts))
    if threads < 2:
        return [function(part) for part in parts]
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(function, parts))
