"""Where a grid's rows begin: below comments, titles and a header.

A header of several rows, in which a label such as `Exports` spans the columns `wheat` and `steel` below it.
"""

import re
from collections import Counter
from dataclasses import dataclass, replace
from itertools import dropwhile, takewhile

from simcore.errors import InputError, short_repr
from simcore.log import log
from simcore.options.read_options import ReadOptions
from simcore.readers.cells import SPREADSHEET_ERRORS, USUAL_GAPS, cell_shape, is_date, is_flag, is_mostly, is_number
from simcore.readers.delimited import RARE_COMMENT_MARKS
from simcore.readers.grid import Grid, GridRow
from simcore.readers.labels import find_role, find_roles

_MOST_TITLE_ROWS = 30
_FEW_ROWS = 10
_TAG = re.compile(r"[#%][^\s#%]")


@dataclass(frozen=True)
class Heading:
    labels: list[str] | None
    sample: list[GridRow]
    """The first rows of data; never empty."""
    width: int
    optional_cells: int = 0
    """How many last cells some of the rows lack."""

    def cells(self, column: int) -> list[str]:
        return [row.cells[column] for row in self.sample]

    def share_filled(self, column: int) -> float:
        return sum(cell != "" and cell not in USUAL_GAPS for cell in self.cells(column)) / len(self.sample)

    def is_full(self, column: int) -> bool:
        return self.share_filled(column) > 0.5

    def prefer_full(self, columns: list[int]) -> list[int]:
        """Return these columns less the mostly empty ones, unless all are."""
        return [column for column in columns if self.is_full(column)] or columns

    def holds_flags(self, column: int) -> bool:
        """Return whether the column has values, and all are 0 or 1."""
        filled = set(self.cells(column)) - USUAL_GAPS - {""}
        return bool(filled) and all(map(is_flag, filled))

    def column_label(self, column: int) -> str:
        return self.labels[column] if self.labels and self.labels[column] else f"column {column + 1}"


def skip_comments(grid: Grid, options: ReadOptions) -> list[GridRow]:
    """Leading `#` and `%` lines are comments. One like `#tag,x` may be data, and is never dropped on a guess."""
    rows = grid.head
    if grid.labelled or options.skip_lines is not None:
        return rows
    if rows and re.fullmatch(r"sep=.?", rows[0].cells[0]):
        rows = rows[1:]
    if options.format not in ("baskets", "adjacency"):
        rows = _below_rare_comments(grid, rows)
    count = next((n for n, row in enumerate(rows) if not row.cells[0].startswith(("#", "%"))), len(rows))
    if count == len(rows):
        return list(dropwhile(lambda row: not _TAG.match(row.cells[0]), rows))
    if count and rows[count - 1].cells[0] == "#" and len(rows[count - 1].cells) == len(rows[count].cells):
        count -= _names_both_ids(rows[count - 1].cells)  # the label of a column of row numbers
    comments, data = rows[:count], rows[count:]
    listed = options.format in ("baskets", "adjacency")
    tags = [row for row in comments if _TAG.match(row.cells[0]) and (listed or len(row.cells) == len(data[0].cells))]
    if not tags or _names_both_ids(data[0].cells):
        return data
    if not listed and tags[-1] == comments[-1]:
        labels = grid.uncommented(tags[-1])
        if _names_both_ids(labels) or _is_named(labels, options):
            return data
        if len(tags) == 1 and (options.format == "table" or _header_evidence(labels, data)):
            return data
    if any(_TAG.match(row.cells[0]) for row in data):
        return rows[rows.index(tags[0]) :]
    raise InputError(
        f"{grid.place(tags[0].line)}: {short_repr(' '.join(tags[0].cells))} may be a comment or data. Give "
        f"--skip-lines={tags[0].line - 1} to keep it, or --skip-lines={data[0].line - 1} to pass over the comments."
    )


def _below_rare_comments(grid: Grid, rows: list[GridRow]) -> list[GridRow]:
    """Return the rows below comments with a mark such as `!`. A full row, such as `!!!,rock`, is no comment."""
    count = len(list(takewhile(lambda row: row.cells[0].startswith(RARE_COMMENT_MARKS), rows)))
    if count == len(rows):
        return rows
    data = rows[count].cells
    while count and not _names_both_ids(data):
        cells = rows[count - 1].cells
        opening, space, _ = (grid.delimiter or ",").join(cells).partition(" ")
        if (space and opening in RARE_COMMENT_MARKS) or len(cells) != len(data) or not any(cells[1:]):
            break
        count -= 1
    return rows[count:]


