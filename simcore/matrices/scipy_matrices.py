"""The matrices of a job as SciPy or NumPy arrays."""

import os
from typing import Any

import numpy as np

from simcore.data.csr import Csr, from_arrays, indptr_from_lengths
from simcore.engine.backends import working_threads
from simcore.log import progress
from simcore.matrices.job import OutputOptions, SimilarityJob, find_chosen_rows
from simcore.matrices.strips import Size, SizeEstimator, StripMaker, too_large_error
from simcore.options.checks import format_size, parse_size
from simcore.options.records import Resources


def compute_matrices(job: SimilarityJob, output: OutputOptions, resources: Resources) -> dict[str, Any]:
    maker = StripMaker(job, resources)
    sizing, room = SizeEstimator(maker, shares_patterns=False), resources.budget / 2
    size = _checked_size(sizing, output, room)
    # Top-k rows are made in place, so the matrices themselves can be the one strip.
    in_place = job.top_k and size.is_bound and not (job.dense or job.pairs or job.calibration.rankers)
    strips = [(0, len(job.rows))] if in_place else sizing.strips(room, resources.thread_count)
    shape = len(job.rows), len(job.network.objects)
    parts: dict[str, Any] = {key: np.empty(shape, output.dtype) if job.dense else [] for key in job.score_spec.keys}
    seconds = maker.engine.estimate_seconds(job.rows)
    total, cheaper = float(seconds.sum()), "Ask for fewer measures, or for only some --rows."
    with progress("Computing", total, seconds=total / working_threads(resources), cheaper=cheaper) as advance:
        for first, stop in strips:
            blocks = from_arrays(maker.strip(first, stop))
            for key, part in parts.items():
                if job.dense:
                    part[first:stop] = blocks.pop(key)
                else:
                    part.append(blocks.pop(key))
            advance(seconds[first:stop].sum())
    rows, matrices = find_chosen_rows(job.network, output), {}
    for key, part in parts.items():
        # A copy parts the patterns that full rows share: SciPy edits them in place.
        matrix = part if job.dense else _as_scipy(job, part[0] if in_place else _joined(part))
        matrices[key] = matrix if rows is None else matrix[np.searchsorted(job.rows, rows)]
    return matrices


def _checked_size(sizing: SizeEstimator, output: OutputOptions, room: float) -> Size:
    limit = parse_size(output.max_size, "--max-size")
    installed = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") if hasattr(os, "sysconf") else limit
    size = sizing.expected(min(limit, installed), room)
    if size.bytes > limit:
        raise too_large_error(
            size, f"--max-size={format_size(limit)}", output.top_k, "raise the limit (top_k=, max_size=)"
        )
    if size.bytes > installed:
        raise too_large_error(size, "this machine's memory", output.top_k, "write a file with simcore.compute")
    return size


def _joined(blocks: list[Csr]) -> Csr:
    """Empties the list: each strip is let go once it is copied, so the matrix is never held twice."""
    starts = indptr_from_lengths(np.concatenate([np.diff(block.indptr) for block in blocks]))
    stop = starts[-1]
    columns, values = np.empty(stop, np.int32), np.empty(stop, blocks[0].data.dtype)
    while blocks:
        block = blocks.pop()
        part = slice(stop - len(block.data), stop)
        columns[part], values[part], stop = block.indices, block.data, part.start
    return Csr(starts, columns, values)


def _as_scipy(job: SimilarityJob, block: Csr) -> Any:
    from scipy.sparse import csr_array

    objects, starts = len(job.network.objects), block.indptr
    if job.pairs is not None:
        starts = starts[np.searchsorted(job.rows, np.arange(objects + 1))]
    index = np.int32 if starts[-1] < 2**31 else np.int64
    # The constructor would copy arrays that are views of a larger one.
    matrix = csr_array((len(starts) - 1, objects), dtype=block.data.dtype)
    matrix.data, matrix.indices, matrix.indptr = (
        block.data,
        block.indices.astype(index, copy=False),
        starts.astype(index),
    )
    matrix.has_canonical_format = True
    return matrix
