"""A row for each user and a column for each object, with the users' labels (a table) or without (a matrix)."""

import re
from array import array
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

import numpy as np

from simcore.data.ids import Ids
from simcore.data.network import Network
from simcore.errors import InputError, shortened
from simcore.log import log
from simcore.options.read_options import ReadOptions
from simcore.readers.layouts.header_rows import Heading, find_heading
from simcore.readers.layouts.labels import is_row_number, roles_in
from simcore.readers.layouts.margins import find_margins, refuse_margin
from simcore.readers.layouts.orientation import reoriented
from simcore.readers.limits import LONGEST_ID
from simcore.readers.sources.grid import Grid
from simcore.readers.values.buffers import arrow_texts
from simcore.readers.values.cell_kinds import is_date, is_flag, is_number, mostly, unguard
from simcore.readers.values.links import Rows, merged
from simcore.readers.values.missing_cells import SPREADSHEET_ERRORS, USUAL_GAPS, missing_texts
from simcore.readers.values.ratings import join_ratings, rating_chunk

_TOTALS = ("total", "totals", "grand total")
# Two letters that do not follow a number: neither a mark such as `x` nor an amount such as `3 kg`.
_WORDS = re.compile(r"(?![\d<>~$€£.,+-]+ )\W*[^\W\d].*\w.*", re.DOTALL)


@dataclass
class _Table:
    """The filled cells, and the line and the column, from 0, of each user and each object."""

    rows: Rows
    lines: list[int]
    columns: list[int]
    first_cells: list[str]


def read_incidence(grid: Grid, options: ReadOptions) -> Network:
    """Order and empty rows and columns are kept. A zero or an empty cell is no link."""
    options.refuse("duplicates", f"--format={options.format}")
    if options.format == "table" and options.header is False:
        raise InputError("A table needs its header. For numbers without labels give --format=matrix.")
    heading = find_heading(grid, options)
    labels = heading.labels
    has_users = options.format == "table" and not _is_one_hot(heading)
    if labels and options.format == "matrix" and (is_row_number(labels[0]) or _holds_text(heading, 0)):
        raise InputError(f"{grid.name}: the first column seems to hold the users. Give --format=table.")
    table = _read_cells(grid, heading, _choose_object_columns(grid, heading, int(has_users)), options)
    if options.missing != "none":
        _refuse_margins(table, grid, labels, has_users, options)
    rows = table.rows
    rows.users, rows.objects = Ids(len(table.lines)), Ids(len(table.columns))
    if labels:
        rows.objects = checked_labels(
            (labels[column] for column in table.columns), lambda n: f"{grid.name}, column {table.columns[n] + 1}"
        )
        if has_users:
            rows.users = checked_labels(table.first_cells, grid.placer(table.lines))
            rows.users.as_text = grid.holds_text(0)
        elif options.one_mode and len(rows.users) == len(rows.objects):
            rows.users = rows.objects
    return reoriented(replace(merged(rows), source={"layout": options.format}), options)


def _choose_object_columns(grid: Grid, heading: Heading, first: int) -> list[int]:
    """Return the columns from `first` on, less those that describe the users in words, such as `taxonomy`."""
    columns = list(range(first, heading.width))
    described = {column for column in columns if heading.labels and _holds_text(heading, column)}
    others = [column for column in columns if column not in described]
    if not described or not any(any(heading.cells(column)) for column in others):
        return columns
    passed = ", ".join(shortened(heading.called(column)) for column in sorted(described))
    log.warning(f"{grid.name}: passed over what holds text and not numbers: {passed}.")
    return others


def _holds_text(heading: Heading, column: int) -> bool:
    cells = []
    for row in heading.sample:
        cell = row.cells[column]
        if is_number(cell) or is_flag(cell):
            return False
        if cell not in USUAL_GAPS and cell not in SPREADSHEET_ERRORS:
            cells.append(cell)
    return mostly(lambda cell: _WORDS.fullmatch(cell) or is_date(cell), cells)


def _read_cells(grid: Grid, heading: Heading, columns: list[int], options: ReadOptions) -> _Table:
    blanks = {"", "0", "0.0", "false", *missing_texts(options, of_ids=False)}
    lines, first_cells, sizes, positions, texts = [], [], [], array("i"), []
    for row in grid.rows(heading.sample[0].line):
        grid.check_width(row, heading.width)
        cells = row.cells
        filled = [n for n, column in enumerate(columns) if cells[column] not in blanks]
        lines.append(row.line)
        first_cells.append(cells[0])
        sizes.append(len(filled))
        positions.extend(filled)
        texts += [cells[columns[n]] for n in filled]
    link_users = np.repeat(np.arange(len(lines), dtype=np.int32), sizes)
    link_objects = np.array(positions, np.int32)

    def place(link: int) -> str:
        return f"{grid.place(lines[link_users[link]])}, column {columns[link_objects[link]] + 1}"

    chunk = rating_chunk(arrow_texts(texts), place, options.decimal)
    ratings = join_ratings([chunk], options.decimal, grid.delimiter is not None, grid.delimiter, are_optional=False)
    if not ratings.any():
        raise InputError(f"{grid.name} has no links: no cell holds a number but 0. Check --format and --delimiter.")
    while heading.labels and not heading.labels[columns[-1]] and len(columns) > link_objects.max() + 1:
        columns = columns[:-1]  # a delimiter at the end of each line
    rows = Rows(Ids(len(lines)), Ids(len(columns)), link_users, link_objects, ratings)
    rows.keep(ratings != 0)
    return _Table(rows, lines, columns, first_cells)


def _refuse_margins(table: _Table, grid: Grid, labels: list[str] | None, has_users: bool, options: ReadOptions) -> None:
    """Stop for a row or a column of totals."""
    rows = table.rows
    last_user, last_object = int(rows.link_users.max()), int(rows.link_objects.max())
    user, target = find_margins(
        rows, [last_user, int(rows.link_users.min())], [last_object, int(rows.link_objects.min())]
    )
    # The totals of a table that was cut short no longer add up.
    if user is None and has_users and table.first_cells[last_user].lower() in _TOTALS:
        user = last_user
    if target is None and labels and labels[table.columns[last_object]].lower() in _TOTALS:
        target = last_object
    if user is not None:
        place = grid.place(table.lines[user])
        if target is not None:
            place += f" and column {table.columns[target] + 1}"
        refuse_margin(place, table.first_cells[user] if has_users else "", options)
    if target is not None:
        column = table.columns[target]
        refuse_margin(f"{grid.name}, column {column + 1}", labels[column] if labels else "", options)


def _is_one_hot(heading: Heading) -> bool:
    """Zeros and ones that repeat cannot be the users' labels, so the first column is an object too."""
    cells = [cell.lower().removesuffix(".0") for cell in heading.cells(0)]
    label = heading.labels[0] if heading.labels else ""
    named = not is_row_number(label) and "user" not in roles_in([label])
    return named and (
        set(cells) <= {"true", "false"} or (set(cells) <= {"0", "1", ""} and len(set(cells)) < len(cells))
    )


def checked_labels(labels: Iterable[str], place: Callable[[int], str]) -> Ids:
    seen: dict[str, None] = {}
    for position, label in enumerate(map(unguard, labels)):
        if not label or label in seen or len(label.encode()) > LONGEST_ID:
            fault = "is repeated" if label in seen else f"must have from 1 to {LONGEST_ID:,} bytes"
            raise InputError(f"{place(position)}: the label {shortened(label)} {fault}. Give each its own label.")
        seen[label] = None
    return Ids.of(seen)
