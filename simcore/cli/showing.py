"""Prints what each command returned."""

import json
from typing import Any

from simcore.cli.tables import cell, table
from simcore.notes import log
from simcore.sizes import format_size

_LEGEND = """
s(a,b) is what having object a says for object b. c counts their shared users, and every Σ runs over those.
k is a degree, n the number of users, r a rating, and z a rating less its object's mean."""


def show(command: str, outcome: Any, as_json: bool) -> None:
    rows = _rows(command, outcome)
    if as_json:
        print(json.dumps(rows, indent=2, allow_nan=False))
    elif command == "info":
        print(_facts(outcome), table(outcome["measures"]), sep="\n\n")
    elif command == "measures":
        print(
            table(rows, ["measure", "name", "formula", "in_all", "needs_ratings", "aliases"]),
            _LEGEND,
            sep="\n",
        )
    elif rows:
        print(table(rows))
    elif command == "neighbors":
        log.info("No object has a positive score for this one.")


def _rows(command: str, outcome: Any) -> Any:
    if command == "info":
        shared = {name: value for name, value in outcome.items() if name not in ("measures", "provenance")}
        return [outcome["provenance"] | shared | row for row in outcome["measures"]]
    return outcome.checks if command == "verify" else outcome


def _facts(info: dict[str, Any]) -> str:
    facts = {"file": info["file"], "size": format_size(info["bytes"])}
    facts |= {name: info[name] for name in ("format_version", "computed_rows", "candidates", "names")}
    facts |= info["provenance"]
    width = max(map(len, facts))
    return "\n".join(f"{cell(name):{width}}  {cell(value)}" for name, value in facts.items())
