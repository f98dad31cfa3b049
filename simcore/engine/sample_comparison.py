"""μ, σ and ρ of two samples, from sums over their pairs. No matrix is ever held."""

import math
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from simcore.data.network import Network
from simcore.engine.backends import uses_numba
from simcore.engine.ease import Ease, ease_sums
from simcore.engine.ease_solution import check_ease_memory
from simcore.engine.score_spec import ScoreSpec
from simcore.engine.similarity import Engine, score_range_error
from simcore.options.records import Resources

# A variance below this share of the mean square is rounding noise.
_NOISE = 1e-12


class StabilityStats(NamedTuple):
    mu: float | None = None
    sigma: float | None = None
    rho: float | None = None
    reason: str | None = None
    """Why a figure is missing."""


class SampleComparison:
    """Two samples over the same objects, under one `--objects` rule."""

    def __init__(
        self, samples: tuple[Network, Network], score_spec: ScoreSpec, rule: str, resources: Resources
    ) -> None:
        self.samples, self.score_spec = samples, score_spec
        linked = [sample.object_degrees > 0 for sample in samples]
        everything = np.ones(len(linked[0]), np.bool_)
        self.compared: NDArray[np.bool_] = everything if rule == "all" else linked[0] & linked[1]
        self._eases = {
            index: [Ease(sample, spec, score_spec, resources, Engine) for sample in samples]
            for index, spec in enumerate(score_spec.specs)
            if spec.measure.is_ease
        }
        check_ease_memory([each.solution for both in self._eases.values() for each in both], resources)
        self._others = [index for index in range(len(score_spec.specs)) if index not in self._eases]
        others = replace(score_spec, specs=tuple(score_spec.specs[index] for index in self._others))
        self._backend = _sums_for(samples, others, resources)
        totals, _ = self._sums(everything if rule == "paper" else self.compared, None)
        bases = linked if rule == "paper" else [self.compared] * 2
        self.normalisers = np.zeros((len(totals), 2))
        """By measure, then by sample."""
        for spec, sums, found in zip(score_spec.specs, totals, self.normalisers, strict=True):
            if not np.isfinite(sums).all():
                raise score_range_error(spec, "float64")
            found[:] = [spec.normaliser(sums[2 * i], sums[2 * i + 1], _pairs(bases[i])) for i in (0, 1)]
            found[found <= _NOISE * spec.measure.shift] = 0

    def compute_stats(
        self, among: NDArray[np.bool_] | None = None
    ) -> tuple[dict[str, StabilityStats], NDArray[np.int64]]:
        """Each measure's figures, and for each object how many earlier compared ones share a user with it.

        `among` narrows the compared objects. The scores are still normalised over all of them.
        """
        compared = self.compared if among is None else self.compared & among
        scales = np.zeros((len(self.normalisers), 3))
        np.divide(1, self.normalisers, out=scales[:, :2], where=self.normalisers > 0)
        scales[:, 2] = [spec.measure.shift for spec in self.score_spec.specs] * (scales[:, 0] - scales[:, 1])
        sums, sizes = self._sums(compared, scales)
        pairs = _pairs(compared)
        return {key: _figures(sums[i], scales[i], pairs) for i, key in enumerate(self.score_spec.keys)}, sizes

    def _sums(
        self, included: NDArray[np.bool_], scales: NDArray[np.float64] | None
    ) -> tuple[NDArray[np.float64], NDArray[np.int64]]:
        sums = np.zeros((len(self.score_spec.specs), 7))
        sums[self._others], sizes = self._backend.sums(included, None if scales is None else scales[self._others])
        for index, both in self._eases.items():
            sums[index] = ease_sums(both, included, None if scales is None else scales[index])
        return sums, sizes


def _sums_for(samples: tuple[Network, Network], score_spec: ScoreSpec, resources: Resources) -> Any:
    if uses_numba(resources):
        from simcore.engine.numba_rows import NumbaSums

        return NumbaSums(samples, score_spec, resources)
    from simcore.engine.numpy_rows import NumpySums

    return NumpySums(samples, score_spec, resources.budget)


def _pairs(objects: NDArray[np.bool_]) -> int:
    count = int(np.count_nonzero(objects))
    return count * (count - 1)


def _figures(sums: NDArray[np.float64], scales: NDArray[np.float64], pairs: int) -> StabilityStats:
    if pairs == 0:
        return StabilityStats(reason="fewer than two objects to compare")
    if not scales[:2].all():
        return StabilityStats(reason="a sample's mean similarity leaves nothing to divide by")
    e, e2, x, y, x2, y2, xy = (sums / pairs).tolist()
    mu, spread = max(0.0, e + abs(float(scales[2]))), e2 - e * e
    sigma = math.sqrt(spread) if spread > 1e-15 * e2 else 0.0
    if x2 - x * x <= _NOISE * x2 or y2 - y * y <= _NOISE * y2:
        return StabilityStats(mu, sigma, reason="all pairs of a sample score the same")
    return StabilityStats(mu, sigma, max(-1.0, min(1.0, (xy - x * y) / math.sqrt((x2 - x * x) * (y2 - y * y)))))
