"""Chooses between the Numba kernels and NumPy, and estimates how long the choice will take.

A backend is a module, and both have the same functions; the NumPy one says what each does. The estimates are for the
backend that will really run, which without Numba is NumPy whatever --engine says. They only feed warnings: none may
choose a code path, because results must not depend on the machine.
"""

from functools import cache
from types import ModuleType
from typing import TYPE_CHECKING

import numpy as np

from simcore.data.network import Network
from simcore.log import log
from simcore.options.records import Resources

if TYPE_CHECKING:
    from simcore.engine.numba_user_scoring import UserScoring

# How many times longer the NumPy backend takes than one thread of the kernels.
_NUMPY_SLOWDOWN = 60
# The NumPy backend also pays for a few Python calls on every row.
_NUMPY_SECONDS_PER_ROW = 3e-4
# In a pass over two samples: the speed of one thread, and what sampling and indexing a link cost in the kernels.
_NUMPY_UPDATES_PER_SECOND = 3e7
_KERNEL_UPDATES_PER_SECOND = 1e9
_UPDATES_PER_LINK = 1000


def get_backend(resources: Resources) -> ModuleType:
    """Return the backend that does the computing. Numba is imported only here, when it is first needed."""
    if uses_numba(resources):
        from simcore.engine import numba_backend

        return numba_backend
    from simcore.engine import numpy_backend

    return numpy_backend


def make_user_scoring(width: int, resources: Resources) -> "UserScoring":
    """Return the backend's version of `fallback/user_scoring.py`, for rows of at most `width` columns.

    The kernels have a workspace, so each caller needs its own.
    """
    return get_backend(resources).make_user_scoring(width, resources)


def uses_numba(resources: Resources) -> bool:
    """Return whether the kernels are asked for, and can run."""
    return resources.engine == "numba" and _numba_imports()


def engine_name(resources: Resources) -> str:
    """Return the name of the backend, as results record it."""
    return "numba" if uses_numba(resources) else "numpy"


def wall_seconds(kernel_seconds: float, resources: Resources) -> float:
    """Return the time for work that would take one thread of the kernels this long."""
    return kernel_seconds / resources.thread_count if uses_numba(resources) else kernel_seconds * _NUMPY_SLOWDOWN


def pass_seconds(network: Network, measures: int, resources: Resources) -> float:
    """Return the time to sample the links and go over all pairs once."""
    updates = float(np.square(network.user_degrees, dtype=np.float64).sum())
    updates += 2 * measures * min(updates, len(network.objects) ** 2)
    if not uses_numba(resources):
        return updates / _NUMPY_UPDATES_PER_SECOND + _NUMPY_SECONDS_PER_ROW * len(network.objects)
    return (updates + _UPDATES_PER_LINK * network.link_count) / _KERNEL_UPDATES_PER_SECOND / resources.thread_count


@cache
def _numba_imports() -> bool:
    try:
        import numba
    except (ImportError, OSError) as error:
        log.warning("Numba cannot be imported (%s), so the slower NumPy engine takes over.", error)
        return False
    return not numba.config.DISABLE_JIT  # type: ignore[attr-defined]
