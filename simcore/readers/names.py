"""Display names for a network's objects, from a file, a data frame, a dict, or a column of the input.

Names are matched to the objects by id, after the network has been read and filtered. In a table, the column of names is
found by its label, and the column of ids by its content.
"""

import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import dropwhile
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simcore.data.csr import pair_keys, split_pair_keys
from simcore.data.ids import Ids
from simcore.data.network import Network
from simcore.errors import InputError, short_repr
from simcore.log import log
from simcore.options.read_options import ReadOptions
from simcore.readers.cells import find_role, find_roles, is_date, is_mostly, is_number, split_label, unwrap_formula
from simcore.readers.columns import find_column
from simcore.readers.files import open_grid
from simcore.readers.grid import Grid, GridRow
from simcore.readers.headers import Preview

_NAME_WORDS = ("name", "title", "label", "description")

Entry = tuple[str, str, str]
"""A location for messages, an id and its name."""


def add_names(network: Network, names: Any, encoding: str | None = None, column: str | int | None = None) -> Network:
    """Return the network with the display names of --names. `column` is that of --name-column."""
    if isinstance(names, str | os.PathLike):
        with open_grid(os.fspath(names), ReadOptions(encoding=encoding)) as grid:
            return _match_names(network, grid.name, _read_entries(grid, network, column))
    if isinstance(names, Mapping) or (hasattr(names, "items") and getattr(names, "ndim", 0) == 1):  # or a Series
        if column is not None:
            raise InputError("--name-column does not apply to a dict or a Series. Leave it out.")
        entries = (("--names", _format_value(key), _format_value(name)) for key, name in names.items())
        return _match_names(network, "the names", entries)
    if hasattr(names, "iloc") or hasattr(names, "__arrow_c_stream__"):
        from simcore.readers.in_memory import make_frame_grid

        return _match_names(network, "the names", _read_entries(make_frame_grid(names, ReadOptions()), network, column))
    raise InputError(f"--names is {short_repr(names)}. Give a file, a data frame, or a dict from ids to names.")


def add_most_frequent_names(
    network: Network, object_ids: Ids, objects: NDArray[np.int32], texts: Ids, labels: NDArray[np.int32], column: str
) -> Network:
    """Return the network with the text that each object's rows have most often. Rows pair the two by position."""
    keys, counts = np.unique(pair_keys(objects, labels), return_counts=True)
    owners, names = split_pair_keys(keys)
    order = np.lexsort((-counts, owners))
    firsts = order[np.diff(owners, prepend=-1) > 0]
    entries = zip(owners[firsts].tolist(), names[firsts].tolist(), strict=True)
    return _match_names(network, f"the column {column}", (("", object_ids[b], texts[text]) for b, text in entries))


def _format_value(value: object) -> str:
    text = "" if value is None or type(value).__name__ == "NAType" or value != value else str(value).strip()
    return text.removesuffix(".0") if isinstance(value, float) else text


def _match_names(network: Network, origin: str, entries: Iterable[Entry]) -> Network:
    """Return the network with the names of those entries that are about its objects."""
    objects = network.objects.positions
    names = [""] * len(objects)
    for location, id_, name in entries:
        position = objects.get(unwrap_formula(id_))
        if position is None or not name:
            continue
        if names[position] not in ("", name):
            raise InputError(
                f"{location}: the id {short_repr(id_)} is named both "
                f"{short_repr(names[position])} and {short_repr(name)}. Keep one in --names."
            )
        names[position] = name
    named_count = sum(map(bool, names))
    if not named_count:
        raise InputError(
            f"Reading {origin} names none of the objects, such as {short_repr(network.objects[0])}. "
            "--names needs object ids, and then their names."
        )
    example = next(name for name in names if name)
    log.info(f"Read {origin}: names for {named_count:,} of {len(names):,} objects, such as {short_repr(example)}")
    source = {**network.source, "names_file": origin, "named_objects": named_count}
    return replace(network, names=Ids.of(names), source=source)


