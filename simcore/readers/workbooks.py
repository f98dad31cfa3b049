"""A sheet of an xlsx workbook as a grid.

openpyxl parses the file. This file chooses the sheet, turns its values into text, and guards against damaged files that
openpyxl would read wrongly or without end.
"""

import io
import re
import warnings
import zipfile
from collections.abc import Iterator
from itertools import chain, islice
from typing import IO, Any

import openpyxl

from simcore.errors import InputError, short_repr, suggest_nearest
from simcore.log import log
from simcore.options.read_options import ReadOptions
from simcore.readers.grid import HEAD_ROWS, Grid, GridRow

_MAX_ROWS = 2**20
# Cells that a sheet may have in any case, and for each byte. Empty cells take no space in the file, but do here.
_FREE_CELLS, _CELLS_PER_BYTE = 2**23, 20
_TRAILING_CELLS_PER_CELL = 32  # empty cells after a row's last value only take time, so they count for less
_SCANNED_BYTES = 2**20
_MAX_TAG_BYTES = 2**12
# The number of a row, or the letters of a cell's column.
_REFERENCE = re.compile(rb"""<(?:\w+:)?(?:(row)|c)\b(?:[^<>]*?\sr=["']([A-Z]+|[^"']*))?""")


class Worksheet(Grid):
    """The sheet that --sheet names, or else the only one that holds a table."""

    _width = 0

    def __init__(self, stream: io.BufferedReader, name: str, options: ReadOptions) -> None:
        self.name = name
        try:
            with warnings.catch_warnings(action="ignore"):  # about styles, which play no part here
                book = openpyxl.load_workbook(stream, read_only=True, data_only=True)
            with zipfile.ZipFile(stream) as archive:
                for member in archive.namelist():
                    if re.fullmatch(r"xl/worksheets/[^/]+\.xml", member):
                        _check_order(archive.open(member))
        except Exception as error:  # openpyxl passes on whatever its parsers raise
            raise self._damage_error(error) from None
        self._spare_cells = _FREE_CELLS + _CELLS_PER_BYTE * stream.seek(0, io.SEEK_END)
        self._sheet = self._choose_sheet(book.worksheets, options.sheet)
        rows = (row for row in self._read_filled_rows(self._sheet) if row.line > (options.skip_lines or 0))
        head = list(islice(rows, HEAD_ROWS))
        # A sheet does not store its empty cells, and its table need not start in column A.
        self._margin = min((next(n for n, cell in enumerate(row.cells) if cell) for row in head), default=0)
        self._width = max((len(row.cells) for row in head), default=0)
        self.head = list(map(self._align_row, head))
        self._rows = chain(self.head, map(self._align_row, rows))

    def describe_source(self) -> dict[str, str]:
        """Return the name of the sheet."""
        return {"sheet": self._sheet.title}

    def rows(self, first_line: int) -> Iterator[GridRow]:
        """Yield the rows, without the empty columns to the left of the table."""
        return (row for row in self._rows if row.line >= first_line)

    def _align_row(self, row: GridRow) -> GridRow:
        if any(row.cells[: self._margin]):
            raise InputError(f"{self.locate(row.line)}: a cell stands to the left of the table. Move or clear it.")
        return GridRow(row.line, (row.cells + [""] * (self._width - len(row.cells)))[self._margin :])

    def _choose_sheet(self, sheets: list[Any], typed: str | int | None) -> Any:
        titles = [sheet.title for sheet in sheets]
        listed = ", ".join(map(repr, titles))
        if typed is None:
            used = [sheet for sheet in sheets if next(self._read_filled_rows(sheet), None)]
            candidates = [sheet for sheet in used if sheet.sheet_state == "visible"] or used
            tables = [sheet for sheet in candidates if self._is_table(sheet)]
            candidates = tables or candidates
            if not candidates:
                raise InputError(f"{self.name} is empty. Give a sheet with one link a row.")
            if len(candidates) > 1:
                raise InputError(f"{self.name} has several sheets: {listed}. Choose one with --sheet.")
            if others := [sheet.title for sheet in used if sheet is not candidates[0]]:
                log.warning(f"{self.name}: left out {short_repr(others)}, as hidden or as notes. --sheet names one.")
            return candidates[0]
        numbers = [str(number + 1) for number in range(len(sheets))]
        for keys in (titles, numbers):
            if str(typed) in keys:
                return sheets[keys.index(str(typed))]
        raise InputError(f"{self.name} has no --sheet {typed!r}, only {listed}.{suggest_nearest(str(typed), titles)}")

    def _is_table(self, sheet: Any) -> bool:
        """Return whether a sheet has several cells in a row. A sheet of notes has one."""
        return any(sum(map(bool, row.cells)) > 1 for row in islice(self._read_filled_rows(sheet), HEAD_ROWS))

    def _read_filled_rows(self, sheet: Any) -> Iterator[GridRow]:
        """Yield the rows that have a value, each as far as its last one."""
        sheet.reset_dimensions()  # some programs record too small a range, and openpyxl would stop at its edge
        try:
            for line, cells in enumerate(sheet.iter_rows(), 1):
                if line > _MAX_ROWS:
                    raise ValueError(f"it has a row beyond row {_MAX_ROWS:,}")
                texts = {column: _format_cell(cell) for column, cell in enumerate(cells, 1) if cell.value is not None}
                width = max((column for column, text in texts.items() if text), default=0)
                if cells:
                    self._spare_cells -= max(width, self._width, len(cells) // _TRAILING_CELLS_PER_CELL)
                if self._spare_cells < 0:
                    raise ValueError("it has cells far to the right of the others")
                if width:
                    yield GridRow(line, [texts.get(column, "") for column in range(1, width + 1)])
        except Exception as error:
            raise self._damage_error(error) from None

    def _damage_error(self, error: Exception) -> InputError:
        return InputError(f"{self.name} is a damaged workbook ({error}). Save it again, or as CSV.")


def _check_order(sheet_xml: IO[bytes]) -> None:
    """Raise ValueError if rows, or the cells of a row, are out of order. openpyxl would drop them in silence."""
    last_row = 0.0
    last_column = (0, b"")  # its number of letters, and the letters
    rest = b""
    while piece := sheet_xml.read(_SCANNED_BYTES):
        whole_tags, _, rest = (rest[-_MAX_TAG_BYTES:] + piece).rpartition(b">")
        for is_row, reference in _REFERENCE.findall(whole_tags):
            if is_row:
                row = float(reference or last_row + 1)
                if row <= last_row:
                    raise ValueError(f"row {row:,.0f} follows row {last_row:,.0f}")
                last_row = row
                last_column = (0, b"")
            elif reference:
                column = len(reference), reference
                if column <= last_column:
                    raise ValueError(f"the cells of row {last_row:,.0f} are out of order")
                last_column = column


def _format_cell(cell: Any) -> str:
    value = cell.value
    if isinstance(value, float):
        return repr(value).removesuffix(".0")
    if type(value) is int and set(cell.number_format) == {"0"}:
        return str(value).zfill(len(cell.number_format))  # shown as 007
    return "" if cell.data_type == "e" else str(value).strip()  # an error, such as #N/A, is no value
