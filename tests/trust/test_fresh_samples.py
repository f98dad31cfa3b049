"""Forecasts for the next period and for new groups, tested on those; and what a run says about its kind of sample."""

import json
import logging

import numpy as np
import pandas as pd
import pytest
import scipy.sparse

import simcore
from simcore.cli.main import run
from simcore.readers.inputs import read_grouped_input
from simcore.sampling.splits import Splitter
from simcore.trust.calibration import calibration_error
from tests.networks import ENGINES
from tests.trust.populations import as_log, fashions, figure, households, tastes

BASKETS, LOG = households(0), fashions(0, 16)
PAST, FUTURE = LOG[LOG.timestamp < 8], LOG[LOG.timestamp >= 8]
QUICK = {"measures": "jac", "top_k": 5, "resamples": 2}


def judge(log, others, **options):
    """The calibration error, and the share of fresh scores within the intervals."""
    result = simcore.compute(log, measures="jac", top_k=10, trust=True, **options)
    ids = np.array(result.objects, int)
    pairs = tuple(ids[each] for each in result.matrix().nonzero())
    matrices = [scipy.sparse.csr_array((np.ones(len(x)), (x.user, x["item"])), (x.user.max() + 1, 300)) for x in others]
    recurs = np.mean([simcore.similarity(each, top_k=10)[pairs] > 0 for each in matrices], axis=0)
    fresh = np.array([simcore.similarity(each, layout="dense")[pairs] for each in matrices])
    confidence, low, high = (figure(result, "jac", name) for name in ("confidence", "low", "high"))
    return calibration_error(confidence, recurs, np.ones(len(recurs))), np.mean((low <= fresh) & (fresh <= high))


def test_forecasts_hold_for_new_groups_and_would_not_without_them():
    others = [households(seed) for seed in (1, 2, 3)]
    error, coverage = judge(BASKETS, others, groups="household")
    assert error < 0.03
    assert coverage > 0.88
    assert judge(BASKETS, others)[0] > 0.15


def test_forecasts_hold_for_the_next_period_and_would_not_by_users():
    logs = [fashions(seed, 16) for seed in range(3)]
    error, coverage = np.mean([judge(log[log.timestamp < 8], [log[log.timestamp >= 8]]) for log in logs], axis=0)
    assert error < 0.04
    assert coverage > 0.88
    assert judge(PAST, [FUTURE], split="users")[0] > 0.1


