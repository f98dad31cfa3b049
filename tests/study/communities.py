"""A network whose objects have true neighbors."""

import numpy as np

import simcore


def communities(seed, users=1200, groups=12, size=12):
    """Each user has mostly the objects of one group. Objects differ in popularity."""
    rng = np.random.default_rng(seed)
    own = rng.integers(groups, size=users)[:, None] == np.arange(groups * size) % groups
    popularity = np.random.default_rng(0).lognormal(0, 0.8, groups * size)
    return simcore.read(rng.random(own.shape) < popularity * np.where(own, 0.2, 0.008))


def swapped(network, objects):
    """Each of these objects gets the users of another of them."""
    moved = np.arange(len(network.objects))
    moved[objects] = np.roll(objects, 1)
    keys = np.sort(network.link_users().astype(np.int64) << 32 | moved[network.link_objects])
    return network.changed(link_objects=keys.astype(np.int32))
