"""Forecasts the stability of communities and of their members, by logistic regression on evidence from halves.

Halves give two kinds of evidence, and neither is the answer. A community's agreement with its match in a half flatters
it, because the half shares its users. The agreement of its matches in two disjoint halves is honest, but it describes
only half as much data. So the same evidence is gathered one size down, for the communities of a half and from its
quarters. There the other half is a fresh sample, and shows what such evidence is worth.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, logit

from simcore.clustering.partitions import (
    Floats,
    Labels,
    compare_matches,
    count_members,
    mark_in_match,
    match_communities,
)
from simcore.data.csr import Positions

# A network has few communities to learn from, so each fit starts from these weights, which were found on public
# networks. They are for a constant, the two kinds of evidence, and the log of the size or the degree.
_COMMUNITY_PRIOR = np.array([0.0, 0.75, 0.3, 0.15])
_OBJECT_PRIOR = np.array([0.0, 0.5, 0.5, 0.0, 0.0])
_PRIOR_STRENGTH = 2.0
_TYPICAL_SIZE, _TYPICAL_DEGREE = 20, 10
# Shares are moved this far from 0 and 1 before their logit is taken.
_COMMUNITY_MARGIN, _OBJECT_MARGIN = 0.01, 0.05
_NEWTON_STEPS, _MAX_STEP = 25, 1.0
# Of the largest communities, each counts as much as one of this many objects.
_FULL_WEIGHT_SIZE = 20


class ByLevel(NamedTuple):
    """Something for each community, and for each object that is in one: a stability, or a row of features."""

    communities: Floats
    objects: Floats


def gather_evidence(labels: Labels, degrees: Positions, splits: Sequence[Sequence[Labels]], by_time: bool) -> ByLevel:
    """Return the features of a partition, from the partitions of both halves in several splits of its sample."""
    between, within, in_both, in_one = [], [], [], []
    for halves in splits:
        matches = [match_communities(labels, half) for half in halves]
        is_in_match = [mark_in_match(labels, match, half) for match, half in zip(matches, halves, strict=True)]
        between.append(compare_matches(halves[0], matches[0].labels, halves[1], matches[1].labels))
        in_both.append(is_in_match[0] & is_in_match[1])
        for side in (1,) if by_time else (0, 1):  # the later half says more about the next period
            within.append(matches[side].jaccard)
            in_one.append(is_in_match[side])

    def to_logit(shares: Sequence[NDArray[np.floating | np.bool_]], margin: float) -> Floats:
        return np.asarray(logit(margin + (1 - 2 * margin) * np.mean(shares, axis=0)))

    sizes, members = count_members(labels), labels >= 0
    agreement = to_logit(between, _COMMUNITY_MARGIN)
    of_communities = np.ones(len(sizes)), agreement, to_logit(within, _COMMUNITY_MARGIN), np.log(sizes / _TYPICAL_SIZE)
    of_objects = (
        np.ones(members.sum()),
        to_logit(in_both, _OBJECT_MARGIN),
        to_logit(in_one, _OBJECT_MARGIN),
        np.log(degrees[members] / _TYPICAL_DEGREE),
        agreement[labels[members]],
    )
    return ByLevel(np.column_stack(of_communities), np.column_stack(of_objects))


def measure_stability(labels: Labels, fresh: Labels) -> ByLevel:
    """Return how a partition fared in one fresh sample."""
    matches = match_communities(labels, fresh)
    return ByLevel(matches.jaccard, mark_in_match(labels, matches, fresh).astype(np.float64))


def forecast_stability(evidence: ByLevel, examples: Sequence[tuple[Labels, ByLevel, ByLevel]]) -> ByLevel:
    """Return the stabilities that this evidence promises. An example is a partition, its evidence and its outcome."""
    partitions, features, outcomes = zip(*examples, strict=True)
    sizes = np.concatenate([count_members(labels) for labels in partitions])
    features_of, outcomes_of = (ByLevel(*map(np.concatenate, zip(*each, strict=True))) for each in (features, outcomes))
    sample_weights = np.minimum(sizes / _FULL_WEIGHT_SIZE, 1)
    of_communities = _fit(features_of.communities, outcomes_of.communities, sample_weights, _COMMUNITY_PRIOR)
    of_objects = _fit(features_of.objects, outcomes_of.objects, np.ones(len(outcomes_of.objects)), _OBJECT_PRIOR)
    return ByLevel(_predict(evidence.communities, of_communities), _predict(evidence.objects, of_objects))


def _predict(features: Floats, weights: Floats) -> Floats:
    # `einsum` has no threads, whose number could change the last bit.
    return np.asarray(expit(np.einsum("ij,j->i", features, weights)))


def _fit(features: Floats, outcomes: Floats, sample_weights: Floats, prior: Floats) -> Floats:
    """Return the weights of a logistic regression with a Gaussian prior, by Newton's method."""
    weights = prior.copy()
    for _ in range(_NEWTON_STEPS):
        p = _predict(features, weights)
        gradient = np.einsum("ij,i->j", features, sample_weights * (p - outcomes)) + _PRIOR_STRENGTH * (weights - prior)
        hessian = np.einsum("ij,ik->jk", features * (sample_weights * p * (1 - p))[:, None], features)
        step = np.linalg.solve(hessian + _PRIOR_STRENGTH * np.eye(len(prior)), gradient)
        weights -= step / max(np.abs(step).max() / _MAX_STEP, 1)
    return weights
