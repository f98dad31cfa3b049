"""Opens a result file."""

from simcore.runtime.atomic_writes import PathLike
from simcore.store.result import Result


def open(file: PathLike) -> Result:
    """Open a result file for reading, best in a `with` statement.

    Args:
        file: A file that `compute` or `Result.save` wrote.

    Returns:
        A `Result` that reads from the file only what each query needs. Its `load` holds all of it in memory.

    Example:
        >>> simcore.compute("data/imports.csv", "similar.h5", "jac", top_k=10, force=True)
        >>> with simcore.open("similar.h5") as result:
        ...     matrix = result.matrix("jac")
    """
    return Result(file)
