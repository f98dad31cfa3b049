"""A grid with a row for each user and a column for each object (an incidence table) as a network.

A table labels its users in the first column, and a matrix does not. Either may have margins: a first or last row or
column that holds the sums of the others. So may a table that is written out as an edge list. A real user can meet that
test by chance, so a margin is never dropped: it stops the run, and --missing=none keeps it.
"""

import re
from array import array
from collections.abc import Sequence
from dataclasses import replace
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
    NULL_TEXTS,
    SPREADSHEET_ERRORS,
    find_roles,
    get_missing_texts,
    is_date,
    is_flag,
    is_mostly,
    is_number,
    is_row_number,
)
from simcore.readers.grid import Grid, GridRow, Locator
from simcore.readers.headers import Preview, make_preview
from simcore.readers.id_columns import validate_labels
from simcore.readers.networks import apply_orientation_and_window
from simcore.readers.ratings import join_ratings, parse_rating_chunk

# Two letters that do not follow a number: neither a mark such as `x` nor an amount such as `3 kg`.
_WORDS = re.compile(r"(?![\d<>~$€£.,+-]+ )\W*[^\W\d].*\w.*", re.DOTALL)
_TABLE_TOTAL_LABELS = ("total", "totals", "grand total")
_LIST_TOTAL_LABEL = re.compile(r"(grand |sub)?totals?:?|sum:?", re.IGNORECASE)
_SUM_TOLERANCE = 0.02  # published totals are often sums of values that were rounded afterwards
_MEAN_TOLERANCE = 1e-3
_MAX_USUAL_RATING = 10  # in a short list, one rating may well be the sum of the others


def read_table(grid: Grid, options: ReadOptions) -> Network:
    """Read a table or a matrix. Its order and its empty rows and columns are kept. A zero is no link."""
    options.refuse("duplicates", f"--format={options.format}")
    if options.format == "table" and options.header is False:
        raise InputError("A table needs its header. For numbers without labels give --format=matrix.")
    preview = make_preview(grid, options)
    labels = preview.labels
    has_users = options.format == "table" and not _is_one_hot(preview)
    if labels and options.format == "matrix" and (is_row_number(labels[0]) or _holds_text(preview, 0)):
        raise InputError(f"{grid.name}: the first column seems to hold the users. Give --format=table.")
    columns = _choose_object_columns(grid, preview, int(has_users))
    events, user_rows = _read_cells(grid, preview, columns, options)
    if options.missing != "none":
        _refuse_margins(events, grid, user_rows, columns, labels, has_users, options)
    if labels:
        object_labels = [labels[column] for column in columns[: len(events.objects)]]
        events.objects = validate_labels(object_labels, lambda n: f"{grid.name}, column {columns[n] + 1}")
        if has_users:
            locate = grid.make_locator([row.line for row in user_rows])
            events.users = validate_labels((row.cells[0] for row in user_rows), locate)
            events.users.as_text = grid.holds_text(0)
        elif options.one_mode and len(events.users) == len(events.objects):
            events.users = events.objects
    return apply_orientation_and_window(replace(merge_events(events), source={"layout": options.format}), options)


def _is_one_hot(preview: Preview) -> bool:
    """Return whether the first column is an object too. Zeros and ones that repeat cannot be the users' labels."""
    cells = [cell.lower().removesuffix(".0") for cell in preview.cells(0)]
    label = preview.labels[0] if preview.labels else ""
    if is_row_number(label) or "user" in find_roles([label]):
        return False
    return set(cells) <= {"true", "false"} or (set(cells) <= {"0", "1", ""} and len(set(cells)) < len(cells))


def _choose_object_columns(grid: Grid, preview: Preview, first: int) -> list[int]:
    """Return the columns from `first` on, less those that describe the users in words, such as `taxonomy`."""
    columns = list(range(first, preview.width))
    described = {column for column in columns if preview.labels and _holds_text(preview, column)}
    others = [column for column in columns if column not in described]
    if not described or not any(any(preview.cells(column)) for column in others):
        return columns
    passed = ", ".join(short_repr(preview.column_label(column)) for column in sorted(described))
    log.warning(f"{grid.name}: passed over what holds text and not numbers: {passed}.")
    return others


