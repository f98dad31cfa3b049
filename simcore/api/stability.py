"""`stability` and `compare`: how far similarities agree between two samples of one input, or between two inputs."""

import os
from contextlib import ExitStack
from dataclasses import asdict, replace
from functools import partial
from typing import Any, Literal

import numpy as np

from simcore.catalog.specs import MeasureList, parse_measures, parse_spec
from simcore.data.alignment import align_networks
from simcore.data.events import EventLog
from simcore.data.table import Table
from simcore.engine.backends import engine_name, pass_seconds
from simcore.engine.similarity import make_score_spec
from simcore.errors import InputError
from simcore.log import log, progress
from simcore.options.checks import check_whole
from simcore.options.read_options import Groups, ReadOptions
from simcore.options.records import Controls, Resources, plain_value
from simcore.options.signatures import make_records, with_options
from simcore.readers.inputs import (
    get_read_options,
    get_recorded_options,
    list_protected_paths,
    read_grouped_input,
    read_input,
)
from simcore.recommender.model import Model
from simcore.report.answers import InputDescription
from simcore.report.tables import ComparisonTable, StabilityTable
from simcore.runtime.folders import atomic_folder
from simcore.runtime.outputs import PathLike, atomic_output
from simcore.runtime.runner import Runner, connect_cluster, use_checkpoints
from simcore.sampling.permutations import Permuter
from simcore.study import drift
from simcore.study.design import ComparisonOptions, Study, StudyDesign
from simcore.study.findings import add_ranking, rank_and_cluster
from simcore.study.folder import STUDY_FOLDER, write_csv, write_tables
from simcore.study.schedule import StudyTasks, compare_rankings, run_study
from simcore.trust.samples import describe_dependent_users, get_random_kind
from simcore.version import VERSION

# What one permutation for --changes costs, as a share of one comparison.
_CHANGE_COST = 1 / 4


@with_options(StudyDesign, ComparisonOptions, Controls, Resources, ReadOptions)
def stability(
    input: Any,
    folder: PathLike | None = None,
    measures: MeasureList = "all",
    *,
    groups: Groups | None = None,
    force: bool = False,
    scheduler: Any = None,
    **options: Any,
) -> StabilityTable:
    """Find which measure to trust on a network, for which objects, and whether there is enough data.

    Args:
        input: Who has what: an edge list or another file of docs/input.md, or - for standard input.
        folder: Where the tables, the plots and report.html go. In Python, leave it out to write nothing.
        measures: Names with commas between; one of your own is written FILE.py:FUNCTION.
        groups: Keep each group of users in one half, when neighbors are looked up again: a column of the input, or a
            file with a user and a group a line; in Python also a dict or a Series.
        force: Replace an earlier study in the folder. Other content is never replaced.
        scheduler: The address of a Dask scheduler to run on.

    Returns:
        A row for each measure, by falling `rho`, with its standard error `rho_error` and its `recurrence`. The table
        also has the `answers`, the `pick` and its `command`; the tables `recurrence`, `degrees`, `objects` and
        `forecast`; and `plot(name)`.

    Example:
        simcore stability ratings.csv study/ --top-k=20
        >>> study = simcore.stability("data/imports.csv", measures="cn,jac", eta=0.5, repeats=3)
        >>> shaky = [row["object"] for row in study.objects if (row["recurrence"] or 0) < 0.5]
    """
    selection = parse_measures(measures)
    design, comparison, controls, resources = make_records(options, StudyDesign, ComparisonOptions, Controls, Resources)
    if design.split == "users" and comparison.ranking:
        raise InputError("--ranking needs users with links in both samples, and --split=users has none. Leave one out.")
    with ExitStack() as stack:
        inputs = list_protected_paths(locals())
        target = None if folder is None else stack.enter_context(atomic_folder(folder, STUDY_FOLDER, force, inputs))
        cluster = stack.enter_context(connect_cluster(scheduler))
        network = read_grouped_input(input, options | {"groups": groups})
        if sign := describe_dependent_users(network):
            log.warning("%s", sign)
        score_spec = make_score_spec([network], selection, controls)
        plan = design.plan(network)
        study = Study(network, score_spec, comparison, design.split, design.top_k, plan.is_sampled)
        if design.split == "time":
            if not np.ptp(EventLog(network, "--split=time").times):
                raise InputError("--split=time needs links of different times, and all are the same. Leave it out.")
            log.info("A split by time is the same every time, so there is one repeat, and rho has no null model.")
            design = replace(design, null_models="none")
        engine = engine_name(resources)
        settings = asdict(design) | asdict(comparison) | asdict(controls)
        settings |= {"repeats": plan.repeats, "exact": not plan.is_sampled, "halvings": plan.recurrence_splits}
        settings |= {"measures": score_spec.keys, "engine": engine, "version": VERSION}
        settings |= {"input": get_recorded_options(options, groups), "fresh_sample": get_random_kind(network)}
        checkpoints = None
        if folder is not None:
            checkpoints = stack.enter_context(use_checkpoints(folder, lambda: (study.fingerprint, engine)))
        runner = Runner(partial(StudyTasks, study), resources, cluster, checkpoints)
        findings = run_study(study, design, [] if selection.implied else score_spec.keys, settings, runner)
        if target:
            from simcore.report.page import write_report

            write_tables(findings, target.draft)
            write_report(findings, target.draft)
            target.publish()
            log.info("Wrote %s.", target.target / "report.html")
    path = os.fspath(input) if isinstance(input, str | os.PathLike) else "INPUT"
    reading = get_read_options(options)
    if groups is not None:
        reading["groups"] = plain_value(groups) if isinstance(groups, str | int | os.PathLike) else "GROUPS"
    source = InputDescription(path, reading, {spec.key: spec.typed for spec in score_spec.specs})
    return StabilityTable(findings, network.objects, source)


