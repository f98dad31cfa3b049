"""Makes the strips of a job. The same code runs in this process and on a cluster's workers."""

import numpy as np
from numpy.typing import NDArray

from simcore.data import csr
from simcore.data.csr import Arrays, Block, CsrPattern, CsrRows
from simcore.engines.engine import Engine
from simcore.matrices.job import Job
from simcore.options.records import Resources
from simcore.trust.lister import Lister
from simcore.trust.pair_figures import figures_of

REQUESTED = "@requested"
"""The key of the matrix that records a given list of pairs."""


class StripMaker:
    def __init__(self, job: Job, resources: Resources) -> None:
        self.job = job
        if job.top_k is not None and (job.chance is not None or job.calibration.rankers):
            self.lister = Lister(job.network, job.score_spec, job.top_k, resources)
            self.engine = self.lister.engine
        else:
            top_only = job.top_k is not None and job.pairs is None
            self.engine = Engine(job.network, job.score_spec, resources, top_only=top_only)

    def strip(self, first: int, stop: int) -> Arrays:
        job, rows = self.job, self.job.rows[first:stop]
        if job.pairs is not None:
            return csr.flattened(self._given(rows, csr.some_rows(job.pairs, first, stop)))
        if job.chance is not None or job.calibration.rankers:
            return csr.flattened(self._with_figures(rows))
        return csr.flattened(self.blocks(rows))

    def _with_figures(self, rows: NDArray[np.int64]) -> dict[str, Block]:
        job, resources = self.job, self.lister.resources
        blocks: dict[str, Block] = {}
        for key, lists in self.lister.lists(rows, job.calibration.rankers).items():
            blocks[key] = CsrRows(lists.starts, lists.columns, lists.scores)
            if job.chance is not None:
                figures = figures_of(lists, job.calibration.forecasters.get(key), job.chance, resources)
                for name, values in figures.items():
                    blocks[f"{key}@{name}"] = CsrRows(lists.starts, lists.columns, values)
        return blocks

    def blocks(self, rows: NDArray[np.int64]) -> dict[str, Block]:
        job, engine = self.job, self.engine
        blocks: dict[str, Block] = {}
        gathered = engine.gathered(rows, job.top_k)
        for key in job.score_spec.keys:
            if key not in gathered and key in job.dense and job.top_k is None:
                blocks[key] = engine.direct[key].dense(rows)
                continue
            block = gathered[key] if key in gathered else engine.direct[key].sparse(rows, job.top_k)
            blocks[key] = csr.as_dense(block, len(engine.degrees)) if key in job.dense else block
        return blocks

    def _given(self, rows: NDArray[np.int64], pattern: CsrPattern) -> dict[str, Block]:
        blocks: dict[str, Block] = {}
        for key, probe in self.engine.probe(rows, dict.fromkeys(self.job.score_spec.keys, pattern)).items():
            block, top_k = CsrRows(pattern.starts, pattern.columns, probe.values), self.job.top_k
            blocks[key] = csr.keeping(block, block.values != 0 if top_k is None else csr.among_best(block, top_k))
        blocks[REQUESTED] = CsrRows(pattern.starts, pattern.columns, np.ones(len(pattern.columns), np.int8))
        return blocks
