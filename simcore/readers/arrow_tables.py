"""Typed columns as a grid: Arrow tables and data sets, and Parquet files."""

import io
import uuid
from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property, partial
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from simcore.data.arrow import to_arrow_numbers, to_arrow_texts
from simcore.errors import InputError, short_repr
from simcore.options.read_options import ReadOptions
from simcore.readers.grid import BATCH_ROWS, HEAD_ROWS, ColumnBatch, Grid, GridRow
from simcore.readers.labels import find_role
from simcore.readers.streams import check_parquet_rows
from simcore.runtime.threads import thread_count

_MOST_KEYS = 256


class TypedGrid(Grid):
    labelled = True

    def __init__(self, name: str, schema: pa.Schema) -> None:
        if not schema.names:
            raise InputError(f"{name} has no columns. Give a column of users and one of objects.")
        self.name, self.schema, self.types = name, schema, schema.types

    @cached_property
    def head(self) -> list[GridRow]:  # type: ignore[override]
        """Made on demand: of a folder's many files, one is asked for it."""
        labels = [GridRow(0, [label.strip() for label in self.schema.names])] if self.labelled else []
        return [*labels, *islice(self._first_rows(), HEAD_ROWS)]

    def _first_rows(self) -> Iterable[GridRow]:
        return self.rows(1)

    def plain_batch(self, pieces: list[pa.Array], columns: list[int], lines: Sequence[int]) -> ColumnBatch:
        arrays = []
        for piece, column in zip(pieces, columns, strict=True):
            try:
                arrays.append(_plain(piece))
            except pa.ArrowException:
                raise InputError(
                    f"{self.name}: the column {short_repr(self.schema.names[column])} has the type {piece.type}. "
                    "Give one number or text a cell, or a list of them."
                ) from None
        return ColumnBatch(arrays, lines)


class _StoredGrid(TypedGrid):
    """One that can be read more than once. A pandas index, which is stored last, comes first as in its frame."""

    def __init__(self, name: str, stored: pa.Schema, row_count: int | None, options: ReadOptions) -> None:
        try:
            self._sources = _in_frame_order(stored, row_count, options)
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            raise InputError(f"{name} has damaged pandas metadata ({error}). Save it again.") from None
        super().__init__(name, pa.schema([field for field, _ in self._sources]))

    @abstractmethod
    def _stored(self, size: int, columns: list[int]) -> Iterator[list[pa.Array]]: ...

    def rows(self, first_line: int) -> Iterator[GridRow]:
        for pieces, lines in self._pieces(HEAD_ROWS, list(range(len(self.types)))):
            yield from (row for row in to_text_rows(pieces, lines) if row.line >= first_line)

    def batches(self, first_line: int, width: int, columns: list[int]) -> Iterator[Callable[[], ColumnBatch]]:
        for pieces, lines in self._pieces(BATCH_ROWS, columns):
            skipped = max(first_line - lines.start, 0)
            yield partial(self.plain_batch, [piece[skipped:] for piece in pieces], columns, lines[skipped:])

    def _pieces(self, size: int, columns: list[int]) -> Iterator[tuple[list[pa.Array], range]]:
        sources, done = [self._sources[column][1] for column in columns], 0
        for pieces in self._stored(size, [source for source in sources if isinstance(source, int)] or [0]):
            stored, rows = iter(pieces), np.s_[done : done + len(pieces[0])]
            done = rows.stop
            if len(pieces[0]):
                pieces = [next(stored) if isinstance(each, int) else _counted(each[rows]) for each in sources]
                yield pieces, range(rows.start + 1, rows.stop + 1)


class ArrowTable(_StoredGrid):
    def __init__(self, table: pa.Table, name: str, options: ReadOptions, labelled: bool = True) -> None:
        self._table, self.labelled = table, labelled
        super().__init__(name, table.schema, table.num_rows, options)

    def _stored(self, size: int, columns: list[int]) -> Iterator[list[pa.Array]]:
        table = self._table.select(columns)
        for start in range(0, table.num_rows, size):
            yield [column.combine_chunks() for column in table.slice(start, size).columns]


