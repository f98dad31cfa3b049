"""A list of objects a line: a basket, or a user followed by its objects."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from simcore.data.network import Network
from simcore.errors import InputError
from simcore.log import log
from simcore.options.read_options import ReadOptions
from simcore.readers.layouts.header_rows import below_comments
from simcore.readers.layouts.list_shapes import (
    below_title,
    is_list_header,
    refuse_leading_cells,
    refuse_other_columns,
    refuse_padding,
    sequence_marks,
)
from simcore.readers.sources.grid import Grid
from simcore.readers.values.buffers import arrow_texts
from simcore.readers.values.id_column import IdChunk, id_chunk
from simcore.readers.values.id_lists import flattened, parts_of, refuse_lists, separator_of
from simcore.readers.values.id_order import encode_ids
from simcore.readers.values.links import Rows, network_of
from simcore.readers.values.missing_cells import missing_texts, without
from simcore.readers.values.odd_ids import note_odd_ids

_BATCH_ROWS = 2**14


class _Lists(NamedTuple):
    lines: Sequence[int]
    users: pa.Array | None
    objects: pa.Array
    sizes: NDArray[np.int64]


def read_lists(grid: Grid, options: ReadOptions) -> Network:
    """Baskets are numbered from 1. A user with an empty list is kept."""
    baskets = options.format == "baskets"
    if baskets:
        options.refuse("one_mode", "--format=baskets")
    first_line, header, marks = _start(grid, options)
    skipped = missing_texts(options, of_ids=True) | marks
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
        chunk = _ids(without(some.objects, skipped), grid, np.asarray(some.lines)[rows])
        if not (kept := chunk.codes >= 0).all():
            chunk, rows = chunk.keeping(kept), rows[kept]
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
    network = network_of(Rows(user_ids, object_ids, np.repeat(row_users, degrees), link_objects), options)
    return replace(network, source={**network.source, "header": "yes" if header else "no"})


def _start(grid: Grid, options: ReadOptions) -> tuple[int, bool, frozenset[str]]:
    """The first line of lists, whether a header stands above it, and the marks in them that are no objects."""
    head = below_comments(grid, options)
    if not grid.labelled and options.skip_lines is None:
        head = below_title(grid, head)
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
    marks = frozenset[str]() if options.missing == "none" else sequence_marks(grid, rows)
    if options.missing is None and not marks:
        refuse_padding(grid, rows)
    return 1 if grid.labelled else rows[0].line, header, marks


def _text_lists(grid: Grid, first_line: int, first: int, options: ReadOptions) -> Iterator[_Lists]:
    rows, separator = grid.rows(first_line), separator_of(options)
    while some := list(islice(rows, _BATCH_ROWS)):
        lists = [list(filter(None, row.cells[first:])) for row in some]
        if separator:
            lists = [[part for cell in cells for part in parts_of(cell, separator)] for cells in lists]
        yield _Lists(
            [row.line for row in some],
            None if options.format == "baskets" else arrow_texts(row.cells[0] for row in some),
            arrow_texts(cell for cells in lists for cell in cells),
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
        yield _Lists(batch.lines, None if baskets else batch.columns[0], *flattened(batch.columns[-1], None))


def _users(lists: _Lists, grid: Grid) -> IdChunk:
    chunk = _ids(lists.users, grid, lists.lines)
    if chunk.codes.min() < 0:
        raise InputError(
            f"{grid.place(lists.lines[int(chunk.codes.argmin())])} has no user in its first cell. Fill it in."
        )
    return chunk


def _ids(column: pa.Array, grid: Grid, lines: Sequence[int] | NDArray[np.int64]) -> IdChunk:
    return id_chunk(column, grid.placer(lines)) if len(column) else IdChunk(np.empty(0, np.int32))
