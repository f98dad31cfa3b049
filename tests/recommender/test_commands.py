"""recommend and evaluate, as a user meets them."""

import csv
import logging
from dataclasses import replace

import networkx
import numpy as np
import pyarrow.parquet
import pytest

import simcore
from simcore.errors import InputError
from simcore.recommender.model import Model
from simcore.sampling.splits import RandomStream, Splitter
from tests.networks import ENGINES, T, random_network, tables_of, written

NETWORK = random_network(6, 150, 60, 0.12)


def scores(lists):
    return {row["object"]: row["score"] for row in lists}


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize(
    ("measure", "expected"),
    [("cn", [4, 1]), ("md", [0.444444, 0.083333]), ("hc", [0.5, 0.333333]), ("ihc", [0.166667, 0.333333])],
)
def test_the_worked_scores(tmp_path, engine, measure, expected):
    found = scores(simcore.recommend(written(tmp_path, T), measure, users="u2", engine=engine))
    assert found == pytest.approx(dict(zip("cd", expected, strict=True)), abs=1e-6)


def test_seen_objects_never_appear_and_empty_lists_are_counted(tmp_path, caplog):
    caplog.set_level(logging.INFO, "simcore")
    lists = simcore.recommend(written(tmp_path, T), "cn", users=["u1", "u6"], length=3)
    assert list(lists) == [{"user": "u1", "rank": 1, "object": "d", "score": 2, "because": ["a", "c"]}]
    assert lists.empty_users == ["u6"]
    assert "With nothing to recommend: 1" in caplog.text


@pytest.mark.parametrize("engine", ENGINES)
def test_ties_do_not_flatter_a_metric(tmp_path, engine):
    training, test = written(tmp_path, "u: a. v: b c d e"), written(tmp_path, "u: b", "test.csv")
    assert simcore.evaluate(training, "cn", test=test, engine=engine)[0]["ranking_score"] == 0.625


def test_a_node_is_not_recommended_to_itself():
    lists = simcore.recommend(simcore.read(networkx.cycle_graph(3), one_mode=True), "cn")
    assert len(lists) == 0
    assert len(lists.empty_users) == 3


def test_a_stored_result_and_a_new_history_give_the_same_lists(tmp_path):
    links = written(tmp_path, T)
    (tmp_path / "names.csv").write_text("id,title\na,Alien\nb,Brazil\nc,Casino\n")
    simcore.compute(links, tmp_path / "t.h5", dtype="float64", names=tmp_path / "names.csv")
    for measure in ("hc", "pa"):
        expected = pytest.approx(scores(simcore.recommend(links, measure, users="u2")))
        assert scores(simcore.recommend(links, measure, history="b,a")) == expected
        assert scores(simcore.recommend(links, measure, users="u2", result=tmp_path / "t.h5")) == expected
        assert scores(simcore.recommend(tmp_path / "t.h5", measure, history=["Alien", "b"])) == expected
    best = simcore.recommend(written(tmp_path, "new: a b z", "new.csv"), "cn", result=tmp_path / "t.h5")[0]
    assert (best["name"], best["because_names"]) == ("Casino", ["Alien", "Brazil"])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"users": "u9"}, "no user with the id 'u9'"),
        ({"history": "a,zz"}, "no object with the id 'zz'"),
        ({"users": "u1", "history": "a"}, "Leave out `users`"),
        ({"measure": "all"}, "Give one"),
        ({"top_n": 3}, "filter="),
        ({"length": 0}, "from 1"),
        ({"output": "lists.txt"}, r"\.csv"),
        ({"result": "t.h5", "shrinkage": 3}, "used as it is"),
    ],
)
def test_bad_requests_get_one_clear_error(tmp_path, options, message):
    with pytest.raises(simcore.InputError, match=message):
        simcore.recommend(written(tmp_path, T), **options)


def test_rows_that_were_not_computed_give_no_lists(tmp_path):
    simcore.compute(written(tmp_path, T), tmp_path / "t.h5", "md", rows="a")
    with pytest.raises(simcore.InputError, match="not computed"):
        simcore.recommend(tmp_path / "t.h5", history="a,b")


def test_lists_stream_to_files(tmp_path):
    expected = [(row["user"], row["object"], row["because"][0]) for row in simcore.recommend(NETWORK, length=4)]
    for name in ("lists.csv", "lists.parquet"):
        assert simcore.recommend(NETWORK, length=4, output=tmp_path / name, memory="50kB") is None
    with open(tmp_path / "lists.csv") as file:
        for rows in (
            csv.DictReader(file),
            pyarrow.parquet.read_table(tmp_path / "lists.parquet").to_pylist(),
        ):
            assert [(str(row["user"]), str(row["object"]), str(row["because_1"])) for row in rows] == expected
    with pytest.raises(simcore.InputError, match="force=True"):
        simcore.recommend(NETWORK, output=tmp_path / "lists.csv")


