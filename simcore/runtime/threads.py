"""How many threads a reader may use."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from simcore.options.records import Resources

_allowed: ContextVar[int | None] = ContextVar("allowed", default=None)


@contextmanager
def at_most(threads: int | None) -> Iterator[None]:
    token = _allowed.set(threads)
    try:
        yield
    finally:
        _allowed.reset(token)


def thread_count() -> int:
    return min(Resources(threads=_allowed.get()).thread_count, Resources().thread_count)


def in_threads(function: Callable[[Any], Any], parts: Sequence[Any]) -> list[Any]:
    threads = min(thread_count(), len(parts))
    if threads < 2:
        return [function(part) for part in parts]
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(function, parts))
