"""A block of a column of ids, checked and made small.

Several ids in one cell: Arrow lists, and text such as `tea,jam` or `['tea', 'jam']`.

Ids are kept exactly, even where they look like a slip. That deserves a note.
"""

import ast
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from simcore.data.arrow import (
    is_text,
    to_arrow_numbers,
    to_arrow_texts,
    to_numpy_flags,
    to_numpy_floats,
    view_text_bytes,
    view_values,
    with_nulls,
)
from simcore.data.id_order import IdChunk
from simcore.data.ids import Ids
from simcore.errors import InputError, short_repr
from simcore.log import log
from simcore.options.read_options import ReadOptions, is_none
from simcore.readers.cells import GUARDED, USUAL_GAPS
from simcore.readers.delimited import SPACES, delimiter_name, parse_delimiter
from simcore.readers.streams import LONGEST_ID

_TRIAL_ROWS = 2048


def encode_id_chunk(column: pa.Array, place: Callable[[int], str]) -> IdChunk:
    if pa.types.is_floating(column.type):
        column = _whole_if_possible(column, place)
    if pa.types.is_integer(column.type) and len(column) and not column.null_count:
        numbers = view_values(column, f"{str(column.type)[0]}{column.type.byte_width}")
        if numbers.min() >= 0 and (largest := numbers.max()) < 2**63:
            return IdChunk(numbers.astype(np.int32 if largest < 2**31 else np.int64, copy=False))
    if not is_text(column):
        column = column.cast(pa.large_string())
    if (plain := _plain_numbers(column)) is not None:
        return IdChunk(plain)
    if column.null_count or 4 * len(pc.unique(column[:_TRIAL_ROWS])) < _TRIAL_ROWS:
        encoded = pc.dictionary_encode(column, null_encoding="encode")
        codes, texts = view_values(encoded.indices, np.int32), encoded.dictionary
    else:  # with so few repeats, hashing each block by itself would only double the work
        codes, texts = np.arange(len(column), dtype=np.int32), column
    texts = _trimmed(texts)
    if np.any(view_text_bytes(texts)[1] == ord('"')):
        texts = _trimmed(pc.replace_substring_regex(texts, GUARDED, r"\1"))
    lengths = np.diff(view_text_bytes(texts)[0])
    if lengths.max(initial=0) > LONGEST_ID:
        longest = int(lengths.argmax())
        raise InputError(
            f"{place(int(np.argmax(codes == longest)))}: the id {short_repr(texts[longest].as_py())} is longer "
            f"than the limit of {LONGEST_ID:,} bytes. Check the columns and the quotes, or give --list-separator."
        )
    if not lengths.all():
        codes = np.where(lengths[codes] > 0, codes, np.int32(-1))
    return IdChunk(codes, texts)


def _trimmed(texts: pa.Array) -> pa.Array:
    data = view_text_bytes(texts)[1]
    may_have_spaces = data.min(initial=255) <= ord(" ") or data.max(initial=0) > 127 or texts.null_count
    return pc.utf8_trim_whitespace(texts) if may_have_spaces else texts


def _whole_if_possible(column: pa.Array, place: Callable[[int], str]) -> pa.Array:
    """pandas turns whole numbers into floats where one is missing; 7.0 is then the id 7."""
    values = to_numpy_floats(column)
    exact = 2.0 ** (53 if pa.types.is_float64(column.type) else 24)
    if (large := np.flatnonzero(np.abs(values) >= exact)).size:
        raise InputError(
            f"{place(int(large[0]))}: the id {values[large[0]]} is a float too large to be exact. "
            "Load the column as text or as integers."
        )
    missing = np.isnan(values)
    if np.all(missing | (values == np.floor(values))):
        return with_nulls(to_arrow_numbers(np.where(missing, 0, values).astype(np.int64)), missing)
    return to_arrow_texts("" if value != value else repr(value).removesuffix(".0") for value in values.tolist())


