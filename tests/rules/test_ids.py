"""Every command and function reads ids, masks and histories in the same way."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import simcore
from simcore.cli.main import run

IDS = ["4", "5", "7", "8", "a,b", "c", "x=1"]
NAMES = {"4": "Gin", "5": "Gin", "7": "Rum", "c": "Cider, dry"}
# Each pair of objects has a number of users of its own, so every choice of objects gives other scores.
LINKS = [
    (f"{first} {second} {copy}", each)
    for number, (first, second) in enumerate((a, b) for a in IDS for b in IDS if a < b)
    for copy in range(number + 1)
    for each in (first, second)
]


@pytest.fixture(scope="module")
def network():
    return simcore.read(LINKS, header=False, list_separator="none", names=NAMES)


@pytest.fixture(scope="module")
def result(network):
    return simcore.compute(network, measures="cn")


def objects_in(rows):
    return {row["object"] for row in rows}


def marked(marks):
    return set(np.array(IDS)[marks].tolist())


# Each returns the objects that it took the value to name.
SELECTIONS = {
    "recommend only": lambda n, r, v: objects_in(simcore.recommend(n, "cn", history=[], fill=True, only=v)),
    "recommend exclude": lambda n, r, v: {*IDS} - objects_in(simcore.recommend(r, history=[], fill=True, exclude=v)),
    "Result.recommend only": lambda n, r, v: objects_in(r.recommend([], fill=True, only=v)),
    "Result.recommend exclude": lambda n, r, v: {*IDS} - objects_in(r.recommend([], fill=True, exclude=v)),
    "compute rows": lambda n, r, v: marked(simcore.compute(n, measures="cn", rows=v).computed),
    "compute columns": lambda n, r, v: marked(simcore.compute(n, measures="cn", columns=v).candidates),
    "similarity rows": lambda n, r, v: marked(simcore.similarity(n, "cn", rows=v).toarray().argmin(axis=1)),
    "Result.block rows": lambda n, r, v: marked(r.block(v).argmin(axis=1)),
    "Result.block columns": lambda n, r, v: marked(r.block(IDS, v).argmin(axis=0)),
}
HISTORIES = {
    "recommend": lambda n, r, v: simcore.recommend(n, "cn", history=v, reasons=0),
    "recommend from a result": lambda n, r, v: simcore.recommend(r, history=v, reasons=0),
    "Result.recommend": lambda n, r, v: r.recommend(v),
}
LISTS = [
    ('"a,b",c', ["a,b", "c"]),
    ("a,b", ["a,b"]),
    ('"a,b"', ["a,b"]),
    (" 7 , c,", ["7", "c"]),
    ("x=1", ["x=1"]),
    ("Cider, dry", ["c"]),
    ('Rum,"Cider, dry"', ["7", "c"]),
    (7, ["7"]),
    (7.0, ["7"]),
    (np.float32(7), ["7"]),
    ([7.0, 8, "7"], ["7", "8"]),
    ({"7", "c"}, ["7", "c"]),
    (np.array([8.0, 7.0]), ["7", "8"]),
    (pd.Series([7, 8]), ["7", "8"]),
    (pd.Series([7], dtype="Int64"), ["7"]),
    (pd.Series(["7", "c"], index=[4, 5]), ["7", "c"]),
    (pd.Series([7, 8], index=pd.to_datetime(["2024-01-01", "2024-01-02"])), ["7", "8"]),
    (pd.Index([7, 8]), ["7", "8"]),
    (pl.Series([7, 8]), ["7", "8"]),
    (pa.array([7.0, 8.0]), ["7", "8"]),
    (np.isin(IDS, ["5", "c"]), ["5", "c"]),
    (pd.Series(np.isin(IDS, ["5", "c"])), ["5", "c"]),
]
MARKS = [
    ({"7": False, "c": True}, ["c"]),
    ({7: 0, 8: 3, 4: np.nan, 5: -1}, ["8"]),
    (pd.Series({8: True, 7: False}), ["8"]),
    (pd.Series({"8": True, "7": None, "c": False}), ["8"]),
    (pd.Series({8: 5.0, 7: 0.0}), ["8"]),
    (pd.Series([4, 0], pd.Index([8, 7], name="item")), ["8"]),
    (pd.Series(np.isin(IDS, ["4"]), IDS).iloc[::-1], ["4"]),
]
WEIGHTS = [
    ("7=2,c", {"7": 2, "c": 1}),
    ("7=2,7=2.0", {"7": 4}),
    ("7=2,7=2", {"7": 4}),
    ('"a,b=3",x=1=0.5,Rum=-1', {"a,b": 3, "x=1": 0.5, "7": -1}),
    ({7.0: 2, "8": 0.5}, {"7": 2, "8": 0.5}),
    (pd.Series({7: 5.0, 8: 4.0}), {"7": 5, "8": 4}),
    (pd.Series({7: 5.5, 8: 4.0}, name="rating"), {"7": 5.5, "8": 4}),
    (pd.Series({"7": 5, "c": 4}), {"7": 5, "c": 4}),
    (pd.Series([7, 7, 8], name="item").value_counts(), {"7": 2, "8": 1}),
]
DOUBTS = [
    pd.Series({7: 5, 8: 4}),
    pd.DataFrame({"item": [4.0, 5.0, 7.0]}).item.iloc[1:],
    pd.Series([4, 5], pd.Index([7, 7], name="user")),
    pd.Series(np.arange(len(IDS)) < 2).iloc[::-1],
]


@pytest.mark.parametrize("call", SELECTIONS)
def test_selections(network, result, call):
    for value, expected in LISTS + MARKS:
        assert SELECTIONS[call](network, result, value) == set(expected), value


@pytest.mark.parametrize("call", HISTORIES)
def test_histories(network, result, call):
    for value, weights in [(value, dict.fromkeys(ids, 1)) for value, ids in LISTS] + WEIGHTS:
        sums = sum(weight * result.row(id, by="id") for id, weight in weights.items())
        expected = {id: score for id, score in zip(IDS, sums, strict=True) if id not in weights and score > 0}
        assert {row["object"]: row["score"] for row in HISTORIES[call](network, result, value)} == expected, value


@pytest.mark.parametrize("call", SELECTIONS | HISTORIES)
def test_a_series_that_can_be_read_in_two_ways_is_refused(network, result, call):
    for series in DOUBTS:
        with pytest.raises(simcore.InputError, match="to_dict"):
            (SELECTIONS | HISTORIES)[call](network, result, series)


@pytest.mark.parametrize("call", SELECTIONS | HISTORIES)
def test_a_missing_value_is_an_unknown_id(network, result, call):
    read = (SELECTIONS | HISTORIES)[call]
    for value in ([7, None], np.array([7, np.nan]), pd.Series([7, None], dtype="Int64"), ["7", " "]):
        if call.startswith(("Result.recommend", "recommend only", "recommend exclude")):
            assert read(network, result, value) == read(network, result, "7")
            continue
        with pytest.raises(simcore.InputError, match="empty or missing"):
            read(network, result, value)


def test_single_ids(network, result):
    for value, (expected, *others) in LISTS:
        if not others and np.ndim(value) == 0:
            assert result.objects[result.position(value)] == expected
            assert simcore.neighbors(result, value) == result.neighbors(expected)
            assert result.pair(value, "8") == result.row(expected)[3]
    assert simcore.similarity(network, "cn", pairs=[(7.0, "Cider, dry")])[2, 5] == result.pair("7", "c")


@pytest.mark.parametrize("call", [name for name in SELECTIONS if "recommend" in name])
def test_a_shared_name_selects_every_object_that_has_it(network, result, call):
    for value in ("Gin", ["Gin"], {"Gin": True, "Rum": False}):
        assert SELECTIONS[call](network, result, value) == {"4", "5"}


def test_users_are_read_as_objects_are(network):
    turned = simcore.read([link[::-1] for link in LINKS], header=False, list_separator="none")
    for value, expected in LISTS + MARKS:
        if not any(name in str(value) for name in NAMES.values()):
            assert set(simcore.recommend(turned, "cn", users=value, length=1).users) == set(expected), value


def test_the_command_line_reads_text_as_python_does(tmp_path, capsys, result):
    result.save(path := tmp_path / "result.h5")
    for text in (value for value, _ in LISTS + WEIGHTS if isinstance(value, str)):
        assert run(["recommend", str(path), f"--history={text}", f"--output={tmp_path / 'a.parquet'}", "--force"]) == 0
        written = pq.read_table(tmp_path / "a.parquet").to_pydict()
        assert written["score"] == [row["score"] for row in result.recommend(text)], text


@pytest.mark.parametrize(("user", "item"), [(int, int), (str, int), (int, str)])
def test_parquet_lists_have_the_types_of_to_arrow(tmp_path, user, item):
    links = pd.DataFrame({"user": map(user, [1, 1, 2, 2, 3]), "item": map(item, [10, 11, 11, 12, 10])})
    simcore.recommend(links, output=tmp_path / "lists.parquet")
    written, held = pq.read_table(tmp_path / "lists.parquet"), simcore.recommend(links).to_arrow()
    assert written.select(["user", "object"]) == held.select(["user", "object"])
    assert written["because_1"].type == held["object"].type
