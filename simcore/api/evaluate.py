"""`evaluate` and `advise`: how well recommendations find held-out links, and which recommender to use."""

import hashlib
import os
from contextlib import ExitStack
from functools import partial
from typing import Any

from simcore.advice.candidates import format_commands
from simcore.advice.evaluator import Evaluator, SearchProblem
from simcore.advice.selection import BASELINE_RULE, RULE, ModelSelection
from simcore.catalog.specs import MeasureList, parse_measures
from simcore.data.filters import FILTER_OPTIONS, filter_network, report_filters
from simcore.data.table import Table
from simcore.engine.backends import engine_name
from simcore.engine.similarity import make_score_spec
from simcore.errors import InputError
from simcore.log import log
from simcore.options.checks import check_whole
from simcore.options.read_options import ReadOptions
from simcore.options.records import Controls, Resources
from simcore.options.signatures import make_records, with_options
from simcore.readers.inputs import list_protected_paths, read_unfiltered
from simcore.recommender.accuracy import evaluate_models
from simcore.recommender.baselines import BASELINES, refuse_baseline_names
from simcore.recommender.effort import EXACT_REPEATS, plan_evaluation
from simcore.recommender.model import Model, Neighborhood
from simcore.recommender.recency import TimeOptions
from simcore.runtime.outputs import PathLike, atomic_output, cache_home
from simcore.runtime.runner import Runner, connect_cluster, use_checkpoints
from simcore.sampling.holdouts import HoldoutOptions, HoldoutSplitter
from simcore.sampling.splits import Splitter

_PLOT_FORMATS = ("png", "pdf", "svg")


@with_options(HoldoutOptions, TimeOptions, Neighborhood, Controls, Resources, ReadOptions)
def evaluate(
    input: Any,
    measures: MeasureList = "all",
    *,
    length: int = 50,
    fill: bool = False,
    repeats: int | None = None,
    exact: bool = False,
    sample_users: int | None = None,
    seed: int = 0,
    **options: Any,
) -> Table:
    """Measure how well each measure's recommendations find held-out links, beside simple baselines.

    Args:
        input: Who has what: an edge list or another file of docs/input.md, or - for standard input.
        measures: Names with commas between; one of your own is written FILE.py:FUNCTION.
        length: The length of a list.
        fill: Complete short lists with the most popular objects, as `recommend` does. New users then get a list too.
        repeats: Average over this many random splits, each on all users; by default, from 1 to 5, by the input's size.
        exact: Score all users with a held-out link, in five repeats. On a large input that takes long.
        sample_users: Score only this many users, drawn by the seed; by default, as many as a budget of work allows.
        seed: The seed of the splits.

    Returns:
        A row for each measure and baseline, the most precise first, with `precision`, `recall`, `user_recall`,
        `ndcg`, `ranking_score`, `coverage`, `diversity`, `popularity` and, for a one-mode network, `auc`.
        `ndcg_error` is the standard error of `ndcg`, and `returning_ndcg` and `new_ndcg` are those of the users with
        and without a training link. `ndcg_difference` is a row's NDCG less that of the first row, and
        `ndcg_difference_error` its standard error. `precision` and `user_recall` have the same five.

    Example:
        simcore evaluate ratings.csv --measures=cn,sal,md --min-rating=3 --length=20

        >>> rows = simcore.evaluate("data/imports.csv", "sal,md", length=10, repeats=2)
    """
    selection = parse_measures(measures)
    refuse_baseline_names(selection)
    holdout_options, time, neighborhood, controls, resources = make_records(
        options, HoldoutOptions, TimeOptions, Neighborhood, Controls, Resources
    )
    time.check_use(holdout_options.include_seen)
    _check_counts(length, seed, sample_users)
    if repeats is not None:
        check_whole("--repeats", repeats)
    if exact and sample_users:
        raise InputError("--exact scores all users, and --sample-users only some. Leave one of them out.")
    if holdout_options.test is not None and holdout_options.split == "time":
        raise InputError("--test already says which links to hold out. Leave out --split.")
    holdouts = read_holdouts(input, options, holdout_options)
    network = filter_network(holdouts.network, holdouts.input_filters)
    models = [Model(spec, controls, neighborhood) for spec in make_score_spec([network], selection, controls).specs]
    if exact:
        repeats = repeats or EXACT_REPEATS
    plan = plan_evaluation(network, models, holdouts.share, repeats, sample_users)
    if holdouts.fixed:
        plan = plan._replace(max_repeats=1, terms=plan.terms / plan.max_repeats)
    return Table(evaluate_models(holdouts, network, plan, models, time, fill, int(length), seed, resources))


