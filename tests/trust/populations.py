"""Populations of users from which any number of independent samples can be drawn."""

import numpy as np
import scipy.sparse


def tastes(seed, users=900, objects=300, groups=10):
    """Users x objects, with stars. Every seed draws new users who like, and rate, by the same groups."""
    rng, group_of = np.random.default_rng(seed), np.arange(objects) % groups
    popularity = np.random.default_rng(objects).lognormal(0, 1, objects)
    liked = rng.integers(groups, size=users)[:, None] == group_of
    odds = popularity * np.where(liked, 10, 1) * rng.lognormal(0, 0.5, (users, 1)) * 4 / objects
    stars = np.clip(np.rint(rng.normal(2.5 + liked + rng.normal(0, 0.8, (users, 1)), 0.8)), 1, 5)
    return scipy.sparse.csr_array(stars * (rng.random(odds.shape) < odds / (1 + odds)))


def figure(result, key, name=None):
    return result.matrix(key if name is None else f"{key}@{name}").data