def _plain_numbers(texts: pa.Array) -> NDArray[Any] | None:
    """The ids as numbers, if each is spelled just as its number would be. That spares hashing them."""
    offsets, data = view_text_bytes(texts)
    if texts.null_count or not len(data) or data.max() > ord("9") or data.min() < ord("0"):
        return None
    lengths = np.diff(offsets)
    longest = lengths.max()
    if lengths.min() == 0 or longest > 18 or np.any((data.take(offsets[:-1]) == ord("0")) & (lengths > 1)):
        return None
    return (
        view_values(texts.cast(pa.int32()), np.int32) if longest <= 9 else view_values(texts.cast(pa.int64()), np.int64)
    )


_SAMPLED_IDS = 1000
_SEPARATORS = ("|", ";", ",", SPACES)
_WORD = re.compile(r"[^\s,;|]")
_BRACKETED = re.compile(r"\[.*\]|\{.*\}", re.DOTALL)


def get_list_separator(options: ReadOptions) -> str | None:
    typed = options.list_separator
    return None if typed is None or is_none(typed) else parse_delimiter(typed, "--list-separator")


def is_list(column: pa.Array) -> bool:
    return isinstance(column, pa.ListArray | pa.LargeListArray)


def flatten_lists(column: pa.Array, separator: str | None) -> tuple[pa.Array, NDArray[np.int64]]:
    """The ids of all the cells, and how many each cell has."""
    if not is_list(column):
        assert separator is not None
        column = column.cast(pa.large_string())
        if np.isin(view_text_bytes(column)[1], list(b"[{"), kind="table").any():
            lists = [split_cell(text or "", separator) for text in column.to_pylist()]
            return to_arrow_texts(part for each in lists for part in each), np.array(list(map(len, lists)), np.int64)
        column = pc.ascii_split_whitespace(column) if separator == SPACES else pc.split_pattern(column, separator)
    sizes = view_values(pc.list_value_length(column).cast(pa.int64()), np.int64)
    sizes, values = np.where(to_numpy_flags(column.is_valid()), sizes, 0), column.flatten()
    if separator is None or not pa.types.is_large_string(values.type):
        return values, sizes
    filled = np.diff(view_text_bytes(pc.utf8_trim_whitespace(values))[0]) > 0  # `tea,jam,` has two ids
    rows = np.repeat(np.arange(len(sizes)), sizes)[filled]
    return values.take(to_arrow_numbers(np.flatnonzero(filled))), np.bincount(rows, minlength=len(sizes))


def split_cell(cell: str, separator: str) -> list[str]:
    cell = cell.strip()
    if not _BRACKETED.fullmatch(cell):
        return list(filter(None, map(str.strip, cell.split(None if separator == SPACES else separator))))
    found = _part_pattern(separator).findall(cell[1:-1])
    return list(filter(None, (_unquoted(quoted).strip() if quoted else bare.strip() for quoted, bare in found)))


@cache
def _part_pattern(separator: str) -> re.Pattern[str]:
    ending = r"\s" if separator == SPACES else re.escape(separator)
    quoted = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
    return re.compile(rf"\s*+(?:({quoted})\s*?|(.*?))(?:{ending}|\Z)", re.DOTALL)


def _unquoted(text: str) -> str:
    """As Python or JSON wrote it. JSON escapes a slash, and writes a rare character as two halves."""
    if "\\" not in text:
        return text[1:-1]
    try:
        value: str = ast.literal_eval(text.replace("\\/", "/"))
        return value.encode("utf-16", "surrogatepass").decode("utf-16")
    except (SyntaxError, ValueError):
        return text[1:-1]


