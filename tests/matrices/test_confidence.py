"""The figures that --resamples stores for each neighbor."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import simcore
from benchmarks.planted import planted_scores
from simcore.options.records import Resources
from simcore.sampling.splits import Splitter
from simcore_fallback import dense
from tests.networks import SHAPES, computed, networks, random_network, reference, resources, tuned, tunings


def stored(path, measure):
    with simcore.open(path) as result:
        return [result.matrix(measure + figure).toarray() for figure in ("", "@overlap", "@confidence", "@spread")]


@settings(max_examples=80)
@given(
    networks(shapes=SHAPES[:9]),
    st.sampled_from(["jac", "cn", "pc", "cos", "hc", "pa", "llr"]),
    st.sampled_from([1, 3, 20]),
    st.sampled_from(["numba", "numba", "numpy"]),
    st.sampled_from([{}, {"shrinkage": 2}, {"min_score": 0.3137}]),
    tunings(),
)
def test_figures_equal_their_definitions(tmp_path_factory, network, measure, k, engine, controls, tuning):
    path = tmp_path_factory.mktemp("confidence") / "out.h5"
    options = {"engine": engine, "dtype": "float64", **controls}
    with tuned(tuning):
        simcore.compute(network, path, measure, top_k=k, resamples=3, seed=7, **options)
    scores, overlap, confidence, spread = stored(path, measure)
    np.testing.assert_array_equal(scores, computed(network, measure, top_k=k, **options))
    stays, normalised = [], []
    for resample in range(3):
        sample = Splitter(network, 7, Resources(engine="numpy")).first(network, resample)
        matrix, linked = computed(sample, measure, **options), np.count_nonzero(sample.object_degrees)
        shift, pairs = measure == "pc", linked * (linked - 1)
        mean = (matrix if shift else np.abs(matrix)).sum() / pairs + shift if pairs else 0
        stays.append(dense.top_k(matrix, k) > 0)
        normalised.append((matrix + shift) / mean if mean > 1e-12 else 0 * matrix)
    listed = scores > 0
    np.testing.assert_array_equal(overlap, reference(network, "cn") * listed)
    np.testing.assert_allclose(confidence, np.mean(stays, axis=0) * listed)
    np.testing.assert_allclose(spread, np.std(normalised, axis=0) * listed, rtol=1e-8, atol=1e-8)


@settings(max_examples=8)
@given(resources())
def test_strips_threads_and_chosen_rows_change_no_bit(tmp_path_factory, resources):
    folder, network = tmp_path_factory.mktemp("bits"), random_network(4)
    options = {"measures": "pc,md,pa", "top_k": 5, "resamples": 3}
    simcore.compute(network, folder / "one.h5", **options)
    simcore.compute(network, folder / "many.h5", **options, **resources)
    simcore.compute(network, folder / "some.h5", rows=[3, 9], **options)
    for measure in ("pc", "md", "pa"):
        one, many, some = (np.array(stored(folder / name, measure)) for name in ("one.h5", "many.h5", "some.h5"))
        np.testing.assert_array_equal(one, many)
        np.testing.assert_array_equal(one[:, [3, 9]], some[:, [3, 9]])


def test_a_pair_that_rests_on_one_user_is_weak(tmp_path):
    simcore.compute(random_network(1, 400, 150, 0.04), tmp_path / "out.h5", "jac,pc", top_k=10, resamples=60)
    for measure in ("jac", "pc"):
        _, overlap, confidence, _ = stored(tmp_path / "out.h5", measure)
        assert confidence[overlap == 1].max() < 0.5 and confidence[overlap == 1].mean() < 0.3
    assert {"overlap", "confidence", "spread"} < simcore.neighbors(tmp_path / "out.h5", "0")[0].keys()


@pytest.mark.parametrize("measure", ["sal", "jac", "cos"])
def test_confidence_tells_planted_neighbors_better_than_the_score(tmp_path, measure):
    for seed in range(2):
        areas = planted_scores(tmp_path, measure, seed)
        assert areas["confidence"] > areas["score"]


@pytest.mark.parametrize("options", [{}, {"top_k": 3, "layout": "dense"}, {"top_k": 3, "pairs": [(0, 1)]}])
def test_resamples_need_a_sparse_top_k(tmp_path, options):
    with pytest.raises(simcore.InputError, match="top_k=K"):
        simcore.compute(random_network(0), tmp_path / "out.h5", resamples=5, **options)
