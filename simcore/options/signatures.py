"""Gives a public function the fields of the shared option records as keyword arguments."""

import functools
import inspect
from collections.abc import Callable, Iterator
from dataclasses import fields
from typing import Any, TypeVar, cast

import numpy as np

from simcore.errors import InputError, suggestion

Function = TypeVar("Function", bound=Callable[..., Any])


def with_options(*records: type) -> Callable[[Function], Function]:
    """The function takes them as **options. `help()` and the command line then show each by name."""

    def decorate(function: Function) -> Function:
        signature = inspect.signature(function)
        parameters = {name: each for name, each in signature.parameters.items() if each.kind != each.VAR_KEYWORD}
        for field in (each for record in records for each in fields(record)):
            keyword = inspect.Parameter.KEYWORD_ONLY
            parameters[field.name] = inspect.Parameter(
                field.name, keyword, default=field.default, annotation=field.type
            )

        @functools.wraps(function)
        def checked(*arguments: Any, **options: Any) -> Any:
            for name in options.keys() - parameters.keys():
                raise InputError(f"{function.__name__} has no option {name!r}.{suggestion(name, parameters)}")
            return function(*map(_plain, arguments), **{name: _plain(value) for name, value in options.items()})

        vars(checked).update(__signature__=signature.replace(parameters=list(parameters.values())), records=records)
        return cast(Function, checked)

    return decorate


def _plain(value: Any) -> Any:
    """NumPy's scalars overflow and are no bools, and an iterator can be read only once."""
    if isinstance(value, np.generic):
        return value.item()
    return list(value) if isinstance(value, Iterator) and not hasattr(value, "read") else value


def records_from(options: dict[str, Any], *records: type) -> list[Any]:
    """Each record, made of the options that are its fields, and so checked."""
    return [
        record(**{each.name: options[each.name] for each in fields(record) if each.name in options})
        for record in records
    ]
