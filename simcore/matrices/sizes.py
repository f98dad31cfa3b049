"""Estimates the size of a job's result before it is computed, and cuts its rows into strips that fit the memory.

The length of each row has a cheap upper bound. Where the total of those bounds is large, or near a limit, a sample of
rows is computed to see how much of the bound they really take.
"""

import shutil
import zlib
from pathlib import Path

import numpy as np

from simcore.data.csr import Csr, Positions
from simcore.errors import InputError
from simcore.matrices.job import StripMaker
from simcore.options.checks import format_size
from simcore.options.machine import usable_memory
from simcore.runtime.tasks import split_by_cost
from simcore.trust.neighbor_lists import pool_size

_SAMPLED_ROWS = 64
# Under this many bytes, a bound is near enough.
_SMALL_BYTES = 16e6
_INDEX_BYTES = 4
# A pair that a ranker may choose, with its working copies.
_BYTES_PER_CANDIDATE = 100
# Rows that NumPy finishes, which are given pairs, dense rows and those of --fdr, need this many times their size.
_NUMPY_COPIES = 5
# What an id and a degree take in a file beyond the id's own bytes, and what HDF5's own structures take.
_BYTES_PER_OBJECT = 48
_BYTES_PER_FILE = 25_000
_BYTES_PER_MATRIX = 2000


