"""Top-L lists for all users, chosen users, or a new history."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from typing import Any, Literal, overload

from simcore.catalog.specs import MeasureList, select_one
from simcore.data.id_lists import IdList
from simcore.engines.engine import score_spec_for
from simcore.errors import InputError
from simcore.log import log
from simcore.options.checks import check_whole
from simcore.options.read_options import ReadOptions, flag
from simcore.options.records import Controls, Resources
from simcore.options.signatures import records_from, with_options
from simcore.ranking.audience import NEW_USER, chosen_users, new_history, restricted
from simcore.ranking.list_maker import ListMaker, Request, list_blocks
from simcore.ranking.model import Model, Neighborhood
from simcore.ranking.recommendations import Recommendations, joined
from simcore.ranking.row_sources import raised
from simcore.ranking.stored_results import objects_of, on_objects_of, stored_rows
from simcore.readers.inputs import is_result, protected_paths, read_had_and_seen, reading_options
from simcore.runtime.atomic_writes import PathLike, claim, write_failure
from simcore.runtime.runner import Runner, connected
from simcore.serving.fill import fill_degrees
from simcore.store.result import Result, opened

_MOST_REASONS = 100


class _Default(str):
    """A name that the caller did not type."""


_DIFFUSION = _Default("md")


@overload
def recommend(input: Any, measure: MeasureList = ..., *, output: None = ..., **options: Any) -> Recommendations: ...
@overload
def recommend(input: Any, measure: MeasureList = ..., *, output: PathLike, **options: Any) -> None: ...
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
    exclude: IdList | None = None,
    only: IdList | None = None,
    only_file: PathLike | None = None,
    include_seen: bool = False,
    fill: bool = False,
    result: PathLike | Result | None = None,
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
        history: Recommend for someone new, who has these objects: ID,ID, or with weights ID=5,ID=0.5 (in Python,
            a dict). Put a name that holds a comma in double quotes.
        by: Whether objects are given by id or by name, where one could be either.
        length: The most objects in a list.
        reasons: How many of the user's objects to name as the reasons for each.
        exclude: Never recommend these objects: ID,ID.
        only: Recommend only among these objects: ID,ID. In Python, also True or False for each object.
        only_file: The same from a file, one id a line.
        include_seen: Let lists hold what the user already has, as for repeat purchases.
        fill: Complete a short list with the most popular objects, marked in the column `filled`. A user who is
            not in the input then gets those too.
        result: Take the similarities from this result file, and only the histories from INPUT.
        output: Write to this .csv, .tsv or .parquet file.
        exact_ids: Write ids as they are, even where a spreadsheet would run them as formulas.
        force: Replace the output if it exists.
        seed: The seed of the split that --filter=stability makes.
        scheduler: The address of a Dask scheduler to run on.

    Returns:
        A sequence of rows with `user`, `rank`, `object`, `score` and `because`, which has `to_pandas` and
        `to_arrow`. With an output, None.

    Example:
        simcore recommend ratings.csv --measure=md --users=7,12 --length=10

        >>> lists = simcore.recommend("data/imports.csv", users="ssl.py", length=3)
        >>> lists = simcore.recommend("data/imports.csv", history={"socket": 2, "ssl": 1}, exclude="os", fill=True)
    """
    kept, controls, resources = records_from(options, Neighborhood, Controls, Resources)
    check_whole("--length", length)
    check_whole("--reasons", reasons, 0)
    check_whole("--seed", seed, 0)
    if history is not None and (users is not None or users_file is not None):
        raise InputError("--history stands for someone who is not in the input. Leave out --users.")
    input, result = _input_and_result(input, result, history is not None, options)
    if result and (kept, controls) != (Neighborhood(power=kept.power), Controls()):
        raise InputError("A stored result is used as it is. Give --top-k, --shrinkage and the like to compute.")
    selection = None if result else select_one(measure)
    with ExitStack() as stack:
        inputs = protected_paths(locals())
        write = stack.enter_context(_destination(output, force, inputs, exact_ids))
        cluster = stack.enter_context(connected(scheduler))
        source: Any
        if selection:
            network, seen = read_had_and_seen(input, options)
            source = Model(score_spec_for([network], selection, controls).specs[0], controls, kept), network
            degrees = network.object_degrees
        else:
            stored = stack.enter_context(opened(result))
            key = stored.key(None if measure is _DIFFUSION and measure not in stored.measures else str(measure))
            source = raised(stored_rows(stored, key, cluster is not None), kept.power)
            degrees = fill_degrees(stored.degrees, stored.candidates)
            if input is None:
                network = seen = objects_of(stored, options)
            else:
                network, seen = read_had_and_seen(input, options)
                network = on_objects_of(stored, network)
        if history is None:
            labels, histories = chosen_users(network, seen, users, users_file, include_seen, fill)
        else:
            labels, histories = NEW_USER, new_history(network, history, by, include_seen)
            if not (fill or len(histories.had.columns)):
                raise InputError("--history names no object. Give some, or --fill for the most popular.")
        histories = restricted(histories, network, exclude, only, only_file, by)
        request = Request(histories, length, min(reasons, _MOST_REASONS), seed, source, degrees if fill else None)
        runner = Runner(partial(ListMaker, request), resources, cluster)
        return write(stack.enter_context(closing(list_blocks(runner, labels, network, resources))))


def _input_and_result(input: Any, result: Any, has_history: bool, options: dict[str, Any]) -> tuple[Any, Any]:
    """A result may stand in the input's place, which leaves no input."""
    if not (isinstance(input, Result) or is_result(input)):
        return input, result
    if result or not has_history:
        name = input.label if isinstance(input, Result) else input
        raise InputError(f"{name} holds no users. Give --history=ID,ID, or an edge list, and this as --result.")
    for name in reading_options(options).keys() - {"names", "name_column"}:
        raise InputError(f"{flag(name)} does not apply to a result. Leave it out.")
    return None, input


@contextmanager
def _destination(
    output: Any, force: bool, inputs: list[Any], exact_ids: bool
) -> Iterator[Callable[[Any], Recommendations | None]]:
    """Gives the function that takes the blocks: it joins them, writes them, or is the caller's own."""
    if output is None or callable(output):
        yield output or joined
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
