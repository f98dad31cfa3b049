"""Which links evaluate holds out, and the figures that it gives on them."""

import logging
from itertools import permutations

import networkx
import numpy as np
import pytest

import simcore
from simcore.api.evaluate import read_holdouts
from simcore.catalog.specs import parse_spec
from simcore.cli.main import run
from simcore.options.records import Resources
from simcore.recommender.accuracy import HoldoutEvaluator
from simcore.recommender.model import Model
from simcore.recommender.recency import TimeOptions
from simcore.sampling.holdouts import HoldoutOptions
from simcore.sampling.splits import Splitter
from tests.networks import ENGINES, computed, random_network, tables_of, written


def log_of(folder, rows, name="log.csv", header="user,item,timestamp"):
    (folder / name).write_text("\n".join([header, *(",".join(map(str, row)) for row in rows), ""]))
    return folder / name


def row_of(rows, measure):
    return next(row for row in rows if row["measure"] == measure)


def first_test(source, **options):
    held = HoldoutOptions(**{name: options.pop(name) for name in options.keys() & vars(HoldoutOptions()).keys()})
    holdouts = read_holdouts(source, options, held)
    return holdouts.holdout(Splitter(holdouts.network, 0))


def pairs_of(network):
    return {(network.users[u], network.objects[b]) for u, b in np.argwhere(tables_of(network)[0])}


OTHERS = [(user, item, 1_600_000_000) for user in (2, 3, 4, 5) for item in "ab"]
REPEAT = [*OTHERS, (1, "a", 1_500_000_000), (1, "b", 1_500_000_000), (1, "b", 1_700_000_000)]


def test_a_repeat_purchase_is_no_hit(tmp_path):
    with pytest.raises(simcore.InputError, match="include_seen"):
        simcore.evaluate(log_of(tmp_path, REPEAT), "cn", split="time", length=1)
    log = log_of(tmp_path, [*REPEAT, (1, "c", 1_700_000_000)])
    assert row_of(simcore.evaluate(log, "cn", split="time", length=1), "cn")["precision"] == 0
    rows = simcore.evaluate(log, "cn", split="time", length=2, include_seen=True)
    assert row_of(rows, "cn")["recall"] == row_of(rows, "history")["recall"] == 0.5


@pytest.mark.parametrize("include_seen", [False, True])
@pytest.mark.parametrize("options", [{}, {"duplicates": "sum"}, {"one_mode": True}])
def test_a_split_by_time_is_two_files_cut_at_that_time(tmp_path, options, include_seen):
    rng = np.random.default_rng(0)
    rows = [(u, b, 1_600_000_000 + i) for i, (u, b) in enumerate(rng.integers(0, 25, (900, 2))) if u != b][:500]
    whole, early, late = (
        log_of(tmp_path, *each) for each in ((rows, "a.csv"), (rows[:400], "b.csv"), (rows[400:], "c.csv"))
    )
    options = options | {"length": 3, "include_seen": include_seen}
    by_time = simcore.evaluate(whole, "sal,md", split="time", test_share=0.2, **options)
    assert by_time == simcore.evaluate(early, "sal,md", test=late, **options)
    assert ("history" in [row["measure"] for row in by_time]) == include_seen


def test_the_history_baseline_offers_the_most_repeated_first(tmp_path):
    early = [("u", "a", 1), ("u", "b", 2), ("u", "b", 3), ("v", "a", 4), ("w", "a", 5), ("w", "c", 6)]
    log = log_of(tmp_path, [*early, ("u", "b", 7), ("w", "a", 7)])
    rows = simcore.evaluate(log, "cn", split="time", test_share=0.25, length=1, include_seen=True)
    assert rows[0]["measure"] == "history"
    assert rows[0]["precision"] == 1


def test_a_test_file_is_a_subset_or_a_later_period(tmp_path):
    training = written(tmp_path, "u: a b. v: a b c")
    subset = first_test(training, test=written(tmp_path, "u: b. v: c", "subset.csv"))
    assert pairs_of(subset.training) == {("u", "a"), ("v", "a"), ("v", "b")}
    assert subset.held_out.link_count == 2
    later = written(tmp_path, "u: b c", "later.csv")
    for include_seen, expected in ((False, {("u", "c")}), (True, {("u", "b"), ("u", "c")})):
        found = first_test(training, test=later, include_seen=include_seen)
        assert found.training.link_count == 5
        assert pairs_of(found.held_out) == expected


