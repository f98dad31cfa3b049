"""What a cell's text looks like: a number, a date, or a count of seconds since 1970.

Texts that stand for an empty cell: the one that --missing names, and a spreadsheet's errors among ids.
"""

import re
from collections.abc import Callable, Collection, Iterable

import pyarrow as pa
import pyarrow.compute as pc

from simcore.data.arrow import is_text, to_arrow_texts, to_numpy_flags, view_text_bytes, with_nulls
from simcore.options.read_options import ReadOptions

_NUMBER = re.compile(r"[-+−]?(\d+([.,'’\s]\d{3})*([.,]\d*)?|[.,]\d+)([eE][-+]?\d+)?")
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATE = re.compile(
    rf"(\d{{4}}([-/.])\d\d?\2\d\d?|\d\d?([-/.])\d\d?\3(\d\d)?\d\d|\d\d?[- ]{_MONTH}[- ]\d{{2,4}}"
    rf"|{_MONTH} \d\d?,? \d{{4}})(,?[T ] *\d\d?:\d\d.*)?",
    re.IGNORECASE,
)
_COMPACT_DATE = re.compile(r"(19|20)\d\d(0[1-9]|1[0-2])[0-3]\d(\d{6})?")
GUARDED = r'^="([^"]*)"$'
TRUTH_VALUES = {"true": 1.0, "false": 0.0, "yes": 1.0, "no": 0.0}
_FLAG = re.compile(rf"[01]([.,]0+)?|{'|'.join(TRUTH_VALUES)}", re.IGNORECASE)


def is_flag(cell: str) -> bool:
    """Return whether the cell is 0 or 1, in digits or as a word such as `true`."""
    return _FLAG.fullmatch(cell) is not None


def unguard(cell: str) -> str:
    """Return the text within `="007"`, a formula that exports write so that a spreadsheet keeps leading zeros."""
    guarded = cell.startswith('="') and re.fullmatch(GUARDED, cell)
    return guarded[1].strip() if guarded else cell


def is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell) is not None


def is_date(cell: str) -> bool:
    return _DATE.fullmatch(cell) is not None


def is_time(cell: str) -> bool:
    """A date, or a moment from 1973 to 2100 in seconds or their thousandths, millionths or billionths."""
    if not is_number(cell):
        return is_date(cell)
    try:
        value = float(cell.replace(",", "."))
    except ValueError:
        return False
    return bool(units_per_second(value)) or is_compact_date(cell)


def is_compact_date(cell: str) -> bool:
    return _COMPACT_DATE.fullmatch(cell) is not None


def units_per_second(count: float) -> int:
    """The unit in which this count since 1970 falls between 1973 and 2100; 0 if there is none."""
    return next((units for units in (1, 10**3, 10**6, 10**9) if 1e8 <= count / units < 4.1e9), 0)


def cell_shape(cell: str) -> str:
    """`u17` and `u4` are both `u9`."""
    return re.sub(r"\d+", "9", cell)


def is_mostly(looks: Callable[[str], object], cells: Iterable[str]) -> bool:
    """Whether more than half of the filled cells look so: a few bad ones must not change a column's role."""
    filled = [cell for cell in cells if cell]
    filled = filled[:: len(filled) // 100 + 1]
    return 2 * sum(bool(looks(cell)) for cell in filled) > len(filled)


SPREADSHEET_ERRORS = frozenset({"#N/A", "#REF!", "#VALUE!", "#NAME?", "#DIV/0!", "#NUM!", "#NULL!", "#SPILL!"})
USUAL_GAPS = frozenset({"NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "None", "\\N", "<NA>", "?"})
"""What programs write for a gap. Each may also be an id, so none is taken as a gap unasked."""


def get_missing_texts(options: ReadOptions, of_ids: bool) -> frozenset[str]:
    if options.missing == "none":
        return frozenset()
    named = frozenset([options.missing.strip()] if options.missing else [])
    return named | SPREADSHEET_ERRORS if of_ids else named


def blank_out(column: pa.Array, texts: Collection[str]) -> pa.Array:
    """With nulls in place of these texts."""
    if texts == SPREADSHEET_ERRORS:  # the usual case, which must cost next to nothing
        if not is_text(column) or not (view_text_bytes(column)[1] == ord("#")).any():
            return column
    elif not texts:
        return column
    found = to_numpy_flags(pc.is_in(pc.utf8_trim_whitespace(column.cast(pa.large_string())), to_arrow_texts(texts)))
    return with_nulls(column, found) if found.any() else column
