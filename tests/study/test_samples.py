"""Splits and null models."""

from collections import Counter
from unittest import mock

import networkx
import numpy as np
import pytest
import scipy.stats
from hypothesis import given, settings
from hypothesis import strategies as st

import simcore
from simcore.options.records import Resources
from simcore.sampling import null_models
from simcore.sampling.null_models import make_random_network, reshuffle
from simcore.sampling.splits import Splitter
from tests.networks import ENGINES, networks, random_network, tables_of, written

one_mode = st.builds(
    lambda nodes, density, seed: simcore.read(networkx.gnp_random_graph(nodes, density, seed), one_mode=True),
    st.integers(8, 40),
    st.sampled_from([0.4, 1.0]),
    st.integers(0, 9),
)
any_network = networks() | one_mode


def links_of(network):
    return tables_of(network)[0]


@given(any_network, st.floats(0.001, 0.5), st.integers(0, 2**63 - 1), st.integers(0, 30), st.integers(1, 4))
def test_samples_never_overlap_and_grow_with_eta(network, eta, seed, repeat, threads):
    splitter = Splitter(network, seed)
    small, large = (list(map(links_of, splitter.split_links(network, repeat, share))) for share in (eta, 0.5))
    assert not (large[0] & large[1]).any()
    assert np.array_equal(large[0] | large[1], links_of(network))
    assert all(np.all(part <= whole) for part, whole in zip(small, large, strict=True))
    plain = Splitter(network, seed).split_links(network, repeat, eta)
    np.testing.assert_array_equal(small, list(map(links_of, plain)))
    assert not network.one_mode or all(np.array_equal(part, part.T) for part in small)


@given(networks(), st.floats(0.001, 0.5), st.integers(0, 99), st.integers(0, 30))
def test_a_user_goes_to_a_sample_whole(network, eta, seed, repeat):
    p = np.array([[documented_p(seed, repeat, user)] for user in network.users])
    first, second = map(links_of, Splitter(network, seed).split_users(network, repeat, eta))
    np.testing.assert_array_equal(first, links_of(network) & (p <= eta))
    np.testing.assert_array_equal(second, links_of(network) & (p > 1 - eta))


def documented_p(seed, repeat, user, item=None):
    def mix(x):
        x = (x ^ x >> 30) * 0xBF58476D1CE4E5B9 % 2**64
        x = (x ^ x >> 27) * 0x94D049BB133111EB % 2**64
        return x ^ x >> 31

    def of_id(text):
        x = 0xCBF29CE484222325
        for byte in text.encode():
            x = (x ^ byte) * 0x100000001B3 % 2**64
        return mix(x)

    key = mix((mix(seed) + repeat) % 2**64)
    return (mix((mix(key ^ of_id(user)) + (0 if item is None else of_id(item))) % 2**64) >> 11) / 2**53


@pytest.mark.parametrize("engine", ENGINES)
def test_p_is_the_documented_hash_of_the_ids(tmp_path, engine):
    items = ["é", "007", *map(str, range(60))]
    network = simcore.read(written(tmp_path, ". ".join(f"{user}: {' '.join(items)}" for user in ("ann", "1"))))
    first = Splitter(network, 5).split_links(network, 3, 0.3)[0]
    expected = [[documented_p(5, 3, user, item) <= 0.3 for item in network.objects] for user in network.users]
    np.testing.assert_array_equal(links_of(first), expected)


def test_draws_are_even_and_independent():
    network = simcore.read(np.ones((300, 300)))
    draws = [links_of(Splitter(network, seed).split_links(network, repeat)[0]) for seed in (0, 1) for repeat in (0, 1)]
    draws += [draws[0].T, np.roll(draws[0], 1, 0), np.roll(draws[0], 1, 1)]
    assert np.abs(np.mean(draws, axis=(1, 2)) - 0.5).max() < 0.01
    assert np.abs(np.corrcoef([each.ravel() for each in draws]) - np.eye(7)).max() < 0.02


@given(any_network, st.integers(0, 9))
def test_null_models_keep_what_they_should(network, seed):
    shuffled, random = (draw(network, seed, 0, Resources()) for draw in (reshuffle, make_random_network))
    np.testing.assert_array_equal(shuffled.user_degrees, network.user_degrees)
    np.testing.assert_array_equal(shuffled.object_degrees, network.object_degrees)
    for model in (shuffled, random):
        links = links_of(model)
        assert links.sum() == model.link_count == network.link_count
        assert links.shape == links_of(network).shape
        assert not network.one_mode or (np.array_equal(links, links.T) and not links.diagonal().any())
        if network.ratings is not None:
            np.testing.assert_array_equal(np.sort(model.ratings), np.sort(network.ratings))


def test_null_models_forget_the_structure():
    groups = np.kron(np.eye(10, dtype=bool), np.ones((20, 20), bool))
    network = simcore.read(groups * np.arange(1, 201))
    for model in (reshuffle(network, 0, 0, Resources()), make_random_network(network, 0, 0, Resources())):
        assert links_of(model)[groups].sum() / model.link_count == pytest.approx(0.1, abs=0.02)
        assert abs(np.corrcoef(model.link_objects, model.ratings)[0, 1]) < 0.06
    skewed = random_network(0, 300, 300, 0.05)
    assert make_random_network(skewed, 0, 0, Resources()).object_degrees.std() < skewed.object_degrees.std() / 2


@settings(max_examples=25)
@given(any_network, st.integers(0, 9), st.integers(1, 4), st.sampled_from([7, 1 << 18]))
def test_engines_and_threads_draw_the_same_null_models(network, draw, threads, at_once):
    for model in (reshuffle, make_random_network):
        plain = model(network, 1, draw, Resources(engine="numpy"))
        with (
            mock.patch.object(null_models, "LINKS_AT_ONCE", at_once),
            mock.patch.object(null_models, "LINKS_AT_ONCE", at_once),
        ):
            assert model(network, 1, draw, Resources(threads=threads)).fingerprint == plain.fingerprint


@pytest.mark.parametrize(
    ("network", "count"),
    [
        (simcore.read(np.array([[1, 1, 0, 0], [1, 0, 1, 0], [0, 0, 0, 1]])), 12),
        (simcore.read(networkx.Graph([(0, 1), (1, 2), (2, 3), (4, 5)]), one_mode=True), 18),
    ],
)
def test_every_network_with_these_degrees_is_as_likely(network, count):
    drawn = Counter(reshuffle(network, 0, draw, Resources()).link_objects.tobytes() for draw in range(15 * count))
    assert len(drawn) == count
    assert scipy.stats.chisquare(list(drawn.values())).pvalue > 0.001


def test_a_reshuffle_moves_the_links_of_a_hub_too():
    links = np.random.default_rng(0).random((400, 2000)) < 0.005
    links[0] = np.arange(2000) < 400
    assert links_of(reshuffle(simcore.read(links), 0, 0, Resources()))[0, :400].sum() < 150
