"""Opens a result file.

What a result file holds.

One object's neighbors, from a result file.
"""

from typing import Any, Literal

from simcore.data.table import Table
from simcore.result import Result, open_result
from simcore.runtime.outputs import PathLike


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


def info(file: PathLike | Result) -> dict[str, Any]:
    """Show what a result file holds and how it was made.

    Args:
        file: A result file; in Python also a `Result`.

    Returns:
        A dict with the file's name, size and format version, its `provenance` (the input and the options that made
        it), and under `measures` a row for each matrix.

    Example:
        simcore info similar.h5

        >>> result = simcore.compute("data/imports.csv", measures="jac", top_k=10)
        >>> print(simcore.info(result)["provenance"])
    """
    with open_result(file) as result:
        return result.info()


def neighbors(
    file: PathLike | Result,
    id: str | int,
    measure: str | None = None,
    *,
    top_k: int = 10,
    by: Literal["id", "name"] | None = None,
) -> Table:
    """List the objects most similar to one object.

    Args:
        file: A result file; in Python also a `Result`.
        id: The object's id or display name.
        measure: By default jac or, if the file lacks it, the file's first measure.
        top_k: How many neighbors to list.
        by: Whether ID is an id or a name, where it could be either.

    Returns:
        A `Table` with a row for each neighbor, best first: its id, its name and its score, and whatever else the
        result holds about the pair.

    Example:
        simcore neighbors similar.h5 227 --measure=jac

        >>> result = simcore.compute("data/imports.csv", measures="jac", top_k=10)
        >>> frame = simcore.neighbors(result, "json", top_k=5).to_pandas()
    """
    with open_result(file) as result:
        return result.neighbors(id, measure, top_k, by=by)
