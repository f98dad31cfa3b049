"""Runs a similarity job: it checks the result's size, and then streams the strips to where they go.

That is a result file, a result in memory, or plain SciPy and NumPy matrices. All three take the same stream.
"""

import hashlib
from collections.abc import Generator
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from simcore.data.csr import Csr, Strip, from_arrays
from simcore.log import log, progress
from simcore.matrices.job import OutputOptions, SimilarityJob, StripMaker, find_chosen_rows
from simcore.matrices.provenance import make_header, summarise_trust
from simcore.matrices.sizes import SizeEstimator
from simcore.options.records import Resources
from simcore.runtime.runner import Runner
from simcore.runtime.tasks import Task
from simcore.store.in_memory import MemoryStore, collect_strips
from simcore.store.schema import Header
from simcore.store.writer import write_result

# Shares of the memory budget. One strip is made while another is written and a third is let go, and the engine has
# the other half.
_STRIP_SHARE = 1 / 6
_SAMPLED_ROWS_SHARE = 1 / 4
# Larger strips are written no faster, and the first one is written later.
_MAX_STRIP_BYTES = 128e6


def compute_to_file(
    runner: Runner[StripMaker], measures: list[str], provenance: dict[str, Any], max_bytes: int, path: Path, gzip: bool
) -> None:
    """Write the job's result file. `measures` has the keys that it lists, among them a `pa` that has no matrix."""
    header, sizes = _prepare(runner, measures, provenance, max_bytes, path.parent)
    with closing(_generate_strips(runner, _split_rows(runner, sizes))) as strips:
        write_result(path, header, strips, gzip=gzip, threads=runner.resources.thread_count, max_bytes=max_bytes)


def compute_in_memory(
    runner: Runner[StripMaker], measures: list[str], provenance: dict[str, Any], max_bytes: int
) -> MemoryStore:
    """Return the job's result in memory."""
    header, sizes = _prepare(runner, measures, provenance, max_bytes, None)
    with closing(_generate_strips(runner, _split_rows(runner, sizes, in_memory=True))) as strips:
        return MemoryStore(header, collect_strips(header, strips, max_bytes))


def compute_matrices(job: SimilarityJob, output: OutputOptions, resources: Resources) -> dict[str, Any]:
    """Return each measure's matrix for SciPy or, with a dense layout, for NumPy. Chosen rows keep their order."""
    job = replace(job, null_model=None)  # a plain matrix has no room for statistics
    runner = Runner(partial(StripMaker, job), resources)
    sizes = SizeEstimator(runner.worker, as_scipy=True)
    sizes.check_fits(output.max_bytes, resources.budget * _SAMPLED_ROWS_SHARE, None)
    header = make_header(runner.worker, sizes, job.score_spec.keys, {})
    with closing(_generate_strips(runner, _split_rows(runner, sizes, in_memory=True))) as strips:
        blocks = collect_strips(header, strips)
    rows = find_chosen_rows(job.network, output)
    matrices = {}
    used_patterns: set[int] = set()
    for key in job.score_spec.keys:
        block = blocks[key]
        if not isinstance(block, Csr):
            matrices[key] = block if rows is None else block[np.searchsorted(job.rows, rows)]
            continue
        if id(block.indices) in used_patterns:  # SciPy edits a pattern in place, so no two may share one
            block = block._replace(indices=block.indices.copy())
        used_patterns.add(id(block.indices))
        matrices[key] = _to_scipy(block) if rows is None else _to_scipy(block)[rows]
    return matrices


def fingerprint_job(job: SimilarityJob) -> object:
    """Return what shapes a strip and is not in the provenance. Checkpoints are taken up only if both are the same."""
    arrays = [job.rows, job.score_spec.candidates, *(job.pairs or ())]
    hashes = [None if array is None else hashlib.sha256(array.tobytes()).hexdigest() for array in arrays]
    return job.score_spec.fingerprint, sorted(job.dense), job.network.one_mode, hashes


def _prepare(
    runner: Runner[StripMaker], measures: list[str], provenance: dict[str, Any], max_bytes: int, folder: Path | None
) -> tuple[Header, SizeEstimator]:
    sizes = SizeEstimator(runner.worker)
    log.info("Expected size: %s.", sizes.check_fits(max_bytes, runner.resources.budget * _SAMPLED_ROWS_SHARE, folder))
    return make_header(runner.worker, sizes, measures, provenance | summarise_trust(runner.worker)), sizes


def _split_rows(runner: Runner[StripMaker], sizes: SizeEstimator, *, in_memory: bool = False) -> list[tuple[int, int]]:
    job, resources = runner.worker.job, runner.resources
    max_bytes = min(resources.budget * _STRIP_SHARE, _MAX_STRIP_BYTES)
    max_seconds = 1 if runner.cluster else runner.worker.engine.workers / 2
    if in_memory and job.top_k and not (job.dense or job.pairs or job.calibration.rankers or runner.cluster):
        # Such rows need no working copies, and a single strip is kept as it is. So one strip is best, if it is quick.
        max_bytes, max_seconds = resources.budget, 10 * max_seconds
    return sizes.split_rows(max_bytes, max_seconds)


def _generate_strips(runner: Runner[StripMaker], spans: list[tuple[int, int]]) -> Generator[Strip, None, None]:
    rows = runner.worker.job.rows
    seconds = runner.worker.engine.estimate_seconds(rows)
    wall_seconds = 0.0 if runner.cluster else seconds.sum() / runner.worker.engine.workers
    results = runner.results([Task(StripMaker.strip, *span) for span in spans], ahead=True)
    cheaper = "Name fewer measures, or drop the most active users with --max-user-degree."
    with progress("Computing", seconds.sum(), seconds=wall_seconds, cheaper=cheaper) as advance, closing(results):
        for (first, stop), arrays in zip(spans, results, strict=True):
            yield Strip(rows[first:stop], from_arrays(arrays))
            advance(seconds[first:stop].sum())


def _to_scipy(block: Csr) -> Any:
    from scipy.sparse import csr_array

    size = len(block.indptr) - 1
    dtype = np.int32 if block.indptr[-1] < 2**31 else np.int64
    # The constructor would copy arrays that are views of a larger one.
    matrix = csr_array((size, size), dtype=block.data.dtype)
    matrix.data = block.data
    matrix.indices = block.indices.astype(dtype, copy=False)
    matrix.indptr = block.indptr.astype(dtype)
    matrix.has_canonical_format = True
    return matrix
