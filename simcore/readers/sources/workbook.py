"""A sheet of an xlsx workbook as a grid."""

import io
import warnings
from collections.abc import Iterator
from itertools import chain, islice
from typing import Any

import openpyxl
from openpyxl.cell.read_only import ReadOnlyCell
from openpyxl.worksheet._reader import WorkSheetParser

from simcore.errors import InputError, shortened, suggestion
from simcore.log import log
from simcore.options.read_options import ReadOptions
from simcore.readers.sources.grid import HEAD_ROWS, Grid, Row

_LAST_ROW = 2**20
# Empty cells take no room in the file, but do here.
_SPARE_CELLS, _CELLS_A_BYTE = 2**23, 20


class Worksheet(Grid):
    _width = 0

    def __init__(self, stream: io.BufferedReader, name: str, options: ReadOptions) -> None:
        self.name = name
        try:
            with warnings.catch_warnings(action="ignore"):  # about styles, which play no part here
                book = openpyxl.load_workbook(stream, read_only=True, data_only=True)
        except Exception as error:  # openpyxl passes on whatever its parsers raise
            raise self._damaged(error) from None
        self._spare_cells = _SPARE_CELLS + _CELLS_A_BYTE * stream.seek(0, io.SEEK_END)
        self._sheet = self._chosen(book.worksheets, options.sheet)
        rows = (row for row in self._filled_rows(self._sheet) if row.line > (options.skip_lines or 0))
        head = list(islice(rows, HEAD_ROWS))
        # A sheet does not store its empty cells, and its table need not start in column A.
        self._margin = min((next(n for n, cell in enumerate(row.cells) if cell) for row in head), default=0)
        self._width = max((len(row.cells) for row in head), default=0)
        self.head = list(map(self._aligned, head))
        self._rows = chain(self.head, map(self._aligned, rows))

    def described(self) -> dict[str, str]:
        return {"sheet": self._sheet.title}

    def rows(self, first_line: int) -> Iterator[Row]:
        return (row for row in self._rows if row.line >= first_line)

    def _aligned(self, row: Row) -> Row:
        if any(row.cells[: self._margin]):
            raise InputError(f"{self.place(row.line)}: a cell stands to the left of the table. Move or clear it.")
        return Row(row.line, (row.cells + [""] * (self._width - len(row.cells)))[self._margin :])

    def _chosen(self, sheets: list[Any], typed: str | int | None) -> Any:
        titles = [sheet.title for sheet in sheets]
        listed = ", ".join(map(repr, titles))
        if typed is None:
            used = [sheet for sheet in sheets if next(self._filled_rows(sheet), None)]
            filled = [sheet for sheet in used if sheet.sheet_state == "visible"] or used
            tables = [each for each in filled if self._is_table(each)]
            filled = tables or filled
            if not filled:
                raise InputError(f"{self.name} is empty. Give a sheet with one link a row.")
            if len(filled) > 1:
                raise InputError(f"{self.name} has several sheets: {listed}. Choose one with --sheet.")
            if others := [sheet.title for sheet in used if sheet is not filled[0]]:
                log.warning(f"{self.name}: left out {shortened(others)}, as hidden or as notes. --sheet names one.")
            return filled[0]
        numbers = [str(number + 1) for number in range(len(sheets))]
        for keys in (titles, numbers):
            if str(typed) in keys:
                return sheets[keys.index(str(typed))]
        raise InputError(f"{self.name} has no --sheet {typed!r}, only {listed}.{suggestion(str(typed), titles)}")

    def _is_table(self, sheet: Any) -> bool:
        """A sheet of notes has one cell a row."""
        return any(sum(map(bool, row.cells)) > 1 for row in islice(self._filled_rows(sheet), HEAD_ROWS))

    def _filled_rows(self, sheet: Any) -> Iterator[Row]:
        """From openpyxl's parser itself: its sheets pass over a row that is out of order, and make up absent ones."""
        book, last = sheet.parent, 0
        try:
            with sheet._get_source() as source:
                parser = WorkSheetParser(source, sheet._shared_strings, True, book.epoch, book._date_formats)
                for line, stored in parser.parse():
                    if not last < line <= _LAST_ROW:
                        raise ValueError(f"row {line:,} follows row {last:,}")
                    texts = {cell["column"]: text for cell in stored if (text := _text(ReadOnlyCell(sheet, **cell)))}
                    last, width = line, max(texts, default=0)
                    self._spare_cells -= max(width, self._width)
                    if self._spare_cells < 0:
                        raise ValueError("it has cells far to the right of the others")
                    if texts:
                        yield Row(line, [texts.get(column, "") for column in range(1, width + 1)])
        except Exception as error:
            raise self._damaged(error) from None

    def _damaged(self, error: Exception) -> InputError:
        return InputError(f"{self.name} is a damaged workbook ({error}). Save it again, or as CSV.")


def _text(cell: Any) -> str:
    value = cell.value
    if isinstance(value, float):
        return repr(value).removesuffix(".0")
    if type(value) is int and set(cell.number_format) == {"0"}:
        return str(value).zfill(len(cell.number_format))  # shown as 007
    return "" if value is None or cell.data_type == "e" else str(value).strip()  # an error, such as #N/A, is no value