@pytest.mark.parametrize(
    ("links", "options", "kind", "words"),
    [
        (PAST, {}, "time", "next period"),
        (PAST, {"split": "users"}, "users", "new users"),
        (PAST, {"groups": {user: user // 2 for user in PAST.user}}, "groups", "new groups"),
        (PAST.assign(timestamp=PAST.timestamp // 2), {}, "users", "new users"),
        (as_log(tastes(0, 300, 300)), {"one_mode": True}, "links", "new links"),
    ],
)
def test_every_output_names_the_kind_of_fresh_sample(links, options, kind, words, tmp_path, caplog, capsys):
    with caplog.at_level(logging.INFO, "simcore"):
        simcore.compute(links, path := tmp_path / "result.h5", **QUICK, **options)
    assert words in caplog.text
    assert simcore.info(path)["provenance"]["fresh_sample"] == kind
    for command in (
        ["info"],
        ["neighbors", "1"],
        ["neighbors", "1", "--json"],
        ["export", str(tmp_path / "a.graphml")],
    ):
        assert run([command[0], str(path), *command[1:]]) == 0
        assert words in " ".join(" ".join(capsys.readouterr()).split())
    assert words in (tmp_path / "a.graphml").read_text()
    assert simcore.verify(path, links, sample=10, groups=options.get("groups"))


@pytest.mark.parametrize(
    ("times", "cause"), [(PAST.timestamp // 2, "too coarse"), (PAST.timestamp.where(PAST.user > 3), "have no time")]
)
def test_times_that_cannot_serve_are_said_to_be_so(times, cause, caplog):
    simcore.compute(PAST.assign(timestamp=times), **QUICK)
    assert "do not forecast the next period" in caplog.text
    with pytest.raises(simcore.InputError, match=cause):
        simcore.compute(PAST.assign(timestamp=times), split="time", **QUICK)


@pytest.mark.parametrize("options", [{"groups": "household"}, {"split": "time"}, {"groups": "household", "fdr": 0.9}])
def test_the_engines_agree_and_threads_change_no_bit(options):
    log = households(0, 500, 60).assign(timestamp=lambda frame: frame.user * 7919 % 1000)
    one, other = (simcore.compute(log, engine=engine, **QUICK, **options) for engine in ENGINES)
    alone = simcore.compute(log, threads=1, memory="1MB", **QUICK, **options)
    assert "confidence" in one.figures()
    for name in one.figures():
        np.testing.assert_allclose(figure(one, "jac", name), figure(other, "jac", name), atol=0.02)
        np.testing.assert_array_equal(figure(one, "jac", name), figure(alone, "jac", name))


def test_groups_are_the_same_from_a_column_a_file_a_dict_and_a_series(tmp_path):
    log = BASKETS.assign(household=BASKETS.household.where(BASKETS.household > 9))  # some are guests
    series = log.groupby("user").household.first()
    series.to_csv(tmp_path / "groups.csv")
    series.to_csv(tmp_path / "bare.tsv", sep="\t", header=False, na_rep="NA")
    log.to_csv(tmp_path / "log.csv", index=False, na_rep="NA")
    log[["item", "user", "household"]].sample(frac=1, random_state=0).to_parquet(tmp_path / "turned.parquet")
    ways = [
        (log, {"groups": each})
        for each in ("household", 3, series, series.astype(object).fillna("NA").to_dict(), tmp_path / "groups.csv")
    ]
    ways += [(log, {"groups": str(tmp_path / "bare.tsv")}), (tmp_path / "log.csv", {"groups": "household"})]
    ways += [(tmp_path / "turned.parquet", {"groups": "household", "user": 1, "object": 2, "transpose": True})]
    for filters in ({}, {"min_user_degree": 4}):
        first, *others = (read_grouped_input(links, options | filters) for links, options in ways)
        due = series[np.array(first.users, int)].reset_index(drop=True)
        due = due.index.to_series().groupby(due).transform("min").fillna(due.index.to_series())
        assert all(network.user_groups.tolist() == due.tolist() for network in (first, *others))


def test_no_split_parts_a_group():
    network = read_grouped_input(BASKETS, {"groups": "household"})
    splitter = Splitter(network, 0)
    for one, other in (splitter.split_evenly(network, 1, 0), splitter.split_independently(network, 1, 0.3)):
        groups = [set(network.user_groups[half.user_degrees > 0]) for half in (one, other)]
        assert min(map(len, groups)) > 50
        assert not groups[0] & groups[1]


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("top_k", [None, 2])
def test_with_groups_chance_is_that_of_the_network_of_groups(top_k, engine):
    log = households(0, 1500, 60)
    of_groups = simcore.compute(log, measures="cn", fdr=0.3, user="household", object="item")
    result = simcore.compute(
        log, measures="md,pa", fdr=0.3, groups="household", top_k=top_k, engine=engine, memory="1MB"
    )
    assert result.provenance["fdr_pairs"] == of_groups.provenance["fdr_pairs"] > 20
    passes = (of_groups.matrix().toarray() > 0) & (simcore.similarity(log, "cn", layout="dense") > 0)
    for key in result.measures:
        due, found = simcore.similarity(log, key, layout="dense") * passes, result.matrix(key).toarray()
        np.testing.assert_allclose(np.sort(found)[:, -(top_k or 0) :], np.sort(due)[:, -(top_k or 0) :], rtol=1e-6)
        for ours, theirs in (
            ("group_overlap", "overlap"),
            *((name, name) for name in ("chance", "log10_p", "log10_q")),
        ):
            due = of_groups.matrix(f"cn@{theirs}").toarray()[found.nonzero()]
            np.testing.assert_allclose(figure(result, key, ours), due, rtol=1e-4)
    assert simcore.verify(result, log, sample=10)


@pytest.mark.parametrize("copies", [2, 3])
def test_noise_with_copied_users_gets_no_forecasts_until_the_copies_are_grouped(copies, caplog):
    noise = scipy.sparse.csr_array(np.repeat(np.random.default_rng(0).random((600, 400)) < 0.02, copies, axis=0) * 1.0)
    result = simcore.compute(noise, measures="jac", top_k=10, trust=True)
    assert "confidence" not in result.figures()
    assert "self-check failed" in json.loads(result.provenance["trust"])["jac"]["missing"]
    assert all(words in caplog.text for words in ("listed twice", "exactly the objects of another", "groups"))
    assert "groups" not in simcore.info(result)["methods"]
    with pytest.raises(simcore.InputError, match="cannot rank"):
        simcore.similarity(noise, top_k=10, rank_by="expected")
    groups = pd.Series(np.arange(600 * copies) // copies)
    assert figure(simcore.compute(noise, **QUICK, groups=groups), "jac", "confidence").mean() < 0.05
    assert simcore.similarity(noise, fdr=0.05, groups=groups).nnz == 0 < simcore.similarity(noise, fdr=0.05).nnz


@pytest.mark.parametrize(
    ("columns", "is_named"),
    [
        ({"card": BASKETS.household}, True),
        ({"card": BASKETS.household % 3}, False),
        ({"card": BASKETS["item"] // 3}, False),
        ({"card": BASKETS.household + 0.5}, False),
        ({"card": BASKETS.user + 7}, False),
    ],
)
def test_a_run_names_an_unused_column_that_groups_its_users(columns, is_named, caplog):
    simcore.similarity(BASKETS[["user", "item"]].assign(**columns), fdr=0.05)
    assert ("groups='card'" in caplog.text) == is_named


def test_independent_users_may_well_be_identical():
    links = scipy.sparse.csr_array(np.random.default_rng(0).random((5000, 12)) < 0.5)
    assert "confidence" in simcore.compute(links, **QUICK).figures()


def test_forecasts_are_withheld_where_the_log_changes_its_nature(caplog):
    later = FUTURE.assign(item=np.random.default_rng(0).permutation(300)[FUTURE["item"]])
    earlier = as_log(tastes(0, 3200), timestamp=np.arange(3200) / 400)
    log = pd.concat([earlier, later[: len(earlier)]])
    result = simcore.compute(log, **QUICK)
    assert result.figures() == ["overlap", "chance", "log10_p"]
    assert all(words in caplog.text for words in ("self-check failed", "the later half showed", "changed its nature"))
    with pytest.raises(simcore.InputError, match="cannot rank jac: the self-check failed"):
        simcore.compute(log, rank_by="expected", **QUICK)


def test_stability_keeps_groups_whole():
    options = {"measures": "jac", "eta": 0.5, "repeats": 1, "null_models": "none"}
    plain, grouped = (simcore.stability(BASKETS, **options, groups=groups) for groups in (None, "household"))
    assert grouped[0]["recurrence"] < plain[0]["recurrence"] / 2
    assert grouped[0]["rho"] == plain[0]["rho"]
    assert "new groups" in grouped.answers[2].short


@pytest.mark.parametrize(
    ("links", "options", "message"),
    [
        (BASKETS, {"groups": "house"}, "no column 'house'"),
        (BASKETS.assign(shelf=BASKETS["item"] % 7), {"groups": "shelf"}, "in two groups"),
        (BASKETS, {"groups": {"nobody": 1}}, "none of the users"),
        (BASKETS, {"groups": BASKETS.household}, "a value for each row"),
        (BASKETS, {"groups": [1, 2]}, "dict or Series"),
        (BASKETS, {"groups": "household", "one_mode": True}, "no groups"),
        (BASKETS, {"groups": "household", "split": "time"}, "would cut them"),
        (BASKETS, {"groups": "household", "resamples": 0}, "applies to"),
        (BASKETS, {"split": "users", "resamples": 0}, "applies to"),
        (BASKETS, {"split": "time"}, "no times"),
        (tastes(0, 50, 20), {"groups": "household"}, "Give a file"),
    ],
)
def test_refusals(links, options, message):
    with pytest.raises(simcore.InputError, match=message):
        simcore.compute(links, **QUICK | options)


def test_too_few_groups_get_no_forecasts(caplog):
    result = simcore.compute(BASKETS.assign(household=BASKETS.household % 9), groups="household", **QUICK)
    assert "confidence" not in result.figures()
    assert "it takes 40 groups" in caplog.text


def test_the_paragraph_of_methods_has_the_figures_of_the_run():
    result = simcore.compute(households(0, 1500, 60), groups="household", fdr=0.3, shrinkage=2, **QUICK)
    text, facts = simcore.info(result)["methods"], result.provenance
    check = json.loads(facts["trust"])["jac"]["check"]
    counts = (f"{facts[name]:,}" for name in ("users", "groups", "links", "fdr_pairs"))
    assert all(part in text for part in (*counts, "Jaccard", "rate at 0.3", "(c + 2)", f"{check['observed']:.1%}"))
    text = simcore.info(simcore.compute(PAST, measures="jac", since=2, duplicates="sum", exclude=[1, 2]))["methods"]
    assert all(part in text for part in ("from 2 on", "the sum of", "2 objects were not"))
    assert "configuration model" not in text