@pytest.mark.parametrize(
    ("test", "message"),
    [
        ("1.0: 12.0. 3.0: 11.0", "'1.0' where the input has '1'"),
        ("1: 012. 3: 011", "object '011' where the input has '11'"),
        ("AB: 12", "'AB' where the input has 'ab'"),
        ("12: 1. 11: 3", "same columns"),
    ],
)
def test_a_test_file_whose_ids_are_spelled_otherwise_stops(tmp_path, test, message):
    training = written(tmp_path, "1: 10 11. 2: 10 11 12. 3: 10. ab: 10")
    with pytest.raises(simcore.InputError, match=message):
        simcore.evaluate(training, "cn", test=written(tmp_path, test, "test.csv"))


def test_new_ids_in_a_test_file_are_no_fault(tmp_path):
    training = written(tmp_path, "1: 10 11. 2: 10 11 12. 3: 10")
    assert (
        simcore.evaluate(training, "cn", test=written(tmp_path, "1: 12. 3: 11. 9: 13", "t.csv"))[0]["recall"] == 2 / 3
    )


@pytest.mark.parametrize(
    ("sizes", "held"), [((25, 75), None), ((60, 39, 1), None), ((20, 66, 14), 14), ((85, 7, 8), 8)]
)
def test_coarse_times_give_the_nearest_cut_or_a_stop(tmp_path, sizes, held):
    months = np.repeat(np.arange(len(sizes)) + 1, sizes)
    log = log_of(tmp_path, [(i % 7, i, f"2024-0{month}-01") for i, month in enumerate(months)], header="user,item,date")
    if held:
        assert first_test(log, split="time").held_out.link_count == held
        return
    with pytest.raises(simcore.InputError, match="too coarse") as error:
        first_test(log, split="time")
    assert first_test(log, split="time", test_share=float(str(error.value).split("test_share=")[1].split(",")[0]))


def test_a_one_mode_link_is_counted_once(caplog):
    caplog.set_level(logging.INFO, "simcore")
    graph = networkx.karate_club_graph()
    simcore.evaluate(graph, "cn", one_mode=True, test=networkx.Graph(list(graph.edges)[::10]))
    assert "8 links leave training" in caplog.text
    assert "Held out 8 links" in caplog.text
    simcore.evaluate(graph, "cn", one_mode=True, test_share=0.5, repeats=1)
    assert f"Held out {first_test(graph, one_mode=True, test_share=0.5).held_out.link_count // 2} links" in caplog.text


@pytest.mark.parametrize(
    ("measure", "options"), [("cn", {}), ("md", {}), ("pa", {}), ("llr", {}), ("ra", {"top_k": 4})]
)
def test_auc_is_the_chance_of_outscoring_a_pair_with_no_link(measure, options):
    network = simcore.read(networkx.karate_club_graph(), one_mode=True)
    training, held_out, *_ = first_test(network, test_share=0.2)
    scores, (links, _) = computed(training, measure, dtype="float64", **options).round(9), tables_of(network)
    others = np.array([scores[pair] for pair in permutations(range(34), 2) if not links[pair]])
    expected = np.mean((np.sign(scores[tables_of(held_out)[0]][:, None] - others) + 1) / 2)
    rows = simcore.evaluate(network, measure, test_share=0.2, repeats=1, memory="20kB", **options)
    assert row_of(rows, measure)["auc"] == pytest.approx(expected)


def test_auc_on_usair_is_as_published(real_data):
    rows = simcore.evaluate(real_data / "layouts/USAir.txt", "cn,aa,ra", one_mode=True)
    assert [row_of(rows, key)["auc"] for key in ("cn", "aa", "ra")] == pytest.approx([0.938, 0.951, 0.958], abs=0.015)


@pytest.mark.parametrize("engine", ENGINES)
def test_differences_are_paired_by_user(engine, capsys, tmp_path):
    network = random_network(2, 200, 50, 0.15)
    rows = simcore.evaluate(network, "sal,hc", length=5, repeats=1, engine=engine)
    evaluator = HoldoutEvaluator(first_test(network), 5, Resources())
    accuracies = {
        key: evaluator.evaluate_model(Model(parse_spec(key)), TimeOptions(), False, 0) for key in ("sal", "hc")
    }
    accuracies["popularity"] = evaluator.evaluate_baseline("popularity", None)
    found = [accuracies[row["measure"]][1] for row in rows]
    for row, by_user in zip(rows, found, strict=True):
        for name, values in by_user.items():
            assert row[f"{name}_error"] == pytest.approx(values.std(ddof=1) / np.sqrt(len(values)))
            gaps = values - found[0][name]
            assert row[f"{name}_difference"] == pytest.approx(row[name] - rows[0][name])
            assert row[f"{name}_difference_error"] == pytest.approx(gaps.std(ddof=1) / np.sqrt(len(gaps)))
    assert "auc" not in rows[0]
    assert rows[-1]["ndcg_difference_error"] > 0


