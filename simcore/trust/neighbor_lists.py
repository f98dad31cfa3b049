"""Lists each object's top-k neighbors with their overlaps, and computes the statistics of the listed pairs.

Neighbors are the best by score or, with --rank-by=expected, the best by a ranker's forecast. A ranker does not see the
whole row, but a pool of candidates: the best by a score that is shrunk towards 0 where few users are shared.
"""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simcore.catalog.pair_statistics import PAIR_STATISTICS
from simcore.data.csr import Csr, Positions, entry_keys, pattern_from_keys
from simcore.data.network import Network
from simcore.engine.backends import get_backend
from simcore.engine.score_spec import ScoreSpec, dense_top_k_mask
from simcore.engine.similarity import Engine
from simcore.options.records import Controls, Resources
from simcore_fallback.forecasts import Forecaster, NeighborLists
from simcore_fallback.significance import ConfigurationModel

_POOL_SHRINKAGE = 20.0


class NeighborLister:
    """Makes lists of at most k neighbors, for every measure of a score spec."""

    def __init__(self, network: Network, score_spec: ScoreSpec, k: int, resources: Resources) -> None:
        self._network = network
        self.resources = resources
        self.k = k
        self.engine = Engine(network, score_spec, resources)
        self._activities = mean_user_degrees(self.engine.row_updates, self.engine.degrees)

    def list_neighbors(self, rows: Positions, rankers: Mapping[str, Forecaster]) -> dict[str, NeighborLists]:
        """Return the lists of these rows by measure: chosen by the rankers or, without any, by score."""
        if rankers:
            return {key: self._keep_best(pool, rankers[key]) for key, pool in self.list_candidates(rows).items()}
        blocks = self.engine.compute_rows(rows, self.k, overlaps=True)
        keys = self.engine.score_spec.keys
        return {key: self._make_lists(rows, blocks[key], blocks[f"{key}@overlap"].data) for key in keys}

    def list_candidates(self, rows: Positions) -> dict[str, NeighborLists]:
        """Return the pools from which rankers choose."""
        score_spec = self.engine.score_spec
        dense_keys = [spec.key for spec in score_spec.specs if not score_spec.needs_shared_user(spec)]
        patterns = self._shrunk_engine.compute_rows(rows, pool_size(self.k))
        # With a minimum score, or for `pa`, shrunk scores alone could leave a row shorter than it need be.
        if widened := dense_keys if score_spec.controls.min_score is None else score_spec.keys:
            plain = self.engine.compute_rows(rows, self.k)
            for key in widened:
                either = np.union1d(entry_keys(patterns[key]), entry_keys(plain[key]))
                patterns[key] = pattern_from_keys(either, np.arange(len(rows)))
        pools = {}
        for key, pairs in self.engine.score_pairs(rows, patterns).items():
            overlaps = self.engine.count_overlaps(rows, patterns[key]) if key in dense_keys else pairs.overlaps
            pool = self._make_lists(rows, patterns[key]._replace(data=pairs.values), overlaps)
            pools[key] = _filter_lists(pool, pool.scores > 0)
        return pools

    @cached_property
    def _shrunk_engine(self) -> Engine:
        score_spec = self.engine.score_spec
        shrunk = replace(score_spec, controls=pool_controls(score_spec.controls))
        return Engine(self._network, shrunk, self.resources, top_only=True)

    def _make_lists(self, rows: Positions, block: Csr, overlaps: NDArray[np.int32]) -> NeighborLists:
        entries = block.indptr, block.indices, block.data, overlaps, block.data
        return NeighborLists(np.ascontiguousarray(rows), *entries, self.k, self.engine.degrees, self._activities)

    def _keep_best(self, pool: NeighborLists, ranker: Forecaster) -> NeighborLists:
        pool = pool._replace(sort_keys=compute_sort_keys(pool, ranker, self.resources))
        lengths = np.diff(pool.indptr)
        if lengths.max(initial=0) <= self.k:
            return pool
        # Pools are short, so as the rows of a dense matrix they need no sorting.
        is_entry = np.arange(lengths.max()) < lengths[:, None]
        padded = np.zeros(is_entry.shape, pool.sort_keys.dtype)
        padded[is_entry] = pool.sort_keys
        return _filter_lists(pool, dense_top_k_mask(padded, self.k)[is_entry])


def compute_pair_statistics(
    lists: NeighborLists, forecaster: Forecaster | None, model: ConfigurationModel, resources: Resources
) -> dict[str, NDArray[Any]]:
    """Return each statistic of the listed pairs by name. Without a forecaster, the forecasts are left out."""
    forecasts = [] if forecaster is None else list(compute_forecasts(lists, forecaster, resources))
    significance = get_backend(resources).compute_p_values(lists, model, resources)
    names = [name for name, statistic in PAIR_STATISTICS.items() if forecasts or not statistic.is_forecast]
    return dict(zip(names, [lists.overlaps, *forecasts, *significance], strict=True))


def compute_forecasts(lists: NeighborLists, forecaster: Forecaster, resources: Resources) -> NDArray[Any]:
    """Return four rows, with a column for each listed pair: `confidence`, `expected`, `low` and `high`."""
    return get_backend(resources).compute_forecasts(lists, forecaster, resources)


def compute_sort_keys(lists: NeighborLists, ranker: Forecaster, resources: Resources) -> NDArray[Any]:
    """Return what a ranker chooses by: the geometric mean of the expected score and the shrunk score.

    Forecasts for rare objects rest on a few users. Taken alone, they now and then choose far worse than plain scores.
    """
    expected = compute_forecasts(lists._replace(sort_keys=lists.scores), ranker, resources)[1]
    ratios = np.maximum(expected / lists.scores, 1e-6)
    c = np.maximum(lists.overlaps, 0.5, dtype=expected.dtype)
    return np.maximum(lists.scores * np.sqrt(ratios * c / (c + _POOL_SHRINKAGE)), np.finfo(lists.scores.dtype).tiny)


def pool_size(k: int) -> int:
    """Return the number of candidates for a list of k neighbors."""
    return 2 * k + 40


def pool_controls(controls: Controls) -> Controls:
    """Return the controls that choose candidates. Plain scores would fill the pool with pairs that share one user."""
    return replace(controls, shrinkage=max(controls.shrinkage, _POOL_SHRINKAGE), min_score=None)


def mean_user_degrees(row_updates: Positions, degrees: Positions) -> NDArray[np.float64]:
    """Return the mean degree of each object's users, from the sum of their degrees."""
    return (row_updates / degrees.clip(1)).clip(1)


def _filter_lists(lists: NeighborLists, kept: NDArray[np.bool_]) -> NeighborLists:
    if kept.all():
        return lists
    entries = np.flatnonzero(kept)
    return lists.take(entries, np.searchsorted(entries, lists.indptr))
