import pickle

import pytest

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
    assert "<script>" not in page and "<b>" not in page and "&lt;script&gt;&amp;" in page
    assert page.count("<tr>") < 50 and "1,000 rows" in page
