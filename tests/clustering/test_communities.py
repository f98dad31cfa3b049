"""`communities`: what it finds, whether its stabilities come true, and what it writes."""

import csv
import json
import sys

import numpy as np
import pytest
import scipy.sparse

import simcore
from simcore.cli.main import run
from simcore.clustering.partitions import match_communities
from tests.networks import random_network, written

pytest.importorskip("igraph")


def planted(seed, users=400, groups=4, size=12, noise=30):
    """Each user likes one group of objects. The last objects belong to none."""
    rng = np.random.default_rng(seed)
    tastes = rng.integers(groups, size=users)
    chance = np.where(np.arange(groups * size + noise) // size == tastes[:, None], 0.45, 0.03)
    chance[:, groups * size :] = 0.03
    return rng.random(chance.shape) < chance


def search(links, *arguments, **options):
    return simcore.communities(scipy.sparse.csr_array(links), *arguments, **options)


def labels_of(found):
    return np.array([(row["community"] or 0) - 1 for row in found])


def column(rows, name):
    return np.array([row[name] for row in rows], float)


def rows_of(links, names=None, **columns):
    users, objects = np.nonzero(links)
    rows = {"user": users, "item": objects if names is None else np.array(names)[objects]}
    pandas = pytest.importorskip("pandas")
    return pandas.DataFrame(rows | {name: np.asarray(values)[users] for name, values in columns.items()})


def test_planted_groups_hold_and_stray_objects_are_unstable():
    found = search(planted(0))
    labels, stability = labels_of(found), column(found, "stability")
    assert [len(set(labels[start : start + 12])) for start in range(0, 48, 12)] == [1] * 4
    assert len(set(labels[:48])) == 4
    assert all(found.communities[label]["holds"] for label in labels[:48])
    assert stability[:48].min() > 0.8
    assert stability[48:].mean() < 0.5
    assert "hold, and should be found again" in found.answer


@pytest.mark.parametrize("seed", range(3))
def test_nothing_holds_without_structure(seed):
    found = simcore.communities(random_network(seed, 500, 150, 0.15, None), seed=seed)
    assert found.answer.startswith("No community holds.")
    assert column([row for row in found.communities if row["size"] >= 5], "stability").max() < 0.35


def test_real_communities_hold_among_much_noise():
    found = search(
        scipy.sparse.block_diag([planted(0, groups=2, noise=0), np.random.default_rng(0).random((2000, 1200)) < 0.004])
    )
    assert [row["community_holds"] for row in found[:24]] == [True] * 24
    assert not any(row["community_holds"] for row in found[24:])


def test_a_stable_community_of_bestsellers_does_not_hold():
    by_popularity = np.random.default_rng(0).random((3000, 200)) < 0.9 / np.arange(1, 201)
    with_tastes = np.vstack([planted(0, 900, groups=6, noise=0), np.zeros((2100, 72), bool)])
    found = search(np.hstack([by_popularity, with_tastes]), None, "jac", resolution=1)
    bestsellers = found.communities[found[0]["community"] - 1]
    assert bestsellers["stability"] > 0.5
    assert not bestsellers["holds"]
    assert np.mean([row["community_holds"] for row in found[200:]]) > 0.9


@pytest.mark.parametrize(("resolution", "cause"), [(0.01, "also in a reshuffled copy"), (1000, "a lower resolution")])
def test_the_answer_says_why_nothing_holds(resolution, cause):
    assert cause in search(planted(0), resolution=resolution).answer


def test_the_methods_name_the_filters_and_the_groups(tmp_path):
    simcore.communities(rows_of(planted(0), family=np.arange(400) // 2), tmp_path, groups="family", min_user_degree=2)
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "links (min user degree 2). Its users formed 200 groups by family" in page


@pytest.mark.parametrize("users", [60, 150, 400])
def test_stabilities_come_true_in_fresh_samples(users):
    found = search(planted(0, users, groups=8), resolution=1)
    fresh = [labels_of(search(planted(seed, users, groups=8), resolution=1)) for seed in range(1, 9)]
    truth = np.mean([match_communities(labels_of(found), labels).jaccard for labels in fresh], axis=0)
    assert np.abs(column(found.communities, "stability") - truth).mean() < 0.12


def test_structure_that_each_group_has_of_its_own_does_not_hold_for_new_groups():
    rng = np.random.default_rng(0)
    own_objects = np.kron(np.eye(40, dtype=bool), np.ones((12, 6), bool))
    links = rng.random(own_objects.shape) < np.where(own_objects, 0.8, 0.005)
    rows = rows_of(links, family=np.arange(480) // 12)
    as_users, as_groups = simcore.communities(rows), simcore.communities(rows, groups="family")
    assert column(as_users.communities, "stability").mean() > 0.5
    assert as_groups.answer.startswith("No community holds.")


def test_communities_that_change_with_time_do_not_hold_for_the_next_period():
    rng = np.random.default_rng(0)
    links = np.vstack([planted(period, 200, noise=0)[:, rng.permutation(48)] for period in range(4)])
    rows = rows_of(links, timestamp=1_700_000_000 + 3600 * np.arange(800))
    by_time, by_users = simcore.communities(rows), simcore.communities(rows, split="users")
    assert "period" in by_time.caption
    assert by_time.answer.startswith("No community holds.")
    assert column(by_time.communities, "stability").mean() < column(by_users.communities, "stability").mean() - 0.1


@pytest.mark.parametrize("options", [{"threads": 1}, {"threads": 3, "memory": "2MB"}, {"engine": "numpy"}])
def test_no_resource_changes_the_result(options):
    usual, other = search(planted(1)), search(planted(1), **options)
    assert list(other) == list(usual)
    assert np.array_equal(other.positions, usual.positions, equal_nan=True)


def test_a_higher_resolution_gives_more_communities():
    coarse, fine = (search(planted(0), resolution=resolution) for resolution in (0.5, 8))
    assert (coarse.resolution, fine.resolution) == (0.5, 8)
    assert len(fine.communities) > len(coarse.communities)


def test_the_files_agree_with_each_other_and_keep_names_as_text(tmp_path, capsys, recwarn):
    networkx = pytest.importorskip("networkx")
    starts = ["<script>", "=1+", "東京", "a & $b$ "]
    links = np.column_stack([planted(0, noise=0), np.zeros(400, bool)])
    links = np.vstack([links, np.arange(49) == 48])
    rows_of(links, [f"{starts[number // 12 % 4]}{number}" for number in range(49)]).to_csv(
        tmp_path / "in.csv", index=False
    )
    folder = tmp_path / "out"
    assert run(["communities", str(tmp_path / "in.csv"), str(folder)]) == 0
    assert capsys.readouterr().out.startswith("Of 4 communities of 5 or more objects, 4 hold")
    assert not [warning for warning in recwarn if "Glyph" in str(warning.message)]

    def read(name):
        return list(csv.DictReader((folder / name).read_text(encoding="utf-8-sig").splitlines()))

    objects, communities = read("objects.csv"), read("communities.csv")
    assert not any(cell.startswith("=") for row in objects + communities for cell in row.values())
    assert [int(row["size"]) for row in communities] == [12] * 4
    assert [(row["object"], row["stability"]) for row in objects if not row["community"]] == [("<script>48", "")]
    nodes = networkx.read_graphml(folder / "communities.graphml").nodes.values()
    assert [(node["label"], node.get("community", "")) for node in nodes] == [
        (row["object"].removeprefix("'"), row["community"]) for row in objects
    ]
    page = (folder / "report.html").read_text(encoding="utf-8")
    assert "<script>" not in page
    assert page.index("4 hold") < page.index("data:image/png") < page.index("&lt;script&gt;") < page.index("Leiden")
    assert (folder / "map.pdf").read_bytes().startswith(b"%PDF")
    assert json.loads((folder / "communities.json").read_text())["options"]["measure"] == "llr"
    assert run(["communities", str(tmp_path / "in.csv"), str(folder)]) == 2
    assert "--force" in capsys.readouterr().err


def test_a_large_map_keeps_communities_apart():
    found = search(planted(0, 3000, groups=30, size=14, noise=0), resolution=2)
    labels, positions = labels_of(found), found.positions
    distances = np.linalg.norm(positions[:, None] - positions, axis=2) + np.diag(np.full(len(labels), np.inf))
    assert distances.min() > 0.1
    assert np.mean(labels[distances.argmin(axis=1)] == labels) > 0.9
    assert 5 < len(found.plot().axes[0].texts) < 20


@pytest.mark.parametrize("text", ["u1: a. u2: b", "u1: a b. u2: c", "u1: a b c. u2: a b. u3: c d e. u4: d e"])
def test_a_tiny_input_gets_no_stability_and_is_told_why(tmp_path, text):
    found = simcore.communities(written(tmp_path, text), tmp_path / "out", "jac")
    assert found.answer.startswith("There is no telling")
    assert {row["stability"] for row in found} | {row["holds"] for row in found.communities} == {None}
    assert (tmp_path / "out" / "map.png").exists()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"measure": "jac,cn"}, "names 2 measures. Give one here"),
        ({"resolution": 0}, "resolution is 0"),
        ({"top_k": 0}, "top_k is 0"),
        ({"split": "time"}, "time"),
    ],
)
def test_bad_options_are_refused(tmp_path, options, message):
    with pytest.raises(simcore.InputError, match=message):
        search(planted(0), tmp_path / "out", **options)
    assert not list(tmp_path.iterdir())


def test_without_igraph_it_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "igraph", None)
    with pytest.raises(simcore.InputError, match="pip install igraph"):
        search(planted(0))


def test_the_senates_communities_follow_the_parties(real_data):
    found = simcore.communities(real_data / "senate" / "sponsors.tsv", header=True)
    labels, is_republican = labels_of(found), np.array(["[R-" in row["object"] for row in found])
    majorities = [
        max(is_republican[labels == label].sum(), (~is_republican)[labels == label].sum()) for label in set(labels)
    ]
    assert 45 < is_republican.sum() < 55
    assert sum(majorities) > 85
    assert any(row["holds"] for row in found.communities)
