"""Header detection: where a grid's data begins, below its comments, titles and header.

A row is a header if it has familiar labels, or if it is unlike the rows below it. A header may also be the last
comment, or have several rows, in which a label such as `Exports` spans `wheat` and `steel`. Where the evidence does not
tell, the run stops and names the option that does.
"""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import dropwhile, takewhile

from simcore.errors import InputError, short_repr
from simcore.log import log
from simcore.options.read_options import ReadOptions
from simcore.readers.cells import (
    NULL_TEXTS,
    ROLES,
    SPREADSHEET_ERRORS,
    cell_shape,
    find_role,
    find_roles,
    has_digits,
    has_user_and_object_labels,
    is_date,
    is_flag,
    is_mostly,
    is_number,
)
from simcore.readers.delimited import RARE_COMMENT_MARKS
from simcore.readers.grid import Grid, GridRow

_MAX_TITLE_ROWS = 30
_FEW_ROWS = 10  # in so short a file, a doubtful first row gets a note and does not stop the run
_SAMPLED_ROWS = 20  # on which a header of several rows is judged
_TAG = re.compile(r"[#%][^\s#%]")  # such as `#rock`, which may be an id as well as a comment
_UNNAMED = re.compile(r"Unnamed: \d+")  # what pandas calls a column without a label


@dataclass(frozen=True)
class Preview:
    """The labels of a grid's columns, and a sample of the rows below them."""

    labels: list[str] | None
    """None if there is no header."""
    sample: list[GridRow]
    """The first rows of data; never empty."""
    width: int
    """The number of columns."""
    optional_cells: int = 0
    """How many last cells some of the rows lack."""

    def cells(self, column: int) -> list[str]:
        """Return the sample's cells in a column."""
        return [row.cells[column] for row in self.sample]

    def column_label(self, column: int) -> str:
        """Return a column's label, or its number if it has none."""
        return self.labels[column] if self.labels and self.labels[column] else f"column {column + 1}"

    def holds_mostly(self, test: Callable[[str], object], column: int) -> bool:
        """Return whether most of a column's filled cells pass the test."""
        return is_mostly(test, self.cells(column))

    def holds_flags(self, column: int) -> bool:
        """Return whether the column has values, and all are 0 or 1."""
        filled = set(self.cells(column)) - NULL_TEXTS - {""}
        return bool(filled) and all(map(is_flag, filled))

    def share_filled(self, column: int) -> float:
        """Return the share of a column's cells that have a value."""
        return sum(cell != "" and cell not in NULL_TEXTS for cell in self.cells(column)) / len(self.sample)

    def is_full(self, column: int) -> bool:
        """Return whether over half of a column's cells have a value."""
        return self.share_filled(column) > 0.5

    def prefer_full(self, columns: list[int]) -> list[int]:
        """Return these columns less the mostly empty ones, unless all are."""
        return [column for column in columns if self.is_full(column)] or columns


def make_preview(grid: Grid, options: ReadOptions) -> Preview:
    """Return the header of a grid, if it has one, and its first rows of data."""
    rows = skip_comments(grid, options)
    if not rows:
        raise InputError(f"{grid.name} has no rows of data. Give a file with one link a line.")
    comments = grid.head[: len(grid.head) - len(rows)]
    widths = Counter(len(row.cells) for row in rows)
    width = max(widths, key=lambda candidate: (widths[candidate], candidate > 1))
    if not grid.labelled and options.skip_lines is None:
        titles = _count_title_rows(rows, width)
        for row in rows[:titles]:
            text = short_repr(" ".join(filter(None, row.cells)))
            log.warning(f"{grid.locate(row.line)}: skipped {text} as a title. --skip-lines overrides this.")
        rows = rows[titles:]
    if options.header is not False and (joined := _join_header_rows(rows, width)):
        log.info(f"{grid.locate(rows[0].line)}: read a header of several rows.")
        joined_labels, rows = joined
        return Preview(joined_labels, _fit_rows(grid, rows, width), width)
    preview = _equalize_widths(grid, rows, width, options)
    first = GridRow(preview.sample[0].line, preview.sample[0].cells[: preview.width])
    below = preview.sample[1:]
    if comments and (labels := _read_comment_as_header(grid, comments[-1], preview.sample, preview.width, options)):
        return replace(preview, labels=labels)
    header = grid.labelled or options.header
    if header is None:
        header = _is_header(grid, first, below, options)
    if not header:
        return preview
    if not below and grid.labelled:
        raise InputError(f"{grid.name} has no rows. Give one link a row.")
    if not below:
        raise InputError(
            f"{grid.name} has a header, {short_repr(', '.join(first.cells))}, and no rows below it. "
            "If that row is a link, give --header=false."
        )
    return replace(preview, labels=first.cells, sample=below)


