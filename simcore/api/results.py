"""The functions that take a result: `open`, `info`, `neighbors` and `export`."""

from collections.abc import Sequence
from typing import Any, Literal

from simcore.data.table import Table
from simcore.errors import InputError
from simcore.exports.pairs import ExportJob, PairFilter, select_pairs
from simcore.log import log
from simcore.options.records import Resources
from simcore.options.signatures import with_options
from simcore.readers.inputs import list_protected_paths
from simcore.result import Result, open_result
from simcore.runtime.outputs import PathLike, atomic_output, write_error

# One thread reads and cuts the pairs, and cannot feed more than this.
_MAX_EXPORT_THREADS = 8


def open(file: PathLike) -> Result:
    """Open a result file for reading, best in a `with` statement.

    Args:
        file: A file that `compute` or `Result.save` wrote.

    Returns:
        A `Result` that reads from the file only what each query needs. Its `load` holds all of it in memory.

    Example:
        >>> simcore.compute("data/imports.csv", "similar.h5", "jac", top_k=10, force=True)
        >>> with simcore.open("similar.h5") as result:
        ...     matrix = result.matrix("jac")
    """
    return Result(file)


def info(file: PathLike | Result) -> dict[str, Any]:
    """Show what a result file holds and how it was made, with a paragraph of methods.

    Args:
        file: A result file; in Python also a `Result`.

    Returns:
        A dict with the file's name, size and format version, its `provenance` (the input and the options that made
        it), under `measures` a row for each matrix, and under `methods` a paragraph to paste into a paper.

    Example:
        simcore info similar.h5

        >>> result = simcore.compute("data/imports.csv", measures="jac", top_k=10)
        >>> print(simcore.info(result)["provenance"])
    """
    with open_result(file) as result:
        return result.info()


@with_options()
def neighbors(
    file: PathLike | Result,
    id: str | int,
    measure: str | None = None,
    *,
    top_k: int = 10,
    by: Literal["id", "name"] | None = None,
) -> Table:
    """List the objects most similar to one object.

    Args:
        file: A result file; in Python also a `Result`.
        id: The object's id or display name.
        measure: By default jac or, if the file lacks it, the file's first measure.
        top_k: How many neighbors to list.
        by: Whether ID is an id or a name, where it could be either.

    Returns:
        A `Table` with a row for each neighbor, best first: its id, its name and its score, and whatever else the
        result holds about the pair.

    Example:
        simcore neighbors similar.h5 227 --measure=jac

        >>> result = simcore.compute("data/imports.csv", measures="jac", top_k=10)
        >>> frame = simcore.neighbors(result, "json", top_k=5).to_pandas()
    """
    with open_result(file) as result:
        return result.neighbors(id, measure, top_k, by=by)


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

    The cuts by confidence, expected and low need a result computed with --trust; those by overlap and log10_p, one
    with --trust or --fdr.

    Args:
        file: A result made by `simcore compute`.
        output: The file to write. Its extension picks the format: .csv, .tsv, .parquet, .mtx, .npz or
            .graphml. Text formats may add .gz.
        measures: The measures to write, such as jac,md. By default, all that are stored. A .mtx or .npz
            file holds one.
        top_k: Keep each object's K best neighbors in each measure, among those that the other cuts leave.
        min_score: Keep scores of at least this.
        min_overlap: Keep pairs with at least this many shared users.
        min_confidence: Keep neighbors that are at least this likely, from 0 to 1, to come back in a fresh sample.
        min_expected: Keep neighbors whose expected score in a fresh sample is at least this.
        min_low: Keep neighbors that would score at least this in a fresh sample 19 times in 20.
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
    inputs = list_protected_paths(locals())
    from simcore.exports.formats import choose_format  # pyarrow is slow to import

    file_format, gzip = choose_format(output)
    threads = min(Resources(threads=threads).thread_count, _MAX_EXPORT_THREADS)
    with open_result(file) as result, atomic_output(output, force=force, inputs=inputs) as target:
        if with_names and result.names is None:
            raise InputError(f"{result.label} holds no display names. Drop --with-names, or compute with --names.")
        selection = select_pairs(result, measures, cut, undirected, file_format.one_matrix)
        try:
            with target.draft.open("wb") as draft:
                count = file_format.write(draft, ExportJob(selection, exact_ids, with_names, gzip, threads))
        except OSError as error:
            raise write_error(target.target, error) from error
        target.publish()
    log.info("%s", f"Wrote {count:,} pairs to {output}. {selection.caption}".rstrip())
