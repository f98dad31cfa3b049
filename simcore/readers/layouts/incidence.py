"""A row for each user and a column for each object, with the users' labels (a table) or without (a matrix)."""

from array import array
from collections.abc import Callable, Iterable
from dataclasses import replace

import numpy as np

from simcore.data.ids import Ids
from simcore.data.network import Network
from simcore.errors import InputError, shortened
from simcore.options.read_options import ReadOptions
from simcore.readers.layouts.header_rows import Heading, find_heading
from simcore.readers.layouts.labels import is_row_number, roles_in
from simcore.readers.layouts.orientation import reoriented
from simcore.readers.limits import LONGEST_ID
from simcore.readers.sources.grid import Grid
from simcore.readers.values.buffers import arrow_texts
from simcore.readers.values.links import Rows, merged
from simcore.readers.values.missing_cells import missing_texts
from simcore.readers.values.ratings import join_ratings, rating_chunk

_TOTALS = ("total", "totals", "grand total")


def read_incidence(grid: Grid, options: ReadOptions) -> Network:
    """Order and empty rows and columns are kept. A zero or an empty cell is no link."""
    options.refuse("duplicates", f"--format={options.format}")
    if options.format == "table" and options.header is False:
        raise InputError("A table needs its header. For numbers without labels give --format=matrix.")
    heading = find_heading(grid, options)
    first = int(options.format == "table" and not _is_one_hot(heading))
    if heading.labels and not first and is_row_number(heading.labels[0]):
        raise InputError(f"{grid.name}: the first column seems to hold the users. Give --format=table, or name it.")
    blanks = {"", "0", "0.0", "false", *missing_texts(options, of_ids=False)}
    lines, user_labels, sizes, columns, texts = [], [], [], array("i"), []
    for row in grid.rows(heading.sample[0].line):
        grid.check_width(row, heading.width)
        filled = [n for n, cell in enumerate(row.cells[first:]) if cell not in blanks]
        lines.append(row.line)
        user_labels.append(row.cells[0])
        sizes.append(len(filled))
        columns.extend(filled)
        texts += [row.cells[first + n] for n in filled]
    if not texts:
        raise InputError(f"{grid.name} has no links: no cell holds a number but 0. Check --format and --delimiter.")
    link_users = np.repeat(np.arange(len(lines), dtype=np.int32), sizes)
    link_objects = np.array(columns, np.int32)

    def place(link: int) -> str:
        return f"{grid.place(lines[link_users[link]])}, column {first + link_objects[link] + 1}"

    chunk = rating_chunk(arrow_texts(texts), place, options.decimal)
    ratings = join_ratings([chunk], options.decimal, grid.delimiter is not None, grid.delimiter)
    users, objects = Ids(len(lines)), Ids(heading.width)
    if heading.labels:
        labels = heading.labels[first:]
        while not labels[-1] and len(labels) > link_objects.max() + 1:
            labels.pop()  # a delimiter at the end of each line
        objects = checked_labels(labels, lambda column: f"{grid.name}, column {first + column + 1}")
        if first:
            users = checked_labels(user_labels, grid.placer(lines))
            users.as_text = grid.holds_text(0)
        elif options.one_mode and len(users) == len(objects):
            users = objects
        for last in (users[-1], objects[-1]):
            if last.lower() in _TOTALS:
                raise InputError(f"{grid.name}: {last!r} looks like a row or column of totals. Remove or rename it.")
    rows = Rows(users, objects, link_users, link_objects, ratings)
    rows.keep(ratings != 0)
    return reoriented(replace(merged(rows), source={"layout": options.format}), options)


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
    for position, label in enumerate(labels):
        if not label or label in seen or len(label.encode()) > LONGEST_ID:
            fault = "is repeated" if label in seen else f"must have from 1 to {LONGEST_ID:,} bytes"
            raise InputError(f"{place(position)}: the label {shortened(label)} {fault}. Give each its own label.")
        seen[label] = None
    return Ids.of(seen)
