"""Compiled kernels, kept on disk.

Numba's own cache misses edits to helpers in other files, and trusts a damaged file. Here a file's name is a hash of
all that its code comes from, and the file starts with a hash of its content.
"""

import hashlib
import marshal
import os
import pickle
import re
import sys
import tempfile
from collections.abc import Callable
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

import numba
from numba.core import caching, compiler, serialize
from numba.core.runtime import rtsys

from simcore.log import log
from simcore.runtime.atomic_writes import cache_home

_IMPORT = re.compile(rb"^from (simcore(?:_fallback|\.kernels|\.catalog)[.\w]*) import \(?([\w, ]*)", re.M)


@cache
def _source_hash(module: str) -> bytes:
    """Of a module, and of the kernels and formulas that it imports."""
    package, *names = module.split(".")
    path = Path(str(import_module(package).__file__)).parent.joinpath(*names).with_suffix(".py")
    source = path.read_bytes() if path.is_file() else b""
    digest = hashlib.sha256(source)
    for home, listed in _IMPORT.findall(source):
        for imported in (home, *(home + b"." + name for name in listed.split(b", ") if name.islower())):
            digest.update(_source_hash(imported.decode()))
    return digest.digest()


def name_for(function: Callable[..., Any], context: Any, variant: object) -> str:
    own = _source_hash(function.__module__) if "." in (function.__module__ or "") else marshal.dumps(function.__code__)
    sources = own, _source_hash("simcore.kernels.jit.launcher")
    key = sources, function.__qualname__, variant, sys.version, numba.__version__, context.codegen().magic_tuple()
    return f"{function.__name__}_{hashlib.sha256(repr(key).encode()).hexdigest()[:24]}"


def _folder() -> Path:
    chosen = numba.config.CACHE_DIR  # type: ignore[attr-defined]
    return (Path(chosen, "simcore") if chosen else cache_home()) / "kernels"


def read(name: str) -> bytes | None:
    try:
        stored = (_folder() / name).read_bytes()
    except OSError:
        return None
    return stored[32:] if stored[:32] == hashlib.sha256(name.encode() + stored[32:]).digest() else None


def write(name: str, code: bytes) -> None:
    try:
        _folder().mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=_folder()) as drafts:
            Path(drafts, name).write_bytes(hashlib.sha256(name.encode() + code).digest() + code)
            os.replace(Path(drafts, name), _folder() / name)
    except OSError:
        _warn_once()


@cache
def _warn_once() -> None:
    log.warning("Cannot keep compiled kernels in %s. Set NUMBA_CACHE_DIR to a writable folder.", _folder())


class DispatcherCache(caching.NullCache):
    """The same for a function that Numba compiles in its own way."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function

    def load_overload(self, signature: Any, context: Any) -> Any:
        # Numba's cache would first import all that it can compile, SciPy's LAPACK too. Running needs only this.
        rtsys.initialize(context)
        self._name = name_for(self._function, context, str(signature))
        code = read(self._name)
        return code and compiler.CompileResult._rebuild(context, *pickle.loads(code))

    def save_overload(self, signature: Any, compiled: Any) -> None:
        write(self._name, serialize.dumps(compiled._reduce()))
