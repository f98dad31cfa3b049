"""Computes the strips of a similarity job. The same code runs in this process and on a cluster's workers.

A strip is some consecutive rows of every matrix of the result. Plain rows come straight from the engine. Under --trust
they come from a `NeighborLister`, and each statistic of the listed pairs is a further matrix.
"""

import numpy as np

from simcore.data.csr import Arrays, Block, Csr, Positions, filter_entries, slice_rows, to_arrays, top_k_mask
from simcore.engine.similarity import Engine
from simcore.matrices.job import SimilarityJob
from simcore.options.records import Resources
from simcore.store.schema import REQUESTED
from simcore.trust.neighbor_lists import NeighborLister, compute_pair_statistics


class StripMaker:
    """The worker of a similarity job. `strip` is its task."""

    def __init__(self, job: SimilarityJob, resources: Resources) -> None:
        self.job = job
        if job.top_k is not None and job.needs_lister:
            self.lister = NeighborLister(job.network, job.score_spec, job.top_k, resources)
            self.engine = self.lister.engine
        else:
            top_only = job.top_k is not None and job.pairs is None
            self.engine = Engine(job.network, job.score_spec, resources, top_only=top_only)

    def strip(self, first: int, stop: int) -> Arrays:
        """Return the job's rows from `first` up to `stop`."""
        job = self.job
        rows = job.rows[first:stop]
        if job.pairs is not None:
            return to_arrays(self._score_given_pairs(rows, slice_rows(job.pairs, first, stop)))
        if job.needs_lister:
            return to_arrays(self._list_with_statistics(rows))
        return to_arrays(self.engine.compute_blocks(rows, job.top_k, job.dense))

    def _list_with_statistics(self, rows: Positions) -> dict[str, Block]:
        job = self.job
        blocks: dict[str, Block] = {}
        for key, lists in self.lister.list_neighbors(rows, job.calibration.rankers).items():
            blocks[key] = Csr(lists.indptr, lists.indices, lists.scores)
            if job.null_model is not None:
                forecaster = job.calibration.forecasters.get(key)
                statistics = compute_pair_statistics(lists, forecaster, job.null_model, self.lister.resources)
                for name, values in statistics.items():
                    blocks[f"{key}@{name}"] = Csr(lists.indptr, lists.indices, values)
        return blocks

    def _score_given_pairs(self, rows: Positions, pattern: Csr) -> dict[str, Block]:
        top_k = self.job.top_k
        blocks: dict[str, Block] = {}
        for key, pairs in self.engine.score_pairs(rows, dict.fromkeys(self.job.score_spec.keys, pattern)).items():
            scores = pairs.values
            kept = scores != 0 if top_k is None else (scores > 0) & top_k_mask(pattern.indptr, scores, top_k)
            blocks[key] = filter_entries(pattern._replace(data=scores), kept)
        blocks[REQUESTED] = pattern._replace(data=np.ones(len(pattern.indices), np.int8))
        return blocks
