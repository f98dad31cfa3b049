"""Means and spreads of rows over their repeats."""

import statistics
from collections.abc import Iterable, Sequence
from typing import Any

from simcore.data.table import Row


def grouped(rows: Iterable[Row], keys: Sequence[str]) -> list[list[Row]]:
    groups: dict[tuple[Any, ...], list[Row]] = {}
    for row in rows:
        groups.setdefault(tuple(row[key] for key in keys), []).append(row)
    return list(groups.values())


def averaged(repeats: Sequence[Row], figures: Iterable[str]) -> Row:
    """Each figure's mean over the repeats that have it and, as `<figure>_sd`, its sample standard deviation."""
    row: Row = {}
    for figure in figures:
        values = [each[figure] for each in repeats if each.get(figure) is not None]
        row[figure] = statistics.fmean(values) if values else None
        row[f"{figure}_sd"] = statistics.stdev(values) if len(values) > 1 else None
    return row


def falling(figure: str) -> Any:
    """A sort key: the largest first, the missing last. Figures that differ only by rounding tie."""
    return lambda row: (row[figure] is None, -round(row[figure] or 0, 12))
