"""Has Fire bind a command line to the parameters of its command, and call it.

Fire would call a function first and complain of unknown flags afterwards, and it would give a switch the next word as
its value. So the words are checked first, and every flag is rewritten as --name=value.
"""

import inspect
import re
from collections.abc import Callable
from functools import partial
from itertools import pairwise
from typing import Any

import fire

from simcore.cli.commands import Command, Option
from simcore.errors import InputError, short_repr, suggest_nearest
from simcore.options.signatures import resolve_alias

_TRUTHS = dict.fromkeys(["true", "yes", "on", "1"], True) | dict.fromkeys(["false", "no", "off", "0"], False)
_FLAG = re.compile(r"--|-[a-zA-Z]")
# Fire's own separator is `-`, which must stay a file name. No typed word can hold this one.
_FIRE_SETTINGS = ["--", "--separator=\0"]


def call_with_fire(command: Command, words: list[str], function: Callable[..., None]) -> None:
    """Call `function` with the command's arguments as typed, and with the options that were given, converted."""
    flags, arguments = _split_words(command, words)
    unnamed = [name for name in command.arguments if name not in flags]
    if len(arguments) != len(unnamed):
        raise _argument_count_error(
            command, [*(flags[name] for name in command.arguments if name in flags), *arguments]
        )
    # An argument after `--` may look like a flag, and Fire takes such a one only by name.
    flags |= {name: word for name, word in zip(unnamed, arguments, strict=True) if _FLAG.match(word)}
    fire_words = [word for word in arguments if not _FLAG.match(word)]
    fire_words += [f"--{name}={value}" for name, value in flags.items()]

    @fire.decorators.SetParseFn(str)  # by default, Fire would read the id 007 or 1e3 as a number
    @fire.decorators.SetParseFns(**{name: partial(_convert, option) for name, option in command.options.items()})
    def call(*arguments: str, **options: Any) -> None:
        function(*arguments, **options)

    parameters = [inspect.Parameter(name, inspect.Parameter.POSITIONAL_OR_KEYWORD) for name in command.arguments]
    for option in command.options.values():
        parameters.append(inspect.Parameter(option.name, inspect.Parameter.KEYWORD_ONLY, default=option.default))
    vars(call)["__signature__"] = inspect.Signature(parameters)
    fire.Fire(call, fire_words + _FIRE_SETTINGS, f"simcore {command.name}")


def _split_words(command: Command, words: list[str]) -> tuple[dict[str, str], list[str]]:
    """Return the value of each flag by the name of its parameter, and the positional arguments."""
    _refuse_spaced_switches(command, words)
    flags: dict[str, str] = {}
    arguments: list[str] = []
    remaining = iter(words)
    for word in remaining:
        if word == "--":
            arguments += remaining
            break
        if not _FLAG.match(word):
            arguments.append(word)
            continue
        typed, has_value, value = word.partition("=")
        name = resolve_alias(typed.lstrip("-").replace("-", "_"), command.options)
        option = command.options.get(name)
        if option is None and name not in command.arguments:
            nearest = suggest_nearest("--" + typed.lstrip("-"), [known.flag for known in command.options.values()])
            raise InputError(f"{command.name} has no option {typed}.{nearest} See simcore {command.name} --help.")
        if not has_value:
            value = "true" if option and option.is_switch else next(remaining, "--")
            if value.startswith("--"):
                raise InputError(f"{typed} needs a value, as in {typed}=VALUE.")
        if flags.setdefault(name, value) != value:
            both = f"{short_repr(flags[name])} and {short_repr(value)}"
            raise InputError(f"{typed} is given twice, as {both}. Give it once.")
    return flags, arguments


def _refuse_spaced_switches(command: Command, words: list[str]) -> None:
    """In `--trust false` the switch is on, and `false` would name a file. Only an id may be such a word."""
    for word, following in pairwise(words):
        option = command.options.get(word.lstrip("-").replace("-", "_")) if word.startswith("-") else None
        if option and option.is_switch and following.lower() in _TRUTHS and "id" not in command.arguments:
            raise InputError(
                f"{option.flag} is a switch, so the {short_repr(following)} after it would be taken for a file. "
                f"Write {option.flag}={following}; or ./{following} if it is a file."
            )


def _argument_count_error(command: Command, arguments: list[str]) -> InputError:
    needed = " ".join(command.arguments).upper() or "no arguments"
    if len(arguments) < len(command.arguments):
        missing = " ".join(list(command.arguments)[len(arguments) :]).upper()
        return InputError(
            f"{command.name} takes {needed}, and {missing} is missing. See simcore {command.name} --help."
        )
    given = ", ".join(map(short_repr, arguments[:4]))
    if len(arguments) > 4:
        given += ", ..."
    return InputError(
        f"{command.name} takes {needed}, and was given {given}. Options are written --name=value, "
        f"and text with spaces, or a pattern such as 'logs/*.csv', needs quotes. See simcore {command.name} --help."
    )


def _convert(option: Option, text: str) -> Any:
    """Return a flag's value as the type that its parameter takes."""
    types = option.types
    if option.is_switch:
        if text.lower() not in _TRUTHS:
            raise InputError(f"{option.flag} is {short_repr(text)}. Give true or false, or the flag alone.")
        return _TRUTHS[text.lower()]
    if str in types or not (int in types or float in types):
        return text
    try:
        if float in types:
            return float(text)
        return int(float(text)) if "e" in text and float(text).is_integer() else int(text)
    except ValueError:
        wanted = "a number" if float in types else "a whole number"
        raise InputError(f"{option.flag} is {short_repr(text)}. Give {wanted}.") from None
