"""A user's own measure: a Python function of c, k_a and k_b."""

import hashlib
import itertools
import runpy
from collections.abc import Callable
from typing import Any, cast

from simcore.errors import InputError, suggestion

OwnFunction = Callable[[float, float, float], float]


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
    """A hash of the function's code and of its values on a grid, which also sees the globals it reads."""
    code = getattr(function, "__code__", None)
    numbers = [each for each in code.co_consts if isinstance(each, int | float)] if code else []
    seen: list[Any] = [code and code.co_code, numbers]
    for c, ka, kb in itertools.product([1.0, 2.0, 3.0, 7.0, 19.0, 101.0, 997.0, 1e5], repeat=3):
        try:
            seen.append(float(function(c, c + ka - 1, c + kb - 1)))
        except Exception:
            seen.append(None)
    return hashlib.sha256(repr(seen).encode()).hexdigest()
