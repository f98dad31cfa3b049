"""Small inputs on which similarity tools are known to go wrong."""

import numpy as np
import pytest
import scipy.sparse

import simcore
from tests.networks import ENGINES, THE_FIFTEEN, T, computed, network_of, random_network, written

# fmt: off
TABLE = {
    (0, 1): [.473523, -.447214, 2, .577350, .4, .571429, .666667, .5, .166667, 2.352934, .833333, 12,
             .208333, .277778, .092593],
    (1, 0): [.473523, -.447214, 2, .577350, .4, .571429, .666667, .5, .166667, 2.352934, .833333, 12,
             .277778, .208333, .052083],
    (0, 3): [.147442, 0, 1, .5, .25, .4, 1, .25, .25, .910239, .333333, 4, .083333, .333333, .333333],
    (0, 4): [0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 4, 0, 0, 0],
}
# fmt: on

pytestmark = pytest.mark.parametrize("engine", ENGINES)


def test_the_worked_network(tmp_path, engine):
    simcore.compute(written(tmp_path, T), tmp_path / "t.h5", engine=engine)
    with simcore.open(tmp_path / "t.h5") as result:
        assert result.measures == THE_FIFTEEN
        matrices = np.stack([result.matrix(measure).toarray() for measure in THE_FIFTEEN], axis=-1)
    assert np.isfinite(matrices).all()
    assert not matrices.diagonal().any()
    for pair, values in TABLE.items():
        np.testing.assert_allclose(matrices[pair], values, atol=1e-6)


@pytest.mark.parametrize("kind", [bool, np.int8, np.uint8, np.float32])
@pytest.mark.parametrize("users", [247, 248, 249, 256, 300, 70_000])
def test_narrow_types_do_not_wrap(engine, kind, users):
    links = np.ones((users, 2), kind)
    assert computed(links, "cn", engine=engine)[0, 1] == users
    assert computed(scipy.sparse.coo_array(links), "cn", engine=engine, top_k=1)[0, 1] == users
    assert computed(links, "pa", engine=engine, dtype="float64")[0, 1] == users**2


