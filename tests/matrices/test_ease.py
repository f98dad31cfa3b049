"""ease against its dense reference, wherever a measure can stand."""

import logging

import numpy as np
import pytest
import scipy.sparse
from hypothesis import given, settings
from hypothesis import strategies as st

import simcore
from simcore.catalog.specs import parse_spec
from simcore.engine.ease_solution import check_ease_memory, get_solution
from simcore.engine.sample_comparison import SampleComparison
from simcore.engine.score_spec import ScoreSpec
from simcore.engine.similarity import Engine
from simcore.errors import InputError
from simcore.options.records import Controls, Resources
from simcore.sampling.splits import Splitter
from simcore_fallback import dense
from simcore_fallback.dense import compute_stability
from tests.networks import ENGINES, SHAPES, computed, networks, random_network, reference, tables_of

NETWORK = random_network(2, 120, 50, 0.15)
eases = st.builds(
    "ease:lambda={}:objects={}{}".format,
    st.sampled_from([0.5, 10, 500]),
    st.sampled_from([1, 7, 280, 10000]),
    st.sampled_from(["", "", ":alpha=0.5", ":beta=0.2:gamma=0.1"]),
)
controls = st.sampled_from([{}, {}, {"shrinkage": 0.5}, {"min_overlap": 2}, {"min_score": 0.00123}])


def test_it_is_each_object_regressed_on_the_others():
    links = tables_of(NETWORK)[0].astype(float)
    found = computed(NETWORK, "ease:lambda=7", dtype="float64")
    for target in range(links.shape[1]):
        others = np.delete(links, target, axis=1)
        fitted = np.linalg.solve(others.T @ others + 7 * np.eye(others.shape[1]), others.T @ links[:, target])
        np.testing.assert_allclose(found[:, target], np.insert(fitted, target, 0), atol=1e-13)


@settings(max_examples=40)
@given(networks(), eases, controls, st.sampled_from(["sparse", "dense"]), st.sampled_from([*ENGINES, "numba"]))
def test_it_equals_the_reference(network, measure, controls, layout, engine):
    found = computed(network, measure, dtype="float64", layout=layout, engine=engine, **controls)
    np.testing.assert_allclose(found, reference(network, measure, **controls), rtol=0, atol=1e-10)


@pytest.mark.parametrize("measure", ["ease:lambda=5", "ease:lambda=5:alpha=0.7:objects=900"])
def test_few_users_take_the_short_way_to_the_same_scores(measure):
    network = random_network(4, 300, 1400, 0.015)
    solution = get_solution(network, parse_spec(measure))
    assert solution.operations < len(solution.objects) ** 3
    np.testing.assert_allclose(computed(network, measure, dtype="float64"), reference(network, measure), 0, 1e-12)


@pytest.mark.parametrize("shape", [(600, 700, 0.1), (200, 1200, 0.02)])
def test_threads_and_budget_change_no_bit(shape):
    network = random_network(5, *shape)
    one = computed(network, "ease", dtype="float64", threads=1, memory="20MB")
    assert computed(network, "ease", dtype="float64", threads=3).tobytes() == one.tobytes()


@settings(max_examples=25)
@given(networks(), eases, controls, st.sampled_from([1, 5, 10**6]))
def test_top_k_rows_columns_and_pairs_are_parts_of_the_matrix(network, measure, controls, k):
    full, ids = computed(network, measure, **controls), list(network.objects)
    allowed = np.arange(len(ids)) % 2 == 0
    some = computed(network, measure, top_k=k, rows=ids[::-3], columns=ids[::2], **controls)
    np.testing.assert_array_equal(some, dense.keep_top_k(full * allowed, k)[::-3])
    wanted = np.random.default_rng(k).random(full.shape) < max(0.02, 1 / len(ids))
    pairs = [(ids[a], ids[b]) for a, b in np.argwhere(wanted)]
    np.testing.assert_array_equal(computed(network, measure, pairs=pairs, **controls), full * wanted)