def _holds_text(preview: Preview, column: int) -> bool:
    """Return whether a column has words or dates, and no number at all."""
    cells = []
    for row in preview.sample:
        cell = row.cells[column]
        if is_number(cell) or is_flag(cell):
            return False
        if cell not in NULL_TEXTS and cell not in SPREADSHEET_ERRORS:
            cells.append(cell)
    return is_mostly(lambda cell: _WORDS.fullmatch(cell) or is_date(cell), cells)


def _read_cells(grid: Grid, preview: Preview, columns: list[int], options: ReadOptions) -> tuple[Events, list[GridRow]]:
    """Return an event for each filled cell in these columns, and each user's row, cut down to its first cell."""
    blanks = {"", "0", "0.0", "false", *get_missing_texts(options, of_ids=False)}
    user_rows = []
    degrees = []
    positions = array("i")
    texts = []
    for row in grid.rows(preview.sample[0].line):
        grid.check_width(row, preview.width)
        cells = row.cells
        filled = [position for position, column in enumerate(columns) if cells[column] not in blanks]
        user_rows.append(GridRow(row.line, cells[:1]))
        degrees.append(len(filled))
        positions.extend(filled)
        texts += [cells[columns[position]] for position in filled]
    link_users = np.repeat(np.arange(len(user_rows), dtype=np.int32), degrees)
    link_objects = np.array(positions, np.int32)

    def locate(link: int) -> str:
        return f"{grid.locate(user_rows[link_users[link]].line)}, column {columns[link_objects[link]] + 1}"

    chunk = parse_rating_chunk(to_arrow_texts(texts), locate, options.decimal)
    ratings = join_ratings([chunk], options.decimal, grid.delimiter is not None, grid.delimiter, are_optional=False)
    if not ratings.any():
        raise InputError(f"{grid.name} has no links: no cell holds a number but 0. Check --format and --delimiter.")
    object_count = len(columns)
    while preview.labels and not preview.labels[columns[object_count - 1]] and object_count > link_objects.max() + 1:
        object_count -= 1  # a delimiter at the end of each line
    events = Events(Ids(len(user_rows)), Ids(object_count), link_users, link_objects, ratings)
    events.keep(ratings != 0)
    return events, user_rows


def _refuse_margins(
    events: Events,
    grid: Grid,
    user_rows: list[GridRow],
    columns: list[int],
    labels: list[str] | None,
    has_users: bool,
    options: ReadOptions,
) -> None:
    """Raise InputError if a table has a row or a column of totals."""
    first_user, last_user = int(events.link_users.min()), int(events.link_users.max())
    first_object, last_object = int(events.link_objects.min()), int(events.link_objects.max())
    user, target = _find_margins(events, [last_user, first_user], [last_object, first_object])
    # The totals of a table that was cut short no longer add up.
    if user is None and has_users and user_rows[last_user].cells[0].lower() in _TABLE_TOTAL_LABELS:
        user = last_user
    if target is None and labels and labels[columns[last_object]].lower() in _TABLE_TOTAL_LABELS:
        target = last_object
    if user is not None:
        location = grid.locate(user_rows[user].line)
        if target is not None:
            location += f" and column {columns[target] + 1}"
        _refuse_margin(location, user_rows[user].cells[0] if has_users else "", options)
    if target is not None:
        column = columns[target]
        _refuse_margin(f"{grid.name}, column {column + 1}", labels[column] if labels else "", options)


def refuse_totals_in_list(events: Events, locate: Locator, options: ReadOptions) -> None:
    """Stop if an edge list begins or ends with a row of totals, or is a table with margins, cell by cell.

    `locate` is asked for the first row, 0, or the last, -1.
    """
    if options.missing == "none":
        return
    for row in (-1, 0):
        user, target = events.users[events.link_users[row]], events.objects[events.link_objects[row]]
        is_labelled = bool(_LIST_TOTAL_LABEL.fullmatch(user)) and options.user is None
        if _is_total_row(events, row, is_labelled):
            _refuse_margin(locate(row), user, options)
        margin_user, margin_object = _find_margins_of_row(events, row)
        if margin_user is not None or margin_object is not None:
            _refuse_margin(locate(row), target if margin_user is None else user, options)


def _is_total_row(events: Events, row: int, is_labelled: bool) -> bool:
    """Return whether a row has a user of its own, and either the label or the sum of a total."""
    if np.count_nonzero(events.link_users == events.link_users[row]) > 1:
        return False
    if is_labelled:
        return True
    if events.ratings is None or np.count_nonzero(events.link_objects == events.link_objects[row]) > 1:
        return False
    rating = events.ratings[row]
    is_sum = len(events.ratings) > 3 and np.isclose(2 * rating, np.nansum(events.ratings))
    return bool(is_sum and rating > _MAX_USUAL_RATING)


