"""Typed columns as a grid: Parquet files, and pandas, Polars and Arrow tables."""

import io
from abc import abstractmethod
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import pyarrow as pa

from simcore.errors import InputError
from simcore.options.read_options import ReadOptions
from simcore.readers.sources.grid import BATCH_ROWS, HEAD_ROWS, Batch, Grid, Row
from simcore.runtime.threads import thread_count


class _TypedGrid(Grid):
    labelled = True

    def __init__(self, name: str, labels: list[str]) -> None:
        self.name, self.labels = name, labels
        self.head = [Row(0, [label.strip() for label in labels])]
        if not labels:
            raise InputError(f"{name} has no columns. Give a column of users and one of objects.")
        for _, pieces in zip(range(HEAD_ROWS), self._pieces(HEAD_ROWS, None), strict=False):
            self.head += _text_rows(pieces, len(self.head))
            if len(self.head) > HEAD_ROWS:
                break

    @abstractmethod
    def _pieces(self, size: int, columns: list[int] | None) -> Iterator[list[pa.Array]]: ...

    def rows(self, first_line: int) -> Iterator[Row]:
        line = 1
        for pieces in self._pieces(HEAD_ROWS, None):
            yield from _text_rows(pieces, line)
            line += len(pieces[0])

    def batches(self, first_line: int, width: int, columns: list[int]) -> Iterator[Callable[[], Batch]]:
        line = 1
        for pieces in self._pieces(BATCH_ROWS, columns):
            plain = [self._plain(piece, column) for piece, column in zip(pieces, columns, strict=True)]
            yield partial(Batch, plain, range(line, line + len(pieces[0])))
            line += len(pieces[0])

    def _plain(self, piece: pa.Array, column: int) -> pa.Array:
        try:
            piece = _decoded(piece)
            if pa.types.is_primitive(piece.type) and not pa.types.is_null(piece.type):
                return piece
            return piece.cast(pa.large_string())
        except pa.ArrowException:
            raise InputError(
                f"{self.name}: the column {self.labels[column]!r} has the type {piece.type}. "
                "Give one number or text a cell."
            ) from None


class ArrowTable(_TypedGrid):
    def __init__(self, table: pa.Table, name: str) -> None:
        self._table = table
        super().__init__(name, table.column_names)

    def _pieces(self, size: int, columns: list[int] | None) -> Iterator[list[pa.Array]]:
        table = self._table if columns is None else self._table.select(columns)
        for start in range(0, table.num_rows, size):
            yield [column.combine_chunks() for column in table.slice(start, size).columns]


class ParquetTable(_TypedGrid):
    def __init__(self, stream: io.BufferedReader, name: str) -> None:
        import pyarrow.parquet

        try:
            self._file = pyarrow.parquet.ParquetFile(stream)
        except (pa.ArrowException, OSError) as error:
            raise _damaged(name, error) from None
        super().__init__(name, self._file.schema_arrow.names)

    def _pieces(self, size: int, columns: list[int] | None) -> Iterator[list[pa.Array]]:
        by_name = columns is not None and len(set(self.labels)) == len(self.labels)
        wanted = range(len(self.labels)) if columns is None else columns
        names = [self.labels[column] for column in wanted]
        try:
            for batch in self._file.iter_batches(
                size, columns=names if by_name else None, use_threads=thread_count() > 1
            ):
                yield [batch.column(column) for column in (names if by_name else wanted)]
        except (pa.ArrowException, OSError) as error:
            raise _damaged(self.name, error) from None


def _damaged(name: str, error: Exception) -> InputError:
    return InputError(f"{name} is a damaged Parquet file ({error}). Get a new copy.")


def grid_of_frame(frame: Any, options: ReadOptions) -> Grid:
    try:
        table = _from_pandas(frame, options) if hasattr(frame, "iloc") else pa.table(frame)
    except (pa.ArrowException, ValueError, TypeError, AttributeError) as error:
        raise InputError(f"Cannot read the {type(frame).__name__} as a table of links ({error}).") from None
    return ArrowTable(table, "the table")


def _from_pandas(frame: Any, options: ReadOptions) -> pa.Table:
    """An index is a column if it has a name, or if it labels the rows of an incidence table."""
    levels = [(name, frame.index.get_level_values(n)) for n, name in enumerate(frame.index.names)]
    columns = [(name, level) for name, level in levels if name is not None and name not in frame.columns]
    numeric = all(getattr(dtype, "kind", "O") in "biuf" for dtype in frame.dtypes)
    labels_rows = options.format == "table" or (options.format in ("auto", "edges") and frame.index.dtype.kind == "O")
    if not columns and numeric and labels_rows and not (options.user or options.object):
        columns = [("", frame.index)]
    if options.format == "matrix":
        columns = []
    columns += list(frame.items())
    return pa.Table.from_arrays([_from_series(values) for _, values in columns], [str(n) for n, _ in columns])


def _from_series(values: Any) -> pa.Array:
    try:
        return pa.array(values, from_pandas=True)
    except (pa.ArrowException, OverflowError, TypeError):  # numbers and text in one column
        missing = values.isna()
        return pa.array([None if gap else str(value) for value, gap in zip(values, missing, strict=True)])


def _decoded(piece: pa.Array) -> pa.Array:
    if not pa.types.is_dictionary(piece.type):
        return piece
    values = piece.dictionary
    return (values if pa.types.is_primitive(values.type) else values.cast(pa.large_string())).take(piece.indices)


def _text_rows(pieces: list[pa.Array], first_line: int) -> list[Row]:
    cells = zip(*map(_texts, pieces), strict=True)
    return [Row(line, list(row)) for line, row in enumerate(cells, first_line)]


def _texts(piece: pa.Array) -> list[str]:
    try:
        piece = _decoded(piece)
        if pa.types.is_floating(piece.type):
            return ["" if value is None else repr(value).removesuffix(".0") for value in piece.to_pylist()]
        return [(text or "").strip() for text in piece.cast(pa.large_string()).to_pylist()]
    except pa.ArrowException:
        return ["" if value is None else str(value) for value in piece.to_pylist()]
