"""What a caller may say about an input."""

import math
import numbers
import os
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from datetime import date
from typing import Any, Literal, Protocol, get_args, get_origin

from simcore.errors import InputError, suggestion

TEXT_OPTIONS = "delimiter skip_lines sheet"
GRID_OPTIONS = "user object rating time header decimal date_order skip_cells list_separator missing"


class Frame(Protocol):
    """A pandas, Polars or Arrow table, or a pandas Series."""

    @property
    def shape(self) -> tuple[int, ...]: ...


def _option(default: Any, help: str, compare: bool = True) -> Any:
    return field(default=default, metadata={"help": help}, compare=compare)


@dataclass(frozen=True)
class ReadOptions:
    """None leaves a choice to the layout rules of docs/input.md."""

    user: str | int | None = _option(None, "The column of users, by name or by number from 1.")
    object: str | int | None = _option(None, "The column of objects, by name or by number from 1.")
    rating: str | int | None = _option(None, "The column of ratings, or none to read no ratings.")
    time: str | int | None = _option(None, "The column of times, or none to read no times.")
    format: Literal["auto", "edges", "table", "matrix", "baskets", "adjacency"] = _option(
        "auto", "A line is a link (as with auto), a labelled or bare matrix row, a basket, or a user and its objects."
    )
    delimiter: str | None = _option(None, "What separates cells: tab, comma, semicolon, pipe, space or text.")
    header: bool | None = _option(None, "Whether the first row names the columns.")
    skip_lines: int | None = _option(None, "How many lines stand above the header or the first row.")
    skip_cells: int = _option(0, "How many cells to pass over before the objects of a basket or a user's list.")
    list_separator: str | None = _option(None, "What separates several objects in one cell, or none for one id.")
    missing: str | None = _option(None, "A text that stands for an empty cell, such as NA; or none.")
    encoding: str | None = _option(None, "The text encoding, if not UTF-8, UTF-16 or Windows-1252.")
    decimal: Literal["auto", "point", "comma"] = _option("auto", "The decimal mark of the ratings.")
    date_order: Literal["auto", "day-first", "month-first"] = _option("auto", "How to read 01/02/2024.")
    sheet: str | None = _option(None, "The sheet of an xlsx workbook, by name or by number from 1.")
    member: str | None = _option(None, "The file to read in a zip archive.")
    transpose: bool = _option(False, "Swap users and objects, which gives similarity between users.")
    one_mode: bool = _option(False, "Both ends of a link are nodes of one undirected network.")
    since: str | float | date | None = _option(None, "Read only the rows from this date on.")  # noqa: RUF009
    until: str | float | date | None = _option(None, "Read only the rows before this date.")  # noqa: RUF009
    duplicates: Literal["merge", "sum", "max", "error"] = _option(
        "merge", "For a repeated pair: take the latest or else the mean rating, the sum, the largest, or refuse."
    )
    min_rating: float | None = _option(None, "Drop links that are rated below this, or not rated.")
    min_user_degree: int = _option(0, "Remove users with fewer links than this.")
    min_object_degree: int = _option(0, "Remove objects with fewer links than this.")
    max_user_degree: int | None = _option(None, "Remove users with more links than this, such as robots.")
    names: str | os.PathLike[str] | Mapping[Any, Any] | Frame | None = _option(  # noqa: RUF009
        None, "A file of object ids and their display names; in Python also a data frame or a dict.", compare=False
    )
    name_column: str | int | None = _option(None, "The column of --names with the names, by name or by number from 1.")

    def __post_init__(self) -> None:
        for option in fields(self):
            value = plain_value(getattr(self, option.name))
            object.__setattr__(self, option.name, value)
            if option.name not in ("names", "since", "until"):  # their readers check these
                _check(option.name, value, option.type)

    @classmethod
    def of(cls, given: Mapping[str, Any]) -> "ReadOptions":
        known = [option.name for option in fields(cls)]
        for name in given:
            if name not in known:
                raise InputError(f"There is no input option {name!r}.{suggestion(name, known)}")
        plain = dict(given)
        if type(plain.get("sheet")) is int:
            plain["sheet"] = str(plain["sheet"])
        return cls(**plain)

    def refuse(self, names: str, kind: str) -> None:
        """An option that cannot apply is an error, so that nobody believes it did."""
        for name in names.split():
            value = getattr(self, name)
            if value != getattr(ReadOptions, name) and not (name in ("rating", "time") and is_none(value)):
                raise InputError(f"{flag(name)}={value} does not apply to {kind}. Leave it out.")


def plain_value(value: Any) -> Any:
    """A path or a date as text, which a result file can record and a command can repeat."""
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    return value.isoformat() if isinstance(value, date) else value


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def is_none(column: str | int | None) -> bool:
    return isinstance(column, str) and column.lower() == "none"


def _check(name: str, value: Any, annotation: Any) -> None:
    allowed = get_args(annotation) or (annotation,)
    if get_origin(annotation) is Literal:
        if isinstance(value, str) and value in allowed:
            return
        wanted = f"one of {', '.join(allowed)}.{suggestion(str(value), allowed)}"
    elif type(value) in (str, bool, type(None)) and type(value) in allowed:
        return
    elif float in allowed:
        if isinstance(value, numbers.Real) and not isinstance(value, bool) and math.isfinite(value):
            return
        wanted = "a finite number."
    elif int in allowed:
        if isinstance(value, numbers.Integral) and not isinstance(value, bool) and int(value) >= 0:
            return
        wanted = "a column's name or number." if str in allowed else "a whole number, 0 or more."
    else:
        wanted = "true or false." if bool in allowed else "text."
    raise InputError(f"{flag(name)} is {value!r}. It must be {wanted}")
