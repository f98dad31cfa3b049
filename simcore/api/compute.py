"""Similarity matrices, streamed to a result file or into memory.

Similarity matrices in memory.
"""

import hashlib
import os
import shutil
from collections.abc import Callable, Generator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, overload

import numpy as np
from numpy.typing import NDArray

from simcore.catalog.specs import MeasureList, Selection, parse_measures
from simcore.data.csr import Strip, from_arrays
from simcore.engine.backends import engine_name, working_threads
from simcore.log import log, progress
from simcore.matrices.job import OutputOptions, SimilarityJob, add_trust_models, make_job
from simcore.matrices.provenance import make_header, make_provenance, summarise_trust
from simcore.matrices.scipy_matrices import compute_matrices
from simcore.matrices.strips import Size, SizeEstimator, StripMaker, too_large_error
from simcore.options.checks import check_whole, format_size, parse_size
from simcore.options.read_options import ReadOptions
from simcore.options.records import Controls, Resources
from simcore.options.signatures import make_records, with_options
from simcore.readers.inputs import get_recorded_options, list_protected_paths, read_input
from simcore.result import Result
from simcore.runtime.outputs import PathLike, atomic_output
from simcore.runtime.runner import Runner, connect_cluster, use_checkpoints
from simcore.runtime.tasks import Task
from simcore.store.in_memory import collect_strips
from simcore.store.schema import SizeLimit
from simcore.store.writer import write_result

if TYPE_CHECKING:
    from scipy.sparse import csr_array


# Larger strips are written no faster, and the first one is written later.
_LARGEST_STRIP = 128e6
# What an id and a degree take in the file, beyond the id's own bytes.
_BYTES_PER_OBJECT = 48
# HDF5's own structures.
_BYTES_PER_FILE, _BYTES_PER_MATRIX = 25_000, 2000


@overload
def compute(input: Any, output: None = ..., measures: MeasureList = ..., **options: Any) -> Result: ...
@overload
def compute(input: Any, output: PathLike, measures: MeasureList = ..., **options: Any) -> None: ...
@with_options(OutputOptions, Controls, Resources, ReadOptions)
def compute(
    input: Any,
    output: PathLike | None = None,
    measures: MeasureList = "all",
    *,
    force: bool = False,
    trust: bool = False,
    resamples: int = 0,
    compression: Literal["none", "gzip"] = "none",
    scheduler: Any = None,
    **options: Any,
) -> Result | None:
    """Compute how similar the objects are, into an HDF5 file.

    Args:
        input: Who has what: an edge list or another file of docs/input.md, or - for standard input.
        output: The result file. In Python, leave it out to get the result in memory.
        measures: Names with commas between; `simcore measures` lists them.
        force: Replace the output if it exists.
        trust: With --top-k, say of each neighbor whether it would come back with new users, and whether it
            beats chance.
        resamples: How many ways of halving the users --trust learns from; by default 1 to 6, by the network's
            size. It implies --trust.
        compression: none or gzip.
        scheduler: The address of a Dask scheduler to run on.

    Returns:
        Without `output`, the result in memory. Otherwise nothing.

    Example:
        simcore compute ratings.csv similar.h5 --measures=jac,cos --top-k=100 --trust
        >>> result = simcore.compute("data/imports.csv", measures="jac", top_k=10, trust=True)
        >>> confidence = result.matrix("jac@confidence")
    """
    selection = parse_measures(measures)
    wanted, controls, resources = make_records(options, OutputOptions, Controls, Resources)
    check_whole("--resamples", resamples, 0)
    if trust or resamples:
        wanted.check_lists("--trust" if trust else "--resamples")
    trust = bool(trust or resamples or wanted.rank_by == "expected")
    inputs = list_protected_paths(locals())
    limit = SizeLimit(parse_size(wanted.max_size, "--max-size"))
    with ExitStack() as stack:
        target = None if output is None else stack.enter_context(atomic_output(output, force=force, inputs=inputs))
        cluster = stack.enter_context(connect_cluster(scheduler))
        job = make_job(read_input(input, options), selection, controls, wanted)
        keys = job.score_spec.keys
        with ThreadPoolExecutor(1) as thread:  # hashing needs no interpreter, and importing Numba nothing else
            thread.submit(lambda: job.network.fingerprint)
            engine = engine_name(resources)
        job = add_trust_models(job, wanted, resources, trust=trust, resamples=int(resamples))
        job = _with_attachment_settled(job, selection)
        provenance = make_provenance(job, wanted, engine, get_recorded_options(options))
        provenance |= {"resamples": int(resamples)} if resamples else {}
        saved = (
            None
            if output is None
            else stack.enter_context(use_checkpoints(output, lambda: (provenance, _fingerprint(job))))
        )
        runner = Runner(partial(StripMaker, job), resources, cluster, saved)
        sizing = SizeEstimator(runner.worker)
        _check_fits(job, sizing, wanted, resources, None if target is None else target.draft.parent)
        header = make_header(job, sizing, keys, provenance | summarise_trust(runner.worker))
        with closing(_strips(job, sizing, runner, resources, held=target is None)) as strips:
            if target is None:
                return Result(collect_strips(header, strips, limit))
            gzip = compression == "gzip"
            write_result(target.draft, header, strips, gzip=gzip, threads=resources.thread_count, limit=limit)
        target.publish()
    log.info("Wrote %s: %s.", output, format_size(target.target.stat().st_size))
    return None


