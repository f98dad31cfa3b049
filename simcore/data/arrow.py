"""Conversions between Arrow and NumPy arrays, through their buffers.

pyarrow's own converters import pandas, which is slow. A function called `view_...` copies nothing, and its result is
read-only.
"""

from collections.abc import Iterable
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from simcore.data.ids import Ids


def is_text(array: pa.Array) -> bool:
    """Return whether an array holds strings."""
    return bool(pa.types.is_string(array.type) or pa.types.is_large_string(array.type))


def view_values(array: pa.Array, dtype: Any) -> NDArray[Any]:
    """Return the values of a fixed-width array. What stands in the place of a null is arbitrary."""
    if not len(array):
        return np.empty(0, dtype)
    return np.frombuffer(array.buffers()[1], dtype, len(array), array.offset * np.dtype(dtype).itemsize)


def view_text_bytes(texts: pa.Array) -> tuple[NDArray[Any], NDArray[np.uint8]]:
    """Return the offsets of an array of strings, from 0, and the UTF-8 bytes that they index."""
    if not len(texts):
        return np.zeros(1, np.int64), np.empty(0, np.uint8)
    dtype = np.dtype(np.int64 if pa.types.is_large_string(texts.type) else np.int32)
    _, offset_buffer, data_buffer = texts.buffers()
    offsets = np.frombuffer(offset_buffer, dtype, len(texts) + 1, texts.offset * dtype.itemsize)
    data = np.frombuffer(data_buffer or b"", np.uint8)[offsets[0] : offsets[-1]]
    return (offsets - offsets[0] if offsets[0] else offsets), data


def to_numpy_flags(array: pa.Array) -> NDArray[np.bool_]:
    """Return a boolean array without nulls as a NumPy mask."""
    return view_values(array.cast(pa.uint8()), np.bool_)


def to_numpy_floats(array: pa.Array) -> NDArray[np.float64]:
    """Return an array as floats, with NaN for a null."""
    values = view_values(array.cast(pa.float64(), safe=False), np.float64)
    return np.where(to_numpy_flags(array.is_null()), np.nan, values) if array.null_count else values


def to_ids(texts: pa.Array) -> Ids:
    """Return a copy of an array of strings as ids."""
    offsets, data = view_text_bytes(texts)
    return Ids(len(texts), (offsets.astype(np.int64), data.copy()))


def to_arrow_numbers(values: NDArray[Any]) -> pa.Array:
    """Return a NumPy array of numbers as an Arrow array."""
    buffer = pa.py_buffer(np.ascontiguousarray(values))
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), [None, buffer])


def to_arrow_texts(texts: Iterable[str]) -> pa.Array:
    """Return the texts as an array of large strings."""
    ids = texts if isinstance(texts, Ids) else Ids.of(texts)
    return pa.Array.from_buffers(pa.large_string(), len(ids), [None, *map(pa.py_buffer, ids.packed)])


def to_arrow_lists(lists: list[list[str]]) -> pa.Array:
    """Return lists of texts as an array of lists."""
    offsets = to_arrow_numbers(np.cumsum([0, *map(len, lists)], dtype=np.int64))
    return pa.LargeListArray.from_arrays(offsets, to_arrow_texts(chain.from_iterable(lists)))


def to_arrow_binary(data: bytes, offsets: list[int]) -> pa.Array:
    """Return the pieces of `data` between consecutive offsets as a binary array, without a copy."""
    buffers = [None, pa.py_buffer(np.array(offsets, np.int64)), pa.py_buffer(data)]
    return pa.Array.from_buffers(pa.large_binary(), len(offsets) - 1, buffers)


def with_nulls(array: pa.Array, missing: NDArray[np.bool_]) -> pa.Array:
    """Return the array with a null at each marked position."""
    valid = pa.py_buffer(np.packbits(~missing, bitorder="little"))
    return array.take(pa.Array.from_buffers(pa.int64(), len(missing), [valid, pa.py_buffer(np.arange(len(missing)))]))
