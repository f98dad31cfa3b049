"""A user's own measure: a Python function of c, k_a and k_b."""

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
