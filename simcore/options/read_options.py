"""The input options, which every command that reads a network takes. docs/input.md explains them."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, fields
from datetime import date
from typing import Any, ClassVar, Literal, Protocol

from simcore.errors import InputError, format_flag, short_repr, suggest_nearest
from simcore.options.records import Options, option

TEXT_OPTIONS = "delimiter skip_lines sheet"
GRID_OPTIONS = "user object rating time groups header decimal date_order skip_cells list_separator missing"

COMMON_OPTIONS = ("user", "object", "rating", "time", "names")
"""Those that each command's help shows. `simcore help input` has all."""


class Frame(Protocol):
    """A pandas, Polars or Arrow table, or a pandas Series."""

    @property
    def shape(self) -> tuple[int, ...]:
        """The number of rows, and of columns if it has any."""


Groups = str | int | os.PathLike[str] | Mapping[Any, Any] | Frame
GROUPS_HELP = (
    "Groups of users who are not independent, such as one customer's baskets: a column of the input, or a file with a "
    "user and a group a line; in Python also a dict or a Series."
)


@dataclass(frozen=True, kw_only=True)
class ReadOptions(Options):
    """How to read the input. None leaves a choice to the rules in docs/input.md."""

    user: str | int | None = option(None, "The column of users, by name or by number from 1.")
    object: str | int | None = option(None, "The column of objects, by name or by number from 1.")
    rating: str | int | None = option(None, "The column of ratings, or none to read no ratings.")
    time: str | int | None = option(None, "The column of times, or none to read no times.")
    format: Literal["auto", "edges", "table", "matrix", "baskets", "adjacency"] = option(
        "auto", "A line is a link (as with auto), a labelled or bare matrix row, a basket, or a user and its objects."
    )
    delimiter: str | None = option(None, "What separates cells: tab, comma, semicolon, pipe, space or text.")
    header: bool | None = option(None, "Whether the first row names the columns.")
    skip_lines: int | None = option(None, "How many lines stand above the header or the first row.")
    skip_cells: int | None = option(None, "How many cells stand before the objects of a basket or a user's list.")
    list_separator: str | None = option(None, "What separates several objects in one cell, or none for one id.")
    missing: str | None = option(None, "Texts that stand for an empty cell, such as NA,NULL; or none.")
    encoding: str | None = option(None, "The text encoding, if not UTF-8, UTF-16 or Windows-1252.")
    decimal: Literal["auto", "point", "comma"] = option("auto", "The decimal mark of the ratings.")
    date_order: Literal["auto", "day-first", "month-first"] = option("auto", "How to read 01/02/2024.")
    sheet: str | int | None = option(None, "The sheet of an xlsx workbook, by name or by number from 1.")
    member: str | None = option(None, "The file to read in a zip archive.")
    transpose: bool = option(False, "Swap users and objects, which gives similarity between users.")
    one_mode: bool = option(False, "Both ends of a link are nodes of one undirected network.")
    since: str | float | date | None = option(None, "Read only the rows from this date on, or of the last 30d or 8w.")
    until: str | float | date | None = option(None, "Read only the rows before this date.")
    duplicates: Literal["auto", "merge", "sum", "max", "error"] = option(
        "auto",
        "For a repeated pair: take the latest or else the mean rating (as auto does, except for counts with negative "
        "entries), the sum, the largest, or refuse.",
    )
    min_rating: float | None = option(None, "Drop links that are rated below this, or not rated.")
    min_user_degree: int = option(0, "Remove users with fewer links than this.")
    min_object_degree: int = option(0, "Remove objects with fewer links than this.")
    max_user_degree: int | None = option(None, "Remove users with more links than this, such as robots.")
    names: str | os.PathLike[str] | Mapping[Any, Any] | Frame | None = option(
        None, "A file of object ids and their display names; in Python also a data frame or a dict.", compare=False
    )
    name_column: str | int | None = option(
        None, "The column of display names: in --names or, without that, in the input."
    )

    groups: ClassVar[str | int | None] = None
    """The column of groups, which only `GroupedReadOptions` can name."""

    @classmethod
    def of(cls, given: Mapping[str, Any]) -> "ReadOptions":
        """Return the record of these options. Raise InputError for an unknown name."""
        known = [each.name for each in fields(cls)]
        for name in given:
            if name not in known:
                raise InputError(f"There is no input option {name!r}.{suggest_nearest(name, known)}")
        return cls(**given)

    def __post_init__(self) -> None:
        super().__post_init__()
        if isinstance(self.sheet, int):
            object.__setattr__(self, "sheet", str(self.sheet))

    @property
    def label_columns(self) -> dict[str, str | int]:
        """The columns of the input that label its users or its objects, by option."""
        given = {"groups": self.groups, "name_column": self.name_column if self.names is None else None}
        return {name: column for name, column in given.items() if column is not None}

    @property
    def merge_rule(self) -> Literal["merge", "sum", "max", "error"]:
        """What --duplicates asks for, where the input gives no reason for another rule."""
        return "merge" if self.duplicates == "auto" else self.duplicates

    def refuse(self, names: str, kind: str) -> None:
        """Raise InputError if any of these options, which cannot apply to this `kind` of input, is given."""
        for name in names.split():
            value = getattr(self, name)
            asks_nothing = (name in ("rating", "time") and is_none(value)) or (name, value) == ("duplicates", "merge")
            if value != getattr(ReadOptions, name) and not asks_nothing:
                remedy = "Give a file with a user and a group a line" if name == "groups" else "Leave it out"
                raise InputError(f"{format_flag(name)}={short_repr(value)} does not apply to {kind}. {remedy}.")


@dataclass(frozen=True, kw_only=True)
class GroupedReadOptions(ReadOptions):
    """The input options of the few commands that take --groups, where it names a column."""

    groups: str | int | None = None  # type: ignore[misc]


def spell_option(name: str, value: str) -> str:
    """Return an option as a message advises it, in quotes where its value needs them."""
    is_plain = re.fullmatch(r"[\w/+-]+(\.\w+)*", value)
    return f"{format_flag(name)}={value if is_plain else repr(value)}"


def is_none(column: str | int | None) -> bool:
    """Tell whether an option says `none` in place of a column."""
    return isinstance(column, str) and column.lower() == "none"