@with_options(HoldoutOptions, Resources, ReadOptions)
def advise(
    input: Any,
    measures: MeasureList = "all,diffusion,ease",
    *,
    length: int = 50,
    filters: bool = False,
    seed: int = 0,
    sample_users: int | None = None,
    figure: PathLike | None = None,
    force: bool = False,
    scheduler: Any = None,
    **options: Any,
) -> Table:
    """Find which measure and settings give accurate recommendations that also stay stable.

    Args:
        input: Who has what: an edge list or another file of docs/input.md, or - for standard input.
        measures: The measures to search. The parameters of diffusion and ease are tuned, unless you set them.
        length: The length of the lists that you will show. Accuracy is NDCG at this length.
        filters: Also try the paper's two filters on the best settings.
        seed: The seed of the splits.
        sample_users: Score at most this many users at any stage, to finish sooner.
        figure: Plot the candidates in this .png, .pdf or .svg file.
        force: Replace the plot if it exists.
        scheduler: The address of a Dask scheduler to run on.

    Returns:
        A row for each candidate and baseline, with its settings, its `role` and its figures. The first row is the
        `pick`. It has the `command` that gives its lists, the `compute_command` and the `request` that serve them,
        and `ndcg`, `coverage` and the rest on the test links.

    Example:
        simcore advise ratings.csv --length=10

        >>> simcore.advise("data/imports.csv", "sal,ease", length=10)[0]["command"]
    """
    selection = parse_measures(measures)
    refuse_baseline_names(selection)
    holdout_options, resources = make_records(options, HoldoutOptions, Resources)
    _check_counts(length, seed, sample_users)
    plot_format = os.path.splitext(figure or "")[1][1:].lower()
    if figure and plot_format not in _PLOT_FORMATS:
        raise InputError(f"--figure is {figure}. End its name in .png, .pdf or .svg.")
    if [spec.key for spec in selection.specs] == ["pa"]:
        raise InputError("pa gives everyone the bestsellers, and is only a baseline here. Name other --measures.")
    with ExitStack() as stack:
        inputs = list_protected_paths(locals())
        target = stack.enter_context(atomic_output(figure, force=force, inputs=inputs)) if figure else None
        cluster = stack.enter_context(connect_cluster(scheduler))
        holdouts = read_holdouts(input, options, holdout_options)
        specs = tuple(spec for spec in selection.available(holdouts.network.ratings is not None) if spec.key != "pa")
        splitter = Splitter(holdouts.network, seed)
        test = holdouts.holdout(splitter)
        report_filters(test.training)
        problem = SearchProblem(
            test, _make_validation(holdouts, splitter, holdout_options), specs, int(length), int(seed)
        )

        job = Evaluator(problem, resources).fingerprint, holdout_options.test_share, engine_name(resources)
        saved_beside = figure or cache_home() / f"advice-{hashlib.sha256(repr(job).encode()).hexdigest()[:16]}"
        checkpoints = stack.enter_context(use_checkpoints(saved_beside, lambda: job))
        runner = Runner(partial(Evaluator, problem), resources, cluster, checkpoints)
        pick, rows = ModelSelection(runner, resources, sample_users).run(filters)
        rows[0] |= {
            "rule": RULE if rows[0]["measure"] not in BASELINES else BASELINE_RULE,
            **format_commands(pick, specs, input, length, seed, options),
        }
        if target:
            from simcore.report.advice_plot import write_advice_plot

            write_advice_plot(rows, length, target.draft, plot_format)
            target.publish()
            log.info("Wrote %s.", figure)
    return Table(rows)


def read_holdouts(input: Any, options: dict[str, Any], chosen: HoldoutOptions) -> HoldoutSplitter:
    """Read the input, and the file of --test if there is one, with the input options among `options`."""
    input_filters = ReadOptions(**{name: options[name] for name in FILTER_OPTIONS if name in options})
    settings = float(chosen.test_share), chosen.include_seen, input_filters
    if chosen.test is not None:
        from simcore.readers.held_out import read_with_test

        test = read_with_test(input, chosen.test, chosen.test_subset, options)
        holdouts = HoldoutSplitter(test.network, *settings)
        return holdouts.with_split(test.training, holdouts.keep_liked(test.links) if test.is_rated else test.links)
    holdouts = HoldoutSplitter(read_unfiltered(input, options), *settings)
    if chosen.split == "time":
        return holdouts.by_time()
    if chosen.split == "auto" and (by_time := holdouts.by_time_if_possible()):
        return by_time
    if chosen.include_seen:
        log.warning("A random split holds out no repeat, so --include-seen finds none. Repeats need --split=time.")
    return holdouts


def _make_validation(holdouts: HoldoutSplitter, splitter: Splitter, chosen: HoldoutOptions) -> HoldoutSplitter:
    """Return the hold-outs on which `advise` chooses. They are by time if the test links are later ones."""
    validation = holdouts.for_validation(splitter)
    if chosen.split == "time":
        return validation.by_time()
    if chosen.split == "random" or holdouts.fixed is None:
        return validation
    is_subset = chosen.test is not None and validation.network.link_count < holdouts.network.link_count
    return validation if is_subset else validation.by_time_if_possible() or validation


def _check_counts(length: int, seed: int, sample_users: int | None) -> None:
    check_whole("--length", length)
    check_whole("--seed", seed, 0)
    if sample_users is not None:
        check_whole("--sample-users", sample_users, 2)
