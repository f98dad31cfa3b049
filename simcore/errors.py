"""The errors that simcore raises on purpose, and their wording.

Messages are written with the command line's `--top-k`. In Python they read `top_k`.
"""

import difflib
import re
import reprlib
from collections.abc import Iterable

_MAX_VALUE_LENGTH = 80
_MAX_MESSAGE_LENGTH = 2000

SWITCHES = "exact exact_ids fill filters force include_seen one_mode ranking transpose trust undirected with_names"
"""The options that take no value. In Python they read `force=True`. A test holds this list to the signatures."""

# What `flags_to_keywords` looks for: the first two stay as they are.
_QUOTED = r"""(?<!\w)'(?:[^'\\\n]|\\.)*'|(?<!\w)"(?:[^"\\\n]|\\.)*"|`[^`\n]*`"""
_COMMAND = r"(?:(?<=:\s)|(?<=\s\s))simcore [a-z]+ .*"
_FLAG = r"""(?<![^\s(])--(?P<name>[a-z]+(?:-[a-z\d]+)*)(?:=(?P<value>[^\s'"]*[^\s'".,;:)]))?(?=[.,;:)]*(?:\s|$)|=)"""


class SimcoreError(Exception):
    """A job could not be finished. The message says why; the command line exits with 1."""

    def __init__(self, message: str = "") -> None:
        # For values that did not pass through `short_repr`, such as a path or a library's own message.
        brief = re.sub(r"\S{400,}", lambda word: _shorten(word[0], 200), _shorten(message, _MAX_MESSAGE_LENGTH))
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
    """Return a value as a message shows it: its `repr`, on one line, without the middle if it is long."""
    brief = reprlib.Repr()
    brief.maxstring = brief.maxother = _MAX_VALUE_LENGTH
    return _shorten(re.sub(r"\n\s*", " ", brief.repr(value)), _MAX_VALUE_LENGTH)


def suggest_nearest(typed: str, known: Iterable[str]) -> str:
    """Return a sentence, led by a space, that names the nearest known word. It is empty where none is near."""
    nearest = difflib.get_close_matches(typed[:_MAX_MESSAGE_LENGTH], list(known), n=1, cutoff=0.5)
    return f" Did you mean {short_repr(nearest[0])}?" if nearest else ""


def format_flag(name: str) -> str:
    """Return an option's name as the command line spells it."""
    return "--" + name.replace("_", "-")


def flags_to_keywords(message: str) -> str:
    """Rewrite flags as keyword arguments. Quoted values and whole commands stay as they are."""
    return re.sub(f"{_QUOTED}|{_COMMAND}|{_FLAG}", _as_keyword, message)


def _as_keyword(match: re.Match[str]) -> str:
    if match["name"] in (None, "help", "json"):
        return match[0]
    name = match["name"].replace("-", "_")
    value = match["value"]
    if value is not None:
        if value in ("true", "false"):
            return f"{name}={value.title()}"
        is_bare = re.fullmatch(r"-?[\d.]+(e[-+]?\d+)?|[A-Z]+", value)  # a number, or a placeholder such as K
        return f"{name}={value if is_bare else repr(value)}"
    if match.string.startswith((" is ", "="), match.end()):
        return name
    if name in SWITCHES.split():
        return f"{name}=True"
    return name if "_" in name or not match.start() else f"`{name}`"  # "with time" would read as prose


def _shorten(text: str, length: int) -> str:
    return text if len(text) <= length else f"{text[: length // 2 - 1]}...{text[2 - length // 2 :]}"
