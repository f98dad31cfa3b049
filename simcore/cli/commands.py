"""Each command is the Python function of its name. Its flags and help come from the signature and docstring.

Lets Fire bind the typed words to a command's parameters. Nothing runs until all of them have passed.

Help pages.
"""

import inspect
import re
import textwrap
from collections.abc import Callable, Iterable
from dataclasses import dataclass, fields
from itertools import pairwise
from typing import Any, Literal, get_args, get_origin

import simcore
from simcore.errors import InputError, format_flag, short_repr, suggest_nearest
from simcore.options.checks import union_members
from simcore.options.signatures import parse_args_section, split_docstring

SUMMARIES = {
    "compute": "compute how similar the objects are, into an HDF5 file",
    "neighbors": "list the objects most similar to one object",
    "stability": "find which measures can be trusted on a network",
    "compare": "measure how well the similarities agree between two inputs",
    "recommend": "recommend objects to users",
    "evaluate": "measure the accuracy of recommendations on held-out links",
    "advise": "find which measure and settings to use",
    "info": "show what a result file holds and how it was made",
    "verify": "check a result file against its input",
    "export": "write a result as CSV, Parquet, Matrix Market, .npz or GraphML",
    "measures": "list the measures, with their formulas",
}
_WITHOUT_TABLE = ("compute", "export")
# In Python these may be left out, for a result in memory.
_ALWAYS_GIVEN = (("compute", "output"), ("stability", "folder"))
_GROUP_TITLES = {
    "Controls": "Scoring",
    "Neighborhood": "Scoring",
    "Resources": "Resources",
    "ReadOptions": "Input",
}


@dataclass(frozen=True)
class Option:
    name: str
    default: Any
    annotation: Any
    help: str
    group: str

    @property
    def flag(self) -> str:
        return format_flag(self.name)

    @property
    def kinds(self) -> tuple[Any, ...]:
        """The types that a value may have."""
        return union_members(self.annotation)

    @property
    def words(self) -> tuple[str, ...]:
        values = (word for kind in self.kinds if get_origin(kind) is Literal for word in get_args(kind))
        return tuple(word for word in values if isinstance(word, str))


@dataclass(frozen=True)
class Command:
    name: str
    function: Callable[..., Any]
    description: str
    example: str
    arguments: dict[str, str]
    """The help of each positional argument."""
    options: dict[str, Option]


def find_command(name: str) -> Command:
    function = getattr(simcore, name)
    description, sections = split_docstring(inspect.unwrap(function).__doc__)
    helps = parse_args_section(sections.get("Args", ""))
    example = "\n".join(re.findall(r"^(?:\$ )?(simcore .*)", sections.get("Example", ""), re.M))
    groups = {}
    for record in getattr(function, "records", ()):
        for field in fields(record):
            helps.setdefault(field.name, field.metadata["help"])
            groups[field.name] = _GROUP_TITLES.get(record.__name__, "Options")
    parameters = inspect.signature(function).parameters
    options = {
        each: Option(each, parameter.default, parameter.annotation, helps[each], groups.get(each, "Options"))
        for each, parameter in parameters.items()
        if parameter.default is not parameter.empty and (name, each) not in _ALWAYS_GIVEN
    }
    if name not in _WITHOUT_TABLE:
        options["json"] = Option("json", False, bool, "Print a list of rows as JSON.", "Options")
    arguments = {each: helps[each] for each in parameters if each not in options}
    return Command(name, function, description, example, arguments, options)


_TRUTHS = dict.fromkeys(["true", "yes", "on", "1"], True) | dict.fromkeys(["false", "no", "off", "0"], False)
# No typed word can hold this, so `-` stays a file name.
_NO_SEPARATOR = "\0"


