"""Writes recommendations to a CSV, TSV or Parquet file, a block of users at a time."""

import os
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from simcore.data.arrow import to_arrow_texts
from simcore.errors import InputError
from simcore.exports.text import LINES_AT_ONCE, format_csv_cells, join_cells, text_bytes
from simcore.recommender.lists import Recommendations
from simcore.runtime.outputs import PathLike

_SEPARATORS = {".csv": ",", ".tsv": "\t", ".parquet": None}


def choose_separator(output: PathLike) -> str | None:
    """Return the separator that a file's name asks for, or None for Parquet."""
    extension = os.path.splitext(output)[1].lower()
    if extension not in _SEPARATORS:
        raise InputError(f"The name {output} does not tell a format. End --output in {', '.join(_SEPARATORS)}.")
    return _SEPARATORS[extension]


def write_lists(blocks: Iterable[Recommendations], draft: Path, separator: str | None, exact_ids: bool) -> None:
    """Write all blocks as one table. Parquet keeps integer ids as integers."""

    def make_cells(texts: Iterable[str], kind: str, integer_type: str | None = None) -> pa.Array:
        if separator is not None:
            return format_csv_cells(texts, kind, exact_ids)
        return to_arrow_texts(texts).cast(integer_type or pa.large_string())

    with draft.open("wb") as file, ExitStack() as stack:
        for number, lists in enumerate(blocks):
            if number == 0:
                objects = make_cells(lists.objects, "ids", lists.objects.integer_type)
                names = make_cells(lists.names, "names") if lists.names else None
            table = _make_table(lists, make_cells(lists.users, "users", lists.user_type), objects, names)
            if separator is None:
                if number == 0:
                    parquet = stack.enter_context(pq.ParquetWriter(file, table.schema))
                parquet.write_table(table)
                continue
            if number == 0:
                file.write((separator.join(table.column_names) + "\n").encode())
            for batch in table.to_batches(LINES_AT_ONCE):
                cells = (column.cast(pa.large_string()) for column in batch.columns)
                file.write(text_bytes(join_cells(cells, separator)))


def _make_table(lists: Recommendations, users: pa.Array, objects: pa.Array, names: pa.Array | None) -> pa.Table:
    """Return a row for each listed object. Unlike in `Recommendations.to_arrow`, each reason has its own column."""
    entries = lists.entries
    positions = lists.positions[entries]
    columns = {"user": users.take(entries[0]), "rank": entries[1] + 1, "object": objects.take(positions)}
    if names is not None:
        columns["name"] = names.take(positions)
    columns["score"] = lists.scores[entries]
    if lists.with_fill:
        columns["filled"] = columns["score"] == 0
    for number, reasons in enumerate(lists.reasons[entries].T, 1):
        with_nulls = pa.array(reasons, mask=reasons < 0)
        columns[f"because_{number}"] = objects.take(with_nulls)
        if names is not None:
            columns[f"because_{number}_name"] = names.take(with_nulls)
    return pa.table(columns)
