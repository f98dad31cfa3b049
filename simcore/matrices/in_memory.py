"""One similarity matrix, in memory."""

import os
from typing import Any

import numpy as np

from simcore.catalog.selection import MeasureList, select_one
from simcore.inputs import read_input
from simcore.matrices.blocks import unflattened
from simcore.matrices.job import Job, Output, chosen_rows, job_for
from simcore.matrices.making import StripMaker
from simcore.matrices.sizing import Sizing, too_large
from simcore.options import Controls, Resources
from simcore.readers.options import ReadOptions
from simcore.signatures import part_for, with_options
from simcore.sizes import format_size, parse_size
from simcore.strip import starts_of


@with_options(Output, Controls, Resources, ReadOptions)
def similarity(input: Any, measure: MeasureList = "jac", **options: Any) -> Any:
    """The matrix of one measure, objects x objects: a `scipy.sparse.csr_array`, or if dense a NumPy array.

    With `rows`, it has just those rows, in the order given.

    Args:
        input: A network, a users x objects matrix, or anything else that `simcore.read` takes.
        measure: A measure's name, or your own function of c, k_a and k_b.
    """
    selection, output = select_one(measure), Output(**part_for(Output, options))
    controls, resources = Controls(**part_for(Controls, options)), Resources(**part_for(Resources, options))
    job = job_for(read_input(input, options), selection, controls, output)
    maker = StripMaker(job, resources)
    sizing, room = Sizing(maker), resources.budget / 2
    _check_fits(sizing, output, room)
    strips = sizing.strips(room, 1.5 * resources.thread_count)
    blocks = (unflattened(maker.strip(*strip))[job.recipe.keys[0]] for strip in strips)
    if job.dense:
        matrix = np.empty((len(job.rows), len(job.network.objects)), output.dtype)
        for (first, stop), block in zip(strips, blocks, strict=True):
            matrix[first:stop] = block
    else:
        matrix = _joined(job, list(blocks))
    rows = chosen_rows(job.network.objects, output)
    return matrix if rows is None else matrix[np.searchsorted(job.rows, rows)]


def _check_fits(sizing: Sizing, output: Output, room: float) -> None:
    limit = parse_size(output.max_size, "--max-size")
    installed = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") if hasattr(os, "sysconf") else limit
    size = sizing.expected(min(limit, installed), room)
    if size.bytes > limit:
        raise too_large(
            size, f"--max-size={format_size(limit)}", output.top_k, "raise the limit (top_k=, max_size=)"
        )
    if size.bytes > installed:
        raise too_large(size, "this machine's memory", output.top_k, "write a file with simcore.compute")


def _joined(job: Job, blocks: list[Any]) -> Any:
    from scipy.sparse import csr_array

    objects = len(job.network.objects)
    lengths = np.concatenate([np.diff(block.starts) for block in blocks])
    if job.pairs is not None:
        lengths = np.bincount(job.rows, lengths, objects).astype(np.int64)
    starts = starts_of(lengths)
    index = np.int32 if starts[-1] < 2**31 else np.int64
    columns, values = blocks[0].columns, blocks[0].values
    if len(blocks) > 1:
        columns, values, stop = np.empty(starts[-1], index), np.empty(starts[-1], values.dtype), starts[-1]
        while blocks:  # each strip is let go once it is copied, so the matrix is never held twice
            block = blocks.pop()
            part = slice(stop - len(block.values), stop)
            columns[part], values[part], stop = block.columns, block.values, part.start
    matrix = csr_array((values, columns, starts.astype(index)), shape=(len(lengths), objects))
    matrix.has_canonical_format = True
    return matrix
