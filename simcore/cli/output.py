"""Prints what each command returns, as text for a terminal or as JSON.

There is one `format_` function for each command, and a table of them at the end. `recommend` has list_output.py.
"""

import json
import textwrap
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from simcore.data.table import Row, Table, escape_controls, format_cell, format_table, format_with_spreads
from simcore.log import log
from simcore.options.checks import format_size

if TYPE_CHECKING:
    from simcore.report.communities import CommunityTable
    from simcore.report.tables import ComparisonTable, StabilityTable


_METRICS = "measure precision recall user_recall ndcg auc ranking_score coverage diversity popularity"
_COMPARED = ("precision", "user_recall", "ndcg")
_NDCG_LEGEND = "ndcg with its standard error. A returning user has a training link, and a new one has none."
_TEST_METRICS = ("precision", "user_recall", "coverage", "popularity")


def format_accuracy(rows: Table) -> str:
    """Return the table of `evaluate`, and each measure's difference from the best."""
    best, repeats = rows[0]["measure"], rows[0]["repeats"]
    notes = [f"± is the standard deviation over {repeats} repeats."] if repeats > 1 else []
    if any(row["measure"] == "history" for row in rows):
        notes.append("history offers each user what the user already has, the most often repeated first.")
    if any(row["measure"] == "recent" for row in rows):
        notes.append("recent offers everyone the recent bestsellers, counted with the half-life of --trend if given.")
    by_user = [{"measure": row["measure"]} | _format_ndcg(row) for row in rows]
    differences = [
        {"measure": row["measure"]} | {name: _format_difference(row, name) for name in _COMPARED} for row in rows[1:]
    ]
    heading = (
        f"The difference from {format_cell(best)}, with its standard error. One within two errors of 0 may be chance."
    )
    return "\n".join(
        [
            format_table(format_with_spreads(rows, _METRICS.split())),
            *notes,
            "",
            _NDCG_LEGEND,
            format_table(by_user),
            "",
            heading,
            format_table(differences),
        ]
    )


def _format_ndcg(row: Row) -> Row:
    """Return the cells for a row's NDCG with its error and, if there are new users, for both kinds of user."""
    cells = {"ndcg": f"{format_cell(row['ndcg'], 3)} ({format_cell(row['ndcg_error'], 2)})"}
    for kind in ("returning", "new") if row["new_users"] else ():
        cells[f"{row[f'{kind}_users']:,.0f} {kind}"] = format_cell(row[f"{kind}_ndcg"], 3)
    return cells


def _format_difference(row: Row, name: str) -> str:
    return f"{row[f'{name}_difference']:+.2g} ({format_cell(row[f'{name}_difference_error'], 2)})"


def format_advice(rows: Sequence[Row]) -> str:
    """Return the finalists of `advise` on the validation links and on the test links, and the pick's commands."""
    validation, test = [], []
    for row in rows:
        if row["role"] == "dropped":
            continue
        validation.append(
            {
                "role": row["role"],
                "recommender": row["recommender"],
                "ndcg": format_cell(row["validation_ndcg"], 4),
                "error": format_cell(row["validation_error"], 2),
                "coverage": format_cell(row["validation_coverage"], 3),
                "popularity": format_cell(row["validation_popularity"], 3),
                "mean_rank": format_cell(row["mean_rank"], 3),
            }
        )
        if row["ndcg"] is not None:
            metrics = {name: format_cell(row[name], 3) for name in _TEST_METRICS}
            test.append(
                {"recommender": "the pick" if row["pick"] else row["recommender"]} | _format_ndcg(row) | metrics
            )
    tried = sum(row["search_ndcg"] is not None for row in rows)
    parts = [
        f"The best of {tried} candidates, and the baselines, on the validation links:",
        format_table(validation),
        "error is the standard error of the gap to the best ndcg. A lower mean_rank is more stable.\n"
        "On the test links, which had no say in the choice:",
        format_table(test),
        _NDCG_LEGEND + _format_unoffered(rows[0]),
        f"The pick has {rows[0]['rule']}:",
        f"  {escape_controls(rows[0]['command'])}",
    ]
    if rows[0]["trend"] and not rows[0]["trend_power"]:
        parts[-3] += "\nWith a power of 0, the pick's trend only chooses the bestsellers that fill short lists."
    if rows[0]["compute_command"]:
        serving = f"  {escape_controls(rows[0]['compute_command'])}\n  {rows[0]['request']}"
        if half_life := rows[0]["history_half_life"]:
            serving += f"\n  Give the history as a dict of weights, which halve with every {half_life} of age."
        parts[-2:-2] = ["To serve the pick, compute its similarities, and then make requests in Python:", serving]
    return "\n\n".join(parts)


