"""What in a file of lists is no object: a header, padding, and cells that stand before each list."""

import re
from collections import Counter

from simcore.errors import InputError, shortened
from simcore.options.read_options import ReadOptions
from simcore.readers.layouts.labels import is_row_number, role_of, roles_in
from simcore.readers.sources.grid import Grid, Row
from simcore.readers.values.cell_kinds import shape_of
from simcore.readers.values.missing_cells import SPREADSHEET_ERRORS, USUAL_GAPS

_PADDING = {"", *USUAL_GAPS, *SPREADSHEET_ERRORS}
_GMT = re.compile(r"\.gmt(\.(gz|bz2|xz))?$", re.IGNORECASE)
_URL = re.compile(r"https?://")


def is_list_header(grid: Grid, rows: list[Row]) -> bool:
    """Whether the first row is like `user, items` or `Item1, Item2`. A label never turns up as an object."""
    cells, below = list(filter(None, rows[0].cells)), [row.cells for row in rows[1:]]
    stems = [cell.rstrip("0123456789 _.") for cell in cells]
    if roles_in(stems) >= {"user", "object"} and all(map(role_of, stems)):
        return True
    counts = Counter(cell for each in below for cell in each if cell)
    if not counts or any(cell in counts for cell in cells):
        return False
    numbers = [int(found[0]) for cell in cells if (found := re.search(r"[0-9]{1,9}$", cell))]
    numbered = len(numbers) >= max(len(cells) - 1, 2) and numbers == list(range(numbers[0], numbers[0] + len(numbers)))
    spans = len(rows[0].cells) >= max(map(len, below))
    unlike = shape_of(cells[-1]) not in set(map(shape_of, counts))
    if numbered and spans and unlike and numbers[0] <= 2 and len(set(stems[1:])) == 1:
        return True
    padded = spans and bool(rows[0].cells[-1]) and any(each[-1] in _PADDING for each in below)
    if (all(map(role_of, stems)) and unlike) or (padded and (numbered or 2 * len(counts) <= counts.total())):
        raise InputError(
            f"{grid.place(rows[0].line)}: {shortened(', '.join(cells))} may be a header or a list of objects. "
            "Give --header=true or --header=false."
        )
    return False


def refuse_users_in_baskets(grid: Grid, labels: list[str], options: ReadOptions) -> None:
    named = (role_of(labels[0]) or ("",))[0] == "user" or is_row_number(labels[0])
    if options.format == "baskets" and options.skip_cells is None and named and len(labels) > 1:
        raise InputError(
            f"{grid.name}: the first column, {shortened(labels[0])}, seems to hold no objects. Give "
            "--format=adjacency if it holds the users, or --skip-cells=0 if it does hold objects."
        )


def refuse_padding(grid: Grid, rows: list[Row]) -> None:
    """Rows of one length, filled up with a text that nothing else ever follows."""
    if len({len(row.cells) for row in rows}) > 1:
        return
    lists = [list(filter(None, row.cells)) for row in rows]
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
    elif counts and len(set(map(len, lists))) > 1:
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
