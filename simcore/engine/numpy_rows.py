"""Rows from the NumPy implementation."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simcore.catalog.specs import MeasureSpec
from simcore.data.csr import Csr, Positions
from simcore.data.network import Network
from simcore.engine.score_spec import MinOverlaps, PairScores, ScoreSpec
from simcore.options.records import Controls
from simcore_fallback.formulas import MeasureSettings
from simcore_fallback.strips import StripEngine, select_top_k, sum_over_pairs


def make_strip_engine(network: Network, controls: Controls, budget: int) -> StripEngine:
    arrays = (network.user_starts, network.link_objects, network.ratings)
    return StripEngine(*arrays, len(network.objects), controls.weighting, network.population, budget // 4, _inverse)


def _inverse(symmetric: NDArray[np.float64]) -> NDArray[np.float64]:
    """In place, where NumPy would hold the matrix four times."""
    from scipy.linalg import inv

    return np.asarray(inv(symmetric.T, overwrite_a=True, check_finite=False).T)


def make_settings(spec: MeasureSpec, controls: Controls) -> MeasureSettings:
    limits = (controls.shrinkage, controls.min_overlap, controls.min_score)
    return MeasureSettings(spec.function or spec.name, spec.parameters, *limits)


def make_overlap_lookup(least: MinOverlaps, degrees: Positions) -> Callable[[NDArray[Any], NDArray[Any]], NDArray[Any]]:
    classes = np.zeros(degrees.max() + 1, np.int64)
    classes[degrees] = least.classes
    return lambda ka, kb: least.table[classes[ka.astype(int)], classes[kb.astype(int)]]


class NumpyRows:
    updates_per_second = 1e7

    def __init__(self, network: Network, score_spec: ScoreSpec, budget: int) -> None:
        self._engine = make_strip_engine(network, score_spec.controls, budget)
        least = score_spec.min_overlaps and make_overlap_lookup(score_spec.min_overlaps, network.object_degrees)
        self._settings = {
            spec.key: make_settings(spec, score_spec.controls)._replace(
                transposed=score_spec.transposed, min_overlap_of=least
            )
            for spec in score_spec.specs
        }
        self._score_spec = score_spec
        self.work: Positions = self._engine.work
        self.degrees: Positions = network.object_degrees

    def top(self, rows: Positions, k: int, most: Positions, overlaps: bool) -> dict[str, Csr]:
        blocks = self._strip(rows, k)
        for key, found in self.score_pairs(rows, blocks, 0, False).items() if overlaps else ():
            blocks[f"{key}@overlap"] = blocks[key]._replace(data=found.overlaps)
        return blocks

    def full(self, rows: Positions) -> dict[str, Csr]:
        return self._strip(rows, None)

    def _strip(self, rows: Positions, k: int | None) -> dict[str, Csr]:
        score_spec = self._score_spec
        blocks = self._engine.strip(rows, list(self._settings.values()), score_spec.dtype, k, score_spec.candidates)
        return {key: Csr(*block) for key, block in zip(self._settings, blocks, strict=True)}

    def score_pairs(
        self, rows: Positions, patterns: Mapping[str, Csr], k: int, with_totals: bool
    ) -> dict[str, PairScores]:
        probes = {}
        for key in self._settings:
            size = len(patterns[key].indices)
            values = np.zeros(size, self._score_spec.dtype)
            probes[key] = PairScores(values, np.zeros(size, np.int32), np.zeros(size, bool), np.zeros((len(rows), 2)))
        for i, position in enumerate(rows):
            row = self._engine.row(position, self._score_spec.candidates)
            for key, setting in self._settings.items():
                probe, part = probes[key], slice(*patterns[key].indptr[i : i + 2])
                wanted, scores = patterns[key].indices[part], row.scores(setting, self._score_spec.dtype)
                found: Any = np.flatnonzero(np.isin(wanted, row.columns))
                places = np.searchsorted(row.columns, wanted[found])
                probe.values[part][found], probe.overlaps[part][found] = scores[places], row.c[places]
                probe.inside[part] = np.isin(wanted, row.columns[select_top_k(scores, k)]) if k else False
                probe.totals[i] = scores.sum(dtype=np.float64), np.abs(scores).sum(dtype=np.float64)
        return probes


class NumpySums:
    def __init__(self, samples: tuple[Network, Network], score_spec: ScoreSpec, budget: int) -> None:
        self._engines = [make_strip_engine(sample, score_spec.controls, budget // 2) for sample in samples]
        self._settings = [make_settings(spec, score_spec.controls) for spec in score_spec.specs]

    def sums(self, included: NDArray[np.bool_], scales: NDArray[np.float64] | None) -> tuple[NDArray[Any], Positions]:
        return sum_over_pairs(self._engines, self._settings, included, scales)
