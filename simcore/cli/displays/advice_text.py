"""What `advise` prints."""

import math
from typing import Any

from simcore.data.table_text import printable, table, with_spreads

_PLOT_WIDTH, _PLOT_HEIGHT = 64, 14


def advice_text(rows: list[dict[str, Any]]) -> str:
    tested, chosen = [row for row in rows if row["tested"]], next(row for row in rows if row["pick"])
    columns = (
        "measure",
        "shrinkage",
        "power",
        "filter",
        "top_n",
        "validation_precision",
        "validation_mean_rank",
        "precision",
        "mean_rank",
    )
    shown = with_spreads(tested, columns)
    for texts, row in zip(shown, tested, strict=True):
        texts["role"] = "pick" if row["pick"] else "front" if row["pareto"] else "baseline"
    return "\n\n".join(
        [
            _plot([row for row in rows if row["validation_mean_rank"]]),
            table(shown),
            f"Of {len(rows)} candidates, these are the Pareto front and the baselines, plain sal and pa (popularity).\n"
            "precision is from the test links, and mean_rank from a fresh split; nothing was chosen on either.",
            f"The pick has {chosen['rule']}:\n\n  {printable(chosen['command'])}",
        ]
    )


def _plot(rows: list[dict[str, Any]]) -> str:
    """Validation precision against the logarithm of the mean rank, in characters."""
    least, most = (each(row["validation_mean_rank"] for row in rows) for each in (min, max))
    best = max(row["validation_precision"] for row in rows)
    lines = [[" "] * (_PLOT_WIDTH + 1) for _ in range(_PLOT_HEIGHT + 1)]
    for row in sorted(rows, key=lambda row: (row["pick"], row["pareto"])):
        x = math.log(row["validation_mean_rank"] / least) / (math.log(most / least) or 1)
        y = 1 - row["validation_precision"] / best
        lines[round(y * _PLOT_HEIGHT)][round(x * _PLOT_WIDTH)] = "*" if row["pick"] else "o" if row["pareto"] else "."
    labels = [f"{best:.3g}", *[""] * (_PLOT_HEIGHT - 1), "0"]
    return "\n".join(
        [
            "validation precision   (* pick, o Pareto front, . other)",
            *(f"{label:>8} |{''.join(line)}".rstrip() for label, line in zip(labels, lines, strict=True)),
            f"{'':>8} +{'-' * (_PLOT_WIDTH + 1)}",
            f"{'':>10}{least:<10.3g}{'mean rank, log scale':^{_PLOT_WIDTH - 19}}{most:>10.3g}",
        ]
    )
