"""`compute` and `similarity`, which run the job of simcore.matrices, and `measures`, which lists the measures."""

from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, Literal, overload

import numpy as np
from numpy.typing import NDArray

from simcore.catalog.measures import CATALOGUE, FIFTEEN
from simcore.catalog.specs import MeasureList, parse_measures, parse_spec
from simcore.data.table import Table
from simcore.data.timeline import compute_trend
from simcore.engine.backends import engine_name
from simcore.log import log
from simcore.matrices.job import OutputOptions, StripMaker, add_trust_models, choose_attachment_layout, make_job
from simcore.matrices.provenance import make_provenance
from simcore.matrices.run import compute_in_memory, compute_matrices, compute_to_file, fingerprint_job
from simcore.options.checks import check_whole, format_size
from simcore.options.read_options import ReadOptions
from simcore.options.records import Controls, Resources
from simcore.options.signatures import make_records, with_options
from simcore.readers.inputs import get_recorded_options, list_protected_paths, read_grouped_input
from simcore.result import Result
from simcore.runtime.outputs import PathLike, atomic_output
from simcore.runtime.runner import Runner, connect_cluster, use_checkpoints

if TYPE_CHECKING:
    from scipy.sparse import csr_array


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
    trend: str | float | None = None,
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
        trust: With --top-k, say of each neighbor whether it would come back in a fresh sample, and whether it
            beats chance.
        resamples: How many ways of halving the users --trust learns from; by default 1 to 128, by the network's
            size. It implies --trust.
        trend: Store each object's trend, counted with this half-life, such as 7d. Recommendations then apply it.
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
    output_options, controls, resources = make_records(options, OutputOptions, Controls, Resources)
    check_whole("--resamples", resamples, 0)
    if trust or resamples:
        output_options.check_lists("--trust" if trust else "--resamples")
    trust = bool(trust or resamples or output_options.rank_by == "expected")
    output_options.check_use(trust)
    inputs = list_protected_paths(locals())
    with ExitStack() as stack:
        target = None if output is None else stack.enter_context(atomic_output(output, force=force, inputs=inputs))
        cluster = stack.enter_context(connect_cluster(scheduler))
        job = make_job(read_grouped_input(input, options), selection, controls, output_options)
        if trend is not None:
            job = replace(job, trend=compute_trend(job.network, trend))
        keys = job.score_spec.keys
        # The network is hashed while `engine_name` imports Numba. Each takes a few tenths of a second.
        with ThreadPoolExecutor(1) as thread:
            thread.submit(lambda: job.network.fingerprint)
            engine = engine_name(resources)
        job = add_trust_models(job, output_options, resources, cluster, trust=trust, resamples=int(resamples))
        job = choose_attachment_layout(job, selection)
        provenance = make_provenance(job, output_options, engine, get_recorded_options(options))
        if resamples:
            provenance["resamples"] = int(resamples)
        if trend is not None:
            provenance["trend"] = str(trend)
        if target is None:
            runner = Runner(partial(StripMaker, job), resources, cluster)
            return Result(compute_in_memory(runner, keys, provenance, output_options.max_bytes))
        checkpoints = stack.enter_context(use_checkpoints(target.target, lambda: (provenance, fingerprint_job(job))))
        runner = Runner(partial(StripMaker, job), resources, cluster, checkpoints)
        compute_to_file(runner, keys, provenance, output_options.max_bytes, target.draft, compression == "gzip")
        target.publish()
    log.info("Wrote %s: %s.", output, format_size(target.target.stat().st_size))
    return None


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
    output.check_use(trust=False)
    job = make_job(read_grouped_input(input, options), selection, controls, output)
    matrices = compute_matrices(add_trust_models(job, output, resources), output, resources)
    several = len(selection.specs) > 1 or not (isinstance(measure, str) or callable(measure))
    return matrices if several else matrices[job.score_spec.keys[0]]


def measures() -> Table:
    """List the measures, with their formulas.

    Returns:
        A `Table` with a row for each measure: `measure` (what to type), `name`, `formula`, `in_all` (whether "all"
        includes it), `needs_ratings`, `symmetric` (with the parameters shown) and `aliases`.

    Example:
        simcore measures

        >>> symmetric = [row["measure"] for row in simcore.measures() if row["symmetric"]]
    """
    return Table(
        {
            "measure": parse_spec(name).key,
            "name": measure.title,
            "formula": measure.text,
            "in_all": measure in FIFTEEN,
            "needs_ratings": parse_spec(name).needs_ratings,
            "symmetric": parse_spec(name).symmetric,
            "aliases": list(measure.aliases),
        }
        for name, measure in CATALOGUE.items()
    )
