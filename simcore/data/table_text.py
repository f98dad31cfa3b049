"""Rows of results as text, for the terminal and the report."""

import unicodedata
from collections.abc import Mapping, Sequence
from typing import Any


def printable(text: str) -> str:
    """Control characters spelled out, so that an id cannot steer the terminal."""
    if text.isprintable():
        return text
    return "".join(ascii(each)[1:-1] if unicodedata.category(each) in ("Cc", "Cs") else each for each in text)


def cell(value: Any, digits: int = 6) -> str:
    if value is None:
        return "-"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        whole = (value.is_integer() or abs(value) >= 10**digits) and abs(value) < 1e15
        return str(round(value)) if whole else f"{value:.{digits}g}"
    return printable(", ".join(map(str, value)) if isinstance(value, list) else str(value))


def with_spreads(rows: Sequence[Mapping[str, Any]], columns: Sequence[str]) -> list[dict[str, str]]:
    """The columns that these rows have, to three digits, each with ± its spread where there is one."""

    def text(row: Mapping[str, Any], name: str) -> str:
        spread = row.get(f"{name}_sd")
        return cell(row[name], 3) + ("" if spread is None else f" ±{cell(spread, 2)}")

    return [{name: text(row, name) for name in columns if name in row} for row in rows]


def table(rows: Sequence[Mapping[str, Any]], columns: Sequence[str] | None = None) -> str:
    columns = columns or list(dict.fromkeys(name for row in rows for name in row))
    lines = [list(columns), *([cell(row.get(name)) for name in columns] for row in rows)]
    widths = [max(map(width_of, column)) for column in zip(*lines, strict=True)]
    padded = (
        [text + " " * (width - width_of(text)) for text, width in zip(line, widths, strict=True)] for line in lines
    )
    return "\n".join("  ".join(line).rstrip() for line in padded)


def width_of(text: str) -> int:
    if text.isascii():
        return len(text)
    return sum(0 if unicodedata.combining(each) else 1 + (unicodedata.east_asian_width(each) in "WF") for each in text)