def refuse_lists(ids: Ids, place: str, alone: bool, label: str = "", remedy: str = "") -> None:
    """Stops where ids look like lists. `alone` says that no user has two of them, so that they make no network."""
    cells = ids[:: len(ids) // _SAMPLED_IDS + 1]
    # A cell counts for its first separator here, as the later ones also stand inside ids: `Smith, Ann; Jones, Bob`.
    counts = Counter(next((mark for mark in _SEPARATORS if mark in cell), "") for cell in cells)
    text = "".join(cells)
    for separator in sorted(_SEPARATORS, key=lambda mark: -counts[mark]):
        if separator in text and (example := _list_among(cells, separator, alone, label.lower().endswith("s"))):
            raise InputError(
                f"{place}: {short_repr(example)} looks like several ids in one cell. If so, give {remedy}"
                f"--list-separator={delimiter_name(separator)}. If it is one id, give --list-separator=none."
            )


def _list_among(cells: list[str], separator: str, alone: bool, plural: bool) -> str | None:
    """An id of a list turns up at different places in different cells, as the parts of `Smith, Ann` do not."""
    lists = {cell: list(filter(_WORD.search, split_cell(cell, separator))) for cell in cells}
    several = [cell for cell, parts in lists.items() if len(parts) > 1]
    if not several:
        return None
    if all(map(_BRACKETED.fullmatch, cells)):
        return several[0]
    places: dict[str, set[int]] = defaultdict(set)
    for parts in lists.values():
        for part in set(parts):
            places[part].add(parts.index(part))
    parts = [part for cell in several for part in lists[cell]]
    moving = sum(len(places[part]) > 1 for part in parts) / len(parts)
    if separator == SPACES:  # the words of titles move too
        coded = all(any(map(str.isdigit, part)) for part in parts)
        likely = (coded and moving > (0 if alone else 0.5)) or (alone and moving > 0.5)
    else:
        likely = (plural or moving > 0) if alone else moving > 0.5 and 4 * len(several) > len(cells)
        likely = likely or (alone and len(several) == len(cells) > 2 and len(places) < len(parts))
    return several[0] if likely else None


_CHECKED_BYTES = 2**22  # the check stays quick however many ids there are
_ROUNDED = re.compile(r"\d([.,]\d+)?[eE]\+\d\d")


def note_odd_ids(ids: Ids, side: str, options: ReadOptions) -> None:
    offsets, data = ids.packed
    count = int(offsets.searchsorted(_CHECKED_BYTES, side="right")) - 1
    checked = Ids(count, (offsets[: count + 1], data[: offsets[count]]))
    text = checked.packed[1].tobytes().decode()
    if "# " in text and (remark := next((each for each in checked if each.startswith("# ")), None)):
        log.warning(f"{short_repr(remark)} is among the {side}: only lines above the data are comments.")
    if "\n" in text:
        broken = next(each for each in checked if "\n" in each)
        log.warning(f"{short_repr(broken)}, among the {side}, holds a line break. Check its quotes.")
    gaps = to_numpy_flags(pc.is_in(to_arrow_texts(checked), to_arrow_texts(USUAL_GAPS)))
    if options.missing is None and gaps.any():
        gap = checked[int(gaps.argmax())]
        log.warning(f"{short_repr(gap)} is among the {side}. If it marks an empty cell, name it with --missing.")
    if "+" in text and (rounded := next(filter(_ROUNDED.fullmatch, checked), None)):
        log.warning(
            f"{short_repr(rounded)}, among the {side}, looks like a long id that a spreadsheet rounded, "
            "so that different ids may have become one. Export the column as text."
        )
    if ".0" in text or not unicodedata.is_normalized("NFKC", text):
        _note_lookalikes(checked, side)


def _note_lookalikes(ids: Ids, side: str) -> None:
    seen: dict[str, str] = {}
    for spelled in ids:
        plain = unicodedata.normalize("NFKC", spelled).removesuffix(".0")
        if seen.setdefault(plain, spelled) != spelled:
            log.warning(
                f"The {side} {short_repr(seen[plain])} and {short_repr(spelled)} look alike but are written "
                "differently, and were kept apart. If they are one, write them alike."
            )
            return
