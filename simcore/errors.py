"""The errors that simcore raises on purpose."""

import difflib
from collections.abc import Iterable


class SimcoreError(Exception):
    """A job could not be finished. The message says why; the command line exits with 1."""


class InputError(SimcoreError, ValueError):
    """Bad input or usage. The message gives place, value and remedy; the command line exits with 2."""


def suggestion(typed: str, known: Iterable[str]) -> str:
    """A sentence, led by a space, that names the nearest known word. Empty where none is near."""
    nearest = difflib.get_close_matches(typed, list(known), n=1, cutoff=0.5)
    return f" Did you mean {nearest[0]!r}?" if nearest else ""