def test_transposed_rows_are_columns():
    spec, rows = parse_spec("ease:lambda=9:beta=0.3:gamma=0.1"), np.arange(50)
    turned = Engine(NETWORK, ScoreSpec((spec,), transposed=True), Resources()).compute_blocks(rows, None, [spec.key])[
        spec.key
    ]
    np.testing.assert_allclose(turned, reference(NETWORK, spec.key).T, atol=1e-13)


@settings(max_examples=20)
@given(networks(shapes=SHAPES[4:8]), eases, st.sampled_from(["shared", "paper", "all"]), st.sampled_from([0, 2]))
def test_its_stability_is_that_of_the_dense_matrices(network, measure, rule, shrinkage):
    samples, specs = Splitter(network, 0).split_links(network, 0), map(parse_spec, ["pa", measure, "cn"])
    score_spec = ScoreSpec(tuple(specs), Controls(shrinkage=shrinkage))
    for key, found in SampleComparison(samples, score_spec, rule, Resources()).compute_stats()[0].items():
        matrices = [reference(sample, key, shrinkage=shrinkage) for sample in samples]
        expected = compute_stability(matrices, [sample.object_degrees > 0 for sample in samples], rule)
        assert found[:3] == pytest.approx(expected, abs=1e-7)


@pytest.mark.parametrize("options", [{}, {"top_k": 5}, {"layout": "dense"}, {"shrinkage": 3, "dtype": "float64"}])
def test_a_file_holds_it_beside_other_measures_and_verifies(tmp_path, options):
    simcore.compute(NETWORK, tmp_path / "out.h5", "all,ease:lambda=20:objects=30", **options)
    with simcore.open(tmp_path / "out.h5") as result:
        stored = result.matrix("ease:lambda=20:objects=30").toarray()
    np.testing.assert_array_equal(stored, computed(NETWORK, "ease:lambda=20:objects=30", **options))
    assert simcore.verify(tmp_path / "out.h5", NETWORK)


@pytest.mark.parametrize("options", [{}, {"power": 0.5}, {"memory": "150kB"}])
def test_lists_are_sums_of_its_rows(options):
    measure, links = "ease:lambda=20:objects=40:beta=0.2", tables_of(NETWORK)[0]
    matrix = reference(NETWORK, measure)
    scores = np.where(links, 0, links @ (np.sign(matrix) * np.abs(matrix) ** options.get("power", 1)))
    lists = simcore.recommend(NETWORK, measure, length=3, **options)
    np.testing.assert_allclose(lists.scores, -np.sort(-scores)[:, :3].clip(max=0), atol=1e-9)


def test_studies_and_evaluations_take_it(tmp_path):
    study = simcore.stability(NETWORK, tmp_path / "study", "ease:lambda=20,cn", ranking=True, eta=0.5, repeats=1)
    row = next(row for row in study if row["measure"].startswith("ease"))
    assert row["rho"] is not None
    assert row["mean_rank"] is not None
    assert simcore.compare(NETWORK, NETWORK, "ease")[0]["rho"] == pytest.approx(1)
    for options in ({}, {"filter": "similarity"}, {"filter": "stability"}, {"top_k": 5}):
        assert all(row["ndcg"] > 0 for row in simcore.evaluate(NETWORK, "ease", repeats=1, **options))


def test_it_says_what_it_leaves_out_and_refuses_what_does_not_fit(caplog):
    network = random_network(1, 400, 300, 0.5)
    with caplog.at_level(logging.INFO):
        simcore.similarity(network, "ease:objects=100")
    assert f"leaves out {np.count_nonzero(network.object_degrees) - 100}" in caplog.text
    with pytest.raises(InputError, match=r"ease needs .* ease:objects=\d+") as refusal:
        simcore.similarity(network, "ease", memory="1MB")
    simcore.similarity(network, str(refusal.value).split()[-1].rstrip("."), memory="1MB")
    with pytest.raises(InputError, match="whole number"):
        simcore.similarity(network, "ease:objects=2.5")


def test_its_defaults_fit_the_default_memory_even_for_two_samples():
    samples = [simcore.read(scipy.sparse.eye_array(12_000, format="csr")) for _ in range(2)]
    check_ease_memory([get_solution(sample, parse_spec("ease")) for sample in samples], Resources().share(8))
