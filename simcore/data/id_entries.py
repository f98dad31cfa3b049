"""Reads the ids that a caller gives: as text with commas, a list, an array, a dict or a pandas Series.

Every command and function reads them through the functions here, so that one value means the same everywhere.
"""

import csv
from collections.abc import Iterable, Mapping
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from simcore.errors import InputError, short_repr

Id = str | int | float | np.integer[Any]
IdList = Id | Iterable[Any]

BOOLEANS = (bool, np.bool_)


class Entries(NamedTuple):
    """Ids as the caller gave them."""

    ids: list[Any]
    values: list[Any] | None = None
    """What a dict or a labelled Series holds for each id, such as a weight."""


def id_text(value: object) -> str:
    """Return the id that a Python value stands for, or "" for a missing value.

    The float 7.0 is the id 7, because pandas turns a column of integers with a gap into floats.
    """
    if isinstance(value, str):
        return value.strip()
    if isinstance(value, float | np.floating) and value.is_integer() and abs(float(value)) < 2**53:
        return str(int(value))
    return "" if is_missing(value) else str(value)


def is_missing(value: object) -> bool:
    """Tell whether a value is None, NaN or pandas' NA."""
    if isinstance(value, float | np.floating):
        return bool(np.isnan(value))
    return value is None or type(value).__name__ == "NAType"


def split_ids(text: str) -> list[str]:
    """Split text at commas and line ends. As in CSV, double quotes keep a comma inside an id."""
    try:
        cells = [cell.strip() for row in csv.reader(text.splitlines(), skipinitialspace=True) for cell in row]
    except csv.Error:  # a cell far longer than any id
        return [text]
    return [cell for cell in cells if cell]


def read_entries(given: Any, option: str) -> Entries:
    """Unpack one number or any collection. `option` is what error messages call it."""
    if isinstance(given, Mapping):
        return Entries(list(given), list(given.values()))
    if isinstance(given, Real) and not isinstance(given, bool):
        return Entries([given])
    if not isinstance(given, Iterable) or isinstance(given, bytes) or getattr(given, "ndim", 1) != 1:
        raise InputError(f"{option} is {short_repr(given)}. Give a list of ids.")
    if hasattr(given, "iloc"):
        return _read_series(given, option)
    for conversion in ("tolist", "to_list", "to_pylist"):  # NumPy, Polars, Arrow
        if hasattr(given, conversion):
            return Entries(getattr(given, conversion)())
    return Entries(list(given))


def is_marked(id: object, value: object, option: str) -> bool:
    """Tell whether a dict's value selects its id: True or a positive number does, as for a count of stock."""
    if is_missing(value):
        return False
    if not isinstance(value, (Real, *BOOLEANS)):
        raise InputError(
            f"{option} has {short_repr(value)} for {short_repr(id)}. Give True or False, or a list of ids."
        )
    return float(value) > 0


def may_be_row_numbers(series: Any) -> bool:
    """Tell whether the index of a pandas Series could be what is left of a frame's row numbers."""
    return series.index.name is None and series.index.dtype.kind in "iu"


def _read_series(series: Any, option: str) -> Entries:
    """Take the ids from the labels of a Series, or from its values where the labels cannot be ids."""
    index, values = series.index, series.tolist()
    present = [value for value in values if not is_missing(value)]
    is_plain_range = may_be_row_numbers(series) and np.array_equal(index, np.arange(len(index)))
    if is_plain_range or index.dtype.kind in "Mm" or not all(isinstance(value, Real) for value in present):
        return Entries(values)

    # A filtered column of a frame has ids for values, and row numbers for labels. Such ids are whole numbers,
    # and are floats only in a column, which has a name.
    could_be_ids = any(not isinstance(value, bool) for value in present) and all(value % 1 == 0 for value in present)
    could_be_column = may_be_row_numbers(series) and (series.name is not None or series.dtype.kind != "f")
    if index.nlevels > 1 or (could_be_ids and (could_be_column or not index.is_unique)):
        raise InputError(
            f"{option} is a Series whose ids could be its labels or its values. "
            "Give its .to_dict() if the labels are the ids, or its .tolist() if the values are."
        )
    return Entries(index.tolist(), values)
