"""Weighting, shrinkage, thresholds, chosen rows, columns and pairs, and a user's own measure."""

import math
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import simcore
from simcore_fallback import dense
from tests.networks import (
    ENGINES,
    EVERY_MEASURE,
    SHAPES,
    T,
    assert_close,
    computed,
    networks,
    random_network,
    reference,
    resources,
    tuned,
    tunings,
    written,
)

controls = st.fixed_dictionaries(
    {},
    optional={
        "weighting": st.sampled_from(["tfidf", "bm25"]),
        "shrinkage": st.sampled_from([0.5, 20]),
        "min_overlap": st.integers(1, 4),
        "min_score": st.sampled_from([-0.3137, 0.0123457, 0.3137, 7.77]),
    },
)
measures = st.sampled_from([*EVERY_MEASURE, "pa", "pa", "cos"])
engines = st.sampled_from(["numba", "numba", "numpy"])
unsigned = networks(ratings=["stars", "real", "gaps"], shapes=SHAPES[:9])
cuts = st.sampled_from([None, 1, 4])


def cut(matrix, k):
    return matrix if k is None else dense.keep_top_k(matrix, k)


@settings(max_examples=200)
@given(unsigned, measures, controls, engines, cuts, resources(), tunings())
def test_controls_equal_the_reference_and_act_before_the_cut(network, measure, controls, engine, k, resources, tuning):
    options = {"dtype": "float64", "engine": engine, **controls}
    with tuned(tuning):
        full = computed(network, measure, **options, **resources)
        np.testing.assert_array_equal(computed(network, measure, top_k=k, **options, **resources), cut(full, k))
    assert_close(full, reference(network, measure, **controls), measure)


@settings(max_examples=120)
@given(unsigned, measures, controls, engines, cuts, tunings(), st.integers(0, 99))
def test_chosen_rows_and_columns_keep_their_scores(network, measure, controls, engine, k, tuning, seed):
    rng, count = np.random.default_rng(seed), len(network.objects)
    rows, columns = rng.integers(0, count, 5), rng.integers(0, count, 1 + seed)
    full = computed(network, measure, engine=engine, **controls) * np.isin(np.arange(count), columns)
    with tuned(tuning):
        found = computed(network, measure, engine=engine, rows=rows, columns=columns, top_k=k, **controls)
    np.testing.assert_array_equal(found, cut(full, k)[rows])


@settings(max_examples=120)
@given(unsigned, measures, controls, engines, cuts, resources(), tunings(), st.integers(0, 99))
def test_given_pairs_keep_their_scores(network, measure, controls, engine, k, resources, tuning, seed):
    count = len(network.objects)
    pairs = np.random.default_rng(seed).integers(0, count, (1 + 3 * seed, 2))
    wanted = np.zeros((count, count), bool)
    wanted[tuple(pairs.T)] = True
    with tuned(tuning):
        found = computed(network, measure, engine=engine, pairs=pairs, top_k=k, **controls, **resources)
    np.testing.assert_array_equal(found, cut(computed(network, measure, engine=engine, **controls) * wanted, k))


@settings(max_examples=40)
@given(unsigned, controls, cuts, st.sampled_from(["rows", "columns", "pairs", "resamples"]))
def test_every_control_is_recorded_and_verified(tmp_path_factory, network, controls, k, chosen):
    path, last = tmp_path_factory.mktemp("controls") / "out.h5", len(network.objects) - 1
    value = {"rows": [0, last], "columns": [0, last], "pairs": [(0, last), (last, 0)], "resamples": 3}[chosen]
    k = k or (2 if chosen == "resamples" else None)
    simcore.compute(network, path, ["all", "npmi"], top_k=k, **controls, **{chosen: value})
    assert controls.items() <= simcore.info(path)["provenance"].items()
    assert simcore.verify(path, network, sample=3).ok


def test_what_was_not_computed_never_reads_as_nothing(tmp_path):
    links = written(tmp_path, T)
    (tmp_path / "pairs.csv").write_text("source,target\na,b\na,e\n")
    (tmp_path / "rows.txt").write_text("a\n")
    for number, options in enumerate([{"rows_file": tmp_path / "rows.txt"}, {"pairs": tmp_path / "pairs.csv"}]):
        simcore.compute(links, tmp_path / f"{number}.h5", "jac", **options)
        with simcore.open(tmp_path / f"{number}.h5") as result:
            assert result.pair("a", "b") == pytest.approx(0.4)
            assert result.pair("a", "e") == 0
            assert result.pair("a", "c") == (None if "pairs" in options else pytest.approx(0.4))
            with pytest.raises(simcore.InputError, match="not computed"):
                result.neighbors("b")


