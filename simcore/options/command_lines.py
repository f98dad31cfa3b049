"""Writes a simcore command as the user would type it, quoted for the shell of this system."""

import re
import shlex
import sys
from collections.abc import Mapping, Sequence

from simcore.errors import format_flag


def format_command(name: str, paths: Sequence[str], options: Mapping[str, object]) -> str:
    """Return the command line. Options that have no spelling there, such as None or a data frame, are left out."""
    words = ["simcore", name]
    words += [f"./{path}" if path.startswith("-") and path != "-" else path for path in paths]
    for option, value in options.items():
        if value is True:
            words.append(format_flag(option))
        elif isinstance(value, float):
            words.append(f"{format_flag(option)}={value!r}".removesuffix(".0"))
        elif isinstance(value, str | int):
            words.append(f"{format_flag(option)}={value}")
    return " ".join(map(_quote_for_cmd if sys.platform == "win32" else shlex.quote, words))


def _quote_for_cmd(word: str) -> str:
    """Quote a word for cmd.exe, which keeps single quotes, and expands %NAME% even inside double quotes."""
    if re.fullmatch(r"[\w@+=:./\\-]+", word):
        return word
    # A program reads a backslash before a quote as an escape, so those are doubled.
    escaped = re.sub(r'(\\+)(?=["%]|$)', r"\1\1", word)
    return '"' + escaped.replace('"', '""').replace("%", '"^%"') + '"'
