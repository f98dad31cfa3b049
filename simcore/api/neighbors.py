"""One object's neighbors, from a result file."""

from typing import Literal

from simcore.data.table import Table
from simcore.runtime.atomic_writes import PathLike
from simcore.store.result import Result, opened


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
    with opened(file) as result:
        return result.neighbors(id, measure, top_k, by=by)
