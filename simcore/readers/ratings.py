"""A column of ratings: parsing it, and judging what its zeros and negative values mean.

Each batch becomes a chunk, of numbers where that is safe and else of texts. The texts are parsed once the whole column
has shown its decimal mark. A 0 is usually a point on a scale, but among yes-or-no outcomes it says that there is no
link. A negative count, such as a return in a shop's log, must not be merged as if it were a rating.
"""

import math
import re
import unicodedata
from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from simcore.data.arrow import is_text, to_numpy_flags, to_numpy_floats, view_text_bytes, view_values
from simcore.data.csr import pair_keys
from simcore.data.events import Events
from simcore.data.network import RANGE, is_out_of_range
from simcore.errors import InputError, short_repr
from simcore.log import log
from simcore.options.read_options import ReadOptions, spell_option
from simcore.readers.cells import TRUTH_VALUES, is_opinion_label, is_quantity_label, unwrap_formula
from simcore.readers.grid import Locator

_MAX_ADVISED_LENGTH = 80  # of a text that a message advises for --missing
_TRIAL_ROWS = 100
_SPELLINGS = {
    mark: re.compile(
        rf"[-+]?(([0-9]+|[1-9][0-9]{{0,2}}([{group}'’ ][0-9]{{3}})+)({point}[0-9]*)?|{point}[0-9]+)"
        r"(e[-+]?[0-9]+)?",
        re.IGNORECASE,
    )
    for mark, point, group in (("point", r"\.", ","), ("comma", ",", "."))
}


@dataclass(frozen=True)
class NumericChunk:
    """A batch of ratings or times that are already numbers."""

    values: NDArray[Any]
    has_point: bool = False
    """Some were written with a decimal point."""
    dated: bool = False
    """They were dates, and are now seconds since 1970."""


@dataclass(frozen=True)
class TextChunk:
    """A batch of ratings or times that are still text."""

    texts: list[str]
    """The distinct texts."""
    codes: NDArray[np.int32]
    """Each row's position among the `texts`."""
    locate: Locator

    @classmethod
    def encode(cls, column: pa.Array, locate: Locator) -> "TextChunk":
        """Return the dictionary encoding of a column."""
        encoded = pc.dictionary_encode(column.cast(pa.large_string()), null_encoding="encode")
        texts = [unwrap_formula((text or "").strip()) for text in encoded.dictionary.to_pylist()]
        return cls(texts, view_values(encoded.indices, np.int32), locate)

    def cite(self, code: int) -> str:
        """Return a text and the location of its first row, for a message."""
        return f"{self.locate(int(np.argmax(self.codes == code)))}: {short_repr(self.texts[code])}"


ValueChunk = NumericChunk | TextChunk


def parse_rating_chunk(column: pa.Array, locate: Locator, decimal: str) -> ValueChunk:
    """Return a batch of ratings as numbers, or as text if one is in doubt or at fault."""
    if pa.types.is_signed_integer(column.type) and not column.null_count:  # always in range, and mostly one byte
        whole = view_values(column, f"i{column.type.byte_width}")
        fits_byte = -128 <= whole.min(initial=0) <= whole.max(initial=0) < 128
        return NumericChunk(whole.astype(np.int8) if fits_byte else whole)
    try:
        values = to_numpy_floats(column)
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        return TextChunk.encode(column, locate)
    missing = np.isnan(values)
    if column.null_count:
        missing &= to_numpy_flags(column.is_valid())
    if missing.any() or is_out_of_range(values).any():
        return TextChunk.encode(column, locate)
    values = values + 0.0  # turns -0 into 0, which sorts alike but has other bits
    if not is_text(column):
        return NumericChunk(values)
    data = view_text_bytes(column)[1]
    has_point = bool(np.any(data == ord(".")))
    may_underflow = data.max(initial=0) > ord("9") and not values.all()
    if may_underflow or (has_point and decimal != "point" and _may_group_thousands(column, decimal)):
        return TextChunk.encode(column, locate)
    return NumericChunk(values, has_point)


