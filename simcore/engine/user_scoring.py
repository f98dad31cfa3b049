"""Chooses what sums and ranks users' scores: the Numba kernels, or their NumPy reference."""

from typing import TYPE_CHECKING, cast

from simcore.engine.backends import uses_numba
from simcore.options.records import Resources
from simcore_fallback import user_scoring

if TYPE_CHECKING:
    from simcore.engine.numba_user_scoring import UserScoring


def make_user_scoring(width: int, resources: Resources) -> "UserScoring":
    """Return the functions of `fallback/user_scoring.py`, for rows of at most `width` columns.

    The kernels have a workspace, so each caller needs its own.
    """
    if uses_numba(resources):
        from simcore.engine.numba_user_scoring import UserScoring

        return UserScoring(width, resources)
    return cast("UserScoring", user_scoring)
