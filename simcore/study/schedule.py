"""Which tasks a study runs, and how their results come together."""

from collections.abc import Callable, Sequence
from contextlib import closing
from operator import itemgetter

import numpy as np

from simcore.data.csr import Arrays
from simcore.data.table import Row
from simcore.engine.backends import pass_seconds
from simcore.log import progress
from simcore.runtime.runner import Runner
from simcore.runtime.tasks import Task, decode_json
from simcore.study import verdict
from simcore.study.curves import PROTOCOLS
from simcore.study.findings import Findings, add_ranking, collect_findings
from simcore.study.recurrence import EXPECTED, Tally, tabulate_degree_bins
from simcore.study.tasks import FEWEST_HALVINGS, INPUT, NULL_MODELS, RESHUFFLED, Study, StudyDesign, StudyTasks

Costs = dict[Task[StudyTasks], float]
"""Tasks in their order, each with its rough cost."""
_SHARES = (1, 0.5, 0.25, 0.125)
_MOST_OBJECT_LISTS = 100_000


def run_study(
    study: Study, design: StudyDesign, named: Sequence[str], settings: Row, runner: Runner[StudyTasks]
) -> Findings:
    """The second round of tasks depends on which measure wins the first."""
    first, done = _first_round(study, design), _Results()
    total = sum(first.values()) + sum(_second_round(study, design, "").values())
    workers = max(runner.cluster.worker_count, 1) if runner.cluster else 1
    seconds = total * pass_seconds(study.network, len(study.score_spec.specs), runner.resources) / workers
    with progress("Studying", total, seconds=seconds, cheaper="Use fewer --repeats, --eta or --measures.") as advance:
        done.collect(runner, first, advance)
        halves, reshuffled = done.tallies(INPUT)[0.5], done.tallies(RESHUFFLED)[0.5]
        rows = verdict.tabulate_recurrence(halves, reshuffled)
        pick, subject = verdict.choose_measure(rows, named)
        done.collect(runner, _second_round(study, design, subject), advance)
    network, sizes, (close_up,) = study.network, done.tallies(INPUT), done.of(StudyTasks.first_split_details)
    degrees, objects = (
        tabulate_degree_bins(study.bands, halves, reshuffled, decode_json(close_up)),
        done.of(StudyTasks.every_object),
    )
    examples = zip(verdict.choose_examples(network), decode_json(objects[0]), strict=True)
    found = verdict.Verdict(
        pick,
        subject,
        verdict.find_reliable_degree([row for row in degrees if row["measure"] == subject]),
        rows,
        degrees,
        verdict.tabulate_growth(sizes),
        verdict.tabulate_forecast(sizes, int(np.count_nonzero(network.user_degrees))),
        [verdict.describe_example(network, *each) for each in examples],
        verdict.tabulate_objects(network, subject, np.array([each["counts"] for each in objects]).sum(axis=0)),
    )
    repeats, filters = _repeat_rows(done), done.rows(StudyTasks.filters)
    findings = collect_findings(settings, network, study.score_spec.shifted, repeats, filters, found, close_up)
    for noise in map(decode_json, done.of(StudyTasks.drift)):
        for row in findings.ranked:
            row |= noise[row["measure"]]
    return findings


class _Results:
    def __init__(self) -> None:
        self._done: dict[Task[StudyTasks], Arrays] = {}

    def collect(self, runner: Runner[StudyTasks], tasks: Costs, advance: Callable[[float], object]) -> None:
        with closing(runner.results(list(tasks))) as results:
            for (task, cost), arrays in zip(tasks.items(), results, strict=True):
                self._done[task] = arrays
                advance(cost)

    def of(self, method: Callable[..., Arrays], *leading: object) -> list[Arrays]:
        """Of the tasks with this method, whose arguments start so."""
        chosen = (task for task in self._done if task.method is method and task.arguments[: len(leading)] == leading)
        return [self._done[task] for task in chosen]

    def rows(self, method: Callable[..., Arrays]) -> list[Row]:
        return [row for arrays in self.of(method) for row in decode_json(arrays)]

    def tallies(self, network: str) -> dict[float, dict[str, Tally]]:
        """Stacks, by share of the users and by measure."""
        return {
            share: {key: np.stack([each[key] for each in repeats if key in each]) for key in repeats[0]}
            for share in _SHARES
            if (repeats := self.of(StudyTasks.recurrence, network, share))
        }


