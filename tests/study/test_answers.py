"""Recurrence, the verdict, the bands of degree and the forecast."""

import csv
import json
import re
import shutil
from dataclasses import replace
from pathlib import Path

import networkx
import numpy as np
import pytest

import simcore
from simcore.cli.main import run
from simcore.data.alignment import sample_users
from simcore.options.records import Resources
from simcore.report.wording import describe_methods, format_measure
from simcore.sampling.null_models import reshuffle
from simcore.sampling.splits import Splitter
from simcore.study import recurrence
from tests.networks import computed
from tests.processes import arguments_of, skip_plots
from tests.study.communities import communities

NETWORK = communities(0)
QUICK = {"eta": 0.5, "repeats": 3, "null_models": "none"}


@pytest.fixture(scope="module")
def study():
    return simcore.stability(NETWORK, measures="cn,jac,pa,hc", **QUICK)


def counts_by_hand(network, measure, repeat):
    """For each object, the entries of its two lists that recur, and all of them."""
    lists = []
    for half in Splitter(network, 0).split_users(network, repeat):
        scores = computed(half, measure)
        lists.append([{b for b in np.argsort(-row, kind="stable")[:10] if row[b] > 0} for row in scores])
    return np.array([[2 * len(one & other), len(one) + len(other)] for one, other in zip(*lists, strict=True)])


@pytest.mark.parametrize("measure", ["cn", "jac", "pa", "hc"])
def test_recurrence_is_the_share_of_listed_neighbors_that_the_other_half_lists(study, measure):
    (row,) = (row for row in study if row["measure"] == measure)
    counts = np.array([counts_by_hand(NETWORK, measure, repeat) for repeat in range(3)])
    shuffled = np.array([counts_by_hand(reshuffle(NETWORK, 0, each, Resources()), measure, each) for each in range(3)])
    for name, found in (("recurrence", counts), ("recurrence_reshuffled", shuffled)):
        assert row[name] == pytest.approx(np.mean(np.divide(*found.sum(axis=1).T)))
    degrees = NETWORK.object_degrees
    own = [band for band in study.degrees if band["measure"] == measure]
    assert sum(band["objects"] for band in own) == np.count_nonzero(degrees)
    for band in own:
        within = (degrees >= band["least_degree"]) & (degrees <= band["most_degree"])
        assert band["recurrence"] == pytest.approx(np.mean(np.divide(*counts[:, within].sum(axis=1).T)))
    if measure == study.objects[0]["measure"]:
        assert [each["recurrence"] for each in study.objects] == pytest.approx(np.divide(*counts.sum(axis=0).T))


def test_rho_by_band_is_among_its_objects(study):
    halves = Splitter(NETWORK, 0).split_links(NETWORK, 0)
    scores = np.array([computed(half, "jac", dtype="float64") for half in halves])
    degrees = NETWORK.object_degrees * (halves[0].object_degrees > 0) * (halves[1].object_degrees > 0)
    for band in (band for band in study.degrees if band["measure"] == "jac" and band["least_degree"] in (20, 50)):
        for name, most in (("rho", band["most_degree"]), ("rho_from_here", np.inf)):
            within = (degrees >= band["least_degree"]) & (degrees <= most)
            pairs = np.outer(within, within) & ~np.eye(len(within), dtype=bool)
            assert band[name] == pytest.approx(np.corrcoef(scores[:, pairs])[0, 1])


def test_a_sample_of_objects_stands_for_all(study, monkeypatch):
    monkeypatch.setattr(recurrence, "MAX_LISTED_OBJECTS", 60)
    sampled = simcore.stability(NETWORK, measures="jac", **QUICK)
    (whole,) = (row["recurrence"] for row in study if row["measure"] == "jac")
    assert sampled[0]["recurrence"] != whole
    assert sampled[0]["recurrence"] == pytest.approx(whole, abs=0.03)


def test_the_verdict_goes_to_what_is_stable_beyond_popularity(study):
    assert study[0]["measure"] == "pa"
    assert study.pick == study.recurrence[0]["measure"] != "pa"
    assert {"llr", "llr@expected"} < {row["measure"] for row in study.recurrence if row["beyond_popularity"] > 0.1}
    assert study.objects[0]["measure"] in ("cn", "jac", "hc")
    own = [row for row in study.degrees if row["measure"] == study.objects[0]["measure"]]
    assert study.holds_from == next(row["least_degree"] for row in own if row["recurrence"] >= 0.5)


@pytest.mark.parametrize("draw", [7, 8])
def test_popularity_alone_wins_nothing(draw):
    found = simcore.stability(reshuffle(NETWORK, 0, draw, Resources()), **QUICK)
    assert found.pick is None
    assert found.holds_from is None
    assert not found.command


def test_the_forecast_from_a_quarter_of_the_users_beats_no_change(study):
    part = sample_users(NETWORK, np.arange(len(NETWORK.users)) % 4 == 0)
    small = simcore.stability(part, measures="jac", **QUICK)
    (truth,) = (row["recurrence"] for row in study if row["measure"] == "jac")
    rows = [row for row in small.forecast if row["measure"] == "jac"]
    assert [row["users_factor"] for row in rows] == [1, 2, 4]
    assert abs(rows[1]["recurrence"] - truth) < abs(small[0]["recurrence"] - truth) / 2
    assert rows[1]["low"] < truth < rows[1]["high"]


