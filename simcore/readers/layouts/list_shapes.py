"""What in a file of lists is no object: a header, padding, and cells that stand before each list."""

import re
from collections import Counter
from itertools import takewhile

from simcore.errors import InputError, shortened
from simcore.log import log
from simcore.options.read_options import ReadOptions
from simcore.readers.layouts.labels import is_row_number, role_of, roles_in
from simcore.readers.sources.grid import Grid, Row
from simcore.readers.values.cell_kinds import shape_of
from simcore.readers.values.missing_cells import SPREADSHEET_ERRORS, USUAL_GAPS

_MOST_TITLE_ROWS = 5
_PADDING = {"", *USUAL_GAPS, *SPREADSHEET_ERRORS}
_GMT = re.compile(r"\.gmt(\.(gz|bz2|xz))?$", re.IGNORECASE)
_URL = re.compile(r"https?://")


def below_title(grid: Grid, rows: list[Row]) -> list[Row]:
    """A title is a few lone cells that never recur, above a header or the only blank line."""
    lone = list(takewhile(lambda row: not any(row.cells[1:]), rows[:_MOST_TITLE_ROWS]))
    gaps = [n for n in range(1, len(rows)) if rows[n].line > rows[n - 1].line + 1]
    rest = rows[len(lone) :]
    if not lone or len(rest) < 2 or {row.cells[0] for row in lone} & {cell for row in rest for cell in row.cells}:
        return rows
    text = shortened(lone[0].cells[0])
    if _is_plain_header(rest):
        log.warning(f"{grid.place(lone[0].line)}: skipped {text} as a title. --skip-lines overrides this.")
        return rest
    if len(gaps) == 1 and gaps[0] <= len(lone) and " " in lone[0].cells[0]:
        raise InputError(
            f"{grid.place(lone[0].line)}: {text} may be a title or a list. "
            f"Give --skip-lines={rows[gaps[0]].line - 1} if it is a title, or else --skip-lines=0."
        )
    return rows


def is_list_header(grid: Grid, rows: list[Row]) -> bool:
    """A label never turns up as an object, so a first row that does not recur may be a header."""
    if _is_plain_header(rows):
        return True
    cells, below = list(filter(None, rows[0].cells)), [row.cells for row in rows[1:]]
    counts = Counter(cell for each in below for cell in each if cell)
    if not counts or any(cell in counts for cell in cells):
        return False
    familiar = all(role_of(_stem(cell)) for cell in cells) and shape_of(cells[-1]) not in set(map(shape_of, counts))
    spans = len(rows[0].cells) >= max(map(len, below)) and bool(rows[0].cells[-1])
    padded = spans and any(each[-1] in _PADDING for each in below)
    if familiar or (padded and (_numbered(cells) or 2 * len(counts) <= counts.total())):
        raise InputError(
            f"{grid.place(rows[0].line)}: {shortened(', '.join(cells))} may be a header or a list of objects. "
            "Give --header=true or --header=false."
        )
    return False


def _is_plain_header(rows: list[Row]) -> bool:
    """Like `user, items`, or like `Item1, Item2` above cells that look otherwise."""
    stems = [_stem(cell) for cell in rows[0].cells if cell]
    if roles_in(stems) >= {"user", "object"} and all(map(role_of, stems)):
        return True
    numbered = _numbered(rows[0].cells)
    if not numbered or len(rows) < 2 or len(rows[0].cells) < max(len(row.cells) for row in rows):
        return False
    shape = shape_of(rows[0].cells[numbered[0]])
    return all(shape_of(cell) != shape for row in rows[1:] for cell in row.cells)


def _stem(label: str) -> str:
    return label.rstrip("0123456789 _.")


def _numbered(labels: list[str]) -> list[int]:
    """The columns of a run such as `V1, V2, V3`, which begins at 2 at the latest."""
    found = {n: int(digits[0]) for n, label in enumerate(labels) if (digits := re.search(r"[0-9]{1,9}$", label))}
    numbers = sorted(found.values())
    is_run = len(found) > 1 and numbers[0] <= 2 and numbers == list(range(numbers[0], numbers[0] + len(found)))
    return list(found) if is_run and len({_stem(labels[n]) for n in found}) == 1 else []


