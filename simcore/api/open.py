"""Opens a result file."""

from typing import TYPE_CHECKING

from simcore.runtime.atomic_writes import PathLike

if TYPE_CHECKING:
    from simcore.store.result import Result


def open_result(file: PathLike) -> "Result":
    """Open a result file for reading, best in a `with` statement."""
    from simcore.store.result import Result

    return Result(file)
