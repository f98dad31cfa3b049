"""The grid: rows of cells, whichever kind of file or table they come from.

Each kind of source has a subclass of `Grid`. The readers of the layouts judge a grid by its first rows, and then read
all of it, either as rows of text or as batches of Arrow columns.
"""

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

Locator = Callable[[int], str]
"""Turns the position of a value into its location for a message, such as `links.csv, line 7`."""


class GridRow(NamedTuple):
    """The cells of one row as text, and the number of its line."""

    line: int
    cells: list[str]


@dataclass(frozen=True)
class ColumnBatch:
    """Some columns of consecutive rows, and the number of each row's line."""

    columns: list[pa.Array]
    lines: Sequence[int]


class Grid(ABC):
    """A source of rows. Blank rows are left out, and cells have no surrounding spaces."""

    name: str
    """What messages call the source."""
    unit = "row"
    """What messages call a line of it."""
    head: list[GridRow]
    """The first rows, on which the layout is judged."""
    labelled = False
    """The first row, numbered 0, is known to name the columns."""
    delimiter: str | None = None
    """None unless the source is delimited text."""
    allows_short_rows = False
    """A row may lack last cells that are not needed."""
    allows_long_rows = False
    """A row may have more cells than the others."""
    types: Sequence[pa.DataType] = ()
    """The type of each column, where the source has types."""

    @abstractmethod
    def rows(self, first_line: int) -> Iterator[GridRow]:
        """Yield the rows from this line on. A grid can be read only once, by `rows` or by `batches`."""

    def batches(self, first_line: int, width: int, columns: list[int]) -> Iterator[Callable[[], ColumnBatch]]:
        """Yield functions that each make a batch of these columns, so that the caller's threads can do the work.

        `width` is the number of cells that a row should have.
        """
        rows = self.rows(first_line)
        while batch_rows := list(islice(rows, BATCH_ROWS)):
            yield partial(self.make_batch, batch_rows, width, columns)

    def make_batch(self, rows: Iterable[GridRow], width: int, columns: list[int]) -> ColumnBatch:
        """Return these columns of the rows, as text."""
        lines = []
        texts: list[list[str]] = [[] for _ in columns]
        needed = max(columns) + 1
        for row in rows:
            if len(row.cells) != width:
                self.check_width(row, width, needed)
            lines.append(row.line)
            for cells, column in zip(texts, columns, strict=True):
                cells.append(row.cells[column])
        return ColumnBatch([to_arrow_texts(cells) for cells in texts], lines)

    def check_width(self, row: GridRow, width: int, needed: int | None = None, advice: str = "") -> None:
        """Raise InputError if a row has the wrong length. Where short rows are allowed, `needed` cells are enough."""
        minimum = needed if needed and self.allows_short_rows else width
        if len(row.cells) < minimum or (any(row.cells[width:]) and not self.allows_long_rows):
            cells = "1 cell" if len(row.cells) == 1 else f"{len(row.cells)} cells"
            raise InputError(
                f"{self.locate(row.line)}: {short_repr((self.delimiter or ',').join(row.cells))} has {cells} "
                f"where other rows have {width}. Mend the row, or name the --delimiter. If each line is a list of "
                f"objects, give --format=baskets, or --format=adjacency where its user comes first.{advice}"
            )

    def locate(self, line: int) -> str:
        """Return the location of a line, for a message."""
        return f"{self.name}, {self.unit} {line}"

    def make_locator(self, lines: Any) -> Locator:
        """Return the locator for values that come from these lines."""
        return lambda row: self.locate(lines[row])

    def describe_source(self) -> dict[str, str]:
        """Return what `Network.source` records of this grid."""
        return {}

    def holds_text(self, column: int) -> bool:
        """Return whether the source typed this column, or its lists, as text."""
        kind = self.types[column] if column < len(self.types) else pa.null()
        while hasattr(kind, "value_type"):
            kind = kind.value_type
        return "string" in str(kind)

    def holds_lists(self, column: int) -> bool:
        """Return whether the source typed this column as lists."""
        return column < len(self.types) and hasattr(self.types[column], "value_field")

    def strip_comment_mark(self, row: GridRow) -> list[str]:
        """Return the cells of a comment without its leading `#` or `%`."""
        return [row.cells[0].lstrip("#% "), *row.cells[1:]]


def strip_empty_cells(cells: list[str]) -> list[str]:
    """Return the cells up to the last filled one."""
    return cells[: max((n + 1 for n, cell in enumerate(cells) if cell), default=0)]
