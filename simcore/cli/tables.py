"""Rows of results as text."""

import unicodedata
from collections.abc import Mapping, Sequence
from typing import Any

Row = Mapping[str, Any]


def printable(text: str) -> str:
    """Control characters spelled out, so that an id cannot steer the terminal."""
    return "".join(ascii(each)[1:-1] if unicodedata.category(each) == "Cc" else each for each in text)


def cell(value: Any) -> str:
    if value is None:
        return "-"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return str(int(value)) if value.is_integer() and abs(value) < 1e15 else f"{value:.6g}"
    return printable(", ".join(value) if isinstance(value, list) else str(value))


def table(rows: Sequence[Row], columns: Sequence[str] | None = None) -> str:
    columns = columns or list(dict.fromkeys(name for row in rows for name in row))
    lines = [list(columns), *([cell(row.get(name)) for name in columns] for row in rows)]
    widths = [max(map(_width, column)) for column in zip(*lines, strict=True)]
    padded = (
        [text + " " * (width - _width(text)) for text, width in zip(line, widths, strict=True)]
        for line in lines
    )
    return "\n".join("  ".join(line).rstrip() for line in padded)


def _width(text: str) -> int:
    return sum(
        0 if unicodedata.combining(each) else 1 + (unicodedata.east_asian_width(each) in "WF")
        for each in text
    )
