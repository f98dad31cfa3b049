"""A network with planted groups, where it is known which neighbors are true."""

from pathlib import Path

import numpy as np
import scipy.stats

import simcore

USERS, OBJECTS, GROUPS = 3000, 1000, 20


def planted_network(seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Ratings, and each object's group. Popularity is heavy-tailed; half of a user's links are in one group."""
    rng = np.random.default_rng(seed)
    groups, tastes = rng.integers(GROUPS, size=OBJECTS), rng.integers(GROUPS, size=USERS)
    at_home = tastes[:, None] == groups
    chance = rng.lognormal(0, 1.5, OBJECTS) * np.where(at_home, GROUPS - 1, 1)
    chance *= rng.lognormal(2.3, 0.6, (USERS, 1)) / chance.sum(axis=1, keepdims=True)
    ratings = np.clip(np.rint(rng.normal(3 + at_home, 1)), 1, 5)
    return ratings * (rng.random(chance.shape) < chance), groups


def planted_scores(folder: Path, measure: str, seed: int) -> dict[str, float]:
    """For each stored figure, the chance that it puts a true listed neighbor above a false one (the AUC)."""
    ratings, groups = planted_network(seed)
    path = folder / "planted.h5"
    simcore.compute(ratings, path, measure, top_k=20, resamples=30, force=True)
    with simcore.open(path) as result:
        sources, targets = result.matrix(measure).nonzero()
        keys = {"score": measure, "overlap": f"{measure}@overlap", "confidence": f"{measure}@confidence"}
        figures = {name: result.matrix(key).toarray()[sources, targets] for name, key in keys.items()}
    true = groups[sources] == groups[targets]
    return {
        name: scipy.stats.mannwhitneyu(values[true], values[~true]).statistic / true.sum() / (~true).sum()
        for name, values in figures.items()
    }
