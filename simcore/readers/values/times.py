"""A column of times as numbers that grow with time; dates become seconds since 1970."""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import lru_cache

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from simcore.errors import InputError
from simcore.readers.values.buffers import floats_of, is_text
from simcore.readers.values.cell_kinds import is_date, is_number
from simcore.readers.values.ratings import Spelled

_PER_SECOND = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}
_MOMENT = re.compile(
    r"(.*?),?(?:(?:^|[T ]) *(\d\d?):(\d\d)(?::(\d\d(?:\.\d+)?))? *([AP]M)?"
    r" *(?:Z|UTC|GMT|([-+])(\d\d):?(\d\d)?)?)?",
    re.IGNORECASE | re.DOTALL,
)
_CLEAR_DATES = ("%Y %m %d", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%d %b %y")
_ORDERS = {"day-first": ("%d %m %Y", "%d %m %y"), "month-first": ("%m %d %Y", "%m %d %y")}


@dataclass(frozen=True)
class Moments:
    values: NDArray[np.float64]
    dated: bool


TimeChunk = Moments | Spelled


def time_chunk(column: pa.Array, place: Callable[[int], str]) -> TimeChunk:
    if pa.types.is_date(column.type):
        column = column.cast(pa.timestamp("ms"))
    if pa.types.is_timestamp(column.type):
        return Moments(floats_of(column.cast(pa.int64())) / _PER_SECOND[column.type.unit], dated=True)
    # A failing cast is slow, so a few cells try it first.
    with suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError):
        floats_of(column[:8])
        if not np.isinf(values := floats_of(column)).any():
            return Moments(values, dated=False)
    for zone in (None, "UTC") if is_text(column) else ():
        with suppress(pa.ArrowInvalid):
            column[:8].cast(pa.timestamp("us", zone))
            return time_chunk(column.cast(pa.timestamp("us", zone)), place)
    return Spelled.of(column, place)


def join_times(chunks: list[TimeChunk], date_order: str) -> NDArray[np.float64]:
    """Empty cells become NaN. One order of day and month must fit the whole column."""
    spelled = [chunk for chunk in chunks if isinstance(chunk, Spelled)]
    readings, faults = [], []
    for order in _ORDERS if date_order == "auto" else [date_order]:
        try:
            readings.append([_parsed(chunk, order) for chunk in spelled])
        except InputError as fault:
            faults.append(fault)
    if not readings:
        raise faults[0]
    for chunk, one, other in zip(spelled, readings[0], readings[-1], strict=True):
        if (differing := np.flatnonzero(np.abs(one - other) > 0)).size:
            raise InputError(
                f"{chunk.cite(int(differing[0]))} may have the day or the month first. "
                "Give --date-order=day-first, --date-order=month-first or --time=none."
            )
    tables = iter(readings[0])
    return np.concatenate([next(tables)[each.codes] if isinstance(each, Spelled) else each.values for each in chunks])


def are_dates(chunks: list[TimeChunk]) -> bool:
    return any(each.dated if isinstance(each, Moments) else any(map(is_date, each.texts)) for each in chunks)


def _parsed(chunk: Spelled, order: str) -> NDArray[np.float64]:
    values = np.full(len(chunk.texts), np.nan)
    for code, text in enumerate(chunk.texts):
        try:
            if text and text.lower() != "nan":
                values[code] = seconds_of(text, order)
        except ValueError:
            raise InputError(
                f"{chunk.cite(code)} is not a time. Write a number or a date like 2024-01-31 18:30, "
                "or give --time=none."
            ) from None
    return values


def seconds_of(text: str, order: str) -> float:
    if is_number(text):
        return float(text.replace(",", "."))
    moment = _MOMENT.fullmatch(text)
    assert moment is not None
    date, hour, minute, second, half, sign, zone_hours, zone_minutes = moment.groups(default="")
    hours = int(hour or 0) % 12 + 12 * (half.upper() == "PM") if half else int(hour or 0)
    zone = int(zone_hours or 0) * 60 + int(zone_minutes or 0)
    minutes = hours * 60 + int(minute or 0) + (zone if sign == "-" else -zone)
    return _midnight(date, order) + minutes * 60 + float(second or 0)


@lru_cache(maxsize=2**16)
def _midnight(date: str, order: str) -> float:
    parts = " ".join(re.split(r"[-/., ]+", date))
    for pattern in (*_ORDERS[order], *_CLEAR_DATES):
        with suppress(ValueError):
            return datetime.strptime(parts, pattern).replace(tzinfo=UTC).timestamp()
    raise ValueError(date)
