"""Texts that stand for an empty cell: the one that --missing names, and a spreadsheet's errors among ids."""

from collections.abc import Collection

import pyarrow as pa
import pyarrow.compute as pc

from simcore.options.read_options import ReadOptions
from simcore.readers.values.buffers import arrow_texts, bytes_of, flags_of, is_text, with_nulls

SPREADSHEET_ERRORS = frozenset({"#N/A", "#REF!", "#VALUE!", "#NAME?", "#DIV/0!", "#NUM!", "#NULL!", "#SPILL!"})
USUAL_GAPS = frozenset({"NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "None", "\\N", "<NA>", "?"})
"""What programs write for a gap. Each may also be an id, so none is taken as a gap unasked."""


def missing_texts(options: ReadOptions, of_ids: bool) -> frozenset[str]:
    if options.missing == "none":
        return frozenset()
    named = frozenset([options.missing.strip()] if options.missing else [])
    return named | SPREADSHEET_ERRORS if of_ids else named


def without(column: pa.Array, texts: Collection[str]) -> pa.Array:
    """With nulls in place of these texts."""
    if texts == SPREADSHEET_ERRORS:  # the usual case, which must cost next to nothing
        if not is_text(column) or not (bytes_of(column)[1] == ord("#")).any():
            return column
    elif not texts:
        return column
    found = flags_of(pc.is_in(pc.utf8_trim_whitespace(column.cast(pa.large_string())), arrow_texts(texts)))
    return with_nulls(column, found) if found.any() else column
