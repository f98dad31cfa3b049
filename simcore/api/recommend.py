"""Top-L lists for all users, chosen users, or a new history."""

import os
from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from functools import partial
from typing import Any, Literal

import numpy as np

from simcore.catalog.specs import MeasureList, select_one
from simcore.data.ids import Ids
from simcore.data.network import Network
from simcore.engines.engine import score_spec_for
from simcore.errors import InputError
from simcore.log import log, progress
from simcore.options.checks import check_whole
from simcore.options.read_options import ReadOptions, flag
from simcore.options.records import Controls, Resources
from simcore.options.signatures import records_from, with_options
from simcore.ranking.audience import known_users, new_history, on_objects_of, read_had_and_seen
from simcore.ranking.model import Model, Neighborhood
from simcore.ranking.rankers import blocks_for
from simcore.ranking.recommendations import ListMaker, Recommendations, Request
from simcore.ranking.row_sources import MatrixRows, RowSource, StoredRows, raised
from simcore.readers.inputs import IdList, named_ids, paths_among, reading_options
from simcore.runtime.atomic_writes import PathLike, claim, write_failure
from simcore.runtime.plan import UPDATES_PER_ROW
from simcore.runtime.runner import Runner, connected
from simcore.runtime.tasks import Task
from simcore.store.result import Result, opened

_MOST_REASONS = 100


class _Default(str):
    """A name that the caller did not type."""


_DIFFUSION = _Default("md")


@with_options(Neighborhood, Controls, Resources, ReadOptions)
def recommend(
    input: Any,
    measure: MeasureList = _DIFFUSION,
    *,
    users: IdList | None = None,
    users_file: PathLike | None = None,
    history: IdList | None = None,
    by: Literal["id", "name"] | None = None,
    length: int = 50,
    reasons: int = 3,
    result: Any = None,
    output: Any = None,
    exact_ids: bool = False,
    force: bool = False,
    seed: int = 0,
    scheduler: Any = None,
    **options: Any,
) -> Recommendations | None:
    """Recommend to each user the objects most similar to those that the user has.

    Args:
        input: Who has what: an edge list or another file of docs/input.md. With --history, it may be a result
            file (.h5).
        measure: The measure whose similarities are added up. With a result file that lacks md, by default
            jac or else its first.
        users: Only these users: ID,ID. By default, all.
        users_file: The same from a file, one id a line.
        history: Recommend for someone new, who has these objects: ID,ID. Put a name that holds a comma in
            double quotes.
        by: Whether --history holds ids or names, where one could be either.
        length: The most objects in a list.
        reasons: How many of the user's objects to name as the reasons for each.
        result: Take the similarities from this result file, and only the histories from INPUT.
        output: Write to this .csv, .tsv or .parquet file.
        exact_ids: Write ids as they are, even where a spreadsheet would run them as formulas.
        force: Replace the output if it exists.
        seed: The seed of the split that --filter=stability makes.
        scheduler: The address of a Dask scheduler to run on.

    Example:
        simcore recommend ratings.csv --measure=md --users=7,12 --length=10
    """
    kept, controls, resources = records_from(options, Neighborhood, Controls, Resources)
    check_whole("--length", length)
    check_whole("--reasons", reasons, 0)
    check_whole("--seed", seed, 0)
    chosen = named_ids("--users", users, users_file)
    if chosen and history is not None:
        raise InputError("--history stands for someone who is not in the input. Leave out --users.")
    input, result = _input_and_result(input, result, history is not None, options)
    if result and (kept, controls) != (Neighborhood(power=kept.power), Controls()):
        raise InputError("A stored result is used as it is. Give --top-k, --shrinkage and the like to compute.")
    selection = None if result else select_one(measure)
    with ExitStack() as stack:
        inputs = paths_among(input, getattr(result, "path", result), users_file, options.get("names"))
        write = stack.enter_context(_destination(output, force, inputs, exact_ids))
        cluster = stack.enter_context(connected(scheduler))
        source: Any
        if selection:
            network, seen = read_had_and_seen(input, options)
            source = Model(score_spec_for([network], selection, controls).specs[0], controls, kept), network
        else:
            stored = stack.enter_context(opened(result))
            source = raised(_stored_rows(stored, measure, in_memory=cluster is not None), kept.power)
            if input is None:
                network = seen = _without_links(stored, options.get("names"))
            else:
                network, seen = read_had_and_seen(input, options)
                network = on_objects_of(stored, network)
        labels, histories = known_users(network, seen, chosen) if history is None else new_history(network, history, by)
        request = Request(histories, length, min(reasons, _MOST_REASONS), seed, source)
        runner = Runner(partial(ListMaker, request), resources, cluster)
        lists: Recommendations | None = write(
            stack.enter_context(closing(_blocks(request, network, labels, runner, resources)))
        )
    return lists