def _format_unoffered(pick: Row) -> str:
    new, left_out = pick["new_object_share"], pick["left_out_share"]
    if not new + left_out:
        return ""
    text = f"\nThe pick cannot offer the objects of {new + left_out:.1%} of the test links: {new:.1%} are new objects"
    return text + (f", and ease leaves out {left_out:.1%}." if left_out else ".")


_LEGEND = """
s(a,b) is what having object a says for object b. c counts their shared users, and every Σ runs over those.
k is a degree, n the number of users, r a rating, and z a rating less its object's mean."""


def format_measures(rows: Table) -> str:
    """Return the table of `measures`, with a legend of its symbols."""
    return format_table(rows, ["measure", "name", "formula", "in_all", "needs_ratings", "aliases"]) + "\n" + _LEGEND


def flatten_info(info: dict[str, Any]) -> list[Row]:
    """Return the facts of `info` as rows, one for each measure."""
    shared = {name: value for name, value in info.items() if name not in ("measures", "provenance")}
    return [info["provenance"] | shared | row for row in info["measures"]]


def format_info(info: dict[str, Any]) -> str:
    """Return a line for each fact of `info`, the table of measures, and the paragraph of methods."""
    facts = {"file": info["file"], "size": format_size(info["bytes"])}
    facts |= {name: info[name] for name in ("format_version", "computed_rows", "candidates", "names")}
    facts |= info["provenance"]
    width = max(map(len, facts))
    lines = [f"{format_cell(name):{width}}  {format_cell(value)}" for name, value in facts.items()]
    return "\n".join([*lines, "", format_table(info["measures"]), "", _wrap(info["methods"])]).rstrip()


_FORECASTS = """\
`confidence` is how likely each is to be listed again, and `expected` is its likely score, which 9 times
in 10 falls from `low` to `high`."""
_CHANCE = """\
`overlap` users have both objects, where popularity alone would give `chance`. `by_luck` is how often
luck would give that many: among thousands of pairs, some are always 1 in 1,000."""


def format_neighbors(rows: Table) -> str:
    """Return the table of `neighbors`. The statistics of --trust are rounded, and explained below it."""
    if not rows:
        log.info("No object has a positive score for this one.")
        return ""
    if "log10_p" not in rows[0]:
        return format_table(rows)
    notes = [rows.caption, _FORECASTS] if "confidence" in rows[0] else []
    notes.append(
        _CHANCE.replace("`overlap` users", "`group_overlap` groups") if "group_overlap" in rows[0] else _CHANCE
    )
    return "\n".join([format_table([_format_neighbor(row) for row in rows]), "", *notes])


def _format_neighbor(row: Row) -> Row:
    shown: Row = {name: row[name] for name in ("object", "name") if name in row}
    shown["score"] = format_cell(row["score"], 3)
    if "confidence" in row:
        percent = round(100 * row["confidence"])
        shown["confidence"] = {0: "<1%", 100: ">99%"}.get(percent, f"{percent}%")
        digits = 3 if row["overlap"] >= 30 else 2
        shown |= {name: format_cell(row[name], digits) for name in ("expected", "low", "high")}
    shown |= {
        "overlap": row["overlap"],
        **({"group_overlap": row["group_overlap"]} if "group_overlap" in row else {}),
        "chance": format_cell(row["chance"], 2),
        "by_luck": _format_odds(row["log10_p"]),
    }
    return shown


def _format_odds(log10_p: float) -> str:
    if log10_p < -6:
        return "under 1 in a million"
    return "usual" if log10_p > -0.5 else f"1 in {float(f'{10**-log10_p:.1g}'):,.0f}"


_WIDTH, _ROWS_SHOWN, _NEIGHBORS_SHOWN = 100, 5, 5


def _wrap(text: str, indent: str = "") -> str:
    return textwrap.fill(escape_controls(text), _WIDTH, initial_indent=indent, subsequent_indent=indent)


def _format_example(row: Row) -> str:
    halves = ("; ".join(each["name"] for each in half[:_NEIGHBORS_SHOWN]) or "none" for half in row["halves"])
    lines = [f"{label}: {text}" for label, text in zip(("one half", "the other"), halves, strict=True)]
    heading = _wrap(f"The nearest to {row['name']} (degree {row['degree']:,}):", "   ")
    return "\n".join([heading, *(_wrap(line, "     ") for line in lines)])


