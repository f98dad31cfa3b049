"""A header of several rows, in which a label such as `Exports` spans the columns `wheat` and `steel` below it."""

import re

from simcore.readers.layouts.labels import roles_in
from simcore.readers.sources.grid import Row
from simcore.readers.values.cell_kinds import is_flag, is_number, mostly
from simcore.readers.values.missing_cells import SPREADSHEET_ERRORS, USUAL_GAPS

_UNNAMED = re.compile(r"Unnamed: \d+")  # what pandas calls a column without a label
_SAMPLED_ROWS = 20


def join_header_rows(rows: list[Row], width: int) -> tuple[list[str], list[Row]] | None:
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
    if not spanned or roles_in(upper) >= {"user", "object"}:
        return False
    numeric = [n for n in range(1, len(lower)) if lower[n] and mostly(_is_value, [cells[n] for cells in below])]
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
