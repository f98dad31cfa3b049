"""--since and --until, in the unit of a column of times."""

import math
import re
from datetime import UTC, datetime

import numpy as np
from numpy.typing import NDArray

from simcore.errors import InputError, shortened
from simcore.log import log
from simcore.options.read_options import ReadOptions
from simcore.readers.values.cell_kinds import is_compact_date, is_number, units_per_second
from simcore.readers.values.times import seconds_of


def within_window(times: NDArray[np.float64] | None, dated: bool, options: ReadOptions) -> NDArray[np.bool_]:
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
        f"{flag} is {shortened(text)}, but the times are plain numbers, such as {typical:g}. Give a number."
    )


def _is_count(text: str, units: int) -> bool:
    return bool(re.fullmatch(r"\d+(\.\d*)?(e\+?\d+)?", text)) and (
        float(text) == 0 or units_per_second(float(text)) == units
    )


def _seconds(flag: str, text: str, date_order: str) -> float:
    try:
        if re.fullmatch(r"\d{4}(-\d\d?)?", text):  # a year or a month begins on its first day
            return seconds_of(text + "-01" * (2 - text.count("-")), "day-first")
        if is_compact_date(text):
            return datetime.strptime(text.ljust(14, "0"), "%Y%m%d%H%M%S").replace(tzinfo=UTC).timestamp()
        if is_number(text):
            return float(text) / units_per_second(float(text))
        orders = ("day-first", "month-first") if date_order == "auto" else (date_order,)
        readings = set()
        for order in orders:
            try:
                readings.add(seconds_of(text, order))
            except ValueError:
                continue
        (seconds,) = readings
        return seconds
    except (ValueError, ZeroDivisionError):
        raise InputError(f"{flag} is {shortened(text)}, which is no clear date. Write it like 2024-01-31.") from None


def _shown(time: float, units: int) -> str:
    if not units or abs(time / units) > 1e10:
        return f"{time:.15g}"
    return f"{datetime.fromtimestamp(time / units, UTC):%Y-%m-%d %H:%M}"
