"""A task is a method of a job's worker, with its arguments. Its result is a pure function of the job."""

import json
from collections.abc import Callable
from typing import Any, Concatenate, Generic, ParamSpec, TypeVar

import numpy as np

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


def perform(worker: Worker, task: Task[Worker]) -> Arrays:
    return task.method(worker, *task.arguments, **task.options)


def as_arrays(value: Any) -> Arrays:
    """For a task whose result is small and plain. JSON keeps every bit of a float."""
    return {"json": np.frombuffer(json.dumps(value, allow_nan=False).encode(), np.uint8)}


def from_arrays(arrays: Arrays) -> Any:
    return json.loads(arrays["json"].tobytes())
