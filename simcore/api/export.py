"""The `export` command."""

from collections.abc import Sequence

from simcore.errors import InputError
from simcore.exports.export_job import Job
from simcore.exports.pair_selection import Cut, Selection
from simcore.log import log
from simcore.options.checks import check_number, check_whole
from simcore.options.records import Resources
from simcore.runtime.atomic_writes import PathLike, claim, write_failure
from simcore.store.result import Result, opened

# One thread reads and cuts the pairs, and cannot feed more than this.
MOST_THREADS = 8


def export(
    file: PathLike | Result,
    output: PathLike,
    *,
    measures: str | Sequence[str] | None = None,
    top_k: int | None = None,
    min_score: float | None = None,
    min_confidence: float | None = None,
    with_names: bool = False,
    exact_ids: bool = False,
    threads: int | None = None,
    force: bool = False,
) -> None:
    """Write a result as a table, a matrix or a graph, for other tools.

    Args:
        file: A result made by `simcore compute`.
        output: The file to write. Its extension picks the format: .csv, .tsv, .parquet, .mtx, .npz or
            .graphml. Text formats may add .gz.
        measures: The measures to write, such as jac,md. By default, all that are stored. A .mtx or .npz
            file holds one.
        top_k: Keep each object's K largest positive scores in each measure.
        min_score: Keep scores of at least this.
        min_confidence: Keep neighbors with at least this confidence, from 0 to 1. The result must have
            been computed with --resamples.
        with_names: Write the display names as well as the ids.
        exact_ids: Write ids and names exactly as they are, even where a spreadsheet would run them as
            formulas.
        threads: Threads that format and compress text, at most 8; by default, one for each core.
        force: Replace the output if it exists.

    Example:
        simcore export result.h5 neighbors.csv --measures=jac,md --top-k=10
    """
    from simcore.exports.formats import format_of  # imports pyarrow

    chosen, gzip = format_of(output)
    cut = _cut(top_k, min_score, min_confidence)
    threads = min(Resources(threads=threads).thread_count, MOST_THREADS)
    with opened(file) as result, claim(output, force=force, inputs=filter(None, [result.path])) as held:
        if with_names and result.names is None:
            raise InputError(f"{result.label} holds no display names. Drop --with-names, or compute with --names.")
        selection = _selection(result, measures, cut, chosen.one_matrix)
        _note_gaps(result, cut)
        try:
            with held.draft.open("wb") as draft:
                count = chosen.write(draft, Job(selection, exact_ids, with_names, gzip, threads))
        except OSError as error:
            raise write_failure(held.target, error) from error
        held.publish()
    log.info("Wrote %s pairs to %s.", f"{count:,}", output)


def _cut(top_k: int | None, min_score: float | None, min_confidence: float | None) -> Cut:
    if top_k is not None:
        check_whole("--top-k", top_k)
    if min_score is not None:
        check_number("--min-score", min_score, -1e38, 1e38)
    if min_confidence is not None:
        check_number("--min-confidence", min_confidence, 0, 1)
    return Cut(
        top_k,
        None if min_score is None else float(min_score),
        None if min_confidence is None else float(min_confidence),
    )


def _selection(result: Result, typed: str | Sequence[str] | None, cut: Cut, one_matrix: bool) -> Selection:
    names = ["all"] if typed is None else typed.split(",") if isinstance(typed, str) else list(typed)
    if names == ["all"]:
        names = result.measures
        if "pa" in names and len(names) > 1 and result.layout("pa") == "factor" and cut.top_k is None:
            names = [name for name in names if name != "pa"]
            log.warning("pa is left out, as it scores every pair. Name it in --measures to have it.")
    keys = list(dict.fromkeys(result.key(name.strip()) for name in names))
    if "@requested" in keys:
        raise InputError(f"@requested is not a measure. Choose from {', '.join(result.measures)}.")
    if not keys:
        raise InputError(f"--measures is empty. {result.label} holds {', '.join(result.measures)}.")
    if one_matrix and len(keys) > 1:
        raise InputError(f"This format holds one matrix. Choose one of {', '.join(keys)} with --measures.")
    measures = list(dict.fromkeys(key.partition("@")[0] for key in keys))
    if not one_matrix:
        keys = [key + tail for key in measures for tail in ("", *(f"@{each}" for each in result.figures(key)))]
    for key in measures:
        if cut.min_confidence is not None and "confidence" not in result.figures(key):
            raise InputError(
                f"{result.label} holds no confidence for {key}. "
                "Drop --min-confidence, or compute with --top-k and --resamples."
            )
    return Selection(result, measures, keys, cut)


def _note_gaps(result: Result, cut: Cut) -> None:
    if result.computed is not None and not result.computed.all():
        log.warning(
            "Only %d of %d rows were computed; the neighbors of the others are unknown.",
            result.computed.sum(),
            len(result.computed),
        )
    stored = result.provenance.get("top_k")
    if stored and cut.top_k and cut.top_k > stored:
        log.warning("%s keeps only the top %d of each row.", result.label, stored)