def test_a_split_by_user():
    (row,) = simcore.stability(NETWORK, measures="jac", split="users", eta=0.3, repeats=1)
    (direct,) = simcore.compare(*Splitter(NETWORK, 0).split_users(NETWORK, 0, 0.3), "jac")
    assert [row["rho"], row["mu"]] == [direct["rho"], direct["mu"]]
    with pytest.raises(simcore.InputError, match="both samples"):
        simcore.stability(NETWORK, split="users", ranking=True)


def test_a_one_mode_network_is_halved_by_link_and_has_no_forecast():
    graph = networkx.planted_partition_graph(8, 12, 0.8, 0.01, seed=0)
    found = simcore.stability(graph, measures="cn", one_mode=True, **QUICK)
    assert found[0]["beyond_popularity"] > 0.2
    assert not found.forecast
    with pytest.raises(simcore.InputError, match="one-mode"):
        simcore.stability(graph, one_mode=True, split="users")


def test_the_share_of_popularity_has_its_error():
    (row,) = simcore.stability(NETWORK, measures="cn", eta=0.5, repeats=4)
    assert row["popularity_share"] == pytest.approx(row["rho_reshuffled"] / row["rho"])
    assert 0 < row["popularity_share_error"] < 0.05


def test_without_a_folder_nothing_is_written_and_plots_can_be_drawn(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    found = simcore.stability(NETWORK, measures="jac", **QUICK)
    assert found.plot("forecast")._repr_png_().startswith(b"\x89PNG")
    assert not list(tmp_path.iterdir())
    assert isinstance(found, simcore.Table)
    assert found.to_pandas()["recurrence"][0] == found[0]["recurrence"]
    for name, remedy in (
        ("null_models", "null_models"),
        ("mean_rank", "ranking"),
        ("filters", "ranking"),
        ("x", "map"),
    ):
        with pytest.raises(simcore.InputError, match=remedy):
            found.plot(name)


def test_the_printed_command_runs_and_ids_stay_text(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("simcore.report.elements.render", lambda *arguments: b"")
    ids = [f"={place}<script>" if place % 2 else f"{place:05};@x" for place in range(len(NETWORK.objects))]
    links = zip(NETWORK.link_users(), NETWORK.link_objects, strict=True)
    Path("private").mkdir()
    Path("private/my links.tsv").write_text("".join(f"{ids[item]}\t{user}\n" for user, item in links))
    words = ["private/my links.tsv", "study", "--measures=jac", "--eta=0.5", "--repeats=1", "--shrinkage=2"]
    assert run(["stability", *words, "--user=2", "--object=1"]) == 0
    printed = capsys.readouterr().out
    (command,) = (line for line in printed.splitlines() if "simcore compute" in line)
    assert printed.startswith("1. Which measure")
    assert "--shrinkage=2" in command
    assert run(arguments_of(command)) == 0
    assert set(simcore.open("neighbors.h5").objects) == set(ids)
    with open("study/objects.csv", newline="") as file:
        assert {row["object"] for row in csv.DictReader(file)} == {f"'{each}" if "=" in each else each for each in ids}
    page = Path("study/report.html").read_text(encoding="utf-8")
    assert "&lt;script&gt;" in page
    assert "<script>" not in page
    assert "Jaccard" in page
    assert "private" not in page + Path("study/study.json").read_text()


def test_a_folder_of_the_first_release_can_be_replaced(tmp_path, monkeypatch):
    skip_plots(monkeypatch)
    folder = shutil.copytree(Path(__file__).with_name("released"), tmp_path / "study")
    for plot in ("scatter", "curves", "map", "null_models", "mean_rank", "filters"):
        for name in (f"{plot}.png", f"{plot}.pdf", "report.html"):
            (folder / name).touch()
    before = json.loads((folder / "study.json").read_text())
    options = {name: before["options"][name] for name in ("measures", "eta", "repeats", "ranking", "filter_repeats")}
    simcore.stability(Path(__file__).parents[1] / "store" / "released" / "links.csv", folder, force=True, **options)
    after = json.loads((folder / "study.json").read_text())
    assert before.keys() <= after.keys()
    assert after["format_version"] == 1
    for old, new in zip(before["repeats"], after["repeats"], strict=True):
        assert old.keys() == new.keys()
        assert old["network"] != "input" or old == pytest.approx(new)


@pytest.mark.parametrize("seed", range(6))
def test_the_answers_agree_with_the_figures_and_with_each_other(seed):
    """Small, dense networks have close leads, and lists that hold up for only some of the objects."""
    network = communities(seed, users=[150, 400, 1500][seed % 3], groups=6)
    study = simcore.stability(network, measures="jac,sor,sal", **QUICK)
    which, for_which, enough, _ = (answer.short for answer in study.answers)
    best, *others = study.recurrence
    close = [
        row["measure"]
        for row in others
        if best["beyond_popularity"] - row["beyond_popularity"] <= max(best["recurrence_sd"], row["recurrence_sd"])
    ]
    assert ("No other measure gains as much" in which) == (not close)
    assert all(format_measure(key) in which for key in close)
    assert f"largest for {format_measure(study.pick)}" in describe_methods(study.findings)
    counts = re.search(r"That is (\d+) of your (\d+) objects", for_which)
    holding, total = map(int, counts.groups()) if counts else (0, 1)
    assert enough.startswith("For most lists, yes") == (2 * holding > total)


def test_measures_that_give_the_same_lists_tie():
    verdict = simcore.stability(NETWORK, measures="jac,sor", eta=0.5, repeats=1, null_models="none").findings.verdict
    rows = [row for row in verdict.recurrence if row["measure"] in ("jac", "sor")]
    assert replace(verdict, pick="jac", recurrence=rows).ties == ["sor"]
