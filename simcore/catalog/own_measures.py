"""A user's own measure: a Python function of c, k_a and k_b."""

import hashlib
import itertools
import runpy
import sys
from collections.abc import Callable, Iterable, Iterator
from numbers import Number
from types import CodeType, FunctionType, ModuleType
from typing import Any, cast

import numpy as np

from simcore.errors import InputError, suggestion

OwnFunction = Callable[[float, float, float], float]
_LIBRARIES = sys.stdlib_module_names | {"numpy", "scipy", "numba"}


def function_in_file(path: str, name: str) -> Any:
    try:
        defined = runpy.run_path(path)
    except Exception as error:
        raise InputError(f"Cannot load {path}: {error}. Give a measure of your own as file.py:function.") from None
    if name not in defined:
        raise InputError(f"{path} defines no {name!r}.{suggestion(name, defined)}")
    return defined[name]


def checked_function(name: str, function: Any) -> OwnFunction:
    """Tries the function once, so that a slip in it shows before any work."""
    try:
        float(function(2.0, 5.0, 7.0))
    except ZeroDivisionError:
        pass
    except Exception as error:
        raise InputError(
            f"The measure {name!r} failed for c=2, k_a=5, k_b=7: {error}. "
            "Give a measure's name, or a function that takes these three numbers and returns one."
        ) from None
    return cast(OwnFunction, function)


def behaviour_of(function: OwnFunction) -> str:
    """A hash of the function's code, of the values that it reads from outside, and of its results on a grid."""
    seen = list(_ingredients(function, (), set()))
    for c, ka, kb in itertools.product([1.0, 2.0, 3.0, 7.0, 19.0, 101.0, 997.0, 1e5], repeat=3):
        try:
            seen.append(float(function(c, c + ka - 1, c + kb - 1)))
        except Exception:
            seen.append(None)
    return hashlib.sha256(repr(seen).encode()).hexdigest()


def _ingredients(value: Any, names: tuple[str, ...], met: set[int]) -> Iterator[object]:
    """The code and data behind a value. Of a module or an instance, only the attributes with these names."""
    value = getattr(value, "py_func", value)
    parts: Iterable[Any] = ()
    if isinstance(value, np.ndarray):
        yield value.dtype.str, value.shape, hashlib.sha256(value.tobytes()).digest()
    elif isinstance(value, Number | str):
        yield value
    elif id(value) in met:
        return
    elif isinstance(value, tuple | list | dict):
        parts = [*value, *value.values()] if isinstance(value, dict) else value
    elif isinstance(value, CodeType):
        yield value.co_code, value.co_names
        parts = value.co_consts
    elif isinstance(value, FunctionType):
        codes = [value.__code__, *(each for each in value.__code__.co_consts if isinstance(each, CodeType))]
        names = tuple(name for code in codes for name in code.co_names)
        cells = [cell.cell_contents for cell in value.__closure__ or ()]
        parts = [value.__code__, value.__defaults__, *cells, *map(value.__globals__.get, names)]
    elif not isinstance(value, ModuleType) or value.__name__.partition(".")[0] not in _LIBRARIES:
        parts = map(getattr(value, "__dict__", {}).get, names)
    met.add(id(value))
    for part in parts:
        yield from _ingredients(part, names, met)
