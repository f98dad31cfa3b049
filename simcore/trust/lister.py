"""Lists each row's neighbors with their overlaps: the best by score, or the best by what fresh users would show."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simcore.catalog.specs import select
from simcore.data import csr
from simcore.data.csr import CsrPattern, CsrRows, Positions
from simcore.data.network import Network
from simcore.engines.engine import Engine
from simcore.engines.score_spec import ScoreSpec
from simcore.options.records import Controls, Resources
from simcore.trust.pair_figures import forecasts_of
from simcore_fallback.forecasts import Forecaster, Lists

_SHRINKAGE = 20.0


def pool_size(k: int) -> int:
    return 2 * k + 40


def pool_controls(controls: Controls) -> Controls:
    """These only decide which pairs a ranker sees. Plain scores would fill the pool with pairs that share one user."""
    return replace(controls, shrinkage=max(controls.shrinkage, _SHRINKAGE), min_score=None)


def activities_of(work: Positions, degrees: Positions) -> NDArray[np.float64]:
    return (work / degrees.clip(1)).clip(1)


class Lister:
    def __init__(self, network: Network, score_spec: ScoreSpec, k: int, resources: Resources) -> None:
        self._network, self.resources, self.k = network, resources, k
        self.engine = Engine(network, score_spec, resources)
        self._activities = activities_of(self.engine.work, self.engine.degrees)

    def lists(self, rows: Positions, rankers: Mapping[str, Forecaster]) -> dict[str, Lists]:
        """By score, unless there are rankers."""
        if not rankers:
            blocks = self.engine.sparse(rows, self.k, overlaps=True)
            overlaps = {key: each.values for key in blocks if (each := blocks.get(f"{key}@overlap"))}
            return {key: self._lists(rows, blocks[key], overlaps.get(key)) for key in self.engine.score_spec.keys}
        return {key: self._best(pool, rankers[key]) for key, pool in self.pools(rows).items()}

    def pools(self, rows: Positions) -> dict[str, Lists]:
        """The pairs from which a ranker chooses."""
        patterns: dict[str, CsrPattern] = dict(self._shrunk.sparse(rows, pool_size(self.k)))
        # With a least score, or for `pa`, shrunk scores alone could leave a row shorter than it need be.
        at_risk = self.engine.direct if self.engine.score_spec.controls.min_score is None else patterns
        plain = self.engine.sparse(rows, self.k) if at_risk else {}
        patterns |= {key: _united(patterns[key], plain[key]) for key in at_risk}
        pools = {}
        for key, probe in self.engine.probe(rows, patterns).items():
            block = CsrRows(patterns[key].starts, patterns[key].columns, probe.values)
            pool = self._lists(rows, block, None if key in self.engine.direct else probe.overlaps)
            pools[key] = pool if (pool.scores > 0).all() else _keeping(pool, pool.scores > 0)
        return pools

    def _lists(self, rows: Positions, block: CsrRows, overlaps: NDArray[np.int32] | None) -> Lists:
        if overlaps is None:  # `pa` is made without them
            overlaps = self._counter.probe(rows, {"cn": block})["cn"].overlaps
        entries = block.starts, block.columns, block.values, overlaps, block.values
        return Lists(np.ascontiguousarray(rows), *entries, self.k, self.engine.degrees, self._activities)

    def _best(self, pool: Lists, ranker: Forecaster) -> Lists:
        merits = merits_of(pool, ranker, self.resources)
        pool, lengths = pool._replace(merits=merits), np.diff(pool.starts)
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
        return Engine(self._network, ScoreSpec(select("cn").specs), self.resources)


def merits_of(lists: Lists, ranker: Forecaster, resources: Resources) -> NDArray[Any]:
    """What a ranker chooses by: the geometric mean of the expected score and the shrunk score.

    Forecasts for rare objects rest on a few users. Taken alone, they now and then choose far worse than plain scores.
    """
    tiny = np.finfo(lists.scores.dtype).tiny
    expected = forecasts_of(lists._replace(merits=lists.scores), ranker, resources)[1]
    ratios, c = np.maximum(expected / lists.scores, 1e-6), np.maximum(lists.overlaps, 0.5, dtype=expected.dtype)
    return np.maximum(lists.scores * np.sqrt(ratios * c / (c + _SHRINKAGE)), tiny)


def _keeping(lists: Lists, kept: NDArray[np.bool_]) -> Lists:
    places = np.flatnonzero(kept)
    entries = (each[places] for each in (lists.columns, lists.scores, lists.overlaps, lists.merits))
    return Lists(lists.rows, np.searchsorted(places, lists.starts), *entries, *lists[-3:])


def _united(one: CsrPattern, other: CsrPattern) -> CsrPattern:
    keys = np.union1d(csr.entry_keys(one), csr.entry_keys(other))
    return CsrPattern(np.searchsorted(keys, np.arange(len(one.starts)) << 32), (keys & 0xFFFFFFFF).astype(np.int32))
