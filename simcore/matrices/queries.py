"""Questions that need no computing."""

from typing import TYPE_CHECKING, Any, Literal

from simcore.catalog.selection import from_catalogue
from simcore.catalog.table import CATALOGUE, FIFTEEN
from simcore.publish import PathLike

if TYPE_CHECKING:
    from simcore.store.result import Result


def open_result(file: PathLike) -> "Result":
    """Open a result file for reading, best in a `with` statement."""
    from simcore.store.result import Result

    return Result(file)


def info(file: PathLike) -> dict[str, Any]:
    """Show what a result file holds and how it was made.

    Args:
        file: A result file.

    Example:
        simcore info similar.h5
    """
    with open_result(file) as result:
        return result.info()


def neighbors(
    file: PathLike,
    id: str,
    measure: str | None = None,
    *,
    top_k: int = 10,
    by: Literal["id", "name"] | None = None,
) -> list[dict[str, Any]]:
    """List the objects most similar to one object.

    Args:
        file: A result file.
        id: The object's id or display name.
        measure: By default jac or, if the file lacks it, the file's first measure.
        top_k: How many neighbors to list.
        by: Whether ID is an id or a name, where it could be either.

    Example:
        simcore neighbors similar.h5 227 --measure=jac
    """
    with open_result(file) as result:
        return result.neighbors(id, measure, top_k, by=by)


def measures() -> list[dict[str, Any]]:
    """List the measures, with their formulas.

    Example:
        simcore measures
    """
    return [
        {
            "measure": from_catalogue(name).key,
            "name": measure.title,
            "formula": measure.text,
            "in_all": measure in FIFTEEN,
            "needs_ratings": from_catalogue(name).needs_ratings,
            "symmetric": measure.symmetric,
            "aliases": list(measure.aliases),
        }
        for name, measure in CATALOGUE.items()
    ]
