"""Many files as one grid."""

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
from simcore.readers.arrow_tables import ParquetTable, TypedGrid
from simcore.readers.cells import is_number
from simcore.readers.file_sets import FileSet
from simcore.readers.grid import ColumnBatch, Grid, GridRow
from simcore.readers.headers import find_heading, skip_comments
from simcore.readers.labels import find_roles
from simcore.readers.streams import check_parquet_rows, is_tightly_packed

Opener = Callable[[str, str | None], AbstractContextManager[Grid | None]]
"""From a path and a delimiter to its grid, or to None for an empty file."""
_LINES_A_PART = 2**40


class MultiFileGrid(Grid):
    """The layout is judged on the largest file, and every file must begin as that one does.

    A line's number also says which file it is in: the files count from 1, and the head has 0.
    """

    def __init__(self, files: FileSet, options: ReadOptions, open_part: Opener) -> None:
        self.name, self._files, self._options, self._open = files.name, files, options, open_part
        self._lead, path = self._largest()
        lead = self._lead
        self.unit, self.labelled, self.delimiter = lead.unit, lead.labelled, lead.delimiter
        self._names = [lead.name]
        self._below_comments = skip_comments(lead, options)
        self._keys = self._partition_keys(path)
        values = self._values(path)
        self.head = [GridRow(row.line, row.cells + (values if n else self._keys)) for n, row in enumerate(lead.head)]
        self._key_types = list(map(_type_of, zip(*map(self._values, files.paths), strict=True)))
        self.types = [*lead.types, *self._key_types] if lead.types else ()

    def place(self, line: int) -> str:
        part, line = divmod(int(line), _LINES_A_PART)
        return f"{self._names[part]}, {self.unit} {line}"

    def describe_source(self) -> dict[str, str]:
        return self._lead.describe_source()

    def uncommented(self, row: GridRow) -> list[str]:
        return self._lead.uncommented(row)

    def rows(self, first_line: int) -> Iterator[GridRow]:
        for part, start, order, values, offset in self._parts(first_line, []):
            for line, cells in part.rows(start):
                yield GridRow(offset + line, (cells if order is None else [cells[n] for n in order]) + values)

    def batches(self, first_line: int, width: int, columns: list[int]) -> Iterator[Callable[[], ColumnBatch]]:
        width -= len(self._keys)
        stored = [column for column in columns if column < width] or [0]

        def widened(make: Callable[[], ColumnBatch], values: list[str], offset: int) -> ColumnBatch:
            batch = make()
            arrays, lines = dict(zip(stored, batch.columns, strict=True)), batch.lines
            for column in set(columns) - arrays.keys():
                value = to_arrow_texts([values[column - width]]).cast(self._key_types[column - width])
                arrays[column] = value.take(to_arrow_numbers(np.zeros(len(lines), np.int8)))
            if isinstance(lines, range):
                lines = range(lines.start + offset, lines.stop + offset)
            else:
                lines = [line + offset for line in lines]
            return replace(batch, columns=[arrays[column] for column in columns], lines=lines)

        for part, start, order, values, offset in self._parts(first_line, stored):
            for make in part.batches(start, width, stored if order is None else [order[n] for n in stored]):
                yield partial(widened, make, values, offset)

    def _largest(self) -> tuple[Grid, str]:
        def size(path: str) -> float:
            if path == "-" or (os.path.exists(path) and not os.path.isfile(path)):
                raise InputError(f"{path} is a pipe or a device, which cannot be one of several parts. Give files.")
            return os.path.getsize(path) if os.path.exists(path) else math.inf  # opening it will say so, and at once

        for path in sorted(self._files.paths, key=size, reverse=True):
            with self._open(path, None) as grid:
                if grid is not None and grid.head:
                    return grid, path
        raise InputError(f"Every file of {self.name} is empty. Give files with one link a line.")

    def _check_parquet_rows(self) -> None:
        """Apply the limit on one Parquet file to all parts together."""
        rows = 0
        for path in self._files.paths:
            with self._open(path, None) as part:
                rows += part.entry_count if isinstance(part, ParquetTable) else 0
        check_parquet_rows(self.name, sum(map(os.path.getsize, self._files.paths)), rows)

    def _partition_keys(self, path: str) -> list[str]:
        lead, keys = self._lead, list(self._files.partition(path))
        if not keys or self._options.format not in ("auto", "edges"):
            return []
        labels = (
            lead.head[0].cells if lead.labelled else find_heading(lead, replace(self._options, format="edges")).labels
        )
        if labels != lead.head[0].cells:
            fault = f"{self.name}: no header was found in the files, so the folders' {', '.join(keys)} is no column."
            if find_roles(keys) & {"user", "object"} and self._options.user is None:
                raise InputError(f"{fault} Give --header=true if they have one; else name --user and --object.")
            log.warning(fault)
            return []
        return [key for key in keys if key not in lead.head[0].cells]

    def _values(self, path: str) -> list[str]:
        partition = self._files.partition(path)
        return [partition.get(key, "") for key in self._keys]

    def _parts(self, first_line: int, used: list[int]) -> Iterator[tuple[Grid, int, list[int] | None, list[str], int]]:
        """Each file, its first line of data, where it has the columns, its folders' values, its lines' offset."""
        rows_checked = False
        for path in self._files.paths:
            with self._open(path, self.delimiter) as part:
                if part is None:
                    continue
                if type(part) is not type(self._lead):
                    self._disagree(part, "is another kind of file than")
                for key in set(self._keys) - self._files.partition(path).keys():
                    self._disagree(part, f"lies in no folder {key}=..., unlike")
                # The parts can pass the limit together only if one of them is packed that tightly.
                if (
                    not rows_checked
                    and isinstance(part, ParquetTable)
                    and is_tightly_packed(os.path.getsize(path), part.entry_count)
                ):
                    self._check_parquet_rows()
                    rows_checked = True
                order = self._order(part, used) if isinstance(part, TypedGrid) else None
                start = 1 if part.labelled else self._first_line(part, first_line)
                self._names.append(part.name)
                yield part, start, order, self._values(path), (len(self._names) - 1) * _LINES_A_PART

    def _order(self, part: TypedGrid, used: list[int]) -> list[int] | None:
        """Typed columns are matched by name."""
        wanted, labels = self._lead.head[0].cells, [label.strip() for label in part.schema.names]
        if labels != wanted and (sorted(labels) != sorted(wanted) or len(set(labels)) < len(labels)):
            self._other_columns(part, labels, wanted)
        order = None if labels == wanted else [labels.index(label) for label in wanted]
        for column in used:
            own, other = part.types[order[column] if order else column], self._lead.types[column]
            if len({_family(own), _family(other)} - {"null"}) > 1:
                self._disagree(part, f"has {own} in the column {short_repr(wanted[column])}, and {other} is in")
        return order

    def _first_line(self, part: Grid, first_line: int) -> int:
        lead, options = self._lead, self._options
        kept, rows = self._below_comments, skip_comments(part, options)
        above = [row for row in lead.head if row.line < first_line]
        titles_and_header = sum(row.line < first_line for row in kept)
        if titles_and_header or (above and len(find_roles(lead.uncommented(above[-1]))) > 1):
            header = part.head[: len(part.head) - len(rows) + titles_and_header][-1:] or part.head
            if _filled(header[0].cells) != _filled(above[-1].cells):
                self._other_columns(part, header[0].cells, above[-1].cells)
            return header[0].line + 1
        if not rows:
            return part.head[-1].line + 1
        if options.header is None and part.name != lead.name and _may_be_header(rows[0].cells, kept):
            raise InputError(
                f"{part.place(rows[0].line)}: {short_repr(', '.join(rows[0].cells))} may be a header, but none was "
                f"found in {lead.name}. Give --header=true if every file has one, or --header=false if none has."
            )
        return rows[0].line

    def _other_columns(self, part: Grid, own: list[str], wanted: list[str]) -> NoReturn:
        self._disagree(part, f"starts with {short_repr(', '.join(own))}, not {short_repr(', '.join(wanted))} as does")

    def _disagree(self, part: Grid, how: str) -> NoReturn:
        raise InputError(
            f"The parts of {self.name} disagree: {part.name} {how} {self._lead.name}. "
            "Give them the same columns, or choose the files with a pattern such as 'part-*.csv'."
        )


def _filled(cells: list[str]) -> list[str]:
    return cells[: max((n + 1 for n, cell in enumerate(cells) if cell), default=0)]


def _may_be_header(cells: list[str], rows: list[GridRow]) -> bool:
    """Whether it has no number and names roles, or repeats the first of the rows, or stands above numbers."""
    if any(map(is_number, cells)):
        return False
    columns = zip(*(row.cells for row in rows[:100]), strict=False)
    above_numbers = any(cell and all(map(is_number, column)) for cell, column in zip(cells, columns, strict=False))
    return len(find_roles(cells)) > 1 or (len(rows) < 100 and cells == rows[0].cells) or above_numbers


def _type_of(values: tuple[str, ...]) -> pa.DataType:
    return pa.int64() if all(re.fullmatch(r"0|[1-9][0-9]{0,17}", value) for value in values) else pa.large_string()


def _family(kind: pa.DataType) -> str:
    """Types of one family mean the same."""
    if pa.types.is_dictionary(kind):
        return _family(kind.value_type)
    if pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind):
        return "number"
    if pa.types.is_temporal(kind):
        return "time"
    return "null" if pa.types.is_null(kind) else "nested" if pa.types.is_nested(kind) else "text"
