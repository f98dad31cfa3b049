"""How well each listed neighbor stands up in half-samples of the links."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from simcore.catalog.specs import select
from simcore.data.csr import CsrPattern, CsrRows, Positions, some_rows
from simcore.engines.engine import Engine
from simcore.engines.score_spec import PairScores, ScoreSpec
from simcore.matrices.job import Job
from simcore.options.records import Resources
from simcore.runtime.plan import cut
from simcore.sampling.splits import Splitter

Normalisers = Sequence[Sequence[float]]
"""By resample, then by measure."""


class _Tally:
    """Running figures for one measure's listed pairs. The spread is updated as by Welford, so nothing cancels."""

    def __init__(self, size: int) -> None:
        self.stays, self.mean, self.squares = np.zeros(size, np.int32), np.zeros(size), np.zeros(size)

    def add(self, probe: PairScores, shift: float, normaliser: float, seen: int) -> None:
        self.stays += probe.inside
        for first in range(0, len(self.mean), 2**15):  # in pieces that stay in the cache
            part = slice(first, first + 2**15)
            step = probe.values[part].astype(np.float64)
            step += shift
            step *= 1 / normaliser if normaliser else 0.0
            step -= self.mean[part]
            step *= 1 / seen
            self.mean[part] += step
            step *= step
            step *= seen * (seen - 1)
            self.squares[part] += step


class Resampler:
    def __init__(self, job: Job, resources: Resources) -> None:
        self._job, self._resources = job, resources
        self._splitter = Splitter(job.network, job.seed, resources)

    def _engine(self, resample: int) -> Engine:
        sample = self._splitter.first(self._job.network, resample)
        return Engine(sample, self._job.score_spec, self._resources, top_only=True)

    def normalisers(self, resample: int) -> list[float]:
        engine = self._engine(resample)
        rows = np.arange(len(engine.degrees))
        nothing = CsrPattern(np.zeros(len(rows) + 1, np.int64), np.empty(0, np.int32))
        return self._normalisers(engine, self._probe(engine, rows, dict.fromkeys(engine.score_spec.keys, nothing)))

    def _normalisers(self, engine: Engine, probes: Mapping[str, PairScores]) -> list[float]:
        linked, candidates = engine.degrees > 0, engine.score_spec.candidates
        pairs = int(linked.sum() - 1) * int(linked.sum(where=True if candidates is None else candidates))
        totals = [(spec, probes[spec.key].totals) for spec in engine.score_spec.specs]
        return [spec.normaliser(float(each[:, 0].sum()), float(each[:, 1].sum()), pairs) for spec, each in totals]

    def _probe(self, engine: Engine, rows: Positions, patterns: Mapping[str, CsrPattern]) -> dict[str, PairScores]:
        pieces = []
        for first, stop in cut((engine.seconds(rows), self._resources.thread_count)):
            some = {key: some_rows(pattern, first, stop) for key, pattern in patterns.items()}
            pieces.append(engine.probe(rows[first:stop], some, self._job.top_k or 0, with_totals=True))
        if len(pieces) == 1:
            return pieces[0]
        return {
            key: PairScores(*map(np.concatenate, zip(*(piece[key] for piece in pieces), strict=True)))
            for key in patterns
        }

    def figures(
        self, whole: Engine, rows: Positions, listed: Mapping[str, CsrRows], normalisers: Normalisers | None
    ) -> dict[str, CsrRows]:
        """Without `normalisers`, `rows` must be all rows; they then come from the same pass."""
        job = self._job
        tallies = {key: _Tally(len(block.columns)) for key, block in listed.items()}
        for resample in range(job.resamples):
            engine = self._engine(resample)
            probes = self._probe(engine, rows, listed)
            means = normalisers[resample] if normalisers else self._normalisers(engine, probes)
            for spec, mean in zip(job.score_spec.specs, means, strict=True):
                tallies[spec.key].add(probes[spec.key], spec.measure.shift, mean, resample + 1)
        figures = {}
        for key, overlaps in self._overlaps(whole, rows, listed).items():
            block, tally = listed[key], tallies.pop(key)
            for name, values in (
                ("overlap", overlaps),
                ("confidence", (tally.stays / job.resamples).astype(job.score_spec.dtype)),
                ("spread", np.sqrt(tally.squares / job.resamples).astype(job.score_spec.dtype)),
            ):
                figures[f"{key}@{name}"] = CsrRows(block.starts, block.columns, values)
        return figures

    def _overlaps(self, whole: Engine, rows: Positions, listed: Mapping[str, CsrRows]) -> dict[str, NDArray[np.int32]]:
        overlaps = {key: probe.overlaps for key, probe in whole.probe(rows, listed).items()}
        for spec in filter(whole.score_spec.is_everywhere, whole.score_spec.specs):
            counter = Engine(
                self._job.network, ScoreSpec(select("cn").specs, dtype=whole.score_spec.dtype), self._resources
            )
            overlaps[spec.key] = counter.probe(rows, {"cn": listed[spec.key]})["cn"].overlaps
        return overlaps
