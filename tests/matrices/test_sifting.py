"""Sifting skips columns, and must never skip one that belongs in the top k."""

from dataclasses import replace

import numpy as np
import pytest
import scipy.sparse
from hypothesis import given, settings
from hypothesis import strategies as st

import simcore
from simcore.catalog.formulas import CATALOGUE
from simcore.engines.arrangement import TUNING
from simcore_fallback import dense
from tests.networks import computed, networks, tuned

SIFTED = [name for name, measure in CATALOGUE.items() if measure.falls_with_degree]
ALWAYS, NEVER = (replace(TUNING, sweep_share=1e6, sift_updates=updates) for updates in (0, 1e6))
controls = st.sampled_from([{}, {}, {"shrinkage": 3}, {"shrinkage": 1e9}, {"min_overlap": 2}, {"min_score": 0.1}])


@pytest.mark.parametrize("measure", SIFTED)
@settings(max_examples=30)
@given(networks(shapes=[(12, 9), (15, 300), (90, 600), (600, 700)]), st.sampled_from([1, 2, 7, 30]), controls)
def test_it_gives_the_cut_of_the_full_matrix(measure, network, k, controls):
    with tuned(ALWAYS):
        found = computed(network, measure, top_k=k, **controls)
    np.testing.assert_array_equal(found, dense.top_k(computed(network, measure, **controls), k))


def both_ways(links, **options):
    found = []
    for tuning in (ALWAYS, NEVER):
        with tuned(tuning):
            found.append(simcore.similarity(links, "sal", top_k=3, threads=1, **options))
    return found


def test_stamps_start_again_when_they_run_out():
    rng = np.random.default_rng(0)
    users, objects = rng.integers(0, 20_000, 300_000), (3000 * rng.random(300_000) ** 2).astype(int)
    sifted, plain = both_ways(scipy.sparse.coo_array((np.ones(len(users)), (users, objects))))
    assert sifted.nnz == 9000 and (sifted != plain).nnz == 0


def test_objects_too_large_to_be_ranked_by_degree():
    degrees = np.array([70_000, 66_000, 69_000, 65_500, 68_000, 65_000, 67_000, 71_000, 65_001, 1])
    sifted, plain = both_ways(np.arange(degrees.max())[:, None] < degrees, rows=[9])
    assert sifted.indices.tolist() == plain.indices.tolist() == [3, 5, 8]
