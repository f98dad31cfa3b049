"""Which measure to trust on a network, for which objects, and whether there is enough data."""

import os
from contextlib import ExitStack
from dataclasses import asdict, replace
from functools import partial
from typing import Any

from simcore.catalog.specs import MeasureList, select
from simcore.engines.backends import engine_name
from simcore.engines.engine import score_spec_for
from simcore.errors import InputError
from simcore.log import log
from simcore.options.read_options import ReadOptions
from simcore.options.records import Controls, Resources
from simcore.options.signatures import records_from, with_options
from simcore.readers.inputs import protected_paths, read_input, reading_options, recorded_reading
from simcore.report.answers import Source
from simcore.report.study_tables import StabilityTable
from simcore.runtime.atomic_writes import PathLike
from simcore.runtime.checkpoints import saving
from simcore.runtime.runner import Runner, connected
from simcore.study import schedule
from simcore.study.design import Comparing, Design
from simcore.study.folder import claim_folder, write_tables
from simcore.study.trials import Study, Trials
from simcore.version import VERSION


@with_options(Design, Comparing, Controls, Resources, ReadOptions)
def stability(
    input: Any,
    folder: PathLike | None = None,
    measures: MeasureList = "all",
    *,
    force: bool = False,
    scheduler: Any = None,
    **options: Any,
) -> StabilityTable:
    """Find which measure to trust on a network, for which objects, and whether there is enough data.

    Args:
        input: Who has what: an edge list or another file of docs/input.md, or - for standard input.
        folder: Where the tables, the plots and report.html go. In Python, leave it out to write nothing.
        measures: Names with commas between; one of your own is written FILE.py:FUNCTION.
        force: Replace an earlier study in the folder. Other content is never replaced.
        scheduler: The address of a Dask scheduler to run on.

    Returns:
        A row for each measure, by falling `rho`, with its `recurrence`. The table also has the `answers`, the `pick`
        and its `command`; the tables `recurrence`, `degrees`, `objects` and `forecast`; and `plot(name)`.

    Example:
        simcore stability ratings.csv study/ --eta=0.1,0.3,0.5 --repeats=5
        >>> study = simcore.stability("data/imports.csv", measures="cn,jac", eta=0.5, repeats=3)
        >>> shaky = [row["object"] for row in study.objects if (row["recurrence"] or 0) < 0.5]
    """
    selection = select(measures)
    design, comparing, controls, resources = records_from(options, Design, Comparing, Controls, Resources)
    if design.split == "users" and comparing.ranking:
        raise InputError("--ranking needs users with links in both samples, and --split=users has none. Leave one out.")
    with ExitStack() as stack:
        inputs = protected_paths(locals())
        target = None if folder is None else stack.enter_context(claim_folder(folder, force, inputs))
        cluster = stack.enter_context(connected(scheduler))
        network = read_input(input, options)
        study = Study(network, score_spec_for([network], selection, controls), comparing, design.split)
        if design.split == "time":
            log.info("A split by time is the same every time, so there is one repeat, and rho has no null model.")
            design = replace(design, repeats=1, null_models="none")
        engine, specs = engine_name(resources), study.score_spec.specs
        settings = asdict(design) | {"halvings": design.halvings} | asdict(comparing) | asdict(controls)
        settings |= {"measures": study.score_spec.keys, "engine": engine, "version": VERSION}
        saved = None if folder is None else stack.enter_context(saving(folder, lambda: (study.fingerprint, engine)))
        runner = Runner(partial(Trials, study), resources, cluster, saved)
        named = [] if selection.implied else study.score_spec.keys
        settings["input"] = recorded_reading(options)
        findings = schedule.run(study, design, named, settings, runner)
        if target:
            from simcore.report.study_report import write_report

            write_tables(findings, target.draft)
            write_report(findings, target.draft)
            target.publish()
            log.info("Wrote %s.", target.target / "report.html")
    path = os.fspath(input) if isinstance(input, str | os.PathLike) else "INPUT"
    source = Source(path, reading_options(options), {spec.key: spec.typed for spec in specs})
    return StabilityTable(findings, network.objects, source)
