"""μ, σ and ρ of two samples, from sums over their pairs. No matrix is ever held."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from simcore.data.network import Network
from simcore.engines.backends import uses_numba
from simcore.engines.engine import out_of_range
from simcore.engines.score_spec import ScoreSpec
from simcore.options.records import Resources

RULES = ("shared", "paper", "all")
# A variance below this share of the mean square is rounding noise.
_NOISE = 1e-12


class Figures(NamedTuple):
    mu: float | None = None
    sigma: float | None = None
    rho: float | None = None
    reason: str | None = None
    """Why a figure is missing."""


class Agreement:
    """Two samples over the same objects, under one `--objects` rule."""

    def __init__(
        self, samples: tuple[Network, Network], score_spec: ScoreSpec, rule: str, resources: Resources
    ) -> None:
        self.samples, self.score_spec = samples, score_spec
        linked = [sample.object_degrees > 0 for sample in samples]
        everything = np.ones(len(linked[0]), np.bool_)
        self.compared: NDArray[np.bool_] = everything if rule == "all" else linked[0] & linked[1]
        self._sums = _sums_for(samples, score_spec, resources)
        totals, _ = self._sums.sums(everything if rule == "paper" else self.compared, None)
        bases = linked if rule == "paper" else [self.compared] * 2
        self.normalisers = np.zeros((len(totals), 2))
        """By measure, then by sample."""
        for spec, sums, found in zip(score_spec.specs, totals, self.normalisers, strict=True):
            if not np.isfinite(sums).all():
                raise out_of_range(spec, "float64")
            found[:] = [spec.normaliser(sums[2 * i], sums[2 * i + 1], _pairs(bases[i])) for i in (0, 1)]
            found[found <= _NOISE * spec.measure.shift] = 0

    def figures(self) -> tuple[dict[str, Figures], NDArray[np.int64]]:
        """Each measure's figures, and for each object how many earlier compared ones share a user with it."""
        scales = np.zeros((len(self.normalisers), 3))
        np.divide(1, self.normalisers, out=scales[:, :2], where=self.normalisers > 0)
        scales[:, 2] = [spec.measure.shift for spec in self.score_spec.specs] * (scales[:, 0] - scales[:, 1])
        sums, sizes = self._sums.sums(self.compared, scales)
        pairs = _pairs(self.compared)
        return {key: _figures(sums[i], scales[i], pairs) for i, key in enumerate(self.score_spec.keys)}, sizes


def _sums_for(samples: tuple[Network, Network], score_spec: ScoreSpec, resources: Resources) -> Any:
    if uses_numba(resources):
        from simcore.engines.numba_sums import NumbaSums

        return NumbaSums(samples, score_spec, resources)
    from simcore.engines.numpy_backend import NumpySums

    return NumpySums(samples, score_spec, resources.budget)


def _pairs(objects: NDArray[np.bool_]) -> int:
    count = int(np.count_nonzero(objects))
    return count * (count - 1)


def _figures(sums: NDArray[np.float64], scales: NDArray[np.float64], pairs: int) -> Figures:
    if pairs == 0:
        return Figures(reason="fewer than two objects to compare")
    if not scales[:2].all():
        return Figures(reason="a sample's mean similarity leaves nothing to divide by")
    e, e2, x, y, x2, y2, xy = (sums / pairs).tolist()
    mu, spread = max(0.0, e + abs(float(scales[2]))), e2 - e * e
    sigma = math.sqrt(spread) if spread > 1e-15 * e2 else 0.0
    if x2 - x * x <= _NOISE * x2 or y2 - y * y <= _NOISE * y2:
        return Figures(mu, sigma, reason="all pairs of a sample score the same")
    return Figures(mu, sigma, max(-1.0, min(1.0, (xy - x * y) / math.sqrt((x2 - x * x) * (y2 - y * y)))))
