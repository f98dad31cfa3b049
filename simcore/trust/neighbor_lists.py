"""The figures of listed pairs, from whichever engine is in use.

Lists each row's neighbors with their overlaps: the best by score, or the best by what fresh users would show.
"""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simcore.catalog.pair_statistics import PAIR_STATISTICS
from simcore.catalog.specs import parse_measures
from simcore.data import csr
from simcore.data.csr import Csr, Positions
from simcore.data.network import Network
from simcore.engine.backends import uses_numba
from simcore.engine.score_spec import ScoreSpec
from simcore.engine.similarity import Engine
from simcore.options.records import Controls, Resources
from simcore.runtime.tasks import split_by_cost
from simcore.trust.significance import order_by_degree_class
from simcore_fallback.forecasts import Forecaster, NeighborLists, compute_features, predict
from simcore_fallback.significance import ConfigurationModel, compute_p_values

# NumPy's working arrays take about 400 bytes a pair.
_PAIRS_AT_ONCE = 2**13


def compute_pair_statistics(
    lists: NeighborLists, forecaster: Forecaster | None, model: ConfigurationModel, resources: Resources
) -> dict[str, NDArray[Any]]:
    """By name, in the order of the catalogue."""
    forecast = [] if forecaster is None else compute_forecasts(lists, forecaster, resources)
    names = [name for name, figure in PAIR_STATISTICS.items() if forecast or not figure.is_forecast]
    return dict(zip(names, [lists.overlaps, *forecast, *compute_significance(lists, model, resources)], strict=True))


def compute_forecasts(lists: NeighborLists, forecaster: Forecaster, resources: Resources) -> list[NDArray[Any]]:
    """`confidence`, `expected`, `low` and `high`."""
    figures = np.empty((4, len(lists.indices)), lists.scores.dtype)
    if uses_numba(resources):
        from simcore.engine.bipartite_index import split_evenly
        from simcore.kernels.forecasts import BLOCK, ROWS, forecast_rows
        from simcore.kernels.jit.launcher import aligned_zeros, launch

        workers = resources.thread_count
        cuts, blocks = split_evenly(lists.indptr, workers), aligned_zeros(workers * ROWS * BLOCK, np.float32)
        launch(forecast_rows, workers, cuts, lists, forecaster, blocks, figures, len(lists.indices))
        return list(figures)
    for span, part in _parts(lists):
        figures[:, span] = predict(forecaster, compute_features(part, np.arange(len(part.indices))), part.scores)
    return list(figures)


def compute_significance(lists: NeighborLists, model: ConfigurationModel, resources: Resources) -> list[NDArray[Any]]:
    """`chance` and `log10_p`."""
    figures = np.empty((2, len(lists.indices)), lists.scores.dtype)
    if uses_numba(resources):
        from simcore.kernels import significance as kernels
        from simcore.kernels.jit.launcher import aligned_zeros, launch, make_queue

        workers, order = resources.thread_count, order_by_degree_class(model, lists.rows)
        queue = make_queue(order, np.diff(lists.indptr)[order] + 1, 16 * workers)
        memos = np.full(workers * model.class_count * kernels.MEMO_FIELDS, -1.0)
        launch(
            kernels.compute_p_values,
            workers,
            queue,
            lists,
            model,
            memos,
            aligned_zeros(workers * kernels.BATCH_SIZE, np.float64),
            *figures,
        )
        return list(figures)
    for span, part in _parts(lists):
        sources: Positions = np.repeat(part.rows, np.diff(part.indptr))
        figures[:, span] = compute_p_values(model, sources, part.indices, part.overlaps)
    return list(figures)


def _parts(lists: NeighborLists) -> Iterator[tuple[slice, NeighborLists]]:
    for first, stop in split_by_cost((np.diff(lists.indptr), _PAIRS_AT_ONCE)):
        span, starts = slice(lists.indptr[first], lists.indptr[stop]), lists.indptr[first : stop + 1]
        yield span, _take_entries(lists, span)._replace(rows=lists.rows[first:stop], indptr=starts - starts[0])


def _take_entries(lists: NeighborLists, entries: slice | Positions) -> NeighborLists:
    return lists._replace(
        indices=lists.indices[entries],
        scores=lists.scores[entries],
        overlaps=lists.overlaps[entries],
        sort_keys=lists.sort_keys[entries],
    )


_SHRINKAGE = 20.0


def pool_size(k: int) -> int:
    return 2 * k + 40


def pool_controls(controls: Controls) -> Controls:
    """These only decide which pairs a ranker sees. Plain scores would fill the pool with pairs that share one user."""
    return replace(controls, shrinkage=max(controls.shrinkage, _SHRINKAGE), min_score=None)


def mean_user_degrees(work: Positions, degrees: Positions) -> NDArray[np.float64]:
    return (work / degrees.clip(1)).clip(1)