def _with_attachment_settled(job: SimilarityJob, selection: Selection) -> SimilarityJob:
    """`pa` has no zeros, so in a full sparse run it is dense if it was named, and else left to the reader."""
    score_spec = job.score_spec
    full = job.top_k is None and job.pairs is None and not job.dense and score_spec.controls.min_score is None
    wide = [spec for spec in score_spec.specs if score_spec.is_dense(spec) and not spec.measure.is_ease]
    if not (full and wide):
        return job
    if wide[0].key not in selection.implied:
        return replace(job, dense=frozenset([wide[0].key]))
    log.info("pa is non-zero everywhere, so the file holds its factor, the degrees; simcore rebuilds its rows.")
    return replace(job, score_spec=replace(score_spec, specs=tuple(c for c in score_spec.specs if c not in wide)))


def _check_fits(
    job: SimilarityJob, sizing: SizeEstimator, wanted: OutputOptions, resources: Resources, folder: Path | None
) -> None:
    """Without a folder, the result is to be held in memory."""
    limit = free = parse_size(wanted.max_size, "--max-size")
    if folder is not None:
        free = shutil.disk_usage(folder).free
    elif hasattr(os, "sysconf"):
        free = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    matrices, objects = sizing.expected(min(limit, free), resources.budget / 4), job.network.objects
    stored = sum(1 + len(job.figures(key)) for key in job.score_spec.keys)
    structure = _BYTES_PER_FILE + _BYTES_PER_MATRIX * stored
    texts = sum(len(each.packed[1]) + _BYTES_PER_OBJECT * len(objects) for each in (objects, job.network.names) if each)
    size = Size(matrices.bytes + structure + texts, matrices.is_bound)
    if size.bytes > limit:
        raise too_large_error(
            size, f"--max-size={format_size(limit)}", job.top_k, "name fewer --measures, or raise the limit"
        )
    if size.bytes > free and folder is None:
        raise too_large_error(size, "this machine's memory", job.top_k, "name an output file")
    if size.bytes > free:
        raise too_large_error(size, f"the {format_size(free)} of free disk space", job.top_k, "choose another disk")
    log.info("Expected size: %s.", size)


def _strips(
    job: SimilarityJob, sizing: SizeEstimator, runner: Runner[StripMaker], resources: Resources, held: bool
) -> Generator[Strip, None, None]:
    # One strip is made while another is written and a third is let go.
    room = min(resources.budget / 6, _LARGEST_STRIP)
    if held and job.top_k and not (job.dense or job.pairs or job.calibration.rankers or runner.cluster):
        room = resources.budget  # such strips are made in place, and a single one is kept without a copy
    cuts = sizing.strips(room, 1 if runner.cluster else resources.thread_count / 2)
    seconds = runner.worker.engine.estimate_seconds(job.rows)
    results = runner.results([Task(StripMaker.strip, *each) for each in cuts], ahead=True)
    wall = 0.0 if runner.cluster else seconds.sum() / working_threads(resources)
    cheaper = "Name fewer --measures, or drop the most active users with --max-user-degree."
    with progress("Computing", seconds.sum(), seconds=wall, cheaper=cheaper) as advance, closing(results):
        for (first, stop), arrays in zip(cuts, results, strict=True):
            yield Strip(job.rows[first:stop], from_arrays(arrays))
            advance(seconds[first:stop].sum())


def _fingerprint(job: SimilarityJob) -> object:
    """What shapes a strip and is not in the provenance."""
    arrays = [job.rows, job.score_spec.candidates, *((job.pairs.indptr, job.pairs.indices) if job.pairs else ())]
    hashes = [None if each is None else hashlib.sha256(np.ascontiguousarray(each).data).hexdigest() for each in arrays]
    return (
        job.score_spec.fingerprint,
        sorted(job.dense),
        job.network.one_mode,
        hashes,
    )


OneMeasure = str | Callable[..., float]
SeveralMeasures = Literal["all"] | list[Any] | tuple[Any, ...] | Mapping[str, Any]


@overload
def similarity(input: Any, measure: SeveralMeasures, **options: Any) -> dict[str, Any]: ...
@overload
def similarity(
    input: Any, measure: OneMeasure = ..., *, layout: Literal["sparse"] = ..., **options: Any
) -> "csr_array": ...
@overload
def similarity(
    input: Any, measure: OneMeasure = ..., *, layout: Literal["dense"], **options: Any
) -> NDArray[np.floating[Any]]: ...
@overload
def similarity(input: Any, measure: MeasureList = ..., **options: Any) -> Any: ...
@with_options(OutputOptions, Controls, Resources, ReadOptions)
def similarity(input: Any, measure: MeasureList = "jac", **options: Any) -> Any:
    """Compute how similar the objects are, as a SciPy or NumPy matrix.

    Args:
        input: A network, a users x objects matrix, or anything else that `simcore.read` takes.
        measure: A measure's name, your own function of c, k_a and k_b, or a list of these.

    Returns:
        A `scipy.sparse.csr_array`, objects x objects, or a NumPy array with `layout="dense"`. With `rows`, it has
        just those rows, in the order given. For several measures, or "all", a dict of such matrices, made in one pass.

    Example:
        >>> network = simcore.read("data/imports.csv")
        >>> matrix = simcore.similarity(network, "sal", top_k=10)  # row i is network.objects[i]
        >>> matrices = simcore.similarity(network, ["jac", "md"], top_k=10)
    """
    selection = parse_measures(measure)
    output, controls, resources = make_records(options, OutputOptions, Controls, Resources)
    job = add_trust_models(make_job(read_input(input, options), selection, controls, output), output, resources)
    matrices = compute_matrices(job, output, resources)
    several = len(selection.specs) > 1 or not (isinstance(measure, str) or callable(measure))
    return matrices if several else matrices[job.score_spec.keys[0]]
