"""Rows from the NumPy implementation."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simcore.catalog.specs import MeasureSpec
from simcore.data.csr import CsrPattern, CsrRows, Positions
from simcore.data.network import Network
from simcore.engines.score_spec import LeastOverlaps, PairScores, ScoreSpec
from simcore.options.records import Controls
from simcore_fallback.formulas import Setting
from simcore_fallback.stability import pair_sums
from simcore_fallback.strips import StripEngine, best


def reference_for(network: Network, controls: Controls, budget: int) -> StripEngine:
    arrays = (network.user_starts, network.link_objects, network.ratings)
    return StripEngine(*arrays, len(network.objects), controls.weighting, network.population, budget // 4, _inverse)


def _inverse(symmetric: NDArray[np.float64]) -> NDArray[np.float64]:
    """In place, where NumPy would hold the matrix four times."""
    from scipy.linalg import inv

    return np.asarray(inv(symmetric.T, overwrite_a=True, check_finite=False).T)


def setting_for(spec: MeasureSpec, controls: Controls) -> Setting:
    limits = (controls.shrinkage, controls.min_overlap, controls.min_score)
    return Setting(spec.function or spec.name, spec.parameters, *limits)


def by_degrees(least: LeastOverlaps, degrees: Positions) -> Callable[[NDArray[Any], NDArray[Any]], NDArray[Any]]:
    classes = np.zeros(degrees.max() + 1, np.int64)
    classes[degrees] = least.classes
    return lambda ka, kb: least.table[classes[ka.astype(int)], classes[kb.astype(int)]]


class NumpyRows:
    updates_per_second = 1e7

    def __init__(self, network: Network, score_spec: ScoreSpec, budget: int) -> None:
        self._engine = reference_for(network, score_spec.controls, budget)
        least = score_spec.least_overlaps and by_degrees(score_spec.least_overlaps, network.object_degrees)
        self._settings = {
            spec.key: setting_for(spec, score_spec.controls)._replace(
                transposed=score_spec.transposed, least_overlap=least
            )
            for spec in score_spec.specs
        }
        self._score_spec = score_spec
        self.work: Positions = self._engine.work
        self.degrees: Positions = network.object_degrees

    def top(self, rows: Positions, k: int, most: Positions, overlaps: bool) -> dict[str, CsrRows]:
        blocks = self._strip(rows, k)
        for key, found in self.probe(rows, blocks, 0, False).items() if overlaps else ():
            blocks[f"{key}@overlap"] = replace(blocks[key], values=found.overlaps)
        return blocks

    def full(self, rows: Positions) -> dict[str, CsrRows]:
        return self._strip(rows, None)

    def _strip(self, rows: Positions, k: int | None) -> dict[str, CsrRows]:
        score_spec = self._score_spec
        blocks = self._engine.strip(rows, list(self._settings.values()), score_spec.dtype, k, score_spec.candidates)
        return {key: CsrRows(*block) for key, block in zip(self._settings, blocks, strict=True)}

    def probe(
        self, rows: Positions, patterns: Mapping[str, CsrPattern], k: int, with_totals: bool
    ) -> dict[str, PairScores]:
        probes = {}
        for key in self._settings:
            size = len(patterns[key].columns)
            values = np.zeros(size, self._score_spec.dtype)
            probes[key] = PairScores(values, np.zeros(size, np.int32), np.zeros(size, bool), np.zeros((len(rows), 2)))
        for i, position in enumerate(rows):
            row = self._engine.row(position, self._score_spec.candidates)
            for key, setting in self._settings.items():
                probe, part = probes[key], slice(*patterns[key].starts[i : i + 2])
                wanted, scores = patterns[key].columns[part], row.scores(setting, self._score_spec.dtype)
                found: Any = np.flatnonzero(np.isin(wanted, row.columns))
                places = np.searchsorted(row.columns, wanted[found])
                probe.values[part][found], probe.overlaps[part][found] = scores[places], row.c[places]
                probe.inside[part] = np.isin(wanted, row.columns[best(scores, k)]) if k else False
                probe.totals[i] = scores.sum(dtype=np.float64), np.abs(scores).sum(dtype=np.float64)
        return probes


class NumpySums:
    def __init__(self, samples: tuple[Network, Network], score_spec: ScoreSpec, budget: int) -> None:
        self._engines = [reference_for(sample, score_spec.controls, budget // 2) for sample in samples]
        self._settings = [setting_for(spec, score_spec.controls) for spec in score_spec.specs]

    def sums(self, included: NDArray[np.bool_], scales: NDArray[np.float64] | None) -> tuple[NDArray[Any], Positions]:
        return pair_sums(self._engines, self._settings, included, scales)