def test_one_run_holds_several_settings_under_any_of_their_names(tmp_path):
    names = "Jaccard,dice,cosine,pearson,probs,heats,hybrid:lambda=0.20,hybrid,rp3beta:beta=1e-1,jac"
    simcore.compute(written(tmp_path, T), tmp_path / "t.h5", names)
    with simcore.open(tmp_path / "t.h5") as result:
        keys = "jac,sor,cos,pc,md,hc,hybrid:lambda=0.2,hybrid:lambda=0.5,rp3beta:alpha=1:beta=0.1"
        assert result.measures == keys.split(",")
        assert result.neighbors("a", "probs") == result.neighbors("a", "md")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"measure": "hybrid:lambda=2"}, "from 0 to 1"),
        ({"measure": "hybrid:lambda=nan"}, "from 0 to 1"),
        ({"measure": "hybrid:lambda="}, "from 0 to 1"),
        ({"measure": "rp3beta:gamma=1"}, r"alpha \(from 0 to 5\)"),
        ({"measure": "jac:alpha=1"}, "no parameters"),
        ({"measure": 3}, "function"),
        ({"shrinkage": -1}, "from 0"),
        ({"min_overlap": 1.5}, "whole number"),
        ({"min_score": math.nan}, "number"),
        ({"weighting": "tf-idf"}, "Did you mean 'tfidf'"),
        ({"top_k": 0}, "from 1"),
        ({"top_k": True}, "from 1"),
        ({"topk": 3}, "Did you mean 'top_k'"),
        ({"rows": "0,nobody"}, "'nobody'"),
        ({"rows": []}, "no id"),
        ({"pairs": [1, 2]}, "no pairs"),
        ({"pairs": ("12", "13")}, "no pairs"),
        ({"pairs": [(1, 2), (3,)]}, "no pairs"),
        ({"pairs": [(0, 1)], "rows": [0]}, "Leave out"),
        ({"measure": "cos", "weighting": "bm25"}, "0 or more"),
    ],
)
def test_a_bad_setting_is_told_its_range(options, message):
    with pytest.raises(simcore.InputError, match=message):
        simcore.similarity(random_network(0, ratings="signed"), **options)


@pytest.mark.parametrize("options", [{}, {"top_k": 3}, {"layout": "dense"}, {"memory": "20kB"}])
def test_several_matrices_in_memory_are_each_their_own(options):
    network = random_network(0)
    matrices = simcore.similarity(network, "all", **options)
    for key, matrix in matrices.items():
        assert abs(matrix - simcore.similarity(network, key, **options)).max() == 0
    if "layout" not in options:
        assert not np.shares_memory(matrices["cn"].indices, matrices["jac"].indices)
    assert list(simcore.similarity(network, ["jaccard"])) == ["jac"]


def lopsided(c, ka, kb):
    return c / (ka + 2 * kb)


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize(
    "function",
    [
        lambda c, ka, kb: c / (ka + 2 * kb),
        lambda c, ka, kb: np.exp(math.log(c) - np.log(ka + 2 * kb)),
        lambda c, ka, kb: float(Fraction(lopsided(c, ka, kb))),  # Numba cannot compile this
    ],
)
def test_an_own_function_is_a_measure(tmp_path, engine, function):
    network = random_network(2, 30, 12)
    c, degrees = computed(network, "cn", dtype="float64"), network.object_degrees
    expected = c / np.maximum(degrees[:, None] + 2 * degrees, 1) * c / (c + 3)
    simcore.compute(network, tmp_path / "own.h5", ["cn", {"mine": function}], engine=engine, shrinkage=3)
    with simcore.open(tmp_path / "own.h5") as result:
        np.testing.assert_allclose(result.matrix("mine").toarray(), expected, rtol=2e-6)
    assert simcore.verify(tmp_path / "own.h5", network, measures={"mine": function})
    assert not simcore.verify(tmp_path / "own.h5", network, measures={"mine": lambda c, ka, kb: c})


@pytest.mark.parametrize("engine", ENGINES)
def test_an_own_function_never_fails_in_silence(engine):
    def fussy(c, ka, kb):
        if c == 1:
            raise ValueError
        return c

    network = random_network(2, 30, 12)
    with pytest.raises(simcore.InputError, match="fussy"):
        simcore.similarity(network, fussy, engine=engine, top_k=2)
    c = computed(network, "cn")
    found = computed(network, lambda c, ka, kb: 1 / (c - 1), engine=engine)
    np.testing.assert_allclose(found, np.where(c > 1, 1 / np.maximum(c - 1, 1), 0), rtol=1e-6)


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("weighting", ["tfidf", "bm25"])
def test_weights_are_as_the_manual_defines_them(engine, weighting):
    ratings = np.array([[5, 3, 0, 0, 0, 0], [4, 1, 2, 0, 0, 0], [0, 0, 1, 2, 0, 0], [7, 0, 0, 0, 1, 1.0]])
    idf, totals = np.log(6 / (1 + (ratings > 0).sum(axis=1, keepdims=True))), ratings.sum(axis=0)
    damped = ratings * 2.2 / (ratings + 1.2 * (0.25 + 0.75 * totals / totals.mean()))
    weights = idf * (damped if weighting == "bm25" else np.sqrt(ratings))
    found = computed(ratings, "dot", weighting=weighting, dtype="float64", engine=engine)
    np.testing.assert_allclose(found, weights.T @ weights * (1 - np.eye(6)), 1e-12)


@pytest.mark.parametrize("engine", ENGINES)
def test_a_score_or_overlap_at_the_threshold_is_kept(engine):
    network = random_network(2)
    shared = computed(network, "cn", dtype="float64")
    for option in ("min_score", "min_overlap"):
        found = computed(network, "cn", dtype="float64", engine=engine, **{option: 3})
        np.testing.assert_array_equal(found, shared * (shared >= 3))
    assert (shared == 3).any()
