"""What `advise` prints."""

from collections.abc import Sequence

from simcore.data.table import Row
from simcore.data.table_text import cell, printable, table


def advice_text(rows: Sequence[Row]) -> str:
    final = [row for row in rows if row["role"] != "dropped"]
    tried = sum(row["search_ndcg"] is not None for row in rows)
    validation = [
        {"role": row["role"], "recommender": row["recommender"], "ndcg": cell(row["validation_ndcg"], 4)}
        | {"error": cell(row["validation_error"], 2)}
        | {name: cell(row[f"validation_{name}"], 3) for name in ("coverage", "popularity")}
        | {"mean_rank": cell(row["mean_rank"], 3)}
        for row in final
    ]
    test = [
        {"recommender": "the pick" if row["pick"] else row["recommender"]}
        | {name: cell(row[name], 4) for name in ("ndcg", "precision", "user_recall", "coverage", "popularity")}
        for row in final
        if row["ndcg"] is not None
    ]
    return "\n\n".join(
        [
            f"The best of {tried} candidates, and the baselines, on the validation links:",
            table(validation),
            "error is the standard error of the gap to the best ndcg. A lower mean_rank is more stable.\n"
            "On the test links, which had no say in the choice:",
            table(test),
            f"The pick has {rows[0]['rule']}:",
            f"  {printable(rows[0]['command'])}",
        ]
    )
