"""Makes the strips of a job. The same code runs in this process and on a cluster's workers.

How large a job's result will be, and how its rows are cut into strips.
"""

import zlib
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from simcore.data import csr
from simcore.data.csr import Arrays, Block, Csr
from simcore.engine.similarity import Engine
from simcore.errors import InputError
from simcore.matrices.job import SimilarityJob
from simcore.options.checks import format_size
from simcore.options.records import Resources
from simcore.runtime.tasks import split_by_cost
from simcore.trust.neighbor_lists import NeighborLister, compute_pair_statistics, pool_size

REQUESTED = "@requested"
"""The key of the matrix that records a given list of pairs."""


class StripMaker:
    def __init__(self, job: SimilarityJob, resources: Resources) -> None:
        self.job = job
        if job.top_k is not None and (job.chance is not None or job.calibration.rankers):
            self.lister = NeighborLister(job.network, job.score_spec, job.top_k, resources)
            self.engine = self.lister.engine
        else:
            top_only = job.top_k is not None and job.pairs is None
            self.engine = Engine(job.network, job.score_spec, resources, top_only=top_only)

    def strip(self, first: int, stop: int) -> Arrays:
        job, rows = self.job, self.job.rows[first:stop]
        if job.pairs is not None:
            return csr.to_arrays(self._given(rows, csr.slice_rows(job.pairs, first, stop)))
        if job.chance is not None or job.calibration.rankers:
            return csr.to_arrays(self._with_figures(rows))
        return csr.to_arrays(self.blocks(rows))

    def _with_figures(self, rows: NDArray[np.int64]) -> dict[str, Block]:
        job, resources = self.job, self.lister.resources
        blocks: dict[str, Block] = {}
        for key, lists in self.lister.list_neighbors(rows, job.calibration.rankers).items():
            blocks[key] = Csr(lists.indptr, lists.indices, lists.scores)
            if job.chance is not None:
                figures = compute_pair_statistics(lists, job.calibration.forecasters.get(key), job.chance, resources)
                for name, values in figures.items():
                    blocks[f"{key}@{name}"] = Csr(lists.indptr, lists.indices, values)
        return blocks

    def blocks(self, rows: NDArray[np.int64]) -> dict[str, Block]:
        return self.engine.compute_blocks(rows, self.job.top_k, self.job.dense)

    def _given(self, rows: NDArray[np.int64], pattern: Csr) -> dict[str, Block]:
        blocks: dict[str, Block] = {}
        for key, probe in self.engine.score_pairs(rows, dict.fromkeys(self.job.score_spec.keys, pattern)).items():
            block, top_k = Csr(pattern.indptr, pattern.indices, probe.values), self.job.top_k
            blocks[key] = csr.filter_entries(block, block.data != 0 if top_k is None else csr.top_k_mask(block, top_k))
        blocks[REQUESTED] = Csr(pattern.indptr, pattern.indices, np.ones(len(pattern.indices), np.int8))
        return blocks


_SAMPLED_ROWS = 64
# Under this many bytes, a bound is near enough.
_SMALL = 16e6
# A pair that a ranker may choose, with its working copies.
_BYTES_PER_POOLED_PAIR = 100


class Size(NamedTuple):
    bytes: int
    is_bound: bool = False

    def __str__(self) -> str:
        return f"{'up to' if self.is_bound else 'about'} {format_size(self.bytes)}"


