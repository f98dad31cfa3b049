"""What `info` and `measures` print."""

from typing import Any

from simcore.data.table import Row, Table
from simcore.data.table_text import cell, table
from simcore.options.sizes import format_size

_LEGEND = """
s(a,b) is what having object a says for object b. c counts their shared users, and every Σ runs over those.
k is a degree, n the number of users, r a rating, and z a rating less its object's mean."""


def measures_text(rows: Table) -> str:
    return table(rows, ["measure", "name", "formula", "in_all", "needs_ratings", "aliases"]) + "\n" + _LEGEND


def info_rows(info: dict[str, Any]) -> list[Row]:
    shared = {name: value for name, value in info.items() if name not in ("measures", "provenance")}
    return [info["provenance"] | shared | row for row in info["measures"]]


def info_text(info: dict[str, Any]) -> str:
    return _facts(info) + "\n\n" + table(info["measures"])


def _facts(info: dict[str, Any]) -> str:
    facts = {"file": info["file"], "size": format_size(info["bytes"])}
    facts |= {name: info[name] for name in ("format_version", "computed_rows", "candidates", "names")}
    facts |= info["provenance"]
    width = max(map(len, facts))
    return "\n".join(f"{cell(name):{width}}  {cell(value)}" for name, value in facts.items())
