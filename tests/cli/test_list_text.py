"""Lists printed in bulk say what their rows say."""

import json

import numpy as np
import pytest

import simcore
from simcore.cli import list_output
from simcore.data.table import format_table

IDS = ["7", 'a "b"\\', "東京", "e\u0301", "x\x1b[2J", "100%s", "long " * 5 + "id"]


@pytest.mark.parametrize("measure", ["md", "cn", "dot"])
@pytest.mark.parametrize(
    "options", [{}, {"reasons": 0}, {"reasons": 1, "fill": True}, {"names": {IDS[0]: "Séven\t", IDS[2]: "T"}}]
)
def test_text_and_json_match_the_rows(measure, options, capsys, monkeypatch):
    import pandas as pd

    monkeypatch.setattr(list_output, "_ROWS_AT_ONCE", 5)
    users, objects = np.nonzero(np.random.default_rng(0).random((7, 7)) < 0.4)
    frame = pd.DataFrame({"user": np.take(IDS, users), "item": np.take(IDS, objects), "rating": 999.5 + users})
    lists = simcore.recommend(frame, measure, engine="numpy", **options)
    rows = list(lists)
    list_output.print_lists([lists, lists], as_json=True)
    assert json.loads(capsys.readouterr().out) == rows * 2
    for row in rows:
        if "because_names" in row:
            named = zip(row.pop("because_names"), row["because"], strict=True)
            row["because"] = "; ".join(name or id for name, id in named)
    list_output.print_lists([lists, lists], as_json=False)
    assert capsys.readouterr().out == format_table(rows * 2) + "\n"


def test_no_rows(capsys):
    list_output.print_lists([simcore.recommend(np.eye(3), engine="numpy")], as_json=True)
    assert json.loads(capsys.readouterr().out) == []
