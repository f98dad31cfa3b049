"""A row for each user and a column for each object, with the users' labels (a table) or without (a matrix).

Rows and columns of totals, known by their sums.

A margin is the first or last user or object, and each of its values is the sum of the values beside it. A real user can
meet that test by chance, so a margin is never dropped: it stops the run, and --missing=none keeps it.
"""

import re
from array import array
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import NamedTuple, NoReturn

import numpy as np
from numpy.typing import NDArray

from simcore.data.arrow import to_arrow_texts
from simcore.data.events import Events, merge_events
from simcore.data.ids import Ids
from simcore.data.network import Network
from simcore.errors import InputError, short_repr
from simcore.log import log
from simcore.options.read_options import ReadOptions
from simcore.readers.cells import (
    SPREADSHEET_ERRORS,
    USUAL_GAPS,
    get_missing_texts,
    is_date,
    is_flag,
    is_mostly,
    is_number,
    unguard,
)
from simcore.readers.grid import Grid
from simcore.readers.headers import Heading, find_heading
from simcore.readers.labels import find_roles, is_row_number
from simcore.readers.links import apply_orientation_and_window
from simcore.readers.ratings import join_ratings, parse_rating_chunk
from simcore.readers.streams import LONGEST_ID

_TOTALS = ("total", "totals", "grand total")
# Two letters that do not follow a number: neither a mark such as `x` nor an amount such as `3 kg`.
_WORDS = re.compile(r"(?![\d<>~$€£.,+-]+ )\W*[^\W\d].*\w.*", re.DOTALL)


@dataclass
class _Table:
    """The filled cells, and the line and the column, from 0, of each user and each object."""

    rows: Events
    lines: list[int]
    columns: list[int]
    first_cells: list[str]


def read_table(grid: Grid, options: ReadOptions) -> Network:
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
        rows.objects = validate_labels(
            (labels[column] for column in table.columns), lambda n: f"{grid.name}, column {table.columns[n] + 1}"
        )
        if has_users:
            rows.users = validate_labels(table.first_cells, grid.make_locator(table.lines))
            rows.users.as_text = grid.holds_text(0)
        elif options.one_mode and len(rows.users) == len(rows.objects):
            rows.users = rows.objects
    return apply_orientation_and_window(replace(merge_events(rows), source={"layout": options.format}), options)


def _choose_object_columns(grid: Grid, heading: Heading, first: int) -> list[int]:
    """Return the columns from `first` on, less those that describe the users in words, such as `taxonomy`."""
    columns = list(range(first, heading.width))
    described = {column for column in columns if heading.labels and _holds_text(heading, column)}
    others = [column for column in columns if column not in described]
    if not described or not any(any(heading.cells(column)) for column in others):
        return columns
    passed = ", ".join(short_repr(heading.column_label(column)) for column in sorted(described))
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
    return is_mostly(lambda cell: _WORDS.fullmatch(cell) or is_date(cell), cells)


def _read_cells(grid: Grid, heading: Heading, columns: list[int], options: ReadOptions) -> _Table:
    blanks = {"", "0", "0.0", "false", *get_missing_texts(options, of_ids=False)}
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

    chunk = parse_rating_chunk(to_arrow_texts(texts), place, options.decimal)
    ratings = join_ratings([chunk], options.decimal, grid.delimiter is not None, grid.delimiter, are_optional=False)
    if not ratings.any():
        raise InputError(f"{grid.name} has no links: no cell holds a number but 0. Check --format and --delimiter.")
    while heading.labels and not heading.labels[columns[-1]] and len(columns) > link_objects.max() + 1:
        columns = columns[:-1]  # a delimiter at the end of each line
    rows = Events(Ids(len(lines)), Ids(len(columns)), link_users, link_objects, ratings)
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
    named = not is_row_number(label) and "user" not in find_roles([label])
    return named and (
        set(cells) <= {"true", "false"} or (set(cells) <= {"0", "1", ""} and len(set(cells)) < len(cells))
    )


def validate_labels(labels: Iterable[str], place: Callable[[int], str]) -> Ids:
    seen: dict[str, None] = {}
    for position, label in enumerate(map(unguard, labels)):
        if not label or label in seen or len(label.encode()) > LONGEST_ID:
            fault = "is repeated" if label in seen else f"must have from 1 to {LONGEST_ID:,} bytes"
            raise InputError(f"{place(position)}: the label {short_repr(label)} {fault}. Give each its own label.")
        seen[label] = None
    return Ids.of(seen)


_TOTAL_LABEL = re.compile(r"(grand |sub)?totals?:?|sum:?", re.IGNORECASE)
_ROUNDING = 0.02  # published totals are often sums of values that were rounded afterwards
_TOP_OF_SCALES = 10  # in a short list, one rating may well be the sum of the others


class Margins(NamedTuple):
    """Positions among the users and the objects."""

    user: int | None = None
    object: int | None = None


