"""Rows from the NumPy implementation."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simcore.catalog.specs import Choice
from simcore.data.csr import Pattern, SparseRows
from simcore.data.network import Network
from simcore.engines.score_spec import Probe, Recipe
from simcore.options.records import Controls
from simcore_fallback.formulas import Setting
from simcore_fallback.stability import pair_sums
from simcore_fallback.strips import StripEngine, best

Rows = NDArray[np.int64]


def reference_for(network: Network, controls: Controls, budget: int) -> StripEngine:
    arrays = (network.user_starts, network.link_objects, network.ratings)
    return StripEngine(*arrays, len(network.objects), controls.weighting, network.population, budget // 4)


def setting_for(choice: Choice, controls: Controls) -> Setting:
    limits = (controls.shrinkage, controls.min_overlap, controls.min_score)
    return Setting(choice.function or choice.name, choice.parameters, *limits)


class PlainRows:
    updates_per_second = 1e7

    def __init__(self, network: Network, recipe: Recipe, budget: int) -> None:
        self._engine = reference_for(network, recipe.controls, budget)
        self._settings = {
            choice.key: setting_for(choice, recipe.controls)._replace(transposed=recipe.transposed)
            for choice in recipe.choices
        }
        self._recipe = recipe
        self.work: Rows = self._engine.work
        self.degrees: Rows = network.object_degrees

    def top(self, rows: Rows, k: int | None, most: Rows | None) -> dict[str, SparseRows]:
        recipe = self._recipe
        blocks = self._engine.strip(rows, list(self._settings.values()), recipe.dtype, k, recipe.candidates)
        return {key: SparseRows(*block) for key, block in zip(self._settings, blocks, strict=True)}

    def full(self, rows: Rows) -> dict[str, SparseRows]:
        return self.top(rows, None, None)

    def probe(self, rows: Rows, patterns: Mapping[str, Pattern], k: int, with_totals: bool) -> dict[str, Probe]:
        probes = {}
        for key in self._settings:
            size = len(patterns[key].columns)
            values = np.zeros(size, self._recipe.dtype)
            probes[key] = Probe(values, np.zeros(size, np.int32), np.zeros(size, bool), np.zeros((len(rows), 2)))
        for i, position in enumerate(rows):
            row = self._engine.row(position, self._recipe.candidates)
            for key, setting in self._settings.items():
                probe, part = probes[key], slice(*patterns[key].starts[i : i + 2])
                wanted, scores = patterns[key].columns[part], row.scores(setting, self._recipe.dtype)
                found: Any = np.flatnonzero(np.isin(wanted, row.columns))
                places = np.searchsorted(row.columns, wanted[found])
                probe.values[part][found], probe.overlaps[part][found] = scores[places], row.c[places]
                probe.inside[part] = np.isin(wanted, row.columns[best(scores, k)]) if k else False
                probe.totals[i] = scores.sum(dtype=np.float64), np.abs(scores).sum(dtype=np.float64)
        return probes


class PlainSums:
    def __init__(self, samples: tuple[Network, Network], recipe: Recipe, budget: int) -> None:
        self._engines = [reference_for(sample, recipe.controls, budget // 2) for sample in samples]
        self._settings = [setting_for(choice, recipe.controls) for choice in recipe.choices]

    def sums(self, included: NDArray[np.bool_], scales: NDArray[np.float64] | None) -> tuple[NDArray[Any], Rows]:
        return pair_sums(self._engines, self._settings, included, scales)
