"""What `evaluate` prints."""

from simcore.data.table import Table
from simcore.data.table_text import table, with_spreads

_METRICS = ("measure", "precision", "recall", "ndcg", "ranking_score", "coverage", "diversity", "popularity")


def accuracy_text(rows: Table) -> str:
    return table(with_spreads(rows, _METRICS))
