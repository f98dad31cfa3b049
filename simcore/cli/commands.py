"""The commands, with their flags and their help pages.

A command's flags come from the signature of its Python function, and its help from the
docstring and the option records.
"""

import inspect
import re
import textwrap
from collections.abc import Callable, Iterable
from dataclasses import dataclass, fields
from typing import Any, Literal, get_args, get_origin

import simcore
from simcore.errors import format_flag
from simcore.options.checks import union_members
from simcore.options.read_options import COMMON_OPTIONS, ReadOptions
from simcore.options.signatures import parse_args_section, split_docstring

SUMMARIES = {
    "compute": "compute how similar the objects are, into an HDF5 file",
    "neighbors": "list the objects most similar to one object",
    "stability": "find which measures can be trusted on a network",
    "communities": "find groups of similar objects, and how stable each one is",
    "compare": "measure how well the similarities agree between two inputs",
    "recommend": "recommend objects to users",
    "evaluate": "measure the accuracy of recommendations on held-out links",
    "advise": "find which measure and settings to use",
    "info": "show what a result file holds and how it was made",
    "verify": "check a result file against its input",
    "export": "write a result as a table, a matrix or a graph, for other tools",
    "measures": "list the measures, with their formulas",
}
_WIDTH = 100
_MARGIN = 32
_WITHOUT_TABLE = ("compute", "export")
# In Python these may be left out, for a result in memory.
_ALWAYS_GIVEN = (("compute", "output"), ("stability", "folder"), ("communities", "folder"))
_GROUP_TITLES = {
    "Controls": "Scoring",
    "Neighborhood": "Scoring",
    "Resources": "Resources",
    "ReadOptions": "Input",
}


@dataclass(frozen=True)
class Option:
    """One flag of a command. `group` is the heading under which the help shows it."""

    name: str
    default: Any
    annotation: Any
    help: str
    group: str

    @property
    def flag(self) -> str:
        """The name as it is typed, such as --top-k."""
        return format_flag(self.name)

    @property
    def types(self) -> tuple[Any, ...]:
        """The types that a value may have."""
        return union_members(self.annotation)

    @property
    def is_switch(self) -> bool:
        """Whether it is given without a value."""
        return bool in self.types

    @property
    def words(self) -> tuple[str, ...]:
        """The words that it may be set to, if it is a choice."""
        values = (word for kind in self.types if get_origin(kind) is Literal for word in get_args(kind))
        return tuple(word for word in values if isinstance(word, str))


@dataclass(frozen=True)
class Command:
    """One command, as its Python function describes it."""

    name: str
    function: Callable[..., Any]
    description: str
    example: str
    arguments: dict[str, str]
    """The help of each positional argument."""
    options: dict[str, Option]


def find_command(name: str) -> Command:
    """Return the command of this name. Only now is its function imported."""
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
    arguments, options = {}, {}
    for key, parameter in parameters.items():
        if parameter.default is parameter.empty or (name, key) in _ALWAYS_GIVEN:
            arguments[key] = helps[key]
        else:
            options[key] = Option(key, parameter.default, parameter.annotation, helps[key], groups.get(key, "Options"))
    if name not in _WITHOUT_TABLE:
        options["json"] = Option("json", False, bool, "Print a list of rows as JSON.", "Options")
    return Command(name, function, description, example, arguments, options)


def format_overview() -> str:
    """Return the text of `simcore --help`."""
    return "\n\n".join(
        [
            "simcore: how similar are the objects of a bipartite network, and can that be trusted?",
            "Usage: simcore COMMAND [arguments] [--option=value]\n"
            "       simcore COMMAND --help\n"
            "       simcore help input\n"
            "       simcore --version",
            _format_section("Commands", SUMMARIES.items(), 14),
            "Example:\n  simcore compute ratings.csv similar.h5 --top-k=100\n  simcore neighbors similar.h5 227",
        ]
    )


def format_help(command: Command) -> str:
    """Return a command's help. Of the input options it shows only the common ones."""
    arguments = {name.upper(): help for name, help in command.arguments.items()}
    parts = [
        " ".join(["Usage: simcore", command.name, *arguments, "[--option=value]"]),
        "\n\n".join(textwrap.fill(paragraph, _WIDTH) for paragraph in command.description.split("\n\n")),
        "Example:\n" + textwrap.indent(command.example, "  "),
    ]
    if arguments:
        parts.append(_format_section("Arguments", arguments.items()))
    for group in dict.fromkeys(option.group for option in command.options.values()):
        options = [option for option in command.options.values() if option.group == group]
        if group != "Input":
            parts.append(_format_options(group, options))
            continue
        common = [option for option in options if option.name in COMMON_OPTIONS]
        others = f"The other {len(options) - len(common)} input options, for formats, dates and filters"
        parts += [_format_options(group, common), f"{others}: simcore help input"]
    return "\n\n".join(parts)


def format_input_help() -> str:
    """Return the text of `simcore help input`."""
    options = [
        Option(item.name, item.default, item.type, item.metadata["help"], "Input") for item in fields(ReadOptions)
    ]
    opening = "Every command that reads a network takes these options. docs/input.md explains them."
    aliases = "--user, --object, --rating and --time may also be written --user-column, --object-column and so on."
    return "\n\n".join([opening, _format_options("Input", options), aliases])


def _format_options(title: str, options: Iterable[Option]) -> str:
    return _format_section(title, [(_format_flag_with_default(option), option.help) for option in options])


def _format_flag_with_default(option: Option) -> str:
    if option.is_switch:
        return option.flag
    value = "..." if option.default is None else option.default
    if option.words:
        value = "|".join(sorted(option.words, key=lambda word: word != option.default))
    return f"{option.flag}={value:g}" if isinstance(value, float) else f"{option.flag}={value}"


def _format_section(title: str, entries: Iterable[tuple[str, str]], margin: int = _MARGIN) -> str:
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
