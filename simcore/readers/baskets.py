"""A grid with a list of objects on each line as a network: baskets, or an adjacency list whose users come first.

Any cell could pass for an object here. So most of this file looks for what is none: a title, a header, padding, the
marks of SPMF's sequences, and cells that stand before each list.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import islice, takewhile

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from simcore.data.arrow import to_arrow_lists, to_arrow_texts
from simcore.data.events import Events
from simcore.data.id_order import IdChunk, encode_ids
from simcore.data.network import Network
from simcore.errors import InputError, short_repr
from simcore.log import log
from simcore.options.read_options import ReadOptions
from simcore.readers.cells import (
    NULL_TEXTS,
    SPREADSHEET_ERRORS,
    blank_out,
    cell_shape,
    find_role,
    find_roles,
    get_missing_texts,
    has_user_and_object_labels,
    is_row_number,
)
from simcore.readers.grid import ColumnBatch, Grid, GridRow, Locator, strip_empty_cells
from simcore.readers.headers import skip_comments
from simcore.readers.id_columns import (
    encode_id_chunk,
    flatten_lists,
    get_list_separator,
    note_odd_ids,
    refuse_lists,
    split_cell,
)
from simcore.readers.networks import build_network

_BATCH_ROWS = 2**14
_MAX_TITLE_ROWS = 5
_MAX_LEADING_CELLS = 3  # that are searched for a count of the objects
_PADDING = {"", *NULL_TEXTS, *SPREADSHEET_ERRORS}
_GMT = re.compile(r"\.gmt(\.(gz|bz2|xz))?$", re.IGNORECASE)
_URL = re.compile(r"https?://")


def read_baskets(grid: Grid, options: ReadOptions) -> Network:
    """Read a grid of baskets, which are numbered from 1, or an adjacency list. A user with an empty list is kept."""
    has_users = options.format == "adjacency"
    if not has_users:
        options.refuse("one_mode", "--format=baskets")
    rows, has_header = _find_data_rows(grid, options)
    marks = frozenset[str]() if options.missing == "none" else _find_sequence_marks(grid, rows)
    if options.missing is None and not marks:
        _refuse_padding(grid, rows)
    first_line = 1 if grid.labelled else rows[0].line
    first_column = int(has_users) + (options.skip_cells or 0)
    is_typed = any(map(grid.holds_lists, range(len(grid.types))))
    read_lists = _read_typed_lists if is_typed else _read_text_lists
    batches = read_lists(grid, first_line, first_column, options)
    events, degrees = _make_events(batches, grid, get_missing_texts(options, of_ids=True) | marks, options)
    events.users.as_text = has_users and grid.holds_text(0)
    events.objects.as_text = grid.holds_text(first_column)
    if degrees.max() == 1 and not is_typed and options.list_separator is None:
        refuse_lists(events.objects, grid.name, one_per_user=len(events.users) == len(degrees))
        if not has_users:
            log.warning(f"{grid.name}: every basket has one object. Check the --delimiter.")
    note_odd_ids(events.objects, "objects", options)
    network = build_network(events, options)
    return replace(network, source={**network.source, "header": "yes" if has_header else "no"})


def _read_text_lists(grid: Grid, first_line: int, first_column: int, options: ReadOptions) -> Iterator[ColumnBatch]:
    """Yield batches with a column of users, unless these are baskets, and a column of lists."""
    rows = grid.rows(first_line)
    separator = get_list_separator(options)
    while batch_rows := list(islice(rows, _BATCH_ROWS)):
        lists = [list(filter(None, row.cells[first_column:])) for row in batch_rows]
        if separator:
            lists = [[part for cell in cells for part in split_cell(cell, separator)] for cells in lists]
        columns = [to_arrow_lists(lists)]
        if options.format == "adjacency":
            columns.insert(0, to_arrow_texts(row.cells[0] for row in batch_rows))
        yield ColumnBatch(columns, [row.line for row in batch_rows])


def _read_typed_lists(grid: Grid, first_line: int, column: int, options: ReadOptions) -> Iterator[ColumnBatch]:
    """Yield the same batches as `_read_text_lists`, from a grid that has a column of lists."""
    if len(grid.types) != column + 1 or not grid.holds_lists(column) or grid.holds_lists(0) != (column == 0):
        raise InputError(
            f"{grid.name} has a column of lists among others. Leave out --format, and name the "
            "columns with --user and --object."
        )
    for make_batch in grid.batches(first_line, column + 1, [column] if options.format == "baskets" else [0, column]):
        yield make_batch()


def _make_events(
    batches: Iterable[ColumnBatch], grid: Grid, missing_texts: frozenset[str], options: ReadOptions
) -> tuple[Events, NDArray[np.int64]]:
    """Return an event for each object in the lists, and the number of objects on each line."""
    user_chunks = []
    object_chunks = []
    batch_degrees = []
    count = 0
    for batch in batches:
        size = len(batch.lines)
        if options.format == "baskets":
            user_chunks.append(IdChunk(np.arange(count, count + size) + 1))
        else:
            user_chunks.append(_encode_users(batch, grid))
        count += size
        entries, sizes = flatten_lists(batch.columns[-1], None)
        rows = np.repeat(np.arange(size), sizes)
        chunk = _encode_column(blank_out(entries, missing_texts), grid.make_locator(np.asarray(batch.lines)[rows]))
        kept = chunk.codes >= 0
        object_chunks.append(chunk if kept.all() else chunk.filter_rows(kept))
        batch_degrees.append(np.bincount(rows[kept], minlength=size))
    degrees = np.concatenate(batch_degrees)
    if not degrees.any():
        raise InputError(f"{grid.name}: no line has an object. Name the --delimiter, or check --skip-cells.")
    if options.one_mode:
        nodes, positions = encode_ids(user_chunks + object_chunks)
        return Events(nodes, nodes, np.repeat(positions[:count], degrees), positions[count:]), degrees
    users, row_users = encode_ids(user_chunks)
    objects, link_objects = encode_ids(object_chunks)
    return Events(users, objects, np.repeat(row_users, degrees), link_objects), degrees


def _encode_users(batch: ColumnBatch, grid: Grid) -> IdChunk:
    locate = grid.make_locator(batch.lines)
    chunk = _encode_column(batch.columns[0], locate)
    if chunk.codes.min() < 0:
        raise InputError(f"{locate(int(chunk.codes.argmin()))} has no user in its first cell. Fill it in.")
    return chunk


def _encode_column(column: pa.Array, locate: Locator) -> IdChunk:
    return encode_id_chunk(column, locate) if len(column) else IdChunk(np.empty(0, np.int32))


def _find_data_rows(grid: Grid, options: ReadOptions) -> tuple[list[GridRow], bool]:
    """Return the first rows of lists, and whether a header stands above them."""
    head = skip_comments(grid, options)
    if not grid.labelled and options.skip_lines is None:
        head = _skip_title(grid, head)
    has_header = grid.labelled or options.header
    if has_header is None:
        has_header = bool(head) and _is_list_header(grid, head)
    rows = head[1:] if has_header else head
    if not rows:
        raise InputError(f"{grid.name} has no rows of data. Give a file with a list of objects a line.")
    if options.skip_cells is None:
        refuse_leading_cells(grid, rows, options)
        if has_header:
            _refuse_other_columns(grid, head[0].cells, int(options.format == "adjacency"))
    return rows, has_header


def _skip_title(grid: Grid, rows: list[GridRow]) -> list[GridRow]:
    """Return the rows below a title: a few lone cells that never recur, above a header or the only blank line."""
    lone = list(takewhile(lambda row: not any(row.cells[1:]), rows[:_MAX_TITLE_ROWS]))
    gaps = [n for n in range(1, len(rows)) if rows[n].line > rows[n - 1].line + 1]
    rest = rows[len(lone) :]
    if not lone or len(rest) < 2 or {row.cells[0] for row in lone} & {cell for row in rest for cell in row.cells}:
        return rows
    text = short_repr(lone[0].cells[0])
    if _is_plain_header(rest):
        log.warning(f"{grid.locate(lone[0].line)}: skipped {text} as a title. --skip-lines overrides this.")
        return rest
    if len(gaps) == 1 and gaps[0] <= len(lone) and " " in lone[0].cells[0]:
        raise InputError(
            f"{grid.locate(lone[0].line)}: {text} may be a title or a list. "
            f"Give --skip-lines={rows[gaps[0]].line - 1} if it is a title, or else --skip-lines=0."
        )
    return rows


def _is_list_header(grid: Grid, rows: list[GridRow]) -> bool:
    """Return whether the first row is a header. Stop if it might be one: no label ever turns up as an object."""
    if _is_plain_header(rows):
        return True
    cells = list(filter(None, rows[0].cells))
    below = [row.cells for row in rows[1:]]
    counts = Counter(cell for row_cells in below for cell in row_cells if cell)
    if not counts or any(cell in counts for cell in cells):
        return False
    shapes = set(map(cell_shape, counts))
    familiar = all(find_role(_strip_number(cell)) for cell in cells) and cell_shape(cells[-1]) not in shapes
    spans = len(rows[0].cells) >= max(map(len, below)) and bool(rows[0].cells[-1])
    padded = spans and any(row_cells[-1] in _PADDING for row_cells in below)
    if familiar or (padded and (_find_numbered_columns(cells) or 2 * len(counts) <= counts.total())):
        raise InputError(
            f"{grid.locate(rows[0].line)}: {short_repr(', '.join(cells))} may be a header or a list of objects. "
            "Give --header=true or --header=false."
        )
    return False


def _is_plain_header(rows: list[GridRow]) -> bool:
    """Return whether the first row is like `user, items`, or like `Item1, Item2` above cells of another shape."""
    stems = [_strip_number(cell) for cell in rows[0].cells if cell]
    if has_user_and_object_labels(stems) and all(map(find_role, stems)):
        return True
    numbered = _find_numbered_columns(rows[0].cells)
    if not numbered or len(rows) < 2 or len(rows[0].cells) < max(len(row.cells) for row in rows):
        return False
    shape = cell_shape(rows[0].cells[numbered[0]])
    return all(cell_shape(cell) != shape for row in rows[1:] for cell in row.cells)


def _strip_number(label: str) -> str:
    return label.rstrip("0123456789 _.")


def _find_numbered_columns(labels: list[str]) -> list[int]:
    """Return the columns of a run such as `V1, V2, V3`, which begins at 2 at the latest."""
    matches = [re.search(r"[0-9]{1,9}$", label) for label in labels]
    columns = [column for column, match in enumerate(matches) if match]
    numbers = sorted(int(match[0]) for match in matches if match)
    is_run = len(numbers) > 1 and numbers[0] <= 2 and numbers == list(range(numbers[0], numbers[0] + len(numbers)))
    return columns if is_run and len({_strip_number(labels[column]) for column in columns}) == 1 else []


def _refuse_other_columns(grid: Grid, labels: list[str], first: int) -> None:
    """Stop if by its label a column holds no objects, as `order_id` before `Item1, Item2`, or `Notes` after them."""
    numbered = _find_numbered_columns(labels)
    for column, label in list(enumerate(labels))[first:]:
        if column in numbered or "object" in find_roles([label]) or (column and not label):
            continue
        holds_users = column == 0 and len(labels) > 1 and (find_roles([label]) == {"user"} or is_row_number(label))
        if holds_users and numbered[:1] in ([], [1]):
            advice = "--format=adjacency if it holds the users"
        elif holds_users or (numbered and column < numbered[0] and label != _strip_number(labels[numbered[0]])):
            advice = f"--skip-cells={(numbered[0] if numbered else 1) - first}"
        elif numbered and column > numbered[-1]:
            advice = "a file without it"
        else:
            continue
        raise InputError(
            f"{grid.name}: the column {short_repr(label)} seems to hold no objects. "
            f"Give {advice}, or --skip-cells=0 if it does hold objects."
        )


def _find_sequence_marks(grid: Grid, rows: list[GridRow]) -> frozenset[str]:
    """Return -1 and -2 if the rows are SPMF's sequences, in which these end each step and each sequence."""
    if rows[0].cells[0].startswith(("@CONVERTED_FROM_", "@ITEM=")):
        first = next((row.line for row in grid.rows(rows[0].line) if not row.cells[0].startswith("@")), 1)
        raise InputError(f"{grid.name} starts with SPMF's list of names. Give --skip-lines={first - 1}.")
    if not all(strip_empty_cells(row.cells)[-2:] == ["-1", "-2"] for row in rows):
        return frozenset()
    if all(re.fullmatch(r"<\d+>", row.cells[0]) for row in rows):
        raise InputError(f"{grid.name}: {rows[0].cells[0]} is the time of a step. Save the links as an edge list.")
    log.warning(f"{grid.name}: skipped -1 and -2 as the marks of SPMF's sequences. --missing=none keeps them.")
    return frozenset(["-1", "-2"])


