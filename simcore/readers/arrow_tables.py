"""Typed columns as a grid: Arrow tables and data sets, and Parquet files.

A column keeps its type if it holds numbers, times or text, or lists of these. This file also converts columns of Python
values to Arrow, for the readers of frames and of JSON Lines.
"""

import io
import uuid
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
from simcore.readers.cells import find_role
from simcore.readers.grid import BATCH_ROWS, HEAD_ROWS, ColumnBatch, Grid, GridRow
from simcore.runtime.threads import thread_count

_MAX_KEYS = 256  # of records, as columns
# Rows that Parquet files may have in any case, and for each byte. A real log needs a bit or more for each row.
_PARQUET_ROWS = 2**25, 32
_SCANNED_BYTES = 2**22  # searched for the seam between two Parquet files
_LISTS = (list, tuple, set, frozenset, np.ndarray)

BatchReader = Callable[[int, list[int]], Iterator[list[pa.Array]]]
"""Takes a number of rows and some stored columns, and yields those columns in batches of that size."""


class TypedGrid(Grid):
    """A grid whose columns have the names and types of an Arrow schema."""

    labelled = True

    def __init__(self, name: str, schema: pa.Schema) -> None:
        if not schema.names:
            raise InputError(f"{name} has no columns. Give a column of users and one of objects.")
        self.name = name
        self.schema = schema
        self.types = schema.types

    @cached_property
    def head(self) -> list[GridRow]:  # type: ignore[override]
        """Return the labels and the first rows. They are made on demand, since of many files only one is asked."""
        labels = [GridRow(0, [label.strip() for label in self.schema.names])] if self.labelled else []
        return [*labels, *islice(self._read_first_rows(), HEAD_ROWS)]

    def _read_first_rows(self) -> Iterable[GridRow]:
        return self.rows(1)

    def make_plain_batch(self, arrays: list[pa.Array], columns: list[int], lines: Sequence[int]) -> ColumnBatch:
        """Return the arrays of these columns as a batch of numbers, times or text, or of lists of them."""
        plain = []
        for array, column in zip(arrays, columns, strict=True):
            try:
                plain.append(_to_plain_type(array))
            except pa.ArrowException:
                raise InputError(
                    f"{self.name}: the column {short_repr(self.schema.names[column])} has the type {array.type}. "
                    "Give one number or text a cell, or a list of them."
                ) from None
        return ColumnBatch(plain, lines)


class ArrowGrid(TypedGrid):
    """Arrow data that can be read more than once. A pandas index, which is stored last, comes first as in its frame."""

    def __init__(
        self, name: str, stored: pa.Schema, row_count: int | None, read_stored: BatchReader, options: ReadOptions
    ) -> None:
        self._read_stored = read_stored
        try:
            self._sources = _restore_frame_order(stored, row_count, options)
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            raise InputError(f"{name} has damaged pandas metadata ({error}). Save it again.") from None
        super().__init__(name, pa.schema([field for field, _ in self._sources]))

    def rows(self, first_line: int) -> Iterator[GridRow]:
        """Yield the rows, with their values as text."""
        for arrays, lines in self._read_columns(HEAD_ROWS, list(range(len(self.types)))):
            yield from (row for row in to_text_rows(arrays, lines) if row.line >= first_line)

    def batches(self, first_line: int, width: int, columns: list[int]) -> Iterator[Callable[[], ColumnBatch]]:
        """Yield a function for each batch of BATCH_ROWS rows."""
        for arrays, lines in self._read_columns(BATCH_ROWS, columns):
            skipped = max(first_line - lines.start, 0)
            yield partial(self.make_plain_batch, [array[skipped:] for array in arrays], columns, lines[skipped:])

    def _read_columns(self, size: int, columns: list[int]) -> Iterator[tuple[list[pa.Array], range]]:
        """Yield these columns in batches of `size` rows, with the numbers of the rows."""
        sources = [self._sources[column][1] for column in columns]
        stored_columns = [source for source in sources if isinstance(source, int)]
        start = 0
        for stored in self._read_stored(size, stored_columns or [0]):
            stop = start + len(stored[0])
            by_column = dict(zip(stored_columns, stored, strict=False))
            arrays = [
                by_column[source] if isinstance(source, int) else _range_to_arrow(source[start:stop])
                for source in sources
            ]
            if stop > start:
                yield arrays, range(start + 1, stop + 1)
            start = stop