class ParquetTable(_StoredGrid):
    def __init__(self, stream: io.BufferedReader, name: str, options: ReadOptions) -> None:
        import pyarrow.parquet

        try:
            self._file = pyarrow.parquet.ParquetFile(stream, page_checksum_verification=True)
            schema = self._file.schema_arrow
            self._labels = schema.names
            self.entry_count = _count_entries(self._file.metadata)
            stream.seek(0)
            if b"PAR1PAR1" in stream.read(2**22):  # the last file's footer could happen to fit the first file's rows
                raise ValueError("several files were joined end to end, where a folder of them would do")
        except (pa.ArrowException, OSError, ValueError) as error:
            raise _damaged(name, error) from None
        check_parquet_rows(name, stream.seek(0, io.SEEK_END), self.entry_count)
        super().__init__(name, schema, self._file.metadata.num_rows, options)

    def _stored(self, size: int, columns: list[int]) -> Iterator[list[pa.Array]]:
        names = [self._labels[column] for column in columns] if len(set(self._labels)) == len(self._labels) else None
        try:
            for batch in self._file.iter_batches(size, columns=names, use_threads=_may_use_arrows_threads()):
                yield [batch.column(column) for column in names or columns]
        except (pa.ArrowException, OSError) as error:
            raise _damaged(self.name, error) from None


class ArrowDataset(_StoredGrid):
    def __init__(self, dataset: Any, options: ReadOptions) -> None:
        self._dataset = dataset
        try:
            # pyarrow would fill a column that a file lacks with nulls, and pass over one that it adds.
            parts = dataset.get_fragments() if hasattr(dataset, "files") else ()
            paths = {frozenset(part.physical_schema.names): part.path for part in parts}
        except (pa.ArrowException, OSError, ValueError):  # a filtered data set does not list its files
            paths = {}
        if len(paths) > 1:
            shown = " and ".join(f"{path} has {short_repr(sorted(names))}" for names, path in list(paths.items())[:2])
            raise InputError(f"The parts of the data set disagree: {shown}. Give them the same columns.")
        super().__init__("the data set", dataset.schema, None, options)

    def _stored(self, size: int, columns: list[int]) -> Iterator[list[pa.Array]]:
        names = [self._dataset.schema.names[column] for column in columns]
        try:
            for batch in self._dataset.to_batches(names, batch_size=size, use_threads=_may_use_arrows_threads()):
                yield batch.columns
        except (pa.ArrowException, OSError) as error:
            raise InputError(f"Cannot read the data set ({error}). Check its files and their types.") from None


def index_labels_rows(options: ReadOptions, index_is_text: bool, all_numbers: bool) -> bool:
    """Whether a pandas index without a name labels the rows of an incidence table, and so is a column."""
    wanted = options.format == "table" or (options.format in ("auto", "edges") and index_is_text)
    return wanted and all_numbers and not (options.user or options.object)


def to_arrow_column(values: Sequence[Any]) -> pa.Array:
    """Python's values as a column. Where their types are mixed, as text."""
    if is_nested(values):
        return pa.array([{} if isinstance(value, (Mapping, *_LISTS)) else None for value in values], pa.struct([]))
    try:
        return pa.array(values, from_pandas=True)
    except (pa.ArrowException, OverflowError, TypeError, UnicodeError):
        pass
    if any(isinstance(value, _LISTS) for value in values):
        cells = [[] if value is None else [*value] if isinstance(value, _LISTS) else [value] for value in values]
        return pa.array([[_text(each) for each in cell] for cell in cells], pa.list_(pa.large_string()))
    return to_arrow_texts(map(_text, values))


def is_nested(values: Iterable[Any]) -> bool:
    """Return whether a column holds dicts, lists of dicts or lists of lists, going by its first filled value.

    Such a column can take no role, so its content is not kept: pyarrow would store every key for every row.
    """
    for value in values:
        is_list = isinstance(value, _LISTS) and getattr(value, "shape", None) != ()
        for entry in value if is_list else [value]:
            is_nan = isinstance(entry, float) and entry != entry
            if not (entry is None or is_nan or type(entry).__name__ == "NAType"):
                return isinstance(entry, Mapping | list)
    return False


def choose_keys(keys: list[str], options: ReadOptions) -> list[str]:
    """Return the keys of records that become columns.

    If each record has keys of its own, the columns would grow with the rows. So a list of links keeps only the first
    keys, those that an option names, and those that are likeliest to have a role.
    """
    if len(keys) <= _MOST_KEYS or options.format not in ("auto", "edges"):
        return keys
    typed = {str(each).strip().lower() for each in (options.user, options.object, options.rating, options.time)}
    count = max([_MOST_KEYS, *(int(each) for each in typed if each.isdecimal())])
    ranks = {key: found[1] for key in keys if (found := find_role(key))}
    kept = {*keys[:count], *sorted(ranks, key=ranks.__getitem__)[:_MOST_KEYS]}
    return [key for key in keys if key in kept or key.strip().lower() in typed]