def skip_comments(grid: Grid, options: ReadOptions) -> list[GridRow]:
    """Return the head of a grid below its leading comments. A line like `#tag,x` is never dropped on a guess."""
    rows = grid.head
    if grid.labelled or options.skip_lines is not None:
        return rows
    if rows and re.fullmatch(r"sep=.?", rows[0].cells[0]):
        rows = rows[1:]
    holds_lists = options.format in ("baskets", "adjacency")
    if not holds_lists:
        rows = _skip_rare_comments(grid, rows)
    count = _count_comments(rows, ("#", "%"))
    if count == len(rows):
        return list(dropwhile(lambda row: not _TAG.match(row.cells[0]), rows))
    last = rows[count - 1].cells
    if count and last[0] == "#" and len(last) == len(rows[count].cells) and has_user_and_object_labels(last):
        count -= 1  # it is the header, and `#` labels a column of row numbers
    comments, data = rows[:count], rows[count:]
    tags = [row for row in comments if _TAG.match(row.cells[0])]
    if not holds_lists:
        tags = [row for row in tags if len(row.cells) == len(data[0].cells)]
    if not tags or has_user_and_object_labels(data[0].cells):
        return data
    if not holds_lists and tags[-1] == comments[-1]:
        labels = grid.strip_comment_mark(tags[-1])
        if _has_known_labels(labels, options):
            return data
        if len(tags) == 1 and (options.format == "table" or _looks_like_header(labels, data)):
            return data
    if any(_TAG.match(row.cells[0]) for row in data):
        return rows[rows.index(tags[0]) :]
    raise InputError(
        f"{grid.locate(tags[0].line)}: {short_repr(' '.join(tags[0].cells))} may be a comment or data. Give "
        f"--skip-lines={tags[0].line - 1} to keep it, or --skip-lines={data[0].line - 1} to pass over the comments."
    )


def _count_comments(rows: list[GridRow], marks: tuple[str, ...]) -> int:
    return len(list(takewhile(lambda row: row.cells[0].startswith(marks), rows)))


def _skip_rare_comments(grid: Grid, rows: list[GridRow]) -> list[GridRow]:
    """Return the rows below comments with a mark such as `!`. A full row, such as `!!!,rock`, is no comment."""
    count = _count_comments(rows, RARE_COMMENT_MARKS)
    if count == len(rows):
        return rows
    data = rows[count].cells
    while count and not has_user_and_object_labels(data):
        cells = rows[count - 1].cells
        opening, space, _ = (grid.delimiter or ",").join(cells).partition(" ")
        if (space and opening in RARE_COMMENT_MARKS) or len(cells) != len(data) or not any(cells[1:]):
            break
        count -= 1
    return rows[count:]


def _count_title_rows(rows: list[GridRow], width: int) -> int:
    """Return how many rows stand above the table, whose rows have `width` cells."""
    for count, row in enumerate(rows[:_MAX_TITLE_ROWS]):
        if len(row.cells) >= width - 1 and has_user_and_object_labels(row.cells) and not any(map(is_number, row.cells)):
            # Rows of data above a header are no title.
            full = [other for other in rows[:count] if len(other.cells) == width and all(other.cells)]
            if not full or (len(full) < 3 and rows[count - 1].line < row.line - 1):
                return count
    # Without familiar labels, the table begins at the first full row.
    for count, row in enumerate(rows[:_MAX_TITLE_ROWS]):
        if len(row.cells) == width and sum(map(bool, row.cells)) > min(1, width - 1):
            above = rows[:count]
            below = [other for other in rows[count + 1 :] if len(other.cells) >= width]
            # With two columns, a lone `whole milk` is as likely a basket or half a link.
            is_prose = width > 2 and all(" " in other.cells[0] for other in above)
            has_blank_line = bool(above) and above[-1].line < row.line - 1
            are_lone_cells = all(other.cells[0] and not any(other.cells[1:]) for other in above)
            if above and (are_lone_cells or has_blank_line) and _looks_like_header(row.cells, below):
                return count
            return count if are_lone_cells and (is_prose or has_blank_line) and below else 0
    return 0


