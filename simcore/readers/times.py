"""A column of times: parsing it, and finding its rows between --since and --until.

Dates become seconds since 1970, and numbers stay as they are. Dates that pyarrow cannot parse are kept as text until
the whole column has shown whether the day or the month comes first.
"""

import math
import re
from contextlib import suppress
from datetime import UTC, datetime
from functools import lru_cache

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from simcore.data.arrow import is_text, to_numpy_floats
from simcore.data.timeline import DURATION, Clock, format_time, units_per_second
from simcore.errors import InputError, short_repr
from simcore.log import log
from simcore.options.read_options import ReadOptions
from simcore.readers.cells import is_compact_date, is_date, is_number
from simcore.readers.grid import Locator
from simcore.readers.ratings import NumericChunk, TextChunk, ValueChunk

_UNITS_PER_SECOND = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}
_DATE_AND_TIME = re.compile(
    r"(.*?),?(?:(?:^|[T ]) *(\d\d?):(\d\d)(?::(\d\d(?:\.\d+)?))? *([AP]M)?"
    r" *(?:Z|UTC|GMT|([-+])(\d\d):?(\d\d)?)?)?",
    re.IGNORECASE | re.DOTALL,
)
_UNAMBIGUOUS_FORMATS = ("%Y %m %d", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%d %b %y")
_FORMATS_BY_ORDER = {"day-first": ("%d %m %Y", "%d %m %y"), "month-first": ("%m %d %Y", "%m %d %y")}
_TRIAL_ROWS = 8  # a failing cast is slow, so a few cells try it first
_COMPACT_DIGITS = 14  # as in 20240131183000


def parse_time_chunk(column: pa.Array, locate: Locator) -> ValueChunk:
    """Return a batch of times as numbers if pyarrow can parse them, and else as text."""
    if pa.types.is_date(column.type):
        column = column.cast(pa.timestamp("ms"))
    if pa.types.is_timestamp(column.type):
        seconds = to_numpy_floats(column.cast(pa.int64())) / _UNITS_PER_SECOND[column.type.unit]
        return NumericChunk(seconds, dated=True)
    with suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError):
        to_numpy_floats(column[:_TRIAL_ROWS])
        values = to_numpy_floats(column)
        if not np.isinf(values).any():
            return NumericChunk(values)
    for zone in (None, "UTC") if is_text(column) else ():
        with suppress(pa.ArrowInvalid):
            column[:_TRIAL_ROWS].cast(pa.timestamp("us", zone))
            return parse_time_chunk(column.cast(pa.timestamp("us", zone)), locate)
    return TextChunk.encode(column, locate)


def join_times(chunks: list[ValueChunk], date_order: str) -> NDArray[np.float64]:
    """Return all times, with NaN for an empty cell. One order of day and month must fit the whole column."""
    text_chunks = [chunk for chunk in chunks if isinstance(chunk, TextChunk)]
    readings = []  # for each order that fits, the times of each chunk's texts
    errors = []
    for order in _FORMATS_BY_ORDER if date_order == "auto" else [date_order]:
        try:
            readings.append([_parse_texts(chunk, order) for chunk in text_chunks])
        except InputError as error:
            errors.append(error)
    if not readings:
        raise errors[0]
    for chunk, one, other in zip(text_chunks, readings[0], readings[-1], strict=True):
        if (differing := np.flatnonzero(np.abs(one - other) > 0)).size:
            raise InputError(
                f"{chunk.cite(int(differing[0]))} may have the day or the month first. "
                "Give --date-order=day-first, --date-order=month-first or --time=none."
            )
    parsed = iter(readings[0])
    parts = [next(parsed)[chunk.codes] if isinstance(chunk, TextChunk) else chunk.values for chunk in chunks]
    return np.concatenate(parts)


def are_dates(chunks: list[ValueChunk]) -> bool:
    """Return whether any of the times were written as dates."""
    return any(chunk.dated if isinstance(chunk, NumericChunk) else any(map(is_date, chunk.texts)) for chunk in chunks)


def _parse_texts(chunk: TextChunk, order: str) -> NDArray[np.float64]:
    values = np.full(len(chunk.texts), np.nan)
    for code, text in enumerate(chunk.texts):
        try:
            if text and text.lower() != "nan":
                values[code] = _parse_time(text, order)
        except ValueError:
            raise InputError(
                f"{chunk.cite(code)} is not a time. Write a number or a date like 2024-01-31 18:30, "
                "or give --time=none."
            ) from None
    return values


