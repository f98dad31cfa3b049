"""What `stability` and `compare` print."""

from simcore.data.table import Table
from simcore.data.table_text import study_table, table


def study_text(rows: Table) -> str:
    shown, notes = study_table(rows)
    if "eta" in rows[0]:
        notes.insert(0, f"At eta = {rows[0]['eta']:g}; ± is the standard deviation over {rows[0]['repeats']} repeats.")
    return "\n".join([table(shown), *([""] if notes else []), *notes])