def bind_arguments(command: Command, words: list[str]) -> tuple[list[str], dict[str, Any]]:
    """The positional arguments as typed, and the options converted."""
    import fire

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
        given = ", ".join([*map(short_repr, arguments[:4]), *(["..."] if arguments[4:] else [])]) or "none"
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
                near = suggest_nearest("--" + typed.lstrip("-"), [each.flag for each in command.options.values()])
                raise InputError(f"{command.name} has no option {typed}.{near} See simcore {command.name} --help.")
            if not has_value:
                value = "true" if option and bool in option.kinds else next(rest, "--")
                if value.startswith("--"):
                    raise InputError(f"{typed} needs a value, as in {typed}=VALUE.")
            if flags.setdefault(name, value) != value:
                raise InputError(
                    f"{typed} is given twice, as {short_repr(flags[name])} and {short_repr(value)}. Give it once."
                )
    return [f"--{name}={value}" for name, value in flags.items()], arguments


def _refuse_spaced_switches(command: Command, words: list[str]) -> None:
    """In `--trust false` the switch is on, and `false` would name a file. Only an id may be such a word."""
    for word, following in pairwise(words):
        option = command.options.get(word.lstrip("-").replace("-", "_")) if word.startswith("-") else None
        if option and bool in option.kinds and following.lower() in _TRUTHS and "id" not in command.arguments:
            raise InputError(
                f"{option.flag} is a switch, so the {short_repr(following)} after it would be taken for a file. "
                f"Write {option.flag}={following}; or ./{following} if it is a file."
            )


def _converted(option: Option, text: str) -> Any:
    kinds = option.kinds
    if bool in kinds:
        if text.lower() not in _TRUTHS:
            raise InputError(f"{option.flag} is {short_repr(text)}. Give true or false, or the flag alone.")
        return _TRUTHS[text.lower()]
    if str in kinds or not (int in kinds or float in kinds):
        return text
    try:
        if float in kinds:
            return float(text)
        return int(float(text)) if "e" in text and float(text).is_integer() else int(text)
    except ValueError:
        raise InputError(
            f"{option.flag} is {short_repr(text)}. Give a {'' if float in kinds else 'whole '}number."
        ) from None


_WIDTH, _MARGIN = 100, 32


def format_overview() -> str:
    return "\n\n".join(
        [
            "simcore: how similar are the objects of a bipartite network, and can that be trusted?",
            "Usage: simcore COMMAND [arguments] [--option=value]\n"
            "       simcore COMMAND --help\n"
            "       simcore --version",
            _section("Commands", SUMMARIES.items(), 14),
            "Example:\n  simcore compute ratings.csv similar.h5 --top-k=100\n  simcore neighbors similar.h5 227",
        ]
    )


def format_help(command: Command) -> str:
    arguments = {name.upper(): help for name, help in command.arguments.items()}
    parts = [
        " ".join(["Usage: simcore", command.name, *arguments, "[--option=value]"]),
        "\n\n".join(textwrap.fill(paragraph, _WIDTH) for paragraph in command.description.split("\n\n")),
        "Example:\n" + textwrap.indent(command.example, "  "),
    ]
    if arguments:
        parts.append(_section("Arguments", arguments.items()))
    for group in dict.fromkeys(option.group for option in command.options.values()):
        options = [option for option in command.options.values() if option.group == group]
        parts.append(_section(group, [(_spelling(option), option.help) for option in options]))
    return "\n\n".join(parts)


def _spelling(option: Option) -> str:
    """The flag with its default first."""
    if bool in option.kinds:
        return option.flag
    if option.words:
        return f"{option.flag}={'|'.join(sorted(option.words, key=lambda word: word != option.default))}"
    if option.default is None:
        return f"{option.flag}=..."
    return (
        f"{option.flag}={option.default:g}" if isinstance(option.default, float) else f"{option.flag}={option.default}"
    )


def _section(title: str, entries: Iterable[tuple[str, str]], margin: int = _MARGIN) -> str:
    lines = [f"{title}:"]
    for name, help in entries:
        lead = f"  {name}  "
        if len(lead) > margin:
            lines.append(lead.rstrip())
            lead = ""
        lines += textwrap.wrap(
            help,
            _WIDTH,
            initial_indent=lead.ljust(margin),
            subsequent_indent=" " * margin,
            break_on_hyphens=False,
        )
    return "\n".join(lines)
