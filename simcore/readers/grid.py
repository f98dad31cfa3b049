"""Rows of cells, whichever kind of file or table they come from."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

import pyarrow as pa

from simcore.data.arrow import to_arrow_texts
from simcore.errors import InputError, short_repr

HEAD_ROWS = 1000
BATCH_ROWS = 2**18


class GridRow(NamedTuple):
    line: int
    cells: list[str]


@dataclass(frozen=True)
class ColumnBatch:
    columns: list[pa.Array]
    lines: Sequence[int]


class Grid(ABC):
    """Blank rows are left out, and cells have no surrounding spaces."""

    name: str
    unit = "row"
    head: list[GridRow]
    """The first rows, on which the layout is judged."""
    labelled = False
    """The first row, numbered 0, is known to name the columns."""
    delimiter: str | None = None
    allows_short_rows = False
    """A row may lack last cells that are not needed."""
    allows_long_rows = False
    """A row may have more cells than the others."""
    types: Sequence[pa.DataType] = ()
    """Of each column, where the source has types."""

    def place(self, line: int) -> str:
        return f"{self.name}, {self.unit} {line}"

    def make_locator(self, lines: Any) -> Callable[[int], str]:
        """From a position among these lines to its place."""
        return lambda row: self.place(lines[row])

    def describe_source(self) -> dict[str, str]:
        """What `Network.source` records of this grid."""
        return {}

    def holds_text(self, column: int) -> bool:
        """Whether the source typed this column, or its lists, as text."""
        kind = self.types[column] if column < len(self.types) else pa.null()
        while hasattr(kind, "value_type"):
            kind = kind.value_type
        return "string" in str(kind)

    def holds_lists(self, column: int) -> bool:
        return column < len(self.types) and hasattr(self.types[column], "value_field")

    def uncommented(self, row: GridRow) -> list[str]:
        return [row.cells[0].lstrip("#% "), *row.cells[1:]]

    @abstractmethod
    def rows(self, first_line: int) -> Iterator[GridRow]:
        """A grid gives its rows or its batches once only."""

    def batches(self, first_line: int, width: int, columns: list[int]) -> Iterator[Callable[[], ColumnBatch]]:
        """The work of making each batch is left to the caller's threads."""
        rows = self.rows(first_line)
        while some := list(islice(rows, BATCH_ROWS)):
            yield partial(self.batch_of, some, width, columns)

    def batch_of(self, rows: Iterable[GridRow], width: int, columns: list[int]) -> ColumnBatch:
        lines = []
        kept: list[list[str]] = [[] for _ in columns]
        needed = max(columns) + 1
        for row in rows:
            if len(row.cells) != width:
                self.check_width(row, width, needed)
            lines.append(row.line)
            for cells, column in zip(kept, columns, strict=True):
                cells.append(row.cells[column])
        return ColumnBatch([to_arrow_texts(cells) for cells in kept], lines)

    def check_width(self, row: GridRow, width: int, needed: int | None = None, advice: str = "") -> None:
        """Stop for a row of the wrong length. Where short rows are allowed, only the `needed` first cells count."""
        minimum = needed if needed and self.allows_short_rows else width
        if len(row.cells) < minimum or (any(row.cells[width:]) and not self.allows_long_rows):
            count = len(row.cells)
            raise InputError(
                f"{self.place(row.line)}: {short_repr((self.delimiter or ',').join(row.cells))} has {count} "
                f"cell{'s' * (count != 1)} where other rows have {width}. Mend the row, or name the "
                "--delimiter. If each line is a list of objects, give --format=baskets, or "
                f"--format=adjacency where its user comes first.{advice}"
            )
