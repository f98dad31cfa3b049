"""What a caller may ask of recommend: weights, barred objects, repeats and full lists."""

import json

import numpy as np
import pandas as pd
import pyarrow.parquet
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import simcore
from simcore.cli.main import run
from simcore_fallback import ranking
from tests.networks import T, computed, random_network, tables_of, written
from tests.recommender.tunings import assert_strongest, tuned, tunings

NETWORK = random_network(3, 40, 70, 0.06)
objects = st.integers(0, 69).map(str)
requests = st.fixed_dictionaries(
    {"length": st.sampled_from([1, 6, 99]), "include_seen": st.booleans(), "fill": st.booleans()},
    optional={"exclude": st.lists(objects), "only": st.lists(objects, max_size=40)},
)
weighted = st.dictionaries(objects, st.sampled_from([0, 0.001, 1, 2.5, 100]), min_size=1, max_size=9)


def expected_list(matrix, weights, had, length, include_seen, fill, exclude=(), only=None):
    allowed = np.ones(70, bool) if only is None else np.isin(np.arange(70), np.array(only, int))
    allowed &= ~np.isin(np.arange(70), np.array(exclude, int)) & (include_seen | ~had)
    scores = ranking.round_scores(weights @ matrix) * allowed
    listed = ranking.top_list(scores, length)
    popular = [each for each in ranking.top_list(NETWORK.object_degrees * allowed, 70) if fill and each not in listed]
    return [*listed, *popular][:length], scores


@settings(max_examples=60)
@given(
    st.sampled_from(["md", "jac", "pa", "sal"]),
    st.none() | weighted,
    requests,
    st.sampled_from(["numba", "numpy"]),
    tunings(),
)
def test_requests_against_the_reference(measure, history, request, engine, tuning):
    with tuned(tuning):
        lists = simcore.recommend(NETWORK, measure, history=history, engine=engine, **request)
    matrix, had = computed(NETWORK, measure, dtype="float64"), tables_of(NETWORK)[0]
    weights = had * 1.0
    if history:
        weights, had = (
            np.array([[history.get(str(each), 0) for each in range(70)]]),
            [np.isin(NETWORK.objects, list(history))],
        )
    for user, each in enumerate(zip(weights, had, strict=True)):
        listed, scores = expected_list(matrix, *each, **request)
        assert lists.positions[user][lists.positions[user] >= 0].tolist() == listed
        np.testing.assert_allclose(lists.scores[user, : len(listed)], scores[listed], rtol=1e-9)
        for reasons, target in zip(lists.reasons[user], listed[:2], strict=False):
            assert_strongest(reasons, weights[user] * matrix[:, target])


@pytest.fixture(scope="module")
def result():
    return simcore.compute(NETWORK, measures="md", top_k=8)


@settings(max_examples=40)
@given(weighted | st.lists(objects, min_size=1), requests)
def test_a_result_in_memory_serves_the_same_lists(result, history, request):
    served = result.recommend(history, reasons=3, **request)
    assert [row | {"user": "new"} for row in served] == list(simcore.recommend(result, history=history, **request))


def shown(capsys, *words):
    assert run(["recommend", *map(str, words), "--json"]) == 0
    return json.loads(capsys.readouterr().out)


def test_weights_and_limits_can_be_typed(tmp_path, capsys):
    links = written(tmp_path, T)
    expected = list(simcore.recommend(links, history={"a": 100, "b": 0.001}))
    assert shown(capsys, links, "--history=a=100, b=0.001") == expected != shown(capsys, links, "--history=a,b")
    (tmp_path / "stock.txt").write_text("d\ne\nsold-out\n")
    rows = shown(
        capsys, links, "--history=a", f"--only-file={tmp_path / 'stock.txt'}", "--only=b,c", "--exclude=c", "--fill"
    )
    assert [(row["object"], row["filled"]) for row in rows] == [("b", False), ("d", False), ("e", True)]
    assert run(["recommend", str(links), "--history=", "--fill", "--length=1"]) == 0
    assert " ".join(capsys.readouterr().out.split()) == "user rank object score filled because new 1 a 0 yes"


def test_an_id_with_an_equals_sign_is_an_id(tmp_path):
    (tmp_path / "links.csv").write_text("user,item\nu,p=2\nu,x\nv,p\nv,y\n")
    assert [row["object"] for row in simcore.recommend(tmp_path / "links.csv", history="p=2")] == ["x"]
    assert [row["object"] for row in simcore.recommend(tmp_path / "links.csv", history="p=2,p=3")] == ["y", "x"]


@pytest.mark.parametrize(
    ("history", "message"),
    [
        ("a=much", "weight"),
        ("a=nan", "weight"),
        ({"a": np.inf}, "weight"),
        ({"zz": 1}, "no object"),
        ([], "fill"),
        (pd.Series({3: 5}), "to_dict"),
    ],
)
def test_a_bad_history_gets_one_clear_error(tmp_path, history, message):
    with pytest.raises(simcore.InputError, match=message):
        simcore.recommend(written(tmp_path, T), history=history)


def test_lists_convert_as_tables_do(tmp_path):
    frame = pd.DataFrame({"user": NETWORK.link_users(), "item": [f"{each:03}" for each in NETWORK.link_objects]})
    options = {"names": {"001": "<b>One"}, "length": 60, "fill": True}
    lists = simcore.recommend(frame, **options)
    assert lists.to_pandas().to_dict("records") == [row | {"user": int(row["user"])} for row in lists]
    assert lists.to_arrow().column_names == list(lists[0])
    assert "<table>" in lists._repr_html_()
    assert simcore.recommend(frame, only=[]).to_arrow().num_rows == 0
    simcore.recommend(frame, output=tmp_path / "lists.parquet", **options)
    assert pyarrow.parquet.read_table(tmp_path / "lists.parquet")["filled"] == lists.to_arrow()["filled"]
