"""Prints what each command returned."""

import json
import math
from collections.abc import Iterable
from typing import Any

from simcore.data.table_text import cell, printable, study_table, table, with_spreads
from simcore.log import log
from simcore.options.sizes import format_size

_LEGEND = """
s(a,b) is what having object a says for object b. c counts their shared users, and every Σ runs over those.
k is a degree, n the number of users, r a rating, and z a rating less its object's mean."""
_METRICS = ("measure", "precision", "recall", "ndcg", "ranking_score", "coverage", "diversity", "popularity")
_PLOT_WIDTH, _PLOT_HEIGHT = 64, 14
_ROWS_PER_TABLE = 10_000


def show(command: str, outcome: Any, as_json: bool) -> None:
    rows = _rows(command, outcome)
    if as_json:
        print(json.dumps(rows, indent=2, allow_nan=False))
    elif command == "info":
        print(_facts(outcome), table(outcome["measures"]), sep="\n\n")
    elif command == "measures":
        print(
            table(rows, ["measure", "name", "formula", "in_all", "needs_ratings", "aliases"]),
            _LEGEND,
            sep="\n",
        )
    elif command in ("stability", "compare"):
        shown, notes = study_table(rows)
        heading = (
            [f"At eta = {rows[0]['eta']:g}; ± is the standard deviation over {rows[0]['repeats']} repeats."]
            if "eta" in rows[0]
            else []
        )
        print(table(shown), *([""] if heading or notes else []), *heading, *notes, sep="\n")
    elif command == "evaluate":
        print(table(with_spreads(rows, _METRICS)))
    elif command == "advise":
        print(_advice(rows))
    elif rows:
        print(table(rows))
    else:
        log.info("No object has a positive score for this one.")


def show_lists(blocks: Iterable[Any], as_json: bool) -> None:
    """Prints recommendations as they are made."""
    printed = False
    for lists in blocks:
        for first in range(0, len(lists), _ROWS_PER_TABLE):
            rows = lists[first : first + _ROWS_PER_TABLE]
            if as_json:
                print("," if printed else "[", ",\n".join(map(json.dumps, rows)), sep="\n", end="")
            else:
                for row in (row for row in rows if "because_names" in row):
                    row["because"] = "; ".join(
                        name or id for name, id in zip(row.pop("because_names"), row["because"], strict=True)
                    )
                print(table(rows).partition("\n")[2] if printed else table(rows))
            printed = True
    if as_json:
        print("\n]" if printed else "[]")


def _rows(command: str, outcome: Any) -> Any:
    if command == "info":
        shared = {name: value for name, value in outcome.items() if name not in ("measures", "provenance")}
        return [outcome["provenance"] | shared | row for row in outcome["measures"]]
    return outcome.checks if command == "verify" else outcome


def _facts(info: dict[str, Any]) -> str:
    facts = {"file": info["file"], "size": format_size(info["bytes"])}
    facts |= {name: info[name] for name in ("format_version", "computed_rows", "candidates", "names")}
    facts |= info["provenance"]
    width = max(map(len, facts))
    return "\n".join(f"{cell(name):{width}}  {cell(value)}" for name, value in facts.items())


def _advice(rows: list[dict[str, Any]]) -> str:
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