def _comment_as_header(
    grid: Grid, comment: GridRow, rows: list[GridRow], width: int, options: ReadOptions
) -> list[str] | None:
    """The last comment often names the columns. With spaces for a delimiter, it may as well be a sentence."""
    labels, first = grid.uncommented(comment), rows[0].cells
    if len(labels) != width or options.header is False or _names_both_ids(first) or _is_named(first, options):
        return None
    if _names_both_ids(labels) or _is_named(labels, options):
        return labels
    if options.format in ("table", "matrix") and _TAG.match(comment.cells[0]) and grid.delimiter != " ":
        return labels if not any(first[1:]) or any(map(is_number, first[1:])) else None
    wanted = options.header or (grid.delimiter != " " and _header_evidence(labels, rows))
    return labels if wanted and _header_evidence(first, rows[1:]) is False else None


def _is_named(cells: list[str], options: ReadOptions) -> bool:
    """Whether an option names a column by one of these cells."""
    typed = [each for each in (options.user, options.object, options.rating, options.time) if isinstance(each, str)]
    labels = {cell.lstrip("#% ").lower() for cell in cells} - {"none", ""}
    return any(not name.isdigit() and name.lstrip("#% ").lower() in labels for name in typed)


def find_heading(grid: Grid, options: ReadOptions) -> Heading:
    rows = skip_comments(grid, options)
    if not rows:
        raise InputError(f"{grid.name} has no rows of data. Give a file with one link a line.")
    comments = grid.head[: len(grid.head) - len(rows)]
    widths = Counter(len(row.cells) for row in rows)
    width = max(widths, key=lambda each: (widths[each], each > 1))
    if not grid.labelled and options.skip_lines is None:
        titles = _title_count(rows, width)
        for row in rows[:titles]:
            text = short_repr(" ".join(filter(None, row.cells)))
            log.warning(f"{grid.place(row.line)}: skipped {text} as a title. --skip-lines overrides this.")
        rows = rows[titles:]
    if options.header is not False and (joined := join_header_rows(rows, width)):
        log.info(f"{grid.place(rows[0].line)}: read a header of several rows.")
        return Heading(joined[0], _fit_rows(grid, joined[1], width), width)
    heading = _even_out(grid, rows, width, options)
    rows, width = heading.sample, heading.width
    first, below = GridRow(rows[0].line, rows[0].cells[:width]), rows[1:]
    if comments and (labels := _comment_as_header(grid, comments[-1], rows, width, options)):
        return replace(heading, labels=labels)
    header = grid.labelled or options.header
    if header is None:
        header = _is_header(grid, first, below, options)
    if not header:
        return heading
    if not below and grid.labelled:
        raise InputError(f"{grid.name} has no rows. Give one link a row.")
    if not below:
        raise InputError(
            f"{grid.name} has a header, {short_repr(', '.join(first.cells))}, and no rows below it. "
            "If that row is a link, give --header=false."
        )
    return replace(heading, labels=first.cells, sample=below)


def _even_out(grid: Grid, rows: list[GridRow], width: int, options: ReadOptions) -> Heading:
    """Return the rows at one width, starting from the commonest, as if they had no header.

    Where the grid allows it, a row may lack its last cells. It is refused later if these are needed.
    """
    first, below = rows[0], rows[1:]
    is_header = _names_both_ids(first.cells) or _is_named(first.cells, options)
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
    return Heading(None, fitted, width, max(width - min(len(row.cells) for row in [first, *below]), 0))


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


def _names_both_ids(cells: list[str]) -> bool:
    return find_roles(cells) >= {"user", "object"}


def _has_row_names(rows: list[GridRow], options: ReadOptions) -> bool:
    counted = len(rows[0].cells) > 2 and all(row.cells[0] == str(n) for n, row in enumerate(rows, 1))
    return options.format == "table" or (counted and len(rows) > 3)


