"""The blocks of a column of ids as positions in object order."""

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


@dataclass(frozen=True)
class IdChunk:
    """Without `texts`, the codes are the ids themselves. A missing id has the code -1."""

    codes: NDArray[Any]
    texts: pa.Array | None = None

    def filter_rows(self, kept: NDArray[np.bool_]) -> "IdChunk":
        """Ids that occur only in the other rows are forgotten."""
        if self.texts is None:
            return IdChunk(self.codes[kept])
        codes, used = self.codes[kept], np.zeros(len(self.texts), np.bool_)
        used[codes] = True
        places = np.cumsum(used, dtype=np.int32) - np.int32(1)
        return IdChunk(places[codes], self.texts.take(to_arrow_numbers(np.flatnonzero(used))))

    def rows_among(self, wanted: list[str]) -> NDArray[np.bool_]:
        found = to_numpy_flags(pc.is_in(self.texts, to_arrow_texts(wanted)))
        return found[self.codes] if found.any() else np.zeros(len(self.codes), np.bool_)

    def text(self, row: int) -> str:
        return str(self.codes[row] if self.texts is None else self.texts[int(self.codes[row])].as_py())


def encode_ids(chunks: list[IdChunk]) -> tuple[Ids, NDArray[np.int32]]:
    """The distinct ids in object order, and each row's position. Empties `chunks` to save memory."""
    count = sum(len(chunk.codes) for chunk in chunks)
    largest = max(int(chunk.codes.max(initial=0)) for chunk in chunks)
    if all(chunk.texts is None for chunk in chunks) and largest < 2 * count + 2**16:
        seen = np.zeros(largest + 1, np.bool_)
        for chunk in chunks:
            seen[chunk.codes] = True
        ordered, ranks = to_arrow_numbers(np.flatnonzero(seen)), np.cumsum(seen, dtype=np.int32) - np.int32(1)
    else:
        distinct = _unify(chunks)
        order = _object_order(distinct)
        ordered, ranks = distinct.take(order), np.empty(len(distinct), np.int32)
        ranks[view_values(order, np.int64)] = np.arange(len(distinct), dtype=np.int32)
    positions = np.empty(count, np.int32)
    while chunks:
        codes = chunks.pop().codes
        np.take(ranks, codes, out=positions[count - len(codes) : count], mode="clip")
        count -= len(codes)
    return to_ids(ordered.cast(pa.large_string())), positions


def drop_unused_ids(ids: Ids, positions: NDArray[np.int32]) -> tuple[Ids, NDArray[np.int32]]:
    """The ids at these positions, in object order, and the new positions."""
    chunk = IdChunk(positions, to_arrow_texts(ids))
    used, places = encode_ids([chunk.filter_rows(np.ones(len(positions), np.bool_))])
    used.as_text = ids.as_text
    return used, places


def union_ids(first: Ids, second: Ids) -> Ids:
    """In object order."""
    ids = encode_ids([IdChunk(np.arange(len(each), dtype=np.int32), to_arrow_texts(each)) for each in (first, second)])[
        0
    ]
    ids.as_text = first.integer_type is None or second.integer_type is None
    return ids


def find_positions(ids: Ids, among: Ids) -> NDArray[np.int64]:
    """-1 for those that are not there."""
    return np.nan_to_num(to_numpy_floats(pc.index_in(to_arrow_texts(ids), to_arrow_texts(among))), nan=-1).astype(
        np.int64
    )


def compact_chunks(chunks: list[IdChunk]) -> list[IdChunk]:
    """The same rows, with each text held once. Empties `chunks`."""
    if all(chunk.texts is None for chunk in chunks):
        return chunks
    distinct = _unify(chunks)
    whole = IdChunk(np.concatenate([chunk.codes for chunk in chunks]), distinct)
    chunks.clear()
    return [whole]


def _unify(chunks: list[IdChunk]) -> pa.Array:
    """Rewrites the chunks as bare codes into one array of distinct ids, which is returned."""
    chunks[:] = [chunk for chunk in chunks if len(chunk.codes)]
    if all(chunk.texts is None for chunk in chunks):
        encoded = pc.dictionary_encode(pa.chunked_array([to_arrow_numbers(c.codes.astype(np.int64)) for c in chunks]))
        chunks[:] = [IdChunk(view_values(part.indices, np.int32)) for part in encoded.chunks]
    else:
        chunks[:] = map(_spelled_out, chunks)
        encoded = pc.dictionary_encode(pa.chunked_array([chunk.texts for chunk in chunks]))
        for number, part in zip(range(len(chunks)), encoded.chunks, strict=True):
            chunks[number] = IdChunk(view_values(part.indices, np.int32).take(chunks[number].codes))
    return encoded.chunks[-1].dictionary


def _spelled_out(chunk: IdChunk) -> IdChunk:
    if chunk.texts is not None:
        return IdChunk(chunk.codes, chunk.texts.cast(pa.large_string()))
    encoded = pc.dictionary_encode(to_arrow_numbers(chunk.codes))
    return IdChunk(view_values(encoded.indices, np.int32), encoded.dictionary.cast(pa.large_string()))


def _object_order(distinct: pa.Array) -> pa.Array:
    if not is_text(distinct) or not to_numpy_flags(pc.ascii_is_decimal(distinct)).all():
        return pc.sort_indices(distinct)  # UTF-8 bytes sort as their code points do
    digits = pc.ascii_ltrim(distinct, "0")
    keys = pa.RecordBatch.from_arrays([pc.binary_length(digits), digits, distinct], ["length", "digits", "id"])
    return pc.sort_indices(keys, sort_keys=[(name, "ascending") for name in keys.schema.names])


def sort_ids(texts: Iterable[str]) -> list[str]:
    """Object order: by number if every id is all ASCII digits (equal numbers by text), else by code point."""
    array = to_arrow_texts(texts)
    return list(to_ids(array.take(_object_order(array))))
