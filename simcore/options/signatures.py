"""Gives a public function the fields of option records as keyword arguments, and reads its docstring.

The command line's help, the typing stub and the reference are all made from the signature and the docstring.
"""

import functools
import inspect
import re
import textwrap
from collections.abc import Callable, Container, Iterator, Mapping
from dataclasses import fields
from typing import Any, Literal, TypeVar, cast, get_origin

from simcore.errors import InputError, flags_to_keywords, format_flag, suggest_nearest
from simcore.options.checks import check_typed, union_members

Function = TypeVar("Function", bound=Callable[..., Any])

ALIASES = {
    "measure": "measures",
    "measures": "measure",
    "user_column": "user",
    "object_column": "object",
    "rating_column": "rating",
    "time_column": "time",
    "compared_objects": "objects",
}
"""Further names, for options whose own are easily mixed up."""


def with_options(*records: type) -> Callable[[Function], Function]:
    """Return a decorator for a function that takes the records' fields as **options.

    The function's signature and docstring then show each by name. Unknown keywords and bad switches are refused.
    """

    def decorate(function: Function) -> Function:
        signature = inspect.signature(function)
        parameters = {name: own for name, own in signature.parameters.items() if own.kind != own.VAR_KEYWORD}
        choices = {name: own.annotation for name, own in parameters.items() if _is_choice(own.annotation)}
        shared = [field for record in records for field in fields(record) if field.name not in parameters]
        for field in shared:
            kind = inspect.Parameter.KEYWORD_ONLY
            parameters[field.name] = inspect.Parameter(field.name, kind, default=field.default, annotation=field.type)

        @functools.wraps(function)
        def checked(*arguments: Any, **given: Any) -> Any:
            options = {}
            for typed, value in given.items():
                name = resolve_alias(typed, parameters)
                if name not in parameters:
                    raise InputError(f"{function.__name__} has no option {name!r}.{suggest_nearest(name, parameters)}")
                if name != typed and (name in given or name in list(parameters)[: len(arguments)]):
                    raise InputError(f"{typed} is another name for {name}. Give only one of them.")
                options[name] = _to_plain(value)
                if name in choices:  # force="no" would be taken for yes
                    check_typed(format_flag(name), options[name], choices[name])
            return function(*map(_to_plain, arguments), **options)

        described = "".join(f"\n    {field.name}: {field.metadata['help']}" for field in shared)
        text = re.sub(r"^Args:(\n    .*)*", lambda own: own[0] + described, inspect.getdoc(function) or "", flags=re.M)
        checked.__doc__ = flags_to_keywords(text)
        vars(checked).update(__signature__=signature.replace(parameters=list(parameters.values())), records=records)
        return cast(Function, checked)

    return decorate


def resolve_alias(name: str, known: Container[str]) -> str:
    """Return the known option that a name stands for, or else the name itself."""
    return ALIASES[name] if name not in known and ALIASES.get(name, name) in known else name


def _is_choice(annotation: Any) -> bool:
    return annotation is bool or any(get_origin(kind) is Literal for kind in union_members(annotation))


def _to_plain(value: Any) -> Any:
    """Convert NumPy's scalars, which overflow and are no bools, and iterators, which can be read only once."""
    import numpy as np  # not at the top, so that --help starts without it

    if isinstance(value, np.generic):
        return value.item() if not isinstance(value, np.datetime64) else str(value)
    is_stream = hasattr(value, "read") or hasattr(value, "__arrow_c_stream__")
    return list(value) if isinstance(value, Iterator) and not is_stream else value


def make_records(options: Mapping[str, Any], *records: type) -> list[Any]:
    """Return each record, made of the options that are its fields, and so checked."""
    return [
        record(**{each.name: options[each.name] for each in fields(record) if each.name in options})
        for record in records
    ]


def split_docstring(docstring: str | None) -> tuple[str, dict[str, str]]:
    """Return the opening text, and what stands under each heading such as `Args:`."""
    description, *parts = re.split(r"^([A-Z][a-z]+):\n", inspect.cleandoc(docstring or ""), flags=re.M)
    texts = (textwrap.dedent(text).strip() for text in parts[1::2])
    return description.strip(), dict(zip(parts[::2], texts, strict=True))


def parse_args_section(section: str) -> dict[str, str]:
    """Return the entries of an `Args:` section by name."""
    return {name: " ".join(text.split()) for name, text in re.findall(r"^(\w+): (.*(?:\n {4}.*)*)", section, re.M)}
