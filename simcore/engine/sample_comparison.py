"""Compares the similarity matrices of two samples, without ever holding one.

Scores are divided by their sample's mean. μ and σ are the mean and the standard deviation of the absolute difference,
and ρ is Pearson's correlation. All three come from sums over the pairs, in two passes: one for the means, and one for
the moments.
"""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from simcore.data.network import Network
from simcore.engine.backends import get_backend
from simcore.engine.ease import Ease, ease_sums
from simcore.engine.ease_solution import check_ease_memory
from simcore.engine.score_spec import ScoreSpec
from simcore.engine.similarity import score_range_error
from simcore.options.records import Resources

# A variance below this share of the mean square is rounding noise.
_NOISE = 1e-12
# The same for the variance of the differences.
_DELTA_NOISE = 1e-15


class StabilityStats(NamedTuple):
    """μ, σ and ρ of one measure. Those that are undefined are None."""

    mu: float | None = None
    sigma: float | None = None
    rho: float | None = None
    reason: str | None = None
    """Why one is missing."""


class SampleComparison:
    """Two samples over the same objects. `rule` is the --objects option, which says whose pairs are compared."""

    def __init__(
        self,
        samples: tuple[Network, Network],
        score_spec: ScoreSpec,
        rule: str,
        resources: Resources,
        row_weights: NDArray[np.float64] | None = None,
    ) -> None:
        """With `row_weights`, sums are estimated: an object's pairs with earlier objects count this many times."""
        self.samples = samples
        self.row_weights = np.ones(len(samples[0].objects)) if row_weights is None else row_weights
        self.score_spec = score_spec
        linked = [sample.object_degrees > 0 for sample in samples]
        everything = np.ones(len(linked[0]), np.bool_)
        self.compared: NDArray[np.bool_] = everything if rule == "all" else linked[0] & linked[1]
        self._eases = {
            index: [Ease(sample, spec, score_spec, resources) for sample in samples]
            for index, spec in enumerate(score_spec.specs)
            if spec.measure.is_ease
        }
        check_ease_memory([ease.solution for both in self._eases.values() for ease in both], resources)
        self._others = [index for index in range(len(score_spec.specs)) if index not in self._eases]
        others = replace(score_spec, specs=tuple(score_spec.specs[index] for index in self._others))
        self._sum_others = get_backend(resources).make_pair_summer(samples, others, resources)

        # The first pass finds each sample's mean score. The paper takes it over all objects with a link in that sample.
        totals, _ = self._sum_over_pairs(everything if rule == "paper" else self.compared, None)
        bases = linked if rule == "paper" else [self.compared] * 2
        self.normalisers = np.zeros((len(totals), 2))
        """What the scores are divided by, by measure and then by sample; 0 if there is nothing to divide by."""
        for spec, sums, normalisers in zip(score_spec.specs, totals, self.normalisers, strict=True):
            if not np.isfinite(sums).all():
                raise score_range_error(spec, "float64")
            normalisers[:] = [spec.normaliser(sums[2 * i], sums[2 * i + 1], _count_pairs(bases[i])) for i in (0, 1)]
            normalisers[normalisers <= _NOISE * spec.measure.shift] = 0

    def compute_stats(
        self, among: NDArray[np.bool_] | None = None
    ) -> tuple[dict[str, StabilityStats], NDArray[np.int64]]:
        """Return each measure's statistics, and for each object how many earlier compared ones share a user with it.

        `among` narrows the compared objects. The scores are still normalised over all of them.
        """
        compared = self.compared if among is None else self.compared & among
        # For each measure: the two samples' scales, and what the shift adds to every difference.
        scales = np.zeros((len(self.normalisers), 3))
        np.divide(1, self.normalisers, out=scales[:, :2], where=self.normalisers > 0)
        scales[:, 2] = [spec.measure.shift for spec in self.score_spec.specs] * (scales[:, 0] - scales[:, 1])
        sums, sizes = self._sum_over_pairs(compared, scales)
        pairs = _count_pairs(compared)
        return {key: _stats_from_sums(sums[i], scales[i], pairs) for i, key in enumerate(self.score_spec.keys)}, sizes

    def _sum_over_pairs(
        self, included: NDArray[np.bool_], scales: NDArray[np.float64] | None
    ) -> tuple[NDArray[np.float64], NDArray[np.int64]]:
        """Return seven sums over the included pairs for each measure, and each row's number of pairs.

        Without scales they start with Σ s and Σ |s| of each sample. With them, x and y are the two normalised scores,
        e is their distance less that of two zeros, and the sums are Σe, Σe², Σx, Σy, Σx², Σy² and Σxy.
        """
        sums = np.zeros((len(self.score_spec.specs), 7))
        other_scales = None if scales is None else scales[self._others]
        sums[self._others], sizes = self._sum_others(included, self.row_weights, other_scales)
        for index, both in self._eases.items():
            sums[index] = ease_sums(both, included, None if scales is None else scales[index])
        return sums, sizes


def _count_pairs(objects: NDArray[np.bool_]) -> int:
    """Return the number of ordered pairs of the marked objects."""
    count = int(np.count_nonzero(objects))
    return count * (count - 1)


def _stats_from_sums(sums: NDArray[np.float64], scales: NDArray[np.float64], pairs: int) -> StabilityStats:
    if pairs == 0:
        return StabilityStats(reason="fewer than two objects to compare")
    if not scales[:2].all():
        return StabilityStats(reason="a sample's mean similarity leaves nothing to divide by")
    e, e2, x, y, x2, y2, xy = (sums / pairs).tolist()
    mu = max(0.0, e + abs(float(scales[2])))
    variance = e2 - e * e
    sigma = math.sqrt(variance) if variance > _DELTA_NOISE * e2 else 0.0
    if x2 - x * x <= _NOISE * x2 or y2 - y * y <= _NOISE * y2:
        return StabilityStats(mu, sigma, reason="all pairs of a sample score the same")
    rho = (xy - x * y) / math.sqrt((x2 - x * x) * (y2 - y * y))
    return StabilityStats(mu, sigma, max(-1.0, min(1.0, rho)))
