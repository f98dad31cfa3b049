"""Lists streamed to CSV, TSV or Parquet."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from simcore.errors import InputError
from simcore.exports.formats import format_csv_cells
from simcore.exports.text import concatenate_texts, text_bytes, texts_to_arrow
from simcore.recommender.lists import Recommendations
from simcore.runtime.outputs import PathLike

_SEPARATORS = {".csv": ",", ".tsv": "\t", ".parquet": None}


def choose_separator(output: PathLike) -> str | None:
    extension = os.path.splitext(output)[1].lower()
    if extension not in _SEPARATORS:
        raise InputError(f"The name {output} does not tell a format. End --output in {', '.join(_SEPARATORS)}.")
    return _SEPARATORS[extension]


def write_lists(blocks: Iterable[Recommendations], draft: Path, separator: str | None, exact_ids: bool) -> None:
    def labels(values: Any, kind: str, integer_type: str | None = None) -> pa.Array:
        if separator is not None:
            return format_csv_cells(values, kind, exact_ids)
        return texts_to_arrow(values).cast(integer_type) if integer_type else texts_to_arrow(values)

    known: dict[str, pa.Array] = {}
    with draft.open("wb") as file:
        parquet = None
        try:
            for number, lists in enumerate(blocks):
                if not number:
                    known = {"": labels(lists.objects, "ids", lists.objects.integer_type)} | (
                        {"_name": labels(lists.names, "names")} if lists.names else {}
                    )
                table = _table(lists, labels(lists.users, "users", lists.user_type), known)
                if separator is None:
                    parquet = parquet or pq.ParquetWriter(file, table.schema)
                    parquet.write_table(table)
                    continue
                file.write(b"" if number else (separator.join(table.column_names) + "\n").encode())
                for batch in table.to_batches(1 << 14):
                    parts = [part for column in batch.columns for part in (separator, column.cast(pa.large_string()))]
                    file.write(text_bytes(concatenate_texts(*parts[1:], "\n")))
        finally:
            if parquet:
                parquet.close()


def _table(lists: Recommendations, users: pa.Array, labels: dict[str, pa.Array]) -> pa.Table:
    entries = lists.entries
    columns = {"user": users.take(entries[0]), "rank": entries[1] + 1}
    for suffix, known in labels.items():
        columns["name" if suffix else "object"] = known.take(lists.positions[entries])
    columns["score"] = lists.scores[entries]
    if lists.with_fill:
        columns["filled"] = columns["score"] == 0
    for number, reasons in enumerate(lists.reasons[entries].T, 1):
        for suffix, known in labels.items():
            columns[f"because_{number}{suffix}"] = known.take(pa.array(reasons, mask=reasons < 0))
    return pa.table(columns)
