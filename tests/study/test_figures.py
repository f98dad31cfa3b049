"""μ, σ and ρ against the reference, the worked cases, and an independent implementation."""

import csv
import hashlib
from dataclasses import replace

import numpy as np
import pytest
import scipy.sparse
from hypothesis import given, settings
from hypothesis import strategies as st

import simcore
from simcore.sampling.splits import Splitter
from simcore_fallback.dense import compute_stability
from tests.networks import (
    ENGINES,
    EVERY_MEASURE,
    SHAPES,
    T,
    near,
    networks,
    random_network,
    reference,
    resources,
    tuned,
    tunings,
    written,
)

FIGURES = ("mu", "sigma", "rho")
rules = st.sampled_from(["shared", "paper", "all"])
some_measures = st.lists(st.sampled_from(EVERY_MEASURE), min_size=1, max_size=5)


def halves(network, eta=0.5, seed=0):
    return Splitter(network, seed).split_links(network, 0, eta)


def figures(*arguments, **options):
    return {row["measure"]: [row[name] for name in FIGURES] for row in simcore.compare(*arguments, deals=0, **options)}


def usable(network, eta=0.5):
    return all(sample.link_count for sample in halves(network, eta))


@settings(max_examples=100)
@given(
    networks(shapes=SHAPES[2:9]).filter(usable),
    some_measures,
    rules,
    st.sampled_from([{}, {}, {"shrinkage": 3}, {"min_overlap": 2}, {"min_score": 4.5}]),
    st.sampled_from(["numba", "numba", "numba", "numpy"]),
    resources(),
    tunings(),
)
def test_both_engines_equal_the_reference(network, measures, rule, controls, engine, resources, tuning):
    # Whole networks, so that n is the dense table's count of users.
    samples = [simcore.read(replace(each, is_sample=False)) for each in halves(network)]
    with tuned(tuning):
        found = figures(*samples, measures, objects=rule, engine=engine, **controls, **resources)
    linked = [sample.object_degrees > 0 for sample in samples]
    for key, row in found.items():
        matrices = [reference(without_idle_users(sample), key, **controls) for sample in samples]
        assert row == near(compute_stability(matrices, linked, rule, key == "pc"), 1e-7), key


def without_idle_users(sample):
    starts = np.unique(sample.user_starts)
    return replace(sample, users=type(sample.users)(len(starts) - 1), user_starts=starts)


@pytest.mark.parametrize("engine", ENGINES)
def test_the_two_sample_case(tmp_path, engine):
    first, second = (
        written(tmp_path, "u1: a b. u2: b c", "1.csv"),
        written(tmp_path, "u3: a b. u4: a b c", "2.csv"),
    )
    assert figures(first, second, "cn", engine=engine)["cn"] == pytest.approx([0.5, 0.353553, 0.5], abs=1e-6)


@pytest.mark.parametrize("engine", ENGINES)
def test_bystanders_do_not_inflate_mu(tmp_path, engine):
    crowd = written(tmp_path, T + ". v1: x=1 y=2. v2: x=4 y=3 z=1", "crowd.csv")
    for key, row in figures(written(tmp_path, T), crowd, engine=engine).items():
        assert row == pytest.approx([0, 0, 1], abs=1e-12), key
    assert figures(written(tmp_path, T), crowd, "cn", objects="paper", engine=engine)["cn"][0] > 0.1


@given(networks(), rules)
def test_identical_samples_agree_exactly(network, rule):
    for mu, sigma, rho in figures(network, network, objects=rule).values():
        assert mu in (0, None)
        assert sigma in (0, None)
        assert rho in (1, None)


@given(networks(shapes=SHAPES[3:]).filter(usable), rules)
def test_swapping_changes_nothing_and_diffusion_agrees_with_conduction(network, rule):
    first, second = halves(network)
    found, swapped = figures(first, second, objects=rule), figures(second, first, objects=rule)
    for key, row in found.items():
        assert row == near(swapped[key], 1e-7)
        assert rule == "paper" or (row[0] or 0) <= 2 + 1e-12
    assert found["md"] == near(found["hc"], 1e-7)


