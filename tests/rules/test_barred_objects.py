"""What a list may hold, whichever way it is asked for."""

import logging

import pytest

import simcore
from tests.networks import written

LOG = "u: a=5 b=1. v: a=5 b=5 c=5. w: a=5 b=5 d=5. x: e=5. y: b=1"


def lists_of(rows):
    found = {}
    for row in rows:
        found.setdefault(row.get("user"), []).append(row["object"])
    return found


@pytest.mark.parametrize("fill", [False, True])
@pytest.mark.parametrize("from_result", [False, True])
def test_a_disliked_object_is_never_offered(tmp_path, fill, from_result):
    log = written(tmp_path, LOG)
    source = {"result": simcore.compute(log, measures="cn", min_rating=3)} if from_result else {"measure": "cn"}
    found = lists_of(simcore.recommend(log, users="u,y", min_rating=3, fill=fill, **source))
    assert found == ({"u": ["c", "d", "e"], "y": ["a", "c", "d", "e"]} if fill else {"u": ["c", "d"]})


@pytest.mark.parametrize("measure", ["cn", "pa"])
@pytest.mark.parametrize("stored", [False, True])
def test_the_fill_keeps_to_the_columns_of_a_result(tmp_path, measure, stored):
    log = written(tmp_path, LOG)
    result = simcore.compute(log, measures=measure, columns="c,e")
    if stored:
        result.save(tmp_path / "result.h5")
        result = simcore.open(tmp_path / "result.h5")
    with result:
        for rows in (
            result.recommend("a", fill=True),
            result.recommend("a", fill=True, engine="numpy"),
            simcore.recommend(result, history="a", fill=True),
            simcore.recommend(log, result=result, users="u", fill=True),
        ):
            assert [row["object"] for row in rows] == ["c", "e"]


@pytest.mark.parametrize("from_result", [False, True])
def test_with_fill_a_new_user_gets_a_list_and_is_counted(tmp_path, caplog, from_result):
    log = written(tmp_path, LOG)
    (tmp_path / "users.txt").write_text("v\nstranger\nx\n")
    options = {"users_file": tmp_path / "users.txt", "min_user_degree": 2}
    options |= {"result": simcore.compute(log, measures="md", min_user_degree=2)} if from_result else {}
    with pytest.raises(simcore.InputError, match=r"'stranger'.*fill=True"):
        simcore.recommend(log, **options)
    with caplog.at_level(logging.WARNING, "simcore"):
        found = lists_of(simcore.recommend(log, fill=True, length=2, **options))
    assert found == {"v": ["d"], "stranger": ["a", "b"], "x": ["a", "b"]}
    assert "who get the bestsellers: 2" in caplog.text


def test_a_node_is_never_offered_to_itself(tmp_path):
    log = written(tmp_path, "a: b c. b: c d. e: a")
    options = {"one_mode": True, "include_seen": True, "fill": True, "users": "a,d,stranger"}
    result = simcore.compute(written(tmp_path, "a: b c. b: c d. 0: a", "other.csv"), measures="md", one_mode=True)
    for source in ({}, {"result": result}):
        found = lists_of(simcore.recommend(log, **options, **source))
        assert [user in objects for user, objects in found.items()] == [False] * 3
        assert [len(objects) for objects in found.values()] == [4, 4, 5]
