"""Tries measures and settings, picks one on validation links, and reports on test links."""

import hashlib
import os
import shlex
from collections.abc import Iterable
from contextlib import ExitStack, closing
from functools import partial
from typing import Any

from simcore.advice.candidates import POPULARITY, REFERENCE, Contest, Judge, candidates_for, settings_of
from simcore.advice.pick import RULE, pareto_front, pick
from simcore.catalog.specs import MeasureList, select
from simcore.data.averages import Row
from simcore.engines.backends import engine_name
from simcore.engines.engine import score_spec_for
from simcore.errors import InputError
from simcore.log import log, progress
from simcore.options.checks import check_number, check_whole
from simcore.options.read_options import ReadOptions, flag
from simcore.options.records import Controls, Resources
from simcore.options.signatures import records_from, with_options
from simcore.ranking.model import Model
from simcore.readers.inputs import paths_among, read_input, reading_options
from simcore.runtime.atomic_writes import PathLike, claim
from simcore.runtime.checkpoints import saving
from simcore.runtime.paths import cache_home
from simcore.runtime.runner import Runner, connected
from simcore.runtime.tasks import Task, from_arrays

_FIGURE_FORMATS = ("png", "pdf", "svg")


@with_options(Resources, ReadOptions)
def advise(
    input: Any,
    measures: MeasureList = "all,hybrid,rp3beta",
    *,
    length: int = 50,
    seed: int = 0,
    test_share: float = 0.1,
    sample_users: int | None = None,
    figure: PathLike | None = None,
    force: bool = False,
    scheduler: Any = None,
    **options: Any,
) -> list[Row]:
    """Find which measure and settings give accurate recommendations that also stay stable.

    Args:
        input: Who has what: an edge list or another file of docs/input.md, or - for standard input.
        measures: The measures to try, each with several shrinkages and powers, and both filters.
        length: The length of a list.
        seed: The seed of the splits.
        test_share: The share of the links held out for the test, and of the rest for validation.
        sample_users: Take the mean rank from this many users; by default, from all.
        figure: Draw the candidates and their Pareto front in this .png, .pdf or .svg file.
        force: Replace the figure if it exists.
        scheduler: The address of a Dask scheduler to run on.

    Example:
        simcore advise ratings.csv --length=20 --figure=advice.png
    """
    selection, (resources,) = select(measures), records_from(options, Resources)
    check_whole("--length", length)
    check_whole("--seed", seed, 0)
    check_number("--test-share", test_share, 1e-6, 0.99)
    if sample_users is not None:
        check_whole("--sample-users", sample_users, 2)
    kind = os.path.splitext(figure or "")[1][1:].lower()
    if figure and kind not in _FIGURE_FORMATS:
        raise InputError(f"--figure is {figure}. End its name in .png, .pdf or .svg.")
    with ExitStack() as stack:
        target = stack.enter_context(claim(figure, force=force, inputs=paths_among(input))) if figure else None
        cluster = stack.enter_context(connected(scheduler))
        network = read_input(input, options)
        score_spec = score_spec_for([network], selection, Controls())
        models = candidates_for(score_spec.specs, len(network.objects))
        contest = Contest(network, models, int(length), int(seed), float(test_share), sample_users)
        job = (
            network.fingerprint,
            network.one_mode,
            score_spec.fingerprint,
            length,
            seed,
            test_share,
            sample_users,
            engine_name(resources),
        )
        beside = figure or cache_home() / "simcore" / f"advice-{hashlib.sha256(repr(job).encode()).hexdigest()[:16]}"
        runner = Runner(partial(Judge, contest), resources, cluster, stack.enter_context(saving(beside, lambda: job)))
        rows = _judged(models, runner)
        for row, model in zip(rows, models, strict=True):
            if row["pick"]:
                row |= {"rule": RULE, "command": _command(input, model, length, seed, options)}
        rows.sort(key=lambda row: (row["validation_mean_rank"] is None, row["validation_mean_rank"]))
        if target:
            from simcore.report.advice_plot import write_advice_figure

            write_advice_figure(rows, length, target.draft, kind)
            target.publish()
            log.info("Wrote %s.", figure)
    return rows


def _trials(title: str, numbers: Iterable[int], final: bool, runner: Runner[Judge]) -> list[Row]:
    tasks, rows = [Task(Judge.trial, number, final) for number in numbers], []
    with progress(title, len(tasks)) as advance, closing(runner.results(tasks)) as results:
        for arrays in results:
            rows.append(from_arrays(arrays))
            advance(1)
    return rows


def _judged(models: list[Model], runner: Runner[Judge]) -> list[Row]:
    """A row for each candidate. Only the front and the two baselines meet the test links."""
    validation = _trials("Validating", range(len(models)), False, runner)
    front, reference = pareto_front(validation), models.index(REFERENCE)
    if not front or not validation[front[-1]]["precision"]:
        raise InputError("No candidate finds a single validation link, so none can be advised. Give more links.")
    chosen, finalists = (
        pick(validation, front, reference),
        sorted({*front, reference, models.index(POPULARITY)}),
    )
    tested = dict(zip(finalists, _trials("Testing", finalists, True, runner), strict=True))
    return [
        settings_of(model)
        | {"pick": number == chosen, "pareto": number in front, "tested": number in tested}
        | {f"validation_{name}": row[name] for name in ("precision", "mean_rank")}
        | tested.get(number, dict.fromkeys(row))
        for number, (model, row) in enumerate(zip(models, validation, strict=True))
    ]


def _command(input: Any, model: Model, length: int, seed: int, options: dict[str, Any]) -> str:
    path = os.fspath(input) if paths_among(input) else "INPUT"
    settings = settings_of(model) | {
        "shrinkage": f"{model.controls.shrinkage:g}",
        "power": None if model.neighborhood.power == 1 else model.neighborhood.power,
        "length": length,
        "seed": seed,
    }
    settings["measure"] = model.spec.typed
    given = {name: value for name, value in settings.items() if value not in (None, "none", "0", 0)}
    flags = [f"{flag(name)}={value}" for name, value in (given | reading_options(options)).items()]
    return shlex.join(["simcore", "recommend", f"./{path}" if path.startswith("-") and path != "-" else path, *flags])
