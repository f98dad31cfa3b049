"""A small file of ids, or of pairs of ids."""

import os

from simcore.errors import InputError, shortened
from simcore.options.read_options import ReadOptions
from simcore.readers.files import opened_grid


def read_id_rows(path: str | os.PathLike[str], width: int) -> list[tuple[str, ...]]:
    """Every row but blank ones and `# ` comments, a header included. With width 1, a line is one id."""
    found = []
    with opened_grid(os.fspath(path), ReadOptions(), "\t" if width == 1 else None) as grid:
        rows = grid.head[:1] if grid.labelled else []
        for row in [*rows, *grid.rows(1)]:
            if row.cells[0] in ("#", "%") or row.cells[0].startswith(("# ", "% ")):
                continue
            cells = row.cells[:width]
            if len(cells) < width or not all(cells) or any(row.cells[width:]):
                wanted = "one id" if width == 1 else f"{width} ids"
                raise InputError(
                    f"{grid.place(row.line)}: {shortened(', '.join(row.cells))} is not {wanted}. Give {wanted} a line."
                )
            found.append(tuple(cells))
    return found