def _title_count(rows: list[GridRow], width: int) -> int:
    for count, row in enumerate(rows[:_MOST_TITLE_ROWS]):
        if len(row.cells) >= width - 1 and _names_both_ids(row.cells) and not any(map(is_number, row.cells)):
            # Rows of data above a header are no title.
            full = [each for each in rows[:count] if len(each.cells) == width and all(each.cells)]
            if not full or (len(full) < 3 and rows[count - 1].line < row.line - 1):
                return count
    for count, row in enumerate(rows[:_MOST_TITLE_ROWS]):
        if len(row.cells) == width and sum(map(bool, row.cells)) > min(1, width - 1):
            above = rows[:count]
            below = [each for each in rows[count + 1 :] if len(each.cells) >= width]
            # With two columns, a lone `whole milk` is as likely a basket or half a link.
            prose = width > 2 and all(" " in each.cells[0] for each in above)
            apart = bool(above) and above[-1].line < row.line - 1
            lone = all(each.cells[0] and not any(each.cells[1:]) for each in above)
            if above and (lone or apart) and _header_evidence(row.cells, below):
                return count
            return count if lone and (prose or apart) and below else 0
    return 0


def _is_header(grid: Grid, first: GridRow, below: list[GridRow], options: ReadOptions) -> bool:
    if options.format == "matrix":
        return not any(is_number(cell) or cell.lower() in ("true", "false") for cell in first.cells)
    if options.format == "table" or _is_named(first.cells, options):
        return True
    evidence = _header_evidence(first.cells, below)
    text = short_repr(", ".join(first.cells))
    if evidence and len(below) < _FEW_ROWS and all(first.cells) and not find_roles(first.cells):
        log.warning(f"{grid.place(first.line)}: read {text} as a header. Otherwise give --header=false.")
    if evidence is not None:
        return evidence
    if len(below) >= _FEW_ROWS or find_roles(first.cells):
        raise InputError(
            f"{grid.place(first.line)}: {text} may be a header or a link. Give --header=true or --header=false."
        )
    if below:
        log.warning(f"{grid.place(first.line)}: read {text} as a link. If it is a header, give --header=true.")
    return False


def _header_evidence(cells: list[str], below: list[GridRow]) -> bool | None:
    """Whether a row is unlike the rows below it. None where nothing tells."""
    if any(is_number(cell) or is_date(cell) or cell in USUAL_GAPS for cell in cells):
        return False
    if not any(cells[1:]):
        return False
    if len(find_roles(cells)) > 1:
        return True
    alike = unlike = False
    for column, cell in enumerate(cells):
        values = [row.cells[column] for row in below]
        if not cell:
            continue
        shapes = {cell_shape(value) for value in values if value}
        coded = 2 * sum(map(str.isdigit, cell)) > len(cell)  # such as 043935806X among numbers
        if cell in values or coded or ("9" in cell_shape(cell) and cell_shape(cell) in shapes):
            alike = True
        elif (
            is_mostly(is_number, values)
            or is_mostly(is_date, values)
            or (is_mostly(is_flag, values) and not is_flag(cell))
        ):
            if find_role(cell):
                return True
            unlike = True
        elif len(shapes) == 1 and "9" in min(shapes) and len(values) > 1:
            unlike = True
    if alike or unlike:
        return not alike
    # Codes with digits above others are data; but `node1, node2` above words may well be a header.
    filled = [column for column, cell in enumerate(cells) if cell]
    rows = [cells, *(row.cells for row in below[:_FEW_ROWS])]
    return False if any(all("9" in cell_shape(row[n]) for row in rows) for n in filled) else None


_UNNAMED = re.compile(r"Unnamed: \d+")  # what pandas calls a column without a label
_SAMPLED_ROWS = 20


def join_header_rows(rows: list[GridRow], width: int) -> tuple[list[str], list[GridRow]] | None:
    """Return one label for each column and the rows below, or None if the header does not have several rows."""
    top = [(row.cells + [""] * width)[:width] for row in rows[:_SAMPLED_ROWS]]
    labels, count = ["" if _UNNAMED.fullmatch(cell) else cell for cell in top[0]], 1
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
    """Return whether it labels several columns of numbers, one of which has no label of its own above."""
    spanned = {n for n in range(1, len(upper)) if lower[n] and upper[n] in ("", upper[n - 1])}
    if not spanned or find_roles(upper) >= {"user", "object"}:
        return False
    numeric = [n for n in range(1, len(lower)) if lower[n] and is_mostly(_is_value, [cells[n] for cells in below])]
    if len(numeric) < 2 or spanned.isdisjoint(numeric):
        return False
    labels = [lower[n] for n in numeric]
    if not any(_is_value(label) or label in USUAL_GAPS or label in SPREADSHEET_ERRORS for label in labels):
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
