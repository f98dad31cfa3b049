"""`Table`, the rows that most commands return, and what is done with such rows.

A row is a plain dict. Rows can be printed as aligned text or as HTML, converted to Arrow and pandas, and averaged over
repeats.
"""

import html
import statistics
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, SupportsIndex, overload

from simcore.errors import SimcoreError

if TYPE_CHECKING:
    import pandas as pd
    import pyarrow as pa

    from simcore.data.ids import Ids


def escape_controls(text: str) -> str:
    """Return the text with its control characters spelled out, so that an id cannot steer the terminal."""
    if text.isprintable():
        return text
    return "".join(ascii(each)[1:-1] if unicodedata.category(each) in ("Cc", "Cs") else each for each in text)


def format_cell(value: Any, digits: int = 6) -> str:
    """Return a value as a table shows it, with this many significant digits."""
    if value is None:
        return "-"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        whole = (value.is_integer() or abs(value) >= 10**digits) and abs(value) < 1e15
        return str(round(value)) if whole else f"{value:.{digits}g}"
    return escape_controls(", ".join(map(str, value)) if isinstance(value, list) else str(value))


def format_with_spreads(rows: Sequence[Mapping[str, Any]], columns: Sequence[str]) -> list[dict[str, str]]:
    """Return those of the columns that the rows have, to three digits, each with ± its spread if it has one."""

    def text(row: Mapping[str, Any], name: str) -> str:
        spread = row.get(f"{name}_sd")
        return format_cell(row[name], 3) + ("" if spread is None else f" ±{format_cell(spread, 2)}")

    return [{name: text(row, name) for name in columns if name in row} for row in rows]


def format_table(rows: Sequence[Mapping[str, Any]], columns: Sequence[str] | None = None) -> str:
    """Return the rows as aligned text, under their headings."""
    columns = columns or list(dict.fromkeys(name for row in rows for name in row))
    lines = [list(columns), *([format_cell(row.get(name)) for name in columns] for row in rows)]
    widths = [max(map(display_width, column)) for column in zip(*lines, strict=True)]
    padded = (
        [text + " " * (width - display_width(text)) for text, width in zip(line, widths, strict=True)] for line in lines
    )
    return "\n".join("  ".join(line).rstrip() for line in padded)


def display_width(text: str) -> int:
    """Return the columns that a text takes in a terminal."""
    if text.isascii():
        return len(text)
    return sum(0 if unicodedata.combining(each) else 1 + (unicodedata.east_asian_width(each) in "WF") for each in text)


Row = dict[str, Any]
_ROWS_SHOWN = 30


class Table(list[Row]):
    """A list of dicts, one for each row, that converts to pandas or Arrow and shows as a table in a notebook.

    Ids are text in the dicts. Those that came from a column of integers are integers again in
    `to_pandas` and `to_arrow`, so that they join to your own tables.
    """

    def __init__(
        self,
        rows: Iterable[Row] = (),
        ids: "Mapping[str, Ids | str | None] | None" = None,
        columns: Sequence[str] = (),
        caption: str = "",
    ) -> None:
        """`ids` gives, for a column of ids or of lists of ids, the `Ids` that they are from or its `integer_type`.

        `columns` heads a table with no rows. `caption` says what a reader must know of the figures.
        """
        super().__init__(rows)
        self._id_types = {name: getattr(each, "integer_type", each) for name, each in (ids or {}).items()}
        self._columns = columns
        self.caption = caption

    @property
    def columns(self) -> list[str]:
        """The keys of the rows, in order."""
        return list(dict.fromkeys(name for row in self for name in row) or self._columns)

    def to_arrow(self) -> "pa.Table":
        """The rows as a `pyarrow.Table`. `polars.from_arrow` takes it from there."""
        import pyarrow as pa

        def array(name: str) -> pa.Array:
            values = [row.get(name) for row in self]
            if name in self._id_types:
                kind = pa.type_for_alias(self._id_types[name] or "string")
                texts = pa.array(values)
                return texts.cast(pa.list_(kind) if pa.types.is_list(texts.type) else kind)
            try:
                return pa.array(values)
            except (pa.ArrowException, OverflowError):  # an Arrow column has one type
                return pa.array([None if value is None else str(value) for value in values])

        return pa.table({name: array(name) for name in self.columns})

    def to_pandas(self) -> "pd.DataFrame":
        """The rows as a `pandas.DataFrame`."""
        return arrow_to_pandas(self.to_arrow())

    @overload
    def __getitem__(self, index: SupportsIndex) -> Row: ...
    @overload
    def __getitem__(self, index: slice) -> "Table": ...
    def __getitem__(self, index: SupportsIndex | slice) -> "Row | Table":
        if not isinstance(index, slice):
            return super().__getitem__(index)
        part = Table(super().__getitem__(index))
        vars(part).update(vars(self))
        return part

    def _repr_html_(self) -> str:
        return format_html(self) + (f"<p>{html.escape(self.caption)}</p>" if self.caption else "")


