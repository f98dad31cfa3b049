"""Tables that are held in memory, as grids: data frames, NumPy arrays of links, and Python's lists."""

import numbers
from collections.abc import Collection, Mapping, Sequence, Set
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from simcore.errors import InputError, short_repr
from simcore.options.read_options import TEXT_OPTIONS, ReadOptions
from simcore.readers.arrow_tables import (
    ArrowDataset,
    ArrowTable,
    choose_keys,
    index_labels_rows,
    is_nested,
    to_arrow_column,
)
from simcore.readers.grid import Grid
from simcore.readers.labels import find_roles


def make_grid(source: Any, options: ReadOptions) -> tuple[Grid, ReadOptions]:
    """The options come back with what the kind of source settles: rows in memory have no titles or comments."""
    options.refuse(TEXT_OPTIONS, "a table in memory")
    if isinstance(source, np.ndarray) and source.ndim == 1 and source.dtype == object:
        source = list(source)
    if isinstance(source, np.ndarray):
        return _grid_of_array(source, options)
    if isinstance(source, list | tuple | Set):
        return _grid_of_rows(list(source), options)
    options.refuse("header", "a data frame")
    if hasattr(type(source), "get_fragments"):
        return ArrowDataset(source, options), options
    return make_frame_grid(source.to_frame() if hasattr(type(source), "to_frame") else source, options), options


def make_frame_grid(frame: Any, options: ReadOptions) -> Grid:
    try:
        table = _from_pandas(frame, options) if hasattr(frame, "iloc") else _from_stream(frame)
    except (pa.ArrowException, ValueError, TypeError, AttributeError) as error:
        raise InputError(f"Cannot read the {type(frame).__name__} as a table of links ({error}).") from None
    return ArrowTable(table, "the table", options)


def _grid_of_array(array: NDArray[Any], options: ReadOptions) -> tuple[Grid, ReadOptions]:
    if array.ndim != (1 if array.dtype.names else 2):
        raise InputError(f"The array has shape {array.shape}. Give one with a row for each link.")
    if not isinstance(array, np.ma.MaskedArray):
        array = np.asarray(array)  # the columns of an np.matrix have two dimensions
    labels = array.dtype.names
    if options.header and not labels:
        return _grid_of_rows(array.tolist(), options)
    return _grid_of_columns([array[label] for label in labels] if labels else list(array.T), labels, options)


def _grid_of_rows(rows: Sequence[Any], options: ReadOptions) -> tuple[Grid, ReadOptions]:
    """Tuples, lists or dicts, each a link; or, by --format, a basket or a user's list."""
    if not rows:
        raise InputError("The list is empty. Give one with a (user, object) tuple for each link.")
    if all(isinstance(row, Mapping) for row in rows):
        keys = list(dict.fromkeys(key for row in rows for key in row))
        chosen = set(choose_keys(list(map(str, keys)), options))
        keys = [key for key in keys if str(key) in chosen]
        return _grid_of_columns([[row.get(key) for row in rows] for key in keys], keys, options)
    for number, row in enumerate(rows, 1):
        if isinstance(row, str | bytes | Mapping) or not isinstance(row, Collection):
            raise InputError(
                f"The list, row {number}: {short_repr(row)} is no tuple or list. Give a list of (user, object) "
                "tuples, of baskets, or of paths."
            )
    if any(isinstance(row, Set) for row in rows):
        if options.format not in ("auto", "baskets"):
            raise InputError("A set has no order, so it can only be a basket. Give tuples, or --format=baskets.")
        options = replace(options, format="baskets")
    if options.format in ("baskets", "adjacency"):
        lists, first = list(map(list, rows[bool(options.header) :])), int(options.format == "adjacency")
        users = [[each[0] if each else None for each in lists]] * first
        objects = [each[first + (options.skip_cells or 0) :] for each in lists]
        options = replace(options, header=None, skip_cells=0)
        return _grid_of_columns([*users, objects], ["user"] * first + ["objects"], options)
    for number, row in enumerate(rows, 1):
        if len(row) != len(rows[0]):
            raise InputError(
                f"The list, row {number}: {short_repr(row)} has {len(row)} cells where the first row has "
                f"{len(rows[0])}. If each row is a list of objects, give --format=baskets, or --format=adjacency "
                "where its user comes first."
            )
    unsaid = options.format == "auto" and options.user is None and not isinstance(rows[0], tuple)
    if unsaid and all(isinstance(cell, numbers.Real) for cell in rows[0]):
        raise InputError(
            "Lists of numbers may be links, the rows of a matrix or baskets. "
            "Give --format=edges, --format=matrix or --format=baskets."
        )
    labels = getattr(rows[0], "_fields", None)
    named = all(isinstance(cell, str) for cell in rows[0]) and find_roles(list(rows[0])) >= {"user", "object"}
    if options.header or (options.header is None and (named or options.format == "table")):
        labels, rows = rows[0], rows[1:]
    return _grid_of_columns([[row[n] for row in rows] for n in range(len(labels or rows[0]))], labels, options)


def _grid_of_columns(columns: list[Any], labels: Any, options: ReadOptions) -> tuple[Grid, ReadOptions]:
    table = pa.Table.from_arrays(list(map(to_arrow_column, columns)), list(map(str, labels or range(len(columns)))))
    grid = ArrowTable(table, "the table", options, labelled=labels is not None)
    return grid, options if labels is not None else replace(options, header=bool(options.header), skip_lines=0)


def _from_stream(frame: Any) -> pa.Table:
    """Polars hands over a column of Python objects, such as UUIDs, as their addresses."""
    table = pa.table(frame)
    for number, kind in enumerate(getattr(frame, "dtypes", ())):
        if str(kind) == "Object":
            table = table.set_column(number, table.column_names[number], to_arrow_column(frame[:, number].to_list()))
    return table


def _from_pandas(frame: Any, options: ReadOptions) -> pa.Table:
    """An index is a column if it has a name, or if it labels the rows of an incidence table."""
    levels = [(name, frame.index.get_level_values(n)) for n, name in enumerate(frame.index.names)]
    columns = [(name, level) for name, level in levels if name is not None and name not in frame.columns]
    numeric = all(getattr(dtype, "kind", "O") in "biuf" for dtype in frame.dtypes)
    if not columns and index_labels_rows(options, frame.index.dtype.kind == "O", numeric):
        columns = [("", frame.index)]
    if options.format == "matrix":
        columns = []
    columns += list(frame.items())
    return pa.Table.from_arrays([_from_series(values) for _, values in columns], [str(n) for n, _ in columns])


def _from_series(values: Any) -> pa.Array:
    if values.dtype == object and is_nested(values):
        return to_arrow_column(values)
    try:
        return pa.array(values, from_pandas=True)
    except (pa.ArrowException, OverflowError, TypeError, UnicodeError):  # numbers and text in one column
        return to_arrow_column([None if gap else value for value, gap in zip(values, values.isna(), strict=True)])
