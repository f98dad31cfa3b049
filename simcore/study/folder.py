"""The files of a study's folder, and the writer of its tables. docs/stability.md lists them."""

import csv
from collections.abc import Sequence
from pathlib import Path

from simcore.data.table import Row
from simcore.runtime.folders import FolderKind
from simcore.study.findings import Findings

PLOTS = ("recurrence", "degrees", "forecast", "scatter", "curves", "map", "null_models", "mean_rank", "filters")
_TABLES = ("recurrence", "degrees", "objects", "forecast", "repeats", "summary", "filters", "filter_gains")
_FILES = {
    "report.html",
    *(f"{name}.csv" for name in _TABLES),
    *(f"{plot}.{kind}" for plot in PLOTS for kind in ("png", "pdf")),
}
STUDY_FOLDER = FolderKind("study", "study.json", "simcore-study", 1, frozenset(_FILES))


def write_tables(findings: Findings, folder: Path) -> None:
    """Write study.json and the CSV files."""
    parts = vars(findings) | vars(findings.verdict)
    record = {name: value for name, value in parts.items() if name not in ("scatter", "verdict", "objects")}
    STUDY_FOLDER.write_record(folder, record)
    for name in _TABLES:
        if rows := parts["filter_repeats" if name == "filters" else name]:
            write_csv(rows, folder / f"{name}.csv")


def write_csv(rows: Sequence[Row], path: Path, columns: Sequence[str] = ()) -> None:
    """Write a small table. Text that a spreadsheet would take for a formula gets a leading apostrophe."""
    from simcore.exports.text import guard_formula  # pyarrow is slow to import

    def guard(value: object) -> object:
        return guard_formula(value) if isinstance(value, str) else value

    columns = columns or list(dict.fromkeys(name for row in rows for name in row))
    # Quotes also hold where a spreadsheet parts cells at semicolons or tabs.
    free_text = not {"object", "name", "examples"}.isdisjoint(columns)
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, lineterminator="\n").writerow(columns)
        writer = csv.writer(file, lineterminator="\n", quoting=csv.QUOTE_NONNUMERIC if free_text else csv.QUOTE_MINIMAL)
        writer.writerows([guard(row.get(name)) for name in columns] for row in rows)
