"""Which engine runs."""

from functools import cache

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
