"""What `neighbors` prints."""

from simcore.data.table import Table
from simcore.data.table_text import table
from simcore.log import log


def neighbors_text(rows: Table) -> str:
    if not rows:
        log.info("No object has a positive score for this one.")
    return table(rows) if rows else ""
