"""`recommend`: lists for all users, for chosen users or for a new history, from a measure or from a stored result."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from functools import partial
from typing import Any, Literal, overload

import numpy as np

from simcore.catalog.specs import MeasureList, parse_one_measure
from simcore.data.alignment import reindex
from simcore.data.csr import Positions
from simcore.data.id_entries import IdList
from simcore.data.ids import Ids
from simcore.data.network import Network
from simcore.engine.ease_solution import get_solution
from simcore.engine.similarity import make_score_spec
from simcore.errors import InputError, format_flag
from simcore.log import log
from simcore.options.checks import check_whole
from simcore.options.read_options import ReadOptions
from simcore.options.records import Controls, Resources
from simcore.options.signatures import make_records, with_options
from simcore.readers.inputs import get_read_options, is_result, list_protected_paths, read_filtered_and_unfiltered
from simcore.recommender.baselines import BASELINES, make_baseline_scorer, weigh_for_baseline
from simcore.recommender.histories import (
    NEW_USER,
    Histories,
    choose_users,
    make_new_history,
    restrict_objects,
    warn_of_left_out,
)
from simcore.recommender.lists import ListJob, ListWorker, Recommendations, concatenate_lists, generate_lists
from simcore.recommender.model import Model, Neighborhood
from simcore.recommender.recency import Recency, TimeOptions
from simcore.recommender.row_sources import MatrixRows, RowSource, Strips, apply_power, to_kernel_types
from simcore.recommender.scorer import Scorer
from simcore.recommender.sum_scorers import RowScorer
from simcore.result import Result, open_result
from simcore.runtime.outputs import PathLike, atomic_output, write_error
from simcore.runtime.runner import Runner, connect_cluster

_MAX_REASONS = 100


class _Default(str):
    """A name that the caller did not type."""


_DEFAULT_MEASURE = _Default("md")


@overload
def recommend(input: Any, measure: MeasureList = ..., *, output: None = ..., **options: Any) -> Recommendations: ...
@overload
def recommend(input: Any, measure: MeasureList = ..., *, output: PathLike, **options: Any) -> None: ...
@with_options(TimeOptions, Neighborhood, Controls, Resources, ReadOptions)
def recommend(
    input: Any,
    measure: MeasureList = _DEFAULT_MEASURE,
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
            jac or else its first. The baselines popularity, recent and history are taken too.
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
        fill: Complete a short list with the most popular objects or, with a trend, the recent bestsellers. They are
            marked in the column `filled`. A user who is not in the input then gets those too.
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
    time, neighborhood, controls, resources = make_records(options, TimeOptions, Neighborhood, Controls, Resources)
    check_whole("--length", length)
    check_whole("--reasons", reasons, 0)
    check_whole("--seed", seed, 0)
    if history is not None and (users is not None or users_file is not None):
        raise InputError("--history stands for someone who is not in the input. Leave out --users.")
    input, result = _separate_result(input, result, history is not None, options)
    if result and (neighborhood, controls) != (Neighborhood(power=neighborhood.power), Controls()):
        raise InputError("A stored result is used as it is. Give --top-k, --shrinkage and the like to compute.")
    baseline = measure if isinstance(measure, str) and measure in BASELINES and not result else None
    for record in (time, neighborhood, controls) if baseline else ():
        for name in record.non_defaults:
            if (baseline, name) != ("recent", "trend"):
                raise InputError(f"{format_flag(name)} does not apply to the baseline {baseline}. Leave it out.")
    selection = None if result or baseline else parse_one_measure(measure)
    with ExitStack() as stack:
        inputs = list_protected_paths(locals())
        consume = stack.enter_context(_open_destination(output, force, inputs, exact_ids))
        cluster = stack.enter_context(connect_cluster(scheduler))
        stored = stack.enter_context(open_result(result)) if result else None
        time.check_use(include_seen, stored is not None and stored.trend is not None)
        network, seen = _read_network(input, stored, options)

        make_scorer: Callable[..., Scorer]
        has_row = None
        if stored:
            key = stored.key(None if measure is _DEFAULT_MEASURE and measure not in stored.measures else str(measure))
            make_scorer = partial(RowScorer, _open_rows(stored, key, neighborhood.power, cluster is not None))
            has_row = stored.has_neighbors(key)
        elif selection:
            model = Model(make_score_spec([network], selection, controls).specs[0], controls, neighborhood)
            make_scorer = partial(model.make_scorer, network, seed=seed)
            has_row = get_solution(network, model.spec).covered if model.spec.measure.is_ease else None
        else:
            make_scorer, reasons = partial(make_baseline_scorer, str(baseline), network, time.trend), 0

        if history is None:
            user_ids, network, positions = choose_users(network, users, users_file, fill)
            histories = Histories.of(network, positions, include_seen, seen)
        else:
            user_ids, positions, histories = NEW_USER, None, make_new_history(network, history, by, include_seen)
            if not (fill or baseline or len(histories.history.indices)):
                raise InputError("--history names no object. Give some, or --fill for the most popular.")
        if fill:
            histories = replace(histories, fill_counts=stored.degrees if stored else network.object_degrees)
        if baseline:
            histories = weigh_for_baseline(baseline, network, histories, positions)
        else:
            histories = Recency(network).apply(histories, positions, time, stored.trend if stored else None)
        histories = restrict_objects(histories, network, exclude, only, only_file, by)
        histories = histories.scale_objects(stored.candidates if stored else None)
        if has_row is not None:
            warn_of_left_out(histories, has_row)
        job = ListJob(histories, length, min(reasons, _MAX_REASONS), make_scorer)
        runner = Runner(partial(ListWorker, job), resources, cluster)
        return consume(stack.enter_context(closing(generate_lists(runner, user_ids, network, resources))))


def _read_network(input: Any, stored: Result | None, options: dict[str, Any]) -> tuple[Network, Network]:
    """Return the network that has the histories, on a stored result's objects; and the input before its filters."""
    if stored and input is None:
        if options.get("trend") is not None:
            raise InputError(f"{stored.label} holds no times. Give --trend to compute, which stores each trend.")
        empty = _make_empty_network(stored, options)
        return empty, empty
    network, seen = read_filtered_and_unfiltered(input, options)
    return _match_objects(stored, network) if stored else network, seen