def refuse_other_columns(grid: Grid, labels: list[str], first: int) -> None:
    """By its header, a column holds no objects: `order_id` before `Item1, Item2`, or `Notes` after them."""
    numbered = _numbered(labels)
    for column, label in list(enumerate(labels))[first:]:
        if column in numbered or (role_of(label) or ("",))[0] == "object" or (column and not label):
            continue
        leading = column == 0 and len(labels) > 1 and (roles_in([label]) == {"user"} or is_row_number(label))
        if leading or (numbered and column < numbered[0] and label != _stem(labels[numbered[0]])):
            advice = f"--skip-cells={(numbered[0] if numbered else 1) - first}"
            advice = "--format=adjacency if it holds the users" if leading and numbered[:1] in ([], [1]) else advice
        elif numbered and column > numbered[-1]:
            advice = "a file without it"
        else:
            continue
        raise InputError(
            f"{grid.name}: the column {shortened(label)} seems to hold no objects. "
            f"Give {advice}, or --skip-cells=0 if it does hold objects."
        )


def sequence_marks(grid: Grid, rows: list[Row]) -> frozenset[str]:
    """SPMF ends each step of a sequence with -1, and the sequence with -2."""
    if rows[0].cells[0].startswith(("@CONVERTED_FROM_", "@ITEM=")):
        first = next((row.line for row in grid.rows(rows[0].line) if not row.cells[0].startswith("@")), 1)
        raise InputError(f"{grid.name} starts with SPMF's list of names. Give --skip-lines={first - 1}.")
    if not all(_unpadded(row.cells)[-2:] == ["-1", "-2"] for row in rows):
        return frozenset()
    if all(re.fullmatch(r"<\d+>", row.cells[0]) for row in rows):
        raise InputError(f"{grid.name}: {rows[0].cells[0]} is the time of a step. Save the links as an edge list.")
    log.warning(f"{grid.name}: skipped -1 and -2 as the marks of SPMF's sequences. --missing=none keeps them.")
    return frozenset(["-1", "-2"])


def refuse_padding(grid: Grid, rows: list[Row]) -> None:
    """Rows of one length, filled up with a text that nothing else ever follows."""
    if len({len(row.cells) for row in rows}) > 1:
        return
    lists = [list(filter(None, row.cells)) for row in rows if any(row.cells)]
    doubled = Counter(cells[-1] for cells in lists if cells[-2:-1] == cells[-1:])
    for text in sorted({cells[-1] for cells in lists}):
        suspect = text in USUAL_GAPS or doubled[text] > 1
        if suspect and all(set(cells[cells.index(text) :]) == {text} for cells in lists if text in cells):
            raise InputError(
                f"{grid.name}: {shortened(text)} seems to fill up the short rows. If so, give --missing={text}. "
                "If it is an object, give --missing=none."
            )


def refuse_leading_cells(grid: Grid, rows: list[Row], options: ReadOptions) -> None:
    """A count before each list, or the description in a GMT file of gene sets, would pass for an object."""
    lists = [_unpadded(row.cells) for row in rows]
    listed = options.format in ("baskets", "adjacency")
    if len(lists) < 2 or min(map(len, lists)) < 2 or max(map(len, lists)) < 3:
        return
    if not (listed or _GMT.search(grid.name) or len({len(row.cells) for row in rows}) > 1):
        return
    counts = [n for n in range(min(3, *map(len, lists))) if all(each[n] == str(len(each) - n - 1) for each in lists)]
    if options.format == "adjacency" and len({each[0] for each in lists}) == len(lists):
        counts = [n for n in counts if n]  # users 1, 2 and 3 may have as many objects
    described = all(_URL.match(each[1]) or each[1] == "na" for each in lists)
    if _GMT.search(grid.name) or (described and not any(_URL.match(each[-1]) for each in lists if each[2:])):
        what, layout, skipped = "a name and a description", "adjacency", 1
    elif counts and (len(set(map(len, lists))) > 1 or len(lists) > 3):
        what, layout, skipped = "a count of the objects", "adjacency" if counts[-1] else "baskets", counts[-1] or 1
    else:
        return
    raise InputError(
        f"{grid.place(rows[0].line)}: {shortened(', '.join(lists[0]))} seems to have {what} before its list, "
        f"like every row. Give --format={layout} --skip-cells={skipped}."
        + " If these cells are objects, give --skip-cells=0."
        * listed
    )


def _unpadded(cells: list[str]) -> list[str]:
    return cells[: max((n + 1 for n, cell in enumerate(cells) if cell), default=0)]
