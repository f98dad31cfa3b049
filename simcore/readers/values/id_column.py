"""A block of a column of ids, checked and made small."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from simcore.errors import InputError, shortened
from simcore.readers.limits import LONGEST_ID
from simcore.readers.values.buffers import (
    arrow_numbers,
    arrow_texts,
    bytes_of,
    flags_of,
    floats_of,
    is_text,
    values_of,
    with_nulls,
)
from simcore.readers.values.cell_kinds import GUARDED

_TRIAL_ROWS = 2048


@dataclass(frozen=True)
class IdChunk:
    """Without `texts`, the codes are the ids themselves. A missing id has the code -1."""

    codes: NDArray[Any]
    texts: pa.Array | None = None

    def keeping(self, kept: NDArray[np.bool_]) -> "IdChunk":
        """Ids that occur only in the other rows are forgotten."""
        if self.texts is None:
            return IdChunk(self.codes[kept])
        codes, used = self.codes[kept], np.zeros(len(self.texts), np.bool_)
        used[codes] = True
        places = np.cumsum(used, dtype=np.int32) - np.int32(1)
        return IdChunk(places[codes], self.texts.take(arrow_numbers(np.flatnonzero(used))))

    def rows_among(self, wanted: list[str]) -> NDArray[np.bool_]:
        found = flags_of(pc.is_in(self.texts, arrow_texts(wanted)))
        return found[self.codes] if found.any() else np.zeros(len(self.codes), np.bool_)

    def text(self, row: int) -> str:
        return str(self.codes[row] if self.texts is None else self.texts[int(self.codes[row])].as_py())


def id_chunk(column: pa.Array, place: Callable[[int], str]) -> IdChunk:
    if pa.types.is_floating(column.type):
        column = _whole_if_possible(column, place)
    if pa.types.is_integer(column.type) and len(column) and not column.null_count:
        numbers = values_of(column, f"{str(column.type)[0]}{column.type.byte_width}")
        if numbers.min() >= 0 and (largest := numbers.max()) < 2**63:
            return IdChunk(numbers.astype(np.int32 if largest < 2**31 else np.int64, copy=False))
    if not is_text(column):
        column = column.cast(pa.large_string())
    if (plain := _plain_numbers(column)) is not None:
        return IdChunk(plain)
    if column.null_count or 4 * len(pc.unique(column[:_TRIAL_ROWS])) < _TRIAL_ROWS:
        encoded = pc.dictionary_encode(column, null_encoding="encode")
        codes, texts = values_of(encoded.indices, np.int32), encoded.dictionary
    else:  # with so few repeats, hashing each block by itself would only double the work
        codes, texts = np.arange(len(column), dtype=np.int32), column
    texts = _trimmed(texts)
    if np.any(bytes_of(texts)[1] == ord('"')):
        texts = _trimmed(pc.replace_substring_regex(texts, GUARDED, r"\1"))
    lengths = np.diff(bytes_of(texts)[0])
    if lengths.max(initial=0) > LONGEST_ID:
        longest = int(lengths.argmax())
        raise InputError(
            f"{place(int(np.argmax(codes == longest)))}: the id {shortened(texts[longest].as_py())} is longer "
            f"than the limit of {LONGEST_ID:,} bytes. Check the columns and the quotes, or give --list-separator."
        )
    if not lengths.all():
        codes = np.where(lengths[codes] > 0, codes, np.int32(-1))
    return IdChunk(codes, texts)


def _trimmed(texts: pa.Array) -> pa.Array:
    data = bytes_of(texts)[1]
    may_have_spaces = data.min(initial=255) <= ord(" ") or data.max(initial=0) > 127 or texts.null_count
    return pc.utf8_trim_whitespace(texts) if may_have_spaces else texts


def _whole_if_possible(column: pa.Array, place: Callable[[int], str]) -> pa.Array:
    """pandas turns whole numbers into floats where one is missing; 7.0 is then the id 7."""
    values = floats_of(column)
    exact = 2.0 ** (53 if pa.types.is_float64(column.type) else 24)
    if (large := np.flatnonzero(np.abs(values) >= exact)).size:
        raise InputError(
            f"{place(int(large[0]))}: the id {values[large[0]]} is a float too large to be exact. "
            "Load the column as text or as integers."
        )
    missing = np.isnan(values)
    if np.all(missing | (values == np.floor(values))):
        return with_nulls(arrow_numbers(np.where(missing, 0, values).astype(np.int64)), missing)
    return arrow_texts("" if value != value else repr(value).removesuffix(".0") for value in values.tolist())


def _plain_numbers(texts: pa.Array) -> NDArray[Any] | None:
    """The ids as numbers, if each is spelled just as its number would be. That spares hashing them."""
    offsets, data = bytes_of(texts)
    if texts.null_count or not len(data) or data.max() > ord("9") or data.min() < ord("0"):
        return None
    lengths = np.diff(offsets)
    longest = lengths.max()
    if lengths.min() == 0 or longest > 18 or np.any((data.take(offsets[:-1]) == ord("0")) & (lengths > 1)):
        return None
    return values_of(texts.cast(pa.int32()), np.int32) if longest <= 9 else values_of(texts.cast(pa.int64()), np.int64)
