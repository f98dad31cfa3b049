"""What `stability` and `compare` print."""

import textwrap
from typing import TYPE_CHECKING

from simcore.data.table_text import printable, table

if TYPE_CHECKING:
    from simcore.data.table import Row
    from simcore.report.study_tables import ComparisonTable, StabilityTable

_WIDTH, _ROWS_SHOWN, _NEIGHBORS_SHOWN = 100, 5, 5


def _paragraph(text: str, indent: str = "") -> str:
    return textwrap.fill(printable(text), _WIDTH, initial_indent=indent, subsequent_indent=indent)


def _example(row: "Row") -> str:
    halves = ("; ".join(each["name"] for each in half[:_NEIGHBORS_SHOWN]) or "none" for half in row["halves"])
    lines = [f"{label}: {text}" for label, text in zip(("one half", "the other"), halves, strict=True)]
    heading = _paragraph(f"The nearest to {row['name']} (degree {row['degree']:,}):", "   ")
    return "\n".join([heading, *(_paragraph(line, "     ") for line in lines)])


def stability_text(rows: "StabilityTable") -> str:
    from simcore.report.wording import measure_table

    parts = []
    for number, answer in enumerate(rows.answers, 1):
        parts.append(f"{number}. {answer.question}\n{_paragraph(answer.short, '   ')}")
        if answer.command:
            parts.append(f"     {printable(answer.command)}")
        if answer.table:
            parts.append(textwrap.indent(table(answer.table[: _ROWS_SHOWN if number == 1 else None]), "   "))
        if number == 2 and answer.table:
            parts += map(_example, rows.findings.verdict.examples[:2])
    shown, notes = measure_table(rows)
    spread = f" ± is the standard deviation over {rows[0]['repeats']} repeats." * (rows[0]["repeats"] > 1)
    legend = (
        f"At eta = {rows[0]['eta']:g}. rho is the correlation of two samples' scores, and recurrence the share of "
        f"neighbors that come back.{spread}"
    )
    return "\n\n".join([*parts, "All measures\n" + table(shown), "\n".join(map(_paragraph, [legend, *notes]))])


def compare_text(rows: "ComparisonTable") -> str:
    from simcore.report.answers import on_drift
    from simcore.report.wording import measure_table, percent

    shown, notes = measure_table(rows)
    parts = [_paragraph(on_drift(rows))] if "rho_noise" in rows[0] else []
    if rows.changes is not None:
        count = len(rows.changes)
        parts.append(f"The neighbors of {count:,} object{'s' * (count != 1)} changed by more than noise.")
    if rows.changes:
        first = [
            {"object": row.get("name") or row["object"], "users": f"{row['degree_a']:,} to {row['degree_b']:,}"}
            | {"change": percent(row["change"]), "noise": percent(row["change_noise"])}
            for row in rows.changes[: 2 * _ROWS_SHOWN]
        ]
        parts.append(table(first))
    legend = "rho is the correlation of the two inputs' scores, and recurrence the share of top-10 neighbors in common."
    legend += " The noise columns are for the same users, dealt out at random." * ("rho_noise" in rows[0])
    return "\n\n".join([*parts, table(shown), "\n".join(map(_paragraph, [legend, *notes]))])
