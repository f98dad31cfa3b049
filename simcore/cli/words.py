"""Lets Fire bind the typed words to a command's parameters. Nothing runs until all of them have passed."""

import re
from itertools import pairwise
from typing import Any

import fire

from simcore.cli.commands import Command, Option
from simcore.errors import InputError, shortened, suggestion

_TRUTHS = dict.fromkeys(["true", "yes", "on", "1"], True) | dict.fromkeys(["false", "no", "off", "0"], False)
# No typed word can hold this, so `-` stays a file name.
_NO_SEPARATOR = "\0"


def bind(command: Command, words: list[str]) -> tuple[list[str], dict[str, Any]]:
    """The positional arguments as typed, and the options converted."""
    flags, arguments = _flags_and_arguments(command, words)
    typed: dict[str, str] = {}

    @fire.decorators.SetParseFn(str)
    def collect(**options: str) -> None:
        typed.update(options)

    fire.Fire(collect, [*flags, "--", f"--separator={_NO_SEPARATOR}"], f"simcore {command.name}")
    for place, name in enumerate(command.arguments):
        if name in typed:
            arguments.insert(place, typed.pop(name))
    if len(arguments) != len(command.arguments):
        needs = " ".join(command.arguments).upper() or "no arguments"
        given = ", ".join([*map(shortened, arguments[:4]), *(["..."] if arguments[4:] else [])]) or "none"
        raise InputError(
            f"{command.name} takes {needs}, and was given {given}. Options are written --name=value, "
            f"and text with spaces, or a pattern such as 'logs/*.csv', needs quotes. "
            f"See simcore {command.name} --help."
        )
    return arguments, {name: _converted(command.options[name], text) for name, text in typed.items()}


def _flags_and_arguments(command: Command, words: list[str]) -> tuple[list[str], list[str]]:
    """Every flag as --name=value: Fire would give a switch the next word, and a missing value `True`."""
    flags: dict[str, str] = {}
    arguments: list[str] = []
    _refuse_spaced_switches(command, words)
    rest = iter(words)
    for word in rest:
        if word == "--":
            arguments += rest
        elif not re.match(r"--|-[a-zA-Z]", word):
            arguments.append(word)
        else:
            typed, has_value, value = word.partition("=")
            name = typed.lstrip("-").replace("-", "_")
            option = command.options.get(name)
            if option is None and name not in command.arguments:
                near = suggestion("--" + typed.lstrip("-"), [each.flag for each in command.options.values()])
                raise InputError(f"{command.name} has no option {typed}.{near} See simcore {command.name} --help.")
            if not has_value:
                value = "true" if option and bool in option.kinds else next(rest, "--")
                if value.startswith("--"):
                    raise InputError(f"{typed} needs a value, as in {typed}=VALUE.")
            if flags.setdefault(name, value) != value:
                raise InputError(
                    f"{typed} is given twice, as {shortened(flags[name])} and {shortened(value)}. Give it once."
                )
    return [f"--{name}={value}" for name, value in flags.items()], arguments


def _refuse_spaced_switches(command: Command, words: list[str]) -> None:
    """In `--trust false` the switch is on, and `false` would name a file. Only an id may be such a word."""
    for word, following in pairwise(words):
        option = command.options.get(word.lstrip("-").replace("-", "_")) if word.startswith("-") else None
        if option and bool in option.kinds and following.lower() in _TRUTHS and "id" not in command.arguments:
            raise InputError(
                f"{option.flag} is a switch, so the {shortened(following)} after it would be taken for a file. "
                f"Write {option.flag}={following}; or ./{following} if it is a file."
            )


def _converted(option: Option, text: str) -> Any:
    kinds = option.kinds
    if bool in kinds:
        if text.lower() not in _TRUTHS:
            raise InputError(f"{option.flag} is {shortened(text)}. Give true or false, or the flag alone.")
        return _TRUTHS[text.lower()]
    if str in kinds or not (int in kinds or float in kinds):
        return text
    try:
        if float in kinds:
            return float(text)
        return int(float(text)) if "e" in text and float(text).is_integer() else int(text)
    except ValueError:
        raise InputError(
            f"{option.flag} is {shortened(text)}. Give a {'' if float in kinds else 'whole '}number."
        ) from None
