"""Sums over the pairs of two samples, from the Numba kernels."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simcore.data.csr import starts_of
from simcore.data.network import Network
from simcore.engines.arrangement import arrange
from simcore.engines.attachment import attachment_sums
from simcore.engines.kernel_tables import scoring_for, workspace_bytes, workspace_for
from simcore.engines.score_spec import ScoreSpec
from simcore.engines.weights import weighted
from simcore.kernels.jit.batches import queue_of
from simcore.kernels.jit.launcher import launch
from simcore.kernels.rows.two_samples import SUMS, Comparison, compare_rows
from simcore.options.records import Resources
from simcore.runtime.plan import UPDATES_PER_ROW, cut

# Rows are summed in batches that the work alone fixes, and those pairwise: threads change no bit,
# and errors do not pile up.
_LEAST_BATCHES, _UPDATES_PER_BATCH = 512, 2_000_000
_UPDATES_PER_CALL = 5e7


class NumbaSums:
    def __init__(self, samples: tuple[Network, Network], score_spec: ScoreSpec, resources: Resources) -> None:
        self._score_spec, self._samples = score_spec, samples
        self._gathered = [index for index, spec in enumerate(score_spec.specs) if not score_spec.is_everywhere(spec)]
        specs = tuple(score_spec.specs[index] for index in self._gathered)
        self._directions = np.array([1 + spec.measure.symmetric for spec in specs])
        weighting = score_spec.controls.weighting if any(spec.needs_ratings for spec in specs) else "none"
        self._parts: list[Any] = []
        for sample in (weighted(each, weighting, resources.thread_count) for each in samples):
            graph = arrange(sample, resources.thread_count, with_links=True, lower_only=True)
            scoring = scoring_for(
                sample,
                graph,
                replace(score_spec, specs=specs),
                resources.thread_count,
                counted=True,
                mirrored=True,
            )
            fitting = resources.budget // 3 // workspace_bytes(scoring, "float64")
            self._workers = max(1, min(resources.thread_count, fitting))
            self._parts += [graph, scoring, workspace_for(scoring, self._workers, "float64")]
        self._work = self._parts[0].work + self._parts[3].work

    def sums(
        self, included: NDArray[np.bool_], scales: NDArray[np.float64] | None
    ) -> tuple[NDArray[np.float64], NDArray[np.int64]]:
        """The sums of each measure, and for each object how many earlier ones share a user with it."""
        rows = np.flatnonzero(included & (self._work > 0))
        costs, sizes = self._work[rows] + UPDATES_PER_ROW, np.zeros(len(rows), np.int64)
        given = np.empty((0, 0)) if scales is None else scales[self._gathered]
        whole = queue_of(rows, costs, max(_LEAST_BATCHES, int(costs.sum()) // _UPDATES_PER_BATCH))
        groups = np.zeros((whole.batch_count, len(self._gathered), SUMS))
        for first, stop in cut((np.diff(starts_of(costs)[whole.cuts]), _UPDATES_PER_CALL * self._workers)):
            queue = whole._replace(cuts=whole.cuts[first:], batch_count=stop - first, cursor=np.zeros(1, np.int64))
            out = Comparison(included, scales is not None, given, groups[first:stop], sizes)
            launch(compare_rows, self._workers, *self._parts, queue, out)
        sums = np.zeros((len(self._score_spec.specs), SUMS))
        sums[self._gathered] = np.ascontiguousarray(np.moveaxis(groups, 0, -1)).sum(axis=-1) * self._directions[:, None]
        for index in set(range(len(sums))).difference(self._gathered):
            degrees = [sample.object_degrees[included] for sample in self._samples]
            sums[index] = attachment_sums(degrees, self._score_spec.controls, None if scales is None else scales[index])
        all_sizes = np.zeros(len(included), np.int64)
        all_sizes[rows] = sizes
        return sums, all_sizes