def arrow_to_pandas(table: "pa.Table") -> "pd.DataFrame":
    """Return the table as a data frame. Cells that hold lists stay lists, and integers with gaps stay exact."""
    import pyarrow as pa

    try:
        import pandas as pd
    except ImportError:
        raise SimcoreError("to_pandas needs pandas. Install it, or use to_arrow.") from None
    frame = table.to_pandas()
    for name, column in zip(table.column_names, table.columns, strict=True):
        if pa.types.is_list(column.type) or pa.types.is_large_list(column.type):
            frame[name] = pd.Series(column.to_pylist(), dtype=object)
        elif pa.types.is_integer(column.type) and column.null_count:
            frame[name] = pd.array(column.to_pylist(), "UInt64" if column.type == pa.uint64() else "Int64")
    return frame


def format_html(rows: Sequence[Row]) -> str:
    """Return the first rows as HTML, for a notebook. Only those are read from `rows`."""

    def line(tag: str, values: Iterable[object]) -> str:
        # A notebook would set the text between two dollar signs as a formula.
        texts = (html.escape(format_cell(value)).replace("$", "<span>$</span>") for value in values)
        return "<tr>" + "".join(f"<{tag}>{text}</{tag}>" for text in texts) + "</tr>"

    shown = Table(rows[:_ROWS_SHOWN])
    columns = shown.columns
    body = "".join(line("td", map(row.get, columns)) for row in shown)
    table = f"<table><thead>{line('th', columns)}</thead><tbody>{body}</tbody></table>"
    if len(rows) > len(shown):
        return f"{table}<p>The first {len(shown)} of {len(rows):,} rows</p>"
    return table if shown else f"{table}<p>No rows</p>"


def group_rows(rows: Iterable[Row], keys: Sequence[str]) -> list[list[Row]]:
    """Group the rows that agree in these columns, in the order in which the groups first occur."""
    groups: dict[tuple[Any, ...], list[Row]] = {}
    for row in rows:
        groups.setdefault(tuple(row[key] for key in keys), []).append(row)
    return list(groups.values())


def average_rows(repeats: Sequence[Row], columns: Iterable[str]) -> Row:
    """Return each column's mean over the repeats that have it and, as `<column>_sd`, its standard deviation."""
    row: Row = {}
    for column in columns:
        values = [each[column] for each in repeats if each.get(column) is not None]
        row[column] = statistics.fmean(values) if values else None
        row[f"{column}_sd"] = statistics.stdev(values) if len(values) > 1 else None
    return row


def average_with_errors(repeats: Sequence[Row], columns: Sequence[str]) -> Row:
    """Do as `average_rows` for independent repeats, and add each mean's standard error as `<column>_error`."""
    row = average_rows(repeats, columns)
    for column in columns:
        count = sum(each.get(column) is not None for each in repeats)
        row[f"{column}_error"] = row[f"{column}_sd"] / count**0.5 if count > 1 else None
    return row


def descending_key(column: str) -> Any:
    """Return a sort key for rows: the largest first, the missing last. Values that differ only by rounding tie."""
    return lambda row: (row[column] is None, -round(row[column] or 0, 12))