def _equalize_widths(grid: Grid, rows: list[GridRow], width: int, options: ReadOptions) -> Preview:
    """Return the rows at one width, starting from the commonest, as if they had no header.

    Where the grid allows it, a row may lack its last cells. It is refused later if these are needed.
    """
    first, below = rows[0], rows[1:]
    is_header = _has_known_labels(first.cells, options)
    if len(first.cells) == width - 1 and _has_row_names(below, options):
        first = GridRow(first.line, ["", *first.cells])  # R's write.table gives row names no label
    elif grid.allows_short_rows and is_header and any(first.cells[width:]):
        width = len(first.cells)
    elif not any(any(row.cells[len(first.cells) :]) for row in below):
        width = min(width, len(first.cells))
    if grid.allows_long_rows:
        width = max((len(row.cells) for row in rows if any(row.cells[width:])), default=width)
    elif is_header:
        grid.check_width(first, width)
    advice = "" if is_header else _advise_skipping(rows)
    fitted = _fit_rows(grid, [first, *below], width, advice)
    min_width = min(len(row.cells) for row in [first, *below])
    return Preview(None, fitted, width, optional_cells=max(width - min_width, 0))


def _has_row_names(rows: list[GridRow], options: ReadOptions) -> bool:
    """Return whether the first column labels the rows, as in a table, or counts them from 1."""
    counted = len(rows[0].cells) > 2 and all(row.cells[0] == str(n) for n, row in enumerate(rows, 1))
    return options.format == "table" or (counted and len(rows) > 3)


def _fit_rows(grid: Grid, rows: list[GridRow], width: int, advice: str = "") -> list[GridRow]:
    """Return the rows, filled up to `width` cells. Stop for one of a length that the grid does not allow."""
    for row in rows:
        grid.check_width(row, width, needed=2, advice=advice)
    return [GridRow(row.line, row.cells + [""] * (width - len(row.cells))) for row in rows]


def _advise_skipping(rows: list[GridRow]) -> str:
    """Return a sentence that names --skip-lines, if even rows stand below lines of other lengths."""
    widths = [len(row.cells) for row in rows]
    start = widths.index(widths[-1])
    if not 0 < start < len(rows) - 1 or set(widths[start:]) != {widths[-1]}:
        return ""
    return f" If the table begins at line {rows[start].line}, give --skip-lines={rows[start].line - 1}."


def _read_comment_as_header(
    grid: Grid, comment: GridRow, rows: list[GridRow], width: int, options: ReadOptions
) -> list[str] | None:
    """Return the labels in the last comment, or None if it is no header. Between spaces, it may well be a sentence."""
    labels = grid.strip_comment_mark(comment)
    first = rows[0].cells
    if len(labels) != width or options.header is False or _has_known_labels(first, options):
        return None
    if _has_known_labels(labels, options):
        return labels
    if options.format in ("table", "matrix") and _TAG.match(comment.cells[0]) and grid.delimiter != " ":
        return labels if not any(first[1:]) or any(map(is_number, first[1:])) else None
    wanted = options.header or (grid.delimiter != " " and _looks_like_header(labels, rows))
    return labels if wanted and _looks_like_header(first, rows[1:]) is False else None


def _has_known_labels(cells: list[str], options: ReadOptions) -> bool:
    return has_user_and_object_labels(cells) or _is_named_by_option(cells, options)


def _is_named_by_option(cells: list[str], options: ReadOptions) -> bool:
    """Return whether an option names a column by one of these cells."""
    typed = [getattr(options, role) for role in (*ROLES, *options.label_columns)]
    names = [name for name in typed if isinstance(name, str) and not name.isdigit()]
    labels = {cell.lstrip("#% ").lower() for cell in cells} - {"none", ""}
    return any(name.lstrip("#% ").lower() in labels for name in names)


def _is_header(grid: Grid, first: GridRow, below: list[GridRow], options: ReadOptions) -> bool:
    """Return whether the first row is a header. Raise InputError if nothing tells, unless the file is short."""
    if options.format == "matrix":
        return not any(is_number(cell) or cell.lower() in ("true", "false") for cell in first.cells)
    if options.format == "table" or _is_named_by_option(first.cells, options):
        return True
    evidence = _looks_like_header(first.cells, below)
    text = short_repr(", ".join(first.cells))
    if evidence and len(below) < _FEW_ROWS and all(first.cells) and not find_roles(first.cells):
        log.warning(f"{grid.locate(first.line)}: read {text} as a header. Otherwise give --header=false.")
    if evidence is not None:
        return evidence
    if len(below) >= _FEW_ROWS or find_roles(first.cells):
        raise InputError(
            f"{grid.locate(first.line)}: {text} may be a header or a link. Give --header=true or --header=false."
        )
    if below:
        log.warning(f"{grid.locate(first.line)}: read {text} as a link. If it is a header, give --header=true.")
    return False


