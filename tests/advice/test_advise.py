"""advise, as a user meets it."""

import csv
import json
import logging
from types import SimpleNamespace

import numpy as np
import pytest

import simcore
from simcore.advice.candidates import Candidate, add_filters, format_commands, make_search_space
from simcore.advice.evaluator import TEST_FIGURES, Evaluator, SearchProblem
from simcore.advice.search import Search, Trial
from simcore.advice.selection import choose_contenders, choose_finalists, pick_most_stable
from simcore.catalog.specs import parse_spec
from simcore.cli.main import run
from simcore.errors import InputError
from simcore.options.records import Resources
from simcore.sampling.holdouts import HoldoutSplitter
from simcore.sampling.splits import RandomStream, Splitter
from tests.networks import random_network, tables_of
from tests.processes import arguments_of


def tastes(users=300, objects=80):
    """Four groups of users, each fond of a quarter of the objects, and some objects that all are fond of."""
    rng = np.random.default_rng(0)
    at_home = np.arange(users)[:, None] % 4 == np.arange(objects) % 4
    return rng.random((users, objects)) < rng.lognormal(-3.5, 0.8, objects) * np.where(at_home, 10, 1)


LINKS = tastes()
NETWORK = simcore.read(LINKS.astype(float))


def write(path, rows):
    with path.open("w", newline="") as file:
        csv.writer(file, delimiter=";").writerows([["when", "what", "who"], *rows])
    return str(path)


def events(seed=0):
    """Rows of a log in which a third of the purchases repeat an earlier one."""
    rng, pairs = np.random.default_rng(seed), np.argwhere(LINKS)
    pairs = rng.permutation(np.concatenate([pairs, pairs[::2]]))
    return [(1_600_000_000 + 60 * place, f"i{item}", f"u{user}") for place, (user, item) in enumerate(pairs)]


COLUMNS = {"user": "who", "object": "what", "time": "when"}


def before_the_test(rows):
    return [
        {key: value for key, value in row.items() if key not in (*TEST_FIGURES, "command", "compute_command")}
        for row in rows
    ]


@pytest.fixture(scope="module")
def advice():
    return simcore.advise(NETWORK, "jac,diffusion,ease", length=5)


def test_the_pick_follows_the_rule_and_beats_the_baselines(advice):
    finalists = [row for row in advice if row["role"] in ("pick", "contender", "finalist")]
    best = max(row["validation_ndcg"] for row in finalists)
    near = [row for row in finalists if best - row["validation_ndcg"] <= row["validation_error"]]
    assert [row for row in advice if row["pick"]] == [min(near, key=lambda row: row["mean_rank"])] == advice[:1]
    (popularity,) = (row for row in advice if row["measure"] == "popularity")
    assert advice[0]["ndcg"] > popularity["ndcg"]
    assert advice[0]["coverage"] > 2 * popularity["coverage"]
    assert len(advice.to_arrow()) == len({row["recommender"] for row in advice})


def test_threads_change_nothing(advice):
    assert simcore.advise(NETWORK, "jac,diffusion,ease", length=5, threads=3) == advice


def test_a_reused_matrix_scores_as_a_fresh_one():
    """What the search makes of one matrix with factors, `evaluate` makes from the candidate's own."""
    holdouts, splitter = HoldoutSplitter(NETWORK, 0.1), Splitter(NETWORK, 0)
    evaluator = Evaluator(
        SearchProblem(holdouts.holdout(splitter), holdouts.for_validation(splitter), (), 5, 0), Resources()
    )
    links = evaluator.get_validation_holdout(0)
    for measure in ("diffusion:beta=0.3:gamma=0.6", "diffusion:beta=0.5:gamma=0.2", "ease:beta=0.4:gamma=0.2"):
        for settings in ({}, {"top_k": 9}, {"power": 0.5, "shrinkage": 2.0}):
            found = evaluator.validate(Candidate(parse_spec(measure).key, **settings), 0, 10**6)["ndcg"].mean()
            rows = simcore.evaluate(links.training, measure, test=links.held_out, length=5, **settings)
            assert found == pytest.approx(next(row["ndcg"] for row in rows if row["measure"] != "popularity")), settings


