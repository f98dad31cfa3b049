"""Rows of results, and their ways into pandas, Arrow and notebooks."""

import html
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, SupportsIndex, overload

from simcore.data.table_text import cell
from simcore.errors import SimcoreError

if TYPE_CHECKING:
    import pandas as pd
    import pyarrow as pa

    from simcore.data.ids import Ids

Row = dict[str, Any]
_ROWS_SHOWN = 30


class Table(list[Row]):
    """A list of dicts, one for each row, that converts to pandas or Arrow and shows as a table in a notebook.

    Ids are text in the dicts. Those that came from a column of integers are integers again in
    `to_pandas` and `to_arrow`, so that they join to your own tables.
    """

    def __init__(
        self, rows: Iterable[Row] = (), ids: "Mapping[str, Ids | str | None] | None" = None, columns: Sequence[str] = ()
    ) -> None:
        """`ids` gives, for a column of ids or of lists of ids, the `Ids` that they are from or its `integer_type`.

        `columns` heads a table with no rows.
        """
        super().__init__(rows)
        self._id_types = {name: getattr(each, "integer_type", each) for name, each in (ids or {}).items()}
        self._columns = columns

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
        return frame_of(self.to_arrow())

    @overload
    def __getitem__(self, place: SupportsIndex) -> Row: ...
    @overload
    def __getitem__(self, place: slice) -> "Table": ...
    def __getitem__(self, place: SupportsIndex | slice) -> "Row | Table":
        if not isinstance(place, slice):
            return super().__getitem__(place)
        part = Table(super().__getitem__(place))
        vars(part).update(vars(self))
        return part

    def _repr_html_(self) -> str:
        return html_of(self)


def frame_of(table: "pa.Table") -> "pd.DataFrame":
    """Cells that hold lists stay lists, and integers with gaps stay exact."""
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


def html_of(rows: Sequence[Row]) -> str:
    """The first rows, for a notebook. Only those are asked for."""

    def line(tag: str, values: Iterable[object]) -> str:
        # A notebook would set the text between two dollar signs as a formula.
        texts = (html.escape(cell(value)).replace("$", "<span>$</span>") for value in values)
        return "<tr>" + "".join(f"<{tag}>{text}</{tag}>" for text in texts) + "</tr>"

    shown = Table(rows[:_ROWS_SHOWN])
    columns = shown.columns
    body = "".join(line("td", map(row.get, columns)) for row in shown)
    count = f"The first {len(shown)} of {len(rows):,} rows" if len(rows) > len(shown) else "" if shown else "No rows"
    table = f"<table><thead>{line('th', columns)}</thead><tbody>{body}</tbody></table>"
    return table + (f"<p>{count}</p>" if count else "")