def test_ids_stay_text_in_a_spreadsheet(tmp_path):
    simcore.recommend(written(tmp_path, "@u: +a. v: +a -b"), output=tmp_path / "lists.csv", reasons=1)
    assert (tmp_path / "lists.csv").read_text().splitlines()[1:] == ["'@u,1,'-b,0.25,'+a"]


@pytest.mark.parametrize(
    "options", [{}, {"filter": "stability", "top_n": 5}, {"filter": "similarity"}, {"weighting": "bm25"}]
)
def test_no_held_out_link_shapes_a_similarity_or_a_filter(monkeypatch, options):
    """Whatever the held-out links are, the rankers get the same network, and so make the same lists."""
    held_out = Splitter(NETWORK, 0).draw_for_links(NETWORK, 0, RandomStream.TEST) > 0.9
    made, ranker = [], Model.make_scorer

    def watched(model, network, everyone, *rest):
        found = ranker(model, network, everyone, *rest)
        made.append((tables_of(network), found.top_n(everyone, 10).scores))
        return found

    monkeypatch.setattr(Model, "make_scorer", watched)
    changed = replace(NETWORK, ratings=np.where(held_out, 1000, NETWORK.ratings))
    assert simcore.evaluate(NETWORK, "cos", repeats=1, **options) == simcore.evaluate(
        changed, "cos", repeats=1, **options
    )
    # Links that are in both files must not leak either.
    simcore.evaluate(NETWORK, "cos", test=changed.filter_links(held_out), **options)
    assert len(made) == 3
    for tables, best in made:
        np.testing.assert_array_equal(tables, tables_of(NETWORK.filter_links(~held_out)))
        np.testing.assert_array_equal(best, made[0][1])


def test_the_catalogue_keeps_objects_that_min_rating_drops(tmp_path):
    training, test = written(tmp_path, "u: a=5. v: a=5 b=5 c=1 d=1"), written(tmp_path, "u: b=5", "test.csv")
    row = simcore.evaluate(training, "cn", test=test, min_rating=3)[0]
    assert (row["coverage"], row["ranking_score"]) == pytest.approx((1 / 4, 1 / 3))


def test_the_latest_links_are_held_out_by_time():
    late = np.arange(NETWORK.link_count) % 10 == 0
    timed = replace(NETWORK, times=late.astype(float))
    assert simcore.evaluate(timed, "md", split="time") == simcore.evaluate(
        timed.filter_links(~late), "md", test=NETWORK.filter_links(late)
    )


def test_a_sample_of_users_states_its_error():
    network = random_network(1, 1500, 80, 0.1)
    samples = Splitter(network, 0).split_links(network, 0)
    (exact,) = simcore.compare(*samples, "jac", ranking=True, length=5)
    drawn = [
        simcore.compare(*samples, "jac", ranking=True, length=5, sample_users=150, seed=seed)[0] for seed in range(30)
    ]
    assert exact["mean_rank_error"] == 0
    assert {row["users"] for row in drawn} == {150}
    actual = np.sqrt(np.mean([(row["mean_rank"] - exact["mean_rank"]) ** 2 for row in drawn]))
    assert np.mean([row["mean_rank_error"] for row in drawn]) == pytest.approx(actual, rel=0.35)


def test_a_power_keeps_the_sign_and_works_on_filtered_and_stored_rows(tmp_path):
    simcore.compute(NETWORK, tmp_path / "pc.h5", "pc", dtype="float64")
    matrix = simcore.similarity(NETWORK, "pc", dtype="float64").toarray()
    links, roots = tables_of(NETWORK)[0], np.sign(matrix) * np.sqrt(np.abs(matrix))
    assert matrix.min() < 0
    sources = [({}, roots), ({"result": tmp_path / "pc.h5"}, roots)]
    for options, rows in [*sources, ({"filter": "similarity", "top_n": 999}, roots.clip(0))]:
        lists = simcore.recommend(NETWORK, "pc", power=0.5, length=1, **options)
        np.testing.assert_allclose(lists.scores[:, 0], np.where(links, 0, links @ rows).max(axis=1).clip(0), atol=1e-8)


@pytest.mark.parametrize("power", [1, 0.5])
def test_pa_needs_no_rows_at_any_power(power, monkeypatch):
    monkeypatch.delattr("simcore.recommender.model.ComputedRows")
    links = tables_of(NETWORK)[0]
    sizes = links.sum(axis=0) ** power
    lists = simcore.recommend(NETWORK, "pa", power=power, length=1)
    np.testing.assert_allclose(lists.scores[:, 0], np.where(links, 0, np.outer(links @ sizes, sizes)).max(axis=1))


