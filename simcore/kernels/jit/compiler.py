"""The one place for Numba's options, and for where compiled code is kept.

Numba's own cache misses edits to helpers in other files. Ours is a folder named by a hash of every source
file that compiled code can come from, so stale code is never found.
"""

import hashlib
import tempfile
from collections.abc import Callable
from functools import cache
from pathlib import Path
from types import FunctionType
from typing import Any

import numba
from numba.core import caching, event
from numba.core.ccallback import CFunc
from numba.core.runtime import rtsys

from simcore.log import log
from simcore.runtime.paths import cache_home

_PACKAGE = Path(__file__).parents[2]
# Kernels allocate nothing. Without reference counts, threads share no counter.
_INNER: dict[str, Any] = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True, "no_cpython_wrapper": True}


@cache
def _cache_folder() -> str | None:
    digest = hashlib.sha256(numba.__version__.encode())
    for path in sorted([*_PACKAGE.glob("kernels/*/*.py"), *_PACKAGE.glob("catalog/*.py")]):
        digest.update(path.read_bytes())
    folder = Path(numba.config.CACHE_DIR or cache_home(), "simcore", digest.hexdigest()[:16])  # type: ignore[attr-defined]
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError:
        log.warning("Cannot keep compiled kernels in %s. Set NUMBA_CACHE_DIR to a writable folder.", folder)
        return None
    return str(folder)


class _Cache(caching.FunctionCache):
    def load_overload(self, signature: Any, context: Any) -> Any:
        """Numba would first import all that it can compile, SciPy's LAPACK too. Running needs only its runtime."""
        rtsys.initialize(context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, context)


def _cache_for(function: Callable[..., Any]) -> Any:
    """Numba reads its cache folder only here; the caller's setting is put back."""
    if (folder := _cache_folder()) is None:
        return caching.NullCache()
    config: Any = numba.config
    theirs, config.CACHE_DIR = config.CACHE_DIR, folder
    try:
        return _Cache(function)
    finally:
        config.CACHE_DIR = theirs


def inner(function: Callable[..., Any]) -> Any:
    """A function that only kernels call."""
    return numba.njit(**_INNER)(function)


def parallel(function: Callable[..., Any]) -> Any:
    compiled: Any = numba.njit(parallel=True, nogil=True, error_model="numpy")(function)
    compiled._cache = _cache_for(function)
    return compiled


def renamed(function: Callable[..., Any], name: str) -> Callable[..., Any]:
    copy = FunctionType(function.__code__, function.__globals__, closure=function.__closure__)
    copy.__qualname__ = name
    return copy


def by_address(function: Callable[..., Any], signature: Any, name: str | None) -> Any:
    """A function that kernels call through its `.address`. It is cached under `name`, if it has one."""
    # With a name, and so a cache file, for each variant, processes that compile at once cannot mix them up.
    function = renamed(function, name) if name else function
    compiled: Any = CFunc(function, (signature.args, signature.return_type), {}, {"error_model": "numpy"})
    if name:
        compiled._cache = _cache_for(function)
    compiled.compile()
    return compiled


class _Announcer(event.Listener):
    said = False

    def on_start(self, started: Any) -> None:
        if not self.said and started.data["dispatcher"].py_func.__module__.startswith("simcore."):
            self.said = True
            log.info("Compiling kernels for this machine. Later runs reuse them.")

    def on_end(self, ended: Any) -> None:
        """Only the start is of interest."""


event.register("numba:compile", _Announcer())
