"""The errors that simcore raises on purpose, and their wording.

Messages are written with the command line's `--top-k`. In Python they read `top_k`.
"""

import difflib
import re
import reprlib
from collections.abc import Iterable

_LONGEST_VALUE, _LONGEST_MESSAGE = 80, 2000
_SWITCHES = "force one_mode transpose ranking exact_ids with_names trust fill include_seen undirected"
_QUOTED = r"""(?<!\w)'(?:[^'\\\n]|\\.)*'|(?<!\w)"(?:[^"\\\n]|\\.)*"|`[^`\n]*`"""
_COMMAND = r"(?:(?<=:\s)|(?<=\s\s))simcore [a-z]+ .*"
_FLAG = r"""(?<![^\s(])--(?P<name>[a-z]+(?:-[a-z\d]+)*)(?:=(?P<value>[^\s'"]*[^\s'".,;:)]))?(?=[.,;:)]*(?:\s|$)|=)"""


class SimcoreError(Exception):
    """A job could not be finished. The message says why; the command line exits with 1."""

    def __init__(self, message: str = "") -> None:
        # For values that did not pass through `shortened`, such as a path or a library's own message.
        brief = re.sub(r"\S{400,}", lambda word: _cut(word[0], 200), _cut(message, _LONGEST_MESSAGE))
        super().__init__(brief)

    @property
    def message(self) -> str:
        """As the command line shows it. Use this to quote one error in another."""
        return str(self.args[0])

    def __str__(self) -> str:
        return flags_to_keywords(self.message)


class InputError(SimcoreError, ValueError):
    """Bad input or usage. The message gives place, value and remedy; the command line exits with 2."""


def short_repr(value: object) -> str:
    """Any value as a message shows it: its `repr`, on one line, without the middle if it is long."""
    brief = reprlib.Repr()
    brief.maxstring = brief.maxother = _LONGEST_VALUE
    return _cut(re.sub(r"\n\s*", " ", brief.repr(value)), _LONGEST_VALUE)


def suggest_nearest(typed: str, known: Iterable[str]) -> str:
    """A sentence, led by a space, that names the nearest known word. Empty where none is near."""
    nearest = difflib.get_close_matches(typed[:_LONGEST_MESSAGE], list(known), n=1, cutoff=0.5)
    return f" Did you mean {short_repr(nearest[0])}?" if nearest else ""


def format_flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def flags_to_keywords(message: str) -> str:
    """Flags as keyword arguments. Quoted values, and commands in backticks or after a colon, stay as they are."""
    return re.sub(f"{_QUOTED}|{_COMMAND}|{_FLAG}", _as_keyword, message)


def _as_keyword(match: re.Match[str]) -> str:
    if match["name"] in (None, "help", "json"):
        return match[0]
    name, value, rest = match["name"].replace("-", "_"), match["value"], match.string[match.end() :]
    if value is not None:
        if value in ("true", "false"):
            return f"{name}={value.title()}"
        is_bare = re.fullmatch(r"-?[\d.]+(e[-+]?\d+)?|[A-Z]+", value)  # a number, or a placeholder such as K
        return f"{name}={value if is_bare else repr(value)}"
    if rest.startswith((" is ", "=")):
        return name
    if name in _SWITCHES.split():
        return f"{name}=True"
    return name if "_" in name or not match.start() else f"`{name}`"  # "with time" would read as prose


def _cut(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[: most // 2 - 1]}...{text[2 - most // 2 :]}"
