"""Parquet."""

import json
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from simcore.exports.arrow import batches, numbers, texts
from simcore.exports.selected_pairs import ExportJob
from simcore.exports.text import joined

ROW_GROUP_BYTES = 32 << 20
DICTIONARY_BYTES = 1 << 20


def write_parquet(file: BinaryIO, job: ExportJob) -> int:
    result = job.selection.result
    labels = {"": texts(result.objects)}
    if job.with_names and result.names:
        labels["_name"] = texts(result.names)
    text_columns = [end + suffix for suffix in labels for end in ("source", "target")]
    # Positions in the labels spare hashing every cell, but each row group then repeats all the labels.
    few_labels = all(each.nbytes <= DICTIONARY_BYTES for each in labels.values())
    kind = pa.dictionary(pa.int32(), pa.string()) if few_labels else pa.large_string()
    fields = [(name, kind) for name in text_columns]
    schema = pa.schema(fields + [(key, pa.from_numpy_dtype(dtype)) for key, dtype in job.selection.dtypes.items()])

    def cells(texts: pa.Array, positions: NDArray[Any]) -> pa.Array:
        if few_labels:
            return pa.DictionaryArray.from_arrays(positions.astype(np.int32), texts, safe=False)
        return texts.take(positions)

    count, group, group_bytes = 0, [], 0
    options = {"use_dictionary": text_columns, "write_statistics": ["source", *job.selection.keys]}
    with pq.ParquetWriter(file, schema, store_schema=False, **options) as writer:  # so they read back as plain text
        writer.add_key_value_metadata({"simcore": json.dumps(result.provenance)})
        sources = [each.cast(pa.string()) if few_labels else each for each in labels.values()]
        for pairs in batches(job.selection, joined(*labels.values())):
            texts_in = [cells(each, ends) for each in sources for ends in (pairs.sources, pairs.targets)]
            values = [numbers(column) for column in pairs.columns.values()]
            group.append(pa.record_batch([*texts_in, *values], schema=schema))
            group_bytes += sum((each.indices if few_labels else each).nbytes for each in texts_in)
            group_bytes += sum(each.nbytes for each in values)
            count += len(pairs)
            if group_bytes >= ROW_GROUP_BYTES:
                writer.write_table(pa.Table.from_batches(group), row_group_size=count)
                group, group_bytes = [], 0
        if group:
            writer.write_table(pa.Table.from_batches(group), row_group_size=count)
    return count
