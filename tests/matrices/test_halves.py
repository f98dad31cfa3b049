"""Products of ratings in half steps are summed as integers, which must change no bit."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import simcore
from simcore.engines.arrangement import TUNING
from tests.networks import computed, networks, tuned

ALWAYS, NEVER = (replace(TUNING, sweep_share=0, halves_share=share) for share in (-1, 1))


@settings(max_examples=40)
@given(networks(), st.sampled_from([1, 0.5, 0.25, 12.5, 13, -32, 1e30]), st.sampled_from([0, 1e9]))
def test_any_scale_of_ratings_gives_the_same_bits(network, scale, narrow_links):
    network, found = replace(network, ratings=network.ratings * scale), []
    for tuning in (ALWAYS, NEVER):
        with tuned(replace(tuning, narrow_links=narrow_links)):
            found.append(computed(network, "dot", dtype="float64"))
    assert found[0].tobytes() == found[1].tobytes()


@pytest.mark.parametrize("users", [2**31 // 127**2, 2**31 // 127**2 + 1])
@pytest.mark.parametrize("other", [63.5, -63.5, -64])
def test_no_sum_overflows(users, other):
    with tuned(ALWAYS):
        found = simcore.similarity(np.tile([63.5, other], (users, 1)), "dot", dtype="float64")
    assert found[0, 1] == found[1, 0] == users * 63.5 * other