def _find_margins_of_row(events: Events, row: int) -> tuple[int | None, int | None]:
    """Return `_find_margins` for a row's user and object. A margin has a row for every id on the other side."""
    if events.ratings is None or min(len(events.users), len(events.objects)) < 3:
        return None, None
    user, target = int(events.link_users[row]), int(events.link_objects[row])
    users = [user] if np.count_nonzero(events.link_users == user) == len(events.objects) else []
    objects = [target] if np.count_nonzero(events.link_objects == target) == len(events.users) else []
    return _find_margins(events, users, objects) if users or objects else (None, None)


def _find_margins(events: Events, users: Sequence[int], objects: Sequence[int]) -> tuple[int | None, int | None]:
    """Return the user and the object among these candidates that hold the totals of the others, or None for each."""
    assert events.ratings is not None
    values = np.nan_to_num(events.ratings)
    by_user = {user: _Sums.compute(events.link_users == user, events.link_objects, values) for user in users}
    by_object = {target: _Sums.compute(events.link_objects == target, events.link_users, values) for target in objects}
    for user, target in product(by_user, by_object):
        # The corner is often left empty, so it is not compared.
        both = by_user[user].drop(target), by_object[target].drop(user)
        has_true_sum = any(sums.add_up() and sums.count_true_sums() for sums in (*both, by_user[user]))
        is_large = min(np.count_nonzero(sums.candidate) for sums in both) > 1
        are_totals = has_true_sum and is_large and all(sums.add_up() for sums in both)
        if are_totals or all(sums.are_means() for sums in both):
            return user, target
    for user, sums in by_user.items():
        if sums.are_totals():
            return user, None
    for target, sums in by_object.items():
        if sums.are_totals():
            return None, target
    return None, None


def _refuse_margin(location: str, label: str, options: ReadOptions) -> NoReturn:
    """Stop for what looks like totals. The label is empty where there is none."""
    otherwise = "give --missing=none" if options.missing is None else "move it between the others"
    what = short_repr(label) if label else "this"
    raise InputError(
        f"{location}: {what} seems to hold the totals of the others. If so, remove it. If not, {otherwise}."
    )


class _Sums(NamedTuple):
    """A candidate margin beside the other rows or columns. Each array has an entry for each id on the other side."""

    candidate: NDArray[np.float64]
    """The candidate's own value."""
    others: NDArray[np.float64]
    """The sum of all other values."""
    terms: NDArray[np.int64]
    """How many other values there are."""

    @classmethod
    def compute(
        cls, is_candidate: NDArray[np.bool_], across: NDArray[np.int32], values: NDArray[np.float64]
    ) -> "_Sums":
        """Add up the values by their position `across`, apart for the candidate and the others."""
        size = int(across.max(initial=0)) + 1
        candidate = np.bincount(across[is_candidate], values[is_candidate], size)
        is_term = ~is_candidate & (values != 0)
        others = np.bincount(across[is_term], values[is_term], size)
        terms = np.bincount(across[is_term], minlength=size)
        return cls(candidate.astype(np.float64), others.astype(np.float64), terms)

    def drop(self, position: int | None) -> "_Sums":
        """Return the sums without those at one position."""
        kept = np.arange(len(self.candidate)) != position
        return _Sums(self.candidate[kept], self.others[kept], self.terms[kept])

    def add_up(self) -> bool:
        """Return whether the candidate's values are the sums of the others."""
        return bool(self.candidate.any() and np.allclose(self.candidate, self.others, rtol=_SUM_TOLERANCE, atol=1e-12))

    def are_means(self) -> bool:
        """Return whether they are the means of the others, as in a pivot table. Equal values do not count."""
        means = self.others / np.maximum(self.terms, 1)
        varied = len(set(self.candidate[self.terms > 1].tolist())) > 1
        return varied and bool(np.allclose(self.candidate, means, rtol=_MEAN_TOLERANCE))

    def count_true_sums(self) -> int:
        """Return how many of the sums have several terms. One that repeats a single value may well be chance."""
        return int(np.count_nonzero(self.terms > 1))

    def are_totals(self) -> bool:
        """Return whether they add up too often for chance."""
        return self.add_up() and self.count_true_sums() > 1
