"""`compare` tells drift from noise."""

import csv

import networkx
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import simcore
from simcore.cli.main import run
from simcore.data.alignment import sample_links, sample_users
from simcore.options.records import Resources
from simcore.sampling.permutations import Permuter
from simcore.sampling.splits import Splitter
from simcore.study.drift import measure_drift
from tests.networks import networks, tables_of
from tests.study.communities import communities, swapped

NETWORK = communities(1, users=2000)


def pairs_of(network):
    """Ways to get two inputs between which nothing changed."""
    splitter = Splitter(network, 5)
    p, most = splitter.draw_for_users(0), splitter.draw_for_links(network, 0) <= 0.62
    return {
        "other users": splitter.split_users(network, 0),
        "other links": splitter.split_links(network, 0),
        "some users in both": (sample_users(network, p < 0.7), sample_users(network, p > 0.3)),
        "a log that gained users": (sample_users(network, p < 0.9), network),
        "a log that gained links": (sample_links(network, most), network),
        "a long and a short period": (sample_links(network, most), sample_links(network, ~most)),
    }


PAIRS = pairs_of(NETWORK) | {"the same ids for other users": (NETWORK, communities(2, users=2000))}


@pytest.mark.parametrize("kind", PAIRS)
def test_noise_is_not_flagged_and_swapped_objects_are(kind):
    first, second = PAIRS[kind]
    same = simcore.compare(first, second, "jac", changes=True, deals=4)
    assert len(same.changes) <= 1
    assert not measure_drift(same)[1]
    for name in ("rho", "recurrence"):
        assert same[0][name] == pytest.approx(same[0][f"{name}_noise"], abs=0.05)
    # One object of each of six groups.
    objects = np.array([group + 12 * np.argsort(NETWORK.object_degrees[group::12])[-2] for group in range(6)])
    found = simcore.compare(first, swapped(second, objects), "jac", changes=True, deals=0).changes
    assert len({row["object"] for row in found[:6]} & {NETWORK.objects[each] for each in objects}) >= 5


def test_drift_everywhere_is_called_drift():
    first, second = PAIRS["other users"]
    found = simcore.compare(first, swapped(second, np.arange(0, 144, 2)), "jac,cn", changes=True)
    assert measure_drift(found)[1]
    assert len(found.changes) > 36


@settings(max_examples=40)
@given(networks(), st.sampled_from(list(PAIRS)[:-1]), st.integers(0, 5))
def test_a_deal_keeps_every_link_with_its_rating(network, kind, number):
    dealt = Permuter(pairs_of(network)[kind], 0, Resources()).permute(number)
    pooled = np.logical_or(*(tables_of(each)[0] for each in pairs_of(network)[kind]))
    np.testing.assert_array_equal(np.logical_or(*(tables_of(each)[0] for each in dealt)), pooled)
    for each in dealt if network.ratings is not None else ():
        np.testing.assert_array_equal(each.ratings, network.ratings[tables_of(each)[0][tables_of(network)[0]]])


def test_one_mode_links_are_dealt_whole():
    network = simcore.read(networkx.planted_partition_graph(8, 12, 0.8, 0.01, seed=0), one_mode=True)
    halves = Splitter(network, 0).split_links(network, 0)
    for dealt, half in zip(Permuter(halves, 0, Resources()).permute(0), halves, strict=True):
        links = tables_of(dealt)[0]
        assert np.array_equal(links, links.T)
        assert dealt.link_count == half.link_count
        assert not np.array_equal(links, tables_of(half)[0])
    assert not simcore.compare(*halves, "cn", changes=True).changes


def test_the_file_of_changes(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    objects = np.array([np.argmax(NETWORK.object_degrees[group::12]) * 12 + group for group in (0, 1)])
    for name, network in (("a.csv", NETWORK), ("b.csv", swapped(NETWORK, objects))):
        links = zip(network.link_users(), network.link_objects, strict=True)
        (tmp_path / name).write_text("user,item\n" + "".join(f"{user},+{item}x\n" for user, item in links))
    assert run(["compare", "a.csv", "b.csv", "--measures=jac", "--changes=c.csv"]) == 0
    assert "changed by more than noise" in capsys.readouterr().out
    with open("c.csv", newline="") as file:
        rows = list(csv.DictReader(file))[:2]
    assert {row["object"] for row in rows} == {f"'+{each}x" for each in objects}
    assert all(row["lost"].startswith("'+") and row["gained"] for row in rows)
    assert run(["compare", "a.csv", "b.csv", "--changes=c.csv"]) == 2
    assert run(["compare", "a.csv", "b.csv", "--changes=b.csv", "--force"]) == 2
    assert run(["compare", "a.csv", "a.csv", "--measures=jac", "--changes=c.csv", "--force"]) == 0
    assert (tmp_path / "c.csv").read_text().count("\n") == 1


def basket_log(seconds_apart=0):
    """Nothing changes, but each basket holds four objects of one topic. Users come back to their favourite topic."""
    random, rows = np.random.default_rng(0), []
    for user in range(1500):
        for basket in range(random.poisson(6)):
            start = 1_600_000_000 + random.integers(3e7)
            topic = user % 20 if random.random() < 0.3 else random.integers(20)
            for place, item in enumerate(random.choice(20, 4, replace=False)):
                rows.append((user, f"{user}-{basket}", 20 * topic + item, start + place * seconds_apart))
    return pd.DataFrame(rows, columns=["user", "trip", "item", "timestamp"])


@pytest.mark.parametrize("seconds_apart", [0, 120])
@pytest.mark.parametrize("overlapping", [False, True])
def test_baskets_are_no_change_when_one_input_is_longer(seconds_apart, overlapping):
    log = basket_log(seconds_apart)
    is_early = log.timestamp < 1_610_000_000
    first, second = log[is_early], log if overlapping else log[~is_early]
    found = simcore.compare(first, second, "jac", changes=True, deals=3)
    assert len(found.changes) <= 2
    assert found[0]["rho"] == pytest.approx(found[0]["rho_noise"], abs=0.02)
    moved = first.assign(item=first["item"].replace({0: 20, 20: 40, 40: 0}))
    found = simcore.compare(moved, log[~is_early], "jac", changes=True, deals=0)
    assert {row["object"] for row in found.changes[:3]} == {"0", "20", "40"}


def test_baskets_without_times_are_refused_and_each_remedy_works():
    log = basket_log()
    is_early = log.timestamp < 1_615_000_000
    with pytest.raises(simcore.InputError, match="cannot tell change from noise"):
        simcore.compare(log[is_early], log, "jac", changes=True, deals=0, time="none")
    for second, options in (
        (log, {"time": "timestamp"}),
        (log, {"time": "none", "user": "trip", "object": "item"}),
        (log[~is_early], {"time": "none"}),
    ):
        assert len(simcore.compare(log[is_early], second, "jac", changes=True, deals=0, **options).changes) <= 2
