"""The order of ids, and the encoding of a column of ids as positions in that order.

Ids are ordered by number if all are ASCII digits, with equal numbers by their text, and else by code point. So the
order of an input's rows changes no result. A column arrives in chunks, each with a dictionary encoding of its own.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from simcore.data.arrow import (
    is_text,
    to_arrow_numbers,
    to_arrow_texts,
    to_ids,
    to_numpy_flags,
    to_numpy_floats,
    view_values,
)
from simcore.data.ids import Ids

# Numeric ids are ranked through a table with a slot for every number, if that has no more slots than these allow.
_FREE_SLOTS, _SLOTS_PER_ROW = 2**16, 2


@dataclass(frozen=True)
class IdChunk:
    """The ids in some rows of a column."""

    codes: NDArray[Any]
    """Each row's position among the `texts`, or -1 for a missing id. Without `texts`, the ids themselves."""
    texts: pa.Array | None = None

    def filter_rows(self, kept: NDArray[np.bool_]) -> "IdChunk":
        """Return the marked rows, without the texts that occur only in the others."""
        if self.texts is None:
            return IdChunk(self.codes[kept])
        codes = self.codes[kept]
        used = np.zeros(len(self.texts), np.bool_)
        used[codes] = True
        new_codes = np.cumsum(used, dtype=np.int32) - np.int32(1)
        return IdChunk(new_codes[codes], self.texts.take(to_arrow_numbers(np.flatnonzero(used))))

    def mark_rows_with(self, wanted: list[str]) -> NDArray[np.bool_]:
        """Mark the rows whose id is one of these texts."""
        is_wanted = to_numpy_flags(pc.is_in(self.texts, to_arrow_texts(wanted)))
        return is_wanted[self.codes] if is_wanted.any() else np.zeros(len(self.codes), np.bool_)

    def text(self, row: int) -> str:
        """Return the id in a row."""
        return str(self.codes[row] if self.texts is None else self.texts[int(self.codes[row])].as_py())


def encode_ids(chunks: list[IdChunk]) -> tuple[Ids, NDArray[np.int32]]:
    """Return the distinct ids in order, and each row's position among them. Empties `chunks` to save memory."""
    count = sum(len(chunk.codes) for chunk in chunks)
    largest = max(int(chunk.codes.max(initial=0)) for chunk in chunks)
    if all(chunk.texts is None for chunk in chunks) and largest < _FREE_SLOTS + _SLOTS_PER_ROW * count:
        seen = np.zeros(largest + 1, np.bool_)
        for chunk in chunks:
            seen[chunk.codes] = True
        ordered = to_arrow_numbers(np.flatnonzero(seen))
        ranks = np.cumsum(seen, dtype=np.int32) - np.int32(1)
    else:
        distinct = _unify_dictionaries(chunks)
        order = _argsort_ids(distinct)
        ordered = distinct.take(order)
        ranks = np.empty(len(distinct), np.int32)
        ranks[view_values(order, np.int64)] = np.arange(len(distinct), dtype=np.int32)
    positions = np.empty(count, np.int32)
    while chunks:
        codes = chunks.pop().codes
        np.take(ranks, codes, out=positions[count - len(codes) : count], mode="clip")
        count -= len(codes)
    return to_ids(ordered.cast(pa.large_string())), positions


def compact_chunks(chunks: list[IdChunk]) -> list[IdChunk]:
    """Return chunks of the same rows that hold each text once. `chunks` is used up."""
    if all(chunk.texts is None for chunk in chunks):
        return chunks
    distinct = _unify_dictionaries(chunks)
    whole = IdChunk(np.concatenate([chunk.codes for chunk in chunks]), distinct)
    chunks.clear()
    return [whole]


def sort_ids(texts: Iterable[str]) -> list[str]:
    """Return the texts in the order of ids."""
    array = to_arrow_texts(texts)
    return list(to_ids(array.take(_argsort_ids(array))))


def drop_unused_ids(ids: Ids, positions: NDArray[np.int32]) -> tuple[Ids, NDArray[np.int32]]:
    """Return the ids at these positions, in order, and the new positions."""
    chunk = IdChunk(positions, to_arrow_texts(ids))
    used, new_positions = encode_ids([chunk.filter_rows(np.ones(len(positions), np.bool_))])
    used.as_text = ids.as_text
    return used, new_positions


def union_ids(first: Ids, second: Ids) -> Ids:
    """Return the ids that are in either, in order."""
    chunks = [IdChunk(np.arange(len(ids), dtype=np.int32), to_arrow_texts(ids)) for ids in (first, second)]
    union, _ = encode_ids(chunks)
    union.as_text = first.integer_type is None or second.integer_type is None
    return union


def find_positions(ids: Ids, among: Ids) -> NDArray[np.int64]:
    """Return the position of each id among the others, or -1 if it is not there."""
    positions = to_numpy_floats(pc.index_in(to_arrow_texts(ids), to_arrow_texts(among)))
    return np.nan_to_num(positions, nan=-1).astype(np.int64)


def _unify_dictionaries(chunks: list[IdChunk]) -> pa.Array:
    """Rewrite the chunks as bare codes into one array of distinct ids, and return that array."""
    chunks[:] = [chunk for chunk in chunks if len(chunk.codes)]
    if all(chunk.texts is None for chunk in chunks):
        encoded = pc.dictionary_encode(
            pa.chunked_array(to_arrow_numbers(chunk.codes.astype(np.int64)) for chunk in chunks)
        )
        chunks[:] = [IdChunk(view_values(part.indices, np.int32)) for part in encoded.chunks]
    else:
        chunks[:] = map(_to_text_chunk, chunks)
        encoded = pc.dictionary_encode(pa.chunked_array([chunk.texts for chunk in chunks]))
        for number, part in zip(range(len(chunks)), encoded.chunks, strict=True):
            chunks[number] = IdChunk(view_values(part.indices, np.int32).take(chunks[number].codes))
    return encoded.chunks[-1].dictionary


def _to_text_chunk(chunk: IdChunk) -> IdChunk:
    if chunk.texts is not None:
        return IdChunk(chunk.codes, chunk.texts.cast(pa.large_string()))
    encoded = pc.dictionary_encode(to_arrow_numbers(chunk.codes))
    return IdChunk(view_values(encoded.indices, np.int32), encoded.dictionary.cast(pa.large_string()))


def _argsort_ids(distinct: pa.Array) -> pa.Array:
    if not is_text(distinct) or not to_numpy_flags(pc.ascii_is_decimal(distinct)).all():
        return pc.sort_indices(distinct)  # UTF-8 bytes sort as their code points do
    digits = pc.ascii_ltrim(distinct, "0")
    keys = pa.RecordBatch.from_arrays([pc.binary_length(digits), digits, distinct], ["length", "digits", "id"])
    return pc.sort_indices(keys, sort_keys=[(name, "ascending") for name in keys.schema.names])
