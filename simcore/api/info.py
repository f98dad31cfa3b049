"""What a result file holds."""

from typing import Any

from simcore.api.open import open_result
from simcore.runtime.atomic_writes import PathLike


def info(file: PathLike) -> dict[str, Any]:
    """Show what a result file holds and how it was made.

    Args:
        file: A result file.

    Example:
        simcore info similar.h5
    """
    with open_result(file) as result:
        return result.info()
