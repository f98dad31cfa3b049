"""Ids and columns as Arrow arrays, in batches of bounded size."""

from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from simcore.data.ids import Ids
from simcore.exports.pairs import Column, Pairs

BATCH_BYTES = 8 << 20
# A number, with the most markup that any format puts around it.
CELL_BYTES = 48


def texts(values: Iterable[str]) -> pa.Array:
    if isinstance(values, Ids):
        buffers = [pa.py_buffer(np.ascontiguousarray(part)) for part in values.packed]
        return pa.Array.from_buffers(pa.large_string(), len(values), [None, *buffers])
    return pa.array(values, pa.large_string())


def numbers(column: Column) -> pa.Array:
    return pa.array(column.values, mask=column.unlisted)


def batches(stream: Iterable[Pairs], labels: pa.Array) -> Iterator[Pairs]:
    """Cut so that the text of a batch stays small, however long the labels are."""
    longest = pc.max(pc.binary_length(labels)).as_py() or 0
    for pairs in stream:
        step = max(1, BATCH_BYTES // (2 * longest + CELL_BYTES * len(pairs.columns)))
        yield from (pairs[start : start + step] for start in range(0, len(pairs), step))
