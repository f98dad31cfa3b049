"""A column of ratings as numbers. The decimal mark is settled once the whole column has been seen."""

import re
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from simcore.data.arrow import is_text, to_numpy_flags, to_numpy_floats, view_text_bytes, view_values
from simcore.data.network import RANGE, is_out_of_range
from simcore.errors import InputError, short_repr
from simcore.options.read_options import spell_option
from simcore.readers.cells import TRUTH_VALUES, unguard

_LONGEST_GAP = 80
_SPELLINGS = {
    mark: re.compile(
        rf"[-+]?(([0-9]+|[1-9][0-9]{{0,2}}([{group}'’ ][0-9]{{3}})+)({point}[0-9]*)?|{point}[0-9]+)"
        r"(e[-+]?[0-9]+)?",
        re.IGNORECASE,
    )
    for mark, point, group in (("point", r"\.", ","), ("comma", ",", "."))
}


@dataclass(frozen=True)
class TextChunk:
    """Cells that are not plain numbers: their distinct texts, and which one each row has."""

    texts: list[str]
    codes: NDArray[np.int32]
    place: Callable[[int], str]

    @classmethod
    def of(cls, column: pa.Array, place: Callable[[int], str]) -> "TextChunk":
        encoded = pc.dictionary_encode(column.cast(pa.large_string()), null_encoding="encode")
        texts = [unguard((text or "").strip()) for text in encoded.dictionary.to_pylist()]
        return cls(texts, view_values(encoded.indices, np.int32), place)

    def cite(self, code: int) -> str:
        return f"{self.place(int(np.argmax(self.codes == code)))}: {short_repr(self.texts[code])}"


@dataclass(frozen=True)
class NumericChunk:
    values: NDArray[Any]
    has_point: bool = False


def parse_rating_chunk(column: pa.Array, place: Callable[[int], str], decimal: str) -> NumericChunk | TextChunk:
    if pa.types.is_signed_integer(column.type) and not column.null_count:  # always in range, and mostly one byte
        whole = view_values(column, f"i{column.type.byte_width}")
        return NumericChunk(
            whole.astype(np.int8) if -128 <= whole.min(initial=0) <= whole.max(initial=0) < 128 else whole
        )
    try:
        values = to_numpy_floats(column)
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        return TextChunk.of(column, place)
    missing = np.isnan(values)
    if column.null_count:
        missing &= to_numpy_flags(column.is_valid())
    if missing.any() or is_out_of_range(values).any():
        return TextChunk.of(column, place)
    values = values + 0.0  # turns -0 into 0, which sorts alike but has other bits
    if not is_text(column):
        return NumericChunk(values)
    data = view_text_bytes(column)[1]
    has_point = bool(np.any(data == ord(".")))
    may_underflow = data.max(initial=0) > ord("9") and not values.all()
    if may_underflow or (has_point and decimal != "point" and _may_group(column, decimal)):
        return TextChunk.of(column, place)
    return NumericChunk(values, has_point)


def _may_group(texts: pa.Array, decimal: str) -> bool:
    """Whether the points may all stand between thousands, as in 1.234."""
    return decimal == "comma" or not any(
        to_numpy_flags(pc.match_substring_regex(some.drop_null(), r"\.(\d{0,2}|\d{4,})$|^0\.")).any()
        for some in (texts[:100], texts)
    )


def join_ratings(
    chunks: list[NumericChunk | TextChunk],
    decimal: str,
    written: bool,
    delimiter: str | None = None,
    are_optional: bool = True,
) -> NDArray[np.float64]:
    """Return all ratings, with NaN for an empty cell. Empties `chunks`.

    `written` says that the source held text, not numbers; `are_optional`, that it can be read without its ratings.
    """
    mark = _decimal_mark(chunks, written, delimiter) if decimal == "auto" else decimal
    otherwise = " To read no ratings, give --rating=none." if are_optional else ""
    parts = [chunk.values if isinstance(chunk, NumericChunk) else _parsed(chunk, mark, otherwise) for chunk in chunks]
    chunks.clear()
    return np.concatenate(parts, dtype=np.float64)


def _number(text: str, mark: str) -> float | None:
    if not text.isascii():
        text = "".join(char if char in "¹²³" else unicodedata.normalize("NFKC", char) for char in text)
        text = text.replace("−", "-")
    if not _SPELLINGS[mark].fullmatch(text):
        return TRUTH_VALUES.get(text.lower())
    digits = re.sub("[.'’ ]" if mark == "comma" else "[,'’ ]", "", text).replace(",", ".")
    value = float(digits)
    return 5e-324 if value == 0 and re.match(r"[^eE]*[1-9]", digits) else value


def _decimal_mark(chunks: list[NumericChunk | TextChunk], written: bool, delimiter: str | None) -> str:
    # 3.503 is in doubt beside whole numbers such as 700, and in a file of semicolons, which come with decimal commas.
    points_may_group = delimiter == ";" or (written and any(map(_has_whole_numbers, chunks)))
    shown: set[str] = set()
    unclear = comma_example = None
    plain_points = any(isinstance(chunk, NumericChunk) and chunk.has_point for chunk in chunks)
    for chunk in chunks:
        if isinstance(chunk, NumericChunk):
            continue
        for code, text in enumerate(chunk.texts):
            if "," not in text and "." not in text:
                continue
            fitting = [mark for mark in _SPELLINGS if _number(text, mark) is not None]
            if len(fitting) == 1:
                shown.add(fitting[0])
                if fitting == ["comma"] and not comma_example:
                    comma_example = chunk.cite(code)
            elif fitting and not unclear and ("," in text or points_may_group):
                unclear = chunk.cite(code)
    if comma_example and (plain_points or "point" in shown):
        _refuse_mark(f"{comma_example} has a decimal comma, but other ratings have a point")
    if unclear and not shown and not plain_points:
        _refuse_mark(f"{unclear} may have a decimal mark or a thousands mark")
    return "comma" if comma_example else "point"


def _has_whole_numbers(chunk: NumericChunk | TextChunk) -> bool:
    return (
        not chunk.has_point
        if isinstance(chunk, NumericChunk)
        else any(text.lstrip("+-").isdigit() for text in chunk.texts)
    )


def _refuse_mark(fault: str) -> NoReturn:
    raise InputError(f"{fault}. Write all ratings alike, or give --decimal=point or --decimal=comma.")


def _parsed(chunk: TextChunk, mark: str, otherwise: str) -> NDArray[np.float64]:
    values = np.full(len(chunk.texts), np.nan)
    for code, text in enumerate(chunk.texts):
        if not text:
            continue
        number = _number(text, mark)
        if number is None:
            raise InputError(
                f"{chunk.cite(code)} is not a rating. Write a finite number with a decimal {mark}. "
                f"If it stands for an empty cell, give {spell_option('missing', text[:_LONGEST_GAP])}.{otherwise}"
            )
        values[code] = number + 0.0
    if (bad := np.flatnonzero(is_out_of_range(values))).size:
        raise InputError(f"{chunk.cite(int(bad[0]))} is out of range. {RANGE}.{otherwise}")
    return values[chunk.codes]
