import pickle

import numpy as np
import pandas as pd
import pytest

import simcore
from simcore import Table
from simcore.data.ids import Ids


@pytest.mark.parametrize(
    ("texts", "kind"),
    [
        (["0", "7", "-12"], "int64"),
        ([str(-(2**63)), str(2**63 - 1)], "int64"),
        (["1", str(2**64 - 1)], "uint64"),
        *((["1", odd], None) for odd in ("007", "-0", "-", "", "1-2", "+1", "1.0", "a", "٣", str(2**64))),
        (["-1", str(2**63)], None),
    ],
)
def test_ids_are_integers_only_if_nothing_is_lost(texts, kind):
    ids = Ids.of(texts)
    assert ids.integer_type == kind
    wanted = [int(text) for text in texts] if kind else texts
    assert ids.to_arrow().to_pylist() == wanted
    table = Table([{"id": text, "all": texts} for text in texts], {"id": ids, "all": ids})
    assert table.to_pandas()["id"].tolist() == wanted
    assert table[:1].to_pandas()["all"].tolist() == [wanted]
    assert pickle.loads(pickle.dumps(table)).to_arrow()["id"].to_pylist() == wanted
    assert table[0]["id"] == texts[0]


def test_the_whole_column_decides_and_not_the_rows_at_hand():
    for ids in (Ids.of(["1", "x"]), Ids.of(["1"], as_text=True), Ids.of(["1", "x"]).some(["1"])):
        assert Table([{"id": "1"}], {"id": ids}).to_arrow()["id"].to_pylist() == ["1"]


def test_ragged_mixed_and_empty_tables_convert():
    rows = [{"a": 2**60 + 1, "b": "x"}, {"b": 2, "c": 0.5}]
    assert Table(rows) == rows
    assert Table(rows).to_arrow().to_pydict() == {"a": [2**60 + 1, None], "b": ["x", "2"], "c": [None, 0.5]}
    assert Table(rows).to_pandas()["a"][0] == 2**60 + 1
    assert Table([], {"id": Ids(3)}, ["id"]).to_pandas().dtypes.to_dict() == {"id": "int64"}


def test_the_display_is_escaped_and_short():
    page = Table([{"<b>": "<script>&"}] * 1000)._repr_html_()
    assert "<script>" not in page
    assert "<b>" not in page
    assert "&lt;script&gt;&amp;" in page
    assert page.count("<tr>") < 50
    assert "1,000 rows" in page


@pytest.mark.parametrize("as_file", [False, True])
@pytest.mark.parametrize(("user_type", "object_type"), [(int, str), (str, int)])
def test_ids_come_back_as_the_input_typed_them(user_type, object_type, as_file, tmp_path):
    users, objects = np.nonzero(np.random.default_rng(0).random((12, 9)) < 0.4)
    links = pd.DataFrame({"user": list(map(user_type, users)), "item": list(map(object_type, objects - 2))})
    links.to_parquet(tmp_path / "links.parquet")
    network = simcore.read(tmp_path / "links.parquet" if as_file else links, min_user_degree=3)
    simcore.compute(network, tmp_path / "out.h5", "jac", engine="numpy")
    lists = simcore.recommend(network, engine="numpy")
    assert set(lists.to_pandas()["user"]) <= set(links["user"]) >= set(lists[:3].to_pandas()["user"])
    with simcore.open(tmp_path / "out.h5") as result:
        tables = [lists, result.neighbors(1), result.load().neighbors("1"), result.load().recommend([1])]
    for table in tables:
        assert isinstance(table[0]["object"], str)
        assert "<table>" in table._repr_html_()
        assert set(table.to_pandas()["object"]) == set(table.to_arrow()["object"].to_pylist()) <= set(links["item"])