@settings(max_examples=15)
@given(networks(shapes=SHAPES[5:]).filter(usable), resources())
def test_threads_and_budget_change_no_bit(network, resources):
    assert figures(*halves(network), **resources) == figures(*halves(network), threads=1)


@pytest.mark.parametrize("weighting", ["tfidf", "bm25"])
def test_weights_come_from_each_sample_alone(weighting):
    samples = halves(random_network(3, ratings=None))
    found = figures(*samples, "cos,dot", weighting=weighting)
    for key, row in figures(*samples, "cos,dot", weighting=weighting, engine="numpy").items():
        assert found[key] == pytest.approx(row, rel=1e-9)


def test_sums_stay_accurate_over_very_many_pairs():
    count = 400_000  # 1.6e11 pairs
    users = np.arange(count) // 2
    first = scipy.sparse.csr_array((np.ones(count, bool), (users, np.arange(count))))
    moved = np.where(np.arange(count) < count // 4, (np.arange(count) + 1) % (count // 4), np.arange(count))
    found = figures(first, first[:, moved], "jac,pa")
    share = 1 / (count - 1)
    assert found["jac"] == pytest.approx([0.5, np.sqrt(0.5 / share - 0.25), (0.75 - share) / (1 - share)], rel=1e-12)
    assert found["pa"] == [0, 0, None]


@pytest.mark.parametrize(
    ("first", "second", "reason"),
    [
        ("u: a b", "u: c d", "fewer than two objects"),
        ("u: a. v: b", "u: a b", "nothing to divide by"),
        ("u: a b c", "u: a b c. v: a b", "score the same"),
    ],
)
def test_a_missing_figure_has_its_reason(tmp_path, first, second, reason):
    (row,) = simcore.compare(written(tmp_path, first, "1.csv"), written(tmp_path, second, "2.csv"), "cn")
    assert row["rho"] is None
    assert row["cluster"] is None
    assert reason in row["reason"]


def test_an_own_measure_joins_the_cluster_of_its_like():
    rows = simcore.compare(
        *halves(random_network(1, 300, 80, 0.1)), ["all", {"mine": lambda c, ka, kb: 7 * c / (ka * kb)}]
    )
    by_name = {row["measure"]: row for row in rows}
    assert by_name["mine"]["rho"] == pytest.approx(by_name["lhn"]["rho"])
    assert by_name["mine"]["cluster"] == by_name["lhn"]["cluster"] != by_name["cn"]["cluster"]
    assert [row["cluster"] for row in rows].count(by_name["pc"]["cluster"]) == 1


@pytest.mark.parametrize(
    ("name", "file"), [("filmtrust", "filmtrust/ratings.txt"), ("lastfm", "lastfm/user_artists.dat")]
)
def test_an_independent_implementation_on_real_networks(real_data, name, file):
    network = simcore.read(real_data / file)
    links = zip(network.link_users().tolist(), network.link_objects.tolist(), strict=True)
    texts = (f"{network.users[user]},{network.objects[item]}" for user, item in links)
    even = np.array([hashlib.sha256(text.encode()).digest()[0] % 2 == 0 for text in texts])
    with open(real_data.parent / "expected" / "stability.csv") as table:
        expected = {row["measure"]: row for row in csv.DictReader(table) if row["dataset"] == name}
    assert len(expected) >= 13
    for rule, suffix in (("shared", ""), ("paper", "_paper"), ("all", "_all")):
        rows = simcore.compare(
            network.filter_links(even),
            network.filter_links(~even),
            list(expected),
            objects=rule,
            ranking=not suffix,
            deals=0,
        )
        for row in rows:
            wanted = expected[row["measure"]]
            for figure in FIGURES:
                assert row[figure] == pytest.approx(float(wanted.get(figure + suffix, wanted[figure])), rel=1e-6)
            if not suffix:
                mean_rank = float(wanted["mean_rank"])
                assert abs(row["mean_rank"] - mean_rank) <= min(0.002, 0.02 * mean_rank), row["measure"]