class SizeEstimator:
    """The sizes of one job. `as_scipy` is for separate SciPy matrices, which have no labels and share no pattern."""

    def __init__(self, maker: StripMaker, *, as_scipy: bool = False) -> None:
        self._engine = maker.engine
        self._job = job = maker.job
        self._as_scipy = as_scipy
        score_spec = job.score_spec
        self._score_bytes = np.dtype(score_spec.dtype).itemsize
        statistics = {statistic for key in score_spec.keys for statistic in job.statistics(key)}
        self._value_bytes = self._score_bytes + sum(item.dtype(score_spec.dtype).itemsize for item in statistics)
        self._dense_row_bytes = len(job.dense) * len(job.network.objects) * self._value_bytes

        # A row has two bounds: for the measures that need a shared user, and for those that score every pair.
        self._unbounded_keys = {spec.key for spec in score_spec.specs if score_spec.is_dense(spec)}
        width = len(job.network.objects) if score_spec.candidates is None else int(score_spec.candidates.sum())
        longest = min(width, job.top_k or width)
        self._max_lengths = np.minimum(self._engine.max_row_lengths[job.rows], longest)
        self._full_lengths = np.broadcast_to(np.int64(longest), len(job.rows))
        if job.pairs is not None:
            self._max_lengths = self._full_lengths = np.diff(job.pairs.indptr)

    def max_entries(self, key: str) -> int:
        """Return a bound on the entries of a measure's matrix."""
        return int((self._full_lengths if key in self._unbounded_keys else self._max_lengths).sum())

    def split_rows(self, max_bytes: float, max_seconds: float) -> list[tuple[int, int]]:
        """Return strips, as (first, stop), that take at most this much memory to make and this long for one thread."""
        job = self._job
        entry_bytes = self._value_bytes + _INDEX_BYTES
        if job.top_k and job.calibration.rankers:
            entry_bytes += _BYTES_PER_CANDIDATE * pool_size(job.top_k) // job.top_k
        if job.pairs or job.dense or job.discoveries:
            entry_bytes *= _NUMPY_COPIES
        sizes = self._bound_row_bytes(job.score_spec.keys, entry_bytes) + self._dense_row_bytes
        if self._unbounded_keys:
            sizes += self._full_lengths * 2 * self._score_bytes
        return list(split_by_cost((sizes, max_bytes), (self._engine.estimate_seconds(job.rows), max_seconds)))

    def check_fits(self, max_bytes: int, working_bytes: float, folder: Path | None) -> str:
        """Raise InputError if the result would pass --max-size, or not fit in this folder or, without one, in memory.

        Return its size in words. Sampling rows takes at most `working_bytes`.
        """
        free = usable_memory() if folder is None else shutil.disk_usage(folder).free
        size, is_bound = self._estimate_matrices(min(max_bytes, free), working_bytes)
        size += 0 if self._as_scipy else self._estimate_header()
        described = f"{'up to' if is_bound else 'about'} {format_size(size)}"
        if size > max_bytes:
            obstacle, remedy = f"--max-size={format_size(max_bytes)}", "name fewer measures, or raise --max-size"
        elif size <= free:
            return described
        elif folder is None:
            obstacle, remedy = "this machine's memory", "write a file with `compute`"
        else:
            obstacle, remedy = f"the {format_size(free)} of free disk space", "choose another disk"
        cut = "fewer neighbors with a lower --top-k" if self._job.top_k else "the best neighbors with --top-k=100"
        raise InputError(f"The result would take {described}, more than {obstacle}. Keep {cut}, or {remedy}.")

    def _bound_row_bytes(self, keys: list[str], entry_bytes: int) -> Positions:
        """Return a bound on the bytes of each row, in the sparse matrices of these measures."""
        unbounded = len(self._unbounded_keys.intersection(keys))
        sizes = self._max_lengths * ((len(keys) - unbounded) * entry_bytes) + 8 * len(keys)
        return sizes + self._full_lengths * (unbounded * entry_bytes) if unbounded else sizes

    def _estimate_header(self) -> int:
        job, network = self._job, self._job.network
        size = _BYTES_PER_FILE + _BYTES_PER_MATRIX * sum(1 + len(job.statistics(key)) for key in job.score_spec.keys)
        for texts in filter(None, (network.objects, network.names)):
            size += len(texts.packed[1]) + _BYTES_PER_OBJECT * len(texts)
        return size

    def _estimate_matrices(self, limit: int, working_bytes: float) -> tuple[int, bool]:
        """Return the bytes of the matrices, and whether that is only an upper bound."""
        job = self._job
        dense_bytes = len(job.rows) * self._dense_row_bytes
        sparse_keys = [key for key in job.score_spec.keys if key not in job.dense]
        bounds = self._bound_row_bytes(sparse_keys, self._value_bytes + _INDEX_BYTES)
        bound = dense_bytes + int(bounds.sum())
        is_near_enough = bound <= limit and (bound < _SMALL_BYTES or job.top_k is not None)
        if is_near_enough or dense_bytes > limit or not sparse_keys or job.pairs:
            return bound, bool(sparse_keys)
        # Rows are drawn in proportion to their bounds, evenly along the sorted bounds.
        order = np.argsort(bounds, kind="stable")
        quantiles = (np.arange(_SAMPLED_ROWS) + 0.5) / _SAMPLED_ROWS * bounds.sum()
        drawn, counts = np.unique(order[np.searchsorted(np.cumsum(bounds[order]), quantiles)], return_counts=True)
        batches = split_by_cost((bounds[drawn] + self._dense_row_bytes, working_bytes))
        sizes = np.concatenate([self._measure_rows(job.rows[drawn[first:stop]]) for first, stop in batches])
        return dense_bytes + int(bounds.sum() * np.average(sizes / bounds[drawn], weights=counts)), False

    def _measure_rows(self, rows: Positions) -> Positions:
        """Compute these rows, and return the bytes that each takes in the sparse matrices."""
        sizes = np.zeros(len(rows), np.int64)
        patterns = set()
        for block in self._engine.compute_blocks(rows, self._job.top_k, self._job.dense).values():
            if isinstance(block, Csr):
                sizes += np.diff(block.indptr) * self._value_bytes
                pattern = zlib.crc32(block.indices.data)
                if self._as_scipy or pattern not in patterns:
                    patterns.add(pattern)
                    sizes += (np.diff(block.indptr) + 1) * _INDEX_BYTES
        return sizes
