"""Trends, fading histories and repeat purchases against their definitions; and serving with them."""

import shlex

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import simcore
from simcore.cli.main import run
from tests.networks import ENGINES
from tests.recommender.tunings import tuned, tunings
from tests.trust.populations import as_log, fashions, tastes

DAY, START = 86_400, 1_600_041_600  # a midnight


def shop(seed=0, rows=900):
    """A log with repeats, in which later days favour later objects. Every user and object occurs."""
    random = np.random.default_rng(seed)
    days = random.integers(0, 100, rows)
    users = np.append(np.arange(40), random.integers(0, 40, rows - 40))
    objects = np.append((days // 4 + random.geometric(0.2, rows))[30:] % 30, np.arange(30))
    return pd.DataFrame({"user": users, "item": objects, "timestamp": START + DAY * days})


def by_definition(log, measure, trend, trend_power, history_half_life, repeat_weight):
    """Every user's score for every object, and the objects' recent links. Half-lives are in days."""
    ages = (log.timestamp.max() - log.timestamp) / DAY
    link_ages = ages.groupby([log.user, log["item"]]).min().unstack().to_numpy()
    recent, degrees = np.nansum(0.5 ** (link_ages / trend), axis=0), np.isfinite(link_ages).sum(axis=0)
    factors = ((recent / (recent.sum() / degrees.sum()) + 5) / (degrees + 5)) ** trend_power
    similarity = simcore.similarity(log, measure, layout="dense", dtype="float64")
    scores = np.nan_to_num(0.5 ** (link_ages / history_half_life)) @ similarity * factors
    if repeat_weight:
        own = (0.5 ** (ages / history_half_life)).groupby([log.user, log["item"]]).sum().unstack().fillna(0) * factors
        shares = [each / np.abs(each).max(axis=1, keepdims=True) for each in (scores, own.to_numpy())]
        return (1 - repeat_weight) * shares[0] + repeat_weight * shares[1], recent
    return np.where(np.isnan(link_ages), scores, 0), recent


@settings(max_examples=60)
@given(
    st.integers(0, 99),
    st.sampled_from(["md", "jac", "pa", "llr", "ease:lambda=3", "ease:lambda=3:objects=12"]),
    st.sampled_from([2, 30]),
    st.sampled_from([0, 0.5, 1]),
    st.sampled_from([5, np.inf]),
    st.sampled_from([0, 0, 0.3, 1]),
    st.sampled_from(ENGINES),
    tunings(),
)
def test_lists_follow_the_definition(seed, measure, trend, power, half_life, repeats, engine, tuning):
    log = shop(seed)
    options = {"trend": f"{trend}d", "trend_power": power, "repeat_weight": repeats, "include_seen": repeats > 0}
    options["history_half_life"] = None if half_life == np.inf else f"{half_life * 24}h"
    with tuned(tuning):
        lists = simcore.recommend(log, measure, length=6, engine=engine, **options)
    scores = by_definition(log, measure, trend, power, half_life, repeats)[0]
    np.testing.assert_allclose(lists.scores, -np.sort(-scores.clip(0))[:, :6], rtol=1e-8, atol=1e-11)
    listed = np.take_along_axis(scores, lists.positions, 1) * (lists.positions >= 0)
    np.testing.assert_allclose(lists.scores, listed, rtol=1e-8, atol=1e-11)


@pytest.mark.parametrize(
    ("times", "week", "month"),
    [
        (lambda seconds: seconds, "1w", "30d"),
        (lambda seconds: seconds, 7 * DAY, "720h"),
        (lambda seconds: seconds * 1000, "7d", "30 D"),
        (lambda seconds: pd.to_datetime(seconds, unit="s"), pd.Timedelta("7D"), "30d"),
        (lambda seconds: pd.to_datetime(seconds, unit="s").dt.strftime("%Y%m%d").astype(int), "7d", "30d"),
        (lambda seconds: pd.to_datetime(seconds, unit="s").dt.strftime("%Y%m%d%H%M%S").astype(int), "7d", "30d"),
        (lambda seconds: (seconds - START) // DAY, "7", 69),
    ],
)
def test_a_duration_means_the_same_in_any_unit_of_time(times, week, month):
    log = shop()
    due = simcore.recommend(log[log.timestamp >= log.timestamp.max() - 30 * DAY], trend="7d")
    found = simcore.recommend(log.assign(timestamp=times(log.timestamp)), trend=week, since=month)
    np.testing.assert_allclose(found.scores, due.scores, rtol=1e-9)


@pytest.mark.parametrize(
    ("log", "options", "message"),
    [
        (shop()[["user", "item"]], {"trend": "7d"}, "needs a time"),
        (shop()[["user", "item"]], {"history_half_life": "7d"}, "needs a time"),
        (shop(), {"trend": "0d"}, "such as 36h"),
        (shop(), {"trend": "1m"}, "such as 36h"),
        (shop().assign(timestamp=pd.Timestamp("2024")), {"trend": 7}, "such as 36h"),
        (shop().assign(timestamp=np.arange(900)), {"trend": "7d"}, "plain numbers"),
        (shop(), {"trend_power": 0.5}, "needs a trend"),
        (shop(), {"repeat_weight": 0.5}, "include_seen"),
        (shop(), {"history": "1", "history_half_life": "7d"}, "Give weights"),
        (shop(), {"measure": "recent", "top_k": 3}, "top_k.* baseline"),
        (shop(), {"measure": "popularity", "trend": "7d"}, "trend.* baseline"),
        (shop().assign(timestamp=lambda log: log.timestamp.where(log.user > 0)), {"trend": "7d"}, "have none"),
    ],
)
def test_refusals(log, options, message):
    with pytest.raises(simcore.InputError, match=message):
        simcore.recommend(log, **options)


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("options", [{}, {"trend_power": 0.5}, {"include_seen": True, "repeat_weight": 0.6}])
def test_a_stored_trend_serves_the_lists_of_the_batch(tmp_path, options, engine):
    log, settings = shop(), {"length": 24, "fill": True, "exclude": [7], **options}
    simcore.compute(log, tmp_path / "a.h5", "md", top_k=2, trend="7d", exclude=[28, 29], dtype="float64")
    simcore.open(tmp_path / "a.h5").save(tmp_path / "b.h5")
    result = simcore.open(tmp_path / "b.h5").load()
    np.testing.assert_allclose(result.trend.recent, by_definition(log, "md", 7, 1, 1, 0)[1])
    assert simcore.verify(result, log)
    assert not simcore.verify(result, log.assign(timestamp=log.timestamp.to_numpy()[::-1]))
    batch = simcore.recommend(log, result=result, reasons=0, **settings).to_pandas()
    assert batch.filled.any()
    assert not batch.object.isin([7, 28, 29]).any()
    for user, rows in log.groupby("user"):
        history = rows["item"].value_counts().to_dict() if "repeat_weight" in options else rows["item"].tolist()
        served = result.recommend(history, engine=engine, **settings).to_pandas()
        alone = simcore.recommend(result, history=history, reasons=0, **settings).to_pandas()
        for due in [alone] if "repeat_weight" in options else [alone, batch[batch.user == user]]:
            assert served.object.tolist() == due.object.tolist()
            np.testing.assert_allclose(served.score, due.score, rtol=1e-9)
    assert [row["object"] for row in result.recommend([], fill=True, length=3)] == [
        str(each) for each in np.argsort(-result.trend.recent[:28])[:3]
    ]


@pytest.mark.parametrize("options", [{"measure": "history"}, {"repeat_weight": 0.7}])
def test_repeats_count_also_where_some_rows_have_no_time(options):
    log = shop()
    found = simcore.recommend(log.assign(timestamp=log.timestamp.where(log.user > 3)), include_seen=True, **options)
    np.testing.assert_array_equal(found.scores, simcore.recommend(log, include_seen=True, **options).scores)


def test_a_stored_result_gives_the_lists_of_its_measure():
    log = shop()
    options = {"trend": "7d", "history_half_life": "20d", "repeat_weight": 0.5, "include_seen": True, "fill": True}
    options["users"] = [3, "new", 1]
    result = simcore.compute(log, measures="jac", dtype="float64")
    found = simcore.recommend(pd.concat([log, log[:1].assign(item=99, user=5)]), result=result, **options)
    np.testing.assert_allclose(found.scores, simcore.recommend(log, "jac", **options).scores, rtol=1e-9)


@pytest.mark.parametrize("engine", ENGINES)
def test_a_boost_multiplies_scores_in_one_request_only(engine):
    result = simcore.compute(shop(), measures="md", trend="7d")
    ask = {"history": ["3"], "length": 30, "engine": engine}
    plain = {row["object"]: row["score"] for row in result.recommend(**ask)}
    due = {each: score * {"5": 40, "4": 0}.get(each, 1) for each, score in plain.items() if each != "4"}
    array = np.ones(30)
    array[[4, 5]] = 0, 40
    for boost in ({"5": 40, 4: 0, "unknown": 2}, pd.Series({"5": 40, "4": 0}), array):
        rows = result.recommend(**ask, boost=boost, fill=True)
        assert {row["object"]: row["score"] for row in rows if not row["filled"]} == pytest.approx(due)
        assert rows[0]["object"] == "5"
        assert "4" not in [row["object"] for row in rows]
        assert {row["object"]: row["score"] for row in result.recommend(**ask)} == plain
    for boost in ({"5": -1}, {"5": np.nan}, {"5": "much"}, np.ones(3), ["a"]):
        with pytest.raises(simcore.InputError, match="boost"):
            result.recommend(**ask, boost=boost)


def test_a_history_that_the_measure_left_out_says_so(caplog):
    log, measure = shop(), "ease:objects=5"
    result = simcore.compute(log, measures=measure)
    rare = result.objects[int(np.argmin(result.degrees))]
    for ask in (result.recommend, lambda **history: simcore.recommend(result, **history)):
        caplog.clear()
        assert not ask(history=[rare])
        assert "left out" in caplog.text
    assert result.recommend([rare]).unknown == [rare]
    caplog.clear()
    assert not simcore.recommend(log, measure, history=[rare])
    assert "left out" in caplog.text


@pytest.mark.parametrize(
    "options", [{}, {"transpose": True, "user": "item", "object": "user"}, {"min_object_degree": 9}]
)
def test_names_come_from_the_input_by_the_most_frequent_text(tmp_path, options):
    log = shop()
    texts = ("Cup, no. " + log["item"].astype(str)).where(log.index % 7 > 0, "damaged").where(log.index % 5 > 0)
    log.assign(label=texts).to_csv(tmp_path / "log.csv", index=False)
    network = simcore.read(tmp_path / "log.csv", name_column="label", **options)
    assert list(network.names) == [f"Cup, no. {each}" for each in network.objects]
    with pytest.raises(simcore.InputError, match="name_column"):
        simcore.read(network, name_column="label")


@pytest.fixture(scope="module")
def seasons():
    """Customers come back in every period, while fashions change."""
    log = fashions(0, 12)
    return log.assign(user=log.user % 400)


def test_evaluate_splits_by_time_and_tells_new_users_apart(seasons, caplog):
    log = seasons.assign(user=seasons.user.where((seasons.timestamp < 11.5) | (seasons.user > 60), -1 - seasons.user))
    plain, filled = (
        {row["measure"]: row for row in simcore.evaluate(log, "md", trend=1, fill=fill)} for fill in (False, True)
    )
    assert list(plain.values()) == simcore.evaluate(log, "md", trend=1, split="time")
    assert plain["recent"]["ndcg"] > plain["popularity"]["ndcg"]
    assert plain["md"]["new_ndcg"] == 0 < filled["md"]["new_ndcg"] == plain["recent"]["new_ndcg"]
    row = filled["md"]
    counts = row["returning_users"], row["new_users"]
    assert row["ndcg"] == pytest.approx(np.average([row["returning_ndcg"], row["new_ndcg"]], weights=counts))
    assert 0 < row["ndcg_error"] < row["ndcg"] / 5
    assert "at random" not in caplog.text


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda log: log.assign(timestamp=log.timestamp // 6), "too coarse"),
        (lambda log: log.assign(timestamp=1), "too few different times"),
        (lambda log: log[log.user < 90], "have an earlier link"),
        (lambda log: log.assign(timestamp=log.timestamp.where(log.user > 0)), "a time on every link"),
    ],
)
def test_times_that_cannot_serve_give_a_random_split_and_a_warning(seasons, change, cause, caplog):
    log = change(seasons)
    assert simcore.evaluate(log, "md", repeats=2) == simcore.evaluate(log, "md", repeats=2, split="random")
    assert cause in caplog.text
    assert "do not forecast the next period" in caplog.text


def test_the_pick_beats_the_timeless_one_in_the_period_after_its_data(seasons):
    past, future = seasons[seasons.timestamp < 11], seasons[seasons.timestamp >= 11]
    found = []
    for split in ("auto", "random"):
        pick = simcore.advise(past, "md,jac", length=10, split=split)[0]
        names = ("shrinkage", "top_k", "power", "trend", "trend_power", "history_half_life", "fill")
        rows = simcore.evaluate(past, pick["measure"], test=future, length=10, **{name: pick[name] for name in names})
        found.append(next(row["ndcg"] for row in rows if row["measure"] == pick["measure"]))
    assert found[0] > 1.2 * found[1]


@pytest.mark.parametrize(
    ("measures", "options", "is_baseline"),
    [("md", {}, False), ("md", {"include_seen": True}, False), ("lhn", {"split": "random"}, True)],
)
def test_the_printed_commands_serve_the_same_lists(seasons, tmp_path, monkeypatch, measures, options, is_baseline):
    monkeypatch.chdir(tmp_path)
    # Without tastes or fashions, nothing beats the bestsellers.
    log = as_log(tastes(0, 400, 100, groups=1)) if is_baseline else seasons
    log.to_csv("log.csv", index=False)
    rows = simcore.advise("log.csv", measures, length=5, **options)
    pick = rows[0]
    assert (pick["measure"] != measures) == is_baseline
    assert all(
        row["validation_ndcg"] <= pick["validation_ndcg"] + 2 * pick["validation_error"]
        for row in rows
        if row["role"] == "baseline"
    )
    history = ["3", "14", "15"]
    assert run(shlex.split(pick["compute_command"])[1:]) == 0
    words = [word for word in shlex.split(pick["command"])[1:] if "half-life" not in word]
    assert run([*words, f"--history={','.join(history)}", "--output=lists.csv"]) == 0
    served = eval(pick["request"], {"simcore": simcore, "history": history})
    assert [int(row["object"]) for row in served] == pd.read_csv("lists.csv").object.tolist()


def test_recommend_makes_the_lists_of_each_baseline():
    log = shop()
    recent = by_definition(log, "md", 7, 1, 1, 0)[1]
    counts = pd.crosstab(log.user, log["item"]).to_numpy()
    degrees = (counts > 0).sum(axis=0)
    for name, scores in (
        ("popularity", degrees),
        ("recent", recent),
        ("history", counts * 100 + degrees * (counts > 0)),
    ):
        lists = simcore.recommend(log, name, length=3, include_seen=True, trend="7d" if name == "recent" else None)
        np.testing.assert_array_equal(lists.positions, np.argsort(-scores * np.ones((40, 1)), kind="stable")[:, :3])