def _input_and_result(input: Any, result: Any, has_history: bool, options: dict[str, Any]) -> tuple[Any, Any]:
    """A result file may stand in the input's place, which leaves no input."""
    is_file = paths_among(input) and os.fspath(input).lower().endswith((".h5", ".hdf5", ".h5ad"))
    if not (is_file or isinstance(input, Result)):
        return input, result
    if result or not has_history:
        raise InputError(f"{input} holds no users. Give --history=ID,ID, or an edge list with --result={input}.")
    for name in reading_options(options).keys() - {"names"}:
        raise InputError(f"{flag(name)} does not apply to a result file. Leave it out.")
    return None, input


def _without_links(result: Result, names: Any) -> Network:
    network = Network(Ids(0), result.objects, np.zeros(1, np.int64), np.empty(0, np.int32), names=result.names)
    if names is None:
        return network
    from simcore.readers.names import with_names

    return with_names(network, os.fspath(names), None)


def _stored_rows(result: Result, measure: Any, in_memory: bool) -> RowSource:
    key = result.key(None if measure is _DIFFUSION and measure not in result.measures else measure)
    log.info("Using %s from %s.", key, result.label)
    if "pairs" in result.provenance:
        raise InputError(f"{result.label} holds only some pairs, which would give wrong lists. Compute whole rows.")
    if in_memory and result.computed is not None:
        raise InputError(f"{result.label} holds only some rows. Recommend from it without --scheduler.")
    return MatrixRows(result.matrix(key)) if in_memory else StoredRows(result, key)


def _blocks(
    request: Request, network: Network, users: Any, runner: Runner[ListMaker], resources: Resources
) -> Generator[Recommendations, None, None]:
    maker = runner.worker
    terms = maker.ranker.terms(request.histories) + UPDATES_PER_ROW
    cuts = list(blocks_for([(maker.ranker, request.histories)], maker.bytes_per_user, resources, seconds=10))
    empty = 0
    with (
        progress("Recommending", terms.sum()) as advance,
        closing(runner.results([Task(ListMaker.lists, *each) for each in cuts])) as results,
    ):
        for (first, stop), arrays in zip(cuts, results, strict=True):
            empty += int(np.count_nonzero(arrays["positions"][:, 0] < 0))
            yield Recommendations(users[first:stop], network.objects, network.names, **arrays)
            advance(terms[first:stop].sum())
    log.info("Lists for %s users; %s of them had nothing to recommend.", f"{len(terms):,}", f"{empty:,}")


@contextmanager
def _destination(
    output: Any, force: bool, inputs: list[Any], exact_ids: bool
) -> Iterator[Callable[[Any], Recommendations | None]]:
    """Gives the function that takes the blocks: it joins them, writes them, or is the caller's own."""
    if output is None or callable(output):
        yield output or _joined
        return
    from simcore.ranking.list_files import check_format, write_lists

    separator = check_format(output)
    with claim(output, force=force, inputs=inputs) as target:
        try:
            yield partial(write_lists, draft=target.draft, separator=separator, exact_ids=exact_ids)
        except OSError as error:
            raise write_failure(output, error) from error
        target.publish()
    log.info("Wrote %s.", output)


def _joined(stream: Iterator[Recommendations]) -> Recommendations:
    blocks = list(stream)
    arrays: dict[str, Any] = {
        name: np.concatenate([getattr(each, name) for each in blocks]) for name in ("positions", "scores", "reasons")
    }
    return replace(blocks[0], users=[user for block in blocks for user in block.users], **arrays)