def _refuse_padding(grid: Grid, rows: list[GridRow]) -> None:
    """Stop if the rows have one length, and are filled up with a text that nothing else ever follows."""
    if len({len(row.cells) for row in rows}) > 1:
        return
    lists = [list(filter(None, row.cells)) for row in rows if any(row.cells)]
    doubled = Counter(cells[-1] for cells in lists if cells[-2:-1] == cells[-1:])
    for text in sorted({cells[-1] for cells in lists}):
        suspect = text in NULL_TEXTS or doubled[text] > 1
        if suspect and all(set(cells[cells.index(text) :]) == {text} for cells in lists if text in cells):
            raise InputError(
                f"{grid.name}: {short_repr(text)} seems to fill up the short rows. If so, give --missing={text}. "
                "If it is an object, give --missing=none."
            )


def refuse_leading_cells(grid: Grid, rows: list[GridRow], options: ReadOptions) -> None:
    """Stop if each list follows a count, or a description as in a GMT file. Either would pass for an object."""
    lists = [strip_empty_cells(row.cells) for row in rows]
    lengths = set(map(len, lists))
    if len(lists) < 2 or min(lengths) < 2 or max(lengths) < 3:
        return
    is_list_format = options.format in ("baskets", "adjacency")
    is_gmt = _GMT.search(grid.name)
    if not (is_list_format or is_gmt or len({len(row.cells) for row in rows}) > 1):
        return
    count_columns = [
        column
        for column in range(min(_MAX_LEADING_CELLS, *lengths))
        if all(cells[column] == str(len(cells) - column - 1) for cells in lists)
    ]
    if options.format == "adjacency" and len({cells[0] for cells in lists}) == len(lists):
        count_columns = [column for column in count_columns if column]  # users 1, 2 and 3 may have as many objects
    is_described = all(_URL.match(cells[1]) or cells[1] == "na" for cells in lists)
    if is_gmt or (is_described and not any(_URL.match(cells[-1]) for cells in lists if cells[2:])):
        what = "a name and a description"
        advice = "--format=adjacency --skip-cells=1."
    elif count_columns and (len(lengths) > 1 or len(lists) > 3):
        what = "a count of the objects"
        column = count_columns[-1]
        advice = f"--format=adjacency --skip-cells={column}." if column else "--format=baskets --skip-cells=1."
    else:
        return
    if is_list_format:
        advice += " If these cells are objects, give --skip-cells=0."
    raise InputError(
        f"{grid.locate(rows[0].line)}: {short_repr(', '.join(lists[0]))} seems to have {what} before its list, "
        f"like every row. Give {advice}"
    )