def _separate_result(input: Any, result: Any, has_history: bool, options: dict[str, Any]) -> tuple[Any, Any]:
    """Return the input and the result. A result may stand in the input's place, which leaves no input."""
    if not (isinstance(input, Result) or is_result(input)):
        return input, result
    if result or not has_history:
        name = input.label if isinstance(input, Result) else input
        raise InputError(f"{name} holds no users. Give --history=ID,ID, or an edge list, and this as --result.")
    for name in get_read_options(options).keys() - {"names", "name_column"}:
        raise InputError(f"{format_flag(name)} does not apply to a result. Leave it out.")
    return None, input


@contextmanager
def _open_destination(
    output: Any, force: bool, inputs: list[Any], exact_ids: bool
) -> Iterator[Callable[[Any], Recommendations | None]]:
    """Yield the function that consumes the blocks of lists. It joins them, writes them, or is the caller's own."""
    if output is None or callable(output):
        yield output or concatenate_lists
        return
    from simcore.exports.lists import choose_separator, write_lists

    separator = choose_separator(output)
    with atomic_output(output, force=force, inputs=inputs) as target:
        try:
            yield partial(write_lists, draft=target.draft, separator=separator, exact_ids=exact_ids)
        except OSError as error:
            raise write_error(output, error) from error
        target.publish()
    log.info("Wrote %s.", output)


class _StoredRows:
    """A `RowSource` that reads one measure of a result."""

    def __init__(self, result: Result, key: str, power: float) -> None:
        self._result, self._key, self._power = result, key, power
        count = len(result.degrees)
        self.max_row_lengths = np.full(count, min(result.provenance["top_k"] or count, count))

    def strips(self, objects: Positions) -> Strips:
        for rows, blocks in self._result.sparse_strips([self._key], objects) if len(objects) else ():
            yield rows, apply_power(to_kernel_types(blocks[self._key]), self._power)


def _open_rows(result: Result, key: str, power: float, for_cluster: bool) -> RowSource:
    """Return a result's rows. For a cluster they are read into memory, since its workers cannot open the file."""
    log.info("Using %s from %s.", key, result.label)
    if "pairs" in result.provenance:
        raise InputError(f"{result.label} holds only some pairs, which would give wrong lists. Compute whole rows.")
    if for_cluster and result.computed is not None:
        raise InputError(f"{result.label} holds only some rows. Recommend from it without --scheduler.")
    return MatrixRows(result.matrix(key), power) if for_cluster else _StoredRows(result, key, power)


def _make_empty_network(result: Result, options: dict[str, Any]) -> Network:
    """Return a network of the result's objects without users, to look up a history in."""
    network = Network.unchecked(
        Ids(0), result.objects, np.zeros(1, np.int64), np.empty(0, np.int32), names=result.names
    )
    if options.get("names") is None:
        return network
    from simcore.readers.names import add_names

    return add_names(network, options["names"], None, options.get("name_column"))


def _match_objects(result: Result, network: Network) -> Network:
    """Return the network on the result's objects. Raise InputError if the two cannot belong together."""
    recorded, path = result.provenance, result.label
    if bool(recorded["one_mode"]) != network.one_mode:
        raise InputError(f"Only one of {path} and the input is one-mode. Give --one-mode to both, or to neither.")
    if recorded.get("input_transposed", "no") != network.source.get("transposed", "no"):
        fault = f"Only one of {path} and the input was read with --transpose"
        if recorded.get("input_file") == network.source.get("file"):
            raise InputError(f"{fault}, so its objects are the other's users. Give it to both, or to neither.")
        log.warning("%s. Check that both have the same kind of object.", fault)
    matched = reindex(network, network.users, result.objects)
    if not matched.link_count:
        raise InputError(f"No object of the input is in {path}. Give the input that it was computed from.")
    if lost := network.link_count - matched.link_count:
        log.warning(f"{lost:,} links go to objects that the result does not hold, and add nothing.")
    return matched.changed(names=matched.names or result.names)
