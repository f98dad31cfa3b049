"""Which engine runs.

Rough running times, for the warning that a job will take minutes.

They are for the engine that will really run: without Numba that is the NumPy engine, whatever --engine says.
No estimate here may choose a code path, because results must not depend on the machine.
"""

from functools import cache

import numpy as np

from simcore.data.network import Network
from simcore.log import log
from simcore.options.records import Resources


def uses_numba(resources: Resources) -> bool:
    return resources.engine == "numba" and _numba_imports()


def engine_name(resources: Resources) -> str:
    return "numba" if uses_numba(resources) else "numpy"


@cache
def _numba_imports() -> bool:
    try:
        import numba
    except (ImportError, OSError) as error:
        log.warning("Numba cannot be imported (%s), so the slower NumPy engine takes over.", error)
        return False
    return not numba.config.DISABLE_JIT  # type: ignore[attr-defined]


# How many times longer the NumPy engine takes than one thread of the kernels.
_NUMPY_SLOWDOWN = 60
# The NumPy engine also pays for a few Python calls on every row.
_NUMPY_SECONDS_PER_ROW = 3e-4


def working_threads(resources: Resources) -> int:
    """Return how many threads share a job. The NumPy engine has one."""
    return resources.thread_count if uses_numba(resources) else 1


def wall_seconds(kernel_seconds: float, resources: Resources) -> float:
    """Return the time for work that would take one thread of the kernels this long."""
    return kernel_seconds / resources.thread_count if uses_numba(resources) else kernel_seconds * _NUMPY_SLOWDOWN


def pass_seconds(network: Network, measures: int, resources: Resources) -> float:
    """Return the time to sample the links and go over all pairs once."""
    updates = float(np.square(network.user_degrees, dtype=np.float64).sum())
    updates += 2 * measures * min(updates, len(network.objects) ** 2)
    if not uses_numba(resources):
        return updates / 3e7 + _NUMPY_SECONDS_PER_ROW * len(network.objects)
    return (updates + 1000 * network.link_count) / 1e9 / resources.thread_count