@pytest.mark.parametrize("options", [{}, {"split": "time"}, {"split": "time", "include_seen": True}])
def test_a_test_file_has_no_say_in_the_choice(tmp_path, options):
    rows = events()
    path, found = write(tmp_path / "train.csv", rows[:-600]), []
    strangers = [(rows[-1][0], f"new{number}", f"u{number * 7}") for number in range(60)]
    for later in (rows[-600:], rows[-600:][::3] + strangers):
        test = write(tmp_path / "test.csv", later)
        found.append(simcore.advise(path, "hc,ease", length=5, test=test, **COLUMNS, **options))
    assert before_the_test(found[0]) == before_the_test(found[1])
    assert found[0][0]["ndcg"] != found[1][0]["ndcg"]
    assert ("history" in [row["measure"] for row in found[0]]) == ("include_seen" in options)


def test_the_latest_rows_have_no_say_in_the_choice(tmp_path):
    rows = events()
    cut = len(rows) - len(rows) // 20
    swapped = [(*row[:2], other[2]) for row, other in zip(rows[cut:], rows[cut:][::-1], strict=True)]
    first, second = (
        simcore.advise(write(tmp_path / "log.csv", each), "md", length=5, split="time", **COLUMNS)
        for each in (rows, rows[:cut] + swapped)
    )
    assert before_the_test(first) == before_the_test(second)
    assert first[0]["ndcg"] != second[0]["ndcg"]


def test_links_held_out_at_random_have_no_say_in_the_choice():
    held_out = Splitter(NETWORK, 0).draw_for_links(NETWORK, 0, RandomStream.TEST) > 0.9
    fewer = NETWORK.filter_links(~held_out | (np.arange(NETWORK.link_count) % 2 == 0))
    first, second = (simcore.advise(each, "hc,cos", length=5) for each in (NETWORK, fewer))
    assert before_the_test(first) == before_the_test(second)
    assert first[0]["ndcg"] != second[0]["ndcg"]
    (reference,) = (row for row in first if row["recommender"] == "sal")
    assert reference["ndcg"] in [row["ndcg"] for row in simcore.evaluate(NETWORK, "sal", length=5, repeats=1)]


@pytest.mark.parametrize("flags", [["--measures=diffusion"], ["--measures=ease", "--include-seen", "--split=time"]])
def test_the_printed_command_gives_the_lists_that_were_scored(tmp_path, capsys, flags):
    rows = events()
    train, test = write(tmp_path / "my $links.csv", rows[:-900]), write(tmp_path / "test.csv", rows[-900:])
    words = ["advise", train, f"--test={test}", "--length=4", *(f"--{k}={v}" for k, v in COLUMNS.items()), *flags]
    assert run([*words, f"--figure={tmp_path / 'advice.svg'}"]) == 0
    command = capsys.readouterr().out.splitlines()[-1]
    assert (tmp_path / "advice.svg").stat().st_size
    assert run([*words, "--json"]) == 0
    pick = json.loads(capsys.readouterr().out)[0]
    assert command.strip() == pick["command"]
    assert run([*arguments_of(command), "--json"]) == 0
    wanted = {(who, what) for _, what, who in rows[-900:]}
    if "--include-seen" not in flags:
        wanted -= {(who, what) for _, what, who in rows[:-900]}
    listed = json.loads(capsys.readouterr().out)
    gains = dict.fromkeys((who for who, _ in wanted), 0)
    for row in (row for row in listed if (row["user"], row["object"]) in wanted):
        gains[row["user"]] += 1 / np.log2(row["rank"] + 1)
    counts = [min(4, sum(who == user for who, _ in wanted)) for user in gains]
    ideal = np.cumsum(1 / np.log2(np.arange(4) + 2))[np.array(counts) - 1]
    assert pick["ndcg"] == pytest.approx(np.mean(list(gains.values()) / ideal))