def _parse_time(text: str, order: str) -> float:
    """Return a number as it is, and a date as seconds since 1970. Raise ValueError for any other text."""
    if is_number(text):
        return float(text.replace(",", "."))
    match = _DATE_AND_TIME.fullmatch(text)
    assert match is not None
    date, hour, minute, second, am_pm, sign, zone_hours, zone_minutes = match.groups(default="")
    hours = int(hour or 0)
    if am_pm:
        hours = hours % 12 + (12 if am_pm.upper() == "PM" else 0)
    zone = int(zone_hours or 0) * 60 + int(zone_minutes or 0)
    minutes = hours * 60 + int(minute or 0) + (zone if sign == "-" else -zone)
    return _parse_day(date, order) + minutes * 60 + float(second or 0)


@lru_cache(maxsize=2**16)
def _parse_day(date: str, order: str) -> float:
    parts = " ".join(re.split(r"[-/., ]+", date))
    for pattern in (*_FORMATS_BY_ORDER[order], *_UNAMBIGUOUS_FORMATS):
        with suppress(ValueError):
            return datetime.strptime(parts, pattern).replace(tzinfo=UTC).timestamp()
    raise ValueError(date)


def time_window_mask(times: NDArray[np.float64] | None, dated: bool, options: ReadOptions) -> NDArray[np.bool_]:
    """Mark the times at or after --since and before --until. `dated` says that they were written as dates."""
    bounds = {"--since": options.since, "--until": options.until}
    bounds = {flag: value for flag, value in bounds.items() if value is not None}
    given = " and ".join(f"{flag}={value}" for flag, value in bounds.items())
    if times is None or np.isnan(times).all():
        raise InputError(f"The input has no times for {given}. Name their column with --time.")
    median = float(np.nanmedian(times))
    kept = np.ones(len(times), np.bool_)
    for flag, bound in bounds.items():
        if DURATION.fullmatch(text := str(bound).strip()):  # counted back from the latest row
            clock = Clock(median, dated)
            values = clock.to_linear(times)
            limit = float(np.nanmax(values)) - clock.parse(flag, text)
        else:
            values, limit = times, _parse_bound(flag, text, median, dated, options.date_order)
        kept &= values >= limit if flag == "--since" else values < limit
    if not kept.any():
        units = 1 if dated else units_per_second(median)
        first, last = (format_time(float(time), units) for time in (np.nanmin(times), np.nanmax(times)))
        raise InputError(f"No row is left by {given}: the times run from {first} to {last}. Widen the window.")
    if untimed := np.count_nonzero(np.isnan(times)):
        log.warning(f"Rows dropped because they have no time: {untimed:,}.")
    log.info(f"Rows kept by {given}: {np.count_nonzero(kept):,} of {len(kept):,}.")
    return kept


def _parse_bound(flag: str, text: str, median: float, dated: bool, date_order: str) -> float:
    """Return the value of --since or --until in the unit of the times, which their median shows.

    The times are dates, counts since 1970 in some unit, numbers like 20240131, or numbers of no known unit.
    """
    units = 1 if dated else units_per_second(median)
    if units:
        return float(text) if _is_count(text, units) else _parse_bound_as_seconds(flag, text, date_order) * units
    digits = f"{median:.0f}"
    if is_compact_date(digits):
        moment = datetime.fromtimestamp(_parse_bound_as_seconds(flag, text, date_order), UTC)
        return float(f"{moment:%Y%m%d%H%M%S}") / 10 ** (_COMPACT_DIGITS - len(digits))
    with suppress(ValueError):
        if math.isfinite(float(text)):
            return float(text)
    raise InputError(
        f"{flag} is {short_repr(text)}, but the times are plain numbers, such as {median:g}. Give a number."
    )


def _is_count(text: str, units: int) -> bool:
    """Return whether a text is a count since 1970 in these units per second."""
    is_plain = re.fullmatch(r"\d+(\.\d*)?(e\+?\d+)?", text) is not None
    return is_plain and (float(text) == 0 or units_per_second(float(text)) == units)


def _parse_bound_as_seconds(flag: str, text: str, date_order: str) -> float:
    try:
        if re.fullmatch(r"\d{4}(-\d\d?)?", text):  # a year or a month begins on its first day
            return _parse_time(text + "-01" * (2 - text.count("-")), "day-first")
        if is_compact_date(text):
            moment = datetime.strptime(text.ljust(_COMPACT_DIGITS, "0"), "%Y%m%d%H%M%S")
            return moment.replace(tzinfo=UTC).timestamp()
        if is_number(text):
            return float(text) / units_per_second(float(text))
        readings = set()
        for order in _FORMATS_BY_ORDER if date_order == "auto" else [date_order]:
            with suppress(ValueError):
                readings.add(_parse_time(text, order))
        (seconds,) = readings  # a ValueError unless there is just one
        return seconds
    except (ValueError, ZeroDivisionError):
        raise InputError(f"{flag} is {short_repr(text)}, which is no clear date. Write 2024-01-31, or 30d.") from None
