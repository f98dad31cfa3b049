"""Which tasks a study runs, and how their results come together."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing

import numpy as np

from simcore.data.csr import Arrays
from simcore.data.table import Row
from simcore.log import progress
from simcore.runtime.plan import pass_seconds
from simcore.runtime.runner import Runner
from simcore.runtime.tasks import Task, from_arrays
from simcore.study import verdict
from simcore.study.curves import PROTOCOLS
from simcore.study.design import FEWEST_HALVINGS, Design
from simcore.study.findings import Findings, findings_of, with_ranking
from simcore.study.neighbor_lists import EXPECTED
from simcore.study.recurrence import Tally, band_rows
from simcore.study.trials import INPUT, NULL_MODELS, RESHUFFLED, Study, Trials

Costs = dict[Task[Trials], float]
"""Tasks in their order, each with its rough cost."""
Tallies = dict[tuple[str, float], list[Arrays]]
"""Each repeat's, by network and share of the users."""
_MOST_OBJECT_LISTS = 100_000


def run(study: Study, design: Design, named: Sequence[str], settings: Row, runner: Runner[Trials]) -> Findings:
    """The second round of tasks depends on which measure wins the first."""
    first, cheaper = _first_round(study, design), "Use fewer --repeats, --eta or --measures."
    repeats: dict[tuple[object, ...], Row] = {}
    tallies: Tallies = {}
    close_up, filters, noise = {}, [], {}
    total = sum(first.values()) + sum(_second_round(study, design, "").values())
    workers = max(runner.cluster.worker_count, 1) if runner.cluster else 1
    seconds = total * pass_seconds(study.network, len(study.score_spec.specs), runner.resources) / workers
    with progress("Studying", total, seconds=seconds, cheaper=cheaper) as advance:
        for task, arrays in _results(runner, first, advance):
            if task.method is Trials.close_up:
                close_up = arrays
            elif task.method is Trials.recurrence:
                tallies.setdefault(task.arguments[:2], []).append(arrays)
            elif task.method is Trials.drift:
                noise = from_arrays(arrays)
            elif task.method is Trials.filters:
                filters += from_arrays(arrays)
            else:
                for row in from_arrays(arrays):
                    key = row["network"], row["eta"], row["repeat"], row["measure"]
                    repeats[key] = with_ranking(repeats[key], row) if task.method is Trials.ranking else row
        rows = verdict.recurrence_rows(_stacked(tallies[INPUT, 0.5]), _stacked(tallies[RESHUFFLED, 0.5]))
        pick, subject = verdict.choice(rows, named)
        objects = []
        for task, arrays in _results(runner, _second_round(study, design, subject), advance):
            (tallies.setdefault(task.arguments[:2], []) if task.method is Trials.recurrence else objects).append(arrays)
    network, sizes = study.network, {share: _stacked(each) for (name, share), each in tallies.items() if name == INPUT}
    degrees = band_rows(study.bands, sizes[0.5], _stacked(tallies[RESHUFFLED, 0.5]), from_arrays(close_up))
    examples = zip(verdict.example_objects(network), from_arrays(objects[0]), strict=True)
    found = verdict.Verdict(
        pick,
        subject,
        verdict.holds_from([row for row in degrees if row["measure"] == subject]),
        rows,
        degrees,
        verdict.growth_rows(sizes),
        verdict.forecast_rows(sizes, int(np.count_nonzero(network.user_degrees))),
        [verdict.example_row(network, *each) for each in examples],
        verdict.object_rows(network, subject, np.sum([each["counts"] for each in objects], axis=0, dtype=np.int64)),
    )
    order = [INPUT, *NULL_MODELS]
    in_order = sorted(repeats.values(), key=lambda row: (order.index(row["network"]), row["repeat"]))
    findings = findings_of(settings, network, study.score_spec.shifted, in_order, filters, found, close_up)
    for row in findings.ranked:
        row |= noise.get(row["measure"], {})
    return findings


def _results(
    runner: Runner[Trials], tasks: Costs, advance: Callable[[float], object]
) -> Iterator[tuple[Task[Trials], Arrays]]:
    with closing(runner.results(list(tasks))) as results:
        for (task, cost), arrays in zip(tasks.items(), results, strict=True):
            yield task, arrays
            advance(cost)


def _stacked(repeats: list[Arrays]) -> dict[str, Tally]:
    return {key: np.stack([each[key] for each in repeats if key in each]) for key in repeats[0]}


def _affordable(keys: list[str], repeat: int) -> list[str]:
    """Ranking by `expected` costs as much as all the other lists together, so it gets fewer repeats."""
    return [key for key in keys if repeat < FEWEST_HALVINGS or not key.endswith(EXPECTED)]


def _first_round(study: Study, design: Design) -> Costs:
    etas, repeats = design.etas, range(design.repeats)
    tasks: Costs = {}
    for repeat in repeats:
        tasks |= {Task(Trials.similarity, INPUT, 0, eta, repeat): 2 * eta for eta in etas}
        for measure, spec in enumerate(study.score_spec.specs if study.comparing.ranking else ()):
            tasks[Task(Trials.ranking, etas[-1], repeat, measure)] = 2
            # `pa` has M² candidates, and gives every user the same order whatever is kept.
            if repeat < design.filter_repeats and not study.score_spec.is_everywhere(spec):
                tasks |= {Task(Trials.filters, etas[-1], repeat, measure, protocol): 6 for protocol in PROTOCOLS}
    tasks[Task(Trials.close_up, etas[-1])] = 4
    if study.split == "time":
        tasks[Task(Trials.drift, etas[-1])] = 4
    null_etas = {"none": [], "largest": etas[-1:], "all": etas}[design.null_models]

    def on_null_model(name: str, draw: int, some: range) -> Costs:
        return {Task(Trials.similarity, name, draw, eta, repeat): 2 * eta for repeat in some for eta in null_etas}

    for draw in range(design.halvings):
        keys = _affordable(study.contestants, draw)
        tasks[Task(Trials.recurrence, INPUT, 0.5, draw, keys, not study.network.one_mode)] = 1
        tasks[Task(Trials.recurrence, RESHUFFLED, 0.5, draw, keys, False)] = 1
        tasks |= on_null_model(RESHUFFLED, draw, repeats[draw :: design.halvings])
    return tasks | on_null_model("random", 0, repeats)


def repeats_by_share(design: Design) -> dict[float, int]:
    """The whole input differs only in the objects drawn, and an eighth of it only extends the plot."""
    return {1: 2, 0.5: design.halvings, 0.25: design.halvings, 0.125: 2}


def _second_round(study: Study, design: Design, subject: str) -> Costs:
    network, keys = study.network, list(dict.fromkeys([*study.contest.keys, subject]))
    # A forecast is about more users, and a one-mode network has none but its objects.
    sizes = {} if network.one_mode else repeats_by_share(design)
    tasks: Costs = {
        Task(Trials.recurrence, INPUT, share, repeat, _affordable(keys, repeat), share > 0.125): 2 * min(share, 0.5)
        for share, repeats in sizes.items()
        for repeat in range(repeats)
        if share != 0.5
    }
    examples = verdict.example_objects(network)
    most = FEWEST_HALVINGS if subject.endswith(EXPECTED) else design.halvings
    repeats = min(max(_MOST_OBJECT_LISTS // len(network.objects), 1), most)
    return tasks | {Task(Trials.every_object, repeat, subject, examples): 1 for repeat in range(repeats)}
