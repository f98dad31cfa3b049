"""A task names a method of a job's worker and its arguments. Its result is a pure function of the job."""

import json
from collections.abc import Callable
from typing import Any

import numpy as np

from simcore.data.csr import Arrays
from simcore.options.records import Resources

Task = tuple[Any, ...]

WorkerFactory = Callable[[Resources], Any]


def perform(worker: Any, task: Task) -> Arrays:
    arrays: Arrays = getattr(worker, task[0])(*task[1:])
    return arrays


def as_arrays(value: Any) -> Arrays:
    """For a task whose result is small and plain. JSON keeps every bit of a float."""
    return {"json": np.frombuffer(json.dumps(value, allow_nan=False).encode(), np.uint8)}


def from_arrays(arrays: Arrays) -> Any:
    return json.loads(arrays["json"].tobytes())