@with_options(ComparisonOptions, Controls, Resources, ReadOptions)
def compare(
    a: Any,
    b: Any,
    measures: MeasureList = "all",
    *,
    changes: PathLike | Literal[True] | None = None,
    force: bool = False,
    deals: int | None = None,
    **options: Any,
) -> ComparisonTable:
    """Find what changed between two inputs, such as two months or two sites, and what is only noise.

    Args:
        a: The first input.
        b: The second. Users and objects are matched by id, and users may be in both.
        measures: Names with commas between; one of your own is written FILE.py:FUNCTION.
        changes: A CSV file for the objects whose neighbors changed by more than noise. In Python, True writes none.
        force: Replace that file if it exists.
        deals: How many permutations of the users estimate the noise; by default from 1 to 10, by size. With 0, only
            mu, sigma and rho are given.

    Returns:
        A row for each measure, by falling `rho`. `mu`, `sigma`, `rho` and `recurrence` each have a twin such as
        `rho_noise`, under random permutations of the users. The table's `changes` holds the changed objects.

    Example:
        simcore compare january.csv february.csv --measures=cn,jac,md --changes=changes.csv
        >>> found = simcore.compare("data/imports.csv", "data/imports.csv", "jac", changes=True)
        >>> len(found.changes)
        0
    """
    selection = parse_measures(measures)
    comparison, controls, resources = make_records(options, ComparisonOptions, Controls, Resources)
    if deals is not None:
        check_whole("--deals", deals, 0)
    with ExitStack() as stack:
        target = None
        if not isinstance(changes, bool | None):
            target = stack.enter_context(atomic_output(changes, force=force, inputs=list_protected_paths(locals())))
        samples = align_networks(read_input(a, options), read_input(b, options))
        score_spec = make_score_spec(samples, selection, controls)
        deals = drift.default_permutation_count(samples) if deals is None else deals
        ranked_specs = score_spec.specs if comparison.ranking else ()
        total = 1 + deals + len(ranked_specs) + ((drift.CHANGE_PERMUTATIONS + 1) * _CHANGE_COST if changes else 0)
        seconds = total * sum(pass_seconds(sample, len(score_spec.specs), resources) for sample in samples) / 2
        cheaper = "Use fewer --measures, or --deals=0."
        advance = stack.enter_context(progress("Comparing", total, seconds=seconds, cheaper=cheaper))

        permuter = Permuter(samples, comparison.seed, resources) if deals or changes else None
        if permuter and deals:
            rows = drift.compare_with_noise(
                samples, permuter, deals, score_spec, comparison.objects, resources, advance
            )
        else:
            rows = drift.compare_similarities(samples, score_spec, comparison.objects, resources)
        for position, spec in enumerate(ranked_specs):
            ranking = compare_rankings(samples, Model(spec, controls), comparison, resources)
            rows[position] = add_ranking(rows[position], ranking)
            advance(1)
        changed = None
        if permuter and changes:
            named = [] if selection.implied else [spec for spec in score_spec.specs if spec.name != "pa"]
            shown = replace(score_spec, specs=(named[0] if named else parse_spec("llr"),))
            objects = drift.find_changed_objects(
                samples, permuter, shown, resources, lambda n: advance(n * _CHANGE_COST)
            )
            changed = Table(objects, ids={"object": samples[0].objects}, columns=drift.CHANGE_COLUMNS)
            if target:
                write_csv(changed, target.draft, drift.CHANGE_COLUMNS)
                target.publish()
    log.info(f"Compared {rows[0]['compared_objects']:,} of {len(samples[0].objects):,} objects.")
    return ComparisonTable(rank_and_cluster(rows, score_spec.shifted), changed)
