"""Sizes in bytes, as people write them."""

import re

from simcore.errors import InputError, shortened

_UNITS = {"": 0, "k": 1, "m": 2, "g": 3, "t": 4, "p": 5}
_SIZE = re.compile(r"(\d+\.?\d*(?:e\d\d?)?|\.\d+)\s*([kmgtp]?)(i?)b?")


def parse_size(size: str | int | float, flag: str) -> int:
    """Bytes in `256MB`, `1.5 GiB` or a plain number. A kB is 1000 bytes and a KiB 1024."""
    match = _SIZE.fullmatch(str(size).strip().lower().replace("e+", "e"))
    count = int(float(match[1]) * (1024 if match[3] else 1000) ** _UNITS[match[2]]) if match else 0
    if count < 1:
        raise InputError(f"{flag} is {shortened(size)}. Give a size above zero, such as 256MB or 2GB.")
    return count


def format_size(count: float) -> str:
    for unit in ("B", "kB", "MB", "GB", "TB"):
        if count < 999.5:
            return f"{count:.3g} {unit}"
        count /= 1000
    return f"{count:,.0f} PB"
