"""What a result file holds."""

from typing import Any

from simcore.runtime.atomic_writes import PathLike
from simcore.store.result import Result, opened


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
    with opened(file) as result:
        return result.info()
