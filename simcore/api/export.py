"""The `export` command."""

from collections.abc import Sequence

from simcore.errors import InputError
from simcore.exports.pairs import ExportJob, PairFilter, select_pairs
from simcore.log import log
from simcore.options.records import Resources
from simcore.options.signatures import with_options
from simcore.readers.inputs import list_protected_paths
from simcore.result import Result, open_result
from simcore.runtime.outputs import PathLike, atomic_output, write_error

# One thread reads and cuts the pairs, and cannot feed more than this.
MOST_THREADS = 8


@with_options()
def export(
    file: PathLike | Result,
    output: PathLike,
    *,
    measures: str | Sequence[str] | None = None,
    top_k: int | None = None,
    min_score: float | None = None,
    min_overlap: int | None = None,
    min_confidence: float | None = None,
    min_expected: float | None = None,
    min_low: float | None = None,
    max_log10_p: float | None = None,
    undirected: bool = False,
    with_names: bool = False,
    exact_ids: bool = False,
    threads: int | None = None,
    force: bool = False,
) -> None:
    """Write a result as a table, a matrix or a graph, for other tools.

    The cuts by overlap, confidence, expected, low and log10_p need a result computed with --trust.

    Args:
        file: A result made by `simcore compute`.
        output: The file to write. Its extension picks the format: .csv, .tsv, .parquet, .mtx, .npz or
            .graphml. Text formats may add .gz.
        measures: The measures to write, such as jac,md. By default, all that are stored. A .mtx or .npz
            file holds one.
        top_k: Keep each object's K best neighbors in each measure, among those that the other cuts leave.
        min_score: Keep scores of at least this.
        min_overlap: Keep pairs with at least this many shared users.
        min_confidence: Keep neighbors that are at least this likely, from 0 to 1, to come back with fresh users.
        min_expected: Keep neighbors whose expected score with fresh users is at least this.
        min_low: Keep neighbors that would score at least this with fresh users 19 times in 20.
        max_log10_p: Keep pairs whose log10 of the p-value is at most this: -3 is 1 in 1,000.
        undirected: Write each pair once, if either of its objects lists it. For symmetric measures.
        with_names: Write the display names as well as the ids.
        exact_ids: Write ids and names exactly as they are, even where a spreadsheet would run them as
            formulas.
        threads: Threads that format and compress text, at most 8; by default, one for each core.
        force: Replace the output if it exists.

    Returns:
        Nothing. The output appears whole or not at all.

    Example:
        simcore export result.h5 neighbors.csv --measures=jac,md --top-k=10

        >>> result = simcore.compute("data/imports.csv", measures="jac", top_k=10)
        >>> simcore.export(result, "graph.graphml", undirected=True)
    """
    cut = PairFilter.of(locals())
    from simcore.exports.formats import choose_format  # imports pyarrow

    chosen, gzip = choose_format(output)
    threads = min(Resources(threads=threads).thread_count, MOST_THREADS)
    with open_result(file) as result, atomic_output(output, force=force, inputs=list_protected_paths(locals())) as held:
        if with_names and result.names is None:
            raise InputError(f"{result.label} holds no display names. Drop --with-names, or compute with --names.")
        selection = select_pairs(result, measures, cut, undirected, chosen.one_matrix)
        try:
            with held.draft.open("wb") as draft:
                count = chosen.write(draft, ExportJob(selection, exact_ids, with_names, gzip, threads))
        except OSError as error:
            raise write_error(held.target, error) from error
        held.publish()
    log.info("Wrote %s pairs to %s.", f"{count:,}", output)
