"""What `neighbors` prints."""

from simcore.data.table import Row, Table
from simcore.data.table_text import cell, table
from simcore.log import log

_FORECASTS = """\
With as many new users again, `confidence` is how likely each is to be listed again, and `expected` is its
likely score, which 9 times in 10 falls from `low` to `high`."""
_CHANCE = """\
`overlap` users have both objects, where popularity alone would give `chance`. `by_luck` is how often
luck would give that many: among thousands of pairs, some are always 1 in 1,000."""


def neighbors_text(rows: Table) -> str:
    if not rows:
        log.info("No object has a positive score for this one.")
        return ""
    if "log10_p" not in rows[0]:
        return table(rows)
    notes = [_FORECASTS] * ("confidence" in rows[0]) + [_CHANCE]
    return "\n".join([table([_readable(row) for row in rows]), "", *notes])


def _readable(row: Row) -> Row:
    shown = {name: row[name] for name in ("object", "name") if name in row} | {"score": cell(row["score"], 3)}
    if "confidence" in row:
        percent = round(100 * row["confidence"])
        shown["confidence"] = "<1%" if percent < 1 else ">99%" if percent > 99 else f"{percent}%"
        shown |= {name: cell(row[name], 3 if row["overlap"] >= 30 else 2) for name in ("expected", "low", "high")}
    return shown | {"overlap": row["overlap"], "chance": cell(row["chance"], 2), "by_luck": _odds(row["log10_p"])}


def _odds(log10_p: float) -> str:
    if log10_p < -6:
        return "under 1 in a million"
    return "usual" if log10_p > -0.5 else f"1 in {float(f'{10**-log10_p:.1g}'):,.0f}"