class NeighborLister:
    def __init__(self, network: Network, score_spec: ScoreSpec, k: int, resources: Resources) -> None:
        self._network, self.resources, self.k = network, resources, k
        self.engine = Engine(network, score_spec, resources)
        self._activities = mean_user_degrees(self.engine.work, self.engine.degrees)

    def lists(self, rows: Positions, rankers: Mapping[str, Forecaster]) -> dict[str, NeighborLists]:
        """By score, unless there are rankers."""
        if not rankers:
            blocks = self.engine.top_rows(rows, self.k, overlaps=True)
            overlaps = {key: each.data for key in blocks if (each := blocks.get(f"{key}@overlap"))}
            return {key: self._lists(rows, blocks[key], overlaps.get(key)) for key in self.engine.score_spec.keys}
        return {key: self._best(pool, rankers[key]) for key, pool in self.candidates(rows).items()}

    def candidates(self, rows: Positions) -> dict[str, NeighborLists]:
        """The pairs from which a ranker chooses."""
        patterns: dict[str, Csr] = dict(self._shrunk.top_rows(rows, pool_size(self.k)))
        # With a least score, or for `pa`, shrunk scores alone could leave a row shorter than it need be.
        at_risk = self.engine.direct if self.engine.score_spec.controls.min_score is None else patterns
        plain = self.engine.top_rows(rows, self.k) if at_risk else {}
        patterns |= {key: _united(patterns[key], plain[key]) for key in at_risk}
        pools = {}
        for key, probe in self.engine.score_pairs(rows, patterns).items():
            block = Csr(patterns[key].indptr, patterns[key].indices, probe.values)
            pool = self._lists(rows, block, None if key in self.engine.direct else probe.overlaps)
            pools[key] = pool if (pool.scores > 0).all() else _keeping(pool, pool.scores > 0)
        return pools

    def _lists(self, rows: Positions, block: Csr, overlaps: NDArray[np.int32] | None) -> NeighborLists:
        if overlaps is None:  # `pa` is made without them
            overlaps = self._counter.score_pairs(rows, {"cn": block})["cn"].overlaps
        entries = block.indptr, block.indices, block.data, overlaps, block.data
        return NeighborLists(np.ascontiguousarray(rows), *entries, self.k, self.engine.degrees, self._activities)

    def _best(self, pool: NeighborLists, ranker: Forecaster) -> NeighborLists:
        merits = compute_sort_keys(pool, ranker, self.resources)
        pool, lengths = pool._replace(sort_keys=merits), np.diff(pool.indptr)
        if lengths.max(initial=0) <= self.k:
            return pool
        # Pools are short, so as the rows of a matrix they need no sorting. Ties go to the earlier object.
        held = np.arange(lengths.max()) < lengths[:, None]
        padded = np.zeros(held.shape, merits.dtype)
        padded[held] = merits
        cuts = np.partition(padded, -self.k)[:, -self.k, None]
        kept = padded >= cuts
        tied = np.flatnonzero((np.count_nonzero(kept, axis=1) > self.k) & (lengths > self.k))
        above, equal = padded[tied] > cuts[tied], padded[tied] == cuts[tied]
        kept[tied] = above | (equal & (np.cumsum(equal, axis=1) + above.sum(axis=1)[:, None] <= self.k))
        return _keeping(pool, kept[held])

    @cached_property
    def _shrunk(self) -> Engine:
        score_spec = self.engine.score_spec
        shrunk = replace(score_spec, controls=pool_controls(score_spec.controls))
        return Engine(self._network, shrunk, self.resources, top_only=True)

    @cached_property
    def _counter(self) -> Engine:
        return Engine(self._network, ScoreSpec(parse_measures("cn").specs), self.resources)


def compute_sort_keys(lists: NeighborLists, ranker: Forecaster, resources: Resources) -> NDArray[Any]:
    """What a ranker chooses by: the geometric mean of the expected score and the shrunk score.

    Forecasts for rare objects rest on a few users. Taken alone, they now and then choose far worse than plain scores.
    """
    tiny = np.finfo(lists.scores.dtype).tiny
    expected = compute_forecasts(lists._replace(sort_keys=lists.scores), ranker, resources)[1]
    ratios, c = np.maximum(expected / lists.scores, 1e-6), np.maximum(lists.overlaps, 0.5, dtype=expected.dtype)
    return np.maximum(lists.scores * np.sqrt(ratios * c / (c + _SHRINKAGE)), tiny)


def _keeping(lists: NeighborLists, kept: NDArray[np.bool_]) -> NeighborLists:
    places = np.flatnonzero(kept)
    return _take_entries(lists, places)._replace(indptr=np.searchsorted(places, lists.indptr))


def _united(one: Csr, other: Csr) -> Csr:
    keys = np.union1d(csr.entry_keys(one), csr.entry_keys(other))
    return Csr(np.searchsorted(keys, np.arange(len(one.indptr)) << 32), (keys & 0xFFFFFFFF).astype(np.int32))