def _repeat_rows(done: _Results) -> list[Row]:
    place = itemgetter("network", "eta", "repeat", "measure")
    rows = {place(row): row for row in done.rows(StudyTasks.similarity)}
    for row in done.rows(StudyTasks.ranking):
        rows[place(row)] = add_ranking(rows[place(row)], row)
    return sorted(rows.values(), key=lambda row: ([INPUT, *NULL_MODELS].index(row["network"]), row["repeat"]))


def _affordable(keys: list[str], repeat: int) -> list[str]:
    """Ranking by `expected` costs as much as all the other lists together, so it gets fewer repeats."""
    return [key for key in keys if repeat < FEWEST_HALVINGS or not key.endswith(EXPECTED)]


def _first_round(study: Study, design: StudyDesign) -> Costs:
    etas, repeats = design.etas, range(design.repeats)
    tasks: Costs = {}
    for repeat in repeats:
        tasks |= {Task(StudyTasks.similarity, INPUT, 0, eta, repeat): 2 * eta for eta in etas}
        for measure, spec in enumerate(study.score_spec.specs if study.comparing.ranking else ()):
            tasks[Task(StudyTasks.ranking, etas[-1], repeat, measure)] = 2
            # `pa` has M² candidates, and gives every user the same order whatever is kept.
            if repeat < design.filter_repeats and not study.score_spec.is_dense(spec):
                tasks |= {Task(StudyTasks.filters, etas[-1], repeat, measure, protocol): 6 for protocol in PROTOCOLS}
    if study.split == "time":
        tasks[Task(StudyTasks.drift, etas[-1])] = 4
    null_etas = {"none": [], "largest": etas[-1:], "all": etas}[design.null_models]

    def on_null_model(name: str, draw: int, some: range) -> Costs:
        return {Task(StudyTasks.similarity, name, draw, eta, repeat): 2 * eta for repeat in some for eta in null_etas}

    for draw in range(design.halvings):
        keys = _affordable(study.candidate_measures, draw)
        tasks[Task(StudyTasks.recurrence, INPUT, 0.5, draw, keys, not study.network.one_mode)] = 1
        tasks[Task(StudyTasks.recurrence, RESHUFFLED, 0.5, draw, keys, False)] = 1
        tasks |= on_null_model(RESHUFFLED, draw, repeats[draw :: design.halvings])
    return tasks | on_null_model("random", 0, repeats)


def repeats_by_share(design: StudyDesign) -> dict[float, int]:
    """The whole input differs only in the objects drawn, and an eighth of it only extends the plot."""
    return dict(zip(_SHARES, (2, design.halvings, design.halvings, 2), strict=True))


def _second_round(study: Study, design: StudyDesign, subject: str) -> Costs:
    network, keys = study.network, list(dict.fromkeys([*study.contest.keys, subject]))
    # A forecast is about more users, and a one-mode network has none but its objects.
    sizes = {} if network.one_mode else repeats_by_share(design)
    tasks: Costs = {
        Task(StudyTasks.recurrence, INPUT, share, repeat, _affordable(keys, repeat), share > 0.125): 2 * min(share, 0.5)
        for share, repeats in sizes.items()
        for repeat in range(repeats)
        if share != 0.5
    }
    tasks[Task(StudyTasks.first_split_details, design.etas[-1], subject.removesuffix(EXPECTED))] = 3
    examples = verdict.choose_examples(network)
    most = FEWEST_HALVINGS if subject.endswith(EXPECTED) else design.halvings
    repeats = min(max(_MOST_OBJECT_LISTS // len(network.objects), 1), most)
    return tasks | {Task(StudyTasks.every_object, repeat, subject, examples): 1 for repeat in range(repeats)}
