"""A column of times as numbers that grow with time; dates become seconds since 1970.

--since and --until, in the unit of a column of times.
"""

import math
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import lru_cache

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from simcore.data.arrow import is_text, to_numpy_floats
from simcore.errors import InputError, short_repr
from simcore.log import log
from simcore.options.read_options import ReadOptions
from simcore.readers.cells import is_compact_date, is_date, is_number, units_per_second
from simcore.readers.ratings import TextChunk

_PER_SECOND = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}
_MOMENT = re.compile(
    r"(.*?),?(?:(?:^|[T ]) *(\d\d?):(\d\d)(?::(\d\d(?:\.\d+)?))? *([AP]M)?"
    r" *(?:Z|UTC|GMT|([-+])(\d\d):?(\d\d)?)?)?",
    re.IGNORECASE | re.DOTALL,
)
_CLEAR_DATES = ("%Y %m %d", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%d %b %y")
_ORDERS = {"day-first": ("%d %m %Y", "%d %m %y"), "month-first": ("%m %d %Y", "%m %d %y")}


@dataclass(frozen=True)
class ParsedTimes:
    values: NDArray[np.float64]
    dated: bool


TimeChunk = ParsedTimes | TextChunk


def parse_time_chunk(column: pa.Array, place: Callable[[int], str]) -> TimeChunk:
    if pa.types.is_date(column.type):
        column = column.cast(pa.timestamp("ms"))
    if pa.types.is_timestamp(column.type):
        return ParsedTimes(to_numpy_floats(column.cast(pa.int64())) / _PER_SECOND[column.type.unit], dated=True)
    # A failing cast is slow, so a few cells try it first.
    with suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError):
        to_numpy_floats(column[:8])
        if not np.isinf(values := to_numpy_floats(column)).any():
            return ParsedTimes(values, dated=False)
    for zone in (None, "UTC") if is_text(column) else ():
        with suppress(pa.ArrowInvalid):
            column[:8].cast(pa.timestamp("us", zone))
            return parse_time_chunk(column.cast(pa.timestamp("us", zone)), place)
    return TextChunk.of(column, place)


def join_times(chunks: list[TimeChunk], date_order: str) -> NDArray[np.float64]:
    """Empty cells become NaN. One order of day and month must fit the whole column."""
    spelled = [chunk for chunk in chunks if isinstance(chunk, TextChunk)]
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
    return np.concatenate([next(tables)[each.codes] if isinstance(each, TextChunk) else each.values for each in chunks])


def are_dates(chunks: list[TimeChunk]) -> bool:
    return any(each.dated if isinstance(each, ParsedTimes) else any(map(is_date, each.texts)) for each in chunks)


def _parsed(chunk: TextChunk, order: str) -> NDArray[np.float64]:
    values = np.full(len(chunk.texts), np.nan)
    for code, text in enumerate(chunk.texts):
        try:
            if text and text.lower() != "nan":
                values[code] = parse_date(text, order)
        except ValueError:
            raise InputError(
                f"{chunk.cite(code)} is not a time. Write a number or a date like 2024-01-31 18:30, "
                "or give --time=none."
            ) from None
    return values


def parse_date(text: str, order: str) -> float:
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


def time_window_mask(times: NDArray[np.float64] | None, dated: bool, options: ReadOptions) -> NDArray[np.bool_]:
    """Which rows are at or after --since and before --until. `dated` says that the times were written as dates."""
    bounds = {"--since": options.since, "--until": options.until}
    given = " and ".join(f"{flag}={value}" for flag, value in bounds.items() if value is not None)
    if times is None or (untimed := int(np.count_nonzero(np.isnan(times)))) == len(times):
        raise InputError(f"The input has no times for {given}. Name their column with --time.")
    first, last = float(np.nanmin(times)), float(np.nanmax(times))
    typical = float(np.nanmedian(times))
    since, until = (
        default if value is None else _in_unit_of(typical, dated, flag, str(value).strip(), options.date_order)
        for (flag, value), default in zip(bounds.items(), (-math.inf, math.inf), strict=True)
    )
    kept = (times >= since) & (times < until)
    if not kept.any():
        span = " to ".join(_shown(each, 1 if dated else units_per_second(typical)) for each in (first, last))
        raise InputError(f"No row is left by {given}: the times run from {span}. Widen the window.")
    if untimed:
        log.warning(f"Rows dropped because they have no time: {untimed:,}.")
    log.info(f"Rows kept by {given}: {np.count_nonzero(kept):,} of {len(kept):,}.")
    return kept


def _in_unit_of(typical: float, dated: bool, flag: str, text: str, date_order: str) -> float:
    """The times are dates, counts since 1970 in some unit, numbers like 20240131, or numbers of no known unit."""
    units = 1 if dated else units_per_second(typical)
    if units:
        return float(text) if _is_count(text, units) else _seconds(flag, text, date_order) * units
    if is_compact_date(digits := f"{typical:.0f}"):
        moment = datetime.fromtimestamp(_seconds(flag, text, date_order), UTC)
        return float(f"{moment:%Y%m%d%H%M%S}") / 10 ** (14 - len(digits))
    try:
        if math.isfinite(number := float(text)):
            return number
    except ValueError:
        pass
    raise InputError(
        f"{flag} is {short_repr(text)}, but the times are plain numbers, such as {typical:g}. Give a number."
    )


def _is_count(text: str, units: int) -> bool:
    return bool(re.fullmatch(r"\d+(\.\d*)?(e\+?\d+)?", text)) and (
        float(text) == 0 or units_per_second(float(text)) == units
    )


def _seconds(flag: str, text: str, date_order: str) -> float:
    try:
        if re.fullmatch(r"\d{4}(-\d\d?)?", text):  # a year or a month begins on its first day
            return parse_date(text + "-01" * (2 - text.count("-")), "day-first")
        if is_compact_date(text):
            return datetime.strptime(text.ljust(14, "0"), "%Y%m%d%H%M%S").replace(tzinfo=UTC).timestamp()
        if is_number(text):
            return float(text) / units_per_second(float(text))
        orders = ("day-first", "month-first") if date_order == "auto" else (date_order,)
        readings = set()
        for order in orders:
            try:
                readings.add(parse_date(text, order))
            except ValueError:
                continue
        (seconds,) = readings
        return seconds
    except (ValueError, ZeroDivisionError):
        raise InputError(f"{flag} is {short_repr(text)}, which is no clear date. Write it like 2024-01-31.") from None


def _shown(time: float, units: int) -> str:
    if not units or abs(time / units) > 1e10:
        return f"{time:.15g}"
    return f"{datetime.fromtimestamp(time / units, UTC):%Y-%m-%d %H:%M}"
