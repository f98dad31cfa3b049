"""`evaluate` and `advise` score the lists that `recommend` gives on the training rows, and test rows have no say."""

import shlex
from collections import defaultdict

import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import simcore
from simcore.advice.evaluator import TEST_FIGURES
from simcore.cli.main import run
from simcore.data.ids import Ids
from simcore.recommender.baselines import BASELINES
from simcore_fallback.sampling import draw_uniforms, hash_ids, make_key

ROWS, TRAINING_ROWS, LENGTH = 500, 400, 4
SHARE = 1 - TRAINING_ROWS / ROWS


seeds = st.integers(0, 10**6)
input_options = st.fixed_dictionaries(
    {},
    optional={
        "min_rating": st.sampled_from([2, 3]),
        "min_user_degree": st.sampled_from([2, 3]),
        "min_object_degree": st.sampled_from([2, 3]),
        "max_user_degree": st.just(16),
        "duplicates": st.sampled_from(["sum", "max"]),
        "include_seen": st.booleans(),
    },
)
shapes = st.sampled_from([{}, {}, {"transpose": True}, {"one_mode": True}])
models = st.sampled_from(
    [
        ("cn", {}),
        ("md", {"power": 0.5}),
        ("jac", {"top_k": 3}),
        ("llr", {}),
        ("npmi", {"shrinkage": 2}),
        ("cos", {"weighting": "bm25"}),
        ("pa", {}),
        ("ease:lambda=5", {}),
        ("sal", {"filter": "similarity"}),
        ("ra", {"filter": "stability"}),
        ("md", {"trend": 40, "trend_power": 0.5, "history_half_life": 100}),
        ("jac", {"trend": "0.01h", "top_k": 2, "fill": True}),
        ("ease:lambda=5", {"history_half_life": 50, "repeat_weight": 0.4}),
    ]
)


def random_log(seed, new_ids="late"):
    """Timed ratings with repeats and tastes. The latest rows bring new users and objects, whose ids are no numbers."""
    random = np.random.default_rng(seed)
    users = random.integers(0, 45, ROWS)
    objects = (users % 3 * 15 + random.geometric(0.13, ROWS)) % 60
    objects[objects == users] = 60  # in a one-mode network, such a row would be no link
    log = pd.DataFrame({"user": users, "item": objects}).astype(str)
    for column in ("user", "item"):
        late = random.integers(TRAINING_ROWS, ROWS, 12)
        log.loc[late, column] = [f"{new_ids} {column} {row % 9}" for row in late]
    return log.assign(rating=random.integers(1, 6, ROWS), timestamp=1_600_000_000 + np.arange(ROWS))


def links_of(rows, options):
    """Pairs of ids with their merged ratings."""
    shape = {name: options[name] for name in options.keys() & {"transpose", "one_mode", "duplicates"}}
    network = simcore.read(rows, **shape)
    pairs = zip(network.link_users().tolist(), network.link_objects.tolist(), strict=True)
    return {(network.users[u], network.objects[b]): r for (u, b), r in zip(pairs, network.ratings, strict=True)}


def keeps_links(rows, options):
    """Limits on degrees can remove every link, and then there is nothing to compare."""
    try:
        simcore.read(rows, **{name: value for name, value in options.items() if name != "include_seen"})
    except simcore.InputError as error:
        assert "No link is left" in error.message
        return False
    return True


def figures_by_definition(lists, training, test, options):
    seen = set() if options.get("include_seen") else set(links_of(training, options))
    wanted, listed = defaultdict(set), defaultdict(list)
    for pair, rating in links_of(test, options).items():
        if rating >= options.get("min_rating", 0) and pair not in seen:
            wanted[pair[0]].add(pair[1])
    for row in lists:
        listed[row["user"]].append(row["object"])
    discounts = 1 / np.log2(np.arange(LENGTH) + 2)
    hits = {user: [place for place, each in enumerate(listed[user]) if each in wanted[user]] for user in wanted}
    catalogue = {pair[1] for rows in (training, test) for pair in links_of(rows, options)}
    return {
        "precision": sum(map(len, hits.values())) / (LENGTH * len(wanted)),
        "recall": sum(map(len, hits.values())) / sum(map(len, wanted.values())),
        "ndcg": np.mean([discounts[hits[user]].sum() / discounts[: len(wanted[user])].sum() for user in wanted]),
        "coverage": len({each for user in wanted for each in listed[user]}) / len(catalogue),
    }


