"""Many files as one grid, such as the parts that Spark writes.

The layout is judged on the largest file, the lead, and every other file must begin as that one does. Partition folders
such as `day=2024-01-31` add columns after those of the files.
"""

import math
import os
import re
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import partial
from typing import NoReturn

import numpy as np
import pyarrow as pa

from simcore.data.arrow import to_arrow_numbers, to_arrow_texts
from simcore.errors import InputError, short_repr
from simcore.log import log
from simcore.options.read_options import ReadOptions
from simcore.readers.arrow_tables import ParquetTable, TypedGrid, check_parquet_rows, is_tightly_packed
from simcore.readers.cells import find_roles, is_number
from simcore.readers.file_sets import FileSet
from simcore.readers.files import open_part
from simcore.readers.grid import ColumnBatch, Grid, GridRow, strip_empty_cells
from simcore.readers.headers import make_preview, skip_comments

# A line's number also says which file it is in: it is offset by this much for each file. The head has no offset.
_LINES_PER_PART = 2**40
_SAMPLED_ROWS = 100


class MultiFileGrid(Grid):
    """The rows of all files of a set, one file after the other. Only one file is open at a time."""

    def __init__(self, files: FileSet, options: ReadOptions) -> None:
        self.name = files.name
        self._files = files
        self._options = options
        lead, path = self._open_lead()
        self._lead = lead
        self.unit = lead.unit
        self.labelled = lead.labelled
        self.delimiter = lead.delimiter
        self._names = [lead.name]
        self._below_comments = skip_comments(lead, options)
        self._keys = self._choose_partition_keys(path)
        values = self._get_partition_values(path)
        self.head = [GridRow(row.line, row.cells + (values if n else self._keys)) for n, row in enumerate(lead.head)]
        values_by_key = zip(*map(self._get_partition_values, files.paths), strict=True)
        self._key_types = list(map(_infer_partition_type, values_by_key))
        self.types = [*lead.types, *self._key_types] if lead.types else ()

    def locate(self, line: int) -> str:
        """Return the file and the line within it."""
        part, line = divmod(int(line), _LINES_PER_PART)
        return f"{self._names[part]}, {self.unit} {line}"

    def describe_source(self) -> dict[str, str]:
        """Return what the lead records."""
        return self._lead.describe_source()

    def strip_comment_mark(self, row: GridRow) -> list[str]:
        """Return the cells of a comment, as the lead reads them."""
        return self._lead.strip_comment_mark(row)

    def rows(self, first_line: int) -> Iterator[GridRow]:
        """Yield the rows of every file, with the values of its partition."""
        for part, values, offset in self._open_parts():
            order = self._match_columns(part, [])
            for line, cells in part.rows(self._find_first_line(part, first_line)):
                if order is not None:
                    cells = [cells[column] for column in order]
                yield GridRow(offset + line, cells + values)

    def batches(self, first_line: int, width: int, columns: list[int]) -> Iterator[Callable[[], ColumnBatch]]:
        """Yield the batches of every file, with the values of its partition."""
        width -= len(self._keys)
        stored = [column for column in columns if column < width] or [0]

        def add_partition(make: Callable[[], ColumnBatch], values: list[str], offset: int) -> ColumnBatch:
            batch = make()
            arrays = dict(zip(stored, batch.columns, strict=True))
            lines = batch.lines
            for column in set(columns) - arrays.keys():
                value = to_arrow_texts([values[column - width]]).cast(self._key_types[column - width])
                arrays[column] = value.take(to_arrow_numbers(np.zeros(len(lines), np.int8)))
            if isinstance(lines, range):
                lines = range(lines.start + offset, lines.stop + offset)
            else:
                lines = [line + offset for line in lines]
            return ColumnBatch([arrays[column] for column in columns], lines)

        for part, values, offset in self._open_parts():
            order = self._match_columns(part, stored)
            part_columns = stored if order is None else [order[column] for column in stored]
            for make in part.batches(self._find_first_line(part, first_line), width, part_columns):
                yield partial(add_partition, make, values, offset)

    def _open(self, path: str, delimiter: str | None) -> AbstractContextManager[Grid | None]:
        return open_part(path, self._files.relative_name(path), self._options, delimiter)

    def _open_lead(self) -> tuple[Grid, str]:
        """Return the grid and the path of the largest file that has rows. Only its head can still be read."""

        def get_size(path: str) -> float:
            if path == "-" or (os.path.exists(path) and not os.path.isfile(path)):
                raise InputError(f"{path} is a pipe or a device, which cannot be one of several parts. Give files.")
            return os.path.getsize(path) if os.path.exists(path) else math.inf  # opening it will say so, and at once

        for path in sorted(self._files.paths, key=get_size, reverse=True):
            with self._open(path, None) as grid:
                if grid is not None and grid.head:
                    return grid, path
        raise InputError(f"Every file of {self.name} is empty. Give files with one link a line.")

    def _choose_partition_keys(self, path: str) -> list[str]:
        """Return the keys of the lead's partition folders that become columns."""
        lead = self._lead
        keys = list(self._files.partition(path))
        if not keys or self._options.format not in ("auto", "edges"):
            return []
        first_row = lead.head[0].cells
        if not lead.labelled and make_preview(lead, replace(self._options, format="edges")).labels != first_row:
            fault = f"{self.name}: no header was found in the files, so the folders' {', '.join(keys)} is no column."
            if find_roles(keys) & {"user", "object"} and self._options.user is None:
                raise InputError(f"{fault} Give --header=true if they have one; else name --user and --object.")
            log.warning(fault)
            return []
        return [key for key in keys if key not in first_row]

    def _get_partition_values(self, path: str) -> list[str]:
        partition = self._files.partition(path)
        return [partition.get(key, "") for key in self._keys]

    def _open_parts(self) -> Iterator[tuple[Grid, list[str], int]]:
        """Yield each file's grid, the values of its partition, and the offset of its lines."""
        rows_checked = False
        for path in self._files.paths:
            with self._open(path, self.delimiter) as part:
                if part is None:
                    continue
                if type(part) is not type(self._lead):
                    self._refuse_part(part, "is another kind of file than")
                for key in set(self._keys) - self._files.partition(path).keys():
                    self._refuse_part(part, f"lies in no folder {key}=..., unlike")
                # The parts can pass the limit together only if one of them is packed that tightly.
                entry_count = part.entry_count if isinstance(part, ParquetTable) else 0
                if not rows_checked and is_tightly_packed(os.path.getsize(path), entry_count):
                    self._check_parquet_rows()
                    rows_checked = True
                self._names.append(part.name)
                yield part, self._get_partition_values(path), (len(self._names) - 1) * _LINES_PER_PART

    def _check_parquet_rows(self) -> None:
        """Apply the limit on one Parquet file to all parts together."""
        rows = 0
        for path in self._files.paths:
            with self._open(path, None) as part:
                rows += part.entry_count if isinstance(part, ParquetTable) else 0
        check_parquet_rows(self.name, sum(map(os.path.getsize, self._files.paths)), rows)

    def _match_columns(self, part: Grid, used: list[int]) -> list[int] | None:
        """Return where a typed part has each of the lead's columns, or None if their order is the same.

        The `used` columns must also have compatible types.
        """
        if not isinstance(part, TypedGrid):
            return None
        wanted = self._lead.head[0].cells
        labels = [label.strip() for label in part.schema.names]
        if labels != wanted and (sorted(labels) != sorted(wanted) or len(set(labels)) < len(labels)):
            self._refuse_labels(part, labels, wanted)
        order = None if labels == wanted else [labels.index(label) for label in wanted]
        for column in used:
            part_type = part.types[order[column] if order else column]
            lead_type = self._lead.types[column]
            if len({_get_type_family(part_type), _get_type_family(lead_type)} - {"null"}) > 1:
                how = f"has {part_type} in the column {short_repr(wanted[column])}, and {lead_type} is in"
                self._refuse_part(part, how)
        return order

    def _find_first_line(self, part: Grid, first_line: int) -> int:
        """Return a part's first line of data, given the lead's. Its header, or the lack of one, must be the lead's."""
        if part.labelled:
            return 1
        lead = self._lead
        lead_rows = self._below_comments
        rows = skip_comments(part, self._options)
        above = [row for row in lead.head if row.line < first_line]
        titles_and_header = sum(row.line < first_line for row in lead_rows)
        if titles_and_header or (above and len(find_roles(lead.strip_comment_mark(above[-1]))) > 1):
            comment_count = len(part.head) - len(rows)
            opening = part.head[: comment_count + titles_and_header]
            header = opening[-1] if opening else part.head[0]
            if strip_empty_cells(header.cells) != strip_empty_cells(above[-1].cells):
                self._refuse_labels(part, header.cells, above[-1].cells)
            return header.line + 1
        if not rows:
            return part.head[-1].line + 1
        if self._options.header is None and part.name != lead.name and _may_be_header(rows[0].cells, lead_rows):
            raise InputError(
                f"{part.locate(rows[0].line)}: {short_repr(', '.join(rows[0].cells))} may be a header, but none was "
                f"found in {lead.name}. Give --header=true if every file has one, or --header=false if none has."
            )
        return rows[0].line

    def _refuse_labels(self, part: Grid, labels: list[str], wanted: list[str]) -> NoReturn:
        how = f"starts with {short_repr(', '.join(labels))}, not {short_repr(', '.join(wanted))} as does"
        self._refuse_part(part, how)

    def _refuse_part(self, part: Grid, how: str) -> NoReturn:
        raise InputError(
            f"The parts of {self.name} disagree: {part.name} {how} {self._lead.name}. "
            "Give them the same columns, or choose the files with a pattern such as 'part-*.csv'."
        )


def _may_be_header(cells: list[str], rows: list[GridRow]) -> bool:
    """Return whether a row without numbers names roles, repeats the first of `rows`, or stands above numbers."""
    if any(map(is_number, cells)):
        return False
    columns = zip(*(row.cells for row in rows[:_SAMPLED_ROWS]), strict=False)
    above_numbers = any(cell and all(map(is_number, column)) for cell, column in zip(cells, columns, strict=False))
    return len(find_roles(cells)) > 1 or (len(rows) < _SAMPLED_ROWS and cells == rows[0].cells) or above_numbers


def _infer_partition_type(values: tuple[str, ...]) -> pa.DataType:
    return pa.int64() if all(re.fullmatch(r"0|[1-9][0-9]{0,17}", value) for value in values) else pa.large_string()


def _get_type_family(kind: pa.DataType) -> str:
    """Return a name that compatible types share."""
    if pa.types.is_dictionary(kind):
        return _get_type_family(kind.value_type)
    if pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind):
        return "number"
    if pa.types.is_temporal(kind):
        return "time"
    if pa.types.is_null(kind):
        return "null"
    return "nested" if pa.types.is_nested(kind) else "text"
