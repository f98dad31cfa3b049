"""Several ids in one cell: Arrow lists, and text such as `tea,jam` or `['tea', 'jam']`."""

import ast
import re
from collections import Counter, defaultdict
from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from simcore.data.ids import Ids
from simcore.errors import InputError, shortened
from simcore.options.read_options import ReadOptions, is_none
from simcore.readers.sources.dialect import SPACES, delimiter_name, given_delimiter
from simcore.readers.values.buffers import arrow_numbers, arrow_texts, bytes_of, flags_of, values_of

_SAMPLED_IDS = 1000
_SEPARATORS = ("|", ";", ",", SPACES)
_WORD = re.compile(r"[^\s,;|]")
_BRACKETED = re.compile(r"\[.*\]|\{.*\}", re.DOTALL)


def separator_of(options: ReadOptions) -> str | None:
    typed = options.list_separator
    return None if typed is None or is_none(typed) else given_delimiter(typed, "--list-separator")


def is_list(column: pa.Array) -> bool:
    return isinstance(column, pa.ListArray | pa.LargeListArray)


def flattened(column: pa.Array, separator: str | None) -> tuple[pa.Array, NDArray[np.int64]]:
    """The ids of all the cells, and how many each cell has."""
    if not is_list(column):
        assert separator is not None
        column = column.cast(pa.large_string())
        if np.isin(bytes_of(column)[1], list(b"[{"), kind="table").any():
            lists = [parts_of(text or "", separator) for text in column.to_pylist()]
            return arrow_texts(part for each in lists for part in each), np.array(list(map(len, lists)), np.int64)
        column = pc.ascii_split_whitespace(column) if separator == SPACES else pc.split_pattern(column, separator)
    sizes = values_of(pc.list_value_length(column).cast(pa.int64()), np.int64)
    sizes, values = np.where(flags_of(column.is_valid()), sizes, 0), column.flatten()
    if separator is None or not pa.types.is_large_string(values.type):
        return values, sizes
    filled = np.diff(bytes_of(pc.utf8_trim_whitespace(values))[0]) > 0  # `tea,jam,` has two ids
    rows = np.repeat(np.arange(len(sizes)), sizes)[filled]
    return values.take(arrow_numbers(np.flatnonzero(filled))), np.bincount(rows, minlength=len(sizes))


def parts_of(cell: str, separator: str) -> list[str]:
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
                f"{place}: {shortened(example)} looks like several ids in one cell. If so, give {remedy}"
                f"--list-separator={delimiter_name(separator)}. If it is one id, give --list-separator=none."
            )


def _list_among(cells: list[str], separator: str, alone: bool, plural: bool) -> str | None:
    """An id of a list turns up at different places in different cells, as the parts of `Smith, Ann` do not."""
    lists = {cell: list(filter(_WORD.search, parts_of(cell, separator))) for cell in cells}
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
