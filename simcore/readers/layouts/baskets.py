"""A list of objects a line: a basket, or a user followed by its objects."""

from dataclasses import replace
from itertools import islice

import numpy as np

from simcore.data.network import Network
from simcore.errors import InputError
from simcore.log import log
from simcore.options.read_options import ReadOptions
from simcore.readers.layouts.header_rows import below_comments, is_list_header
from simcore.readers.limits import quoted
from simcore.readers.sources.grid import Grid, Row
from simcore.readers.values.buffers import arrow_texts
from simcore.readers.values.id_column import IdChunk, id_chunk
from simcore.readers.values.id_order import encode_ids
from simcore.readers.values.links import Rows, network_of

_BATCH_ROWS = 2**14


def read_lists(grid: Grid, options: ReadOptions) -> Network:
    """Baskets are numbered from 1. A user with an empty list is kept."""
    baskets = options.format == "baskets"
    if baskets:
        options.refuse("one_mode", "--format=baskets")
    head = below_comments(grid, options)
    header = grid.labelled or options.header
    if header is None:
        header = bool(head) and is_list_header(head[0].cells)
    head = head[1:] if header else head
    if not head:
        raise InputError(f"{grid.name} has no rows of data. Give a file with a list of objects a line.")
    users: list[IdChunk] = []
    objects: list[IdChunk] = []
    sizes: list[int] = []
    rows = grid.rows(head[0].line)
    while some := list(islice(rows, _BATCH_ROWS)):
        if baskets:
            users.append(IdChunk(np.arange(len(sizes), len(sizes) + len(some)) + 1))
        else:
            users.append(_chunk([Row(row.line, [_user_of(row, grid)]) for row in some], grid))
        lists = [Row(row.line, list(filter(None, row.cells[0 if baskets else 1 :]))) for row in some]
        sizes += [len(row.cells) for row in lists]
        objects.append(_chunk(lists, grid))
    if not any(sizes):
        raise InputError(f"{grid.name}: no line has an object after its user. Name the --delimiter.")
    if options.one_mode:
        user_ids, positions = encode_ids(users + objects)
        object_ids, row_users, link_objects = user_ids, positions[: len(sizes)], positions[len(sizes) :]
    else:
        (user_ids, row_users), (object_ids, link_objects) = encode_ids(users), encode_ids(objects)
    if baskets and max(sizes) == 1:
        log.warning(f"{grid.name}: every basket has one object. Check the --delimiter.")
    network = network_of(Rows(user_ids, object_ids, np.repeat(row_users, sizes), link_objects), options)
    return replace(network, source={**network.source, "header": "yes" if header else "no"})


def _user_of(row: Row, grid: Grid) -> str:
    if not row.cells[0]:
        listed = quoted(", ".join(row.cells))
        raise InputError(f"{grid.place(row.line)}: {listed} has no user in its first cell. Fill it in.")
    return row.cells[0]


def _chunk(rows: list[Row], grid: Grid) -> IdChunk:
    def place(cell: int) -> str:
        return grid.place([row.line for row in rows for _ in row.cells][cell])

    texts = [cell for row in rows for cell in row.cells]
    return id_chunk(arrow_texts(texts), place) if texts else IdChunk(np.empty(0, np.int32))
