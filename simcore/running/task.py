"""A task names a method of a job's performer and its arguments. Its result is a pure function of the job."""

from collections.abc import Callable
from typing import Any

from numpy.typing import NDArray

from simcore.options import Resources

Task = tuple[Any, ...]
Arrays = dict[str, NDArray[Any]]
PerformerFactory = Callable[[Resources], Any]


def perform(performer: Any, task: Task) -> Arrays:
    arrays: Arrays = getattr(performer, task[0])(*task[1:])
    return arrays