def _may_group_thousands(texts: pa.Array, decimal: str) -> bool:
    """Return whether the points may all stand between thousands, as in 1.234."""
    return decimal == "comma" or not any(
        to_numpy_flags(pc.match_substring_regex(part.drop_null(), r"\.(\d{0,2}|\d{4,})$|^0\.")).any()
        for part in (texts[:_TRIAL_ROWS], texts)
    )


def join_ratings(
    chunks: list[ValueChunk], decimal: str, from_text: bool, delimiter: str | None = None, are_optional: bool = True
) -> NDArray[np.float64]:
    """Return all ratings, with NaN for an empty cell, and empty `chunks`.

    `from_text` says that the source held text, not numbers; `are_optional`, that it can be read without its ratings.
    """
    mark = _detect_decimal_mark(chunks, from_text, delimiter) if decimal == "auto" else decimal
    advice = " To read no ratings, give --rating=none." if are_optional else ""
    parts = [chunk.values if isinstance(chunk, NumericChunk) else _parse_texts(chunk, mark, advice) for chunk in chunks]
    chunks.clear()
    return np.concatenate(parts, dtype=np.float64)


def _detect_decimal_mark(chunks: list[ValueChunk], from_text: bool, delimiter: str | None) -> str:
    """Return "point" or "comma". Raise InputError if the ratings show both, or might have either."""
    # 3.503 is in doubt beside whole numbers such as 700, and in a file of semicolons, which come with decimal commas.
    points_may_group = delimiter == ";" or (from_text and any(map(_has_whole_numbers, chunks)))
    marks_seen: set[str] = set()
    unclear_example = comma_example = None
    plain_points = any(isinstance(chunk, NumericChunk) and chunk.has_point for chunk in chunks)
    for chunk in chunks:
        if isinstance(chunk, NumericChunk):
            continue
        for code, text in enumerate(chunk.texts):
            if "," not in text and "." not in text:
                continue
            fitting = [mark for mark in _SPELLINGS if _parse_number(text, mark) is not None]
            if len(fitting) == 1:
                marks_seen.add(fitting[0])
                if fitting == ["comma"] and not comma_example:
                    comma_example = chunk.cite(code)
            elif fitting and not unclear_example and ("," in text or points_may_group):
                unclear_example = chunk.cite(code)
    if comma_example and (plain_points or "point" in marks_seen):
        _refuse_mark(f"{comma_example} has a decimal comma, but other ratings have a point")
    if unclear_example and not marks_seen and not plain_points:
        _refuse_mark(f"{unclear_example} may have a decimal mark or a thousands mark")
    return "comma" if comma_example else "point"


def _has_whole_numbers(chunk: ValueChunk) -> bool:
    if isinstance(chunk, NumericChunk):
        return not chunk.has_point
    return any(text.lstrip("+-").isdigit() for text in chunk.texts)


def _refuse_mark(fault: str) -> NoReturn:
    raise InputError(f"{fault}. Write all ratings alike, or give --decimal=point or --decimal=comma.")


def _parse_texts(chunk: TextChunk, mark: str, advice: str) -> NDArray[np.float64]:
    values = np.full(len(chunk.texts), np.nan)
    for code, text in enumerate(chunk.texts):
        if not text:
            continue
        number = _parse_number(text, mark)
        if number is None:
            raise InputError(
                f"{chunk.cite(code)} is not a rating. Write a finite number with a decimal {mark}. "
                f"If it stands for an empty cell, give {spell_option('missing', text[:_MAX_ADVISED_LENGTH])}.{advice}"
            )
        values[code] = number + 0.0
    if (bad := np.flatnonzero(is_out_of_range(values))).size:
        raise InputError(f"{chunk.cite(int(bad[0]))} is out of range. {RANGE}.{advice}")
    return values[chunk.codes]


