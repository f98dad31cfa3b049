"""What the definitions imply, whatever the network."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import simcore
from simcore.catalog.measures import CATALOGUE
from tests.networks import EVERY_MEASURE, SHAPES, assert_close, computed, network_of, networks, tables_of


def exact(network, measure):
    return computed(network, measure, dtype="float64")


@given(networks())
def test_diffusion_is_conduction_transposed(network):
    np.testing.assert_array_equal(exact(network, "md"), exact(network, "hc").T)


@pytest.mark.parametrize("measure", [name for name, each in CATALOGUE.items() if each.symmetric])
@settings(max_examples=10)
@given(networks())
def test_symmetric_measures_are_symmetric(measure, network):
    matrix = exact(network, measure)
    assert_close(matrix, matrix.T, measure)


@given(networks())
def test_the_normalised_counts_are_ordered(network):
    chain = [exact(network, measure) for measure in ("jac", "hdi", "sor", "sal", "hpi")]
    for lower, upper in zip(chain, [*chain[1:], 1], strict=True):
        assert np.all(lower >= 0)
        assert np.all(lower <= upper * (1 + 1e-9))


@given(networks(), st.sampled_from([-3.0, 0.1, 1e40, 1e-40]))
def test_cosine_of_equal_ratings_is_salton(network, rating):
    links, _ = tables_of(network)
    assert_close(exact(network_of(links, np.full(links.shape, rating)), "cos"), exact(network, "sal"), "cos")


@given(
    networks(),
    st.sampled_from(["cos", "pc", "adjusted-cosine", "npmi", "sal"]),
    st.sampled_from(["float32", "float64"]),
)
def test_bounded_measures_stay_within_one(network, measure, dtype):
    assert np.abs(computed(network, measure, dtype=dtype)).max() <= 1 + 1e-15 * (measure == "npmi")


@given(networks(), st.sampled_from(EVERY_MEASURE), st.randoms(use_true_random=False))
def test_relabelling_only_permutes(network, measure, random):
    links, ratings = tables_of(network)
    rng = np.random.default_rng(random.getrandbits(32))
    users, objects = (rng.permutation(count) for count in links.shape)
    relabelled = network_of(links[users][:, objects], ratings[users][:, objects])
    assert_close(exact(relabelled, measure), exact(network, measure)[objects][:, objects], measure)


@settings(max_examples=15)
@given(networks(ratings=["real"], shapes=SHAPES[2:7]), st.sampled_from(["pc", "aa", "jac"]), st.integers(0, 99))
def test_the_order_of_rows_changes_nothing(tmp_path_factory, network, measure, seed):
    links = zip(network.link_users(), network.link_objects, network.ratings, strict=True)
    lines = [f"u{user},i{item},{rating}" for user, item, rating in links]
    found = []
    for order in (lines, np.random.default_rng(seed).permutation(lines)):
        path = tmp_path_factory.mktemp("rows") / "links.csv"
        path.write_text("\n".join(["user,item,rating", *order]))
        found.append(computed(simcore.read(path), measure, top_k=3, dtype="float64").tobytes())
    assert found[0] == found[1]


@pytest.mark.parametrize(
    ("special", "plain"),
    [
        ("hybrid:lambda=1", "md"),
        ("hybrid:lambda=0", "hc"),
        ("p3alpha", "md"),
        ("p3alpha:alpha=0", "cn"),
        ("rp3beta:alpha=0.7:beta=0", "p3alpha:alpha=0.7"),
        ("asymmetric-cosine", "sal"),
        ("tversky", "jac"),
        ("tversky:alpha=0.5:beta=0.5", "sor"),
    ],
)
@settings(max_examples=8)
@given(networks())
def test_further_measures_contain_the_plain_ones(special, plain, network):
    assert_close(exact(network, special), exact(network, plain), plain)


@given(networks())
def test_association_measures_agree_on_the_sign(network):
    lift = exact(network, "lift")
    np.testing.assert_allclose(lift, len(network.users) * exact(network, "lhn"))
    assert np.all((exact(network, "llr") < 0) == ((lift < 1) & (lift > 0)))
    assert np.all((exact(network, "npmi") < 0) == ((lift < 1) & (lift > 0)))
