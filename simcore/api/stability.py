"""The stability study: its tasks, their running, and the folder that it leaves."""

from contextlib import closing
from dataclasses import asdict
from functools import partial
from typing import Any

from simcore.catalog.specs import MeasureList, select
from simcore.data.averages import Row
from simcore.engines.backends import engine_name
from simcore.engines.engine import score_spec_for
from simcore.log import log, progress
from simcore.options.read_options import ReadOptions
from simcore.options.records import Controls, Resources
from simcore.options.signatures import records_from, with_options
from simcore.readers.inputs import read_input, recorded_reading
from simcore.runtime.atomic_writes import PathLike
from simcore.runtime.checkpoints import saving
from simcore.runtime.runner import Runner, connected
from simcore.runtime.tasks import Task, from_arrays
from simcore.sampling.splits import places_in_time
from simcore.study.curves import PROTOCOLS
from simcore.study.design import Comparing, Design
from simcore.study.findings import Findings, findings_of, with_ranking
from simcore.study.folder import claim_folder, write_tables
from simcore.study.trials import INPUT, NULL_MODELS, Study, Trials
from simcore.version import VERSION


@with_options(Design, Comparing, Controls, Resources, ReadOptions)
def stability(
    input: Any,
    folder: PathLike,
    measures: MeasureList = "all",
    *,
    force: bool = False,
    scheduler: Any = None,
    **options: Any,
) -> list[Row]:
    """Find which measures can be trusted on a network, by comparing them between samples of its links.

    Args:
        input: Who has what: an edge list or another file of docs/input.md, or - for standard input.
        folder: Where the tables, the figures and report.html go.
        measures: Names with commas between; one of your own is written FILE.py:FUNCTION.
        force: Replace an earlier study in the folder. Other content is never replaced.
        scheduler: The address of a Dask scheduler to run on.

    Example:
        simcore stability ratings.csv study/ --eta=0.1,0.3,0.5 --repeats=5
    """
    selection = select(measures)
    design, comparing, controls, resources = records_from(options, Design, Comparing, Controls, Resources)
    with claim_folder(folder, force, [input, options.get("names")]) as target, connected(scheduler) as cluster:
        network = read_input(input, options)
        study = Study(network, score_spec_for([network], selection, controls), comparing, design.split == "time")
        settings = asdict(design) | asdict(comparing) | asdict(controls)
        settings |= {"measures": study.score_spec.keys, "engine": engine_name(resources), "version": VERSION}
        if study.by_time:
            places_in_time(network, "--split=time")
            log.info("A split by time is the same every time, so there is one repeat, and no null model.")
            settings |= {"repeats": 1, "null_models": "none"}
        job = partial(_description, study, settings["engine"])
        with saving(folder, job) as saved:
            runner = Runner(partial(Trials, study), resources, cluster, saved)
            findings = _run(study, settings | {"input": recorded_reading(options)}, runner)
            from simcore.report.study_report import write_report

            write_tables(findings, target.draft)
            write_report(findings, target.draft)
            target.publish()
    log.info("Wrote %s.", target.target / "report.html")
    return findings.ranked


def _description(study: Study, engine: str) -> object:
    network = study.network
    times = study.by_time and network.times_fingerprint
    return network.fingerprint, network.one_mode, times, study.score_spec.fingerprint, study.comparing, engine


def _tasks(study: Study, settings: Row) -> dict[Task[Trials], float]:
    """Each with its rough cost."""
    etas, repeats, specs = settings["eta"], range(settings["repeats"]), study.score_spec.specs
    tasks: dict[Task[Trials], float] = {Task(Trials.scatter, etas[-1]): 1}
    for repeat in repeats:
        tasks |= {Task(Trials.similarity, INPUT, eta, repeat): 2 * eta for eta in etas}
        for measure, spec in enumerate(specs if study.comparing.ranking else ()):
            tasks[Task(Trials.ranking, etas[-1], repeat, measure)] = 2
            # `pa` has M² candidates, and gives every user the same order whatever is kept.
            if repeat < settings["filter_repeats"] and not study.score_spec.is_everywhere(spec):
                tasks |= {Task(Trials.filters, etas[-1], repeat, measure, protocol): 6 for protocol in PROTOCOLS}
    null_etas = {"none": [], "largest": etas[-1:], "all": etas}[settings["null_models"]]
    return tasks | {
        Task(Trials.similarity, name, eta, each): 2 * eta
        for name in NULL_MODELS
        for each in repeats
        for eta in null_etas
    }


def _run(study: Study, settings: Row, runner: Runner[Trials]) -> Findings:
    tasks, scatter, filters = _tasks(study, settings), {}, []
    repeats: dict[tuple[Any, ...], Row] = {}
    with (
        progress("Studying", sum(tasks.values())) as advance,
        closing(runner.results(list(tasks))) as results,
    ):
        for (task, cost), arrays in zip(tasks.items(), results, strict=True):
            if task.method is Trials.scatter:
                scatter = arrays
            elif task.method is Trials.filters:
                filters += from_arrays(arrays)
            else:
                for row in from_arrays(arrays):
                    key = row["network"], row["eta"], row["repeat"], row["measure"]
                    repeats[key] = with_ranking(repeats[key], row) if task.method is Trials.ranking else row
            advance(cost)
    return findings_of(settings, study.network, study.score_spec.shifted, list(repeats.values()), filters, scatter)
