"""Populations of users from which any number of independent samples can be drawn."""

import numpy as np
import pandas as pd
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


def as_log(links, **columns):
    """The links as a data frame, with a further column for each array of values by user."""
    users, objects = links.nonzero()
    return pd.DataFrame({"user": users, "item": objects} | {name: each[users] for name, each in columns.items()})


def households(seed, count=300, objects=300):
    """A log of baskets. Each household has its own favourites, and takes most of them in each of its baskets."""
    rng = np.random.default_rng(seed)
    owners = np.repeat(np.arange(count), rng.integers(1, 9, count))
    favourites = tastes(seed, count, objects).toarray()[owners] != 0
    return as_log(scipy.sparse.csr_array(favourites & (rng.random(favourites.shape) < 0.7)), household=owners)


def fashions(seed, periods, users=400, objects=300):
    """A log in which each object's popularity wanders, so that each period has other bestsellers."""
    rng = np.random.default_rng(seed)
    levels = np.zeros((periods, objects))
    levels[0] = rng.normal(0, 1, objects)
    for period in range(1, periods):
        levels[period] = 0.9 * levels[period - 1] + rng.normal(0, 0.44, objects)
    times = np.repeat(np.arange(periods), users)
    liked = rng.integers(10, size=len(times))[:, None] == np.arange(objects) % 10
    odds = np.exp(1.5 * levels[times]) * np.where(liked, 10, 1) * 2 / objects
    links = scipy.sparse.csr_array(rng.random(odds.shape) < odds / (1 + odds))
    return as_log(links, timestamp=times + rng.random(len(times)))
