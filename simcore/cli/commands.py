"""Each command is the Python function of its name. Its flags and help come from the signature and docstring."""

import inspect
import re
from collections.abc import Callable
from dataclasses import dataclass, fields
from typing import Any, Literal, get_args, get_origin

import simcore
from simcore.errors import flag
from simcore.options.checks import kinds_of
from simcore.options.docstrings import described, sections_of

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
        return flag(self.name)

    @property
    def kinds(self) -> tuple[Any, ...]:
        """The types that a value may have."""
        return kinds_of(self.annotation)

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


def command_called(name: str) -> Command:
    function = getattr(simcore, name)
    description, sections = sections_of(inspect.unwrap(function).__doc__)
    helps = described(sections.get("Args", ""))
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
