"""Parquet."""

import json
from typing import BinaryIO

import pyarrow as pa
import pyarrow.parquet as pq

from simcore.exports.arrow import batches, numbers, texts
from simcore.exports.selected_pairs import ExportJob
from simcore.exports.text import joined

ROW_GROUP_BYTES = 32 << 20


def write_parquet(file: BinaryIO, job: ExportJob) -> int:
    result = job.selection.result
    labels = {"": texts(result.objects)}
    if job.with_names and result.names:
        labels["_name"] = texts(result.names)
    text_columns = [end + suffix for suffix in labels for end in ("source", "target")]
    fields = [(name, pa.string()) for name in text_columns]
    fields += [(key, pa.from_numpy_dtype(dtype)) for key, dtype in job.selection.dtypes.items()]
    schema = pa.schema(fields, {"simcore": json.dumps(result.provenance)})

    count = 0
    group: list[pa.RecordBatch] = []
    with pq.ParquetWriter(file, schema, use_dictionary=text_columns) as writer:
        for pairs in batches(job.selection, joined(*labels.values())):
            cells = [each.take(ends) for each in labels.values() for ends in (pairs.sources, pairs.targets)]
            group.append(pa.record_batch([*cells, *map(numbers, pairs.columns.values())], schema=schema))
            count += len(pairs)
            if sum(batch.nbytes for batch in group) >= ROW_GROUP_BYTES:
                writer.write_table(pa.Table.from_batches(group))
                group.clear()
        if group:
            writer.write_table(pa.Table.from_batches(group))
    return count