def format_stability(rows: "StabilityTable") -> str:
    """Return a study's four answers, the table of all measures in the verdict's order, and the verdict again."""
    from simcore.report.wording import format_measure, make_measure_table

    parts = []
    for number, answer in enumerate(rows.answers, 1):
        parts.append(f"{number}. {answer.question}\n{_wrap(answer.short, '   ')}")
        if answer.command:
            parts.append(f"     {escape_controls(answer.command)}")
        if answer.table:
            parts.append(textwrap.indent(format_table(answer.table[: _ROWS_SHOWN if number == 1 else None]), "   "))
        if number == 2 and answer.table:
            parts += map(_format_example, rows.findings.verdict.examples[:2])
    order = [row["measure"] for row in rows.recurrence]
    shown, notes = make_measure_table(
        sorted(rows, key=lambda row: (row["measure"] == "pa", order.index(row["measure"])))
    )
    legend = (
        f"At eta = {rows[0]['eta']:g}. rho is the correlation of two samples' scores, and recurrence the share of "
        "neighbors that come back. The measures that gain most over the reshuffle come first."
    )
    if rows[0]["repeats"] > 1:
        legend += f" ± is the standard error, from {rows[0]['repeats']} repeats."
    parts += ["All measures\n" + format_table(shown), "\n".join(map(_wrap, [legend, *notes]))]
    verdict = "Verdict: no measure goes clearly beyond popularity."
    if rows.pick:
        verdict = f"Verdict: use {escape_controls(format_measure(rows.pick))}."
    return "\n\n".join([*parts, verdict])


def format_clustering(found: "CommunityTable") -> str:
    """Return which communities hold, and the most stable ones with a few of their members."""
    from simcore.report.communities import format_communities

    shown = format_communities(found.communities[: 3 * _ROWS_SHOWN])
    for row in shown:
        row["most typical members"] = textwrap.shorten(row["most typical members"], 60, placeholder=" ...")
    notes = f"The resolution is {found.resolution:g}. {found.caption}"
    if len(found.communities) > len(shown):
        notes += f" communities.csv has all {len(found.communities):,}."
    return "\n\n".join([_wrap(found.answer), *([format_table(shown), _wrap(notes)] if shown else [])])


def format_comparison(rows: "ComparisonTable") -> str:
    """Return whether two inputs differ by more than noise, the objects that changed, and the table of measures."""
    from simcore.report.answers import describe_drift
    from simcore.report.wording import format_percent, make_measure_table

    shown, notes = make_measure_table(rows)
    parts = [_wrap(describe_drift(rows))] if "rho_noise" in rows[0] else []
    if rows.changes is not None:
        count = len(rows.changes)
        objects = "1 object" if count == 1 else f"{count:,} objects"
        parts.append(f"The neighbors of {objects} changed by more than noise.")
    if rows.changes:
        first = [
            {"object": row.get("name") or row["object"], "users": f"{row['degree_a']:,} to {row['degree_b']:,}"}
            | {"change": format_percent(row["change"]), "noise": format_percent(row["change_noise"])}
            for row in rows.changes[: 2 * _ROWS_SHOWN]
        ]
        parts.append(format_table(first))
    legend = "rho is the correlation of the two inputs' scores, and recurrence the share of top-10 neighbors in common."
    if "rho_noise" in rows[0]:
        legend += " The noise columns are for the same users, dealt out at random."
    return "\n\n".join([*parts, format_table(shown), "\n".join(map(_wrap, [legend, *notes]))])


_FORMATTERS: dict[str, Callable[[Any], str]] = {
    "advise": format_advice,
    "communities": format_clustering,
    "compare": format_comparison,
    "evaluate": format_accuracy,
    "info": format_info,
    "measures": format_measures,
    "neighbors": format_neighbors,
    "stability": format_stability,
    "verify": lambda verdict: format_table(verdict.checks),
}
# For --json, where a command returns something other than its rows.
_ROWS: dict[str, Callable[[Any], Any]] = {"info": flatten_info, "verify": lambda verdict: verdict.checks}


def print_outcome(command: str, outcome: Any, as_json: bool) -> None:
    """Print what the command's function returned."""
    if as_json:
        if caption := getattr(outcome, "caption", ""):
            log.info("%s", caption)
        print(json.dumps(_ROWS.get(command, list)(outcome), indent=2, allow_nan=False))
    elif command in _FORMATTERS and (text := _FORMATTERS[command](outcome)):
        print(text)