def test_many_objects_need_no_dense_matrix(engine):
    count = 100_000 if engine == "numba" else 10_000
    links = scipy.sparse.csr_array((np.ones(count), (np.arange(count) // 2, np.arange(count))))
    matrix = simcore.similarity(links, "cn", memory="20MB", max_size="20MB", engine=engine)
    np.testing.assert_array_equal(matrix.indices, np.arange(count) ^ 1)


def test_nothing_is_allocated_by_k(tmp_path, engine):
    network = simcore.read(written(tmp_path, T))
    assert simcore.similarity(network, "cn", top_k=10**9, engine=engine).nnz == 10
    assert simcore.similarity(network, "pa", top_k=2**62, engine=engine).nnz == 20


def test_no_self_and_no_padding_among_neighbors(tmp_path, engine):
    simcore.compute(written(tmp_path, T), tmp_path / "t.h5", "jac", top_k=1, engine=engine)
    assert simcore.neighbors(tmp_path / "t.h5", "b") == [{"object": "c", "score": 0.5}]
    assert simcore.neighbors(tmp_path / "t.h5", "e") == []


@pytest.mark.parametrize(
    ("text", "measure", "value"),
    [
        ("u1: a=0.1 b=1. u2: a=0.1 b=2. u3: a=0.1. u4: b=4", "pc", 0),
        ("u1: a=0.1 b=0.1. u2: a=0.7 b=0.7. u3: a=3.3 b=3.3", "pc", 1),
        ("u1: a=0 b=2. u2: c=1", "cos", 0),
        ("u1: a=0 b=2. u2: c=1", "cn", 1),
        ("u1: a=0 b=1. u2: c=1", "cn", 0),  # among zeros and ones, a 0 is no link
        ("u1: a=1 b=-1", "cos", -1),
        (T + ". u1: a=2", "cn", 2),
        (T + ". u1: a=2", "dot", 3.5 * 3 + 4),
        ("u1: a=3 b=4. u2: a= b=3", "cn", 2),
        ("u1: a=3 b=4. u2: a= b=3", "cos", 0.8),
        ("u1: a=1 b=1. u2: a=3 b=3. u3: a= b=2. u4: a=2 b=", "pc", 1),
    ],
)
def test_edge_values(tmp_path, engine, text, measure, value):
    found = computed(simcore.read(written(tmp_path, text)), measure, engine=engine, dtype="float64")[0, 1]
    assert found == pytest.approx(value, rel=1e-12, abs=0)
    assert measure != "pc" or abs(found) <= 1


@pytest.mark.parametrize("rating", [0.1, 4.7, 1e9 / 3])
def test_means_are_exact_at_a_high_degree(engine, rating):
    ratings = np.stack([np.full(400_000, rating), 1.0 + np.arange(400_000) % 5], axis=1)
    ratings[:7, 0] = 0
    assert not computed(ratings, "pc", engine=engine).any()


@pytest.mark.parametrize("top_k", [None, 3])
@pytest.mark.parametrize("measure", THE_FIFTEEN)
def test_empty_objects_change_nothing(engine, measure, top_k):
    ratings = np.random.default_rng(0).integers(0, 4, (9, 6))
    padded = np.insert(ratings, [0, 3, 6], 0, axis=1)
    expected = computed(ratings, measure, engine=engine, top_k=top_k)
    expected = np.insert(np.insert(expected, [0, 3, 6], 0, axis=0), [0, 3, 6], 0, axis=1)
    np.testing.assert_array_equal(computed(padded, measure, engine=engine, top_k=top_k), expected)


@pytest.mark.parametrize("top_k", [None, 3])
@pytest.mark.parametrize("measure", THE_FIFTEEN)
def test_a_matrix_without_links_gives_an_empty_one(engine, measure, top_k):
    assert simcore.similarity(np.zeros((3, 4)), measure, engine=engine, top_k=top_k).nnz == 0


def test_the_callers_matrix_is_untouched(engine):
    arrays = (
        np.array([2.0, 0, 1, 3, 1, 1]),
        np.array([2, 1, 0, 1, 0, 0], np.int32),
        np.array([0, 3, 6], np.int32),
    )
    before = [array.copy() for array in arrays]
    for array in arrays:
        array.flags.writeable = False
    matrix = scipy.sparse.csr_array(arrays, shape=(2, 3))
    np.testing.assert_array_equal(computed(matrix, "dot", engine=engine), [[0, 6, 2], [6, 0, 0], [2, 0, 0]])
    for array, original in zip((matrix.data, matrix.indices, matrix.indptr), before, strict=True):
        np.testing.assert_array_equal(array, original)


def test_ids_stay_text(tmp_path, engine):
    ids = ["007", "7", "NA", "1e3", str(2**53), str(2**53 + 1)]
    simcore.compute(written(tmp_path, "u: " + " ".join(ids)), tmp_path / "ids.h5", engine=engine)
    for each in ids:
        assert {row["object"] for row in simcore.neighbors(tmp_path / "ids.h5", each)} == set(ids) - {each}


def test_the_published_value_of_the_log_likelihood_ratio(engine):
    links = np.repeat([[True, True], [False, False]], 10, axis=0)
    assert computed(network_of(links), "llr", engine=engine)[0, 1] == pytest.approx(27.72589)


@pytest.mark.parametrize("top_k", [None, 2])
@pytest.mark.parametrize("rating", [1e30, 1e-30])
def test_values_that_float32_cannot_hold_are_refused(engine, rating, top_k):
    ratings = np.full((2, 2), rating)
    with pytest.raises(simcore.InputError, match="float64"):
        simcore.similarity(ratings, "dot", engine=engine, top_k=top_k)
    assert computed(ratings, "dot", engine=engine, dtype="float64")[0, 1] == 2 * rating * rating


@pytest.mark.parametrize("options", [{}, {"layout": "dense"}, {"top_k": 300}])
@pytest.mark.parametrize("measure", ["cn", "pa"])
def test_a_matrix_in_memory_is_guarded(engine, measure, options):
    with pytest.raises(simcore.InputError, match="top_k"):
        simcore.similarity(random_network(0, 50, 400), measure, max_size="50kB", engine=engine, **options)
