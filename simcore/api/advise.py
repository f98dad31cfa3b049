"""Searches measures and settings, picks one on validation links, and reports on test links."""

import hashlib
import os
from contextlib import ExitStack
from functools import partial
from typing import Any

from simcore.advice.command import command_for
from simcore.advice.judge import Contest, Judge
from simcore.advice.pick import RULE
from simcore.advice.rounds import Rounds
from simcore.catalog.specs import MeasureList, select
from simcore.data.table import Table
from simcore.engines.backends import engine_name
from simcore.errors import InputError
from simcore.log import log
from simcore.options.checks import check_whole
from simcore.options.read_options import ReadOptions
from simcore.options.records import Resources
from simcore.options.signatures import records_from, with_options
from simcore.ranking.accuracy import refuse_baseline_names
from simcore.readers.inputs import protected_paths
from simcore.readers.link_filters import report_filters
from simcore.runtime.atomic_writes import PathLike, cache_home, claim
from simcore.runtime.checkpoints import saving
from simcore.runtime.runner import Runner, connected
from simcore.sampling.holdouts import HoldoutOptions, read_holdouts
from simcore.sampling.splits import Splitter

_PLOT_FORMATS = ("png", "pdf", "svg")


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
        `pick`. It has the `command` that gives its lists, and `ndcg`, `coverage` and the rest on the test links.

    Example:
        simcore advise ratings.csv --length=10 --split=time

        >>> simcore.advise("data/imports.csv", "sal,ease", length=10)[0]["command"]
    """
    selection, (held, resources) = select(measures), records_from(options, HoldoutOptions, Resources)
    refuse_baseline_names(selection)
    check_whole("--length", length)
    check_whole("--seed", seed, 0)
    if sample_users is not None:
        check_whole("--sample-users", sample_users, 2)
    kind = os.path.splitext(figure or "")[1][1:].lower()
    if figure and kind not in _PLOT_FORMATS:
        raise InputError(f"--figure is {figure}. End its name in .png, .pdf or .svg.")
    if [spec.key for spec in selection.specs] == ["pa"]:
        raise InputError("pa gives everyone the bestsellers, and is only a baseline here. Name other --measures.")
    with ExitStack() as stack:
        inputs = protected_paths(locals())
        target = stack.enter_context(claim(figure, force=force, inputs=inputs)) if figure else None
        cluster = stack.enter_context(connected(scheduler))
        holdouts = read_holdouts(input, options, held)
        specs = tuple(spec for spec in selection.available(holdouts.network.ratings is not None) if spec.key != "pa")
        splitter = Splitter(holdouts.network, seed, resources)
        test = holdouts.holdout(splitter)
        report_filters(test.training)
        contest = Contest(test, holdouts.for_validation(splitter, held.split == "time"), specs, int(length), int(seed))
        job = Judge(contest, resources).fingerprint, held.test_share, engine_name(resources)
        beside = figure or cache_home() / f"advice-{hashlib.sha256(repr(job).encode()).hexdigest()[:16]}"
        runner = Runner(partial(Judge, contest), resources, cluster, stack.enter_context(saving(beside, lambda: job)))
        pick, rows = Rounds(runner, resources, held.split == "random", sample_users).advice(filters)
        rows[0] |= {"rule": RULE, "command": command_for(pick, specs, input, length, seed, options)}
        if target:
            from simcore.report.advice_plot import write_advice_plot

            write_advice_plot(rows, length, target.draft, kind)
            target.publish()
            log.info("Wrote %s.", figure)
    return Table(rows)
