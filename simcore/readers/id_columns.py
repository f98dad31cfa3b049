"""Columns of ids: encoding their cells, splitting cells that hold several ids, and checking the ids that result.

A batch of cells becomes an `IdChunk`, which holds numbers or dictionary-encoded texts. Several ids in one cell come as
an Arrow list, or as text such as `tea,jam` or `['tea', 'jam']`. Ids are kept exactly, so those that look like a slip
only get a note.
"""

import ast
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import cache
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from simcore.data.arrow import (
    is_text,
    to_arrow_lists,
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
from simcore.readers.cells import NULL_TEXTS, TEXT_FORMULA, unwrap_formula
from simcore.readers.delimited import SPACES, delimiter_name, parse_delimiter
from simcore.readers.grid import Locator

MAX_ID_BYTES = 4096
# A batch is worth a dictionary if its first rows repeat each id this often.
_TRIAL_ROWS, _MIN_ROWS_PER_ID = 2048, 4
_INT32_DIGITS, _INT64_DIGITS = 9, 18  # every number with this many digits fits
_SAMPLED_IDS = 1000
_CHECKED_BYTES = 2**22  # the check stays quick however many ids there are
_SEPARATORS = ("|", ";", ",", SPACES)
_WORD = re.compile(r"[^\s,;|]")
_BRACKETED = re.compile(r"\[.*\]|\{.*\}", re.DOTALL)
_ROUNDED = re.compile(r"\d([.,]\d+)?[eE]\+\d\d")


def encode_id_chunk(column: pa.Array, locate: Locator) -> IdChunk:
    """Return a batch of ids as a chunk, without surrounding spaces. An empty cell is a missing id."""
    if pa.types.is_floating(column.type):
        column = _convert_float_ids(column, locate)
    if pa.types.is_integer(column.type) and len(column) and not column.null_count:
        numbers = view_values(column, f"{str(column.type)[0]}{column.type.byte_width}")
        largest = numbers.max()
        if numbers.min() >= 0 and largest < 2**63:
            return IdChunk(numbers.astype(np.int32 if largest < 2**31 else np.int64, copy=False))
    if not is_text(column):
        column = column.cast(pa.large_string())
    plain = _parse_plain_numbers(column)
    if plain is not None:
        return IdChunk(plain)
    if column.null_count or _MIN_ROWS_PER_ID * len(pc.unique(column[:_TRIAL_ROWS])) < _TRIAL_ROWS:
        encoded = pc.dictionary_encode(column, null_encoding="encode")
        codes = view_values(encoded.indices, np.int32)
        texts = encoded.dictionary
    else:  # with so few repeats, hashing each block by itself would only double the work
        codes = np.arange(len(column), dtype=np.int32)
        texts = column
    texts = _trim_spaces(texts)
    if np.any(view_text_bytes(texts)[1] == ord('"')):
        texts = _trim_spaces(pc.replace_substring_regex(texts, TEXT_FORMULA, r"\1"))
    lengths = np.diff(view_text_bytes(texts)[0])
    if lengths.max(initial=0) > MAX_ID_BYTES:
        longest = int(lengths.argmax())
        raise InputError(
            f"{locate(int(np.argmax(codes == longest)))}: the id {short_repr(texts[longest].as_py())} is longer "
            f"than the limit of {MAX_ID_BYTES:,} bytes. Check the columns and the quotes, or give --list-separator."
        )
    if not lengths.all():
        codes = np.where(lengths[codes] > 0, codes, np.int32(-1))
    return IdChunk(codes, texts)


def _trim_spaces(texts: pa.Array) -> pa.Array:
    data = view_text_bytes(texts)[1]
    may_have_spaces = data.min(initial=255) <= ord(" ") or data.max(initial=0) > 127 or texts.null_count
    return pc.utf8_trim_whitespace(texts) if may_have_spaces else texts


def _convert_float_ids(column: pa.Array, locate: Locator) -> pa.Array:
    """Return floats as integers if all are whole, and else as text. pandas makes floats of ids if one is missing."""
    values = to_numpy_floats(column)
    exact_limit = 2.0 ** (53 if pa.types.is_float64(column.type) else 24)
    large = np.flatnonzero(np.abs(values) >= exact_limit)
    if large.size:
        raise InputError(
            f"{locate(int(large[0]))}: the id {values[large[0]]} is a float too large to be exact. "
            "Load the column as text or as integers."
        )
    missing = np.isnan(values)
    if np.all(missing | (values == np.floor(values))):
        return with_nulls(to_arrow_numbers(np.where(missing, 0, values).astype(np.int64)), missing)
    return to_arrow_texts("" if value != value else repr(value).removesuffix(".0") for value in values.tolist())


def _parse_plain_numbers(texts: pa.Array) -> NDArray[Any] | None:
    """Return the ids as numbers if each is spelled just as its number would be, which spares hashing them."""
    offsets, data = view_text_bytes(texts)
    if texts.null_count or not len(data) or data.max() > ord("9") or data.min() < ord("0"):
        return None
    lengths = np.diff(offsets)
    longest = lengths.max()
    if lengths.min() == 0 or longest > _INT64_DIGITS:
        return None
    if np.any((data.take(offsets[:-1]) == ord("0")) & (lengths > 1)):
        return None
    if longest <= _INT32_DIGITS:
        return view_values(texts.cast(pa.int32()), np.int32)
    return view_values(texts.cast(pa.int64()), np.int64)


def validate_labels(labels: Iterable[str], locate: Locator) -> Ids:
    """Return the labels of rows, columns or nodes as ids. Raise InputError if one is empty, too long or repeated."""
    seen: dict[str, None] = {}
    for position, label in enumerate(map(unwrap_formula, labels)):
        if not label or label in seen or len(label.encode()) > MAX_ID_BYTES:
            fault = "is repeated" if label in seen else f"must have from 1 to {MAX_ID_BYTES:,} bytes"
            raise InputError(f"{locate(position)}: the label {short_repr(label)} {fault}. Give each its own label.")
        seen[label] = None
    return Ids.of(seen)


def get_list_separator(options: ReadOptions) -> str | None:
    """Return the text that --list-separator stands for, or None if cells are not to be split."""
    typed = options.list_separator
    return None if typed is None or is_none(typed) else parse_delimiter(typed, "--list-separator")


def is_list(column: pa.Array) -> bool:
    """Return whether a column holds Arrow lists."""
    return isinstance(column, pa.ListArray | pa.LargeListArray)


def flatten_lists(column: pa.Array, separator: str | None) -> tuple[pa.Array, NDArray[np.int64]]:
    """Return the entries of all cells, and how many each cell has. Cells of text are split at `separator`."""
    if not is_list(column):
        assert separator is not None
        column = column.cast(pa.large_string())
        if np.isin(view_text_bytes(column)[1], list(b"[{"), kind="table").any():
            lists = [split_cell(text or "", separator) for text in column.to_pylist()]
            return flatten_lists(to_arrow_lists(lists), None)
        column = pc.ascii_split_whitespace(column) if separator == SPACES else pc.split_pattern(column, separator)
    sizes = view_values(pc.list_value_length(column).cast(pa.int64()), np.int64)
    sizes = np.where(to_numpy_flags(column.is_valid()), sizes, 0)
    values = column.flatten()
    if separator is None or not pa.types.is_large_string(values.type):
        return values, sizes
    filled = np.diff(view_text_bytes(pc.utf8_trim_whitespace(values))[0]) > 0  # `tea,jam,` has two ids
    rows = np.repeat(np.arange(len(sizes)), sizes)[filled]
    return values.take(to_arrow_numbers(np.flatnonzero(filled))), np.bincount(rows, minlength=len(sizes))


def split_cell(cell: str, separator: str) -> list[str]:
    """Return the ids in a cell such as `tea,jam` or `['tea', 'jam']`."""
    cell = cell.strip()
    if not _BRACKETED.fullmatch(cell):
        return list(filter(None, map(str.strip, cell.split(None if separator == SPACES else separator))))
    parts = _compile_entry_pattern(separator).findall(cell[1:-1])
    return list(filter(None, (_unquote(quoted).strip() if quoted else bare.strip() for quoted, bare in parts)))


@cache
def _compile_entry_pattern(separator: str) -> re.Pattern[str]:
    """Return a pattern for an entry of a list in brackets. Its groups are a quoted entry and a bare one."""
    ending = r"\s" if separator == SPACES else re.escape(separator)
    quoted = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
    return re.compile(rf"\s*+(?:({quoted})\s*?|(.*?))(?:{ending}|\Z)", re.DOTALL)


def _unquote(text: str) -> str:
    """Return the text that Python or JSON wrote in quotes. JSON escapes slashes, and may write surrogates."""
    if "\\" not in text:
        return text[1:-1]
    try:
        value: str = ast.literal_eval(text.replace("\\/", "/"))
        return value.encode("utf-16", "surrogatepass").decode("utf-16")
    except (SyntaxError, ValueError):
        return text[1:-1]


def refuse_lists(ids: Ids, name: str, one_per_user: bool, label: str = "", remedy: str = "") -> None:
    """Raise InputError if the ids look like lists that were not split.

    `one_per_user` says that no user has two of them, so that they make no network. `label` is that of their column, and
    `remedy` holds further options for the message to advise.
    """
    cells = ids[:: len(ids) // _SAMPLED_IDS + 1]
    # A cell counts for its first separator here, as the later ones also stand inside ids: `Smith, Ann; Jones, Bob`.
    counts = Counter(next((mark for mark in _SEPARATORS if mark in cell), "") for cell in cells)
    text = "".join(cells)
    is_plural = label.lower().endswith("s")
    for separator in sorted(_SEPARATORS, key=lambda mark: -counts[mark]):
        example = separator in text and _find_list_cell(cells, separator, one_per_user, is_plural)
        if example:
            raise InputError(
                f"{name}: {short_repr(example)} looks like several ids in one cell. If so, give {remedy}"
                f"--list-separator={delimiter_name(separator)}. If it is one id, give --list-separator=none."
            )


def _find_list_cell(cells: list[str], separator: str, one_per_user: bool, is_plural: bool) -> str | None:
    """Return a cell that is likely a list, or None.

    An id in lists turns up at different positions in different cells, as the parts of `Smith, Ann` do not.
    """
    lists = {cell: list(filter(_WORD.search, split_cell(cell, separator))) for cell in cells}
    several = [cell for cell, parts in lists.items() if len(parts) > 1]
    if not several:
        return None
    if all(map(_BRACKETED.fullmatch, cells)):
        return several[0]
    positions: dict[str, set[int]] = defaultdict(set)
    for parts in lists.values():
        for part in set(parts):
            positions[part].add(parts.index(part))
    parts = [part for cell in several for part in lists[cell]]
    moving_share = sum(len(positions[part]) > 1 for part in parts) / len(parts)
    if separator == SPACES:  # the words of titles move too
        coded = all(any(map(str.isdigit, part)) for part in parts)
        likely = (coded and moving_share > (0 if one_per_user else 0.5)) or (one_per_user and moving_share > 0.5)
    elif one_per_user:
        likely = is_plural or moving_share > 0 or (len(several) == len(cells) > 2 and len(positions) < len(parts))
    else:
        likely = moving_share > 0.5 and 4 * len(several) > len(cells)
    return several[0] if likely else None


def note_odd_ids(ids: Ids, side: str, options: ReadOptions) -> None:
    """Warn of ids that look like comments, broken quotes, missing values, rounded numbers or each other."""
    offsets, data = ids.packed
    count = int(offsets.searchsorted(_CHECKED_BYTES, side="right")) - 1
    checked = Ids(count, (offsets[: count + 1], data[: offsets[count]]))
    text = checked.packed[1].tobytes().decode()
    if "# " in text and (remark := next((id_ for id_ in checked if id_.startswith("# ")), None)):
        log.warning(f"{short_repr(remark)} is among the {side}: only lines above the data are comments.")
    if "\n" in text:
        broken = next(id_ for id_ in checked if "\n" in id_)
        log.warning(f"{short_repr(broken)}, among the {side}, holds a line break. Check its quotes.")
    is_null = to_numpy_flags(pc.is_in(to_arrow_texts(checked), to_arrow_texts(NULL_TEXTS)))
    if options.missing is None and is_null.any():
        null_text = checked[int(is_null.argmax())]
        log.warning(f"{short_repr(null_text)} is among the {side}. If it marks an empty cell, name it with --missing.")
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