class ParquetTable(ArrowGrid):
    """A Parquet file. `entry_count` is the number of its rows, or of the entries in its longest column of lists."""

    def __init__(self, stream: io.BufferedReader, name: str, options: ReadOptions) -> None:
        import pyarrow.parquet

        try:
            self._file = pyarrow.parquet.ParquetFile(stream, page_checksum_verification=True)
            schema = self._file.schema_arrow
            self._labels = schema.names
            self.entry_count = _count_entries(self._file.metadata)
            stream.seek(0)
            if b"PAR1PAR1" in stream.read(_SCANNED_BYTES):  # the last file's footer might fit the first one's rows
                raise ValueError("several files were joined end to end, where a folder of them would do")
        except (pa.ArrowException, OSError, ValueError) as error:
            raise _parquet_error(name, error) from None
        check_parquet_rows(name, stream.seek(0, io.SEEK_END), self.entry_count)
        super().__init__(name, schema, self._file.metadata.num_rows, self._read_batches, options)

    def _read_batches(self, size: int, columns: list[int]) -> Iterator[list[pa.Array]]:
        names = [self._labels[column] for column in columns] if len(set(self._labels)) == len(self._labels) else None
        try:
            for batch in self._file.iter_batches(size, columns=names, use_threads=_may_use_arrows_threads()):
                yield [batch.column(column) for column in names or columns]
        except (pa.ArrowException, OSError) as error:
            raise _parquet_error(self.name, error) from None


def make_table_grid(table: pa.Table, options: ReadOptions, labelled: bool = True) -> Grid:
    """Return the grid of an Arrow table. Unless it is `labelled`, the names of its columns mean nothing."""

    def read_batches(size: int, columns: list[int]) -> Iterator[list[pa.Array]]:
        selected = table.select(columns)
        for start in range(0, table.num_rows, size):
            yield [column.combine_chunks() for column in selected.slice(start, size).columns]

    grid = ArrowGrid("the table", table.schema, table.num_rows, read_batches, options)
    grid.labelled = labelled
    return grid


def make_dataset_grid(dataset: Any, options: ReadOptions) -> Grid:
    """Return the grid of a `pyarrow.dataset`."""
    try:
        # pyarrow would fill a column that a file lacks with nulls, and pass over one that it adds.
        parts = dataset.get_fragments() if hasattr(dataset, "files") else ()
        paths = {frozenset(part.physical_schema.names): part.path for part in parts}
    except (pa.ArrowException, OSError, ValueError):  # a filtered data set does not list its files
        paths = {}
    if len(paths) > 1:
        shown = " and ".join(f"{path} has {short_repr(sorted(names))}" for names, path in list(paths.items())[:2])
        raise InputError(f"The parts of the data set disagree: {shown}. Give them the same columns.")

    def read_batches(size: int, columns: list[int]) -> Iterator[list[pa.Array]]:
        names = [dataset.schema.names[column] for column in columns]
        try:
            for batch in dataset.to_batches(names, batch_size=size, use_threads=_may_use_arrows_threads()):
                yield batch.columns
        except (pa.ArrowException, OSError) as error:
            raise InputError(f"Cannot read the data set ({error}). Check its files and their types.") from None

    return ArrowGrid("the data set", dataset.schema, None, read_batches, options)


def _may_use_arrows_threads() -> bool:
    """Return whether Arrow's pool of threads fits the limit. Arrow uses all of that pool or none."""
    return bool(1 < pa.cpu_count() <= thread_count())


def _restore_frame_order(
    stored: pa.Schema, row_count: int | None, options: ReadOptions
) -> list[tuple[pa.Field, int | range]]:
    """Return each column's field, with its position in `stored` or, for a pandas RangeIndex, its values."""
    columns: list[tuple[pa.Field, int | range]] = [(field, number) for number, field in enumerate(stored)]
    levels = []
    for level in (stored.pandas_metadata or {}).get("index_columns", ()):
        if isinstance(level, dict):
            values = range(level["start"], level["stop"], level["step"])
            # A table that was cut or joined keeps its metadata, which then no longer holds.
            if level["name"] is not None and str(level["name"]) not in stored.names and len(values) == row_count:
                levels.append((pa.field(str(level["name"]), pa.int64()), values))
        elif stored.get_field_index(level) >= 0:
            levels.append(columns[stored.get_field_index(level)])
    columns = [column for column in columns if column not in levels]
    named = [level for level in levels if not level[0].name.startswith("__index_level_")]
    if not named and stored.pandas_metadata:
        field, source = levels[0] if levels else (pa.field("", pa.int64()), range(2**62))
        numeric = all(_is_number_type(other.type) for other, _ in columns)
        if index_labels_rows(options, not _is_number_type(field.type), numeric):
            named = [(field.with_name(""), source)]
    return columns if options.format == "matrix" else named + columns


def index_labels_rows(options: ReadOptions, index_is_text: bool, all_numbers: bool) -> bool:
    """Return whether a pandas index without a name labels the rows of an incidence table, and so is a column."""
    wanted = options.format == "table" or (options.format in ("auto", "edges") and index_is_text)
    return wanted and all_numbers and not (options.user or options.object)


def _range_to_arrow(values: range) -> pa.Array:
    return to_arrow_numbers(np.arange(values.start, values.stop, values.step, dtype=np.int64))


