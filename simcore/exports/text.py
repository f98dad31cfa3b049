"""What the text formats share: lines are built, and compressed, in threads."""

import zlib
from collections.abc import Callable, Iterable
from functools import partial
from itertools import islice
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from simcore.exports.arrow import batches, numbers
from simcore.exports.pairs import Column, Pairs
from simcore.exports.selected_pairs import ExportJob
from simcore.runtime.threads import Backlog

GZIP_LEVEL = 1
GZIP_WRAPPER = 31
LINES_AT_ONCE = 1 << 14


def write_lines(file: BinaryIO, job: ExportJob, lines: Iterable[str]) -> None:
    remaining = iter(lines)
    while some := list(islice(remaining, LINES_AT_ONCE)):
        file.write(_packed("\n".join([*some, ""]).encode(), job.gzip))


def write_pairs(file: BinaryIO, job: ExportJob, labels: pa.Array, render: Callable[[Pairs], pa.Array]) -> int:
    """Write the line that `render` makes of each pair, and return their number."""

    def encode(pairs: Pairs) -> bytes | memoryview:
        return _packed(text_bytes(render(pairs)), job.gzip)

    count = 0
    with Backlog(job.threads) as backlog:
        for pairs in batches(job.selection, labels):
            backlog.add(partial(encode, pairs), file.write)
            count += len(pairs)
        backlog.settle()
    return count


def text_bytes(lines: pa.Array) -> memoryview:
    _, offsets, data = lines.buffers()
    start, stop = np.frombuffer(offsets, np.int64)[[lines.offset, lines.offset + len(lines)]]
    return memoryview(data)[start:stop]


def spelled(column: Column) -> pa.Array:
    """The shortest digits that read back as the stored value; null where unlisted."""
    return numbers(column).cast(pa.large_string())


def joined(*parts: pa.Array | str, nulls: str = "replace") -> pa.Array:
    """Concatenate row by row. A null counts as empty, or with `emit_null` makes its row null."""
    typed = [pa.scalar(part, pa.large_string()) if isinstance(part, str) else part for part in (*parts, "")]
    return pc.binary_join_element_wise(*typed, null_handling=nulls)


def _packed(data: bytes | memoryview, gzip: bool) -> bytes | memoryview:
    # Gzip members laid end to end are one gzip file.
    return zlib.compress(data, GZIP_LEVEL, GZIP_WRAPPER) if gzip else data
