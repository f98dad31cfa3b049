"""What `recommend` prints."""

import json
from collections.abc import Iterable
from typing import Any

from simcore.data.table_text import table

_ROWS_PER_TABLE = 10_000


def show_lists(blocks: Iterable[Any], as_json: bool) -> None:
    """Prints recommendations as they are made."""
    printed = False
    for lists in blocks:
        for first in range(0, len(lists), _ROWS_PER_TABLE):
            rows = lists[first : first + _ROWS_PER_TABLE]
            if as_json:
                print("," if printed else "[", ",\n".join(map(json.dumps, rows)), sep="\n", end="")
            else:
                for row in (row for row in rows if "because_names" in row):
                    row["because"] = "; ".join(
                        name or id for name, id in zip(row.pop("because_names"), row["because"], strict=True)
                    )
                print(table(rows).partition("\n")[2] if printed else table(rows))
            printed = True
    if as_json:
        print("\n]" if printed else "[]")