def _count_entries(metadata: Any) -> int:
    """Return the number of rows in a Parquet file, or of entries in its longest column of lists."""
    groups = [metadata.row_group(number) for number in range(metadata.num_row_groups)]
    lists = [number for number in range(metadata.num_columns) if metadata.schema.column(number).max_repetition_level]
    entries = [sum(group.column(number).num_values for group in groups) for number in lists]
    return int(max([sum(group.num_rows for group in groups), *entries]))


def check_parquet_rows(name: str, size: int, rows: int) -> None:
    """Raise InputError if `size` bytes of Parquet have too many rows. Repeated values take space only in memory."""
    allowance, max_per_byte = _PARQUET_ROWS
    if rows > allowance + max_per_byte * size:
        raise InputError(
            f"{name} has {rows:,} rows or list entries in {size:,} bytes, and the limit is {max_per_byte} for each "
            "byte. If it really holds links, save it with use_dictionary=False and compression='none', "
            "or pass it to simcore.read as a pyarrow.dataset."
        )


def is_tightly_packed(size: int, rows: int) -> bool:
    """Return whether Parquet data has more rows for each byte than a large input may have."""
    return rows > _PARQUET_ROWS[1] * size


def _parquet_error(name: str, error: Exception) -> InputError:
    if isinstance(error, pa.ArrowNotImplementedError):
        return InputError(f"{name} uses a feature of Parquet that pyarrow lacks ({error}). Save it without that.")
    return InputError(f"{name} is a damaged Parquet file ({error}). Get a new copy.")


def _to_plain_type(array: pa.Array) -> pa.Array:
    """Return an array as numbers, times or text, or as lists of them. Values of 16 bytes are UUIDs."""
    kind = array.type
    if pa.types.is_dictionary(kind):
        return _to_plain_type(array.dictionary).take(array.indices)
    if isinstance(kind, pa.BaseExtensionType) and kind.storage_type == pa.binary(16):
        return _to_plain_type(array.storage)
    if kind == pa.binary(16):
        encoded = pc.dictionary_encode(array)
        uuids = to_arrow_texts(str(uuid.UUID(bytes=value)) for value in encoded.dictionary.to_pylist())
        return uuids.take(encoded.indices)
    if _is_list_type(kind) and not pa.types.is_nested(kind.value_type):
        sizes = pc.list_value_length(array).cast(pa.int64()).fill_null(0).to_numpy()
        offsets = to_arrow_numbers(np.append(0, np.cumsum(sizes)))
        return pa.LargeListArray.from_arrays(offsets, _to_plain_type(array.flatten()))
    return array if pa.types.is_primitive(kind) and not pa.types.is_null(kind) else array.cast(pa.large_string())


def _is_list_type(kind: pa.DataType) -> bool:
    return isinstance(kind, pa.ListType | pa.LargeListType | pa.FixedSizeListType)


def _is_number_type(kind: pa.DataType) -> bool:
    return bool(pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_boolean(kind))


def to_text_rows(arrays: list[pa.Array], lines: Sequence[int]) -> list[GridRow]:
    """Return the rows of these columns, with their values as text."""
    rows = zip(*map(_format_column, arrays), strict=True)
    return [GridRow(line, list(cells)) for line, cells in zip(lines, rows, strict=False)]


def _format_column(array: pa.Array) -> list[str]:
    try:
        array = _to_plain_type(array)
        if not (pa.types.is_floating(array.type) or _is_list_type(array.type)):
            array = array.cast(pa.large_string())
    except pa.ArrowException:
        pass
    return list(map(_format_value, array.to_pylist()))


def _format_value(value: Any) -> str:
    if isinstance(value, float):
        return "" if value != value else repr(float(value)).removesuffix(".0")
    return "" if value is None else str(value).strip().encode(errors="backslashreplace").decode()


def to_arrow_column(values: Sequence[Any]) -> pa.Array:
    """Return Python values as an Arrow column. Values of mixed types become text."""
    if is_nested(values):
        return pa.array([{} if isinstance(value, (Mapping, *_LISTS)) else None for value in values], pa.struct([]))
    try:
        return pa.array(values, from_pandas=True)
    except (pa.ArrowException, OverflowError, TypeError, UnicodeError):
        pass
    if any(isinstance(value, _LISTS) for value in values):
        return pa.array(list(map(_format_list, values)), pa.list_(pa.large_string()))
    return to_arrow_texts(map(_format_value, values))


def _format_list(value: Any) -> list[str]:
    if isinstance(value, _LISTS):
        return list(map(_format_value, value))
    return [] if value is None else [_format_value(value)]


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
    if len(keys) <= _MAX_KEYS or options.format not in ("auto", "edges"):
        return keys
    typed = {str(column).strip().lower() for column in (options.user, options.object, options.rating, options.time)}
    count = max([_MAX_KEYS, *(int(column) for column in typed if column.isdecimal())])
    ranks = {key: match[1] for key in keys if (match := find_role(key))}
    kept = {*keys[:count], *sorted(ranks, key=ranks.__getitem__)[:_MAX_KEYS]}
    return [key for key in keys if key in kept or key.strip().lower() in typed]