def is_held_out_at_random(log, options):
    """By the documented hash of the two ids."""
    sides = ("item", "user") if options.get("transpose") else ("user", "item")
    hashes = [hash_ids(*Ids.of(log[side]).packed) for side in sides]
    return draw_uniforms(make_key(0, 0, 2), *hashes, options.get("one_mode", False)) > 1 - SHARE


def split_log(log, split, options):
    """The training rows, the test rows, and the arguments that make a command split the log so."""
    held_out = np.arange(ROWS) >= TRAINING_ROWS if split in ("time", "later") else is_held_out_at_random(log, options)
    training, test = log[~held_out], log[held_out]
    arguments = {
        "time": {"input": log, "split": "time"},
        "random": {"input": log, "split": "random"},
        "later": {"input": training, "test": test},
        "subset": {"input": log, "test": test},
    }
    return training, test, arguments[split] | {"test_share": SHARE, "length": LENGTH}


def everyone(test, settings, options):
    """With `fill`, the new users get lists too, if they are asked for."""
    return {"users": sorted({user for user, _ in links_of(test, options)})} if settings.get("fill") else {}


SPLITS = ["time", "random", "later", "subset"]


@pytest.mark.parametrize("split", SPLITS)
@settings(max_examples=30)
@given(seeds, input_options, shapes, models)
def test_evaluate_scores_the_lists_of_recommend(split, seed, options, shape, model):
    (measure, controls), options = model, options | shape
    options |= {"include_seen": True} if "repeat_weight" in controls else {}
    training, test, arguments = split_log(random_log(seed), split, options)
    assume(keeps_links(training, options))
    rows = simcore.evaluate(measures=measure, repeats=1, **arguments, **controls, **options)
    lists = simcore.recommend(
        training, measure, length=LENGTH, reasons=0, **everyone(test, controls, options), **controls, **options
    )
    expected = figures_by_definition(lists, training, test, options)
    found = next(row for row in rows if row["measure"] not in BASELINES)
    assert {name: found[name] for name in expected} == pytest.approx(expected)


@pytest.mark.parametrize("split", SPLITS)
@settings(max_examples=4)
@given(seeds, input_options, shapes)
def test_advise_scores_the_lists_of_its_command(tmp_path, split, seed, options, shape):
    options = options | shape
    training, test, arguments = split_log(random_log(seed), split, options)
    try:
        pick = simcore.advise(measures="llr,ease", **arguments, **options)[0]
    except simcore.InputError as error:  # the filters can leave nothing to find
        assume(not error.message.startswith(("No candidate finds", "No link is left")))
        raise
    training.to_csv(tmp_path / "training.csv", index=False)
    users = [f"--users={','.join(each)}" for each in everyone(test, pick, options).values()]
    words = [str(tmp_path / "training.csv") if word == "INPUT" else word for word in shlex.split(pick["command"])]
    assert run([*words[1:], f"--output={tmp_path / 'lists.csv'}", "--force", *users]) == 0
    lists = pd.read_csv(tmp_path / "lists.csv", dtype=str).to_dict("records")
    expected = figures_by_definition(lists, training, test, options)
    assert {name: pick[name] for name in expected} == pytest.approx(expected)


@pytest.mark.parametrize("split", SPLITS)
@settings(max_examples=4)
@given(seeds, input_options, shapes)
def test_changing_only_the_test_rows_never_changes_the_pick(split, seed, options, shape):
    options, log, other = options | shape, random_log(seed), random_log(seed + 1, "other")
    training = split_log(log, split, options)[0]
    changed = pd.concat([training, split_log(other, split, options)[1].iloc[::-1]], ignore_index=True)
    advice = []
    for rows in (log, changed):
        table = simcore.advise(measures="llr,ease", **split_log(rows, split, options)[2], **options)
        advice.append([{name: row[name] for name in row.keys() - TEST_FIGURES} for row in table])
    assert advice[0] == advice[1]
