"""The kernels that find which of a user's objects gave each recommendation most."""

import numpy as np

from simcore.kernels.jit.batches import Queue, claimed
from simcore.kernels.jit.compiler import inner
from simcore.kernels.jit.pointers import Pointer, part
from simcore.kernels.users.user_scores import Workspace, own_part, rounded
from simcore_fallback.products import Csr, Panel, Reasons


@inner
def _keep(found: Reasons, listing: int, source: int, term: float) -> float:
    """Takes a term that beats the least one kept, and returns the least one now."""
    slot = found.most - 1
    terms = part(found.terms, listing * found.most, found.most)
    sources = part(found.sources, listing * found.most, found.most)
    while slot > 0 and term > terms[slot - 1]:
        terms[slot], sources[slot] = terms[slot - 1], sources[slot - 1]
        slot -= 1
    terms[slot], sources[slot] = term, source
    least: float = terms[found.most - 1]
    return least


def explain_by_rows(worker: int, queue: Queue, workspace: Workspace, had: Csr, panel: Panel, found: Reasons) -> None:
    """Walks the rows of each user's objects, which suits short rows."""
    marks, rows = own_part(workspace, worker).sums, panel.rows
    for user in claimed(queue):
        for listing in range(user * found.length, (user + 1) * found.length):
            if 0 <= found.listed[listing] - panel.first < panel.width:
                marks[found.listed[listing] - panel.first] = listing + 1.0
        for place in range(had.starts[user], had.starts[user + 1]):
            row = panel.row_of[had.columns[place]]
            for entry in range(rows.starts[row], rows.starts[row + 1]):
                mark, term = np.int64(marks[rows.columns[entry]]), had.values[place] * rows.values[entry]
                if mark and term > found.terms[mark * found.most - 1]:
                    _keep(found, mark - 1, had.columns[place], term)
        for listing in range(user * found.length, (user + 1) * found.length):
            if 0 <= found.listed[listing] - panel.first < panel.width:
                marks[found.listed[listing] - panel.first] = 0.0


@inner
def _lay_out(column: Pointer, panel: Panel, row: int, scale: float) -> int:
    """Adds a row to `column`, or with a scale of 0 takes it away. Returns the number of its terms."""
    rows, onward, terms = panel.rows, panel.onward, 0
    for entry in range(rows.starts[row], rows.starts[row + 1]):
        place, value = rows.columns[entry], rows.values[entry]
        if not panel.relays:
            column[place] = value if scale else 0.0
            continue
        terms += onward.starts[place + 1] - onward.starts[place]
        for further in range(onward.starts[place], onward.starts[place + 1]):
            column[onward.columns[further]] = (column[onward.columns[further]] + value) * scale
    return terms if panel.relays else rows.starts[row + 1] - rows.starts[row]


def explain_by_columns(
    worker: int, queue: Queue, workspace: Workspace, had: Csr, columns: Panel, listings: Csr, found: Reasons
) -> None:
    """Lays out a listed object's column once, and looks up in it the objects of every user who was offered it."""
    column = own_part(workspace, worker).sums
    for position in claimed(queue):
        target = queue.rows[position]
        terms = _lay_out(column, columns, columns.row_of[target], 1.0)
        column[target] = 0.0
        for entry in range(listings.starts[target], listings.starts[target + 1]):
            listing, least = listings.columns[entry], 0.0
            user = listing // found.length
            for place in range(had.starts[user], had.starts[user + 1]):
                term = had.values[place] * column[had.columns[place]]
                if term > least:
                    term = rounded(term) if columns.relays else term
                    if term > least:
                        least = _keep(found, listing, had.columns[place], term)
        if 8 * terms < columns.width:
            _lay_out(column, columns, columns.row_of[target], 0.0)
        else:
            for source in range(columns.width):
                column[source] = 0.0
