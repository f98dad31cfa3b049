"""Work done in threads, and taken up in the order in which it was given."""

from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, Self, TypeVar

Outcome = TypeVar("Outcome")


class Backlog:
    """Only a few jobs are open at a time, which bounds the memory that they hold."""

    def __init__(self, threads: int) -> None:
        self._pool = ThreadPoolExecutor(threads, "simcore-output")
        self._most_open = 2 * threads
        self._open: deque[tuple[Future[Any], Callable[[Any], object]]] = deque()

    def add(self, job: Callable[[], Outcome], then: Callable[[Outcome], object]) -> None:
        """Run `job` in a thread. `then` gets its outcome in the caller's thread, during a later call."""
        self._open.append((self._pool.submit(job), then))
        self.settle(self._most_open)

    def settle(self, left: int = 0) -> None:
        while len(self._open) > left:
            future, then = self._open.popleft()
            then(future.result())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._pool.shutdown(cancel_futures=True)