def _parse_number(text: str, mark: str) -> float | None:
    """Return the number that a text spells with this decimal mark, or None."""
    if not text.isascii():
        text = "".join(char if char in "¹²³" else unicodedata.normalize("NFKC", char) for char in text)
        text = text.replace("−", "-")
    if not _SPELLINGS[mark].fullmatch(text):
        return TRUTH_VALUES.get(text.lower())
    digits = re.sub("[.'’ ]" if mark == "comma" else "[,'’ ]", "", text).replace(",", ".")
    value = float(digits)
    has_underflowed = value == 0 and re.match(r"[^eE]*[1-9]", digits)
    return math.ulp(0) if has_underflowed else value  # out of range, where 0 would pass


def count_absent_rows(events: Events, name: str, options: ReadOptions) -> int:
    """Return the number of rows rated 0 if they stand for no link, and say so. Otherwise return 0."""
    if events.ratings is None or (options.min_rating is not None and options.min_rating <= 0):
        return 0
    zeros = int(np.count_nonzero(events.ratings == 0))
    if zeros == len(events.ratings):
        raise InputError(f"{name}: every row is rated 0, which marks no link. If they are links, give --min-rating=0.")
    if not zeros or zeros + np.count_nonzero(np.isnan(events.ratings)) == len(events.ratings):
        return 0
    if are_zeros_and_ones(events.ratings):
        reason = "the ratings are only 0 and 1"
    elif has_every_pair(events, options.one_mode):
        reason = "there is a row for every pair"
    else:
        return 0
    log.warning(f"{name}: rows rated 0 are no links, because {reason}: {zeros:,}. --min-rating=0 keeps them.")
    return zeros


def are_zeros_and_ones(ratings: NDArray[np.float64]) -> bool:
    """Return whether both occur, and no other rating does."""
    zeros, ones = ratings == 0, ratings == 1
    return bool(zeros.any() and ones.any() and np.all(zeros | ones | np.isnan(ratings)))


def has_every_pair(events: Events, one_mode: bool) -> bool:
    """Return whether each user has a row with each object. Two nodes need one row, in either direction."""
    user_count, object_count = len(events.users), len(events.objects)
    pair_count = user_count * (user_count - 1) // 2 if one_mode else user_count * object_count
    if len(events.link_users) < pair_count:
        return False
    listed = np.zeros((user_count, object_count), np.bool_)
    listed[events.link_users, events.link_objects] = True
    if one_mode:
        listed = listed | listed.T
        np.fill_diagonal(listed, True)
    return bool(listed.all())


def refuse_returns(events: Events, repeat_count: int, name: str, label: str) -> None:
    """Raise InputError if pairs are repeated and their ratings, of which some are negative, are counts.

    The events are not merged yet. The latest row of a pair would be a poor rating: the return of one piece would erase
    a purchase of ten.
    """
    assert events.ratings is not None
    if (
        not repeat_count
        or is_opinion_label(label)
        or not (is_quantity_label(label) or _look_like_returns(events, repeat_count))
    ):
        return
    row = int(np.argmax(events.ratings < 0))
    user, target = events.users[events.link_users[row]], events.objects[events.link_objects[row]]
    pair = f"{short_repr(user)}, {short_repr(target)}"
    raise InputError(
        f"{name}: pairs are repeated, and {short_repr(label)} seems to be a count with negative entries, such as "
        f"{events.ratings[row]:g} for {pair}. Give --duplicates=sum for each pair's net count, or --duplicates=merge "
        "for its latest row (without times, the mean)."
    )


def _look_like_returns(events: Events, repeat_count: int) -> bool:
    """Return whether these are whole numbers, and most negative rows only take back what the same pair has."""
    assert events.ratings is not None
    negative = events.ratings < 0
    are_counts = np.nanmax(events.ratings) > 1 and not np.any(events.ratings % 1 > 0)
    if not are_counts or 2 * repeat_count <= np.count_nonzero(negative):
        return False
    pairs = np.unique(pair_keys(events.link_users, events.link_objects), return_inverse=True)[1]
    net = np.bincount(pairs, np.nan_to_num(events.ratings))
    return bool(np.mean(net[pairs[negative]] >= 0) > 0.5)
