"""A list of objects a line: a basket, or a user followed by its objects.

What in a file of lists is no object: a header, padding, and cells that stand before each list.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice, takewhile
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from simcore.data.arrow import to_arrow_texts
from simcore.data.events import Events
from simcore.data.id_order import IdChunk, encode_ids
from simcore.data.network import Network
from simcore.errors import InputError, short_repr
from simcore.log import log
from simcore.options.read_options import ReadOptions
from simcore.readers.cells import SPREADSHEET_ERRORS, USUAL_GAPS, blank_out, cell_shape, get_missing_texts
from simcore.readers.grid import Grid, GridRow
from simcore.readers.headers import skip_comments
from simcore.readers.id_columns import (
    encode_id_chunk,
    flatten_lists,
    get_list_separator,
    note_odd_ids,
    refuse_lists,
    split_cell,
)
from simcore.readers.labels import find_role, find_roles, is_row_number
from simcore.readers.links import build_network

_BATCH_ROWS = 2**14


class _Lists(NamedTuple):
    lines: Sequence[int]
    users: pa.Array | None
    objects: pa.Array
    sizes: NDArray[np.int64]


def read_baskets(grid: Grid, options: ReadOptions) -> Network:
    """Baskets are numbered from 1. A user with an empty list is kept."""
    baskets = options.format == "baskets"
    if baskets:
        options.refuse("one_mode", "--format=baskets")
    first_line, header, marks = _start(grid, options)
    skipped = get_missing_texts(options, of_ids=True) | marks
    first = (not baskets) + (options.skip_cells or 0)
    typed = any(map(grid.holds_lists, range(len(grid.types))))
    users: list[IdChunk] = []
    objects: list[IdChunk] = []
    sizes: list[NDArray[np.int64]] = []
    count = 0
    for some in (_typed_lists if typed else _text_lists)(grid, first_line, first, options):
        numbers = IdChunk(np.arange(count, count := count + len(some.lines)) + 1)
        users.append(numbers if some.users is None else _users(some, grid))
        rows = np.repeat(np.arange(len(some.lines)), some.sizes)
        chunk = _ids(blank_out(some.objects, skipped), grid, np.asarray(some.lines)[rows])
        if not (kept := chunk.codes >= 0).all():
            chunk, rows = chunk.filter_rows(kept), rows[kept]
        objects.append(chunk)
        sizes.append(np.bincount(rows, minlength=len(some.lines)))
    degrees = np.concatenate(sizes)
    if not degrees.any():
        raise InputError(f"{grid.name}: no line has an object. Name the --delimiter, or check --skip-cells.")
    if options.one_mode:
        user_ids, positions = encode_ids(users + objects)
        object_ids, row_users, link_objects = user_ids, positions[:count], positions[count:]
    else:
        (user_ids, row_users), (object_ids, link_objects) = encode_ids(users), encode_ids(objects)
    user_ids.as_text, object_ids.as_text = not baskets and grid.holds_text(0), grid.holds_text(first)
    if degrees.max() == 1 and not typed and options.list_separator is None:
        refuse_lists(object_ids, grid.name, alone=len(user_ids) == count)
        if baskets:
            log.warning(f"{grid.name}: every basket has one object. Check the --delimiter.")
    note_odd_ids(object_ids, "objects", options)
    network = build_network(Events(user_ids, object_ids, np.repeat(row_users, degrees), link_objects), options)
    return replace(network, source={**network.source, "header": "yes" if header else "no"})


def _start(grid: Grid, options: ReadOptions) -> tuple[int, bool, frozenset[str]]:
    """The first line of lists, whether a header stands above it, and the marks in them that are no objects."""
    head = skip_comments(grid, options)
    if not grid.labelled and options.skip_lines is None:
        head = skip_title(grid, head)
    header = grid.labelled or options.header
    if header is None:
        header = bool(head) and is_list_header(grid, head)
    rows = head[header:]
    if not rows:
        raise InputError(f"{grid.name} has no rows of data. Give a file with a list of objects a line.")
    if options.skip_cells is None:
        refuse_leading_cells(grid, rows, options)
        if header:
            refuse_other_columns(grid, head[0].cells, int(options.format == "adjacency"))
    marks = frozenset[str]() if options.missing == "none" else find_sequence_marks(grid, rows)
    if options.missing is None and not marks:
        refuse_padding(grid, rows)
    return 1 if grid.labelled else rows[0].line, header, marks


def _text_lists(grid: Grid, first_line: int, first: int, options: ReadOptions) -> Iterator[_Lists]:
    rows, separator = grid.rows(first_line), get_list_separator(options)
    while some := list(islice(rows, _BATCH_ROWS)):
        lists = [list(filter(None, row.cells[first:])) for row in some]
        if separator:
            lists = [[part for cell in cells for part in split_cell(cell, separator)] for cells in lists]
        yield _Lists(
            [row.line for row in some],
            None if options.format == "baskets" else to_arrow_texts(row.cells[0] for row in some),
            to_arrow_texts(cell for cells in lists for cell in cells),
            np.array(list(map(len, lists)), np.int64),
        )


def _typed_lists(grid: Grid, first_line: int, first: int, options: ReadOptions) -> Iterator[_Lists]:
    if len(grid.types) != first + 1 or not grid.holds_lists(first) or grid.holds_lists(0) != (first == 0):
        raise InputError(
            f"{grid.name} has a column of lists among others. Leave out --format, and name the "
            "columns with --user and --object."
        )
    baskets = options.format == "baskets"
    for make in grid.batches(first_line, first + 1, [first] if baskets else [0, first]):
        batch = make()
        yield _Lists(batch.lines, None if baskets else batch.columns[0], *flatten_lists(batch.columns[-1], None))


def _users(lists: _Lists, grid: Grid) -> IdChunk:
    chunk = _ids(lists.users, grid, lists.lines)
    if chunk.codes.min() < 0:
        raise InputError(
            f"{grid.place(lists.lines[int(chunk.codes.argmin())])} has no user in its first cell. Fill it in."
        )
    return chunk


def _ids(column: pa.Array, grid: Grid, lines: Sequence[int] | NDArray[np.int64]) -> IdChunk:
    return encode_id_chunk(column, grid.make_locator(lines)) if len(column) else IdChunk(np.empty(0, np.int32))


_MOST_TITLE_ROWS = 5
_PADDING = {"", *USUAL_GAPS, *SPREADSHEET_ERRORS}
_GMT = re.compile(r"\.gmt(\.(gz|bz2|xz))?$", re.IGNORECASE)
_URL = re.compile(r"https?://")


def skip_title(grid: Grid, rows: list[GridRow]) -> list[GridRow]:
    """A title is a few lone cells that never recur, above a header or the only blank line."""
    lone = list(takewhile(lambda row: not any(row.cells[1:]), rows[:_MOST_TITLE_ROWS]))
    gaps = [n for n in range(1, len(rows)) if rows[n].line > rows[n - 1].line + 1]
    rest = rows[len(lone) :]
    if not lone or len(rest) < 2 or {row.cells[0] for row in lone} & {cell for row in rest for cell in row.cells}:
        return rows
    text = short_repr(lone[0].cells[0])
    if _is_plain_header(rest):
        log.warning(f"{grid.place(lone[0].line)}: skipped {text} as a title. --skip-lines overrides this.")
        return rest
    if len(gaps) == 1 and gaps[0] <= len(lone) and " " in lone[0].cells[0]:
        raise InputError(
            f"{grid.place(lone[0].line)}: {text} may be a title or a list. "
            f"Give --skip-lines={rows[gaps[0]].line - 1} if it is a title, or else --skip-lines=0."
        )
    return rows


def is_list_header(grid: Grid, rows: list[GridRow]) -> bool:
    """A label never turns up as an object, so a first row that does not recur may be a header."""
    if _is_plain_header(rows):
        return True
    cells, below = list(filter(None, rows[0].cells)), [row.cells for row in rows[1:]]
    counts = Counter(cell for each in below for cell in each if cell)
    if not counts or any(cell in counts for cell in cells):
        return False
    familiar = all(find_role(_stem(cell)) for cell in cells) and cell_shape(cells[-1]) not in set(
        map(cell_shape, counts)
    )
    spans = len(rows[0].cells) >= max(map(len, below)) and bool(rows[0].cells[-1])
    padded = spans and any(each[-1] in _PADDING for each in below)
    if familiar or (padded and (_numbered(cells) or 2 * len(counts) <= counts.total())):
        raise InputError(
            f"{grid.place(rows[0].line)}: {short_repr(', '.join(cells))} may be a header or a list of objects. "
            "Give --header=true or --header=false."
        )
    return False


def _is_plain_header(rows: list[GridRow]) -> bool:
    """Like `user, items`, or like `Item1, Item2` above cells that look otherwise."""
    stems = [_stem(cell) for cell in rows[0].cells if cell]
    if find_roles(stems) >= {"user", "object"} and all(map(find_role, stems)):
        return True
    numbered = _numbered(rows[0].cells)
    if not numbered or len(rows) < 2 or len(rows[0].cells) < max(len(row.cells) for row in rows):
        return False
    shape = cell_shape(rows[0].cells[numbered[0]])
    return all(cell_shape(cell) != shape for row in rows[1:] for cell in row.cells)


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
        if column in numbered or (find_role(label) or ("",))[0] == "object" or (column and not label):
            continue
        leading = column == 0 and len(labels) > 1 and (find_roles([label]) == {"user"} or is_row_number(label))
        if leading or (numbered and column < numbered[0] and label != _stem(labels[numbered[0]])):
            advice = f"--skip-cells={(numbered[0] if numbered else 1) - first}"
            advice = "--format=adjacency if it holds the users" if leading and numbered[:1] in ([], [1]) else advice
        elif numbered and column > numbered[-1]:
            advice = "a file without it"
        else:
            continue
        raise InputError(
            f"{grid.name}: the column {short_repr(label)} seems to hold no objects. "
            f"Give {advice}, or --skip-cells=0 if it does hold objects."
        )


def find_sequence_marks(grid: Grid, rows: list[GridRow]) -> frozenset[str]:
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


def refuse_padding(grid: Grid, rows: list[GridRow]) -> None:
    """Rows of one length, filled up with a text that nothing else ever follows."""
    if len({len(row.cells) for row in rows}) > 1:
        return
    lists = [list(filter(None, row.cells)) for row in rows if any(row.cells)]
    doubled = Counter(cells[-1] for cells in lists if cells[-2:-1] == cells[-1:])
    for text in sorted({cells[-1] for cells in lists}):
        suspect = text in USUAL_GAPS or doubled[text] > 1
        if suspect and all(set(cells[cells.index(text) :]) == {text} for cells in lists if text in cells):
            raise InputError(
                f"{grid.name}: {short_repr(text)} seems to fill up the short rows. If so, give --missing={text}. "
                "If it is an object, give --missing=none."
            )


def refuse_leading_cells(grid: Grid, rows: list[GridRow], options: ReadOptions) -> None:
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
        f"{grid.place(rows[0].line)}: {short_repr(', '.join(lists[0]))} seems to have {what} before its list, "
        f"like every row. Give --format={layout} --skip-cells={skipped}."
        + " If these cells are objects, give --skip-cells=0."
        * listed
    )


def _unpadded(cells: list[str]) -> list[str]:
    return cells[: max((n + 1 for n, cell in enumerate(cells) if cell), default=0)]
