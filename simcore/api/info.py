"""What a result file holds."""

from typing import Any

from simcore.runtime.atomic_writes import PathLike
from simcore.store.result import Result, opened


def info(file: PathLike | Result) -> dict[str, Any]:
    """Show what a result file holds and how it was made.

    Args:
        file: A result file.

    Example:
        simcore info similar.h5
    """
    with opened(file) as result:
        return result.info()