def to_text_rows(pieces: list[pa.Array], lines: Sequence[int]) -> list[GridRow]:
    return [
        GridRow(line, list(cells)) for line, cells in zip(lines, zip(*map(_texts, pieces), strict=True), strict=False)
    ]


_LISTS = (list, tuple, set, frozenset, np.ndarray)


def _in_frame_order(
    stored: pa.Schema, row_count: int | None, options: ReadOptions
) -> list[tuple[pa.Field, int | range]]:
    """Each column, and where it is stored; or its values, for an index that only counts."""
    columns: list[tuple[pa.Field, int | range]] = [(field, number) for number, field in enumerate(stored)]
    levels = []
    for level in (stored.pandas_metadata or {}).get("index_columns", ()):
        if isinstance(level, dict):
            values = range(level["start"], level["stop"], level["step"])
            # A table that was cut or joined keeps its metadata, which then no longer holds.
            if level["name"] is not None and str(level["name"]) not in stored.names and len(values) == row_count:
                levels.append((pa.field(str(level["name"]), pa.int64()), values))
        elif (number := stored.get_field_index(level)) >= 0:
            levels.append(columns[number])
    columns = [column for column in columns if column not in levels]
    named = [level for level in levels if not level[0].name.startswith("__index_level_")]
    if not named and stored.pandas_metadata:
        field, source = levels[0] if levels else (pa.field("", pa.int64()), range(2**62))
        numeric = all(_is_number(each.type) for each, _ in columns)
        if index_labels_rows(options, not _is_number(field.type), numeric):
            named = [(field.with_name(""), source)]
    return columns if options.format == "matrix" else named + columns


def _count_entries(metadata: Any) -> int:
    """Return the number of rows in a Parquet file, or of entries in its longest column of lists."""
    groups = [metadata.row_group(number) for number in range(metadata.num_row_groups)]
    lists = [number for number in range(metadata.num_columns) if metadata.schema.column(number).max_repetition_level]
    entries = [sum(group.column(number).num_values for group in groups) for number in lists]
    return int(max([sum(group.num_rows for group in groups), *entries]))


def _counted(values: range) -> pa.Array:
    return to_arrow_numbers(np.arange(values.start, values.stop, values.step, dtype=np.int64))


def _may_use_arrows_threads() -> bool:
    """Arrow has one pool for the whole process, and uses all of it or none."""
    return bool(1 < pa.cpu_count() <= thread_count())


def _damaged(name: str, error: Exception) -> InputError:
    if isinstance(error, pa.ArrowNotImplementedError):
        return InputError(f"{name} uses a feature of Parquet that pyarrow lacks ({error}). Save it without that.")
    return InputError(f"{name} is a damaged Parquet file ({error}). Get a new copy.")


def _is_list(kind: pa.DataType) -> bool:
    return isinstance(kind, pa.ListType | pa.LargeListType | pa.FixedSizeListType)


def _is_number(kind: pa.DataType) -> bool:
    return bool(pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_boolean(kind))


def _plain(piece: pa.Array) -> pa.Array:
    """As numbers, times or text, or as lists of them."""
    kind = piece.type
    if pa.types.is_dictionary(kind):
        return _plain(piece.dictionary).take(piece.indices)
    if isinstance(kind, pa.BaseExtensionType) and kind.storage_type == pa.binary(16):
        return _plain(piece.storage)
    if kind == pa.binary(16):
        encoded = pc.dictionary_encode(piece)
        return to_arrow_texts(str(uuid.UUID(bytes=each)) for each in encoded.dictionary.to_pylist()).take(
            encoded.indices
        )
    if _is_list(kind) and not pa.types.is_nested(kind.value_type):
        sizes = pc.list_value_length(piece).cast(pa.int64()).fill_null(0).to_numpy()
        return pa.LargeListArray.from_arrays(to_arrow_numbers(np.append(0, np.cumsum(sizes))), _plain(piece.flatten()))
    return piece if pa.types.is_primitive(kind) and not pa.types.is_null(kind) else piece.cast(pa.large_string())


def _texts(piece: pa.Array) -> list[str]:
    try:
        piece = _plain(piece)
        if not (pa.types.is_floating(piece.type) or _is_list(piece.type)):
            piece = piece.cast(pa.large_string())
    except pa.ArrowException:
        pass
    return list(map(_text, piece.to_pylist()))


def _text(value: Any) -> str:
    if isinstance(value, float):
        return "" if value != value else repr(float(value)).removesuffix(".0")
    return "" if value is None else str(value).strip().encode(errors="backslashreplace").decode()
