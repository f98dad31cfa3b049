"""Both engines face the dense reference, with every fast path forced on and off."""

import itertools

import numpy as np
import pytest
import scipy.sparse
from hypothesis import given, settings
from hypothesis import strategies as st

import simcore
from simcore.kernels.jit.launcher import make_queue
from simcore_fallback import dense
from tests.networks import (
    ENGINES,
    EVERY_MEASURE,
    SHAPES,
    assert_close,
    computed,
    networks,
    random_network,
    reference,
    resources,
    tuned,
    tunings,
)

dtypes = st.sampled_from(["float32", "float64"])
layouts = st.sampled_from(["sparse", "dense"])


@pytest.mark.parametrize("measure", EVERY_MEASURE)
@settings(max_examples=25)
@given(networks(), dtypes, layouts, resources(), tunings())
def test_kernels_equal_the_reference(measure, network, dtype, layout, resources, tuning):
    with tuned(tuning):
        found = computed(network, measure, dtype=dtype, layout=layout, **resources)
    assert found.dtype == dtype
    assert_close(found, reference(network, measure), measure, dtype)


@pytest.mark.parametrize("measure", EVERY_MEASURE)
@settings(max_examples=8)
@given(networks(shapes=SHAPES[:7]), dtypes, layouts, resources())
def test_the_strip_engine_equals_the_reference(measure, network, dtype, layout, resources):
    found = computed(network, measure, dtype=dtype, layout=layout, engine="numpy", **resources)
    assert_close(found, reference(network, measure), measure, dtype)


@pytest.mark.parametrize("measure", EVERY_MEASURE)
@settings(max_examples=20)
@given(networks(), dtypes, st.sampled_from([1, 2, 7, 30, 100, 200, 10**9]), resources(), tunings())
def test_top_k_is_the_cut_of_the_full_matrix(measure, network, dtype, k, resources, tuning):
    with tuned(tuning):
        found = simcore.similarity(network, measure, dtype=dtype, top_k=k, **resources)
    assert np.all(found.data > 0)
    assert all(np.all(np.diff(row) > 0) for row in np.split(found.indices, found.indptr))
    np.testing.assert_array_equal(found.toarray(), dense.keep_top_k(computed(network, measure, dtype=dtype), k))


@settings(max_examples=60)
@given(
    networks(),
    st.lists(st.sampled_from(EVERY_MEASURE[:25]), min_size=2, max_size=5, unique=True),
    st.sampled_from([1, 7, 40, 200]),
    st.booleans(),
    tunings(),
)
def test_measures_that_share_a_top_k_run_are_cut_as_they_are_alone(network, measures, k, some_columns, tuning):
    options = {"columns": list(network.objects)[::2]} if some_columns else {}
    with tuned(tuning):
        found = simcore.similarity(network, measures, top_k=k, **options)
    for measure, matrix in zip(measures, found.values(), strict=True):
        np.testing.assert_array_equal(matrix.toarray(), dense.keep_top_k(computed(network, measure, **options), k))


@given(networks(shapes=SHAPES[:7]), st.sampled_from(EVERY_MEASURE), st.integers(1, 9))
def test_top_k_of_the_strip_engine_is_the_cut_of_its_full_matrix(network, measure, k):
    full = computed(network, measure, engine="numpy")
    np.testing.assert_array_equal(computed(network, measure, engine="numpy", top_k=k), dense.keep_top_k(full, k))


@settings(max_examples=60)
@given(networks(), st.sampled_from(EVERY_MEASURE), resources(), tunings())
def test_threads_budget_and_paths_change_no_bit(network, measure, resources, tuning):
    plain = computed(network, measure, dtype="float64", threads=1)
    with tuned(tuning):
        assert computed(network, measure, dtype="float64", **resources).tobytes() == plain.tobytes()


@pytest.mark.parametrize("measure", ["aa", "pc"])
def test_the_budget_changes_no_bit_of_the_strip_engine(measure):
    network = random_network(1, ratings="real")
    small, large = (computed(network, measure, dtype="float64", engine="numpy", memory=m) for m in ("2kB", "1GB"))
    assert small.tobytes() == large.tobytes()


@pytest.mark.parametrize("engine", ENGINES)
@settings(max_examples=30)
@given(networks(shapes=SHAPES[:8]), dtypes, layouts, st.sampled_from([None, 1, 5, 40]), resources(), tunings())
def test_a_file_of_many_measures_reads_back_as_each_was_computed_alone(
    tmp_path_factory, engine, network, dtype, layout, k, resources, tuning
):
    path = tmp_path_factory.mktemp("result") / "out.h5"
    options = {"dtype": dtype, "layout": layout, "top_k": k, "engine": engine}
    measures = ["all", "llr", "rp3beta"] if engine == "numba" else ["pc", "pa", "md"]
    with tuned(tuning):
        simcore.compute(network, path, measures, **options, **resources)
    with simcore.open(path) as result:
        for key in result.measures:
            np.testing.assert_array_equal(result.matrix(key).toarray(), computed(network, key, **options), key)
    assert simcore.verify(path, network, sample=4)


def test_columns_far_apart_come_out_in_order():
    network = random_network(3, users=30, objects=20_000, density=0.005, ratings=None)
    rows = simcore.similarity(network, "cn")
    table = scipy.sparse.csr_array((np.ones(network.link_count), network.link_objects, network.user_starts))
    expected = (table.T @ table).tocsr()
    expected.setdiag(0)
    expected.eliminate_zeros()
    expected.sort_indices()
    np.testing.assert_array_equal(rows.indices, expected.indices)
    np.testing.assert_array_equal(rows.data, expected.data)


@given(st.lists(st.sampled_from([1, 1, 1, 7, 10**6]), max_size=60), st.integers(1, 40))
def test_batches_cover_the_rows_and_part_the_heavy_ones(costs, batches):
    cuts = make_queue(np.arange(len(costs)), np.array(costs), batches).cuts
    assert cuts[0] == 0
    assert cuts[-1] == len(costs)
    assert np.all(np.diff(cuts) >= 0)
    for first, stop in itertools.pairwise(cuts):
        assert sum(costs[first + 1 : stop]) <= sum(costs) / batches
