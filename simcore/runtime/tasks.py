"""Tasks, and how work is cut into them.

A task is a method of a job's worker, with its arguments. Its result is named arrays, and a pure function of the job, so
it can be saved, or computed on another machine.
"""

import json
from collections.abc import Callable, Iterator
from typing import Any, Concatenate, Generic, ParamSpec, TypeVar

import numpy as np
from numpy.typing import NDArray

from simcore.data.csr import Arrays

Worker = TypeVar("Worker")
Arguments = ParamSpec("Arguments")


class Task(Generic[Worker]):
    """As in `Task(StripMaker.strip, first, stop)`. The arguments' `repr` names saved work, so it must be complete."""

    def __init__(
        self,
        method: Callable[Concatenate[Worker, Arguments], Arrays],
        *arguments: Arguments.args,
        **options: Arguments.kwargs,
    ) -> None:
        self.method: Callable[..., Arrays] = method
        self.arguments, self.options = arguments, options

    def __repr__(self) -> str:
        return f"Task({self.method.__qualname__}, {self.arguments}, {self.options})"


def run_task(worker: Worker, task: Task[Worker]) -> Arrays:
    """Return the task's result from this worker."""
    return task.method(worker, *task.arguments, **task.options)


def encode_json(value: Any) -> Arrays:
    """Return a small and plain value as a task's result. JSON keeps every bit of a float."""
    return {"json": np.frombuffer(json.dumps(value, allow_nan=False).encode(), np.uint8)}


def decode_json(arrays: Arrays) -> Any:
    """Return the value that `encode_json` was given."""
    return json.loads(arrays["json"].tobytes())


# What a row costs however short it is, counted in pair updates.
UPDATES_PER_ROW = 1000


def split_by_cost(*limits: tuple[NDArray[np.int64] | NDArray[np.float64], float]) -> Iterator[tuple[int, int]]:
    """Yield runs of rows, as (first, stop), whose costs stay within every limit.

    A limit is the cost of each row, and the most that a run may cost. A row that passes a limit is a run of its own.
    """
    running = [(np.cumsum(costs), most) for costs, most in limits]
    first = 0
    while first < len(limits[0][0]):
        stops = (np.searchsorted(sums, (sums[first - 1] if first else 0) + most, "right") for sums, most in running)
        stop = max(first + 1, int(min(stops)))
        yield first, stop
        first = stop