def test_the_command_holds_every_setting():
    (start,) = make_search_space(parse_spec("hybrid:lambda=0.2"), 500).starts
    assert format_commands(start._replace(power=0.75), (), "-a.csv", 7, 3, {"min_rating": 4.0, "transpose": True})[
        "command"
    ] == (
        "simcore recommend ./-a.csv --measure=hybrid:lambda=0.2 --shrinkage=5 --top-k=200 --power=0.75 --length=7 "
        "--min-rating=4 --transpose"
    )
    command = format_commands(add_filters(start, 500)[2], (), NETWORK, 7, 3, {})["command"]
    assert command.endswith("--shrinkage=5 --filter=stability --top-n=50 --length=7 --seed=3")


def test_set_parameters_stay_and_filters_come_on_request():
    rows = simcore.advise(NETWORK, "diffusion:alpha=0.3,ease:lambda=7", length=5, filters=True)
    tuned = [row["measure"] for row in rows if row["role"] != "baseline"]
    assert all(key.startswith(("diffusion:alpha=0.3:", "ease:lambda=7:")) for key in tuned)
    assert len(set(tuned)) > 6
    assert {row["filter"] for row in rows} == {"none", "similarity", "stability"}


def test_an_own_function_and_the_numpy_engine_take_part():
    def squared(c, ka, kb):
        return c * c / (ka * kb)

    rows = simcore.advise(random_network(1, 40, 15), squared, length=3, engine="numpy")
    assert "--measure=FILE.py:squared" in rows[0]["command"]


def trial(ndcg, spread=0.0, coverage=0.5):
    return Trial({"coverage": coverage}, ndcg + spread * np.resize([1, -1], 100))


def test_the_error_is_that_of_paired_differences():
    a, b, c, d = map(Candidate, "abcd")
    final = {a: trial(0.5, 0.3), b: trial(0.49, 0.3), c: trial(0.49, 0.1), d: trial(0.47, 0.1)}
    assert choose_contenders(final, list(final)) == [a, c]
    assert pick_most_stable([a, c], {a: 0.2, b: 0.01, c: 0.1}) == c


def test_near_bestseller_lists_cannot_win_on_stability():
    search = Search(list, SimpleNamespace(is_random=True))
    search.trials = {
        Candidate("a"): trial(0.5),
        Candidate("b"): trial(0.499, 0.3, 0.1),
        Candidate("c"): trial(0.49, 0.3),
    }
    assert choose_finalists(search, list(search.trials)) == [Candidate("a"), Candidate("c")]


def test_it_says_when_nothing_beats_popularity_and_when_ease_does_not_fit(caplog):
    with caplog.at_level(logging.WARNING):
        rows = simcore.advise(
            tables_of(random_network(3, 200, 60))[0].astype(float), "cn,ease", length=5, memory="90kB"
        )
    assert "most popular objects" in caplog.text
    assert "ease does not fit" in caplog.text
    assert rows[0]["measure"] == "cn"


def test_a_long_search_is_announced_before_it_starts(monkeypatch, caplog):
    monkeypatch.setattr("simcore.log.LONG_SECONDS", 1e-3)
    monkeypatch.setattr(Search, "tune", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        simcore.advise(NETWORK)
    assert "Advising will take about" in caplog.text


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        (NETWORK, {"measures": "pa"}, "only a baseline"),
        (NETWORK, {"measures": "ease", "memory": "20kB"}, "does not fit"),
        (NETWORK, {"figure": "a.gif"}, "png"),
        (np.eye(300), {}, "No candidate finds"),
    ],
)
def test_what_cannot_be_advised_on_is_refused(source, options, message):
    with pytest.raises(InputError, match=message):
        simcore.advise(source, **options)