class SizeEstimator:
    def __init__(self, maker: StripMaker, *, shares_patterns: bool = True) -> None:
        self._shares_patterns = shares_patterns
        self._maker, self._job = maker, maker.job
        job, self.degrees = maker.job, maker.engine.degrees
        self._objects, self._item = len(job.network.objects), np.dtype(job.score_spec.dtype).itemsize
        width = self._objects if job.score_spec.candidates is None else int(job.score_spec.candidates.sum())
        longest = min(width, job.top_k or width)
        self._gathered = np.minimum(maker.engine.max_row_lengths[job.rows], longest)
        self._everywhere = np.broadcast_to(np.int64(longest), len(job.rows))
        if job.pairs is not None:
            self._gathered = self._everywhere = np.diff(job.pairs.indptr)
        figures = {each for key in job.score_spec.keys for each in job.figures(key)}
        self._figure_bytes = sum(each.dtype(job.score_spec.dtype).itemsize for each in figures)
        self._wide = {spec.key for spec in job.score_spec.specs if job.score_spec.is_dense(spec)}

    def max_entries(self, key: str) -> int:
        return int((self._everywhere if key in self._wide else self._gathered).sum())

    def _row_bytes(self, keys: list[str], per_entry: int) -> NDArray[np.int64]:
        wide = len(self._wide.intersection(keys))
        sizes = self._gathered * ((len(keys) - wide) * per_entry) + 8 * len(keys)
        return sizes + self._everywhere * (wide * per_entry) if wide else sizes

    def strips(self, room: float, seconds: float) -> list[tuple[int, int]]:
        """Strips that take at most `room` bytes to make, and about these many seconds of one thread."""
        job = self._job
        per_entry = self._item + 4 + self._figure_bytes
        if job.top_k and job.calibration.rankers:
            per_entry += _BYTES_PER_POOLED_PAIR * pool_size(job.top_k) // job.top_k
        # Rows made with NumPy need working copies.
        sizes = self._row_bytes(job.score_spec.keys, per_entry * (5 if job.pairs or job.dense else 1))
        if self._wide:
            sizes += self._everywhere * 2 * self._item
        sizes += len(job.dense) * self._objects * self._item
        return list(split_by_cost((sizes, room), (self._maker.engine.estimate_seconds(job.rows), seconds)))

    def expected(self, limit: int, room: float) -> Size:
        """The bytes of the matrices. Where their bound is large or near the limit, from a sample of rows."""
        job = self._job
        fixed = len(job.dense) * len(job.rows) * self._objects * self._item
        keys = [key for key in job.score_spec.keys if key not in job.dense]
        figures = self._figure_bytes
        bounds = self._row_bytes(keys, self._item + 4 + figures)
        most = fixed + int(bounds.sum())
        near_enough = most <= limit and (most < _SMALL or job.top_k is not None)
        if near_enough or fixed > limit or not keys or job.pairs:
            return Size(most, bool(keys))
        # Rows are drawn in proportion to their bounds, evenly along the sorted bounds.
        order = np.argsort(bounds, kind="stable")
        marks = (np.arange(_SAMPLED_ROWS) + 0.5) / _SAMPLED_ROWS * bounds.sum()
        drawn, times = np.unique(order[np.searchsorted(np.cumsum(bounds[order]), marks)], return_counts=True)
        pieces = split_by_cost((bounds[drawn] + len(job.dense) * self._objects * self._item, room))
        actual = np.concatenate([self._stored(job.rows[drawn[first:stop]], figures) for first, stop in pieces])
        return Size(fixed + int(bounds.sum() * np.average(actual / bounds[drawn], weights=times)))

    def _stored(self, rows: NDArray[np.int64], figures: int) -> NDArray[np.int64]:
        sizes, patterns = np.zeros(len(rows), np.int64), set()
        for block in list(self._maker.blocks(rows).values()):
            if isinstance(block, Csr):
                sizes += np.diff(block.indptr) * (self._item + figures)
                pattern = zlib.crc32(block.indices.data)
                if pattern not in patterns or not self._shares_patterns:
                    patterns.add(pattern)
                    sizes += (np.diff(block.indptr) + 1) * 4
        return sizes


def too_large_error(size: Size, obstacle: str, top_k: int | None, other_remedy: str) -> InputError:
    cut_down = "Keep fewer neighbors with a lower --top-k" if top_k else "Keep the best neighbors with --top-k=100"
    return InputError(f"The result would take {size}, more than {obstacle}. {cut_down}, or {other_remedy}.")