class _Sums(NamedTuple):
    """For each position on the other side: a candidate's own value, and the sum and count of all other values."""

    own: NDArray[np.float64]
    others: NDArray[np.float64]
    terms: NDArray[np.int64]

    @classmethod
    def of(cls, is_own: NDArray[np.bool_], across: NDArray[np.int32], values: NDArray[np.float64]) -> "_Sums":
        size = int(across.max(initial=0)) + 1
        own = np.bincount(across[is_own], values[is_own], size)
        is_term = ~is_own & (values != 0)
        others = np.bincount(across[is_term], values[is_term], size)
        return cls(own.astype(np.float64), others.astype(np.float64), np.bincount(across[is_term], minlength=size))

    def without(self, position: int | None) -> "_Sums":
        kept = np.arange(len(self.own)) != position
        return _Sums(self.own[kept], self.others[kept], self.terms[kept])

    def add_up(self) -> bool:
        return bool(self.own.any() and np.allclose(self.own, self.others, rtol=_ROUNDING, atol=1e-12))

    def are_means(self) -> bool:
        """As in the margins of a pandas pivot table. A table of equal values does not count."""
        means = self.others / np.maximum(self.terms, 1)
        varied = len(set(self.own[self.terms > 1].tolist())) > 1
        return varied and bool(np.allclose(self.own, means, rtol=1e-3))

    def count_true_sums(self) -> int:
        """Return how many of the sums have several terms. One that repeats a single value may well be chance."""
        return int(np.count_nonzero(self.terms > 1))

    def are_totals(self) -> bool:
        return self.add_up() and self.count_true_sums() > 1


def find_margins(rows: Events, users: Sequence[int], objects: Sequence[int]) -> Margins:
    """Return the user and the object, among these candidates, that hold the totals of the others."""
    assert rows.ratings is not None
    values = np.nan_to_num(rows.ratings)
    by_user = {user: _Sums.of(rows.link_users == user, rows.link_objects, values) for user in users}
    by_object = {target: _Sums.of(rows.link_objects == target, rows.link_users, values) for target in objects}
    for user, target in product(by_user, by_object):
        # The corner is often left empty, so it is not compared.
        both = by_user[user].without(target), by_object[target].without(user)
        has_true_sum = any(sums.add_up() and sums.count_true_sums() for sums in (*both, by_user[user]))
        is_large = min(np.count_nonzero(sums.own) for sums in both) > 1
        are_totals = has_true_sum and is_large and all(sums.add_up() for sums in both)
        if are_totals or all(sums.are_means() for sums in both):
            return Margins(user, target)
    for user, sums in by_user.items():
        if sums.are_totals():
            return Margins(user=user)
    for target, sums in by_object.items():
        if sums.are_totals():
            return Margins(object=target)
    return Margins()


def refuse_margin(place: str, label: str, options: ReadOptions) -> NoReturn:
    """Stop for what looks like totals. The label is empty where there is none."""
    otherwise = "give --missing=none" if options.missing is None else "move it between the others"
    what = short_repr(label) if label else "this"
    raise InputError(f"{place}: {what} seems to hold the totals of the others. If so, remove it. If not, {otherwise}.")


def refuse_totals_in_list(rows: Events, place: Callable[[int], str], options: ReadOptions) -> None:
    """Stop where a list of links begins or ends with a row of totals, or is a table with margins, cell by cell."""
    if options.missing == "none":
        return
    for row in (-1, 0):
        user, target = rows.users[rows.link_users[row]], rows.objects[rows.link_objects[row]]
        if _is_total_row(rows, row, is_labelled=bool(_TOTAL_LABEL.fullmatch(user)) and options.user is None):
            refuse_margin(place(row), user, options)
        margins = _find_margins_of_row(rows, row)
        if margins != Margins():
            refuse_margin(place(row), target if margins.user is None else user, options)


def _is_total_row(rows: Events, row: int, is_labelled: bool) -> bool:
    """Return whether a row has a user of its own, and either the label or the sum of a total."""
    if np.count_nonzero(rows.link_users == rows.link_users[row]) > 1:
        return False
    if is_labelled:
        return True
    if rows.ratings is None or np.count_nonzero(rows.link_objects == rows.link_objects[row]) > 1:
        return False
    own = rows.ratings[row]
    return bool(own > _TOP_OF_SCALES and len(rows.ratings) > 3 and np.isclose(2 * own, np.nansum(rows.ratings)))


def _find_margins_of_row(rows: Events, row: int) -> Margins:
    """A margin has a row for everything on the other side, which is quick to rule out."""
    if rows.ratings is None or min(len(rows.users), len(rows.objects)) < 3:
        return Margins()
    user, target = int(rows.link_users[row]), int(rows.link_objects[row])
    users = [user] if np.count_nonzero(rows.link_users == user) == len(rows.objects) else []
    objects = [target] if np.count_nonzero(rows.link_objects == target) == len(rows.users) else []
    return find_margins(rows, users, objects) if users or objects else Margins()
