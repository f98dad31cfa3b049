"""Checks of option values, with errors that give the allowed range."""

import math
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any

from simcore.errors import InputError, suggestion


def check_whole(flag: str, value: Any, least: int = 1) -> None:
    if isinstance(value, bool) or not isinstance(value, Integral) or not least <= int(value) < 2**63:
        raise InputError(f"{flag} is {value!r}. Give a whole number from {least} up.")


def check_number(flag: str, value: Any, least: float = -math.inf, most: float = math.inf) -> None:
    if isinstance(value, Real) and math.isfinite(value) and least <= float(value) <= most:
        return
    span = f" from {least:g}" if least > -math.inf else ""
    span += f" to {most:g}" if most < math.inf else " up" if span else ""
    raise InputError(f"{flag} is {value!r}. Give a number{span}.")


def check_word(flag: str, value: Any, words: Collection[str]) -> None:
    if value not in words:
        raise InputError(f"{flag} is {value!r}. Give one of {', '.join(words)}.{suggestion(str(value), words)}")
