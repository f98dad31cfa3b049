"""Prints what a command returned."""

import json
from collections.abc import Callable
from typing import Any

from simcore.cli.displays.accuracy_text import accuracy_text
from simcore.cli.displays.advice_text import advice_text
from simcore.cli.displays.info_text import info_rows, info_text, measures_text
from simcore.cli.displays.neighbors_text import neighbors_text
from simcore.cli.displays.study_text import compare_text, stability_text
from simcore.data.table_text import table

_TEXTS: dict[str, Callable[[Any], str]] = {
    "advise": advice_text,
    "compare": compare_text,
    "evaluate": accuracy_text,
    "info": info_text,
    "measures": measures_text,
    "neighbors": neighbors_text,
    "stability": stability_text,
    "verify": lambda verdict: table(verdict.checks),
}
# For --json, where a command returns something other than its rows.
_ROWS: dict[str, Callable[[Any], Any]] = {"info": info_rows, "verify": lambda verdict: verdict.checks}


def show(command: str, outcome: Any, as_json: bool) -> None:
    if as_json:
        print(json.dumps(_ROWS.get(command, list)(outcome), indent=2, allow_nan=False))
    elif command in _TEXTS and (text := _TEXTS[command](outcome)):
        print(text)