def _looks_like_header(cells: list[str], below: list[GridRow]) -> bool | None:
    """Return whether a row looks like a header, or None if nothing tells.

    A number, a date or an empty rest says no, and two familiar labels say yes. Otherwise each cell is compared with the
    column below it, by its type and its pattern of digits.
    """
    if any(is_number(cell) or is_date(cell) or cell in NULL_TEXTS for cell in cells) or not any(cells[1:]):
        return False
    if len(find_roles(cells)) > 1:
        return True
    below = [row for row in below if len(row.cells) >= len(cells)]
    alike = unlike = False
    for column, cell in enumerate(cells):
        values = [row.cells[column] for row in below]
        if not cell:
            continue
        shapes = {cell_shape(value) for value in values if value}
        coded = 2 * sum(map(str.isdigit, cell)) > len(cell)  # such as 043935806X among numbers
        if cell in values or coded or (has_digits(cell) and cell_shape(cell) in shapes):
            alike = True
        elif any(is_mostly(test, values) and not test(cell) for test in (is_number, is_date, is_flag)):
            if find_role(cell):
                return True
            unlike = True
        elif len(shapes) == 1 and has_digits(min(shapes)) and len(values) > 1:
            unlike = True
    if alike or unlike:
        return not alike
    # Codes with digits above others are data; but `node1, node2` above words may well be a header.
    filled = [column for column, cell in enumerate(cells) if cell]
    rows = [cells, *(row.cells for row in below[:_FEW_ROWS])]
    has_codes = any(all(has_digits(row[column]) for row in rows) for column in filled)
    return False if has_codes else None


def _join_header_rows(rows: list[GridRow], width: int) -> tuple[list[str], list[GridRow]] | None:
    """Return one label for each column and the rows below, or None if the header does not have several rows."""
    top = [(row.cells + [""] * width)[:width] for row in rows[:_SAMPLED_ROWS]]
    labels = ["" if _UNNAMED.fullmatch(cell) else cell for cell in top[0]]
    count = 1
    while count + 1 < len(top) and _is_lower_row(labels, top[count], top[count + 1 :]):
        labels = _join_labels(labels, top[count])
        count += 1
    if count == 1:
        return None
    if not labels[0] and not any(top[count][1:]) and count + 1 < len(top):
        labels[0] = top[count][0]  # pandas gives the name of the index a row of its own
        count += 1
    return labels, rows[count:]


def _is_lower_row(upper: list[str], lower: list[str], below: list[list[str]]) -> bool:
    """Return whether `lower` labels several columns of numbers, one of which has no label of its own in `upper`."""
    spanned = {n for n in range(1, len(upper)) if lower[n] and upper[n] in ("", upper[n - 1])}
    if not spanned or has_user_and_object_labels(upper):
        return False
    numeric = [n for n in range(1, len(lower)) if lower[n] and is_mostly(_is_value, [cells[n] for cells in below])]
    if len(numeric) < 2 or spanned.isdisjoint(numeric):
        return False
    labels = [lower[n] for n in numeric]
    if not any(_is_value(label) or label in NULL_TEXTS or label in SPREADSHEET_ERRORS for label in labels):
        return True
    # Labels such as years are numbers themselves. They show by the lack of a user beside them.
    return not lower[0] and not any(map(_is_value, upper)) and all(cells[0] for cells in below)


def _is_value(cell: str) -> bool:
    return is_number(cell) or is_flag(cell)


def _join_labels(upper: list[str], lower: list[str]) -> list[str]:
    """Take the lower labels if they tell the columns apart, and else put the upper ones before them."""
    labels = [below or above for above, below in zip(upper, lower, strict=True)]
    filled = list(filter(None, labels))
    if len(set(filled)) == len(filled):
        return labels
    spanning = ""
    for column in range(1, len(labels)):
        spanning = upper[column] or spanning
        labels[column] = f"{spanning} {lower[column]}".strip()
    return labels
