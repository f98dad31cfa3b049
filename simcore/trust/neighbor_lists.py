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

from simcore.catalog.pair_statistics import FORECASTS
from simcore.catalog.specs import parse_spec
from simcore.data.csr import Csr, Positions, entry_keys, pattern_from_keys
from simcore.data.groups import merge_groups
from simcore.data.network import Network
from simcore.data.timeline import Timeline
from simcore.engine.backends import get_backend
from simcore.engine.group_tests import make_engine
from simcore.engine.score_spec import ScoreSpec, dense_top_k_mask
from simcore.engine.similarity import Engine
from simcore.options.records import Controls, Resources
from simcore.trust.significance import Discoveries
from simcore_fallback.forecasts import Forecaster, NeighborLists
from simcore_fallback.significance import ConfigurationModel

_POOL_SHRINKAGE = 20.0
# Of the trends, as shares of the time that a sample covers.
_HALF_LIVES = (1 / 16, 1 / 4)


class NeighborLister:
    """Makes lists of at most k neighbors, for every measure of a score spec. k is 0 where nothing is forecast."""

    def __init__(
        self, network: Network, score_spec: ScoreSpec, k: int, resources: Resources, *, by_time: bool = False
    ) -> None:
        """`by_time` says that forecasts are about the next period, and so read the objects' trends."""
        self._network = network
        self.resources = resources
        self.k = k
        self._by_time = by_time
        self.engine = make_engine(network, score_spec, resources)
        self._activities = (self.engine.row_updates / self.engine.degrees.clip(1)).clip(1)

    def list_neighbors(self, rows: Positions, rankers: Mapping[str, Forecaster]) -> dict[str, NeighborLists]:
        """Return the lists of these rows by measure: chosen by the rankers or, without any, by score."""
        if rankers:
            return {key: self._keep_best(pool, rankers[key]) for key, pool in self.list_candidates(rows).items()}
        return self.list_rows(rows, self.k)

    def list_rows(self, rows: Positions, top_k: int | None) -> dict[str, NeighborLists]:
        """Return each row's best neighbors by score or, for None, all of its pairs that do not score 0."""
        keys = self.engine.score_spec.keys
        blocks = self.engine.compute_rows(rows, top_k, overlaps=top_k is not None)
        if top_k is None:
            overlaps = {key: pairs.overlaps for key, pairs in self.engine.score_pairs(rows, blocks).items()}
        else:
            overlaps = {key: blocks[f"{key}@overlap"].data for key in keys}
        return {key: self.make_lists(rows, blocks[key], overlaps[key]) for key in keys}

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
            pool = self.make_lists(rows, patterns[key]._replace(data=pairs.values), overlaps)
            pools[key] = _filter_lists(pool, pool.scores > 0)
        return pools

    @cached_property
    def _shrunk_engine(self) -> Engine:
        score_spec = self.engine.score_spec
        shrunk = replace(score_spec, controls=pool_controls(score_spec.controls))
        return make_engine(self._network, shrunk, self.resources, top_only=True)

    def make_lists(self, rows: Positions, block: Csr, overlaps: NDArray[np.int32]) -> NeighborLists:
        """Return these rows of scores with all that their statistics are computed from."""
        group_overlaps = self.count_group_overlaps(rows, block, overlaps)
        extras = self._compute_pair_extras(rows, block, overlaps, group_overlaps) if self.k else []
        return NeighborLists(
            rows=np.ascontiguousarray(rows),
            indptr=block.indptr,
            indices=block.indices,
            scores=block.data,
            overlaps=overlaps,
            group_overlaps=group_overlaps,
            sort_keys=block.data,
            pair_extras=np.array(extras, np.float32).reshape(len(extras), len(overlaps)),
            pair_extra_count=len(extras),
            object_extras=self._object_extras,
            object_extra_count=self._object_extras.shape[1],
            k=self.k,
            degrees=self.engine.degrees,
            activities=self._activities,
        )

    def count_group_overlaps(self, rows: Positions, pattern: Csr, overlaps: NDArray[Any]) -> NDArray[Any]:
        """Return how many groups have both objects of each pair. Without groups, that is its overlap."""
        if self._network.user_groups is None:
            return overlaps
        return self._group_engine.score_pairs(rows, {"cn": pattern})["cn"].overlaps

    def _compute_pair_extras(
        self, rows: Positions, block: Csr, overlaps: NDArray[np.int32], group_overlaps: NDArray[np.int32]
    ) -> list[NDArray[Any]]:
        """Return the features of the pairs that only groups or --fdr give."""
        features = []
        if self._network.user_groups is not None:
            shared = np.maximum(group_overlaps, 0.5, dtype=np.float32)
            features += [np.log(shared), 1 / shared, np.log(shared / np.maximum(overlaps, shared, dtype=np.float32))]
        if tests := self.engine.score_spec.min_overlaps:  # how far the pair is from failing its test
            shared = np.maximum(group_overlaps, 0.5, dtype=np.float32)
            classes = np.repeat(tests.classes[rows], np.diff(block.indptr)), tests.classes[block.indices]
            needed = tests.table[classes].astype(np.float32)
            features += [np.log1p((shared - needed).clip(0) / np.sqrt(shared)), np.log(shared / needed)]
        return features

    @cached_property
    def _object_extras(self) -> NDArray[np.float32]:
        """For each object, the log of its number of groups, or of its trends over a shorter and a longer time."""
        network = self._network
        columns: list[NDArray[Any]] = []
        if network.user_groups is not None:
            columns = [self._group_engine.degrees.clip(1)]
        elif self._by_time:
            timeline = Timeline(network, "--split=time")
            columns = [timeline.compute_trend(timeline.span * share).trends for share in _HALF_LIVES]
        return np.log(np.reshape(columns, (len(columns), len(network.objects))).T).astype(np.float32, order="C")

    @cached_property
    def _group_engine(self) -> Engine:
        return Engine(merge_groups(self._network), ScoreSpec((parse_spec("cn"),)), self.resources)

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
    lists: NeighborLists,
    forecaster: Forecaster | None,
    model: ConfigurationModel,
    discoveries: Discoveries | None,
    resources: Resources,
) -> dict[str, NDArray[Any]]:
    """Return the statistics of the listed pairs by name. Forecasts need a forecaster, and q-values the discoveries."""
    statistics = {"overlap": lists.overlaps, "group_overlap": lists.group_overlaps}
    statistics["chance"], statistics["log10_p"] = get_backend(resources).compute_p_values(lists, model, resources)
    if discoveries is not None:
        statistics["log10_q"] = discoveries.compute_q_values(statistics["log10_p"])
    if forecaster is not None:
        statistics.update(zip(FORECASTS, compute_forecasts(lists, forecaster, resources), strict=True))
    return statistics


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


def _filter_lists(lists: NeighborLists, kept: NDArray[np.bool_]) -> NeighborLists:
    if kept.all():
        return lists
    entries = np.flatnonzero(kept)
    return lists.take(entries, np.searchsorted(entries, lists.indptr))