@pytest.mark.parametrize("power", [0, -1, 2, float("nan"), "half"])
def test_a_power_out_of_range_is_refused(power):
    with pytest.raises(InputError, match="power is"):
        simcore.evaluate(NETWORK, "sal", power=power)


@pytest.mark.parametrize("measure", ["md", "jac", "pa"])
@pytest.mark.parametrize("options", [{}, {"min_user_degree": 3, "min_object_degree": 5}])
def test_disliked_objects_were_seen_too(measure, options):
    lists = simcore.recommend(NETWORK, measure, min_rating=4, **options)
    links = tables_of(NETWORK)[0]
    assert len(lists) > 100
    assert not any(links[int(row["user"]), int(row["object"])] for row in lists)


def test_a_node_is_not_recommended_to_itself_from_an_older_result(tmp_path):
    simcore.compute(networkx.cycle_graph(3), tmp_path / "g.h5", "cn", one_mode=True)
    with simcore.open(tmp_path / "g.h5") as result:
        lists = simcore.recommend(networkx.lollipop_graph(3, 1), result=result, one_mode=True)
    assert [(row["user"], row["object"]) for row in lists] == [("3", "0"), ("3", "1")]


@pytest.mark.parametrize("side", ["transpose", "one_mode"])
def test_a_result_about_other_objects_is_refused(tmp_path, side):
    links = written(tmp_path, "1: 2 3. 2: 3 4. 3: 1 4")
    simcore.compute(links, tmp_path / "t.h5", "md", **{side: True})
    with pytest.raises(simcore.InputError, match="to both"):
        simcore.recommend(links, result=tmp_path / "t.h5")
    with pytest.raises(simcore.InputError, match="does not apply"):
        simcore.recommend(tmp_path / "t.h5", history="1", **{side: True})
    assert simcore.recommend(links, result=tmp_path / "t.h5", **{side: True}).users


def test_a_history_takes_titles_with_commas(tmp_path):
    names = tmp_path / "names.csv"
    names.write_text('id,title\na,"Matrix, The"\nb,Brazil\n')
    simcore.compute(written(tmp_path, T), tmp_path / "t.h5", "jac")
    for typed, ids in (("Matrix, The", "a"), ('"Matrix, The", Brazil', "a,b")):
        found = simcore.recommend(tmp_path / "t.h5", history=typed, names=names)
        assert scores(found) == scores(simcore.recommend(tmp_path / "t.h5", "jac", history=ids))
    with pytest.raises(simcore.InputError, match="no measure 'md'"):
        simcore.recommend(tmp_path / "t.h5", "md", history="a")


@pytest.mark.parametrize("options", [{"min_user_degree": 6}, {"min_object_degree": 8}])
def test_the_test_links_of_what_a_limit_removes_are_misses(options):
    held_out = np.arange(NETWORK.link_count) % 5 == 0
    training, test = NETWORK.filter_links(~held_out), NETWORK.filter_links(held_out)
    kept = simcore.read(training, **options)
    inside = np.isin(test.link_users(), np.array(kept.users, int)) & np.isin(
        test.link_objects, np.array(kept.objects, int)
    )
    expected = next(
        row for row in simcore.evaluate(kept, "md", test=test.filter_links(inside)) if row["measure"] == "md"
    )
    found = next(row for row in simcore.evaluate(training, "md", test=test, **options) if row["measure"] == "md")
    assert not inside.all()
    assert found["recall"] == pytest.approx(expected["recall"] * inside.mean())


def test_numpy_scalars_and_iterators_are_plain_values():
    options = {"ranking": np.True_, "length": np.int8(50), "transpose": np.False_, "shrinkage": np.float16(3)}
    plain = {name: value.item() for name, value in options.items()}
    assert simcore.compare(NETWORK, NETWORK, iter(["cn"]), **options) == simcore.compare(
        NETWORK, NETWORK, "cn", **plain
    )
    assert simcore.similarity(NETWORK, rows=map(str, [3, 1])).shape == (2, 60)


def test_a_sample_of_users_estimates_the_accuracy_of_all():
    network = random_network(0, 3000, 80, 0.1)
    whole, some, more = (simcore.evaluate(network, "jac", repeats=1, sample_users=each) for each in (None, 600, 10**6))
    assert more == whole != some
    found = {row["measure"]: row for row in some}
    for row in whole:
        assert found[row["measure"]]["ndcg"] == pytest.approx(row["ndcg"], rel=0.15)
    with pytest.raises(simcore.InputError, match="sample_users"):
        simcore.evaluate(network, sample_users=1)
