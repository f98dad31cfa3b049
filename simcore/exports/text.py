"""Ids and columns as Arrow arrays, in batches of bounded size.

What the text formats share: lines are built, and compressed, in threads.
"""

import zlib
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import islice
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from simcore.data.ids import Ids
from simcore.exports.pairs import ExportJob, PairBatch, PairColumn
from simcore.runtime.threads import OrderedPool

BATCH_BYTES = 8 << 20
# A number, with the most markup that any format puts around it.
CELL_BYTES = 48


def texts_to_arrow(values: Iterable[str]) -> pa.Array:
    if isinstance(values, Ids):
        buffers = [pa.py_buffer(np.ascontiguousarray(part)) for part in values.packed]
        return pa.Array.from_buffers(pa.large_string(), len(values), [None, *buffers])
    return pa.array(values, pa.large_string())


def column_to_arrow(column: PairColumn) -> pa.Array:
    return pa.array(column.values, mask=column.unlisted)


def split_batches(stream: Iterable[PairBatch], labels: pa.Array) -> Iterator[PairBatch]:
    """Cut so that the text of a batch stays small, however long the labels are."""
    longest = pc.max(pc.binary_length(labels)).as_py() or 0
    for pairs in stream:
        step = max(1, BATCH_BYTES // (2 * longest + CELL_BYTES * len(pairs.columns)))
        yield from (pairs[start : start + step] for start in range(0, len(pairs), step))


GZIP_LEVEL = 1
GZIP_WRAPPER = 31
LINES_AT_ONCE = 1 << 14


def write_lines(file: BinaryIO, job: ExportJob, lines: Iterable[str]) -> None:
    remaining = iter(lines)
    while some := list(islice(remaining, LINES_AT_ONCE)):
        file.write(_packed("\n".join([*some, ""]).encode(), job.gzip))


def write_pairs(file: BinaryIO, job: ExportJob, labels: pa.Array, render: Callable[[PairBatch], pa.Array]) -> int:
    """Write the line that `render` makes of each pair, and return their number."""

    def encode(pairs: PairBatch) -> bytes | memoryview:
        return _packed(text_bytes(render(pairs)), job.gzip)

    count = 0
    with OrderedPool(job.threads) as backlog:
        for pairs in split_batches(job.selection, labels):
            backlog.add(partial(encode, pairs), file.write)
            count += len(pairs)
        backlog.drain()
    return count


def text_bytes(lines: pa.Array) -> memoryview:
    _, offsets, data = lines.buffers()
    start, stop = np.frombuffer(offsets, np.int64)[[lines.offset, lines.offset + len(lines)]]
    return memoryview(data)[start:stop]


def format_numbers(column: PairColumn) -> pa.Array:
    """The shortest digits that read back as the stored value; null where unlisted."""
    return column_to_arrow(column).cast(pa.large_string())


def concatenate_texts(*parts: pa.Array | str, nulls: str = "replace") -> pa.Array:
    """Concatenate row by row. A null counts as empty, or with `emit_null` makes its row null."""
    typed = [pa.scalar(part, pa.large_string()) if isinstance(part, str) else part for part in (*parts, "")]
    return pc.binary_join_element_wise(*typed, null_handling=nulls)


def _packed(data: bytes | memoryview, gzip: bool) -> bytes | memoryview:
    # Gzip members laid end to end are one gzip file.
    return zlib.compress(data, GZIP_LEVEL, GZIP_WRAPPER) if gzip else data
