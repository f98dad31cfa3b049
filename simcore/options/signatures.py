"""Gives a public function the fields of the shared option records as keyword arguments.

Reads a public docstring, for the command line's help and the API reference.
"""

import functools
import inspect
import re
import textwrap
from collections.abc import Callable, Iterator, Mapping
from dataclasses import fields
from typing import Any, Literal, TypeVar, cast, get_origin

import numpy as np

from simcore.errors import InputError, flags_to_keywords, format_flag, suggest_nearest
from simcore.options.checks import check_typed, union_members

Function = TypeVar("Function", bound=Callable[..., Any])


def with_options(*records: type) -> Callable[[Function], Function]:
    """The function takes them as **options. `help()`, the command line and the typing stub show each by name."""

    def decorate(function: Function) -> Function:
        signature = inspect.signature(function)
        parameters = {name: each for name, each in signature.parameters.items() if each.kind != each.VAR_KEYWORD}
        switches = {name: each.annotation for name, each in parameters.items() if _is_choice(each.annotation)}
        shared = [each for record in records for each in fields(record) if each.name not in parameters]
        for field in shared:
            keyword = inspect.Parameter.KEYWORD_ONLY
            parameters[field.name] = inspect.Parameter(
                field.name, keyword, default=field.default, annotation=field.type
            )

        @functools.wraps(function)
        def checked(*arguments: Any, **given: Any) -> Any:
            options = {name: _plain(value) for name, value in given.items()}
            for name in options.keys() - parameters.keys():
                raise InputError(f"{function.__name__} has no option {name!r}.{suggest_nearest(name, parameters)}")
            for name in options.keys() & switches.keys():  # force="no" would be taken for yes
                check_typed(format_flag(name), options[name], switches[name])
            return function(*map(_plain, arguments), **options)

        described = "".join(f"\n    {field.name}: {field.metadata['help']}" for field in shared)
        text = re.sub(r"^Args:(\n    .*)*", lambda own: own[0] + described, inspect.getdoc(function) or "", flags=re.M)
        checked.__doc__ = flags_to_keywords(text)
        vars(checked).update(__signature__=signature.replace(parameters=list(parameters.values())), records=records)
        return cast(Function, checked)

    return decorate


def _is_choice(annotation: Any) -> bool:
    return annotation is bool or any(get_origin(kind) is Literal for kind in union_members(annotation))


def _plain(value: Any) -> Any:
    """NumPy's scalars overflow and are no bools, and an iterator can be read only once."""
    if isinstance(value, np.generic):
        return value.item() if not isinstance(value, np.datetime64) else str(value)
    is_stream = hasattr(value, "read") or hasattr(value, "__arrow_c_stream__")
    return list(value) if isinstance(value, Iterator) and not is_stream else value


def make_records(options: Mapping[str, Any], *records: type) -> list[Any]:
    """Each record, made of the options that are its fields, and so checked."""
    return [
        record(**{each.name: options[each.name] for each in fields(record) if each.name in options})
        for record in records
    ]


def split_docstring(docstring: str | None) -> tuple[str, dict[str, str]]:
    """The opening text, and what stands under each heading such as `Args:`."""
    description, *parts = re.split(r"^([A-Z][a-z]+):\n", inspect.cleandoc(docstring or ""), flags=re.M)
    texts = (textwrap.dedent(text).strip() for text in parts[1::2])
    return description.strip(), dict(zip(parts[::2], texts, strict=True))


def parse_args_section(section: str) -> dict[str, str]:
    """The entries of an `Args:` section."""
    return {name: " ".join(text.split()) for name, text in re.findall(r"^(\w+): (.*(?:\n {4}.*)*)", section, re.M)}
