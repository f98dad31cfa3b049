"""Matching two partitions, against the same done with sets."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from simcore.clustering.partitions import compare_matches, mark_in_match, match_communities


def draw_partition(seed, size, count):
    labels = np.random.default_rng(seed).integers(-1, count, size)
    return np.where(labels < 0, -1, np.searchsorted(np.unique(labels[labels >= 0]), labels))


def sets_of(labels):
    return [set(np.flatnonzero(labels == label)) for label in range(labels.max() + 1)]


def jaccard(first, second):
    return len(first & second) / len(first | second) if first & second else 0


def best_match(members, others):
    best = max(sets_of(others), key=lambda other: jaccard(members, other), default=set())
    return best if best & members else set()


@given(st.integers(0, 10**6), st.integers(1, 30), st.integers(0, 8))
def test_matches_are_those_of_the_definition(seed, size, count):
    labels, first, second = (draw_partition(seed + step, size, count) for step in range(3))
    own = sets_of(labels)
    matches, other_matches = match_communities(labels, first), match_communities(labels, second)
    assert matches.jaccard == pytest.approx([jaccard(members, best_match(members, first)) for members in own])
    assert compare_matches(first, matches.labels, second, other_matches.labels) == pytest.approx(
        [jaccard(best_match(members, first), best_match(members, second)) for members in own]
    )
    expected = [position in best_match(own[label], first) for position, label in enumerate(labels) if label >= 0]
    assert mark_in_match(labels, matches, first).tolist() == expected
