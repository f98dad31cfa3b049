"""The triangle of popular pairs changes no bit, whichever way it is filled."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import simcore
from simcore.engine import numba_rows
from simcore.engine.bipartite_index import TUNING
from simcore.engine.gram_cache import GramCachePlan
from tests.networks import computed, networks, random_network, tuned

ALWAYS, NEVER = (replace(TUNING, dense_share=0, gram_cache_gain=gain) for gain in (1e9, 0))


def both_ways(network, measure, **options):
    for tuning in (ALWAYS, NEVER):
        with tuned(tuning):
            yield computed(network, measure, dtype="float64", **options).tobytes()


@settings(max_examples=40)
@given(networks(), st.sampled_from([1, 0.5, 0.25, 4.5, 5, -11, 1e40, 1e-40]), st.sampled_from(["dot", "pc"]))
def test_any_scale_of_ratings_gives_the_same_bits(network, scale, measure):
    assert len(set(both_ways(replace(network, ratings=network.ratings * scale), measure))) == 1


@pytest.mark.parametrize("users", [17, 2**31 // 45**2, 2**31 // 45**2 + 1])
@pytest.mark.parametrize("other", [22.5, -22.5, -23])
def test_no_sum_overflows(users, other):
    with tuned(ALWAYS):
        found = simcore.similarity(np.tile([22.5, other], (users, 1)), "dot", dtype="float64")
    assert found[0, 1] == found[1, 0] == users * 22.5 * other


@pytest.mark.parametrize("ratings", ["stars", "gaps", "real"])
@pytest.mark.parametrize(("objects", "width"), [(257, 256), (530, 256), (530, 512), (700, 768)])
@pytest.mark.parametrize("tile_bytes", [700, TUNING.tile_bytes])
def test_rows_inside_and_beyond_the_triangle(monkeypatch, ratings, objects, width, tile_bytes):
    network, measures = (
        random_network(objects, 300, objects, 0.2, ratings),
        ["jac", "aa", "p3alpha:alpha=5", "cos", "pc"],
    )
    with tuned(NEVER):
        expected = simcore.similarity(network, measures, dtype="float64")
    monkeypatch.setattr(numba_rows, "plan_gram_cache", lambda *given: GramCachePlan(width, 0.3))
    with tuned(replace(TUNING, tile_bytes=tile_bytes)):
        found = simcore.similarity(network, measures, dtype="float64", memory="20MB", threads=3)
    for key, matrix in expected.items():
        assert found[key].toarray().tobytes() == matrix.toarray().tobytes(), key