def test_the_terminal_shows_the_differences(capsys):
    assert run(["evaluate", "data/imports.csv", "--measures=cn,md", "--repeats=2"]) == 0
    assert "user_recall" in (shown := capsys.readouterr().out)
    assert "standard error" in shown


def test_what_was_disliked_takes_no_place_in_a_list(tmp_path):
    training = written(tmp_path, "u: a=5 b=1. v: a=5 b=5 c=5. w: a=5 b=5")
    options = {"length": 1, "min_rating": 3}
    assert simcore.recommend(training, "cn", users="u", **options)[0]["object"] == "c"
    rows = simcore.evaluate(training, "cn", test=written(tmp_path, "u: c=5", "test.csv"), **options)
    assert row_of(rows, "cn")["precision"] == 1


def test_popularity_gives_new_users_a_list_and_the_measures_do_not(tmp_path):
    training, test = written(tmp_path, "u: a b. v: a c. w: a"), written(tmp_path, "u: c. new: a", "test.csv")
    rows = simcore.evaluate(training, "cn,pa", test=test, length=1)
    assert {row["measure"]: row["recall"] for row in rows} == {"popularity": 1, "cn": 0.5, "pa": 0.5}


@pytest.mark.parametrize("command", [simcore.evaluate, simcore.advise])
@pytest.mark.parametrize("name", ["popularity", "history", "recent", "Popularity"])
def test_the_names_of_the_baselines_are_reserved(command, name):
    with pytest.raises(simcore.InputError, match="baseline"):
        command("data/imports.csv", {name: lambda c, k_a, k_b: c})


def timed_rows(count=400):
    pairs = np.random.default_rng(1).permutation([(user, item) for user in range(30) for item in range(30)])
    return [(f"u{user}", f"i{item}", 1_600_000_000 + n) for n, (user, item) in enumerate(pairs[:count])]


@pytest.mark.parametrize("with_times", [False, True])
@pytest.mark.parametrize(
    ("options", "kept"),
    [
        ({"since": 1_600_000_100}, slice(100, None)),
        ({"until": 1_600_000_300}, slice(300)),
        ({"min_object_degree": 11}, slice(None)),
        ({"max_user_degree": 12}, slice(None)),
    ],
)
def test_a_subset_is_known_before_any_filter_and_obeys_the_window(tmp_path, options, kept, with_times):
    rows = timed_rows()
    subset, width = rows[::5], 3 if with_times else 2
    header = ",".join(["user", "item", "timestamp"][:width])
    test = log_of(tmp_path, [row[:width] for row in subset], "subset.csv", header)
    training = log_of(tmp_path, [row for row in rows[kept] if row not in subset], "training.csv")
    later = log_of(tmp_path, [row for row in rows[kept] if row in subset], "later.csv")
    limits = {name: value for name, value in options.items() if "degree" in name}
    found = simcore.evaluate(log_of(tmp_path, rows), "sal", test=test, length=5, **options)
    assert found == simcore.evaluate(training, "sal", test=later, length=5, **limits)


@pytest.mark.parametrize("command", [simcore.evaluate, simcore.advise])
def test_nearly_a_subset_must_be_declared(tmp_path, command):
    *rows, stray = timed_rows()
    log, test = log_of(tmp_path, rows), log_of(tmp_path, [*rows[::5], stray], "test.csv")
    with pytest.raises(simcore.InputError, match=r"test_subset=True.*test_subset=False"):
        command(log, "sal", test=test)
    training = log_of(tmp_path, [row for row in rows if row not in rows[::5]], "training.csv")
    for is_subset, same in ((True, (training, test)), (False, (log, log_of(tmp_path, [stray], "stray.csv")))):
        found = command(log, "sal", test=test, test_subset=is_subset)[0]
        assert found["ndcg"] == command(same[0], "sal", test=same[1])[0]["ndcg"]


def test_a_subset_without_ratings_takes_those_of_the_input(tmp_path):
    whole = written(tmp_path, "u: a=5 b=1 c=5. v: a=5 b=5 c=5. w: a=5 b=5")
    found = first_test(whole, test=written(tmp_path, "u: b c", "test.csv"), min_rating=3)
    assert pairs_of(found.held_out) == {("u", "c")}
