"""What `evaluate` prints."""

from simcore.data.table import Row, Table
from simcore.data.table_text import cell, table, with_spreads

_METRICS = "measure precision recall user_recall ndcg auc ranking_score coverage diversity popularity"
_COMPARED = ("precision", "user_recall", "ndcg")


def accuracy_text(rows: Table) -> str:
    best, repeats = rows[0]["measure"], rows[0]["repeats"]
    notes = [f"± is the standard deviation over {repeats} repeats."] if repeats > 1 else []
    if any(row["measure"] == "history" for row in rows):
        notes.append("history offers each user what the user already has, the most often repeated first.")
    differences = [
        {"measure": row["measure"]} | {name: _difference(row, name) for name in _COMPARED} for row in rows[1:]
    ]
    heading = f"The difference from {cell(best)}, with its standard error. One within two errors of 0 may be chance."
    return "\n".join([table(with_spreads(rows, _METRICS.split())), *notes, "", heading, table(differences)])


def _difference(row: Row, name: str) -> str:
    return f"{row[f'{name}_difference']:+.2g} ({cell(row[f'{name}_difference_error'], 2)})"