def _read_entries(grid: Grid, network: Network, typed: str | int | None) -> Iterator[Entry]:
    def is_comment(row: GridRow) -> bool:
        return not grid.labelled and row.cells[0].startswith(("#", "%", "sep=")) and row.cells[0] not in network.objects

    head = [row for row in dropwhile(is_comment, grid.head) if sum(map(bool, row.cells)) > 1]
    if not head:
        raise InputError(f"{grid.name} has fewer than two columns. --names needs an id and a name a line.")
    first = head[0]
    width = len(first.cells)
    has_header = grid.labelled or first.cells[0] not in network.objects
    body = [GridRow(row.line, row.cells + [""] * width) for row in head[has_header:]]
    preview = Preview(first.cells if has_header else None, body, width)
    if typed is None:
        name_column = _choose_name_column(preview, grid)
    else:
        name_column = find_column(preview, grid.name, "name-column", typed)
    id_column = _choose_id_column(preview, name_column, grid, network)
    # A first row that names no object does no harm, whether it is a header or not.
    skips_first = grid.labelled or first.cells[id_column] not in network.objects
    for row in grid.rows(first.line + 1 if skips_first else first.line):
        cells = row.cells
        if grid.delimiter == " " and name_column == 1 and typed is None:
            cells = [cells[0], " ".join(cells[1:])]
        elif len(cells) <= max(id_column, name_column) or any(cells[width:]):
            raise InputError(
                f"{grid.locate(row.line)}: {short_repr(', '.join(cells))} does not have the {width} cells "
                "of the other rows of --names. Put quotes around a name that holds the delimiter."
            )
        yield grid.locate(row.line), cells[id_column], cells[name_column]


def _choose_name_column(preview: Preview, grid: Grid) -> int:
    """Return the column of names. `title` and `product_name` go before `brand_name`, and that before column 2."""
    labels = preview.labels or []
    joined = ["".join(split_label(label)) for label in labels]
    claims = {
        column: (text != word and "object" not in find_roles([labels[column]]), rank)
        for rank, word in enumerate(_NAME_WORDS)
        for column, text in enumerate(joined)
        if text.endswith(word)
    }
    claims = {column: claims[column] for column in preview.prefer_full(list(claims))}
    best = [column for column, claim in claims.items() if claim == min(claims.values())] or [1]
    if len(best) > 1:
        doubt = f"each of {', '.join(short_repr(labels[column]) for column in best)} could hold the names"
    elif not claims and is_mostly(lambda cell: is_number(cell) or is_date(cell), preview.cells(1)):
        doubt = f"its second column holds numbers or dates, such as {short_repr(next(filter(None, preview.cells(1))))}"
    else:
        return best[0]
    raise InputError(f"{grid.name}: {doubt}. Choose the column of names with --name-column.")


def _choose_id_column(preview: Preview, name_column: int, grid: Grid, network: Network) -> int:
    """Return the column of object ids. Stop if it is that of the users, who often have the same numbers."""
    sides = [network.source.get("user_column"), network.source.get("object_column")]
    user_label, object_label = sides[::-1] if network.source.get("transposed") == "yes" else sides
    labels = preview.labels or ["?"] * preview.width

    def score(column: int) -> tuple[bool, bool, int]:
        known = bool(labels[column]) and any(cell in network.objects for cell in preview.cells(column))
        return known, known and labels[column] == object_label, -column

    others = [column for column in range(preview.width) if column != name_column]
    by_label = grid.labelled or any(map(find_role, labels)) or labels[name_column].lower().endswith(_NAME_WORDS)
    column = max(others, key=score) if by_label else others[0]
    if not network.one_mode and labels[column] == user_label:
        raise InputError(
            f"{grid.name} names the ids of {short_repr(user_label)}, which are the users here. "
            "Give names for the objects, or leave out --names."
        )
    return column
