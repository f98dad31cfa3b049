"""Checks of option values, with errors that say what is allowed.

Each check raises InputError, and calls the option by the name that it is given as `flag`. Sizes in bytes are parsed
here too.
"""

import math
import re
from collections.abc import Collection
from numbers import Integral, Real
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin

from simcore.errors import InputError, short_repr, suggest_nearest


def check_whole(flag: str, value: Any, minimum: float = 1) -> None:
    """Refuse anything but a whole number from `minimum` up."""
    if isinstance(value, bool) or not isinstance(value, Integral) or not minimum <= int(value) < 2**63:
        raise _refusal(flag, value, f"a whole number from {minimum:g} up." if minimum else "a whole number, 0 or more.")


def check_number(flag: str, value: Any, minimum: float = -math.inf, maximum: float = math.inf) -> None:
    """Refuse anything but a finite number within these bounds."""
    is_number = isinstance(value, Real) and not isinstance(value, bool)
    size = abs(value.item() if hasattr(value, "item") else value) if is_number else math.inf  # NumPy's overflow
    if not (size < 1e308 and minimum <= value <= maximum):
        span = f" from {minimum:g}" if minimum > -math.inf else ""
        if maximum < math.inf:
            span += f" to {maximum:g}"
        elif span:
            span += " up"
        raise _refusal(flag, value, f"a number{span}." if span else "a finite number.")


def check_word(flag: str, value: Any, words: Collection[str]) -> None:
    """Refuse anything but one of these words."""
    if not isinstance(value, str) or value not in words:
        raise _refusal(flag, value, f"one of {', '.join(words)}.{suggest_nearest(str(value), words)}")


def check_switch(flag: str, value: Any) -> None:
    """Refuse anything but True and False: as a condition, "no" would be taken for yes."""
    import numpy as np  # not at the top, so that --help starts without it

    if not isinstance(value, bool | np.bool_):
        raise _refusal(flag, value, "true or false.")


def check_typed(
    flag: str, value: Any, annotation: Any, minimum: float | None = None, maximum: float = math.inf
) -> None:
    """Check a value against an annotation of words, switches, numbers, text and None. Any other annotation passes."""
    kinds = union_members(annotation)
    words = [word for kind in kinds if get_origin(kind) is Literal for word in get_args(kind)]
    plain = {kind for kind in kinds if get_origin(kind) is not Literal}
    if not plain <= {bool, int, float, str, NoneType}:
        return
    if isinstance(value, tuple(plain - {int, float})) or (isinstance(value, str) and value in words):
        return
    if float in plain:
        check_number(flag, value, -math.inf if minimum is None else minimum, maximum)
    elif int in plain and (str not in plain or isinstance(value, Integral)):
        check_whole(flag, value, minimum or 0)
    elif words:
        check_word(flag, value, words)
    elif bool in plain:
        check_switch(flag, value)
    else:
        raise _refusal(flag, value, "text or a whole number." if int in plain else "text.")


def union_members(annotation: Any) -> tuple[Any, ...]:
    """Return the members of a union, or the one type."""
    return get_args(annotation) if get_origin(annotation) in (Union, UnionType) else (annotation,)


def _refusal(flag: str, value: Any, wanted: str) -> InputError:
    return InputError(f"{flag} is {short_repr(value)}. Give {wanted}")


_UNITS = {"": 0, "k": 1, "m": 2, "g": 3, "t": 4, "p": 5}
_SIZE = re.compile(r"(\d+\.?\d*(?:e\d\d?)?|\.\d+)\s*([kmgtp]?)(i?)b?")


def parse_size(size: str | int | float, flag: str) -> int:
    """Return the bytes in `256MB`, `1.5 GiB` or a plain number. A kB is 1000 bytes and a KiB 1024."""
    match = _SIZE.fullmatch(str(size).strip().lower().replace("e+", "e"))
    count = int(float(match[1]) * (1024 if match[3] else 1000) ** _UNITS[match[2]]) if match else 0
    if count < 1:
        raise InputError(f"{flag} is {short_repr(size)}. Give a size above zero, such as 256MB or 2GB.")
    return count


def format_size(count: float) -> str:
    """Return a number of bytes to three digits, with its unit."""
    for unit in ("B", "kB", "MB", "GB", "TB"):
        if count < 999.5:
            return f"{count:.3g} {unit}"
        count /= 1000
    return f"{count:,.0f} PB"
