"""Arrow arrays to NumPy and back, through their buffers: pyarrow's own converters import pandas."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from simcore.data.ids import Ids


def view_values(array: pa.Array, dtype: Any) -> NDArray[Any]:
    """A read-only view of fixed-width values. What stands in a null's place is arbitrary."""
    if not len(array):
        return np.empty(0, dtype)
    return np.frombuffer(array.buffers()[1], dtype, len(array), array.offset * np.dtype(dtype).itemsize)


def to_numpy_flags(array: pa.Array) -> NDArray[np.bool_]:
    return view_values(array.cast(pa.uint8()), np.bool_)


def to_numpy_floats(array: pa.Array) -> NDArray[np.float64]:
    """Nulls become NaN."""
    values = view_values(array.cast(pa.float64(), safe=False), np.float64)
    return np.where(to_numpy_flags(array.is_null()), np.nan, values) if array.null_count else values


def view_text_bytes(texts: pa.Array) -> tuple[NDArray[Any], NDArray[np.uint8]]:
    """Offsets, from 0, and the bytes that they index."""
    if not len(texts):
        return np.zeros(1, np.int64), np.empty(0, np.uint8)
    dtype = np.dtype(np.int64 if pa.types.is_large_string(texts.type) else np.int32)
    _, offset_buffer, data_buffer = texts.buffers()
    offsets = np.frombuffer(offset_buffer, dtype, len(texts) + 1, texts.offset * dtype.itemsize)
    data = np.frombuffer(data_buffer or b"", np.uint8)[offsets[0] : offsets[-1]]
    return (offsets - offsets[0] if offsets[0] else offsets), data


def to_arrow_numbers(values: NDArray[Any]) -> pa.Array:
    buffer = pa.py_buffer(np.ascontiguousarray(values))
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), [None, buffer])


def with_nulls(array: pa.Array, missing: NDArray[np.bool_]) -> pa.Array:
    valid = pa.py_buffer(np.packbits(~missing, bitorder="little"))
    return array.take(pa.Array.from_buffers(pa.int64(), len(missing), [valid, pa.py_buffer(np.arange(len(missing)))]))


def to_arrow_texts(texts: Iterable[str]) -> pa.Array:
    ids = texts if isinstance(texts, Ids) else Ids.of(texts)
    return pa.Array.from_buffers(pa.large_string(), len(ids), [None, *map(pa.py_buffer, ids.packed)])


def to_ids(texts: pa.Array) -> Ids:
    offsets, data = view_text_bytes(texts)
    return Ids(len(texts), (offsets.astype(np.int64), data.copy()))


def is_text(array: pa.Array) -> bool:
    return bool(pa.types.is_string(array.type) or pa.types.is_large_string(array.type))
