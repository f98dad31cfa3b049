"""What the text in a cell looks like: a number, a time, a missing value, or a label that names its column's role.

Headers and columns are detected with these tests. A role is "user", "object", "rating" or "time", and docs/input.md
lists the labels that are familiar for each.
"""

import re
from collections.abc import Callable, Collection, Iterable

import pyarrow as pa
import pyarrow.compute as pc

from simcore.data.arrow import is_text, to_arrow_texts, to_numpy_flags, view_text_bytes, with_nulls
from simcore.data.id_entries import split_ids
from simcore.data.timeline import units_per_second
from simcore.options.read_options import ReadOptions

ROLES = ("user", "object", "rating", "time")
ID_ROLES = ("user", "object")

TRUTH_VALUES = {"true": 1.0, "false": 0.0, "yes": 1.0, "no": 0.0}
SPREADSHEET_ERRORS = frozenset({"#N/A", "#REF!", "#VALUE!", "#NAME?", "#DIV/0!", "#NUM!", "#NULL!", "#SPILL!"})
NULL_TEXTS = frozenset({"NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "None", "\\N", "<NA>", "?"})
"""What programs write for a missing value. Each may also be an id, so none counts as missing unless it is named."""
TEXT_FORMULA = r'^="([^"]*)"$'
"""`="007"`, which exports write so that a spreadsheet keeps the leading zeros."""

_NUMBER = re.compile(r"[-+−]?(\d+([.,'’\s]\d{3})*([.,]\d*)?|[.,]\d+)([eE][-+]?\d+)?")
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATE = re.compile(
    rf"(\d{{4}}([-/.])\d\d?\2\d\d?|\d\d?([-/.])\d\d?\3(\d\d)?\d\d|\d\d?[- ]{_MONTH}[- ]\d{{2,4}}"
    rf"|{_MONTH} \d\d?,? \d{{4}})(,?[T ] *\d\d?:\d\d.*)?",
    re.IGNORECASE,
)
_COMPACT_DATE = re.compile(r"(19|20)\d\d(0[1-9]|1[0-2])[0-3]\d(\d{6})?")
_FLAG = re.compile(rf"[01]([.,]0+)?|{'|'.join(TRUTH_VALUES)}", re.IGNORECASE)
_SAMPLED_CELLS = 100

# Within a role, a name of an earlier group wins over one of a later group.
FAMILIAR_LABELS = {
    "user": (
        "user uid usr",
        "customer client member person visitor reviewer reader listener viewer buyer account "
        "session invoice order basket transaction playlist",
        "source src from",
    ),
    "object": (
        "item object iid",
        "movie film product artist book isbn asin song track album anime game article business venue sku stock",
        "target dst to",
    ),
    "rating": (
        "rating",
        "score weight star feedback grade",
        "count play playcount listen value strength frequency overall",
    ),
    "time": ("timestamp time datetime unixtime epoch ts", "date day when created updated"),
}
_FAMILIAR_WORDS = {
    word: (role, rank)
    for role, groups in FAMILIAR_LABELS.items()
    for rank, group in enumerate(groups)
    for word in group.split()
}
# A label's rank is twice the number of its group above, plus 1 if it ends in a word such as `name`.
_LINK_END_RANK = 2 * _FAMILIAR_WORDS["target"][1]
_PHRASE_RANK = 10  # a phrase such as `user_rating` ranks behind every single word
_ID_ENDINGS = ("id", "idx", "index", "key", "no", "number", "code", "node")
_NAME_ENDINGS = ("name", "title")
_MONEY = re.compile(r"[(\[]([$€£¥]|USD|EUR|GBP)[)\]]")
_CALENDAR_WORDS = {"year", "month", "week", "weekday", "day", "hour", "minute", "yr", "dow"}
# These name the rating only where it is the one column left.
COUNT_WORDS = "n cnt freq quantity qty times visits views clicks purchases votes likes hits interactions abundance"
# These name the rating only above zeros and ones.
OUTCOME_WORDS = (
    "label y target outcome response truth relevant relevance positive present presence occurrence observed detected "
    "click clicked like liked purchase purchased bought converted conversion interaction interacted watched viewed"
)


def is_number(cell: str) -> bool:
    """Return whether the cell is a number, with any decimal mark and thousands marks."""
    return _NUMBER.fullmatch(cell) is not None


def is_flag(cell: str) -> bool:
    """Return whether the cell is 0 or 1, in digits or as a word such as `true`."""
    return _FLAG.fullmatch(cell) is not None


def is_date(cell: str) -> bool:
    """Return whether the cell is a date, perhaps with a time of day."""
    return _DATE.fullmatch(cell) is not None


def is_compact_date(cell: str) -> bool:
    """Return whether the cell is a date in digits only, such as 20240131."""
    return _COMPACT_DATE.fullmatch(cell) is not None


def is_time(cell: str) -> bool:
    """Return whether the cell is a date, or a count of seconds or smaller units since 1970."""
    if not is_number(cell):
        return is_date(cell)
    try:
        value = float(cell.replace(",", "."))
    except ValueError:
        return False
    return bool(units_per_second(value)) or is_compact_date(cell)


def is_fraction(cell: str) -> bool:
    """Return whether the cell is a number that is not whole, and so unlike an id."""
    return re.fullmatch(r"-?\d*[.,]\d*[1-9]\d*", cell) is not None


def has_digits(cell: str) -> bool:
    """Return whether there is a digit in the cell."""
    return re.search(r"\d", cell) is not None


def cell_shape(cell: str) -> str:
    """Return the cell with a 9 for each run of digits, so that `u17` and `u4` have the same shape."""
    return re.sub(r"\d+", "9", cell)


def is_mostly(test: Callable[[str], object], cells: Iterable[str]) -> bool:
    """Return whether over half of the filled cells pass the test. A few bad ones must not change a column's role."""
    filled = [cell for cell in cells if cell]
    filled = filled[:: len(filled) // _SAMPLED_CELLS + 1]
    return 2 * sum(bool(test(cell)) for cell in filled) > len(filled)


def unwrap_formula(cell: str) -> str:
    """Return the text within a `TEXT_FORMULA`, and any other cell as it is."""
    match = cell.startswith('="') and re.fullmatch(TEXT_FORMULA, cell)
    return match[1].strip() if match else cell


def get_missing_texts(options: ReadOptions, of_ids: bool) -> frozenset[str]:
    """Return the texts that stand for an empty cell: those of --missing and, among ids, a spreadsheet's errors."""
    if options.missing == "none":
        return frozenset()
    named = frozenset(split_ids(options.missing or ""))
    return named | SPREADSHEET_ERRORS if of_ids else named


def blank_out(column: pa.Array, texts: Collection[str]) -> pa.Array:
    """Return the column with nulls in place of these texts."""
    if texts == SPREADSHEET_ERRORS:  # the usual case, which must cost next to nothing
        if not is_text(column) or not (view_text_bytes(column)[1] == ord("#")).any():
            return column
    elif not texts:
        return column
    missing = to_numpy_flags(pc.is_in(pc.utf8_trim_whitespace(column.cast(pa.large_string())), to_arrow_texts(texts)))
    return with_nulls(column, missing) if missing.any() else column


def split_label(label: str) -> list[str]:
    """Return a label's words in lower case: `userId`, `USER_ID` and `user_id:token` all give user, id."""
    bare = re.sub(r":(token|float)(_seq)?$|\(.*\)|\[.*\]", "", label)
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", bare).lower())


def find_role(label: str) -> tuple[str, int] | None:
    """Return the role that a label names and a rank, which is lower for a surer name. None if it names no role."""
    if _MONEY.search(label):
        return None
    words = split_label(label)
    joined = "".join(words)
    for ending in ("", "s", *_ID_ENDINGS, "nodeid", *_NAME_ENDINGS):
        if joined.endswith(ending) and (familiar := _FAMILIAR_WORDS.get(joined.removesuffix(ending))):
            role, rank = familiar
            if role in ID_ROLES or ending in ("", "s"):
                return role, 2 * rank + (ending in _NAME_ENDINGS)
    if len(words) > 1:
        role, rank = _FAMILIAR_WORDS.get(words[-1]) or _FAMILIAR_WORDS.get(words[-1].removesuffix("s")) or ("", 0)
        if role == "time" or words[-1] == "at" or words[0] in ("date", "time", "timestamp"):
            return "time", _PHRASE_RANK
        if role == "rating" and (words[-1] not in ("value", "values") or find_roles(words[:-1]) == {"rating"}):
            return role, _PHRASE_RANK + rank
    return None


def is_plainest_label(label: str, role: str) -> bool:
    """Return whether the label is one of the surest for this role, such as `user_id` or `rating`."""
    return find_role(label) == (role, 0)


def find_roles(labels: list[str]) -> set[str]:
    """Return the roles that these labels name."""
    return {match[0] for match in map(find_role, labels) if match}


def has_user_and_object_labels(labels: list[str]) -> bool:
    """Return whether the labels name a user and an object."""
    return find_roles(labels) >= {"user", "object"}


def is_row_number(label: str) -> bool:
    """Return whether the label is that of a column of row numbers."""
    return "".join(split_label(label)) in ("", "id", "index", "row", "rowid", "no", "unnamed0", "indexlevel0")


def is_remark(label: str) -> bool:
    """Return whether the label is that of a column of notes."""
    return "".join(split_label(label)).removesuffix("s") in ("note", "remark", "comment")


def is_link_end(label: str) -> bool:
    """Return whether the label is like `source` or `target`, which also have other meanings."""
    role, rank = find_role(label) or ("", 0)
    return role in ID_ROLES and rank >= _LINK_END_RANK


def _is_date_part(label: str) -> bool:
    return not _CALENDAR_WORDS.isdisjoint(word.removesuffix("s") for word in split_label(label))


def is_timestamp(label: str) -> bool:
    """Return whether the label can only name a time."""
    words = split_label(label)
    return bool({"timestamp", "datetime", "unixtime", "epoch", "ts"} & {*words, "".join(words)})


def may_label_numeric_time(label: str, labels: list[str]) -> bool:
    """Return whether small numbers below a label are times. Not so for `watch_time`, or `date` beside `month`."""
    words = split_label(label)
    return not any(map(_is_date_part, labels)) and (len(words) == 1 or words[-1] in ("date", "at"))


def may_label_rating(label: str) -> bool:
    """Return whether the label is a count, a phrase with `rating`, or a made-up one such as `V3`."""
    words = split_label(label)
    made_up = re.fullmatch(r"(column|col|field|var|[vxfc])?\d+", "".join(words))
    return bool(made_up or {"rating", "preference", "num"} & set(words) or (words and words[-1] in COUNT_WORDS.split()))


def cannot_be_rating(label: str) -> bool:
    """Return whether the label names row numbers, ids or a part of a date."""
    return is_row_number(label) or split_label(label)[-1] in _ID_ENDINGS or _is_date_part(label)


def is_quantity_label(label: str) -> bool:
    """Return whether the label names a quantity."""
    return not {"quantity", "qty", "count", "cnt", "units"}.isdisjoint(split_label(label))


def is_opinion_label(label: str) -> bool:
    """Return whether the label names a judgement, such as a score, and no quantity."""
    words = {word.removesuffix("s") for word in split_label(label)}
    return not is_quantity_label(label) and not words.isdisjoint(
        {"rating", "score", "star", "feedback", "grade", "vote"}
    )


def is_outcome_label(label: str) -> bool:
    """Return whether a label such as `clicked`, `is_click` or `y_true` says if a link exists."""
    words = [word for word in split_label(label) if word not in ("is", "has", "was", "true", "ground", "flag")]
    return bool(words) and set(words) <= set(OUTCOME_WORDS.split())
