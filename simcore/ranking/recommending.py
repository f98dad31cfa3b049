"""Top-L lists for all users, chosen users, or a new history."""

import os
from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from functools import partial
from typing import Any, Literal

import numpy as np

from simcore.aligning import onto
from simcore.catalog.selection import MeasureList, select_one
from simcore.checks import check_whole
from simcore.engines.engine import recipe_for
from simcore.errors import InputError
from simcore.ids import Ids
from simcore.inputs import IdList, named_ids, paths_among, positions_of, read_input
from simcore.network import Network
from simcore.notes import log, progress
from simcore.options import Controls, Resources
from simcore.plan import cut
from simcore.publish import PathLike, claim, write_failure
from simcore.ranking.lists import ListMaker, Lists, Request
from simcore.ranking.model import Model, Neighborhood
from simcore.ranking.rankers import TERMS_PER_SECOND, Histories
from simcore.ranking.sources import MatrixRows, StoredRows
from simcore.readers.options import ReadOptions
from simcore.running.runner import Runner, connected
from simcore.signatures import records_from, with_options
from simcore.store.lookup import ObjectFinder
from simcore.strip import Pattern

_MOST_REASONS = 100
_NEW_USER = "new"


@with_options(Neighborhood, Controls, Resources, ReadOptions)
def recommend(
    input: Any,
    measure: MeasureList = "md",
    *,
    users: IdList | None = None,
    users_file: PathLike | None = None,
    history: IdList | None = None,
    by: Literal["id", "name"] | None = None,
    length: int = 50,
    reasons: int = 3,
    result: PathLike | None = None,
    output: Any = None,
    exact_ids: bool = False,
    force: bool = False,
    seed: int = 0,
    scheduler: Any = None,
    **options: Any,
) -> Lists | None:
    """Recommend to each user the objects most similar to those that the user has.

    Args:
        input: Who has what: an edge list or another file of docs/input.md. With --history, it may be a result
            file (.h5).
        measure: The measure whose similarities are added up.
        users: Only these users: ID,ID. By default, all.
        users_file: The same from a file, one id a line.
        history: Recommend for someone new, who has these objects: ID,ID.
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
    chosen, had = named_ids("--users", users, users_file), named_ids("--history", history)
    if chosen and had:
        raise InputError("--history stands for someone who is not in the input. Leave out --users.")
    inputs = paths_among(input, result, users_file, options.get("names"))
    if paths_among(input) and os.fspath(input).lower().endswith((".h5", ".hdf5", ".h5ad")):
        if not had or result:
            raise InputError(f"{input} holds no users. Give --history=ID,ID, or an edge list with --result={input}.")
        input, result = None, input
    if result and (kept, controls) != (Neighborhood(), Controls()):
        raise InputError("A stored result is used as it is. Give --top-k, --shrinkage and the like to compute.")
    selection = None if result else select_one(measure)
    with ExitStack() as stack:
        write = stack.enter_context(_destination(output, force, inputs, exact_ids))
        cluster = stack.enter_context(connected(scheduler))
        network = _no_links() if input is None else read_input(input, options)
        source: Any
        if selection:
            source = Model(recipe_for([network], selection, controls).choices[0], controls, kept), network
        else:
            network, source = _stored(stack, network, result, measure, in_memory=cluster is not None)
        labels, histories = _histories(network, chosen, had, by)
        request = Request(histories, int(length), min(int(reasons), _MOST_REASONS), int(seed), source)
        runner = Runner(partial(ListMaker, request), resources, cluster)
        lists: Lists | None = write(stack.enter_context(closing(_blocks(request, network, labels, runner, resources))))
    return lists


def _no_links() -> Network:
    return Network(Ids(0), Ids(0), np.zeros(1, np.int64), np.empty(0, np.int32))


def _stored(stack: ExitStack, network: Network, path: Any, measure: Any, in_memory: bool) -> tuple[Network, Any]:
    """The network on the result's objects, and the result's rows."""
    from simcore.store.result import Result

    result = stack.enter_context(Result(path))
    key = result.key(measure)
    result.check([key])
    if "pairs" in result.provenance:
        raise InputError(f"{path} holds only a list of pairs, which would give wrong lists. Compute whole rows.")
    matched = (
        onto(network, network.users, result.objects) if len(network.users) else replace(network, objects=result.objects)
    )
    if lost := network.link_count - matched.link_count:
        if not matched.link_count:
            raise InputError(f"No object of the input is in {path}. Give the input that it was computed from.")
        log.warning("%s links go to objects that %s does not hold, and add nothing.", f"{lost:,}", path)
    matched = replace(
        matched,
        names=matched.names or result.names,
        one_mode=network.one_mode and network.users == result.objects,
    )
    if in_memory and result.computed is not None:
        raise InputError(f"{path} holds only some rows. Recommend from it without --scheduler.")
    return matched, MatrixRows(result.matrix(key)) if in_memory else StoredRows(result, key)


def _histories(
    network: Network, chosen: list[str] | None, had: list[str] | None, by: str | None
) -> tuple[Any, Histories]:
    if had:
        finder = ObjectFinder("The input", network.objects, network.names)
        objects = np.unique([finder.position(text, by) for text in had]).astype(np.int32)
        pattern = Pattern(np.array([0, len(objects)]), objects)
        return [_NEW_USER], Histories(pattern, pattern)
    if chosen:
        chosen = list(dict.fromkeys(chosen))
        return chosen, Histories.of(network, positions_of(chosen, network.users, "user", "--users"))
    return network.users, Histories.of(network, np.arange(len(network.users)))


def _blocks(
    request: Request, network: Network, users: Any, runner: Runner, resources: Resources
) -> Generator[Lists, None, None]:
    maker = runner.performer
    terms = maker.ranker.costs(request.histories)[1] + 1000
    seconds = 20 * resources.thread_count if maker.ranker.recomputes else 1
    cuts = list(
        cut(
            (terms, seconds * TERMS_PER_SECOND),
            (np.full(len(terms), maker.bytes_per_user), resources.budget / 8),
        )
    )
    empty = 0
    with (
        progress("Recommending", terms.sum()) as advance,
        closing(runner.results([("lists", *each) for each in cuts])) as results,
    ):
        for (first, stop), arrays in zip(cuts, results, strict=True):
            empty += int(np.count_nonzero(arrays["positions"][:, 0] < 0))
            yield Lists(users[first:stop], network.objects, network.names, **arrays)
            advance(terms[first:stop].sum())
    log.info("Lists for %s users; %s of them had nothing to recommend.", f"{len(terms):,}", f"{empty:,}")


@contextmanager
def _destination(
    output: Any, force: bool, inputs: list[Any], exact_ids: bool
) -> Iterator[Callable[[Any], Lists | None]]:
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


def _joined(stream: Iterator[Lists]) -> Lists:
    blocks = list(stream)
    arrays = {
        name: np.concatenate([getattr(each, name) for each in blocks]) for name in ("positions", "scores", "reasons")
    }
    return replace(blocks[0], users=[user for block in blocks for user in block.users], **arrays)
