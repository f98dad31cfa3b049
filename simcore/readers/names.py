"""A file of display names, matched to a network's objects."""

from dataclasses import replace

from simcore.data.ids import Ids
from simcore.data.network import Network
from simcore.errors import InputError
from simcore.log import log
from simcore.options.read_options import ReadOptions
from simcore.readers.files import opened_grid
from simcore.readers.layouts.header_rows import below_comments
from simcore.readers.layouts.labels import words_of
from simcore.readers.limits import quoted
from simcore.readers.sources.grid import Grid, Row

_NAME_WORDS = ("name", "title", "label", "description")


def with_names(network: Network, path: str, encoding: str | None) -> Network:
    options = ReadOptions(encoding=encoding)
    objects = network.objects.positions
    names = [""] * len(objects)
    with opened_grid(path, options) as grid:
        head = below_comments(grid, options)
        id_column, name_column, first_line, width = _layout(grid, head, objects)
        _check_not_of_users(grid, head, id_column, first_line, network)
        for row in grid.rows(first_line):
            if grid.delimiter == " " and name_column == 1:
                row = Row(row.line, [row.cells[0], " ".join(row.cells[1:])])
            elif len(row.cells) <= max(id_column, name_column) or any(row.cells[width:]):
                raise InputError(
                    f"{grid.place(row.line)}: {quoted(', '.join(row.cells))} does not have the {width} cells "
                    "of the other rows of --names. Put quotes around a name that holds the delimiter."
                )
            position, name = objects.get(row.cells[id_column]), row.cells[name_column]
            if position is None or not name:
                continue
            if names[position] not in ("", name):
                raise InputError(
                    f"{grid.place(row.line)}: the id {quoted(row.cells[id_column])} is named both "
                    f"{quoted(names[position])} and {quoted(name)}. Keep one in --names."
                )
            names[position] = name
    named = sum(map(bool, names))
    if not named:
        raise InputError(
            f"{grid.name} names none of the objects, such as {quoted(network.objects[0])}. "
            "--names needs object ids in its first column and their names in the second."
        )
    log.info(f"Read {grid.name}: names for {named:,} of {len(names):,} objects, from column {name_column + 1}")
    source = {**network.source, "names_file": grid.name, "named_objects": named}
    return replace(network, names=Ids.of(names), source=source)


def _check_not_of_users(grid: Grid, head: list[Row], id_column: int, first_line: int, network: Network) -> None:
    """Users and objects often share their numbers, so the wrong side would take the names in silence."""
    labels = [row.cells[id_column] for row in head if row.line < first_line and len(row.cells) > id_column]
    of_users = network.source.get("object_column" if network.source.get("transposed") == "yes" else "user_column")
    if not network.one_mode and labels and labels[-1] == of_users:
        raise InputError(
            f"{grid.name} names the ids of {quoted(labels[-1])}, which are the users here. "
            "Give names for the objects, or leave out --names."
        )


def _layout(grid: Grid, head: list[Row], objects: dict[str, int]) -> tuple[int, int, int, int]:
    """The columns of ids and names, the first line of data, and the width."""
    head = [row for row in head if sum(map(bool, row.cells)) > 1]
    if not head:
        raise InputError(f"{grid.name} has fewer than two columns. --names needs an id and a name a line.")
    first = head[0]
    words = [words_of(cell) or [""] for cell in first.cells]
    named = [n for word in _NAME_WORDS for n, label in enumerate(words) if label[-1].endswith(word)]
    if not grid.labelled and (not named or first.cells[0] in objects):
        return 0, 1, first.line, len(first.cells)
    name_column = named[0] if named else 1
    others = [column for column in range(len(words)) if column != name_column]

    def merit(column: int) -> tuple[bool, int]:
        known = sum(row.cells[column] in objects for row in head[1:] if column < len(row.cells))
        return known > 0 and bool(first.cells[column]), -column

    return max(others, key=merit), name_column, first.line + 1, len(first.cells)
